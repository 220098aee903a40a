from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did, Stack, Step
from reconlint.analysis.project_facts.condition_settings import ConditionSettings
from reconlint.analysis.report import Report
from reconlint.analysis.world.outcomes import Outcome, Wake
from reconlint.analysis.world.simulator import Seed
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    if controller.is_open or controller.root.deleting:
        return
    settings = ConditionSettings(controller)

    def one_way_notes(outcome: Outcome) -> Iterator[tuple[Stack, Step]]:
        for note in outcome.find(Did.NOTE) if settings.one_sided else ():
            if note.branch and (found := settings.made_by(note)) and not settings.may_be_reset(found.setting):
                yield from ((note.stack, fault) for fault in outcome.faults_before(note))

    reported = set()
    for trial in controller.witnesses([Seed.LIVE], Cause.FAILED, one_way_notes):
        for outcome in filter(is_stored_and_retried, trial.outcomes):
            steps = (step for step in outcome.aftermath() if step.branch and step.did in (Did.CALL, Did.EVENT))
            for setting, site in filter(None, map(settings.made_by, steps)):
                is_beside = any(caller.frame is site.frame for caller in trial.call.stack)
                if is_beside and setting not in reported and not settings.may_be_reset(setting):
                    reported.add(setting)
                    yield Report(
                        f"the condition `{setting.name}` is set to {setting.status} when a call fails, "
                        "and nothing resets it; the object still says so after it has recovered",
                        "on success, set the same type to its healthy status or remove it",
                        (site, "no successful reconcile changes or removes this"),
                        [(trial.call, "this fails once")],
                        tiers.about_path(outcome),
                        outcome,
                    )


def is_stored_and_retried(outcome: Outcome) -> bool:
    return outcome.wake in (Wake.ERROR, Wake.REQUEUE) and outcome.reacted(Reaction.TOLD)


RULE = Rule(
    "condition-never-cleared",
    "status",
    "warning",
    "A condition is set when something fails, and no successful reconcile resets it.",
    check,
)
