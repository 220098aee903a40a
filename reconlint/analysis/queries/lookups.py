"""Follows a read's timeout to where the error is lost, and sees what is done or left out because of it."""

from __future__ import annotations

from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.facts import Retry, Test
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.absence import is_operand
from reconlint.analysis.scenario import DROP, Ending, Failure, Moment, Stop, Until, Watch
from reconlint.frameworks.waiting import says_absent
from reconlint.frameworks.words import verb, words
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Compose, Const, Op
from reconlint.ir.instructions import Branch, Catch, Jump, Return

CHANGES = Kind.CREATE | Kind.DELETE | Kind.WRITE | Kind.STATUS_WRITE
_EXISTS = frozenset({"exists", "exist"})
_MAKES_A_CLIENT = frozenset({"client", "factory", "session", "connection"})


class Loss(NamedTuple):
    """What has become of a read's timeout."""

    tested: Event | None = None  # an `except` found that the status is not 404
    claim: Event | None = None  # a log line says that the object is absent
    deed: Event | None = None  # the first change made because of it
    handed_on_by: Frame | None = None  # the last function to return or re-raise it


def _step(mark: Loss, moment: Moment) -> Loss | Stop:
    event, site = moment.event, moment.event.site
    if mark.tested:
        if site.frame is not mark.tested.site.frame:
            return DROP if moment.failed else mark
        if not _in_same_except(site, mark.tested.site):
            return Stop(mark)
        return mark if event.kind == Kind.TEST or (event.kind == Kind.STEP and is_operand(site)) else DROP
    if event.kind == Kind.TEST:
        if event.test != Test.NOT_FOUND:
            return mark
        return mark._replace(tested=event) if _may_vanish(site) and not mark.deed else DROP
    if event.kind == Kind.LEAVE:
        if not moment.uses:
            return mark
        # Out of a function that also changes things, it is the failure of a larger job.
        return DROP if site.frame.holds & CHANGES else Loss(handed_on_by=site.frame)
    if event.kind == Kind.NOT_YET or moment.failed:
        return DROP
    if event.kind == Kind.STEP and moment.uses and _passes_on(site):
        return DROP
    if not moment.follows or moment.deferred or mark.deed:
        return mark
    if event.kind == Kind.STEP:
        claims = site.meaning.effect is Effect.OBSERVES and says_absent(site.strings)
        return mark._replace(claim=mark.claim or event) if claims else mark
    if event.kind == Kind.WRITE and event.external:
        return mark
    records = event.kind & (Kind.STATUS_WRITE | Kind.WARNING) or (event.kind == Kind.WRITE and moment.uses)
    return DROP if records else mark._replace(deed=event)


_WATCHED = Kind.TEST | Kind.STEP | Kind.LEAVE | Kind.NOT_YET | CHANGES | Kind.FINALIZER_REMOVE | Kind.WARNING
_UNTIL_SETTLED = Watch(until=Until.SETTLED)
_WATCH = Watch(_WATCHED, _step, start=Loss(), until=Until.SETTLED)


def timeouts(controller: Controller, read: Event) -> list[Ending]:
    """The ways in which a failure other than NotFound can end unreported. Each mark is a Loss."""
    return controller.suppose(read, Failure.OTHER, _WATCH)


def fallible_reads(controller: Controller) -> list[Event]:
    """The reads that can fail with something other than NotFound. Those from other services are for `--strict`."""
    found = controller.events(Kind.READ | Kind.REMOTE if controller.strict else Kind.READ)
    return [it for it in found if not (it.meaning.cached or it.meaning.absorbs) and _is_request(controller, it)]


def _is_request(controller: Controller, read: Event) -> bool:
    if read.external:
        return controller.strict and _is_external_read(controller, read)
    if controller.python or not read.meaning.guessed:
        return True
    calls = controller.binder.calls
    first = calls.subject(read.site, 0)  # a Go getter that takes no context only parses what it has
    return first is not None and calls.home(first)[0] == "context"


