from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.tiers import Doubt
from reconlint.analysis.world import waits
from reconlint.analysis.world.gone import deleted_object, retries
from reconlint.analysis.world.handling import Handling, handlings
from reconlint.analysis.world.outcomes import Outcome, Trial
from reconlint.analysis.world.simulator import ANY_SEED
from reconlint.ir.events import Kind
from reconlint.rule import Rule

REMEDIES = {Kind.CREATE: "it is created here", Kind.DELETE: "the cleanup is done here"}


def check(controller: Controller) -> Iterator[Report]:
    if trial := deleted_object(controller):
        for outcome, handled in handlings(trial):
            if handled.falls_through and outcome.returns_fault and (retried := retries(controller, outcome)):
                cost = f"a deleted {controller.kind_of(trial.event)} is {retried}"
                yield report(controller, trial, outcome, handled, cost, [])
    others = controller.suspects(
        ANY_SEED,
        Cause.NOT_FOUND,
        calls=lambda step: step.event and not controller.is_own(step.event.object),
        where=lambda outcome: outcome.reacted(Reaction.REPEATED),
    )
    for trial in others:
        ways = handlings(trial)
        dropped = [handled for outcome, handled in ways if not handled.leave and outcome.succeeds]
        for outcome, handled in ways:
            doubts = settled(controller, trial, outcome, handled, dropped) if handled.leave else None
            if doubts is not None:
                yield report(
                    controller, trial, outcome, handled, "the operation fails although nothing is left to do", doubts
                )


def settled(
    controller: Controller, trial: Trial, outcome: Outcome, handled: Handling, dropped: list[Handling]
) -> list[Doubt] | None:
    """None if the branch leaves something to retry, as it does for a missing dependency."""
    is_cleanup = trial.event.kind == Kind.DELETE or controller.deletion.needs(trial)
    is_recorded = outcome.reacted(Reaction.NOTED | Reaction.WARNED)
    remedy = handled.remedy
    if remedy and remedy.kind != Kind.DELETE:
        if any(other.end and handled.end and other.end.place != handled.end.place for other in dropped):
            return None  # the stale error only stands in for a later failure
        creates = (step for step in outcome.events(Kind.CREATE) if step.branch)
        is_other = remedy.kind == Kind.CREATE and not any(controller.may_make(step, trial.call) for step in creates)
        return tiers.when(may_be_dependency=is_other, overwritten=dropped and handled.choices > 1)
    if is_recorded or trial.event.kind == Kind.WRITE:
        return None
    if remedy:
        return tiers.when(may_be_dependency=not is_cleanup)
    if trial.event.kind == Kind.READ and not is_cleanup and waits.is_repeated(trial.call):
        return None  # it waits for the object to appear, and the last NotFound says that it has not
    # A branch that lets NotFound go under some condition means to return it otherwise.
    if dropped or handled.is_outright or not (handled.is_written or handled.is_let_through):
        return None
    is_translated = handled.raises and outcome.returns_fault and not outcome.returns_not_found
    if not is_cleanup and not handled.steps and (handled.is_guarded or is_translated):
        return None
    if not (outcome.returns_fault or handled.is_heeded):
        return None
    if handled.default or is_cleanup or not (handled.steps or handled.choices):
        return tiers.when(offered=controller.is_open and handled.default)
    is_skipping = tiers.says_skipping(handled.steps)
    if not handled.raises or handled.choices or (handled.has_else and not is_skipping):  # the test only picks words
        return None
    return tiers.when(only_logs=not is_skipping)


def report(
    controller: Controller, trial: Trial, outcome: Outcome, handled: Handling, cost: str, doubts: list[Doubt]
) -> Report:
    assert handled.leave
    leaves = "raised" if handled.raises else "returned"
    does = "this branch deals with it" if handled.is_written else "this sets it apart from other errors"
    trace: list[Note] = [
        (trial.call, f"the {controller.kind_of(trial.event)} is gone, so {name_of(trial.call.site)} gives NotFound"),
        (handled.test, does + ("" if handled.is_outright else ", and does not return")),
    ]
    if remedy := handled.remedy:
        trace.append((remedy, REMEDIES.get(remedy.kind, "the finalizer is removed here")))
    elif handled.default:
        trace.append((handled.default, "a default takes its place here"))
    success = "`return`, or raise only for other errors" if handled.raises else "a return whose error is `nil`"
    return Report(
        f"NotFound is handled, then still {leaves}; {cost}",
        f"end the NotFound branch with {success}",
        (handled.leave, f"the same NotFound is {leaves} here"),
        trace,
        doubts=[*doubts, *tiers.about_path(outcome)],
        witness=outcome,
        fault=trial.call.site,
    )


RULE = Rule(
    "notfound-fallthrough",
    "notfound",
    "error",
    "A branch deals with NotFound, and the error is then returned all the same.",
    check,
)
