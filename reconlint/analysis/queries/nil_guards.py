"""Finds the guards of a missing result that a walk cannot follow."""

from __future__ import annotations

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.arms import deciding, errors_at
from reconlint.analysis.queries.call_trees import step_towards
from reconlint.analysis.queries.mentions import expressions_in, with_parts
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Attr, Const, Index, Op, Var
from reconlint.ir.instructions import Assign, Branch, Call, Instruction, Return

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


def may_be_guarded(back: Site, use: Event) -> bool:
    """Whether the result is looked at, and a branch that may hang on what was seen can lead past the use."""
    frame, results = back.frame, back.call.results[:1]
    step = step_towards(use, frame)
    if not step:
        return False
    guards = {at: branch for at, branch, _ in deciding(step, back.index)}
    for at in range(back.index + 1, step.index):
        if _tests_for_nil(frame.code[at], results):
            if not frame.shape.dominates(at, step.index) or _is_noted_for(frame, at, guards, results):
                return True
        elif answers := _unread_answers(frame, at, results):
            tested = with_parts(*(it.test for it in guards.values()))
            if any(it in tested and it not in errors_at(step) for it in answers):
                return True
    return False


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
    return any(isinstance(it, Var) and controller.binder.program.holds_error(it) for it in compared)


def _is_kept_in_map(back: Site, at: int) -> bool:
    """The map's keys then say what was found."""
    step = back.frame.code[at]
    return isinstance(step, Assign) and isinstance(step.target, Index) and step.value in back.call.results[:1]


def _tests_for_nil(step: Instruction, results: tuple[Var, ...]) -> bool:
    if isinstance(step, Branch) and step.test in results:
        return True
    return any(isinstance(it, Op) and it.op in ("==", "!=") and it.args[0] in results for it in expressions_in(step))


def _is_noted_for(frame: Frame, test: int, guards: dict[int, Branch], results: tuple[Var, ...]) -> bool:
    """Whether a later guard belongs to the same condition as a test for nil, or reads what has been set since."""
    first = frame.code[test]
    for at, guard in guards.items():
        parts = with_parts(guard.test)
        if at <= test or any(it in results for it in parts):
            continue
        names = {it.name for it in parts if isinstance(it, Var | Attr) and it.name}
        targets = (it.target for it in frame.code[test:at] if isinstance(it, Assign))
        is_same_condition = isinstance(first, Branch) and first.arms == guard.arms
        if is_same_condition or any(isinstance(it, Var | Attr) and it.name in names for it in targets):
            return True
    return False


def _unread_answers(frame: Frame, at: int, results: tuple[Var, ...]) -> tuple[Var, ...]:
    """What a call gives, if it is handed the result and cannot be read. It may be the test for nil."""
    call, site = frame.code[at], frame.sites.get(at)
    if not isinstance(call, Call) or (site and site.is_readable):
        return ()
    return call.results if any(it in results for it in call.args) else ()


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
