"""Questions about buffers, their changes and their writes, whose answers are the same on every path."""

from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.scenario import Ending
from reconlint.analysis.values import (
    FINALIZERS,
    METADATA,
    STATUS,
    Role,
    Value,
    finalizers_owner,
    same_type,
    status_owner,
)
from reconlint.frameworks import subresources
from reconlint.frameworks.words import REMOVES, says_error
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Attr, Const, Index, Op, Type, Var
from reconlint.ir.instructions import Assign, Branch, Call, Jump, Return

_OTHER_WORK = Kind.CREATE | Kind.DELETE | Kind.REMOTE
_WRITES = Kind.WRITE | Kind.STATUS_WRITE


def lineage(buffer: Value | None) -> Iterator[Value]:
    """The buffer, and those that it is a copy of."""
    while buffer:
        yield buffer.main
        buffer = buffer.main.source


def stands_for_any_kind(of: Type) -> bool:
    """Whether two values of this type may be objects of different kinds."""
    return bool(subresources.ANY_KIND.search(of.name))


def has_status_subresource(controller: Controller, buffer: Value) -> bool:
    values = controller.values
    of, declared = values.type_of(buffer), values.class_of(buffer)
    if (of and subresources.KINDS.match(of.package)) or (declared and subresources.MARKER in declared.comment):
        return True
    for write in controller.events(Kind.STATUS_WRITE):
        if write.object and not write.meaning.guessed and write.meaning.kind == Kind.STATUS_WRITE:
            is_typed = of and not stands_for_any_kind(of)
            if write.object.original is buffer.original or (is_typed and same_type(values.type_of(write.object), of)):
                return True
    return False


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
    return maker if maker.frame is change.frame and change.index < maker.index else None


def changed_part(controller: Controller, change: Event) -> tuple[str, object]:
    """The field of status that a change sets, or "" for all of it; and the condition's type, where that shows."""
    value, field = change.detail, ""
    while value and value.parent and value.field not in STATUS:
        value, field = value.parent, value.field
    while value and value.parent and status_owner(value.parent):  # `Status.Ready.Status`
        value, field = value.parent, value.field
    if not change.site.is_call:
        return field, None
    for argument in controller.values.arguments(change.site)[:2]:
        named = controller.values.entry(argument.main, "Type") or argument
        if named.text or named.name:
            return "Conditions", named.text or named.name
    return "Conditions" if "condition" in change.site.words else field, None


def guards(site: Site, truth: bool, kind: int) -> bool:
    """Whether going this way at a branch is a decision to write, as in `if changed { save() }`."""
    frame = site.frame
    branch = frame.code[site.index]
    if (
        not frame.holds & (_WRITES | Kind.ESCAPE)
        or not isinstance(branch, Branch)
        or _tests_error(frame, branch, site.index)
    ):
        return False
    taken, other = (branch.yes, branch.no) if truth else (branch.no, branch.yes)
    ahead = _next_work(site, taken.index, kind) - _next_work(site, other.index, kind)
    return any(it.holds & kind or _may_save(it) for it in ahead) and not any(it.holds & _OTHER_WORK for it in ahead)


def tests_finalizers(controller: Controller, site: Site) -> bool:
    branch = site.frame.code[site.index]
    found = [controller.values.argument(site, branch.test)] if isinstance(branch, Branch) else []
    for _ in range(4):
        if any(
            finalizers_owner(it) or (it.origin and it.origin.meaning.effect is Effect.TESTS_FINALIZER) for it in found
        ):
            return True
        found = [part for it in found for part in controller.values.parts(it)]
    return False


def mirrors_a_write(change: Event, at: Site, kind: int) -> bool:
    """Whether it only brings memory up to date with what was just written by way of another buffer."""
    for site in at.stack[::-1]:
        earlier = [it for it in site.frame.active if it.index < site.index and it.holds & Kind.FALLIBLE]
        if earlier:
            writes = [it for it in _events_under(earlier[-1]) if it.kind & kind]
            return bool(writes) and all(it.object is not change.object for it in writes)
    return False


