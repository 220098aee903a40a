from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.world.emptiness import Use, empty_use, is_seen_before
from reconlint.analysis.world.gone import deleted_object
from reconlint.analysis.world.handling import handling
from reconlint.analysis.world.outcomes import Outcome, Trial
from reconlint.analysis.world.simulator import ANY_SEED
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    own = deleted_object(controller)
    others = controller.suspects(
        ANY_SEED,
        Cause.NOT_FOUND,
        calls=lambda step: step.event and step.kind == Kind.READ and not step.event.external,
        where=lambda outcome: outcome.reacted(Reaction.USED),
    )
    for trial in [*([own] if own else []), *[other for other in others if not own or other.event is not own.event]]:
        for outcome in trial.outcomes:
            if use := empty_use(controller.binder, trial, outcome):
                yield report(controller, trial, outcome, use, is_own=trial is own)


def report(controller: Controller, trial: Trial, outcome: Outcome, use: Use, is_own: bool) -> Report:
    trace: list[Note] = [(trial.call, "the object is missing, so this gives NotFound")]
    trace += [(handled.test, "NotFound is let through") for handled in [handling(outcome)] if handled]
    if use.source is not trial.call.site:
        trace.append((use.source, "the empty result comes back here"))
    at: Note = (use.step, "the object is still empty here")
    if use.step.event:
        is_written = controller.is_own(use.step.event.object) or not is_own
        cost = (
            "is written, which fails for want of a name"
            if is_written
            else f"decides what {name_of(use.step.site)} acts on"
        )
        message = f"after NotFound the reconcile goes on, and the empty object {cost}"
        remedy = "return when the object is not found; for a cleanup, fill in its name and namespace first"
    else:
        message = (
            f"when the object that {name_of(use.source)} reads is gone, the empty result is still used, which crashes"
        )
        remedy = "return, or supply a default, when the object is not found"
        # The test belongs in the function that made the call, and not in a helper that trusts its arguments.
        at = (
            (use.passed, "the empty result is passed on") if use.passed else (use.step, "the empty result is used here")
        )
        trace += [at, (use.step, "and is used here, which crashes")]
    doubts = tiers.when(
        may_be_guarded=use.is_guarded or outcome.reacted(Reaction.HANDED_ON),
        seen_before=is_seen_before(controller.binder, trial, outcome),
        other_object=use.step.event and not is_own,
    )
    fault = trial.call.site if use.step.event else use.source  # each caller of a helper can forget the test
    return Report(message, remedy, at, trace, [*doubts, *tiers.about_path(outcome)], outcome, fault)


SUMMARY = "After NotFound, the nil or empty result is used as if it had been read."
RULE = Rule("notfound-continues", "notfound", "error", SUMMARY, check, strict_only=True)
