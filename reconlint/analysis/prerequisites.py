"""Finds the objects that a deleting object must still be able to read, and tells how likely they are to be gone."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.origins import operands
from reconlint.analysis.release import Release, is_same_kind
from reconlint.analysis.scenario import LIVE, Ending
from reconlint.analysis.values import Value, same_type, status_owner
from reconlint.frameworks.conditions import LASTING_KINDS, OUTLIVING_OWNERS
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Attr, Global, Op
from reconlint.ir.instructions import Branch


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
        if release.is_cleanup_target(read) or _follows_create(read):
            continue
        deletion_only = release.is_deletion_only(read.site)
        given = operands(controller, read)
        doubtful = (
            read.meaning.guessed
            or not _is_referred_to(controller, read, given, directly=deletion_only)
            or _is_kept(controller, read, given)
            or any(_depends_on_mode(controller, it) for it in read.site.stack)
        )
        if doubtful and any(is_same_kind(controller, read, it) for it in release.removals):
            continue  # the own object, read by a key that could not be traced
        if (controller.strict or not doubtful) and (ending := release.blocked_by_absence(read)):
            yield Prerequisite(read, ending, deletion_only, doubtful or ending.guessed)


def kind_of(controller: Controller, read: Event) -> str:
    """What to call the thing read."""
    of = controller.values.type_of(read.object) if read.object else None
    if of and of.package and of.name not in ("Object", "Unstructured"):
        return of.name
    maker = read.site.receiver.origin if read.site.receiver else None
    spelled = {*read.site.words, *(maker.words if maker else ())}
    return "Secret" if spelled & {"secret", "secrets"} else "object"


def is_added_before(controller: Controller, site: Site) -> bool:
    """Whether a live object is given its finalizer before it gets here."""
    adds = (it for it in controller.events(Kind.FINALIZER_ADD, LIVE) if controller.is_own(it.object))
    return any(_position(it.site) < _position(site) for it in adds)


def _position(site: Site) -> list[int]:
    return [it.index for it in site.stack]


def _follows_create(read: Event) -> bool:
    frame, at = read.site.frame, read.site.index
    creates = (
        it for it in frame.active if any(event.kind == Kind.CREATE and not event.external for event in it.events)
    )
    return any(frame.shape.dominates(it.index, at) for it in creates)


def _depends_on_mode(controller: Controller, site: Site) -> bool:
    """Whether it runs only for one value of an in-process field, which deletion may well have set to another."""
    frame = site.frame
    for at, branch in enumerate(frame.code[: site.index]):
        if isinstance(branch, Branch) and isinstance(test := branch.test, Op) and test.op in ("==", "!="):
            equal = branch.yes if test.op == "==" else branch.no
            is_mode = isinstance(test.args[0], Attr) and isinstance(test.args[1], Global)
            if is_mode and (equal.index == site.index or frame.shape.dominates(equal.index, site.index)):
                root = controller.values.of(frame, test.args[0], at).main.root
                if not root.is_buffer and not (root.origin and root.origin.receiver and root.origin.receiver.is_buffer):
                    return True
    return False


def _is_referred_to(controller: Controller, read: Event, given: list[Value], directly: bool) -> bool:
    """Whether the own object names it, or else one of its parents does.

    What the operator's settings name outlives any one object, and what a list or a status names was just seen.
    """
    if read.detail and controller.binder.ownership.names_own(read.detail):
        return controller.python or kind_of(controller, read) != "object"  # else it may be the own object again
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
