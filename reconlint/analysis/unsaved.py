"""Follows changes to status and finalizers from memory to the API server, and finds those that do not get there.

A path remembers only its latest change of each sort. That keeps paths few, and errs towards silence.
"""

from __future__ import annotations

from enum import Enum, auto
from functools import cache, lru_cache
from typing import NamedTuple

from reconlint.analysis import buffers
from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.roots import Framework
from reconlint.analysis.scenario import DELETING, FINALIZING, LIVE, Ending, Moment, Watch
from reconlint.analysis.values import Role, Value, is_api_type, same_type
from reconlint.ir.events import Kind

_WRITES = Kind.WRITE | Kind.STATUS_WRITE | Kind.CREATE
_CHANGES = Kind.STATUS_CHANGE | Kind.FINALIZER
_WATCHED = _CHANGES | _WRITES | Kind.READ | Kind.COPY | Kind.ESCAPE | Kind.BRANCH | Kind.LEAVE | Kind.BACK


class Fate(Enum):
    IN_MEMORY = auto()
    EXCUSED = auto()  # the code has weighed whether to write it, or may do so in a defer
    TRIED = auto()  # `by` failed to write it
    IGNORED = auto()  # `by` sent it to an endpoint that does not take it
    REPLACED = auto()  # `by` filled the buffer from the server
    IN_BASE = auto()  # `write` sent the difference from a copy, made at `by`, that has it too
    MOOT = auto()  # the object is about to go


class Unsaved(NamedTuple):
    change: Event
    at: Site  # the change itself, or the call of the setter that holds it
    fate: Fate = Fate.IN_MEMORY
    by: Event | None = None
    write: Event | None = None  # the write that should have saved it, but came too late
    snapshot: Event | None = None  # the latest patch base to be copied since the change
    retried: Event | None = None  # the write that had failed before it was replaced


class Mark(NamedTuple):
    status: Unsaved | None = None
    finalizer: Unsaved | None = None


class Loss(NamedTuple):
    unsaved: Unsaved
    ending: Ending
    deleting: bool
    always: bool  # no other way on from the change may save it


class Losses(NamedTuple):
    status: list[Loss]
    finalizer: list[Loss]


@lru_cache(maxsize=1)
def losses(controller: Controller) -> Losses:
    """Each way in which a pass can end with a change that is not saved."""
    found = Losses([], [])
    tracker = _Tracker(controller)
    if not tracker.changes:
        return found
    watch = Watch(_WATCHED, tracker.step, cache(tracker.concerns), Mark())
    endings = []
    for situation, walked in ((LIVE, LIVE), (DELETING, FINALIZING)):
        tracker.deleting = situation is DELETING
        if tracker.deleting and controller.survey(DELETING) is controller.survey(LIVE):
            continue
        if any(controller.reaches(it.site, situation) for it in tracker.changes):
            endings += [(it, tracker.deleting) for it in controller.follow(walked, watch)]
    for ending, deleting in endings:
        for unsaved, into in zip(ending.mark, found, strict=True):
            if unsaved and unsaved.fate not in (Fate.EXCUSED, Fate.TRIED, Fate.MOOT):
                into.append(Loss(unsaved, ending, deleting, (unsaved.change, unsaved.at) not in tracker.saved))
    return found


def _lift(unsaved: Unsaved, call: Site) -> Unsaved:
    frame = unsaved.at.frame
    is_its_call = frame in (call.targets or ()) and not call.callback and buffers.is_setter(frame)
    return unsaved._replace(at=call) if is_its_call else unsaved


