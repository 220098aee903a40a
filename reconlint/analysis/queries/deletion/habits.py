"""The signs, in the code around it, that a cleanup step's failure is passed over as a policy and not by oversight."""

from __future__ import annotations

from functools import lru_cache

from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.queries.arms import arms_after, tested_error
from reconlint.analysis.queries.deletion.aftermath import aftermath
from reconlint.analysis.queries.deletion.cleanup import Cleanup, cleanup_steps
from reconlint.analysis.queries.deletion.lost_errors import where_lost
from reconlint.analysis.queries.layout import flows, in_order, leads_to
from reconlint.analysis.scenario import LIVE
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Op
from reconlint.ir.instructions import Branch, Call, Instruction, Jump, Label, Return


def is_policy(controller: Controller, cleanup: Cleanup, lost: Site) -> bool:
    """Whether the failure is lost by more than one forgotten `return` or `raise`."""
    if controller.python:
        return any(map(_is_hushed, lost.stack)) or _raises_for_another(controller, cleanup, lost)
    if any(map(_is_only_logged, lost.stack[:-1])):
        return True
    return cleanup.call.external and (_is_one_of_several(controller, lost) or _also_runs_live(controller, lost))


def _is_hushed(site: Site) -> bool:
    """`except: pass`, or `except Exception: pass`"""
    if not site.call.handler:
        return False
    code = site.frame.code
    first = code[site.call.handler.index + 1]
    if isinstance(first, Branch) and isinstance(first.test, Op):
        caught = {getattr(it, "name", "") for it in first.test.args[1:]}
        first = first if caught.isdisjoint(("Exception", "BaseException")) else code[first.yes.index]
    return isinstance(first, Jump) and first.anchor >= 0


def _raises_for_another(controller: Controller, cleanup: Cleanup, lost: Site) -> bool:
    """Whether the helper that only returns word of this failure raises for an earlier delete."""
    others = (it.call for it in cleanup_steps(controller) if it.call.site is not lost and it.call is not cleanup.call)
    inside = (it for it in others if leads_to(lost, it.site) and in_order(it.site, cleanup.call.site))
    return any(it.returns_error and not it.released for call in inside for it in aftermath(controller, call))


def _is_only_logged(site: Site) -> bool:
    """`if err := f(); err != nil { log(err) }`: passing the failure up to here would change nothing."""
    frame, arms = site.frame, arms_after(site)
    if arms is None:
        return False
    success, failure = arms
    meeting = frame.shape.meeting(failure.index, success.index)
    if not _logs_and_goes_on(frame, success, failure) or _steps(frame, success.index, meeting):
        return False
    return not _is_returned_later(frame, site.index + 1, meeting)


def _is_returned_later(frame: Frame, test: int, start: int) -> bool:
    """Whether the error that a branch has tested is still returned once its arms have met."""
    error = tested_error(frame, test)
    returns = (at for at, it in enumerate(frame.code[start:], start) if isinstance(it, Return) and error in it.values)
    return error is not None and any(test - 1 in frame.shape.reaching(error, at) for at in returns)


def _logs_and_goes_on(frame: Frame, success: Label, failure: Label) -> bool:
    steps = _steps(frame, failure.index, frame.shape.meeting(failure.index, success.index))
    return bool(steps) and all(isinstance(it, Call) and not any(var.name for var in it.results) for it in steps)


def _steps(frame: Frame, start: int, end: int) -> list[Instruction]:
    """What an arm does before it meets the other one."""
    on_the_way = (at for at in range(start, min(end, len(frame.code))) if flows(frame, start, at))
    return [frame.code[at] for at in on_the_way if not isinstance(frame.code[at], Jump)]


def _is_one_of_several(controller: Controller, lost: Site) -> bool:
    others = (it for it in _passed_over(controller) if it is not lost)
    return any(in_order(lost, it) or in_order(it, lost) for it in others)


@lru_cache(maxsize=1)
def _passed_over(controller: Controller) -> set[Site]:
    """Where the failures of external deletes are lost, whatever the error."""
    calls = (it.call for it in cleanup_steps(controller) if it.call.external)
    released = (it for call in calls for it in aftermath(controller, call) if it.released and not it.ending.singled)
    return {where_lost(it.ending, it.mark.carried) for it in released}


def _also_runs_live(controller: Controller, lost: Site) -> bool:
    """Code that scaling down shares, say, was not written for the finalizer, and does without the step there too."""
    if lost.frame.holds & Kind.REMOVAL:
        return False
    twins = (it.sites.get(lost.index) for it in controller.frames if it.function is lost.frame.function)
    return any(it and controller.reaches(it, LIVE) for it in twins)
