"""IDs that a controller records on its own object: where deletion depends on one, and where it is written."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.facts import Link
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries import siblings
from reconlint.analysis.queries.guards import guards
from reconlint.analysis.queries.layout import Pair, flows, in_order, leads_to, runs_deferred
from reconlint.analysis.queries.origins import ancestors
from reconlint.analysis.queries.protection import are_named_alike, protection, things, undoes
from reconlint.analysis.queries.questions import emptiness, returns_if_failed
from reconlint.analysis.queries.release import REMOVAL
from reconlint.analysis.scenario import DELETING, DROP, FINALIZING, LIVE, Ending, Failure, Moment, Stop, Watch
from reconlint.analysis.values import ELEMENT, METADATA, STATUS, Value
from reconlint.frameworks.things import nouns, says_assigned_id, says_id, says_looking
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Compose, Const, Expr
from reconlint.ir.instructions import Assign, Call, Return

LOOKS_UP = Kind.READ | Kind.LIST | Kind.DELETE | Kind.REMOTE
_KEPT_IN = STATUS | {"Spec", "spec", "Annotations", "annotations"}


class Gate(NamedTuple):
    """A branch that skips a delete when a field of the own object is empty."""

    test: Site
    when_empty: bool
    path: tuple[str, ...]  # from the object to the field
    skipped: dict[Event, Site]  # each delete, with the call beside the test that leads to it

    @property
    def name(self) -> str:
        return ".".join(self.path)


class Record(NamedTuple):
    """A create, and the later place where its ID is put into the own object."""

    creator: Controller
    create: Event
    delete: Event  # the skipped one that undoes it
    site: Site
    calls: Pair
    is_result: bool  # the framework records it, from what the root returns


class Leak(NamedTuple):
    """An ID that can be empty although the thing exists, and that lets the finalizer go without a delete."""

    gate: Gate
    skipped: Site
    record: Record | None
    step: Site | None  # what can fail between the create and the record
    ending: Ending


def leaks(controller: Controller) -> Iterator[Leak]:
    for gate in gates(controller):
        ending = release_without(controller, gate)
        if not ending:
            continue
        found = records(controller, gate)
        if found:
            steps = ((record, step) for record in found if (step := losing_step(record)))
            record, step = next(steps, (found[0], None))
            yield Leak(gate, gate.skipped[record.delete], record, step, ending)
        elif found is None and says_assigned_id(gate.path[-1]) and is_ever_written(controller, gate):
            calls = [call for delete, call in gate.skipped.items() if delete.external]
            yield from (Leak(gate, call, None, None, ending) for call in calls[:1])


def release_without(controller: Controller, gate: Gate) -> Ending | None:
    """A way on from the empty ID to the finalizer's removal that does not look for the thing."""
    removals = set(protection(controller).changes(REMOVAL))
    sought = nouns(gate.path[-1]) or frozenset(it for delete in gate.skipped for it in things(delete))
    places = {it.external for it in gate.skipped}

    def step(is_empty: bool, moment: Moment) -> bool | Stop:
        if moment.kind == Kind.BRANCH:
            is_gate = moment.event.site is gate.test
            return is_empty if not is_gate else DROP if moment.failed is gate.when_empty else True
        if moment.event in removals:
            return Stop() if is_empty else False
        return DROP if is_empty else False

    def matters(event: Event) -> bool:
        if event.kind & REMOVAL:
            return event in removals
        return event in gate.skipped or (event.external in places and bool(sought & things(event)))

    endings = controller.follow(FINALIZING, Watch(Kind.BRANCH | LOOKS_UP | REMOVAL, step, matters, False))
    return next((it for it in endings if it.stopped or (it.mark and controller.root.deleting and it.succeeds)), None)


def recorded_field(controller: Controller, test: Site) -> tuple[tuple[str, ...], bool] | None:
    """The field of the own object that a branch tests for being empty, and its answer when that is so."""
    asked = emptiness(controller.values, test)
    if not asked:
        return None
    subject = asked.subject.main
    maker = subject.origin
    is_parsed = maker and not maker.holds and not maker.events and says_id(maker.name)
    for value in ancestors(controller.values, asked.subject) if is_parsed or asked.subject.options else [subject]:
        if path := _path(controller, value):
            return path, asked.answer
    return None


def gates(controller: Controller) -> list[Gate]:
    """The outermost for each field, unless its empty arm could find or delete the thing in another way."""
    under: dict[Site, list[Event]] = {}
    for delete in controller.events(Kind.DELETE, DELETING):
        for call in delete.site.stack if delete.meaning.guessed or not controller.is_own(delete.object) else ():
            under.setdefault(call, []).append(delete)
    field_of = cache(partial(recorded_field, controller))
    found: dict[tuple[str, ...], Gate] = {}
    for call, deletes in under.items():
        for _, at, way in guards(call):
            test = controller.binder.calls.site(call.frame, at)
            if (field := field_of(test)) and field[1] is not way:
                gate = found.setdefault(field[0], Gate(test, field[1], field[0], {}))
                gate.skipped.update(dict.fromkeys(deletes if gate.test is test else (), call))
    return [gate for gate in found.values() if not _has_fallback(controller, gate)]


