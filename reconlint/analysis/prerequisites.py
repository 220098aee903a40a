"""Finds the objects that a deleting object must still be able to read, and tells how likely they are to be gone."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.origins import operands
from reconlint.analysis.release import Release
from reconlint.analysis.scenario import LIVE, Ending
from reconlint.analysis.values import Value, same_type, status_owner
from reconlint.frameworks.conditions import LASTING_KINDS, OUTLIVING_OWNERS
from reconlint.ir.events import Kind


class Prerequisite(NamedTuple):
    read: Event
    ending: Ending  # of a pass that does not find it
    deletion_only: bool  # it is read on the deletion path, not ahead of it
    doubtful: bool  # something may well keep it until the own object has gone


def prerequisites(release: Release) -> Iterator[Prerequisite]:
    controller = release.controller
    for read in controller.events(Kind.READ):
        if read.meaning.absorbs or controller.is_own(read.object) or not release.comes_after(read.site):
            continue
        if release.is_cleanup_target(read):
            continue
        deletion_only = release.is_deletion_only(read.site)
        given = operands(controller, read)
        doubtful = (
            read.meaning.guessed
            or not _is_referred_to(controller, read, given, directly=deletion_only)
            or _is_kept(controller, read, given)
        )
        if (controller.strict or not doubtful) and (ending := release.blocked_by_absence(read)):
            yield Prerequisite(read, ending, deletion_only, doubtful or ending.guessed)


def kind_of(controller: Controller, read: Event) -> str:
    """What to call the thing read."""
    of = controller.values.type_of(read.object) if read.object else None
    is_named = of and of.package and of.name not in ("Object", "Unstructured")
    return of.name if of and is_named else "object"


def is_added_before(controller: Controller, site: Site) -> bool:
    """Whether a live object is given its finalizer before it gets here."""
    adds = (it for it in controller.events(Kind.FINALIZER_ADD, LIVE) if controller.is_own(it.object))
    return any(_position(it.site) < _position(site) for it in adds)


def _position(site: Site) -> list[int]:
    return [it.index for it in site.stack]


def _is_referred_to(controller: Controller, read: Event, given: list[Value], directly: bool) -> bool:
    """Whether the own object names it, or else one of its parents does.

    What the operator's settings name outlives any one object, and what a list or a status names was just seen.
    """
    if read.detail and controller.binder.ownership.names_own(read.detail):
        return True
    paths = [it for it in given if it.parent and it.field.lower() != "namespace"]
    paths += [it.origin.receiver for it in given if it.origin and it.origin.receiver and not it.origin.known]
    roots = [it.root for it in paths if it.root.is_buffer and not status_owner(it)]
    return any(controller.is_own(it) or not directly for it in roots)


def _is_kept(controller: Controller, read: Event, given: list[Value]) -> bool:
    """Whether it lasts as long as the cluster, its framework deletes it last, or this controller holds it."""
    type_of = controller.values.type_of
    of = type_of(read.object) if read.object else None
    if of and of.name in LASTING_KINDS:
        return True
    parents = [it for it in given if it.is_buffer and not controller.is_own(it)]
    packages = [read.site.package, *(controller.binder.calls.home(it)[0] for it in parents), of.package if of else ""]
    if any(re.fullmatch(OUTLIVING_OWNERS, it) for it in packages):
        return True
    held = (it.object for it in controller.events(Kind.FINALIZER_ADD) if not controller.is_own(it.object))
    return any(it and same_type(type_of(it), of) for it in held)
