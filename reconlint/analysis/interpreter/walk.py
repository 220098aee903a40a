"""Walks one function. Instructions are taken in order, so that all ways into a join are in before it runs."""

from __future__ import annotations

from collections.abc import Hashable
from heapq import heappop, heappush
from typing import Final, NamedTuple, Protocol, TypeAlias

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.binding.error_variables import is_error_type
from reconlint.analysis.frames import Site
from reconlint.analysis.interpreter import trail
from reconlint.analysis.interpreter.errors import is_error, rewrapped
from reconlint.analysis.interpreter.expressions import Evaluator
from reconlint.analysis.interpreter.facts import (
    FALSE,
    NIL,
    OWN_ERROR,
    TRUE,
    UNKNOWN,
    ZERO,
    Cause,
    Error,
    Fact,
    Form,
    Taint,
    Test,
    is_message,
)
from reconlint.analysis.interpreter.protocols import NO_FAULTS, Context, Facts, Invocation, Model, Reply
from reconlint.analysis.interpreter.relevance import Relevance
from reconlint.analysis.interpreter.state import Inputs, Reaction, State, merge
from reconlint.analysis.interpreter.trail import Did, Node
from reconlint.frameworks.words import says_not_found
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Attr, Closure, Compose, Const, Expr, Global, Index, Op, Var
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Jump, Label, Raise, Return
from reconlint.ir.shape import NEVER

_WIDTH: Final = 3  # states with one key that may stay apart at a join
_UNMERGED: Final = 6  # states that may run side by side between joins
_EXACT_ROUNDS: Final = 24  # states that reach the head of a loop before they are told apart by less
_STRETCH: Final = 96  # instructions between the places from which replays share the rest of a function
_SHORT: Final = 8  # instructions, which are walked again sooner than a checkpoint is kept
_BEGUN: Final = Fact(True, taint=Taint.KEEP)
_REACTIONS: Final = {
    Test.NOT_FOUND: Reaction.RECOGNISED,
    Test.SPECIFIC: Reaction.SINGLED,
    Test.FINAL: Reaction.SINGLED | Reaction.FINAL,
    Test.UNREADABLE: Reaction.GUESSED,
}


class Exit(NamedTuple):
    state: State
    results: Facts = ()
    raised: Fact | None = None
    changed: tuple[tuple[Var, Fact], ...] = ()  # the parameters through which it changed something of its caller's
    stopped: bool = False


Checkpoints: TypeAlias = dict[int, list[State]]  # by instruction, all states with no fault that come to it


class Caller(Protocol):
    binder: Binder
    model: Model
    evaluator: Evaluator
    relevance: Relevance

    def invoke(self, call: Invocation, state: State) -> list[Reply]: ...

    def run_tail(self, context: Context, at: int, state: State, shared: dict[Var, Fact | None]) -> list[Exit]: ...


