"""What a rule hands back, and the pieces from which it tells its story."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from reconlint.analysis.frames import Event, Place, Site
from reconlint.analysis.interpreter.trail import Step
from reconlint.analysis.tiers import Doubt
from reconlint.analysis.world.outcomes import Outcome

Note: TypeAlias = tuple[Step | Event | Site | Place, str]


class Report(NamedTuple):
    message: str  # what happens, and what it costs
    help: str  # one remedy
    at: Note
    trace: Iterable[Note] = ()  # in the order that control takes. `at` comes last unless it is among them
    doubts: Sequence[Doubt] = ()  # any of them makes it strict
    witness: Outcome | None = None  # a change to any helper on its way can cause it
    fault: Event | Site | None = None  # reports with the same fault are one, within a rule and for `yields_to`


def place_of(where: Step | Event | Site | Place) -> Place:
    return where if isinstance(where, Place) else where.place


def name_of(site: Site) -> str:
    """How to refer to a call in a sentence."""
    return f"`{site.name}`" if site.name else "this call"


def way_in(site: Site) -> list[Note]:
    """The calls that lead from the root to a site."""
    return [(caller, f"calls {name_of(caller)}") for caller in site.stack[:-1]]
