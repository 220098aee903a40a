"""Finds where a created thing's ID is recorded on the own object."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.call_trees import way_down
from reconlint.analysis.queries.finalizers import siblings
from reconlint.analysis.queries.finalizers.gates import (
    Gate,
    field_writes,
    own_path,
)
from reconlint.analysis.queries.finalizers.likeness import are_named_alike, things, undoes
from reconlint.analysis.queries.finalizers.owners import is_owned
from reconlint.analysis.queries.layout import Pair, flows, in_order, is_deferred, leads_to
from reconlint.analysis.queries.origins import ancestors
from reconlint.analysis.scenario import LIVE
from reconlint.analysis.values import NAME, Value, is_api_type
from reconlint.frameworks.things import nouns, says_id
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Const, Var
from reconlint.ir.instructions import Return
from reconlint.ir.mentions import with_parts

_MAY_CREATE = frozenset({"add", "ensure", "upsert"})


class Record(NamedTuple):
    """A create, and the later place where its ID is put into the own object."""

    creator: Controller
    create: Event
    delete: Event  # the skipped one that undoes it
    site: Site
    calls: Pair
    way: list[Site]  # the calls from the root to the create
    is_result: bool  # the framework records it, from what the root returns
    is_traced: bool  # the value comes from this create, or the names say that it does
    is_source: bool  # the former


class _Write(NamedTuple):
    site: Site
    value: Value
    is_result: bool


def records(controller: Controller, gate: Gate) -> list[Record] | None:
    """Where the ID is recorded after a create. None if the code that creates and records is out of sight."""
    roots = siblings.handlers(controller, deleting=False) + siblings.methods(controller, gate.path[-1], called=False)
    found: list[Record] = []
    is_written = False
    for creator in (controller, *siblings.bind(controller, roots)):
        creates = _creates(creator)
        # Only a strict finding can do without a create that the skipped deletes undo.
        undone = (it for it in creates for delete in gate.skipped if undoes(controller, delete, creator, it))
        for write in _writes(creator, gate, bool(creates)) if controller.strict or any(undone) else ():
            is_written = True
            if not _is_other_field(creator, write.site, gate):
                found += _recorded_by(write, controller, creator, gate)
    found = [it for it in found if it.create.external or not is_owned(it.creator, it.create)]
    sources = {it.create for it in found if it.is_source}
    found = [it for it in found if not sources or it.create in sources]  # names alone may point to a like thing
    found.sort(key=lambda it: not are_named_alike(it.create, it.delete))
    return found if is_written else None


def _creates(creator: Controller) -> list[Event]:
    """Its creates, and writes such as `AddMonitor`, which count only where their result is the ID."""
    writes = (it for it in creator.events(Kind.WRITE, LIVE) if it.external)
    return creator.events(Kind.CREATE, LIVE) + [it for it in writes if _MAY_CREATE.intersection(it.site.words[:1])]


def _writes(creator: Controller, gate: Gate, creates: bool) -> list[_Write]:
    written = [it for frame in creator.frames for it in field_writes(creator, frame, gate.path[-1])] if creates else []
    if gate.path[:2] == ("status", siblings.result_key(creator)) and not any(site.events for site, _ in written):
        return [_Write(site, value, True) for site, value in _results(creator)]
    return [_Write(site, value, False) for site, value in written]


def _recorded_by(write: _Write, deleter: Controller, creator: Controller, gate: Gate) -> Iterator[Record]:
    """The creates whose ID it may record: those that its value comes from, or else that its name points to."""
    site, value, is_result = write
    field, creates = gate.path[-1], creator.events(Kind.CREATE, LIVE)
    sources = _sources(creator, creates, value)
    if not sources and says_id(field):
        sources = _sources(creator, _creates(creator), value)
    if not (sources or is_result or value.const is True or (says_id(field) and not _is_borrowed(creator, value.main))):
        return
    named = [it for it in sources or creates if nouns(field) & things(it)]
    for create in named or sources or creates:
        deletes = (it for it in gate.skipped if sources or are_named_alike(create, it))
        delete = next((it for it in deletes if undoes(deleter, it, creator, create)), None)
        if not delete:
            continue
        start = _asked_by(creator, create, write) if sources else create.site
        calls = in_order(start, site)
        if calls and (is_deferred(calls.second) or _flows(calls)):
            is_named = value.const is not True and bool(named or nouns(create.site.name) & nouns(delete.site.name))
            is_traced = bool(sources) or is_result or is_named
            way = start.stack[:-1] + way_down(start, create.site)
            yield Record(creator, create, delete, site, calls, way, is_result, is_traced, bool(sources))


def _sources(creator: Controller, creates: list[Event], value: Value) -> list[Event]:
    """The creates whose result goes into the value."""
    calls = [it.origin for it in ancestors(creator.values, value) if it.origin]
    return [it for it in creates if any(at is it.site or (at.events and leads_to(at, it.site)) for at in calls)]


def _asked_by(creator: Controller, create: Event, write: _Write) -> Site:
    """The call from which the value comes, where a wrapper makes several things and this is not its first caller."""
    frame, at = write.site.frame, write.site.index
    given = (it for it in with_parts(*write.site.args) if type(it) is Var)
    calls = [frame.sites.get(place) for it in given for place in frame.shape.reaching(it, at)]
    calls += [it.origin for it in ancestors(creator.values, write.value)]
    leading = (it for it in calls if it and leads_to(it, create.site))
    return next((it for it in leading if it not in create.site.stack), create.site)


def _is_borrowed(creator: Controller, value: Value) -> bool:
    """Whether it is the name of another API object, which was there already."""
    if value.field not in NAME or not value.parent or creator.is_own(value.root):
        return False
    of = creator.values.type_of(value.parent)  # a cloud SDK's packages are versioned too, but are not the project's
    return value.root.is_buffer or bool(of and is_api_type(of) and creator.values.class_of(value.parent))


def _flows(calls: Pair) -> bool:
    return flows(calls.first.frame, calls.first.index, calls.second.index)


def _is_other_field(controller: Controller, write: Site, gate: Gate) -> bool:
    """Whether an assignment goes to another part of the own object, which only has a field of the same name."""
    holder = controller.values.child(write.receiver.main, write.name) if write.receiver and not write.is_call else None
    while holder and holder.parent and not own_path(controller, holder):
        holder = holder.parent
    path = own_path(controller, holder) if holder else ()
    return path != gate.path[: len(path)]


def _results(creator: Controller) -> Iterator[tuple[Site, Value]]:
    for at, instruction in enumerate(creator.frame.code):
        if type(instruction) is Return and type(instruction.values[0]) is not Const:
            site = creator.binder.calls.site(creator.frame, at)
            yield site, creator.values.argument(site, instruction.values[0])