class _Tracker:
    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        self.deleting = False
        self.saved: set[tuple[Event, Site]] = set()  # the changes that some path saves, or may
        self.writes = controller.events(_WRITES)
        self.written = {it for write in self.writes for it in buffers.lineage(write.object)}
        self.changes = {it for it in controller.events(_CHANGES) if self._is_tracked(it)}
        self.buffers = {it.object for it in self.changes if it.object}
        self.bases = {it: buffers.patch_base(controller, it) for it in self.writes} if self.changes else {}
        self.copied_into = {it.object for it in controller.events(Kind.COPY)}
        self.guards = cache(buffers.guards)
        self.part = cache(lambda change: buffers.changed_part(controller, change))
        self.has_subresource = cache(lambda buffer: buffers.has_status_subresource(controller, buffer))
        self.may_hold = cache(self._may_hold)

    def concerns(self, event: Event) -> bool:
        if event.kind & _CHANGES:
            return event in self.changes or self.controller.is_own(event.object)
        if event.kind == Kind.READ:
            return not event.external and any(self._same_resource(event.object, it) for it in self.buffers)
        if event.kind == Kind.COPY:
            return event.meaning.refreshes or event.object in self.bases.values()
        if event.kind == Kind.CREATE:
            return event.object in self.buffers
        return any(self.may_hold(event, it) or self._same_resource(event.object, it) for it in self.buffers)

    def step(self, mark: Mark, moment: Moment) -> Mark:
        event = moment.event
        status, finalizer = mark
        if event.kind == Kind.BACK:
            return Mark(status and _lift(status, event.site), finalizer and _lift(finalizer, event.site))
        if status and event.kind & _CHANGES:
            self.saved.add((status.change, status.at))
        if event.kind == Kind.STATUS_CHANGE:
            return Mark(self._change(status, event), finalizer)
        if event.kind & Kind.FINALIZER:
            if self.deleting and event.kind != Kind.FINALIZER_ADD and self.controller.is_own(event.object):
                status = Unsaved(event, event.site, Fate.MOOT)
            return Mark(status, self._change(finalizer, event))
        if not status and not finalizer:
            return mark
        after = status and self._after(status, moment, Kind.STATUS_WRITE)
        if status and (not after or after.fate is not Fate.IN_MEMORY):
            self.saved.add((status.change, status.at))
        return Mark(after, finalizer and self._after(finalizer, moment, Kind.WRITE))

    def _is_tracked(self, change: Event) -> bool:
        buffer, controller = change.object, self.controller
        if buffer is None or change.meaning.saved or buffer.original.role is Role.PATCH:
            return False
        if change.kind & Kind.FINALIZER and buffers.has_unread_finalizers(buffer):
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
        if before and is_status:
            if before.fate is Fate.MOOT or before.write:
                return before
            if before.fate is Fate.REPLACED and not before.retried and not self._redoes(change, before.change):
                return before
        earlier = before.change.object if before else None
        is_unrelated = earlier and not self._same_resource(change.object, earlier)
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

    def _after(self, unsaved: Unsaved, moment: Moment, saving: int) -> Unsaved | None:
        """What becomes of a change at an event. `saving` is the kind of write that takes it."""
        event, buffer, fate = moment.event, unsaved.change.object, unsaved.fate
        if fate is Fate.MOOT or unsaved.write:
            return unsaved
        if event.kind & (Kind.BRANCH | Kind.LEAVE):
            if fate not in (Fate.IN_MEMORY, Fate.IGNORED):
                return unsaved
            may_write = moment.deferred and event.site.frame.holds & saving
            declines = event.kind == Kind.BRANCH and self.guards(event.site, moment.failed, saving)
            return unsaved._replace(fate=Fate.EXCUSED) if may_write or declines else unsaved
        if event.kind == Kind.COPY:
            if event.meaning.refreshes:
                return None if self._same_resource(event.object, buffer) else unsaved
            return unsaved._replace(snapshot=event) if event.detail and event.detail.main is buffer else unsaved
        if not self.may_hold(event, buffer) and not (moment.failed and self._same_resource(event.object, buffer)):
            return unsaved
        if moment.failed:
            is_its_write = event.kind == saving == Kind.STATUS_WRITE and fate is not Fate.REPLACED
            return Unsaved(unsaved.change, unsaved.at, Fate.TRIED, event) if is_its_write else None
        if event.kind == Kind.ESCAPE:
            return None
        if event.kind == Kind.READ:
            return self._replace(unsaved, event) if event.object is buffer and event.meaning.refreshes else unsaved
        if event.meaning.kind & saving or event.kind == saving:
            if saving == Kind.WRITE and moment.deferred and unsaved.by and not buffers.is_deferred(unsaved.by.site):
                return None
            return self._save(unsaved, event)
        if event.object is not buffer or event.meaning.guessed or self.controller.python:
            return unsaved if saving == Kind.WRITE and event.kind == Kind.STATUS_WRITE else None
        if not self.has_subresource(buffer) or (saving == Kind.WRITE and event.kind == Kind.CREATE):
            return None
        if event.meaning.refreshes or buffers.rebinds(event):
            return self._replace(unsaved, event)
        return unsaved._replace(fate=Fate.IGNORED, by=event) if fate is Fate.IN_MEMORY else unsaved

    def _replace(self, unsaved: Unsaved, event: Event) -> Unsaved | None:
        if unsaved.fate is Fate.REPLACED:
            return unsaved
        if unsaved.fate is Fate.EXCUSED:
            return None
        failed = unsaved.by if unsaved.fate is Fate.TRIED else None
        return Unsaved(unsaved.change, unsaved.at, Fate.REPLACED, event, retried=failed)

    def _save(self, unsaved: Unsaved, write: Event) -> Unsaved | None:
        if write.object is not unsaved.change.object or write.meaning.guessed:
            return None
        base = self.bases.get(write)
        if unsaved.fate is Fate.REPLACED:
            is_spelled_out = write.detail is not None and base is None
            is_other_write = unsaved.retried and unsaved.retried.site is not write.site
            return None if is_spelled_out or is_other_write else unsaved._replace(write=write)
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
            return (is_filled or is_indirect) and self._same_resource(other, buffer)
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
