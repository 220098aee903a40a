"""How much the loss of a change matters: whether it was meant to be saved, and whether the next pass makes it good."""

from __future__ import annotations

from functools import lru_cache
from itertools import takewhile

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.arms import can_skip, deciding, errors_at, tested_error
from reconlint.analysis.queries.buffers import (
    OTHER_WORK,
    always_precedes,
    changed_part,
    events_under,
    gives_result,
    is_setter,
    status_field,
)
from reconlint.analysis.queries.layout import flows, in_order, runs_deferred
from reconlint.analysis.queries.mentions import with_parts
from reconlint.analysis.scenario import Ending
from reconlint.analysis.values import status_owner
from reconlint.frameworks.subresources import VERDICTS
from reconlint.frameworks.words import REMOVES, words
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Attr, Const, Op, Var
from reconlint.ir.instructions import Branch


def cannot_avoid(change: Site, call: Site, write: Site | None = None) -> bool:
    """Whether each pass that goes on from a change, to the write if one is given, makes the call on its way."""
    starts = {it.frame: it.index for it in change.stack}
    writes = {it.frame: it.index for it in write.stack} if write else {}
    for site in reversed(call.stack):
        frame = site.frame
        if not frame.shape.dominates(site.index, writes.get(frame, -1)) and can_skip(site, starts.get(frame, 0)):
            return False
        if frame in starts:
            break
    return True


def tells_of_failure(change: Event, at: Site) -> bool:
    """Whether the change, or the call of its setter, is made because of an error."""
    return bool(errors_at(at) or errors_at(change.site))


def is_in_error_arm_of(site: Site, change: Site) -> bool:
    """Whether a site lies in the same `if err != nil` as an earlier change."""
    return always_precedes(change, site) and bool(errors_at(change))


def has_own_cause(controller: Controller, change: Site, leaves: list[Event]) -> bool:
    """Whether the return that follows a change depends on the object's spec or metadata, or on a later call."""
    frame = change.frame
    end = next((it.site for it in leaves if it.site.frame is frame), change)
    tested = ((at, it) for at, branch, _ in deciding(end, change.index) for it in with_parts(branch.test))
    for value in (controller.values.of(frame, it, at) for at, it in tested if isinstance(it, Var | Attr)):
        if value.field in ("Spec", "Annotations", "Labels") and value.root.is_buffer:
            return True
        call = value.origin
        if call and always_precedes(change, call) and not any(map(status_owner, controller.values.operands(call))):
            return True
    return False


def loses_first_value(controller: Controller, change: Event, call: Event) -> bool:
    """Whether a call loses what later passes do not set: a new thing's ID, or an empty status's first value."""
    return follows_create(change.site) or any(follows_first_value(controller, it) for it in call.site.stack)


@lru_cache(maxsize=64)
def follows_first_value(controller: Controller, site: Site) -> bool:
    """Whether an empty field has been given a value since the last status write, and is filled after the site."""
    frame = site.frame
    later = [it for it in frame.active if it.holds & Kind.STATUS_CHANGE and flows(frame, site.index + 1, it.index)]
    earlier = [it for it in frame.active if flows(frame, it.index + 1, site.index)] if later else []
    unsaved = takewhile(lambda it: not it.holds & Kind.STATUS_WRITE or runs_deferred(it), reversed(earlier))
    empty = {_empty_field(controller, it) for it in unsaved if it.holds & Kind.STATUS_CHANGE} - {None}
    changes = (it for call in later for it in events_under(call) if it.kind == Kind.STATUS_CHANGE)
    return bool(empty) and any(changed_part(controller, it)[0] in {"", *empty} for it in changes)


def is_lazy_default(controller: Controller, change: Event) -> bool:
    """Whether it only keeps a getter from returning nil."""
    frame = change.site.frame
    is_getter = is_setter(frame) and any(
        it.type and it.type.name not in ("bool", "error") for it in frame.function.results
    )
    return is_getter and not change.site.is_call and _empty_field(controller, change.site) is not None


def leads_to_return(site: Site, leaves: list[Event]) -> bool:
    """Whether the function of a site is left with nothing in between that can fail."""
    frame = site.frame
    end = next((it.site.index for it in leaves if it.site.frame is frame), site.index)
    has_request = any(it.holds & Kind.FALLIBLE for it in frame.active if site.index < it.index < end)
    return gives_result(frame) and not has_request and not any(tested_error(frame, at) for at in range(site.index, end))


def gives_up(ending: Ending) -> bool:
    """Whether the way out leads through an `if err != nil`."""
    return any(errors_at(it.site) for it in ending.leaves)


def is_meant_to_save(write: Event, change: Site) -> bool:
    """Whether a write comes straight after a change of status, with nothing else for it to save."""
    if write.site.callback and write.site in change.stack:
        return True
    pair = in_order(change, write.site)
    if pair is None or any(it.kind == Kind.STATUS_WRITE and it.object is write.object for it in _last_request(change)):
        return False
    ours, theirs = pair
    between = [it for it in ours.frame.active if ours.index < it.index <= theirs.index]
    is_busy = any(it.holds & (Kind.FINALIZER | OTHER_WORK | Kind.OWNED) for it in between)
    is_busy = is_busy or any(_asks_first(it, write) for it in write.site.stack[len(ours.stack) :])
    is_conditional = any(isinstance(it, Branch) for it in ours.frame.code[ours.index : theirs.index])
    return not is_busy and not is_conditional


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
    return any(isinstance(it, Const) and not it.value and it.value is not False for it in site.args)


def may_succeed(ending: Ending) -> bool:
    """The root returns no error, or whatever its last request gives."""
    last = ending.exit.frame.sites.get(ending.exit.index - 1)
    is_request = last is not None and any(it.kind & Kind.FALLIBLE for it in last.events)
    return ending.succeeds or (is_request and not ending.fails)


def follows_create(site: Site) -> bool:
    """Whether the last request before it created something external."""
    return any(it.kind == Kind.CREATE and it.external for it in _last_request(site))


def _last_request(site: Site) -> tuple[Event, ...]:
    """The events of the last call that can fail on every way through its function to a site."""
    requests = [it for it in site.frame.active if it.holds & Kind.FALLIBLE and always_precedes(it, site)]
    return requests[-1].events if requests else ()


def _empty_field(controller: Controller, site: Site) -> str | None:
    """The field, if a site lies inside `if obj.Status.Field == nil`, or a test of that against "" or 0."""
    for at, branch, truth in deciding(site):
        if isinstance(test := branch.test, Op) and test.op == ("==" if truth else "!="):
            tested, zero = test.args
            tested = tested.args[0] if isinstance(tested, Op) and tested.op == "len" else tested
            is_zero = isinstance(zero, Const) and not zero.value
            if is_zero and status_owner(value := controller.values.of(site.frame, tested, at)):
                return status_field(value.main)
    return None


def _asks_first(site: Site, write: Event) -> bool:
    """Whether its function has made requests about other things before it."""
    earlier = (it for it in site.frame.active if it.holds & Kind.FALLIBLE and always_precedes(it, site))
    events = (it for call in earlier for it in events_under(call))
    return any(it.kind & Kind.FALLIBLE and it.object is not write.object for it in events)
