"""controller-runtime."""

from __future__ import annotations

import re

from reconlint.frameworks.table import Library
from reconlint.ir.events import INERT, Effect, Kind, Meaning

FINALIZER_PACKAGE = "sigs.k8s.io/controller-runtime/pkg/finalizer"
PACKAGES = ("sigs.k8s.io/controller-runtime", "sigs.k8s.io/controller-runtime/pkg/reconcile")
SETUP = "SetupWithManager"
REQUEUE, REQUEUE_AFTER = "Requeue", "RequeueAfter"  # the fields of a result
REGISTERED_KIND = re.compile(r"\bFor\s*\(\s*(?:&|new\s*\()\s*(?:\w+\.)?(\w+)\s*[{)]")

CLIENT = {
    "Get": Meaning(Kind.READ, 2, 1, refreshes=True),
    "List": Meaning(Kind.LIST, 1),
    "Create": Meaning(Kind.CREATE, 1, refreshes=True),
    "Update": Meaning(Kind.WRITE, 1, refreshes=True),
    "Patch": Meaning(Kind.WRITE, 1, 2, refreshes=True),
    "Apply": Meaning(Kind.WRITE, 1, absorbs=True),
    "Delete": Meaning(Kind.DELETE, 1),
    "DeleteAllOf": Meaning(Kind.DELETE, 1, absorbs=True),
}
STATUS_CLIENT = {
    "Update": Meaning(Kind.STATUS_WRITE, 1, refreshes=True),
    "Patch": Meaning(Kind.STATUS_WRITE, 1, 2, refreshes=True),
    "Apply": Meaning(Kind.STATUS_WRITE, 1),
}
_STATUS_OWNER = r"(Status|StatusWriter|SubResource|SubResourceWriter|SubResourceClient)\."
UPSERTS = {
    "CreateOrUpdate": Meaning(Kind.CREATE | Kind.WRITE, 2, effect=Effect.MUTATES, absorbs=True),
    "CreateOrPatch": Meaning(Kind.CREATE | Kind.WRITE | Kind.STATUS_WRITE, 2, effect=Effect.MUTATES, absorbs=True),
}
# It adds the registered finalizers to a live object, and runs and removes those of a deleting one, in memory only.
FINALIZE = Meaning(Kind.FINALIZER_ADD | Kind.FINALIZER_REMOVE, 1)
FINALIZE_CHANGED = "Updated"  # the field of its result
UPSERT_RESULT = "OperationResult"

LIBRARIES = (
    Library(
        r"sigs\.k8s\.io/controller-runtime(/pkg/(client|manager|cluster|cache))?|sigs\.k8s\.io/cli-utils/.*/engine",
        {
            **{_STATUS_OWNER + name: meaning for name, meaning in STATUS_CLIENT.items()},
            **{rf".*\.{name}": meaning for name, meaning in CLIENT.items()},
            "IgnoreNotFound": Meaning(effect=Effect.IGNORES_NOTFOUND),
            "IgnoreAlreadyExists": Meaning(effect=Effect.WRAPS),
            "LoggerFrom|Log\\..*": Meaning(effect=Effect.OBSERVES),
        },
    ),
    Library(
        r"sigs\.k8s\.io/controller-runtime(/pkg/controller/controllerutil)?",
        {
            "AddFinalizer(WithError)?": Meaning(Kind.FINALIZER_ADD, 0, 1, Effect.CHANGES_FINALIZER),
            "RemoveFinalizer(WithError)?": Meaning(Kind.FINALIZER_REMOVE, 0, 1, Effect.CHANGES_FINALIZER),
            "ContainsFinalizer": Meaning(subject=0, detail=1, effect=Effect.TESTS_FINALIZER),
            **UPSERTS,
            "Set(Controller|Owner)Reference": Meaning(Kind.OWNED, 1),
        },
    ),
    Library(re.escape(FINALIZER_PACKAGE), {r"(Finalizers|NewFinalizers)\.Finalize": FINALIZE}),
    Library(r"sigs\.k8s\.io/controller-runtime/pkg/reconcile", {"TerminalError": Meaning(effect=Effect.TERMINAL)}),
    Library(r"sigs\.k8s\.io/controller-runtime(/pkg/log)?", {r"(.*\.)?Error": Meaning(effect=Effect.OBSERVES)}),
    Library(r"sigs\.k8s\.io/controller-runtime.*", {r"(?!Object\.|Reconciler\.|Finalizers\.).*": INERT}),
)
