"""Follows the buffer that NotFound leaves empty, to where it is taken for a real object."""

from __future__ import annotations

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.origins import operands
from reconlint.analysis.scenario import DROP, Moment, Stop, Watch
from reconlint.analysis.values import Value
from reconlint.ir.declarations import Function
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Const, Index, Op, Var
from reconlint.ir.instructions import Assign, Branch, Call, Return

WRITES = Kind.WRITE | Kind.STATUS_WRITE
_ACTS = WRITES | Kind.CREATE | Kind.DELETE
_NAMING = ("Name", "GenerateName", "ObjectMeta", "SetName", "SetGenerateName")


def can_leave_nil(controller: Controller, read: Event) -> bool:
    """Whether the read, or the helper around it, has a result that NotFound could leave nil."""
    return controller.python or read.meaning.cached or returns_object(read.site.frame)


def returns_object(frame: Frame) -> bool:
    kinds = (it.type for it in frame.function.results)
    return any(it and (it.pointer or (it.package and it.name != "Result")) for it in kinds)


def returns_helpers_error(leave: Site) -> bool:
    """`return nil, create(...)`: such a helper often answers even success with an error, to end the pass."""
    instruction = leave.frame.code[leave.index]
    values = instruction.values if isinstance(instruction, Return) else ()
    if len(values) < 2 or not isinstance(values[0], Const) or not isinstance(error := values[-1], Var) or error.name:
        return False
    makers = filter(None, map(leave.frame.sites.get, leave.frame.shape.reaching(error, leave.index)))
    return any(it.callees and it.holds & Kind.FALLIBLE for it in makers)


def may_be_there(controller: Controller, read: Event, back: Site) -> bool:
    """Whether there is a reason to think that `back`, which gives the result to its user, does find something."""
    if controller.python and back.guessed and len(back.callees) > 1 and back.receiver and back.receiver.parent:
        return True  # an attribute of unknown type, whose method may be another of that name
    if controller.python and controller.is_open and not back.args and back.receiver:
        return True  # as in `pod.get_cluster()`, which the unknown caller has usually done already
    return _was_just_found(controller, read, back)


def _was_just_found(controller: Controller, read: Event, back: Site) -> bool:
    """Whether the pass has run the same look-up before, so that only a race can lose the object."""
    given = controller.values.arguments
    for site in back.stack:
        for earlier in site.frame.active:
            is_for_another = earlier.name == back.name and given(earlier) != given(back)
            is_before = site.frame.shape.dominates(earlier.index, site.index)
            if is_before and not is_for_another and read.site.frame.function in _functions_run_by(earlier):
                return True
    return False


def is_provided_for(read: Event, back: Site, use: Event) -> bool:
    """Whether the code deals with the missing result in a way that a walk cannot follow.

    `back` is the call that gives the result to the function which goes on to use it.
    """
    frame = use.site.frame
    again = (it for site in frame.active for it in site.events if it.kind == Kind.READ and it is not read)
    if any(it.object is read.object and frame.shape.dominates(it.site.index, use.site.index) for it in again):
        return True
    if back.targets and not any(map(_returns_something, back.targets)):
        return True  # what is used comes from a decorator
    frame, results = back.frame, back.call.results[:1]
    end = next((it.index for it in use.site.stack if it.frame is frame), len(frame.code))
    for at, instruction in enumerate(frame.code[back.index : end], back.index):
        if isinstance(instruction, Branch) and not frame.shape.dominates(at, end):
            test = instruction.test
            if (test.args[0] if isinstance(test, Op) and test.op in ("==", "!=") else test) in results:
                return True  # tested under a condition, which the use may well share
        elif isinstance(instruction, Assign) and isinstance(instruction.target, Index) and instruction.value in results:
            return True  # kept in a map, whose keys then say what was found
    return False


def blank_buffer(controller: Controller, read: Event) -> Value | None:
    """The buffer that the read fills, unless the code gives it a name."""
    buffer = read.object.original if read.object and read.meaning.refreshes and not controller.python else None
    if not buffer or (buffer.literal and buffer.literal.entries) or (buffer.origin and buffer.origin.args):
        return None
    if any(name in _NAMING for name, *_ in buffer.stores or ()):
        return None
    return None if any(_names(it, buffer) for it in read.site.frame.sites.values()) else buffer


def watch_for_acts(controller: Controller, read: Event, buffer: Value) -> Watch:
    """Stops at a request that writes the buffer or is aimed by it. Gives up once the buffer is filled."""
    is_own = read is controller.first_read

    def is_buffer(value: Value | None) -> bool:
        return value is not None and value.original is buffer

    def step(mark: None, moment: Moment) -> Stop | None:
        event = moment.event
        if event.kind == Kind.LEAVE:  # another object is followed only in the function that reads it
            return DROP if event.site.frame is read.site.frame and not is_own else None
        if event.kind == Kind.STEP:
            return DROP if _fills(controller, event, buffer) else None
        if event.kind & (Kind.READ | Kind.CREATE | Kind.COPY) and is_buffer(event.object):
            return DROP if event.kind != Kind.COPY or event.object is buffer else None
        if not event.kind & _ACTS or (event.kind == Kind.CREATE and not is_own):  # zero values may be the defaults
            return None
        if is_buffer(event.object) or any(it.parent and is_buffer(it.root) for it in operands(controller, event)):
            return DROP if moment.failed else Stop(moment.deferred)
        return None

    def matters(event: Event) -> bool:
        return is_buffer(event.object) or bool(event.kind & _ACTS and (is_own or event.site.frame is read.site.frame))

    return Watch(Kind.STEP | Kind.LEAVE | Kind.READ | Kind.COPY | _ACTS, step, matters)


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


def _functions_run_by(site: Site) -> set[Function]:
    frames = list(site.targets or ())
    for frame in frames:
        frames += [it for inner in frame.active for it in inner.targets or () if it not in frames]
    return {frame.function for frame in frames}


def _returns_something(frame: Frame) -> bool:
    return any(isinstance(it, Return) and any(not isinstance(one, Const) for one in it.values) for it in frame.code)
