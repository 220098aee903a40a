"""Which calls may have their NotFound handled and still returned, and whether such a return is meant."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations

from reconlint.analysis.binding.error_variables import holds_error
from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.arms import can_skip, errors_at, is_in_error_arm, tested_error
from reconlint.analysis.queries.call_trees import returns_behind
from reconlint.analysis.queries.guards import enclosing
from reconlint.analysis.queries.layout import flows
from reconlint.analysis.queries.notfound.absence import ASKING, Handling, is_operand
from reconlint.analysis.queries.notfound.handovers import (
    Fate,
    fate_of_error,
    is_read_again,
    leads_to_test_for_not_found,
)
from reconlint.analysis.queries.notfound.plain_returns import plain_return
from reconlint.analysis.scenario import Ending, Failure
from reconlint.frameworks.words import says_not_found
from reconlint.ir.declarations import Function
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Global, Var
from reconlint.ir.instructions import Branch, Call, Return
from reconlint.ir.mentions import expressions_in

_MOST_WRAPPERS = 3  # between a call and the test of its error
_MOST_WRAPPED = 3  # requests in one of those
# Tests that give the error to no predicate: by its text, by a code or sentinel, and by its type.
_BY_TEXT_OR_CODE = re.compile(
    r'Error\(\s*\)[\s)]*,\s*"[^"]*(?:[Nn]ot ?[Ff]ound|404)'
    r'|(?:[=!]=|\.\(|case\s)\s*["*]?[\w.]*(?:NotFound|NoSuch|NotExist|404)'
)


def examined_calls(controller: Controller) -> list[Event]:
    """The requests whose error may meet a NotFound branch that goes on. Most are only handed up."""
    calls = [it for it in controller.events(ASKING) if not it.meaning.absorbs]
    calls += [it for it in controller.events(Kind.WRITE) if _may_fall_back_on_create(it.site)]
    if controller.python or not calls:
        return calls
    frames = (it for it in controller.frames if it.holds & (ASKING | Kind.WRITE))
    layer = {site for frame in frames for site in _examined(controller, frame)}
    sites = set(layer)
    for _ in range(_MOST_WRAPPERS):
        layer = {inner for site in layer for inner in _wrapped_by(site)}
        sites |= layer
    return [call for call in calls if call.site in sites]


def _may_fall_back_on_create(site: Site) -> bool:
    """Whether it is a write that a create follows, as in "update it, or else create it"."""
    is_write = site.holds & Kind.WRITE and site.frame.holds & Kind.CREATE and site.events
    return bool(is_write) and any(it.holds & Kind.CREATE and it.index > site.index for it in site.frame.active)


def _wrapped_by(site: Site) -> Iterator[Site]:
    """The requests of a small helper. NotFound from a larger job does not say which object is missing."""
    for frame in site.targets or () if site.entered else ():
        requests = [it for it in frame.active if it.holds & Kind.FALLIBLE]
        yield from requests if len(requests) <= _MOST_WRAPPED else ()


def _examined(controller: Controller, frame: Frame) -> Iterator[Site]:
    """The calls whose error goes to a predicate or a helper that knows NotFound."""
    for site in frame.active:
        if not (site.is_call and site.call.results and (site.holds & ASKING or _may_fall_back_on_create(site))):
            continue
        error = site.call.results[-1]
        if fate_of_error(controller, site) is Fate.RETURNED:
            continue
        if _asks_by_text_or_code(frame.function):
            yield site
            continue
        for at in range(site.index + 1, min(error.last + 1, len(frame.code))):
            call = frame.code[at]
            is_given = type(call) is Call and error in call.args and site.index in frame.shape.reaching(error, at)
            if is_given and _may_go_on_after(controller, controller.binder.calls.site(frame, at), error):
                yield site
                break


@lru_cache(maxsize=1024)
def _asks_by_text_or_code(function: Function) -> bool:
    return bool(_BY_TEXT_OR_CODE.search(function.text))


def _may_go_on_after(controller: Controller, test: Site, error: Var) -> bool:
    """Whether a call may recognise NotFound, short of `if IsNotFound(err) { return nil }`."""
    call, frame = test.call, test.frame
    if leads_to_test_for_not_found(controller, test) and not says_not_found(test.name):
        return True
    if call.args[0] is not error or (type(sentinel := call.args[-1]) is Global and not says_not_found(sentinel.name)):
        return False
    if test.meaning.effect in (Effect.TESTS_OTHER, Effect.TESTS_FINAL):
        return False
    branch = frame.code[test.index + 1]
    if type(branch) is not Branch:
        return bool(call.results and call.results[0].name and len(call.args) == 1)
    if not says_not_found(test.name) or branch.test not in call.results:
        return True
    after = frame.code[branch.yes.index]
    returns_no_variable = type(after) is Return and all(type(it) is not Var for it in after.values)
    return not returns_no_variable and is_read_again(error, frame, branch.yes.index)


def is_overwritten_by_cases(mark: Handling) -> bool:
    """Whether several cases of one choice each set the returned error anew. They are mostly all the cases there are."""
    assert mark.branch and mark.left
    test, leave = mark.branch.site, mark.left.site
    frame, start = leave.frame, test.index if test.frame is leave.frame else 0
    tested = (tested_error(frame, it.at) for it in enclosing(leave) if it.at > start)
    returned = (it for it in expressions_in(frame.code[leave.index]) if isinstance(it, Var) and holds_error(it))
    places = {at for var in (*tested, *returned) if var for at in frame.shape.reaching(var, leave.index) if at > start}
    around = set(enclosing(leave))
    cases = [(at, set(enclosing(Site(frame, at))) - around) for at in sorted(places)]
    return any(
        not flows(frame, one, other) and these.isdisjoint(those)
        for (one, these), (other, those) in combinations(cases, 2)
    )


def spares_some(controller: Controller, mark: Handling, endings: list[Ending]) -> bool:
    """Whether the branch only chooses, as `IsNotFound(err) && optional` does. It means to fail in the other cases."""
    spared = [it for it in endings if it.recognised and not it.mark.left]
    works = any(it.busy or it.deed for it in (mark, *(it.mark for it in spared)))
    ends = (it.exit for it in spared if mark.branch and it.exit.frame is mark.branch.site.frame)
    return bool(mark.chooses and spared and not works) and all(_only_returns(controller, it) for it in ends)


def _only_returns(controller: Controller, site: Site) -> bool:
    later = (controller.binder.calls.site(site.frame, at) for at in range(site.index, len(site.frame.code)))
    end = next(it for it in later if not (it.meaning.effect is Effect.OBSERVES or is_operand(it)))
    return type(site.frame.code[end.index]) is Return


def fails_for_own_reason(call: Event, ending: Ending) -> bool:
    """Whether a later check that has nothing to do with errors fails, and its own message only wraps the stale one."""
    mark: Handling = ending.mark
    assert mark.branch and mark.left
    test, leave = mark.branch.site, mark.left.site
    _, *below = returns = returns_behind(leave, ending.leaves)
    ends = (it.frame.code[it.index] for it in returns)
    is_reworded = all(type(it) is Return and it.values and not getattr(it.values[-1], "name", "") for it in ends)
    is_later = test.frame is leave.frame and (can_skip(leave, test.index + 1) or any(can_skip(it, 0) for it in below))
    callers = {it.frame for it in call.site.stack}
    top = next((it.frame for it in reversed(leave.stack) if it.frame in callers), None)
    return is_reworded and is_later and not (is_in_error_arm(leave, top) or any(map(errors_at, below)))


def keeps_error(mark: Handling) -> bool:
    """Whether nothing sets the tested variable anew between the test and the return."""
    assert mark.branch and mark.left
    test, leave = mark.branch.site, mark.left.site
    asked = expressions_in(test.frame.code[test.index - 1])
    errors = [it for it in asked if isinstance(it, Var) and it.name and holds_error(it)]
    places = [at for it in errors for at in test.frame.shape.definitions.get(it, ())]
    return test.frame is leave.frame and bool(errors) and not any(test.index < at < leave.index for at in places)


def offers_default(mark: Handling) -> bool:
    """Whether the branch's default is returned beside the error, so that a caller may take it and drop the error."""
    assert mark.left
    end = mark.left.site.frame.code[mark.left.site.index]
    is_beside = type(end) is Return and any(type(it) is Var for it in end.values[:-1])
    return is_beside and mark.deed is not None and mark.deed.kind == Kind.STEP


