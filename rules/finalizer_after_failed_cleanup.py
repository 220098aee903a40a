from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Place
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.trail import Step
from reconlint.analysis.project_facts.garbage_collection import may_be_collected
from reconlint.analysis.project_facts.kopf_registrations import giving_up_keyword, is_patient
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.tiers import Doubt
from reconlint.analysis.world.deletion import Cleanup
from reconlint.analysis.world.lost_failures import LostFailure, is_surely_deleting, waits_for_any_end
from reconlint.analysis.world.outcomes import Trial
from reconlint.ir.events import Kind
from reconlint.rule import Rule

COST = "what it should have deleted is left behind for good"
REMEDY = "unless the resource is already gone, pass the error on so that it is retried, and the finalizer stays"


def check(controller: Controller) -> Iterator[Report]:
    deletion = controller.deletion
    if not controller.finalizers.all:
        return
    has_delete = bool(controller.events(Kind.DELETE))

    def calls(step: Step) -> bool:
        """Where nothing is known to delete, whatever deletion asks of an external system may be its cleanup."""
        is_request = not has_delete and bool(step.event and step.event.external)
        if step.kind == Kind.DELETE:
            return deletion.is_cleanup(step)
        return is_request or deletion.is_release(step)

    cleanups = list(deletion.failures(Cause.FAILED, Kind.DELETE | Kind.WRITE | Kind.REMOTE, calls))
    deletes = [cleanup.trial for cleanup in cleanups if deletion.is_cleanup(cleanup.trial.call)]
    for cleanup in cleanups:
        trial = cleanup.trial
        losses = [LostFailure(controller, trial, outcome) for outcome in trial.outcomes if trial.releases(outcome)]
        if losses and not any(loss.is_put_back for loss in losses):
            reports = [judge(controller, cleanup, loss, doubt(controller, loss, deletes)) for loss in losses]
            yield min(reports, key=lambda report: len(report.doubts))
    for test, removal in waits_for_any_end(controller):
        at = (test, "this holds after a failure too")
        message = f"the finalizer is removed once the cleanup has ended, even if it failed; {COST}"
        trace = [at, (removal, "the finalizer is removed all the same")]
        yield Report(message, "remove the finalizer only after a success", at, trace, [Doubt.NOT_EXTERNAL])


def doubt(controller: Controller, loss: LostFailure, deletes: list[Trial]) -> list[Doubt]:
    call, outcome, deletion = loss.trial.call, loss.outcome, controller.deletion
    is_external = loss.trial.event.external
    doubts = [*tiers.about_intent(outcome, loss.site), *tiers.about_path(outcome)]
    return doubts + tiers.when(
        discarded=loss.is_hushed,
        conditional=loss.is_conditional or (outcome.gave_up and is_patient(controller.binder, controller.root)),
        whatever_happens=loss.is_released_finally,
        empties=any(map(loss.empties, deletes)),
        insisted_elsewhere=any(map(loss.is_forced_twin_of, deletes)),
        made_when_gone=loss.is_made_when_gone,
        out_of_sight=loss.is_out_of_sight,
        may_not_be_deleting=not is_surely_deleting(controller),
        falls_back=loss.is_tried_again,
        checked_afterwards=loss.is_checked_afterwards,
        not_external=not (deletion.is_destructive(call) if is_external else deletion.is_cleanup(call)),
        may_be_owned=may_be_collected([controller, *controller.peers()], call),
    )


def judge(controller: Controller, cleanup: Cleanup, loss: LostFailure, doubts: list[Doubt]) -> Report:
    call, outcome = cleanup.trial.call, loss.outcome
    trace: list[Note] = [(site, f"calls {name_of(site)}") for site in cleanup.way[:-1]]
    trace.append((call, "this fails"))
    remedy = REMEDY
    message = f"the finalizer is removed even if {name_of(loss.site)} fails; {COST}"
    at: Note = (loss.site, "if this fails, the error goes no further")
    if outcome.gave_up:
        limit = giving_up_keyword(controller.root)
        message = (
            f"with `{limit}=`, kopf gives up and removes the finalizer although {name_of(cleanup.step)} fails; {COST}"
        )
        remedy = f"remove `{limit}=`, so that kopf keeps retrying, and treat a resource that is already gone as success"
        at = (outcome.gave_up, "once kopf stops retrying, it lets the object go")
    elif loss.earlier_removal and not loss.is_saved_afterwards:
        message = f"the finalizer is removed before {name_of(cleanup.step)} runs; if that fails, {COST}"
        remedy = "remove the finalizer last, once the cleanup has succeeded"
        at = (cleanup.step, "if this fails, nothing tries it again")
        trace.insert(0, (loss.earlier_removal, "the finalizer is removed first"))
        doubts.append(Doubt.REMOVED_FIRST)
    elif loss.is_deferred and loss.removal:
        remedy = "do not defer the finalizer's removal; remove it once the cleanup has succeeded"
        at = (loss.site, "if this fails, the deferred removal still runs")
        trace += [at, (loss.removal, "the finalizer is removed all the same")]
    elif removal := loss.removal or loss.earlier_removal:
        trace += [at, (removal, "the finalizer is removed all the same")]
    elif outcome.error and loss.ends:
        trace += [at, (loss.ends, "this error is not retried, so the framework removes the finalizer")]
    else:
        handler = Place(controller.root.function, controller.root.function.anchor)
        trace += [at, (handler, "this handler then succeeds, so the framework removes the finalizer")]
    return Report(message, remedy, at, trace, doubts, outcome, cleanup.fault)


RULE = Rule(
    "finalizer-after-failed-cleanup",
    "finalizer",
    "error",
    "The finalizer is removed although a cleanup step failed.",
    check,
    strict_only=True,
)
