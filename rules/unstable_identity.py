from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.frames import Event
from reconlint.analysis.queries.handlers import registrations
from reconlint.analysis.queries.identity.provenance import GENERATED, Provenance, Source
from reconlint.analysis.queries.identity.repetition import Repetition, Safeguard
from reconlint.analysis.queries.layout import in_order
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.scenario import LIVE, Failure
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.rule import Rule

GUARDS = {
    Safeguard.UNCLEAR: "unless this condition prevents it",
    Safeguard.MARK: "this guard holds only once a later write has succeeded",
    Safeguard.LOOKUP: "this look-up may not show the last pass's object yet",
}


def check(controller: Controller) -> Iterator[Report]:
    if controller.is_open or controller.root.deleting:
        return
    provenance = Provenance(controller)
    for create in controller.events(Kind.CREATE):
        if source := provenance.of_name(create):
            yield from judge(controller, create, source)
    writes = [it for it in controller.events(Kind.WRITE) if not it.external and not controller.is_own(it.object)]
    for write in writes:
        if source := provenance.of_state(write):
            yield from judge(controller, write, source)


def judge(controller: Controller, event: Event, source: Source) -> Iterator[Report]:
    is_generated, is_name = source.kind == GENERATED, event.kind == Kind.CREATE
    most = Safeguard.NONE
    if is_name and controller.strict:
        most = Safeguard.LOOKUP if is_generated else Safeguard.MARK
    safeguard, guard = Repetition(controller, event, source).safeguard(most)
    handlers = {it.handler for it in registrations(controller, controller.root.function)}
    is_scheduled = bool(handlers) and handlers <= {"timer", "daemon"}
    if safeguard > most or (is_scheduled and is_name) or not controller.reaches(event.site, LIVE):
        return
    repeats = not handlers or not handlers.isdisjoint({"resume", "event", "timer"})
    later = None if repeats else later_step(controller, event)
    if not (repeats or is_name):
        return
    what = "a generated name" if is_generated else f"a {source.kind} value"
    when = "each pass" if repeats and not safeguard else "a repeated pass"
    if is_name:
        subject = what if is_generated else f"a name or ID made from {what}"
        message = f"{name_of(event.site)} is given {subject}, so {when} creates another one"
    else:
        message = f"{what} is part of the desired state, so each pass changes the object again"
    trace: list[Note] = [(guard.place, GUARDS[safeguard])] if guard and safeguard else []
    trace += [(source.place, ""), (event, "so this never meets the earlier one" if is_name else "it is written here")]
    trace += [(later, "if this fails, kopf starts the handler again")] if later else []
    yield Report(
        message,
        "derive the name from the object's UID, or save it in the object before the create"
        if is_name
        else "make the value once, store it and reuse the stored one; never derive a secret from a name",
        (source.place, "this is different each time"),
        trace,
        strict=is_generated or bool(safeguard) or not (repeats or later),
    )


def later_step(controller: Controller, event: Event) -> Event | None:
    """A call after this one whose failure has the handler tried again."""
    for other in controller.events(Kind.FALLIBLE):
        endings = controller.suppose(other, Failure.OTHER) if in_order(event.site, other.site) else []
        if any(it.fails and not it.is_terminal for it in endings):
            return other
    return None


RULE = Rule(
    "unstable-identity",
    "identity",
    "warning",
    "A random or clock value names a created thing, or changes its desired state, on every pass.",
    check,
)
