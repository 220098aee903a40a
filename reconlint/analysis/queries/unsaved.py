"""Follows changes to status and finalizers from memory to the API server, and finds those that do not get there.

Each change gets a short walk of its own. It ends at a later change, which then stands for both.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from enum import Enum, auto
from functools import cache, lru_cache
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries import arms, buffers, stakes
from reconlint.analysis.queries.bearing import Bearing
from reconlint.analysis.queries.horizon import NEAR, Horizon
from reconlint.analysis.queries.layout import runs_deferred
from reconlint.analysis.queries.owed import SENDS, Owed, is_gone
from reconlint.analysis.queries.write_guards import guards
from reconlint.analysis.scenario import DELETING, DROP, FINALIZING, LIVE, Ending, Moment, Stop, Watch
from reconlint.analysis.walking.onward import Onward
from reconlint.analysis.walking.walker import Walk
from reconlint.ir.events import Effect, Kind
from reconlint.ir.instructions import Return

_PASSING = Kind.BRANCH | Kind.LEAVE
_WATCHED = SENDS | Kind.READ | Kind.DELETE | Kind.FINALIZER | Kind.COPY | Kind.ESCAPE | Kind.BACK | _PASSING
# How many events a change is followed through. What becomes of it after these is unknown.
_FOR_PROGRESS = 400
_FOR_FAULT = 2500  # for a finalizer, and for all that one call has replaced


class Fate(Enum):
    IN_MEMORY = auto()
    TRIED = auto()  # `by` failed to write it
    IGNORED = auto()  # `by` sent it to an endpoint that does not take it
    REPLACED = auto()  # `by` filled the buffer from the server
    IN_BASE = auto()  # `write` sent the difference from a base, taken at `by`, that has it too


class Unsaved(NamedTuple):
    change: Event
    at: Site  # the change itself, or the call of the setter that holds it
    since: Site  # the change, or the call that led to it, in the outermost function that the path has come back to
    fate: Fate = Fate.IN_MEMORY
    by: Event | None = None
    write: Event | None = None  # the write that should have saved it, but came too late
    snapshot: Event | None = None  # the latest patch base to be copied since the change
    retried: Event | None = None  # the write that had failed before it was replaced
    worked: bool = False  # the pass has gone on to other requests, or met another error
    remote: bool = False  # and nothing shows that the change is at stake, so that any loss is strict

    def meets(self, fate: Fate, by: Event) -> Unsaved:
        return Unsaved(self.change, self.at, self.since, fate, by, worked=True, remote=self.remote)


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
    maybe_saved: set[tuple[Event, Site]] = set()
    found: dict[Hashable, tuple[Ending, bool]] = {}
    for deleting in (False, True) if controller.survey(DELETING) is not controller.survey(LIVE) else (False,):
        tracker = _Tracker(owed, bearing, deleting)
        for ending in tracker.endings():
            found.setdefault((ending.mark, ending.exit, ending.results), (ending, deleting))
        maybe_saved |= tracker.maybe_saved
    return [
        Loss(
            it.mark,
            it,
            deleting,
            maybe_saved.isdisjoint((it.mark.change, at) for at in (it.mark.at, it.mark.change.site)),
        )
        for it, deleting in found.values()
    ]


class _Tracker:
    """The watcher for one kind of change, in one situation."""

    def __init__(self, owed: Owed, bearing: Bearing, deleting: bool) -> None:
        controller = self.controller = owed.controller
        self.owed = owed
        self.bearing = bearing
        self.deleting = deleting
        self.changing, self.saving = owed.changing, owed.saving
        self.maybe_saved: set[tuple[Event, Site]] = set()
        self.moments: Counter[Hashable] = Counter()
        self.speakers: dict[Hashable, Event] = {}
        self.survey = controller.survey(DELETING if deleting else LIVE)
        self.horizon = Horizon(owed, self.survey, deleting)
        self.part = cache(lambda change: buffers.changed_part(controller, change))

    def endings(self) -> Iterator[Ending]:
        """Each way in which a pass can end with a change that is not saved."""
        controller, survey = self.controller, self.survey
        watch = Watch(self.changing | _WATCHED, self.step, self.bearing.concerns)
        onward = Onward(Walk(controller.binder, FINALIZING if self.deleting else LIVE, watch, survey))
        for change in (it for it in reversed(self.owed.changes) if survey.reaches(it.site)):
            for ending in onward.after(change.site, change, arms.errors_at(change.site)):
                mark = ending.mark
                is_lost = isinstance(mark, Unsaved) and mark.fate is not Fate.TRIED
                if is_lost and not is_gone(controller, change, ending, self.deleting):
                    yield ending

    def step(self, unsaved: Unsaved | Event, moment: Moment) -> Unsaved | Stop:
        """Until the change has been made, the mark is its event."""
        if isinstance(unsaved, Event):
            return Unsaved(unsaved, unsaved.site, unsaved.site) if moment.event is unsaved else DROP
        after = self._next(unsaved, moment) if self._can_afford(unsaved) else None
        if after and after.at is not unsaved.at and not self._speaks_for_setter(after):
            return DROP
        if not (after and after.fate is Fate.IN_MEMORY and not after.remote) and not _has_outlived_buffer(unsaved):
            self.maybe_saved.add((unsaved.change, unsaved.at))
        if after is None or (after.remote and not self.controller.strict):
            return DROP
        return Stop(after) if after.write else after

    def _can_afford(self, unsaved: Unsaved) -> bool:
        """Once a call has met a change, the fault is that call's, and any one change will do to show it."""
        key = (unsaved.by or (unsaved.change, unsaved.at), unsaved.remote)
        self.moments[key] += 1
        is_fault = unsaved.fate is Fate.REPLACED or self.changing != Kind.STATUS_CHANGE
        return self.moments[key] < (_FOR_FAULT if is_fault else _FOR_PROGRESS)

    def _speaks_for_setter(self, unsaved: Unsaved) -> bool:
        """The last of a setter's changes stands for the others, unless its results may tell them apart."""
        change, call = unsaved.change, unsaved.at
        place = change.site.place if call.call.results else None
        sort = (call, place, bool(arms.errors_at(change.site)), stakes.only_clears(change), unsaved.worked)
        return self.speakers.setdefault((*sort, unsaved.remote, unsaved.fate), change) is change

    def _next(self, unsaved: Unsaved, moment: Moment) -> Unsaved | None:
        """What becomes of a change at an event. None if it may be saved, or no longer matters."""
        event = moment.event
        if event.kind & _PASSING:
            return self._passing(unsaved, moment)
        if event.kind == Kind.BACK:
            return None if self._is_restored_after(unsaved, event.site) else _come_back(unsaved, event.site)
        if event.kind & self.changing:
            return self._later_change(unsaved, event)
        if event.kind & (Kind.FINALIZER | Kind.DELETE):  # nobody will see the status of an object that is about to go
            is_going = event.kind == Kind.DELETE or (self.deleting and event.kind != Kind.FINALIZER_ADD)
            return None if is_going and not moment.failed else unsaved
        if event.kind == Kind.COPY:
            buffer = unsaved.change.object
            if event.meaning.refreshes:
                return None if self.bearing.same_resource(event.object, buffer) else unsaved
            return unsaved._replace(snapshot=event) if event.detail and event.detail.main is buffer else unsaved
        return self._request(unsaved, moment)

    def _passing(self, unsaved: Unsaved, moment: Moment) -> Unsaved | None:
        site = moment.event.site
        after = unsaved if moment.deferred else self._move_on(unsaved, site)
        if after is None or after.fate not in (Fate.IN_MEMORY, Fate.IGNORED):
            return after
        saving = self.saving | (0 if self.bearing.has_subresource(unsaved.change.object) else Kind.WRITE)
        if moment.deferred and site.frame.holds & saving:
            return None
        return None if moment.kind == Kind.BRANCH and guards(site.frame, site.index, moment.failed, saving) else after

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
        has_failed_anew = (
            type(site.frame.code[site.index]) is Return and max(arms.failed_calls(site), default=-1) > start
        )
        has_asked = is_outermost and requests and not stakes.is_in_error_arm_of(site, since)
        if not (unsaved.worked or has_asked or has_failed_anew):
            return unsaved
        is_at_stake = horizon.is_open(change, at, since) or horizon.has_hazard_near(change.object, since)
        return unsaved._replace(worked=True, remote=unsaved.remote or not is_at_stake)

    def _later_change(self, unsaved: Unsaved, change: Event) -> Unsaved | None:
        earlier = unsaved.change.object
        if change is unsaved.change and unsaved.since is change.site and unsaved.fate is Fate.IN_MEMORY:
            return unsaved  # the next turn of a loop
        if not self.bearing.same_resource(change.object, earlier):
            return unsaved
        is_lost = change.kind == Kind.STATUS_CHANGE and unsaved.fate is Fate.REPLACED and not unsaved.retried
        return unsaved if is_lost and not self._redoes(change, unsaved.change) else None

    def _redoes(self, change: Event, lost: Event) -> bool:
        """Whether a change restores the lost one, or would have superseded it anyway."""
        (field, condition), (lost_field, lost_condition) = self.part(change), self.part(lost)
        if not field or not lost_field:
            return True
        return field == lost_field and (condition == lost_condition or not condition or not lost_condition)

    def _request(self, unsaved: Unsaved, moment: Moment) -> Unsaved | None:
        event, buffer, fate, saving = moment.event, unsaved.change.object, unsaved.fate, self.saving
        if not self.bearing.may_hold(event, buffer) and not (
            moment.failed and self.bearing.same_resource(event.object, buffer)
        ):
            return unsaved
        if moment.failed:
            is_its_write = event.kind == saving == Kind.STATUS_WRITE and fate is not Fate.REPLACED
            may_reread = is_its_write and event.site.frame.holds & Kind.READ
            return unsaved.meets(Fate.TRIED, event) if may_reread else None
        if event.kind == Kind.ESCAPE:
            return None
        if event.kind == Kind.READ:
            return self._replace(unsaved, event) if event.object is buffer and event.meaning.refreshes else unsaved
        if event.meaning.kind & saving or event.kind == saving:
            if saving == Kind.WRITE and moment.deferred and unsaved.by and not runs_deferred(unsaved.by.site):
                return None
            return self._save(unsaved, event)
        if event.object is not buffer or event.meaning.guessed or self.controller.python:
            return unsaved if saving == Kind.WRITE and event.kind == Kind.STATUS_WRITE else None
        if not self.bearing.has_subresource(buffer) or (saving == Kind.WRITE and event.kind == Kind.CREATE):
            return None
        if event.meaning.refreshes or buffers.rebinds(event):
            return self._replace(unsaved, event)
        return unsaved.meets(Fate.IGNORED, event) if fate is Fate.IN_MEMORY else unsaved

    def _replace(self, unsaved: Unsaved, event: Event) -> Unsaved | None:
        if unsaved.fate is Fate.REPLACED:
            return unsaved
        if buffers.runs_again(unsaved.at, event) or buffers.may_be_restored(
            self.controller, unsaved.change, event.site
        ):
            return None
        return unsaved.meets(Fate.REPLACED, event)._replace(retried=unsaved.by if unsaved.fate is Fate.TRIED else None)

    def _is_restored_after(self, unsaved: Unsaved, call: Site) -> bool:
        by = unsaved.by if unsaved.fate is Fate.REPLACED else None
        is_its_helper = by is not None and bool(call.holds & by.kind) and not call.holds & self.saving
        return is_its_helper and buffers.may_be_restored(self.controller, unsaved.change, call)

    def _save(self, unsaved: Unsaved, write: Event) -> Unsaved | None:
        if write.object is not unsaved.change.object or write.meaning.guessed:
            return None
        base = self.owed.base(write)
        if unsaved.fate is Fate.REPLACED:
            is_spelled_out = write.detail is not None and base is None
            is_other_write = unsaved.retried and unsaved.retried.site is not write.site
            is_rerun = unsaved.by and buffers.is_nearer(write.site, unsaved.at, unsaved.by.site)
            return None if is_spelled_out or is_other_write or is_rerun else unsaved._replace(write=write)
        is_in_base = unsaved.snapshot and unsaved.snapshot.object is base
        copy = unsaved.snapshot.site if unsaved.snapshot and is_in_base else buffers.late_base(write, unsaved.at)
        if copy and unsaved.fate is Fate.IN_MEMORY:
            return unsaved.meets(Fate.IN_BASE, copy.passing(Kind.COPY))._replace(write=write)
        return None


