"""kopf."""

from __future__ import annotations

import re

from reconlint.frameworks.table import Library
from reconlint.ir.events import INERT, Effect, Kind, Meaning

REGISTRAR = re.compile(r"kopf\.(?:on\.)?(create|update|resume|delete|field|event|timer|daemon)")
SUBHANDLER = re.compile(r"kopf\.(?:on\.)?(?:subhandler|this)")
RUNS_SUBHANDLERS = ("execute", "register")
RETRY_SETTINGS = ("id", "errors", "retries", "timeout")
TEMPORARY = "TemporaryError"
PERMANENT = "PermanentError"
FORMER_NAMES = {"HandlerRetryError": TEMPORARY, "HandlerFatalError": PERMANENT}
BASE_CLASSES = {**FORMER_NAMES, "HandlerRetriesError": PERMANENT, "HandlerTimeoutError": PERMANENT}

# Read-only views of the object, and the part of it that each one shows.
VIEWS = {"body": (), "spec": ("spec",), "status": ("status",), "meta": ("metadata",)}
METADATA_ARGUMENTS = ("name", "namespace", "annotations", "labels")
PATCH = "patch"
OTHER_ARGUMENTS = frozenset(
    [
        "uid",
        "labels",
        "annotations",
        "logger",
        "memo",
        "retry",
        "started",
        "runtime",
        "param",
        "reason",
        "old",
        "new",
        "diff",
        "event",
        "type",
        "stopped",
        "settings",
        "resource",
        "self",
        "cls",
    ]
)

LIBRARIES = (
    Library(
        "kopf",
        {
            "warn|exception|event": Meaning(Kind.WARNING, 0, effect=Effect.OBSERVES),
            "adopt|append_owner_reference": Meaning(Kind.OWNED, 0),
            "|".join((TEMPORARY, PERMANENT, *BASE_CLASSES)): Meaning(effect=Effect.NEW_ERROR),
            r"(?!Patch\.|Body\.|Status\.|Meta\.|Spec\.|Memo\.).*": INERT,
        },
    ),
)
