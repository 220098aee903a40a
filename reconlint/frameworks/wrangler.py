"""Rancher's wrangler, and the controllers that it generates."""

from __future__ import annotations

import re

from reconlint.frameworks.table import Library
from reconlint.ir.events import INERT, RESULT, Kind, Meaning

ON_CHANGE, ON_REMOVE = "OnChange", "OnRemove"
# These register a handler that returns a status, which is saved if the handler succeeds.
STATUS_REGISTRAR = re.compile(r"Register\w+(Status|Generating)Handler")
SKIP = ("ErrSkip", "ErrIgnore")

LIBRARIES = (
    Library(
        r"github\.com/rancher/wrangler(/v\d+)?/pkg/generic|.*/generated/controllers/.*",
        {
            r".*\.Create": Meaning(Kind.CREATE, 0),
            r".*\.Update": Meaning(Kind.WRITE, 0),
            r".*\.UpdateStatus": Meaning(Kind.STATUS_WRITE, 0),
            r".*NonNamespacedCache.*\.Get": Meaning(Kind.READ, RESULT, 0, cached=True),
            r".*Cache.*\.Get": Meaning(Kind.READ, RESULT, 1, cached=True),
            r".*Cache.*\.(List|GetByIndex)|.*\.Enqueue(After)?": INERT,
        },
    ),
    Library(
        r"github\.com/rancher/wrangler(/v\d+)?/pkg/condition",
        {r".*\.(Set.*|True|False|Unknown|Reason|Message)": Meaning(Kind.STATUS_CHANGE, 0)},
    ),
)
