"""Plays scenarios: runs a controller's driver in some World, with every fault at once or with one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from enum import Enum, auto
from typing import Final

from reconlint.analysis.binding import hints
from reconlint.analysis.drivers.base import Driver, Reconcile
from reconlint.analysis.frames import Event, Frame
from reconlint.analysis.interpreter.facts import Cause, Fact
from reconlint.analysis.interpreter.interpreter import Interpreter
from reconlint.analysis.interpreter.protocols import ANY_FAULT, Faults
from reconlint.analysis.interpreter.state import Address, Inputs, State
from reconlint.analysis.interpreter.trail import Did, Stack, Step
from reconlint.analysis.values import Value
from reconlint.analysis.world import cells
from reconlint.analysis.world.api_server import Traits
from reconlint.analysis.world.cells import Existence, Path, World
from reconlint.analysis.world.fields import Field
from reconlint.analysis.world.finalizers import Finalizers
from reconlint.analysis.world.outcomes import Outcome, Scenario, Trial
from reconlint.analysis.world.requests import Requests
from reconlint.frameworks import subresources
from reconlint.ir.events import Kind
from reconlint.project.graph import reachable


class Seed(Enum):
    """Real controllers wait on children, clouds and clocks, so no state is reached by running from a new object."""

    LIVE = auto()  # it has the controller's finalizers
    NEW = auto()  # it has none yet
    DELETING = auto()  # it has them, or those that are left after some have been removed
    GONE = auto()  # nothing can be read from it


ANY_SEED: Final = (Seed.LIVE, Seed.NEW, Seed.DELETING)
_MOST_WITNESSES: Final = 2  # a sweep is rough, so the first may not show what it suggests


class Simulator:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.binder = driver.binder
        self.frames = _bound_frames(driver.entries)
        self._events = _events_in(self.frames)
        ownership = self.binder.ownership
        changes = [event for event in self.events(Kind.FINALIZER) if ownership.is_own(event.object) or not event.object]
        self.finalizers = Finalizers(changes, driver.finalizer)
        own = self.binder.values.type_of(ownership.own) if ownership.own else None
        writes_status = any(ownership.is_own(event.object) for event in self.events(Kind.STATUS_WRITE))
        traits = Traits(writes_status, bool(own and subresources.BUILT_IN.match(own.package)))
        self.model = Requests(self.binder, self.finalizers, traits)
        self.interpreter = Interpreter(self.binder, self.model)
        self._scenarios: dict[Seed, list[Scenario]] = {}
        self._sweeps: dict[Scenario, list[Outcome]] = {}
        self._successes: dict[Scenario, list[Outcome]] = {}
        self._trials: dict[tuple[Scenario, Cause, Stack], Trial] = {}
        self._read: dict[Scenario, Inputs] = {}
        self._starts: dict[Scenario, Inputs] = {}

    def events(self, kinds: int) -> list[Event]:
        """Those that the binder has found, whether or not a path reaches them."""
        return [event for event in self._events if event.kind & kinds]

    def is_own(self, value: Value | None) -> bool:
        """Whether a value is the reconciled object."""
        return self.binder.ownership.is_own(value)

    def reconciles_another(self, frame: Frame) -> bool:
        """Whether a helper is a reconciler in its own right: it runs the whole finalizer protocol of another object."""
        if (
            self.driver.is_open
            or not frame.holds & Kind.FINALIZER_ADD
            or not hints.mentions(frame.function, "DeletionTimestamp")
        ):
            return False
        given = [value for value in frame.arguments.values() if isinstance(value, Value) and not self.is_own(value)]
        changes = {event.kind for event in _events_in(_bound_frames([frame])) if event.object in given}
        return changes >= {Kind.FINALIZER_ADD, Kind.FINALIZER_REMOVE}

    def scenarios(self, seed: Seed) -> list[Scenario]:
        if seed not in self._scenarios:
            self._scenarios[seed] = self._find_scenarios(seed)
        return self._scenarios[seed]

    def _find_scenarios(self, seed: Seed) -> list[Scenario]:
        everything, deleting = self.finalizers.all, self.driver.deleting
        if seed is Seed.GONE:
            return [Scenario(World())]
        if seed is not Seed.DELETING:
            finalizers = everything if seed is Seed.LIVE else self.finalizers.at_first
            is_same = seed is Seed.NEW and finalizers == everything
            return [] if deleting or is_same else [Scenario(World(False, finalizers))]
        if deleting is False or not (deleting or self._tests_deletion()):
            return []
        found = [Scenario(World(True, everything))]
        if None not in self.finalizers.removed and (
            own := everything & self.finalizers.removed
        ):  # another actor takes off the rest
            found += [Scenario(World(True, own))] if own != everything and not deleting else []
        for scenario in found:
            left = {one.world.finalizers for one in self.sweep(scenario) if one.succeeds and not one.fault}
            staged = (Scenario(World(True, names)) for names in sorted(left, key=sorted) if names)
            found += [one for one in staged if one not in found and frozenset() not in left]
        return found

    def outcomes(self, *seeds: Seed) -> list[Outcome]:
        return [outcome for seed in seeds for scenario in self.scenarios(seed) for outcome in self.sweep(scenario)]

    def faultless(self, *seeds: Seed) -> list[Outcome]:
        return [outcome for outcome in self.outcomes(*seeds) if not outcome.fault]

    def sweep(self, scenario: Scenario) -> list[Outcome]:
        """All outcomes with at most one fault. Faults are followed only roughly, so it takes a trial to be sure."""
        if scenario not in self._sweeps:
            self._sweeps[scenario] = self._run(scenario, ANY_FAULT)
        return self._sweeps[scenario]

    def without_fault(self, scenario: Scenario) -> list[Outcome]:
        if scenario not in self._successes:
            is_seed = scenario.world.resource is Existence.UNTRACKED
            outcomes = self.sweep(scenario) if is_seed else self._run(scenario, Faults())
            self._successes[scenario] = [outcome for outcome in outcomes if not outcome.fault]
        return self._successes[scenario]

    def faults(self, seeds: Iterable[Seed], cause: Cause, kinds: int, where: Callable[[Outcome], object]) -> set[Stack]:
        """The requests of these kinds whose fault may lead to an outcome `where` something holds."""
        outcomes = (outcome for outcome in self.outcomes(*seeds) if outcome.fault is cause and where(outcome))
        return {step.stack for outcome in outcomes for step in outcome.find(Did.FAULT, kinds)}

    def suspects(
        self, seeds: Iterable[Seed], cause: Cause, calls: Callable[[Step], object], where: Callable[[Outcome], object]
    ) -> Iterator[Trial]:
        """Replays each of the `calls` whose fault may lead to an outcome `where` something holds, in its first seed."""

        def faults(outcome: Outcome) -> list[Step]:
            return outcome.find(Did.FAULT) if where(outcome) else []

        return self.witnesses(
            seeds, cause, lambda outcome: [(step.stack, step) for step in faults(outcome) if calls(step)]
        )

    def witnesses(
        self, seeds: Iterable[Seed], cause: Cause, claims: Callable[[Outcome], Iterable[tuple[Hashable, Step]]]
    ) -> Iterator[Trial]:
        """`claims` pairs what an outcome suggests with each fault that may show it, and a few are replayed."""
        replayed: dict[Hashable, set[Stack]] = {}

        def faults(scenario: Scenario) -> Iterator[Step]:
            pairs = [pair for outcome in self.sweep(scenario) if outcome.fault is cause for pair in claims(outcome)]
            for claim, fault in sorted(pairs, key=lambda pair: pair[1].order()):
                stacks = replayed.setdefault(claim, set())
                if len(stacks) < _MOST_WITNESSES:
                    stacks.add(fault.stack)
                    yield fault

        return self._replay(seeds, cause, faults, bool)

    def trials(
        self, seeds: Iterable[Seed], cause: Cause, kinds: int, calls: Callable[[Step], object]
    ) -> Iterator[Trial]:
        """Replays each of the `calls` of these kinds that a reconcile with no fault reaches."""

        def requests(scenario: Scenario) -> Iterator[Step]:
            steps = (step for outcome in self.without_fault(scenario) for step in outcome.events(kinds))
            return (step for step in steps if step.event and cause in self.model.causes(step.event))

        return self._replay(seeds, cause, requests, calls)

    def _replay(
        self,
        seeds: Iterable[Seed],
        cause: Cause,
        steps: Callable[[Scenario], Iterable[Step]],
        calls: Callable[[Step], object],
    ) -> Iterator[Trial]:
        seen: set[Stack] = set()
        for scenario in (scenario for seed in seeds for scenario in self.scenarios(seed)):
            for step in sorted(steps(scenario), key=Step.order):
                if step.stack not in seen and calls(step):
                    seen.add(step.stack)
                    yield self.trial(scenario, step, cause)

    def trial(self, scenario: Scenario, call: Step, cause: Cause) -> Trial:
        key = (scenario, cause, call.stack)
        if key not in self._trials:
            outcomes = [one for one in self._run(scenario, Faults(False, call.stack, cause)) if one.fault]
            self._trials[key] = Trial(call, scenario, outcomes, self.without_fault)
        return self._trials[key]

    def key_read(self) -> Step | None:
        """The read that fetches the reconciled object by its key."""
        event = self.binder.ownership.first_read
        outcomes = self.faultless(Seed.LIVE) if event else []
        steps = [step for outcome in outcomes for step in outcome.events(Kind.READ) if step.event is event]
        return min(steps, key=Step.order, default=None)

    def fields_read(self, scenario: Scenario) -> set[Path]:
        """The fields of the stored object that a reconcile may look at."""
        self.sweep(scenario)
        addresses = self._read[scenario]
        return {field.path for cell in addresses if isinstance(field := cell.name, Field) and cell is field.stored}

    def _tests_deletion(self) -> bool:
        self.outcomes(Seed.LIVE)
        return self.model.tests_deletion or self.driver.may_only_finalize

    def _run(self, scenario: Scenario, faults: Faults) -> list[Outcome]:
        world, fields = scenario.world, self.model.fields
        start: dict[Address, Fact] = {
            cells.DELETING: cells.kept(world.deleting),
            cells.FINALIZERS: cells.kept(world.finalizers),
            cells.FIRST_FINALIZERS: cells.kept(world.finalizers),
            cells.IS_NEW: cells.kept(world.is_new),
            cells.IN_LIFE: cells.kept(world.resource is not Existence.UNTRACKED),
            cells.RESOURCE: cells.kept(max(world.resource, Existence.ABSENT)),
            cells.TRACKED: cells.kept(tuple([path for path, _ in world.fields])),
            **{fields.field(path).stored: fact for path, fact in world.fields},
            **{self.model.action_cell(site): cells.kept(action) for site, action in scenario.actions},
        }
        inputs = Inputs(start.get)
        if faults.anywhere:
            self._read[scenario] = inputs
        else:
            inputs = self._starts.setdefault(scenario, inputs)
        endings = self.driver.reconcile(Reconcile(self.interpreter, self.model, faults), State(inputs))
        return [
            Outcome(scenario, ending, self.model.world(ending.state)._replace(deleting=world.deleting))
            for ending in endings
        ]


def _events_in(frames: list[Frame]) -> list[Event]:
    return [event for frame in frames for site in frame.active for event in site.events]


def _bound_frames(entries: list[Frame]) -> list[Frame]:
    return reachable(entries, _entered_from)


def _entered_from(frame: Frame) -> list[Frame]:
    return [target for site in frame.active if site.entered for target in site.targets or ()]
