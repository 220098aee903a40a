"""crossplane-runtime."""

from __future__ import annotations

import re

from reconlint.frameworks.table import Library
from reconlint.ir.events import INERT, Effect, Kind, Meaning

_RUNTIME = r"github\.com/crossplane/crossplane-runtime(/v\d+)?/pkg"

OBSERVE, OBSERVATION = "Observe", "ExternalObservation"
ACTIONS = ("Create", "Update", "Delete")
EXISTS, UP_TO_DATE = "ResourceExists", "ResourceUpToDate"
EXTERNAL_NAME = "ExternalName"
# Unless it is told otherwise, the reconciler first saves the object's own name as the external name.
INITIALIZERS, DEFAULT_INITIALIZER = b"WithInitializers(", b"NewNameAsExternalName("
SETS_ID = re.compile(r"SetExternalName\(.*(ID|Id|ARN|Arn|\bid)\b")

LIBRARIES = (
    Library(
        f"{_RUNTIME}/meta",
        {
            "AddFinalizer": Meaning(Kind.FINALIZER_ADD, 0, 1),
            "RemoveFinalizer": Meaning(Kind.FINALIZER_REMOVE, 0, 1),
            "FinalizerExists": Meaning(subject=0, detail=1, effect=Effect.TESTS_FINALIZER),
            "WasDeleted": Meaning(subject=0, effect=Effect.TESTS_DELETING),
            "Add(Owner|Controller)Reference": Meaning(Kind.OWNED, 0),
            ".*": INERT,
        },
    ),
    Library(
        f"{_RUNTIME}/resource",
        {
            "Ignore(NotFound|Any)?": Meaning(effect=Effect.IGNORES_NOTFOUND),
            r".*\.AddFinalizer": Meaning(Kind.FINALIZER_ADD, 1, saved=True),
            r".*\.RemoveFinalizer": Meaning(Kind.FINALIZER_REMOVE, 1, saved=True),
            r".*Applicator\.Apply": Meaning(Kind.CREATE | Kind.WRITE, 1, absorbs=True),
        },
    ),
    Library(f"{_RUNTIME}/conditions", {r".*\.MarkConditions": Meaning(Kind.STATUS_CHANGE)}),
    Library(f"{_RUNTIME}/event", {"Warning": Meaning(Kind.WARNING), ".*": Meaning(effect=Effect.OBSERVES)}),
    Library(f"{_RUNTIME}/logging", {".*": Meaning(effect=Effect.OBSERVES)}),
    Library(
        f"{_RUNTIME}/reconciler/managed",
        {
            r".*ExternalClient\.Observe": Meaning(Kind.READ, external=True, absorbs=True),
            r".*ExternalClient\.Create": Meaning(Kind.CREATE, external=True),
            r".*ExternalClient\.Update": Meaning(Kind.WRITE, external=True),
            r".*ExternalClient\.Delete": Meaning(Kind.DELETE, external=True, absorbs=True),
        },
    ),
)
