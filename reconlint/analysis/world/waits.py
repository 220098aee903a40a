"""Finds the waits for something to be deleted: polls, and loops that sleep."""

from __future__ import annotations

from typing import NamedTuple

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.interpreter.errors import is_error
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.world import resources
from reconlint.analysis.world.outcomes import Outcome
from reconlint.frameworks import waiting
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Const
from reconlint.ir.instructions import Branch, Call, Return


class Wait(NamedTuple):
    at: Site  # the poll, or the pause of a loop
    is_poll: bool
    delete: Site | None = None  # the one that is waited for

    def is_ended_by(self, outcome: Outcome) -> bool:
        """Whether the wait ends as if it had got what it waits for."""
        if self.is_poll:
            return not outcome.find(Did.NOT_YET) and not outcome.returns_fault
        frame = self.at.frame
        steps = [step for step in outcome.aftermath() if step.node.frame is frame]
        leave = next((step for step in steps if step.did is Did.LEAVE), None)
        if leave is None or is_error(leave.fact) or (leave.fact and leave.fact.const is False):
            return False
        return bool(leave.branch) or any(_skips(self.at, step) for step in steps)


def may_wait(frames: list[Frame]) -> bool:
    return any(frame.holds & Kind.WAIT or waiting.awaited_deletion(frame.function.name) is not None for frame in frames)


def says_gone(outcome: Outcome) -> bool:
    """Whether a return on the way gives a status reader's answer for a deleted resource."""
    return any(step.did is Did.LEAVE and waiting.GONE_STATUS in step.place.code for step in outcome.aftermath())


def is_unread_answer(leave: Step) -> bool:
    """Whether code that cannot be read has made a status of the error."""
    answer = leave.node.operands[0] if leave.node.operands else None
    return bool(answer and answer.error and not answer.fields and not answer.truth)


def deletion_wait(binder: Binder, request: Step) -> Wait | None:
    """The wait for a deletion that repeats this read or delete."""
    event, stack = request.event, request.stack
    if not event or not event.kind & (Kind.READ | Kind.DELETE) or event.meaning.absorbs or event.meaning.guessed:
        return None
    for site, inner in zip(stack, (*stack[1:], None), strict=True):
        if inner and site.meaning.effect is Effect.POLLS:
            return _polled(binder, request, site, inner.frame) if _request_count(inner.frame) == 1 else None
        pause = pause_around(site)
        if pause and event.kind == Kind.READ and _is_named_for(binder, request, site.frame):
            return Wait(pause, False) if _request_count(site.frame, Kind.READ) == 1 else None
    return None


def is_repeated(request: Step) -> bool:
    """Whether a poll or a loop that sleeps makes the request again."""
    return any(site.meaning.effect is Effect.POLLS or pause_around(site) for site in request.stack)


def pause_around(site: Site) -> Site | None:
    frame = site.frame
    for head, end in frame.shape.loops.items():
        for other in frame.sites.values() if head <= site.index <= end else ():
            if other.name == waiting.MAKES_TICKER or (head <= other.index <= end and _pauses(other)):
                return other
    return None


def _skips(pause: Site, step: Step) -> bool:
    """Whether a test of the error leads out of the loop, past its pause."""
    test = step.node.frame.code[step.node.at]
    if step.did is not Did.TEST or not isinstance(test, Branch) or not step.fact or step.node.at > pause.index:
        return False
    return pause.frame.shape.meeting((test.yes if step.fact.truth else test.no).index, pause.index) != pause.index


def _pauses(site: Site) -> bool:
    """Whether it sleeps, itself or in a helper that makes no request."""
    helpers = (callee.function for callee, _ in site.callees if callee.function and not site.holds)
    names = (getattr(step.callee, "name", "") for helper in helpers for step in helper.body if type(step) is Call)
    return site.name in waiting.PAUSES or not waiting.PAUSES.isdisjoint(names)


def _request_count(frame: Frame, kinds: int = Kind.FALLIBLE) -> int:
    return sum(bool(site.holds & kinds) for site in frame.active)


def _polled(binder: Binder, request: Step, poll: Site, condition: Frame) -> Wait | None:
    if request.kind == Kind.DELETE:
        return Wait(poll, True)
    earlier = (event for site in poll.frame.active if site.index < poll.index for event in site.events)
    changes = [event for event in earlier if event.kind & (Kind.CREATE | Kind.DELETE)]
    same = [event for event in changes if resources.may_be_same(binder, Step.of(event), request)]
    delete = same[-1].site if same and same[-1].kind == Kind.DELETE else None
    is_hopeless = _is_never_done(condition)
    # After a delete, a wait may as well be for the replacement to become ready.
    if delete and (is_hopeless or "Finalizer" in condition.function.text):
        return Wait(poll, True, delete)
    is_named = any(_is_named_for(binder, request, frame, is_hopeless) for frame in (poll.frame, condition))
    return Wait(poll, True, delete) if is_named else None


def _is_named_for(binder: Binder, request: Step, frame: Frame, for_anything: bool = False) -> bool:
    """What a name says must go may be only a part of the object that is read, such as a label or an address."""
    things = waiting.awaited_deletion(frame.function.name)
    if things is None or request.event is None:
        return False
    return for_anything or things <= waiting.thing_words(
        f"{resources.kind_of(binder, request.event)} {request.site.name}"
    )


def _is_never_done(condition: Frame) -> bool:
    answers = [
        step.values[0] for step in condition.code if isinstance(step, Return) and step.anchor >= 0 and step.values
    ]
    return bool(answers) and all(isinstance(answer, Const) and answer.value is False for answer in answers)
