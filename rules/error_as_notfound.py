from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did, Stack, Step
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.world.misreading import Harm, Misreading, Timeout
from reconlint.analysis.world.outcomes import Outcome
from reconlint.analysis.world.simulator import ANY_SEED, Seed
from reconlint.ir.events import Kind
from reconlint.rule import Rule

CHANGES = Kind.CREATE | Kind.DELETE | Kind.ANY_WRITE
FAULTS = {
    Harm.CARRIES_ON: "every status but 404 from {} is dropped",
    Harm.INVERTED: "the test for NotFound from {} is the wrong way round",
}


def check(controller: Controller) -> Iterator[Report]:
    failures = (outcome for outcome in controller.outcomes(*ANY_SEED) if outcome.fault is Cause.FAILED)
    returned = {
        step.stack for outcome in failures if outcome.returns_fault for step in outcome.find(Did.FAULT, Kind.READ)
    }

    def lost_reads(outcome: Outcome) -> Iterator[tuple[Stack, Step]]:
        """An error that comes out of a helper which changes something no longer says that a read has failed."""
        for step in outcome.find(Did.FAULT, Kind.READ, shuns=CHANGES) if is_lost(outcome) else ():
            if step.event and (controller.strict or not (step.event.external or step.stack in returned)):
                yield step.stack[-3:], step

    # A framework that holds the finalizer may act on the same answer in another way during deletion.
    seeds = [ANY_SEED, [Seed.DELETING]] if controller.driver.finalizer else [ANY_SEED]
    suspects = (controller.witnesses(some, Cause.FAILED, lost_reads) for some in seeds)
    for trial in chain.from_iterable(suspects):
        is_conditional = trial.call.stack in returned or any(outcome.returns_fault for outcome in trial.outcomes)
        for outcome in trial.outcomes if controller.strict or not is_conditional else ():
            if is_lost(outcome) and not outcome.reacted(Reaction.SINGLED | Reaction.GUESSED):
                timeout = Timeout(controller, trial, outcome)
                if misreading := timeout.misreading():
                    yield report(controller, timeout, misreading, is_conditional)


def is_lost(outcome: Outcome) -> bool:
    return not outcome.returns_fault


def report(controller: Controller, timeout: Timeout, misreading: Misreading, is_conditional: bool) -> Report:
    trial, call, harm = timeout.trial, timeout.loss.site, misreading.harm
    cost, label = harm.value
    start: Note = (trial.call, f"this can fail while the {controller.kind_of(trial.event)} exists")
    lost: Note = start if call is trial.call.site else (call, "the error comes back here, and goes no further")
    fault = FAULTS.get(harm, "any failure of {} is taken for NotFound").format(name_of(call))
    remedy = "test for NotFound, and return other errors"
    if harm is Harm.INVERTED:
        remedy = "return success for NotFound, and return other errors"
    doubts = tiers.when(conditional=is_conditional, not_kubernetes=trial.event.external)
    return Report(
        f"{fault}; on a timeout {cost}",
        "re-raise unless the status is 404" if timeout.loss.is_caught else remedy,
        (misreading.step, label) if harm is Harm.INVERTED else lost,
        [start, lost, (misreading.step, label)],
        doubts=[*misreading.doubts, *doubts, *tiers.about_intent(timeout.outcome)],
        witness=timeout.outcome,
        fault=call,
    )


RULE = Rule(
    "error-as-notfound",
    "notfound",
    "error",
    "Any failure of a read is taken to mean that the object does not exist.",
    check,
    yields_to=("finalizer-after-failed-cleanup",),
)
