"""The branches that decide whether an instruction runs."""

from __future__ import annotations

from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple

from reconlint.analysis.frames import Frame, Place, Site
from reconlint.analysis.queries.layout import reachable
from reconlint.ir.expressions import Const, Expr, Op, Var
from reconlint.ir.instructions import Branch, Call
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
        match self.test:
            case Op(op="==" | "!=" as op, args=(Var() as var, Const(value=None))):
                return self.holds == (op == "==") and _is_error(self.frame, var)
        return False


def guards(*sites: Site) -> list[Guard]:
    """For each site, the branches of its function of which only one way leads to it, also by way of an exception."""
    return list(dict.fromkeys(it for site in sites for it in _among(_forks(site.frame.shape, True), site, 0)))


def deciding(site: Site, start: int = 0) -> list[Guard]:
    """Its guards from `start` on, if nothing raises."""
    return _among(_forks(site.frame.shape, False), site, start)


def enclosing(site: Site) -> list[Guard]:
    """The deciding branches that every way to the site passes."""
    return [it for it in deciding(site) if site.frame.shape.dominates(it.at, site.index)]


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


def _is_error(frame: Frame, var: Var) -> bool:
    if var.type:
        return var.type.name == "error"
    # Go's convention: the error is the last result.
    makers = (frame.code[at] for at in frame.shape.definitions.get(var, ()))
    is_go = frame.function.source.language == "go"
    return is_go and any(isinstance(it, Call) and it.results[-1] is var for it in makers)
