"""Finds where a created thing's ID is recorded on the own object, and what can fail before that."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.facts import Link
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries import siblings
from reconlint.analysis.queries.gates import (
    Gate,
    field_writes,
    gates,
    has_fallback,
    is_ever_written,
    own_path,
    release_without,
)
from reconlint.analysis.queries.guards import guards
from reconlint.analysis.queries.layout import Pair, flows, in_order, is_deferred, leads_to, runs_deferred
from reconlint.analysis.queries.likeness import are_named_alike, things, undoes
from reconlint.analysis.queries.origins import ancestors
from reconlint.analysis.queries.protection import is_owned
from reconlint.analysis.queries.questions import returns_if_failed
from reconlint.analysis.scenario import DROP, LIVE, Ending, Failure, Moment, Stop, Watch
from reconlint.analysis.values import Value
from reconlint.frameworks.things import nouns, says_assigned_id, says_id
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Const
from reconlint.ir.instructions import Return


class Record(NamedTuple):
    """A create, and the later place where its ID is put into the own object."""

    creator: Controller
    create: Event
    delete: Event  # the skipped one that undoes it
    site: Site
    calls: Pair
    is_result: bool  # the framework records it, from what the root returns
    is_traced: bool  # the value comes from this create, or the names say that it does


class Leak(NamedTuple):
    """An ID that can be empty although the thing exists, and that lets the finalizer go without a delete."""

    gate: Gate
    skipped: Site
    record: Record | None
    step: Site | None  # what can fail between the create and the record
    ending: Ending


def leaks(controller: Controller) -> Iterator[Leak]:
    for gate in gates(controller):
        found = records(controller, gate)
        record, step = _weakest(found) if found else (None, None)
        if not (step or controller.strict):
            continue
        if record:
            skipped: Site | None = gate.skipped[record.delete]
        elif found is None and says_assigned_id(gate.path[-1]) and is_ever_written(controller, gate):
            skipped = next((call for delete, call in gate.skipped.items() if delete.external), None)
        else:
            continue
        if skipped and not has_fallback(controller, gate) and (ending := release_without(controller, gate)):
            yield Leak(gate, skipped, record, step, ending)


def _weakest(found: list[Record]) -> tuple[Record, Site | None]:
    """A record that a failing step keeps the pass from, where no other record of that create makes up for it."""
    traced = [it for it in found if it.is_traced]
    for record in traced:
        step = losing_step(record)
        if step and all(losing_step(it) for it in traced if it.create is record.create and it is not record):
            return record, step
    return found[0], None


def records(controller: Controller, gate: Gate) -> list[Record] | None:
    """Where the ID is recorded after a create. None if the code that creates and records is out of sight."""
    field = gate.path[-1]
    roots = siblings.handlers(controller, deleting=False) + siblings.methods(controller, field, called=False)
    found, is_written = [], False
    for creator in (controller, *siblings.bind(controller, roots)):
        creates = creator.events(Kind.CREATE, LIVE)
        # Only a strict finding can do without a create that the skipped deletes undo.
        undone = (it for it in creates for delete in gate.skipped if undoes(controller, delete, creator, it))
        if not (controller.strict or any(undone)):
            continue
        written = [it for frame in creator.frames for it in field_writes(creator, frame, field)] if creates else []
        is_result = gate.path[:2] == ("status", siblings.result_key(creator)) and not any(
            it.events for it, _ in written
        )
        for site, value in _results(creator) if is_result else written:
            is_written = True
            if _is_other_field(creator, site, gate):
                continue
            sources = _sources(creator, creates, value)
            named = [it for it in sources or creates if nouns(field) & things(it)]
            for create in named or sources or creates if sources or is_result or says_id(field) else ():
                calls = in_order(create.site, site)
                deletes = (it for it in gate.skipped if sources or are_named_alike(create, it))
                delete = next((it for it in deletes if undoes(controller, it, creator, create)), None)
                if delete and calls and (is_deferred(calls.second) or _flows(calls)):
                    is_traced = bool(sources or named or is_result or nouns(create.site.name) & nouns(delete.site.name))
                    found.append(Record(creator, create, delete, site, calls, is_result, is_traced))
    found = [it for it in found if it.create.external or not is_owned(it.creator, it.create)]
    found.sort(key=lambda it: not are_named_alike(it.create, it.delete))
    return found if is_written else None


def _sources(creator: Controller, creates: list[Event], value: Value) -> list[Event]:
    """The creates whose result goes into the value."""
    calls = [it.origin for it in ancestors(creator.values, value) if it.origin]
    return [it for it in creates if any(at is it.site or (at.events and leads_to(at, it.site)) for at in calls)]


def _flows(calls: Pair) -> bool:
    return flows(calls.first.frame, calls.first.index, calls.second.index)


def losing_step(record: Record) -> Site | None:
    """A step after the successful create whose failure ends the pass with the ID unrecorded and the thing in place."""
    first, last = record.calls
    if runs_deferred(record.site):
        return None  # it is recorded however the pass ends
    between: list[Site] = []
    for site in reversed(record.create.site.stack[len(first.stack) - 1 :]):
        frame = site.frame
        later = [it for at, it in sorted(frame.sites.items()) if at > site.index and flows(frame, site.index, at)]
        between += [it for it in later if site is not first or (it is not last and flows(frame, it.index, last.index))]
    events = _failing_after(record, between)
    failing = (site for site in between for it in events if leads_to(site, it.site) and _loses(record, it))
    return next(failing, None) or next((it for it in between if _is_failing_wait(record, it)), None)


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


def _failing_after(record: Record, between: list[Site]) -> list[Event]:
    steps = [
        event
        for event in record.creator.events(Kind.FALLIBLE & ~Kind.DELETE)
        if not event.meaning.cached and any(leads_to(site, event.site) for site in between)
    ]

    def step(created: bool, moment: Moment) -> bool | Stop:
        if moment.event is record.create:
            return DROP if moment.failed else True
        return Stop() if created and moment.failed else created

    watch = Watch(Kind.FALLIBLE, step, {record.create, *steps}.__contains__, False)
    reached = {it.stopped for it in record.creator.follow(LIVE, watch)} if steps else set()
    return [it for it in steps if it in reached]


def _loses(record: Record, step: Event) -> bool:
    last = record.calls.second
    watch = Watch(
        Kind.DELETE | Kind.STATUS_CHANGE,
        lambda mark, moment: DROP,
        lambda event: event.kind == Kind.DELETE or event.site is record.site,
    )
    for ending in record.creator.suppose(step, Failure.OTHER, watch, LIVE):
        is_raised = record.creator.python and ending.error and ending.error.link in Link.ERRORS
        if is_raised or any(it.site.frame is last.frame and it.site.index < last.index for it in ending.leaves):
            return True
    return False


def _is_failing_wait(record: Record, site: Site) -> bool:
    """A wait for the new thing is no request of its own, so it cannot be supposed to fail; but it does time out."""
    if not site.is_call or not (site.holds & Kind.WAIT or (not site.known and "wait" in site.words)):
        return False
    first, last = record.calls
    if any(it.holds & Kind.DELETE and flows(it.frame, site.index, it.index) for it in site.frame.active):
        return False
    if record.creator.python:
        return not any(it.call.handler for it in site.stack[len(first.stack) - 1 :])
    return returns_if_failed(site) and any(it.at > first.index for it in guards(last))
