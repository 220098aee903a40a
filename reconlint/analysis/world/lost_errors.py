"""Where a failure that does not reach the framework is lost, and what is left undone because of it."""

from __future__ import annotations

from typing import NamedTuple

from reconlint.analysis.frames import Site
from reconlint.analysis.interpreter.errors import is_error
from reconlint.analysis.interpreter.facts import Fact, Taint
from reconlint.analysis.interpreter.trail import Did, Stack, Step, shared_calls
from reconlint.analysis.world.outcomes import Outcome, Trial, Wake
from reconlint.frameworks.client_go import REQUEUES
from reconlint.frameworks.knative import EVENT
from reconlint.ir.events import Kind
from reconlint.ir.instructions import Call, Return


class LostError(NamedTuple):
    calls: Stack  # from the entry point to the call whose error goes no further
    leave: Step | None  # by which the function that made this call ends
    steps: list[Step]  # what runs because of the failure until then
    overwrite: Step | None  # a deferred request, whose result takes the place of the error that was being returned

    @property
    def site(self) -> Site:
        return self.calls[-1]

    @property
    def is_caught(self) -> bool:
        """Whether it is an exception, as opposed to a returned error."""
        return self.site.frame.function.source.language == "python"

    @property
    def requeues(self) -> bool:
        """Whether the failure's branch puts the key on a queue itself."""
        end = self.leave.node.at if self.leave and self.leave.branch else 0
        calls = (step for step in self.site.frame.code[self.site.index : end] if isinstance(step, Call))
        return any(REQUEUES.fullmatch(getattr(call.callee, "name", "")) for call in calls)

    @property
    def is_shadowed(self) -> bool:
        """Whether the error goes to an inner variable, while the function returns an outer one of that name."""
        results, leave = self.site.call.results, self.leave
        end = leave.node.frame.code[leave.node.at] if leave and not leave.branch else None
        if not results or not results[-1].name or not isinstance(end, Return) or not end.values:
            return False
        outer = end.values[-1]
        return outer is not results[-1] and getattr(outer, "name", "") == results[-1].name


def is_dropped(outcome: Outcome) -> bool:
    """Whether the framework gets no error, or only one that it posts as an event and does not retry."""
    error = outcome.error.error if outcome.error else None
    return error is None or (outcome.wake is Wake.NOTHING and EVENT in error.names)


def lost_error(trial: Trial, outcome: Outcome) -> LostError:
    stack, steps = trial.call.stack, outcome.aftermath()
    depth, since = len(stack) - 1, 0
    for at, step in enumerate(steps):
        level = len(step.callers)
        if step.did is Did.LEAVE and level <= depth and step.callers == stack[:level]:
            if not _passes_on(step):
                deferred = (
                    one
                    for one in steps[since:at]
                    if since and one.kind & Kind.FALLIBLE and len(one.callers) > level + 1
                )
                overwrite = next((one for one in deferred if one.callers[: level + 1] == stack[: level + 1]), None)
                return LostError(stack[: level + 1], step, [one for one in steps[:at] if one.branch], overwrite)
            if isinstance(step.node.frame.code[step.node.at], Return):
                depth, since = level - 1, at
    return LostError(stack[: max(depth, 0) + 1], None, [step for step in steps if step.branch], None)


def skipped(trial: Trial, outcomes: list[Outcome], kinds: int) -> list[Step]:
    """The steps that follow the call when it succeeds, and that none of these outcomes takes."""
    taken = {step.stack for outcome in outcomes for step in outcome.events(kinds)}
    steps = {step.stack: step for twin in trial.twins for step in twin.events(kinds) if step.stack not in taken}
    return sorted((step for step in steps.values() if precedes(trial.call, step)), key=Step.order)


def precedes(first: Step, second: Step) -> bool:
    """Whether, in the function where their calls part, every way to the second passes the first."""
    ours, theirs = first.stack, second.stack
    depth = shared_calls(ours, theirs)
    if depth == min(len(ours), len(theirs)) or ours[depth].frame is not theirs[depth].frame:
        return ours[0].frame is not theirs[0].frame  # a framework calls one entry point after the other
    one, other = ours[depth], theirs[depth]
    if one.call.handler and one.index < other.index:  # the rest of a `try`, or what follows it
        return one.frame.shape.meeting(one.index + 1, other.index) == other.index
    return one.frame.shape.dominates(one.index, other.index)


def _passes_on(leave: Step) -> bool:
    facts = (leave.fact, *leave.node.operands)
    return any(fact and fact.taint & Taint.FAULT and (is_error(fact) or _holds_error(fact.fields)) for fact in facts)


def _holds_error(fields: tuple[tuple[str, Fact], ...]) -> bool:
    return any(is_error(fact) for _, fact in fields)
