"""Finds a change to one buffer that is followed by the write of another, which has nothing new to send."""

from __future__ import annotations

from reconlint.analysis.frames import Event
from reconlint.analysis.queries import buffers
from reconlint.analysis.queries.call_trees import continued_by
from reconlint.analysis.queries.saving.purposes import has_other_purpose
from reconlint.analysis.values import Value, same_type
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind


def mistaken_write(controller: Controller, change: Event) -> Event | None:
    """The write that follows a change to finalizers, where the function has mixed up two copies of the object."""
    caller = change.site.frame.caller
    at = caller if caller and caller.holds == change.kind else change.site
    write, changed = next(iter(buffers.next_events(change, at)), None), change.object
    written = write.object if write and write.kind == Kind.WRITE else None
    if not (write and written and changed) or written is changed or write.meaning.guessed or change.meaning.saved:
        return None
    if write.detail:
        is_twin = buffers.patch_base(controller, write) is changed and written.original is changed.original
    else:
        steps = [it for it in at.stack if it.frame in continued_by(at.frame)]
        reads = (it for it in controller.events(Kind.READ) for step in steps if buffers.always_precedes(it.site, step))
        pairs = (changed, written), (written, changed)
        is_twin = any(_reads_again(controller, it, *pair) for it in reads for pair in pairs)
    if not is_twin or buffers.has_unread_finalizers(written) or has_other_purpose(write, at, Kind.OWNED):
        return None
    fills = controller.events(Kind.FINALIZER | Kind.ESCAPE | Kind.COPY)
    return None if any(it.object is written and not _makes(it, written) for it in fills) else write


def mistaken_status_write(controller: Controller, change: Event) -> Event | None:
    """The status write that follows a change, and sends an untouched deep copy of the object, or its original."""
    write, changed = next(iter(buffers.next_events(change)), None), change.object
    written = write.object if write and write.kind == Kind.STATUS_WRITE else None
    if not (write and written and changed) or written is changed or write.meaning.guessed or change.meaning.guessed:
        return None
    if write.detail and buffers.patch_base(controller, write) is not changed:
        return None
    return write if _is_wrong_copy(controller, change, write) else None


def sends_stored_status(controller: Controller, write: Event) -> bool:
    """Whether a status Update sends a buffer that its function has read, and has used for nothing else."""
    buffer, frame = write.object, write.site.frame
    reads = (it for site in frame.active for it in site.events if it.kind == Kind.READ and it.object is buffer)
    read = next(reads, None)
    if not (buffer and read) or write.detail or write.meaning.guessed or buffer.frame not in (frame, None):
        return False
    calls = (it for it in controller.binder.calls.made_by(frame) if it not in (read.site, write.site))
    is_handed_on = any(buffer is it.main.root for call in calls for it in controller.values.operands(call))
    is_changed = any(it.object is buffer for it in controller.events(Kind.STATUS_CHANGE | Kind.COPY))
    return not (is_handed_on or is_changed or read is controller.first_read)


def _is_wrong_copy(controller: Controller, change: Event, write: Event) -> bool:
    """Whether of an object and its deep copy, one is changed but never sent, and the other sent but never changed."""
    pair = {change.object, write.object}
    copies = (it for it in controller.events(Kind.COPY) if it.site.name == "DeepCopy")
    copy = next((it for it in copies if it.detail and {it.object, it.detail.main} == pair), None)
    if not (copy and buffers.always_precedes(copy.site, change.site)):
        return False
    fills = controller.events(change.kind | Kind.ESCAPE | Kind.COPY)
    is_filled = any(it.object is write.object and it is not copy for it in fills)
    return not is_filled and all(it.object is not change.object for it in controller.events(write.kind | Kind.ESCAPE))


def _makes(event: Event, buffer: Value) -> bool:
    return event.site is buffer.origin or buffer in event.site.results.values()


def _reads_again(controller: Controller, read: Event, fresh: Value, stale: Value) -> bool:
    if read.object is not fresh or not same_type(*map(controller.values.type_of, (fresh, stale))):
        return False
    return controller.is_own(stale) and bool(read.detail and controller.binder.ownership.names_own(read.detail))
