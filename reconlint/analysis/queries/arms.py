"""The branches of its own function under which a site lies."""

from __future__ import annotations

from bisect import bisect_left
from functools import lru_cache

from reconlint.analysis.binding.error_variables import error_variables, is_error_type
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.queries.layout import reachable
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import NIL, Const, Op, Var
from reconlint.ir.instructions import Branch
from reconlint.ir.shape import Shape

_Fork = tuple[int, Branch, int, int]
_error_variables = lru_cache(maxsize=128)(error_variables)


def deciding(site: Site, start: int = 0) -> list[tuple[int, Branch, bool]]:
    """Each branch from `start` on at which only one answer leads to the site: its index, itself and that answer."""
    return _deciding(_branches(site.frame.shape), site, start)


def enclosing(site: Site) -> list[tuple[int, Branch, bool]]:
    """The deciding branches that every way to the site passes."""
    return [it for it in deciding(site) if site.frame.shape.dominates(it[0], site.index)]


@lru_cache(maxsize=256)
def errors_at(site: Site) -> list[Var]:
    """The errors in whose `if err != nil` a site lies."""
    frame, found = site.frame, []
    for at, branch, truth in _deciding(_nil_tests(frame.shape), site, 0):
        is_not_nil = isinstance(branch.test, Op) and branch.test.op == ("!=" if truth else "==")
        if is_not_nil and frame.shape.dominates(at, site.index) and (var := tested_error(frame, at)):
            found += [] if any(at < it < site.index for it in frame.shape.definitions.get(var, ())) else [var]
    return found


def failed_calls(site: Site) -> list[int]:
    """Where, in its own function, the errors at a site were made."""
    return [at for var in errors_at(site) for at in site.frame.shape.reaching(var, site.index) if at >= 0]


def can_skip(site: Site, start: int) -> bool:
    """Whether a branch from `start` on, on something other than an error, can lead past a site."""
    return any(not tested_error(site.frame, at) for at, _, _ in deciding(site, start))


def tested_error(frame: Frame, at: int) -> Var | None:
    """The error, if an instruction is a branch whose whole condition compares one with nil."""
    branch = frame.code[at]
    if not (isinstance(branch, Branch) and isinstance(branch.test, Op) and branch.test.op in ("==", "!=")):
        return None
    var, other = branch.test.args
    if not (isinstance(var, Var) and isinstance(other, Const) and other.value is None):
        return None
    if {branch.yes.index, branch.no.index} != {arm.index for arm in branch.arms}:
        return None
    made = frame.sites.get(frame.shape.reaching(var, at)[0])
    is_failure = made is not None and _gives_error(made) and made.call.results[-1] is var
    return var if is_failure or is_error_type(var.type) or var in _error_variables(frame.function) else None


def singles_out_error(frame: Frame, at: int) -> bool:
    """Whether a branch asks for one sort of error, as `errors.Is` does."""
    call = frame.sites.get(at - 1)
    return call is not None and call.meaning.effect in (Effect.MATCHES, Effect.TESTS_OTHER)


def _gives_error(site: Site) -> bool:
    """A request does, and so does a helper that makes one, unless it declares another last result."""
    declared = [it.function.results[-1].type for it in site.targets or () if it.function.results and not site.callback]
    return site.is_call and bool(site.holds & Kind.FALLIBLE) and all(not it or is_error_type(it) for it in declared)


def _deciding(forks: list[_Fork], site: Site, start: int) -> list[tuple[int, Branch, bool]]:
    between, bit = forks[bisect_left(forks, (start,)) : bisect_left(forks, (site.index,))], 1 << site.index
    return [(at, branch, bool(yes & bit)) for at, branch, yes, differ in between if differ & bit]


@lru_cache(maxsize=128)
def _nil_tests(shape: Shape) -> list[_Fork]:
    return [it for it in _branches(shape) if isinstance(test := it[1].test, Op) and NIL in test.args]


@lru_cache(maxsize=128)
def _branches(shape: Shape) -> list[_Fork]:
    """Each branch, with a bit for each instruction that "yes" leads to, and for each that only one answer does."""
    onward = reachable(shape)
    return [
        (at, it, onward[it.yes.index], onward[it.yes.index] ^ onward[it.no.index])
        for at, it in enumerate(shape.code)
        if type(it) is Branch
    ]
