"""Finds the returns that put a requeue beside an error, where both then reach the framework."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.interpreter.errors import is_error
from reconlint.analysis.interpreter.facts import Fact, Taint, field_of
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.world.outcomes import Outcome
from reconlint.frameworks.controller_runtime import REQUEUE, REQUEUE_AFTER


class IgnoredRequeue(NamedTuple):
    leave: Step  # the innermost return that gives both
    onward: list[Step]  # the callers' returns
    has_delay: bool


def ignored_requeues(outcome: Outcome) -> Iterator[IgnoredRequeue]:
    passed_on: set[tuple[int, ...]] = set()
    for leave in sorted(filter(_gives_both, outcome.find(Did.LEAVE)), key=lambda step: -len(step.callers)):
        if tuple(leave.order()) in passed_on or _only_pairs(leave):
            continue
        onward = _onward(outcome, leave)
        if all(map(_may_give_both, onward)):
            passed_on |= {tuple(step.order()) for step in onward}
            yield IgnoredRequeue(leave, onward, _asks(leave.node.operands[0], REQUEUE_AFTER))


def _onward(outcome: Outcome, leave: Step) -> list[Step]:
    found = [leave]
    for step in outcome.after(leave) if leave.callers else ():
        if step.did is Did.LEAVE and len(step.callers) < len(found[-1].callers):
            found.append(step)
    return found[1:]


def _only_pairs(leave: Step) -> bool:
    """Whether a helper does nothing but return what it is given, so that its caller has chosen both."""
    return leave.node.at == 0 and bool(leave.callers) and len(leave.node.frame.function.params) > 1


def _asks(result: Fact | None, name: str) -> bool:
    asked = field_of(result, name) if result else None
    return bool(asked and asked.truth)


def _gives_both(leave: Step) -> bool:
    facts = leave.node.operands
    return len(facts) == 2 and (_asks(facts[0], REQUEUE_AFTER) or _asks(facts[0], REQUEUE)) and is_error(leave.fact)


def _may_give_both(leave: Step) -> bool:
    """Paths that have merged keep only a trace of the requeue."""
    facts = leave.node.operands
    return bool(facts and facts[0] and facts[0].taint & Taint.KEEP) and is_error(leave.fact)
