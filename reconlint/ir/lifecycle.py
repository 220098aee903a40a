"""What reconlint has made of a controller's life, as plain data. The fields are those of `show --format json`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Code(NamedTuple):
    """A function, call or statement."""

    name: str
    path: str
    line: int


class Resource(NamedTuple):
    external: bool
    created_by: Code
    id_field: str  # of the reconciled object; "" if deletion needs none
    deleted_by: Code | None


class Gap(NamedTuple):
    """Where a life with no fault could not be followed."""

    stage: str  # "add", "delete", "release" or "analysis"
    cause: str
    at: Code
    explained_by: str = ""  # the rule whose finding says why


class Unread(NamedTuple):
    call: Code
    vocabulary: str  # the line that would settle it, if that is what it does


class Lifecycle(NamedTuple):
    """`check` fills in only the handlers and the gaps."""

    handlers: Sequence[Code]  # the first one names the controller
    gaps: Sequence[Gap] = ()
    kind: str = ""
    framework: str = ""
    finalizers: Sequence[str] = ()
    resources: Sequence[Resource] = ()
    status_writes: Sequence[Code] = ()
    unread: Sequence[Unread] = ()
    files: frozenset[str] = frozenset()  # that hold its code

    @property
    def understood(self) -> bool:
        return all(gap.explained_by for gap in self.gaps)


class Survey(NamedTuple):
    controllers: Sequence[Lifecycle]
    notes: Sequence[str]
