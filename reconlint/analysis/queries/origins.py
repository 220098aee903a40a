"""Tells what a value was made from."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from reconlint.analysis.binding.evaluation import Values
from reconlint.analysis.frames import Event
from reconlint.analysis.values import Value
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind

_MOST_ORIGINS = 150
_MOST_ANCESTORS = 80


def origins(controller: Controller, *start: Value) -> list[Value]:
    """These values and what went into them, up to API objects. A helper is taken to use each of its operands."""
    values = controller.values

    def parts(value: Value) -> list[Value]:
        if value.is_buffer:
            return []
        site = value.origin
        return values.operands(site) if site and site.callees and not site.instance else values.parts(value)

    return _nearest_first(start, parts, _MOST_ORIGINS)


def ancestors(values: Values, start: Value) -> list[Value]:
    """Unlike `origins`, this looks at what a helper returns, and ends at a response or at any part of an API object."""

    def parts(value: Value) -> list[Value]:
        is_answer = value.root.is_buffer or (value.origin and value.origin.meaning.kind & Kind.FALLIBLE)
        return [] if is_answer else values.parts(value)

    return _nearest_first([start], parts, _MOST_ANCESTORS)


def operands(controller: Controller, event: Event) -> list[Value]:
    """What a call is given, with all that went into that."""
    given = controller.values.arguments(event.site)
    if event.site.receiver and event.site.receiver.origin:  # `Secrets(namespace).Get(name)`
        given.append(event.site.receiver)
    # A buffer that the call fills is named by what was put into it before.
    entries = [it for value in given if value is event.object for _, it in controller.values.entries(value)]
    return origins(controller, *given, *entries)


def _nearest_first(start: Iterable[Value], parts: Callable[[Value], list[Value]], most: int) -> list[Value]:
    found = list(dict.fromkeys(start))
    seen = set(found)
    for value in found:
        if len(found) >= most:
            break
        new = [it for it in dict.fromkeys(parts(value)) if it not in seen]
        found += new
        seen.update(new)
    return found
