"""The branches that decide whether an instruction runs."""

from __future__ import annotations

from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple

from reconlint.analysis.binding.error_variables import holds_error
from reconlint.analysis.frames import Frame, Place, Site
from reconlint.analysis.queries.layout import reachable
from reconlint.ir.expressions import Const, Expr, Op, Var
from reconlint.ir.instructions import Branch
from reconlint.ir.shape import Shape

# A branch, with a bit for each instruction that "yes" leads to, and for each that only one answer does.
_Fork = tuple[int, int, int]


class Guard(NamedTuple):
    frame: Frame
    at: int
    holds: bool  # the way that leads to the instruction

    @property
    def branch(self) -> Branch:
        branch = self.frame.code[self.at]
        assert isinstance(branch, Branch)
        return branch

    @property
    def test(self) -> Expr:
        return self.branch.test

    @property
    def opposite(self) -> Guard:
        return self._replace(holds=not self.holds)

    @property
    def place(self) -> Place:
        return Place(self.frame.function, self.frame.code[self.at].anchor)

    @property
    def is_success(self) -> bool:
        """Whether it asks no more than that an earlier call returned no error."""
        return _way_of_success(self.test) is self.holds


def guards(*sites: Site) -> list[Guard]:
    """For each site, the branches of its function of which only one way leads to it, also by way of an exception."""
    return list(dict.fromkeys(it for site in sites for it in _among(_forks(site.frame.shape, True), site, 0)))


def deciding(site: Site, start: int = 0) -> list[Guard]:
    """Its guards from `start` on, if nothing raises."""
    return _among(_forks(site.frame.shape, False), site, start)


def conditions(site: Site, start: int = 0) -> list[Guard]:
    """Its deciding branches, less the successes of earlier calls, of which a long function has very many."""
    others, failures = _forks_by_sort(site.frame.shape)
    found = [Guard(site.frame, at, holds) for at, holds in failures.get(site.index, ()) if at >= start]
    return sorted(found + _among(others, site, start), key=lambda it: it.at)


def enclosing(site: Site) -> list[Guard]:
    """The conditions that every way to the site passes."""
    return [it for it in conditions(site) if site.frame.shape.dominates(it.at, site.index)]


def _among(forks: list[_Fork], site: Site, start: int) -> list[Guard]:
    between, bit = forks[bisect_left(forks, (start,)) : bisect_left(forks, (site.index,))], 1 << site.index
    return [Guard(site.frame, at, bool(yes & bit)) for at, yes, only_one in between if only_one & bit]


@lru_cache(maxsize=256)
def _forks(shape: Shape, with_handlers: bool) -> list[_Fork]:
    after = reachable(shape, with_handlers)
    return [
        (at, after[it.yes.index], after[it.yes.index] ^ after[it.no.index])
        for at, it in enumerate(shape.code)
        if type(it) is Branch
    ]


@lru_cache(maxsize=256)
def _forks_by_sort(shape: Shape) -> tuple[list[_Fork], dict[int, list[tuple[int, bool]]]]:
    """The forks that test no error, and for each instruction the tests that lead there only on a failure."""
    others: list[_Fork] = []
    failures: dict[int, list[tuple[int, bool]]] = {}
    for at, yes, only_one in _forks(shape, False):
        branch = shape.code[at]
        assert type(branch) is Branch
        success = _way_of_success(branch.test)
        if success is None:
            others.append((at, yes, only_one))
            continue
        arm = only_one & (~yes if success else yes)
        while arm:
            last = arm.bit_length() - 1
            arm ^= 1 << last
            if last > at:
                failures.setdefault(last, []).append((at, not success))
    return others, failures


def _way_of_success(test: Expr) -> bool | None:
    """The answer which says that there is no error, if that is what the test asks."""
    match test:
        case Op(op="==" | "!=" as op, args=(Var() as var, Const(value=None))) if holds_error(var):
            return op == "=="
    return None
