from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.facts import Link
from reconlint.analysis.frames import Event
from reconlint.analysis.queries.kinds import UNKNOWN_KIND, kind_of
from reconlint.analysis.queries.notfound.absence import (
    Handling,
    first_handlings,
    handlings,
    is_timed_retry,
    returns_other_errors,
)
from reconlint.analysis.queries.notfound.fallthroughs import (
    examined_calls,
    fails_for_own_reason,
    forgets_named_error,
    is_let_through,
    is_overwritten_by_cases,
    keeps_error,
    offers_default,
    spares_some,
)
from reconlint.analysis.queries.notfound.registrations import misses_deletions
from reconlint.analysis.queries.notfound.skipped_deletes import is_read_to_delete
from reconlint.analysis.queries.notfound.workers import Retries, keyed_read, retries_not_found
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.scenario import Ending
from reconlint.ir.events import Kind
from reconlint.rule import Rule

DEEDS = {
    Kind.CREATE: "it is created here",
    Kind.DELETE: "the cleanup is done here",
    Kind.FINALIZER_REMOVE: "the finalizer is removed here",
    Kind.STEP: "a default takes its place here",
}


def check(controller: Controller) -> Iterator[Report]:
    first = keyed_read(controller)
    if first and not first.meaning.absorbs:
        yield from check_first_read(controller, first)
    for call in examined_calls(controller):
        if call is not first and not (call.kind == Kind.READ and controller.is_own(call.object)):
            yield from check_settled(controller, call, handlings(controller, call))


def check_first_read(controller: Controller, read: Event) -> Iterator[Report]:
    handled = first_handlings(controller, read)
    endings = still_returned(read, handled)
    retries = retries_not_found(controller) if endings else Retries.NEVER
    if retries is not Retries.NEVER:
        cost = f"a deleted {kind_of(controller, read)} is {retries.cost}"
        for ending in endings:
            if (ending.mark.falls_through or forgets_named_error(ending.mark)) and not ending.is_terminal:
                found = report(controller, read, ending, cost)
                is_rare = ending.mark.bare and misses_deletions(controller)
                yield found._replace(strict=found.strict or is_rare or spares_some(controller, ending.mark, handled))
    elif read is not controller.first_read:  # no queue hands this open root its key, so it reads some other object
        yield from check_settled(controller, read, handled)


def check_settled(controller: Controller, call: Event, endings: list[Ending]) -> Iterator[Report]:
    # A branch that lets NotFound go under some condition means to return it otherwise.
    is_optional = any(it.recognised and not (it.mark.left or it.mark.deed) for it in endings)
    for ending in still_returned(call, endings):
        if is_settled(controller, call, ending) and (ending.mark.deed or not is_optional):
            found = report(controller, call, ending, "the operation fails although nothing is left to do")
            is_offered = controller.is_open and offers_default(ending.mark)
            may_wait = is_withdrawal(controller, call, ending.mark) or is_order(controller, call, ending.mark)
            yield found._replace(strict=found.strict or is_offered or may_wait)


def is_order(controller: Controller, call: Event, mark: Handling) -> bool:
    """Whether the branch creates an object of another kind, from which the missing one may yet have to be made."""
    if not (mark.deed and mark.deed.kind == Kind.CREATE):
        return False
    kinds = {kind_of(controller, it) for it in (call, mark.deed)}
    is_near = mark.deed.site.frame.function.package == call.site.frame.function.package
    return is_near and len(kinds) > 1 and UNKNOWN_KIND not in kinds


def is_withdrawal(controller: Controller, call: Event, mark: Handling) -> bool:
    """Whether a live object's dependency is missing, and the branch deletes something. The retry may build it anew."""
    is_cleanup = call.kind == Kind.READ and mark.deed is not None and mark.deed.kind == Kind.DELETE
    return is_cleanup and (mark.outright or not controller.is_open) and not controller.on_deletion_path(call.site)


def still_returned(call: Event, endings: list[Ending]) -> list[Ending]:
    return [it for it in endings if it.mark.left and is_still_returned(call, it, endings)]


def is_still_returned(call: Event, ending: Ending, endings: list[Ending]) -> bool:
    """A return of the branch's own, or a reworded error, may be there only for when the branch's work fails."""
    mark: Handling = ending.mark
    is_same = ending.error is not None and ending.error.link == Link.ERROR
    is_reworded = ending.returns_failure and not mark.deed and keeps_error(mark)
    if (is_same or is_reworded) and not (mark.outright or fails_for_own_reason(call, ending)):
        return True
    return all(it.returns_failure or fails_caller(call, it.mark) for it in endings if it.mark.deed is mark.deed)


def fails_caller(call: Event, mark: Handling) -> bool:
    """Whether work that succeeded sends a caller down its failure branch, though that may only log or requeue."""
    # Python's callers often mean to absorb it, with an `except` that asks no more.
    is_go_delete = call.kind == Kind.DELETE and call.site.frame.function.source.language == "go"
    has_succeeded = mark.deed.kind != Kind.STEP if mark.deed else is_go_delete and mark.skips
    return bool(mark.heeded and mark.falls_through and has_succeeded)


def is_settled(controller: Controller, call: Event, ending: Ending) -> bool:
    """Whether the branch left nothing to retry. Otherwise the object is a dependency, and returning is deliberate."""
    mark: Handling = ending.mark
    if call.kind == Kind.WRITE and not (mark.deed and mark.deed.kind == Kind.CREATE):
        return False
    if not mark.deed:
        if mark.records or not mark.falls_through:
            return False
        if ending.returns_failure and is_let_through(controller, call, mark):
            return True
        if mark.bare:
            return False
        if call.kind == Kind.DELETE:
            is_calm = mark.is_idle or mark.says_gone or (controller.python and not mark.busy)
            return fails_caller(call, mark) or (is_calm and returns_other_errors(controller, call))
        if controller.python:
            return mark.is_idle
        return bool(mark.skips) and is_read_to_delete(controller, call)
    if mark.outright and is_timed_retry(ending):
        return False
    return not mark.records or bool(mark.deed.kind & (Kind.CREATE | Kind.FINALIZER_REMOVE))


def report(controller: Controller, call: Event, ending: Ending, cost: str) -> Report:
    mark: Handling = ending.mark
    assert mark.branch and mark.left
    leaves = "raised" if controller.python else "returned"
    does = "this branch deals with it" + ("" if mark.outright else ", and does not return")
    trace: list[Note] = [
        (call, f"the {kind_of(controller, call)} is gone, so {name_of(call.site)} gives NotFound"),
        (mark.branch, "this sets it apart from other errors, and does not return" if mark.bare else does),
    ]
    if mark.deed:
        trace.append((mark.deed, DEEDS[mark.deed.kind]))
    elif mark.skips:
        trace.append((mark.skips, "this says that there is nothing to do"))
    at = (mark.left, f"the same NotFound is {leaves} here")
    trace.append(at)
    if ending.returns_failure and ending.exit.frame is not mark.left.site.frame and not controller.is_open:
        trace.append((ending.exit, "and reaches the framework here"))
    success = "`return`, or raise only for other errors" if controller.python else "a return whose error is `nil`"
    return Report(
        f"NotFound is handled, then still {leaves}; {cost}",
        f"end the NotFound branch with {success}",
        at,
        trace,
        strict=ending.guessed or mark.unread or is_overwritten_by_cases(mark),
        ending=ending,
        fault=call,
    )


RULE = Rule(
    "notfound-fallthrough",
    "notfound",
    "error",
    "A branch deals with NotFound, and the error is then returned all the same.",
    check,
)
