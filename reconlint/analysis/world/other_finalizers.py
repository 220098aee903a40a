"""Reconciles of an object that also has another controller's finalizer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.drivers.base import Driver
from reconlint.analysis.frames import Event
from reconlint.analysis.interpreter.facts import Cell
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.values import ELEMENT, finalizers_owner
from reconlint.analysis.world.cells import World
from reconlint.analysis.world.fields import FINALIZER_LIST, Part
from reconlint.analysis.world.finalizers import DROPPED_BY, FOREIGN, adds
from reconlint.analysis.world.outcomes import Outcome, Scenario
from reconlint.analysis.world.reconciled_object import REFUSED
from reconlint.analysis.world.resources import kind_of
from reconlint.analysis.world.simulator import ANY_SEED, Seed, Simulator
from reconlint.frameworks.conditions import DOUBLES
from reconlint.frameworks.words import words
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Op, Var
from reconlint.ir.instructions import Branch
from reconlint.ir.mentions import with_parts


class Change(NamedTuple):
    outcome: Outcome
    event: Event
    write: Step | Event | None


def dropped(simulator: Simulator) -> Iterator[Change]:
    """The new lists that get stored without it, or handed to code that may store them."""
    if not any(simulator.is_own(event.object) for event in simulator.events(Kind.FINALIZERS_REPLACED)):
        return
    for world in (scenario.world for seed in ANY_SEED for scenario in simulator.scenarios(seed)):
        for outcome in simulator.without_fault(Scenario(world._replace(finalizers=world.finalizers | {FOREIGN}))):
            replaced = _event_in(DROPPED_BY, outcome)
            if (
                replaced is None
                or _is_rebuilt(replaced)
                or _is_template(replaced)
                or _waits_for_others(simulator, replaced)
            ):
                continue
            write = next(_later(simulator, outcome, replaced, Kind.WRITE | Kind.ESCAPE), None)
            if FOREIGN not in outcome.world.finalizers or (write and write.kind == Kind.ESCAPE):
                yield Change(outcome, replaced, write)


def refused_additions(simulator: Simulator) -> Iterator[Change]:
    """The object is being deleted, and only the other finalizer still holds it."""
    changes = simulator.events(Kind.FINALIZER)
    if not any(map(adds, changes)) or simulator.driver.deleting is False:
        return
    # A controller that removes its finalizer does test for deletion, if only in a way that was not understood.
    if (simulator.driver.is_open or not all(map(adds, changes))) and not simulator.scenarios(Seed.DELETING):
        return
    stored = simulator.finalizers.of_framework | {FOREIGN}
    for outcome in simulator.without_fault(Scenario(World(True, stored))):
        if write := _event_in(REFUSED, outcome):
            events = (step.event for step in outcome.path() if step.did is Did.EVENT and step.kind & Kind.FINALIZER)
            added = [event for event in events if event and adds(event) and simulator.is_own(event.object)]
            yield from (Change(outcome, add, write) for add in added[:1])


def is_forced(simulator: Simulator, outcome: Outcome, replaced: Event) -> bool:
    """Whether the code has counted the other finalizers, or goes on to delete the object."""
    later = [step.event for step in _later(simulator, outcome, replaced, Kind.WRITE | Kind.DELETE) if step.event]
    kinds = [(event.kind, kind_of(simulator.binder, event)) for event in later]
    is_deleted = any(kind == Kind.DELETE and (Kind.WRITE, name) in kinds for kind, name in kinds)
    return simulator.model.counts_finalizers or is_deleted


def presumes_others(outcome: Outcome) -> bool:
    """Whether a path has asked if any finalizer is left, and taken the way for yes."""
    answers = (step.fact for step in outcome.path() if step.did is Did.CHOICE and step.fact and step.fact.truth)
    return any(isinstance(fact.symbol, Part) and fact.symbol.field.path == FINALIZER_LIST for fact in answers)


def is_handed_in(driver: Driver) -> bool:
    """Whether an open root looks like a handler: a method that is given the object, or is the object."""
    own, receiver = driver.binder.ownership.own, driver.root.function.receiver
    if not (own and receiver) or DOUBLES.intersection(words(receiver.name)):
        return False
    is_looked_up = own.literal or (own.origin and (own.origin.args or not own.origin.receiver))
    return not is_looked_up and own.field != ELEMENT


def _event_in(cell: Cell, outcome: Outcome) -> Event | None:
    fact = outcome.state.load(cell)
    return fact.const if fact and isinstance(fact.const, Event) else None


def _later(simulator: Simulator, outcome: Outcome, change: Event, kinds: int) -> Iterator[Step]:
    """The events that follow a change, and are about the reconciled object."""
    ownership, steps = simulator.binder.ownership, outcome.path()
    first = next((index for index, step in enumerate(steps) if step.event is change), len(steps))
    for step in steps[first:]:
        if step.did is Did.EVENT and step.event and step.kind & kinds:
            subject, key = step.event.object, step.event.detail
            if (subject and ownership.carries(subject)) or (key and ownership.names_own(key)):
                yield step


def _is_rebuilt(replaced: Event) -> bool:
    """Whether its function also assigns a filtered list, for which this one prepares or stands in when it is empty."""
    sites = (site for site in replaced.site.frame.active if site is not replaced.site)
    changes = (event for site in sites if site.name == replaced.site.name for event in site.events)
    return any(event.kind == Kind.FINALIZER_REMOVE and event.object is replaced.object for event in changes)


def _waits_for_others(simulator: Simulator, replaced: Event) -> bool:
    """Whether it comes after a test such as `len(foreign(obj.Finalizers)) == 0`."""
    values = simulator.binder.values
    for site in replaced.site.stack:
        for at, branch in enumerate(site.frame.code):
            if type(branch) is Branch and site.frame.shape.dominates(at, site.index):
                counted = (part.args[0] for part in with_parts(branch.test) if type(part) is Op and part.op == "len")
                calls = (
                    site.frame.sites.get(place)
                    for var in counted
                    if type(var) is Var
                    for place in site.frame.shape.reaching(var, at)
                )
                if any(
                    finalizers_owner(given)
                    for call in calls
                    if call and call.is_call
                    for given in values.arguments(call)
                ):
                    return True
    return False


def _is_template(replaced: Event) -> bool:
    """Whether the copy also loses its UID, so that it can only serve to make another object."""
    made = replaced.object
    changed = [*(call.name for call in made.calls or ()), *(store[0] for store in made.stores or ())] if made else []
    return "SetUID" in changed or "UID" in changed
