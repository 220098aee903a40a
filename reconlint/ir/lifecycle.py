"""What reconlint has made of a controller's life, as plain data. The fields are those of `show --format json`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")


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


def joined(parts: Sequence[Lifecycle]) -> Lifecycle:
    """Of one controller's handlers, or of its instantiations."""
    return Lifecycle(
        sorted(_union(part.handlers for part in parts), key=_position),
        _union(part.gaps for part in parts),
        next((part.kind for part in parts if part.kind), ""),
        next((part.framework for part in parts if part.framework), ""),
        _union(part.finalizers for part in parts),
        _union(part.resources for part in parts),
        sorted(_union(part.status_writes for part in parts), key=_position),
        _union(part.unread for part in parts),
    )


def _union(lists: Iterable[Iterable[T]]) -> list[T]:
    return list(dict.fromkeys(item for items in lists for item in items))


def _position(code: Code) -> tuple[str, int]:
    return code.path, code.line
