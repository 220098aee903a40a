"""Tells which calls act on the same resource: by their client and their noun, or by the kind of a Kubernetes object."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import Final

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.interpreter.trail import Step
from reconlint.frameworks.outbound import SENDS
from reconlint.frameworks.things import nouns
from reconlint.frameworks.words import verb
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Global

UNKNOWN_KIND: Final = "object"

_MOST_PARTS: Final = 30
_ANY_KIND: Final = ("Object", "Unstructured")
_PLURAL: Final = re.compile(r"[A-Z]\w*s")  # `Services(namespace).Get(name)`
_LISTER: Final = re.compile(r"(\w+)Lister")


def kind_of(binder: Binder, event: Event) -> str:
    """The kind of Kubernetes object that a call is about, for a message."""
    of = binder.values.type_of(event.object) if event.object else None
    if of and of.package and of.name[:1].isupper() and of.name not in _ANY_KIND:
        return of.name
    receiver = event.site.receiver
    maker = receiver.origin if receiver else None
    if maker and _PLURAL.fullmatch(maker.name):
        return _singular(maker.name)
    if receiver and (lister := _LISTER.fullmatch(receiver.field)):
        return _singular(lister[1][0].upper() + lister[1][1:])
    return "Secret" if "secret" in event.site.words else UNKNOWN_KIND


def subject(binder: Binder, step: Step) -> frozenset[str]:
    """The words for what a request acts on. Empty if nothing says."""
    event = step.event
    assert event
    if event.external:
        return _external_subject(step)
    site, kind = event.site, kind_of(binder, event)
    if "custom" in site.words:
        plural = site.keyword("plural") or site.argument(3 if "namespaced" in site.words else 2)
        value = binder.values.argument(site, plural) if plural else None
        return frozenset({value.text or (value.name.name if value.name else "")} - {""}) if value else frozenset()
    if kind != UNKNOWN_KIND:
        return frozenset({(kind.removesuffix("List") if event.kind == Kind.LIST else kind).lower()} - {""})
    named = nouns(site.name) or nouns(_resource_class(binder, site))
    return frozenset({"".join(sorted(named))} - {""})


def may_be_same(binder: Binder, one: Step, other: Step) -> bool:
    """Whether two requests may be about the same sort of resource."""
    assert one.event and other.event
    ours, theirs = subject(binder, one), subject(binder, other)
    return one.event.external == other.event.external and not (ours and theirs and ours.isdisjoint(theirs))


def is_alike(binder: Binder, one: Step, other: Step) -> bool:
    """Whether two requests are known to be about the same sort of resource."""
    ours = subject(binder, one)
    return bool(ours) and ours == subject(binder, other)


def is_one_object(one: Step, other: Step) -> bool:
    ours, theirs = (step.event.object if step.event else None for step in (one, other))
    return bool(ours and theirs and ours.original is theirs.original)


def is_named_after_own(binder: Binder, create: Event) -> bool:
    """Whether the name of what a call creates is made from the reconciled object's."""
    values = binder.values
    found = [create.object] if create.object and not values.python else values.arguments(create.site)
    for value in found:
        if binder.ownership.names_own(value):
            return True
        if len(found) < _MOST_PARTS:
            named = [values.entry(value.main, name) for name in ("ObjectMeta", "Name", "metadata", "name")]
            found += [part for part in list(filter(None, named)) or values.parts(value) if part not in found]
    return False


def telling_call(step: Step) -> Site:
    """The call by which to name a request. A bare `Do` or `post` says less than the helper around it."""
    action = {Kind.CREATE: "create", Kind.DELETE: "delete", Kind.READ: "read"}.get(step.kind)
    stack = step.stack[::-1]
    named = (site for site in stack if verb(site.name) == action and nouns(site.name))
    if _is_bare(stack[0]):
        return next(named, None) or next((site for site in stack if not _is_bare(site)), stack[0])
    return stack[0]


def _is_bare(site: Site) -> bool:
    return site.name in SENDS or verb(site.name) == "call" or (site.known and not nouns(site.name))


def _external_subject(step: Step) -> frozenset[str]:
    site = step.site
    if not _is_bare(site) and (named := nouns(site.name)):
        return named
    link = site.receiver.main if site.receiver else None
    while link and link.origin and not link.origin.callees and not nouns(link.origin.name) and link.origin.receiver:
        link = link.origin.receiver.main  # `service.Instances.Delete(id).Do()`
    if site.package != "?" and not site.receiver and not site.known:
        return nouns(site.package.rpartition("/")[2].rpartition(".")[2])  # `servers.Delete(client, id)`
    by_client = nouns(link.origin.name if link.origin else link.field) if link and not site.known else frozenset()
    around = (nouns(caller.name) for caller in reversed(step.callers) if not _is_bare(caller))
    return by_client | next(around, frozenset())


def client(binder: Binder, site: Site) -> Hashable:
    return binder.calls.home(site.receiver) if site.receiver else site.package


def _resource_class(binder: Binder, site: Site) -> str:
    """The `Widget` of Python's `Widget.objects(api).get(...).delete()` and `client.delete(Widget, name)`."""
    link: Site | None = site
    while link:
        first = link.argument(0)
        if isinstance(first, Global) and first.name[:1].isupper() and not first.name.isupper():
            return first.name
        if isinstance(callee := link.call.callee, Global):
            return callee.name if callee.name[:1].isupper() else callee.package.rpartition(".")[2]
        link = link.receiver.main.origin if link.receiver else None
    return ""


def _singular(name: str) -> str:
    return re.sub(r"(?<=ss)es$|(?<!s)s$", "", re.sub(r"ies$", "y", name))
