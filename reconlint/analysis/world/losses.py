"""The changes to status and finalizers that some reconcile does not get stored."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Final, NamedTuple, TypeAlias

from reconlint.analysis.binding.changes import MERGED_AWAY
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.interpreter.facts import FALSE, UNKNOWN, Cause
from reconlint.analysis.interpreter.trail import Did, Node, Stack, Step
from reconlint.analysis.values import Role
from reconlint.analysis.world import cells
from reconlint.analysis.world.fates import MOOT, SETTLED, Fate, Fates, How
from reconlint.analysis.world.finalizers import applies
from reconlint.analysis.world.following import Follower
from reconlint.analysis.world.outcomes import Outcome, Wake
from reconlint.analysis.world.reconciled_object import LOST_NOTE, UNSAVED_NOTE
from reconlint.analysis.world.simulator import ANY_SEED, Simulator
from reconlint.ir.events import Effect, Kind

Run: TypeAlias = tuple[Outcome, Step | None]  # with the call that has failed

_ABOUT_STATUS: Final = Kind.STATUS_CHANGE | Kind.STATUS_WRITE


class Loss(NamedTuple):
    change: Step
    fate: Fate
    outcome: Outcome
    is_certain: bool  # no way through any reconcile stores it
    fault: Step | None

    @property
    def event(self) -> Event:
        assert self.change.event
        return self.change.event

    @property
    def at(self) -> Site:
        """The change, or the call of the helper that makes it and leaves the saving to its caller."""
        stack = self.change.stack
        return next((site for site in reversed(stack) if not _is_setter(site.frame)), stack[0])

    @property
    def owner(self) -> Frame:
        """The nearest function around the change that makes requests, where a deferred write would do."""
        stack = self.change.stack
        frames = [site.frame for site in stack if site.frame.holds & Kind.FALLIBLE] or [stack[0].frame]
        return frames[0] if all(map(_gives_result, frames)) else frames[-1]

    @property
    def is_in_view(self) -> bool:
        return self.fate.subject.role is Role.VIEW

    @property
    def exit(self) -> Step:
        return self.outcome.leave_after(self.change, depth=0) or self.change

    @property
    def moves_on(self) -> bool:
        """Whether the next reconcile finds other finalizers, and so may take another way."""
        return self.outcome.world.finalizers != self.outcome.scenario.world.finalizers


def of_finalizers(simulator: Simulator) -> Iterator[Loss]:
    """Those of reconciles that succeed. For the reconciled object, the World has the last word."""
    fates = Fates(simulator, Kind.FINALIZER)
    follower = Follower(fates.begin, fates.advance, fates.enters)
    for seed in ANY_SEED if simulator.events(Kind.FINALIZER) else ():
        for scenario in simulator.scenarios(seed):
            ends = [
                (one, *end) for one in simulator.without_fault(scenario) for end in follower.at_end(one.state.trail)
            ]
            settled = {change.stack for _, change, fate in ends if fate is SETTLED}
            for outcome, change, fate in ends:
                assert change.event
                if fate.how is How.SETTLED or not (outcome.succeeds and applies(change.event, scenario.world.deleting)):
                    continue
                meant, stored = simulator.finalizers.meant_by(change.event), outcome.world.finalizers
                is_stored = meant <= stored if fate.adds else not meant & stored
                if not (is_stored and simulator.is_own(fate.subject)) or change.event.meaning is MERGED_AWAY:
                    yield Loss(change, fate, outcome, change.stack not in settled, None)


def of_status(simulator: Simulator) -> list[Loss]:
    if not simulator.events(Kind.STATUS_CHANGE):
        return []

    faultless: list[Run] = [(outcome, None) for outcome in simulator.faultless(*ANY_SEED)]
    faulty: list[Run] = [
        (outcome, trial.call)
        for cause in (Cause.FAILED, Cause.NOT_FOUND)
        for trial in simulator.witnesses(ANY_SEED, cause, partial(_suspected, simulator))
        for outcome in trial.outcomes
    ]
    # Changes move together until their fields are told apart, so that is done only for those that may be lost.
    ends = _ends(Fates(simulator, Kind.STATUS_CHANGE, tells_apart=False), faultless + faulty)
    at_risk = {change.event for _, _, change, fate in ends if fate.how is not How.SETTLED}
    fates = Fates(simulator, Kind.STATUS_CHANGE, follows=lambda node: node.event in at_risk)
    ends = _ends(fates, faultless + faulty) if at_risk else []
    settled: set[Stack] = {change.stack for _, _, change, fate in ends if fate is SETTLED}
    compared = settled | {change.stack for _, _, change, fate in ends if fate is MOOT}
    losses = (
        Loss(change, fate, outcome, change.stack not in (settled if fate.by else compared), fault)
        for outcome, fault, change, fate in ends
    )
    seen = (loss for loss in losses if loss.fate.how is not How.SETTLED and _can_be_seen(simulator, loss))
    found = {(loss.change.stack, loss.fate, loss.moves_on, loss.outcome.succeeds): loss for loss in seen}
    kept = (loss for loss in found.values() if not (loss.is_certain and _repeats_a_write(fates, loss)))
    return sorted(kept, key=lambda loss: loss.change.order())


def _suspected(simulator: Simulator, outcome: Outcome) -> Iterator[tuple[Stack, Step]]:
    """The faults that lead to a change which may not get stored, and those that may cut a reconcile short."""
    state = outcome.state
    is_lost = cells.may_be_set(LOST_NOTE, state)
    if is_lost or cells.may_be_set(UNSAVED_NOTE, state):
        notes = outcome.find(Did.NOTE) if is_lost else outcome.latest(_notes_or_saves)
        for note in (note for note in notes if note.did is Did.NOTE and note.fact is FALSE):
            faults = outcome.faults_before(note)
            others = [fault for fault in faults if not (fault.event and simulator.is_own(fault.event.object))]
            yield from ((note.stack, fault) for fault in others or faults)
    is_overwritten = any(step.branch for step in outcome.find(Did.OVERWRITE))
    if is_overwritten or cells.may_be_set(cells.UNSAVED, state):
        for fault in outcome.find(Did.FAULT):  # below a call that leaves status alone, one is much like another
            stack = fault.stack
            depth = next((index for index, site in enumerate(stack) if not site.holds & _ABOUT_STATUS), len(stack))
            yield stack[: depth + 1], fault


def _notes_or_saves(node: Node) -> bool:
    event = node.event if node.did is Did.EVENT else None
    return node.did is Did.NOTE or bool(
        event and (event.kind == Kind.STATUS_WRITE or event.meaning.effect is Effect.MUTATES)
    )


def _ends(fates: Fates, runs: list[Run]) -> list[tuple[Outcome, Step | None, Step, Fate]]:
    follower = Follower(fates.begin, fates.advance, fates.enters)
    return [(outcome, fault, *end) for outcome, fault in runs for end in follower.at_end(outcome.state.trail)]


def _can_be_seen(simulator: Simulator, loss: Loss) -> bool:
    """Nobody reads the status of an object that is gone, and a framework may write it when the code returns."""
    outcome, fault = loss.outcome, loss.fault.event if loss.fault else None
    if fault and simulator.is_own(fault.object) and not loss.fate.by:
        return False  # the object could not be read or written
    if (
        loss.fault
        and not (loss.change.branch or loss.fate.missed or loss.fate.was_refused)
        and (loss.fate.by or not fault)
    ):
        return False  # the fault has no part in the loss, or is too unlikely to count
    if not simulator.is_own(loss.fate.subject):
        return not outcome.stopped
    is_released = outcome.drops_finalizer or (loss.fate.how is How.IGNORED and outcome.events(Kind.FINALIZER_REMOVE))
    is_done = outcome.scenario.world.deleting and outcome.succeeds and outcome.wake is Wake.NOTHING
    is_done = is_done or any(step.event and simulator.is_own(step.event.object) for step in outcome.events(Kind.DELETE))
    is_left = loss.fate.how is not How.UNWRITTEN or outcome.state.load(cells.UNSAVED) not in (None, UNKNOWN)
    return is_left and not (outcome.stopped or is_released or is_done)


def _repeats_a_write(fates: Fates, loss: Loss) -> bool:
    """Whether it only keeps memory in step with a copy in which the same change has been written."""
    earlier = loss.outcome.before(loss.change) if loss.outcome.events(Kind.ANY_WRITE) else []
    requests = [index for index, step in enumerate(earlier) if step.did is Did.EVENT and step.kind & Kind.FALLIBLE]
    if not requests or not earlier[requests[-1]].kind & Kind.ANY_WRITE:
        return False
    twins = (step.node for step in earlier[: requests[-1]] if step.did is Did.EVENT and step.kind & fates.changes)
    value = loss.change.node.operands[1:]
    return any(fates.field_of(twin) == loss.fate.field and twin.operands[1:] == value for twin in twins)


def _is_setter(frame: Frame) -> bool:
    return not frame.holds & (Kind.ANY_WRITE | Kind.CREATE | Kind.DELETE) and not _gives_result(frame)


def _gives_result(frame: Frame) -> bool:
    return any(result.type and result.type.name == "Result" for result in frame.function.results)
