"""How a state was reached. Merged states keep both histories, so a trail is a graph of paths, read from its end."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum, auto
from itertools import takewhile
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
    NOTE = auto()  # status has, or may have, changed because of the fault. The fact: whether that is saved at once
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


class Query(NamedTuple):
    did: Did
    kinds: int = 0  # narrows events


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
        self.fact = fact  # what was tested, returned or stored; for CALL, the error that came out
        self.event = event
        self.operands: tuple[Fact | None, ...] = ()  # for EVENT the receiver and arguments, and for LEAVE the results
        self.world: object = None  # for a create and for what follows it, the World just before
        self.inner: Node | None = None  # for CALL, the helper's own trail
        self.others: list[Node] | None = None  # for MERGE, the other ways here
        self.found: dict[Query, list[Step]] | None = None  # on the trail that ends here
        self.leaves: dict[Node, Node | None] | None = None
        self.history: dict[Did, list[Node]] | None = None  # that trail's nodes by what they did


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


def shared_calls(one: Stack, other: Stack) -> int:
    """How many calls two stacks have in common, from the entry point on."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((depth for depth, (ours, theirs) in pairs if ours is not theirs), min(len(one), len(other)))


def find(end: Node | None, query: Query) -> list[Step]:
    """The steps of this sort on any path, in the order of the source."""
    if end is None:
        return []
    if end.found is None:
        end.found = {}
    if query not in end.found:
        history = _history(end)
        steps = [Step((), node) for node in history.get(query.did, ()) if _has_kind(node, query.kinds)]
        for call in {(call.at, call.inner): call for call in history.get(Did.CALL, ())}.values():
            inner = find(call.inner, query) if _may_hold(call, query) else []
            steps += inner if call.at == ENTRY else [step.under(call) for step in inner]
        steps.sort(key=lambda step: step.callers[0].index if step.callers else step.node.at)
        end.found[query] = _distinct(steps)
    return end.found[query]


def times_passed_on(end: Node | None, fault: Step) -> int:
    """How many of the helpers around a fault, from the innermost on, hand its error to their callers."""
    calls = _calls_to(end, fault)
    return len(list(takewhile(lambda call: call.fact and call.fact.taint & Taint.FAILURE, reversed(calls))))


def before(end: Node | None, step: Step, query: Query) -> list[Step]:
    """The steps of this sort that lead to `step`, in the innermost function that has any."""
    calls = _calls_to(end, step)
    for depth, node in reversed(list(enumerate([*calls, step.node]))):
        if steps := find(node.previous, query):
            return [Step((*step.callers[:depth], *one.callers), one.node) for one in steps]
    return []


def leave_after(end: Node | None, step: Step, depth: int) -> Step | None:
    """The nearest return or raise that follows a step, in the function that is `depth` calls down on the way to it."""
    left = depth
    for holder in _holders(end, step):
        if end and holder.at != ENTRY and not left:
            leave = _leaves(end)[holder]
            return Step(step.callers[:depth], leave) if leave else None
        end, left = holder.inner, left - (holder.at != ENTRY)
    return None


def latest(end: Node | None, matches: Callable[[Node], bool]) -> list[Step]:
    """The last step that matches, on each path that has one."""
    known: dict[Node, tuple[list[Step], bool]] = {}
    return _latest(end, matches, known)[0] if end else []


def path(end: Node | None, through: Step | None = None) -> list[Step]:
    """One path from the start, with the steps of each helper after the CALL that entered it."""
    steps: list[Step] = []
    _extend(steps, end, (), _holders(end, through) if through else [])
    return steps


def nodes_in(ends: Iterable[Node | None]) -> list[Node]:
    """All that lie on any path, helpers included. That is much quicker than `find`, which tells their callers too."""
    pending = [end for end in dict.fromkeys(ends) if end]
    seen = {None, *pending}
    for node in pending:
        for earlier in (node.previous, node.inner, *node.others) if node.others else (node.previous, node.inner):
            if earlier and earlier not in seen:
                seen.add(earlier)
                pending.append(earlier)
    return pending


def just_before(end: Node | None, step: Step) -> list[Node]:
    """The nodes from which all paths to a step can be followed back."""
    return list(_just_before(end, step, {}))


