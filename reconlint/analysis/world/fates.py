"""What becomes of one change to status or finalizers in memory, request by request, in any object."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from enum import IntEnum, auto
from typing import Final, NamedTuple

from reconlint.analysis.binding.changes import COPIES_FINALIZERS, MERGED_AWAY
from reconlint.analysis.frames import Event
from reconlint.analysis.interpreter.facts import Fact
from reconlint.analysis.interpreter.trail import Did, Node, Step
from reconlint.analysis.project_facts import kinds, kopf_views
from reconlint.analysis.project_facts.kinds import Subresource
from reconlint.analysis.values import FINALIZERS, METADATA, STATUS, Role, Value, is_api_type, owner, same_type
from reconlint.analysis.world import writes
from reconlint.analysis.world.api_server import Object, Traits
from reconlint.analysis.world.fields import Equals, Part
from reconlint.analysis.world.finalizers import adds, name_of
from reconlint.analysis.world.simulator import Simulator
from reconlint.frameworks import subresources
from reconlint.ir.events import Effect, Kind

_UNSHARED: Final = ("(a field that no other change has)",)
_ONE: Final = frozenset({"the finalizer"})


class How(IntEnum):
    UNWRITTEN = auto()
    REPLACED = auto()  # a request has filled the object from the server
    IGNORED = auto()  # by a write that cannot store it
    IN_BASE = auto()  # of the patch that should have carried it
    MERGED = auto()  # with the stored list, by the patch that should have shortened it
    OTHER_COPY = auto()  # was written in its place
    SETTLED = auto()  # it was stored, made again, or handed to code that cannot be read


class Fate(NamedTuple):
    how: How
    subject: Value  # the copy that was changed
    field: tuple[Hashable, ...] = ()  # as far as it is known: a path in status and a condition's type, or a name
    adds: bool = False
    holders: frozenset[Value] = frozenset()  # the copies that have the change
    by: Event | None = None
    missed: Event | None = None  # a later write, which would have stored it
    went_on: bool = False  # to other requests
    is_hedged: bool = False  # a later branch may have asked whether anything has changed
    was_refused: bool = False  # a write of the object has failed since
    was_bypassed: bool = False  # by a write to another subresource
    is_left_behind: bool = False  # a loop has gone on to read its next object into the same variable


SETTLED: Final = Fate(How.SETTLED, Value())
MOOT: Final = Fate(How.SETTLED, Value())  # a comparison has shown that it changed nothing


class Fates:
    def __init__(
        self, simulator: Simulator, changes: int, *, tells_apart: bool = True, follows: Callable[[Node], object] = bool
    ) -> None:
        """`changes` is either `Kind.STATUS_CHANGE` or `Kind.FINALIZER`."""
        self._tells_apart = tells_apart  # their fields, so that a later change can take the place of an earlier one
        self._follows = follows
        self.simulator = simulator
        self.binder = simulator.binder
        self.values = simulator.binder.values
        self.changes = changes
        self.is_status = changes == Kind.STATUS_CHANGE
        events = simulator.events(Kind.FALLIBLE | Kind.COPY)
        self._sent = {owner(value) for event in events for value in (event.object, event.detail) if value}
        self._changers = Counter(map(_first_name, simulator.events(changes)))
        self._read_again = set(_read_by_own_name(simulator)) if simulator.driver.is_open else set()

    def enters(self, fate: Fate | None, call: Node) -> bool:
        site = call.frame.sites.get(call.at)
        if fate and fate.how is How.SETTLED:
            return False
        if site is None:
            return True
        return bool(site.callback or (site.holds or not fate.is_hedged if fate else site.holds & self.changes))

    def begin(self, node: Node) -> Fate | None:
        event = node.event
        if not (node.did is Did.EVENT and event and event.kind & self.changes and event.object and self._follows(node)):
            return None
        subject, value = owner(event.object), node.operands[-1] if node.operands else None
        if event.meaning is MERGED_AWAY:
            return Fate(How.MERGED, subject, by=event)
        is_placeholder = self._is_placeholder(event, value)
        if event.meaning.saved or is_placeholder or event.site.holds & Kind.COPY or not self._is_object(subject, event):
            return None
        # Nothing takes the place of a field's only change, so it can move along with others.
        is_alone = self.is_status and _path(event) and self._changers[_first_name(event)] == 1
        field = _UNSHARED if is_alone or not self._tells_apart else self.field_of(node)
        return Fate(How.UNWRITTEN, subject, field, adds(event), frozenset({subject}))

    def advance(self, fate: Fate, node: Node) -> Fate:
        event = node.event
        if fate.how is How.SETTLED or fate.is_left_behind:
            return fate
        if node.did is Did.CHOICE:
            return self._after_choice(fate, node)
        if event is None:
            return fate._replace(went_on=True) if node.did is Did.FAULT else fate
        target = owner(event.object) if event.object else None
        if node.did is Did.OVERWRITE:  # an upsert reads before it runs its callback
            is_upsert = event.meaning.effect is Effect.MUTATES and target in fate.holders
            return _without(fate, target, How.REPLACED, event) if is_upsert else fate
        if event.kind & self.changes:
            if not self._tells_apart:
                return fate
            if fate.by and fate.by.site.frame is node.frame and node.at < fate.by.site.index and not fate.was_refused:
                return fate  # a loop's next turn
            return SETTLED if self._is_same(target, fate) and _covers(self.field_of(node), fate, target) else fate
        if event.kind == Kind.COPY:
            return self._after_copy(fate, event, target)
        if event.kind == Kind.ESCAPE:
            return SETTLED if self._may_be(target, fate) else fate
        if not event.kind & Kind.FALLIBLE:
            return fate
        if event.kind & Kind.ANY_WRITE and not event.external and self._may_be(target, fate):
            if node.did is Did.FAULT:
                return fate._replace(was_refused=True, missed=event if fate.by and fate.was_refused else fate.missed)
            return self._after_write(fate, event, target)
        if event.kind == Kind.REMOTE and not event.external and target in fate.holders:
            return fate._replace(was_bypassed=node.did is Did.EVENT)
        if node.did is Did.EVENT and not event.external and event.meaning.effect is not Effect.MUTATES:
            if event.kind & (Kind.CREATE | Kind.DELETE) and self._is_same(target, fate):
                return SETTLED
            if event.kind == Kind.READ and event.meaning.refreshes and target in fate.holders:
                is_next_turn = fate.holders == {target} and self._fills_first(event)
                return (
                    fate._replace(is_left_behind=True) if is_next_turn else _without(fate, target, How.REPLACED, event)
                )
        return fate if fate.went_on or fate.by or self._is_same(target, fate) else fate._replace(went_on=True)

    def field_of(self, change: Node) -> tuple[Hashable, ...]:
        assert change.event
        if not self.is_status:
            name = name_of(change.event.detail)
            return (name,) if name and change.event.kind != Kind.FINALIZERS_REPLACED else ()
        if _sets_condition(change.event):
            given = (dict(fact.fields).get("Type", fact).const for fact in change.operands[1:3] if fact)
            return ("Conditions", *[const for const in given if const is not ...][:1])
        return _path(change.event)

    def _fills_first(self, read: Event) -> bool:
        """Whether a read comes ahead of all changes to its object, so that only a loop can lead back to it."""
        changes = (event for event in self.simulator.events(self.changes) if event.object is read.object)
        return all(Step.of(read).order() < Step.of(change).order() for change in changes)

    def _is_placeholder(self, change: Event, value: Fact | None) -> bool:
        """An empty map or record that is only made to be filled, or the blank list of an object that is being built."""
        if not self.is_status:
            is_emptied = change.kind == Kind.FINALIZERS_REPLACED and not adds(change)
            return is_emptied and not self.simulator.is_own(change.object)
        if change.site.is_call:  # where only a name says that status changes, it must say so plainly
            return change.meaning.guessed and subresources.SETTERS.isdisjoint(change.site.words[:1])
        new = self.values.arguments(change.site)[0].main
        return new.is_empty or bool(value and value.truth is False and value.const is ...)

    def _is_object(self, subject: Value, change: Event) -> bool:
        if self.values.python:
            is_view = subject.role is Role.VIEW and kopf_views.depth_in_view(change) > 1
            is_view = is_view and kopf_views.has_real_views(self.binder.symbols, self.simulator.driver.root.function)
            return is_view or subject.role in (Role.OWN, Role.OTHER)
        of = self.values.type_of(subject)
        is_stored = subject.is_buffer or (subject in self._sent and is_api_type(of) and not subject.original.literal)
        return is_stored and not (of and of.name.endswith("Status") and not subject.is_buffer)

    def _after_choice(self, fate: Fate, choice: Node) -> Fate:
        question = choice.fact.symbol if choice.fact else None
        is_unchanged = choice.fact and choice.fact.truth and question is self.simulator.model.fields.unchanged
        if is_unchanged and self.is_status and not fate.by:
            return MOOT
        part = question.part if isinstance(question, Equals) else question
        is_input = isinstance(part, Part) and part.field.path[:1] in (("spec",), ("annotations",), ("labels",))
        return fate if is_input or fate.is_hedged else fate._replace(is_hedged=True)

    def _after_copy(self, fate: Fate, copy: Event, target: Value | None) -> Fate:
        source = owner(copy.detail) if copy.detail else None
        target = target or copy.site.results.get(0)  # a patch helper keeps its own base
        is_other_part = copy.meaning is COPIES_FINALIZERS if self.is_status else copy.site.holds & Kind.STATUS_CHANGE
        if is_other_part or target is None:
            return fate
        if source in fate.holders:
            return fate._replace(holders=fate.holders | {target})
        return SETTLED if target is fate.subject else fate._replace(holders=fate.holders - {target})

    def _after_write(self, fate: Fate, write: Event, target: Value | None) -> Fate:
        if fate.by and write.site is fate.by.site and fate.how is How.MERGED:
            return fate
        if write.meaning.guessed or self.values.python:
            return SETTLED
        can_store = self._stores(fate, write)
        if can_store and (writes.has_own_content(write) or not self._is_same(target, fate)):
            return SETTLED
        if target not in fate.holders:
            if not can_store or fate.by:
                return fate._replace(missed=fate.missed or write) if can_store else fate
            is_other = fate.subject.is_buffer and self._is_untouched(target)  # one of unknown origin may be the same
            return fate._replace(how=How.OTHER_COPY, by=write) if is_other else SETTLED
        if can_store and not (writes.base_of(self.binder, write) in fate.holders or _is_late_helper(write, fate)):
            return SETTLED
        how = How.IN_BASE if can_store else How.IGNORED
        return _without(fate, target if write.meaning.refreshes else None, how, write)

    def _stores(self, fate: Fate, write: Event) -> bool:
        """Whether the write would store the change, if it were given it."""
        if self.is_status:
            before, after = Object(status="old"), Object(status="new")
        else:
            before, after = Object(frozenset() if fate.adds else _ONE), Object(_ONE if fate.adds else frozenset())
        is_plain = self.is_status and write.kind == Kind.WRITE and not writes.writes_both(write)
        has_subresource = is_plain and subresource(self.simulator, fate.subject) >= Subresource.MARKED
        traits = Traits(has_subresource, kinds.is_built_in(self.binder, fate.subject))
        return writes.send(write, before, None, after, traits).stored == after

    def _is_untouched(self, copy: Value | None) -> bool:
        """Whether it is a second read or a deep copy, into which nothing may have put the change."""
        if not (copy and copy.is_buffer):
            return False
        assigned = {store[0] for store in copy.stores or ()}
        if (assigned | set(copy.children or ())) & STATUS if self.is_status else assigned & (FINALIZERS | METADATA):
            return False
        fills = self.simulator.events(self.changes | Kind.COPY | (Kind.ESCAPE if self.is_status else 0))
        return not any(
            fill.object is copy and fill.site is not copy.origin and fill.site.name != "DeepCopy" for fill in fills
        )

    def _is_same(self, value: Value | None, fate: Fate) -> bool:
        is_own = self.simulator.is_own
        return bool(value and (value.original is fate.subject.original or value in fate.holders)) or (
            (is_own(value) or value in self._read_again) and is_own(fate.subject)
        )

    def _may_be(self, value: Value | None, fate: Fate) -> bool:
        """Only another kind of object, or one that was read by another key, cannot hold the changed one."""
        if value is None or self._is_same(value, fate):
            return True
        of, kind = self.values.type_of(value), self.values.type_of(fate.subject)
        if of and kind and not subresources.ANY_KIND.search(of.name) and is_api_type(of) and is_api_type(kind):
            return of.name == kind.name or subresources.ANY_KIND.search(kind.name) is not None
        return not value.is_buffer


def subresource(simulator: Simulator, subject: Value) -> Subresource:
    declared = kinds.status_subresource(simulator.binder, subject)
    return Subresource.PRESENT if declared and status_writes(simulator, subject) else declared


def status_writes(simulator: Simulator, subject: Value) -> list[Event]:
    """Those to the object, or to another of its kind."""
    type_of = simulator.binder.values.type_of
    of = type_of(subject)
    is_typed = of and not subresources.ANY_KIND.search(of.name)
    return [
        write
        for write in simulator.events(Kind.STATUS_WRITE)
        if write.object and not write.meaning.guessed
        if write.object.original is subject.original or (is_typed and same_type(type_of(write.object), of))
    ]


def _path(change: Event) -> tuple[str, ...]:
    """To what it changes in status."""
    names: list[str] = []
    value = change.detail
    while value and value.parent and not (value.field in STATUS and owner(value.parent) is change.object):
        names.insert(0, value.field)
        value = value.parent
    return tuple(names)


def _sets_condition(change: Event) -> bool:
    return change.site.is_call and ("/conditions" in change.site.package or "condition" in change.site.words)


def _first_name(change: Event) -> tuple[str, ...]:
    return ("Conditions",) if _sets_condition(change) else _path(change)[:1]


def _read_by_own_name(simulator: Simulator) -> Iterator[Value]:
    """An open root's object may be known only after it has been read a second time."""
    ownership, type_of = simulator.binder.ownership, simulator.binder.values.type_of
    for read in simulator.events(Kind.READ) if ownership.own else ():
        is_named = ownership.own and read.object and read.detail and ownership.names_own(read.detail)
        if is_named and read.object and ownership.own and same_type(type_of(read.object), type_of(ownership.own)):
            yield read.object


def _without(fate: Fate, copy: Value | None, how: How, by: Event) -> Fate:
    if fate.by and not (fate.how is How.IGNORED and fate.subject in fate.holders and how is How.IN_BASE):
        return fate._replace(holders=fate.holders - {copy})
    is_hedged = fate.is_hedged and by.kind == Kind.STATUS_WRITE  # a plain write may have been skipped before it
    return fate._replace(how=how, by=by, holders=fate.holders - {copy}, is_hedged=is_hedged)


def _covers(field: tuple[Hashable, ...], fate: Fate, target: Value | None) -> bool:
    """Whether a later change takes the place of this one. After a loss, any that may do so counts."""
    if fate.holders == {target} and not fate.by:
        return bool(field) and field == fate.field
    return all(one == other for one, other in zip(field, fate.field, strict=False))


def _is_late_helper(write: Event, fate: Fate) -> bool:
    maker = writes.helper_maker(write)
    return bool(maker and maker.results.get(0) in fate.holders)
