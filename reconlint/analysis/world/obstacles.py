"""What can keep a deletion from ending: a request that fails on every try, with no way round it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Final, NamedTuple, TypeAlias

from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.interpreter import trail
from reconlint.analysis.interpreter.facts import Cause, Cell, Test
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did, Stack, Step
from reconlint.analysis.world import resources
from reconlint.analysis.world.deletion import DeletionPath
from reconlint.analysis.world.fields import STATUS, Equals, Part
from reconlint.analysis.world.finalizers import UNNAMED
from reconlint.analysis.world.handling import handling
from reconlint.analysis.world.outcomes import Outcome, Scenario, Trial, Wake
from reconlint.analysis.world.resources import is_one_object
from reconlint.analysis.world.simulator import Seed
from reconlint.frameworks.conditions import PREPARES
from reconlint.frameworks.things import nouns, says_assigned_id
from reconlint.frameworks.words import says_not_found, verb, words
from reconlint.ir.events import Kind

Fork: TypeAlias = tuple[Stack, Frame, int]

_MOST_LOOKS: Final = 12  # each costs a replay
_LOOKS: Final = Kind.READ | Kind.LIST


class Obstacle(NamedTuple):
    """A call whose failure keeps the finalizer, whatever else is chosen."""

    trial: Trial
    outcome: Outcome  # the plainest of those that keep it
    removal: Step | None  # what success would lead to, unless the framework removes the finalizer
    is_for_deletion: bool  # it is on the deletion path, and not ahead of it
    conditions: list[Step]  # the choices that lead to it, where the other way lets the object go

    @property
    def call(self) -> Step:
        return self.trial.call

    @property
    def is_silent(self) -> bool:
        """Whether the reconcile succeeds, and asks for no other."""
        return all(map(is_last, self.trial.outcomes))

    @property
    def is_awaited(self) -> bool:
        """Whether the code knows the resource to be gone, and does not take that for a failure."""
        return any(
            outcome.reacted(Reaction.RECOGNISED) and not outcome.returns_fault for outcome in self.trial.outcomes
        )

    @property
    def is_set_apart(self) -> bool:
        """Whether the cleanup itself, and no getter that it shares, has a branch for NotFound."""
        handled = handling(self.outcome)
        if not handled or not self.is_for_deletion:
            return False
        frame = handled.test.node.frame
        return not frame.caller or bool(frame.holds & Kind.REMOVAL) or verb(frame.function.name) != "read"

    @property
    def unguarded_id(self) -> str | None:
        """The ID in status that it is given, unless a test has shown that to be there."""
        given = (fact.symbol for fact in self.call.node.operands if fact and not fact.truth)
        fields = (part.field for part in given if isinstance(part, Part) and part.field.path[:1] == STATUS)
        return next(
            (field.spelling for field in fields if says_assigned_id(field.spelling) and not self.conditions), None
        )

    @property
    def is_guessed(self) -> bool:
        """An unreadable test has been taken both ways, so it leaves no doubt. An unreadable wrapper does."""
        outcomes = self.trial.outcomes
        is_tested = any(step.test is Test.UNREADABLE for outcome in outcomes for step in outcome.find(Did.TEST))
        return not is_tested and any(outcome.reacted(Reaction.GUESSED) for outcome in outcomes)

    @property
    def exit(self) -> Step | None:
        """The return by which the reconcile passes the removal by."""
        frames = {site.frame for site in self.removal.stack} if self.removal else set()
        return next(
            (step for step in self.outcome.aftermath() if step.did is Did.LEAVE and step.site.frame in frames), None
        )

    @property
    def leaves(self) -> list[Step]:
        """The returns that follow from the failure, innermost first."""
        return [
            step for step in self.outcome.aftermath() if step.did is Did.LEAVE and (step.branch or step.has_failure)
        ]


class Obstacles:
    def __init__(self, deletion: DeletionPath) -> None:
        self.deletion = deletion
        self.simulator = deletion.simulator
        self.binder = deletion.binder
        self._answers_at_add: set[tuple[Cell, bool | None]] | None = None
        self._requests: dict[int, list[Step]] = {}
        driver = self.simulator.driver
        self._is_hook = driver.is_open and words(driver.root.function.name) == ("on", "finalize")

    @property
    def is_surely_deleting(self) -> bool:
        """False for a function that removes a finalizer without asking whether the object is being deleted."""
        simulator = self.simulator
        is_named = "finalize" in words(simulator.driver.root.function.name)
        return bool(simulator.driver.deleting or simulator.model.tests_deletion or is_named)

    def scenarios(self) -> list[Scenario]:
        simulator = self.simulator
        found = simulator.scenarios(Seed.DELETING) if simulator.finalizers.all or self._is_hook else []
        return found if self.is_surely_deleting or verb(simulator.driver.root.function.name) == "delete" else []

    def ways_out(self, scenario: Scenario) -> list[Outcome]:
        """The reconciles with no fault that remove a finalizer."""
        outcomes = self.simulator.without_fault(scenario)
        return [one for one in outcomes if not one.stopped and self.removed(one)]

    def removed(self, outcome: Outcome) -> frozenset[str]:
        """Code out of sight is trusted to save a removal if no path does, and to make one after its hook."""
        held, twins = outcome.scenario.world.finalizers, self.simulator.without_fault(outcome.scenario)
        if not held:
            return frozenset({UNNAMED} if outcome.succeeds else ())
        is_saved_unseen = not any(twin.drops_finalizer for twin in twins)
        return held if is_saved_unseen and self.removal(outcome) else held - outcome.world.finalizers

    def removal(self, outcome: Outcome) -> Step | None:
        removals = (step for step in reversed(outcome.events(Kind.REMOVAL)) if step.event)
        return next((step for step in removals if step.event and self.simulator.is_own(step.event.object)), None)

    def requests(self, kinds: int) -> list[Step]:
        """Those that a deleting object's reconcile can make."""
        if kinds not in self._requests:
            steps = (step for outcome in self.simulator.faultless(Seed.DELETING) for step in outcome.events(kinds))
            self._requests[kinds] = list({step.stack: step for step in steps}.values())
        return self._requests[kinds]

    def find(self, cause: Cause, kinds: int, calls: Callable[[Step], object]) -> Iterator[Obstacle]:
        """Tries each of the `calls` that lies on a way out."""
        seen: set[Stack] = set()
        blamed: set[Site] = set()
        for scenario in self.scenarios():
            steps = [step for outcome in self.ways_out(scenario) for step in outcome.events(kinds)]
            for step in sorted(steps, key=Step.order):
                if step.stack in seen or step.site in blamed:
                    continue
                seen.add(step.stack)
                if self._is_on_other(step) and calls(step) and (found := self.meet(scenario, step, cause)):
                    blamed.add(step.site)
                    yield found

    def preparation(self) -> tuple[Site, Obstacle] | None:
        """A validation or a download ahead of the deletion test, which the user's own input can make fail for good."""
        for scenario in self.scenarios() if self.simulator.model.tests_deletion else ():
            shared = {step.stack for step in _failures(self.simulator.outcomes(Seed.LIVE))}
            for step in _failures(self.simulator.sweep(scenario)):
                check = next((site for site in step.stack if PREPARES.intersection(site.words)), None)
                is_ahead = step.stack in shared and (step.event or check is step.site)
                found = self.meet(scenario, step, Cause.FAILED) if check and is_ahead else None
                if check and found and found.removal and step.order() < found.removal.order():
                    return check, found
        return None

    def was_ruled_out(self, choice: Step) -> bool:
        """Whether the finalizer is added only to objects that answer a question about themselves the other way."""
        asked = choice.fact
        if not (asked and asked.symbol):
            return False
        if self._answers_at_add is None:
            added = (one.state.trail for one in self.simulator.faultless(Seed.NEW) if one.events(Kind.FINALIZER_ADD))
            facts = (node.fact for node in trail.nodes_in(added) if node.did is Did.CHOICE)
            self._answers_at_add = {(fact.symbol, fact.truth) for fact in facts if fact and fact.symbol}
        answers = self._answers_at_add
        return (asked.symbol, not asked.truth) in answers and (asked.symbol, asked.truth) not in answers

    def meet(self, scenario: Scenario, call: Step, cause: Cause) -> Obstacle | None:
        trial = self.simulator.trial(scenario, call, cause)
        # A refusal is not the conflict or the AlreadyExists that some branch singles out.
        outcomes = [one for one in trial.outcomes if one.reacted(Reaction.FINAL) or not one.reacted(Reaction.SINGLED)]
        outcomes = outcomes if cause is Cause.FAILED else trial.outcomes
        if not outcomes or any(outcome.stopped and not outcome.reacted(Reaction.USED) for outcome in outcomes):
            return None
        outcomes = [outcome for outcome in outcomes if not outcome.stopped]
        removed = frozenset[str]().union(*map(self.removed, outcomes))
        ways = [way for way in self.ways_out(scenario) if self.removed(way) - removed and _passes(way, call)]
        if not (ways and outcomes):
            return None
        first_read = self.binder.ownership.first_read
        if first_read and not any(
            step.event and self.simulator.is_own(step.event.object) for step in outcomes[0].events(Kind.READ)
        ):
            return None  # a controller of several kinds is still fetching its object
        conditions = self._conditions(trial)
        if any(
            self.was_ruled_out(choice) or any(_changes_answer(one, choice) for one in outcomes) for choice in conditions
        ):
            return None
        if cause is Cause.NOT_FOUND and (self._is_made_again(trial) or self._is_spared(trial, conditions)):
            return None
        plainest = min(outcomes, key=lambda one: (one.reacted(Reaction.GUESSED), not one.returns_fault))
        trial = trial._replace(outcomes=outcomes)
        return Obstacle(trial, plainest, self.removal(ways[0]), bool(self.deletion.way(call)), conditions)

    def is_for_deletion(self, branch: Step) -> bool:
        """Whether only a deleting object comes to a branch."""
        return bool(self.deletion.way(branch)) or not self.simulator.model.tests_deletion

    def delete_of(self, step: Step) -> Step | None:
        """The cleanup that deletes what a request reads or updates."""
        event = step.event
        assert event
        if event.external and "list" in step.site.words:
            return None
        for delete in filter(self.deletion.is_cleanup, self.requests(Kind.DELETE)):
            other = delete.event
            assert other
            if is_one_object(step, delete):
                return delete
            if (
                event.external == other.external
                and resources.is_alike(self.binder, step, delete)
                and self.deletion.way(step)
            ):
                is_beside = step.site.frame in [site.frame for site in delete.stack[-2:]]
                if (is_beside and not (event.object and other.object)) or event.external:
                    return delete
        return None

    def _is_on_other(self, step: Step) -> bool:
        event = step.event
        is_own = event and not event.external and self.simulator.is_own(event.object)
        return not is_own and not self.simulator.driver.addresses_own_kind(step.site)

    def _conditions(self, trial: Trial) -> list[Step]:
        taken = choices(trial.outcomes)
        others = choices(self.ways_out(trial.scenario))
        return [
            step
            for (fork, way), step in taken.items()
            if (fork, not way) not in taken and (fork, not way) in others and step.order() < trial.call.order()
        ]

    def _is_made_again(self, trial: Trial) -> bool:
        """Whether deletion itself creates what is missing, so that the next try finds it."""
        call, makes = trial.call, Kind.CREATE | Kind.WRITE
        nearby = [step for outcome in trial.outcomes for step in outcome.events(makes)]
        made = [step for step in nearby if step.kind == Kind.CREATE or (step.event and step.event.meaning.absorbs)]
        if call.kind == Kind.LIST and any(step.kind == Kind.CREATE and in_loop(step) for step in made):
            return True  # one call may create objects of several kinds
        if any(resources.may_be_same(self.binder, call, step) for step in made if self._is_on_other(step)):
            return call.kind != Kind.DELETE or any(step.callers == call.callers for step in made)
        return call.kind != Kind.DELETE and any(
            resources.is_alike(self.binder, call, step) for step in self.requests(Kind.CREATE)
        )

    def _is_spared(self, trial: Trial, conditions: list[Step]) -> bool:
        """Whether the next try turns off earlier: at a look for the same resource, or for one that it has deleted."""
        call = trial.call
        steps = {step.stack: step for outcome in trial.outcomes for step in outcome.events(_LOOKS | Kind.DELETE)}
        earlier = [step for step in steps.values() if step.order() < call.order() and self._is_on_other(step)]
        deleted = [step for step in earlier if step.kind == Kind.DELETE]
        if in_loop(call) and any(step.kind == Kind.LIST for step in earlier) and call.kind != Kind.LIST:
            return True
        if call.kind == Kind.DELETE and self._is_searched_for(trial):
            return True
        for step in sorted(earlier, key=Step.order, reverse=True)[:_MOST_LOOKS]:
            event = step.event
            assert event
            is_same = bool(step.kind & _LOOKS) and self._may_look_for(step, call)
            if is_same and (event.external or event.meaning.absorbs or event.meaning.guessed or step.kind == Kind.LIST):
                # Such a look may tell of absence by its result, which a test on the way then finds.
                frames = {site.frame for site in step.stack}
                if any(test.node.frame in frames and step.order() < test.order() for test in conditions):
                    return True
            if not (is_same or any(resources.may_be_same(self.binder, step, delete) for delete in deleted)):
                continue
            look = self.simulator.trial(trial.scenario, step, Cause.NOT_FOUND)
            is_paired = is_one_object(step, call) or (is_same and step.callers == call.callers)
            if not is_paired and self._is_made_again(look):
                continue
            absent = look.outcomes
            turned = [outcome for outcome in absent if not _passes(outcome, call)]
            if event.external and not self.deletion.way(step) and len(turned) < len(absent):
                continue  # such as a log-in, which lists what it may see
            if any(
                outcome.drops_finalizer or (is_same and outcome.succeeds and _knows_absence(outcome, step))
                for outcome in turned
            ):
                return is_same or len(turned) == len(absent)
            if (
                is_same
                and len(turned) == len(absent)
                and (
                    is_one_object(step, call)
                    or (call.kind != Kind.DELETE and self._is_sole(step))
                    or self.delete_of(step)
                )
            ):
                return True  # then that look is the obstacle
        return False

    def _is_searched_for(self, trial: Trial) -> bool:
        """Whether a getter comes first that makes its own not-found error, after which the finalizer can go."""
        call = trial.call
        ahead, subject = {site.frame: site.index for site in call.stack}, resources.subject(self.binder, call)
        leaves = (leave for way in self.ways_out(trial.scenario) for leave in way.find(Did.LEAVE))
        return any(
            site.index < ahead.get(site.frame, -1) and verb(site.name) == "read" and nouns(site.name) <= subject
            for leave in leaves
            if leave.fact and leave.fact.error and any(map(says_not_found, leave.fact.error.names))
            for site in leave.callers
        )

    def _is_sole(self, read: Step) -> bool:
        """Whether a reconcile is unlikely to deal with several objects of this kind."""
        kind = resources.kind_of(self.binder, read.event) if read.event else resources.UNKNOWN_KIND
        return kind not in (resources.UNKNOWN_KIND, "Secret", "ConfigMap")

    def _may_look_for(self, look: Step, call: Step) -> bool:
        ours, theirs = (resources.subject(self.binder, step) for step in (look, call))
        assert look.event and call.event
        if look.event.external != call.event.external or is_one_object(look, call):
            return is_one_object(look, call)
        if ours and theirs:  # a lister's field often has a shortened name
            return any(one.endswith(other) or other.endswith(one) for one in ours for other in theirs)
        return call.kind != Kind.READ or ours == theirs


