from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.facts import Link, Retry
from reconlint.analysis.frames import Event
from reconlint.analysis.queries.kinds import kind_of
from reconlint.analysis.queries.layout import flows
from reconlint.analysis.queries.notfound.absence import Handling, announces_retry, first_handlings
from reconlint.analysis.queries.notfound.registrations import misses_deletions, watches_own_host
from reconlint.analysis.queries.notfound.workers import Retries, keyed_read, retries_not_found
from reconlint.analysis.report import Note, Report, name_of, way_back
from reconlint.analysis.scenario import Ending, Failure, Stop, Until, Watch
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.rule import Rule

REQUEUES = (Retry.AFTER, Retry.NOW)
# A pass that goes on to other requests has work to come back for.
IDLE = Watch(Kind.FALLIBLE, lambda mark, moment: Stop(), until=Until.SETTLED)


def check(controller: Controller) -> Iterator[Report]:
    read = keyed_read(controller)
    if read and not read.meaning.absorbs and not controller.python:
        for found in retried(controller, read):
            is_incidental = is_optional(read) or follows_work(read) or watches_own_host(controller, read)
            yield found._replace(strict=found.strict or is_incidental or misses_deletions(controller))


def follows_work(read: Event) -> bool:
    """Whether every pass has created other objects by then, and so is hardly about this one."""
    earlier = ((site, it) for site in read.site.stack for it in site.frame.active if it.index < site.index)
    return any(it.holds & Kind.CREATE and it.frame.shape.dominates(it.index, site.index) for site, it in earlier)


def is_optional(read: Event) -> bool:
    """Whether work that follows the read can also be reached without it."""
    later = ((site, it) for site in read.site.stack for it in site.frame.active if it.index > site.index)
    return any(
        flows(it.frame, site.index, it.index) and not it.frame.shape.dominates(site.index, it.index)
        for site, it in later
    )


def retried(controller: Controller, read: Event) -> Iterator[Report]:
    endings = first_handlings(controller, read)
    if failing := [it for it in endings if it.returns_failure and is_retried(it)]:
        yield from as_errors(controller, read, failing, is_chosen=any(map(stops_retries, endings)))
        return
    # The error is dropped, but something else may ask for the retry.
    endings = controller.suppose(read, Failure.NOT_FOUND, IDLE)
    if all(map(is_retried, endings)):
        yield from as_errors(controller, read, endings, is_chosen=False)
    elif not controller.is_open and all(it.succeeds and it.retry in REQUEUES for it in endings):
        # An earlier read may end the timer, once its own object has gone too.
        strict = controller.events(Kind.READ)[0] is not read or announces_retry(controller, read)
        how = "ends in a `RequeueAfter`" if endings[0].retry is Retry.AFTER else "ends in a requeue"
        yield report(controller, read, endings[0], how, "reconciled on a timer for ever", strict)


def as_errors(controller: Controller, read: Event, endings: list[Ending], is_chosen: bool) -> Iterator[Report]:
    """`is_chosen`: other paths do drop the error, so this one may mean to return it."""
    endings = [it for it in endings if not (it.mark and it.mark.falls_through)]
    retries = retries_not_found(controller) if endings else Retries.NEVER
    for ending in endings if retries is not Retries.NEVER else ():
        strict = is_chosen or bool(ending.mark and ending.mark.unread)
        yield report(controller, read, ending, "is returned as an error", retries.cost, strict)


def is_retried(ending: Ending) -> bool:
    return ending.error is not None and ending.error.link in Link.ERRORS and not ending.is_terminal


def stops_retries(ending: Ending) -> bool:
    return ending.settled or ending.succeeds or ending.is_terminal


def report(controller: Controller, read: Event, ending: Ending, how: str, cost: str, strict: bool = False) -> Report:
    kind = kind_of(controller, read)
    trace: list[Note] = [(read, f"once the {kind} is deleted, {name_of(read.site)} gives NotFound")]
    if isinstance(ending.mark, Handling) and ending.mark.branch:
        trace.append((ending.mark.branch, "this recognises it"))
    label = "this asks for another pass" if ending.succeeds else "the error goes to the framework, which retries"
    return Report(
        f"NotFound for the {kind} being reconciled {how}; a deleted {kind} is {cost}",
        "when the error is NotFound, return with no error and no requeue",
        (ending.exit, label),
        [*trace, *way_back(ending)],
        strict=strict or ending.guessed,
        ending=ending,
        fault=read,
    )


RULE = Rule(
    "notfound-as-error",
    "notfound",
    "error",
    "NotFound for the object being reconciled is retried.",
    check,
    yields_to=("notfound-fallthrough",),
)
