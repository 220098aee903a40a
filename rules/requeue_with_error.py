from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.report import Note, Report
from reconlint.analysis.roots import Framework
from reconlint.analysis.world.outcomes import Outcome, Wake
from reconlint.analysis.world.requeues import IgnoredRequeue, ignored_requeues
from reconlint.analysis.world.simulator import ANY_SEED
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    if controller.root.framework is Framework.CONTROLLER_RUNTIME:
        for outcome in controller.outcomes(*ANY_SEED):
            for requeue in ignored_requeues(outcome) if outcome.error else ():
                yield report(outcome, requeue)


def report(outcome: Outcome, requeue: IgnoredRequeue) -> Report:
    if outcome.wake is Wake.NOTHING:
        message = "a requeue is returned beside a `TerminalError`; it is ignored, and nothing retries"
        remedy = "return the requeue with a nil error, or the `TerminalError` with an empty result"
    elif requeue.has_delay:
        message = "`RequeueAfter` is returned beside an error; the delay is ignored, and the retry uses backoff"
        remedy = "return the error with an empty result, or log it and return the delay with a nil error"
    else:
        message = (
            "`Requeue` is returned beside an error; it is ignored, and controller-runtime logs a warning each time"
        )
        remedy = "return the error with an empty result"
    at: Note = (requeue.leave, "the error is non-nil here")
    trace: list[Note] = [at, *[(step, "both are passed on here") for step in requeue.onward[:-1]]]
    trace += [(step, "controller-runtime gets both, and heeds only the error") for step in requeue.onward[-1:]]
    return Report(message, remedy, at, trace, witness=outcome, fault=requeue.leave.site)


RULE = Rule(
    "requeue-with-error",
    "retry",
    "warning",
    "A requeue delay is returned beside an error, so it is ignored.",
    check,
    strict_only=True,
)
