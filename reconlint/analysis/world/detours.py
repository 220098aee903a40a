"""The branches by which a deleting object leaves every way to its finalizer's removal, and why it takes them."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Site
from reconlint.analysis.interpreter.trail import Did, Node, Step
from reconlint.analysis.values import Value, status_owner
from reconlint.analysis.world.fields import STATUS
from reconlint.analysis.world.obstacles import Obstacles, asked_part, choices, is_last
from reconlint.analysis.world.outcomes import Outcome
from reconlint.analysis.world.prerequisites import origins
from reconlint.analysis.world.simulator import Simulator
from reconlint.frameworks import conditions
from reconlint.frameworks.intent import says_retry
from reconlint.frameworks.things import says_assigned_id
from reconlint.frameworks.words import says_not_found, verb, words
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Attr, Const, Expr, Global, Op, Var
from reconlint.ir.instructions import Branch


class Reason(Enum):
    NOTHING_THERE = auto()  # a look-up outside the cluster found nothing
    NOT_RECORDED = auto()  # a field that a successful create fills is empty
    NO_OWNER = auto()
    RETAINED = auto()
    INVALID = auto()
    UP_TO_DATE = auto()


class Detour(NamedTuple):
    branch: Step
    reason: Reason
    outcome: Outcome
    leave: Step  # the return that it leads to
    removal: Step | None
    is_for_deletion: bool  # the branch is on the deletion path, and not ahead of it
    is_silent: bool  # every way on from it succeeds, and asks for no other reconcile
    is_for_create: bool  # a look-up has found nothing, and a live object would go on to create it
    skips_cleanup: bool  # the other way deletes something


def detours(obstacles: Obstacles) -> Iterator[Detour]:
    simulator = obstacles.simulator
    for scenario in obstacles.scenarios():
        ways = obstacles.ways_out(scenario)
        rest = [one for one in simulator.without_fault(scenario) if one not in ways] if ways else []
        onward = choices(ways)
        for (fork, way), branch in choices(rest).items():
            if (fork, way) in onward or (fork, not way) not in onward:
                continue
            if not (reason := Question(obstacles.binder, branch).reason(obstacles)):
                continue
            part = asked_part(branch)  # of a `switch` with a case for each policy, no more than the default is left
            is_default = part and any(asked_part(step) is part and other != fork for (other, _), step in onward.items())
            if obstacles.was_ruled_out(branch) or (is_default and reason is Reason.RETAINED):
                continue
            ends = [(one, step) for one in rest if (step := choices([one]).get((fork, way)))]
            paths = [([*one.before(step), step], one.after(step)) for one, step in ends]
            if any(one.stopped for one, _ in ends) or any(_moves_on(obstacles.binder, *path) for path in paths):
                continue
            leaves = [step for step in paths[0][1] if step.did is Did.LEAVE and len(step.stack) <= len(branch.stack)]
            is_for_deletion = obstacles.is_for_deletion(branch)
            is_for_create = reason is Reason.NOTHING_THERE and not is_for_deletion and _leads_to_create(branch)
            leaves = [_next_test(branch)] if is_for_create else leaves
            yield Detour(
                branch,
                reason,
                ends[0][0],
                leaves[0] if leaves else branch,
                obstacles.removal(ways[0]),
                is_for_deletion,
                all(is_last(one) for one, _ in ends),
                is_for_create,
                any(step.order() > branch.order() for one in ways for step in one.events(Kind.DELETE | Kind.REMOTE)),
            )


def answers_by_result(obstacles: Obstacles, look: Step) -> bool:
    """Whether the code expects a look-up to tell of absence with an empty result."""
    outcomes = [
        outcome for scenario in obstacles.scenarios() for outcome in obstacles.simulator.without_fault(scenario)
    ]
    tests = (Question(obstacles.binder, step) for step in choices(outcomes).values() if step.callers == look.callers)
    return any(test.call is look.site and test.finds_nothing() for test in tests)


def _leads_to_create(branch: Step) -> bool:
    later = (site for site in branch.node.frame.active if site.index > branch.node.at)
    return any(verb(site.name) == "create" and site.holds & (Kind.CREATE | Kind.REMOTE) for site in later)


def _next_test(choice: Step) -> Step:
    """The test that keeps a deleting object from the create. The return may serve every way."""
    frame, branch = choice.node.frame, choice.node.frame.code[choice.node.at]
    assert isinstance(branch, Branch) and choice.fact
    later = range((branch.yes if choice.fact.const else branch.no).index, len(frame.code))
    at = next((at for at in later if isinstance(frame.code[at], Branch)), choice.node.at)
    return Step(choice.callers, Node(None, Did.CHOICE, frame, at))


def _moves_on(binder: Binder, before: list[Step], after: list[Step]) -> bool:
    """Whether the detour starts something that can change the next reconcile's answer."""
    if any(step.kind & (Kind.CREATE | Kind.DELETE) for step in after):
        return True
    if any(
        step.kind == Kind.ESCAPE and step.site.call.results and len(step.site.args) > 2
        for step in after
        if step.site.is_call
    ):
        return True  # a library that is given a client and the object may remove the finalizer
    branch = before[-1].site
    ends = (step.site for step in after if step.did is Did.LEAVE and step.site.frame is branch.frame)
    end = next(ends, branch).index
    calls = [site for site in binder.calls.made_by(branch.frame) if branch.index < site.index < end]
    calls += [step.site for step in after if step.did is Did.CALL]
    calls += [
        inner
        for call in calls
        if call.is_readable
        for frame in binder.targets(call)
        for inner in binder.calls.made_by(frame)
    ]
    if any(says_retry(call.name) and not call.call.results for call in calls):
        return True  # it puts its key back into a queue
    changed = {
        step.event.detail.field
        for step in after
        if step.event and step.event.detail and step.kind == Kind.STATUS_CHANGE
    }
    if not any(step.kind == Kind.STATUS_CHANGE for step in after):
        return False
    earlier = (
        Question(binder, step)
        for step in before[:-1]
        if step.did is Did.CHOICE and step.callers == before[-1].callers[: len(step.callers)]
    )
    return Question(binder, before[-1]).subject.field in changed or any(one.reads_progress() for one in earlier)


