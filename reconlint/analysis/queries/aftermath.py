"""What becomes of a failed cleanup step: whether the object tells of it, and whether its finalizer goes."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.facts import Link
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.cleanup import REMOVALS, own_removals, removal_after, removes_own_finalizer
from reconlint.analysis.roots import Framework
from reconlint.analysis.scenario import DELETING, FINALIZING, Ending, Failure, Moment, Stop, Watch
from reconlint.analysis.values import Role
from reconlint.frameworks.intent import is_verbose, posts_event, says_best_effort
from reconlint.ir.events import RESULT, Kind
from reconlint.ir.expressions import Closure, Const
from reconlint.ir.instructions import Call, Return

_REPORTS = Kind.STATUS_CHANGE | Kind.STATUS_WRITE | Kind.WARNING | Kind.ESCAPE


class Mark(NamedTuple):
    status: bool = False  # a status change follows from the failure
    warning: bool = False  # so does a warning event, or any event that quotes the error
    handed_on: bool = False  # the error goes where it cannot be followed, to code that may do either
    status_saved: bool = False  # status is written later in the pass, for whatever reason
    excused: bool = False  # a log line says that the step can be done without, or another try stands in for it
    left: Event | None = None  # the last return or raise that the failure led to
    carried: Event | None = None  # the last one that passed the error on
    removal: Event | None = None  # of the own finalizer, after the failure
    saved: bool = False  # the object is written after that
    early: bool = False  # the removal came before the call instead


class Outcome(NamedTuple):
    """One way in which the pass ends after the failure."""

    ending: Ending
    mark: Mark
    released: bool  # the finalizer goes

    @property
    def returns_error(self) -> bool:
        """The failure, or an error raised in its place, reaches the framework."""
        return self.ending.error is not None and self.ending.error.link in Link.ERRORS


def aftermath(controller: Controller, call: Event) -> list[Outcome]:
    """The ways in which the deletion pass ends when this call fails with something other than NotFound."""
    endings = controller.suppose(call, Failure.OTHER, _watch(controller, _start(controller, call)), DELETING)
    # An implementation that cannot be read may put its own failure into the object that it is given, or returns.
    has_object = not call.site.entered and any(map(controller.is_own, controller.values.arguments(call.site)))
    returns_object = call.kind == Kind.DELETE and call.meaning.subject == RESULT
    outcomes = []
    for ending in endings:
        mark: Mark = ending.mark
        mark = mark._replace(handed_on=True) if returns_object or (has_object and mark.status_saved) else mark
        mark = mark._replace(excused=True) if _leaves_on_a_later_try(ending) else mark
        outcomes.append(Outcome(ending, mark, _is_released(controller, ending) and not _was_removed(call, mark)))
    return outcomes


def _start(controller: Controller, call: Event) -> Mark:
    """How things stand when the call is made: on every way to it, the last finalizer may be removed already."""
    if controller.root.deleting or not call.external or removal_after(controller, call.site):
        return Mark()
    removals = own_removals(controller)

    def step(mark: Mark, moment: Moment) -> Mark | Stop:
        return Stop(mark) if moment.event is call else _step(mark, moment)

    def only(event: Event) -> bool:
        return event is call or event in removals or (event.kind == Kind.WRITE and controller.is_own(event.object))

    watch = Watch(REMOVALS | Kind.WRITE | call.kind, step, only, Mark())
    marks: list[Mark] = [it.mark for it in controller.follow(FINALIZING, watch) if it.stopped]
    if not marks or not all(it.removal for it in marks):
        return Mark()
    return Mark(removal=marks[0].removal, saved=all(it.saved for it in marks), early=True)


def _leaves_on_a_later_try(ending: Ending) -> bool:
    """A retry loop goes round again, and returns before it comes to the call: a look-up found nothing left."""
    calls = (ending.witness[0], *ending.steps(Kind.BACK))
    leaves = ending.leaves
    return any(it.site.frame is call.site.frame and it.site.index < call.site.index for it in leaves for call in calls)


def _was_removed(call: Event, mark: Mark) -> bool:
    """A loop strips each object's finalizers and then deletes it: the removal that follows is the next object's."""
    removal = mark.removal.site if mark.removal else None
    return (
        removal is not None and not mark.early and removal.frame is call.site.frame and removal.index < call.site.index
    )


def _is_released(controller: Controller, ending: Ending) -> bool:
    if controller.root.deleting:  # the framework keeps the finalizer only while a retry is due
        return ending.succeeds or (ending.is_terminal and controller.framework is Framework.KOPF)
    mark: Mark = ending.mark
    return mark.removal is not None and (mark.saved or not (ending.fails or mark.early))


@lru_cache(maxsize=1)  # rules that ask with the same watch share the walk
def _watch(controller: Controller, start: Mark) -> Watch:
    def only(event: Event) -> bool:
        if event.kind & REMOVALS:
            return removes_own_finalizer(controller, event)
        if event.kind & (Kind.WRITE | Kind.STATUS_WRITE | Kind.ESCAPE):
            return controller.is_own(event.object)
        return event.object is None or event.object.root.original.role is not Role.OTHER

    return Watch(REMOVALS | _REPORTS | Kind.WRITE | Kind.STEP | Kind.LEAVE, _step, only, start)


def _step(mark: Mark, moment: Moment) -> Mark:
    event = moment.event
    if event.kind & REMOVALS:
        return mark if mark.removal else mark._replace(removal=event, saved=event.meaning.saved)
    if event.kind == Kind.WRITE:
        return mark._replace(saved=True) if mark.removal and not moment.failed else mark
    if event.kind == Kind.STATUS_WRITE:
        return mark._replace(status_saved=True)
    if not (moment.follows or moment.uses):
        return mark
    if event.kind == Kind.STATUS_CHANGE:
        return mark._replace(status=True)
    if event.kind == Kind.WARNING:
        return mark._replace(warning=True)
    if event.kind == Kind.ESCAPE:
        return mark._replace(handed_on=True) if moment.uses else mark
    if event.kind == Kind.LEAVE:
        # A helper that only inspects or logs the error is not one that the failure passes through.
        is_over = moment.deferred or (mark.removal and not mark.early)
        if is_over or not event.site.frame.holds & (Kind.FALLIBLE | Kind.WAIT):
            return mark
        return mark._replace(left=event, carried=event if moment.uses or _answers_false(event) else mark.carried)
    return _after_call(mark, moment)


def _after_call(mark: Mark, moment: Moment) -> Mark:
    site = moment.event.site
    if moment.uses and posts_event(site.name):
        return mark._replace(warning=True)
    if moment.uses and site.callees and site.call.results and _returns_closure(site):
        return mark._replace(handed_on=True)
    is_excuse = says_best_effort(site.strings) or (moment.uses and _is_verbose_log(site))
    is_fallback = moment.follows and site.holds & Kind.DELETE and not mark.removal
    return mark._replace(excused=True) if is_excuse or is_fallback else mark


def _is_verbose_log(site: Site) -> bool:
    """`log.V(2).Info(...)` is not shown unless someone asks for it."""
    before = site.frame.code[: site.index]
    base = getattr(site.call.callee, "base", None) if site.is_call else None
    maker = next((it for it in reversed(before) if isinstance(it, Call) and it.results == (base,)), None)
    return maker is not None and is_verbose(getattr(maker.callee, "name", ""), site.name)


def _answers_false(leave: Event) -> bool:
    """A function whose only result is a flag reports its failure by that."""
    instruction = leave.site.frame.code[leave.site.index]
    values = instruction.values if isinstance(instruction, Return) else ()
    return len(values) == 1 and isinstance(values[0], Const) and values[0].value is False


def _returns_closure(site: Site) -> bool:
    """A functional option keeps what it is given for later."""
    returns = (it for callee, _ in site.callees if callee.function for it in callee.function.body)
    return any(isinstance(it, Return) and any(isinstance(value, Closure) for value in it.values) for it in returns)
