"""Follows NotFound to the branch that recognises it, and sees what that branch does about it."""

from __future__ import annotations

from typing import NamedTuple

from reconlint.analysis.binding.error_variables import is_error_type
from reconlint.analysis.facts import Test
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.arms import failed_calls
from reconlint.analysis.queries.buffers import always_precedes
from reconlint.analysis.queries.call_trees import continued_by, logged_text
from reconlint.analysis.queries.guards import deciding
from reconlint.analysis.queries.kinds import kind_words
from reconlint.analysis.scenario import DROP, Ending, Failure, Moment, Stop, Until, Watch
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks import kopf
from reconlint.frameworks.waiting import names_wrapping, says_absent, says_looks_again, says_nothing_to_do
from reconlint.frameworks.words import says_error
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Const, Expr, Var
from reconlint.ir.instructions import Assign, Branch, Call, Jump, Return

RESOLVES = Kind.CREATE | Kind.DELETE | Kind.FINALIZER_REMOVE
ASKING = Kind.READ | Kind.DELETE
_RECORDS = Kind.STATUS_CHANGE | Kind.STATUS_WRITE | Kind.WARNING


class Handling(NamedTuple):
    branch: Event | None = None  # the test that recognised NotFound
    deed: Event | None = None  # what made up for the absence: a create, a cleanup, a finalizer's removal or a default
    skips: Event | None = None  # a log line which says that there is nothing to do
    says_gone: bool = False  # a log line below the level of errors says that the object is absent
    logs: bool = False  # any other log line
    chooses: bool = False  # a further condition, such as a count of attempts, decides what becomes of it
    busy: bool = False  # the branch does anything else
    records: bool = False  # it tells the user, in status or an event
    left: Event | None = None  # the first return or raise of the error
    outright: bool = False  # that return is the branch's own, and not the one that other errors take
    unread: bool = False  # the error has been through a function that cannot be read, and may filter it
    bare: bool = False  # only other errors have an arm, as in `if !IsNotFound(err) { log }`
    heeded: bool | None = None  # a caller takes what is returned for a failure; False once one asks what it is

    @property
    def is_idle(self) -> bool:
        """Whether the branch is empty, or says that there is nothing to do."""
        return bool(self.skips) or not (self.busy or self.logs or self.chooses)

    @property
    def is_done(self) -> bool:
        """Whether the branch makes up for the absence, or says that there is no need."""
        return bool(self.deed or self.skips)

    @property
    def falls_through(self) -> bool:
        return bool(self.branch and self.left and not self.outright)


def _step(mark: Handling, moment: Moment) -> Handling | Stop:
    event, site = moment.event, moment.event.site
    if event.kind == Kind.TEST:
        return mark if moment.failed else _test(mark, moment)
    if mark.left and mark.is_done and event.kind == Kind.STEP and site.meaning.effect is Effect.IGNORES_NOTFOUND:
        return mark._replace(heeded=False)
    if event.kind == Kind.STEP and moment.uses and not mark.unread and _may_filter(site):
        mark = mark._replace(unread=True)
    if not mark.branch:
        return mark
    if event.kind == Kind.LEAVE:
        return _leave(mark, mark.branch.site, moment)
    if mark.left or not moment.in_not_found or moment.deferred:
        return mark
    if event.kind == Kind.BRANCH:
        return mark._replace(chooses=True)
    if moment.failed:
        return DROP
    if event.kind & RESOLVES or (event.kind == Kind.STEP and _supplies_default(event, mark.branch.site)):
        return mark if mark.deed and mark.deed.kind != Kind.STEP else mark._replace(deed=event)
    if event.kind & _RECORDS:
        return mark._replace(records=True, busy=True)
    text = logged_text(site) if may_log(site) else ""
    if says_nothing_to_do(text):
        return mark._replace(skips=mark.skips or event)
    if says_absent(text) and not says_error(site.name.removesuffix("f")):
        return mark._replace(says_gone=True, logs=True)
    if is_operand(site):
        return mark
    return mark._replace(logs=True) if site.meaning.effect is Effect.OBSERVES else mark._replace(busy=True)


def _test(mark: Handling, moment: Moment) -> Handling:
    event = moment.event
    if mark.left and mark.is_done and event.test:
        mark = mark._replace(heeded=event.test == Test.FAILED and mark.heeded is not False)
    if event.test != Test.NOT_FOUND or mark.deed or (mark.branch and not (mark.left or mark.bare)):
        return mark
    if moment.in_not_found or _has_empty_arm(event.site):
        return Handling(event, unread=mark.unread)
    return mark if mark.branch else Handling(event, unread=mark.unread, bare=True)


def _leave(mark: Handling, branch: Site, moment: Moment) -> Handling | Stop:
    site = moment.event.site
    if mark.left and mark.left.site.frame is branch.frame:
        return mark
    if site.frame is not branch.frame:
        if moment.uses and moment.in_not_found and site.frame.holds & Kind.FALLIBLE and not _hands_back(site):
            return DROP  # some of the branch's own work has failed
        return mark._replace(left=mark.left or moment.event) if moment.uses else mark
    if not moment.uses:  # a predicate's branch only answers; its caller's is the one that deals with NotFound
        is_asker = any(it.holds & ASKING for it in continued_by(site.frame))
        return mark if mark.deed or is_asker or _runs_off_its_end(site) else Handling()
    is_in_arm = moment.in_not_found or any(it.at == branch.index for it in deciding(site, branch.index))
    return mark._replace(left=moment.event, outright=is_in_arm and site.frame.shape.dominates(branch.index, site.index))


