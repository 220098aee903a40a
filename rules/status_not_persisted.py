from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from reconlint.analysis.facts import Retry
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.buffers import always_precedes, gives_result, status_writes
from reconlint.analysis.queries.call_trees import continued_by
from reconlint.analysis.queries.saving.excused import (
    is_result_of_failure,
    may_be_set_again,
    may_be_written_unseen,
    needs_no_write,
)
from reconlint.analysis.queries.saving.fates import Fate
from reconlint.analysis.queries.saving.mix_ups import mistaken_status_write
from reconlint.analysis.queries.saving.phases import serves_unused_phase
from reconlint.analysis.queries.saving.stakes import (
    follows_failed_write,
    is_verdict,
    may_succeed,
    only_clears,
    return_after,
    tells_of_failure,
)
from reconlint.analysis.queries.saving.unsaved import Loss, has_outlived_buffer, lost_status
from reconlint.analysis.queries.saving.views import assigns_to_view, has_real_views
from reconlint.analysis.queries.saving.write_guards import passes_flag
from reconlint.analysis.queries.stubs import follows_stub
from reconlint.analysis.report import Note, Report, place_of, way_in
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.declarations import Function
from reconlint.ir.events import Kind
from reconlint.rule import Rule

COST = "the object goes on showing its old status"
MANY = 4


def check(controller: Controller) -> Iterator[Report]:
    refused = [it for it in controller.events(Kind.STATUS_CHANGE) if assigns_to_view(it) and has_real_views(controller)]
    for change in refused:
        if not any(always_precedes(other.site, change.site) for other in refused):
            yield read_only(change)
    changes = [] if controller.python else controller.events(Kind.STATUS_CHANGE)
    mixed_up = {write: it for it in changes if (write := mistaken_status_write(controller, it))}
    yield from (mix_up(change, write) for write, change in mixed_up.items())
    misplaced = {it.object for it in mixed_up.values()}
    reports: dict[Function, list[Report]] = defaultdict(list)
    for loss in lost_status(controller):
        change, fate = loss.unsaved.change, loss.unsaved.fate
        if change.object in misplaced:
            continue
        if fate is Fate.IN_BASE:
            yield left_out(controller, loss)
        elif fate is Fate.IN_MEMORY and change.object and change.object.is_buffer and not controller.is_open:
            strict = loss.unsaved.remote or not is_lasting(controller, loss) or may_be_dead(controller, loss)
            if (controller.strict or not strict) and not may_be_saved(controller, loss):
                reports[place_of_cure(loss)].append(never_written(loss, strict))
    for of_one_function in reports.values():
        yield from as_one_habit(of_one_function)


def place_of_cure(loss: Loss) -> Function:
    """The function in which a deferred write would do: the nearest one around the change that makes requests.

    The helper of a `return helper(...)` is only the rest of its caller.
    """
    change, at, *_ = loss.unsaved
    frames = (it.frame for it in (change.site, *reversed(at.stack)))
    return list(continued_by(next((it for it in frames if it.holds & Kind.FALLIBLE), at.frame)))[-1].function


def as_one_habit(reports: list[Report]) -> list[Report]:
    """Many losses in one function are one finding, whose trace goes on to the others."""
    places = {place_of(it.at[0]): it for it in reports if not it.strict}
    if len(places) < MANY:
        return reports
    first, *others = sorted(places.values(), key=way_to)
    habit = first._replace(
        message=first.message.replace(";", f", here and in {len(others)} other places;"),
        help="write the status in a defer, and return that write's error too",
        trace=[*first.trace, *((it.at[0], "this change is lost too") for it in others)],
    )
    return [habit, *(it for it in reports if place_of(it.at[0]) not in places)]


def way_to(report: Report) -> list[int]:
    """Orders changes as the pass meets them, wherever their helpers are written."""
    at = report.at[0]
    assert isinstance(at, Site)
    return [it.index for it in at.stack]


