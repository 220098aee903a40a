"""client-go and apimachinery."""

from __future__ import annotations

import re

from reconlint.frameworks.table import Library
from reconlint.ir.events import INERT, RESULT, Effect, Kind, Meaning

# Every typed, generated and dynamic client has these. They are recognised by their metav1 options argument.
# Positions count as if the context came first, as it has since v0.18.
CLIENTSET = {
    "Get": Meaning(Kind.READ, RESULT, 1),
    "List": Meaning(Kind.LIST, RESULT),
    "Create": Meaning(Kind.CREATE, 1),
    "Update": Meaning(Kind.WRITE, 1),
    "UpdateStatus": Meaning(Kind.STATUS_WRITE, 1),
    "Patch": Meaning(Kind.WRITE, RESULT, 1),
    "Apply": Meaning(Kind.WRITE, 1, absorbs=True),
    "ApplyStatus": Meaning(Kind.STATUS_WRITE, 1),
    "Delete": Meaning(Kind.DELETE, detail=1),
    "DeleteCollection": Meaning(Kind.DELETE, absorbs=True),
    "Evict": Meaning(Kind.DELETE, 1),
}
CLIENTSET_PACKAGES = r"k8s\.io/client-go/(kubernetes|dynamic|metadata).*|.*/clientset(/.*)?"
# Libraries whose own helpers talk to the API server, and so to nothing external.
KUBERNETES_LIBRARY = re.compile(
    r"^k8s\.io/(?!cloud-provider)|^sigs\.k8s\.io/(?!cloud-provider|aws-)|knative\.dev/|kubernetes"
    r"|operator-(framework|utils|sdk|lib)|/wrangler|/generated/controllers/|library-go|/manifestival"
    r"|^open-cluster-management\.io/"
    r"|/lib-common/modules/common|/(kube|k8s)$"
)
KUBERNETES_CLIENTS = frozenset(
    {("sigs.k8s.io/controller-runtime/pkg/client", "Client"), ("k8s.io/client-go/kubernetes", "Interface")}
)
API_ERRORS = re.compile(r"k8s\.io/apimachinery/|sigs\.k8s\.io/controller-runtime/")  # their tests know no other errors
APPLY_PATCHES = ("Apply", "ApplyPatchType")
OPTIONS_PACKAGE = "k8s.io/apimachinery/pkg/apis/meta/v1"
LISTER = {"Get": Meaning(Kind.READ, RESULT, 0, cached=True), "List": INERT}

# What a workqueue's worker hands to the function that it calls, and retries when it fails.
KEY_TYPES = ("string", "ObjectName", "NamespacedName")
REQUEUES = re.compile(r"Add(RateLimited|After)\w*|AddIfNotPresent|Enqueue(After|RateLimited)\w*")
COUNTS_REQUEUES = "NumRequeues"
SETTLES = ("Done", "Forget")
INDEXER_READ = "GetByKey"
INFORMER_METHODS = ("OnAdd", "OnUpdate", "OnDelete")
INFORMER_HANDLERS = ("AddFunc", "UpdateFunc", "DeleteFunc")

LIBRARIES = (
    Library(
        r"k8s\.io/apimachinery/pkg/api/errors",
        {
            "IsNotFound": Meaning(effect=Effect.TESTS_NOTFOUND),
            "Is(Invalid|BadRequest|Forbidden|Unauthorized|MethodNotSupported)|HasStatusCause": Meaning(
                effect=Effect.TESTS_FINAL
            ),
            "Is.*": Meaning(effect=Effect.TESTS_OTHER),
            "New.*": Meaning(effect=Effect.NEW_ERROR),
        },
    ),
    Library(
        r"k8s\.io/apimachinery/pkg/util/errors",
        {
            "NewAggregate|Flatten": Meaning(effect=Effect.HIDES),
            "Reduce": Meaning(effect=Effect.WRAPS),
            "FilterOut": Meaning(effect=Effect.IGNORES_NOTFOUND),
        },
    ),
    Library(
        r"k8s\.io/apimachinery/pkg/api/meta",
        {
            "(Set|Remove)StatusCondition": Meaning(Kind.STATUS_CHANGE, 0),
            "IsNoMatchError|IsAmbiguousError": Meaning(effect=Effect.TESTS_OTHER),
            "Accessor": Meaning(subject=0, effect=Effect.SAME),
        },
    ),
    Library(
        r"k8s\.io/apimachinery/pkg/util/wait",
        {"Poll.*|ExponentialBackoff.*|WaitFor.*": Meaning(Kind.WAIT, effect=Effect.POLLS)},
    ),
    Library(r"k8s\.io/apimachinery/pkg/util/runtime", {"Handle.*": Meaning(effect=Effect.OBSERVES)}),
    Library(r"k8s\.io/client-go/util/retry", {"RetryOnConflict|OnError": Meaning(effect=Effect.RETRIES)}),
    Library(
        r"k8s\.io/client-go/tools/(record|events)",
        {r".*\.(Annotated)?Eventf?": Meaning(Kind.WARNING, 0, effect=Effect.OBSERVES)},
    ),
    Library(r"k8s\.io/client-go/tools/remotecommand", {r".*\.Stream.*": Meaning(Kind.REMOTE, external=True)}),
    Library(r"k8s\.io/kubectl/pkg/drain", {r"RunNodeDrain|.*\.DeleteOrEvictPods": Meaning(Kind.DELETE, absorbs=True)}),
    Library(r"k8s\.io/utils/(ptr|pointer)", {"To|Deref|String(Ptr|Deref)?": Meaning(subject=0, effect=Effect.SAME)}),
    Library(
        r"k8s\.io/(apimachinery|utils|apiserver|component-base)/.*|k8s\.io/client-go/(tools|util)/.*",
        {r"(?!Unstructured\.|ObjectMeta\.|Object\.).*": INERT},
    ),
)
