"""What each event does to the World, how a request can fail, and what it answers."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from itertools import zip_longest
from typing import Final

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.interpreter.errors import detail_of
from reconlint.analysis.interpreter.facts import (
    NIL,
    SOMETHING,
    TRUE,
    UNKNOWN,
    Cause,
    Cell,
    Error,
    Fact,
    Taint,
)
from reconlint.analysis.interpreter.protocols import Invocation, Reply
from reconlint.analysis.interpreter.state import Reaction, State
from reconlint.analysis.interpreter.trail import Did
from reconlint.analysis.world import cells, writes
from reconlint.analysis.world.api_server import Traits
from reconlint.analysis.world.cells import Existence, World
from reconlint.analysis.world.fields import Copy
from reconlint.analysis.world.finalizers import Finalizers
from reconlint.analysis.world.reconciled_object import ReconciledObject
from reconlint.frameworks import ack, outbound, python_clients
from reconlint.ir.declarations import Class
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Const, Op, Type, Var

_ON_BRANCH: Final = {
    Kind.CREATE: Reaction.CREATED,
    Kind.DELETE: Reaction.DELETED,
    Kind.WRITE: Reaction.WROTE,
    Kind.FINALIZER_REMOVE: Reaction.RELEASED,
    Kind.FINALIZERS_REPLACED: Reaction.RELEASED,
}
_CAN_BE_ABSENT: Final = Kind.READ | Kind.DELETE | Kind.WRITE
_EMPTY: Final = Fact(False, taint=Taint.DECIDED)
_NO_ITEMS: Final = Fact(taint=Taint.DECIDED, fields=(("Items", _EMPTY), ("items", _EMPTY)))


class Action(IntEnum):
    """What a call does to the resource under study."""

    NONE = 0
    CREATES = 1
    LOOKS_UP = 2
    DELETES = 3


class Requests(ReconciledObject):
    """The interpreter's model of all that lies outside the code."""

    def __init__(self, binder: Binder, finalizers: Finalizers, traits: Traits) -> None:
        super().__init__(binder, finalizers, traits)
        self.actions: dict[Site, Cell] = {}

    def action_cell(self, site: Site) -> Cell:
        """A scenario says what each call does to its resource, so summaries that make no such call serve all."""
        if site not in self.actions:
            self.actions[site] = Cell(site)
        return self.actions[site]

    def world(self, state: State) -> World:
        """As it is stored at this moment."""
        stored = [(path, state.load(self.fields.field(path).stored) or UNKNOWN) for path in cells.tracked(state)]
        resource = cells.existence(state) if cells.is_set(cells.IN_LIFE, state) else Existence.UNTRACKED
        return World(False, self.finalizers.stored(state), resource, tuple(stored))

    def prepare(self, call: Invocation, state: State) -> None:
        for event in call.site.events[:1]:
            if copy := self.fields.copy_of(event.object):
                self.refresh(call, event, copy, state)

    def perform(self, call: Invocation, state: State) -> list[Reply]:
        site = call.site
        requests = [event for event in site.events if event.kind & Kind.FALLIBLE]
        is_sent_now = any(self.fields.copy_of(request.object) for request in requests)
        result: Fact | None = None
        for event in site.events:
            if not event.kind & Kind.FALLIBLE:
                result = self._change(call, event, is_sent_now, state) or result
        if not requests:
            return [Reply(state, (result,) * len(site.call.results) if site.is_call else ())]
        context, first = call.context, requests[0]
        if context.is_aimed_at(site):
            failure = self._fail(call, first, context.faults.cause, state)
            return [failure, *_as_response(site, failure)]
        causes = self._causes_now(first, state) if context.faults.anywhere and not state.fault else ()
        failures = [self._fail(call, first, cause, state.copy()) for cause in causes]
        return [*self._answer(call, requests, state), *failures]

    def skim(self, call: Invocation, state: State) -> None:
        holds = call.site.holds
        self.skim_status(call, state)
        if call.follows_fault(state):
            for kind, reaction in (*_ON_BRANCH.items(), (Kind.STATUS_CHANGE, Reaction.NOTED)):
                state.reaction |= reaction if holds & kind else 0

    def _change(self, call: Invocation, event: Event, is_sent_now: bool, state: State) -> Fact | None:
        """A change in memory. Returns what the call does."""
        kind, result = event.kind, None
        if kind & Kind.FINALIZER:
            result = self.change_finalizers(event, state, is_sent_now=is_sent_now)
        elif kind == Kind.STATUS_CHANGE:
            self.change_status(call, event, state)
            result = TRUE
        elif kind == Kind.COPY:
            self.copy(event, state)
            source = call.receiver or (call.args[0] if call.args else None)
            copy = self.fields.copy_of(event.object)
            result = copy.unknown if copy else source and source._replace(symbol=None)
        elif kind == Kind.ESCAPE and (copy := self.fields.copy_of(event.object) or self._carried(event)):
            self.fields.forget(copy, state)
            state.reaction |= Reaction.HANDED_ON if call.follows_fault(state) else 0
        self._record(call, event, state)
        return result

    def _carried(self, event: Event) -> Copy | None:
        carries = event.object is not None and not event.object.root.is_buffer and self.ownership.carries(event.object)
        return self.fields.copy_of(self.ownership.own) if carries else None

    def _record(self, call: Invocation, event: Event, state: State) -> None:
        given = [fact for fact in call.args if fact and (fact.fields or fact.taint or fact.const is not ...)]
        call.record(state, Did.EVENT, max(given, key=lambda fact: bool(fact.fields), default=None), event)
        assert state.trail
        state.trail.operands = call.operands
        is_step = event.kind & (Kind.FALLIBLE | Kind.WAIT) and cells.existence(state) is Existence.PRESENT
        if is_step or (event.kind & (Kind.CREATE | Kind.WRITE) and event.external):
            state.trail.world = self.world(state)
        if call.context.branch_of(state):
            state.reaction |= _ON_BRANCH.get(event.kind, 0)

    def causes(self, event: Event) -> list[Cause]:
        """The ways in which a request can fail."""
        can_be_absent = event.kind & _CAN_BE_ABSENT and not event.meaning.absorbs
        return [*([Cause.NOT_FOUND] if can_be_absent else []), *([] if event.meaning.cached else [Cause.FAILED])]

    def _causes_now(self, event: Event, state: State) -> list[Cause]:
        """The reconciled object can vanish under a write only once its finalizers have gone."""
        if not (event.kind & Kind.ANY_WRITE and self.ownership.is_own(event.object)):
            return self.causes(event)
        is_released = not self.finalizers.stored(state) and cells.names_in(cells.FIRST_FINALIZERS, state)
        return [Cause.NOT_FOUND, Cause.FAILED] if is_released and not event.meaning.absorbs else [Cause.FAILED]

    def _answer(self, call: Invocation, events: Sequence[Event], state: State) -> list[Reply]:
        """What a request gives when nothing goes wrong. That another object is absent is no fault."""
        event = events[0]
        action = self._action(call, event, state)
        lacks_id = call.taint & Taint.MISSING and not call.taint & Taint.RESOURCE
        if action is Action.DELETES and lacks_id:
            call.record(state, Did.GATE, Fact(taint=Taint.MISSING), event)
            return [self._refusal(call, event, cause, state.copy()) for cause in (Cause.NOT_FOUND, Cause.FAILED)]
        if action is Action.LOOKS_UP and (lacks_id or cells.existence(state) is not Existence.PRESENT):
            if lacks_id:
                call.record(state, Did.GATE, Fact(taint=Taint.MISSING), event)
            return self._absences(call, event, state)
        is_own = self.ownership.is_own(event.object)
        may_be_absent = event.kind == Kind.READ and not action and not is_own and not event.meaning.absorbs
        absent = [self._refusal(call, event, Cause.NOT_FOUND, state.copy())] if may_be_absent else []
        self._succeed(call, events, action, state)
        result = self._result(event, action)
        if result is None and event.external and call.taint & Taint.RESOURCE:
            result = Fact(taint=Taint.RESOURCE)
        if action is Action.LOOKS_UP and event.object and not event.external:
            result = SOMETHING
        return [Reply(state, self._results(call, result, None, NIL)), *absent]

    def _absences(self, call: Invocation, event: Event, state: State) -> list[Reply]:
        """A look-up may say so with an error, or with an empty result."""
        nothing = Fact(False, None if self.values.python else ..., call.taint & Taint.MISSING)
        results = call.site.call.results
        is_used = results and results[0].name != "_" and (self.values.python or len(results) > 1)
        may_be_empty = (event.external and is_used) or event.kind != Kind.READ
        empty = [Reply(state.copy(), self._results(call, nothing, None, NIL))] if may_be_empty else []
        return [*empty, self._refusal(call, event, Cause.NOT_FOUND, state)] if event.kind == Kind.READ else empty

    def _action(self, call: Invocation, event: Event, state: State) -> Action:
        if not event.external and not event.kind & (Kind.CREATE | Kind.DELETE):
            return Action.NONE
        fact = state.load(self.action_cell(call.site))
        if fact and isinstance(fact.const, Action):
            return fact.const
        if event.external and call.taint & Taint.RESOURCE and event.kind == Kind.DELETE:
            return Action.DELETES
        if event.external and call.taint & Taint.MISSING and event.kind == Kind.READ:
            return Action.LOOKS_UP
        return Action.NONE

    def _succeed(self, call: Invocation, events: Sequence[Event], action: Action, state: State) -> None:
        event = events[0]
        copy = None if event.external else self.fields.copy_of(event.object)
        for one in events:
            self._record(call, one, state)
        self._act(call, action, state)
        is_saved_by_failure = copy and call.context.branch_of(state) and self.is_unsaved(copy, state)
        if copy and event.kind == Kind.READ:
            self.refresh(call, event, copy, state)
        elif copy and events[-1].kind & Kind.ANY_WRITE:
            if event.kind == Kind.WRITE and writes.has_own_content(event):
                self.finalizers.put(copy, self._changed_finalizers(state), state)
            self.write(call, [one for one in events if one.kind & Kind.ANY_WRITE], state)
        elif event.kind == Kind.WRITE and not event.external and self.fields.is_lost(event.object):
            self.finalizers.store(self._changed_finalizers(state), state)
        if not copy and self.values.python and event.kind & Kind.ANY_WRITE and not event.external:
            self._send_unplaced(call, state)
        if events[-1].kind == Kind.STATUS_WRITE or (copy and events[-1].kind == Kind.WRITE):
            is_told = call.taint & Taint.FAULT or cells.is_set(cells.NOTED, state) or is_saved_by_failure
            state.reaction |= Reaction.TOLD if is_told else 0
        filled = self._subject(call, event)
        if filled and filled.taint & Taint.EMPTY and not event.external:
            if event.kind & (Kind.ANY_WRITE | Kind.DELETE) and not event.meaning.absorbs:
                state.reaction |= Reaction.USED
                call.record(state, Did.USE, event=event)
            self._fill(call, event, None, state)

    def _changed_finalizers(self, state: State) -> frozenset[str]:
        """A write whose object or content has been lost track of is taken to be the one that a changed list awaits."""
        stored = self.finalizers.stored(state)
        held = [self.finalizers.held_by(copy, state) for copy in list(self.fields.copies.values())]
        return next((names for names in held if names != stored), stored)

    def _send_unplaced(self, call: Invocation, state: State) -> None:
        """With no types, a patch that only sets a field of spec or status may well go to the reconciled object."""
        for body in call.args:
            if body and body.fields and {name for name, _ in body.fields} <= {"spec", "status"}:
                self.fields.send((), body, state, merges=True)
                self.fields.save(state, status=True, rest=True)

    def _subject(self, call: Invocation, event: Event) -> Fact | None:
        position = event.meaning.subject
        return call.args[position] if 0 <= position < len(call.args) else None

    def _fill(self, call: Invocation, event: Event, fact: Fact | None, state: State) -> None:
        """Sets the variable that a client's call reads into."""
        given = call.site.argument(event.meaning.subject)
        given = given.args[0] if isinstance(given, Op) and given.op == "address" else given
        if isinstance(given, Var):
            state.set(given, fact)

    def _act(self, call: Invocation, action: Action, state: State) -> None:
        if action is Action.CREATES:
            if cells.existence(state) is Existence.PRESENT:
                state.store(cells.DUPLICATED, cells.kept(True))
            elif not self.finalizers.stored(state):
                state.store(cells.EXPOSED, cells.kept(True))
            state.store(cells.RESOURCE, cells.kept(Existence.PRESENT))
        elif action is Action.DELETES and cells.existence(state) is Existence.PRESENT and not _is_blind(call, state):
            state.store(cells.RESOURCE, cells.kept(Existence.DELETED))
        if action is Action.CREATES or action is Action.LOOKS_UP:
            for value in self.values.arguments(call.site):
                if copy := self.fields.copy_of(value):
                    self.fields.forget(copy, state)

    def _result(self, event: Event, action: Action) -> Fact | None:
        if action is Action.CREATES or action is Action.LOOKS_UP:
            return Fact(True, taint=Taint.RESOURCE)
        if event.external or event.meaning.absorbs or event.kind == Kind.LIST:
            return None
        copy = self.fields.copy_of(event.object)
        return copy.unknown if copy else None if event.meaning.guessed else SOMETHING

    def _fail(self, call: Invocation, event: Event, cause: Cause, state: State) -> Reply:
        state.fault = cause
        call.record(state, Did.FAULT, event=event)
        if event.kind == Kind.LIST and cause is Cause.NOT_FOUND:  # a list tells of absence by being empty
            self._fill(call, event, _NO_ITEMS, state)
            return Reply(state, self._results(call, _NO_ITEMS, None, NIL))
        action = self._action(call, event, state)
        if action is Action.CREATES:  # it may have got far enough
            self._act(call, action, state)
        if event.external and not event.meaning.absorbs and self._may_note_failure(call.site):
            state.store(cells.NOTED, cells.kept(True))
        if event.kind == Kind.READ and event.object and event.meaning.refreshes and cause is Cause.NOT_FOUND:
            self._fill(call, event, Fact(True, taint=Taint.EMPTY), state)
        return self._refusal(call, event, cause, state, Taint.FAILURE, action)

    def _may_note_failure(self, site: Site) -> bool:
        """A provider that cannot be read may do so, if it is given the object and not just an interface of its own."""
        declared = site.signature.params if site.signature else ()
        given = (
            value
            for value, of in zip_longest(self.values.arguments(site), declared)
            if not of or of.pointer or not self._is_narrow(of)
        )
        return not site.callees and any(map(self.fields.copy_of, given))

    def _is_narrow(self, of: Type) -> bool:
        return isinstance(self.binder.symbols.declaration(of), Class) and of[:2] not in ack.OBJECT_INTERFACES

    def _refusal(
        self, call: Invocation, event: Event, cause: Cause, state: State, taint: int = 0, action: Action = Action.NONE
    ) -> Reply:
        site, is_foreign = call.site, event.external or event.meaning.guessed
        names = python_clients.error_classes(site.package, site.name, cause is Cause.NOT_FOUND)
        error = Fact(True, taint=taint, error=Error(cause, names=names, external=is_foreign))
        if self.values.python and python_clients.answers_failure_with_no(site.package, site.name):
            return Reply(state, (Fact(False, False, Taint.DECIDED),) * len(site.call.results))
        if self.values.python:
            made = (Fact(True, taint=Taint.RESOURCE),) if action is Action.CREATES else ()
            return Reply(state, made, error)
        empty = Taint.EMPTY if taint else 0
        if event.kind == Kind.CREATE and event.external:  # a create that fails halfway returns what it has made
            first = Fact(True, taint=Taint.RESOURCE if action else 0)
        elif event.kind & (Kind.READ | Kind.LIST):
            first = Fact(False, None if event.meaning.cached else ..., empty)
        else:
            first = detail_of(error)
        return Reply(state, self._results(call, first, detail_of(error), error))

    def _results(
        self, call: Invocation, first: Fact | None, others: Fact | None, error: Fact
    ) -> tuple[Fact | None, ...]:
        count = len(call.site.call.results)
        if self.values.python or not count:
            return (first,) * count
        return (*(first, *[others] * count)[: count - 1], error)


def _as_response(site: Site, failure: Reply) -> list[Reply]:
    """Python's HTTP clients and `subprocess.run` raise only if they get no answer, and return a refusal."""
    error = failure.raised
    if not (error and site.call.results and outbound.RETURNS_REFUSAL.fullmatch(f"{site.package}.{site.name}")):
        return []
    if failure.state.fault is not Cause.FAILED or getattr(site.keyword("check") or Const(False), "value", True):
        return []
    flags = tuple([(name, Fact(truth, taint=Taint.DECIDED)) for name, truth in outbound.REFUSAL_FLAGS.items()])
    return [Reply(failure.state.copy(), (detail_of(error)._replace(fields=flags),))]


def _is_blind(call: Invocation, state: State) -> bool:
    """A compensating delete whose own error is dropped is no evidence that the resource has gone."""
    results = call.site.call.results
    is_go = call.site.frame.function.source.language == "go"
    return bool(call.context.branch_of(state)) and is_go and (not results or results[-1].name == "_")