_WATCHED = Kind.TEST | Kind.BRANCH | Kind.STEP | Kind.LEAVE | RESOLVES | _RECORDS
_FAILING = Watch(_WATCHED, _step, start=Handling(), until=Until.DROPPED)


def handlings(controller: Controller, call: Event) -> list[Ending]:
    """The ways in which NotFound from this call can end. Each mark is a Handling."""
    return controller.suppose(call, Failure.NOT_FOUND, _FAILING)


def first_handlings(controller: Controller, read: Event) -> list[Ending]:
    """The same, less the later calls of a getter that holds the read. Their retry stops at its first call."""
    firsts = {it.frame: it for it in read.site.stack}

    def is_later(call: Site) -> bool:
        first = firsts.get(call.frame)
        return first is not None and first is not call and always_precedes(first, call)

    return [it for it in handlings(controller, read) if not any(is_later(back.site) for back in it.steps(Kind.BACK))]


def returns_other_errors(controller: Controller, call: Event) -> bool:
    """Whether any failure but NotFound is passed on. If none is, there is no general return to fall into."""
    return any(it.returns_failure for it in controller.suppose(call, Failure.OTHER))


def creates_if_absent(controller: Controller, read: Event) -> bool:
    """Whether the branch that recognises NotFound makes the object."""
    deeds = (it.mark.deed for it in handlings(controller, read) if it.mark.deed)
    wanted = kind_words(controller, read)
    return any(it.kind == Kind.CREATE and wanted <= kind_words(controller, it) for it in deeds)


def announces_retry(controller: Controller, read: Event) -> bool:
    """Whether a log line in the NotFound branch says that the pass will be repeated."""

    def step(mark: None, moment: Moment) -> Stop | None:
        return Stop() if moment.in_not_found and says_looks_again(logged_text(moment.event.site)) else None

    return any(it.stopped for it in controller.suppose(read, Failure.NOT_FOUND, Watch(Kind.STEP, step)))


def is_timed_retry(ending: Ending) -> bool:
    """Whether the error is the framework's own way to say "come back later"."""
    names = ending.error.const if ending.error else None
    return isinstance(names, tuple) and kopf.TEMPORARY in names


def _may_filter(site: Site) -> bool:
    """Whether an unreadable call's result is returned as the error, and its name does not promise one."""
    if not site.is_call or site.known or site.callees or site.meaning.effect is not Effect.UNKNOWN:
        return False
    after = site.frame.code[site.index + 1]
    is_returned = isinstance(after, Return) and bool(after.values) and after.values[-1] in site.call.results
    return is_returned and not names_wrapping(site.name)


def _hands_back(leave: Site) -> bool:
    """Whether a helper that is given an error returns at a point where none of its own calls has failed."""
    return any(is_error_type(it.type) for it in leave.frame.function.params) and not failed_calls(leave)


def _runs_off_its_end(leave: Site) -> bool:
    """Whether the function ends here with no answer, so that its caller cannot tell which way it went."""
    end = leave.frame.code[-1]
    is_silent = isinstance(end, Return) and all(isinstance(it, Const) and it.value is None for it in end.values)
    is_void = not leave.frame.function.results or leave.frame.function.source.language == "python"
    return leave.index == len(leave.frame.code) - 1 and is_silent and is_void


def _has_empty_arm(site: Site) -> bool:
    branch = site.frame.code[site.index]
    if not isinstance(branch, Branch):
        return False
    first, second = sorted(arm.index for arm in branch.arms)
    return first == second or (site.frame.shape.onward(first) == (second,) and type(site.frame.code[first]) is Jump)


def _targets(site: Site) -> tuple[Expr, ...]:
    instruction = site.frame.code[site.index]
    if isinstance(instruction, Assign):
        return (instruction.target,)
    return instruction.results if isinstance(instruction, Call) else ()


def may_log(site: Site) -> bool:
    """Whether it is a log call, or a helper that gives nothing back and makes no request."""
    return site.meaning.effect is Effect.OBSERVES or (site.is_readable and not (site.call.results or site.holds))


def is_operand(site: Site) -> bool:
    """It only works out part of a larger expression, such as a log line's argument."""
    targets = _targets(site)
    return bool(targets) and all(isinstance(it, Var) and not it.name for it in targets)


def _supplies_default(step: Event, branch: Site) -> bool:
    """Whether it gives a value to the variable that the failed call should have set."""
    site, targets = step.site, _targets(step.site)
    instruction = site.frame.code[site.index]
    if site.frame is not branch.frame or not targets:
        return False
    if isinstance(instruction, Assign) and isinstance(instruction.value, Const) and instruction.value.value is None:
        return False
    earlier = (it for at in reversed(branch.stack) for it in reversed(at.frame.active) if it.index < at.index)
    source = next(earlier, None)
    if not source or not source.is_call or not source.holds & Kind.READ:
        return False
    if isinstance(instruction, Assign) and not isinstance(instruction.target, Var):
        is_key = getattr(instruction.target, "name", "") in ("Name", "Namespace", "TypeMeta", "ObjectMeta")
        return not is_key and any(it.object is step.object is not None for it in source.events)
    results = source.call.results
    fetched = results[:1] if source.call.handler or len(results) > 1 else ()
    return targets[0] in fetched and isinstance(targets[0], Var) and targets[0].name not in ("", "_")
