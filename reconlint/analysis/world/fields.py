"""The fields of the reconciled object: in each copy of it in memory, and as stored."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cache
from typing import Final

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Frame
from reconlint.analysis.interpreter.facts import (
    OTHER_FIELDS,
    UNKNOWN,
    ZERO,
    Cell,
    Fact,
    Taint,
    Test,
    field_of,
)
from reconlint.analysis.interpreter.state import State
from reconlint.analysis.values import ELEMENT, METADATA, Role, Value, owner
from reconlint.analysis.world import cells
from reconlint.analysis.world.cells import Path
from reconlint.frameworks import ack
from reconlint.ir.expressions import Expr

STATUS: Final = ("status",)
FINALIZER_LIST: Final = ("finalizers",)
DELETION_STAMP: Final = ("deletiontimestamp",)

_WHOLES: Final = ((), STATUS, ("spec",), ("annotations",), ("labels",))


class Field:
    """One field, whichever copy of the object it is in."""

    def __init__(self, path: Path, spelling: str) -> None:
        self.path = path
        self.spelling = spelling
        self.stored = Cell(
            self, is_vital=True
        )  # for a tracked field its value, and for others what branches have chosen
        self.pending = Cell(self)  # a tracked field's value that the next write will store


class Part(Cell):
    """A field of one copy of the object."""

    def __init__(self, field: Field, copy: Copy | None) -> None:
        super().__init__(field)
        self.field = field
        self.copy: Copy = copy or self  # type: ignore[assignment]
        self.parts: dict[str, Part] = {}


class Copy(Part):
    """The object in one place in memory."""

    def __init__(self, field: Field, value: Value) -> None:
        super().__init__(field, None)
        self.unknown = Fact(True, symbol=self)
        self.is_view = value.original.role is Role.VIEW  # nothing that is put into it is ever sent
        self.finalizers = Cell("its finalizers", is_vital=True)


class Equals(Cell):
    """The question whether a field has some constant value."""

    def __init__(self, part: Part, value: Fact) -> None:
        super().__init__(part.field)
        self.part = part
        self.value = value
        self.answer = part.field.stored.child(value.const)


class Fields:
    def __init__(self, binder: Binder) -> None:
        self.values = binder.values
        self.ownership = binder.ownership
        self.unchanged = Cell("the object equals an earlier copy", Test.UNCHANGED)
        self.assigned: set[Path] = set()  # by any walk so far
        self.copies: dict[Value, Copy] = {}
        self._fields: dict[Path, Field] = {}
        self._parts: dict[tuple[Frame, Expr, int], Part | None] = {}
        self._questions: dict[tuple[Part, Hashable], Equals] = {}
        self._unset = Fact(False, None if binder.values.python else ..., Taint.MISSING | Taint.KEEP)

    def field(self, path: Path, spelling: str = "") -> Field:
        if path not in self._fields:
            self._fields[path] = Field(path, spelling or ".".join(path))
        return self._fields[path]

    def unset(self) -> Fact:
        return self._unset

    def copy_of(self, value: Value | None) -> Copy | None:
        """None unless the value is the reconciled object."""
        if value is None:
            return None
        if not self.ownership.is_own(value):
            return self.copy_of(self.ownership.own) if self._has_own_interface(value) else None
        value = owner(value)
        if value not in self.copies:
            self.copies[value] = Copy(self.field(()), value)
            if value.origin and not value.origin.events:  # an unread call has given back what it was given
                self.copies[value] = self.copy_of(value.source) or self.copies[value]
        return self.copies[value]

    def is_lost(self, value: Value | None) -> bool:
        """Whether nothing says where an object comes from, or which kind it has."""
        original = owner(value).original if value else None
        if original is None or original.role or original.literal or original.parent:
            return False
        of = self.values.type_of(original)
        return of is None or not of.pointer

    def _has_own_interface(self, value: Value) -> bool:
        """A generic runtime holds the object behind an interface of its own, which it uses for nothing else."""
        of = self.values.type_of(value) if self.ownership.own and not self.values.python else None
        return of is not None and of[:2] in ack.OBJECT_INTERFACES and self.is_lost(value)

    def part(self, frame: Frame, expr: Expr, at: int) -> Part | None:
        key = (frame, expr, at)
        if key not in self._parts:
            value = self.values.of(frame, expr, at).main
            part = self.part_of(self.values.wrapped(value, "Status") or value)
            if self.ownership.own is None:  # an open root may yet claim it
                return part
            self._parts[key] = part
        return self._parts[key]

    def part_of(self, value: Value) -> Part | None:
        names: list[str] = []
        while value.parent and not value.role and not (value.field not in METADATA and self.ownership.is_own(value)):
            names.append(value.field)
            value = value.parent
        part: Part | None = self.copy_of(value)
        for name in reversed(names):
            part = part and self.child(part, name)
        return part

    def child(self, part: Part, name: str) -> Part:
        if not name or (name in METADATA and not part.field.path):
            return part
        if name not in part.parts:
            spelling = f"{part.field.spelling}.{name}" if part.field.path else name
            field = self.field((*part.field.path, plain(name)), spelling)
            same = (other for other in part.parts.values() if other.field is field)
            part.parts[name] = next(same, None) or Part(field, part.copy)
        return part.parts[name]

    def read(self, part: Part, state: State) -> Fact:
        if part.field.path in _WHOLES or ELEMENT in part.field.path:  # one cell stands for all members of a list
            return part.unknown
        fact = state.load(part)
        if fact is None or fact == UNKNOWN:
            fact = state.load(part.field.stored) if fact is None or part.field.path in cells.tracked(state) else fact
        if fact is None and part.field.path[:1] == STATUS and cells.is_set(cells.IS_NEW, state):
            fact = self._unset._replace(taint=0)
        return fact._replace(taint=fact.taint & ~Taint.KEEP, symbol=part) if fact else part.unknown

    def assign(self, part: Part, fact: Fact | None, state: State) -> None:
        if fact and isinstance(fact.symbol, Part) and fact.symbol.field is part.field:
            return  # put back where it came from
        path = part.field.path
        self._note_assigned(path, fact)
        is_tracked = any(path == tracked[: len(path)] for tracked in cells.tracked(state))
        taint = Taint.RESOURCE | Taint.MISSING if is_tracked else 0
        state.store(part, fact and Fact(fact.truth, fact.const, fact.taint & taint))
        for inner in _descendants(part):
            state.store(inner, None)
        if not part.copy.is_view:
            self.send(path, fact, state, merges=False)

    def send(self, path: Path, fact: Fact | None, state: State, *, merges: bool) -> None:
        """Makes the tracked fields at, above and below a path pending. A merge leaves alone those that it omits."""
        self._note_assigned(path, fact)
        for tracked in cells.tracked(state):
            if tracked[: len(path)] == path:
                inner = _inside(fact, tracked[len(path) :], merges)
                if inner is not None:
                    state.store(self.field(tracked).pending, self._reduced(inner))
            elif path[: len(tracked)] == tracked:
                state.store(self.field(tracked).pending, Fact(True, taint=Taint.KEEP))

    def forget(self, copy: Copy, state: State) -> None:
        """Unread code that is given the object may change its status and spec in memory."""
        for path in () if copy.is_view else cells.tracked(state):
            part: Part = copy
            for name in path:
                part = self.child(part, name)
            state.store(part, Fact(taint=Taint.KEEP))
            state.store(part.field.pending, Fact(taint=Taint.KEEP))

    def discard_status(self, copy: Copy, state: State) -> None:
        """What was assigned no longer holds. A tracked field is left, since the code may put it back unseen."""
        tracked = cells.tracked(state)
        for part in _descendants(copy):
            if part.field.path[:1] == STATUS and part.field.path not in tracked:
                state.store(part, None)

    def save(self, state: State, *, status: bool, rest: bool) -> None:
        for path in cells.tracked(state):
            field = self.field(path)
            if (status if path[:1] == STATUS else rest) and (pending := state.load(field.pending)):
                state.store(field.stored, pending)

    def equals(self, part: Part, other: Fact, state: State) -> Fact | None:
        if other.const is ...:
            is_earlier = isinstance(other.symbol, Part) or other == UNKNOWN
            return self.unchanged.unknown if is_earlier and part.field.path[:1] in ((), STATUS) else None
        if (part, other.const) not in self._questions:
            self._questions[part, other.const] = Equals(part, other)
        question = self._questions[part, other.const]
        return (state.load(part) is None and state.load(question.answer)) or question.unknown

    def remember(self, question: Cell, truth: bool, state: State) -> None:
        if not isinstance(field := question.name, Field) or ELEMENT in field.path:
            return
        if isinstance(question, Equals):
            if truth:
                self._refine(question.part, Fact(question.value.truth, question.value.const), state)
            else:
                state.store(question.answer, Fact(False, False))
        elif isinstance(question, Part) and question.field.path not in _WHOLES:
            self._refine(question, Fact(truth), state)

    def _refine(self, part: Part, fact: Fact, state: State) -> None:
        address = part if state.load(part) else part.field.stored
        known = state.load(address) or UNKNOWN
        if known.const is ... and not known.taint & Taint.KEEP:
            state.store(address, known._replace(truth=fact.truth, const=fact.const))

    def _reduced(self, fact: Fact) -> Fact:
        """As much of a value as lasts to the next reconcile."""
        if fact.truth is False:
            return self._unset
        is_id = fact.taint & Taint.RESOURCE
        return Fact(True if is_id else fact.truth, ..., is_id | Taint.KEEP)

    def _note_assigned(self, path: Path, fact: Fact | None) -> None:
        if path not in _WHOLES:
            self.assigned.add(path)
        for name, inner in fact.fields if fact else ():
            if name != OTHER_FIELDS:
                self._note_assigned(path if name in METADATA and not path else (*path, plain(name)), inner)


@cache
def plain(name: str) -> str:
    """Go's, JSON's and Python's spellings of a field are one."""
    return name.lower().replace("_", "")


def _descendants(part: Part) -> Iterator[Part]:
    for inner in part.parts.values():
        yield inner
        yield from _descendants(inner)


def _inside(fact: Fact | None, path: Path, merges: bool) -> Fact | None:
    """What a value holds at a path. None if a merge does not reach there."""
    for name in path:
        fields = {plain(key): inner for key, inner in fact.fields} if fact else {}
        if fact and name not in fields and "metadata" in fields:
            fields = {plain(key): inner for key, inner in fields["metadata"].fields}
        if name in fields:
            fact = fields[name]
        elif fact and fact.fields and merges and "[]" not in fields:
            return None
        elif fact and (fact.truth is False or field_of(fact, OTHER_FIELDS)):
            return None if merges else ZERO
        else:
            return Fact(taint=fact.taint & Taint.RESOURCE) if fact else UNKNOWN
    return fact or UNKNOWN
