"""Answers the code's questions about the reconciled object, and applies its changes and writes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.binding.changes import COPIES_FINALIZERS
from reconlint.analysis.frames import Event, Frame
from reconlint.analysis.interpreter.facts import (
    FALSE,
    NIL,
    SOMETHING,
    TRUE,
    ZERO,
    Cell,
    Fact,
    Taint,
    truth_of,
)
from reconlint.analysis.interpreter.protocols import Invocation
from reconlint.analysis.interpreter.state import Reaction, State
from reconlint.analysis.interpreter.trail import Did
from reconlint.analysis.values import ELEMENT, Role, Value, finalizers_owner, owner
from reconlint.analysis.world import cells, writes
from reconlint.analysis.world.api_server import Object, Refusal, Traits
from reconlint.analysis.world.fields import DELETION_STAMP, FINALIZER_LIST, STATUS, Copy, Fields, Part
from reconlint.analysis.world.finalizers import FOREIGN, Finalizers, name_of
from reconlint.frameworks.conditions import says_terminating
from reconlint.ir.declarations import Class
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Expr, Global

REFUSED: Final = Cell("the write that was refused, because it adds a finalizer to an object that is being deleted")
# These two pick the faults that are worth a replay.
UNSAVED_NOTE: Final = Cell("status has changed because of the fault, and is not yet stored")
LOST_NOTE: Final = Cell("a request has replaced such a change")

_BEFORE_OVERWRITE: Final = Cell("unsaved finalizers that a request has replaced, which the code may put back")
_BY_FAULT: Final = Fact(True, taint=Taint.DECIDED)
_STAMPED: Final = SOMETHING._replace(fields=(("Time", SOMETHING),))
_UNSTAMPED: Final = NIL._replace(fields=(("Time", ZERO),))
_OLD: Final = "as stored"
_NEW: Final = "changed"


class ReconciledObject:
    def __init__(self, binder: Binder, finalizers: Finalizers, traits: Traits) -> None:
        self.binder = binder
        self.values = binder.values
        self.ownership = binder.ownership
        self.fields = Fields(binder)
        self.finalizers = finalizers
        self.traits = traits
        self.tests_deletion = False  # by any walk so far
        self.counts_finalizers = False
        self._bases = Cell("by its maker, the finalizers in a patch helper's base, if they were unsaved")

    def part(self, frame: Frame, expr: Expr, at: int, claim: bool = False) -> Cell | None:
        if claim and self.ownership.own is None:
            self.ownership.claim(self.values.of(frame, expr, at))
        return self.fields.part(frame, expr, at)

    def is_part(self, cell: Cell | None) -> bool:
        return isinstance(cell, Part)

    def read(self, part: Cell, name: str, state: State) -> Fact | None:
        assert isinstance(part, Part)
        part = self.fields.child(part, name)
        path = part.field.path
        if path == DELETION_STAMP:
            return self._stamp(state)
        if path == FINALIZER_LIST:
            return Fact(bool(self.finalizers.held_by(part.copy, state)) or None, symbol=part)
        return part.unknown if path[:1] == FINALIZER_LIST else self.fields.read(part, state)

    def assign(self, part: Cell, name: str, fact: Fact | None, state: State) -> None:
        assert isinstance(part, Part)
        part = self.fields.child(part, name)
        if part.field.path[:1] != FINALIZER_LIST:  # the binder's events say what such a change comes to
            self.fields.assign(part, fact, state)

    def compare(self, part: Cell, other: Fact, state: State) -> Fact | None:
        if not isinstance(part, Part):
            return None
        if part.field.path == FINALIZER_LIST and type(other.const) is int:  # its length
            self.counts_finalizers |= other.const == 1
            return FALSE if FOREIGN in self.finalizers.held_by(part.copy, state) and other.const == 1 else None
        if part.field.path == (*FINALIZER_LIST, ELEMENT):
            return self.finalizers.has(part.copy, _spelled(other), state)
        is_final_phase = part.field.path[:1] == STATUS and says_terminating(_spelled(other))
        if is_final_phase and self.tests_deletion and not cells.is_set(cells.DELETING, state):
            return FALSE  # a phase that only a deletion leads to
        return self.fields.equals(part, other, state)

    def contains(self, part: Cell, member: Fact | None, state: State) -> Fact | None:
        assert isinstance(part, Part)
        if part.field.path == FINALIZER_LIST:
            return self.finalizers.has(part.copy, _spelled(member), state)
        name = _spelled(member)
        return truth_of(self.read(part, name, state)) if name else None

    def remember(self, question: Cell, truth: bool, state: State) -> None:
        if question is not self.fields.unchanged:
            self.fields.remember(question, truth, state)
        elif truth:  # then what was assigned was there already
            state.reaction |= Reaction.TOLD if cells.is_set(cells.NOTED, state) else 0
            state.store(cells.UNSAVED, None)

    def deleting_flag(self, frame: Frame, holder: Expr, at: int, state: State) -> Fact | None:
        value = self.values.of(frame, holder, at).main
        is_data = value.root.is_buffer and (value.parent or not self.values.python)
        is_ours = self.ownership.own and not is_data and self.ownership.carries(value)
        return truth_of(self._stamp(state)) if is_ours else None

    def may_have_kind(self, frame: Frame, expr: Expr, types: Sequence[Expr], at: int) -> bool:
        own = self.values.of(frame, expr, at) if self.ownership.kind else None
        if not (own and own.role is Role.OWN and own.exact and own.type and own.type.name == self.ownership.kind):
            return True
        cases = [self.binder.symbols.lookup(one) if isinstance(one, Global) else None for one in types]
        return not all(
            isinstance(one, Class) and one.form == "struct" and one.type.name != own.type.name for one in cases
        )

    def ask(self, call: Invocation, state: State) -> Fact | None:
        site, calls = call.site, self.binder.calls
        subject = calls.subject(site, site.meaning.subject)
        if subject is None:
            return None
        if site.meaning.effect is Effect.TESTS_DELETING:
            subject = self.values.wrapped(subject, "DeletionTimestamp") or subject
            self.ownership.claim(subject)
            return truth_of(self._stamp(state)) if self.ownership.is_own(subject) else None
        maker = subject.origin if not subject.is_buffer and not subject.parent else None
        subject = (calls.subject(maker, 0) if maker and maker.args else None) or subject
        parts = [fact.symbol for fact in call.operands if fact and isinstance(fact.symbol, Part)]
        copy = self.fields.copy_of(finalizers_owner(subject) or subject) or (parts[0].copy if parts else None)
        name = name_of(calls.subject(site, site.meaning.detail))
        return self.finalizers.has(copy, name, state) if copy else None

    def change_finalizers(self, event: Event, state: State, *, is_sent_now: bool) -> Fact | None:
        copy = self.fields.copy_of(event.object) or self._stand_in(event)
        changed = self.finalizers.change(copy, event, state) if copy else None
        if copy and event.meaning.saved and not is_sent_now:
            names = self.finalizers.held_by(copy, state)
            if cells.is_set(cells.DELETING, state) and not names <= self.finalizers.stored(state):
                state.store(REFUSED, None if event.meaning.absorbs else cells.kept(event))
            else:
                self.finalizers.store(names, state)
        return changed

    def change_status(self, call: Invocation, event: Event, state: State) -> None:
        self._note_change(call, state, is_saved=event.meaning.saved)
        if event.object and event.object.original.role is Role.OTHER:
            return
        copy = self.fields.copy_of(event.object)
        if copy and not event.meaning.saved:
            state.store(cells.UNSAVED, cells.kept(copy))
        if call.follows_fault(state):
            state.reaction |= Reaction.NOTED | (Reaction.TOLD if event.meaning.saved else 0)
            state.store(cells.NOTED, cells.kept(True))

    def skim_status(self, call: Invocation, state: State) -> None:
        """A helper that is not walked is taken to write status if it can."""
        writes = call.site.holds & Kind.STATUS_WRITE != 0
        if call.site.holds & Kind.STATUS_CHANGE:
            self._note_change(call, state, is_saved=writes)
        if writes:
            state.store(cells.UNSAVED, None)
            self._settle_note(state)

    def _note_change(self, call: Invocation, state: State, *, is_saved: bool) -> None:
        if call.follows_fault(state):
            call.record(state, Did.NOTE, TRUE if is_saved else FALSE)
            if not is_saved:
                state.store(UNSAVED_NOTE, _BY_FAULT)

    def _settle_note(self, state: State, *, is_lost: bool = False) -> None:
        if cells.may_be_set(UNSAVED_NOTE, state):
            state.store(UNSAVED_NOTE, None)
            if is_lost:
                state.store(LOST_NOTE, _BY_FAULT)

    def copy(self, event: Event, state: State) -> None:
        target, source = self.fields.copy_of(event.object), self.fields.copy_of(event.detail)
        if source and event.object is None and self.finalizers.held_by(source, state) != self.finalizers.stored(state):
            state.store(self._bases.child(event.site), cells.kept(self.finalizers.held_by(source, state)))
        elif target and source and event.meaning is COPIES_FINALIZERS:
            earlier = cells.names_in(_BEFORE_OVERWRITE, state) if target is source else None
            self.finalizers.put(target, self.finalizers.held_by(source, state) if earlier is None else earlier, state)
        elif target and source and target is not source:
            if (event.site.is_call and not event.site.events[0].kind & Kind.STATUS_CHANGE) or event.meaning.refreshes:
                self.finalizers.put(target, self.finalizers.held_by(source, state), state)
            if not event.site.is_call:
                self._mark_saved(source, state)  # the target has taken its changes over

    def refresh(self, call: Invocation, event: Event, copy: Copy, state: State) -> None:
        """A successful read replaces the copy."""
        self._replace(call, event, copy, self._stored(state), state)

    def write(self, call: Invocation, events: Sequence[Event], state: State) -> None:
        """A successful write of the reconciled object. A patch helper's has two events."""
        copy = self.fields.copy_of(events[0].object)
        assert copy
        stored, sent = self._stored(state), self._in_memory(copy, state)
        event, is_body = events[0], self.values.python  # Python's clients send what the call spells out
        for fact in call.args if is_body else ():
            if fact and (fact.fields or fact.taint & Taint.RESOURCE):
                self.fields.send((), fact, state, merges=True)
        to_status = events[-1].kind == event.kind == Kind.STATUS_WRITE and not is_body
        saves_status = is_body or events[-1].kind == Kind.STATUS_WRITE or not self.traits.status_subresource
        base = self.fields.copy_of(writes.base_of(self.binder, event))
        earlier = Object(self.finalizers.held_by(base, state)) if base else None
        if (maker := writes.helper_maker(event)) and maker.holds & Kind.COPY:
            names = cells.names_in(self._bases.child(maker), state)
            earlier = None if names is None else Object(names)
        if writes.is_apply(event):
            sent = sent._replace(finalizers=sent.finalizers | stored.finalizers & {FOREIGN})
        answer = writes.send(event, stored, earlier, sent, Traits(built_in=True) if is_body else self.traits)
        if answer.refusal is Refusal.INVALID:
            state.store(REFUSED, cells.kept(event))
        self.fields.save(state, status=saves_status, rest=not to_status)
        self.finalizers.store(answer.copy.finalizers if not answer.refusal else stored.finalizers, state)
        if saves_status:
            self._settle_note(state)
            self._mark_saved(copy, state)
        if events[0].meaning.refreshes and not answer.refusal:
            self._replace(call, events[0], copy, answer.copy._replace(status=_OLD), state)

    def apply_patch(self, patch: Value, state: State) -> None:
        """A framework sends all that the code has put into its patch."""
        copy = self.fields.copy_of(patch)
        assert copy
        self.fields.save(state, status=True, rest=True)
        self.finalizers.store(self.finalizers.held_by(copy, state), state)
        self._mark_saved(copy, state)
        self._settle_note(state)
        state.reaction |= Reaction.TOLD if state.reaction & Reaction.NOTED else 0

    def _replace(self, call: Invocation, event: Event, copy: Copy, new: Object, state: State) -> None:
        if self.is_unsaved(copy, state) or self.finalizers.held_by(copy, state) != self.finalizers.stored(state):
            call.record(state, Did.OVERWRITE, TRUE if self.is_unsaved(copy, state) else FALSE, event)
        if self.finalizers.held_by(copy, state) != new.finalizers:
            state.store(_BEFORE_OVERWRITE, cells.kept(self.finalizers.held_by(copy, state)))
        if self.is_unsaved(copy, state):
            self._settle_note(state, is_lost=True)
            self.fields.discard_status(copy, state)
        self._mark_saved(copy, state)
        self.finalizers.put(copy, new.finalizers, state)

    def is_unsaved(self, copy: Copy, state: State) -> bool:
        """Whether its status has changed since it was read or written."""
        unsaved = state.load(cells.UNSAVED)
        return unsaved is not None and unsaved.const is copy

    def _mark_saved(self, copy: Copy, state: State) -> None:
        if self.is_unsaved(copy, state):
            state.store(cells.UNSAVED, None)

    def _stored(self, state: State) -> Object:
        return Object(self.finalizers.stored(state), cells.is_set(cells.DELETING, state), _OLD, _OLD)

    def _in_memory(self, copy: Copy, state: State) -> Object:
        status = _NEW if self.is_unsaved(copy, state) else _OLD
        return Object(self.finalizers.held_by(copy, state), False, _NEW, status)

    def _stamp(self, state: State) -> Fact:
        self.tests_deletion = True
        return _STAMPED if cells.is_set(cells.DELETING, state) else _UNSTAMPED

    def _stand_in(self, event: Event) -> Copy | None:
        """A helper that is only known by its name may not say which object it changes."""
        is_unplaced = event.object is None or not (
            owner(event.object).original.role or self.values.type_of(event.object)
        )
        return self.fields.copy_of(self.ownership.own) if is_unplaced and event.meaning.saved else None


def _spelled(fact: Fact | None) -> str | None:
    const = fact.const if fact else None
    return const if isinstance(const, str) else f"{const.package}.{const.name}" if isinstance(const, Global) else None
