"""Where two sites lie relative to each other."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from reconlint.analysis.frames import Frame, Site
from reconlint.ir.instructions import Branch, Call, Jump, Raise
from reconlint.ir.shape import NEVER, Shape


class Pair(NamedTuple):
    """Two sites of one function: the ones in question, or the calls that lead to them."""

    first: Site
    second: Site


def leads_to(site: Site, goal: Site) -> bool:
    pending, seen = [site], set()
    for one in pending:
        if one is goal:
            return True
        for frame in one.targets or () if one.entered and one.holds & goal.holds == goal.holds else ():
            if frame is goal.frame:
                return True
            if frame not in seen:
                seen.add(frame)
                pending += frame.active
    return False


def in_order(first: Site, second: Site) -> Pair | None:
    """The innermost function in which `first` comes before `second`. A deferred call comes last."""
    for site in reversed(first.stack):
        if is_deferred(site):
            return None
        for other in [second] if second.frame is site.frame else site.frame.active:
            may_lead = other.holds & second.holds == second.holds
            if may_lead and (is_deferred(other) or _can_follow(other, site)) and leads_to(other, second):
                return Pair(site, other)
    return None


def is_written_before(first: Site, second: Site) -> bool:
    """Weaker than `in_order`: the pass that runs `first` may end there."""
    return [it.index for it in first.stack] < [it.index for it in second.stack]


def is_deferred(site: Site) -> bool:
    return site.is_call and site.call.mode == "defer"


def runs_deferred(site: Site) -> bool:
    """Whether the site, or a call that leads to it, is deferred."""
    return any(map(is_deferred, site.stack))


def flows(frame: Frame, start: int, goal: int) -> bool:
    """Whether control can get from one instruction to another without going round a loop."""
    return start <= goal and bool(reachable(frame.shape)[start] >> goal & 1)


def may_precede(frame: Frame, first: int, second: int) -> bool:
    """Whether one instruction can lead to a later one, also by way of an exception."""
    return first < second and bool(reachable(frame.shape, True)[first] >> second & 1)


@lru_cache(maxsize=128)
def reachable(shape: Shape, with_handlers: bool = False) -> list[int]:
    """For each instruction, a bit for itself and for each one that can follow it."""
    found = [0] * (len(shape.code) + 1)
    for at, instruction in reversed(list(enumerate(shape.code))):
        found[at] = 1 << at
        for to in shape.onward(at):
            found[at] |= found[to]
        if with_handlers and isinstance(instruction, Call | Raise) and instruction.handler:
            found[at] |= found[instruction.handler.index]
    return found


def is_nested(site: Site, test: Site) -> bool:
    """Whether it lies inside an arm of a branch, or in a `try` whose handler goes on without it."""
    frame, instruction = test.frame, test.frame.code[test.index]
    if site.frame is not frame or site.index <= test.index:
        return False
    if type(instruction) is Call and instruction.handler:
        return site.index < frame.shape.meeting(test.index + 1, instruction.handler.index) < NEVER
    if type(instruction) is not Branch:
        return False
    second = max(label.index for label in instruction.arms)
    over_else = frame.code[second - 1]
    return site.index < (over_else.target.index if type(over_else) is Jump and over_else.anchor < 0 else second)


def _can_follow(later: Site, site: Site) -> bool:
    handler = site.call.handler if site.is_call else None
    starts = (site.index + 1, handler.index) if handler else (site.index + 1,)
    return any(flows(site.frame, start, later.index) for start in starts)
