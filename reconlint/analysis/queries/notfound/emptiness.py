"""Follows the buffer that NotFound leaves empty, to where it is taken for a real object."""

from __future__ import annotations

from itertools import takewhile

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.guards import deciding
from reconlint.analysis.queries.notfound.absence import is_operand
from reconlint.analysis.queries.notfound.nil_results import gives_signal, is_signal
from reconlint.analysis.queries.origins import operands, origins
from reconlint.analysis.queries.saving.write_guards import tests_finalizers
from reconlint.analysis.scenario import DROP, Moment, Stop, Watch
from reconlint.analysis.values import NAME, Value
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Attr, Var
from reconlint.ir.instructions import Assign, Branch, Call, Return
from reconlint.ir.mentions import expressions_in

_ACTS = Kind.ANY_WRITE | Kind.CREATE | Kind.DELETE
_NAMING = ("Name", "Namespace", "GenerateName", "ObjectMeta", "SetName", "SetNamespace", "SetGenerateName")


def blank_buffer(controller: Controller, read: Event) -> Value | None:
    """The buffer that the read fills, unless the code gives it a name."""
    buffer = read.object.original if read.object and read.meaning.refreshes and not controller.python else None
    if not buffer or (buffer.literal and buffer.literal.entries) or (buffer.origin and buffer.origin.args):
        return None
    if any(name in _NAMING for name, *_ in buffer.stores or ()):
        return None
    return None if any(_names(it, buffer) for it in read.site.frame.sites.values()) else buffer


def watch_for_acts(controller: Controller, read: Event, buffer: Value) -> Watch:
    """Stops at a request that writes the buffer or is aimed by it. Gives up once the buffer is filled.

    The mark says that the request may not be made: it is deferred, or stands behind a test of the buffer's spec.
    It also says that the NotFound branch has chosen between ways, or that no blank name is sure to get into it.
    """
    is_own = read is controller.first_read
    reader = read.site.frame
    while not is_own and reader.caller and not reader.function.results:  # such a helper cannot tell how the read went
        reader = reader.caller.frame
    readers = {it.frame for it in read.site.stack} if is_own else {reader}

    def is_buffer(value: Value | None) -> bool:
        return value is not None and value.original is buffer

    def step(is_guarded: bool, moment: Moment) -> bool | Stop:
        event = moment.event
        if event.kind == Kind.BRANCH:
            return is_guarded or _asks_about(controller, event.site, buffer) or _may_refill(moment, read)
        if event.kind == Kind.LEAVE:  # another object is followed only in the function that reads it
            is_reader = event.site.frame in readers
            return DROP if is_reader and (not is_own or _tells_caller(event.site)) else is_guarded
        if event.kind == Kind.STEP:
            return DROP if _fills(controller, event, buffer) or _may_fill_unseen(moment) else is_guarded
        if event.kind & (Kind.READ | Kind.CREATE | Kind.COPY) and is_buffer(event.object):
            return DROP if event.kind != Kind.COPY or event.object is buffer else is_guarded
        if not event.kind & _ACTS or (event.kind == Kind.CREATE and not is_own):  # zero values may be the defaults
            return is_guarded
        if is_buffer(event.object) or _is_aimed_by(controller, event, read, buffer):
            is_unsure = is_guarded or moment.deferred or _is_behind_spec(controller, event, buffer)
            is_unsure = is_unsure or _is_in_loop(event, read) or not _gets_blank_name(controller, event, buffer)
            return DROP if moment.failed else Stop(is_unsure)
        return is_guarded

    def matters(event: Event) -> bool:
        return is_buffer(event.object) or bool(
            event.kind & _ACTS and (is_own or event.site.frame in (reader, read.site.frame))
        )

    return Watch(Kind.STEP | Kind.BRANCH | Kind.LEAVE | Kind.READ | Kind.COPY | _ACTS, step, matters, start=False)


