from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.frames import Event
from reconlint.analysis.queries.handlers import all_registrations, bound, registrations
from reconlint.analysis.report import Report, name_of, way_in
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    if controller.root.handler != "delete":
        return
    cleanup = next(iter(controller.events(Kind.DELETE)), None)
    for own in registrations(controller, controller.root.function):
        if not (own.handler == "delete" and own.optional and cleanup):
            continue
        siblings = [it for it in all_registrations(controller) if it.may_share_resource(own)]
        if any(it.holds_finalizer for it in siblings):
            continue
        others = {it: bound(controller, it) for it in siblings}
        if any(it.handler == "event" and repeats(other, cleanup) for it, other in others.items()):
            continue
        excuses = Kind.FINALIZER_ADD | (0 if cleanup.external else Kind.OWNED)
        yield Report(
            "this delete handler is optional, so kopf adds no finalizer and never calls it; "
            f"{name_of(cleanup.site)} does not run",
            "remove `optional=True`, and treat a resource that is already gone as success",
            (own.place, "nothing else keeps kopf's finalizer on this resource"),
            [(own.place, ""), *way_in(cleanup.site), (cleanup, "this cleanup is skipped")],
            strict=any(it.events(excuses) for it in others.values()),
        )


def repeats(other: Controller, cleanup: Event) -> bool:
    return any(it.site.name == cleanup.site.name for it in other.events(Kind.DELETE))


RULE = Rule(
    "optional-delete-cleanup",
    "finalizer",
    "warning",
    "Real cleanup sits in an optional kopf delete handler, which never runs.",
    check,
)
