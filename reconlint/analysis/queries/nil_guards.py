"""Finds the guards of a missing result that a walk cannot follow, and the reasons to think that it is there."""

from __future__ import annotations

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.call_trees import events_under
from reconlint.analysis.queries.mentions import expressions_in, with_parts
from reconlint.analysis.values import Value
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Attr, Const, Index, Op, Var
from reconlint.ir.instructions import Assign, Branch, Call, Return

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
    frame, results = back.frame, back.call.results[:1]
    end = next((it.index for it in use.site.stack if it.frame is frame), len(frame.code))
    between = range(back.index + 1, end)
    return any(_looks_at(frame, at, results, end) or _stores_outcome(controller, frame, at) for at in between)


def may_be_there(controller: Controller, read: Event, back: Site) -> bool:
    """Whether there is a reason to think that `back`, which gives the result to its user, does find something."""
    if controller.python and back.guessed and len(back.callees) > 1 and back.receiver and back.receiver.parent:
        return True  # an attribute of unknown type, whose method may be another of that name
    if controller.python and controller.is_open and not back.args and back.receiver:
        return True  # as in `pod.get_cluster()`, which the unknown caller has usually done already
    return _was_just_found(controller, read, back)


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


def _looks_at(frame: Frame, at: int, results: tuple[Var, ...], use: int) -> bool:
    instruction = frame.code[at]
    if isinstance(instruction, Branch):  # tested under a condition, which the use may well share
        test = instruction.test
        subject = test.args[0] if isinstance(test, Op) and test.op in ("==", "!=") else test
        return subject in results and not frame.shape.dominates(at, use)
    if isinstance(instruction, Assign):  # kept in a map, whose keys then say what was found
        return isinstance(instruction.target, Index) and instruction.value in results
    # A predicate that cannot be read may be the test for nil.
    if not isinstance(instruction, Call) or not any(it in results for it in instruction.args):
        return False
    site, after = frame.sites.get(at), frame.code[at + 1]
    return isinstance(after, Branch) and after.test in instruction.results and not (site and site.is_readable)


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


def _was_just_found(controller: Controller, read: Event, back: Site) -> bool:
    """Whether the pass has run the same look-up before, so that only a race can lose the object."""
    given, place = controller.values.arguments, (read.site.frame.function, read.site.index)
    for site in back.stack:
        for earlier in (it for it in site.frame.active if site.frame.shape.dominates(it.index, site.index)):
            is_same_call = _are_alike(controller, given(earlier), given(back))
            if (is_same_call or earlier.name != back.name) and any(
                (it.site.frame.function, it.site.index) == place for it in events_under(earlier)
            ):
                return True
    return False


def _are_alike(controller: Controller, these: list[Value], those: list[Value]) -> bool:
    """Whether they are the same values, or are worked out from the same in the same way, as `name + "-tls"` is."""
    parts = controller.values.parts
    return len(these) == len(those) and all(
        one is other
        or (one.const is not ... and one.const == other.const)
        or (one.op and other.op and one.op.op == other.op.op and _are_alike(controller, parts(one), parts(other)))
        for one, other in zip(these, those, strict=True)
    )
