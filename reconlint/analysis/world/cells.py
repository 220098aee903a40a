"""The World between two reconciles, and the cells of the heap that hold it during one."""

from __future__ import annotations

from collections.abc import Hashable
from enum import IntEnum
from typing import Final, NamedTuple, TypeAlias

from reconlint.analysis.interpreter.facts import Cell, Fact, Taint
from reconlint.analysis.interpreter.state import State

Path: TypeAlias = tuple[str, ...]  # to a field of the reconciled object, in lower case and without underscores


class Existence(IntEnum):
    """Of the external resource under study."""

    UNTRACKED = 0
    ABSENT = 1
    PRESENT = 2
    DELETED = 3


class World(NamedTuple):
    deleting: bool = False
    finalizers: frozenset[str] = frozenset()  # the controller's own, as stored
    resource: Existence = Existence.UNTRACKED
    fields: tuple[tuple[Path, Fact], ...] = ()  # those by which deletion decides what to do, as stored
    is_new: bool = False  # no reconcile has run yet, so its status is empty


DELETING: Final = Cell("the object is being deleted")
FINALIZERS: Final = Cell("the stored finalizers", is_vital=True)
FIRST_FINALIZERS: Final = Cell("the stored finalizers when the reconcile began")
IS_NEW: Final = Cell("the status is empty")
TRACKED: Final = Cell("the paths of World.fields")
IN_LIFE: Final = Cell("a resource is under study")  # apart from RESOURCE, so that summaries serve with and without one
RESOURCE: Final = Cell("the existence of the resource", is_vital=True)
EXPOSED: Final = Cell("the resource was created while no finalizer was stored")
DUPLICATED: Final = Cell("the resource was created although it existed")
UNSAVED: Final = Cell("the copy whose status was changed last, until that is saved")
NOTED: Final = Cell("status in memory tells of the fault")


def kept(value: Hashable) -> Fact:
    """States that hold different values are never merged."""
    return Fact(bool(value), value, Taint.KEEP)


def is_set(cell: Cell, state: State) -> bool:
    fact = state.load(cell)
    return bool(fact and fact.truth)


def may_be_set(cell: Cell, state: State) -> bool:
    """Paths that have merged keep only the taint of what some of them stored."""
    fact = state.load(cell)
    return bool(fact and fact.taint)


def names_in(cell: Cell, state: State) -> frozenset[str] | None:
    fact = state.load(cell)
    return fact.const if fact and isinstance(fact.const, frozenset) else None


def existence(state: State) -> Existence:
    fact = state.load(RESOURCE)
    return fact.const if fact and isinstance(fact.const, Existence) else Existence.ABSENT


def tracked(state: State) -> tuple[Path, ...]:
    fact = state.load(TRACKED)
    return fact.const if fact and isinstance(fact.const, tuple) else ()
