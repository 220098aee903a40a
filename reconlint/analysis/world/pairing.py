"""Pairs what a controller creates with the calls that look it up and delete it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from reconlint.analysis.frames import Site
from reconlint.analysis.interpreter.trail import Step
from reconlint.analysis.values import Value
from reconlint.analysis.world import resources
from reconlint.analysis.world.cells import Path
from reconlint.analysis.world.deletion import DeletionPath
from reconlint.analysis.world.fields import STATUS, plain
from reconlint.analysis.world.lives import Life
from reconlint.analysis.world.requests import Action
from reconlint.analysis.world.simulator import Seed, Simulator
from reconlint.frameworks.things import UPSERTS, is_attachment
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Global


class Request(NamedTuple):
    step: Step
    subject: frozenset[str]
    client: Hashable
    external: bool

    def likeness(self, other: Request) -> float:
        """How much of what two requests name is the same, from 0 to 1."""
        if self.external != other.external:
            return 0
        if self.subject and other.subject:
            return len(self.subject & other.subject) / len(self.subject | other.subject)
        return 0.1 if self.external and self.client == other.client else 0


def lives(creators: Sequence[Simulator], paths: Sequence[DeletionPath]) -> list[Life]:
    """One for each place that creates something which only a finalizer can clean up."""
    deleters = [path.simulator for path in paths]
    deletes = [
        request
        for path in paths
        for request in _requests(path.simulator, [Seed.DELETING], Kind.DELETE)
        if path.way(request.step) and path.is_cleanup(request.step)
    ]
    made = [(creator, request) for creator in creators for request in _creations(creator, deletes)]
    everyone = dict.fromkeys([*creators, *deleters]) if any(request.external for _, request in made) else ()
    others = [
        _request(simulator, Step.of(event))
        for simulator in everyone
        for event in simulator.events(Kind.READ | Kind.LIST | Kind.DELETE)
        if event.external
    ]
    assigned = {path for one in creators for path in (*one.model.fields.assigned, *_set_in_lone_status(one))}
    found = []
    for creator, create in made:
        actions = frozenset(_actions(create, [other for _, other in made], deletes, others))
        life = Life(creator, create.step, deleters, actions)
        life.is_paired = any(map(create.likeness, deletes))
        life.is_sole = not any(create.likeness(other) == 1 for _, other in made if other is not create)
        life.assigned = assigned
        found.append(life)
    return found


def _set_in_lone_status(creator: Simulator) -> Iterator[Path]:
    """As in `status := obj.Status.DeepCopy()`, which is filled in and then put back whole."""
    for change in creator.events(Kind.STATUS_CHANGE):
        if change.detail and change.object and change.detail.parent is change.object and not change.site.is_call:
            yield from [(*STATUS, plain(change.detail.field))] if not change.object.is_buffer else ()


def _actions(
    create: Request, creates: list[Request], deletes: list[Request], others: list[Request]
) -> Iterator[tuple[Site, Action]]:
    yield create.step.site, Action.CREATES
    best = max(map(create.likeness, deletes), default=0)
    for delete in deletes:
        # With nothing to tell them apart, whatever else deletion deletes outside the cluster may be this.
        is_unclaimed = create.external and delete.external and not any(map(delete.likeness, creates))
        is_anothers = any(other.likeness(delete) == 1 > best for other in creates)
        if (create.likeness(delete) == best > 0 and not is_anothers) or (not best and is_unclaimed):
            yield delete.step.site, Action.DELETES
    for other in others:  # `GetBucketPolicy` does not look the bucket up
        likeness = other.likeness(create)
        if other.step.kind == Kind.DELETE:
            yield from [(other.step.site, Action.DELETES)] if likeness >= best > 0 and likeness > 0.5 else ()
        elif likeness > 0.5 or (likeness and other.subject <= create.subject):
            yield other.step.site, Action.LOOKS_UP


def _creations(creator: Simulator, deletes: list[Request]) -> list[Request]:
    owned = {event.object for event in creator.events(Kind.OWNED)}
    found: list[Request] = []
    for request in _requests(creator, [Seed.NEW, Seed.LIVE], Kind.CREATE):
        event = request.step.event
        assert event
        if event.external:
            is_wanted = not is_attachment(event.site.name) and not event.site.closures  # an upsert takes a mutator
        else:
            is_owned = event.object in owned or _spells_owner(creator, event.object)
            is_wanted = any(map(request.likeness, deletes)) and not is_owned and not _is_dry_run(event.site)
        found += [request] if is_wanted and not creator.is_own(event.object) else []
    for request in _requests(creator, [Seed.NEW, Seed.LIVE], Kind.WRITE, external=True):
        is_upsert = not UPSERTS.isdisjoint(request.step.site.words[:1]) and not is_attachment(request.step.site.name)
        if is_upsert and max(map(request.likeness, deletes), default=0) > 0.5 and not any(map(request.likeness, found)):
            found.append(request)
    return found


def _requests(simulator: Simulator, seeds: Sequence[Seed], kinds: int, external: bool = False) -> list[Request]:
    """Those that reconciles with no fault make, one for each place."""
    if not any(event.external or not external for event in simulator.events(kinds)):
        return []
    steps: dict[Site, Step] = {}
    for outcome in simulator.outcomes(*seeds):
        for step in () if outcome.fault else outcome.events(kinds):
            steps.setdefault(step.site, step)
    return [
        _request(simulator, step)
        for step in sorted(steps.values(), key=Step.order)
        if step.event and (step.event.external or not external)
    ]


def _request(simulator: Simulator, step: Step) -> Request:
    assert step.event
    binder = simulator.binder
    return Request(step, resources.subject(binder, step), resources.client(binder, step.site), step.event.external)


def _spells_owner(creator: Simulator, made: Value | None) -> bool:
    metadata = creator.binder.values.entry(made.main, "ObjectMeta") if made else None
    return bool(metadata and creator.binder.values.entry(metadata.main, "OwnerReferences"))


def _is_dry_run(site: Site) -> bool:
    return any(isinstance(arg, Global) and arg.name == "DryRunAll" for arg in site.args)