def may_be_saved(controller: Controller, loss: Loss) -> bool:
    """Also true where the setter itself fails, and so changes nothing."""
    (change, at, *_), leaves = loss.unsaved, loss.ending.leaves
    return (
        passes_flag(at, leaves, Kind.STATUS_WRITE)
        or needs_no_write(controller, change, at, Kind.STATUS_WRITE)
        or may_be_written_unseen(controller, change, at)
        or is_result_of_failure(change, leaves)
    )


def may_be_dead(controller: Controller, loss: Loss) -> bool:
    at = loss.unsaved.at
    return not controller.python and (follows_stub(controller, at) or serves_unused_phase(controller, at))


def is_lasting(controller: Controller, loss: Loss) -> bool:
    """Whether the change is the pass's last word. Other changes are progress, which a later step or pass saves."""
    unsaved, ending = loss.unsaved, loss.ending
    change, at = unsaved.change, unsaved.at
    if controller.python:  # any line on the way may have raised
        return loss.always
    if not controller.frame.holds & Kind.STATUS_WRITE or only_clears(change):
        return False
    if change.object and not (controller.is_own(change.object) or any(status_writes(controller, change.object))):
        return False  # another controller's status, changed only as an input to something
    if unsaved.bypassed:
        return True
    if not (loss.always or is_verdict(controller, change)):
        return False
    waits = may_succeed(ending) and ending.retry is not Retry.NONE
    if tells_of_failure(change, at):
        return (not unsaved.worked or (loss.deleting and waits)) and not follows_failed_write(controller, change, at)
    if loss.deleting and ending.succeeds and not waits:
        return False  # nothing holds the object any longer
    ends_pass = not unsaved.worked and (gives_result(at.frame) or at.frame is controller.frame)
    return bool(return_after(at)) and (ends_pass or has_outlived_buffer(unsaved)) and (loss.always or waits)


def read_only(change: Event) -> Report:
    return Report(
        "status is written into kopf's read-only view; this raises an exception, and nothing is saved",
        "take the handler's `patch` argument, and assign to `patch.status`",
        (change, "this is a view, not the patch"),
        way_in(change.site),
        fault=change,
    )


def mix_up(change: Event, write: Event) -> Report:
    here: Note = (change, "status is changed in memory")
    return Report(
        f"status is changed in one copy of the object, but another is written; {COST}",
        "write the copy whose status was changed",
        here,
        [here, (write, "this writes the other copy")],
        fault=write,
    )


def left_out(controller: Controller, loss: Loss) -> Report:
    at, copy, write, ending = loss.unsaved.at, loss.unsaved.by, loss.unsaved.write, loss.ending
    assert copy and write
    may_be_idle = passes_flag(at, ending.leaves, Kind.STATUS_WRITE)
    may_be_sent = may_be_idle or may_be_set_again(controller, loss.unsaved.change, copy.site, write.site)
    here: Note = (at, "status is changed in memory")
    return Report(
        f"status is changed before the patch's base is copied; {COST}",
        "copy the base before changing the status",
        here,
        [here, (copy, "the base has the change too"), (write, "so the patch leaves it out")],
        strict=loss.unsaved.remote or may_be_sent,
        ending=ending,
        fault=copy,
    )


def never_written(loss: Loss, strict: bool) -> Report:
    at, ending = loss.unsaved.at, loss.ending
    here: Note = (at, "status is changed in memory")
    frames = {site.frame for site in at.stack}
    leaves = [it for it in ending.leaves if it.site.frame in frames and it.site is not ending.exit]
    trace = [here, *((it, "this returns without writing it") for it in leaves)]
    trace.append((ending.exit, f"the pass {'fails' if ending.fails else 'ends'} with no status write"))
    message = f"status is changed in memory, but the pass can end without writing it; {COST}"
    return Report(
        message, "write the status before returning, or in a defer", here, trace, fault=at, strict=strict, ending=ending
    )


RULE = Rule(
    "status-not-persisted",
    "status",
    "warning",
    "Status is changed in memory, and the pass ends without a status write.",
    check,
    yields_to=("status-overwritten",),
)
