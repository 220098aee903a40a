"""The scenario walker: runs a frame forward under a supposition, merging paths that agree on what matters."""

from __future__ import annotations

from collections.abc import Hashable
from heapq import heappop, heappush
from typing import TYPE_CHECKING

from reconlint.analysis.facts import FALSE, NIL, SOMETHING, Fact, Flag, Link, Results, Retry, State, Test, mention
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.scenario import DROP, Exit, Failure, Moment, Situation, Stop, Until, Watch
from reconlint.analysis.values import Value
from reconlint.analysis.walking import assignments, branches, merging
from reconlint.analysis.walking.effects import Effects
from reconlint.analysis.walking.invocation import Invoker
from reconlint.analysis.walking.judgement import Judge
from reconlint.analysis.walking.survey import Survey
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Expr, Var
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Jump, Label, Raise, Return
from reconlint.ir.shape import NEVER

if TYPE_CHECKING:
    from reconlint.analysis.binding.binder import Binder

_ZERO = {"error": NIL, "bool": FALSE, "Result": Fact(True, Retry.NONE)}
_ASKS_AGAIN = (Retry.AFTER, Retry.NOW)
_NOTHING: frozenset[object] = frozenset()


class Walk:
    """One situation and one watcher, with the summaries that its runs share."""

    def __init__(
        self, binder: Binder, situation: Situation, watch: Watch, survey: Survey, surveying: bool = False
    ) -> None:
        self.binder = binder
        self.situation = situation
        self.watch = watch
        self.survey = survey
        self.surveying = surveying
        self.failure: Failure | None = None
        self.may_be_sentinel = False  # the failure is not the API server's, so any library's NotFound may stand for it
        self.empty: Value | None = None  # the buffer that the failure left unfilled
        self.tested_deletion = False
        self.touched: set[Site] = set()
        self.judge = Judge(self)
        self.effects = Effects(self)
        self.invoker = Invoker(self)

    def suppose(self, failure: Failure, may_be_sentinel: bool) -> None:
        self.failure, self.may_be_sentinel = failure, may_be_sentinel

    def enter(self, frame: Frame, state: State) -> list[Exit]:
        for var in frame.function.results if not self.judge.python else ():
            if var.name and var.type:
                state.set(var, NIL if var.type.pointer else _ZERO.get(var.type.name))
        run = Run(self, frame)
        run.push(0, state)
        return run.finish()


