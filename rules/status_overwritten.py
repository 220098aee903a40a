from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.queries.arms import is_in_error_arm
from reconlint.analysis.queries.buffers import has_status_subresource, is_built_in, status_writes
from reconlint.analysis.queries.saving.excused import is_made_in_local, mirrors_a_write
from reconlint.analysis.queries.saving.fates import Fate
from reconlint.analysis.queries.saving.purposes import (
    comes_straight_after,
    copies_unset_status,
    has_other_purpose,
    repeats_status_write,
)
from reconlint.analysis.queries.saving.stakes import (
    cannot_avoid,
    follows_create,
    gives_up,
    lacks_marker,
    only_clears,
    tells_of_failure,
)
from reconlint.analysis.queries.saving.unsaved import Loss, lost_status
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.values import ELEMENT, same_type
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    misuses: list[Loss] = []
    for loss in lost_status(controller):
        unsaved = loss.unsaved
        change, by = unsaved.change, unsaved.by
        if unsaved.fate not in (Fate.REPLACED, Fate.IGNORED) or not by or not change.object:
            continue
        is_catching_up = mirrors_a_write(controller, change, unsaved.at, Kind.STATUS_WRITE)
        if is_catching_up or not has_status_subresource(controller, change.object):
            continue
        if is_made_in_local(controller, change):
            continue
        if unsaved.write:
            is_made_good = not unsaved.retried and not is_lasting(loss)
            yield report(loss, misused=False, strict=is_made_good or copies_unset_status(controller, change))
        elif unsaved.retried:
            continue
        elif by.kind == Kind.WRITE and is_meant_to_save(controller, loss):
            misuses.append(loss)
        elif by.kind != Kind.CREATE and not (controller.is_open or loss.ending.fails):
            yield report(loss, misused=False, strict=True)
    for loss in misuses:
        yield report(loss, misused=True, strict=not is_sure_misuse(controller, loss, misuses))


def is_meant_to_save(controller: Controller, loss: Loss) -> bool:
    """Whether a plain write follows at once, or is all that could save the ID of something just created."""
    change, at, _, _, write, *_ = loss.unsaved
    assert write
    has_other_way = controller.is_open or controller.frame.holds & Kind.STATUS_WRITE
    return comes_straight_after(controller, write, at) or (not has_other_way and follows_create(change.site))


def is_sure_misuse(controller: Controller, loss: Loss, misuses: list[Loss]) -> bool:
    """Whether a plain write is what the change depends on, and is sure to ignore it."""
    buffer, at, write = loss.unsaved.change.object, loss.unsaved.at, loss.unsaved.by
    assert buffer and write
    if lacks_marker(controller, buffer) or repeats_status_write(controller, loss.unsaved.change):
        return False
    if not buffer.is_buffer:
        is_stored = buffer.original.field == ELEMENT or bool(buffer.original.hint)  # listed, or handed in
        return is_stored and is_built_in(controller, buffer) and not has_other_purpose(write, at)
    if controller.is_open or any(status_writes(controller, buffer)):
        return not has_other_purpose(write, at)
    # A marker can be stale. A controller that saves all its status by plain writes would not work if it were not.
    type_of = controller.values.type_of
    writes = (it.unsaved.by for it in misuses)
    places = {it.place for it in writes if it and it.object and same_type(type_of(it.object), type_of(buffer))}
    return is_built_in(controller, buffer) or len(places) <= 1


def is_lasting(loss: Loss) -> bool:
    """Whether the next pass cannot be counted on to set the status again, and save it."""
    change, at, _, _, by, write, *_ = loss.unsaved
    assert by and write
    has_failed = gives_up(loss.ending) or is_in_error_arm(by.site)
    meets_failure = has_failed and not tells_of_failure(change, at)
    if cannot_avoid(at, by.site, write.site) and not meets_failure:
        return not only_clears(change)
    return follows_create(change.site)


def report(loss: Loss, misused: bool, strict: bool) -> Report:
    (_, at, _, fate, by, write, *_), ending = loss.unsaved, loss.ending
    assert by
    call = name_of(by.site)
    if misused or fate is Fate.IGNORED:
        message = f"status is saved with a plain {call}, which ignores it; the change is lost"
        remedy = "write it through the status subresource"
        here: Note = (by, "this does not write the status subresource")
    else:
        message = f"{call} replaces the object while its status is unsaved; the change is lost"
        remedy = f"set the status after {call}, or keep a copy of it and put that back"
        here = (by, "this puts the stored status back")
    trace: list[Note] = [(at, "status is changed in memory"), here]
    if write:
        trace.append((write, "this writes status without the change"))
    return Report(message, remedy, here, trace, fault=by, strict=strict or loss.unsaved.remote, ending=ending)


RULE = Rule(
    "status-overwritten",
    "status",
    "error",
    "Unsaved status is lost to a Get, or to a plain Update or Patch.",
    check,
)
