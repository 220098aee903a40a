from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.report import Note, Report, way_in
from reconlint.analysis.world import other_finalizers
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    for outcome, replaced, write in other_finalizers.dropped(controller):
        note: Note = (replaced, "the new list is not made from the current one")
        saved: list[Note] = [(write, "and is saved here")] if write and write.site is not replaced.site else []
        is_emptied = replaced.detail is None
        is_live = not controller.is_open and not outcome.scenario.world.deleting
        doubts = tiers.when(
            forced=is_emptied and other_finalizers.is_forced(controller, outcome, replaced),
            migration=is_emptied
            and is_live
            and not (controller.driver.finalizer or controller.events(Kind.FINALIZER_ADD)),
            not_handler=controller.is_open and not other_finalizers.is_handed_in(controller.driver),
        )
        yield Report(
            "all finalizers are replaced; other controllers lose theirs, and their cleanup is skipped",
            "add or remove only this controller's entry, and save it with an update or an optimistic lock",
            note,
            [*way_in(replaced.site), note, *saved],
            doubts,
            outcome,
        )


RULE = Rule(
    "finalizers-clobbered",
    "finalizer",
    "warning",
    "The whole list of finalizers is replaced, dropping other controllers' entries.",
    check,
)
