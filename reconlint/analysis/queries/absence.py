"""Follows NotFound to the branch that recognises it, and sees what that branch does about it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.facts import Test
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.scenario import DROP, Ending, Failure, Moment, Stop, Until, Watch
from reconlint.frameworks import kopf
from reconlint.frameworks.words import says_not_found, says_skipping
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Const, Expr, Global, Var
from reconlint.ir.instructions import Assign, Branch, Call, Jump, Return

RESOLVES = Kind.CREATE | Kind.DELETE | Kind.FINALIZER_REMOVE
_ASKING = Kind.READ | Kind.DELETE
_MOST_WRAPPERS = 3
_RECORDS = Kind.STATUS_CHANGE | Kind.STATUS_WRITE | Kind.WARNING


class Handling(NamedTuple):
    branch: Event | None = None  # the test that recognised NotFound
    deed: Event | None = None  # what made up for the absence: a create, a cleanup, a finalizer's removal or a default
    skips: Event | None = None  # a log line which says that there is nothing to do
    busy: bool = False  # the branch does anything else
    records: bool = False  # it tells the user, in status or an event
    left: Event | None = None  # the first return or raise of the error
    outright: bool = False  # that return is the branch's own, and not the one that other errors take

    @property
    def falls_through(self) -> bool:
        return bool(self.branch and self.left and not self.outright)


def _step(mark: Handling, moment: Moment) -> Handling | Stop:
    event, site = moment.event, moment.event.site
    if event.kind == Kind.TEST:
        if event.test != Test.NOT_FOUND or moment.failed or mark.deed:
            return mark
        is_new = (moment.in_not_found or _has_empty_arm(site)) and not (mark.branch and not mark.left)
        return Handling(event) if is_new else mark
    if not mark.branch:
        return mark
    if event.kind == Kind.LEAVE:
        return _leave(mark, mark.branch.site, moment)
    if mark.left or not moment.in_not_found or moment.deferred:
        return mark
    if moment.failed:
        return DROP
    if event.kind & RESOLVES or (event.kind == Kind.STEP and _supplies_default(event, mark.branch.site)):
        return mark if mark.deed and mark.deed.kind != Kind.STEP else mark._replace(deed=event)
    if event.kind & _RECORDS:
        return mark._replace(records=True, busy=True)
    if site.meaning.effect is Effect.OBSERVES and says_skipping(site.strings):
        return mark._replace(skips=mark.skips or event)
    return mark if is_operand(site) else mark._replace(busy=True)


def _leave(mark: Handling, branch: Site, moment: Moment) -> Handling | Stop:
    site = moment.event.site
    if mark.left and mark.left.site.frame is branch.frame:
        return mark
    if site.frame is not branch.frame:
        if moment.uses and moment.in_not_found:
            return DROP  # some of the branch's own work has failed
        return mark._replace(left=mark.left or moment.event) if moment.uses else mark
    if not moment.uses:  # a predicate's branch only answers; its caller's is the one that deals with NotFound
        return mark if mark.deed or not (site.frame.function.results or site.frame.holds & _ASKING) else Handling()
    outright = moment.in_not_found and site.frame.shape.dominates(branch.index, site.index)
    return mark._replace(left=moment.event, outright=outright)


_FAILING = Watch(Kind.TEST | Kind.STEP | Kind.LEAVE | RESOLVES | _RECORDS, _step, start=Handling(), until=Until.DROPPED)


def handlings(controller: Controller, call: Event) -> list[Ending]:
    """The ways in which NotFound from this call can end. Each mark is a Handling."""
    return controller.suppose(call, Failure.NOT_FOUND, _FAILING)


def examined_calls(controller: Controller) -> list[Event]:
    """The reads and deletes whose error may meet a NotFound branch that goes on. Most are only handed up."""
    calls = controller.events(Kind.READ | Kind.DELETE)
    if controller.python or not calls:
        return calls
    sites = {site for frame in controller.frames if frame.holds & _ASKING for site in _examined(frame)}
    layer = sites
    for _ in range(_MOST_WRAPPERS):
        layer = {inner for site in layer if site.entered for frame in site.targets or () for inner in frame.active}
        sites |= layer
    return [call for call in calls if call.site in sites]


def _examined(frame: Frame) -> Iterator[Site]:
    """The calls whose error goes to a predicate, short of `if IsNotFound(err) { return nil }`."""
    code = frame.code
    for helper in frame.active:
        if helper.is_readable and any(it.function and "NotFound" in it.function.text for it, _ in helper.callees):
            places = (at for arg in helper.args if type(arg) is Var for at in frame.shape.reaching(arg, helper.index))
            yield from (site for site in map(frame.sites.get, places) if site and site.holds & _ASKING)
    for at, call in enumerate(code):
        if type(call) is not Call or not call.args or type(error := call.args[0]) is not Var:
            continue
        if type(sentinel := call.args[-1]) is Global and not says_not_found(sentinel.name):
            continue
        branch = code[at + 1]
        if type(branch) is not Branch and not (call.results and call.results[0].name and len(call.args) == 1):
            continue
        if type(branch) is Branch and says_not_found(getattr(call.callee, "name", "")) and branch.test in call.results:
            after = code[branch.yes.index]
            is_spent = not (
                error.captured or error in frame.function.results or frame.shape.is_live(error, branch.yes.index)
            )
            if is_spent or (type(after) is Return and all(type(it) is not Var for it in after.values)):
                continue
        for place in frame.shape.reaching(error, at):
            if (site := frame.sites.get(place)) and site.holds & _ASKING:
                yield site


def noun(controller: Controller, call: Event) -> str:
    """The kind of object that a call is about, for use after "the"."""
    of = controller.values.type_of(call.object) if call.object else None
    is_kind = of and of.package and of.name[:1].isupper() and of.name not in ("Object", "Unstructured")
    return of.name if of and is_kind else "object"


def is_timed_retry(ending: Ending) -> bool:
    """Whether the error is the framework's own way to say "come back later"."""
    names = ending.error.const if ending.error else None
    return isinstance(names, tuple) and kopf.TEMPORARY in names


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
    source = next((it for it in reversed(site.frame.active) if it.index < branch.index), None)
    if not source or not source.is_call or not source.holds & Kind.READ:
        return False
    if isinstance(instruction, Assign) and not isinstance(instruction.target, Var):
        is_key = getattr(instruction.target, "name", "") in ("Name", "Namespace", "TypeMeta", "ObjectMeta")
        return not is_key and any(it.object is step.object is not None for it in source.events)
    results = source.call.results
    fetched = results[:1] if source.call.handler or len(results) > 1 else ()
    return targets[0] in fetched and isinstance(targets[0], Var) and targets[0].name not in ("", "_")
