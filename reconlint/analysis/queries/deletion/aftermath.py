"""What becomes of a failed cleanup step: whether the object tells of it, and whether its finalizer goes."""

from __future__ import annotations

from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from reconlint.analysis.facts import Link, Test
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.call_trees import is_tail_call
from reconlint.analysis.queries.deletion.cleanup import cleanup_steps, own_removals, releasing_steps, removal_after
from reconlint.analysis.queries.deletion.reactions import (
    calls_within,
    compares_whole_values,
    does_more_than_log,
    returns_closure,
)
from reconlint.analysis.roots import Framework
from reconlint.analysis.scenario import DELETING, FINALIZING, Ending, Failure, Moment, Watch
from reconlint.analysis.values import Role
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.intent import is_below_error, posts_event, says_best_effort
from reconlint.ir.events import RESULT, Kind
from reconlint.ir.expressions import Const
from reconlint.ir.instructions import Raise, Return

_REPORTS = Kind.STATUS_CHANGE | Kind.STATUS_WRITE | Kind.WARNING | Kind.ESCAPE


class Mark(NamedTuple):
    status: bool = False  # a status change follows from the failure
    warning: bool = False  # so does an event
    offered: bool = False  # a helper that can change the status is called for it, though it may find nothing new
    handed_on: bool = False  # the error goes where it cannot be followed, to code that may do either
    noted: bool = False  # more is done about it than logging, to an effect that cannot be followed
    status_saved: bool = False  # status is written later in the pass, for whatever reason
    excused: bool = False  # a log line says that the step can be done without, or another try stands in for it
    played_down: bool = False  # it is logged below the level of an error, and not passed on since
    left: Event | None = None  # the last return or raise that the failure led to
    carried: Event | None = None  # the last one that passed the error on
    removal: Event | None = None  # of the own finalizer, after the failure
    saved: bool = False  # the object is written after that
    early: bool = False  # the removal came before the call instead
    too_late: bool = False  # and so did the write

    @property
    def is_over(self) -> bool:
        """The pass has gone on from the failure to the removal."""
        return self.removal is not None and not self.early


class Outcome(NamedTuple):
    """One way in which the pass ends after the failure."""

    ending: Ending
    mark: Mark
    released: bool  # the finalizer goes

    @property
    def returns_error(self) -> bool:
        """The failure, or an error raised in its place, reaches the framework."""
        return self.ending.error is not None and self.ending.error.link in Link.ERRORS

    @property
    def is_told(self) -> bool:
        """The status may tell of it. A helper that picks among errors tells only of some."""
        tests = (
            it for it in self.ending.steps(Kind.TEST) if it.test != Test.FAILED and not compares_whole_values(it.site)
        )
        picks = any(it.site.frame.holds & Kind.STATUS_CHANGE for it in tests)
        return self.mark.status or self.mark.handed_on or (self.mark.offered and not picks)


def aftermath(controller: Controller, call: Event, failure: Failure = Failure.OTHER) -> list[Outcome]:
    """The ways in which the deletion pass ends when this call fails with something other than NotFound."""
    return _aftermaths(controller).of(call, failure)


def without_failed_saves(outcomes: list[Outcome]) -> list[Outcome]:
    """Where a removal is saved although the error is returned, it takes a second failure to keep the finalizer."""
    saved = {it.mark.removal for it in outcomes if it.released and it.returns_error and it.mark.saved}
    return [it for it in outcomes if it.released or it.mark.removal not in saved]


class _Aftermaths:
    """One controller's answers, which its rules share."""

    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        kinds = Kind.REMOVAL | _REPORTS | Kind.WRITE | Kind.STEP | Kind.LEAVE
        self._watch = Watch(kinds, partial(_step, controller), self._is_watched)
        self._outcomes: dict[tuple[Event, Failure], list[Outcome]] = {}

    def of(self, call: Event, failure: Failure) -> list[Outcome]:
        if (call, failure) not in self._outcomes:
            watch = self._watch._replace(start=self._start(call))
            endings = self.controller.suppose(call, failure, watch, DELETING)
            self._outcomes[call, failure] = _without_empty_offers([self._outcome(call, it) for it in endings])
        return self._outcomes[call, failure]

    def _outcome(self, call: Event, ending: Ending) -> Outcome:
        controller, site = self.controller, call.site
        mark: Mark = ending.mark
        # An implementation that cannot be read may put its own failure into the object that it is given, or returns.
        returns_object = call.kind == Kind.DELETE and call.meaning.subject == RESULT
        if returns_object or (
            mark.status_saved and not site.entered and any(map(controller.is_own, controller.values.arguments(site)))
        ):
            mark = mark._replace(handed_on=True)
        if _leaves_on_a_later_try(ending):
            mark = mark._replace(excused=True)
        return Outcome(ending, mark, _is_released(controller, ending) and not _was_removed(call, mark))

    def _start(self, call: Event) -> Mark:
        """How things stand when the call is made: the last finalizer may be removed already."""
        if self.controller.root.deleting or not call.external or removal_after(self.controller, call.site):
            return Mark()
        marks = [it for it in self._marks_before.get(call, ()) if it.removal]
        if not marks:
            return Mark()
        saved = all(it.saved for it in marks)
        return Mark(removal=marks[0].removal, saved=saved, early=True, too_late=saved)

    @cached_property
    def _marks_before(self) -> dict[Event, list[Mark]]:
        controller = self.controller
        steps = cleanup_steps(controller) + (releasing_steps(controller) if controller.strict else [])
        found: dict[Event, list[Mark]] = {it.call: [] for it in steps if it.call.external}
        removals = own_removals(controller)

        def step(mark: Mark, moment: Moment) -> Mark:
            if moment.event not in found:
                return _step(controller, mark, moment)
            found[moment.event].append(mark)
            return mark

        def only(event: Event) -> bool:
            return event in found or event in removals or (event.kind == Kind.WRITE and controller.is_own(event.object))

        controller.follow(FINALIZING, Watch(Kind.REMOVAL | Kind.WRITE | Kind.DELETE | Kind.REMOTE, step, only, Mark()))
        return found

    def _is_watched(self, event: Event) -> bool:
        if event.kind & (Kind.REMOVAL | Kind.WRITE | Kind.STATUS_WRITE | Kind.ESCAPE):
            return self.controller.is_own(event.object)
        return event.object is None or event.object.root.original.role is not Role.OTHER


