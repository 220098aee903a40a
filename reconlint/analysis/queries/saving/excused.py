"""Why a change that a walk did not see saved may need no write, or get one after all."""

from __future__ import annotations

from bisect import bisect_left
from functools import lru_cache
from itertools import takewhile

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.arms import failed_calls
from reconlint.analysis.queries.buffers import always_precedes, are_other_kinds, changed_part, lineage
from reconlint.analysis.queries.call_trees import events_under
from reconlint.analysis.queries.layout import flows, is_deferred, may_precede
from reconlint.analysis.values import Value, status_owner
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.words import SAVES
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Op, Var


def needs_no_write(controller: Controller, change: Event, at: Site, saving: int) -> bool:
    """`at` is the change, or the call of its setter, and `saving` the kind of write that takes it."""
    is_mirror = mirrors_a_write(controller, change, at, saving)
    return is_mirror or cannot_be_written(change, at, saving) or _is_for_next_try(change, at)


def may_be_written_unseen(controller: Controller, change: Event, at: Site) -> bool:
    writers = ((site, it) for site in at.stack for it in _hidden_writers(controller, site.frame, change.object))
    return _is_handed_on(controller, change) or any(flows(it.frame, site.index + 1, it.index) for site, it in writers)


def closes_unread_scope(controller: Controller, at: Site) -> bool:
    """Whether a defer calls `scope.Close(ctx)`, whose source is absent. Such a scope patches what it was made from."""
    calls = controller.binder.calls
    places = ((it, index) for it in at.stack for index in it.frame.shape.defers)
    deferred = [calls.site(it.frame, index) for it, index in places if it.frame.shape.dominates(index, it.index)]
    inner = [it for site in deferred for frame in site.targets or () for it in calls.made_by(frame)]
    closes = (it for it in deferred + inner if it.name == "Close" and it.args and not (it.known or it.callees))
    return any("scope" in it.package for it in closes)


def mirrors_a_write(controller: Controller, change: Event, at: Site, kind: int) -> bool:
    """Whether it only brings memory up to date with what was just written by way of another buffer."""
    for site in at.stack[::-1]:
        requests = _requests(site.frame)
        if earlier := bisect_left(requests, site.index):
            last = requests[earlier - 1]
            writes = [it for it in events_under(site.frame.sites[last]) if it.kind & kind]
            is_of_other = bool(writes) and all(it.object is not change.object for it in writes)
            is_of_twin = is_of_other and not all(_is_other_kind(controller, it, change) for it in writes)
            return is_of_twin and may_precede(site.frame, last, site.index)
    return False


def _is_other_kind(controller: Controller, write: Event, change: Event) -> bool:
    if write.external or not (write.object and change.object):
        return write.external
    return are_other_kinds(controller.values.type_of(write.object), controller.values.type_of(change.object))


def cannot_be_written(change: Event, at: Site, saving: int) -> bool:
    """Whether it follows a failure to read its buffer, or to save it in a call that sends nothing else."""
    failed = failed_calls(at) if at.frame.holds & (saving | Kind.READ) else []
    for call in filter(None, map(at.frame.sites.get, failed)):
        sends_only_that = call.holds & (Kind.ANY_WRITE | Kind.CREATE | Kind.DELETE) == saving
        is_its_job = sends_only_that and not (call.holds & (Kind.READ | Kind.LIST) and _is_step(call))
        events = events_under(call) if is_its_job else call.events
        if any(it.kind in (saving, Kind.READ) and it.object is change.object for it in events):
            return True
    return False


def is_result_of_failure(change: Event, leaves: list[Event]) -> bool:
    """Whether the pass leaves because the setter failed, or the call whose result is assigned."""
    site = change.site
    failed = {at for it in leaves if it.site.frame is site.frame for at in failed_calls(it.site)}
    value = None if site.is_call else site.args[0]
    made = site.frame.shape.reaching(value, site.index) if isinstance(value, Var) else []
    return not failed.isdisjoint([site.index, *made])


def _is_step(call: Site) -> bool:
    """A step that is not named for saving fails mostly for what it reads."""
    return (SAVES | {"status", "finalizer", "finalizers"}).isdisjoint(call.words) and call.words[:1] != ("set",)


