"""The runtime of AWS Controllers for Kubernetes. Each service's controller implements these interfaces."""

from __future__ import annotations

from reconlint.frameworks.table import Library
from reconlint.ir.events import RECEIVER, RESULT, Effect, Kind, Meaning

OBJECT_INTERFACES = frozenset({("github.com/aws-controllers-k8s/runtime/pkg/types", "AWSResource")})

LIBRARIES = (
    Library(
        r"github\.com/(aws-controllers-k8s/runtime|aws/aws-controllers-k8s)/pkg/types",
        {
            r"AWSResourceDescriptor\.MarkManaged": Meaning(Kind.FINALIZER_ADD, 0),
            r"AWSResourceDescriptor\.MarkUnmanaged": Meaning(Kind.FINALIZER_REMOVE, 0),
            r"AWSResourceDescriptor\.IsManaged": Meaning(subject=0, effect=Effect.TESTS_FINALIZER),
            r"AWSResourceDescriptor\.ResourceFromRuntimeObject": Meaning(subject=0, effect=Effect.SAME),
            r"AWSResourceManager\.ReadOne": Meaning(Kind.READ, RESULT, external=True),
            r"AWSResourceManager\.Create": Meaning(Kind.CREATE, RESULT, external=True),
            r"AWSResourceManager\.Update": Meaning(Kind.WRITE, RESULT, external=True),
            r"AWSResourceManager\.Delete": Meaning(Kind.DELETE, RESULT, external=True),
            r"AWSResource\.(RuntimeObject|MetaObject|RuntimeMetaObject)": Meaning(subject=RECEIVER, effect=Effect.SAME),
            r"AWSResource\.IsBeingDeleted": Meaning(subject=RECEIVER, effect=Effect.TESTS_DELETING),
            r"(AWSResource|ConditionManager)\.(ReplaceConditions|SetStatus)": Meaning(Kind.STATUS_CHANGE, RECEIVER),
            r"(Logger|Tracer)\..*": Meaning(effect=Effect.OBSERVES),
        },
    ),
)
