"""Names the kind of object that a call is about, with or without its type."""

from __future__ import annotations

import re

from reconlint.analysis.frames import Event
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.conditions import CREDENTIALS, LOGS_IN
from reconlint.frameworks.waiting import thing_words
from reconlint.frameworks.words import words

UNKNOWN_KIND = "object"
ANY_KIND = ("Object", "Unstructured")  # types that can hold any of them

_PLURAL = re.compile(r"[A-Z]\w*s")  # `Services(namespace).Get(name)`
_LISTER = re.compile(r"(\w+)Lister")


def kind_of(controller: Controller, read: Event) -> str:
    if declared := _declared_kind(controller, read):
        return declared
    receiver = read.site.receiver
    maker = receiver.origin if receiver else None
    if maker and _PLURAL.fullmatch(maker.name):
        return _singular(maker.name)
    if receiver and (lister := _LISTER.fullmatch(receiver.field)):
        return _singular(lister[1][0].upper() + lister[1][1:])
    return "Secret" if "secret" in read.site.words else UNKNOWN_KIND


def kind_words(controller: Controller, call: Event) -> set[str]:
    """The words that name the kind: in the object's type, else in the method or its client."""
    maker = call.site.receiver.origin if call.site.receiver else None
    spoken = call.site.name if len(call.site.words) > 1 or not maker else maker.name
    return thing_words(_declared_kind(controller, call) or spoken)


def is_credential(controller: Controller, read: Event) -> bool:
    """A ConfigMap is one when it is read to set up a client."""
    kind = kind_of(controller, read)
    if kind == "ConfigMap":
        return any(LOGS_IN.intersection(it.words) for it in read.site.stack)
    return kind == "ServiceAccount" or not CREDENTIALS.isdisjoint(words(kind))


def _declared_kind(controller: Controller, call: Event) -> str:
    of = controller.values.type_of(call.object) if call.object else None
    return of.name if of and of.package and of.name[:1].isupper() and of.name not in ANY_KIND else ""


def _singular(name: str) -> str:
    return re.sub(r"(?<=ss)es$|(?<!s)s$", "", re.sub(r"ies$", "y", name))
