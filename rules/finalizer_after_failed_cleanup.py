from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.frames import Place, Site
from reconlint.analysis.queries.deletion.aftermath import Outcome, aftermath
from reconlint.analysis.queries.deletion.backstops import (
    is_checked_afterwards,
    is_kept_in_rebuilt_list,
    is_repeated_when_gone,
    is_side_step,
    keeps_another_finalizer,
    may_be_collected,
)
from reconlint.analysis.queries.deletion.cleanup import (
    Cleanup,
    cleanup_steps,
    fault_of,
    holds_finalizer,
    is_surely_deleting,
    may_not_be_external,
    releasing_steps,
)
from reconlint.analysis.queries.deletion.excuses import is_declared_optional, is_deliberate, is_patient
from reconlint.analysis.queries.deletion.habits import is_policy
from reconlint.analysis.queries.deletion.lost_errors import is_slip, where_lost
from reconlint.analysis.queries.deletion.refused import after_refusal
from reconlint.analysis.queries.handlers import gives_up
from reconlint.analysis.queries.layout import is_deferred
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.rule import Rule

COST = "what it should have deleted is left behind for good"


def check(controller: Controller) -> Iterator[Report]:
    if not (controller.strict or controller.frame.holds & Kind.DELETE) or not holds_finalizer(controller):
        return
    is_sure = is_surely_deleting(controller)
    for cleanup in cleanup_steps(controller) if is_sure or controller.strict else ():
        is_minor = (
            not is_sure or may_be_collected(controller, cleanup.call) or may_not_be_external(controller, cleanup.call)
        )
        if controller.strict or not is_minor:
            yield from judge(controller, cleanup, is_minor)
    for cleanup in releasing_steps(controller) if controller.strict else ():
        yield from judge(controller, cleanup, is_minor=True)


def judge(controller: Controller, cleanup: Cleanup, is_minor: bool) -> Iterator[Report]:
    outcomes = aftermath(controller, cleanup.call)
    if not (any(it.released for it in outcomes) or gives_up(controller)):
        refused = after_refusal(controller, cleanup.call)
        outcomes = refused if any(it.released for it in refused) else outcomes
    released = [it for it in outcomes if it.released]
    if released and released[0].mark.early and (released[0].mark.too_late or released[0].returns_error):
        yield removed_first(cleanup, released[0])
    elif released:
        worst = next((it for it in released if not is_deliberate(controller, it, outcomes)), None)
        is_kept = any(is_kept_in_rebuilt_list(controller, it) for it in cleanup.way)
        if not is_kept and not keeps_another_finalizer(controller, cleanup, worst or released[0], outcomes):
            strict = is_minor or worst is None or may_be_harmless(controller, cleanup, worst, outcomes)
            yield passed_over(controller, cleanup, worst or released[0], strict)
    elif (limit := gives_up(controller)) and (failing := next((it for it in outcomes if it.returns_error), None)):
        is_meant = is_patient(controller) or is_declared_optional(cleanup, cleanup.step)
        yield given_up(cleanup, failing, limit, is_minor or is_meant)


def may_be_harmless(controller: Controller, cleanup: Cleanup, outcome: Outcome, outcomes: list[Outcome]) -> bool:
    if is_checked_afterwards(controller, cleanup.call, outcomes):
        return True
    is_unconditional = all(it.mark.removal for it in outcomes)
    beside = beside_deferred_removal(cleanup, outcome) if is_unconditional else None
    lost = beside or where_lost(outcome.ending, outcome.mark.carried)
    if is_declared_optional(cleanup, where_given_up(cleanup, outcome) or lost, outcome.mark.carried):
        return True
    if is_repeated_when_gone(controller, cleanup.call, lost):
        return True
    if is_slip(lost, outcome.mark.carried):
        return False
    return is_side_step(controller, cleanup) or is_policy(controller, cleanup, lost)


def where_given_up(cleanup: Cleanup, outcome: Outcome) -> Site | None:
    """The call for whose failure a helper raises `PermanentError`. That passes the error on, but settles the matter."""
    carried = outcome.mark.carried
    frames = {it.frame for it in carried.site.stack} if carried and outcome.ending.is_terminal else set()
    return next((it for it in reversed(cleanup.way) if it.frame in frames), None)


def beside_deferred_removal(cleanup: Cleanup, outcome: Outcome) -> Site | None:
    """The call whose error is returned in vain, because its function has deferred the finalizer's removal."""
    removal = outcome.mark.removal
    if not (removal and outcome.returns_error):
        return None
    deferring = {it.frame for it in removal.site.stack if is_deferred(it)}
    return next((it for it in reversed(cleanup.way) if it.frame in deferring), None)


def passed_over(controller: Controller, cleanup: Cleanup, outcome: Outcome, strict: bool) -> Report:
    ending, removal = outcome.ending, outcome.mark.removal
    beside = beside_deferred_removal(cleanup, outcome)
    lost = beside or where_lost(ending, outcome.mark.carried)
    at = (
        lost,
        "if this fails, the deferred removal still runs" if beside else "if this fails, the error goes no further",
    )
    trace: list[Note] = [(site, f"calls {name_of(site)}") for site in cleanup.route[:-1]]
    trace += [(cleanup.call, "this fails"), at]
    remedy = "unless the resource is already gone, return the error, so that the finalizer stays until cleanup succeeds"
    if removal and outcome.mark.early:
        trace.append((removal, "the finalizer was removed here, and that is saved all the same"))
    elif removal:
        trace.append((removal, "the finalizer is removed all the same"))
    elif ending.is_terminal:
        trace.append((outcome.mark.left or ending.exit, "`PermanentError` ends the handler, and the finalizer goes"))
    else:
        handler = Place(controller.root.function, controller.root.function.anchor)
        trace.append((handler, "this handler then succeeds, so the framework removes the finalizer"))
    if beside:
        remedy = "do not defer the finalizer's removal; remove it once the cleanup has succeeded"
    elif controller.python:
        remedy = "unless the resource is already gone, re-raise (not as `PermanentError`), so that it is retried"
    message = f"the finalizer is removed even if {name_of(lost)} fails; {COST}"
    return Report(message, remedy, at, trace, strict=strict, ending=ending, fault=fault_of(cleanup.call))


def removed_first(cleanup: Cleanup, outcome: Outcome) -> Report:
    at: Note = (cleanup.step, "if this fails, nothing tries it again")
    return Report(
        f"the finalizer is removed before {name_of(cleanup.step)} runs; if that fails, {COST}",
        "remove the finalizer last, once the cleanup has succeeded",
        at,
        [(outcome.mark.removal or cleanup.step, "the finalizer is removed first"), at],
        strict=True,
        ending=outcome.ending,
        fault=fault_of(cleanup.call),
    )


def given_up(cleanup: Cleanup, outcome: Outcome, limit: tuple[Place, str], strict: bool) -> Report:
    place, keyword = limit
    return Report(
        f"with `{keyword}=`, kopf gives up and removes the finalizer although {name_of(cleanup.step)} fails; {COST}",
        f"remove `{keyword}=`, so that kopf keeps retrying, and treat a resource that is already gone as success",
        (place, "once kopf stops retrying, it lets the object go"),
        [(cleanup.step, "this cleanup step keeps failing")],
        strict=strict,
        ending=outcome.ending,
        fault=fault_of(cleanup.call),
    )


RULE = Rule(
    "finalizer-after-failed-cleanup",
    "finalizer",
    "error",
    "The finalizer is removed although a cleanup step failed.",
    check,
)
