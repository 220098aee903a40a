"""Relates a call to the helpers below it and the callers above it."""

from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Frame, Site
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


def names_of(frame: Frame) -> Iterator[str]:
    """The names that say what a function's answer means: its own, and those of callers that return it as theirs."""
    yield frame.function.name
    if frame.caller and not frame.caller.callback and is_tail_call(frame.caller):
        yield from names_of(frame.caller.frame)


def logged_text(site: Site) -> str:
    """The strings that it is given, and those that its helper passes to other calls."""
    calls = (it for helper, _ in site.callees if helper.function for it in helper.function.body if type(it) is Call)
    texts = (it.value for call in calls for it in call.args if isinstance(it, Const) and isinstance(it.value, str))
    return " ".join([site.strings, *texts])
