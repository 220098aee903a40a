"""Compares the lives in which a fault leaks a resource with their twins, to tell why the finalizer did not help."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.frames import Site
from reconlint.analysis.interpreter.facts import Cause, Test
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did, Stack, Step, shared_calls
from reconlint.analysis.world import cells, resources
from reconlint.analysis.world.cells import Existence, World
from reconlint.analysis.world.lives import Life
from reconlint.analysis.world.outcomes import Outcome, Trial
from reconlint.analysis.world.simulator import Seed
from reconlint.ir.events import Kind


class Exposure(NamedTuple):
    """The resource is created, and only then is the finalizer stored."""

    outcome: Outcome
    create: Site
    add: Site
    is_added_first: bool  # in memory


class Leak:
    """A fault after which no deletion deletes the resource, though one does after its twin."""

    def __init__(self, life: Life, trial: Trial, outcome: Outcome) -> None:
        self.life = life
        self.trial = trial
        self.outcome = outcome
        self.create = resources.telling_call(life.create)
        self.skipped = resources.telling_call(life.deleted_by or life.create)
        call, after = trial.call, outcome.aftermath()
        self.is_create = call.site is life.create.site
        self.is_save = _is_save(life, call)
        self.failing = self.create if self.is_create else _beside(call.stack, life.create.stack)
        self.tests = [step for step in after if step.did is Did.TEST]
        self.rollback: Site | None = None  # the removal of the finalizer that the fault leads to
        self.withheld: Site | None = None  # the add that only the twin reaches
        self.gate: Step | None = None  # where deletion meets an empty field
        self.field = ""
        self.is_id = False  # the field holds something that the resource gave
        self.release: list[Step] = []
        if outcome.world.finalizers:
            self._find_gate()
        elif removals := [step for step in outcome.events(Kind.REMOVAL) if step.branch]:
            self.rollback = _beside(removals[0].stack, call.stack)
        elif life.is_external and not self.is_save and not any(other.world.finalizers for other in trial.outcomes):
            self._find_withheld_add(after)

    def _find_gate(self) -> None:
        leak, lost = self.life.deletion(self.outcome.world).leak, self.life.lost_fields(self.outcome.world)
        gates = leak.find(Did.GATE) if leak and lost else []
        if leak and gates:
            skipped = self.life.deleted_by
            self.gate = max(gates, key=lambda gate: _nearness(gate, skipped)) if skipped else gates[0]
            self.field, self.is_id = lost[0]
            self.release = leak.events(Kind.REMOVAL)[:1]

    def _find_withheld_add(self, after: list[Step]) -> None:
        """An add that an early return skips is merely late. A withheld one is passed by."""
        for exposure in exposures(self.life):
            frame, place = exposure.add.frame, exposure.add.index
            goes_on = any(step.node.frame is frame and step.node.at > place for step in after)
            if (
                goes_on
                and not _is_deferred(exposure.add)
                and exposure.outcome.world.finalizers
                and not exposure.is_added_first
            ):
                self.withheld = exposure.add


def leaks(life: Life) -> Iterator[Leak]:
    """If the user deletes the object straight after the fault. Of faults that leave one World, one will do."""
    live = life.creator.outcomes(Seed.NEW, Seed.LIVE)
    undone = (outcome for outcome in live if outcome.fault is Cause.FAILED and outcome.reacted(Reaction.RELEASED))
    rolled_back = {step.stack for outcome in undone for step in outcome.find(Did.FAULT)}
    if not (rolled_back or life.gates or _is_unprotected(life)) or not life.is_guarded:
        return
    if life.gates and not life.deleted_by:  # then its twin leaks too
        return
    shown: set[tuple[World, bool, bool]] = set()
    tried: set[tuple[World, Site, bool]] = set()
    for birth, step, before in _steps_at_risk(life):
        sort = (before, step.site is life.create.site, _is_save(life, step))
        place = (before, _beside(step.stack, life.create.stack), step.stack in rolled_back)
        is_at_risk = life.deletion(before._replace(resource=Existence.PRESENT)).must_leak
        if place not in tried and (step.stack in rolled_back or (is_at_risk and sort not in shown)):
            tried.add(place)
            trial = life.creator.trial(birth.scenario, step, Cause.FAILED)
            # A status that tells of the failure carries the ID too, and is skipped only if it says so already.
            told = [one for one in trial.outcomes if one.reacted(Reaction.TOLD) and one.world.finalizers]
            is_saved = any(not life.deletion(one.world).must_leak for one in told)
            for outcome in (one for one in trial.outcomes if not (is_saved and one.world.finalizers)):
                is_left = not outcome.stopped and outcome.world.resource is Existence.PRESENT
                if is_left and not _is_refused(outcome) and life.deletion(outcome.world).must_leak:
                    shown.add(sort)
                    yield Leak(life, trial, outcome)


def exposures(life: Life) -> Iterator[Exposure]:
    if not _is_unprotected(life) or not life.is_guarded or life.deletion(World(resource=Existence.PRESENT)).deletes:
        return
    create = resources.telling_call(life.create)
    for birth in (birth for birth in life.births if cells.is_set(cells.EXPOSED, birth.state)):
        if birth.world.finalizers:
            for add in _adds(life, birth):
                is_first = _is_earlier(add.stack, life.create.stack)
                yield Exposure(birth, create, _beside(add.stack, life.create.stack), is_first)
                return
        elif birth.succeeds:
            # The next reconcile adds it, because of what this one has done.
            before = {add.site for twin in life.creator.without_fault(birth.scenario) for add in _adds(life, twin)}
            for outcome in life.creator.without_fault(life.scenario(birth.world)):
                for add in (add for add in _adds(life, outcome) if add.site not in before and outcome.world.finalizers):
                    yield Exposure(birth, create, _beside(add.stack, life.create.stack), False)
                    return


def _is_refused(outcome: Outcome) -> bool:
    """Whether the code has found the error to be one that proves that nothing was made, before it acted on that."""
    if not outcome.reacted(Reaction.FINAL):
        return False
    removal = next((step for step in outcome.events(Kind.REMOVAL) if step.branch), None)
    if removal is None:
        return True
    return any(step.did is Did.TEST and step.test is Test.FINAL for step in outcome.before(removal))


def _adds(life: Life, outcome: Outcome) -> list[Step]:
    adds = outcome.events(Kind.FINALIZER_ADD)
    return [add for add in adds if add.event and (life.creator.is_own(add.event.object) or not add.event.object)]


def _is_unprotected(life: Life) -> bool:
    """Whether a new object's reconcile can reach the create with no finalizer stored."""
    outcomes = life.creator.faultless(Seed.NEW)
    adds = [add for outcome in outcomes for add in _adds(life, outcome)]
    if not life.is_external:
        is_after = any(_is_earlier(life.create.stack, add.stack) or any(map(_is_deferred, add.callers)) for add in adds)
        return is_after and not any(_is_earlier(add.stack, life.create.stack) for add in adds)
    steps = (step for outcome in outcomes for step in outcome.events(Kind.CREATE | Kind.WRITE))
    worlds = (step.node.world for step in steps if step.site is life.create.site)
    protected = {bool(world.finalizers) for world in worlds if isinstance(world, World)}
    # An earlier add that only some paths take is no late one.
    is_early = True in protected and any(_is_earlier(add.stack, life.create.stack) for add in adds)
    return False in protected and not is_early


