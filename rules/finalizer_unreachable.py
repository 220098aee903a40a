from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.trail import Step
from reconlint.analysis.project_facts.finalizer_users import is_removed_elsewhere, may_be_held
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.tiers import Doubt
from reconlint.analysis.world import prerequisites, unset_status
from reconlint.analysis.world.detours import Question, Reason, detours
from reconlint.analysis.world.obstacles import Obstacle, Obstacles, in_loop
from reconlint.ir.events import Kind
from reconlint.rule import Rule

STUCK = "a deleting object never reaches its finalizer's removal, and stays Terminating"
TEST_FIRST = "test for deletion before this"
MOST_CONDITIONS = 6  # few deletions come to a call that lies behind more
SHORTCUTS = {
    Reason.NOT_RECORDED: (
        "if this field was never filled in",
        "when this field is empty, look the resource up by name or tag",
    ),
    Reason.NO_OWNER: ("without its owner", "let the deletion path do without the owner"),
    Reason.INVALID: ("if it fails this validation", TEST_FIRST),
    Reason.UP_TO_DATE: ("if its status takes this shortcut", TEST_FIRST),
}


def check(controller: Controller) -> Iterator[Report]:
    obstacles = controller.obstacles
    if not obstacles.scenarios():
        return
    reports = list(missing_objects(controller, obstacles))
    reports += refusals(controller, obstacles) if all(report.doubts for report in reports) else ()
    reports += list(missing_fields(obstacles)) or (empty_ids(obstacles) if controller.strict else ())
    reports += shortcuts(obstacles) if controller.strict else ()
    removals = controller.events(Kind.REMOVAL) if any(not report.doubts for report in reports) else ()
    doubts = tiers.when(
        may_not_be_deleting=not obstacles.is_surely_deleting,
        removed_elsewhere=any(is_removed_elsewhere(controller, removal) for removal in removals),
    )
    yield from (report._replace(doubts=[*report.doubts, *doubts]) for report in reports)


def missing_objects(controller: Controller, obstacles: Obstacles) -> Iterator[Report]:
    """Reads on the same side of the deletion test have one remedy, so they make one finding."""
    binder, groups = controller.binder, dict[tuple[bool, bool], Report]()

    def first_doubts(read: Step) -> list[Doubt]:
        assert read.event
        return tiers.when(
            may_absorb=read.event.meaning.guessed,
            credential=prerequisites.is_credential(obstacles, read),
        ) or tiers.when(may_last=not prerequisites.is_named_by_object(binder, read.event))

    def is_prerequisite(read: Step) -> bool:
        if not read.event or read.event.external or read.event.meaning.absorbs or obstacles.delete_of(read):
            return False
        is_own_kind = prerequisites.is_own_kind(binder, read.event)  # it may be the object, by a key that is lost
        return (controller.strict and not is_own_kind) or not first_doubts(read)

    for obstacle in obstacles.find(Cause.NOT_FOUND, Kind.READ | Kind.LIST, is_prerequisite):
        read, is_late = obstacle.trial.event, obstacle.is_for_deletion
        kind = controller.kind_of(read).removesuffix("List")
        doubts = first_doubts(obstacle.call) or path_doubts(obstacles, obstacle)
        # Nothing holds a parent that was never there, and the code waits for it with the finalizer already added.
        adds = (Step.of(add) for add in controller.events(Kind.FINALIZER_ADD) if controller.is_own(add.object))
        may_never_come = (
            obstacle.is_awaited and not is_late and any(add.order() < obstacle.call.order() for add in adds)
        )
        doubts = doubts or tiers.when(
            awaited=(is_late and in_loop(obstacle.call)) or (obstacle.is_set_apart and not obstacle.is_silent),
            may_last=prerequisites.outlasts(controller, read, obstacle.is_awaited)
            or (not may_never_come and (prerequisites.is_held(controller, read) or may_be_held(controller, read))),
        )
        remedy = f"{TEST_FIRST}, and let the deletion path do without the {kind}"
        if Doubt.CREDENTIAL in doubts:
            remedy = f"keep the {kind} with a finalizer until the cleanup is done"
        elif is_late:
            remedy = "when this is not found, do the cleanup that is still possible, and then remove the finalizer"
        found = report(obstacle, f"once the {kind} read here is gone", f"the {kind} may be gone by now", remedy, doubts)
        groups.setdefault((is_late, bool(doubts)), found)
    yield from groups.values()


