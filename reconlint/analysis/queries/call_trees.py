"""Relates a call to the helpers below it and the callers above it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.expressions import Const
from reconlint.ir.instructions import Call, Return


def events_under(site: Site) -> Iterator[Event]:
    """Its events and those of its helpers, in the order of the source."""
    pending, seen = [site], set()
    while pending:
        one = pending.pop()
        frames = [it for it in one.targets or () if it not in seen] if one.entered else []
        seen.update(frames)
        pending += reversed([inner for frame in frames for inner in frame.active])
        yield from one.events


@lru_cache(maxsize=1)
def callers(controller: Controller) -> dict[Frame, list[Site]]:
    found: dict[Frame, list[Site]] = {}
    for site in (it for frame in controller.frames for it in frame.active if it.entered):
        for target in site.targets or ():
            found.setdefault(target, []).append(site)
    return found


def step_towards(event: Event, frame: Frame) -> Site | None:
    """The event's own site, or the call of this frame that leads to it."""
    return next((site for site in event.site.stack if site.frame is frame), None)


def is_tail_call(site: Site) -> bool:
    """`return helper(...)`"""
    after = site.frame.code[site.index + 1]
    return type(after) is Return and after.values == site.call.results


def returns_behind(leave: Site, leaves: list[Event]) -> list[Site]:
    """A return, and those on the same path whose results it hands on, as `return helper(...)` does."""
    found = [leave]
    for earlier in (it.site for it in reversed(leaves)):
        call = found[-1].frame.sites.get(found[-1].index - 1)
        if call and earlier.frame in (call.targets or ()) and not call.callback and is_tail_call(call):
            found.append(earlier)
    return found


def way_down(call: Site, goal: Site) -> list[Site]:
    """A shortest chain of calls from one site to another, both included. `stack` knows only a helper's first caller."""
    ways, seen = [[call]], set()
    for way in ways:
        if way[-1] is goal:
            return way
        frames = [it for it in way[-1].targets or () if it not in seen] if way[-1].entered else []
        seen.update(frames)
        ways += ([*way, it] for frame in frames for it in frame.active if it.holds & goal.holds == goal.holds)
    return []


def continued_by(frame: Frame) -> Iterator[Frame]:
    """The frame, and the callers that return its answer as theirs."""
    yield frame
    if frame.caller and not frame.caller.callback and is_tail_call(frame.caller):
        yield from continued_by(frame.caller.frame)


def names_of(frame: Frame) -> Iterator[str]:
    """The names that say what a function's answer means."""
    return (it.function.name for it in continued_by(frame))


def logged_text(site: Site) -> str:
    """The strings that it is given, and those that its helper passes to other calls."""
    calls = (it for helper, _ in site.callees if helper.function for it in helper.function.body if type(it) is Call)
    texts = (it.value for call in calls for it in call.args if isinstance(it, Const) and isinstance(it.value, str))
    return " ".join([site.strings, *texts])
