"""Follows the buffer that NotFound leaves empty, to where it is taken for a real object."""

from __future__ import annotations

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.origins import operands
from reconlint.analysis.scenario import DROP, Moment, Stop, Watch
from reconlint.analysis.values import Value
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Var
from reconlint.ir.instructions import Assign, Call

WRITES = Kind.WRITE | Kind.STATUS_WRITE
_ACTS = WRITES | Kind.CREATE | Kind.DELETE
_NAMING = ("Name", "GenerateName", "ObjectMeta", "SetName", "SetGenerateName")


def can_leave_nil(controller: Controller, read: Event) -> bool:
    """Whether the read, or the helper around it, has a result that NotFound could leave nil."""
    if controller.python or not read.meaning.refreshes:
        return True
    return any(it.type and it.type.pointer for it in read.site.frame.function.results)


def was_just_found(back: Site) -> bool:
    """Whether the pass has already had an answer from the same helper, so that only a race can lose the object."""
    helpers = {callee.function for callee, _ in back.callees}
    return any(
        earlier.frame.shape.dominates(earlier.index, site.index)
        and not earlier.args
        and any(callee.function in helpers for callee, _ in earlier.callees)
        for site in back.stack
        for earlier in site.frame.active
    )


def is_read_again(read: Event, use: Event) -> bool:
    """Whether the use comes after another read into the same variable."""
    frame, buffer = use.site.frame, read.object
    reads = (it for site in frame.active for it in site.events if it.kind == Kind.READ and it is not read)
    return any(it.object is buffer and frame.shape.dominates(it.site.index, use.site.index) for it in reads)


def blank_buffer(controller: Controller, read: Event) -> Value | None:
    """The buffer that the read fills, unless the code gives it a name."""
    buffer = read.object.original if read.object and read.meaning.refreshes and not controller.python else None
    if not buffer or (buffer.literal and buffer.literal.entries) or (buffer.origin and buffer.origin.args):
        return None
    if any(name in _NAMING for name, *_ in buffer.stores or ()):
        return None
    return None if any(_names(it, buffer) for it in read.site.frame.sites.values()) else buffer


def watch_for_acts(controller: Controller, buffer: Value) -> Watch:
    """Stops at a request that writes the buffer or is aimed by it. Gives up once the buffer is filled."""

    def is_buffer(value: Value | None) -> bool:
        return value is not None and value.original is buffer

    def step(mark: None, moment: Moment) -> Stop | None:
        event = moment.event
        if event.kind == Kind.STEP:
            return DROP if _fills(controller, event, buffer) else None
        if event.kind & (Kind.READ | Kind.CREATE | Kind.COPY) and is_buffer(event.object):
            return DROP if event.kind != Kind.COPY or event.object is buffer else None
        if not event.kind & _ACTS:
            return None
        if is_buffer(event.object) or any(it.parent and is_buffer(it.root) for it in operands(controller, event)):
            return DROP if moment.failed else Stop(moment.deferred)
        return None

    def matters(event: Event) -> bool:
        return bool(event.kind & _ACTS) or is_buffer(event.object)

    return Watch(Kind.STEP | Kind.READ | Kind.COPY | _ACTS, step, matters)


def _names(site: Site, buffer: Value) -> bool:
    return site.name in _NAMING and site.receiver is not None and site.receiver.within(buffer)


def _fills(controller: Controller, step: Event, buffer: Value) -> bool:
    site = step.site
    instruction = site.frame.code[site.index]
    if isinstance(instruction, Call):
        if _names(site, buffer):
            return True
        targets = instruction.results
    elif isinstance(instruction, Assign) and isinstance(instruction.target, Var):
        targets = (instruction.target,)
    else:
        return _names(site, buffer)
    return any(it.name and controller.values.argument(site, it).original is buffer for it in targets)
