"""Follows changes to status and finalizers from memory to the API server, and finds those that do not get there.

Each change gets a short walk of its own. It ends at a later change, which then stands for both.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple

from reconlint.analysis.frames import Event, Frame, Place, Site
from reconlint.analysis.queries import arms
from reconlint.analysis.queries.buffers import gives_result
from reconlint.analysis.queries.call_trees import continued_by, events_under
from reconlint.analysis.queries.layout import flows
from reconlint.analysis.queries.saving import stakes
from reconlint.analysis.queries.saving.bearing import Bearing
from reconlint.analysis.queries.saving.excused import cannot_be_written
from reconlint.analysis.queries.saving.fates import Fate, Fates, Unsaved
from reconlint.analysis.queries.saving.horizon import NEAR, Horizon
from reconlint.analysis.queries.saving.owed import SENDS, Owed, is_gone
from reconlint.analysis.queries.saving.write_guards import finds_no_change, guards, may_guard
from reconlint.analysis.scenario import DELETING, DROP, FINALIZING, LIVE, Ending, Moment, Stop, Watch
from reconlint.analysis.walking.controller import Controller
from reconlint.analysis.walking.onward import Onward
from reconlint.analysis.walking.walker import Walk
from reconlint.frameworks.subresources import ENCODES
from reconlint.ir.events import Kind
from reconlint.ir.instructions import Return

_PASSING = Kind.BRANCH | Kind.LEAVE
_WATCHED = SENDS | Kind.READ | Kind.DELETE | Kind.FINALIZER | Kind.COPY | Kind.ESCAPE | Kind.BACK | _PASSING
# How many events a change is followed through. What becomes of it after these is unknown.
_FOR_PROGRESS = 400
_FOR_FAULT = 2500  # for a finalizer, and for all that one call has replaced
_IN_ALL = 40_000  # shared out where there are very many changes, or calls that replace them
_AT_LEAST = 12


class Loss(NamedTuple):
    unsaved: Unsaved
    ending: Ending
    deleting: bool  # it is lost in this way only while the object is being deleted
    always: bool  # no other way on from the change may save it


@lru_cache(maxsize=1)
def lost_status(controller: Controller) -> list[Loss]:
    return _losses(controller, Kind.STATUS_CHANGE, Kind.STATUS_WRITE)


def lost_finalizers(controller: Controller) -> list[Loss]:
    return _losses(controller, Kind.FINALIZER, Kind.WRITE)


def _losses(controller: Controller, changing: int, saving: int) -> list[Loss]:
    if not controller.frame.holds & changing:
        return []
    owed = Owed(controller, changing, saving)
    if not owed.changes:
        return []
    bearing = Bearing(owed)
    maybe_saved: set[tuple[Place, Place]] = set()
    found: dict[Hashable, tuple[Ending, bool]] = {}
    for deleting in (False, True) if controller.survey(DELETING) is not controller.survey(LIVE) else (False,):
        tracker = _Tracker(owed, bearing, deleting)
        for ending in tracker.endings():
            found.setdefault((ending.mark, ending.exit, ending.results), (ending, deleting))
        maybe_saved |= tracker.maybe_saved
    losses = []
    for ending, deleting in found.values():
        change, at, *_ = ending.mark
        always = maybe_saved.isdisjoint({(change.place, at.place), (change.place, change.place)})
        losses.append(Loss(ending.mark, ending, deleting, always))
    return losses


class _Tracker:
    """The watcher for one kind of change, in one situation."""

    def __init__(self, owed: Owed, bearing: Bearing, deleting: bool) -> None:
        controller = self.controller = owed.controller
        self.owed = owed
        self.bearing = bearing
        self.deleting = deleting
        self.changing, self.saving = owed.changing, owed.saving
        self.is_status = owed.changing == Kind.STATUS_CHANGE
        self.maybe_saved: set[tuple[Place, Place]] = set()
        self.moments: Counter[Hashable] = Counter()
        faults = sum(len(owed.hazards(it)) for it in bearing.buffers) if self.is_status else len(owed.changes)
        self.for_progress, self.for_fault = _share(_FOR_PROGRESS, len(owed.changes)), _share(_FOR_FAULT, faults)
        self.speakers: dict[Hashable, Event] = {}
        self.spoken_for: set[Hashable] = set()  # the sorts of change, in a plain setter, that need no more walks
        self.survey = controller.survey(DELETING if deleting else LIVE)
        self.horizon = Horizon(owed, self.survey, deleting)
        self.fates = Fates(owed, bearing, deleting)

    def endings(self) -> Iterator[Ending]:
        """Each way in which a pass can end with a change that is not saved."""
        controller, survey = self.controller, self.survey
        watch = Watch(self.changing | _WATCHED, self.step, self.bearing.concerns)
        onward = Onward(Walk(controller.binder, FINALIZING if self.deleting else LIVE, watch, survey))
        for change in (it for it in reversed(self.owed.changes) if survey.reaches(it.site)):
            if _sort_of(change) in self.spoken_for:
                continue
            for ending in onward.after(change.site, change, arms.errors_at(change.site)):
                mark = ending.mark
                is_lost = isinstance(mark, Unsaved) and mark.fate is not Fate.TRIED
                if is_lost and not is_gone(controller, change, ending, self.deleting):
                    callers = (it.site for it in ending.steps(Kind.BACK))
                    if not any(cannot_be_written(change, it, self.saving) for it in callers):
                        yield ending

    def step(self, unsaved: Unsaved | Event, moment: Moment) -> Unsaved | Stop:
        """Until the change has been made, the mark is its event."""
        if isinstance(unsaved, Event):
            return Unsaved(unsaved, unsaved.site, unsaved.site) if moment.event is unsaved else DROP
        if moment.kind == Kind.BRANCH and stakes.rules_out(
            unsaved.change, unsaved.since, moment.event.site, not moment.failed
        ):
            return DROP
        advance = self._passing if moment.kind & _PASSING else self.fates.after
        after = advance(unsaved, moment) if self._can_afford(unsaved) else None
        if after and after.at is not unsaved.at and not self._speaks_for_setter(after):
            return DROP
        is_plainly_unsaved = after and after.fate is Fate.IN_MEMORY and not after.remote
        if not is_plainly_unsaved and not has_outlived_buffer(unsaved):
            self.maybe_saved.add((unsaved.change.place, unsaved.at.place))
        if after is None or (after.remote and not self.controller.strict):
            return DROP
        return Stop(after) if after.write else after

    def _can_afford(self, unsaved: Unsaved) -> bool:
        """Once a call has met a change, the fault is that call's, and any one change will do to show it."""
        key = (unsaved.by or (unsaved.change, unsaved.at), unsaved.remote)
        self.moments[key] += 1
        is_fault = unsaved.fate is Fate.REPLACED or not self.is_status
        return self.moments[key] < (self.for_fault if is_fault else self.for_progress)

    def _speaks_for_setter(self, unsaved: Unsaved) -> bool:
        """The last of a setter's changes stands for the others, unless its results may tell them apart."""
        change, call = unsaved.change, unsaved.at
        place = change.site.place if call.call.results else None
        frame, *sort = _sort_of(change)
        if not frame.function.results and frame.holds == self.changing:
            self.spoken_for.add(_sort_of(change))
        key = (call, place, *sort, unsaved.worked, unsaved.remote, unsaved.fate)
        return self.speakers.setdefault(key, change) is change

    def _passing(self, unsaved: Unsaved, moment: Moment) -> Unsaved | None:
        site = moment.event.site
        after = unsaved if moment.deferred else self._move_on(unsaved, site)
        if after is None or after.fate not in (Fate.IN_MEMORY, Fate.IGNORED):
            return after
        saving = self.saving | (0 if self.bearing.has_subresource(unsaved.change.object) else Kind.WRITE)
        if moment.deferred and site.frame.holds & saving:
            return None
        buffer = unsaved.change.object
        if moment.kind != Kind.BRANCH:
            return None if _fails_to_send(site, unsaved, saving) else after
        if finds_no_change(self.controller, site, not moment.failed, buffer, unsaved.since):
            return None
        if not may_guard(site.frame, site.index, moment.failed, saving, buffer):
            return after
        # The way not taken writes.
        return None if guards(site.frame, site.index, moment.failed, saving, buffer) else self._goes_on(after)

    def _move_on(self, unsaved: Unsaved, site: Site) -> Unsaved | None:
        """Notes how far a path has got from its change, and ends it at the horizon."""
        change, at, since, *_ = unsaved
        horizon, is_outermost = self.horizon, site.frame is since.frame
        start = since.index if is_outermost else -1
        requests = horizon.requests(site.frame, start, site.index)
        if (requests > NEAR or _gives_way(unsaved, site.frame)) and not horizon.is_open(change, at, since):
            return None
        if unsaved.fate is not Fate.IN_MEMORY:
            return unsaved
        is_return = type(site.frame.code[site.index]) is Return
        failed = arms.failed_calls(site) if is_return else []
        is_later_turn = bool(failed) and is_outermost and not flows(site.frame, start, site.index)  # of a loop
        has_failed_anew = is_later_turn or any(it > start for it in failed)
        has_asked = is_outermost and requests and not stakes.is_in_error_arm_of(site, since)
        return self._goes_on(unsaved) if unsaved.worked or has_asked or has_failed_anew else unsaved

    def _goes_on(self, unsaved: Unsaved) -> Unsaved:
        """The change is no longer the pass's last word."""
        (change, at, since, *_), horizon = unsaved, self.horizon
        is_at_stake = horizon.is_open(change, at, since) or horizon.has_hazard_near(change.object, since)
        is_remote = unsaved.remote or not (is_at_stake or unsaved.bypassed)
        is_known = unsaved.worked and unsaved.remote == is_remote
        return unsaved if is_known else unsaved._replace(worked=True, remote=is_remote)


