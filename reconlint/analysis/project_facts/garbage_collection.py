"""Whether Kubernetes may delete an object by itself once the reconciled object has gone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Final

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.interpreter.trail import Step
from reconlint.analysis.values import Role, Value
from reconlint.analysis.world import resources
from reconlint.analysis.world.simulator import Simulator
from reconlint.frameworks.conditions import CLUSTER_WIDE_KINDS
from reconlint.frameworks.randomness import ONE_OFF_KINDS
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Var
from reconlint.project.files import Files

_MOST_PARTS: Final = 40
_CLAIMS: Final = ("persistentvolumeclaim", "claimpersistentvolum")  # a StatefulSet's have no owner, and outlive it
_OWNER_OR_UID: Final = re.compile(rb"(?i)owner_?ref|adopt|\buid\b")  # a template needs the owner's UID
_NOT_NAMESPACED: Final = re.compile(r"delete_(namespace|cluster_\w+|persistent_volume)")
_RUNS_PODS: Final = re.compile("deployment|stateful|daemon|replica|job")
_OWNER: Final = re.compile(r"(?i)owner_?ref|controller_?ref|adopt\(")


def may_be_collected(everyone: Sequence[Simulator], delete: Step) -> bool:
    """An owner reference reaches only the object's own namespace, and is often set where no call shows it."""
    simulator, event = everyone[0], delete.event
    assert event
    if event.external:
        return any(_is_kubectl_delete(simulator, site) for site in delete.stack)
    subject, binder = resources.subject(simulator.binder, delete), simulator.binder
    if _NOT_NAMESPACED.fullmatch(event.site.name) or _has_fixed_namespace(simulator, event.site):
        return False
    if is_of_owned_kind(everyone, delete):
        return not any(map(_is_chosen, binder.values.arguments(event.site)[1:]))
    if not subject.isdisjoint(_CLAIMS) or resources.kind_of(binder, event) in CLUSTER_WIDE_KINDS:
        return False
    if not binder.values.python:
        return any(_is_own_namespace(simulator, value) for value in _addresses(simulator, event))
    given = binder.values.arguments(event.site)
    given += [entry for value in given if (entry := binder.values.entry(value, "namespace"))]  # `**keywords`
    is_beside = any("namespace" in (value.main.field, value.main.hint) and not _is_chosen(value) for value in given)
    return is_beside and _may_adopt(binder.program.files, event.site)


def is_of_owned_kind(everyone: Sequence[Simulator], request: Step) -> bool:
    """Whether these entry points give an owner to some object of the kind that a request is about."""
    if not everyone or (request.event and request.event.external):
        return False
    owned = {kind for one in everyone for made in _owned(one) for kind in resources.subject(one.binder, Step.of(made))}
    owned |= {"pod"} if any(map(_RUNS_PODS.search, owned)) else set()
    return not owned.isdisjoint(resources.subject(everyone[0].binder, request))


def is_lasting_child(simulator: Simulator, create: Step) -> bool:
    """Whether a create makes an owned object that is meant to stay, unlike a cleanup Job."""
    event = create.event
    if not event or event.external or simulator.is_own(event.object):
        return False
    kind = resources.kind_of(simulator.binder, event)
    if kind == "Job" or ONE_OFF_KINDS.fullmatch(kind) or "job" in event.site.words:
        return False
    adopted = {adoption.object.original for adoption in simulator.events(Kind.OWNED) if adoption.object}
    return bool(event.object and event.object.original in adopted) or is_of_owned_kind([simulator], create)


def _owned(simulator: Simulator) -> Iterator[Event]:
    """The creates, and the calls that set an owner, of objects that may have one."""
    adoptions = simulator.events(Kind.OWNED)
    if not simulator.binder.values.python:
        yield from adoptions
    for create in simulator.events(Kind.CREATE):
        maker = create.object.original.origin if create.object else None
        builders = [callee.function for callee, _ in (maker.callees if maker else ()) if callee.function]
        is_owned = any(_speaks_of_owner(function.text) for function in (create.site.frame.function, *builders))
        if not create.external and (is_owned or (adoptions and simulator.binder.values.python)):
            yield create


@lru_cache(maxsize=256)
def _speaks_of_owner(text: str) -> bool:
    return bool(_OWNER.search(text))


def _may_adopt(files: Files, delete: Site) -> bool:
    """False if a Python project creates this kind itself, and nothing in it speaks of owners."""
    sources = [files.read(path) for path in files.paths if path.endswith(".py")]
    sources = [re.sub(rb"#.*", b"", source) for source in sources if b"kopf" in source or b"_namespaced_" in source]
    create = delete.name.replace("delete_namespaced_", "create_namespaced_").encode()
    is_made_here = create.startswith(b"create_") and any(create in source for source in sources)
    return not is_made_here or any(map(_OWNER_OR_UID.search, sources))


def _addresses(simulator: Simulator, delete: Event) -> Iterator[Value]:
    """The values that say where the deleted object is: in the call, in its literal, or in the read that found it."""
    values, buffer = simulator.binder.values, delete.object.root.original if delete.object else None
    reads = [read for read in simulator.events(Kind.READ | Kind.LIST) if read.object and read.object.original is buffer]
    sites = [event.site for event in (delete, *reads[:1])]
    sites += [maker for site in sites for maker in _client_makers(site)]
    found = [value for site in sites for value in values.arguments(site)]
    for value in found:
        yield value
        is_text = value.op or (value.origin and value.origin.package == "fmt")  # a name may quote the namespace
        if len(found) < _MOST_PARTS and not (value.parent or is_text or simulator.is_own(value)):
            found += [part for part in values.parts(value) if part not in found]


def _client_makers(site: Site) -> list[Site]:
    """The `Secrets(namespace)` of a typed client's call. Its value's origin may lie deep in generated code."""
    client, frame = getattr(site.call.callee, "base", None), site.frame
    written = [frame.sites.get(at) for at in frame.shape.reaching(client, site.index)] if type(client) is Var else []
    return [maker for maker in (*written, site.receiver.origin if site.receiver else None) if maker]


def _is_own_namespace(simulator: Simulator, value: Value) -> bool:
    if value.role is Role.KEY or (value.root.role is Role.KEY and value.field in ("Namespace", "NamespacedName")):
        return True
    if value.origin and value.origin.name == "GetNamespace":
        return simulator.is_own(value.origin.receiver)
    return value.field == "Namespace" and simulator.is_own(value.parent)


def _has_fixed_namespace(simulator: Simulator, site: Site) -> bool:
    given = site.keyword("namespace")
    return bool(given and simulator.binder.values.argument(site, given).text)


def _is_chosen(value: Value) -> bool:
    """An owner reference cannot reach a namespace that the spec chooses."""
    part = value.main
    while part.parent and part.field != "spec":
        part = part.parent
    return part.field == "spec"


def _is_kubectl_delete(simulator: Simulator, site: Site) -> bool:
    """Its target is in the cluster, and a command line does not show what owns that."""
    values = simulator.binder.values
    parts = (part for value in values.arguments(site) for part in (value, *values.parts(value)))
    said = {*site.words, *site.strings.split(), *(part.text for part in parts)}
    return {"kubectl", "delete"} <= said and "exec" not in said
