"""What follows when a read times out, and the code does as it would for a missing object."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import cache
from typing import Final, NamedTuple

from reconlint.analysis import tiers
from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.binding.error_variables import is_error_type
from reconlint.analysis.frames import Site
from reconlint.analysis.interpreter.facts import Cause, Taint, Test
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.tiers import Doubt
from reconlint.analysis.world import resources, waits
from reconlint.analysis.world.handling import Handling, handlings
from reconlint.analysis.world.lost_errors import lost_error, skipped
from reconlint.analysis.world.outcomes import Outcome, Trial, Wake
from reconlint.analysis.world.simulator import Simulator
from reconlint.frameworks.waiting import names_absence, names_existence
from reconlint.frameworks.words import verb, words
from reconlint.ir.events import Kind

_TOLD: Final = Reaction.NOTED | Reaction.WARNED | Reaction.HANDED_ON


class Harm(Enum):
    """Each value completes "on a timeout ...", and labels the step that shows it."""

    WAIT_ENDS = "the wait ends", "this ends as if it had been deleted"
    CARRIES_ON = "the code carries on", "only 404 is dealt with; nothing re-raises"
    INVERTED = "the work is skipped", "this returns NotFound, and success for every other error"
    DELETES = "something is deleted", "this runs as if it did not exist"
    RELEASES = "the finalizer is removed", "this runs as if it did not exist"
    OVERWRITES = "something is overwritten", "this runs as if it did not exist"
    CREATES = "it is created afresh", "this runs as if it did not exist"
    SKIPS_CLEANUP = "the cleanup is skipped", "this is skipped"
    SKIPS_WORK = "the work is skipped", "this returns success"
    ENDS = "the reconcile ends with no retry", "this returns success"
    ANSWERS_NONE = "the answer is that there is none", "this answers for every error"


_DEEDS: Final = {
    Kind.DELETE: Harm.DELETES,
    Kind.FINALIZER_REMOVE: Harm.RELEASES,
    Kind.WRITE: Harm.OVERWRITES,
    Kind.CREATE: Harm.CREATES,
}


class Misreading(NamedTuple):
    harm: Harm
    step: Step | Site
    doubts: list[Doubt]


def is_look_up(call: Site) -> bool:
    """An error from a helper that also changes something no longer says that a read has failed."""
    return not call.holds & (Kind.CREATE | Kind.DELETE | Kind.ANY_WRITE) or not call.entered


class Timeout:
    """One way in which a reconcile loses the failure of a read."""

    def __init__(
        self, simulator: Simulator, trial: Trial, outcome: Outcome, handled: Callable[[], list[Handling]]
    ) -> None:
        """`handled` tells what the code does when the same read gives NotFound."""
        self.simulator = simulator
        self._handled = handled
        self.trial = trial
        self.outcome = outcome
        self.lost = lost = lost_error(trial, outcome)
        self.is_open = simulator.driver.is_open
        self.is_first = trial.event is simulator.binder.ownership.first_read
        self.claims_absence = tiers.says_absent(lost.steps)
        ends = [one for one in trial.outcomes if one.succeeds]
        is_last = self.is_open or any(
            one.wake is Wake.NOTHING or (one.drops_finalizer and one.world.deleting) for one in ends
        )
        self.comes_back = not is_last or lost.requeues
        # Only a manager has a cache, and only controller-runtime's client reads into its argument.
        self.is_cached = trial.event.meaning.subject >= 0 and not (self.is_open or self.is_first or lost.is_caught)

    def misreading(self) -> Misreading | None:
        absent = self.simulator.trial(self.trial.scenario, self.trial.call, Cause.NOT_FOUND)
        wait = waits.deletion_wait(self.simulator.binder, self.trial.call)
        if any(outcome.reacted(Reaction.RECOGNISED) for outcome in absent.outcomes):
            return None if waits.is_repeated(self.trial.call) else self._told_apart(absent)
        if wait:
            return Misreading(Harm.WAIT_ENDS, wait.at, []) if wait.is_ended_by(self.outcome) else None
        if waits.is_repeated(self.trial.call) or self.outcome.stopped:
            return None
        found = self._untested()
        return None if found and self._looks_again() else found

    def _looks_again(self) -> bool:
        reads = (step for outcome in self.trial.outcomes for step in outcome.events(Kind.READ))
        return any(step.branch and self._is_read_object(step) for step in reads)

    def _untested(self) -> Misreading | None:
        if deed := self._deed():
            return deed
        if self.outcome.error or (self.outcome.reacted(_TOLD) and not self.claims_absence):
            return None
        return self._skipped_cleanup() or self._answer() or self._skipped_work()

    def _told_apart(self, absent: Trial) -> Misreading | None:
        """NotFound has a branch, and other errors have the wrong one, or none."""
        handled, leave = self._handled(), self.lost.leave
        if not handled or self.outcome.reacted(_TOLD):
            return None
        test = handled[0].test
        if not self.lost.is_caught:
            is_here = leave and leave.branch and test.node.frame is leave.node.frame and not self.outcome.error
            is_returned = all(one.leave and not one.steps for one in handled)
            is_silent = leave and not any(fact and fact.taint & Taint.FAILURE for fact in leave.node.operands)
            comes_back = self.comes_back or self.outcome.wake is Wake.REQUEUE
            is_inverted = is_here and is_silent and not comes_back and (is_returned or self.claims_absence)
            return Misreading(Harm.INVERTED, test, []) if is_inverted and not self._is_answer() else None
        # A caller's test of the helper's answer recognises NotFound too, but has no say over other errors.
        tests = (step for one in absent.outcomes for step in one.find(Did.TEST) if step.test is Test.NOT_FOUND)
        if len(test.callers) < len(self.lost.calls) - 1:
            test = next((step for step in tests if step.node.frame is self.lost.site.frame), test)
        crashes = self.outcome.reacted(Reaction.USED)
        has_else = handled[0]._replace(test=test).has_else or (test is not handled[0].test and not crashes)
        is_answered = leave and leave.fact and leave.fact.const is not ... and leave.fact.truth
        if has_else or self.outcome.error or is_answered or (self.outcome.stopped and not crashes):
            return None
        if self.lost.site.frame.shape.loop_around(self.lost.site.index) is not None and not crashes:
            return None
        creates = handled[0].remedy is not None and not self.is_open
        is_logged = any(step.did is Did.LOG for step in self.lost.steps)
        doubts = tiers.when(comes_back=self.comes_back, no_sign_of_absence=is_logged or not creates)
        return Misreading(Harm.CARRIES_ON, test, [] if crashes else doubts)

    def _deed(self) -> Misreading | None:
        """What the failure's branch does in place of the missing object, unless it looks again first."""
        depth = len(self.lost.calls) - 1
        steps = (step for step in self.lost.steps if step.did is Did.EVENT and len(step.callers) >= depth)
        deed = next((step for step in steps if step.kind in _DEEDS or step.kind == Kind.READ), None)
        if deed is None or deed.kind == Kind.READ or self.outcome.error:
            return None
        if deed.kind == Kind.WRITE and self.outcome.reacted(Reaction.NOTED):
            return None
        is_shown = (self.claims_absence or self.is_first) and deed.kind != Kind.WRITE
        doubts = tiers.when(only_creates=deed.kind == Kind.CREATE, no_sign_of_absence=not is_shown)
        return Misreading(_DEEDS[deed.kind], deed, doubts)

    def _skipped_cleanup(self) -> Misreading | None:
        binder, read = self.simulator.binder, self.trial.call
        steps = skipped(self.trial, self.trial.outcomes, Kind.DELETE | Kind.FINALIZER_REMOVE)
        steps = [step for step in steps if step.kind == Kind.DELETE or self._is_read_object(step)]
        sort = resources.subject(binder, read)
        same = [step for step in steps if _is_about_same(binder, read, step)]
        near = [step for step in steps if step.callers[: len(self.lost.calls) - 1] == self.lost.calls[:-1]]
        step = next(iter(same or near), None)
        if step is None or self.is_first or not (self.claims_absence or self._is_heeded(step)):
            return None
        later = (one for one in self.outcome.aftermath() if one.kind == Kind.CREATE and one.did is Did.EVENT)
        is_replaced = any(one.callers == step.callers or resources.subject(binder, one) == sort for one in later)
        doubts = tiers.when(
            comes_back=self.comes_back,
            only_creates=is_replaced,
            cached=self.is_cached and self.simulator.is_own(self.trial.event.object),
            no_sign_of_absence=not (same or self.claims_absence) or self._tells(),
        )
        return Misreading(Harm.SKIPS_CLEANUP, step, doubts)

    def _answer(self) -> Misreading | None:
        if not self._is_answer() or not self.lost.leave:
            return None
        is_last = self.lost.is_caught or self.outcome.drops_finalizer
        is_believed = bool(self.lost.calls[:-1]) and tiers.says_absent(
            step for step in self.outcome.aftermath() if step.branch
        )
        doubts = tiers.when(
            offered=self.is_open and not is_believed, comes_back=self.comes_back, no_sign_of_absence=not is_last
        )
        return Misreading(Harm.ANSWERS_NONE, self.lost.leave, doubts)

    def _is_answer(self) -> bool:
        """Whether a function that looks something up answers that it is not there."""
        leave, name = self.lost.leave, self.lost.site.frame.function.name
        answer = leave.node.operands[0] if leave and leave.node.operands else None
        if not answer or answer.truth is None or (not self.lost.calls[:-1] and not self.is_open):
            return False
        if type(answer.const) is bool:
            is_alone = leave is not None and all(fact and not fact.truth for fact in leave.node.operands[1:])
            return is_alone and (names_absence(name) if answer.truth else names_existence(name))
        has_result = self.lost.is_caught or (leave is not None and leave.fact is not answer) or self._gives_pointer()
        return answer.const is None and has_result and "read" in map(verb, words(name)[:2])

    def _gives_pointer(self) -> bool:
        result = self.lost.site.frame.function.results[0].type
        return bool(result and result.pointer)

    def _skipped_work(self) -> Misreading | None:
        leave = self.lost.leave
        if leave is None or (self.outcome.wake is Wake.REQUEUE and not self.lost.is_caught):
            return None
        if not self._can_fail():
            return None
        is_idle = not any(step.kind & Kind.FALLIBLE for step in self.outcome.aftermath())
        if not (
            (leave.branch or is_idle) if self.is_first else leave.branch and self.claims_absence and not self._tells()
        ):
            return None
        doubts = tiers.when(
            comes_back=self.comes_back, cached=self.is_cached, no_sign_of_absence=self._falls_back(leave)
        )
        return Misreading(Harm.ENDS if self.is_first else Harm.SKIPS_WORK, leave, doubts)

    def _can_fail(self) -> bool:
        """A function that only gives a value, such as a count or a watch's requests, has no way to ask for a retry."""
        results = self.lost.site.frame.function.results
        return (
            self.lost.is_caught or not results or any(is_error_type(result.type) for result in results) or self.is_first
        )

    def _tells(self) -> bool:
        """Whether the failure's branch returns something of substance, such as a message."""
        leave = self.lost.leave
        results = leave.node.operands if leave and leave.branch else ()
        parts = [part for fact in results if fact for part in [field for _, field in fact.fields] or [fact]]
        return any(part.truth and part.const is not True for part in parts)

    def _falls_back(self, leave: Step) -> bool:
        """Whether the failure's branch does some other work, which takes a context."""
        calls, frame = self.simulator.binder.calls, leave.node.frame
        test = max(
            (step.node.at for step in self.outcome.find(Did.TEST) if step.node.frame is frame), default=leave.node.at
        )
        sites = (site for site in calls.made_by(frame) if test < site.index < leave.node.at and not site.known)
        given = (value for site in sites if site.call.results for value in self.simulator.binder.values.arguments(site))
        return any(step.did is Did.EVENT for step in self.lost.steps) or any(map(calls.is_context, given))

    def _is_read_object(self, step: Step) -> bool:
        return resources.is_one_object(self.trial.call, step)

    def _is_heeded(self, step: Step) -> bool:
        """Where the step's own failure is passed over too, the whole job is best effort."""
        if not step.kind & Kind.FALLIBLE:
            return True
        failed = self.simulator.trial(self.trial.scenario, step, Cause.FAILED)
        depth = len(self.lost.calls)
        return any(one.returns_fault or len(lost_error(failed, one).calls) < depth for one in failed.outcomes)


def timeouts(simulator: Simulator, trial: Trial, outcomes: Iterable[Outcome]) -> Iterator[Timeout]:
    @cache
    def handled() -> list[Handling]:
        return [one for _, one in handlings(simulator.trial(trial.scenario, trial.call, Cause.NOT_FOUND))]

    for outcome in outcomes:
        yield Timeout(simulator, trial, outcome, handled)


def _is_about_same(binder: Binder, read: Step, other: Step) -> bool:
    return resources.is_one_object(read, other) or resources.is_alike(binder, read, other)
