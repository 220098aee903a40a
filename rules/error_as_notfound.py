from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import chain

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.world.misreading import Harm, Misreading, Timeout, is_look_up, timeouts
from reconlint.analysis.world.outcomes import Outcome
from reconlint.analysis.world.simulator import ANY_SEED, Seed
from reconlint.ir.events import Kind
from reconlint.rule import Rule

FAULTS = {
    Harm.CARRIES_ON: "every status but 404 from {} is dropped",
    Harm.INVERTED: "the test for NotFound from {} is the wrong way round",
}


def check(controller: Controller) -> Iterator[Report]:
    returned = controller.faults(ANY_SEED, Cause.FAILED, Kind.READ, lambda outcome: outcome.returns_fault)

    def lost_reads(outcome: Outcome) -> Iterator[tuple[Hashable, Step]]:
        for read in outcome.find(Did.FAULT, Kind.READ) if is_lost(outcome) else ():
            if read.event and is_look_up((way := outcome.way_up(read))[0]):
                yield tuple(site.place for site in read.stack[-1 - len(way) :]), read

    # A framework that holds the finalizer may act on the same answer in another way during deletion.
    seeds = [ANY_SEED, [Seed.DELETING]] if controller.driver.finalizer else [ANY_SEED]
    suspects = (controller.witnesses(some, Cause.FAILED, lost_reads) for some in seeds)
    for trial in chain.from_iterable(suspects):
        is_conditional = trial.call.stack in returned or any(outcome.returns_fault for outcome in trial.outcomes)
        lost = [one for one in trial.outcomes if is_lost(one) and not one.reacted(Reaction.SINGLED | Reaction.GUESSED)]
        for timeout in timeouts(controller, trial, lost):
            if misreading := timeout.misreading():
                yield report(controller, timeout, misreading, is_conditional)


def is_lost(outcome: Outcome) -> bool:
    return not outcome.returns_fault


def report(controller: Controller, timeout: Timeout, misreading: Misreading, is_conditional: bool) -> Report:
    trial, call, harm = timeout.trial, timeout.lost.site, misreading.harm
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
        "re-raise unless the status is 404" if timeout.lost.is_caught else remedy,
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
    strict_only=True,
)
