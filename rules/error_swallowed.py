from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.world.deletion import Cleanup
from reconlint.analysis.world.lost_errors import LostError, is_dropped, lost_error
from reconlint.analysis.world.outcomes import Outcome, Trial, Wake
from reconlint.analysis.world.simulator import ANY_SEED
from reconlint.ir.events import Kind
from reconlint.rule import Rule

CHANGES = Kind.CREATE | Kind.ANY_WRITE | Kind.DELETE
# The path is for one particular error, or someone else has been given the error.
DEALT_WITH = Reaction.SINGLED | Reaction.GUESSED | Reaction.HANDED_ON


def check(controller: Controller) -> Iterator[Report]:
    # kopf never retries an event handler, whatever it does.
    if controller.is_open or controller.root.handler == "event":
        return
    for trial in controller.suspects(ANY_SEED, Cause.FAILED, calls=lambda step: step.kind & CHANGES, where=is_dropped):
        for outcome in trial.outcomes:
            if is_dropped(outcome) and not outcome.stopped and not outcome.reacted(DEALT_WITH):
                lost = lost_error(trial, outcome)
                if (outcome.wake is Wake.NOTHING and not lost.requeues) or lost.is_shadowed:
                    yield report(trial, outcome, lost)
                    break


def report(trial: Trial, outcome: Outcome, lost: LostError) -> Report:
    at: Note = (lost.site, "if this fails, the error goes no further")
    remedy = "let the exception propagate" if lost.is_caught else "return the error, or ask for a requeue"
    if lost.is_shadowed:
        at, remedy = (
            (lost.site, "the error goes to an inner variable"),
            "assign the error with `=`, so that it is the one returned",
        )
    elif lost.overwrite:
        at, remedy = (
            (lost.overwrite, "this overwrites the error"),
            "join the deferred call's error to the one that is being returned",
        )
    cost = "nothing tries it again" if outcome.wake is Wake.NOTHING else "the retry waits for the periodic requeue"
    ends = [step for step in outcome.aftermath() if step.did is Did.LEAVE and not step.callers]
    return Report(
        f"the reconcile succeeds even if {name_of(lost.site)} fails; {cost}",
        remedy,
        at,
        [(trial.call, "this fails"), at, *[(end, "the reconcile ends with no retry") for end in ends[-1:]]],
        witness=outcome,
        fault=Cleanup(trial, trial.call.stack, lost.site).fault,
    )


RULE = Rule(
    "error-swallowed",
    "retry",
    "warning",
    "A write or cleanup fails, and the reconcile succeeds with no retry.",
    check,
    strict_only=True,
    yields_to=("finalizer-after-failed-cleanup", "finalizer-after-partial-create"),
)
