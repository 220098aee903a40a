"""What the interpreter's parts, and the model of the world outside the code, hand to each other."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.interpreter.facts import Cause, Cell, Fact, Taint, taint_of
from reconlint.analysis.interpreter.state import State
from reconlint.analysis.interpreter.trail import Branch, Did, Node, Stack
from reconlint.ir.expressions import Expr

Facts: TypeAlias = tuple[Fact | None, ...]


class Faults(NamedTuple):
    """Which requests may fail below some call."""

    anywhere: bool = False  # any one of them, each on a path of its own
    at: Stack = ()  # or only the one that these calls lead to, every time
    cause: Cause = Cause.FAILED


class Context(NamedTuple):
    """How a function was called, its arguments aside."""

    frame: Frame
    faults: Faults
    branch: Branch

    def branch_of(self, state: State) -> Branch:
        return state.branches[-1][1] if state.branches else self.branch

    def record(self, state: State, did: Did, at: int, fact: Fact | None = None, event: Event | None = None) -> None:
        state.trail = Node(state.trail, did, self.frame, at, self.branch_of(state), fact, event)

    def faults_under(self, site: Site, state: State) -> Faults:
        faults = self.faults
        if faults.anywhere:
            return NO_FAULTS if state.fault else faults
        return Faults(False, faults.at[1:], faults.cause) if faults.at[1:] and faults.at[0] is site else NO_FAULTS

    def is_aimed_at(self, site: Site) -> bool:
        return len(self.faults.at) == 1 and self.faults.at[0] is site


NO_FAULTS = Faults()
ANY_FAULT = Faults(anywhere=True)


class Invocation(NamedTuple):
    """A call, or an assignment with events, and what is known about its operands."""

    context: Context
    site: Site
    receiver: Fact | None
    args: Facts

    @property
    def operands(self) -> Facts:
        return (self.receiver, *self.args)

    @property
    def taint(self) -> int:
        return taint_of(self.operands)

    def follows_fault(self, state: State) -> bool:
        return bool(self.context.branch_of(state) or self.taint & Taint.FAULT)

    def record(self, state: State, did: Did, fact: Fact | None = None, event: Event | None = None) -> None:
        self.context.record(state, did, self.site.index, fact, event)


class Reply(NamedTuple):
    """One way in which a call can end."""

    state: State
    results: Facts = ()
    raised: Fact | None = None
    stopped: bool = False  # the path goes no further: nothing more can be learnt, or it never ends


class Model(Protocol):
    """The world outside the code. A `Cell` that it gives stands for a part of the reconciled object."""

    def part(self, frame: Frame, expr: Expr, at: int, claim: bool = False) -> Cell | None:
        """The part of the reconciled object that the binder takes an expression for.

        `claim`: the code asks whether it is being deleted, which makes it that object if none is known yet.
        """

    def read(self, part: Cell, name: str, state: State) -> Fact | None:
        """A field of a part."""

    def assign(self, part: Cell, name: str, fact: Fact | None, state: State) -> None: ...

    def is_part(self, cell: Cell | None) -> bool: ...

    def compare(self, part: Cell, other: Fact, state: State) -> Fact | None:
        """Whether a part whose value is unknown equals something."""

    def contains(self, part: Cell, member: Fact | None, state: State) -> Fact | None: ...

    def remember(self, question: Cell, truth: bool, state: State) -> None:
        """Notes which way a branch went."""

    def deleting_flag(self, frame: Frame, holder: Expr, at: int, state: State) -> Fact | None:
        """A field such as `deleting`, on something that holds the reconciled object."""

    def may_have_kind(self, frame: Frame, expr: Expr, types: Sequence[Expr], at: int) -> bool:
        """In a type switch that several controllers share, the reconciled object takes no other kind's case."""

    def ask(self, call: Invocation, state: State) -> Fact | None:
        """A test for deletion or for a finalizer."""

    def prepare(self, call: Invocation, state: State) -> None:
        """What a call such as `CreateOrUpdate` does before it runs its callback."""

    def perform(self, call: Invocation, state: State) -> list[Reply]:
        """The events of a call or an assignment."""

    def skim(self, call: Invocation, state: State) -> None:
        """Notes what a helper may do about the fault, without walking it."""
