from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.project_facts.watches import Change, Watches
from reconlint.analysis.report import Report
from reconlint.analysis.world.fresh_status import fresh_writes
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    # Of kopf's handlers, only `on.event` is called for a change to status.
    if controller.is_open or controller.root.deleting or controller.root.handler not in ("", "event"):
        return
    for write in fresh_writes(controller, with_coarse=controller.strict):
        passes = bool(controller.root.handler) or Watches(controller.binder, controller.root).passes(
            Change.STATUS_UPDATE
        )
        if passes is False:
            return
        yield Report(
            f"each successful reconcile stores a new {write.source.kind} value in status, "
            "and that write starts the next reconcile",
            "store only values that change when something has happened, or filter status updates out of the watch",
            (write.source.place, "this is different each time"),
            [
                (write.source.place, ""),
                (write.change, "it goes into status"),
                (write.save, "the watch sees this write"),
            ],
            tiers.when(whole_seconds=write.source.is_coarse, unread_watch=passes is None, guarded=write.is_guarded),
            write.outcome,
        )


RULE = Rule(
    "status-write-loop",
    "status",
    "warning",
    "Each reconcile stores a fresh value in status, and so starts the next one.",
    check,
)
