"""Follows the nil result that NotFound leaves, to where it is dereferenced."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from reconlint.analysis.facts import Test
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.arms import errors_at
from reconlint.analysis.queries.call_trees import callers
from reconlint.analysis.queries.notfound.handovers import Fate, fate_of_error, gives_up_results, packs_into_result
from reconlint.analysis.queries.notfound.nil_guards import is_provided_for
from reconlint.analysis.scenario import DROP, Ending, Failure, Moment, Stop, Until, Watch
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.objects import LOG_METHODS
from reconlint.frameworks.words import LOG_LEVELS
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Compose, Const, Expr, Var
from reconlint.ir.instructions import Branch, Return

_OUTCOMES = ("Result", "OperationResult", "Duration")  # types that say how a step went


def _step(is_conditional: bool, moment: Moment) -> bool | Stop:
    site = moment.event.site
    if moment.kind == Kind.USE:
        return Stop(is_conditional)
    if moment.kind == Kind.STEP:
        return DROP if moment.uses and (_may_not_return(site) or packs_into_result(site)) else is_conditional
    if moment.kind == Kind.BRANCH:
        return is_conditional or (moment.in_not_found and _can_leave(site))
    if moment.kind == Kind.TEST:
        is_over = moment.event.test == Test.FAILED and not _returns_object(site.frame) and gives_up_results(site)
        return DROP if is_over else is_conditional
    only_error_goes_on = not _returns_object(site.frame) if moment.uses else gives_signal(site)
    return DROP if only_error_goes_on else is_conditional


_IN_PYTHON = Watch(Kind.USE | Kind.STEP, _step, start=False, until=Until.SETTLED)


def dereferences(controller: Controller, reads: list[Event]) -> Iterator[tuple[Event, Ending, Event]]:
    """Each read, path and use. The mark says that NotFound is let through only under an unknown condition."""
    called_from = callers(controller) if reads else {}
    watch_within = cache(_watch_within)  # walks with the same watch share their summaries
    for read in (it for it in reads if _may_leave_nil(controller, it, called_from)):
        watch = _IN_PYTHON if controller.python else watch_within(_horizon(read.site.frame, called_from))
        for ending in controller.suppose(read, Failure.NOT_FOUND, watch):
            if ending.stopped and not is_provided_for(controller, read, last_call(read, ending).site, ending.stopped):
                yield read, ending, ending.stopped


def _may_leave_nil(controller: Controller, read: Event, called_from: dict[Frame, list[Site]]) -> bool:
    """Whether NotFound could leave its result, or its helper's, nil in a function that goes on."""
    sites = [read.site]
    for site in sites:
        gives_object = controller.python or _returns_object(site.frame)
        if fate_of_error(controller, site) is not Fate.RETURNED:
            return site is not read.site or read.meaning.cached or gives_object
        sites += [it for it in called_from.get(site.frame, ()) if gives_object and it not in sites]
    return False


def _horizon(reader: Frame, called_from: dict[Frame, list[Site]]) -> frozenset[Frame]:
    """The callers whose return ends a walk. A field may carry a nil out of one function that gives no object."""
    near, edge = [reader], [reader]
    for _ in range(2):
        pending, edge = edge, []
        for frame in pending:
            above = [it for it in dict.fromkeys(site.frame for site in called_from.get(frame, ())) if it not in near]
            near += above
            (pending if frame.outer or _returns_object(frame) else edge).extend(above)
    return frozenset(it for it in pending if not (it.outer or _returns_object(it)))


def _watch_within(horizon: frozenset[Frame]) -> Watch:
    def step(is_conditional: bool, moment: Moment) -> bool | Stop:
        is_past = moment.kind == Kind.LEAVE and moment.event.site.frame in horizon
        return DROP if is_past else _step(is_conditional, moment)

    return _IN_PYTHON._replace(kinds=Kind.USE | Kind.STEP | Kind.TEST | Kind.BRANCH | Kind.LEAVE, step=step)


def last_call(read: Event, ending: Ending) -> Event:
    """The call that gives the result to the function which goes on with it."""
    return [read, *ending.steps(Kind.BACK)][-1]


def gives_signal(leave: Site) -> bool:
    """Whether a return gives nothing, together with a result or an error that may well tell its caller to stop."""
    instruction = leave.frame.code[leave.index]
    values = instruction.values if isinstance(instruction, Return) else ()
    return len(values) > 1 and any(map(_is_zero, values[:-1])) and any(is_signal(leave, it) for it in values)


def _returns_object(frame: Frame) -> bool:
    kinds = (it.type for it in frame.function.results)
    return any(it and (it.pointer or it.package) and it.name not in _OUTCOMES for it in kinds)


def _may_not_return(site: Site) -> bool:
    """Whether a call that is given the error cannot be read, gives nothing and is no log, as `must(err)`."""
    is_unread = site.is_call and not (site.call.results or site.known or site.is_readable or site.meaning.kind)
    return is_unread and site.name not in LOG_METHODS and site.name.lower() not in LOG_LEVELS


def _can_leave(branch: Site) -> bool:
    """Whether the two ways from a branch never meet again, because one of them returns or raises."""
    instruction = branch.frame.code[branch.index]
    assert isinstance(instruction, Branch)
    return branch.frame.shape.meeting(*(it.index for it in instruction.arms)) >= len(branch.frame.code)


def _is_zero(expr: Expr) -> bool:
    return isinstance(expr, Const) or (isinstance(expr, Compose) and not (expr.entries or _is_pointer(expr)))


def _is_pointer(literal: Compose) -> bool:
    return bool(literal.type and literal.type.pointer)


def is_signal(leave: Site, expr: Expr) -> bool:
    """Whether a returned value is a filled literal, a call's result, or an error that is known not to be nil."""
    if isinstance(expr, Compose):
        return bool(expr.entries)
    if not isinstance(expr, Var) or (expr.name and expr not in errors_at(leave)):
        return False
    makers = (leave.frame.sites.get(at) for at in leave.frame.shape.reaching(expr, leave.index))
    return not any(it and it.meaning.effect is Effect.IGNORES_NOTFOUND for it in makers)
