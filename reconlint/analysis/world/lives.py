"""The whole life of one resource: the reconciles that create it, and those that delete it once the user asks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from reconlint.analysis.frames import Site
from reconlint.analysis.interpreter.facts import Cause, Fact, Taint
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.world import resources
from reconlint.analysis.world.cells import Existence, Path, World
from reconlint.analysis.world.fields import Part
from reconlint.analysis.world.guards import Guards, field_tested
from reconlint.analysis.world.outcomes import Outcome, Scenario
from reconlint.analysis.world.requests import Action
from reconlint.analysis.world.simulator import Seed, Simulator
from reconlint.frameworks.things import nouns, says_id
from reconlint.ir.events import Kind

_MOST_GATES: Final = 3  # of the fields that deletion reads, the likeliest to hold an ID
_MOST_WORLDS: Final = 6  # that one stage of a life is followed through. A phase or two is all that real ones have


class Deletion(NamedTuple):
    """What the user's delete leads to, over all choices and with no fault."""

    deletes: Step | None  # a call that deletes the resource
    leak: Outcome | None  # if nothing does, a reconcile that lets the object go
    ends: bool  # the object can go

    @property
    def must_leak(self) -> bool:
        return self.ends and not self.deletes


class Life:
    def __init__(
        self, creator: Simulator, create: Step, deleters: Sequence[Simulator], actions: frozenset[tuple[Site, Action]]
    ) -> None:
        self.creator = creator
        self.create = create
        self.deleters = deleters
        self.actions = actions
        self.is_paired = True  # by name or by client
        self.assigned = creator.model.fields.assigned  # the fields that it, or a peer, writes
        self.is_sole = True  # no other create makes what its deletes delete
        self.is_external = bool(create.event and create.event.external)
        self._deletions: dict[World, Deletion] = {}
        self._usual: Deletion | None = None
        self._gates: list[Path] | None = None
        self._births: list[Outcome] | None = None

    @property
    def usual_deletion(self) -> Deletion:
        """Of an object that has its finalizers, and whose fields may hold anything."""
        if self._usual is None:
            outcomes = [one for deleter in self.deleters for one in deleter.faultless(Seed.DELETING) if not one.stopped]
            steps = (step for outcome in outcomes for step in outcome.events(Kind.DELETE))
            delete = next((step for step in steps if (step.site, Action.DELETES) in self.actions), None)
            # What a look-up gives may yet lead to a delete, and that takes a run of its own to see.
            self._usual = Deletion(delete, None, True) if delete else self.deletion(self._present(()))
        return self._usual

    @property
    def deleted_by(self) -> Step | None:
        """The call that deletes it, in some life with no fault."""
        if not (self.gates and self.births):
            return self.usual_deletion.deletes
        deletions = (self.deletion(world) for birth in self.births for world in self.settled(birth))
        return next((deletion.deletes for deletion in deletions if deletion.deletes), None)

    @property
    def is_guarded(self) -> bool:
        """Whether the finalizer is there for its sake. If the deletion path is not in sight, that is taken on trust."""
        return bool(self.usual_deletion.deletes) or (self.is_external and not self.usual_deletion.ends)

    @property
    def gates(self) -> list[Path]:
        """The fields that the controller writes, and without which deletion deletes nothing."""
        if self._gates is None:
            self._gates = self._find_gates() if self.is_external or self.creator.driver.finalizer else []
        return self._gates

    @property
    def births(self) -> list[Outcome]:
        """The reconciles with no fault that create it. A controller may first take one to add its finalizer."""
        if self._births is None:
            self._births = []
            finalizers = self.creator.finalizers.at_first
            worlds = [World(False, finalizers, Existence.ABSENT, self._unset(self.gates), is_new=not finalizers)]
            for world in worlds:
                outcomes = [one for one in self.creator.without_fault(self.scenario(world)) if not one.stopped]
                self._births += [one for one in outcomes if one.world.resource is Existence.PRESENT]
                waiting = dict.fromkeys(one.world for one in outcomes if one.world.resource is Existence.ABSENT)
                worlds += [later for later in waiting if later not in worlds][: _MOST_WORLDS - len(worlds)]
        return self._births

    @property
    def may_be_shared(self) -> bool:
        """A Kubernetes object that is not named after the reconciled one may well have other keepers."""
        event = self.create.event
        if self.is_external or self.creator.driver.finalizer:
            return False
        return not (event and resources.is_named_after_own(self.creator.binder, event))

    @property
    def is_guessed(self) -> bool:
        """Whether deletion is only taken to delete it: it is out of sight, or deletes what nothing else creates."""
        if not self.usual_deletion.deletes:
            # The caller of a lone function has a deletion path, for the object that it passed.
            own = self.creator.binder.ownership.own
            return not (self.creator.driver.is_open and own and not own.literal)
        return not self.is_paired

    def contains(self, other: Life) -> bool:
        """Whether the other's create is given this resource's ID, or is named for a part of it."""
        ours, theirs = (resources.subject(life.creator.binder, life.create) for life in (self, other))
        if ours and ours < theirs:
            return True
        steps = (step for birth in self.births for step in birth.events(other.create.kind))
        given = (fact for step in steps if step.site is other.create.site for fact in step.node.operands)
        return any(fact and fact.taint & Taint.RESOURCE for fact in given)

    def scenario(self, world: World) -> Scenario:
        return Scenario(world, self.actions)

    def deletion(self, world: World) -> Deletion:
        if world not in self._deletions:
            self._deletions[world] = self._delete(world) if world.finalizers else self._vanish(world)
        return self._deletions[world]

    def settled(self, birth: Outcome) -> Iterator[World]:
        """The World that a birth leaves, and those that the next reconcile makes of it."""
        yield birth.world
        for outcome in self.creator.without_fault(self.scenario(birth.world)):
            if outcome.succeeds and outcome.world.resource is Existence.PRESENT:
                yield outcome.world

    def lost_fields(self, world: World) -> list[tuple[str, bool]]:
        """The fields that a twin stores and this World lacks, each with whether it holds the resource's ID."""
        twins = [dict(birth.world.fields) for birth in self.births]
        lost = []
        for path, fact in world.fields:
            is_id = any(twin[path].taint & Taint.RESOURCE for twin in twins if twin[path] != fact)
            lost.append((self._spelling(path), is_id or self._is_deleted_by(path)))
        return sorted(lost, key=lambda pair: (not pair[1], -len(pair[0])))

    def _is_deleted_by(self, path: Path) -> bool:
        """Whether the delete is given this field, or deletion goes by the parts of it."""
        delete = self.usual_deletion.deletes
        paths = _given_to(delete) if delete and self.is_sole else []
        parts = [inner for inner in self._read_by_deletion() if inner[:-1] == path]
        return (self.is_sole and len(parts) > 1) or any(other[: len(path)] == path for other in paths)

    def _read_by_deletion(self) -> list[Path]:
        scenarios = [(one, scenario) for one in self.deleters for scenario in one.scenarios(Seed.DELETING)]
        return sorted({path for one, scenario in scenarios for path in one.fields_read(scenario)})

    def _find_gates(self) -> list[Path]:
        """Each field that is tracked multiplies the states, so only the likeliest are tried."""
        # The parts of a list, and conditions, are not told apart.
        read = [path for path in self._read_by_deletion() if {"conditions", "[]", "*"}.isdisjoint(path)]
        assigned = [path for path in self.assigned if "[]" not in path]
        written = [path for path in read if any(_overlap(path, other) for other in assigned)]
        if not written or not (delete := self.usual_deletion.deletes):
            return []
        likeliest = self._by_likelihood(written, delete)[:_MOST_GATES]
        each = [sorted(path for path in written if gate[: len(path)] == path) for gate in likeliest]
        together = sorted({path for paths in each for path in paths})
        if self.deletion(self._present(together)).deletes:
            return []
        return next((paths for paths in each if not self.deletion(self._present(paths)).deletes), together)

    def _by_likelihood(self, paths: list[Path], delete: Step) -> list[Path]:
        """First those that the delete is given or hangs on, then IDs that are named for the resource."""
        tests = (guard for deleter in self.deleters for guard in Guards(deleter.faultless(Seed.DELETING)).of(delete))
        used = {*map(field_tested, tests), *_given_to(delete)}
        subject = resources.subject(self.creator.binder, self.create)

        def rank(path: Path) -> tuple[bool, bool, bool, int]:
            spelling = self._spelling(path)
            return path not in used, not says_id(spelling), subject.isdisjoint(nouns(spelling)), len(path)

        return sorted(paths, key=rank)

    def _spelling(self, path: Path) -> str:
        return self.deleters[0].model.fields.field(path).spelling

    def _unset(self, paths: Sequence[Path]) -> tuple[tuple[Path, Fact], ...]:
        return tuple([(path, self.creator.model.fields.unset()) for path in paths])

    def _present(self, unset: Sequence[Path]) -> World:
        return World(False, self.creator.finalizers.all, Existence.PRESENT, self._unset(unset))

    def _delete(self, start: World) -> Deletion:
        leak, ends = None, False
        for deleter in self.deleters:
            finalizers = start.finalizers & deleter.finalizers.all or deleter.finalizers.all
            worlds = [start._replace(deleting=True, finalizers=finalizers)]
            for world in worlds:
                for outcome in deleter.without_fault(self.scenario(world)):
                    left = outcome.world
                    if outcome.stopped:
                        continue
                    if left.resource is Existence.DELETED and (deletes := self._delete_in(outcome)):
                        return Deletion(deletes, None, True)
                    ends |= not left.finalizers
                    if not left.finalizers and left.resource is Existence.PRESENT:
                        leak = leak if leak and leak.find(Did.GATE) else outcome
                    elif left.finalizers and left not in worlds and len(worlds) < _MOST_WORLDS:
                        worlds.append(left)
        return Deletion(None, leak, ends)

    def _delete_in(self, outcome: Outcome) -> Step | None:
        steps = outcome.events(Kind.DELETE)
        return next((step for step in steps if (step.site, Action.DELETES) in self.actions), next(iter(steps), None))

    def _vanish(self, world: World) -> Deletion:
        """With no finalizer the object goes at once, and only a reconcile that finds it gone can still clean up."""
        for deleter in self.deleters:
            read, scenario = deleter.key_read(), self.scenario(World(resource=world.resource))
            for outcome in deleter.trial(scenario, read, Cause.NOT_FOUND).outcomes if read else ():
                if outcome.world.resource is Existence.DELETED:
                    return Deletion(self._delete_in(outcome), None, True)
        return Deletion(None, None, True)


def _given_to(call: Step) -> list[Path]:
    return [fact.symbol.field.path for fact in call.node.operands if fact and isinstance(fact.symbol, Part)]


def _overlap(one: Path, other: Path) -> bool:
    return one[: len(other)] == other or other[: len(one)] == one