def refusals(controller: Controller, obstacles: Obstacles) -> Iterator[Report]:
    def is_child(create: Step) -> bool:
        return bool(create.event and prerequisites.shares_namespace(controller.binder, create.event))

    is_guarded = any(
        step.event and controller.kind_of(step.event) == "Namespace" for step in obstacles.requests(Kind.READ)
    )
    if not is_guarded and (obstacle := next(obstacles.find(Cause.FAILED, Kind.CREATE, is_child), None)):
        doubts = path_doubts(obstacles, obstacle) + tiers.when(awaited=obstacle.is_for_deletion)
        remedy = "when the namespace refuses this, go on without it" if obstacle.is_for_deletion else TEST_FIRST
        cause = f"a terminating namespace refuses the {controller.kind_of(obstacle.trial.event)} created here"
        yield report(obstacle, f"once {cause}", "a terminating namespace refuses this", remedy, doubts)
    if controller.strict and (found := obstacles.preparation()):
        check, obstacle = found
        at: Note = (check, "this comes ahead of the deletion test")
        made = report(obstacle, f"while {name_of(check)} fails", "this fails", TEST_FIRST, [Doubt.MAY_NOT_OCCUR])
        yield made._replace(at=at, trace=[at, *list(made.trace)[-2:]])


def path_doubts(obstacles: Obstacles, obstacle: Obstacle) -> list[Doubt]:
    questions = [Question(obstacles.binder, choice) for choice in obstacle.conditions]
    is_ahead, driver = not obstacle.is_for_deletion, obstacles.simulator.driver
    is_shared = any(peer.function is driver.root.function for peer in driver.peers())  # it tells its causes apart
    return tiers.when(
        unread_test=obstacle.is_guessed,
        one_stage=is_shared or len(questions) > MOST_CONDITIONS or any(one.asks_stage(is_ahead) for one in questions),
        awaited=is_ahead and any(map(obstacles.is_for_deletion, obstacle.conditions)),
        conditional=any(one.is_deadline() for one in questions),
    )


def report(obstacle: Obstacle, cause: str, label: str, remedy: str, doubts: list[Doubt]) -> Report:
    at: Note = (obstacle.call, label)
    trace = [*((site, f"calls {name_of(site)}") for site in obstacle.call.callers[:3]), at]
    trace += [(step, "every reconcile ends here") for step in obstacle.leaves[-1:]]
    trace += never_reached(obstacle.removal)
    return Report(f"{cause}, {STUCK}", remedy, at, trace, doubts, obstacle.outcome, obstacle.call.site)


def shortcuts(obstacles: Obstacles) -> Iterator[Report]:
    for detour in detours(obstacles):
        is_late = detour.is_for_deletion
        may_be_late = detour.reason is Reason.NO_OWNER or (
            detour.reason is Reason.NOT_RECORDED and not detour.is_silent
        )
        if detour.reason in SHORTCUTS and (may_be_late or not is_late):
            cause, remedy = SHORTCUTS[detour.reason]
            at: Note = (detour.branch, "a deleting object can take this branch")
            trace = [at, (detour.leave, "every reconcile ends here"), *never_reached(detour.removal)]
            yield Report(f"{cause}, {STUCK}", remedy, at, trace, [Doubt.MAY_NOT_OCCUR], detour.outcome)


def empty_ids(obstacles: Obstacles) -> Iterator[Report]:
    for obstacle in obstacles.find(Cause.NOT_FOUND, Kind.DELETE, obstacles.deletion.is_destructive):
        if field := obstacle.unguarded_id:
            cause, remedy = f"if `{field}` was never filled in", SHORTCUTS[Reason.NOT_RECORDED][1]
            yield report(obstacle, cause, "an empty ID is refused on every try", remedy, [Doubt.MAY_ABSORB])


def missing_fields(obstacles: Obstacles) -> Iterator[Report]:
    if found := unset_status.crash(obstacles):
        site, key, removal = found
        at: Note = (site, "this crashes on every try")
        message = f"if `{key}` was never written, as after a failed create, {STUCK}"
        yield Report(
            message, f"when `{key}` is missing, look the resource up by name or tag", at, [at, *never_reached(removal)]
        )


def never_reached(removal: Step | None) -> list[Note]:
    return [(removal, "so this is never reached")] if removal else []


SUMMARY = "A deleting object cannot reach its finalizer's removal once a prerequisite is gone."
YIELDS_TO = ("notfound-blocks-cleanup", "notfound-as-unknown", "notfound-fallthrough", "notfound-continues")
RULE = Rule("finalizer-unreachable", "finalizer", "warning", SUMMARY, check, yields_to=YIELDS_TO)