def leads_to_return(site: Site, leaves: list[Event]) -> bool:
    """Whether the function of a site is left with no request in between."""
    end = next((it.site.index for it in leaves if it.site.frame is site.frame), site.index)
    between = (it for it in site.frame.active if site.index < it.index < end)
    return _gives_result(site.frame) and not any(it.holds & Kind.FALLIBLE for it in between)


def is_setter(frame: Frame) -> bool:
    """A helper that writes nothing. It is its caller that has to save the change."""
    return not frame.holds & (_WRITES | Kind.CREATE | Kind.DELETE) and not _gives_result(frame)


def only_clears(change: Event) -> bool:
    """Removing a condition, or emptying a field, changes nothing on most passes."""
    site = change.site
    if site.is_call:
        return bool(REMOVES.intersection(site.words[:1]))
    return any(isinstance(it, Const) and not it.value and it.value is not False for it in site.args)


def is_meant_to_save(write: Event, change: Site) -> bool:
    """Whether a write comes straight after a change of status, with no change of finalizers for it to save instead."""
    for theirs, ours in zip(write.site.stack, change.stack, strict=False):
        if theirs is not ours:
            frame = ours.frame
            between = [it for it in frame.active if ours.index < it.index <= theirs.index]
            is_busy = any(it.holds & (Kind.FINALIZER | _OTHER_WORK | Kind.OWNED) for it in between)
            has_own_cause = any(isinstance(it, Branch) for it in frame.code[ours.index : theirs.index])
            return theirs.frame is frame and not is_busy and not has_own_cause
    return write.site.callback


def depth_in_view(change: Event) -> int:
    """How many keys below one of kopf's own arguments a change lies. 0 for any other change."""
    site = change.site
    if not (change.object and change.object.role is Role.VIEW):
        return 0
    instruction = site.frame.code[site.index]
    target = instruction.target if isinstance(instruction, Assign) else site.call.callee
    depth = 0
    while isinstance(target, Attr | Index):
        target, depth = target.base, depth + 1
    is_parameter = target in site.frame.function.params and target not in site.frame.shape.definitions
    return depth if is_parameter else 0


def assigns_to_view(change: Event) -> bool:
    """Whether it changes the very `status` or `body` that kopf passed, and not a dict within them."""
    view = change.site.receiver
    return depth_in_view(change) == 1 and view is not None and change.object in (view, view.parent)


def has_unread_finalizers(buffer: Value) -> bool:
    """Whether its finalizers are ever set to a list whose making was not understood, such as another buffer's."""
    parts = [buffer, *(it for name, it in (buffer.children or {}).items() if name in METADATA)]
    stores = (store for part in parts for store in part.stores or () if store[0] in FINALIZERS | METADATA)
    sites = [frame.sites[at] for _, frame, _, at in stores]
    sites += [site for part in parts for site in part.calls or () if "finalizers" in site.words]
    return any(not site.events for site in sites)


def may_succeed(ending: Ending) -> bool:
    """The root returns no error, or whatever its last request gives."""
    last = ending.exit.frame.sites.get(ending.exit.index - 1)
    is_request = last is not None and any(it.kind & Kind.FALLIBLE for it in last.events)
    return ending.succeeds or (is_request and not ending.fails)


def always_precedes(one: Site, other: Site) -> bool:
    return one.frame is other.frame and one.frame.shape.dominates(one.index, other.index)


def next_write(change: Event) -> Event | None:
    """The write of the changed buffer that is sure to be the next thing that happens to it."""
    site = change.site
    for at in range(site.index + 1, len(site.frame.code)):
        instruction, other = site.frame.code[at], site.frame.sites.get(at)
        is_own_result = isinstance(instruction, Branch) and site.is_call and instruction.test in site.call.results
        if not (isinstance(instruction, Assign | Call) or is_own_result):
            break
        if other and other.holds & ~(change.kind | Kind.WARNING):
            return next((it for it in other.events if it.kind & _WRITES and it.object is change.object), None)
    return None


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