_aftermaths = lru_cache(maxsize=1)(_Aftermaths)


def _without_empty_offers(outcomes: list[Outcome]) -> list[Outcome]:
    """A helper that changes the status only for errors that it singles out has nothing to say of the others."""
    told = [it for it in outcomes if it.mark.status]
    if not told or not all(it.ending.singled for it in told):
        return outcomes
    return [it if it.ending.singled else it._replace(mark=it.mark._replace(offered=False)) for it in outcomes]


def _leaves_on_a_later_try(ending: Ending) -> bool:
    """A retry loop goes round again, and returns before it comes to the call: a look-up found nothing left."""
    calls = (ending.witness[0], *ending.steps(Kind.BACK))
    leaves = ending.leaves
    return any(it.site.frame is call.site.frame and it.site.index < call.site.index for it in leaves for call in calls)


def _was_removed(call: Event, mark: Mark) -> bool:
    """A loop strips each object's finalizers and then deletes it: the removal that follows is the next object's."""
    if not mark.removal or mark.early:
        return False
    places = {site.frame: site.index for site in mark.removal.site.stack}
    shared = next(site for site in reversed(call.site.stack) if site.frame in places)
    return places[shared.frame] < shared.index and shared.frame.shape.loop_around(shared.index) is not None


def _is_released(controller: Controller, ending: Ending) -> bool:
    if controller.root.deleting:  # the framework keeps the finalizer only while a retry is due
        return ending.succeeds or (ending.is_terminal and controller.framework is Framework.KOPF)
    mark: Mark = ending.mark
    return mark.removal is not None and (mark.saved or not (ending.fails or mark.early))


def _step(controller: Controller, mark: Mark, moment: Moment) -> Mark:
    event = moment.event
    if event.kind & Kind.REMOVAL:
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
        return _after_leave(controller, mark, moment)
    # A helper that is given the error is walked, so its calls come here by themselves.
    for site in [event.site] if moment.uses or mark.is_over else calls_within(controller, event.site):
        mark = _after_call(mark, site, moment)
    return mark


def _after_leave(controller: Controller, mark: Mark, moment: Moment) -> Mark:
    event, frame = moment.event, moment.event.site.frame
    if moment.deferred or mark.is_over:
        return mark
    # A helper that only inspects or logs the error is not one that the failure passes through.
    if not (frame.holds & (Kind.FALLIBLE | Kind.WAIT) or isinstance(frame.code[event.site.index], Raise)):
        return mark
    if moment.uses:
        mark = mark._replace(played_down=False)
    is_carried = moment.uses or _answers_false(controller, event.site)
    return mark._replace(left=event, carried=event if is_carried else mark.carried)


def _after_call(mark: Mark, site: Site, moment: Moment) -> Mark:
    if posts_event(site.name):
        return mark._replace(warning=True)
    if moment.follows and site.holds & Kind.STATUS_CHANGE:
        mark = mark._replace(offered=True)
    if not (mark.noted or mark.is_over) and does_more_than_log(site, moment.uses):
        mark = mark._replace(noted=True)
    if moment.uses and site.callees and site.call.results and returns_closure(site):
        return mark._replace(handed_on=True)
    if moment.follows and moment.uses and is_below_error(site.name):
        mark = mark._replace(played_down=True)
    is_fallback = moment.follows and site.holds & Kind.DELETE and not mark.is_over
    return mark._replace(excused=True) if says_best_effort(site.strings) or is_fallback else mark


def _answers_false(controller: Controller, leave: Site) -> bool:
    """A function whose only result is a flag reports its failure by that, also if a helper supplies the flag."""
    instruction = leave.frame.code[leave.index]
    values = instruction.values if isinstance(instruction, Return) else ()
    if len(values) != 1:
        return False
    call = leave.frame.sites.get(leave.index - 1)
    if call and call.is_call and call.targets and is_tail_call(call):
        return controller.values.argument(leave, values[0]).const is False
    return isinstance(values[0], Const) and values[0].value is False
