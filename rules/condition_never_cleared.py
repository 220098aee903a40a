from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Site
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.project_facts.condition_settings import one_way_settings
from reconlint.analysis.report import Report
from reconlint.analysis.world.outcomes import Outcome, Wake
from reconlint.analysis.world.simulator import Seed
from reconlint.rule import Rule

MOST_TRIALS = 3  # of the calls that stand nearest before a setting


def check(controller: Controller) -> Iterator[Report]:
    if controller.is_open or controller.root.deleting:
        return
    reported = set()
    for setting, site in one_way_settings(controller):
        found = None if setting in reported else failure_that_stores(controller, site)
        if found:
            reported.add(setting)
            call, outcome = found
            yield Report(
                f"the condition `{setting.name}` is set to {setting.status} when a call fails, and nothing resets it; "
                "the object still says so after it has recovered",
                "on success, set the same type to its healthy status or remove it",
                (site, "no successful reconcile changes or removes this"),
                [(call, "this fails once")],
                tiers.about_path(outcome),
                outcome,
            )


def failure_that_stores(controller: Controller, site: Site) -> tuple[Step, Outcome] | None:
    """A failure whose branch holds the site, stores the status, and is retried."""
    for scenario in controller.scenarios(Seed.LIVE):
        failures = (outcome for outcome in controller.sweep(scenario) if outcome.fault is Cause.FAILED)
        faults = {step.stack: step for outcome in failures for step in outcome.find(Did.FAULT)}.values()
        near = [(way.index, step) for step in faults for way in step.stack if way.frame is site.frame]
        earlier = sorted((pair for pair in near if pair[0] < site.index), key=lambda pair: -pair[0])
        for _, call in earlier[:MOST_TRIALS]:
            for outcome in controller.trial(scenario, call, Cause.FAILED).outcomes:
                is_retried = outcome.wake in (Wake.ERROR, Wake.REQUEUE)
                if is_retried and outcome.reacted(Reaction.TOLD) and is_on_branch(site, outcome):
                    return call, outcome
    return None


def is_on_branch(site: Site, outcome: Outcome) -> bool:
    """A literal may be built on the line before the call that sets it."""
    steps = (step for step in outcome.aftermath() if step.branch and step.node.frame is site.frame)
    places = [step.node.at for step in steps if step.did in (Did.CALL, Did.EVENT)]
    tests = [step.node.at for step in outcome.aftermath() if step.did is Did.TEST and step.node.frame is site.frame]
    return any(site.index <= at <= site.index + 3 for at in places) and any(at < site.index for at in tests)


RULE = Rule(
    "condition-never-cleared",
    "status",
    "warning",
    "A condition is set when something fails, and no successful reconcile resets it.",
    check,
)
