"""Tells whether a create and a delete are about the same kind of thing."""

from __future__ import annotations

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.kinds import UNKNOWN_KIND, kind_of
from reconlint.analysis.queries.origins import ancestors
from reconlint.analysis.report import name_of
from reconlint.analysis.values import Value
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.outbound import SENDS
from reconlint.frameworks.things import nouns
from reconlint.frameworks.words import verb
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Global


def undoes(deleter: Controller, delete: Event, creator: Controller, create: Event) -> bool:
    """Whether a delete is of the kind of thing that a create makes."""
    if delete.external != create.external:
        return False
    if not create.external:
        return delete.kind == Kind.DELETE and bool(_kind(deleter, delete) & _kind(creator, create))
    ours, theirs = nouns(create.site.name), nouns(delete.site.name)
    if ours and theirs:
        return bool(ours & theirs) or bool(things(create) & things(delete))
    return create.site.package == delete.site.package != "?" or bool(things(create) & things(delete))


def likeness(create: Event, delete: Event) -> float:
    """How much of what the two calls name is the same, from 0 to 1."""
    made, deleted = (nouns(it.site.name) or things(it) for it in (create, delete))
    return len(made & deleted) / (len(made | deleted) or 1)


def create_name(create: Event) -> str:
    """How to refer to a create. A bare `Run` or `post` says less than the helper around it."""
    named = (it for it in reversed(create.site.stack) if it.name not in SENDS)
    return name_of(_telling(create, "create") or next(named, create.site))


def are_named_alike(create: Event, delete: Event) -> bool:
    """Stricter than `undoes`: where both calls name their thing, it is the same."""
    made, deleted = _telling(create, "create"), _telling(delete, "delete")
    return not (made and deleted and create.external) or bool(nouns(made.name) & nouns(deleted.name))


def _telling(event: Event, action: str) -> Site | None:
    return next((it for it in reversed(event.site.stack) if verb(it.name) == action and nouns(it.name)), None)


def things(event: Event) -> frozenset[str]:
    """What the call and the function around it say that they act on."""
    function = event.site.frame.function
    receiver, telling = event.site.receiver, _telling(event, "create" if event.kind == Kind.CREATE else "delete")
    names = [event.site.name, function.name if event.site.frame.caller else ""]
    # A bare request of a home-made client says nothing of its thing.
    if telling and (event.site.name in SENDS or verb(event.site.name) == "call"):
        names.append(telling.name)
    if receiver and not nouns(event.site.name):
        names.append(receiver.origin.name if receiver.origin else receiver.field)
    return frozenset(noun for name in names for noun in nouns(name))


def _kind(controller: Controller, event: Event) -> set[object]:
    """Whatever tells which kind of Kubernetes object a call acts on."""
    values, site = controller.values, event.site
    if not controller.python:
        kind = kind_of(controller, event)
        return set() if kind == UNKNOWN_KIND else {kind}
    if "custom" in site.words:
        plural = site.keyword("plural") or site.argument(3 if "namespaced" in site.words else 2)
        return {_spelling(values.argument(site, plural))} - {None} if plural else set()
    if said := nouns(site.name):
        return {said}
    operands = values.arguments(site)[:1] if not site.known else []
    receiver = site.receiver
    while site.known and receiver and len(operands) < 4:  # `Widget.objects(api).get(...).delete()`
        maker = receiver.main.origin
        if maker and not maker.receiver and isinstance(maker.call.callee, Global):
            return {maker.name if maker.name[:1].isupper() else maker.call.callee.package.rpartition(".")[2]}
        operands += [receiver, *values.arguments(site)[:1]]
        receiver = maker.receiver if maker else None
    # A resource class, or a constant such as the template of a path.
    named: set[object] = {
        it.name.name
        for value in operands
        for it in ancestors(values, value)[:8]
        if it.name and it.name.name[:1].isupper()
    }
    of = values.type_of(event.object) if event.object else None
    return named | ({of.name} if of and of.package else set())


def _spelling(value: Value) -> object:
    return value.text or value.name
