from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.kinds import kind_of
from reconlint.analysis.queries.notfound import lookups, misreadings
from reconlint.analysis.queries.notfound.absence import creates_if_absent, is_timed_retry
from reconlint.analysis.queries.notfound.skipped_deletes import (
    deletes_same,
    goes_on_to_removal,
    is_teardown,
    passes_check,
    releases_same,
    skipped_cleanup,
)
from reconlint.analysis.queries.notfound.waits import deletion_waits, is_tried_again
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.scenario import Ending
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import RESULT, Kind
from reconlint.rule import Rule

DEEDS = {
    Kind.DELETE: "something is deleted",
    Kind.FINALIZER_REMOVE: "the finalizer is removed",
    Kind.WRITE: "something is overwritten",
    Kind.CREATE: "it is created afresh",
}


class Harm(NamedTuple):
    cost: str  # of a timeout
    note: Note
    strict: bool = False


def check(controller: Controller) -> Iterator[Report]:
    for read, ending in lookups.timeouts(controller):
        call = lookups.lost_at(controller, read, ending)
        if lookups.is_lookup(call) and (found := harm(controller, read, call, ending)):
            yield report(controller, read, call, ending, found)
    for read in controller.events(Kind.READ):
        if not (read.external or read.meaning.cached) and (test := misreadings.inverted_test(controller, read)):
            yield report_inverted(controller, read, test)


def harm(controller: Controller, read: Event, call: Site, ending: Ending) -> Harm | None:
    loss: lookups.Loss = ending.mark
    if loss.tested:
        if ending.singled or ending.fails or read.external or is_tried_again(call):
            return None
        if not lookups.runs_on(loss.tested, ending) or misreadings.is_dealt_with_below(call, ending):
            return None
        note = (loss.tested, "only 404 is dealt with; nothing re-raises")
        is_plain = misreadings.leaves_unbound(call) or misreadings.crashes(controller, read)
        is_plain = is_plain or (not controller.is_open and creates_if_absent(controller, read))
        strict = loss.logged or runs_again(controller) or not is_plain
        return Harm("the code carries on", note, strict)
    if loss.deed:
        return harm_of_deed(controller, read, call, ending, loss.deed)
    if answer := misreadings.answers_nothing(call, ending):
        is_once = controller.python and not (controller.is_open or runs_again(controller))
        is_last = (is_once or controller.on_deletion_path(call)) and not is_tried_again(call)
        is_final = is_last and misreadings.is_forgotten(ending)
        note = (answer, "this answers for every error")
        return None if is_timed_retry(ending) else Harm("the answer is that there is none", note, not is_final)
    is_silent = misreadings.is_forgotten(ending) or goes_on_to_removal(controller, read, ending)
    return harm_of_silence(controller, read, call, ending) if is_silent else None


def harm_of_deed(controller: Controller, read: Event, call: Site, ending: Ending, deed: Event) -> Harm | None:
    loss: lookups.Loss = ending.mark
    if ending.fails or not misreadings.assumes_absence(controller, call, loss):
        return None
    if misreadings.looks_again(controller, read, call, deed):
        return None
    is_shown = loss.claim or read is controller.first_read
    strict = not is_shown or deed.kind not in (Kind.DELETE, Kind.FINALIZER_REMOVE)
    return Harm(DEEDS[deed.kind], (deed, "this runs as if it did not exist"), strict)


def harm_of_silence(controller: Controller, read: Event, call: Site, ending: Ending) -> Harm | None:
    claim, is_first = ending.mark.claim, read is controller.first_read
    for wait in deletion_waits(controller):
        if wait.call is read and wait.is_ended_by(ending):
            return Harm("the wait ends", (wait.at, "this ends as if it had been deleted"))
    if is_tried_again(call) or misreadings.is_told_apart(call):
        return None
    if skipped := skipped_cleanup(controller, read, ending):
        is_of_same = deletes_same(controller, skipped, read) or releases_same(skipped, read)
        is_final = is_of_same and is_teardown(controller, skipped)
        is_cached = not (controller.python or controller.is_open or is_first) and controller.is_own(read.object)
        strict = is_cached or not (claim or is_final) or misreadings.comes_back(controller, read)
        return Harm("the cleanup is skipped", (skipped, "this is skipped, and nothing retries"), strict)
    if claim and misreadings.succeeds_after(controller, claim.site, ending):
        is_live = read.site.name == "Get" and read.meaning.subject == RESULT  # a typed or dynamic client
        is_cached = not (controller.python or controller.is_open or is_first or is_live)
        note = (claim, "this says that it is absent, and success is returned")
        strict = is_cached or runs_again(controller) or misreadings.is_chosen(controller, read, call)
        return Harm("the work is skipped", note, strict or misreadings.comes_back(controller, read))
    if is_first and misreadings.ends_pass(read, ending):
        strict = misreadings.falls_back(controller, ending.mark, ending)
        return Harm("the pass ends with no retry", (ending.exit, "this returns success"), strict)
    if removal := passes_check(controller, call, ending):
        return Harm("a check ahead of the finalizer passes", (removal, "so this is not held back"), strict=True)
    return None


def runs_again(controller: Controller) -> bool:
    return controller.root.handler in ("timer", "daemon")


def report(controller: Controller, read: Event, call: Site, ending: Ending, harm: Harm) -> Report:
    loss: lookups.Loss = ending.mark
    start = (read, f"this can fail while the {kind_of(controller, read)} exists")
    at = start if call is read.site else (call, "the error comes back here, and goes no further")
    fault = "every status but 404 from {} is dropped" if loss.tested else "any failure of {} is taken for NotFound"
    is_meant = loss.excused or misreadings.is_said_to_be_meant(call, ending)
    return Report(
        f"{fault.format(name_of(call))}; on a timeout {harm.cost}",
        "re-raise unless the status is 404" if controller.python else "test for NotFound, and return other errors",
        at,
        [start, at, harm.note],
        strict=harm.strict or is_meant or read.external or ending.guessed or ending.singled,
        ending=ending,
        fault=lookups.guard_of(controller, call),
    )


def report_inverted(controller: Controller, read: Event, test: Site) -> Report:
    at = (test, "this returns NotFound, and success for every other error")
    return Report(
        f"the test for NotFound from {name_of(read.site)} is the wrong way round; on a timeout the work is skipped",
        "return success for NotFound, and return other errors",
        at,
        [(read, f"this can fail while the {kind_of(controller, read)} exists"), at],
        fault=read.site,
    )


RULE = Rule(
    "error-as-notfound",
    "notfound",
    "error",
    "Any failure of a read is taken to mean that the object does not exist.",
    check,
    yields_to=("finalizer-after-failed-cleanup",),
)
