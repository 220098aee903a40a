from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.report import Note, Report, way_in
from reconlint.analysis.world import other_finalizers
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    for outcome, add, write in other_finalizers.refused_additions(controller):
        note: Note = (add, "the object may be being deleted here")
        refused: list[Note] = [(write, "the API server refuses this")] if write and write.site is not add.site else []
        yield Report(
            "the finalizer can be added to an object that is being deleted; the API server refuses each try",
            "test the deletion timestamp before adding the finalizer",
            note,
            [*way_in(add.site), note, *refused],
            witness=outcome,
        )


RULE = Rule(
    "finalizer-added-while-deleting",
    "finalizer",
    "warning",
    "The finalizer can be added to an object that is being deleted.",
    check,
    strict_only=True,
)
