from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.deletion.aftermath import Outcome, aftermath, without_failed_saves
from reconlint.analysis.queries.deletion.cleanup import (
    Cleanup,
    cleanup_steps,
    fault_of,
    holds_finalizer,
    is_destructive,
    may_not_be_external,
    other_ways,
    releasing_steps,
)
from reconlint.analysis.queries.deletion.deletion_status import (
    may_be_told_elsewhere,
    shows_trouble_in_status,
    untold_job_failures,
    waits,
)
from reconlint.analysis.queries.handlers import gives_up
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.roots import Framework
from reconlint.analysis.scenario import Ending
from reconlint.ir.events import Kind
from reconlint.rule import Rule

REMEDY = (
    "set a condition with a fixed reason and message, save it, and still retry; "
    "raw errors differ on each try, and every status change starts another reconcile"
)
STUCK = "the object stays Terminating and does not say why"


def check(controller: Controller) -> Iterator[Report]:
    if controller.is_open or not holds_finalizer(controller):
        return
    cleanups = [it for it in cleanup_steps(controller) if controller.strict or is_destructive(it.call)]
    # The outcomes of a call are those of all its callers, so they hold for each only where they agree.
    cleanups += [other for it in cleanups for other in other_ways(controller, it) if always_blocks(controller, it)]
    if controller.strict:
        cleanups += releasing_steps(controller) + waits(controller)
        yield from map(job_failed, untold_job_failures(controller))
    steps: dict[Site | Frame, Report] = {}
    for cleanup in cleanups:
        known = steps.get(cleanup.part)
        if (not known or known.strict) and (found := judge(controller, cleanup)):
            steps[cleanup.part] = known if known and found.strict else found
    yield from steps.values()


def always_blocks(controller: Controller, cleanup: Cleanup) -> bool:
    return not any(it.released or it.mark.status for it in aftermath(controller, cleanup.call))


def judge(controller: Controller, cleanup: Cleanup) -> Report | None:
    outcomes = without_failed_saves(aftermath(controller, cleanup.call))
    # An exception that nothing catches is left to the framework; no branch forgot to report it.
    handled = [it for it in outcomes if not (controller.python and it.returns_error and not it.mark.left)]
    stuck = [it for it in handled if not it.released]
    untold = [it for it in stuck or handled if not it.is_told]
    if not untold:
        return None
    worst = max(untold, key=lambda it: (it.returns_error, not it.ending.singled))
    blocks = (worst.returns_error and not worst.released) or not any(it.released for it in outcomes)
    found = report(cleanup, worst, blocks, strict=not (blocks and is_certain(controller, cleanup, worst, outcomes)))
    return found._replace(fault=fault(controller, cleanup, worst, outcomes))


def fault(controller: Controller, cleanup: Cleanup, worst: Outcome, outcomes: list[Outcome]) -> Event | Site:
    """Where the finalizer may go, it is the call, so that the finding yields. Otherwise each step has its own."""
    released = [it.ending for it in outcomes if it.released]
    if not (released or gives_up(controller)):
        return cleanup.step
    # Letting the finalizer go for one kind of error is one fault; saying nothing about all the others is another.
    is_apart = released and all(it.singled for it in released) and worst.returns_error and not worst.released
    return next(iter(worst.ending.leaves), cleanup.call) if is_apart else fault_of(cleanup.call)


def is_certain(controller: Controller, cleanup: Cleanup, worst: Outcome, outcomes: list[Outcome]) -> bool:
    """Whether an external delete fails with nothing told, where the status is the place to tell it."""
    if not is_destructive(cleanup.call) or may_not_be_external(controller, cleanup.call):
        return False
    if any(it.mark.status or it.mark.warning or it.mark.handed_on or it.mark.noted for it in outcomes):
        return False
    if controller.framework is Framework.KNATIVE and worst.returns_error:  # its wrapper posts an event
        return False
    if worst.ending.guessed or not (worst.returns_error or worst.mark.left is not worst.mark.carried):
        return False
    return not may_be_told_elsewhere(controller, cleanup.call) and shows_trouble_in_status(controller)


def report(cleanup: Cleanup, outcome: Outcome, blocks: bool, strict: bool) -> Report:
    step, call, left = cleanup.step, cleanup.call, outcome.mark.left
    cost = STUCK if blocks else "nobody learns what was left behind"
    trace: list[Note] = [(site, f"calls {name_of(site)}") for site in cleanup.way[:-1]]
    trace.append((call, "this delete fails" if call.kind == Kind.DELETE else "this fails"))
    leaves = [it for it in outcome.ending.leaves if it.site.frame is step.frame][:1]
    for leave in dict.fromkeys([*leaves, *filter(None, [left])]) if blocks else ():
        trace.append((leave, "the pass ends with status unchanged" if leave is left else "the failure is passed on"))
    label = "this cleanup step fails" if step is call.site else "deletion runs this cleanup step"
    return Report(
        f"a failure of {name_of(step)} during deletion never reaches the status; {cost}",
        REMEDY,
        (step, label),
        trace,
        strict=strict,
        ending=outcome.ending,
    )


def job_failed(ending: Ending) -> Report:
    at: Note = (ending.mark, "the cleanup Job has failed")
    trace = [at, *((it, "the pass ends with status unchanged") for it in ending.leaves[:1])]
    return Report(f"a failed cleanup Job never reaches the status; {STUCK}", REMEDY, at, trace, True, ending)


RULE = Rule(
    "deletion-error-without-status",
    "status",
    "warning",
    "A cleanup step fails during deletion, and the object never says so.",
    check,
    yields_to=("finalizer-after-failed-cleanup",),
)
