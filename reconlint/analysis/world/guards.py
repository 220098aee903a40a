"""The tests that decide whether a reconcile makes some call or change, or succeeds without it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final, TypeAlias

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.interpreter import trail
from reconlint.analysis.interpreter.trail import Did, Node, Step
from reconlint.analysis.world.cells import Path
from reconlint.analysis.world.fields import Field
from reconlint.analysis.world.outcomes import Outcome
from reconlint.frameworks.words import says_error
from reconlint.ir.expressions import Var
from reconlint.ir.instructions import Branch

Choices: TypeAlias = dict[tuple[Frame, int, bool], Node]  # by the branch and the way taken

_GIVEN: Final = ("spec", "name", "namespace")


class Guards:
    def __init__(self, outcomes: Iterable[Outcome]) -> None:
        self.outcomes = [outcome for outcome in outcomes if not outcome.fault]
        self._of: dict[Site, list[Step]] = {}
        self._open_ways: Choices | None = None

    def of(self, step: Step) -> list[Step]:
        """The choices that all paths to a step's site make the same way. One whose other way only fails is a check."""
        if step.site not in self._of:
            alike = (
                (one, other) for one in self.outcomes for other in one.events(step.kind) if other.site is step.site
            )
            taken = _choices(node for one, other in alike for node in trail.just_before(one.state.trail, other))
            others = (((frame, at, not way), node) for (frame, at, way), node in taken.items())
            open_ways = self._to_success()
            self._of[step.site] = [
                Step((), node) for other, node in others if other not in taken and other in open_ways
            ]
        return self._of[step.site]

    def enclose(self, step: Step) -> bool:
        """Whether a step lies inside `if changed { ... }`: under a flag, or a choice that is not the user's."""
        for site in step.stack:
            for at, test in enumerate(site.frame.code[: site.index]):
                if isinstance(test, Branch) and test.arms[0].index <= site.index < test.arms[1].index:
                    is_flag = isinstance(test.test, Var) and test.test.name and not says_error(test.test.name)
                    ways = (self._to_success().get((site.frame, at, way)) for way in (True, False))
                    if is_flag or any(node and not is_up_to_user(Step((), node)) for node in ways):
                        return True
        return False

    def _to_success(self) -> Choices:
        if self._open_ways is None:
            self._open_ways = _choices(outcome.state.trail for outcome in self.outcomes if outcome.succeeds)
        return self._open_ways


def wording(binder: Binder, guard: Step) -> list[str]:
    """The code of a test, and of the helper whose answer it takes."""
    asked = binder.calls.site(guard.node.frame, max(guard.node.at - 1, 0))
    return [guard.place.code, *(callee.function.text for callee, _ in asked.callees if callee.function)]


def field_tested(guard: Step) -> Path:
    """The field of the reconciled object that a guard asks about. Empty if it asks about something else."""
    field = guard.fact.symbol.name if guard.fact and guard.fact.symbol else None
    return field.path if isinstance(field, Field) else ()


def is_up_to_user(guard: Step) -> bool:
    """Whether it goes the same way in every reconcile, until the object is edited."""
    return any(name in _GIVEN for name in field_tested(guard)[:1])


def _choices(ends: Iterable[Node | None]) -> Choices:
    nodes = (node for node in trail.nodes_in(ends) if node.did is Did.CHOICE)
    return {(node.frame, node.at, bool(node.fact.const)): node for node in nodes if node.fact}
