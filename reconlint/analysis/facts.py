"""Facts: what the walker knows about a variable on one path, and the state that holds them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeAlias, TypeVar

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.values import Value
from reconlint.ir.enums import Enum, auto
from reconlint.ir.expressions import Var

_Key = TypeVar("_Key")
_LONGEST_ARM = 80  # instructions; past them it is the rest of the function, and no answer to the failure


class Link:
    """How a fact depends on the supposed failure."""

    NONE = 0
    ERROR = 1  # it is the error, or wraps it so that tests see through
    HIDDEN = 2  # an error made from it, which tests do not see through
    REPLACED = 3  # another error, made because of it
    MENTION = 4  # its text or code, or something that holds those
    DECIDED = 5  # a flag, constant or nil that would differ without it
    RESULT = 6  # another result of the call that failed
    UNBOUND = 7  # a Python variable that the call would have set

    ERRORS = (ERROR, HIDDEN, REPLACED)
    CARRIED = (*ERRORS, MENTION)


class Test:
    """What a branch on the failure asks."""

    FAILED = "failed"  # whether there was an error at all
    NOT_FOUND = "not found"
    FINAL = "final"  # whether the error proves that the request did nothing
    SPECIFIC = "specific"  # whether it is one particular error
    RESULT = "result"  # whether the call returned something all the same
    UNREADABLE = "unreadable"


class Retry(Enum):
    """What a reconcile result asks for."""

    NONE = auto()
    NOW = auto()
    AFTER = auto()
    TERMINAL = auto()  # on an error: the framework gives up


class Fact(NamedTuple):
    truth: bool | None = None  # true, non-nil or non-empty
    const: Hashable = ...  # a literal, a Global, a Retry, or a Python exception's class names
    link: int = Link.NONE
    test: str = ""  # set on a boolean that answers a Test
    origin: Site | None = None  # the watched call whose error this is, or where a result asks for a delay


Results: TypeAlias = tuple[Fact | None, ...]

NIL = Fact(False, None)
TRUE = Fact(True, True)
FALSE = Fact(False, False)
SOMETHING = Fact(True)
MENTION = Fact(link=Link.MENTION)
SAYS_FAILED = Fact(True, True, Link.DECIDED, Test.FAILED)  # a test that holds, and tells no more than `err != nil`


def negate(fact: Fact | None) -> Fact | None:
    if fact is None:
        return None
    if not (fact.link or fact.test):
        return None if fact.truth is None else FALSE if fact.truth else TRUE
    if fact.link == Link.MENTION:
        return Fact(link=Link.DECIDED, test=Test.UNREADABLE, const=False)
    test = Test.FAILED if fact.link in Link.ERRORS else Test.RESULT if fact.link == Link.RESULT else fact.test
    link = fact.link and Link.DECIDED
    if fact.truth is None:
        # An open answer remembers in `const` which truth stands for "yes".
        return Fact(None, fact.const is False, link, test) if link else None
    return Fact(not fact.truth, not fact.truth, link, test)


def mention(facts: Iterable[Fact | None]) -> Fact | None:
    """What is known about something made from these: whether it tells of the failure."""
    for it in facts:
        if it and (it.link in Link.CARRIED or (it.link == Link.DECIDED and it.truth and not it.test and not it.origin)):
            return MENTION
    return None


def combine(facts: list[Fact | None]) -> Fact | None:
    """Non-nil if any is, nil if all are."""
    present = [it for it in facts if it and it.truth]
    if present:
        return max(present, key=lambda it: it.link in Link.ERRORS)
    return NIL if facts and all(it and it.truth is False for it in facts) else None


class Flag:
    FAILED = 1  # the supposed call has failed
    GUESSED = 2  # the path rests on a test of the failure that could not be read
    SINGLED = 4  # the path is taken for one particular error only
    RECOGNISED = 8  # something has found the failure to be NotFound
    FINALIZERS_CHANGED = 16
    # These four say where a frame was called from, and end with the call.
    FOLLOWS = 32
    IN_NOT_FOUND = 64
    DEFERRED = 128
    ASIDE = 256  # the frame was not given the failure
    INHERITED = FOLLOWS | IN_NOT_FOUND | DEFERRED | ASIDE


class Arm(NamedTuple):
    """Instructions that run because of the failure: from a branch that it decided to where the other way joins."""

    start: int
    end: int
    not_found: bool


Shared: TypeAlias = dict[Var | tuple[Value, str], Fact]
# The newest step last, linked to all before it. A helper's own steps are nested.
Trail: TypeAlias = "tuple[Trail, Event | Trail] | None"


class State:
    """One set of paths at one instruction. Its dictionaries are replaced, never changed, so copies are cheap."""

    __slots__ = ("arms", "defers", "flags", "locals", "mark", "shared", "trail", "turns")

    def __init__(self, mark: Hashable = None, flags: int = 0) -> None:
        self.locals: dict[Var, Fact] = {}
        self.shared: Shared = {}  # captured variables and fields, which helpers can change
        self.mark = mark  # the watching rule's own state
        self.flags = flags
        self.arms: tuple[Arm, ...] = ()
        self.defers: tuple[int, ...] = ()
        self.turns: tuple[tuple[Site, int], ...] = ()  # how far each loop over a list of steps has got
        self.trail: Trail = None

    def copy(self) -> State:
        other = State.__new__(State)
        other.locals, other.shared, other.mark, other.flags = self.locals, self.shared, self.mark, self.flags
        other.arms, other.defers, other.turns, other.trail = self.arms, self.defers, self.turns, self.trail
        return other

    def get(self, var: Var) -> Fact | None:
        return (self.shared if var.captured else self.locals).get(var)

    def set(self, var: Var, fact: Fact | None) -> None:
        if var.captured:
            self.share(var, fact)
        elif fact is not None:
            self.locals = {**self.locals, var: fact}
        elif var in self.locals:
            self.locals = self.locals.copy()
            del self.locals[var]

    def share(self, key: Var | tuple[Value, str], fact: Fact | None) -> None:
        if fact is not None:
            self.shared = {**self.shared, key: fact}
        elif key in self.shared:
            self.shared = {other: it for other, it in self.shared.items() if other != key}

    @property
    def follows(self) -> bool:
        return bool(self.arms or self.flags & Flag.FOLLOWS)

    @property
    def in_not_found(self) -> bool:
        return bool(self.flags & Flag.IN_NOT_FOUND) or (bool(self.arms) and any(arm.not_found for arm in self.arms))

    def open_arm(self, at: int, end: int, not_found: bool = False, first: int = -1) -> None:
        """Notes that the instructions from `first` up to `end` run because of the failure."""
        end = min(end, max(at, first) + _LONGEST_ARM)
        if self.arms:
            end = min(end, self.arms[-1].end)
            if end == self.arms[-1].end and not_found <= self.arms[-1].not_found:
                return
        if end != first:
            self.arms = (*self.arms, Arm(at, end, not_found))

    def linked(self) -> frozenset[tuple[object, Fact]]:
        known = self.locals | self.shared if self.shared else self.locals
        return frozenset([item for item in known.items() if item[1].link])

    def key(self) -> Hashable:
        """States with equal keys merge. Nothing else may keep paths apart, or their number explodes."""
        if self.flags & Flag.FAILED:
            return self.mark, self.flags, self.turns, self.arms, self.linked()
        return self.mark, self.flags, self.turns

    def absorb(self, other: State) -> bool:
        """Keeps what both know. Returns whether anything was lost."""
        defers = self.defers
        changed = False
        if self.locals != other.locals:
            common = _common(self.locals, other.locals)
            changed, self.locals = common != self.locals, common
        if self.shared != other.shared:
            shared = _common(self.shared, other.shared)
            changed, self.shared = changed or shared != self.shared, shared
        if self.defers != other.defers:
            self.defers = tuple(sorted({*self.defers, *other.defers}))
        return changed or self.defers != defers


class Operands:
    """What is known about a call's receiver and arguments."""

    __slots__ = ("args", "known", "receiver")

    def __init__(self, receiver: Fact | None, args: list[Fact | None]) -> None:
        self.receiver = receiver
        self.args = args
        self.known: list[Fact] = [*filter(None, (receiver, *args))]


class Outcome:
    """One way in which a call can end."""

    __slots__ = ("raised", "results", "state")

    def __init__(self, state: State, results: Results = (), raised: Fact | None = None) -> None:
        self.state = state
        self.results = results
        self.raised = raised


def _common(one: dict[_Key, Fact], other: dict[_Key, Fact]) -> dict[_Key, Fact]:
    found = {}
    for key, fact in one.items():
        theirs = other.get(key)
        if theirs == fact:
            found[key] = fact
        elif theirs is not None and theirs.truth is fact.truth is not None:
            found[key] = fact._replace(const=fact.const if fact.const == theirs.const else ..., origin=None)
    return found


def steps(trail: Trail) -> list[Event]:
    found: list[Event] = []
    pending: list[Event | Trail] = [trail]
    while pending:
        item = pending.pop()
        if isinstance(item, Event):
            found.append(item)
        elif item is not None:
            pending += item
    return found[::-1]
