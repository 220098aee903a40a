"""How much the loss of a change matters: whether it was meant to be saved, and whether the next pass makes it good."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.buffers import OTHER_WORK, always_precedes, gives_result, is_setter
from reconlint.analysis.queries.layout import flows, runs_deferred
from reconlint.analysis.queries.write_guards import tests_error
from reconlint.analysis.scenario import Ending
from reconlint.analysis.values import (
    status_owner,
)
from reconlint.frameworks.words import REMOVES
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Const, Op
from reconlint.ir.instructions import Branch, Return


def always_meets(change: Site, call: Site, write: Site) -> bool:
    """Whether each pass that gets from a change to the write makes the call on its way, and not only the odd one."""
    starts = {it.frame: it.index for it in change.stack}
    writes = {it.frame: it.index for it in write.stack}
    for site in reversed(call.stack):
        frame = site.frame
        is_passed = frame.shape.dominates(site.index, writes.get(frame, -1))
        if not is_passed and any(_may_skip(site, at) for at in range(starts.get(frame, 0), site.index)):
            return False
        if frame in starts:
            break
    return True


def loses_first_value(controller: Controller, change: Event, call: Event) -> bool:
    """Whether a call loses what later passes do not set: the ID of a new thing, or the first value of an empty status.

    The latter may be any change since the last status write, and stays lost only if the status is then filled.
    """
    if _follows_create(change.site):
        return True
    for site in call.site.stack:
        frame = site.frame
        if any(it.holds & Kind.STATUS_CHANGE and flows(frame, site.index + 1, it.index) for it in frame.active):
            earlier = [it for it in frame.active if flows(frame, it.index + 1, site.index)]
            unsaved = takewhile(lambda it: not it.holds & Kind.STATUS_WRITE or runs_deferred(it), reversed(earlier))
            if any(it.holds & Kind.STATUS_CHANGE and _is_under_empty_status(controller, it) for it in unsaved):
                return True
    return False


def is_lazy_default(controller: Controller, change: Event) -> bool:
    """Whether it only keeps a getter from returning nil."""
    frame = change.site.frame
    is_getter = is_setter(frame) and any(
        it.type and it.type.name not in ("bool", "error") for it in frame.function.results
    )
    return is_getter and not change.site.is_call and _is_under_empty_status(controller, change.site)


def leads_to_return(site: Site, leaves: list[Event]) -> bool:
    """Whether the function of a site is left with nothing in between that can fail."""
    frame = site.frame
    end = next((it.site.index for it in leaves if it.site.frame is frame), site.index)
    has_request = any(it.holds & Kind.FALLIBLE for it in frame.active if site.index < it.index < end)
    return gives_result(frame) and not has_request and not any(tests_error(frame, at) for at in range(site.index, end))


def gives_up(site: Site, ending: Ending) -> bool:
    """Whether the way out from a site is the error arm of a later step."""
    starts = {it.frame: it.index for it in site.stack}
    ends = (ending.exit, *(it.site for it in ending.leaves))
    return any(_is_on_error(end, at) for end in ends for at in range(starts.get(end.frame, end.index), end.index))


def leaves_with_error(site: Site, leaves: list[Event]) -> bool:
    """Whether the function of a site, or the setter that it calls, returns an error, whatever is then made of that."""
    for frame in (site.frame, *(site.targets or ())):
        end = next((frame.code[it.site.index] for it in leaves if it.site.frame is frame), None)
        last = frame.function.results[-1].type if frame.function.results else None
        is_error = last and last.name == "error" and frame.caller
        if is_error and isinstance(end, Return) and not isinstance(end.values[-1], Const):
            return True
    return False


def is_meant_to_save(write: Event, change: Site) -> bool:
    """Whether a write comes straight after a change of status, with no change of finalizers for it to save instead."""
    for theirs, ours in zip(write.site.stack, change.stack, strict=False):
        if theirs is not ours:
            frame = ours.frame
            between = [it for it in frame.active if ours.index < it.index <= theirs.index]
            is_busy = any(it.holds & (Kind.FINALIZER | OTHER_WORK | Kind.OWNED) for it in between)
            has_own_cause = any(isinstance(it, Branch) for it in frame.code[ours.index : theirs.index])
            return theirs.frame is frame and not is_busy and not has_own_cause
    return write.site.callback


def mirrors_a_write(change: Event, at: Site, kind: int) -> bool:
    """Whether it only brings memory up to date with what was just written by way of another buffer."""
    for site in at.stack[::-1]:
        earlier = [it for it in site.frame.active if it.index < site.index and it.holds & Kind.FALLIBLE]
        if earlier:
            writes = [it for it in _events_under(earlier[-1]) if it.kind & kind]
            return bool(writes) and all(it.object is not change.object for it in writes)
    return False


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


def _may_skip(site: Site, at: int) -> bool:
    """Whether an earlier instruction is a branch, on something other than an error, that can lead past a site."""
    frame, branch = site.frame, site.frame.code[at]
    if not isinstance(branch, Branch) or tests_error(frame, at):
        return False
    return _is_in_arm(site, branch, True) or _is_in_arm(site, branch, False)


def _is_on_error(site: Site, at: int) -> bool:
    """Whether a site is reached only if the error that an earlier instruction tests is not nil."""
    frame, branch = site.frame, site.frame.code[at]
    if not (isinstance(branch, Branch) and isinstance(branch.test, Op) and tests_error(frame, at)):
        return False
    return _is_in_arm(site, branch, branch.test.op == "!=")


def _is_in_arm(site: Site, branch: Branch, truth: bool) -> bool:
    """Whether only this answer at a branch of its function leads to a site."""
    taken, other = (branch.yes, branch.no) if truth else (branch.no, branch.yes)
    return flows(site.frame, taken.index, site.index) and not flows(site.frame, other.index, site.index)


def _is_under_empty_status(controller: Controller, site: Site) -> bool:
    """Whether it lies inside `if obj.Status.Field == nil`, or a test of that against "" or 0."""
    for at, branch in enumerate(site.frame.code[: site.index]):
        if isinstance(branch, Branch) and isinstance(test := branch.test, Op) and test.op in ("==", "!="):
            tested, zero = test.args
            if isinstance(zero, Const) and not zero.value and _is_in_arm(site, branch, test.op == "=="):
                tested = tested.args[0] if isinstance(tested, Op) and tested.op == "len" else tested
                if status_owner(controller.values.of(site.frame, tested, at)):
                    return True
    return False


def _follows_create(site: Site) -> bool:
    requests = [it for it in site.frame.active if it.holds & Kind.FALLIBLE and always_precedes(it, site)]
    return bool(requests) and any(it.kind == Kind.CREATE and it.external for it in requests[-1].events)


def _events_under(site: Site) -> Iterator[Event]:
    sites, seen = [site], set()
    for one in sites:
        yield from one.events
        for frame in one.targets or () if one.entered else ():
            if frame not in seen:
                seen.add(frame)
                sites += frame.active