def is_made_in_local(controller: Controller, change: Event) -> bool:
    """`conditions := obj.Status.Conditions` and then `Set(&conditions)`: replacing the object leaves that as it is."""
    for site in change.site.stack if change.site.is_call else ():
        pointed = (it.args[0] for it in site.args if isinstance(it, Op) and it.op == "address")
        if any(type(it) is Var and status_owner(controller.values.argument(site, it)) for it in pointed):
            return True
    return False


def may_be_set_again(controller: Controller, change: Event, copy: Site, write: Site) -> bool:
    """Whether its field can get another value between the copy of a patch's base and the patch."""
    between = (it for it in write.frame.active if copy.frame is write.frame and copy.index < it.index < write.index)
    later = (it for site in between for it in events_under(site) if it.kind == Kind.STATUS_CHANGE)
    return changed_part(controller, change)[0] in {changed_part(controller, it)[0] for it in later} - {""}


def may_be_restored(controller: Controller, change: Event, call: Site) -> bool:
    """Whether a call is followed by one that may put a change back: a callback, an option or an old value."""
    for at in () if is_deferred(call) else range(call.index + 1, len(call.frame.code)):
        site = call.frame.sites.get(at)
        if site and site.holds & Kind.ANY_WRITE:
            break
        if site and (site.holds & change.kind & Kind.FINALIZER or _may_restore(controller, site, change.object)):
            return True
    return False


def _may_restore(controller: Controller, site: Site, buffer: Value | None) -> bool:
    if site.known or not (site.is_call or site.holds & Kind.STATUS_CHANGE):
        return False
    given = controller.values.arguments(site)
    if not site.is_call:
        return isinstance(site.args[0], Var) and status_owner(given[0].original) is not None
    if any(it.main.source and status_owner(it.main.source) is buffer for it in given):
        return True
    if site.holds:
        is_repeated = site.frame.shape.loop_around(site.index) is not None and site.holds & Kind.STATUS_CHANGE
        return bool(is_repeated) or (buffer in given and (site.guessed or len(site.callees) > 1))
    has_copy = any(it is not buffer and buffer in list(lineage(it)) for it in given)
    return (has_copy and buffer in given) or (isinstance(site.call.callee, Var) and not site.callees)


def _is_for_next_try(change: Event, at: Site) -> bool:
    """Whether it follows a write of its buffer in a closure that gives an error, which a retry loop runs again."""
    frame = at.frame
    writes = (it for site in frame.active if always_precedes(site, at) for it in site.events)
    is_attempt = bool(frame.function.outer and frame.function.results)
    return is_attempt and any(it.kind & Kind.ANY_WRITE and it.object is change.object for it in writes)


def _is_handed_on(controller: Controller, change: Event) -> bool:
    """Whether the changed field is then given to code that cannot be read, at once or by a helper."""
    site, field, binder = change.site, change.detail, controller.binder
    sure = takewhile(lambda at: site.frame.shape.dominates(site.index, at), range(site.index + 1, len(site.frame.code)))
    calls = [it for it in map(site.frame.sites.get, sure) if it and it.is_call]
    for call in list(calls):
        for frame in binder.targets(call) if change.object in controller.values.operands(call) else ():
            calls += binder.calls.made_by(frame)
    given = (value for it in calls if not (it.known or it.callees) for value in controller.values.arguments(it))
    return field is not None and any((it.parent, it.field) == (field.parent, field.field) for it in given if it.parent)


@lru_cache(maxsize=16)
def _hidden_writers(controller: Controller, frame: Frame, buffer: Value | None) -> list[Site]:
    """The calls that hand a buffer to a helper that was passed over, as its text shows no request, but does write."""
    return [it for it in list(frame.sites.values()) if _hides_write(controller, it, buffer, set())]


def _hides_write(controller: Controller, call: Site, buffer: Value | None, seen: set[Frame]) -> bool:
    is_given = call.is_readable and buffer in controller.values.operands(call)
    frames = [it for it in controller.binder.targets(call) if it not in seen] if is_given else []
    seen.update(frames)
    if not call.entered and any(it.holds & Kind.STATUS_WRITE for it in frames):
        return True
    return any(_hides_write(controller, it, buffer, seen) for frame in frames for it in list(frame.sites.values()))


@lru_cache(maxsize=256)
def _requests(frame: Frame) -> list[int]:
    return [it.index for it in frame.active if it.holds & Kind.FALLIBLE]
