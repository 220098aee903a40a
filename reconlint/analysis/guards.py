"""The branches that decide whether an instruction runs."""

from __future__ import annotations

from typing import NamedTuple

from reconlint.analysis.frames import Frame, Place, Site
from reconlint.ir.expressions import Const, Expr, Op, Var
from reconlint.ir.instructions import Branch, Call, Raise


class Guard(NamedTuple):
    frame: Frame
    at: int
    holds: bool  # the way that leads to the instruction

    @property
    def test(self) -> Expr:
        branch = self.frame.code[self.at]
        assert isinstance(branch, Branch)
        return branch.test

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


def _guards(frame: Frame, at: int) -> list[Guard]:
    leads_there = {at}
    found = []
    for earlier in range(at - 1, -1, -1):
        instruction = frame.code[earlier]
        ways = frame.shape.onward(earlier)
        if isinstance(instruction, Call | Raise) and instruction.handler:
            ways = (*ways, instruction.handler.index)
        if not leads_there.isdisjoint(ways):
            if isinstance(instruction, Branch) and not leads_there.issuperset(ways):
                found.append(Guard(frame, earlier, instruction.yes.index in leads_there))
            leads_there.add(earlier)
    return found[::-1]


def _is_error(frame: Frame, var: Var) -> bool:
    if var.type:
        return var.type.name == "error"
    # Go's convention: the error is the last result.
    makers = (frame.code[at] for at in frame.shape.definitions.get(var, ()))
    is_go = frame.function.source.language == "go"
    return is_go and any(isinstance(it, Call) and it.results[-1] is var for it in makers)
