from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.trail import Step
from reconlint.analysis.project_facts import kopf_registrations
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.world.fresh_values import GENERATED, FreshValues, Source
from reconlint.analysis.world.outcomes import Wake
from reconlint.analysis.world.repetition import Repetition
from reconlint.analysis.world.simulator import Seed
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    if controller.is_open or controller.root.deleting:
        return
    fresh = FreshValues(controller.binder)
    for event in controller.events(Kind.CREATE | Kind.WRITE):
        is_name = event.kind == Kind.CREATE
        source = fresh.in_name(event, prefixes=controller.strict) if is_name else fresh.in_desired_state(event)
        outcomes = controller.faultless(Seed.LIVE) if source else []
        step = next((step for one in outcomes for step in one.events(event.kind) if step.event is event), None)
        if source and step and (report := judge(controller, Repetition(controller, outcomes, step, source), source)):
            yield report


def judge(controller: Controller, again: Repetition, source: Source) -> Report | None:
    request, handlers = again.request, kopf_registrations.handler_kinds(controller.root)
    is_name, is_generated = request.kind == Kind.CREATE, source.kind == GENERATED
    look_up = again.look_up if is_name else None
    repeats = not handlers or not handlers.isdisjoint({"resume", "event", "timer"})
    is_periodic = bool(handlers) and handlers <= {"timer", "daemon"}
    if again.is_scheduled or source.is_conditional(request) or (is_name and (again.is_temporary or is_periodic)):
        return None
    if again.is_counted or (look_up and not is_generated) or (not is_name and (again.guards or not repeats)):
        return None
    if is_name and again.is_searched_for:
        return None
    later = None if repeats else retried_step(controller, again.later)
    what = "a generated name" if is_generated else f"a {source.kind} value"
    when = "each reconcile" if repeats and not (again.guards or look_up) else "a repeated reconcile"
    if is_name:
        subject = what if is_generated else f"a name or ID made from {what}"
        message = f"{name_of(request.site)} is given {subject}, so {when} creates another one"
        remedy = "derive the name from the object's UID, or save it in the object before the create"
    else:
        message = f"{what} is part of the desired state, so each reconcile changes the object again"
        remedy = "make the value once, store it and reuse the stored one; never derive a secret from a name"
    trace: list[Note] = [(look_up, "this look-up may not show the last reconcile's object yet")] if look_up else []
    trace += [(guard, "unless this condition prevents it") for guard in again.guards[:1]]
    trace += [(source.place, ""), (request, "so this never meets the earlier one" if is_name else "it is written here")]
    trace += [(later, "if this fails, kopf starts the handler again")] if later else []
    doubts = tiers.when(generated_name=is_generated, guarded=again.guards, runs_once=not (repeats or later))
    return Report(message, remedy, (source.place, "this is different each time"), trace, doubts)


def retried_step(controller: Controller, later: list[Step]) -> Step | None:
    """A request whose failure has the handler tried again."""
    stacks = {step.stack for step in later}
    trials = controller.trials([Seed.LIVE], Cause.FAILED, Kind.FALLIBLE, lambda step: step.stack in stacks)
    return next((trial.call for trial in trials if any(one.wake is Wake.ERROR for one in trial.outcomes)), None)


RULE = Rule(
    "unstable-identity",
    "identity",
    "warning",
    "A random or clock value names a created resource, or changes its desired state, on every reconcile.",
    check,
)