class Run:
    """One frame being walked. Instructions are taken in order, so that all ways into a join are in before it runs."""

    def __init__(self, walk: Walk, frame: Frame, outermost: bool = False) -> None:
        self.walk = walk
        self.frame = frame
        self.outermost = outermost  # no caller is waiting that could still hold the failure
        # In a loop, the call that failed as supposed does so again.
        self.repeats: dict[Site, list[tuple[Results, Fact | None]]] = {}
        self.thrown_with: object = None  # the facts that a call last took to a handler; once is enough
        self.gave_up: set[Hashable] = set()  # the states in which some unwatched call's error has been returned
        # From here on, the run stops at the first place outside loops where all paths have met.
        self.pause_at = NEVER
        self.paused: list[tuple[int, State]] = []
        self._queue: list[int] = []
        self._waiting: dict[int, list[State]] = {}
        self._at_loops: dict[tuple[int, Hashable], State] = {}
        self._exits: dict[Hashable, Exit] = {}

    def site(self, at: int) -> Site:
        return self.frame.sites.get(at) or self.walk.binder.calls.site(self.frame, at)

    def fact(self, expr: Expr, at: int, state: State) -> Fact | None:
        return self.walk.judge.fact(expr, self.frame, at, state)

    def push(self, at: int, state: State) -> None:
        if at in self._waiting:
            self._waiting[at].append(state)
        else:
            self._waiting[at] = [state]
            heappush(self._queue, at)

    def finish(self) -> list[Exit]:
        shape = self.frame.shape
        while self._queue:
            at = heappop(self._queue)
            states = self._waiting.pop(at)
            if len(states) == 1 and at not in shape.loops:
                if at in shape.joins:
                    merging.tidy(shape, at, states[0])
            elif at in shape.joins or len(states) > merging.MOST_UNMERGED:
                merged = merging.merge(shape, at, states)
                states = self._unseen(at, merged) if at in shape.loops else list(merged.values())
            else:
                states = merging.distinct(states)
            if at >= self.pause_at and not self._queue and shape.loop_around(at) is None:
                self.paused = [(at, state) for state in states]
                break
            for state in states:
                if len(state.locals) > merging.MOST_VARIABLES:
                    merging.drop_dead_variables(shape, at, state)
                if not (self.outermost and self.is_settled(at, state)):
                    self._run(at, state)
        return list(self._exits.values())

    def show(self, event: Event, state: State, failed: bool = False, uses: bool = False) -> bool:
        """Shows an event to the watcher. Returns whether the path goes on."""
        walk, watch = self.walk, self.walk.watch
        if event.kind & Kind.FINALIZER and walk.situation.has_finalizer is not None:
            state.flags |= Flag.FINALIZERS_CHANGED
        if not event.kind & watch.kinds or (event.kind < Kind.STEP and not watch.only(event)):
            return True
        walk.binder.steps += 1
        mark = watch.step(state.mark, Moment(event, state, failed, uses))
        if mark is state.mark:
            return True
        if mark is DROP:
            return False
        if isinstance(mark, Stop):
            state.mark, state.trail = mark.mark, (state.trail, event)
            self.leave(Exit(state, event.site, stopped=event))
            return False
        if mark != state.mark:
            state.mark, state.trail = mark, (state.trail, event)
        return True

    def survives_use(self, at: int, state: State) -> bool:
        """Tells the watcher if the expressions just judged dereferenced what the failure left nil."""
        if not self.walk.judge.misused:
            return True
        self.walk.judge.misused = False
        return self.show(self.site(at).passing(Kind.USE), state)

    def leave(self, end: Exit) -> None:
        state = end.state
        place = end.at if end.stopped or self.frame.caller is None else None
        pointers = self.frame.shape.error_pointers
        outs = tuple(map(state.locals.get, pointers)) if pointers else ()
        linked = frozenset(it for it in state.shared.items() if it[1].link) if state.shared else _NOTHING
        key = (end.results, end.raised, end.stopped, end.settled, place, state.mark, state.flags, linked, outs)
        first = self._exits.setdefault(key, end)
        if first is not end:
            first.state.absorb(state)

    def throw(self, at: int, state: State, error: Fact, handler: Label | None) -> None:
        """Sends an exception to its handler, or out of the frame."""
        if handler is None:
            self.leave(Exit(state, self.site(at), raised=error))
            return
        if error.link and type(self.frame.code[at]) is Call:
            state.open_arm(at, self.frame.shape.meeting(at + 1, handler.index))
        state.set(self.frame.shape.thrown, error)
        self.push(handler.index, state)

    def unwind(self, at: int, state: State, defers: tuple[int, ...]) -> None:
        """Runs the deferred calls, last first, and leaves with what the results then hold."""
        states = [state]
        for deferred in reversed(defers):
            states = [after for one in states for after in self.walk.invoker.deferred(self, self.site(deferred), one)]
            if len(states) > merging.MOST_UNMERGED:
                states = list({(it.key(), self._results(it)): it for it in states[::-1]}.values())[::-1]
        for one in states:
            self.leave(Exit(one, self.site(at), self._results(one)))

    def is_settled(self, at: int, state: State) -> bool:
        """Ends a path on which the failure has no more to say."""
        if state.arms and at >= state.arms[-1].end:
            state.arms = tuple(arm for arm in state.arms if at < arm.end)
        until = self.walk.watch.until
        if not self.outermost or until is Until.RETURN or (until is Until.SETTLED and state.follows):
            return False
        for key, fact in (*state.locals.items(), *state.shared.items()):
            counts = fact.link and (until is Until.SETTLED or fact.link in Link.ERRORS)
            if counts and (type(key) is not Var or self.frame.shape.is_live(key, at)):
                return False
        self.leave(Exit(state, self.site(at), settled=True))
        return True

    def _results(self, state: State) -> Results:
        return tuple(map(state.get, self.frame.function.results))

    def _unseen(self, at: int, states: dict[Hashable, State]) -> list[State]:
        """A loop is walked again only while that loses some knowledge."""
        found = []
        for key, state in states.items():
            seen = self._at_loops.get((at, key))
            if seen is None:
                self._at_loops[at, key] = state.copy()
                found.append(state)
            elif seen.absorb(state):
                found.append(seen.copy())
        return found

    def _run(self, at: int, state: State) -> None:
        """Runs one state as far as it can go alone."""
        walk, code, shape, sites = self.walk, self.frame.code, self.frame.shape, self.frame.sites
        start, goes_on, self.thrown_with = at, True, None
        while goes_on:
            instruction = code[at]
            goes_on = False
            if type(instruction) is Call:
                goes_on = walk.invoker.call(self, sites.get(at) or self.site(at), state)
            elif type(instruction) is Assign:
                goes_on = assignments.perform(self, at, instruction, state)
            elif type(instruction) is Branch:
                branches.branch(self, at, instruction, state)
            elif type(instruction) is Jump:
                branches.jump(self, at, instruction, state)
            elif type(instruction) is Return:
                self._return(at, instruction, state)
            elif type(instruction) is Catch:
                state.set(instruction.var, state.get(shape.thrown))
                state.set(shape.thrown, None)
                goes_on = True
            elif type(instruction) is Raise and walk.judge.python:  # a Go panic ends the process, not the pass
                self._raise(at, instruction, state)
            at += 1
            if goes_on and at in shape.joins:
                self.push(at, state)
                break
        walk.binder.spend(at - start)

    def _note_leave(self, at: int, state: State, uses: bool) -> bool:
        watch = self.walk.watch
        matters = state.flags & Flag.FAILED or state.mark != watch.start
        if not matters and not watch.kinds & Kind.LEAVE:
            return True
        event, trail = self.site(at).passing(Kind.LEAVE), state.trail
        goes_on = self.show(event, state, uses=uses)
        if goes_on and matters and state.trail is trail:
            state.trail = (trail, event)
        return goes_on

    def _return(self, at: int, instruction: Return, state: State) -> None:
        facts = self.walk.judge.facts(instruction.values, self.frame, at, state)
        if not self.survives_use(at, state):
            return
        answer = facts[0] if state.arms and len(facts) == 1 else None
        if answer and isinstance(answer.const, bool) and not answer.link and any(arm.not_found for arm in state.arms):
            facts = [answer._replace(link=Link.DECIDED, test=Test.NOT_FOUND)]  # a home-made predicate
        for var, fact in zip(self.frame.function.results, facts, strict=False):
            assignments.set_variable(self, var, fact, state)
        if self.walk.surveying and any(it and it.const in _ASKS_AGAIN for it in facts):
            self.walk.survey.requeues.append(Exit(state.copy(), self.site(at), tuple(facts)))
        uses = bool(state.flags & Flag.FAILED) and any(it and it.link in Link.ERRORS for it in self._results(state))
        if self._note_leave(at, state, uses):
            self.unwind(at, state, state.defers)

    def _raise(self, at: int, instruction: Raise, state: State) -> None:
        error = self.fact(instruction.value, at, state) or SOMETHING
        if not instruction.implicit:
            if error.link not in Link.ERRORS or isinstance(error.const, tuple):
                error = self._new_exception(at, instruction, error, state)
            if not self.survives_use(at, state) or not self._note_leave(at, state, error.link in Link.ERRORS):
                return
        self.throw(at, state, error, instruction.handler)

    def _new_exception(self, at: int, instruction: Raise, error: Fact, state: State) -> Fact:
        """Notes its classes, for `except`, and how it depends on the failure."""
        judge = self.walk.judge
        names = judge.errors.class_names(judge.values.of(self.frame, instruction.value, at))
        cause = self.fact(instruction.cause, at, state) if instruction.cause else None
        if error.link in Link.ERRORS and not (cause and error.link == Link.REPLACED):
            link = error.link
        elif mention([error, cause]):
            link = Link.HIDDEN
        else:
            link = Link.REPLACED if state.follows else Link.NONE
        return Fact(True, names or (error.const if isinstance(error.const, tuple) else ...), link, origin=error.origin)
