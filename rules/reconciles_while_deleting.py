from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.project_facts.garbage_collection import is_lasting_child
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.world.cells import World
from reconlint.analysis.world.outcomes import Outcome, Scenario
from reconlint.analysis.world.simulator import Seed
from reconlint.ir.events import Kind
from reconlint.rule import Rule

COST = "in a foreground deletion, each child that is collected is made again"


def check(controller: Controller) -> Iterator[Report]:
    if controller.is_open or controller.driver.deleting is not None or not controller.events(Kind.CREATE):
        return
    scenarios = controller.scenarios(Seed.DELETING)
    outcomes = [outcome for scenario in scenarios for outcome in controller.without_fault(scenario)]
    for outcome in (outcome for outcome in outcomes if outcome.drops_finalizer):
        for create in children(controller, outcome):
            removals = [step for step in outcome.before(create) if step.did is Did.EVENT and step.kind & Kind.REMOVAL]
            if removals:
                yield report(controller, outcome, create, removals[-1])
                return
    # A foreign finalizer, such as the garbage collector's, holds the object once ours has gone.
    for outcome in controller.without_fault(Scenario(World(deleting=True))) if controller.strict else ():
        for create in children(controller, outcome):
            yield report(controller, outcome, create, None)
            return


def children(controller: Controller, outcome: Outcome) -> Iterator[Step]:
    """The creates of owned children that a live object's reconcile makes too."""
    creates = () if outcome.stopped else sorted(outcome.events(Kind.CREATE), key=Step.order)
    return (step for step in creates if is_lasting_child(controller, step) and not controller.deletion.way(step))


def report(controller: Controller, outcome: Outcome, create: Step, removal: Step | None) -> Report:
    assert create.event
    child = f"an owned {controller.kind_of(create.event)}"
    trace: list[Note] = [(removal, "the finalizer is removed, and the reconcile goes on")] if removal else []
    if not removal and (read := controller.key_read()):
        trace.append((read, "this object may have a deletionTimestamp"))
    trace += [(site, f"calls {name_of(site)}") for site in create.callers]
    return Report(
        f"{child} is created although the object is being deleted; {COST}",
        "return as soon as the object has a deletionTimestamp and its cleanup is done",
        (create, "this still runs"),
        trace,
        tiers.when(only_in_foreground=not removal),
        outcome,
    )


RULE = Rule(
    "reconciles-while-deleting",
    "finalizer",
    "warning",
    "Owned children are created for an object that is being deleted.",
    check,
)
