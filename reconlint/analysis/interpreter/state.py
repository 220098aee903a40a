"""The state of one path through one function, and how such states merge."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Final, TypeAlias

from reconlint.analysis.frames import Frame
from reconlint.analysis.interpreter.facts import NIL, UNKNOWN, Cause, Cell, Fact, Taint, is_keyed, join
from reconlint.analysis.interpreter.trail import Branch, Did, Node
from reconlint.ir.expressions import Var

Address: TypeAlias = Cell | Var  # a variable lives in the heap if a closure shares it

_MOST_STATES: Final = 16  # at one join; past that, only errors and the World keep states apart


class Reaction:
    """What the code has done about the fault. Plain bits, and states that differ in them stay apart."""

    RECOGNISED: Final = 1  # a test or filter found it to be NotFound
    SINGLED: Final = 2  # a test found it to be of one other class
    FINAL: Final = 4  # a test found it to be of a class which proves that nothing was done
    GUESSED: Final = 8  # the path hangs on a test of it that cannot be read
    CHOSE: Final = 16  # on its branch, something else decided as well, such as a policy or a deadline
    DISCARDED: Final = 32
    USED: Final = 64  # a result that it left empty
    WARNED: Final = 128
    NOTED: Final = 256  # status changed in memory because of it
    TOLD: Final = 512  # and that was stored
    HANDED_ON: Final = 1024  # it went to unread code, with the reconciled object
    CREATED: Final = 2048  # this and the next three: on its branch
    DELETED: Final = 4096
    WROTE: Final = 8192
    RELEASED: Final = 16384
    RETURNED: Final = 32768  # the branch that recognised it has only returned it
    REPEATED: Final = 65536  # after it was recognised, a function left with its error in some other way

    DEEDS: Final = CREATED | DELETED | WROTE | RELEASED
    SIFTED: Final = (
        RECOGNISED | RETURNED | REPEATED | USED | RELEASED
    )  # of faults that run at once, only these keep states apart
    VITAL: Final = RECOGNISED | TOLD | WARNED | SINGLED
    MINOR: Final = CHOSE | DISCARDED | CREATED | DELETED | WROTE


class Inputs(dict[Address, Fact | None]):
    """What a function has read from its caller's heap. Its summary holds for any caller that agrees on these."""

    def __init__(self, load: Callable[[Address], Fact | None], general: bool = False) -> None:
        self.load = load
        self.general = general  # it takes no notice of constants and choices, so that it serves more callers

    def __missing__(self, address: Address) -> Fact | None:
        fact = self[address] = self.seen(self.load(address))
        return fact

    def seen(self, fact: Fact | None) -> Fact | None:
        return None if self.general and not (is_keyed(fact) or fact == NIL) else fact


