"""A cleanup step fails and the finalizer goes all the same: where the failure is lost, and what may make up for it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from reconlint.analysis.frames import Site
from reconlint.analysis.interpreter.facts import Cause, Taint, Test
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did, Step, shared_calls
from reconlint.analysis.values import ELEMENT, finalizers_owner
from reconlint.analysis.world import guards, resources
from reconlint.analysis.world.cells import World
from reconlint.analysis.world.outcomes import Outcome, Scenario, Trial, Wake
from reconlint.analysis.world.simulator import Seed, Simulator
from reconlint.frameworks.subresources import ENDED_OR_FAILED
from reconlint.frameworks.words import verb, words
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Expr, Global, Op
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Instruction, Jump, Return

_BLANKETS: Final = ("Exception", "BaseException")


class LostFailure:
    def __init__(self, simulator: Simulator, trial: Trial, outcome: Outcome) -> None:
        self.simulator = simulator
        self.python = simulator.binder.values.python
        self.trial = trial
        self.outcome = outcome
        self.after = outcome.aftermath()
        self.kept = [other for other in trial.outcomes if not other.stopped and not trial.releases(other)]
        self.removal = next(iter(_events(self.after, Kind.REMOVAL)), None)
        self.is_saved_afterwards = bool(_events(self.after, Kind.ANY_WRITE))
        self.earlier_removal = None if self.removal else next(iter(_events(outcome.path(), Kind.REMOVAL)), None)
        self.ends = next((step for step in reversed(self.after) if step.did is Did.LEAVE and step.branch), None)
        deferrals = self.removal.callers if self.removal and outcome.returns_fault else ()
        deferring = next((depth for depth, site in enumerate(deferrals) if site.call.mode == "defer"), None)
        self.is_deferred = deferring is not None
        stack = trial.call.stack
        self.site: Site = stack[min(self._depth() if deferring is None else deferring, len(stack) - 1)]

    @property
    def is_conditional(self) -> bool:
        """Whether the failure's branch keeps the finalizer too, depending on something other than the error."""
        chosen = (other for other in self.kept if other.reacted(Reaction.CHOSE) and not _hangs_on_event(other))
        return self.outcome.reacted(Reaction.CHOSE) and any(one.returns_fault or _ends_on_branch(one) for one in chosen)

    @property
    def is_tried_again(self) -> bool:
        """Whether the failure's branch falls back on another delete."""
        return any(step.branch and step.site is not self.trial.call.site for step in _events(self.after, Kind.DELETE))

    @property
    def is_checked_afterwards(self) -> bool:
        """Whether the reconcile may go on to keep the finalizer, because it finds that something is left."""
        deleted = self.trial.event.object
        waiting = [other for other in self.kept if not other.returns_fault and not other.reacted(Reaction.SINGLED)]
        if deleted and deleted.field == ELEMENT:
            return any(other.succeeds for other in waiting)
        looks = (step for other in waiting for step in _events(other.aftermath(), Kind.READ | Kind.LIST))
        is_looked_for = any(resources.may_be_same(self.simulator.binder, look, self.trial.call) for look in looks)
        return any(other.wake is Wake.REQUEUE for other in waiting) or (is_looked_for and self.trial.event.external)

    @property
    def is_hushed(self) -> bool:
        """`except: pass` and `except Exception: pass`, which are Python's `_ =`; or a deferred call's result."""
        if any(site.call.mode == "defer" for site in self.trial.call.stack):
            return True
        handler, code = self.site.call.handler, self.site.frame.code
        first = code[handler.index + 1] if handler else None
        if isinstance(first, Branch) and isinstance(first.test, Op):
            is_blanket = any(isinstance(name, Global) and name.name in _BLANKETS for name in first.test.args)
            first = code[first.yes.index] if is_blanket else None
        return isinstance(first, Jump) and first.anchor >= 0

    @property
    def is_released_finally(self) -> bool:
        """Whether a `finally` removes a finalizer. Its body is written out once for each way into it."""
        sites = (site for step in _events(self.after, Kind.REMOVAL) for site in step.stack)
        return any(site.is_call and self.python and _is_repeated(site) for site in sites)

    @property
    def is_out_of_sight(self) -> bool:
        """A goroutine may hand its failure over in a channel, and a client may be set to raise for a response."""
        call, is_handed_on = self.trial.call, self.outcome.reacted(Reaction.HANDED_ON)
        is_raised = any(isinstance(step.node.frame.code[step.node.at], Catch) for step in self.after)
        if self.python and not is_raised and not self.outcome.returns_fault:
            is_tested = any(step.did is Did.TEST or step.branch for step in self.after)
            taker = next((site for site in reversed(call.stack) if not _is_returned(site)), call.site)
            is_read = any(taker.frame.shape.is_live(var, taker.index + 1) for var in taker.call.results)
            is_told_apart = any(other.reacted(Reaction.SINGLED) for other in self.kept)
            is_handed_on |= any(site.callback for site in call.callers)
            return is_handed_on or is_told_apart or not (is_tested or is_read)
        return any(site.call.mode == "go" for site in call.callers)

    @property
    def is_made_when_gone(self) -> bool:
        """Whether the reconcile that no longer finds the object makes the same delete, and so tries it again."""
        simulator, read = self.simulator, self.simulator.key_read()
        gone = simulator.trial(Scenario(World()), read, Cause.NOT_FOUND).outcomes if read else []
        deletes = (step for outcome in gone for step in outcome.events(Kind.DELETE) if step.branch)
        return any(self._is_same_call(step) for step in deletes)

    @property
    def is_put_back(self) -> bool:
        """Whether a loop over the finalizers puts the current one into their new list when the step has failed."""
        values = self.simulator.binder.values
        for test in (step.node for step in self.after if step.did is Did.TEST and step.test is Test.FAILED):
            branch = test.frame.code[test.at]
            arm = range(branch.yes.index, branch.no.index) if isinstance(branch, Branch) else ()
            added = (values.of(test.frame, expr, at).main for at in arm if (expr := _added_by(test.frame.code[at])))
            if any(name.field == ELEMENT and name.parent and finalizers_owner(name.parent) for name in added):
                return True
        return False

    def is_forced_twin_of(self, other: Trial) -> bool:
        """Whether another branch makes the same delete, and keeps the finalizer if it fails."""
        if other is self.trial or not self._is_same_call(other.call) or any(map(other.releases, other.outcomes)):
            return False
        return all(step.site is not other.call.site for step in self.outcome.events(Kind.DELETE))

    def _is_same_call(self, step: Step) -> bool:
        call, binder = self.trial.call, self.simulator.binder
        return step.site.name == call.site.name and resources.may_be_same(binder, step, call)

    def empties(self, later: Trial) -> bool:
        """Whether a loop deletes what a resource holds, and the failure of that resource's own delete is heeded."""
        stack, depth = self.trial.call.stack, shared_calls(self.trial.call.stack, later.call.stack)
        if not (self.trial.event.external and later.event.external and self.trial.call.order() < later.call.order()):
            return False
        loops = (site.frame.shape.loop_around(site.index) for site in stack[depth:])
        ours, theirs = stack[depth], later.call.stack[depth]
        shared_loop = theirs.frame.shape.loop_around(theirs.index)
        if ours.frame is not theirs.frame or all(loop in (None, shared_loop) for loop in loops):
            return False
        losses = [LostFailure(self.simulator, later, outcome) for outcome in later.outcomes if later.releases(outcome)]
        return all(loss.site in stack[:depth] or loss.outcome.reacted(Reaction.SINGLED) for loss in losses)

    def _depth(self) -> int:
        """Of the outermost call that the failure comes out of."""
        stack = self.trial.call.stack
        depth = len(stack) - 1
        for step in self.after:
            shared = shared_calls(stack, step.callers)
            if step.did is Did.TEST and shared == len(step.callers):
                depth = min(depth, shared)
            elif step.did is Did.LEAVE and shared == len(step.callers) and shared and _passes_on(step):
                depth = min(depth, shared - 1)
        return depth


