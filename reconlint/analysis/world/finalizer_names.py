"""Finalizers that a controller adds under one name, and removes under another or not at all."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.values import same_type
from reconlint.analysis.world.finalizers import name_of
from reconlint.analysis.world.obstacles import Obstacles
from reconlint.analysis.world.simulator import Simulator
from reconlint.frameworks.conditions import COLLECTOR_FINALIZERS
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Const, Global

_MAY_REMOVE: Final = re.compile(r'(?i)(?:remov|delet|clear|drop|strip|releas)\w*finalizer|[/"]finalizers\b')


def mismatches(simulator: Simulator) -> Iterator[tuple[Event, Event]]:
    """Each add of a name that is never removed, with the removal of a name that is never added."""
    changes, type_of = simulator.events(Kind.FINALIZER), simulator.binder.values.type_of
    for add in changes:
        name = name_of(add.detail)
        if add.kind != Kind.FINALIZER_ADD or not name or name in COLLECTOR_FINALIZERS or not add.object:
            continue
        is_own, kind = simulator.is_own(add.object), type_of(add.object)
        alike = [
            one
            for one in changes
            if one.object and (simulator.is_own(one.object) if is_own else same_type(type_of(one.object), kind))
        ]
        added = {name_of(one.detail) for one in alike if one.kind == Kind.FINALIZER_ADD}
        removed = {
            name_of(one.detail) if one.kind == Kind.FINALIZER_REMOVE else None: one
            for one in alike
            if one.kind != Kind.FINALIZER_ADD
        }
        if name not in removed and None not in removed:
            yield from [(add, removal) for other, removal in removed.items() if other not in added][:1]


def unremoved(obstacles: Obstacles) -> list[Event]:
    """The adds of a controller that speaks of no removal, and gives no deleting object to unread code."""
    simulator = obstacles.simulator
    adds = [add for add in simulator.events(Kind.FINALIZER_ADD) if simulator.is_own(add.object)]
    if not adds or simulator.driver.is_open or simulator.events(Kind.REMOVAL):
        return []
    if any(_MAY_REMOVE.search(frame.function.text) for frame in simulator.frames):
        return []
    escapes = (
        [step.event for step in obstacles.requests(Kind.ESCAPE)]
        if obstacles.scenarios()
        else simulator.events(Kind.ESCAPE)
    )
    if any(escape and simulator.is_own(escape.object) for escape in escapes):
        return []
    return [add for add in adds if name_of(add.detail) not in COLLECTOR_FINALIZERS]


def where_named(simulator: Simulator, change: Event) -> Site:
    """The call that gives the name to a shared helper, since the helper is not at fault."""
    name, values = change.detail.text if change.detail else None, simulator.binder.values
    for site in reversed(change.site.stack[:-1]) if name else ():
        if any(values.argument(site, arg).text == name for arg in site.args if isinstance(arg, Const | Global)):
            return site
    return change.site