def _is_deferred(site: Site) -> bool:
    return site.is_call and site.call.mode == "defer"


def _is_save(life: Life, step: Step) -> bool:
    return bool(step.event and step.kind & Kind.ANY_WRITE and life.creator.is_own(step.event.object))


def _steps_at_risk(life: Life) -> Iterator[tuple[Outcome, Step, World]]:
    """The create and each request after it, with the World as it is stored just before."""
    seen: set[tuple[Stack, World]] = set()
    for birth in life.births:
        for step in birth.events(Kind.FALLIBLE | Kind.WAIT):
            before = step.node.world
            if isinstance(before, World) and (step.stack, before) not in seen:
                seen.add((step.stack, before))
                if before.resource is Existence.PRESENT or step.site is life.create.site:
                    yield birth, step, before


def _parting(one: Stack, other: Stack) -> int:
    """The depth at which two chains of calls part."""
    return min(shared_calls(one, other), len(one) - 1, len(other) - 1)


def _beside(one: Stack, other: Stack) -> Site:
    """The call of the first that stands in the same function as one of the second: the user's own, not a wrapper's."""
    return one[_parting(one, other)]


def _is_earlier(one: Stack, other: Stack) -> bool:
    depth = _parting(one, other)
    ours, theirs = one[depth], other[depth]
    return ours.frame is theirs.frame and ours.index < theirs.index and not _is_deferred(ours)


def _nearness(gate: Step, delete: Step) -> tuple[bool, int, int]:
    """The test that skips a delete is the last one before it, in the innermost function that they share."""
    depth = _parting(gate.stack, delete.stack)
    place = gate.stack[depth].index
    return place <= delete.stack[depth].index, depth, place
