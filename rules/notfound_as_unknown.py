from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.roots import Framework
from reconlint.analysis.world.outcomes import Outcome, Trial
from reconlint.analysis.world.simulator import ANY_SEED
from reconlint.analysis.world.waits import Wait, deletion_wait, is_unread_answer, may_wait, says_gone
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    if controller.root.framework is Framework.STATUS_READER:
        # A read that is only guessed, such as another status reader, has its own answer for NotFound.
        firsts = [read for read in controller.events(Kind.READ)[:1] if not read.meaning.guessed]
        for trial in controller.trials(ANY_SEED, Cause.NOT_FOUND, Kind.READ, lambda step: step.event in firsts):
            if trial.outcomes and not is_recognised(trial) and not any(map(says_gone, trial.outcomes)):
                yield blind_reader(trial)
    if may_wait(controller.frames):
        binder = controller.binder
        for trial in controller.suspects(ANY_SEED, Cause.NOT_FOUND, lambda step: deletion_wait(binder, step), is_blind):
            wait = deletion_wait(binder, trial.call)
            # Only a loop can leave no outcome at all, by never ending.
            is_shown = wait and (trial.outcomes or not wait.is_poll) and not is_recognised(trial)
            if wait and is_shown and not any(map(wait.is_ended_by, trial.outcomes)):
                yield blind_wait(controller, trial, wait)


def is_blind(outcome: Outcome) -> bool:
    return not outcome.reacted(Reaction.RECOGNISED)


def is_recognised(trial: Trial) -> bool:
    return not all(map(is_blind, trial.outcomes))


def blind_reader(trial: Trial) -> Report:
    outcome = trial.outcomes[0]
    end = [trial.call, *[step for step in outcome.aftermath() if step.did is Did.LEAVE]][-1]
    return Report(
        "this status reader answers NotFound like any other failure; a wait for the resource's deletion hangs",
        "test for NotFound first, and answer it with `status.NotFoundStatus`",
        (end, "the answer is the same as for any other error"),
        [(trial.call, f"once the resource is deleted, {name_of(trial.call.site)} gives NotFound")],
        doubts=[*tiers.about_path(outcome), *tiers.when(handed_on=is_unread_answer(end))],
        witness=outcome,
        fault=trial.call.site,
    )


def blind_wait(controller: Controller, trial: Trial, wait: Wait) -> Report:
    kind, outcome = controller.kind_of(trial.event), next(iter(trial.outcomes), None)
    fails = bool(outcome and outcome.returns_fault)
    trace: list[Note] = [(wait.delete, f"the {kind} is deleted here")] if wait.delete else []
    trace.append((trial.call, f"once it is gone, {name_of(trial.call.site)} gives NotFound"))
    answers = [step for step in outcome.aftermath() if step.did is Did.LEAVE] if outcome and wait.is_poll else []
    trace += [(answer, "which gets the same answer as any other error") for answer in answers[:1]]
    return Report(
        f"this wait for a deletion takes NotFound for {'a failure' if fails else '`not yet`'}; "
        f"it {'fails' if fails else 'hangs'} once the {kind} is gone",
        "test for NotFound, and end the wait successfully",
        trace[-1],
        [*trace, (wait.at, "so this fails" if fails else "so this goes on waiting")],
        doubts=[doubt for one in trial.outcomes for doubt in tiers.about_path(one)],
        witness=outcome,
        fault=trial.call.site,
    )


RULE = Rule(
    "notfound-as-unknown",
    "notfound",
    "error",
    "A status reader, or a wait for a deletion, cannot see that the object is gone.",
    check,
    yields_to=("notfound-fallthrough",),
)
