"""Finds the waits for something to be deleted."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.call_trees import events_under, names_of
from reconlint.analysis.queries.kinds import kind_words
from reconlint.analysis.scenario import Ending
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks import waiting
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Const
from reconlint.ir.instructions import Call, Return


class Wait(NamedTuple):
    call: Event  # the read or delete that is repeated
    at: Site  # the poll, or the pause of a hand-written loop
    is_loop: bool
    delete: Event | None = None  # the one that is waited for

    def is_ended_by(self, ending: Ending) -> bool:
        """Whether a path that never answered "not yet" ends the wait as if it had succeeded."""
        frame = self.at.frame
        leaves = (it.site for it in ending.leaves if it.site.frame is frame)
        return not self.is_loop or any(
            may_say_done(it) and frame.shape.loop_around(it.index) is not None for it in leaves
        )


def deletion_waits(controller: Controller) -> Iterator[Wait]:
    for poll in controller.events(Kind.WAIT):
        for condition in poll.site.targets or ():
            calls = _requests(condition)
            if len(calls) == 1 and (wait := _polled(controller, poll.site, condition, calls[0])):
                yield wait
    for frame in controller.frames:
        if frame.shape.loops and frame.holds & Kind.READ and (things := _awaited(frame)) is not None:
            calls = [it for it in _requests(frame) if it.kind == Kind.READ]
            site = next(it for it in frame.sites.values() if it.holds & Kind.READ)
            if len(calls) == 1 and things <= kind_words(controller, calls[0]) and (pause := _pause_around(site)):
                yield Wait(calls[0], pause, is_loop=True)


def _pause_around(site: Site) -> Site | None:
    """The sleep of a loop that repeats this call."""
    frame = site.frame
    for head, end in frame.shape.loops.items():
        for other in frame.sites.values() if head <= site.index <= end else ():
            if other.name == waiting.MAKES_TICKER or (head <= other.index <= end and _pauses(other)):
                return other
    return None


def is_tried_again(site: Site) -> bool:
    """Whether a loop repeats the call: it sleeps, or only a success leaves it."""
    shape, handler = site.frame.shape, site.call.handler
    head = shape.loop_around(site.index)
    if head is None:
        return False
    return bool(_pause_around(site) or (handler and shape.meeting(site.index + 1, handler.index) > shape.loops[head]))


def may_say_done(leave: Site) -> bool:
    """Whether a return can be a hand-written wait's good ending, rather than its timeout."""
    instruction = leave.frame.code[leave.index]
    if not isinstance(instruction, Return):
        return False
    results = leave.frame.function.results
    last = instruction.values[-1] if instruction.values else Const(None)
    if results and results[-1].type and results[-1].type.name == "error":
        return isinstance(last, Const) or bool(results[-1].name)
    return not (isinstance(last, Const) and last.value is False)


def says_gone(ending: Ending) -> bool:
    """Whether a return on the way gives a status reader's answer for a deleted resource."""
    return any(waiting.GONE_STATUS in leave.place.code for leave in ending.leaves)


def hands_over(site: Site) -> bool:
    """Whether a call may make a status of an error where that cannot be seen."""
    return site.is_call and bool(site.args and site.call.results) and not site.known and not site.callees


def _pauses(site: Site) -> bool:
    """Whether it sleeps, itself or in a helper that makes no request."""
    helpers = (it.function for it, _ in site.callees if it.function and not site.holds)
    names = (getattr(it.callee, "name", "") for helper in helpers for it in helper.body if type(it) is Call)
    return site.name in waiting.PAUSES or not waiting.PAUSES.isdisjoint(names)


def _awaited(frame: Frame) -> set[str] | None:
    return next((it for it in map(waiting.awaited_deletion, names_of(frame)) if it is not None), None)


def _requests(frame: Frame) -> list[Event]:
    return list({it: None for site in frame.active for it in events_under(site) if it.kind & Kind.FALLIBLE})


def _polled(controller: Controller, poll: Site, condition: Frame, call: Event) -> Wait | None:
    if call.meaning.absorbs or call.meaning.guessed or not call.kind & (Kind.READ | Kind.DELETE):
        return None
    if call.kind == Kind.DELETE:
        return Wait(call, poll, is_loop=False)
    before = (event for site in poll.frame.active if site.index < poll.index for event in site.events)
    changes = [it for it in before if it.kind & (Kind.CREATE | Kind.DELETE) and _same_object(controller, it, call)]
    delete = changes[-1] if changes and changes[-1].kind == Kind.DELETE else None
    # After a delete, a wait may as well be for the replacement to become ready.
    awaits_delete = delete and ("Finalizer" in condition.function.text or _is_never_done(condition))
    # What a name says must go may be only a part of the object that is read, such as a label or an address.
    names = [it for it in map(_awaited, (poll.frame, condition)) if it is not None]
    is_named = any(things <= kind_words(controller, call) or _is_never_done(condition) for things in names)
    return Wait(call, poll, False, delete) if awaits_delete or is_named else None


def _same_object(controller: Controller, change: Event, read: Event) -> bool:
    if change.object and read.object and change.object.original is read.object.original:
        return True
    if change.object and read.object and read.meaning.refreshes:
        kind = controller.values.type_of(change.object)
        return kind is not None and kind[:2] == (controller.values.type_of(read.object) or ())[:2]
    makers = [it.site.receiver.origin.name for it in (change, read) if it.site.receiver and it.site.receiver.origin]
    same_client = change.site.receiver is read.site.receiver or (len(makers) == 2 and makers[0] == makers[1])
    return same_client and not read.meaning.refreshes


def _is_never_done(condition: Frame) -> bool:
    answers = [it.values[0] for it in condition.code if isinstance(it, Return) and it.anchor >= 0 and it.values]
    return bool(answers) and all(isinstance(it, Const) and it.value is False for it in answers)
