"""Follows a read's timeout to the call at which the error is lost."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from reconlint.analysis.facts import Test
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.call_trees import callers, is_tail_call, logged_text, names_of
from reconlint.analysis.queries.layout import flows
from reconlint.analysis.queries.notfound.absence import is_operand, may_log
from reconlint.analysis.queries.notfound.handovers import Fate, fate_of_error, packs_into_result
from reconlint.analysis.scenario import DROP, Ending, Failure, Moment, Stop, Until, Watch
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.waiting import names_existence, says_absent, says_deliberate
from reconlint.frameworks.words import LOG_LEVELS, verb
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Op
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Instruction, Jump

CHANGES = Kind.CREATE | Kind.DELETE | Kind.WRITE | Kind.STATUS_WRITE
_MAKES_A_CLIENT = frozenset({"client", "factory", "session", "connection"})


class Loss(NamedTuple):
    """What has become of a read's timeout."""

    tested: Event | None = None  # an `except` found that the status is not 404
    claim: Event | None = None  # a log line says that the object is absent
    excused: bool = False  # a log line says that the failure is passed over on purpose
    logged: bool = False  # a Python log line has been given the error
    fork: Site | None = None  # the last branch that the failure decided before the deed, unless that is an `except`
    deed: Event | None = None  # the first change made because of it
    handed_on_by: Frame | None = None  # the last function to return or re-raise it
    is_far: bool = False  # a function that is no look-up has returned without it, so no later change answers it


def _step(mark: Loss, moment: Moment) -> Loss | Stop:
    event, site = moment.event, moment.event.site
    if mark.tested:
        return _step_in_except(mark, mark.tested.site, moment)
    if event.kind == Kind.TEST:
        if event.test == Test.NOT_FOUND:
            return mark._replace(tested=event) if not mark.deed and _may_vanish(site) else DROP
        return mark if mark.deed or _is_by_class(site) else mark._replace(fork=site)
    if event.kind == Kind.LEAVE:
        if not moment.uses:
            return Stop(mark) if mark.deed and _is_far_above(site.frame, mark.fork) else mark
        # Out of a function that also changes things, it is the failure of a larger job.
        return DROP if site.frame.holds & CHANGES else Loss(handed_on_by=site.frame)
    if event.kind == Kind.NOT_YET or moment.failed or (event.kind == Kind.STEP and moment.uses and _passes_on(site)):
        return DROP
    if not moment.follows or moment.deferred or mark.deed:
        return mark
    if event.kind == Kind.STEP:
        return _after_log(mark, moment) if may_log(site) and not mark.claim else mark
    if event.kind == Kind.WRITE and event.external:
        return mark
    records = event.kind & (Kind.STATUS_WRITE | Kind.WARNING) or (event.kind == Kind.WRITE and moment.uses)
    return DROP if records or mark.is_far else mark._replace(deed=event)


def _step_in_except(mark: Loss, test: Site, moment: Moment) -> Loss | Stop:
    """A status other than 404 vanishes if the `except` ends without doing anything about it."""
    event, site = moment.event, moment.event.site
    clause = _in_clause(test)
    if site.frame is clause.frame and not _in_same_except(site, clause):
        return Stop(mark)
    if site.frame is not clause.frame and all(it.frame is not site.frame for it in test.stack[len(clause.stack) :]):
        return DROP if moment.failed else mark
    if site.frame is not clause.frame and event.kind == Kind.LEAVE and not moment.uses:
        return mark
    is_asking = event.kind == Kind.STEP and is_operand(site) and type(_statement_at(site)) is Branch
    return mark if event.kind == Kind.TEST or is_asking else DROP


def runs_on(test: Event, ending: Ending) -> bool:
    """Whether the `except` that holds the test is left in the ordinary way, and not for an outer handler."""
    clause, end = _in_clause(test.site), ending.exit
    return end.frame is not clause.frame or end.index <= clause.index or flows(end.frame, clause.index, end.index)


def _statement_at(site: Site) -> Instruction:
    """The instruction that the site works out an operand for, or its own."""
    later = site.frame.code[site.index :]
    return next(it for it in later if not (type(it) is Call and it.results and not any(v.name for v in it.results)))


def _is_far_above(frame: Frame, fork: Site | None) -> bool:
    """Whether it is a caller's caller. If that returns without the error too, the deed stands."""
    return fork is not None and any(it.frame is frame for it in fork.stack[:-2])


def _after_log(mark: Loss, moment: Moment) -> Loss:
    log, site, frame = moment.event, moment.event.site, moment.event.site.frame
    # A helper that is given the error is walked, so only the lines that it writes on this path count.
    is_walked = moment.uses and site.is_readable and site.name.lower() not in LOG_LEVELS
    text = site.strings if is_walked else logged_text(site)
    if moment.uses and not is_walked and frame.function.source.language == "python":
        mark = mark._replace(logged=True)
    if mark.fork and frame is not mark.fork.frame and frame.holds & Kind.FALLIBLE:
        return mark  # a later step, which speaks of its own requests
    if says_absent(text):
        return mark._replace(claim=log, excused=False)
    return mark._replace(excused=True) if says_deliberate(text) else mark


_ON_THE_WAY = Kind.TEST | Kind.STEP | Kind.LEAVE | Kind.BACK | Kind.NOT_YET
_WATCHED = _ON_THE_WAY | CHANGES | Kind.FINALIZER_REMOVE | Kind.WARNING


