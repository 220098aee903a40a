"""Sees, without a walk, where a function only hands a call's outcome to its caller. Most errors go that way."""

from __future__ import annotations

from enum import Enum, auto
from functools import lru_cache

from reconlint.analysis.binding.error_variables import is_error_type
from reconlint.analysis.binding.hints import mentions
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.queries.call_trees import is_tail_call
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.declarations import Function
from reconlint.ir.events import Effect
from reconlint.ir.expressions import NIL, Const, Expr, Op, Var
from reconlint.ir.instructions import Branch, Call, Return
from reconlint.ir.mentions import expressions_in, with_parts
from reconlint.ir.shape import NEVER

_NAMES_ABSENCE = ("NotFound", "NoSuch", "NoRows", "404")
_KEEPS_ERROR = (Effect.NEW_ERROR, Effect.WRAPS, Effect.HIDES)
_KNOWS_NOT_FOUND = (Effect.TESTS_NOTFOUND, Effect.IGNORES_NOTFOUND)


class Fate(Enum):
    """What a function first does with the error of one of its calls."""

    RETURNED = auto()  # as it is or wrapped, and the call's other results are not touched
    TESTED = auto()  # for NotFound
    OTHER = auto()


def fate_of_error(controller: Controller, site: Site) -> Fate:
    known = _known_fates(controller)
    if site not in known:
        known[site] = _fate_of(controller, site)
    return known[site]


@lru_cache(maxsize=1)
def _known_fates(controller: Controller) -> dict[Site, Fate]:
    """Several rules ask about each call."""
    return {}


def _fate_of(controller: Controller, site: Site) -> Fate:
    if controller.python:
        return Fate.OTHER if site.call.handler else Fate.RETURNED
    if site.call.mode or not site.call.results:
        return Fate.OTHER
    *others, error = site.call.results
    return _fate_from(controller, site.frame, site.index + 1, error, others) or Fate.OTHER


def _fate_from(
    controller: Controller, frame: Frame, at: int, error: Var, others: list[Var], seen: tuple[Function, ...] = ()
) -> Fate | None:
    """None where the code gets too involved to tell."""
    code = frame.code
    errors: list[Expr] = [error]
    while True:
        step = code[at]
        if type(step) is Return:
            is_returned = step.values and step.values[-1] in errors and not _can_change_result(frame)
            is_used = _mention(others, *(it for it in step.values if it not in others))
            return Fate.RETURNED if is_returned and not is_used else Fate.OTHER
        if type(step) is Branch and (arm := _arm_for_error(step, error)) > at:
            at = arm
        elif type(step) is Call and error not in step.results and not _mention(others, step.callee, *step.args):
            if any(arg in errors for arg in step.args):
                user = controller.binder.calls.site(frame, at)
                if user.meaning.effect in _KNOWS_NOT_FOUND or leads_to_test_for_not_found(controller, user):
                    return Fate.OTHER if _drops_untested(controller, user, error, seen) else Fate.TESTED
                errors += step.results if user.meaning.effect in _KEEPS_ERROR else ()
            at += 1
        else:
            return None


def _drops_untested(controller: Controller, call: Site, error: Var, seen: tuple[Function, ...]) -> bool:
    """Whether the helper of a `return helper(err)` loses the error before it comes to its test for NotFound."""
    binder, helper = controller.binder, call.callees[0][0].function if call.is_readable else None
    if not helper or helper in seen or not is_tail_call(call):
        return False
    pairs = binder.pair_arguments(call, helper, binder.takes_receiver(helper, call.receiver))
    given = (param for param, arg in pairs if arg is error)
    frame = binder.free_frame(helper)
    return any(_fate_from(controller, frame, 0, it, [], (*seen, helper)) is Fate.OTHER for it in given)


