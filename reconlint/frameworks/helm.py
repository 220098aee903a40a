"""Helm's actions."""

from __future__ import annotations

from reconlint.frameworks.table import Library
from reconlint.ir.events import RESULT, Kind, Meaning

LIBRARIES = (
    Library(
        r"helm\.sh/helm/v\d+/pkg/action",
        {
            r"(New)?Install\.Run.*": Meaning(Kind.CREATE, RESULT, external=True),
            r"(New)?(Upgrade|Rollback)\.Run.*": Meaning(Kind.WRITE, external=True),
            r"(New)?Uninstall\.Run": Meaning(Kind.DELETE, external=True),
        },
    ),
)
