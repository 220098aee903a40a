"""What the code does about a NotFound that it has recognised."""

from __future__ import annotations

from typing import Final, NamedTuple

from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.interpreter.facts import Test
from reconlint.analysis.interpreter.trail import Branch, Did, Step
from reconlint.analysis.world.outcomes import Outcome, Trial
from reconlint.ir import instructions
from reconlint.ir.events import Kind
from reconlint.ir.shape import NEVER

_SETTLES: Final = Kind.CREATE | Kind.DELETE | Kind.REMOVAL


class Handling(NamedTuple):
    test: Step  # the last test or filter that recognised it
    steps: list[Step]  # what runs because of that
    leave: Step | None  # the return or raise by which the error leaves that function all the same
    end: Step | None  # the one by which that function ends, with or without it
    is_heeded: bool  # a caller takes it for a failure, and does something about that
    choices: int  # the other tests on the way there

    @property
    def is_outright(self) -> bool:
        """Whether the branch itself returns the error, as opposed to running on into a general return."""
        return self.leave is not None and self.leave.branch is Branch.NOT_FOUND and self.leave.place.code != "return"

    @property
    def falls_through(self) -> bool:
        """Whether the branch deals with the absence, and the error leaves all the same."""
        return bool(self.leave and (self.remedy or not self.is_outright))

    @property
    def _fork(self) -> tuple[instructions.Branch, int, int] | None:
        """The test, with where NotFound goes from it and where other errors go. None for a filter."""
        test, fact = self.test.node.frame.code[self.test.node.at], self.test.fact
        if not isinstance(test, instructions.Branch) or not fact:
            return None
        taken, other = (test.yes, test.no) if fact.truth else (test.no, test.yes)
        return test, taken.index, other.index

    @property
    def is_written(self) -> bool:
        """False for `if !IsNotFound(err) { log }`, which has no branch for NotFound."""
        if self.steps or not (fork := self._fork):
            return bool(self.steps)
        test, taken, _ = fork
        return taken == test.arms[0].index

    @property
    def is_guarded(self) -> bool:
        """Whether the branch begins with another test, which a caller's constant may have decided."""
        if not (fork := self._fork):
            return False
        test, taken, _ = fork
        return taken == test.arms[0].index and isinstance(self.test.node.frame.code[taken], instructions.Branch)

    @property
    def has_else(self) -> bool:
        """Whether other errors have some code of their own to run, after this test."""
        if not (fork := self._fork):
            return True
        frame, (test, _, other) = self.test.node.frame, fork
        is_end = isinstance(frame.code[other], instructions.Jump) or _is_unwritten_return(frame, other)
        return not is_end and frame.shape.meeting(test.yes.index, test.no.index) != other

    @property
    def remedy(self) -> Step | None:
        """The create, cleanup or removal of a finalizer by which the branch deals with the absence."""
        others = (step for step in self.steps if step.did is Did.EVENT and step.kind & _SETTLES)
        return next(iter(self.creates), None) or next(others, None)

    @property
    def creates(self) -> list[Step]:
        return [step for step in self.steps if step.did is Did.EVENT and step.kind == Kind.CREATE]

    @property
    def default(self) -> Step | None:
        """An assignment by which the branch supplies something in place of what is missing."""
        return next((step for step in self.steps if step.did is Did.DEFAULT), None)

    @property
    def is_let_through(self) -> bool:
        """Whether other errors are returned at once, and NotFound runs on to a return that is meant for success."""
        frame, leave = self.test.node.frame, self.leave
        test = frame.code[self.test.node.at]
        if not isinstance(test, instructions.Branch) or not leave or leave.branch or self.steps:
            return False
        is_alone = not _shares_arms(frame, self.test.node.at)
        return is_alone and frame.shape.meeting(test.yes.index, test.no.index) == NEVER and leave.node.frame is frame

    @property
    def raises(self) -> bool:
        return bool(self.leave and isinstance(self.leave.node.frame.code[self.leave.node.at], instructions.Raise))


def handling(outcome: Outcome) -> Handling | None:
    steps = outcome.aftermath()
    tests = [at for at, step in enumerate(steps) if step.did is Did.FILTER or _recognises(step)]
    leaves = [at for at, step in enumerate(steps) if step.did is Did.LEAVE and step.has_failure]
    if not tests:
        return None
    test = steps[tests[-1]]
    leave = next((at for at in leaves if at > tests[-1] and len(steps[at].callers) <= len(test.callers)), None)
    since = next((at for at in reversed(leaves) if at < tests[-1]), 0)
    own = [step for step in steps[since:leave] if step.branch is Branch.NOT_FOUND and not _recognises(step)]
    first = next(steps[at] for at in tests if at >= since and len(steps[at].callers) <= len(test.callers))
    own = [step for step in own if step.did not in (Did.LEAVE, Did.CHOICE)]
    ends = (step for step in steps[tests[-1] :] if step.did is Did.LEAVE)
    end = next((step for step in ends if step.callers == first.callers or step.branch is not Branch.NOT_FOUND), None)
    is_heeded = leave is not None and any(step.branch and _acts(step) for step in steps[leave + 1 :])
    choices = sum(step.did is Did.CHOICE and step.callers == first.callers for step in steps[tests[-1] : leave])
    return Handling(first, own, None if leave is None else steps[leave], end, is_heeded, choices)


def handlings(trial: Trial) -> list[tuple[Outcome, Handling]]:
    return [(outcome, handled) for outcome in trial.outcomes if (handled := handling(outcome))]


def _is_unwritten_return(frame: Frame, at: int) -> bool:
    return isinstance(frame.code[at], instructions.Return) and not Site(frame, at).place.code.startswith("return")


def _shares_arms(frame: Frame, at: int) -> bool:
    """Whether a test is the later part of a condition, as in `err != nil && !IsNotFound(err)`."""
    tests = [step for step in frame.code[max(at - 3, 0) : at + 1] if isinstance(step, instructions.Branch)]
    return any(test.arms == tests[-1].arms for test in tests[:-1])


def _acts(step: Step) -> bool:
    is_answer = step.did is Did.LEAVE and any(fact and fact.truth for fact in (step.fact, *step.node.operands))
    return is_answer or step.did in (Did.LOG, Did.EVENT)


def _recognises(step: Step) -> bool:
    return step.did is Did.TEST and step.test is Test.NOT_FOUND
