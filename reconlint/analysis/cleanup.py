"""Finds the cleanup steps of a controller's deletion path, and tells which of them destroy something external."""

from __future__ import annotations

from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.scenario import DELETING
from reconlint.ir.events import Kind


class Cleanup(NamedTuple):
    """A call on the deletion path that can fail."""

    call: Event
    way: tuple[Site, ...]  # the calls that lead to it, from the first that only deletion runs. Its own site is last


def deletion_calls(controller: Controller, kinds: int) -> list[Cleanup]:
    """The calls of these kinds that run because the own object is being deleted, in the order of the source."""
    found = (Cleanup(call, deletion_way(controller, call.site)) for call in controller.events(kinds))
    return [it for it in found if it.way]


def cleanup_steps(controller: Controller) -> list[Cleanup]:
    """The calls of the deletion path that delete or release something other than the own object."""
    return [it for it in deletion_calls(controller, Kind.DELETE) if is_cleanup(controller, it.call)]


def is_cleanup(controller: Controller, event: Event) -> bool:
    return event.kind == Kind.DELETE and (event.external or not controller.is_own(event.object))


def is_destructive(event: Event) -> bool:
    """Whether it deletes or releases something outside Kubernetes."""
    return event.kind == Kind.DELETE and event.external


def removes_own_finalizer(controller: Controller, event: Event) -> bool:
    return bool(event.kind & (Kind.FINALIZER_REMOVE | Kind.FINALIZERS_REPLACED)) and controller.is_own(event.object)


def deletion_way(controller: Controller, site: Site) -> tuple[Site, ...]:
    """One chain of calls by which deletion leads to a site; empty if there is none.

    The site itself may lie in a helper that a live object's pass calls too.
    """
    if not controller.reaches(site, DELETING):
        return ()
    callers = controller.survey(DELETING).callers
    chains: dict[Site, tuple[Site, ...]] = {site: (site,)}
    pending = [site]
    for inner in pending:
        if controller.on_deletion_path(inner):
            return _outwards(controller, chains[inner])
        for caller in callers.get(inner.frame, ()):
            if caller not in chains:
                chains[caller] = (caller, *chains[inner])
                pending.append(caller)
    return ()


def _outwards(controller: Controller, way: tuple[Site, ...]) -> tuple[Site, ...]:
    callers = controller.survey(DELETING).callers
    while outer := next(filter(controller.on_deletion_path, callers.get(way[0].frame, ())), None):
        way = (outer, *way)
    return way
