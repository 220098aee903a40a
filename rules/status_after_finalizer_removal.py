from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.report import Note, Report
from reconlint.analysis.world.other_finalizers import presumes_others
from reconlint.analysis.world.simulator import Seed
from reconlint.analysis.world.writes import writes_both
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    def is_own(step: Step) -> bool:
        return step.event is not None and controller.is_own(step.event.object)

    def writes_status(step: Step) -> bool:
        write = step.event if step.kind == Kind.STATUS_WRITE else None
        return write is not None and is_own(step) and not (write.meaning.guessed or writes_both(write))

    if not (controller.events(Kind.REMOVAL) and controller.events(Kind.STATUS_WRITE)):
        return
    for trial in controller.suspects([Seed.DELETING], Cause.NOT_FOUND, writes_status, lambda one: one.returns_fault):
        for outcome in trial.outcomes:
            if outcome.world.finalizers or not outcome.returns_fault or outcome.reacted(Reaction.GUESSED):
                continue
            if presumes_others(outcome):
                continue
            path = outcome.path()
            earlier = [step for step in path[: -len(outcome.aftermath()) - 1] if step.did is Did.EVENT and is_own(step)]
            removal = next((step for step in reversed(earlier) if step.kind & Kind.REMOVAL), None)
            if removal is None or earlier[-1].kind & (Kind.READ | Kind.STATUS_WRITE):
                continue  # that request meets the NotFound first
            saved = next((step for step in earlier[earlier.index(removal) :] if step.kind == Kind.WRITE), removal)
            here: Note = (trial.call, "so this gives NotFound")
            yield Report(
                "status is written after the finalizer is removed; the object is gone, so NotFound is returned",
                "write the status before removing the finalizer, and skip the write afterwards",
                here,
                [
                    (removal, "the finalizer is removed"),
                    (saved, "with its last finalizer gone, this write deletes the object"),
                    here,
                    *((step, "the error is returned") for step in path[-1:] if step.did is Did.LEAVE),
                ],
                witness=outcome,
                fault=trial.event,
            )


RULE = Rule(
    "status-after-finalizer-removal",
    "status",
    "warning",
    "Status is written after the finalizer is gone, and the NotFound is returned.",
    check,
    strict_only=True,
)