def returns_timeout(controller: Controller, site: Site) -> bool:
    """Whether an error other than NotFound plainly comes to a return that gives an error."""
    at, code = site.index + 1, site.frame.code
    errors, denied = list(site.call.results[-1:]), set[Expr]()
    while errors:
        step = code[at]
        if type(step) is Return:
            return bool(step.values) and step.values[-1] != NIL
        if type(step) is Branch:
            arm = step.no.index if step.test in denied else max(_arm_for_error(step, it) for it in errors)
            if arm <= at:
                break
            at = arm
        elif type(step) is Call and not any(it in errors for it in step.results):
            name = getattr(step.callee, "name", "")
            if step.args[:1] == (errors[0],) and name == "IgnoreNotFound":
                errors += step.results
            elif step.args[:1] == (errors[0],) and name in ("IsNotFound", "IsNoMatchError"):
                denied.update(step.results)
            elif errors[0] in step.args:
                user = controller.binder.calls.site(site.frame, at)
                if is_tail_call(user) and leads_to_test_for_not_found(controller, user):
                    break  # the helper decides what is returned
            at += 1
        else:
            break
    return False


def is_read_again(error: Var, frame: Frame, start: int) -> bool:
    """Whether anything from an instruction on can see the value that a variable has there."""
    pending = [start]
    for at in pending if not error.captured else ():
        step = frame.code[at]
        if error in expressions_in(step):
            return True
        if at not in frame.shape.definitions.get(error, ()):
            pending += [it for it in frame.shape.onward(at) if it not in pending and frame.shape.is_live(error, it)]
    return error.captured or frame.shape.loop_around(start) is not None


def gives_up_results(test: Site) -> bool:
    """Whether it is the `if err != nil` after a call, and its arm returns without touching the call's other results."""
    code, shape = test.frame.code, test.frame.shape
    call, branch = code[test.index - 1], code[test.index]
    if type(call) is not Call or type(branch) is not Branch or not call.results:
        return False
    *others, error = call.results
    start, end = branch.yes.index, branch.no.index
    if _arm_for_error(branch, error) != start or start > end or shape.meeting(start, end) != NEVER:
        return False
    return not any(it in others for step in code[start:end] for it in expressions_in(step))


def packs_into_result(site: Site) -> bool:
    """Whether a call that is given the error makes the last result of a return, as in `return step.Failed(err)`."""
    after, slots = site.frame.code[site.index + 1], site.frame.function.results
    if not site.is_call or type(after) is not Return or not slots or after.values[-1:] != site.call.results:
        return False
    return bool(slots[-1].type and slots[-1].type.package)


def runs_test_for_not_found(site: Site) -> bool:
    """Whether the helper that it calls may tell NotFound from other errors."""
    return any(it.function and mentions(it.function, *_NAMES_ABSENCE) for it, _ in site.callees)


def leads_to_test_for_not_found(controller: Controller, site: Site) -> bool:
    """The same, or the helper passes the error that it is given to another that may."""
    binder, calls, seen = controller.binder, [site], set()
    for call in calls:
        if runs_test_for_not_found(call):
            return True
        for helper in (it.function for it, _ in call.callees if it.function and it.function not in seen):
            seen.add(helper)
            errors = [it for it in helper.params if is_error_type(it.type)]
            for at, step in enumerate(helper.body if errors else ()):
                if type(step) is Call and any(it in step.args for it in errors):
                    calls.append(binder.calls.site(binder.free_frame(helper), at))
    return False


def _arm_for_error(branch: Branch, error: Var) -> int:
    """Where `if err != nil` goes with an error; -1 for any other test."""
    test = branch.test
    if type(test) is Op and test.op in ("==", "!=") and test.args[0] is error and type(test.args[1]) is Const:
        return (branch.yes if test.op == "!=" else branch.no).index
    return -1


def _can_change_result(frame: Frame) -> bool:
    """Whether a deferred call can reach the error that is returned."""
    return bool(frame.shape.defers) and any(it.name for it in frame.function.results[-1:])


def _mention(variables: list[Var], *expressions: Expr) -> bool:
    return bool(variables) and any(it in variables for it in with_parts(*expressions))
