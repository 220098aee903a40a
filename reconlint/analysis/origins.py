"""Tells what a value was made from."""

from __future__ import annotations

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event
from reconlint.analysis.values import Value

_MOST_ORIGINS = 150


def origins(controller: Controller, *start: Value) -> list[Value]:
    """These values and what went into them, nearest first. The search ends at API objects."""
    values = controller.values
    found = list(dict.fromkeys(start))
    seen = set(found)
    for value in found:
        if len(found) > _MOST_ORIGINS:
            break
        if value.is_buffer:
            continue
        site = value.origin
        if site and site.callees and not site.instance:  # its body would only lead back to its operands
            parts = [*values.arguments(site), *filter(None, [site.receiver])]
        else:
            parts = values.parts(value)
        found += [part for part in dict.fromkeys(parts) if part not in seen]
        seen.update(parts)
    return found


def operands(controller: Controller, event: Event) -> list[Value]:
    """What a call is given, with all that went into that."""
    given = controller.values.arguments(event.site)
    if event.site.receiver and event.site.receiver.origin:  # `Secrets(namespace).Get(name)`
        given.append(event.site.receiver)
    # A buffer that the call fills is named by what was put into it before.
    entries = [it for value in given if value is event.object for _, it in controller.values.entries(value)]
    return origins(controller, *given, *entries)