def _come_back(unsaved: Unsaved, call: Site) -> Unsaved | None:
    """What becomes of a change when a helper returns."""
    targets = call.targets or ()
    failed = unsaved.by if unsaved.fate is Fate.TRIED else unsaved.retried
    if failed and failed.site.frame in targets:
        is_set_again = any(it.frame in targets for it in unsaved.at.stack)
        is_repeated = unsaved.retried and call.meaning.effect is Effect.RETRIES and not is_set_again
        return unsaved._replace(write=failed) if is_repeated else None
    if unsaved.since.frame not in targets:
        return unsaved
    if any(it.kind & (SENDS | Kind.ESCAPE) for it in call.events):  # such as the call that runs a mutate function
        return None
    is_its_call = unsaved.at is unsaved.since and not call.callback and buffers.is_setter(unsaved.at.frame)
    return unsaved._replace(at=call if is_its_call else unsaved.at, since=call)


def _gives_way(unsaved: Unsaved, frame: Frame) -> bool:
    """A later helper's changes to status stand for an earlier one, which spares walking its callees for each."""
    is_later = bool(frame.holds & Kind.STATUS_CHANGE) and frame is not unsaved.since.frame
    may_lose = unsaved.snapshot or frame.holds & Kind.STATUS_WRITE
    return is_later and unsaved.fate is Fate.IN_MEMORY and not may_lose


def _has_outlived_buffer(unsaved: Unsaved) -> bool:
    """Whether the closure that made the buffer has returned. When it runs again, it has another one."""
    maker = unsaved.change.object.frame if unsaved.change.object else None
    return maker is not None and maker.outer is not None and all(it.frame is not maker for it in unsaved.since.stack)
