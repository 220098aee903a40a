"""What one call or assignment on a failure's way does about that failure."""

from __future__ import annotations

from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.queries.call_trees import is_tail_call
from reconlint.analysis.values import Value
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.intent import is_about_status, is_telemetry
from reconlint.frameworks.words import ASKS, SAVES, SETS, verb
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Closure, Var
from reconlint.ir.instructions import Assign, Return

_SENDS = Kind.STATUS_WRITE | Kind.WRITE | Kind.CREATE
_LONGEST_PATH = 4
_MOST_HELPERS = 6  # each has to be bound


def calls_within(controller: Controller, site: Site) -> list[Site]:
    """The site, and the calls of helpers that it runs only for their effect. Those with no event are never walked."""
    found = [site]
    seen: set[Frame] = set()
    for one in found:
        if not one.is_readable or one.guessed or is_telemetry(one.name) or len(seen) >= _MOST_HELPERS:
            continue
        if not one.call.results or (one is not site and is_tail_call(one)):
            frames = [it for it in controller.binder.targets(one) if it not in seen]
            seen.update(frames)
            found += [it for frame in frames for it in controller.binder.calls.made_by(frame)]
    return found


def does_more_than_log(site: Site, is_given_error: bool) -> bool:
    """Whether it may report the failure or make up for it, by a means that the walk does not see."""
    if not site.is_call:
        instruction = site.frame.code[site.index]
        is_stored = isinstance(instruction, Assign) and not isinstance(instruction.target, Var)
        holder = site.receiver.main if site.receiver else None
        is_new = holder is not None and holder.literal is not None and holder.frame is site.frame
        return is_stored and not (site.events or is_new) and (is_given_error or is_about_status(site.name))
    if any(it.kind & _SENDS for it in site.events):
        return True
    if site.known or site.holds & ~Kind.ESCAPE or not site.words or site.words[0] in ASKS or verb(site.name) == "read":
        return False
    if is_about_status(site.name) and (is_given_error or site.words[0] in SETS | SAVES):
        return True
    is_for_effect = all(it.name == "_" for it in site.call.results)
    return is_for_effect and not site.is_readable and not is_telemetry(site.name, site.package, *_path(site.receiver))


def compares_whole_values(test: Site) -> bool:
    """`if DeepEqual(old, new)` asks whether there is anything new to say, and nothing about the error."""
    return "DeepEqual(" in test.place.code


def returns_closure(site: Site) -> bool:
    """A functional option keeps what it is given for later."""
    returns = (it for callee, _ in site.callees if callee.function for it in callee.function.body)
    return any(isinstance(it, Return) and any(isinstance(value, Closure) for value in it.values) for it in returns)


def _path(value: Value | None) -> list[str]:
    """The names through which a receiver was reached."""
    names = []
    for _ in range(_LONGEST_PATH):
        if value is None:
            break
        value = value.main
        names += [value.field, value.hint, *(it.name for it in (value.name, value.type, value.origin) if it)]
        value = value.parent or (value.origin.receiver if value.origin else None)
    return names
