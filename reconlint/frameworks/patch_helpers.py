"""The patch, condition and finalizer helpers of cluster-api and flux."""

from __future__ import annotations

from reconlint.frameworks.table import Library
from reconlint.ir.events import INERT, RESULT, Effect, Kind, Meaning

_CLUSTER_API = r"sigs\.k8s\.io/cluster-api/util"
_FLUX = r"github\.com/fluxcd/pkg/runtime"

LIBRARIES = (
    Library(
        rf"({_CLUSTER_API}(/deprecated/v1beta1)?|{_FLUX})/patch",
        {
            r".*\.Patch": Meaning(Kind.WRITE | Kind.STATUS_WRITE, 1),
            "NewHelper|NewSerialPatcher": Meaning(Kind.COPY, detail=0),
            ".*": INERT,
        },
    ),
    Library(
        rf"({_CLUSTER_API}(/deprecated/v1beta1)?|{_FLUX})/conditions.*",
        {
            r"Set(Summary|Aggregate|Mirror)Condition.*": Meaning(Kind.STATUS_CHANGE, 1),
            "Set.*|Mark.*|Delete": Meaning(Kind.STATUS_CHANGE, 0),
            ".*": INERT,
        },
    ),
    Library(
        rf"{_CLUSTER_API}/finalizers",
        {"EnsureFinalizer": Meaning(Kind.FINALIZER_ADD, 2, 3, saved=True, absorbs=True)},
    ),
    Library(rf"{_CLUSTER_API}/record", {"Warnf?": Meaning(Kind.WARNING, 0), ".*": Meaning(effect=Effect.OBSERVES)}),
    Library(rf"{_CLUSTER_API}/(annotations|predicates|paused)", {".*": INERT}),
    Library(
        _CLUSTER_API,
        {"Get(Owner.*|.*FromMetadata|.*ByName)": Meaning(Kind.READ, RESULT), "LowestNonZeroResult": INERT},
    ),
    Library(rf"{_FLUX}/controller", {r".*\.Record.*": Meaning(effect=Effect.OBSERVES)}),
    Library(r"github\.com/fluxcd/pkg/ssa", {r".*\.Delete(All)?": Meaning(Kind.DELETE, absorbs=True)}),
    Library(r"github\.com/manifestival/.*", {r".*(?<!Client)\.Delete": Meaning(Kind.DELETE, absorbs=True)}),
)
