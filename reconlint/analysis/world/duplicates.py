"""Finds the faults after which a retry makes a second external resource, because the first one's ID was lost."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final, NamedTuple

from reconlint.analysis.interpreter.facts import Cause, Taint
from reconlint.analysis.interpreter.trail import Step
from reconlint.analysis.world import cells, resources
from reconlint.analysis.world.cells import Existence, Path, World
from reconlint.analysis.world.fresh_values import FreshValues
from reconlint.analysis.world.outcomes import Outcome, Scenario, Wake
from reconlint.analysis.world.requests import Action
from reconlint.analysis.world.simulator import Seed, Simulator
from reconlint.frameworks.things import is_attachment, is_upsert, says_assigned_id
from reconlint.ir.events import Kind

_MOST_FIELDS: Final = 4


class Duplicate(NamedTuple):
    create: Step
    failing: Step
    outcome: Outcome
    is_save: bool  # what fails is a write of the reconciled object


def duplicates(simulator: Simulator) -> Iterator[Duplicate]:
    if not any(event.external for event in simulator.events(Kind.CREATE)):
        return
    outcomes = simulator.faultless(Seed.LIVE)
    steps = [step for outcome in outcomes for step in outcome.events(Kind.CREATE | Kind.READ | Kind.LIST)]
    external = {step.site: step for step in steps if step.event and step.event.external}.values()
    for create in (step for step in external if step.kind == Kind.CREATE and _is_anonymous(simulator, step)):
        reads = (step for step in external if step.kind != Kind.CREATE and step.order() < create.order())
        if not any(_may_find(simulator, read, create) for read in reads):
            yield from _lose_id(simulator, create)


def _is_anonymous(simulator: Simulator, create: Step) -> bool:
    """Whether nothing that the controller gives to a create lets the provider know a repeated one."""
    assert create.event
    if any(is_attachment(site.name) or is_upsert(site.name) for site in (create.site, resources.telling_call(create))):
        return False
    return not FreshValues(simulator.binder).may_be_named(create.event)


def _may_find(simulator: Simulator, read: Step, create: Step) -> bool:
    """A look-up by the recorded ID cannot find what has none."""
    fields = (getattr(fact.symbol.name, "spelling", "") for fact in read.node.operands if fact and fact.symbol)
    is_by_id = any(says_assigned_id(field) and field.lower().startswith("status") for field in fields)
    return not is_by_id and resources.may_be_same(simulator.binder, read, create)


def _id_fields(simulator: Simulator) -> list[Path]:
    fields = simulator.model.fields
    read = {path for scenario in simulator.scenarios(Seed.LIVE) for path in simulator.fields_read(scenario)}
    paths = sorted(path for path in read & fields.assigned if says_assigned_id(fields.field(path).spelling))
    return [path for path in paths if "[]" not in path][:_MOST_FIELDS]


def _lose_id(simulator: Simulator, create: Step) -> Iterator[Duplicate]:
    """The twin, in which nothing fails, must record the ID and then create no more."""
    actions = frozenset({(create.site, Action.CREATES)})
    unset = tuple([(path, simulator.model.fields.unset()) for path in _id_fields(simulator)])
    start = Scenario(World(False, simulator.finalizers.all, Existence.ABSENT, unset), actions)

    def creates_again(world: World) -> bool:
        later = simulator.without_fault(Scenario(world, actions))
        return any(cells.is_set(cells.DUPLICATED, outcome.state) for outcome in later)

    births = [one for one in simulator.without_fault(start) if one.succeeds and one.world.resource is Existence.PRESENT]
    if simulator.driver.root.handler == "create":  # which kopf calls only until it has succeeded
        births = births if _gives_id(simulator, create) else []
    else:
        recorded = (one for one in births if any(fact.taint & Taint.RESOURCE for _, fact in one.world.fields))
        births = [birth for birth in recorded if not creates_again(birth.world)]
    steps = {step.stack: step for birth in births for step in birth.events(Kind.FALLIBLE) if _is_at_risk(step, create)}
    for step in sorted(steps.values(), key=lambda step: (_is_save(simulator, step), step.order())):
        for outcome in simulator.trial(start, step, Cause.FAILED).outcomes:
            is_retried = outcome.wake in (Wake.ERROR, Wake.REQUEUE) and outcome.world.resource is Existence.PRESENT
            is_undone = any(later.branch for later in outcome.events(Kind.DELETE))
            if is_retried and not is_undone and outcome.world.fields == unset and creates_again(outcome.world):
                yield Duplicate(create, step, outcome, _is_save(simulator, step))
                return


def _gives_id(simulator: Simulator, create: Step) -> bool:
    """Whether the code takes an ID from the create's result."""
    site = create.site
    parts = [simulator.binder.calls.result(site, 0)] if site.call.results else []
    for part in parts:
        parts += [child for child in (part.children or {}).values() if child.parent is part]
    return any(says_assigned_id(part.field) for part in parts)


def _is_at_risk(step: Step, create: Step) -> bool:
    before = step.node.world
    if not isinstance(before, World) or before.resource is not Existence.PRESENT or step.site is create.site:
        return False
    return not any(fact.taint & Taint.RESOURCE for _, fact in before.fields)


def _is_save(simulator: Simulator, step: Step) -> bool:
    """A read of the reconciled object after the create belongs to the write that follows it."""
    return bool(step.event and simulator.is_own(step.event.object) and not step.event.external)