def _is_aimed_by(controller: Controller, act: Event, read: Event, buffer: Value) -> bool:
    """Whether a field of the buffer goes into a request.

    A helper's frame may be shared with calls that are given one, so each call that leads there must be given it too.
    """
    if not any(it.parent and it.root.original is buffer for it in operands(controller, act)):
        return False
    readers = {it.frame for it in read.site.stack}
    below = takewhile(lambda it: it.frame not in readers, reversed(act.site.stack))
    frames = [it.frame for it in below]
    calls = [it.caller for it in frames if it.caller]
    if any(it.closures for it in calls) or any(it.function.outer for it in frames):
        return True
    given = (origins(controller, *controller.values.operands(it)) for it in calls)
    return all(any(it.root.original is buffer for it in values) for values in given)


def _gets_blank_name(controller: Controller, act: Event, buffer: Value) -> bool:
    """Whether a request is given the buffer, or its name with no other value that may stand in for that."""
    if act.object and act.object.original is buffer:
        return True
    given = operands(controller, act)
    choices = {option for it in given for option in it.options}
    return any(it.field in NAME and it.root.original is buffer and it not in choices for it in given)


def _is_in_loop(act: Event, read: Event) -> bool:
    """Whether a loop that begins after the read holds it. With no object, there may be nothing to go round for."""
    starts = {it.frame: it.index for it in read.site.stack}
    heads = ((it.frame, it.frame.shape.loop_around(it.index)) for it in act.site.stack)
    return any(head is not None and head > starts.get(frame, -1) for frame, head in heads)


def _may_refill(branch: Moment, read: Event) -> bool:
    """Whether it is a choice within the NotFound branch of a function that creates something further on."""
    site = branch.event.site
    if not branch.in_not_found or site.frame is not read.site.frame:
        return False
    return any(it.holds & Kind.CREATE and it.index > site.index for it in site.frame.active)


def _tells_caller(leave: Site) -> bool:
    """Whether a helper returns something whose meaning the walk may not know: a `found` flag, or a step's result."""
    frame, end = leave.frame, leave.frame.code[leave.index]
    if not frame.caller or not isinstance(end, Return):
        return False
    for slot, value in zip(frame.function.results, end.values, strict=False):
        name = slot.type.name if slot.type else ""
        if (name == "bool" and type(value) is Var) or (name != "error" and is_signal(leave, value)):
            return True
    return gives_signal(leave)


def _asks_about(controller: Controller, branch: Site, buffer: Value) -> bool:
    """Whether a branch tests something that is made from the buffer. The walk does not know what zero values give."""
    tested = expressions_in(branch.frame.code[branch.index])
    parts = (it for it in tested if isinstance(it, Attr) or (isinstance(it, Var) and not _tells_of_work(branch, it)))
    made_from = origins(controller, *(controller.values.argument(branch, it) for it in parts))
    return any(it.root.original is buffer for it in made_from) and not tests_finalizers(controller, branch)


def _tells_of_work(branch: Site, var: Var) -> bool:
    """Whether it is the result of a call that makes a request or changes a finalizer, and so is no mere question."""
    makers = map(branch.frame.sites.get, branch.frame.shape.reaching(var, branch.index))
    return any(it and it.holds & (Kind.FALLIBLE | Kind.FINALIZER) for it in makers)


def _is_behind_spec(controller: Controller, act: Event, buffer: Value) -> bool:
    """The same for the helpers on the way to a request, which a walk skims when they lie deep."""
    guards = (it for site in act.site.stack[1:] for it in deciding(site))
    branches = (Site(it.frame, it.at) for it in guards if _reads_spec(it.branch))
    return any(_asks_about(controller, it, buffer) for it in branches)


def _reads_spec(branch: Branch) -> bool:
    return any(isinstance(it, Attr) and it.name == "Spec" for it in expressions_in(branch))


def _names(site: Site, buffer: Value) -> bool:
    return site.name in _NAMING and site.receiver is not None and site.receiver.within(buffer)


def _may_fill_unseen(step: Moment) -> bool:
    """Whether, because of the failure, the buffer is given to a call that is neither a request nor a log."""
    site = step.event.site
    is_local = site.is_call and not (site.holds & Kind.FALLIBLE or is_operand(site))
    return step.follows and step.event.object is not None and is_local and site.meaning.effect is Effect.UNKNOWN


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
