"""Signs that all finalizers are stripped in order to force an object out."""

from __future__ import annotations

from collections.abc import Callable

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.guards import guards
from reconlint.analysis.queries.layout import in_order
from reconlint.analysis.queries.origins import origins
from reconlint.analysis.values import Value
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.words import words
from reconlint.ir.events import Kind

_COMPARES_TIMES = ("Since", "Until", "Sub", "After", "Before")


def is_then_deleted(controller: Controller, write: Event) -> bool:
    """Whether the code goes on to delete the object that it has saved."""
    deletes = (it for it in controller.events(Kind.DELETE) if not it.external)
    return any(_is_same_object(controller, write, it) and in_order(write.site, it.site) for it in deletes)


def _is_same_object(controller: Controller, write: Event, delete: Event) -> bool:
    """A typed client deletes by name. A child may have that name too, but it has another client."""
    saved, one, other = write.object, write.site.receiver, delete.site.receiver
    given = controller.values.arguments(delete.site)
    if saved and any(it.main.original is saved.original for it in given):
        return True
    if not (saved and one and other):
        return False
    is_same_client = one is other or (bool(_serves(one)) and _serves(one) == _serves(other))
    names = (it for it in given if it.field == "Name" or (it.origin and it.origin.name == "GetName"))
    holders = (it.parent or (it.origin and it.origin.receiver) for it in names)
    return is_same_client and any(it and saved in (it.main, it.parent) for it in holders)


def _serves(client: Value) -> set[str]:
    """The kind in a typed client's name, whether that is its getter's or its field's."""
    return set(words(client.origin.name if client.origin else client.field)) - {"client"}


def has_waited(controller: Controller, replaced: Event, has_no_others: Callable[[Site, bool], bool]) -> bool:
    """Whether other entries, if there are any, are first given some time from the start of the deletion."""
    site = controller.binder.calls.site
    for guard in guards(*replaced.site.stack):
        test = site(guard.frame, guard.at)
        parts = origins(controller, controller.values.argument(test, guard.test))
        names = [(it.origin.name if it.origin else it.field) or "" for it in parts]
        is_timed = any(it in _COMPARES_TIMES for it in names) and any(it.endswith("DeletionTimestamp") for it in names)
        if is_timed and any(has_no_others(site(it.frame, it.at), not it.holds) for it in guards(test)):
            return True
    return False
