from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.frames import Event
from reconlint.analysis.queries.finalizers.protection import protection
from reconlint.analysis.report import Note, Report, way_in
from reconlint.analysis.scenario import DELETING, DROP, Moment, Situation, Stop, Watch
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.rule import Rule

RELEASED = Situation(deleting=True, has_finalizer=False)


def check(controller: Controller) -> Iterator[Report]:
    guard = protection(controller)
    adds = {it for it in guard.changes(Kind.FINALIZER_ADD) if controller.reaches(it.site, DELETING)}
    adds = {it for it in adds if not guard.minds_deletion(it)}
    removals = set(guard.changes(Kind.FINALIZER_REMOVE))
    # A root that removes its finalizer does test for deletion, in a way that was not understood.
    is_unknown = controller.is_open or removals
    if not adds or (is_unknown and not controller.survey(DELETING).tested_deletion and not controller.root.deleting):
        return

    def step(add: Event | None, moment: Moment) -> Event | Stop | None:
        event = moment.event
        if event in adds:
            return Stop(event) if event.meaning.saved else add or event
        if event in removals:
            return DROP if add else None
        return Stop(add) if add else None

    kinds = Kind.FINALIZER_ADD | Kind.FINALIZER_REMOVE | Kind.WRITE | Kind.ESCAPE
    watch = Watch(kinds, step, lambda it: it in adds or it in removals or guard.saves(it))
    for ending in controller.follow(RELEASED, watch):
        add, write = ending.mark, ending.stopped
        if add and (write or guard.is_saved_by_framework(add)):
            note: Note = (add, "the object may be being deleted here")
            refused: list[Note] = (
                [(write, "the API server refuses this")] if write and write.site is not add.site else []
            )
            yield Report(
                "the finalizer can be added to an object that is being deleted; the API server refuses each try",
                "test the deletion timestamp before adding the finalizer",
                note,
                [*way_in(add.site), note, *refused],
                ending=ending,
            )


RULE = Rule(
    "finalizer-added-while-deleting",
    "finalizer",
    "warning",
    "The finalizer can be added to an object that is being deleted.",
    check,
    strict_only=True,
)