def records(controller: Controller, gate: Gate) -> list[Record] | None:
    """Where the ID is recorded after a create. None if the code that creates and records is out of sight."""
    field = gate.path[-1]
    roots = siblings.handlers(controller, deleting=False) + siblings.methods(controller, field, called=False)
    found, is_written = [], False
    for creator in (controller, *siblings.bind(controller, roots)):
        creates = creator.events(Kind.CREATE, LIVE)
        written = [it for frame in creator.frames for it in _writes(creator, frame, field)] if creates else []
        is_result = gate.path[:2] == ("status", siblings.result_key(creator)) and not any(
            it.events for it, _ in written
        )
        for site, value in _results(creator) if is_result else written:
            is_written = True
            origins = [it.origin for it in ancestors(creator.values, value) if it.origin]
            sources = [
                it for it in creates if any(at is it.site or (at.events and leads_to(at, it.site)) for at in origins)
            ]
            named = [it for it in sources or creates if nouns(field) & things(it)]
            is_id = is_result or says_id(field)
            for create in (named or sources) if sources else (named or creates) if is_id else ():
                calls = in_order(create.site, site)
                deletes = (it for it in gate.skipped if sources or are_named_alike(create, it))
                delete = next((it for it in deletes if undoes(controller, it, creator, create)), None)
                if delete and calls and flows(calls.first.frame, calls.first.index, calls.second.index):
                    found.append(Record(creator, create, delete, site, calls, is_result))
    found.sort(key=lambda it: not are_named_alike(it.create, it.delete))
    return found if is_written else None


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


def is_ever_written(controller: Controller, gate: Gate) -> bool:
    """Whether the field is the controller's to fill in, as opposed to the user's."""
    if gate.path[0] in STATUS:
        return True
    asked = emptiness(controller.values, gate.test)
    holder = asked.subject.main.parent if asked else None
    of = controller.values.type_of(holder) if holder else None
    if of and of.package and controller.binder.symbols.writers(of, gate.path[-1]):
        return True
    return any(next(_writes(controller, frame, gate.path[-1]), None) for frame in controller.frames)


def _path(controller: Controller, value: Value) -> tuple[str, ...]:
    path: list[str] = []
    while value.parent and not value.role and not (path and path[-1] in _KEPT_IN):
        path.append(value.field)
        value = value.parent
    is_field = len(path) > 1 and path[-1] in _KEPT_IN and ELEMENT not in path
    return tuple(it for it in path[::-1] if it not in METADATA) if is_field and controller.is_own(value) else ()


def _has_fallback(controller: Controller, gate: Gate) -> bool:
    frame = gate.test.frame
    for site, _ in (it for other in controller.frames for it in _writes(controller, other, gate.path[-1])):
        if controller.on_deletion_path(site) and in_order(site, gate.test):
            return True
    for site in filter(_may_look_up, list(frame.sites.values())):
        for _, at, way in guards(site):
            if recorded_field(controller, controller.binder.calls.site(frame, at)) == (gate.path, way):
                return True
    return False


def _may_look_up(site: Site) -> bool:
    if site.holds & Kind.FINALIZER or not site.is_call or site.meaning.effect is Effect.OBSERVES:
        return False
    is_unreadable = not site.known and not site.callees and len(site.words) > 1
    return bool(site.holds & LOOKS_UP) or (is_unreadable and says_looking(site.name))


def _writes(controller: Controller, frame: Frame, field: str) -> Iterator[tuple[Site, Value]]:
    """Assignments to a field or key of this name, literals that hold it, and calls of its setter."""
    values, calls = controller.values, controller.binder.calls
    if field not in frame.function.text and field.isidentifier():
        return
    for at, instruction in enumerate(frame.code):
        exprs: list[Expr] = []
        if type(instruction) is Assign:
            site = frame.sites.get(at)
            exprs = [instruction.value] if site and site.name == field else _under(instruction.value, field)
        elif type(instruction) is Call:
            site = calls.site(frame, at)
            exprs = list(site.args[-1:]) if site.name == f"Set{field}" else []
            exprs += [it for arg in site.args if controller.python for it in _under(arg, field)]
        for expr in exprs:
            value = values.of(frame, expr, at)
            if value.const is ... and (controller.python or _is_own_part(controller, calls.site(frame, at))):
                yield calls.site(frame, at), value


def _is_own_part(controller: Controller, site: Site) -> bool:
    return bool(site.receiver and controller.binder.ownership.carries(site.receiver.root)) or any(
        event.kind == Kind.STATUS_CHANGE for event in site.events
    )


def _under(expr: Expr, key: str) -> list[Expr]:
    if type(expr) is not Compose:
        return []
    return [
        found
        for name, value in expr.entries
        for found in ([value] if type(name) is Const and name.value == key else _under(value, key))
    ]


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
