"""The controller's own finalizers, in each copy of the reconciled object and as stored."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from reconlint.analysis.binding.changes import MERGED_AWAY
from reconlint.analysis.frames import Event
from reconlint.analysis.interpreter.facts import FALSE, TRUE, Cell, Fact
from reconlint.analysis.interpreter.state import State
from reconlint.analysis.values import Value
from reconlint.analysis.world import cells
from reconlint.analysis.world.fields import Copy
from reconlint.frameworks.controller_runtime import FINALIZE, FINALIZE_CHANGED
from reconlint.ir.events import Kind

UNNAMED: Final = "(name unknown)"
FOREIGN: Final = "(another controller's)"  # only in the scenarios that ask what becomes of one
DROPPED_BY: Final = Cell("the change that has dropped it from a copy")


def name_of(value: Value | None) -> str | None:
    if value is None or value.options:
        return None
    return value.text or (f"{value.name.package}.{value.name.name}" if value.name else None)


def adds(change: Event) -> bool:
    """So does a new list that is not empty."""
    return change.kind == Kind.FINALIZER_ADD or (change.kind == Kind.FINALIZERS_REPLACED and change.detail is not None)


def applies(change: Event, is_deleting: bool) -> bool:
    """A call that can both add and remove chooses by whether the object is being deleted."""
    return change.meaning is not FINALIZE or adds(change) is not is_deleting


class Finalizers:
    """Where one name cannot be read, all are taken for one."""

    def __init__(self, changes: Iterable[Event], of_framework: str) -> None:
        added = {name_of(event.detail) for event in changes if adds(event)}
        self.removed = {name_of(event.detail) for event in changes if event.kind == Kind.FINALIZER_REMOVE}
        ours = added or self.removed or {None for _ in changes}
        self.known = sorted(name for name in ours if name)
        self.is_blurred = None in ours
        self.of_framework = frozenset({of_framework} - {""})
        self.of_code = frozenset({UNNAMED} if self.is_blurred else self.known)
        self.all = self.of_code | self.of_framework
        self._changed: dict[Cell, None] = {}
        self.at_first = self.of_framework if added else self.all  # what the code only removes, a webhook has added

    def stored(self, state: State) -> frozenset[str]:
        return cells.names_in(cells.FINALIZERS, state) or frozenset()

    def store(self, names: frozenset[str], state: State) -> None:
        if names != self.stored(state):
            state.store(cells.FINALIZERS, cells.kept(names))
            for cell in self._changed:
                if cells.names_in(cell, state) == names:
                    state.store(cell, None)

    def held_by(self, copy: Copy, state: State) -> frozenset[str]:
        """A copy whose list has not been changed is taken to be up to date."""
        names = cells.names_in(copy.finalizers, state) if self.all else None
        return self.stored(state) if names is None else names

    def put(self, copy: Copy, names: frozenset[str], state: State) -> None:
        if self.all and names != self.held_by(copy, state):
            self._changed[copy.finalizers] = None
            state.store(copy.finalizers, None if names == self.stored(state) else cells.kept(names))

    def has(self, copy: Copy, name: str | None, state: State) -> Fact | None:
        """Nothing is known about another controller's finalizer."""
        meant = self._meant(name)
        if not meant:
            return None
        return TRUE if meant & self.held_by(copy, state) else FALSE

    def change(self, copy: Copy, event: Event, state: State) -> Fact | None:
        """Returns whether that changed anything."""
        before = self.held_by(copy, state)
        if event.meaning is MERGED_AWAY or not applies(event, cells.is_set(cells.DELETING, state)):
            return None
        meant = self.meant_by(event)
        kept = frozenset() if event.kind == Kind.FINALIZERS_REPLACED else before
        after = kept | meant if adds(event) else kept - meant
        if FOREIGN in before - after:
            state.store(DROPPED_BY, cells.kept(event))
        self.put(copy, after, state)
        changed = TRUE if after != before else FALSE
        if event.meaning is FINALIZE:
            return Fact(fields=((FINALIZE_CHANGED, changed),))
        return changed if meant else None

    def meant_by(self, change: Event) -> frozenset[str]:
        is_emptied = change.kind == Kind.FINALIZERS_REPLACED and not adds(change)
        return self.all if is_emptied else self._meant(name_of(change.detail))

    def _meant(self, name: str | None) -> frozenset[str]:
        if name is None or self.is_blurred:
            return self.of_code
        return self.of_code & {name}
