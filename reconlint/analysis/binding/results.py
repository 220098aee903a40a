"""Which value a call returns."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from reconlint.analysis.frames import Site
from reconlint.analysis.values import DELETION_STAMP, FINALIZERS, METADATA, Value, copied, either, same_type
from reconlint.frameworks.objects import OBJECT_METHODS
from reconlint.ir.events import RESULT, Effect, Kind
from reconlint.ir.expressions import Const

if TYPE_CHECKING:
    from reconlint.analysis.binding.calls import Calls

_STATUS_GETTER = re.compile(r"(Get|get_)?(\w*Status|\w*Conditions|status|conditions)")
_GETTER_SIZE = 7  # calls and blocks


def result(calls: Calls, site: Site, fresh: Value) -> Value:
    """`fresh` stands for the result where nothing better is known."""
    meaning, is_first = site.meaning, fresh.slot == 0
    if site.instance:
        return site.instance
    if meaning.effect is Effect.SAME:
        return (calls.subject(site, meaning.subject) if is_first else None) or fresh
    if meaning.kind == Kind.COPY and meaning.subject == RESULT:
        source = calls.subject(site, meaning.detail)
        return copied(source) if source else fresh
    if meaning.kind:
        gives_it_back = meaning.kind & Kind.FALLIBLE and meaning.subject >= 0 and not meaning.refreshes
        if is_first and gives_it_back and not calls.python:
            fresh.source = calls.subject(site, meaning.subject) if len(site.call.results) > 1 else None
        elif is_first and meaning.external:
            _keep_resource(calls, site, fresh)
        return fresh
    if site.is_readable and _is_worth_entering(calls, site, fresh) and (found := _returned(calls, site, fresh)):
        return found
    if site.receiver and is_first and (part := _accessed(calls, site, site.receiver)):
        return part
    _keep_resource(calls, site, fresh)
    return fresh


def _returned(calls: Calls, site: Site, fresh: Value) -> Value | None:
    """What the callees' bodies return, unless that is only some unknown field or parameter of theirs."""
    found = either(calls.values.returned(site, fresh.slot))
    if found.is_blank or (not found.root.role and (found.root.hint or (site.guessed and found.parent))):
        fresh.type = fresh.type or found.type
        return None
    if fresh.type and fresh.type.package and not calls.values.type_of(found):
        found.type = fresh.type
    return found if found.type or found.root.role or found.function or not found.parent else fresh


def _is_worth_entering(calls: Calls, site: Site, fresh: Value) -> bool:
    """A builder of some library's object tells nothing that its signature does not."""
    function = site.callees[0][0].function
    if calls.python or site.entered or not fresh.type:
        return True
    if function and calls.binder.program.size(function) < _GETTER_SIZE:
        return True
    if not fresh.type.package:
        return fresh.type.name in ("func", "[]", "any", "interface") and not site.guessed
    return bool(calls.values.class_of(fresh)) or calls.binder.matters(site)


def _accessed(calls: Calls, site: Site, receiver: Value) -> Value | None:
    """A getter gives the part that it names."""
    name = site.name
    if calls.python and name in ("get", "setdefault") and isinstance(key := site.argument(0), Const):
        return calls.values.child(receiver, key.value) if isinstance(key.value, str) else None
    if site.args:
        return None
    if receiver.is_buffer and _STATUS_GETTER.fullmatch(name):
        return calls.values.child(receiver, "Status")
    part = name.removeprefix("Get").removeprefix("get_")
    if part in METADATA or (calls.python and name in ("to_dict", "dict", "model_dump") and receiver.is_buffer):
        return receiver if receiver.is_buffer or site.known else None
    if part != name and (site.known or receiver.is_buffer or part in FINALIZERS or part in DELETION_STAMP):
        return calls.values.child(receiver, part) if name in OBJECT_METHODS or receiver.is_buffer else None
    return None


def _keep_resource(calls: Calls, site: Site, fresh: Value) -> None:
    """An unreadable call that takes an object and returns the same type returns that resource."""
    if fresh.type and fresh.type.package:
        for value in calls.values.arguments(site):
            if value.is_buffer and same_type(calls.values.type_of(value), fresh.type):
                fresh.source = value
                return
