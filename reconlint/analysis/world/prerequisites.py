"""Whether something that a deleting object needs may well be missing by then."""

from __future__ import annotations

import re
from typing import Final

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Event
from reconlint.analysis.interpreter.trail import Step
from reconlint.analysis.values import ELEMENT, Role, Value, same_type, status_owner
from reconlint.analysis.world.obstacles import Obstacles, in_loop
from reconlint.analysis.world.resources import UNKNOWN_KIND, kind_of
from reconlint.analysis.world.simulator import Simulator
from reconlint.frameworks.client_go import KUBERNETES_LIBRARY
from reconlint.frameworks.conditions import CLUSTER_WIDE_KINDS, CREDENTIALS, LASTING_KINDS, LOGS_IN, OUTLIVING_OWNERS
from reconlint.frameworks.words import words
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Global

_MOST_ORIGINS: Final = 150


def origins(binder: Binder, start: list[Value]) -> list[Value]:
    """These values and what went into them, up to API objects. A helper is taken to use each of its operands."""
    values, found = binder.values, list(dict.fromkeys(start))
    for value in found:
        site = value.origin
        if len(found) < _MOST_ORIGINS and not value.is_buffer and not binder.calls.is_context(value):
            parts = values.operands(site) if site and site.callees and not site.instance else values.parts(value)
            found += [part for part in dict.fromkeys(parts) if part not in found]
    return found


def naming(binder: Binder, request: Event) -> list[Value]:
    """All that went into saying which object a request is about."""
    site, values = request.site, binder.values
    given = values.arguments(site)
    if site.receiver and site.receiver.origin:  # `Secrets(namespace).Get(name)`
        given.append(site.receiver)
    entries = [entry for value in given if value is request.object for _, entry in values.entries(value)]
    return origins(binder, given + entries)


def is_named_by_object(binder: Binder, read: Event) -> bool:
    """What a parent or the operator's settings name outlives any one object; what a list names was just seen."""
    if read.kind == Kind.LIST:
        roots = (value.root for value in naming(binder, read))
        return any(binder.ownership.is_own(root) or root.role is Role.KEY for root in roots)
    if read.detail and binder.ownership.names_own(read.detail):
        return binder.values.python or kind_of(binder, read) != UNKNOWN_KIND  # else it may be the object itself
    given = naming(binder, read)
    calls = [value.origin for value in given if value.origin and not value.is_buffer]
    if any(call.holds & Kind.LIST or "list" in call.words for call in calls):
        return False
    paths = [value for value in given if value.parent and value.field.lower() != "namespace"]
    paths += [value for call in calls if "ControllerOf" in call.name for value in binder.values.arguments(call)]
    paths += [call.receiver for call in calls if call.receiver and not call.known]
    return any(
        binder.ownership.is_own(path.root.original) for path in paths if path.root.is_buffer and not status_owner(path)
    )


def is_own_kind(binder: Binder, read: Event) -> bool:
    own = binder.values.type_of(binder.ownership.own) if binder.ownership.own else None
    return bool(own and own.name == kind_of(binder, read))


def is_credential(obstacles: Obstacles, read: Step) -> bool:
    """Whether deletion may need it to log in. Within the cluster, and for a ConfigMap, the calls must say so."""
    assert read.event
    kind, requests = kind_of(obstacles.binder, read.event), obstacles.requests(Kind.FALLIBLE)
    logs_in = any(LOGS_IN.intersection(site.words) for site in read.stack)
    goes_out = any(step.event and step.event.external for step in requests)
    if not (
        goes_out
        or (any(step.kind == Kind.DELETE for step in requests) and (logs_in or not obstacles.binder.values.python))
    ):
        return False
    return logs_in if kind == "ConfigMap" else kind == "ServiceAccount" or not CREDENTIALS.isdisjoint(words(kind))


def is_held(simulator: Simulator, read: Event) -> bool:
    """Whether this controller puts a finalizer on objects of that kind."""
    type_of = simulator.binder.values.type_of
    held = (add.object for add in simulator.events(Kind.FINALIZER_ADD) if not simulator.is_own(add.object))
    return any(other and read.object and same_type(type_of(other), type_of(read.object)) for other in held)


def outlasts(simulator: Simulator, read: Event, is_expected: bool) -> bool:
    """Whether it lasts as long as the cluster, or its framework deletes it last."""
    binder = simulator.binder
    of = binder.values.type_of(read.object) if read.object else None
    is_hidden = kind_of(binder, read) == UNKNOWN_KIND and not binder.values.python  # so is whether anything holds it
    if kind_of(binder, read).removesuffix("List") in LASTING_KINDS or (is_hidden and not is_expected):
        return True
    parents = [value for value in naming(binder, read) if value.is_buffer and not simulator.is_own(value)]
    packages = [read.site.package, *(binder.calls.home(parent)[0] for parent in parents), of.package if of else ""]
    if not any(re.fullmatch(OUTLIVING_OWNERS, package) for package in packages):
        return False
    # Only an owner is deleted last. A mere name holds nothing, if the code itself expects it to lead nowhere.
    is_owned = any("owner" in event.site.words for event in simulator.events(Kind.READ))
    return is_owned or not is_expected or any(simulator.is_own(event.object) for event in simulator.events(Kind.OWNED))


def shares_namespace(binder: Binder, create: Event) -> bool:
    """Whether what a call creates goes into the reconciled object's namespace."""
    if kind_of(binder, create) in CLUSTER_WIDE_KINDS | LASTING_KINDS or kind_of(binder, create).endswith("Review"):
        return False
    if create.external or create.meaning.guessed:
        return False
    ownership = binder.ownership
    for value in naming(binder, create):
        is_getter = value.origin is not None and value.origin.name == "GetNamespace"
        holder = value.origin.receiver if value.origin and is_getter else value.parent
        is_namespace = is_getter or value.field.lower() == "namespace"
        if holder and is_namespace and (ownership.is_own(holder) or ownership.names_own(holder)):
            return True
    return False


def was_read(write: Event) -> bool:
    return write.object is not None and write.object.is_buffer


def is_wrapper(request: Event) -> bool:
    """Only its name says that it is an API call. A wrapper that cannot be read may well absorb NotFound."""
    site = request.site
    is_guessed = request.meaning.guessed or (isinstance(site.call.callee, Global) and not site.receiver)
    is_client = KUBERNETES_LIBRARY.search(site.package) and (
        len(site.words) == 1 or not site.receiver or request.object
    )
    return is_guessed and not site.callees and not is_client


def is_handed_out(binder: Binder, request: Step) -> bool:
    """Whether a loop takes its object from a collection that is neither written out nor in the reconciled object."""
    members = (value for value in naming(binder, request.event) if value.field == ELEMENT) if request.event else ()
    return in_loop(request) and any(not binder.ownership.is_own(member.root) for member in members)