class Walk:
    def __init__(self, caller: Caller, context: Context) -> None:
        self.caller = caller
        self.context = context
        self.frame = context.frame
        self.shape = context.frame.shape
        self.evaluator = caller.evaluator
        self.python = caller.evaluator.python
        self._shared: dict[Var, Fact | None] = {}  # parameters that refer to something of the caller's
        self.checkpoints: Checkpoints = {}
        self._is_tail = False
        self._queue: list[int] = []
        self._waiting: dict[int, list[State]] = {}
        self._at_loops: dict[tuple[int, Hashable], State] = {}
        self._rounds: dict[int, int] = {}
        self._faults_met: set[Hashable] = set()
        self._leaving: list[State] = []
        self._stopped: list[State] = []

    def run(self, arguments: dict[Var, Fact], inputs: Inputs, earlier: Checkpoints | None = None) -> list[Exit]:
        """A replay begins at the last checkpoint on every way to its fault, which an `earlier` walk has left."""
        start = self._enter(arguments, inputs)
        aim = self.context.faults.at[0].index if self.context.faults.at else 0
        places = (at for at in range(aim, 0, -1) if earlier and at in earlier)
        begin = next((at for at in places if at == aim or self.shape.dominates(at, aim)), 0)
        for state in earlier[begin] if earlier and begin else [start]:
            state = state.copy()
            state.inputs = inputs
            self._push(begin, state)
        return self._finish()

    def run_from(self, at: int, state: State, shared: dict[Var, Fact | None]) -> list[Exit]:
        self._shared, self._is_tail = shared, True
        self._push(at, state)
        return self._finish()

    def _finish(self) -> list[Exit]:
        stretch, aim, last = self._queue[0] // _STRETCH, self.context.faults.at, 0
        tails: list[Exit] = []
        while self._queue:
            at = heappop(self._queue)
            if at in self.shape.joins and at >= last + _SHORT and at not in self._rounds:
                last = at
                self._keep_checkpoint(at, self._waiting[at])
            states = self._gather(at, self._waiting.pop(at))
            is_alone = not self._queue and self._rounds.get(at, 0) <= len(states)
            if at // _STRETCH > stretch and is_alone and self.shape.end_of_loops(at) == at:
                stretch = at // _STRETCH
                if self._is_tail or (aim and self._is_past(aim[0], at)):
                    tails += [end for state in states for end in self._tail(at, state)]
                    continue
            for state in states:
                self._run(at, state)
        return self._exits() + tails

    def _keep_checkpoint(self, at: int, states: list[State]) -> None:
        if at >= _SHORT and not (self._is_tail or self.context.faults.at) and self.shape.end_of_loops(at) == at:
            self.checkpoints.setdefault(at, []).extend([state.copy() for state in states if not state.fault])

    def _tail(self, at: int, state: State) -> list[Exit]:
        """The rest of a long function is the same for all faults that leave one state, so it is walked once."""
        self._prune(at, state)
        return self.caller.run_tail(self.context._replace(faults=NO_FAULTS), at, state, self._shared)

    def _enter(self, arguments: dict[Var, Fact], inputs: Inputs) -> State:
        state, function = State(inputs), self.frame.function
        for param in function.params:
            fact = arguments.get(param)
            if self.python and not fact and (part := self.caller.model.part(self.frame, param, 0)):
                fact = self.caller.model.read(part, "", state)
            state.set(param, fact)
            is_reference = self.python or bool(param.type and (param.type.pointer or param.type.name == "map"))
            if is_reference and param not in self.shape.definitions:
                self._shared[param] = fact
        for result in () if self.python else function.results:
            if result.name and result.type:
                is_nil = result.type.pointer or result.type.name == "error"
                zero = NIL if is_nil else self.evaluator.fact(Compose(result.type, (), -1), self.frame, 0, state)
                state.set(result, FALSE if result.type.name == "bool" else zero or ZERO)
        return state

    def _push(self, at: int, state: State) -> None:
        if at in self._waiting:
            self._waiting[at].append(state)
        else:
            self._waiting[at] = [state]
            heappush(self._queue, at)

    def _merge(self, states: list[State], at: int, width: int) -> list[State]:
        return merge(states, self.frame, at, width, self.context.faults.anywhere) if len(states) > 1 else states

    def _gather(self, at: int, states: list[State]) -> list[State]:
        shape, faults = self.shape, self.context.faults
        is_loop = at in shape.loops
        if faults.at and self._is_past(faults.at[0], at):
            states = [state for state in states if state.fault]
        is_alone = len(states) == 1 and not is_loop and not (faults.anywhere and states[0].fault)
        if is_alone or (at not in shape.joins and len(states) <= _UNMERGED and not is_loop):
            return states
        going = []
        for state in states:
            self._prune(at, state)
            if faults.anywhere and state.fault and not state.feels_fault():
                self._stop(state)
            else:
                going.append(state)
        going = self._merge(going, at, 1 if is_loop else _WIDTH)
        return self._unseen(at, going) if is_loop else going

    def _is_past(self, aim: Site, at: int) -> bool:
        """Whether a path that has not met the aimed fault by now never will."""
        return at > aim.index and at >= self.shape.end_of_loops(aim.index + 1) and aim.call.mode != "defer"

    def _prune(self, at: int, state: State) -> None:
        shape, shared = self.shape, self._shared
        dead = [
            key
            for key, fact in state.locals.items()
            if type(key) is Var
            and key not in shared
            and not (shape.is_live(key, at) and (not (fact.taint or fact.error) or shape.is_read_next(key, at)))
        ]
        for key in dead:
            del state.locals[key]
        while state.branches and at >= state.branches[-1][0]:
            state.branches = state.branches[:-1]

    def _unseen(self, at: int, states: list[State]) -> list[State]:
        """A loop is walked again only while that loses some knowledge."""
        found = []
        for state in states:
            key = (at, self._loop_key(at, state))
            seen = self._at_loops.get(key)
            if seen is None:
                state.trail = Node(state.trail, Did.MERGE, self.frame, at)
                state.trail.others = []
                self._at_loops[key] = state.copy()
                found.append(state)
            else:
                assert seen.trail and seen.trail.others is not None and state.trail
                seen.trail.others.append(state.trail)
                if seen.absorb(state):
                    found.append(seen.copy())
        return found

    def _loop_key(self, at: int, state: State) -> Hashable:
        self._rounds[at] = rounds = self._rounds.get(at, 0) + 1
        if rounds < _EXACT_ROUNDS or self.caller.relevance.step_list(self.frame, at):
            return state.key(self.context.faults.anywhere)
        return state.last_key()

    def _run(self, at: int, state: State) -> None:
        """Runs one state as far as it can go alone."""
        code, joins, steps = self.frame.code, self.shape.joins, 0
        while at >= 0:
            instruction, steps = code[at], steps + 1
            if state.branches and at >= state.branches[-1][0]:
                self._prune(at, state)
            following = -1
            if type(instruction) is Call:
                following = self._call(at, instruction, state)
            elif type(instruction) is Branch:
                following = self._branch(at, instruction, state)
            elif type(instruction) is Assign:
                following = self._assign(at, instruction, state)
            elif type(instruction) is Jump:
                following = instruction.target.index
            elif type(instruction) is Return:
                self._return(at, instruction, state)
            elif type(instruction) is Catch:
                self._catch(at, instruction, state)
                following = at + 1
            elif type(instruction) is Raise:
                self._raise(at, instruction, state)
            if following in joins or 0 <= following <= at:
                self._push(following, state)
                break
            at = following
        self.caller.binder.spend(steps)

    def _evaluate(self, exprs: tuple[Expr, ...], at: int, state: State) -> Facts | None:
        """None if they dereference what the fault left nil, which ends the path."""
        evaluator = self.evaluator
        facts = evaluator.facts(exprs, self.frame, at, state)
        if not evaluator.misused:
            return facts
        evaluator.misused = False
        state.reaction |= Reaction.USED
        self.context.record(state, Did.USE, at)
        self._stop(state)
        return None

    def _decided(self, fact: Fact | None, state: State) -> Fact | None:
        """What is assigned or returned on the failure's branch follows from the failure."""
        branch = self.context.branch_of(state)
        if not branch or (fact and fact.taint & Taint.FAULT):
            return fact
        if fact is None or (fact.const is ... and not fact.error and not is_message(fact)):
            return fact
        is_answer = branch is trail.Branch.NOT_FOUND and type(fact.const) is bool
        return fact._replace(taint=fact.taint | Taint.DECIDED, test=Test.NOT_FOUND if is_answer else fact.test)

    def _translated(self, at: int, expr: Expr, error: Fact | None, state: State) -> Fact | None:
        """A branch that only answers NotFound with the project's own not-found error hands the fault on."""
        branch = self.context.branch_of(state)
        is_about_it = branch is trail.Branch.NOT_FOUND or (branch and not state.reaction & Reaction.RECOGNISED)
        is_answer = state.fault is Cause.NOT_FOUND and is_about_it and not state.reaction & Reaction.DEEDS
        maker = self.frame.sites.get(at - 1)
        is_made_here = type(expr) is not Var or not (expr.name or (maker and maker.holds & Kind.FALLIBLE))
        if is_answer and is_made_here and error and error.error and any(map(says_not_found, error.error.names)):
            return error._replace(taint=Taint.FAILURE)
        return error

    def _assign(self, at: int, assign: Assign, state: State) -> int:
        facts = self._evaluate((assign.value,), at, state)
        if facts is None:
            return -1
        fact, target = facts[0], assign.target
        if self.context.branch_of(state) and not (fact and fact.const is None):
            fact = self._decided(fact, state)
            self._note_default(at, target, state)
        if type(target) is Op and fact and fact.taint & Taint.FAILURE and target.args[0] not in self._shared:
            state.reaction |= Reaction.HANDED_ON  # down a channel
        if type(assign.value) is Op and assign.value.op == "address" and fact and fact.fields and not fact.taint:
            # The record may now change under another name.
            self.evaluator.assign(assign.value, None, self.frame, at, state)
        self.evaluator.assign(target, fact, self.frame, at, state)
        if type(target) is not Var:
            self.evaluator.misused = False
            if (site := self.frame.sites.get(at)) and site.events:
                self.caller.model.perform(Invocation(self.context, site, None, (fact,)), state)
        return at + 1

    def _note_default(self, at: int, target: Expr, state: State) -> None:
        while type(target) is Attr or type(target) is Index:
            target = target.base
        before = state.get(target) if type(target) is Var else None
        if before and before.taint & Taint.EMPTY:
            self.context.record(state, Did.DEFAULT, at)

    def _call(self, at: int, call: Call, state: State) -> int:
        site = self.frame.sites.get(at)
        is_on_branch = state.branches or self.context.branch
        if site is None and not call.results and not is_on_branch and not state.fault:
            return at + 1  # the binder has found that it only logs
        site = site or self.caller.binder.calls.site(self.frame, at)
        if site.meaning.effect is Effect.OBSERVES and not site.events and not is_on_branch and not state.fault:
            return self._resume(at, call, Reply(state))
        if site.holds & Kind.FALLIBLE and at not in self.shape.joins:
            self._keep_checkpoint(at, [state])
        invocation = self._invocation(site, state)
        if invocation is None:
            return -1
        if call.mode == "defer":
            state.defers += (at,) if at not in state.defers else ()
            state.locals.update({(at, index): fact for index, fact in enumerate(invocation.args) if fact})
            return at + 1
        had_fault = state.fault
        replies = self.caller.invoke(invocation, state)
        if len(replies) == 1 and replies[0].state is state:
            return self._resume(at, call, replies[0])
        if self.context.faults.anywhere and not had_fault:
            replies = [reply for reply in replies if not reply.state.fault or self._is_new_fault(at, reply.state)]
        for reply in replies:
            if self._resume(at, call, reply) >= 0:
                self._push(at + 1, reply.state)
        return -1

    def _is_new_fault(self, at: int, state: State) -> bool:
        """While all faults run at once, each is followed from only the first state that has a given World."""
        assert state.trail
        world = frozenset([cell for cell, fact in state.heap.items() if fact.taint & Taint.KEEP])
        key = (at, state.fault, state.trail.inner, world, state.defers)
        is_new = key not in self._faults_met
        self._faults_met.add(key)
        return is_new

    def _invocation(self, site: Site, state: State) -> Invocation | None:
        callee = site.call.callee
        facts = self._evaluate((callee.base, *site.args) if type(callee) is Attr else site.args, site.index, state)
        if facts is None:
            return None
        if type(callee) is not Attr:
            function = state.get(callee) if type(callee) is Var else None
            return Invocation(self.context, site, function if function and function.taint else None, facts)
        receiver = facts[0]
        if receiver and receiver.const is None and receiver.taint & Taint.FAULT and self._needs_receiver(site):
            self.evaluator.misused = True
            self._evaluate((), site.index, state)
            return None
        return Invocation(self.context, site, receiver, facts[1:])

    def _needs_receiver(self, site: Site) -> bool:
        """A Go method may accept a nil pointer, but none can be called on a nil interface or an embedded part."""
        return self.python or bool(site.signature) or (site.known and site.name.startswith(("Get", "Set")))

    def _resume(self, at: int, call: Call, reply: Reply) -> int:
        state = reply.state
        if reply.stopped:
            self._stop(state)
        elif reply.raised:
            for var, fact in zip(call.results, reply.results, strict=False):
                if fact and fact.taint & Taint.RESOURCE:  # a test of what a failed create has made counts as evidence
                    state.set(var, fact)
            for var in call.results if reply.raised.taint & Taint.FAULT else ():
                if var.name and var not in self.frame.function.params and not state.get(var):
                    is_unbound = len(self.shape.definitions[var]) == 1
                    state.set(var, Fact(False, None, Taint.EMPTY) if is_unbound else Fact(taint=Taint.EMPTY))
            self._throw(at, state, reply.raised, call.handler)
        else:
            results = reply.results[-1:] if len(call.results) == 1 and not self.python else reply.results
            if results and len(results) == len(call.results):
                for var, fact in zip(call.results, results, strict=True):
                    if state.branches:
                        self._note_default(at, var, state)
                    state.set(var, fact)
                if (last := results[-1]) and last.taint & Taint.FAILURE and is_error(last):
                    self._note_failure_assigned(at, call.results[-1], state)
            else:
                for var in call.results:
                    state.set(var, None)
            return at + 1
        return -1

    def _note_failure_assigned(self, at: int, var: Var, state: State) -> None:
        if var.name == "_":
            state.reaction |= Reaction.DISCARDED
            self.context.record(state, Did.DISCARD, at)
        elif var.name and self.context.branch_of(state) is trail.Branch.NOT_FOUND:
            # `err = fmt.Errorf("no such key: %w", err)` is there to be returned.
            state.reaction |= 0 if state.reaction & Reaction.DEEDS else Reaction.RETURNED

    def _branch(self, at: int, branch: Branch, state: State) -> int:
        test = branch.test
        facts = self._evaluate((test,), at, state)
        if facts is None:
            return -1
        fact = facts[0]
        if type(test) is Op and test.op == "more":
            return self._iterate(at, branch, fact, state)
        if fact and fact.truth is not None:
            if fact.taint & Taint.FAULT:
                self._follow_fault(at, branch, fact, fact.truth, state)
            elif fact.taint & Taint.MISSING:
                self.context.record(state, Did.GATE, at, fact)
            return branch.yes.index if fact.truth else branch.no.index
        other = state.copy()
        self._choose(at, branch, fact, False, other)
        self._push(branch.no.index, other)
        self._choose(at, branch, fact, True, state)
        return branch.yes.index

    def _iterate(self, at: int, branch: Branch, more: Fact | None, state: State) -> int:
        if steps := self.caller.relevance.step_list(self.frame, at):
            turn = state.locals.pop(steps, ZERO).const
            done = turn if isinstance(turn, int) else 0
            if done == len(steps.targets or ()):
                return branch.no.index
            state.locals[steps] = Fact(True, done + 1, Taint.KEEP)
            return branch.yes.index
        if more and more.truth is False:
            if more.taint & Taint.MISSING:
                self.context.record(state, Did.GATE, at, more)
            return branch.no.index
        if more and more.truth and more.taint and branch not in state.locals:  # it runs at least once
            state.locals[branch] = _BEGUN
            return branch.yes.index
        other = state.copy()
        other.locals.pop(branch, None)
        self._push(branch.no.index, other)
        return branch.yes.index

    def _choose(self, at: int, branch: Branch, fact: Fact | None, truth: bool, state: State) -> None:
        symbol = fact.symbol if fact else None
        question = symbol and (symbol.negates or symbol)
        answer = truth if symbol is question else not truth
        if question and Test.NONE < question.test < Test.UNCHANGED:
            state.store(question, TRUE if answer else FALSE)
            if question.test is Test.TRANSIENT:
                test = Test.SPECIFIC if answer else Test.FINAL
                self._follow_fault(at, branch, Fact(truth, taint=Taint.DECIDED, test=test), truth, state)
            elif answer:
                self._follow_fault(at, branch, Fact(truth, taint=Taint.DECIDED, test=question.test), truth, state)
            elif question.test is Test.UNREADABLE:
                state.reaction |= Reaction.GUESSED
        else:
            if question:
                self.caller.model.remember(question, answer, state)
            if self.context.branch_of(state):
                state.reaction |= Reaction.CHOSE
            self.context.record(state, Did.CHOICE, at, Fact(answer, truth, symbol=question))  # `const` is the way taken
        self._refine(branch.test, truth, state)

    def _refine(self, test: Expr, truth: bool, state: State) -> None:
        """Notes what a test has shown about a variable."""
        const: Hashable = ...
        if type(test) is Op and test.op in ("==", "!=", ">") and type(other := test.args[1]) is Const:
            is_equal = truth is (test.op == "==")
            if test.op == ">" and other.value != 0:
                return
            if other.value and not is_equal:
                return
            const, truth = (other.value, bool(other.value)) if is_equal else (..., True)
            test = test.args[0]
            if type(test) is Op and test.op == "len":
                test, const = test.args[0], ...
        if type(test) is Var:
            known = state.get(test) or UNKNOWN
            if known.truth is None and not known.error:
                state.set(test, known._replace(truth=truth, const=const if truth else ...))

    def _follow_fault(self, at: int, branch: Branch, fact: Fact, truth: bool, state: State) -> None:
        """The code that runs from here until the two ways meet again runs because of the fault."""
        test = Test.FAILED if fact.error else fact.test
        state.reaction |= _REACTIONS.get(test, 0)
        if test is Test.NOT_FOUND:
            state.reaction &= ~Reaction.RETURNED
        taken, other = (branch.yes.index, branch.no.index) if truth else (branch.no.index, branch.yes.index)
        end = self.shape.meeting(taken, other)
        self.context.record(state, Did.TEST, at, Fact(truth, taint=Taint.DECIDED, test=test))
        # Past `if !done { return }` lies what success runs too.
        if end == NEVER and taken > other and test in (Test.NONE, Test.NOT_FOUND) and not self._asks_of_error(branch):
            return
        kind = trail.Branch.NOT_FOUND if test is Test.NOT_FOUND else trail.Branch.FAILED
        if state.branches:
            end = min(end, state.branches[-1][0])
        entry = (end, max(kind, self.context.branch_of(state)))
        state.branches = (*[outer for outer in state.branches if outer[0] > end], entry)

    def _asks_of_error(self, branch: Branch) -> bool:
        return type(branch.test) is not Var or not branch.test.name

    def _return(self, at: int, instruction: Return, state: State) -> None:
        facts = self._evaluate(instruction.values, at, state)
        if facts is None:
            return
        results, error = self.frame.function.results, None
        for var, expr, fact in zip(results, instruction.values, facts, strict=False):
            if not self.python and var.type and (is_error_type(var.type) or var.type.name == "Event"):
                fact = error = self._translated(at, expr, self._as_error(expr, fact), state)
                fact = (
                    self._decided(fact, state) if fact and fact.truth else NIL if fact and fact.truth is False else fact
                )
            else:
                fact = self._decided(fact, state)
            state.set(var, fact)
        if state.heap and any(type(expr) is Closure for expr in instruction.values):  # as a functional option is
            captured = filter(None, map(state.heap.get, self.frame.function.params))
            state.reaction |= Reaction.HANDED_ON if any(fact.taint & Taint.FAILURE for fact in captured) else 0
        shown = error or (facts[-1] if facts else None)
        self._note_leave(at, shown, state)
        assert state.trail
        state.trail.operands = facts
        state.branches = ()
        self._leaving.append(state)

    def _note_leave(self, at: int, fact: Fact | None, state: State) -> None:
        if fact and fact.taint & Taint.FAILURE and is_error(fact) and state.reaction & Reaction.RECOGNISED:
            is_outright = (
                self.context.branch_of(state) is trail.Branch.NOT_FOUND and not state.reaction & Reaction.DEEDS
            )
            is_bare = is_outright and not self.python and Site(self.frame, at).place.code == "return"
            state.reaction |= Reaction.RETURNED if is_outright and not is_bare else 0
            state.reaction |= 0 if state.reaction & Reaction.RETURNED else Reaction.REPEATED
        self.context.record(state, Did.LEAVE, at, fact)

    def _as_error(self, expr: Expr, fact: Fact | None) -> Fact | None:
        if fact and fact.error:
            return fact if fact.error.form is not Form.DETAIL else rewrapped(fact, visible=False)
        if isinstance(expr, Global) or (isinstance(expr, Compose) and expr.type and expr.type.package):
            name = expr.name if isinstance(expr, Global) else expr.type.name if expr.type else ""
            return Fact(True, error=Error(Cause.MADE, names=(name,)))
        return OWN_ERROR._replace(taint=fact.taint & Taint.FAULT) if fact and fact.truth else fact

    def _raise(self, at: int, instruction: Raise, state: State) -> None:
        if not self.python:  # a panic
            self._stop(state)
            return
        exprs = (instruction.value, instruction.cause) if instruction.cause else (instruction.value,)
        facts = self._evaluate(exprs, at, state)
        if facts is None:
            return
        error = facts[0]
        if not (error and is_error(error)):
            names = self.evaluator.errors.class_names(self.caller.binder.values.of(self.frame, instruction.value, at))
            error = rewrapped(error or UNKNOWN, visible=False, names=names)
        cause = facts[-1]
        if cause and cause.error and error.error and error.error.cause is Cause.MADE:
            error = rewrapped(cause, visible=False, names=error.error.names)
        if not instruction.implicit:
            error = self._decided(self._translated(at, instruction.value, error, state), state) or error
            self._note_leave(at, error, state)
        self._throw(at, state, error, instruction.handler)

    def _catch(self, at: int, catch: Catch, state: State) -> None:
        """The failure's branch ends with the `try` statement, whichever clause takes it."""
        error = state.locals.pop(self.shape.thrown, None)
        state.set(catch.var, error)
        if error and error.taint & Taint.FAULT and (end := self.shape.meeting(at, at - 1)) != NEVER:
            self.context.record(state, Did.TEST, at, Fact(True, taint=Taint.DECIDED, test=Test.FAILED))
            code = self.frame.code
            end += type(code[at - 2]) is Return and type(code[end]) is Return  # success has returned inside the `try`
            state.branches = ((end, max(trail.Branch.FAILED, self.context.branch)),)

    def _throw(self, at: int, state: State, error: Fact, handler: Label | None) -> None:
        state.locals[self.shape.thrown] = error
        if handler:
            state.branches = ()
            self._push(handler.index, state)
        else:
            self._leaving.append(state)

    def _run_defers(self, states: list[State]) -> list[State]:
        for at in reversed(self.shape.defers):
            site, after = self.caller.binder.calls.site(self.frame, at), []
            for state in states:
                if at not in state.defers or not (call := self._deferred(site, state)):
                    after.append(state)
                    continue
                state.defers = tuple([other for other in state.defers if other != at])
                for reply in self.caller.invoke(call, state):
                    if reply.stopped:
                        self._stop(reply.state)
                    else:
                        after.append(reply.state)
            states = self._merge(after, at, _WIDTH) if len(after) > len(states) else after
        return states

    def _deferred(self, site: Site, state: State) -> Invocation | None:
        """Arguments have the values that they had at the `defer`, but an address shows what is there now."""
        call = self._invocation(site, state)
        earlier = [state.locals.pop((site.index, index), None) for index in range(len(site.args))]
        if call is None:
            return None
        pairs = zip(site.args, call.args, earlier, strict=True)
        is_shared = [type(arg) is Op or bool(now and now.fields) for arg, now, _ in pairs]
        return call._replace(args=tuple([call.args[i] if is_shared[i] else earlier[i] for i in range(len(earlier))]))

    def _stop(self, state: State) -> None:
        state.locals, state.heap, state.branches, state.defers = {}, {}, (), ()
        if self.context.faults.anywhere:
            state.reaction &= Reaction.SIFTED | Reaction.DEEDS | Reaction.NOTED
        self._stopped.append(state)

    def _exits(self) -> list[Exit]:
        function, end, thrown = self.frame.function, len(self.frame.code), self.shape.thrown
        states = self._leaving
        if all(state.fault for state in states) and not (self.context.faults.at or self._is_tail):
            for state in self._at_loops.values():  # it never returns, but what it does on the way counts
                self._stop(state)
        if self.shape.defers:
            used = {var for at in self.shape.defers for var in _variables(self.frame.code[at])}
            self._keep_only(states, {*function.results, *self._shared, *used}, keep_arguments=True)
            states = self._run_defers(self._merge(states, end, _WIDTH))
        for state in states:
            for var in [key for key in state.heap if type(key) is Var and key.owner is function]:
                state.locals[var] = state.heap.pop(var)
            for param, before in self._shared.items():
                after = state.locals.get(param)
                if after and not _shows_change(before, after):
                    del state.locals[param]
            state.branches = state.defers = ()
        self._keep_only(states, {*function.results, *self._shared, thrown}, keep_arguments=False)
        if self.context.faults.at:
            states = [state for state in states if state.fault]
        elif self.context.faults.anywhere and self.frame.caller:
            spent = [state for state in states if state.fault and not state.feels_fault()]
            states = [state for state in states if state not in spent]
            for state in spent:
                self._stop(state)
        exits = [
            Exit(
                state,
                tuple(map(state.locals.get, function.results)),
                state.locals.get(thrown),
                tuple([(param, state.locals[param]) for param in self._shared if param in state.locals]),
            )
            for state in self._merge(states, end, _WIDTH + 1)
        ]
        stopped = merge(self._stopped, self.frame, end, 1, sifting=False)
        return exits + [Exit(state, stopped=True) for state in stopped]

    def _keep_only(self, states: list[State], kept: set[Var], keep_arguments: bool) -> None:
        for state in states:
            pairs = state.locals.items()
            state.locals = {key: fact for key, fact in pairs if key in kept or (keep_arguments and type(key) is tuple)}


def _shows_change(before: Fact | None, after: Fact) -> bool:
    """Whether a parameter's target has changed, beyond what tests have shown about it."""
    before = before or UNKNOWN
    if before.const is None and after.const is None:
        return False
    return (before.fields, before.taint, before.error) != (after.fields, after.taint, after.error)


def _variables(call: object) -> list[Var]:
    """Those that a deferred call reads when it runs."""
    assert isinstance(call, Call)
    exprs = [call.callee.base if isinstance(call.callee, Attr) else call.callee, *call.args]
    exprs = [expr.args[0] if isinstance(expr, Op) and expr.args else expr for expr in exprs]
    return [expr for expr in exprs if isinstance(expr, Var)]
