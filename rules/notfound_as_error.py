from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.trail import Did
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.tiers import Doubt
from reconlint.analysis.world import gone
from reconlint.analysis.world.handling import handling
from reconlint.analysis.world.outcomes import Outcome, Trial, Wake
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    trial = gone.deleted_object(controller)
    if trial is None:
        return
    outcomes = [outcome for outcome in trial.outcomes if not outcome.stopped]
    retried = [(outcome, cost) for outcome in outcomes if (cost := gone.retries(controller, outcome))]
    # A reconcile that goes on to other requests has work to come back for.
    is_idle = not any(step.kind & Kind.FALLIBLE for outcome in outcomes for step in outcome.aftermath())
    for outcome, cost in retried:
        if outcome.returns_fault and (handled := handling(outcome)) and handled.falls_through:
            continue  # notfound-fallthrough's, even where that rule is turned off
        if outcome.returns_fault or (is_idle and len(retried) == len(outcomes)):
            doubts = tiers.when(
                conditional=any(
                    not other.error or other.wake is Wake.NOTHING for other in outcomes if not other.gave_up
                )
            )
            yield report(controller, trial, outcome, "is returned as an error", cost, doubts)
    if outcomes and is_idle and all(outcome.succeeds and outcome.wake is Wake.REQUEUE for outcome in outcomes):
        # An earlier read may end the timer, once its own object has gone too.
        follows_read = bool(outcomes[0].events(Kind.READ))
        doubts = tiers.when(polls=follows_read or tiers.says_waiting(outcomes[0].aftermath()))
        yield report(controller, trial, outcomes[0], "ends in a requeue", "reconciled on a timer for ever", doubts)


def report(controller: Controller, trial: Trial, outcome: Outcome, how: str, cost: str, doubts: list[Doubt]) -> Report:
    kind = controller.kind_of(trial.event)
    trace: list[Note] = [(trial.call, f"once the {kind} is deleted, {name_of(trial.call.site)} gives NotFound")]
    if handled := handling(outcome):
        trace.append((handled.test, "this recognises it"))
    trace += [(site, "the error comes back here") for site in reversed(trial.call.callers) if outcome.returns_fault]
    ends = [step for step in outcome.aftermath() if step.did is Did.LEAVE and not step.callers] or [trial.call]
    label = "this asks for another reconcile" if outcome.succeeds else "the error goes to the framework, which retries"
    circumstances = tiers.when(
        deletes_filtered=gone.is_never_queued(controller),
        own_host=gone.is_own_host(controller, trial),
        not_always_read=gone.is_read_sometimes(controller, trial),
    )
    return Report(
        f"NotFound for the {kind} being reconciled {how}; a deleted {kind} is {cost}",
        "when the error is NotFound, return with no error and no requeue",
        (ends[-1], label),
        trace,
        doubts=[*doubts, *circumstances, *tiers.about_path(outcome)],
        witness=outcome,
        fault=trial.call.site,
    )


RULE = Rule(
    "notfound-as-error",
    "notfound",
    "error",
    "NotFound for the object being reconciled is retried.",
    check,
    yields_to=("notfound-fallthrough",),
)