def may_be_restored(controller: Controller, replacing: Event) -> bool:
    """Whether the call is followed by one that may put changes back unseen: a callback, or a copy by reflection."""
    frame, buffer = replacing.site.frame, replacing.object
    for at in range(replacing.site.index + 1, len(frame.code)):
        site = frame.sites.get(at)
        if site and site.holds & _WRITES:
            break
        if site and site.is_call and not (site.known or site.holds):
            given = controller.values.arguments(site)
            has_copy = any(it is not buffer and buffer in list(lineage(it)) for it in given)
            if (has_copy and buffer in given) or (isinstance(site.call.callee, Var) and not site.callees):
                return True
    return False


def is_nearer(site: Site, one: Site, other: Site) -> bool:
    """Whether a site lies in a helper with `one` that does not hold `other`."""
    frames = {it.frame for it in site.stack} - {it.frame for it in other.stack}
    return any(it.frame in frames for it in one.stack) and not is_setter(one.frame)


def passes_flag(site: Site, leaves: list[Event], kind: int) -> bool:
    """Whether the way out from a site leads past `if changed { save() }`, whatever is known about the flag."""
    starts = {it.frame: it.index for it in site.stack}
    for leave in leaves:
        frame = leave.site.frame
        for at in range(starts.get(frame, leave.site.index), leave.site.index):
            branch = frame.code[at]
            if isinstance(branch, Branch) and isinstance(branch.test, Var) and guards(Site(frame, at), True, kind):
                return True
    return False


def leaves_with_error(site: Site, leaves: list[Event]) -> bool:
    """Whether the function of a site, or the setter that it calls, returns an error, whatever is then made of that."""
    for frame in (site.frame, *(site.targets or ())):
        end = next((frame.code[it.site.index] for it in leaves if it.site.frame is frame), None)
        last = frame.function.results[-1].type if frame.function.results else None
        is_error = last and last.name == "error" and frame.caller
        if is_error and isinstance(end, Return) and not isinstance(end.values[-1], Const):
            return True
    return False


def is_deferred(site: Site) -> bool:
    return any(it.is_call and it.call.mode == "defer" for it in site.stack)


def rebinds(write: Event) -> bool:
    """`obj, err = client.Update(ctx, obj)` replaces the object as surely as a write that fills its argument."""
    call = write.site.call if write.site.is_call else None
    return bool(call and len(call.results) > 1 and call.results[0] in call.args)


def _events_under(site: Site) -> Iterator[Event]:
    sites, seen = [site], set()
    for one in sites:
        yield from one.events
        for frame in one.targets or () if one.entered else ():
            if frame not in seen:
                seen.add(frame)
                sites += frame.active


def _next_work(branch: Site, start: int, kind: int) -> set[Site]:
    """The first calls on the ways from one arm of a branch that change something outside the process."""
    frame, found, pending, seen = branch.frame, set(), [start], {start, branch.index}
    for at in pending:
        site = frame.sites.get(at)
        if site and (site.holds & (_OTHER_WORK | _WRITES) or _may_save(site)):
            found.add(site)
            if site.holds & (_OTHER_WORK | kind):
                continue
        instruction = frame.code[at]
        following = (instruction.target.index,) if isinstance(instruction, Jump) else frame.shape.onward(at)
        onward = [to for to in following if to not in seen]
        seen.update(onward)
        pending += onward
    return found


def _may_save(site: Site) -> bool:
    """A call that is named as a write but shows none, such as an asynchronous updater."""
    is_unexplained = not site.holds & (_WRITES | Kind.STATUS_CHANGE) or site.holds & Kind.ESCAPE
    return bool(is_unexplained) and not site.known and site.is_call and bool(subresources.SAVES.match(site.name))


def _tests_error(frame: Frame, branch: Branch, at: int) -> bool:
    """Whether its whole condition compares an error with nil."""
    test = branch.test
    if not (isinstance(test, Op) and test.op in ("==", "!=")):
        return False
    var, other = test.args
    is_whole = {branch.yes.index, branch.no.index} == {arm.index for arm in branch.arms}
    if not (is_whole and isinstance(var, Var) and isinstance(other, Const) and other.value is None):
        return False
    place = frame.shape.reaching(var, at)[0]
    made = frame.code[place] if place >= 0 else None
    return (isinstance(made, Call) and made.results[-1:] == (var,)) or says_error(var.name)


def _gives_result(frame: Frame) -> bool:
    return any(var.type and var.type.name == "Result" for var in frame.function.results)
