"""Follows changes to status and finalizers from memory to the API server, and finds those that do not get there.

A path remembers only its latest change. That keeps paths few, and errs towards silence.
"""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum, auto
from functools import cache, lru_cache
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries import buffers
from reconlint.analysis.queries.layout import runs_deferred
from reconlint.analysis.queries.stakes import is_lazy_default
from reconlint.analysis.queries.write_guards import guards
from reconlint.analysis.roots import Framework
from reconlint.analysis.scenario import DELETING, DROP, FINALIZING, LIVE, Ending, Moment, Stop, Watch
from reconlint.analysis.values import Role, Value, is_api_type, same_type
from reconlint.ir.events import Effect, Kind

_WRITES = buffers.WRITES | Kind.CREATE
_FEW_GUESSES = 3  # with more implementations, which of them run and in what order is anyone's guess
_PASSING = Kind.BRANCH | Kind.LEAVE | Kind.BACK


class Fate(Enum):
    IN_MEMORY = auto()
    TRIED = auto()  # `by` failed to write it
    IGNORED = auto()  # `by` sent it to an endpoint that does not take it
    REPLACED = auto()  # `by` filled the buffer from the server
    IN_BASE = auto()  # `write` sent the difference from a base, taken at `by`, that has it too


class Unsaved(NamedTuple):
    change: Event
    at: Site  # the change itself, or the call of the setter that holds it
    fate: Fate = Fate.IN_MEMORY
    by: Event | None = None
    write: Event | None = None  # the write that should have saved it, but came too late
    snapshot: Event | None = None  # the latest patch base to be copied since the change
    retried: Event | None = None  # the write that had failed before it was replaced
    fresh: bool = True  # no branch has been passed since


class Loss(NamedTuple):
    unsaved: Unsaved
    ending: Ending
    deleting: bool  # it is lost in this way only while the object is being deleted
    always: bool  # no other way on from the change may save it


@lru_cache(maxsize=1)
def lost_status(controller: Controller) -> list[Loss]:
    return _Tracker(controller, Kind.STATUS_CHANGE, Kind.STATUS_WRITE).losses()


def lost_finalizers(controller: Controller) -> list[Loss]:
    return _Tracker(controller, Kind.FINALIZER, Kind.WRITE).losses()


def _come_back(unsaved: Unsaved, call: Site) -> Unsaved | None:
    """What becomes of a change when a helper returns."""
    targets = call.targets or ()
    failed = unsaved.by if unsaved.fate is Fate.TRIED else unsaved.retried
    if failed and failed.site.frame in targets:
        is_set_again = any(it.frame in targets for it in unsaved.at.stack)
        is_repeated = unsaved.retried and call.meaning.effect is Effect.RETRIES and not is_set_again
        return unsaved._replace(write=failed) if is_repeated else None
    is_its_call = unsaved.at.frame in targets and not call.callback and buffers.is_setter(unsaved.at.frame)
    return unsaved._replace(at=call) if is_its_call else unsaved


