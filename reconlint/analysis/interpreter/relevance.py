"""Which helpers are worth walking. Most code only builds and formats, and cannot reach anything that is tracked."""

from __future__ import annotations

from typing import Final

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.binding.error_variables import is_error_type
from reconlint.analysis.frames import Frame, Site
from reconlint.ir.declarations import Function
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Expr, Op, Type, Var
from reconlint.ir.instructions import Branch, Return

_SMALL: Final = 14  # calls and blocks: a getter, a predicate or a constructor
_TINY: Final = 7
_MOST_GUESSES: Final = 3
_IDLE: Final = Kind.OWNED | Kind.COPY
_STANDS_FOR_BODY: Final = Kind.FALLIBLE | Kind.FINALIZER | Kind.STATUS_CHANGE | Kind.WARNING


class Relevance:
    def __init__(self, binder: Binder) -> None:
        self.binder = binder
        self._telling: dict[Site, bool] = {}
        self._tested: dict[Function, set[Expr]] = {}
        self._step_lists: dict[tuple[Frame, int], Site | None] = {}

    def is_atomic(self, site: Site) -> bool:
        """Whether the binder's events say all that the call does."""
        return not site.is_readable or any(event.kind & _STANDS_FOR_BODY for event in site.events)

    def is_worth_entering(self, site: Site, given_tracked: bool, on_failure_branch: bool) -> bool:
        if site not in self._telling:
            self._telling[site] = self._is_telling(site)
        if self._telling[site]:
            return True
        if site.guessed and len(site.callees) > _MOST_GUESSES:
            return False
        return given_tracked or (on_failure_branch and self._is_small(site))

    def tested(self, function: Function) -> set[Expr]:
        """The variables whose truth a function tests or returns."""
        if function not in self._tested:
            tests = [step.test for step in function.body if isinstance(step, Branch)]
            results = [value for step in function.body if isinstance(step, Return) for value in step.values]
            operands = [test.args[0] for test in tests if isinstance(test, Op) and test.args]
            self._tested[function] = {expr for expr in (*tests, *results, *operands) if isinstance(expr, Var)}
        return self._tested[function]

    def step_list(self, frame: Frame, head: int) -> Site | None:
        """The call by which a loop runs a list of steps that is spelled out, one after the other."""
        if (frame, head) not in self._step_lists:
            test, end = frame.code[head], frame.shape.loops.get(head, head)
            is_for_each = isinstance(test, Branch) and isinstance(test.test, Op) and test.test.op == "more"
            sites = (site for site in frame.active if is_for_each and head < site.index < end)
            steps = (site for site in sites if len(site.targets or ()) > 1 and not site.guessed and not site.callback)
            found = next((site for site in steps if frame.shape.loop_around(site.index) == head), None)
            self._step_lists[frame, head] = found
        return self._step_lists[frame, head]

    def _is_telling(self, site: Site) -> bool:
        if site.entered and any(frame.holds & ~_IDLE or frame.decides for frame in site.targets or ()):
            return True
        if any(callee.frame and callee.function and callee.function.outer for callee, _ in site.callees):
            return self._shares_variables(site)
        if (site.guessed and len(site.callees) > 1) or not self._is_small(site):
            return False
        last = self.binder.calls.result_type(site, -1)
        if last and len(site.call.results) == 1 and (is_error_type(last) or last.name.endswith("Result")):
            return True
        is_accessor = site.call.results or (site.words[:1] == ("set",) and self._is_small(site, _TINY))
        return (
            bool(is_accessor)
            and not _is_collection(last)
            and any(map(self.binder.ownership.carries, self.binder.values.operands(site)))
        )

    def _shares_variables(self, site: Site) -> bool:
        """Whether a closure may change what its maker returns."""
        return site.call.mode == "defer" or self._is_small(site)

    def _is_small(self, site: Site, limit: int = _SMALL) -> bool:
        function = site.callees[0][0].function
        return function is not None and self.binder.program.size(function) < limit


def _is_collection(of: Type | None) -> bool:
    return of is not None and of.name in ("[]", "map")