def _sort_of(change: Event) -> tuple[Frame, bool, bool]:
    return change.site.frame, bool(arms.errors_at(change.site)), stakes.only_clears(change)


def _share(most: int, among: int) -> int:
    return min(most, max(_AT_LEAST, _IN_ALL // max(among, 1)))


def _fails_to_send(leave: Site, unsaved: Unsaved, saving: int) -> bool:
    """Whether a helper that only writes the buffer, or a patch made from it, gives up because it cannot encode that."""
    frame = leave.frame
    if frame is unsaved.since.frame or frame.holds & Kind.FALLIBLE & ~saving or not frame.holds & saving:
        return False
    if gives_result(frame) and unsaved.since.frame in continued_by(frame):
        return False  # it is the rest of the function that made the change
    if not any(ENCODES.search(it.name) for error in arms.errors_at(leave) for it in arms.makers(leave, error)):
        return False
    writes = (it for site in frame.active if site.index > leave.index for it in events_under(site) if it.kind & saving)
    return any(it.object and (it.object is unsaved.change.object or not it.object.is_buffer) for it in writes)


def _gives_way(unsaved: Unsaved, frame: Frame) -> bool:
    """A later helper's changes to status stand for an earlier one, which spares walking its callees for each."""
    is_later = bool(frame.holds & Kind.STATUS_CHANGE) and frame is not unsaved.since.frame
    may_lose = unsaved.snapshot or frame.holds & Kind.STATUS_WRITE
    return is_later and unsaved.fate is Fate.IN_MEMORY and not may_lose


def has_outlived_buffer(unsaved: Unsaved) -> bool:
    """Whether the closure that made the buffer has returned. When it runs again, it has another one."""
    maker = unsaved.change.object.frame if unsaved.change.object else None
    return maker is not None and maker.outer is not None and all(it.frame is not maker for it in unsaved.since.stack)