def _is_external_read(controller: Controller, call: Event) -> bool:
    site = call.site
    if call.kind == Kind.REMOTE:
        return any(verb(it.frame.function.name) == "read" for it in site.stack[-2:])
    last = controller.binder.calls.result_type(site, -1)
    gives_error = len(site.call.results) > 1 and (not last or last.name == "error")
    return bool(site.args) and (controller.python or gives_error)


def _may_vanish(test: Site) -> bool:
    """Whether a test for NotFound looks at the code of a caught exception, which is lost unless it is raised again."""
    code = test.frame.code
    branch = code[test.index]
    by_class = isinstance(branch, Branch) and isinstance(branch.test, Op) and branch.test.op == "is"
    return not by_class and any(isinstance(it, Catch) for it in code[: test.index])


def _passes_on(site: Site) -> bool:
    """Whether a call that is given the error reports it other than in a log, or takes it apart to classify it."""
    if not site.is_call or site.holds & CHANGES or site.meaning.effect is not Effect.UNKNOWN:
        return False
    named = [it for it in site.call.results if it.name]
    return not site.call.results or bool(named and site.args and not site.known and not site.instance)


def _in_same_except(site: Site, test: Site) -> bool:
    """Whether a step belongs to the `except` clauses that hold the test."""
    code = test.frame.code
    catch = next(at for at in range(test.index, -1, -1) if isinstance(code[at], Catch))
    before = code[catch - 1]
    end = before.target.index if isinstance(before, Jump) and before.target.index > catch else len(code)
    return catch < site.index < end and site.frame.code[site.index].anchor >= 0


def answers_nothing(read: Site, ending: Ending) -> Event | None:
    """The return by which `secretExists` or `getSecret` says "there is none"."""
    frame, name = read.frame, read.frame.function.name
    leave = next((it for it in ending.leaves if it.site.frame is frame), None)
    instruction = frame.code[leave.site.index] if leave else None
    if frame.holds & CHANGES or not isinstance(instruction, Return) or not instruction.values:
        return None
    if any(site.meaning.effect is Effect.TESTS_NOTFOUND for site in frame.sites.values()):
        return None
    answer = instruction.values[0]
    if not _EXISTS.isdisjoint(words(name)):
        return None if isinstance(answer, Const) and answer.value else leave
    is_none = all(isinstance(it, Const) and it.value is None for it in instruction.values)
    return leave if is_none and verb(name) == "read" and _is_getter(read) else None


def only_create_follows(call: Site, ending: Ending) -> bool:
    """Whether the missing object is next created, and no more than that. The server refuses a duplicate."""
    if deed := ending.mark.deed:
        return bool(deed.meaning.kind == Kind.CREATE)
    asker = next((it.site for it in ending.steps(Kind.BACK) if call.frame in (it.site.targets or ())), None)
    after = _next_change(asker) if asker else None
    return after is not None and after.meaning.kind == Kind.CREATE and not after.meaning.external


def _is_getter(read: Site) -> bool:
    """Whether its function gives back what it fetches, and makes no other request."""
    frame = read.frame
    if sum(bool(site.holds & Kind.FALLIBLE) for site in frame.active) > 1:
        return False
    if not read.call.handler:
        return len(frame.function.results) == 2
    return any(isinstance(it, Return) and it.values == read.call.results for it in frame.code[read.index :])


def _route(read: Event, ending: Ending) -> list[Site]:
    """The read, and each call through which its outcome came back."""
    return [read.site, *(back.site for back in ending.steps(Kind.BACK))]


def lost_at(controller: Controller, read: Event, ending: Ending) -> Site:
    """The call whose error goes no further: the read, or a helper that holds it."""
    sites = _route(read, ending)
    start = next((at + 1 for at, site in enumerate(sites) if site.frame is ending.mark.handed_on_by), 0)
    return next((site for site in sites[start:] if site.call.handler or not controller.python), sites[-1])


