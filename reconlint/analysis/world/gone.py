"""The reconcile of an object that has been deleted."""

from __future__ import annotations

from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.trail import Did
from reconlint.analysis.project_facts.watches import Watches
from reconlint.analysis.values import NAME, Role
from reconlint.analysis.world.lost_errors import precedes
from reconlint.analysis.world.outcomes import Outcome, Trial, Wake
from reconlint.analysis.world.resources import kind_of
from reconlint.analysis.world.simulator import Seed, Simulator
from reconlint.frameworks.watches import HOSTS
from reconlint.ir.events import Kind
from reconlint.ir.instructions import Branch


def deleted_object(simulator: Simulator) -> Trial | None:
    """The read by its key gives NotFound. None if the framework makes that read."""
    read = simulator.key_read()
    if read is None or read.event is None or read.event.meaning.absorbs:
        return None
    return simulator.trial(simulator.scenarios(Seed.GONE)[0], read, Cause.NOT_FOUND)


def retries(simulator: Simulator, outcome: Outcome) -> str:
    """What becomes of the key after this error, for a message. Empty if it is dropped."""
    if not outcome.error or not (outcome.gave_up or outcome.wake is Wake.ERROR):
        return ""
    if Watches(simulator.binder, simulator.driver.root).filters_not_found():
        return ""
    return "retried until the worker gives up" if outcome.gave_up else "retried for ever"


def is_never_queued(simulator: Simulator) -> bool:
    """Whether predicates drop the delete event, and nothing makes up for that: a timer, or a delete of its own."""
    has_timer = any(twin.wake is Wake.REQUEUE for twin in _live(simulator))
    deletes_it = any(simulator.is_own(delete.object) for delete in simulator.events(Kind.DELETE))
    return not (has_timer or deletes_it) and Watches(simulator.binder, simulator.driver.root).misses_deletions()


def is_own_host(simulator: Simulator, trial: Trial) -> bool:
    """Whether it picks among Nodes or Namespaces. It then mostly serves the one that it runs in, and goes with it."""
    values = simulator.binder.values
    if kind_of(simulator.binder, trial.event) not in HOSTS:
        return False
    choices = (step.node for outcome in trial.outcomes for step in outcome.find(Did.CHOICE) if not step.branch)
    tests = (
        values.of(one.frame, code.test, one.at) for one in choices if type(code := one.frame.code[one.at]) is Branch
    )
    if any(part.field in NAME and part.root.role is Role.KEY for test in tests for part in values.parts(test)):
        return True
    return Watches(simulator.binder, simulator.driver.root).selects_objects()


def is_read_sometimes(simulator: Simulator, trial: Trial) -> bool:
    """Whether work that follows the read is reached without it too, or every reconcile has created others by then."""
    read = trial.call
    steps = {step.stack: step for twin in _live(simulator) for step in twin.events(Kind.FALLIBLE)}.values()
    if any(step.kind == Kind.CREATE and precedes(step, read) for step in steps):
        return True
    later = ((site, other) for site in read.stack for other in site.frame.active if other.index > site.index)
    return any(
        site.frame.shape.meeting(site.index, other.index) == other.index
        and not site.frame.shape.dominates(site.index, other.index)
        for site, other in later
    )


def _live(simulator: Simulator) -> list[Outcome]:
    return simulator.faultless(Seed.LIVE)
