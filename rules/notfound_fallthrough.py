from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.facts import Test
from reconlint.analysis.frames import Event
from reconlint.analysis.report import Note, Report
from reconlint.analysis.scenario import DROP, Ending, Failure, Moment, Stop, Until, Watch
from reconlint.ir.events import Kind
from reconlint.rule import Rule

PAGE = """\
## What it does
"""

RESOLVES = Kind.CREATE | Kind.DELETE | Kind.FINALIZER_REMOVE


class Mark(NamedTuple):
    branch: Event | None = None  # the test that recognised NotFound
    resolved: bool = False
    busy: bool = False  # the branch does something other than say that it skips
    left: Event | None = None  # the first return or raise of the error after that
    outright: bool = False  # that return is the branch's own


def step(mark: Mark, moment: Moment) -> Mark | Stop:
    event = moment.event
    if event.kind == Kind.TEST:
        return Mark(event) if event.test == Test.NOT_FOUND and not moment.failed and not mark.resolved else mark
    if not mark.branch or mark.left:
        return mark
    if event.kind == Kind.LEAVE:
        is_here = moment.uses and event.site.frame is mark.branch.site.frame
        return mark._replace(left=event, outright=moment.in_not_found) if is_here else mark
    if not moment.in_not_found:
        return mark
    if moment.failed:
        return DROP
    if event.kind & RESOLVES:
        return mark._replace(resolved=True)
    skips = event.site.is_call and event.site.says_it_skips
    return mark if skips else mark._replace(busy=True)


def check(controller: Controller) -> Iterator[Report]:
    watch = Watch(Kind.TEST | Kind.STEP | Kind.LEAVE | RESOLVES, step, start=Mark(), until=Until.DROPPED)
    for call in controller.events(Kind.READ | Kind.DELETE):
        is_first = call is controller.first_read
        if call.meaning.absorbs or (not is_first and call.kind == Kind.READ and controller.is_own(call.object)):
            continue
        for ending in controller.suppose(call, Failure.NOT_FOUND, watch):
            mark: Mark = ending.mark
            if not (mark.left and ending.returns_failure) or ending.is_terminal:
                continue
            is_empty_arm = not mark.busy and not mark.outright and (call.kind == Kind.DELETE or controller.python)
            if not mark.outright if is_first else mark.resolved or is_empty_arm:
                yield report(controller, call, ending, is_first)


def report(controller: Controller, call: Event, ending: Ending, is_first: bool) -> Report:
    mark: Mark = ending.mark
    assert mark.branch and mark.left
    cost = "a deleted object is retried for ever" if is_first else "the pass fails although nothing is wrong"
    leave = "raised" if controller.python else "returned"
    trace: list[Note] = [
        (call, "the object is gone, so this gives NotFound"),
        (mark.branch, "this branch deals with it, and does not return"),
    ]
    return Report(
        f"NotFound is handled, then still {leave}; {cost}",
        "end the NotFound branch with a successful return",
        (mark.left, "the error is still NotFound here"),
        trace,
        strict=ending.guessed,
        ending=ending,
        fault=call,
    )


RULE = Rule("notfound-fallthrough", "notfound", "error", "NotFound is handled, then still returned.", PAGE, check)
