"""How a reconcile can end, and what happened on the way."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from reconlint.analysis.frames import Event, Place, Site
from reconlint.analysis.interpreter import trail
from reconlint.analysis.interpreter.facts import Cause, Fact, Form, Taint
from reconlint.analysis.interpreter.state import State
from reconlint.analysis.interpreter.trail import Did, Node, Query, Stack, Step
from reconlint.analysis.world.cells import World
from reconlint.analysis.world.requests import Action
from reconlint.ir.instructions import Raise


class Wake(IntEnum):
    """What makes the framework call the controller again, short of an event."""

    NOTHING = 0
    UNKNOWN = 1  # the result cannot be read, or the caller is unknown
    REQUEUE = 2
    ERROR = 3


class Scenario(NamedTuple):
    """The World in which a reconcile begins."""

    world: World
    actions: frozenset[tuple[Site, Action]] = frozenset()  # the calls that act on the resource under study


class Ending(NamedTuple):
    """What a framework makes of the return of its entry points."""

    state: State
    wake: Wake
    error: Fact | None = None  # the one that reached the framework
    stopped: bool = False  # the path was not followed to its end, or has none
    gave_up: Place | None = None  # the setting by which the framework stops retrying


class Outcome:
    """One way in which a reconcile ends. It stands for all paths that agree on the World, the errors and the fault."""

    def __init__(self, scenario: Scenario, ending: Ending, world: World) -> None:
        self.scenario = scenario
        self.state = ending.state
        self.wake = ending.wake
        self.error = ending.error
        self.stopped = ending.stopped
        self.gave_up = ending.gave_up
        self.world = world  # as it leaves it
        self.fault = ending.state.fault
        self._stacks: dict[int, set[Stack]] = {}
        self._path: list[Step] | None = None
        self._aftermath: list[Step] | None = None

    @property
    def returns_fault(self) -> bool:
        """Whether the fault's error, or one that quotes it, reaches the framework."""
        return bool(self.error and self.error.taint & Taint.FAILURE)

    @property
    def returns_not_found(self) -> bool:
        """Whether a test for NotFound would still know the error that reaches the framework."""
        error = self.error.error if self.error else None
        return bool(error and error.cause is Cause.NOT_FOUND and error.form is Form.ITSELF)

    @property
    def succeeds(self) -> bool:
        return self.error is None and not self.stopped

    @property
    def is_uncaught(self) -> bool:
        """Whether the fault is an exception that no clause has caught, or that one only raises again."""
        steps = [step for step in self.aftermath() if step.did is Did.LEAVE or step.did is Did.LOG]
        is_caught = any(step.did is Did.LEAVE for step in steps) and not all(map(_raises_again, steps))
        return self.returns_fault and not is_caught

    @property
    def drops_finalizer(self) -> bool:
        """Whether a finalizer that was stored at its start is no longer."""
        return not self.stopped and not self.scenario.world.finalizers <= self.world.finalizers

    def reacted(self, reactions: int) -> bool:
        """Whether the code has done any of these about the fault."""
        return self.state.reaction & reactions != 0

    def find(self, did: Did, kinds: int = 0) -> list[Step]:
        """The steps of this sort on any of its paths."""
        return trail.find(self.state.trail, Query(did, kinds))

    def way_up(self, fault: Step) -> Stack:
        """The calls that a fault's error comes out of. The first stands in the function that does not hand it on."""
        return fault.stack[-1 - trail.times_passed_on(self.state.trail, fault) :]

    def faults_before(self, step: Step) -> list[Step]:
        return trail.before(self.state.trail, step, Query(Did.FAULT))

    def events(self, kinds: int) -> list[Step]:
        return self.find(Did.EVENT, kinds)

    def makes(self, request: Step) -> bool:
        """Whether some path makes this request, by the same calls."""
        if request.kind not in self._stacks:
            self._stacks[request.kind] = {step.stack for step in self.events(request.kind)}
        return request.stack in self._stacks[request.kind]

    def latest(self, matches: Callable[[Node], bool]) -> list[Step]:
        """The last step that matches, on each of its paths."""
        return trail.latest(self.state.trail, matches)

    def path(self, through: Step | None = None) -> list[Step]:
        """One of its paths."""
        if self._path is None:
            self._path = trail.path(self.state.trail)
        return trail.path(self.state.trail, through) if through and through not in self._path else self._path

    def after(self, step: Step) -> list[Step]:
        """What follows a step, on one of its paths."""
        steps = self.path(through=step)
        return steps[steps.index(step) + 1 :] if step in steps else []

    def leave_after(self, step: Step, depth: int) -> Step | None:
        return trail.leave_after(self.state.trail, step, depth)

    def before(self, step: Step) -> list[Step]:
        steps = self.path(through=step)
        return steps[: steps.index(step)] if step in steps else []

    def aftermath(self) -> list[Step]:
        """The steps of `path()` that come after the fault."""
        if self._aftermath is None:
            steps = self.path()
            first = next((index for index, step in enumerate(steps) if step.did is Did.FAULT), len(steps))
            self._aftermath = steps[first + 1 :]
        return self._aftermath


def _raises_again(step: Step) -> bool:
    instruction = step.node.frame.code[step.node.at]
    return isinstance(instruction, Raise) and bool(
        step.fact and step.fact.error and step.fact.error.form is Form.ITSELF
    )


class Trial(NamedTuple):
    """A reconcile replayed with one call failing, each time that it is reached by these calls. All others succeed."""

    call: Step
    scenario: Scenario
    outcomes: list[Outcome]  # of the paths that met the fault
    without_fault: Callable[[Scenario], list[Outcome]]

    @property
    def twins(self) -> list[Outcome]:
        """The outcomes of the same reconcile with no fault."""
        return self.without_fault(self.scenario)

    @property
    def event(self) -> Event:
        assert self.call.event
        return self.call.event

    def releases(self, outcome: Outcome) -> bool:
        """Whether an outcome takes off all the finalizers that success would."""
        left = outcome.world.finalizers
        return outcome.drops_finalizer and not any(twin.world.finalizers < left for twin in self.twins if twin.succeeds)