def forgets_named_error(mark: Handling) -> bool:
    """Whether the branch calmly notes the absence, and its bare `return` hands back the named error."""
    if not (mark.left and mark.outright and (mark.says_gone or mark.skips)):
        return False
    frame = mark.left.site.frame
    end = frame.code[mark.left.site.index]
    return type(end) is Return and end.values == frame.function.results


def is_let_through(controller: Controller, call: Event, mark: Handling) -> bool:
    """Whether a test does nothing but let NotFound join the way of success, whose return still carries the error."""
    assert mark.left
    leave = mark.left.site
    if controller.python or controller.is_open or not mark.is_idle or errors_at(leave) or not keeps_error(mark):
        return False
    other = plain_return(controller, call, Failure.OTHER)
    if not (other and other.carries_error and other.leave is not leave):
        return False
    return not any(_is_asked_for_absence(controller, it.frame.function) for it in call.site.stack[1:])


def _is_asked_for_absence(controller: Controller, function: Function) -> bool:
    """Whether some caller may test its error for NotFound."""
    binder = controller.binder
    calls = (it for user in binder.symbols.users(function) for it in binder.calls.made_by(binder.free_frame(user)))
    fates = ((it, fate_of_error(controller, it)) for it in calls if it.name == function.name)
    return any(
        fate is Fate.TESTED or (fate is Fate.OTHER and "NotFound" in it.frame.function.text) for it, fate in fates
    )