def waits_for_any_end(simulator: Simulator) -> Iterator[tuple[Step, Step]]:
    """The tests that let the finalizer go once some work has ended, even by failing. Each comes with the removal."""
    outcomes = simulator.faultless(Seed.DELETING)
    removals = {step.site: step for one in outcomes if one.drops_finalizer for step in one.events(Kind.REMOVAL)}
    for removal in removals.values():
        for guard in guards.Guards(outcomes).of(removal):
            if (
                guard.fact
                and guard.fact.truth
                and any(map(ENDED_OR_FAILED.search, guards.wording(simulator.binder, guard)))
            ):
                yield guard, removal


def is_surely_deleting(simulator: Simulator) -> bool:
    """Test support and uninstallers strip finalizers too."""
    driver, name = simulator.driver, simulator.driver.root.function.name
    if not driver.is_open or simulator.model.tests_deletion or "finalize" in words(name):
        return True
    return verb(name) == "delete" and any(simulator.finalizers.removed)


def _events(steps: list[Step], kinds: int) -> list[Step]:
    return [step for step in steps if step.did is Did.EVENT and step.kind & kinds]


def _passes_on(leave: Step) -> bool:
    """Whether a return or raise gives its caller an error, or an answer that only the failure leads to."""
    facts = [fact for fact in (leave.fact, *leave.node.operands) if fact]
    is_answer = bool(leave.branch) and any(fact.fields or isinstance(fact.const, bool | str) for fact in facts)
    return is_answer or any(fact.taint & (Taint.FAILURE | Taint.DECIDED) and fact.const is not None for fact in facts)


def _added_by(instruction: Instruction) -> Expr | None:
    """The `name` in `append(list, name)` or `set.Insert(name)`."""
    if isinstance(instruction, Call):
        is_insert = getattr(instruction.callee, "name", "") in ("Insert", "Add")
        return instruction.args[-1] if is_insert and instruction.args else None
    value = instruction.value if isinstance(instruction, Assign) else None
    return value.args[-1] if isinstance(value, Op) and value.op == "append" else None


def _is_returned(site: Site) -> bool:
    following = site.frame.code[site.index + 1]
    return isinstance(following, Return) and any(value in site.call.results for value in following.values)


def _is_repeated(site: Site) -> bool:
    return sum(isinstance(other, Call) and other.anchor == site.call.anchor for other in site.frame.code) > 1


def _hangs_on_event(outcome: Outcome) -> bool:
    """Whether the branch only asks if there is something to post an event on, which is no policy."""
    steps = outcome.aftermath()
    subjects = [arg for warning in _events(steps, Kind.WARNING) for arg in warning.site.args[:1]]
    tests = (step.node.frame.code[step.node.at] for step in steps if step.did is Did.CHOICE)
    return any(isinstance(test, Branch) and test.test in subjects for test in tests)


def _ends_on_branch(outcome: Outcome) -> bool:
    return any(step.did is Did.LEAVE and step.branch for step in outcome.aftermath())
