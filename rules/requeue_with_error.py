from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.facts import Retry
from reconlint.analysis.queries.requeues import Pairing, pairings
from reconlint.analysis.report import Note, Report, place_of, way_back
from reconlint.analysis.roots import Framework
from reconlint.analysis.scenario import Ending
from reconlint.analysis.walking.controller import Controller
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    if controller.framework is not Framework.CONTROLLER_RUNTIME:
        return
    for pairing in pairings(controller):
        is_default = pairing.certain and pairing.retry is Retry.AFTER
        if not (is_default or (controller.strict and (pairing.certain or pairing.retry is Retry.AFTER))):
            continue
        endings = controller.suppose_returned(pairing.end, pairing.situation)
        is_default = is_default and not any(may_be_handled(pairing, it) for it in endings)
        for ending in endings:
            if ending.fails and keeps_result(pairing, ending):
                yield report(pairing, ending, strict=not is_default or ending.guessed or ending.singled)


def keeps_result(pairing: Pairing, ending: Ending) -> bool:
    return any(it and it.origin is pairing.asked for it in ending.results)


def may_be_handled(pairing: Pairing, ending: Ending) -> bool:
    """Whether a caller can take this error away, and not only some particular one, such as a conflict."""
    return not ending.fails and (keeps_result(pairing, ending) or (ending.succeeds and not ending.singled))


def report(pairing: Pairing, ending: Ending, strict: bool) -> Report:
    at = pairing.end.at
    verb = "is" if pairing.certain else "can be"
    if ending.is_terminal:
        message = f"a requeue {verb} returned beside a `TerminalError`; it is ignored, and nothing retries"
        remedy = "return the requeue with a nil error, or the `TerminalError` with an empty result"
    elif pairing.retry is Retry.AFTER:
        message = f"`RequeueAfter` {verb} returned beside an error; the delay is ignored, and the retry uses backoff"
        remedy = "return the error with an empty result, or log it and return the delay with a nil error"
    else:
        message = (
            "`Requeue` is returned beside an error; it is ignored, and controller-runtime logs a warning each time"
        )
        remedy = "return the error with an empty result"
    here: Note = (at, f"the error {verb} non-nil here")
    trace: list[Note] = [(pairing.asked, "this asks for another pass")] if pairing.asked.place != at.place else []
    if pairing.is_built_in:
        trace, here = [here], (pairing.asked, "this puts a delay beside it")
    callers = way_back(ending, "both come back here")
    trace += [here, *(it for it in callers if place_of(it[0]).region.line != ending.exit.place.region.line)]
    if ending.exit is not at:
        trace.append((ending.exit, "controller-runtime gets both, and heeds only the error"))
    # One result variable, or one helper, that every error return hands back is one mistake.
    fault = pairing.asked if pairing.is_built_in or pairing.asked.frame is at.frame else at
    return Report(message, remedy, here, trace, fault=fault, strict=strict, ending=ending)


RULE = Rule(
    "requeue-with-error",
    "retry",
    "warning",
    "A requeue delay is returned beside an error, so it is ignored.",
    check,
)
