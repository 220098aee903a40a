from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.trail import Step
from reconlint.analysis.project_facts import kopf_registrations
from reconlint.analysis.project_facts.garbage_collection import is_of_owned_kind
from reconlint.analysis.report import Report, name_of
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    decorator = kopf_registrations.never_called(controller.binder, controller.root)
    if decorator is None:
        return
    peers = controller.peers()
    watchers = [peer for peer in peers if peer.root.handler == "event"]  # kopf calls these for a deletion in any case
    repeated = [Step.of(event) for watcher in watchers for event in watcher.events(Kind.DELETE)]
    deletes = filter(controller.deletion.is_cleanup, map(Step.of, controller.events(Kind.DELETE)))
    skipped = [step for step in deletes if not any(controller.is_same(step, other) for other in repeated)]
    if not skipped:
        return
    cleanup = min(skipped, key=lambda step: is_of_owned_kind(peers, step))
    way_in = [(site, f"calls {name_of(site)}") for site in cleanup.callers]
    yield Report(
        "this delete handler is optional, so kopf adds no finalizer and never calls it; "
        f"{name_of(cleanup.site)} does not run",
        "remove `optional=True`, and treat a resource that is already gone as success",
        (decorator, "nothing else keeps kopf's finalizer on this resource"),
        [(decorator, ""), *way_in, (cleanup, "this cleanup is skipped")],
        tiers.when(may_be_owned=is_of_owned_kind(peers, cleanup)),
    )


RULE = Rule(
    "optional-delete-cleanup",
    "finalizer",
    "warning",
    "Real cleanup sits in an optional kopf delete handler, which never runs.",
    check,
)
