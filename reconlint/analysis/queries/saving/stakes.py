"""How much the loss of a change matters: whether it was meant to be saved, and whether the next pass makes it good."""

from __future__ import annotations

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.arms import can_skip, errors_at, failed_calls, is_in_error_arm, tested_error
from reconlint.analysis.queries.buffers import (
    always_precedes,
    changed_part,
    is_setter,
    status_field,
)
from reconlint.analysis.queries.call_trees import events_under, returns_behind
from reconlint.analysis.queries.guards import Guard, deciding
from reconlint.analysis.queries.layout import flows
from reconlint.analysis.scenario import Ending
from reconlint.analysis.values import Value, same_type, status_owner
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.subresources import MARKER, ROOT_MARKER, VERDICTS
from reconlint.frameworks.waiting import names_wrapping
from reconlint.frameworks.words import REMOVES, says_error, words
from reconlint.ir.declarations import Function
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import NIL, Compose, Const, Op
from reconlint.ir.instructions import Branch, Return


def cannot_avoid(change: Site, call: Site, write: Site) -> bool:
    """Whether each pass that goes on from a change to a status write, this one or another, makes the call first."""
    starts, ends = ({it.frame: it.index for it in site.stack} for site in (change, write))
    for site in reversed(call.stack):
        frame, start = site.frame, starts.get(site.frame, -1) + 1
        others = (it.index for it in frame.active if it.holds & Kind.STATUS_WRITE and it is not site)
        writes = [ends.get(frame, -1), *(at for at in others if flows(frame, start, at))]
        if not all(frame.shape.dominates(site.index, at) for at in writes) and can_skip(site, start):
            return False
        if frame in starts:
            break
    return True


def tells_of_failure(change: Event, at: Site) -> bool:
    """Whether the change is made because of an error, or just before a new one is returned."""
    in_setters = change.site.stack[len(at.stack) :]
    return bool(errors_at(change.site)) or is_in_error_arm(at) or any(map(_precedes_new_error, (at, *in_setters)))


def rules_out(change: Event, since: Site, branch: Site, holds: bool) -> bool:
    """Whether a branch finds no error from the helper that made a change, and returned an unreadable one after it."""
    frame = branch.frame
    error = tested_error(frame, branch.index) if frame is since.frame and since is not change.site else None
    if error is None or frame.shape.reaching(error, branch.index) != [since.index]:
        return False
    test = Guard(frame, branch.index, holds).test
    below = change.site.stack[len(since.stack) :]
    return (
        isinstance(test, Op)
        and (test.op == "==") is holds
        and any(_precedes_wrapped_error(it, below[0].frame) for it in below)
    )


def follows_failed_write(controller: Controller, change: Event, at: Site) -> bool:
    """Whether the error at a change comes from a call that does nothing but store that kind of object."""
    type_of, calls = controller.values.type_of, filter(None, map(at.frame.sites.get, failed_calls(at)))
    requests = [it for call in calls for it in events_under(call) if it.kind & Kind.FALLIBLE]
    return any(it.kind & Kind.ANY_WRITE for it in requests) and all(
        it.object and change.object and same_type(type_of(it.object), type_of(change.object)) for it in requests
    )


def is_in_error_arm_of(site: Site, change: Site) -> bool:
    """Whether a site lies in the same `if err != nil` as an earlier change."""
    return always_precedes(change, site) and is_in_error_arm(change)


def return_after(site: Site) -> int | None:
    """The return that follows a site with no test on the way."""
    frame, at = site.frame, site.index
    while not isinstance(frame.code[at], Branch) and (onward := frame.shape.onward(at)):
        at = onward[0]
    return at if isinstance(frame.code[at], Return) else None


def returns_nil(site: Site) -> bool:
    """Whether it is followed by a return with no error. A defer may yet add one, but not on every pass."""
    end = return_after(site)
    last = site.frame.code[end] if end else None
    return isinstance(last, Return) and last.values[-1:] == (NIL,)


def is_lazy_default(controller: Controller, change: Event) -> bool:
    """Whether it only puts an empty value in the place of nil, or keeps a getter from returning nil."""
    site, frame = change.site, change.site.frame
    is_getter = is_setter(frame) and any(
        it.type and it.type.name not in ("bool", "error") for it in frame.function.results
    )
    return not site.is_call and (is_getter or _assigns_empty(site)) and _fills_empty_field(controller, change)


def creates_before_leaving(site: Site, leaves: list[Event]) -> bool:
    """Whether the way out from a site leads past a call that may create something."""
    starts = {it.frame: it.index for it in site.stack}
    for leave in (it.site for it in leaves if it.site.frame in starts):
        ends = returns_behind(leave, leaves)
        for end in ends:
            frame, start = end.frame, starts.get(end.frame, -1)
            stop = end.index if end is ends[-1] else end.index - 1  # the next end tells how far that helper got
            creates = (it.index for it in frame.active if it.holds & Kind.CREATE and start < it.index < stop)
            if any(flows(frame, at + 1, end.index) for at in creates):
                return True
    return False


