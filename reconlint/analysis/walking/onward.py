"""Walks on from one instruction, with no failure supposed, through each caller to the root's return."""

from __future__ import annotations

from collections.abc import Hashable

from reconlint.analysis.facts import SOMETHING
from reconlint.analysis.frames import Site
from reconlint.analysis.scenario import Ending
from reconlint.analysis.walking.supposition import Supposition
from reconlint.ir.expressions import Var
from reconlint.ir.instructions import Assign, Call


class Onward(Supposition):
    def after(self, site: Site, mark: Hashable, errors: list[Var]) -> list[Ending]:
        """`errors` are not nil at the site. The survey does not know that in a helper which it took whole."""
        state, run = self._before(site), self._start(site)
        state.mark = mark
        for var in errors:
            state.set(var, SOMETHING)
        run.push(_run_up(site), state)
        return [Ending(it.end, self.walk.judge.python, it.touched, it.trail) for it in self._rests(run, site.index)]


def _run_up(site: Site) -> int:
    """Where the plain instructions that lead straight to a site begin. They may set the flag that tells of it."""
    frame, at = site.frame, site.index
    while at and at not in frame.shape.joins and isinstance(frame.code[at - 1], Assign | Call):
        earlier = frame.sites.get(at - 1)
        if earlier and (earlier.holds or earlier.entered or (earlier.is_call and earlier.call.handler)):
            break
        at -= 1
    return at