class State:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.locals: dict[Hashable, Fact] = {}
        self.heap: dict[Address, Fact] = {}  # what this function, and those that it called, have written
        self.trail: Node | None = None
        self.branches: tuple[tuple[int, Branch], ...] = ()  # those that the fault chose, each with its end
        self.defers: tuple[int, ...] = ()
        self.fault = Cause.MADE  # the fault that was injected in this function or below; MADE for none
        self.reaction = 0

    def copy(self) -> State:
        other = State(self.inputs)
        other.locals, other.heap, other.trail = self.locals.copy(), self.heap.copy(), self.trail
        other.branches, other.defers = self.branches, self.defers
        other.fault, other.reaction = self.fault, self.reaction
        return other

    def bare(self) -> State:
        """A copy for a path that goes no further."""
        other = State(self.inputs)
        other.trail, other.fault, other.reaction = self.trail, self.fault, self.reaction
        return other

    def load(self, address: Address) -> Fact | None:
        return self.heap.get(address) or self.inputs[address]

    def store(self, address: Address, fact: Fact | None) -> None:
        self.heap[address] = fact or UNKNOWN

    def get(self, var: Var) -> Fact | None:
        return self.load(var) if var.captured else self.locals.get(var)

    def set(self, var: Var, fact: Fact | None) -> None:
        if var.captured:
            self.heap[var] = fact or UNKNOWN
        elif fact:
            self.locals[var] = fact
        else:
            self.locals.pop(var, None)

    def key(self, sifting: bool) -> Hashable:
        """`sifting`: all faults run at once, and only to find those that are worth a replay."""
        if sifting and self.fault:
            return self._fault_key()
        keyed = Taint.KEYED
        facts = [pair for pair in self.locals.items() if pair[1].taint & keyed or pair[1].error]
        facts += [pair for pair in self.heap.items() if pair[1].taint & keyed or pair[1].error]
        return self.fault, self.reaction, self.branches, self.defers, frozenset(facts)

    def coarse_key(self) -> Hashable:
        facts: list[tuple[Hashable, Fact]] = [*self.locals.items(), *self.heap.items()]
        errors = [(key, fact.taint & Taint.FAILURE) for key, fact in facts if fact.error and fact.truth]
        world = [(key, fact.const, fact.truth) for key, fact in facts if type(key) is Cell and fact.taint & Taint.KEEP]
        reaction = self.reaction & ~Reaction.MINOR
        return self.fault, reaction, bool(self.branches), self.defers[-1:], frozenset(errors), frozenset(world)

    def last_key(self) -> Hashable:
        """Whatever the code does, this takes few values."""
        errors = [fact.taint & Taint.FAILURE for fact in self.locals.values() if fact.error and fact.truth]
        world = [pair for pair in self.heap.items() if pair[1].taint & Taint.KEEP and _is_vital(pair[0])]
        return self.fault, self.reaction & Reaction.VITAL, self.defers[-1:], max(errors, default=-1), frozenset(world)

    def _fault_key(self) -> Hashable:
        felt = [
            (key, fact.truth, fact.taint & Taint.FAILURE, fact.error and fact.error.form)
            for facts in (self.locals, self.heap)
            for key, fact in facts.items()
            if fact.truth is not None and (fact.taint & Taint.FAULT or fact.error) and not fact.fields
        ]
        return self.fault, self.reaction & Reaction.SIFTED, self.branches[-1:], frozenset(felt)

    def feels_fault(self) -> bool:
        """Whether the code can still decide anything by the fault."""
        for fact in (*self.locals.values(), *self.heap.values()):
            if fact.taint & Taint.FAILURE or (fact.taint & Taint.FAULT and fact.truth is not None):
                return True
        return bool(self.branches)

    def contradicts(self, other: State) -> bool:
        """Whether a variable holds a flag or a constant here, and a different one there."""
        for key, fact in self.locals.items():
            theirs = other.locals.get(key)
            if theirs is None or theirs is fact or fact.truth is None or theirs.truth is None:
                continue
            if fact.truth is not theirs.truth and (fact.const is not ... or theirs.const is not ... or fact.fields):
                return type(fact.const) is not int
            if fact.const is not ... and theirs.const is not ... and fact.const != theirs.const:
                return type(fact.const) is not int
        return False

    def absorb(self, other: State) -> bool:
        """Keeps only what holds in both. Returns whether anything was lost."""
        before = self.locals, self.heap
        self.reaction |= other.reaction
        if self.locals != other.locals:
            pairs = ((key, join(fact, other.locals.get(key))) for key, fact in self.locals.items())
            tainted = {key: fact for key, fact in other.locals.items() if fact.taint and key not in self.locals}
            self.locals = {key: fact for key, fact in pairs if fact}
            self.locals.update({key: Fact(taint=fact.taint) for key, fact in tainted.items()})
        if self.heap != other.heap:
            self.heap = self._joined_heap(other)
        if self.defers != other.defers:
            self.defers = tuple(sorted({*self.defers, *other.defers}))
        return before != (self.locals, self.heap)

    def _joined_heap(self, other: State) -> dict[Address, Fact]:
        heap: dict[Address, Fact] = {}
        for address in {**self.heap, **other.heap}:
            ours, theirs = self.heap.get(address), other.heap.get(address)
            if ours and (ours is theirs or (ours is UNKNOWN and theirs and not (theirs.taint or theirs.error))):
                heap[address] = ours
                continue
            if ours is None or theirs is None:
                if address in self.inputs and self.inputs[address] is None and not (ours or theirs or UNKNOWN).taint:
                    continue  # a choice that only one of them made
                if is_keyed(ours or theirs):
                    ours, theirs = self.load(address), other.load(address)
            heap[address] = join(ours, theirs) or UNKNOWN
        return heap


def merge(states: list[State], frame: Frame, at: int, width: int, sifting: bool) -> list[State]:
    """Up to `width` states with one key stay apart, if they contradict each other."""
    groups, most = _grouped(states, lambda state: state.key(sifting)), width
    for key in (State.coarse_key, State.last_key):
        if len(groups) > _MOST_STATES:
            groups, most = _grouped(states, key), 1
    merged: list[State] = []
    for group in groups.values():
        kept = group[:1]
        width = (1 if sifting else most * 2) if group[0].fault and most > 1 else most
        for state in group[1:]:
            like = next((one for one in kept if not one.contradicts(state)), None) if width > 1 else None
            if like is None and len(kept) < width:
                kept.append(state)
            else:
                _unite(like or kept[-1], state, frame, at)
        merged += kept
    return merged


def _is_vital(address: Address) -> bool:
    return type(address) is Cell and address.is_vital


def _grouped(states: list[State], key: Callable[[State], Hashable]) -> dict[Hashable, list[State]]:
    groups: dict[Hashable, list[State]] = {}
    for state in states:
        groups.setdefault(key(state), []).append(state)
    return groups


def _unite(state: State, other: State, frame: Frame, at: int) -> None:
    state.absorb(other)
    if other.trail is not state.trail:
        state.trail = Node(state.trail, Did.MERGE, frame, at)
        state.trail.others = [other.trail or Node(None, Did.MERGE, frame, at)]