def timeouts(controller: Controller) -> Iterator[tuple[Event, Ending]]:
    """Each read, with each way in which a failure other than NotFound can end unreported. The mark is a Loss."""
    reads = _fallible_reads(controller)
    called_from = callers(controller) if reads else {}

    @cache
    def may_lose(site: Site) -> bool:
        """Whether it is a look-up whose error is lost there, or at a look-up that calls it."""
        if not is_lookup(site):
            return False
        if (fate := fate_of_error(controller, site)) is not Fate.RETURNED:
            return fate is Fate.OTHER
        return not site.frame.holds & CHANGES and any(map(may_lose, called_from.get(site.frame, ())))

    def step(mark: Loss, moment: Moment) -> Loss | Stop:
        if moment.kind != Kind.BACK:
            return _step(mark, moment)
        site = moment.event.site
        if mark.handed_on_by in (site.targets or ()):
            return mark if may_lose(site) else DROP
        asker = mark.fork.frame if mark.fork else None
        is_over = asker and asker in (site.targets or ()) and asker.holds & Kind.READ and not answers_for_lookup(asker)
        return mark._replace(is_far=True) if is_over else mark

    watch = Watch(_WATCHED, step, start=Loss(), until=Until.SETTLED)
    for read in (it for it in reads if may_lose(it.site)):
        yield from ((read, it) for it in controller.suppose(read, Failure.OTHER, watch) if not it.returns_failure)


def route(read: Event, ending: Ending) -> list[Site]:
    """The read, and each call through which its outcome came back."""
    return [read.site, *(back.site for back in ending.steps(Kind.BACK))]


def lost_at(controller: Controller, read: Event, ending: Ending) -> Site:
    """The call whose error goes no further: the read, or a helper that holds it."""
    sites = route(read, ending)
    start = next((at + 1 for at, site in enumerate(sites) if site.frame is ending.mark.handed_on_by), 0)
    return next((site for site in sites[start:] if site.call.handler or not controller.python), sites[-1])


def is_lookup(call: Site) -> bool:
    """Whether the call's purpose is to fetch, so that its failure can be mistaken for absence."""
    if _is_direct(call):
        return True
    is_getter = verb(call.name) == "read" or _only_wraps(call)
    return is_getter and not call.holds & CHANGES and _MAKES_A_CLIENT.isdisjoint(call.words[-1:])


def answers_for_lookup(frame: Frame) -> bool:
    """Whether its name says that it gives the object, or whether there is one."""
    return any(verb(name) == "read" or names_existence(name) for name in names_of(frame))


def _is_direct(call: Site) -> bool:
    return any(it.kind & (Kind.READ | Kind.REMOTE) for it in call.events)


def _only_wraps(call: Site) -> bool:
    """Whether it makes just one request, and any helper in between returns that straight on."""
    inner = [site for frame in call.targets or () for site in frame.active if site.holds & Kind.FALLIBLE]
    return len(inner) == 1 and (_is_direct(inner[0]) or (is_tail_call(inner[0]) and _only_wraps(inner[0])))


def guard_of(controller: Controller, call: Site) -> Site:
    """The calls of one `try` block share their fault."""
    handler = call.call.handler
    return controller.binder.calls.site(call.frame, handler.index) if handler else call


def _fallible_reads(controller: Controller) -> list[Event]:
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
    return first is not None and calls.is_context(first)


def _is_external_read(controller: Controller, call: Event) -> bool:
    site = call.site
    if call.kind == Kind.REMOTE:
        return any(verb(it.frame.function.name) == "read" for it in site.stack[-2:])
    last = controller.binder.calls.result_type(site, -1)
    gives_error = len(site.call.results) > 1 and (not last or last.name == "error")
    return bool(site.args) and (controller.python or gives_error)


def _is_by_class(test: Site) -> bool:
    branch = test.frame.code[test.index]
    return isinstance(branch, Branch) and isinstance(branch.test, Op) and branch.test.op == "is"


def _may_vanish(test: Site) -> bool:
    """Whether a test for NotFound looks at the code of a caught exception, which is lost unless it is raised again."""
    is_python = test.frame.function.source.language == "python"
    return is_python and not _is_by_class(test) and _last_catch(_in_clause(test)) is not None


def _in_clause(test: Site) -> Site:
    """The test, or the call of a helper that holds it and gives no answer to be tested."""
    caller = test.frame.caller
    is_part = caller and _last_catch(test) is None and (not caller.call.results or is_tail_call(caller))
    return _in_clause(caller) if caller and is_part else test


def _last_catch(site: Site) -> int | None:
    code = site.frame.code
    return next((at for at in range(site.index, -1, -1) if type(code[at]) is Catch), None)


def _in_same_except(site: Site, test: Site) -> bool:
    """Whether a step belongs to the `except` clauses that hold the test."""
    code, catch = test.frame.code, _last_catch(test)
    assert catch is not None
    before = code[catch - 1]
    end = before.target.index if isinstance(before, Jump) and before.target.index > catch else len(code)
    return catch < site.index < end and code[site.index].anchor >= 0


def _passes_on(site: Site) -> bool:
    """Whether a call that is given the error reports it other than in a log, or takes it apart to classify it."""
    step = site.frame.code[site.index]
    if packs_into_result(site) or (type(step) is Assign and type(step.value) is Op and step.value.op == "append"):
        return True
    if not site.is_call or site.holds & CHANGES or site.meaning.effect is not Effect.UNKNOWN or may_log(site):
        return False
    named = [it for it in site.call.results if it.name]
    return not site.call.results or bool(named and site.args and not site.known and not site.instance)
