"""What tells a loss that matters from one that is harmless, or made good out of sight."""

from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.frames import Event, Frame
from reconlint.analysis.interpreter.errors import is_error
from reconlint.analysis.interpreter.facts import NIL
from reconlint.analysis.interpreter.trail import Did
from reconlint.analysis.project_facts import kopf_views
from reconlint.analysis.values import FINALIZERS, STATUS, Value, status_owner
from reconlint.analysis.world.fates import How, status_writes
from reconlint.analysis.world.losses import Loss
from reconlint.analysis.world.simulator import Simulator
from reconlint.frameworks import subresources
from reconlint.ir.events import Effect, Kind


def refused_by_view(simulator: Simulator) -> list[Event]:
    """The assignments that kopf answers with an exception. None that surely comes after another is reached."""
    changes = [change for change in simulator.events(Kind.STATUS_CHANGE) if kopf_views.assigns_to_view(change)]
    if not (changes and kopf_views.has_real_views(simulator.binder.symbols, simulator.driver.root.function)):
        return []
    return [change for change in changes if not any(other.site.dominates(change.site) for other in changes)]


def is_kept(simulator: Simulator, loss: Loss) -> bool:
    """Whether the changed copy was read from the server or is written somewhere, and so is no scratch copy."""
    subject = loss.fate.subject
    is_written = any(write.object is subject for write in simulator.events(Kind.ANY_WRITE))
    return subject.is_buffer and (is_written or subject.source is None)


def is_written_elsewhere(simulator: Simulator, loss: Loss) -> bool:
    """Whether the controller ever writes the status of this kind."""
    subject = loss.fate.subject
    return bool(simulator.events(Kind.STATUS_WRITE) if simulator.is_own(subject) else status_writes(simulator, subject))


def holds_id(simulator: Simulator, loss: Loss) -> bool:
    """Whether it notes what an external create has returned, which no later reconcile can work out again."""
    makers = (value.main.root.origin for value in simulator.binder.values.arguments(loss.change.site))
    return any(event.kind == Kind.CREATE and event.external for maker in makers if maker for event in maker.events)


def only_clears(simulator: Simulator, loss: Loss) -> bool:
    site, value = loss.change.site, loss.change.node.operands[-1]
    if site.is_call:
        return site.words[:1] in (("remove",), ("delete",))
    source = status_owner(simulator.binder.values.arguments(site)[0])
    is_blank = source is not None and source.literal is not None and not source.is_buffer
    return is_blank or (value is not None and value.truth is False and value.const is not False)


def has_other_purpose(loss: Loss) -> bool:
    """Whether the write that loses it also carries a change to the spec or metadata."""
    changed = list(_other_changes(loss.fate.subject, 3))
    written: dict[Frame, int] = {}  # up to where each function's changes have been written
    for step in loss.outcome.path(loss.change):
        if step.event is loss.fate.by and step.did is Did.EVENT:
            bounds = {site.frame: site.index for site in (*loss.change.stack, *step.stack)}
            since = ((frame, at) for frame, at in changed if frame in bounds and at > written.get(frame, -1))
            return any(frame.shape.dominates(at, bounds[frame]) for frame, at in since)
        if step.kind == Kind.WRITE and step.event and step.event.object is loss.fate.subject:
            written.update({site.frame: site.index for site in step.stack})
    return False


def may_be_saved_by_defer(loss: Loss, kinds: int) -> bool:
    """Whether a defer runs code that cannot be read and that says it saves, or else holds a write of these kinds."""
    for caller in loss.change.stack:
        deferred = [caller.frame.sites.get(at) for at in caller.frame.shape.defers if at < caller.index]
        calls = [site for site in deferred if site]
        calls += [inner for site in calls for frame in site.targets or () for inner in frame.sites.values()]
        for call in calls:
            is_unread = call.is_call and call.args and not (call.known or call.callees or call.events)
            if call.holds & kinds or (is_unread and subresources.SAVES.search(call.name)):
                return True
    return False


def returns_unread_error(loss: Loss) -> bool:
    """Whether the change is followed by the return of what unread code gives, which may well be an error."""
    leave = loss.outcome.leave_after(loss.change, depth=len(loss.change.callers))
    call = leave.node.frame.sites.get(leave.node.at - 1) if leave and leave.fact is NIL else None
    return bool(call and call.is_call and call.call.results and not (call.known or call.callees or call.events))


def goes_on(loss: Loss) -> bool:
    """Whether the reconcile does more after the change: it makes a request, or calls a helper that fails."""
    later = loss.outcome.after(loss.change) if loss.outcome.error and not loss.fate.went_on else ()
    return loss.fate.went_on or any(step.did is Did.CALL and is_error(step.fact) and not step.branch for step in later)


def is_retried_without(loss: Loss) -> bool:
    """Whether a write has failed, and is tried again after a read that has undone the change."""
    fate, changer = loss.fate, loss.at.frame
    if not (fate.by and fate.was_refused and fate.how is How.REPLACED):
        return False
    read, retry = fate.by.site, fate.by.site.frame.caller
    if changer.holds & Kind.STATUS_WRITE and all(site.frame is not changer for site in read.stack):
        return False  # it has a write of its own, and found no need for it
    if retry and retry.meaning.effect is Effect.RETRIES:
        return retry not in loss.change.stack
    later = {site.name for site in read.frame.active if site.index > read.index and site.holds & Kind.STATUS_CHANGE}
    is_made_again = any(site.name in later for site in loss.change.stack if site.frame is read.frame and not site.known)
    return bool(fate.missed) and not is_made_again


def _other_changes(value: Value, depth: int) -> Iterator[tuple[Frame, int]]:
    yield from ((frame, at) for field, frame, _, at in value.stores or () if field not in STATUS | FINALIZERS)
    yield from ((call.frame, call.index) for call in value.calls or () if not call.events)
    for name, child in (value.children or {}).items() if depth else ():
        if name not in STATUS:
            yield from _other_changes(child, depth - 1)
