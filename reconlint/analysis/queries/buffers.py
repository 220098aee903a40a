"""Questions about buffers, their changes and their writes, whose answers are the same on every path."""

from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.values import (
    FINALIZERS,
    METADATA,
    STATUS,
    Value,
    is_api_type,
    same_type,
    status_owner,
)
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks import subresources
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Type
from reconlint.ir.instructions import Assign, Branch, Call

OTHER_WORK = Kind.CREATE | Kind.DELETE | Kind.REMOTE


def lineage(buffer: Value | None) -> Iterator[Value]:
    """The buffer, and those that it is a copy of."""
    while buffer:
        yield buffer.main
        buffer = buffer.main.source


def stands_for_any_kind(of: Type) -> bool:
    """Whether two values of this type may be objects of different kinds."""
    return bool(subresources.ANY_KIND.search(of.name))


def are_other_kinds(of: Type | None, kind: Type | None) -> bool:
    """Whether a value of the first type cannot be an object of the second."""
    if not (of and kind) or stands_for_any_kind(of):
        return False
    return of.name != kind.name and is_api_type(of) and is_api_type(kind)


def has_status_subresource(controller: Controller, buffer: Value) -> bool:
    declared = controller.values.class_of(buffer)
    if is_built_in(controller, buffer) or (declared and subresources.MARKER in declared.comment):
        return True
    if declared and subresources.NO_STATUS in declared.comment:
        return False
    writes = status_writes(controller, buffer)
    return any(not it.meaning.guessed and it.meaning.kind == Kind.STATUS_WRITE for it in writes)


def is_built_in(controller: Controller, buffer: Value) -> bool:
    of = controller.values.type_of(buffer)
    maker = None if of else buffer.original.origin  # a typed client's source is absent, and so is its result's type
    return bool(subresources.KINDS.match(of.package) if of else maker and subresources.CLIENTS.match(maker.package))


def status_writes(controller: Controller, buffer: Value) -> Iterator[Event]:
    """The status writes to a buffer, to a copy of it or to another object of its kind."""
    type_of = controller.values.type_of
    of = type_of(buffer)
    is_typed = of and not stands_for_any_kind(of)
    for write in controller.events(Kind.STATUS_WRITE):
        other = write.object
        if other and (other.original is buffer.original or (is_typed and same_type(type_of(other), of))):
            yield write


def patch_base(controller: Controller, write: Event) -> Value | None:
    """The buffer against which a patch is computed."""
    maker = write.detail.main.origin if write.detail else None
    if maker and subresources.DIFFERENCE.fullmatch(maker.name) and maker.args:
        return controller.values.argument(maker, maker.args[0]).main
    return None


def late_base(write: Event, change: Site) -> Site | None:
    """Where a patch takes a base that is sure to have the change: the object itself, or a helper's own, later copy."""
    maker = write.detail.main.origin if write.detail else None
    if maker and subresources.DIFFERENCE.fullmatch(maker.name) and maker.argument(0) in write.site.args:
        return maker
    maker = write.site.receiver.origin if write.site.receiver else None
    if not (maker and maker.known and subresources.PATCH_HELPER.fullmatch(maker.name)):
        return None
    return maker if any(it.frame is change.frame and change.index < it.index for it in maker.stack) else None


def status_field(value: Value | None) -> str:
    """The field of status in which a value lies, or "" for all of it."""
    field = ""
    while value and value.parent and value.field not in STATUS:
        value, field = value.parent, value.field
    while value and value.parent and status_owner(value.parent):  # `Status.Ready.Status`
        value, field = value.parent, value.field
    return field


def changed_part(controller: Controller, change: Event) -> tuple[str, object]:
    """The field of status that a change sets, and the condition's type, where that shows."""
    field = status_field(change.detail)
    if not change.site.is_call:
        return field, None
    for argument in controller.values.arguments(change.site)[:2]:
        named = controller.values.entry(argument.main, "Type") or argument
        if named.text or named.name:
            return "Conditions", named.text or named.name
    return "Conditions" if "condition" in change.site.words else field, None


def is_setter(frame: Frame) -> bool:
    """A helper that writes nothing. It is its caller that has to save the change."""
    return not frame.holds & (Kind.ANY_WRITE | Kind.CREATE | Kind.DELETE) and not gives_result(frame)


def has_unread_finalizers(buffer: Value) -> bool:
    """Whether its finalizers are ever set to a list whose making was not understood, such as another buffer's."""
    parts = [buffer, *(it for name, it in (buffer.children or {}).items() if name in METADATA)]
    stores = (store for part in parts for store in part.stores or () if store[0] in FINALIZERS | METADATA)
    sites = [frame.sites[at] for _, frame, _, at in stores]
    sites += [site for part in parts for site in part.calls or () if "finalizers" in site.words]
    return any(not site.events for site in sites)


def always_precedes(one: Site, other: Site) -> bool:
    return one.frame is other.frame and one.frame.shape.dominates(one.index, other.index)


def next_write(change: Event) -> Event | None:
    """The write of the changed buffer that is sure to be the next thing that happens to it."""
    return next((it for it in next_events(change) if it.kind & Kind.ANY_WRITE and it.object is change.object), None)


def next_events(change: Event, call: Site | None = None) -> tuple[Event, ...]:
    """The events of the call that is sure to come next after a change, or after `call`. Like changes are skipped."""
    site = call or change.site
    frame, at = site.frame, site.index + 1
    while at < len(frame.code):
        instruction, other = frame.code[at], frame.sites.get(at)
        is_own_result = isinstance(instruction, Branch) and site.is_call and instruction.test in site.call.results
        if not (isinstance(instruction, Assign | Call) or is_own_result):
            break
        at += 1
        if other and other.holds & ~(change.kind | Kind.WARNING):
            if other.events or other.call.mode or not other.is_readable or len(other.targets or ()) != 1:
                return other.events
            frame, at = next(iter(other.targets or ())), 0
    return ()


def has_deferred(site: Site, kind: int) -> bool:
    """Whether an event of this kind has been deferred by the time that a site runs."""
    return any(
        at in it.frame.sites and it.frame.sites[at].holds & kind and it.frame.shape.dominates(at, it.index)
        for it in site.stack
        for at in it.frame.shape.defers
    )


def runs_again(change: Site, read: Event) -> bool:
    """Whether a read comes ahead of a change in the source, so that to meet it afterwards is to start afresh."""
    return any(always_precedes(read.site, it) for it in change.stack)


def is_nearer(site: Site, one: Site, other: Site) -> bool:
    """Whether a site lies in a helper with `one` that does not hold `other`."""
    frames = {it.frame for it in site.stack} - {it.frame for it in other.stack}
    return any(it.frame in frames for it in one.stack) and not is_setter(one.frame)


def rebinds(write: Event) -> bool:
    """`obj, err = client.Update(ctx, obj)` replaces the object as surely as a write that fills its argument."""
    call = write.site.call if write.site.is_call else None
    return bool(call and len(call.results) > 1 and call.results[0] in call.args)


def gives_result(frame: Frame) -> bool:
    return any(var.type and var.type.name == "Result" for var in frame.function.results)
