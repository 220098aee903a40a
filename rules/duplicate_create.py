from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.report import Report, name_of
from reconlint.analysis.world.duplicates import Duplicate, duplicates
from reconlint.analysis.world.leaks import leaks
from reconlint.analysis.world.resources import telling_call
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    if controller.is_open or controller.root.deleting:
        return
    for duplicate in duplicates(controller):
        if is_leaked_too(controller, duplicate):
            continue
        create, failing = telling_call(duplicate.create), telling_call(duplicate.failing)
        at = (create, "the provider chooses the ID, so a retry makes another")
        yield Report(
            f"if {name_of(failing)} fails, the ID from {name_of(create)} is lost, "
            "and the retry creates a second external resource",
            "give the create a name or an idempotency key made from the object's UID, or look the resource up first",
            at,
            [at, (failing, "this fails before the ID is saved")],
            [*tiers.when(only_save_fails=duplicate.is_save), *tiers.about_path(duplicate.outcome)],
            duplicate.outcome,
            create,
        )


def is_leaked_too(controller: Controller, duplicate: Duplicate) -> bool:
    """If the lost ID also makes deletion skip the cleanup, finalizer-after-partial-create reports it."""
    lives = (life for one in (controller, *controller.peers()) for life in one.lives())
    same = (life for life in lives if life.create.place == duplicate.create.place)
    return any(leak.gate and leak.is_id and not leak.is_create for life in same for leak in leaks(life))


RULE = Rule(
    "duplicate-create",
    "identity",
    "warning",
    "A retry creates a second external resource, because the first one's ID was lost.",
    check,
)