class Question:
    """A branch's test, read as "this subject is empty" or, of two things that are compared, "they are equal"."""

    def __init__(self, binder: Binder, choice: Step) -> None:
        self.binder = binder
        self.site = choice.site
        self.part = asked_part(choice)
        branch, way = self.site.frame.code[self.site.index], bool(choice.fact and choice.fact.const)
        assert isinstance(branch, Branch)
        test: Expr = branch.test
        self.holds = not way
        self.is_nil_test = self.is_count = False
        self.compared: tuple[Expr, ...] = ()
        if isinstance(test, Op) and test.op in ("==", "!=", ">"):
            one, other = test.args[::-1] if isinstance(test.args[0], Const) and test.op != ">" else test.args
            self.holds = way == (test.op == "==")
            self.is_count = isinstance(other, Const) and type(other.value) is int
            if isinstance(other, Const) and not other.value:
                test, self.is_nil_test = one, other.value is not False
            else:
                self.compared = test.args
        self.expr = test.args[0] if isinstance(test, Op) and test.op in ("len", "deref") else test
        self.subject = self._value(self.compared[0] if self.compared else self.expr)
        self.call = self._call()
        self.said = {word for expr in self.compared or (self.expr,) for word in self._words(expr)}

    def reason(self, obstacles: Obstacles) -> Reason | None:
        said, call, is_python = self.said, self.call, self.binder.values.python
        if isinstance(self.expr, Op) and not self.compared:
            return None
        if self.lacks_owner():
            return Reason.NO_OWNER
        if said & conditions.HANDS_OFF:
            return None
        if self._retains(obstacles.simulator):
            return Reason.RETAINED
        if self.compared:
            return Reason.UP_TO_DATE if self.holds and said & conditions.FRESHNESS and self.reads_status() else None
        if call and conditions.VALIDATES.intersection(call.words):
            return Reason.INVALID if self.holds != self.is_nil_test else None
        if call and call.meaning.effect is Effect.MATCHES:
            return Reason.NOTHING_THERE if not self.holds and says_not_found(" ".join(self._words(self.expr))) else None
        if self.finds_nothing():
            return Reason.NOTHING_THERE
        path = self.part.field.path if self.part else ()
        if path and self.holds and (self.is_nil_test or is_python) and "conditions" not in path:
            is_written = path[:1] == STATUS and path in obstacles.simulator.model.fields.assigned
            if self.part and (is_written or says_assigned_id(self.part.field.spelling)):
                return None if is_set_before_add(obstacles, self.subject.field) else Reason.NOT_RECORDED
        return Reason.UP_TO_DATE if {"up", "date"} <= said or self.reads_progress() else None

    def lacks_owner(self) -> bool:
        is_nil_test = self.is_nil_test or self.binder.values.python
        return is_nil_test and self.holds and not self.compared and conditions.says_owner(self.said)

    def asks_stage(self, is_ahead: bool) -> bool:
        """Whether it may ask how far the object has come. Cleanup runs because an ID is there, so that is no stage."""
        if is_ahead:
            return self.lacks_owner() or self.reads_status()
        return not self.binder.values.python and (self.reads_progress() or not (self.part or self.is_nil_test))

    def is_deadline(self) -> bool:
        return not conditions.DEADLINES.isdisjoint(self.said)

    def reads_status(self) -> bool:
        made_from = origins(self.binder, list(map(self._value, self.compared or (self.expr,))))
        is_own = self.binder.ownership.is_own
        return bool(self.part and self.part.field.path[:1] == STATUS) or any(
            is_own(status_owner(value)) for value in made_from
        )

    def reads_progress(self) -> bool:
        """Whether it asks for a phase, a flag or a condition in status. An ID is none."""
        return not self.is_nil_test and self.reads_status()

    def _retains(self, simulator: Simulator) -> bool:
        """A setting that says to keep the resource, a policy that is not "Delete", or a `Prune` that is off."""
        said, call = self.said, self.call
        listed = {event.object for event in simulator.events(Kind.LIST)}
        given = origins(self.binder, self.binder.values.arguments(call)) if call else []
        is_found_out = call and (
            call.holds & Kind.FALLIBLE
            or verb(call.name) == "delete"
            or any(value.root.main in listed for value in given)
        )
        if self.is_count or is_found_out or "finalizer" in said:
            return False
        if said & conditions.RETAINS:
            is_chosen = self.holds == bool(self.compared)
        elif self.compared:
            wanted = list(self._words(self.compared[1]))[-1:]
            is_chosen = (
                bool(self.part) and not self.holds and "policy" in said and not conditions.PRUNES.isdisjoint(wanted)
            )
        else:
            is_switch = (
                self.part and not self.is_nil_test and conditions.PRUNES.intersection(words(self.subject.field)[:1])
            )
            is_chosen = bool(is_switch) and self.holds
        return is_chosen and not self.reads_status()

    def finds_nothing(self) -> bool:
        call, said = self.call, self.said
        if call and call.words[:1] == ("load",) and call.holds & Kind.REMOTE:  # `exists, err := LoadUser()`
            return self.holds and call.call.results[:-1] == (self.expr,)
        if not call or verb(call.name) != "read" or self.subject.root.is_buffer:
            return False
        if not (call.holds & Kind.READ or len(call.call.results) > 1):
            return False
        if self.is_nil_test or self.binder.values.python:
            return self.holds and (isinstance(self.expr, Var) or says_assigned_id(self.subject.field))
        is_denied = self.holds and call.call.results[1:-1] == (self.expr,)  # comma ok
        return is_denied or bool(said & (conditions.PRESENT if self.holds != ("not" in said) else conditions.ABSENT))

    def _call(self) -> Site | None:
        """The call in this function that set the tested variable."""
        expr, frame = self.expr, self.site.frame
        while isinstance(expr, Attr):
            expr = expr.base
        places = frame.shape.reaching(expr, self.site.index) if isinstance(expr, Var) else []
        site = self.binder.calls.site(frame, places[0]) if len(places) == 1 and places[0] >= 0 else None
        if isinstance(expr, Var) and expr is not self.expr and not (site and site.is_call):  # a look-up fills it in
            site = next((one for one in frame.active if one.index < self.site.index and expr in one.args), None)
        return site if site and site.is_call and not (self.part and expr is not self.expr) else None

    def _words(self, expr: Expr) -> Iterator[str]:
        """Of the fields, constants and calls that it stands for. A local's name could be anything."""
        value = self._value(expr)
        names = [value.field, value.text or "", value.name.name if value.name else ""]
        names += [expr.name] if isinstance(expr, Global) else []
        if call := value.origin or (self.call if isinstance(expr, Var) else None):
            names += [call.name, call.strings, *(arg.name for arg in call.args if isinstance(arg, Global | Attr))]
        return (word for name in names for word in words(name))

    def _value(self, expr: Expr) -> Value:
        return self.binder.values.argument(self.site, expr).main


def is_set_before_add(obstacles: Obstacles, field: str) -> bool:
    """Whether the finalizer is added only once this status field is written, so that a deleting object has it."""
    simulator = obstacles.simulator
    adds = [Step.of(add) for add in simulator.events(Kind.FINALIZER_ADD) if simulator.is_own(add.object)]
    changes = simulator.events(Kind.STATUS_CHANGE)
    writes = [Step.of(write).order() for write in changes if write.detail and write.detail.field == field]
    requests = [Step.of(request).order() for request in simulator.events(Kind.FALLIBLE)]
    return bool(adds) and all(
        any(not any(add.order() <= request < write for request in requests) for write in writes) for add in adds
    )
