"""knative. Its generated wrapper reads the object, keeps the finalizer, writes status and turns errors into events."""

from __future__ import annotations

from reconlint.frameworks.table import Library
from reconlint.ir.events import Effect, Kind, Meaning

ENTRIES = {"ReconcileKind": False, "FinalizeKind": True}  # whether the object is being deleted

EVENT = "NewEvent"  # makes an error that the wrapper posts as an event

LIBRARIES = (
    Library(
        r"knative\.dev/pkg/reconciler",
        {EVENT: Meaning(Kind.WARNING, effect=Effect.NEW_ERROR), "Retry.*": Meaning(effect=Effect.RETRIES)},
    ),
    Library(
        r"knative\.dev/pkg/controller",
        {"NewPermanentError": Meaning(effect=Effect.TERMINAL), "New(Requeue|Skip).*": Meaning(effect=Effect.NEW_ERROR)},
    ),
    Library(r"knative\.dev/pkg/apis", {r".*\.(Mark.*|SetCondition|ClearCondition)": Meaning(Kind.STATUS_CHANGE)}),
)


def retry_of(package: str, name: str, first_argument: str) -> str:
    """What an error that this call makes asks of the wrapper, as the name of a `Retry`. A bare event is not retried."""
    if not package.startswith("knative.dev/pkg/"):
        return "BACKOFF"
    if name == EVENT:
        return "SUCCESS" if "Normal" in first_argument else "NEVER"
    return "QUIETLY" if name.startswith(("NewRequeue", "NewSkip")) else "BACKOFF"
