"""Finds the guards of a missing result that a walk cannot follow."""

from __future__ import annotations

from itertools import dropwhile

from reconlint.analysis.binding.error_variables import holds_error
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.arms import tested_error
from reconlint.analysis.queries.call_trees import step_towards
from reconlint.analysis.queries.guards import deciding
from reconlint.analysis.scenario import Ending
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Attr, Const, Index, Op, Var
from reconlint.ir.instructions import Assign, Call, Return
from reconlint.ir.mentions import expressions_in, with_parts

_ERRORS_OF_NONE = ("AttributeError", "TypeError")


def is_provided_for(controller: Controller, read: Event, back: Site, use: Event) -> bool:
    """Whether the code deals with the missing result in a way that a walk cannot follow.

    `back` is the call that gives the result to the function which goes on to use it.
    """
    frame = use.site.frame
    again = (it for site in frame.active for it in site.events if it.kind == Kind.READ and it is not read)
    if any(it.object is read.object and frame.shape.dominates(it.site.index, use.site.index) for it in again):
        return True
    if back.targets and not any(map(_returns_something, back.targets)):
        return True  # what is used comes from a decorator
    if any(map(_is_later_operand, use.site.stack[len(back.stack) - 1 :])):
        return True
    if controller.python and _catches_none(use.site):
        return True
    step = step_towards(use, back.frame)
    between = range(back.index + 1, step.index if step else len(back.frame.code))
    return any(_stores_outcome(controller, back.frame, at) or _is_kept_in_map(back, at) for at in between)


def may_be_guarded(back: Site, use: Event, ending: Ending) -> bool:
    """Whether any branch between the call and the use, other than a test of an error, can lead past the use."""
    decided = {it.site for it in ending.steps(Kind.TEST)}
    for site in dropwhile(lambda it: it.frame is not back.frame, use.site.stack):
        frame = site.frame
        for _, at, _ in deciding(site, back.index if frame is back.frame else 0):
            if not (frame.sites.get(at) in decided or at in frame.shape.loops or _is_about_error(frame, at, back)):
                return True
    return False


def _is_about_error(frame: Frame, at: int, back: Site) -> bool:
    """Whether a branch only tests an error, and not one from a call that was given the result and may refuse nil."""
    if error := tested_error(frame, at):
        makers = (frame.code[it] for it in frame.shape.reaching(error, at) if it > back.index)
        return not any(arg in back.call.results[:1] for it in makers if isinstance(it, Call) for arg in it.args)
    test = frame.sites.get(at - 1)
    return test is not None and test.meaning.effect is Effect.TESTS_NOTFOUND


def _catches_none(use: Site) -> bool:
    """Whether an `except` around it may be there for what None raises."""
    sites = [use, *(it for it in use.stack[:-1] if it.call.handler)]
    return any(name in it.frame.function.text for it in sites for name in _ERRORS_OF_NONE)


def _stores_outcome(controller: Controller, frame: Frame, at: int) -> bool:
    """`report.Found = err == nil`, here or in a helper. A walk does not follow flags through fields."""
    site = frame.sites.get(at)
    helpers = (site.targets or ()) if site and site.is_call and not site.call.results else ()
    steps = [frame.code[at], *(it for helper in helpers for it in helper.code)]
    stored = (it.value for it in steps if isinstance(it, Assign) and isinstance(it.target, Attr))
    compared = (it.args[0] for it in stored if isinstance(it, Op) and it.op in ("==", "!="))
    return any(isinstance(it, Var) and holds_error(it) for it in compared)


def _is_kept_in_map(back: Site, at: int) -> bool:
    """The map's keys then say what was found."""
    step = back.frame.code[at]
    return isinstance(step, Assign) and isinstance(step.target, Index) and step.value in back.call.results[:1]


def _is_later_operand(site: Site) -> bool:
    """Whether it is a call after `&&` or `||` in a value. The flow graph makes such a call before the test."""
    results = site.call.results if site.is_call else ()
    if len(results) != 1 or results[0].name:
        return False
    later = site.frame.code[site.index + 1 : results[0].last + 1]
    logic = (it for step in later for it in expressions_in(step) if isinstance(it, Op) and it.op in ("and", "or"))
    return any(results[0] in with_parts(*it.args[1:]) for it in logic)


def _returns_something(frame: Frame) -> bool:
    return any(isinstance(it, Return) and any(not isinstance(one, Const) for one in it.values) for it in frame.code)
