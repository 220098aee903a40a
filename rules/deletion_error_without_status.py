from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Site
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.tiers import Doubt
from reconlint.analysis.world.deletion import Cleanup
from reconlint.ir.events import Kind
from reconlint.rule import Rule

REMEDY = (
    "set a condition with a fixed reason and message, save it, and still retry; "
    "raw errors differ on each try, and every status change starts another reconcile"
)
STUCK = "the object stays Terminating and does not say why"


def check(controller: Controller) -> Iterator[Report]:
    if controller.is_open or not controller.deletion.is_awaited:
        return
    deletion, steps = controller.deletion, dict[Site, Report]()
    calls = deletion.may_clean_up if controller.strict else deletion.is_destructive
    for cleanup in deletion.failures(Cause.FAILED, Kind.DELETE | Kind.WRITE | Kind.REMOTE, calls):
        known = steps.get(cleanup.step)
        if (not known or known.doubts) and (found := judge(controller, cleanup)):
            steps[cleanup.step] = known if known and found.doubts else found
    yield from steps.values()
    for outcome, test in deletion.failed_jobs() if controller.strict else ():
        message = f"a failed cleanup Job never reaches the status; {STUCK}"
        yield Report(message, REMEDY, (test, "the cleanup Job has failed"), [], [Doubt.NOT_EXTERNAL], outcome)


def judge(controller: Controller, cleanup: Cleanup) -> Report | None:
    trial = cleanup.trial
    # An exception that nothing catches is left to the framework: no branch forgot to report it.
    handled = [outcome for outcome in trial.outcomes if not outcome.stopped and not outcome.is_uncaught]
    stuck = [outcome for outcome in handled if not trial.releases(outcome)]
    untold = [outcome for outcome in stuck or handled if not outcome.reacted(Reaction.TOLD)]
    if len(untold) < len(stuck or handled):  # a status that says so already is not written again
        untold = [outcome for outcome in untold if not outcome.reacted(Reaction.CHOSE)]
    if not untold:
        return None
    worst = max(untold, key=lambda outcome: (outcome.returns_fault, not outcome.reacted(Reaction.SINGLED)))
    blocks = bool(stuck) and (worst.returns_fault or len(stuck) == len(handled))
    doubts = tiers.when(
        not_external=not controller.deletion.is_destructive(trial.call),
        not_blocking=not blocks,
        told_sometimes=any(outcome.reacted(Reaction.TOLD) for outcome in trial.outcomes),
        warned=any(outcome.reacted(Reaction.WARNED) for outcome in trial.outcomes),
        handed_on=any(outcome.reacted(Reaction.HANDED_ON) for outcome in trial.outcomes),
    ) or tiers.when(no_failures_in_status=not controller.shows_trouble_in_status())
    trace: list[Note] = [(site, f"calls {name_of(site)}") for site in cleanup.way[:-1]]
    trace.append((trial.call, "this fails"))
    leaves = [step for step in worst.aftermath() if step.did is Did.LEAVE and step.branch]
    trace += [(step, "the reconcile ends with status unchanged") for step in leaves[-1:] if blocks]
    cost = STUCK if blocks else "nobody learns what was left behind"
    return Report(
        f"a failure of {name_of(cleanup.step)} during deletion never reaches the status; {cost}",
        REMEDY,
        (cleanup.step, "this cleanup step fails" if cleanup.step is trial.call.site else "deletion runs this step"),
        trace,
        doubts=[*doubts, *tiers.about_path(worst)],
        witness=worst,
        fault=cleanup.step
        if worst.returns_fault and not worst.gave_up and len(stuck) == len(handled)
        else cleanup.fault,
    )


RULE = Rule(
    "deletion-error-without-status",
    "status",
    "warning",
    "A cleanup step fails during deletion, and the object never says so.",
    check,
    yields_to=("finalizer-after-failed-cleanup",),
)
