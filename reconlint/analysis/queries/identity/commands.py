"""A command that a deploy script starts, and the place from which it does so."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping
from typing import NamedTuple

from reconlint.analysis.frames import Site
from reconlint.analysis.queries.guards import Guard, guards
from reconlint.analysis.queries.identity.texts import starts_unknown
from reconlint.ir.declarations import Function


class Position(NamedTuple):
    """A call, as one chain of callers reaches it."""

    stack: tuple[Site, ...]
    folder: str  # the working directory
    callback: Function | None  # it runs only if some library calls this

    @property
    def conditions(self) -> set[Guard]:
        return {it for it in guards(*self.stack) if not it.is_success}

    def excludes(self, other: Position) -> bool:
        """Whether no run passes both."""
        if self.callback and other.callback and self.callback is not other.callback:
            return True
        return not other.conditions.isdisjoint(it.opposite for it in self.conditions)

    def paths(self, path: str) -> set[str]:
        """What a path can mean here. One that starts with an unknown part may be absolute."""
        found = {posixpath.join(self.folder, path), *([path] if starts_unknown(path) else [])}
        return set(map(posixpath.normpath, found))


class Command(NamedTuple):
    """A program that is started. Library calls that remove or copy files appear as `rm` and `cp`."""

    words: list[str]
    position: Position
    spelled: Mapping[str, Position]  # where each word of the script's literals was last met, before this