class _Tracker:
    """The watcher for one kind of change. `saving` is the kind of write that takes it."""

    def __init__(self, controller: Controller, changing: int, saving: int) -> None:
        self.controller = controller
        self.changing = changing
        self.saving = saving
        self.deleting = False
        self.maybe_saved: set[tuple[Event, Site]] = set()
        self.writes = controller.events(_WRITES)
        self.written = {it for write in self.writes for it in buffers.lineage(write.object)}
        self.copied_into = {it.object for it in controller.events(Kind.COPY)}
        self.base = cache(lambda write: buffers.patch_base(controller, write))
        self.guards = cache(guards)
        self.around = cache(lambda site: {it.frame for it in site.stack})
        self.part = cache(lambda change: buffers.changed_part(controller, change))
        self.has_subresource = cache(lambda buffer: buffers.has_status_subresource(controller, buffer))
        self.may_hold = cache(self._may_hold)
        self.same_resource = cache(self._same_resource)
        self.is_exposed = cache(self._is_exposed)
        self.changes = {it for it in controller.events(changing) if self._is_tracked(it) and not self._is_safe(it)}
        self.buffers = {it.object for it in self.changes if it.object}

    def losses(self) -> list[Loss]:
        """Each way in which a pass can end with a change that is not saved."""
        controller = self.controller
        kinds = self.changing | Kind.FINALIZER | _WRITES | Kind.READ | Kind.DELETE | Kind.COPY | Kind.ESCAPE | _PASSING
        watch = Watch(kinds, self.step, cache(self.concerns), sort=self.sort)
        found: dict[Hashable, tuple[Ending, bool]] = {}
        for situation, walked in ((LIVE, LIVE), (DELETING, FINALIZING)):
            self.deleting = situation is DELETING
            if not any(controller.reaches(it.site, situation) for it in self.changes):
                continue
            if self.deleting and controller.survey(DELETING) is controller.survey(LIVE):
                continue
            for ending in controller.follow(walked, watch):
                if ending.mark and ending.mark.fate is not Fate.TRIED:
                    found.setdefault((ending.mark, ending.exit, ending.results), (ending, self.deleting))
        return [Loss(it.mark, it, deleting, self._is_never_saved(it.mark)) for it, deleting in found.values()]

    def concerns(self, event: Event) -> bool:
        if event.kind == Kind.DELETE:
            return self.changing == Kind.STATUS_CHANGE and not event.external and self.controller.is_own(event.object)
        if event.kind & Kind.FINALIZER and self.controller.is_own(event.object):
            return True
        if event.kind & (Kind.STATUS_CHANGE | Kind.FINALIZER | Kind.READ):
            is_followed = event.kind & (self.changing | Kind.READ) and not event.external
            return bool(is_followed) and any(self.same_resource(event.object, it) for it in self.buffers)
        if event.kind == Kind.COPY:
            is_of_one = event.detail is not None and event.detail.main in self.buffers
            return event.meaning.refreshes or (is_of_one and event.object in map(self.base, self.writes))
        if event.kind == Kind.CREATE:
            return event.object in self.buffers
        if event.kind == Kind.WRITE != self.saving and not (event.meaning.guessed or self.controller.python):
            return any(event.object is it or not self.has_subresource(it) for it in self.buffers)
        return any(self.may_hold(event, it) or self.same_resource(event.object, it) for it in self.buffers)

    def sort(self, unsaved: Unsaved | None) -> Hashable:
        """Where paths crowd, one older change stands for the others, so what becomes of those is unknown."""
        if unsaved is None or (unsaved.fresh and unsaved.fate is Fate.IN_MEMORY):
            return unsaved
        self.maybe_saved.add((unsaved.change, unsaved.at))
        return unsaved.fate

    def step(self, unsaved: Unsaved | None, moment: Moment) -> Unsaved | Stop | None:
        event, is_going = moment.event, False
        if event.kind & self.changing:
            after = self._change(unsaved, event)
        elif event.kind & (Kind.FINALIZER | Kind.DELETE):
            is_released = self.deleting and event.kind != Kind.FINALIZER_ADD
            is_going = not moment.failed and (is_released or event.kind == Kind.DELETE)
            after = None if is_going else unsaved
        elif unsaved is None:
            return None
        elif event.kind == Kind.BACK:
            after = _come_back(unsaved, event.site)
        else:
            after = self._after(unsaved, moment)
        if unsaved and not (after and after.fate is Fate.IN_MEMORY and after.change is unsaved.change):
            self.maybe_saved.add((unsaved.change, unsaved.at))
        if is_going:
            return DROP  # nobody will see the status of an object that is about to go
        return Stop(after) if after and after.write else after

    def _is_never_saved(self, unsaved: Unsaved) -> bool:
        change = unsaved.change
        return self.maybe_saved.isdisjoint({(change, unsaved.at), (change, change.site)})

    def _is_safe(self, change: Event) -> bool:
        """Most changes are plainly saved, and need no walk."""
        following = buffers.next_write(change)
        if following and following.kind == self.saving == Kind.WRITE and not following.detail:
            return True
        if self.is_exposed(change.object):
            return False
        if change.object and not change.object.is_buffer:  # one that was built here is not owed a write
            return not any(it.object is change.object and not it.meaning.kind & self.saving for it in self.writes)
        return buffers.has_deferred(change.site, self.saving) or bool(following and following.kind == self.saving)

    def _is_exposed(self, buffer: Value) -> bool:
        """Whether anything could take a change away from a buffer that is then written."""
        for event in self.controller.events(_WRITES | Kind.READ):
            if event.object is not buffer or event is self.controller.first_read:
                continue
            if not event.meaning.kind & self.saving:
                if event.meaning.refreshes or buffers.rebinds(event):
                    return True
            elif self.base(event):
                return True
        return False

    def _is_tracked(self, change: Event) -> bool:
        buffer, controller = change.object, self.controller
        if buffer is None or change.meaning.saved or buffer.original.role is Role.PATCH:
            return False
        if any(it.guessed and len(it.callees) > _FEW_GUESSES for it in change.site.stack):
            return False
        if change.kind & Kind.FINALIZER and buffers.has_unread_finalizers(buffer):
            return False
        if change.kind == Kind.STATUS_CHANGE and is_lazy_default(controller, change):
            return False
        if buffer.role is Role.VIEW:
            return buffers.depth_in_view(change) > 1
        if any(it.kind & _WRITES for it in change.site.events):
            return False
        is_own = buffer.is_buffer and controller.is_own(buffer)
        if is_own and controller.framework is Framework.KNATIVE:
            return False
        if buffer in self.written:
            return not controller.python or buffer.is_buffer
        if controller.is_open:
            return False
        # Status is often set on a copy, or on another object, only to be compared or shown.
        return (is_own and not buffer.source) if change.kind == Kind.STATUS_CHANGE else buffer.is_buffer

    def _change(self, before: Unsaved | None, change: Event) -> Unsaved | None:
        is_status = change.kind == Kind.STATUS_CHANGE
        is_lost = before and is_status and before.fate is Fate.REPLACED and not before.retried
        if before and is_lost and not self._redoes(change, before.change):
            return before
        earlier = before.change.object if before else None
        is_unrelated = earlier and not self.same_resource(change.object, earlier)
        if is_unrelated and (change not in self.changes or self.controller.is_own(earlier)):
            return before
        # Status that comes from another buffer is new only if it was new there.
        sources = [it.detail for it in change.site.events if it.kind == Kind.COPY]
        if sources and not (before and before.fate is Fate.IN_MEMORY and earlier in sources):
            return None
        # A change to a buffer that is not followed may well carry the earlier one over.
        return Unsaved(change, change.site) if change in self.changes else None

    def _redoes(self, change: Event, lost: Event) -> bool:
        """Whether a change restores the lost one, or would have superseded it anyway."""
        (field, condition), (lost_field, lost_condition) = self.part(change), self.part(lost)
        if not field or not lost_field:
            return True
        return field == lost_field and (condition == lost_condition or not condition or not lost_condition)

    def _after(self, unsaved: Unsaved, moment: Moment) -> Unsaved | None:
        """What becomes of a change at an event."""
        event, buffer, fate, saving = moment.event, unsaved.change.object, unsaved.fate, self.saving
        if event.kind & _PASSING:
            if fate not in (Fate.IN_MEMORY, Fate.IGNORED):
                return unsaved
            is_branch = event.kind == Kind.BRANCH
            if is_branch and self._gives_way(unsaved, event.site.frame):
                return None
            saving |= 0 if self.has_subresource(buffer) else Kind.WRITE
            may_write = moment.deferred and event.site.frame.holds & saving
            if may_write or (is_branch and self.guards(event.site, moment.failed, saving)):
                return None
            return unsaved._replace(fresh=False) if is_branch and unsaved.fresh else unsaved
        if event.kind == Kind.COPY:
            if event.meaning.refreshes:
                return None if self.same_resource(event.object, buffer) else unsaved
            return unsaved._replace(snapshot=event) if event.detail and event.detail.main is buffer else unsaved
        if not self.may_hold(event, buffer) and not (moment.failed and self.same_resource(event.object, buffer)):
            return unsaved
        if moment.failed:
            is_its_write = event.kind == saving == Kind.STATUS_WRITE and fate is not Fate.REPLACED
            may_reread = is_its_write and event.site.frame.holds & Kind.READ
            return Unsaved(unsaved.change, unsaved.at, Fate.TRIED, event) if may_reread else None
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
        if not self.has_subresource(buffer) or (saving == Kind.WRITE and event.kind == Kind.CREATE):
            return None
        if event.meaning.refreshes or buffers.rebinds(event):
            return self._replace(unsaved, event)
        return unsaved._replace(fate=Fate.IGNORED, by=event) if fate is Fate.IN_MEMORY else unsaved

    def _gives_way(self, unsaved: Unsaved, frame: Frame) -> bool:
        """A later helper's changes to status stand for an earlier one, which spares walking its callees for each."""
        is_later = bool(frame.holds & self.changing & Kind.STATUS_CHANGE) and frame not in self.around(unsaved.at)
        may_be_in_base = unsaved.snapshot or (frame.holds & Kind.COPY and frame.holds & Kind.STATUS_WRITE)
        return is_later and unsaved.fate is Fate.IN_MEMORY and not may_be_in_base and not self.controller.strict

    def _replace(self, unsaved: Unsaved, event: Event) -> Unsaved | None:
        if unsaved.fate is Fate.REPLACED:
            return unsaved
        if buffers.runs_again(unsaved.at, event) or buffers.may_be_restored(self.controller, event):
            return None
        failed = unsaved.by if unsaved.fate is Fate.TRIED else None
        return Unsaved(unsaved.change, unsaved.at, Fate.REPLACED, event, retried=failed)

    def _save(self, unsaved: Unsaved, write: Event) -> Unsaved | None:
        if write.object is not unsaved.change.object or write.meaning.guessed:
            return None
        base = self.base(write)
        if unsaved.fate is Fate.REPLACED:
            is_spelled_out = write.detail is not None and base is None
            is_other_write = unsaved.retried and unsaved.retried.site is not write.site
            is_rerun = unsaved.by and buffers.is_nearer(write.site, unsaved.at, unsaved.by.site)
            return None if is_spelled_out or is_other_write or is_rerun else unsaved._replace(write=write)
        is_in_base = unsaved.snapshot and unsaved.snapshot.object is base
        copy = unsaved.snapshot.site if unsaved.snapshot and is_in_base else buffers.late_base(write, unsaved.at)
        if copy and unsaved.fate is Fate.IN_MEMORY:
            return Unsaved(unsaved.change, unsaved.at, Fate.IN_BASE, copy.passing(Kind.COPY), write)
        return None

    def _may_hold(self, event: Event, buffer: Value) -> bool:
        """Whether what an event acts on can have the buffer's changes. What cannot be told apart from it can."""
        other, values = event.object, self.controller.values
        if event.external:
            return event.site.is_call and any(it.original is buffer.original for it in values.arguments(event.site))
        if other is None or other.original is buffer.original:
            return True
        if other.is_buffer and buffer.is_buffer:
            is_filled = buffers.has_unread_finalizers(other) or other in self.copied_into
            is_indirect = self.controller.python or event.detail is not None or event.kind == Kind.ESCAPE
            return (is_filled or is_indirect) and self.same_resource(other, buffer)
        of, kind = values.type_of(other), values.type_of(buffer)
        is_other_kind = of and kind and of.name != kind.name and is_api_type(of) and is_api_type(kind)
        return not (of and is_other_kind and not buffers.stands_for_any_kind(of))

    def _same_resource(self, one: Value | None, other: Value | None) -> bool:
        if one is None or other is None:
            return False
        controller = self.controller
        if one.original is other.original or (controller.is_own(one) and controller.is_own(other)):
            return True
        is_either_own = controller.is_own(one) or controller.is_own(other)
        return not is_either_own and same_type(controller.values.type_of(one), controller.values.type_of(other))