def gives_up(ending: Ending) -> bool:
    """Whether the way out leads through an `if err != nil`."""
    return any(errors_at(it.site) for it in ending.leaves)


def lacks_marker(controller: Controller, buffer: Value) -> bool:
    """Whether its kind has kubebuilder markers, and they leave the status subresource out."""
    declared = controller.values.class_of(buffer)
    return declared is not None and ROOT_MARKER in declared.comment and MARKER not in declared.comment


def is_verdict(controller: Controller, change: Event) -> bool:
    """Whether it sets a field that says how things stand, or may set any field."""
    field = changed_part(controller, change)[0]
    return not field or not VERDICTS.isdisjoint(words(field))


def only_clears(change: Event) -> bool:
    """Removing a condition, or emptying a field, changes nothing on most passes."""
    site = change.site
    if site.is_call:
        return bool(REMOVES.intersection(site.words[:1]))
    if any(isinstance(it, Op) and it.op == "delete" for it in site.args):
        return True
    is_zero = any(isinstance(it, Const) and not it.value and it.value is not False for it in site.args)
    return is_zero or _assigns_empty(site)


def may_succeed(ending: Ending) -> bool:
    """The root returns no error, or whatever its last request gives."""
    return ending.succeeds or (not ending.fails and _returns_request(ending.exit.frame, ending.exit.index))


def follows_create(site: Site) -> bool:
    """Whether the last request before it created something external."""
    return any(it.kind == Kind.CREATE and it.external for it in _last_request(site))


def _assigns_empty(site: Site) -> bool:
    """`T{}`, `&T{}` or `make(T)`"""
    return any(isinstance(it, Compose) and not it.entries for it in site.args)


def _precedes_new_error(site: Site) -> bool:
    end = return_after(site)
    last = site.frame.sites.get(end - 1) if end else None
    if last is None or last.holds & Kind.FALLIBLE:
        return False
    return last.meaning.effect is Effect.NEW_ERROR or any(_only_makes_error(it.function) for it, _ in last.callees)


def _precedes_wrapped_error(site: Site, top: Frame) -> bool:
    """Whether the return after it gives a call's result, in an error's arm or from a maker of errors."""
    end = return_after(site)
    last = site.frame.sites.get(end - 1) if end else None
    if last is None or last is site or not (last.is_call and last.call.results) or last.holds & Kind.FALLIBLE:
        return False
    if last.meaning.effect is not Effect.UNKNOWN:
        return False
    chain = filter(None, map(site.frame.sites.get, range(site.index + 1, last.index + 1)))
    makers = (it for it in chain if it.is_call and it.call.results)
    return is_in_error_arm(site, top) or any(names_wrapping(it.name) or says_error(it.package) for it in makers)


def _only_makes_error(function: Function | None) -> bool:
    if function is None or [it.type and it.type.name for it in function.results] != ["error"]:
        return False
    return not any(isinstance(it, Branch) or (isinstance(it, Return) and NIL in it.values) for it in function.body)


def _returns_request(frame: Frame, at: int) -> bool:
    """Whether a return gives the outcome of a request, made there or as the last act of a helper."""
    last = frame.sites.get(at - 1)
    if last is None or not last.holds & Kind.FALLIBLE:
        return False
    ends = ((it, end) for it in last.targets or () for end, one in enumerate(it.code) if isinstance(one, Return))
    return any(it.kind & Kind.FALLIBLE for it in last.events) or any(_returns_request(*it) for it in ends)


def _last_request(site: Site) -> tuple[Event, ...]:
    """The events of the last call that can fail on every way to a site."""
    for one in reversed(site.stack):
        if requests := [it for it in one.frame.active if it.holds & Kind.FALLIBLE and always_precedes(it, one)]:
            return requests[-1].events
    return ()


def _fills_empty_field(controller: Controller, change: Event) -> bool:
    """Whether it lies inside `if obj.Status.Field == nil` for its own field, or a test of that against "" or 0."""
    for guard in deciding(change.site):
        if isinstance(test := guard.test, Op) and test.op == ("==" if guard.holds else "!="):
            tested, zero = test.args
            tested = tested.args[0] if isinstance(tested, Op) and tested.op == "len" else tested
            is_zero = isinstance(zero, Const) and not zero.value
            part = controller.values.of(change.site.frame, tested, guard.at) if is_zero else None
            if part and status_owner(part) and status_field(part) in ("", status_field(change.detail)):
                return True
    return False
