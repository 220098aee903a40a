from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.report import Report, name_of
from reconlint.analysis.world.leaks import exposures
from reconlint.rule import Rule

COST = "an object deleted in between leaks the resource"
COPE = "and let deletion cope with a resource that was never made"


def check(controller: Controller) -> Iterator[Report]:
    for life in controller.lives():
        for late in exposures(life):
            create = (late.create, "the resource is created")
            doubts = tiers.when(
                added_in_memory=late.is_added_first, in_cluster=life.may_be_shared, unpaired=life.is_guessed
            )
            if late.is_added_first:
                at = (late.add, "the finalizer is added in memory only")
                message = f"{name_of(late.create)} runs before the added finalizer is saved; {COST}"
                yield Report(message, f"save the finalizer at once, {COPE}", at, [at, create], doubts, late.outcome)
            else:
                at = (late.add, "the finalizer is added only afterwards")
                message = f"{name_of(late.create)} runs before the finalizer is added; {COST}"
                remedy = f"save the finalizer before the create, {COPE}"
                yield Report(message, remedy, at, [create, at], doubts, late.outcome, late.add)


RULE = Rule(
    "finalizer-added-late",
    "finalizer",
    "warning",
    "A resource that needs the finalizer is created before the finalizer is saved.",
    check,
    yields_to=("finalizer-after-partial-create",),
    strict_only=True,
)
