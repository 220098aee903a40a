"""What reconlint has made of a controller's life, so that its silence can be checked."""

from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Place, Site
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.roots import Root
from reconlint.analysis.world import resources
from reconlint.analysis.world.lives import Life
from reconlint.analysis.world.outcomes import Outcome
from reconlint.analysis.world.simulator import ANY_SEED, Seed
from reconlint.frameworks.words import verb
from reconlint.ir.events import Kind
from reconlint.ir.lifecycle import Code, Gap, Lifecycle, Resource, Unread


def describe(controller: Controller) -> Lifecycle:
    lives = [life for life in controller.lives() if life.is_external or life.deleted_by]
    found = gaps(controller)
    finalizers = controller.finalizers
    writes = [event.site for event in controller.events(Kind.STATUS_WRITE)]
    return Lifecycle(
        [entry(controller.root)],
        found,
        controller.driver.kind,
        controller.driver.name,
        sorted(finalizers.all if controller.driver.keeps_finalizer else finalizers.of_code),
        [_resource(life, lives) for life in lives],
        list(dict.fromkeys(map(_call, writes))),
        list(dict.fromkeys(unread for gap in found for unread in _unread(controller, gap))),
    )


def gaps(controller: Controller) -> list[Gap]:
    """Of the handlers of one resource, those that can take a finalizer off have them."""
    finalizers, driver = controller.finalizers, controller.driver
    if not finalizers.all and not controller.root.handler:
        return list(_unguarded_cleanup(controller))
    can_release = finalizers.of_code or (finalizers.all and controller.root.handler in ("", "delete"))
    return list(_gaps(controller, controller.lives())) if can_release and driver.deleting is not False else []


def entry(root: Root) -> Code:
    return _named(root.function.title, Place(root.function, root.function.anchor))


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
    start = entry(controller.root)
    new = controller.faultless(Seed.NEW)
    if new and not any(outcome.world.finalizers for outcome in new):
        adds = [event.site for event in controller.events(Kind.FINALIZER_ADD)]
        yield Gap("add", "no reconcile is seen to store the finalizer", _call(adds[0]) if adds else start)
    deleting = controller.faultless(Seed.DELETING)
    if not any(not outcome.stopped and not outcome.world.finalizers for outcome in deleting):
        cause = "no way through deletion removes the finalizer" if deleting else "no test for deletion is seen"
        yield Gap("release", cause, _furthest(deleting) or start)
    for life in lives:
        if life.is_external and not _delete_of(life, lives):
            made = _call(resources.telling_call(life.create))
            yield Gap("delete", f"deletion is not seen to delete what `{made.name}` creates", made)


def _unguarded_cleanup(controller: Controller) -> Iterator[Gap]:
    """Cleanup on the deletion path needs a finalizer, so one may be added by code that cannot be read."""
    has_deletes = any(event.external for event in controller.events(Kind.DELETE))
    outcomes = controller.faultless(Seed.DELETING) if has_deletes else []
    steps = (step for outcome in outcomes for step in outcome.events(Kind.DELETE))
    if delete := next(
        (step for step in steps if step.event and step.event.external and controller.deletion.way(step)), None
    ):
        call = _call(resources.telling_call(delete))
        yield Gap("add", f"deletion runs `{call.name}`, but no finalizer is seen", call)


def _furthest(outcomes: list[Outcome]) -> Code | None:
    """The return at which the longest way ends."""
    longest = max((outcome.path() for outcome in outcomes if outcome.succeeds), key=len, default=[])
    return next((_named("return", step.place) for step in reversed(longest) if step.did is Did.LEAVE), None)


def _unread(controller: Controller, gap: Gap) -> Iterator[Unread]:
    """The calls whose code is not in the project, and which are handed the object where the life stopped."""
    seeds = (
        (Seed.NEW, Seed.LIVE)
        if gap.stage == "add"
        else (Seed.DELETING,)
        if controller.scenarios(Seed.DELETING)
        else ANY_SEED
    )
    outcomes = controller.faultless(*seeds)
    kinds = Kind.REMOTE | Kind.WRITE | Kind.ESCAPE if gap.stage == "delete" else Kind.ESCAPE
    for step in (step for outcome in outcomes for step in outcome.events(kinds)):
        site = step.site
        is_relevant = gap.stage == "add" or not controller.scenarios(Seed.DELETING) or controller.deletion.way(step)
        if site.is_call and site.name and not site.known and is_relevant and verb(site.name) != "read":
            key = {"add": "adds-finalizer", "delete": "deletes-externally"}.get(gap.stage, "removes-finalizer")
            key = key if controller.scenarios(Seed.DELETING) or gap.stage == "add" else "tests-deleting"
            yield Unread(_call(site), f'{key} = ["{site.name}"]')


def _call(site: Site) -> Code:
    return _named(site.name, site.place)


def _named(name: str, place: Place) -> Code:
    return Code(name, place.region.path, place.region.line)