def is_lookup(call: Site, read: Event) -> bool:
    """Whether the call's purpose is to fetch, so that its failure can be mistaken for absence."""
    if call is read.site or call.holds & CHANGES:
        return call is read.site
    frames = [frame for frame in call.targets or () for site in frame.active if site.holds & Kind.FALLIBLE]
    is_wrapper = frames == [read.site.frame]
    return (is_wrapper or verb(call.name) == "read") and _MAKES_A_CLIENT.isdisjoint(call.words[-1:])


def guard_of(controller: Controller, call: Site) -> Site:
    """The calls of one `try` block share their fault."""
    handler = call.call.handler
    return controller.binder.calls.site(call.frame, handler.index) if handler else call


def assumes_absence(controller: Controller, call: Site, loss: Loss) -> bool:
    """Whether the deed stands in for the missing object, and is not some far-off effect of a failure."""
    assert loss.deed
    deed, frame = loss.deed, call.frame
    outer = next((site for site in deed.site.stack if site.frame is frame), None)
    head = frame.shape.loop_around(call.index)
    if head is not None and not (outer and outer.index <= frame.shape.loops[head]):
        return False  # one element's failure seldom decides what follows the loop
    name = frame.function.name
    if not outer and verb(name) != "read" and _EXISTS.isdisjoint(words(name)):
        return False
    if loss.claim or deed.kind == Kind.CREATE:
        return True
    replaces_other = deed.site.frame is frame and not controller.is_own(deed.object)
    return _only_looks(call) and (deed.kind != Kind.WRITE or replaces_other)


def succeeds_after(controller: Controller, site: Site, ending: Ending) -> bool:
    """Whether the site's function returns at once, telling its caller that all went well."""
    can_fail = controller.python or any(it.type and it.type.name == "error" for it in site.frame.function.results)
    return can_fail and any(leave.site.frame is site.frame for leave in ending.leaves)


def _only_looks(site: Site) -> bool:
    """Whether the call, and the rest of its `try` block, change nothing: a failure can then only be a look-up's."""
    handler = site.call.handler
    block = [it for it in site.frame.active if it.is_call and it.call.handler is handler] if handler else [site]
    return not any(it.holds & CHANGES for it in block)


def skipped_cleanup(controller: Controller, read: Event, ending: Ending) -> Site | None:
    """The delete that would have come next, had the read succeeded."""
    for site in _route(read, ending):
        if not is_lookup(site, read) or site.words[:1] == ("is",):
            return None
        after = _next_change(site)
        if after is None:
            continue
        is_ahead = ending.settled and ending.exit.frame is site.frame and ending.exit.index <= after.index
        if after.holds & (Kind.DELETE | Kind.CREATE) != Kind.DELETE or is_ahead:
            return None
        if any(after in passed for passed in ending.touched) or _is_best_effort(controller, site, after):
            return None
        is_same = any(it.object and read.object and it.object.original is read.object.original for it in after.events)
        is_cleanup = verb(site.frame.function.name) == "delete" or controller.on_deletion_path(after)
        return after if is_same or (is_cleanup and read is not controller.first_read) else None
    return None


def _next_change(site: Site) -> Site | None:
    return next((it for it in site.frame.active if it.index > site.index and it.holds & CHANGES), None)


def _is_best_effort(controller: Controller, read: Site, delete: Site) -> bool:
    """Whether its own failure is passed over too."""
    if controller.python:
        return delete.is_call and delete.call.handler is read.call.handler is not None
    endings = [it for event in delete.events for it in controller.suppose(event, Failure.OTHER, _UNTIL_SETTLED)]
    return all(it.name == "_" for it in delete.call.results) or (bool(endings) and all(map(is_forgotten, endings)))


def is_forgotten(ending: Ending) -> bool:
    """Whether nothing is left of the failure: no error, and no requeue from any return on the way."""
    for leave in ending.leaves:
        instruction = leave.site.frame.code[leave.site.index]
        for value in instruction.values if isinstance(instruction, Return) else ():
            if isinstance(value, Compose) and value.type and value.type.name == "Result" and value.entries:
                return False
    return ending.settled or (ending.succeeds and ending.retry is Retry.NONE)
