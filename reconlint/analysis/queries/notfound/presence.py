"""Finds the reasons to think that a look-up, whose miss nothing tests for, does not miss."""

from __future__ import annotations

from itertools import dropwhile

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.call_trees import events_under
from reconlint.analysis.queries.kinds import kind_words
from reconlint.analysis.values import Value
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.waiting import names_existence
from reconlint.ir.events import Kind


def may_be_there(controller: Controller, read: Event, back: Site) -> bool:
    """Whether there is a reason to think that `back`, which gives the result to its user, does find something."""
    if controller.python and back.guessed and len(back.callees) > 1 and back.receiver and back.receiver.parent:
        return True  # an attribute of unknown type, whose method may be another of that name
    if controller.python and controller.is_open and not back.args and back.receiver:
        return True  # as in `pod.get_cluster()`, which the unknown caller has usually done already
    if _is_fetched_after_create(back):
        return True
    earlier = (it for site in back.stack for it in site.frame.active if it.frame.shape.dominates(it.index, site.index))
    return any(_has_found(controller, it, read, back) for it in earlier)


def _is_fetched_after_create(back: Site) -> bool:
    """Whether its function goes on to create something, and then sets the result anew by the same look-up."""
    later = (it for it in back.frame.active if it.index > back.index and it.is_call)
    again = (it for it in dropwhile(lambda it: not it.holds & Kind.CREATE, later) if it.name == back.name)
    return any(var in back.call.results[:-1] and var.name != "_" for it in again for var in it.call.results)


def _has_found(controller: Controller, earlier: Site, read: Event, back: Site) -> bool:
    """Whether an earlier call runs the same look-up, or an `exists` for that kind. Only a race then loses it."""
    reads = [it for it in events_under(earlier) if it.kind == Kind.READ]
    kind = kind_words(controller, read)
    if names_existence(earlier.name) and any(kind_words(controller, it) == kind for it in reads):
        return True
    given, place = controller.values.arguments, (read.site.frame.function, read.site.index)
    if not any((it.site.frame.function, it.site.index) == place for it in reads):
        return False
    return earlier.name != back.name or _are_alike(controller, given(earlier), given(back))


def _are_alike(controller: Controller, these: list[Value], those: list[Value]) -> bool:
    """Whether they are the same values, or are worked out from the same in the same way, as `name + "-tls"` is."""
    parts = controller.values.parts
    return len(these) == len(those) and all(
        one is other
        or (one.const is not ... and one.const == other.const)
        or (one.op and other.op and one.op.op == other.op.op and _are_alike(controller, parts(one), parts(other)))
        for one, other in zip(these, those, strict=True)
    )
