"""What keeps a create or write from being made again, with a new value, on the next pass."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.guards import Guard, guards
from reconlint.analysis.queries.identity.provenance import Source, called_by
from reconlint.analysis.queries.layout import in_order, is_written_before
from reconlint.analysis.queries.origins import origins
from reconlint.analysis.values import DELETION_STAMP, FINALIZERS, Role, Value, same_type
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks import randomness
from reconlint.frameworks.words import IN_PROCESS, verb, words
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Expr, Op, Var

_READS = Kind.READ | Kind.LIST
_ORDERS = frozenset({"<", ">", "<=", ">="})
_GIVEN = frozenset({"Spec", "spec", "Name", "name", "Namespace", "namespace"}) | DELETION_STAMP | FINALIZERS
_RECORDED = re.compile(r"[sS]tatus|[aA]nnotation|[cC]ondition")
_FRAMEWORK_TESTS = (Effect.TESTS_DELETING, Effect.TESTS_FINALIZER, Effect.CHANGES_FINALIZER)


class Safeguard(IntEnum):
    NONE = 0
    UNCLEAR = 1  # a condition that cannot be judged
    MARK = 2  # something that the controller records in an object
    LOOKUP = 3  # a look at what exists
    SOUND = 4  # a count, a schedule, or a value that is saved first


class Repetition:
    def __init__(self, controller: Controller, event: Event, source: Source) -> None:
        self.controller = controller
        self.event = event
        self.source = source

    def safeguard(self, most: Safeguard) -> tuple[Safeguard, Guard | None]:
        """The strongest of the conditions on the way, with its branch. The search ends once one exceeds `most`."""
        shared = guards(*self.event.site.stack)
        # What only the value depends on makes it a fallback.
        own = guards(*(it for site in self.source.sites for it in site.stack))
        own = [it for it in own if it not in shared and _chooses(it)]
        found: tuple[Safeguard, Guard | None] = (Safeguard.UNCLEAR, own[-1]) if own else (Safeguard.NONE, None)
        for guard in reversed([*shared, *own]):
            if found[0] > most:
                return found
            if not guard.is_success and (judged := self._judge(guard)) > found[0]:
                found = judged, guard
        return (Safeguard.SOUND, None) if self._is_temporary() or self._is_saved_first() else found

    def _judge(self, guard: Guard) -> Safeguard:
        values = self.controller.values
        made_from = origins(self.controller, values.of(guard.frame, guard.test, guard.at))
        asked = list(self._calls_behind(guard.frame, guard.test, guard.at))
        made_from += origins(self.controller, *(given for site in asked for given in values.arguments(site)))
        calls = asked + [it.origin for it in made_from if it.origin]
        if any(it.meaning.effect in _FRAMEWORK_TESTS for it in calls[:1]):
            return Safeguard.NONE
        operators = {it.op.op for it in made_from if it.op}
        if "-" in operators and self._is_in_loop():
            return Safeguard.SOUND
        reads = list(self._reads(guard, made_from, calls))
        looks = [it for it in reads if self._looks_for_it(it)]
        if looks and all(map(self._is_by_new_name, looks)):
            return Safeguard.NONE
        if looks or any(map(_may_look, calls)):
            return Safeguard.SOUND if operators & _ORDERS and self._is_in_loop() else Safeguard.LOOKUP
        if any(_asks_the_time(self.controller, it) for it in calls):
            return Safeguard.SOUND
        if self._records and self._asks_record(made_from):
            return Safeguard.MARK
        if self._records and any(map(self._helper_asks_record, asked)):
            return Safeguard.MARK
        if any(self._is_written(it) for it in reads if not self.controller.is_own(it.object)):
            return Safeguard.MARK
        remembers = operators & {"has", "in"} or any(IN_PROCESS.intersection(words(it.field)) for it in made_from)
        is_about_input = reads or any(it.is_buffer or it.role for it in made_from)
        return Safeguard.NONE if is_about_input and not remembers else Safeguard.UNCLEAR

    def _calls_behind(self, frame: Frame, expr: Expr, at: int) -> Iterator[Site]:
        """The calls that set the variables of a test. Its value forgets those that return constants."""
        if isinstance(expr, Op):
            for operand in expr.args:
                yield from self._calls_behind(frame, operand, at)
        elif isinstance(expr, Var):
            sites = (self.controller.binder.calls.site(frame, it) for it in frame.shape.reaching(expr, at) if it >= 0)
            yield from (it for it in sites if it.is_call)

    def _reads(self, guard: Guard, made_from: list[Value], calls: list[Site]) -> Iterator[Event]:
        """The reads whose result or failure the test may depend on."""
        sites = set(calls)
        head = next((it for it in guard.frame.active if it.index < guard.at and _is_caught(it, guard)), None)
        sites.update([head] if head else [])
        for read in self.controller.events(_READS | Kind.REMOTE):
            if (
                self._target(read) in made_from
                or not sites.isdisjoint(read.site.stack)
                or any(read.site.frame in (it.targets or ()) for it in sites)
            ):
                yield read

    def _target(self, read: Event) -> Value | None:
        """Early versions of controller-runtime's List take the options first."""
        values = self.controller.values
        lists = (it for it in values.arguments(read.site) if (of := values.type_of(it)) and of.name.endswith("List"))
        return next(lists, read.object)

    def _looks_for_it(self, read: Event) -> bool:
        """Whether it may find what an earlier pass made."""
        if read.external or self.event.external or not (read.object and self.event.object):
            return read.external == self.event.external or read.external
        if self.controller.is_own(read.object):
            return False
        found, made = map(self.controller.values.type_of, (self._target(read) or read.object, self.event.object))
        if not (found and made and found.package and made.package) or "Unstructured" in found.name + made.name:
            return True
        return same_type(found._replace(name=found.name.removesuffix("List")), made) or found.name.endswith("Object")

    def _is_by_new_name(self, read: Event) -> bool:
        """A look-up by the name that has just been invented finds nothing."""
        if read.kind != Kind.READ or self.event.kind != Kind.CREATE or not self.source.values:
            return False
        if is_written_before(read.site, self.source.sites[0]):
            return False  # it asks by the name that an earlier pass saved
        asked = set(origins(self.controller, *self.controller.values.arguments(read.site)))
        holders = {it.root for it in asked if it.field in ("Name", "name")}
        return not asked.isdisjoint(self.source.values[:-1]) or self.event.object in holders

    def _asks_record(self, made_from: list[Value]) -> bool:
        """Whether it reads a part of the own object that a controller writes."""
        parents = {it.parent for it in made_from}
        for value in made_from:
            if value not in parents and value.root.role is not Role.KEY and self.controller.is_own(value.root):
                path = {it.field for it in made_from if value.within(it)}
                if path.isdisjoint(_GIVEN) or not path.isdisjoint({"Status", "status"}):
                    return True
        return False

    def _helper_asks_record(self, site: Site) -> bool:
        """A helper that answers with constants hides what it tests, so this goes by its text."""
        is_given_own = any(self.controller.is_own(it.root) for it in self.controller.values.operands(site))
        return is_given_own and any(_RECORDED.search(it.text) for it in called_by(self.controller, site))

    @cached_property
    def _records(self) -> bool:
        changes = self.controller.events(Kind.WRITE | Kind.STATUS_WRITE | Kind.STATUS_CHANGE)
        return self.controller.python or any(
            it.kind != Kind.WRITE or self.controller.is_own(it.object) for it in changes
        )

    def _is_written(self, read: Event) -> bool:
        """Whether the controller may record something in the object that it reads here."""
        writes = self.controller.events(Kind.WRITE | Kind.STATUS_WRITE)
        return any(it.object and read.object and it.object.original is read.object.original for it in writes)

    def _is_in_loop(self) -> bool:
        return any(it.frame.shape.loop_around(it.index) is not None for it in self.event.site.stack)

    def _is_temporary(self) -> bool:
        """The same pass deletes it again, as it does a probe."""
        deletes = self.controller.events(Kind.DELETE)
        given = (it for delete in deletes for it in self.controller.values.arguments(delete.site))
        made = {self.event.object, *self.source.values}
        return any(it in made or (it.field in ("Name", "name") and it.root in made) for it in given)

    def _is_saved_first(self) -> bool:
        """The value is kept in the own object, which is written before the create."""
        writes = self.controller.events(Kind.WRITE | Kind.STATUS_WRITE)
        drawn = self.source.sites[0]
        between = [it for it in writes if in_order(drawn, it.site) and in_order(it.site, self.event.site)]
        changes = [it.site for it in self.controller.events(Kind.STATUS_CHANGE) if it.site.args]
        kept = (origins(self.controller, self.controller.values.argument(it, it.args[-1])) for it in changes)
        is_kept = any(not set(self.source.values).isdisjoint(it) for it in kept) if between else False
        return is_kept or (bool(between) and any(self.controller.is_own(it.root) for it in self.source.values))


def _chooses(guard: Guard) -> bool:
    """Whether it is more than an error check, or a loop that builds a string."""
    return not guard.is_success and not any(head <= guard.at <= head + 2 for head in guard.frame.shape.loops)


def _asks_the_time(controller: Controller, site: Site) -> bool:
    """Work that is due at a time, such as a renewal, is on a schedule."""
    in_helper = any(randomness.READS_CLOCK.search(it.text) for it in called_by(controller, site))
    return in_helper or randomness.instability(site.package, site.name) == randomness.CLOCK


def _may_look(site: Site) -> bool:
    """A call into some library that no table describes, and whose name says that it reads."""
    is_getter = not site.args or (site.name == "get" and site.package == "?")
    return verb(site.name) == "read" and not (site.known or site.callees or site.events or is_getter)


def _is_caught(site: Site, guard: Guard) -> bool:
    """Whether the branch is an `except` clause for this call."""
    handler = site.call.handler if site.is_call else None
    return bool(handler and handler.index <= guard.at and isinstance(guard.test, Op) and guard.test.op == "is")
