from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.project_facts import absence
from reconlint.analysis.project_facts.finalizer_users import is_for_other_kind, is_only_added, is_removed_elsewhere
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.world import finalizers
from reconlint.analysis.world.detours import Reason, detours
from reconlint.analysis.world.finalizer_names import mismatches, unremoved, where_named
from reconlint.analysis.world.obstacles import Obstacles
from reconlint.ir.events import Kind
from reconlint.rule import Rule

BRANCHES = {
    Reason.NOTHING_THERE: "there is nothing to delete",
    Reason.NOT_RECORDED: "nothing was recorded to delete",
    Reason.RETAINED: "the resource is to be retained",
}


def check(controller: Controller) -> Iterator[Report]:
    obstacles = controller.obstacles
    yield from other_name(controller, obstacles)
    yield from no_removal(controller, obstacles)
    if (
        controller.finalizers.of_code
        and not controller.driver.deleting
        and obstacles.scenarios()
        and obstacles.is_surely_deleting
    ):
        is_spread = (
            len({removal.place for removal in controller.events(Kind.REMOVAL) if controller.is_own(removal.object)}) > 1
        )
        for report in early_returns(controller, obstacles):
            yield report._replace(doubts=[*report.doubts, *tiers.when(removed_elsewhere=is_spread)])


def early_returns(controller: Controller, obstacles: Obstacles) -> Iterator[Report]:
    for detour in detours(obstacles):
        if detour.reason in BRANCHES and detour.is_silent and (detour.is_for_deletion or detour.is_for_create):
            why = BRANCHES[detour.reason]
            doubts = tiers.when(awaited=detour.reason is not Reason.NOT_RECORDED and not detour.skips_cleanup)
            yield kept(why, (detour.branch, why), detour.leave, detour.removal)._replace(
                doubts=doubts, witness=detour.outcome
            )

    for made, end, outcome, removal in absence.empty_looks(obstacles):
        why = BRANCHES[Reason.NOTHING_THERE]
        yield kept(why, (made, "the look-up finds nothing"), end, removal)._replace(witness=outcome)

    swept = (outcome for scenario in obstacles.scenarios() for outcome in controller.sweep(scenario))
    recognised = {step.stack for one in swept if one.reacted(Reaction.RECOGNISED) for step in one.find(Did.FAULT)}

    def is_cleanup(step: Step) -> bool:
        is_known = step.stack in recognised and controller.deletion.way(step)
        return bool(is_known and (step.kind == Kind.DELETE or obstacles.delete_of(step)))

    for found in obstacles.find(Cause.NOT_FOUND, Kind.DELETE | Kind.READ, is_cleanup):
        is_known = not found.trial.event.external or absence.own_test(controller, found.outcome)
        if found.is_silent and found.is_awaited and is_known and (leave := found.exit):
            why = f"{name_of(found.call.site)} finds nothing to delete"
            report = kept(why, (found.call, "it is already gone, so this gives NotFound"), leave, found.removal)
            yield report._replace(doubts=tiers.about_path(found.outcome), witness=found.outcome, fault=found.call.site)


def kept(why: str, cause: Note, leave: Step, removal: Step | None) -> Report:
    at: Note = (leave, "the reconcile ends in success, with no requeue")
    return Report(
        f"when {why}, the reconcile succeeds and keeps the finalizer; the object stays Terminating",
        "remove the finalizer on this branch too",
        at,
        [cause, at, *([(removal, "so this is never reached")] if removal else [])],
    )


def other_name(controller: Controller, obstacles: Obstacles) -> Iterator[Report]:
    for add, removal in mismatches(controller):
        steps = (step for step in obstacles.requests(Kind.REMOVAL) if step.event is removal)
        # Two controllers may each remove what the other adds. Another kind's name is a slip in any case.
        if any(map(controller.deletion.way, steps)) and (
            not is_removed_elsewhere(controller, add) or is_for_other_kind(controller, removal)
        ):
            added, removed = finalizers.name_of(add.detail), finalizers.name_of(removal.detail)
            yield Report(
                f'the finalizer "{added}" is added, but "{removed}" is removed; the object stays Terminating',
                "add and remove the same name",
                (where_named(controller, removal), f'removes "{removed}"'),
                [(where_named(controller, add), f'adds "{added}"')],
            )


def no_removal(controller: Controller, obstacles: Obstacles) -> Iterator[Report]:
    if add := next((add for add in unremoved(obstacles) if is_only_added(controller, add)), None):
        steps = [step for step in obstacles.requests(Kind.DELETE | Kind.CREATE) if controller.deletion.way(step)]
        cleanups = [] if any(step.kind == Kind.CREATE for step in steps) else steps  # a Job may finish the work
        name = finalizers.name_of(add.detail)
        added: Note = (where_named(controller, add), f'adds "{name}"')
        at: Note = (max(cleanups, key=Step.order), "no removal follows this cleanup") if cleanups else added
        yield Report(
            f'the finalizer "{name}" is added, and nothing removes it; the object stays Terminating',
            "remove the finalizer once the cleanup is done",
            at,
            dict.fromkeys([added, at]),
            tiers.when(left_to_others=not cleanups),
        )


SUMMARY = "The deletion path ends in success and leaves the finalizer in place."
RULE = Rule("finalizer-never-removed", "finalizer", "error", SUMMARY, check)
