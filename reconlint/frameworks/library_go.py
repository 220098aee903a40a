"""OpenShift's library-go, and Open Cluster Management's copy of its controller factory."""

from __future__ import annotations

from reconlint.frameworks.table import Library
from reconlint.ir.events import RECEIVER, Effect, Kind, Meaning

PARAMETERS = (["SyncContext"], ["SyncContext", "string"])  # of a sync function, after its context
REQUEUE = "SyntheticRequeueError"
REPORTS_ERRORS = b"WithSyncDegradedOnError("
RESYNCS = (b"ResyncEvery(", b"ResyncSchedule(")

LIBRARIES = (
    # The sync context stands for its key.
    Library(r".*/factory", {r"SyncContext\.QueueKey": Meaning(subject=RECEIVER, effect=Effect.SAME)}),
    Library(
        r"github\.com/openshift/library-go/pkg/operator/events",
        {r".*\.(Warning|Event)f?": Meaning(Kind.WARNING, effect=Effect.OBSERVES)},
    ),
    Library(
        r"github\.com/openshift/library-go/pkg/operator/resource/resourceapply",
        {"Apply(?!Directly).*": Meaning(Kind.WRITE, 3, absorbs=True), "Delete.*": Meaning(Kind.DELETE, absorbs=True)},
    ),
)
