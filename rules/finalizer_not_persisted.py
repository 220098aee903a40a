from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.facts import Retry
from reconlint.analysis.frames import Event
from reconlint.analysis.queries.buffers import next_events
from reconlint.analysis.queries.finalizers.protection import protection
from reconlint.analysis.queries.layout import in_order, runs_deferred
from reconlint.analysis.queries.saving.excused import closes_unread_scope, needs_no_write
from reconlint.analysis.queries.saving.fates import Fate
from reconlint.analysis.queries.saving.mix_ups import mistaken_write
from reconlint.analysis.queries.saving.purposes import goes_to_status_write
from reconlint.analysis.queries.saving.stakes import (
    creates_before_leaving,
    gives_up,
    may_succeed,
    returns_nil,
    tells_of_failure,
)
from reconlint.analysis.queries.saving.unsaved import Loss, lost_finalizers
from reconlint.analysis.queries.saving.write_guards import is_only_on_change, passes_flag
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.scenario import DELETING
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    changes = controller.events(Kind.FINALIZER) if controller.frame.holds & Kind.FINALIZER else []
    mixed_up = {it: write for it in changes if not controller.python and (write := mistaken_write(controller, it))}
    yield from (mix_up(controller, *it) for it in mixed_up.items())
    for loss in lost_finalizers(controller):
        unsaved = loss.unsaved
        if unsaved.change in mixed_up:
            continue
        was_read = unsaved.change.object is not None and unsaved.change.object.is_buffer
        if loss.ending.fails or not (unsaved.write or (was_read and not controller.is_open)):
            continue
        if not is_excused(controller, loss):
            yield report(controller, loss, strict=not is_lasting(controller, loss))


def is_excused(controller: Controller, loss: Loss) -> bool:
    change, at, _, _, by, write, *_ = loss.unsaved
    if by and by.kind == Kind.READ and change.object and change.object.source and not change.object.source.is_buffer:
        return True  # a copy of something that was never stored is only made ready for this read
    if by and by.kind == Kind.READ and change.kind == Kind.FINALIZERS_REPLACED and not controller.is_own(by.object):
        return True  # so is a template whose metadata is reset
    sent = {it.object for it in next_events(change, at) if it.kind == Kind.WRITE} - {change.object}
    if any(it.object in sent for it in controller.events(change.kind)):
        return True  # it keeps memory in step with the copy that is written
    if needs_no_write(controller, change, at, Kind.WRITE) or closes_unread_scope(controller, at):
        return True
    return not write and passes_flag(at, loss.ending.leaves, Kind.WRITE)


def is_lasting(controller: Controller, loss: Loss) -> bool:
    unsaved, ending = loss.unsaved, loss.ending
    change = unsaved.change
    if unsaved.by and unsaved.write and is_only_on_change(controller, unsaved.by):
        return False  # the next pass finds the status up to date, and saves the finalizer
    if unsaved.by and goes_to_status_write(change, unsaved.at):
        return True
    is_removal = not adds(controller, change)
    if is_removal and controller.is_own(change.object) and not controller.reaches(change.site, DELETING):
        return False
    meets_defer = (
        unsaved.by is not None and runs_deferred(unsaved.by.site) and any(map(returns_nil, unsaved.at.stack[-2:]))
    )
    # Where no way on saves it, the outcome is of no account, unless the change belongs to a failure.
    is_doomed = loss.always and not (tells_of_failure(change, unsaved.at) or gives_up(ending))
    if unsaved.write or not (may_succeed(ending) or meets_defer or is_doomed):
        return bool(unsaved.write)
    if is_removal or not controller.is_own(change.object):
        return not is_written_later(controller, change)
    saves = filter(protection(controller).saves, controller.events(Kind.WRITE | Kind.ESCAPE))
    if all(controller.on_deletion_path(it.site) for it in saves):
        return True
    # Where other ways through the pass save it, one that fails, comes back or is idle is harmless.
    comes_back = ending.retry in (Retry.NOW, Retry.AFTER)
    return loss.always or (creates_before_leaving(unsaved.at, ending.leaves) and not (gives_up(ending) or comes_back))


def is_written_later(controller: Controller, change: Event) -> bool:
    """An object other than the own one may reach any write, by way of a list or a wrapper."""
    assert change.object
    writes = controller.events(Kind.WRITE)
    if controller.is_own(change.object):
        writes = controller.events(Kind.WRITE, DELETING) if controller.on_deletion_path(change.site) else writes
        writes = [it for it in writes if it.object and it.object.original is change.object.original]
    return any(in_order(change.site, it.site) for it in writes)


def adds(controller: Controller, change: Event) -> bool:
    """So does a new list that is not empty."""
    lists = controller.values.arguments(change.site)[-1:] if change.kind == Kind.FINALIZERS_REPLACED else []
    return change.kind == Kind.FINALIZER_ADD or any(map(controller.values.elements, lists))


def wording(controller: Controller, change: Event) -> tuple[str, str]:
    if adds(controller, change):
        return "added", "the object can be deleted without its cleanup"
    return "removed", "the object stays Terminating"


def mix_up(controller: Controller, change: Event, write: Event) -> Report:
    done, cost = wording(controller, change)
    here: Note = (change, f"the finalizer is {done} in memory only")
    return Report(
        f"the finalizer is {done} in one copy of the object, but another is written; {cost}",
        "change the finalizers of the object that is written",
        here,
        [here, (write, "this writes the other copy")],
        fault=change,
    )


def report(controller: Controller, loss: Loss, strict: bool) -> Report:
    (change, at, _, fate, by, write, *_), ending = loss.unsaved, loss.ending
    done, cost = wording(controller, change)
    here: Note = (at, f"the finalizer is {done} in memory only")
    trace = [here, *((it, "by way of this") for it in change.site.stack[len(at.stack) :])]
    if by and write and fate is Fate.IN_BASE:
        how, remedy = (
            "before the patch's base is copied",
            "copy the base first, and patch with `MergeFromWithOptimisticLock`",
        )
        trace += [(by, "the base has the change too"), (write, "so the patch leaves the finalizers out")]
    elif by and fate is Fate.REPLACED:
        how = f"in memory, then {name_of(by.site)} replaces the object"
        remedy = f"save the finalizer first, or change it after {name_of(by.site)}"
        trace.append((by, "this fills the object from the server, and the change is gone"))
        trace += [(write, "this writes the finalizers as they were")] if write else []
    else:
        how, remedy = "in memory but never saved", "update this same object, or patch it with an optimistic lock"
        trace += [(by, "a status write does not save finalizers")] if by else []
    if not write:
        trace.append((ending.exit, "the pass ends without having saved it"))
    message = f"the finalizer is {done} {how}; {cost}"
    fault = by if fate is Fate.IN_BASE else change  # one late base loses every change
    return Report(message, remedy, here, trace, fault=fault, strict=strict, ending=ending)


RULE = Rule(
    "finalizer-not-persisted",
    "finalizer",
    "error",
    "A finalizer is added or removed in memory, and the change never reaches the API server.",
    check,
)
