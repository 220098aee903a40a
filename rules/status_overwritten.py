from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.project_facts.kinds import Subresource
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.world import loss_severity
from reconlint.analysis.world.fates import How, subresource
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    for loss in controller.lost_status():
        fate, by = loss.fate, loss.fate.by
        if not by or fate.how not in (How.REPLACED, How.IGNORED):
            continue
        is_retry = loss_severity.is_retried_without(loss)
        is_misused = fate.how is How.IGNORED and not (fate.missed or fate.was_refused)
        is_left = not (controller.is_open or fate.was_refused) and loss.outcome.succeeds
        if not (is_retry or is_misused or is_left or (fate.missed and not fate.was_refused)):
            continue
        if (fate.how is How.REPLACED and fate.holders) or (fate.is_hedged and not (loss.is_certain or is_retry)):
            continue  # it may have been put back
        if subresource(controller, fate.subject) < Subresource.MARKED:
            continue
        holds_id = loss_severity.holds_id(controller, loss)
        doubts = tiers.when(
            saved_otherwise=not (loss.is_certain or is_retry or holds_id),
            next_reconcile=(loss.moves_on or (is_misused and loss_severity.has_other_purpose(loss))) and not holds_id,
            only_progress=not (fate.missed or is_retry) and (fate.went_on or not is_misused),
            only_clears=loss_severity.only_clears(controller, loss),
        )
        call = name_of(by.site)
        if is_misused:
            message = f"status is saved with a plain {call}, which ignores it; the change is lost"
            remedy = "write it through the status subresource"
            here: Note = (by, "this does not write the status subresource")
        else:
            message = f"{call} replaces the object while its status is unsaved; the change is lost"
            remedy = f"set the status after {call}, or keep a copy of it and put that back"
            here = (by, "this puts the stored status back")
        trace: list[Note] = [(loss.at, "status is changed in memory"), here]
        trace += [(fate.missed, "this writes status without the change")] if fate.missed else []
        yield Report(message, remedy, here, trace, doubts, loss.outcome, by)


RULE = Rule(
    "status-overwritten",
    "status",
    "error",
    "Unsaved status is lost to a Get, or to a plain Update or Patch.",
    check,
    strict_only=True,
)
