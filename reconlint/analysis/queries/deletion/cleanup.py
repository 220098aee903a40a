"""Finds the cleanup steps of a controller's deletion path, and tells which of them destroy something external."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.deletion.deletion_path import deletion_way, precedes, with_callers
from reconlint.analysis.queries.handlers import addresses_own_resource
from reconlint.analysis.scenario import DELETING
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.words import CLEANS, verb, words
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Attr


class Cleanup(NamedTuple):
    """A call on the deletion path that can fail."""

    call: Event
    way: tuple[Site, ...]  # the calls that lead to it, from the first that only deletion runs. Its own site is last
    step: Site  # the one among them that stands beside the finalizer's removal

    @property
    def part(self) -> Site | Frame:
        """What its step shares with others that are one thing to fix: behind an interface, the implementation."""
        stands_alone = self.step is self.way[0] or self.step.frame.holds & Kind.REMOVAL
        return self.step if stands_alone else self.step.frame

    @property
    def route(self) -> tuple[Site, ...]:
        """The calls from its step down to it."""
        return self.way[self.way.index(self.step) :]


def deletion_calls(controller: Controller, kinds: int) -> list[Cleanup]:
    """The calls of these kinds that run because the own object is being deleted, in the order of the source."""
    return on_the_way(controller, controller.events(kinds))


def on_the_way(controller: Controller, calls: Iterable[Event]) -> list[Cleanup]:
    """Those of these calls that run because the own object is being deleted."""
    ways = ((call, deletion_way(controller, call.site)) for call in calls)
    return [Cleanup(call, way, _step(controller, way)) for call, way in ways if way]


@lru_cache(maxsize=1)
def cleanup_steps(controller: Controller) -> list[Cleanup]:
    """The calls of the deletion path that delete or release something other than the own object."""
    deletes = (it for it in controller.events(Kind.DELETE) if is_cleanup(controller, it))
    return [it for it in on_the_way(controller, deletes) if not any(map(_only_looks_up, it.way[:-1]))]


def holds_finalizer(controller: Controller) -> bool:
    """Whether the object waits for this deletion path: it removes a finalizer, or its framework does so afterwards."""
    if controller.root.deleting:
        optional = controller.root.decorator.keywords.get("optional") if controller.root.decorator else None
        return not getattr(optional, "value", False)
    return any(removes_own_finalizer(controller, it) for it in controller.events(Kind.REMOVAL))


def is_surely_deleting(controller: Controller) -> bool:
    """Whether this is a controller's deletion path. Test support and uninstallers strip finalizers too."""
    if not controller.is_open or controller.survey(DELETING).tested_deletion:
        return True
    name = controller.root.function.name
    is_named = verb(name) == "delete" and any(
        it.kind == Kind.FINALIZER_REMOVE and it.detail for it in own_removals(controller)
    )
    return is_named or "finalize" in words(name)


def fault_of(call: Event) -> Site:
    """What tells one external call from another, where all go through one helper such as `exec` or `doRequest`."""
    fault = call.site
    for site in reversed(call.site.stack[:-1]) if call.external else ():
        if verb(site.name) == "call":
            fault = site
        elif verb(site.name):
            break
    return fault


def is_cleanup(controller: Controller, event: Event) -> bool:
    if event.kind != Kind.DELETE:
        return False
    return event.external or not (controller.is_own(event.object) or addresses_own_resource(controller, event.site))


def removes_own_finalizer(controller: Controller, event: Event) -> bool:
    return bool(event.kind & Kind.REMOVAL) and controller.is_own(event.object)


def removal_after(controller: Controller, site: Site) -> Event | None:
    """A removal of the own finalizer that the deletion path comes to only after this call."""
    before = with_callers(controller, site)
    return next((it for it in own_removals(controller) if precedes(before, with_callers(controller, it.site))), None)


@lru_cache(maxsize=1)
def own_removals(controller: Controller) -> list[Event]:
    return [it for it in controller.events(Kind.REMOVAL, DELETING) if controller.is_own(it.object)]


def _only_looks_up(site: Site) -> bool:
    """What a getter deletes on its way, such as a stale cache entry, is not what the finalizer is there for."""
    return verb(site.name) == "read" and CLEANS.isdisjoint(site.words)


def _step(controller: Controller, way: tuple[Site, ...]) -> Site:
    inner = [at + 1 for at, site in enumerate(way[:-1]) if site.holds & Kind.REMOVAL or _dispatches(controller, site)]
    return way[max(inner, default=0)]


def _dispatches(controller: Controller, site: Site) -> bool:
    """Whether it hands the own object to one of an interface's implementations. Each has steps of its own."""
    if not (any(map(controller.is_own, controller.values.arguments(site))) or _is_adapter(controller, site)):
        return False
    methods = {callee.function for callee, _ in site.callees if callee.function}
    is_handed_in = not site.callback and any(it.name != site.name for it in methods)
    return len(methods) > 1 or is_handed_in or _is_interchangeable(controller, site)


def _is_adapter(controller: Controller, site: Site) -> bool:
    """Whether its receiver is kept in a field, and wraps the own object."""
    callee = site.call.callee
    is_in_field = isinstance(callee, Attr) and isinstance(callee.base, Attr)
    return bool(is_in_field and site.receiver and controller.binder.ownership.carries(site.receiver))


def _is_interchangeable(controller: Controller, site: Site) -> bool:
    """Whether other types have this method too, and the receiver is not the calling method's own."""
    own = [site.frame.arguments.get(param) for param in site.frame.function.params[:1]]
    if not site.receiver or not site.receiver.exact or site.receiver in own:
        return False
    return len(controller.binder.symbols.implementations(None, site.name)) > 1
