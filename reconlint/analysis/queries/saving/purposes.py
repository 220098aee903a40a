"""What a write is there for: to save the change before it, or to carry something else."""

from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.arms import tested_error
from reconlint.analysis.queries.buffers import (
    OTHER_WORK,
    always_precedes,
    next_events,
    status_writes,
)
from reconlint.analysis.queries.call_trees import way_down
from reconlint.analysis.queries.guards import conditions
from reconlint.analysis.queries.layout import flows, in_order
from reconlint.analysis.queries.saving.write_guards import finds_no_change
from reconlint.analysis.values import STATUS, Value
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.ir.instructions import Branch


def comes_straight_after(controller: Controller, write: Event, change: Site) -> bool:
    """Whether a write follows a change with no other work between them, and no test but of how the change went."""
    if write.site.callback and write.site in change.stack:
        return True
    pair = in_order(change, write.site)
    if pair is None:
        return False
    ours, theirs = pair
    frame = ours.frame
    between = [at for at in range(ours.index + 1, theirs.index + 1) if flows(frame, at, theirs.index)]
    is_busy = any(it.holds & (Kind.FINALIZER | OTHER_WORK | Kind.OWNED) for it in frame.active if it.index in between)
    places = [(frame, at) for at in between if isinstance(frame.code[at], Branch)]
    places += [(it.frame, it.at) for site in way_down(theirs, write.site)[1:] for it in conditions(site)]
    tests = (controller.binder.calls.site(*it) for it in places)
    has_other_way = bool(write.object and any(status_writes(controller, write.object)))
    return not is_busy and all(
        (it.frame is frame and it.index == ours.index + 1 and tested_error(frame, it.index))
        or (has_other_way and any(finds_no_change(controller, it, way, write.object, ours) for way in (True, False)))
        for it in tests
    )


def has_other_purpose(write: Event, change: Site, marks: int = Kind.FINALIZER | Kind.OWNED) -> bool:
    """Whether the way to a plain write gives it more to carry, by editing spec or metadata or by these events."""
    pair = in_order(change, write.site)
    way = [*pair.second.stack[:-1], *way_down(pair.second, write.site)] if pair else write.site.stack
    depths = {it.frame: depth for depth, it in enumerate(way)}
    edits = list(_edits(write.object))
    calls = [(it.frame, it.index) for frame, _ in edits if frame.caller for it in frame.caller.stack]
    calls += [(frame, it.index) for frame in depths for it in frame.active if it.holds & marks]
    return any(_is_carried(at, way[depths[frame] :]) for frame, at in (*edits, *calls) if frame in depths)


def _is_carried(edit: int, way: list[Site]) -> bool:
    """Whether an edit, in the first function of the way to a write, gets there with no other write between."""
    first, *below = way
    if edit == first.index or not flows(first.frame, edit, first.index):
        return False
    earlier = [it for it in first.frame.active if edit <= it.index < first.index]
    earlier += [it for site in below for it in site.frame.active if always_precedes(it, site)]
    return not any(it.holds & Kind.WRITE for it in earlier)


def goes_to_status_write(change: Event, at: Site) -> bool:
    """Whether the next request is a status write of its buffer, for which no status has been changed."""
    write = next((it for it in next_events(change, at) if it.kind == Kind.STATUS_WRITE), None)
    if not write or write.object is not change.object or write.meaning.guessed:
        return False
    if any(it.holds & Kind.STATUS_CHANGE for it in write.site.stack if it not in at.stack):
        return False
    for site in reversed(at.stack):
        earlier = [it for it in site.frame.active if it.index < site.index and flows(site.frame, it.index, site.index)]
        for other in reversed(earlier):
            if other.holds & Kind.STATUS_WRITE and always_precedes(other, site):
                return True
            if other.holds & Kind.STATUS_CHANGE:
                return False
    return True


def repeats_status_write(controller: Controller, change: Event) -> bool:
    """Whether it copies the status of another buffer, which the pass may have written by then."""
    is_copy = any(it.kind == Kind.COPY for it in change.site.events)
    writes = status_writes(controller, change.object) if is_copy and change.object else ()
    return any(in_order(it.site, change.site) for it in writes)


def copies_unset_status(controller: Controller, change: Event) -> bool:
    """Whether it takes the whole status of an object that was not read, and whose status nothing is seen to set."""
    site = change.site
    given = None if site.is_call else controller.values.argument(site, site.args[0]).original
    source = given.parent if given and given.field in STATUS else None
    if source is None or source.is_buffer or controller.values.entry(source, "Status"):
        return False
    return not any(it.object is source for it in controller.events(Kind.STATUS_CHANGE))


def _edits(part: Value | None) -> Iterator[tuple[Frame, int]]:
    """Where something other than status is assigned or set."""
    if part:
        yield from ((frame, at) for name, frame, _, at in part.stores or () if name not in STATUS)
        yield from ((it.frame, it.index) for it in part.calls or () if it.words[:1] == ("set",) and not it.events)
        for name, child in (part.children or {}).items():
            yield from _edits(child) if child.parent is part and name not in STATUS else ()