def is_last(outcome: Outcome) -> bool:
    """Whether a reconcile succeeds and asks for no other. For an unknown caller, it returns nothing but zeros."""
    if not outcome.succeeds or outcome.wake is not Wake.UNKNOWN:
        return outcome.succeeds and outcome.wake is Wake.NOTHING
    leaves = outcome.latest(lambda node: node.did is Did.LEAVE and node.frame.caller is None)
    return all(fact and fact.truth is False for leave in leaves for fact in leave.node.operands)


def choices(outcomes: list[Outcome]) -> dict[tuple[Fork, bool], Step]:
    """The branches that could go either way, each with the way that some of these paths take."""
    steps = (step for outcome in outcomes for step in outcome.find(Did.CHOICE))
    return {(fork_of(step), bool(step.fact and step.fact.const)): step for step in steps}


def fork_of(choice: Step) -> Fork:
    return choice.callers, choice.node.frame, choice.node.at


def asked_part(choice: Step) -> Part | None:
    """The field of the reconciled object that a branch tests."""
    symbol = choice.fact.symbol if choice.fact else None
    return symbol.part if isinstance(symbol, Equals) else symbol if isinstance(symbol, Part) else None


def in_loop(step: Step) -> bool:
    return any(site.frame.shape.loop_around(site.index) is not None for site in step.stack)


def _failures(outcomes: list[Outcome]) -> list[Step]:
    steps = (step for outcome in outcomes if outcome.fault is Cause.FAILED for step in outcome.find(Did.FAULT))
    return sorted({step.stack: step for step in steps}.values(), key=Step.order)


def _knows_absence(outcome: Outcome, look: Step) -> bool:
    """A requeue that follows any failure of a look says nothing about the resource."""
    return look.kind == Kind.LIST or outcome.reacted(Reaction.RECOGNISED)


def _passes(outcome: Outcome, call: Step) -> bool:
    """A call that is no request leaves no step."""
    return not call.event or outcome.makes(call)


def _changes_answer(outcome: Outcome, choice: Step) -> bool:
    """Whether the reconcile assigns to a field that brought it here, so that the next may go the other way."""
    part = asked_part(choice)
    return part is not None and part in outcome.state.heap
