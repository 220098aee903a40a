from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.report import Note, Report, way_in
from reconlint.analysis.world import loss_severity
from reconlint.analysis.world.fates import How
from reconlint.analysis.world.losses import Loss
from reconlint.rule import Rule

COST = "the object goes on showing its old status"
MANY = 4


def check(controller: Controller) -> Iterator[Report]:
    for change in loss_severity.refused_by_view(controller):
        yield Report(
            "status is written into kopf's read-only view; this raises an exception, and nothing is saved",
            "take the handler's `patch` argument, and assign to `patch.status`",
            (change, "this is a view, not the patch"),
            way_in(change.site),
        )
    unwritten: dict[object, list[Report]] = {}
    for loss in controller.lost_status():
        fate = loss.fate
        here: Note = (loss.at, "status is changed in memory")
        doubts = tiers.when(saved_otherwise=not loss.is_certain)
        if fate.by and fate.how is How.IN_BASE:
            message = f"status is changed before the patch's base is copied; {COST}"
            trace = [here, (fate.by, "the base has the change too, so the patch leaves it out")]
            yield Report(
                message, "copy the base before changing the status", here, trace, doubts, loss.outcome, fate.by
            )
        elif fate.by and fate.how is How.OTHER_COPY:
            message = f"status is changed in one copy of the object, but another is written; {COST}"
            trace = [here, (fate.by, "this writes the other copy")]
            yield Report(message, "write the copy whose status was changed", here, trace, doubts, loss.outcome, fate.by)
        elif fate.how is How.UNWRITTEN and not (controller.is_open or fate.was_refused):
            is_cut_short = fate.went_on and not loss.change.branch and (loss.fault or loss.outcome.error)
            is_shown = loss.is_certain or is_cut_short or not (fate.is_hedged or loss.change.branch)
            if not (is_shown and loss_severity.is_kept(controller, loss)):
                continue
            if not (loss_severity.may_be_saved_by_defer(loss, 0) or loss_severity.returns_unread_error(loss)):
                unwritten.setdefault(loss.owner, []).append(never_written(controller, loss, here))
    for reports in unwritten.values():
        yield from as_one(reports)


def never_written(controller: Controller, loss: Loss, here: Note) -> Report:
    tells_of_failure = loss.change.branch and loss.outcome.returns_fault
    doubts = tiers.when(
        saved_otherwise=not loss.is_certain and not loss.fate.was_bypassed,
        only_progress=not (loss.fate.was_bypassed or loss.is_in_view or tells_of_failure)
        and loss_severity.goes_on(loss),
        only_clears=loss_severity.only_clears(controller, loss),
        no_status_write=not loss.is_in_view and not loss_severity.is_written_elsewhere(controller, loss),
    )
    end = f"the reconcile {'fails' if loss.outcome.error else 'ends'} with no status write"
    message = f"status is changed in memory, but the reconcile can end without writing it; {COST}"
    remedy = "write the status before returning, or in a defer"
    return Report(message, remedy, here, [here, (loss.exit, end)], doubts, loss.outcome, loss.at)


def as_one(reports: list[Report]) -> list[Report]:
    """Many losses in one function have one cure, so they are one finding."""
    places = {report.at[0]: report for report in reports if not report.doubts}
    if len(places) < MANY:
        return reports
    first, *others = places.values()
    habit = first._replace(
        message=first.message.replace(";", f", here and in {len(others)} other places;"),
        help="write the status in a defer, and return that write's error too",
        trace=[*first.trace, *((other.at[0], "this change is lost too") for other in others)],
    )
    return [habit, *(report for report in reports if report.at[0] not in places)]


RULE = Rule(
    "status-not-persisted",
    "status",
    "warning",
    "Status is changed in memory, and the reconcile ends without a status write.",
    check,
    yields_to=("status-overwritten",),
    strict_only=True,
)
