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
from reconlint.analysis.values import Role, same_type
from reconlint.frameworks.conditions import OUTLIVING_OWNERS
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
        doubtful = read.meaning.guessed or not _is_referred_to(controller, read) or _is_kept(controller, read)
        if (controller.strict or not doubtful) and (ending := release.blocked_by_absence(read)):
            yield Prerequisite(read, ending, release.is_deletion_only(read.site), doubtful or ending.guessed)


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


def _is_referred_to(controller: Controller, read: Event) -> bool:
    """Whether the own object names it. What the operator's settings name outlives any one object."""
    for value in operands(controller, read):
        if value.parent and value.field.lower() != "namespace" and value.root.is_buffer:
            return True
        site = value.origin
        if site and site.receiver and site.receiver.root.is_buffer and site.name != "GetNamespace":
            return True
        if value.role is Role.KEY and read.detail is value:
            return True
    return bool(read.detail and controller.binder.ownership.names_own(read.detail))


def _is_kept(controller: Controller, read: Event) -> bool:
    """Whether its framework deletes it last, or this controller holds it with a finalizer."""
    type_of = controller.values.type_of
    of = type_of(read.object) if read.object else None
    if any(re.fullmatch(OUTLIVING_OWNERS, it) for it in (read.site.package, of.package if of else "")):
        return True
    held = (it.object for it in controller.events(Kind.FINALIZER_ADD) if not controller.is_own(it.object))
    return any(it and same_type(type_of(it), of) for it in held)
