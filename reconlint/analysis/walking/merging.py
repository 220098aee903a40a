"""Merges the states that meet at an instruction. This is what keeps the number of paths from mattering."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from reconlint.analysis.facts import Flag, Link, State
from reconlint.ir.shape import Shape

MOST_UNMERGED = 8  # between joins, states stay apart so that a helper's results stay together
MOST_VARIABLES = 12  # past these, the dead ones go without waiting for a join
_MOST_APART = 24


def tidy(shape: Shape, at: int, state: State) -> None:
    """Drops the variables and arms that end before a join."""
    if len(state.locals) > 2 or state.flags & Flag.FAILED:
        drop_dead_variables(shape, at, state)
    if state.arms:
        state.arms = tuple([arm for arm in state.arms if arm.start < at < arm.end])


def drop_dead_variables(shape: Shape, at: int, state: State) -> None:
    state.locals = {var: fact for var, fact in state.locals.items() if at <= var.last or shape.is_live(var, at)}


def merge(shape: Shape, at: int, states: list[State]) -> dict[Hashable, State]:
    merged: dict[Hashable, State] = {}
    for state in states:
        tidy(shape, at, state)
        first = merged.setdefault(state.key(), state)
        if first is not state:
            first.absorb(state)
    if len(merged) > _MOST_APART and any(it.flags & Flag.FAILED for it in states):
        merged = _blur(merged.values())
    return merged


def distinct(states: list[State]) -> list[State]:
    """Drops each state that is the same as an earlier one."""
    found: list[State] = []
    for state in states:
        if not any(it.locals == state.locals and it.shared == state.shared and it.key() == state.key() for it in found):
            found.append(state)
    return found


def _blur(states: Iterable[State]) -> dict[Hashable, State]:
    """Merges states that differ only in flags and texts which the failure decided. What follows is then a guess."""
    merged: dict[Hashable, State] = {}
    for state in states:
        errors = frozenset(item for item in state.linked() if item[1].link in Link.ERRORS)
        first = merged.setdefault((state.mark, state.flags, state.turns, errors), state)
        if first is not state:
            first.absorb(state)
            first.flags |= Flag.GUESSED
    return {state.key(): state for state in merged.values()}
