from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.facts import Retry, Test
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.deletion.cleanup import fault_of
from reconlint.analysis.queries.deletion.lost_errors import asks_for_retry, is_left_unset, is_shadowed, where_lost
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.scenario import DROP, Ending, Failure, Moment, Stop, Until, Watch
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.rule import Rule

CHANGES = Kind.CREATE | Kind.WRITE | Kind.STATUS_WRITE | Kind.DELETE
PARTICULAR = (Test.SPECIFIC, Test.FINAL, Test.UNREADABLE)


def unless_handled(mark: Event | None, moment: Moment) -> Event | Stop | None:
    """Drops the paths that are for one particular error, pass it to someone else, or ask for a retry."""
    site = moment.event.site
    if moment.kind == Kind.TEST:
        return DROP if moment.event.test in PARTICULAR and not moment.failed else mark
    is_sent_away = moment.uses and site.words[:1] == ("send",)  # to whoever collects a worker's errors
    return DROP if is_sent_away or (moment.follows and asks_for_retry(site)) else mark


def last_carrier(carried: Event | None, moment: Moment) -> Event | Stop | None:
    """Remembers the last return that passed the error on."""
    if moment.kind == Kind.LEAVE:
        return moment.event if moment.uses else carried
    return unless_handled(carried, moment)


# Walks that keep no mark can share the rest of the pass, so the one that finds where the error is lost stops there.
TO_THE_END = Watch(Kind.STEP | Kind.TEST, unless_handled)
TO_THE_LOSS = Watch(Kind.LEAVE | Kind.STEP | Kind.TEST, last_carrier, until=Until.DROPPED)


def check(controller: Controller) -> Iterator[Report]:
    # kopf runs timers and daemons again whatever happens, and never retries an event handler.
    if controller.is_open or controller.root.handler in ("timer", "daemon", "event"):
        return
    judged: set[Site] = set()
    for call in controller.events(CHANGES):
        for loss in general_endings(controller, call, TO_THE_LOSS):
            lost = where_lost(loss, loss.mark)
            if lost in judged or not (loss.settled or loss.succeeds):
                continue
            judged.add(lost)
            endings = general_endings(controller, call, TO_THE_END) if loss.settled else [loss]
            if ending := next((it for it in endings if forgets(controller, it, lost)), None):
                yield report(controller, call, lost, ending)
                break


def forgets(controller: Controller, ending: Ending, lost: Site) -> bool:
    return ending.succeeds and (
        ending.retry is Retry.NONE or is_shadowed(lost) or is_left_unset(controller.values, lost)
    )


def general_endings(controller: Controller, call: Event, watch: Watch) -> list[Ending]:
    """Those that do not hang on which error it was."""
    return [it for it in controller.suppose(call, Failure.OTHER, watch) if not (it.singled or it.guessed)]


def report(controller: Controller, call: Event, lost: Site, ending: Ending) -> Report:
    shadowed = is_shadowed(lost)
    at: Note = (lost, "the error goes to an inner variable" if shadowed else "if this fails, the error goes no further")
    cost = "nothing tries it again" if ending.retry is Retry.NONE else "the retry waits for the periodic requeue"
    remedy = "let the exception propagate" if controller.python else "return the error, or ask for a requeue"
    return Report(
        f"the pass succeeds even if {name_of(lost)} fails; {cost}",
        "assign the error with `=`, so that it is the one returned" if shadowed else remedy,
        at,
        [(call, "this fails"), at, (ending.exit, "the pass ends without an error")],
        ending=ending,
        fault=fault_of(call),
    )


RULE = Rule(
    "error-swallowed",
    "retry",
    "warning",
    "A write or cleanup fails, and the pass succeeds with no retry.",
    check,
    strict_only=True,
    yields_to=("finalizer-after-failed-cleanup", "finalizer-after-partial-create"),
)
