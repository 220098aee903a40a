"""What reconlint has made of a controller's life, so that its silence can be checked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Place, Site
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.world import resources
from reconlint.analysis.world.lives import Life
from reconlint.analysis.world.outcomes import Outcome
from reconlint.analysis.world.simulator import ANY_SEED, Seed
from reconlint.frameworks.words import verb
from reconlint.ir.events import Kind


class Call(NamedTuple):
    name: str
    path: str
    line: int


class Resource(NamedTuple):
    external: bool
    created_by: Call
    id_field: str  # of the reconciled object; "" if deletion needs none
    deleted_by: Call | None


class Gap(NamedTuple):
    """Where a life with no fault could not be followed."""

    stage: str  # "add", "delete" or "release"
    cause: str
    at: Call


class Unread(NamedTuple):
    call: Call
    vocabulary: str  # the line that would settle it, if that is what it does


class Lifecycle(NamedTuple):
    kind: str
    framework: str
    finalizers: list[str]
    resources: list[Resource]
    status_writes: list[Call]
    gaps: list[Gap]
    unread: list[Unread]


def describe(controller: Controller) -> Lifecycle:
    lives = [life for life in controller.lives() if life.is_external or life.deleted_by]
    gaps = list(_gaps(controller, lives))
    writes = [event.site for event in controller.events(Kind.STATUS_WRITE)]
    return Lifecycle(
        controller.driver.kind,
        controller.driver.name,
        sorted(controller.finalizers.all),
        [_resource(life, lives) for life in lives],
        _distinct(map(_call, writes)),
        gaps,
        list(dict.fromkeys(unread for gap in gaps for unread in _unread(controller, gap))),
    )


def _resource(life: Life, lives: list[Life]) -> Resource:
    delete = _delete_of(life, lives)
    field = life.deleters[0].model.fields.field(life.gates[-1]).spelling if life.gates else ""
    made = _call(resources.telling_call(life.create))
    return Resource(life.is_external, made, field, _call(resources.telling_call(delete)) if delete else None)


def _delete_of(life: Life, lives: list[Life]) -> Step | None:
    """What is created inside another resource, by its ID or under its name, goes with that."""
    parents = (other for other in lives if other is not life and other.deleted_by and other.contains(life))
    return life.deleted_by or next((parent.deleted_by for parent in parents), None)


def _gaps(controller: Controller, lives: list[Life]) -> Iterator[Gap]:
    finalizers, function = controller.finalizers, controller.root.function
    entry = _named(function.name, Place(function, function.anchor))
    if not finalizers.all or controller.driver.deleting is False:
        return
    new = [outcome for outcome in controller.outcomes(Seed.NEW) if not outcome.fault]
    if new and not any(outcome.world.finalizers for outcome in new):
        adds = [event.site for event in controller.events(Kind.FINALIZER_ADD)]
        yield Gap("add", "no reconcile is seen to store the finalizer", _call(adds[0]) if adds else entry)
    deleting = [outcome for outcome in controller.outcomes(Seed.DELETING) if not outcome.fault]
    if not any(not outcome.stopped and not outcome.world.finalizers for outcome in deleting):
        cause = "no way through deletion removes the finalizer" if deleting else "no test for deletion is seen"
        yield Gap("release", cause, _furthest(deleting) or entry)
    for life in lives:
        if life.is_external and not _delete_of(life, lives):
            made = _call(resources.telling_call(life.create))
            yield Gap("delete", f"deletion is not seen to delete what `{made.name}` creates", made)


def _furthest(outcomes: list[Outcome]) -> Call | None:
    """The return at which the longest way ends."""
    longest = max((outcome.path() for outcome in outcomes if outcome.succeeds), key=len, default=[])
    return next((_named("return", step.place) for step in reversed(longest) if step.did is Did.LEAVE), None)


def _unread(controller: Controller, gap: Gap) -> Iterator[Unread]:
    """The calls whose code is not in the project, and which are handed the object where the life stopped."""
    seeds = (Seed.NEW,) if gap.stage == "add" else (Seed.DELETING,) if controller.scenarios(Seed.DELETING) else ANY_SEED
    outcomes = [outcome for outcome in controller.outcomes(*seeds) if not outcome.fault]
    kinds = Kind.REMOTE | Kind.WRITE | Kind.ESCAPE if gap.stage == "delete" else Kind.ESCAPE
    for step in (step for outcome in outcomes for step in outcome.events(kinds)):
        site = step.site
        is_relevant = gap.stage == "add" or not controller.scenarios(Seed.DELETING) or controller.deletion.way(step)
        if site.is_call and site.name and not site.known and is_relevant and verb(site.name) != "read":
            key = {"add": "adds-finalizer", "delete": "deletes-externally"}.get(gap.stage, "removes-finalizer")
            key = key if controller.scenarios(Seed.DELETING) or gap.stage == "add" else "tests-deleting"
            yield Unread(_call(site), f'{key} = ["{site.name}"]')


def _call(site: Site) -> Call:
    return _named(site.name, site.place)


def _named(name: str, place: Place) -> Call:
    return Call(name, place.region.path, place.region.line)


def _distinct(calls: Iterable[Call]) -> list[Call]:
    return sorted(set(calls), key=lambda call: (call.path, call.line))
