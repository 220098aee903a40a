"""The branches that decide whether an instruction runs."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from reconlint.analysis.frames import Frame, Place, Site
from reconlint.analysis.queries.layout import reachable
from reconlint.ir.expressions import Const, Expr, Op, Var
from reconlint.ir.instructions import Branch, Call
from reconlint.ir.shape import Shape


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
    def other_way(self) -> int:
        return (self.branch.no if self.holds else self.branch.yes).index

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
    """For each site, the branches of its function of which only one way leads to it, short of going round a loop."""
    return list(dict.fromkeys(it for site in sites for it in _guards(site.frame, site.index)))


def _guards(frame: Frame, goal: int) -> list[Guard]:
    return [Guard(frame, at, bool(yes >> goal & 1)) for at, yes, no in _forks(frame.shape) if (yes ^ no) >> goal & 1]


@lru_cache(maxsize=128)
def _forks(shape: Shape) -> list[tuple[int, int, int]]:
    """Each branch, with what can follow on its two ways."""
    after = reachable(shape, with_handlers=True)
    return [
        (at, after[it.yes.index] if it.yes.index > at else 0, after[it.no.index] if it.no.index > at else 0)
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