def _just_before(
    end: Node | None, step: Step, known: dict[tuple[Node | None, int], dict[Node, None]]
) -> dict[Node, None]:
    key = (end, len(step.callers))
    if key not in known:
        found = known[key] = {}
        history = _history(end) if end else {}
        for call in history.get(Did.CALL, ()):
            if _may_lead_to(call, step) and (inner := _just_before(call.inner, _inside(step, call), known)):
                found.update(dict.fromkeys([*inner, call.previous] if call.previous else inner))
        alike = () if step.callers else history.get(step.did, ())
        found.update({node: None for node in alike if node.at == step.node.at and node.frame is step.node.frame})
    return known[key]


def _history(end: Node) -> dict[Did, list[Node]]:
    if end.history is None:
        end.history = {}
        for node in _ancestors(end):
            end.history.setdefault(node.did, []).append(node)
    return end.history


def _leaves(end: Node) -> dict[Node, Node | None]:
    """For each node of one function's trail, the first LEAVE on a shortest way from there to the end."""
    if end.leaves is None:
        end.leaves = {}
        for node, following in _ancestors(end).items():
            tail = find(node.inner, Query(Did.LEAVE)) if node.at == ENTRY else []
            own = node if node.did is Did.LEAVE else next((step.node for step in tail if not step.callers), None)
            end.leaves[node] = own or (following and end.leaves[following])
    return end.leaves


def _may_lead_to(call: Node, step: Step) -> bool:
    return call.at == ENTRY or (bool(step.callers) and call.at == step.callers[0].index)


def _has_kind(node: Node, kinds: int) -> bool:
    return not kinds or (node.event is not None and node.event.kind & kinds != 0)


def _may_hold(call: Node, query: Query) -> bool:
    site = call.frame.sites.get(call.at)
    return not (query.kinds and site and site.entered) or site.holds & query.kinds != 0


def _distinct(steps: list[Step]) -> list[Step]:
    if len(steps) < 2:
        return steps
    found: dict[tuple[object, ...], Step] = {}
    counts: dict[object, int] = {}
    for step in steps:
        node = step.node
        where = (node.frame, node.at, node.event)
        count = counts.get(where, 0)
        key = (step.callers, where, node.branch, node.world, node.did is Did.CHOICE and node.fact)
        if count < _MOST_STACKS and found.setdefault(key, step) is step:
            counts[where] = count + 1
    return list(found.values())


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


def _extend(steps: list[Step], end: Node | None, callers: Stack, holders: list[Node]) -> None:
    target = holders[0] if holders else None
    after = _ancestors(end) if end and target else {}
    nodes = list(_chain(target or end, lambda node: node.previous))[::-1]
    nodes += _chain(after[target], after.__getitem__) if target else ()
    for node in nodes:
        if node.did is not Did.MERGE and node.at != ENTRY:
            steps.append(Step(callers, node))
        if node.inner:
            inner = callers if node.at == ENTRY else (*callers, node.frame.sites[node.at])
            _extend(steps, node.inner, inner, holders[1:] if node is target else [])


def _chain(node: Node | None, following: Callable[[Node], Node | None]) -> Iterator[Node]:
    while node:
        yield node
        node = following(node)


def _holders(end: Node | None, step: Step, missed: set[tuple[Node, int]] | None = None) -> list[Node]:
    """The calls under which a step lies on some path, from the outermost on, and then its own node."""
    missed = set() if missed is None else missed  # helpers' trails are shared, so each is searched once
    if end is None or (end, len(step.callers)) in missed:
        return []
    history = _history(end)
    if not step.callers and step.node in history.get(step.did, ()):
        return [step.node]
    for call in history.get(Did.CALL, ()):
        if _may_lead_to(call, step) and (inner := _holders(call.inner, _inside(step, call), missed)):
            return [call, *inner]
    missed.add((end, len(step.callers)))
    return []


def _calls_to(end: Node | None, step: Step) -> list[Node]:
    """The node of each of a step's callers, on some path to it."""
    return [call for call in _holders(end, step)[:-1] if call.at != ENTRY]


def _inside(step: Step, call: Node) -> Step:
    return step if call.at == ENTRY else Step(step.callers[1:], step.node)
