"""Picks the changes to status or finalizers that are owed a write, and are not plainly given one."""

from __future__ import annotations

from functools import cache, lru_cache

from reconlint.analysis.frames import Event, Frame
from reconlint.analysis.queries import arms, buffers
from reconlint.analysis.queries.call_trees import events_under
from reconlint.analysis.queries.guards import Guard, enclosing
from reconlint.analysis.queries.layout import flows
from reconlint.analysis.queries.saving.excused import cannot_be_written
from reconlint.analysis.queries.saving.stakes import is_lazy_default
from reconlint.analysis.queries.saving.views import depth_in_view, has_real_views
from reconlint.analysis.roots import Framework
from reconlint.analysis.scenario import Ending
from reconlint.analysis.values import Role, Value, same_type
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Var

SENDS = Kind.ANY_WRITE | Kind.CREATE
_FEW_GUESSES = 3  # with more implementations, which of them run and in what order is anyone's guess


class Owed:
    """`changing` is the kind of change, and `saving` the kind of write that takes it."""

    def __init__(self, controller: Controller, changing: int, saving: int) -> None:
        self.controller = controller
        self.changing = changing
        self.saving = saving
        self.writes = controller.events(SENDS)
        self.base = cache(lambda write: buffers.patch_base(controller, write))
        self.hazards = cache(self._hazards)
        self._written = {it for write in self.writes for it in buffers.lineage(write.object)}
        self._is_followed = cache(self._is_worth_following)
        owed = filter(self._is_owed, controller.events(changing))
        self.changes = [it for it in owed if not self._is_safe(it) and not cannot_be_written(it, it.site, saving)]

    def _hazards(self, buffer: Value) -> list[Event]:
        """The calls that could take a change away from a buffer: they replace it, or send only a difference."""
        return [
            it
            for it in self.controller.events(SENDS | Kind.READ)
            if it.object is buffer and it is not self.controller.first_read
            if (self.base(it) if it.meaning.kind & self.saving else it.meaning.refreshes or buffers.rebinds(it))
        ]

    def _is_owed(self, change: Event) -> bool:
        buffer = change.object
        if buffer is None or change.meaning.saved or buffer.original.role is Role.PATCH:
            return False
        if buffer.role is Role.VIEW:
            return depth_in_view(change) > 1 and has_real_views(self.controller)
        if not self._is_followed(buffer) or any(it.kind & SENDS for it in change.site.events):
            return False
        if any(it.guessed and len(it.callees) > _FEW_GUESSES for it in change.site.stack):
            return False
        if any(it.kind == Kind.COPY for it in change.site.events):  # from another buffer, and mostly to catch up
            return buffers.next_write(change) is not None and not self._is_carried_over(change, buffer)
        if change.kind == Kind.STATUS_CHANGE:
            return not (is_lazy_default(self.controller, change) or _records_metrics(change))
        # `if AddFinalizer(obj.DeepCopy(), name)` only asks.
        return not (buffer.source and buffer not in self._written and change.site.is_call and change.site.call.results)

    def _is_carried_over(self, change: Event, buffer: Value) -> bool:
        """Whether an object that was built here is given the status of a stored one of its kind."""
        type_of = self.controller.values.type_of
        sources = (it.detail for it in change.site.events if it.kind == Kind.COPY and it.detail)
        return not buffer.is_buffer and any(same_type(type_of(it), type_of(buffer)) for it in sources)

    def _is_worth_following(self, buffer: Value) -> bool:
        controller, is_status = self.controller, self.saving == Kind.STATUS_WRITE
        is_own = buffer.is_buffer and controller.is_own(buffer)
        if is_own and controller.framework is Framework.KNATIVE:
            return False
        if not is_status and buffers.has_unread_finalizers(buffer):
            return False
        if buffer in self._written:
            return not controller.python or buffer.is_buffer
        if controller.is_open:
            return False
        # Status is often set on a copy, or on another object, only to be compared or shown.
        return (is_own and not buffer.source) if is_status else buffer.is_buffer

    def _is_safe(self, change: Event) -> bool:
        following = buffers.next_write(change)
        if following and following.kind == self.saving and not following.detail:
            return True
        if self.hazards(change.object):
            return False
        if change.object and not change.object.is_buffer:  # one that was built here is not owed a write
            return not any(it.object is change.object and not it.meaning.kind & self.saving for it in self.writes)
        return buffers.has_deferred(change.site, self.saving) or bool(following and following.kind == self.saving)


def _records_metrics(change: Event) -> bool:
    """Such a call is often named like a setter."""
    return change.meaning.guessed and not {"metric", "metrics"}.isdisjoint(change.site.words)


def is_gone(controller: Controller, change: Event, ending: Ending, deleting: bool) -> bool:
    """Whether the changed object was not found, or the pass has already deleted it or let it go."""
    is_own_status = controller.is_own(change.object) and change.kind == Kind.STATUS_CHANGE
    for site in (change.site, *(it.site for it in ending.steps(Kind.BACK))):
        if any(_found_missing(controller, it) is change.object for it in enclosing(site)):
            return True
        for at in _releases(controller, site.frame, deleting) if is_own_status else ():
            if flows(site.frame, at + 1, site.index) and max(arms.failed_calls(site), default=-1) < at:
                return True
    return False


@lru_cache(maxsize=16)
def _releases(controller: Controller, frame: Frame, deleting: bool) -> list[int]:
    """Where a function deletes the own object, or lets a deleting one go."""
    going = Kind.DELETE | (Kind.REMOVAL if deleting else 0)
    calls = (it for it in frame.active if it.holds & going)
    events = ((call.index, it) for call in calls for it in (events_under(call) if deleting else call.events))
    return [at for at, it in events if it.kind & going and not it.external and controller.is_own(it.object)]


def _found_missing(controller: Controller, guard: Guard) -> Value | None:
    """The buffer whose read gave NotFound, if this answer at a branch says so."""
    is_answer = guard.holds and isinstance(guard.test, Var)
    test = controller.values.of(guard.frame, guard.test, guard.at).origin if is_answer else None
    if not (test and test.meaning.effect is Effect.TESTS_NOTFOUND and isinstance(error := test.argument(0), Var)):
        return None
    return next((it.object for call in arms.makers(test, error) for it in call.events if it.kind == Kind.READ), None)
