"""reconciler.io, formerly reconciler-runtime."""

from __future__ import annotations

from reconlint.frameworks.controller_runtime import CLIENT
from reconlint.frameworks.table import Library
from reconlint.ir.events import Kind, Meaning

PACKAGE = r"(reconciler\.io/runtime|github\.com/vmware-labs/reconciler-runtime)/reconcilers"
# The fields of its sub-reconcilers that hold the project's code, and whether the object is being deleted.
ENTRIES = {
    "Sync": False,
    "SyncWithResult": False,
    "DesiredChild": False,
    "DesiredChildren": False,
    "Finalize": True,
    "FinalizeWithResult": True,
}
KEEPS_FINALIZER, DECIDES_ITSELF = b"WithFinalizer", b"ReadyToClearFinalizer"

LIBRARIES = (
    Library(
        PACKAGE,
        {
            **{rf"(RetrieveConfigOrDie|Config)\.(TrackAnd)?{name}": meaning for name, meaning in CLIENT.items()},
            "AddFinalizer": Meaning(Kind.FINALIZER_ADD, 1, 2, saved=True),
            "ClearFinalizer": Meaning(Kind.FINALIZER_REMOVE, 1, 2, saved=True),
        },
    ),
)
