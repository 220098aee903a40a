"""How a state was reached. Merged states keep both histories, so a trail is a graph of paths, read from its end."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum, auto
from typing import Final, NamedTuple, TypeAlias

from reconlint.analysis.frames import Event, Frame, Place, Site
from reconlint.analysis.interpreter.facts import Fact, Taint, Test


class Did(IntEnum):
    MERGE = auto()
    CALL = auto()  # entered a helper
    EVENT = auto()  # a request that succeeded, or a change in memory
    FAULT = auto()  # the request that failed
    TEST = auto()  # a branch that the fault decided
    GATE = auto()  # a branch that a field which is not yet set decided
    CHOICE = auto()  # a branch that can go either way
    FILTER = auto()  # NotFound was dropped, as by `IgnoreNotFound`
    DISCARD = auto()  # the failure was assigned to `_`
    DEFAULT = auto()  # something took the place of a result that the failure left empty
    LOG = auto()  # on the failure's branch
    USE = auto()  # a result that the failure left empty was used
    NOT_YET = auto()  # a wait's condition answered "not yet"
    OVERWRITE = auto()  # a request replaced unsaved changes in memory
    LEAVE = auto()  # a return or raise


class Branch(IntEnum):
    """Whether some code runs only because of the fault."""

    NONE = 0
    FAILED = 1
    NOT_FOUND = 2


Stack: TypeAlias = tuple[Site, ...]

ENTRY: Final = -1  # in place of an instruction, for the CALL by which a framework enters
_MOST_STACKS: Final = 8  # by which one instruction is reached


class Node:
    def __init__(
        self,
        previous: Node | None,
        did: Did,
        frame: Frame,
        at: int,
        branch: Branch = Branch.NONE,
        fact: Fact | None = None,
        event: Event | None = None,
    ) -> None:
        self.previous = previous
        self.did = did
        self.frame = frame
        self.at = at
        self.branch = branch
        self.fact = fact  # what was tested, returned or stored
        self.event = event
        self.operands: tuple[Fact | None, ...] = ()  # for EVENT the receiver and arguments, and for LEAVE the results
        self.world: object = None  # for a create and for what follows it, the World just before
        self.inner: Node | None = None  # for CALL, the helper's own trail
        self.others: list[Node] | None = None  # for MERGE, the other ways here
        self.found: dict[tuple[Did, int], list[Step]] | None = None


class Step(NamedTuple):
    """One thing that happened, and the calls that led there from the entry point."""

    callers: Stack
    node: Node

    @staticmethod
    def of(event: Event) -> Step:
        """An event by its first chain of calls, whether or not a path reaches it."""
        site = event.site
        return Step(tuple(site.stack[:-1]), Node(None, Did.EVENT, site.frame, site.index, event=event))

    @property
    def did(self) -> Did:
        return self.node.did

    @property
    def event(self) -> Event | None:
        return self.node.event

    @property
    def kind(self) -> int:
        return self.node.event.kind if self.node.event else 0

    @property
    def fact(self) -> Fact | None:
        return self.node.fact

    @property
    def test(self) -> Test:
        return self.node.fact.test if self.node.fact else Test.NONE

    @property
    def branch(self) -> Branch:
        return self.node.branch

    @property
    def has_failure(self) -> bool:
        """Whether it returns, raises or stores the fault's error, or something made from that."""
        return bool(self.node.fact and self.node.fact.taint & Taint.FAILURE)

    @property
    def site(self) -> Site:
        node = self.node
        return node.frame.sites.get(node.at) or Site(node.frame, node.at)

    @property
    def stack(self) -> Stack:
        return (*self.callers, self.site)

    @property
    def place(self) -> Place:
        return self.site.place

    def order(self) -> list[int]:
        """Sorts steps as the source does."""
        return [*[site.index for site in self.callers], self.node.at]

    def under(self, call: Node) -> Step:
        return self if call.at == ENTRY else Step((call.frame.sites[call.at], *self.callers), self.node)


