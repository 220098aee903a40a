"""The scenario walker: runs a frame forward under a supposition, merging paths that agree on what matters."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Any

from reconlint.analysis.effects import Effects
from reconlint.analysis.facts import FALSE, NIL, SOMETHING, Arm, Fact, Flag, Link, Retry, State, Test
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.invocation import Invoker
from reconlint.analysis.judgement import Judge, mention
from reconlint.analysis.scenario import DROP, Exit, Failure, Moment, Situation, Stop, Until, Watch
from reconlint.analysis.survey import Survey
from reconlint.analysis.values import Value
from reconlint.frameworks.words import says_error
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Attr, Const, Expr, Index, Op, Var
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Jump, Label, Raise, Return
from reconlint.ir.shape import NEVER

if TYPE_CHECKING:
    from reconlint.analysis.binding import Binder

_MOST_UNMERGED = 8
_MOST_APART = 24
_MOST_MARKS = 4
_LONGEST_ARM = 80  # instructions; past them it is the rest of the function, and no answer to the failure
_ZERO = {"error": NIL, "bool": FALSE, "Result": Fact(True, Retry.NONE)}


_THROWN = Var("", None)  # type: ignore[arg-type]  # the exception on its way to a handler, in any function
_THROWN.last = NEVER


class Walk:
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

    def show(self, event: Event, state: State, run: Run, failed: bool = False, uses: bool = False) -> bool:
        """Shows an event to the watcher. Returns whether the path goes on."""
        watch = self.watch
        if not event.kind & watch.kinds or (event.kind < Kind.STEP and not watch.only(event)):
            return True
        self.binder.steps += 1
        moment = Moment(event, failed, state.follows, uses, state.in_not_found, bool(state.flags & Flag.DEFERRED))
        mark = watch.step(state.mark, moment)
        if mark is DROP:
            return False
        if isinstance(mark, Stop):
            state.mark, state.trail = mark.mark, (state.trail, event)
            run.leave(Exit(state, event.site, stopped=event))
            return False
        if mark != state.mark:
            state.mark, state.trail = mark, (state.trail, event)
        return True


class Run:
    """One frame being walked. Instructions are taken in order, so that all ways into a join are in before it runs."""

    def __init__(self, walk: Walk, frame: Frame, outermost: bool = False) -> None:
        self.walk = walk
        self.frame = frame
        self.outermost = outermost  # no caller is waiting that could still hold the failure
        # In a loop, the call that failed as supposed does so again.
        self.repeats: dict[Site, list[tuple[tuple[Fact | None, ...], Fact | None]]] = {}
        self.thrown_with: object = None  # the facts that a call last took to a handler; once is enough
        self._queue: list[int] = []
        self._waiting: dict[int, list[State]] = {}
        self._at_loops: dict[tuple[int, Hashable], State] = {}
        self._exits: dict[Hashable, Exit] = {}

    def site(self, at: int) -> Site:
        return self.frame.sites.get(at) or self.walk.binder.calls.site(self.frame, at)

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
            if at in shape.joins or len(states) > _MOST_UNMERGED:
                states = self._merge(at, states)
            elif len(states) > 1:
                states = list(
                    {
                        (it.key(), frozenset(it.locals.items()), frozenset(it.shared.items())): it
                        for it in states[::-1]
                    }.values()
                )[::-1]
            for state in states:
                if not (self.outermost and self.is_settled(at, state)):
                    self._run(at, state)
        return list(self._exits.values())

    def leave(self, end: Exit) -> None:
        state = end.state
        place = end.at if end.stopped or self.frame.caller is None else None
        outs = tuple(map(state.locals.get, self.frame.shape.error_pointers))
        linked = frozenset(it for it in state.shared.items() if it[1].link) if state.shared else None
        key = (end.results, end.raised, end.stopped, end.settled, place, state.mark, state.flags, linked, outs)
        if key in self._exits:
            self._exits[key].state.absorb(state)
        else:
            self._exits[key] = end

    def throw(self, at: int, state: State, error: Fact, handler: Label | None) -> None:
        """Sends an exception to its handler, or out of the frame."""
        if handler is None:
            self.leave(Exit(state, self.site(at), raised=error))
            return
        if error.link and type(self.frame.code[at]) is Call:
            self._open_arm(state, at, self.frame.shape.meeting(at + 1, handler.index), False)
        state.set(_THROWN, error)
        self.push(handler.index, state)

    def assign(self, var: Var, fact: Fact | None, state: State) -> None:
        if fact and state.flags & Flag.FAILED:
            was = state.get(var)
            is_error = not self.walk.judge.python and (
                bool(was and was.link in Link.ERRORS)
                or (bool(var.name or var.type) and self.walk.binder.program.holds_error(var))
            )
            fact = self._derived(fact, state, is_error)
        state.set(var, fact)

    def unwind(self, at: int, state: State, defers: tuple[int, ...]) -> None:
        """Runs the deferred calls, last first, and leaves with what the results then hold."""
        states = [state]
        for deferred in reversed(defers):
            states = [after for one in states for after in self.walk.invoker.deferred(self, self.site(deferred), one)]
            if len(states) > _MOST_UNMERGED:
                states = list({(it.key(), self._results(it)): it for it in states[::-1]}.values())[::-1]
        for one in states:
            self.leave(Exit(one, self.site(at), self._results(one)))

    def _results(self, state: State) -> tuple[Fact | None, ...]:
        return tuple(map(state.get, self.frame.function.results))

    def _derived(self, fact: Fact, state: State, is_error: bool, is_field: bool = False) -> Fact:
        """What is set because of the failure depends on it too."""
        if is_error:
            if fact.link == Link.MENTION:
                return Fact(True, link=Link.HIDDEN)
            is_new = fact.truth and not fact.link and fact.const is not ... and not fact.origin and state.follows
            return (
                fact._replace(link=Link.REPLACED)
                if is_new
                else fact._replace(link=Link.NONE)
                if fact.truth is False
                else fact
            )
        if (
            (state.arms or (state.follows and is_field))
            and not fact.link
            and fact.const is not ...
            and not isinstance(fact.const, Retry)
        ):
            return fact._replace(link=Link.DECIDED)
        return fact

    def _merge(self, at: int, states: list[State]) -> list[State]:
        shape, merged = self.frame.shape, {}
        function = self.frame.function
        for state in states:
            if len(state.locals) > 2 or state.flags & Flag.FAILED:
                state.locals = {
                    var: fact
                    for var, fact in state.locals.items()
                    if at <= var.last
                    or (shape.loops and shape.is_live(var, at))
                    or var in function.results
                    or var in shape.error_pointers
                }
            if state.arms:
                state.arms = tuple(arm for arm in state.arms if arm.start < at < arm.end)
            key = state.key()
            if key in merged:
                merged[key].absorb(state)
            else:
                merged[key] = state
        if len(merged) > _MOST_MARKS and (sort := self.walk.watch.sort):
            merged = _thin(merged.values(), sort)
        if len(merged) > _MOST_APART and any(it.flags & Flag.FAILED for it in states):
            merged = _blur(merged.values())
        if at in shape.loops:
            return list(self._unseen(at, merged))
        return list(merged.values())

    def is_settled(self, at: int, state: State) -> bool:
        """Ends a path on which the failure has no more to say."""
        until = self.walk.watch.until
        if state.arms and at >= state.arms[-1].end:
            state.arms = tuple(arm for arm in state.arms if at < arm.end)
        if not self.outermost or until is Until.RETURN or (until is Until.SETTLED and state.follows):
            return False
        shape, results = self.frame.shape, self.frame.function.results
        for key, fact in state.linked():
            is_live = (
                type(key) is not Var
                or key.captured
                or key in results
                or shape.is_live(key, at)
                or key in shape.error_pointers
            )
            if is_live and (until is Until.SETTLED or fact.link in Link.ERRORS):
                return False
        self.leave(Exit(state, self.site(at), settled=True))
        return True

    def _unseen(self, at: int, states: dict[Hashable, State]) -> Iterator[State]:
        """A loop is walked again only while that loses some knowledge."""
        for key, state in states.items():
            seen = self._at_loops.get((at, key))
            if seen is None:
                self._at_loops[at, key] = state.copy()
                yield state
            elif seen.absorb(state):
                yield seen.copy()

    def _run(self, at: int, state: State) -> None:
        walk, code, joins = self.walk, self.frame.code, self.frame.shape.joins
        start = at
        self.thrown_with = None
        while True:
            instruction = code[at]
            if type(instruction) is Call:
                goes_on = walk.invoker.call(self, self.site(at), instruction, state)
            elif type(instruction) is Assign:
                goes_on = self._assign(at, instruction, state)
            elif type(instruction) is Catch:
                state.set(instruction.var, state.get(_THROWN))
                state.set(_THROWN, None)
                goes_on = True
            else:
                if type(instruction) is Branch:
                    self._branch(at, instruction, state)
                elif type(instruction) is Jump:
                    self._jump(at, instruction, state)
                elif type(instruction) is Return:
                    self._return(at, instruction, state)
                elif type(instruction) is Raise:
                    self._raise(at, instruction, state)
                goes_on = False
            at += 1
            if not goes_on or at in joins:
                walk.binder.spend(at - start)
                if goes_on:
                    self.push(at, state)
                return

    def fact(self, expr: Expr, at: int, state: State) -> Fact | None:
        return self.walk.judge.fact(expr, self.frame, at, state)

    def survives_use(self, at: int, state: State) -> bool:
        """Tells the watcher if the expressions just judged dereferenced what the failure left nil."""
        if not self.walk.judge.misused:
            return True
        self.walk.judge.misused = False
        return self.walk.show(self.site(at).passing(Kind.USE), state, self)

    def _assign(self, at: int, assign: Assign, state: State) -> bool:
        walk, target = self.walk, assign.target
        failed = state.flags & Flag.FAILED
        if type(target) is Op and target.args and target.args[0] in self.frame.shape.error_pointers:
            target = target.args[0]
        fact = self.fact(assign.value, at, state) if failed or type(target) is Var or state.locals else None
        if type(target) is Var:
            self.assign(target, fact, state)
        elif type(target) is Attr or type(target) is Index:
            self._store(at, target, fact, state)
        elif fact and fact.link in Link.ERRORS:
            state.flags |= Flag.GUESSED  # sent to a channel or kept in a global, where it cannot be followed
        if not self.survives_use(at, state):
            return False
        uses = bool(failed and mention([fact]))
        site = self.frame.sites.get(at)
        if walk.surveying and site and site.events:
            walk.survey.note(site, state)
        for event in site.events if site else ():
            if not walk.invoker.happen(event, state, self, uses=uses):
                return False
        if (
            failed
            and walk.watch.kinds & Kind.STEP
            and (state.follows or (site and site.receiver and walk.empty and site.receiver.within(walk.empty)))
        ):
            filled = (
                walk.binder.values.of(self.frame, target.base, at).root if isinstance(target, Attr | Index) else None
            )
            return walk.show(self.site(at).passing(Kind.STEP, filled), state, self, uses=uses)
        return True

    def _store(self, at: int, target: Attr | Index, fact: Fact | None, state: State) -> None:
        base = target.base
        name = target.name if type(target) is Attr else ""
        whole = state.get(base) if type(base) is Var else None
        if whole and whole.link and whole.const is None and (name or self.walk.judge.python):
            self.walk.judge.misused = True
        if type(base) is Var and name.startswith("Requeue"):
            asks = not fact or fact.truth is not False
            retry = Retry.AFTER if name == "RequeueAfter" else Retry.NOW
            keeps = whole and whole.const is Retry.AFTER and retry is Retry.NOW
            state.set(base, whole if keeps else Fact(True, retry, origin=self.site(at)) if asks else None)
            return
        if state.flags & Flag.FAILED:
            fact = self._derived(fact, state, says_error(name), is_field=True) if fact else None
            linked = fact and fact.link
            if name and (linked or state.shared or self.walk.empty):
                holder = self.walk.binder.values.of(self.frame, base, at).main
                linked = linked and (
                    linked in Link.ERRORS
                    or (not holder.root.is_buffer and self.walk.binder.ownership.carries(holder.root))
                )
                is_filled = self.walk.empty and holder.within(self.walk.empty)
                state.share((holder, name), fact if linked else Fact() if is_filled else None)
            root = base
            while isinstance(root, Attr | Index):
                root = root.base
            if (
                type(root) is Var
                and (mention([fact]) or (not name and state.follows))
                and root not in self.frame.function.params
            ):
                is_map = not name and root is base
                link = (
                    fact.link
                    if is_map and fact and fact.link in Link.ERRORS
                    else Link.MENTION
                    if mention([fact])
                    else Link.DECIDED
                )
                if is_map or not self.walk.binder.values.of(self.frame, root, at).is_buffer:
                    state.set(root, Fact(True, link=link))
                return
        if whole and not whole.truth and type(base) is Var:
            state.set(base, None)

    def _branch(self, at: int, branch: Branch, state: State) -> None:
        test = branch.test
        if (
            type(test) is Op
            and test.op == "more"
            and (more := self.walk.invoker.next_in_sequence(self, at, state)) is not None
        ):
            self.push((branch.yes if more else branch.no).index, state)
            return
        fact = self.fact(test, at, state) or self.walk.judge.kept_answer(test, self.frame, at)
        if not self.survives_use(at, state):
            return
        if fact is not None and fact.truth is not None:
            self._take(at, branch, fact.truth, fact, state)
            return
        for truth, one in ((True, state.copy()), (False, state)):
            _refine(test, truth, one)
            self._take(at, branch, truth, fact, one)

    def _take(self, at: int, branch: Branch, truth: bool, fact: Fact | None, state: State) -> None:
        walk = self.walk
        to = (branch.yes if truth else branch.no).index
        if fact and (fact.link or fact.test):
            if not self._decide(at, branch, truth, fact, state):
                return
        elif walk.watch.kinds & Kind.BRANCH and (fact is None or fact.truth is None):
            if not walk.show(self.site(at).passing(Kind.BRANCH), state, self, failed=not truth):
                return
        self.push(to, state)

    def _decide(self, at: int, branch: Branch, truth: bool, fact: Fact, state: State) -> bool:
        """Takes a branch that depends on the failure."""
        walk = self.walk
        default = Test.RESULT if fact.link == Link.RESULT else Test.UNREADABLE if fact.link == Link.MENTION else ""
        test = fact.test or default or (Test.FAILED if fact.link in Link.ERRORS else "")
        if fact.link == Link.MENTION and fact.truth:
            test = ""
        holds = True  # whether the test's own question is answered with yes
        if fact.truth is None:
            holds = truth != (fact.const is False)
            if test == Test.UNREADABLE and walk.failure is Failure.NOT_FOUND:
                state.flags |= Flag.GUESSED
            elif holds and test in (Test.SPECIFIC, Test.FINAL, Test.UNREADABLE):
                state.flags |= Flag.SINGLED
        elif test in (Test.NOT_FOUND, Test.SPECIFIC, Test.FINAL):
            holds = (
                test == Test.NOT_FOUND
                and walk.failure is Failure.NOT_FOUND
                and bool(fact.link or state.flags & Flag.RECOGNISED)
            )
        found = holds and test == Test.NOT_FOUND
        if found:
            state.flags |= Flag.RECOGNISED
        if fact.link or (found and state.arms):
            taken, other = (branch.yes, branch.no) if truth else (branch.no, branch.yes)
            arms = [arm.index for arm in branch.arms]
            if other.index not in arms and taken.index in arms:
                other = branch.arms[arms[0] == taken.index]
            if other.index in arms:
                self._open_arm(state, at, self.frame.shape.meeting(taken.index, other.index), found, taken.index)
        event = self.site(at).passing(Kind.TEST, test=test)
        if holds and test:
            state.trail = (state.trail, event)
        trail = state.trail
        goes_on = walk.show(event, state, self, failed=not holds)
        if goes_on and holds and test:
            state.trail = trail
        return goes_on

    def _open_arm(self, state: State, at: int, end: int, not_found: bool, first: int = -1) -> None:
        end = min(end, max(at, first) + _LONGEST_ARM)
        if state.arms:
            end = min(end, state.arms[-1].end)
            if end == state.arms[-1].end and not_found <= state.arms[-1].not_found:
                return
        if end != first:
            state.arms = (*state.arms, Arm(at, end, not_found))

    def _jump(self, at: int, jump: Jump, state: State) -> None:
        to = jump.target.index
        head = self.frame.code[to]
        if to <= at and type(head) is Branch and type(head.test) is Op and head.test.op == "more":
            if not self.walk.invoker.is_sequence(self, to):  # having gone round once, even a full list may end
                self.push(head.no.index, state.copy())
        self.push(to, state)

    def _note_leave(self, at: int, state: State, uses: bool) -> bool:
        walk = self.walk
        if not (walk.watch.kinds & Kind.LEAVE or state.flags & Flag.FAILED or state.mark != walk.watch.start):
            return True
        event = self.site(at).passing(Kind.LEAVE)
        trail = state.trail
        if not walk.show(event, state, self, uses=uses):
            return False
        if state.trail is trail and (state.flags & Flag.FAILED or state.mark != walk.watch.start):
            state.trail = (trail, event)
        return True

    def _return(self, at: int, instruction: Return, state: State) -> None:
        results = self.frame.function.results
        facts = [self.fact(value, at, state) for value in instruction.values]
        if not self.survives_use(at, state):
            return
        answer = facts[0] if len(facts) == 1 else None
        if answer and isinstance(answer.const, bool) and not answer.link and any(arm.not_found for arm in state.arms):
            facts = [answer._replace(link=Link.DECIDED, test=Test.NOT_FOUND)]
        for var, fact in zip(results, facts, strict=False):
            self.assign(var, fact, state)
        if self.walk.surveying and any(it and it.const in (Retry.AFTER, Retry.NOW) for it in facts):
            self.walk.survey.requeues.append(Exit(state.copy(), self.site(at), tuple(facts)))
        uses = bool(state.flags & Flag.FAILED) and any(it and it.link in Link.ERRORS for it in self._results(state))
        if self._note_leave(at, state, uses):
            self.unwind(at, state, state.defers)

    def _raise(self, at: int, instruction: Raise, state: State) -> None:
        judge = self.walk.judge
        if not judge.python:
            return  # a panic ends the process, not the pass
        error = self.fact(instruction.value, at, state) or SOMETHING
        if not instruction.implicit:
            if error.link not in Link.ERRORS or isinstance(error.const, tuple):
                names = judge.class_names(judge.values.of(self.frame, instruction.value, at))
                cause = self.fact(instruction.cause, at, state) if instruction.cause else None
                link = (
                    error.link
                    if error.link in Link.ERRORS and not (cause and error.link == Link.REPLACED)
                    else Link.HIDDEN
                    if mention([error, cause])
                    else Link.REPLACED
                    if state.follows
                    else Link.NONE
                )
                error = Fact(
                    True, names or (error.const if isinstance(error.const, tuple) else ...), link, origin=error.origin
                )
            if not self.survives_use(at, state) or not self._note_leave(at, state, error.link in Link.ERRORS):
                return
        self.throw(at, state, error, instruction.handler)


def _thin(states: Iterable[State], sort: Callable[[Any], Hashable]) -> dict[Hashable, State]:
    """Keeps the last state of each sort. It absorbs nothing, so that its witness stays a path that can happen."""
    kept = {(sort(state.mark), state.flags, state.turns, state.linked()): state for state in states}
    return {state.key(): state for state in kept.values()}


def _blur(states: Iterable[State]) -> dict[Hashable, State]:
    """Merges states that differ only in flags and texts which the failure decided. What follows is then a guess."""
    merged: dict[Hashable, State] = {}
    for state in states:
        errors = frozenset(item for item in state.linked() if item[1].link in Link.ERRORS)
        first = merged.setdefault((state.mark, state.flags, state.turns, errors), state)
        if first is not state:
            first.absorb(state)
            first.flags |= Flag.GUESSED
    return {state.key(): state for state in merged.values()}


def _refine(test: Expr, truth: bool, state: State) -> None:
    """Remembers which way a test of a variable went."""
    fact: Fact | None = None
    if type(test) is Op and test.op in ("==", "!=") and type(test.args[1]) is Const and not test.args[1].value:
        empty = test.args[1].value
        test, truth = test.args[0], truth == (test.op == "!=")
        if type(test) is Op and test.op == "len":
            test, fact = test.args[0], SOMETHING if truth else Fact(False)
        else:
            fact = SOMETHING if truth else Fact(False, empty)
    if type(test) is Var and test.name:
        known = state.get(test)
        if not (known and known.link):
            state.set(test, fact or (SOMETHING if truth else Fact(False)))
