from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.world.leaks import Leak, leaks
from reconlint.rule import Rule

COPE = "and let deletion cope with a resource that was never made"


def check(controller: Controller) -> Iterator[Report]:
    for life in controller.lives():
        for leak in leaks(life):
            if leak.rollback:
                fault = f"the finalizer is removed because {name_of(leak.failing)} failed"
                at = (leak.rollback, "the finalizer is removed")
                yield report(leak, f"{fault}, though the resource may exist by then", "keep the finalizer", at)
            elif leak.withheld:
                fault = f"the finalizer is added only if {name_of(leak.failing)} succeeds, though it can fail halfway"
                at = (leak.withheld, "so the finalizer is not added")
                yield report(leak, fault, "save the finalizer before the create", at)
            elif leak.gate:
                yield without_id(leak)


def story(leak: Leak) -> list[Note]:
    if leak.is_create:
        return [(leak.create, "this can fail after the resource exists")]
    return [(leak.create, "the resource is created"), (leak.failing, "then this fails")]


def report(leak: Leak, fault: str, remedy: str, at: Note) -> Report:
    return Report(
        f"{fault}; deleting the object then leaks the resource",
        f"{remedy}, {COPE}",
        at,
        [*story(leak), *[(test, "this does not show that nothing was made") for test in leak.tests[-1:]]],
        doubts=tiers.about_path(leak.outcome)
        + tiers.when(
            in_cluster=leak.life.may_be_shared, singled=leak.withheld and leak.outcome.reacted(Reaction.SINGLED)
        ),
        witness=leak.outcome,
        fault=leak.rollback or leak.withheld,
    )


def without_id(leak: Leak) -> Report:
    assert leak.gate
    cause = "a create is cut short" if leak.is_create else f"{name_of(leak.failing)} fails after {name_of(leak.create)}"
    at = (leak.gate, f"the user deletes the object, and `{leak.field}` is empty")
    return Report(
        f"deletion skips {name_of(leak.skipped)} when `{leak.field}` is empty, as it is when {cause};"
        " the finalizer goes and the resource leaks",
        "save the ID straight after the create; when it is empty, look the resource up by name or tag",
        at,
        [
            *story(leak),
            at,
            (leak.skipped, "so this deletes nothing"),
            *[(step, "and the finalizer goes") for step in leak.release],
        ],
        doubts=tiers.when(
            only_create_fails=leak.is_create,
            only_save_fails=leak.is_save,
            compensated=leak.outcome.reacted(Reaction.DELETED),
            not_an_id=not leak.is_id,
            in_cluster=not leak.life.is_external,
        )
        + tiers.about_path(leak.outcome),
        witness=leak.outcome,
    )


RULE = Rule(
    "finalizer-after-partial-create",
    "finalizer",
    "error",
    "A create can fail after the resource exists, and the finalizer does not protect it.",
    check,
)
