"""Names the kind of object that a call is about."""

from __future__ import annotations

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event
from reconlint.frameworks.waiting import thing_words


def noun(controller: Controller, call: Event) -> str:
    """The kind of object that a call is about, for use after "the"."""
    of = controller.values.type_of(call.object) if call.object else None
    is_kind = of and of.package and of.name[:1].isupper() and of.name not in ("Object", "Unstructured")
    return of.name if of and is_kind else "object"


def kind_words(controller: Controller, call: Event) -> set[str]:
    """The words that name the kind of object that a call is about: in its type, its method or its client."""
    name, maker = noun(controller, call), call.site.receiver.origin if call.site.receiver else None
    if name == "object":
        name = call.site.name if len(call.site.words) > 1 or not maker else maker.name
    return thing_words(name)
