from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.trail import Step
from reconlint.analysis.project_facts import absence
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.world import prerequisites
from reconlint.analysis.world.detours import answers_by_result
from reconlint.analysis.world.obstacles import Obstacle, Obstacles
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    obstacles = controller.obstacles

    def is_cleanup(step: Step) -> bool:
        if not step.event or step.event.meaning.absorbs or not controller.deletion.way(step):
            return False
        if step.kind == Kind.WRITE and prerequisites.was_read(step.event):
            return False  # the read is what meets its absence
        if step.event.external and step.kind == Kind.READ and answers_by_result(obstacles, step):
            return False
        return controller.deletion.is_cleanup(step) if step.kind == Kind.DELETE else bool(obstacles.delete_of(step))

    blamed: set[Frame] = set()
    for delete, made, outcome in absence.made_errors(obstacles):
        blamed.update((delete.frame, made.site.frame))
        doubts = tiers.when(may_not_be_deleting=not obstacles.is_surely_deleting)
        found = report(delete, [(made, "the client reports absence as an error")], [])
        yield found._replace(doubts=doubts, witness=outcome)
    for obstacle in obstacles.find(Cause.NOT_FOUND, Kind.DELETE | Kind.READ | Kind.WRITE, is_cleanup):
        if not obstacle.is_awaited and blamed.isdisjoint(site.frame for site in obstacle.call.stack[-2:]):
            found = judge(controller, obstacles, obstacle)
            if not (found.doubts and obstacle.unguarded_id):  # finalizer-unreachable knows the likelier cause
                yield found


def judge(controller: Controller, obstacles: Obstacles, obstacle: Obstacle) -> Report:
    call, event, outcome = obstacle.call, obstacle.trial.event, obstacle.outcome
    before: list[Note] = []
    if call.kind != Kind.DELETE and (delete := obstacles.delete_of(call)):
        before.append((delete, "an earlier try may have deleted it here"))
    sign = absence.expectation(controller, call) if event.external else None
    before += [(sign, "this expects the same client to report absence as an error")] if sign else []
    before += [(site, f"calls {name_of(site)}") for site in controller.deletion.way(call)[:-1][-5:][: 3 - len(before)]]
    after: list[Note] = [(step, "NotFound leaves like any other failure") for step in obstacle.leaves[:1]]
    after += [(obstacle.removal, "so this is never reached")] if obstacle.removal else []
    doubts = tiers.when(
        may_absorb=not sign if event.external else prerequisites.is_wrapper(event),
        may_not_be_deleting=not obstacles.is_surely_deleting,
        may_last=prerequisites.is_handed_out(controller.binder, call),
        unread_test=obstacle.is_guessed,
    )
    return report(call.site, before, after)._replace(doubts=doubts, witness=outcome)


def report(call: Site, before: list[Note], after: list[Note]) -> Report:
    at: Note = (call, "once the resource is gone, this gives NotFound on every try")
    return Report(
        f"NotFound from {name_of(call)} ends the reconcile before the finalizer is removed; "
        "if the resource is already gone, the object stays Terminating for ever",
        "treat NotFound as success here: what was to be deleted is gone",
        at,
        [*before, at, *after],
        fault=call,
    )


RULE = Rule(
    "notfound-blocks-cleanup",
    "notfound",
    "warning",
    "NotFound from a cleanup step keeps the finalizer in place for ever.",
    check,
    yields_to=("notfound-fallthrough", "finalizer-never-removed"),
    strict_only=True,
)
