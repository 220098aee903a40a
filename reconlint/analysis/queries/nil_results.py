"""Follows the nil result that NotFound leaves, to where it is dereferenced."""

from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.facts import Test
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.absence import events_under
from reconlint.analysis.queries.handovers import Fate, callers, fate_of_error, gives_up_results
from reconlint.analysis.queries.mentions import expressions_in, with_parts
from reconlint.analysis.scenario import DROP, Ending, Failure, Moment, Stop, Until, Watch
from reconlint.analysis.values import Value
from reconlint.frameworks.objects import LOG_METHODS
from reconlint.frameworks.words import LOG_LEVELS
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Attr, Compose, Const, Expr, Index, Op, Var
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Return

_ERRORS_OF_NONE = ("AttributeError", "TypeError")


def _step(is_conditional: bool, moment: Moment) -> bool | Stop:
    site = moment.event.site
    if moment.kind == Kind.USE:
        return Stop(is_conditional)
    if moment.kind == Kind.BRANCH:
        return is_conditional or (moment.in_not_found and _can_leave(site))
    if moment.kind == Kind.TEST:
        is_over = moment.event.test == Test.FAILED and not _returns_object(site.frame) and gives_up_results(site)
        return DROP if is_over else is_conditional
    only_error_goes_on = not _returns_object(site.frame) if moment.uses else gives_signal(site)
    return DROP if only_error_goes_on else is_conditional


_IN_PYTHON = Watch(Kind.USE, _step, start=False, until=Until.SETTLED)
_IN_GO = _IN_PYTHON._replace(kinds=Kind.USE | Kind.TEST | Kind.BRANCH | Kind.LEAVE)


def dereferences(controller: Controller, read: Event) -> Iterator[tuple[Ending, Event]]:
    """Each path to a use, and that use. The mark says that NotFound is let through only under an unknown condition."""
    for ending in controller.suppose(read, Failure.NOT_FOUND, _IN_PYTHON if controller.python else _IN_GO):
        if ending.stopped and not _is_provided_for(controller, read, last_call(read, ending).site, ending.stopped):
            yield ending, ending.stopped


def reads_leaving_nil(controller: Controller, reads: list[Event]) -> list[Event]:
    """Those whose result, or whose helper's, NotFound could leave nil in a function that goes on."""
    called_from = callers(controller) if reads else {}

    def may_go_on(read: Event) -> bool:
        sites = [read.site]
        for site in sites:
            gives_object = controller.python or _returns_object(site.frame)
            if fate_of_error(controller, site) is not Fate.RETURNED:
                return site is not read.site or read.meaning.cached or gives_object
            sites += [it for it in called_from.get(site.frame, ()) if gives_object and it not in sites]
        return False

    return list(filter(may_go_on, reads))


def last_call(read: Event, ending: Ending) -> Event:
    """The call that gives the result to the function which goes on with it."""
    return [read, *ending.steps(Kind.BACK)][-1]


def gives_signal(leave: Site) -> bool:
    """Whether a return gives nothing, together with a result or an error that may well tell its caller to stop."""
    instruction = leave.frame.code[leave.index]
    values = instruction.values if isinstance(instruction, Return) else ()
    return len(values) > 1 and any(map(_is_zero, values[:-1])) and any(_is_signal(leave, it) for it in values)


def may_be_there(controller: Controller, read: Event, back: Site) -> bool:
    """Whether there is a reason to think that `back`, which gives the result to its user, does find something."""
    if controller.python and back.guessed and len(back.callees) > 1 and back.receiver and back.receiver.parent:
        return True  # an attribute of unknown type, whose method may be another of that name
    if controller.python and controller.is_open and not back.args and back.receiver:
        return True  # as in `pod.get_cluster()`, which the unknown caller has usually done already
    return _was_just_found(controller, read, back)


def _returns_object(frame: Frame) -> bool:
    kinds = (it.type for it in frame.function.results)
    return any(it and (it.pointer or (it.package and it.name != "Result")) for it in kinds)


def _can_leave(branch: Site) -> bool:
    """Whether the two ways from a branch never meet again, because one of them returns or raises."""
    instruction = branch.frame.code[branch.index]
    assert isinstance(instruction, Branch)
    return branch.frame.shape.meeting(*(it.index for it in instruction.arms)) >= len(branch.frame.code)


def _is_zero(expr: Expr) -> bool:
    return isinstance(expr, Const) or (isinstance(expr, Compose) and not (expr.entries or _is_pointer(expr)))


def _is_pointer(literal: Compose) -> bool:
    return bool(literal.type and literal.type.pointer)


def _is_signal(leave: Site, expr: Expr) -> bool:
    if isinstance(expr, Compose):
        return bool(expr.entries)
    if not isinstance(expr, Var) or expr.name:
        return False
    makers = (leave.frame.sites.get(at) for at in leave.frame.shape.reaching(expr, leave.index))
    return not any(it and it.meaning.effect is Effect.IGNORES_NOTFOUND for it in makers)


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


def _is_provided_for(controller: Controller, read: Event, back: Site, use: Event) -> bool:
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
    if controller.python and any(it in frame.function.text for it in _ERRORS_OF_NONE):
        return True  # what None raises is caught
    frame, results = back.frame, back.call.results[:1]
    end = next((it.index for it in use.site.stack if it.frame is frame), len(frame.code))
    between = range(back.index + 1, end)
    return any(_looks_at(frame, at, results, end) or _takes_error(controller, back, at) for at in between)


def _takes_error(controller: Controller, back: Site, at: int) -> bool:
    """Whether the error goes into a field, or to an unreadable call that may not return, such as `must(err)`."""
    frame, step = back.frame, back.frame.code[at]
    catch = frame.code[back.call.handler.index] if back.call.handler else None
    errors = (catch.var,) if isinstance(catch, Catch) else () if controller.python else back.call.results[1:][-1:]
    holders = [*errors, *_copies(frame, errors)]
    if not any(it in holders for it in expressions_in(step)):
        return False
    if isinstance(step, Assign):
        return isinstance(step.target, Attr) and isinstance(step.value, Op)
    site = controller.binder.calls.site(frame, at)
    is_unread = site.is_call and not (site.call.results or site.known or site.is_readable)
    return is_unread and site.name not in LOG_METHODS and site.name.lower() not in LOG_LEVELS


def _copies(frame: Frame, variables: tuple[Var, ...]) -> list[Expr]:
    return [it.target for it in frame.code if isinstance(it, Assign) and it.value in variables]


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