def find(end: Node | None, did: Did, kinds: int = 0) -> list[Step]:
    """The steps of this sort on any path, in the order of the source. `kinds` narrows events."""
    if end is None:
        return []
    if end.found is None:
        end.found = {}
    if (did, kinds) not in end.found:
        found: dict[tuple[object, ...], Step] = {}
        counts: Counter[object] = Counter()
        for node in sorted(_ancestors(end), key=lambda node: node.at):
            if node.inner:
                site = node.frame.sites.get(node.at)
                is_barren = kinds and site and site.entered and not site.holds & kinds
                steps = [] if is_barren else [step.under(node) for step in find(node.inner, did, kinds)]
            else:
                steps = [Step((), node)] if _matches(node, did, kinds) else []
            for step in steps:
                where = (step.node.frame, step.node.at, step.node.event)
                key = (step.callers, where, step.node.branch, step.node.world, did is Did.CHOICE and step.fact)
                if key not in found and counts[where] < _MOST_STACKS:
                    counts[where] += 1
                    found[key] = step
        end.found[did, kinds] = list(found.values())
    return end.found[did, kinds]


def latest(end: Node | None, matches: Callable[[Node], bool]) -> list[Step]:
    """The last step that matches, on each path that has one."""
    known: dict[Node, tuple[list[Step], bool]] = {}
    return _latest(end, matches, known)[0] if end else []


def path(end: Node | None, through: Step | None = None) -> list[Step]:
    """One path from the start, with the steps of each helper after the CALL that entered it."""
    steps: list[Step] = []
    _extend(steps, end, (), through)
    return steps


def calls_in(ends: Iterable[Node | None]) -> set[Site]:
    """The calls that any path has entered or made a request by."""
    sites: set[Site] = set()
    pending = [end for end in ends if end]
    seen = set(pending)
    for node in pending:
        if (node.did is Did.CALL or node.did is Did.EVENT) and node.at != ENTRY:
            sites.add(node.frame.sites[node.at])
        for other in (node.previous, node.inner, *(node.others or ())):
            if other and other not in seen:
                seen.add(other)
                pending.append(other)
    return sites


def _matches(node: Node, did: Did, kinds: int) -> bool:
    return node.did is did and (not kinds or (node.event is not None and node.event.kind & kinds != 0))


def _before(node: Node) -> list[Node]:
    return ([node.previous] if node.previous else []) + (node.others or [])


def _ancestors(end: Node) -> dict[Node, Node | None]:
    """Each node of one function's trail, with its successor on a shortest way to the end."""
    after: dict[Node, Node | None] = {end: None}
    pending = [end]
    for node in pending:
        for earlier in _before(node):
            if earlier not in after:
                after[earlier] = node
                pending.append(earlier)
    return after


def _latest(
    end: Node, matches: Callable[[Node], bool], known: dict[Node, tuple[list[Step], bool]]
) -> tuple[list[Step], bool]:
    """Also whether some path has no match."""
    if end not in known:
        found: dict[Node, Step] = {}
        pending, seen, is_open = [end], {end}, False
        for node in pending:
            if matches(node):
                found.setdefault(node, Step((), node))
                continue
            if node.inner:
                inner, passes = _latest(node.inner, matches, known)
                for step in inner:
                    found.setdefault(step.node, step.under(node))
                if not passes:
                    continue
            is_open |= node.previous is None
            new = [earlier for earlier in _before(node) if earlier not in seen]
            pending += new
            seen.update(new)
        known[end] = list(found.values()), is_open
    return known[end]


def _extend(steps: list[Step], end: Node | None, callers: Stack, through: Step | None) -> None:
    target, after = _locate(end, through) if end and through else (None, {})
    nodes = list(_chain(target or end, lambda node: node.previous))[::-1]
    nodes += _chain(after[target], after.__getitem__) if target else ()
    for node in nodes:
        if node.did is not Did.MERGE and node.at != ENTRY:
            steps.append(Step(callers, node))
        if node.inner:
            inner = callers if node.at == ENTRY else (*callers, node.frame.sites[node.at])
            _extend(steps, node.inner, inner, _inside(through, node) if through and node is target else None)


def _chain(node: Node | None, following: Callable[[Node], Node | None]) -> Iterator[Node]:
    while node:
        yield node
        node = following(node)


def _locate(end: Node, step: Step) -> tuple[Node | None, dict[Node, Node | None]]:
    """The node of this function's trail that is the step, or the call under which it lies."""
    after = _ancestors(end)
    if not step.callers and step.node in after:
        return step.node, after
    calls = (node for node in after if node.at == ENTRY or (step.callers and node.at == step.callers[0].index))
    return next((node for node in calls if node.inner and _locate(node.inner, _inside(step, node))[0]), None), after


def _inside(step: Step, call: Node) -> Step:
    return step if call.at == ENTRY else Step(step.callers[1:], step.node)
