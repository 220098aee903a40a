"""Runs calls. A helper is walked once for each set of things that it reads, and that summary serves other callers."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Final, NamedTuple

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.interpreter.errors import is_error
from reconlint.analysis.interpreter.expressions import Evaluator
from reconlint.analysis.interpreter.facts import (
    NIL,
    OWN_ERROR,
    UNKNOWN,
    Cause,
    Error,
    Fact,
    Taint,
    is_keyed,
    is_message,
)
from reconlint.analysis.interpreter.library import Library
from reconlint.analysis.interpreter.passing import Passing
from reconlint.analysis.interpreter.protocols import (
    ANY_FAULT,
    NO_FAULTS,
    Context,
    Facts,
    Faults,
    Invocation,
    Model,
    Reply,
)
from reconlint.analysis.interpreter.relevance import Relevance
from reconlint.analysis.interpreter.state import Inputs, Reaction, State
from reconlint.analysis.interpreter.trail import ENTRY, Branch, Did
from reconlint.analysis.interpreter.walk import Checkpoints, Exit, Walk
from reconlint.frameworks.outbound import RAISES_REFUSAL
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Attr, Op, Var

_EXACT_SUMMARIES: Final = 8  # of one frame; later ones take no notice of constants and choices
_TAINTED_SUMMARIES: Final = 16  # and later ones none of what the fault has only touched
_WORTH_FOLLOWING: Final = Taint.FAILURE | Taint.EMPTY | Taint.RESOURCE | Taint.MISSING
_REACTS: Final = Kind.FALLIBLE | Kind.STATUS_CHANGE | Kind.FINALIZER
_FAILED: Final = Fact(True, taint=Taint.FAILURE, error=Error(Cause.FAILED, external=True))


class Summary(NamedTuple):
    inputs: Inputs
    exits: list[Exit]
    checkpoints: Checkpoints | None = None

    def holds_in(self, state: State) -> bool:
        inputs = self.inputs
        for address, fact in inputs.items():
            now = state.load(address)
            if now is not fact and inputs.seen(now) != fact:
                return False
        return True


class Interpreter:
    def __init__(self, binder: Binder, model: Model) -> None:
        self.binder = binder
        self.model = model
        self.python = binder.values.python
        self.evaluator = Evaluator(binder, model, self._run_getter)
        self.library = Library(binder, self.evaluator)
        self.relevance = Relevance(binder)
        self.entered: dict[Frame, int] = {}  # with the number of times that each was walked
        self._summaries: dict[Hashable, list[Summary]] = {}
        self._passing: dict[tuple[Site, Frame], Passing] = {}
        self._active: set[Frame] = set()
        self._beginnings: dict[tuple[Frame, int], tuple[Inputs, Summary]] = {}

    def call_entry(self, frame: Frame, faults: Faults, state: State) -> list[Reply]:
        """Calls a function as a framework does."""
        is_elsewhere = faults.at[0].frame is not frame if faults.at else bool(state.fault)
        context = Context(frame, NO_FAULTS if is_elsewhere else faults, Branch.NONE)
        exits = self._run(context, {}, state)
        return [Reply(_after(context, ENTRY, state.copy(), end), end.results, end.raised, end.stopped) for end in exits]

    def _run(self, context: Context, arguments: dict[Var, Fact], state: State) -> list[Exit]:
        """The ways in which a function can end. Their heaps hold only what it wrote."""
        frame = context.frame
        count = self.entered.get(frame, 0)
        general = _general(arguments, count) if count >= _EXACT_SUMMARIES else arguments
        for given in (arguments,) if general is arguments else (arguments, general):
            if (exits := self._recall(context, given, state)) is not None:
                return exits
        is_general = count >= _EXACT_SUMMARIES and not context.faults.at and frame.caller is not None
        arguments = general if is_general else arguments
        inputs = Inputs(state.load, is_general)
        self.entered[frame] = count + (not context.faults.at)
        earlier = self._unaimed(context, arguments, state) if context.faults.at else None
        inputs.update(earlier.inputs if earlier else {})
        walk = Walk(self, context)
        self._active.add(frame)
        try:
            exits = walk.run(arguments, inputs, earlier.checkpoints if earlier else None)
        finally:
            self._active.discard(frame)
        self._summaries.setdefault((context, frozenset(arguments.items())), []).append(
            Summary(inputs, exits, walk.checkpoints)
        )
        return exits

    def _run_getter(self, frame: Frame, state: State) -> Fact | None:
        """Whether a property that asks about deletion or finalizers is true, if all ways through it agree."""
        if frame in self._active or not self.binder.program.decides(frame.function):
            return None
        self.binder.bind(frame)
        exits = self._run(Context(frame, NO_FAULTS, Branch.NONE), {}, state)
        truths = {fact.truth if fact else None for end in exits for fact in end.results[:1] or (None,)}
        return Fact(truths.pop()) if truths in ({True}, {False}) else None

    def run_tail(self, context: Context, at: int, state: State, shared: dict[Var, Fact | None]) -> list[Exit]:
        owner = context.frame.function
        own = {var: state.heap.pop(var) for var in list(state.heap) if type(var) is Var and var.owner is owner}
        facts = frozenset([*state.locals.items(), *own.items()]), frozenset(shared.items())
        known = self._summaries.setdefault((context, at, facts, state.branches, state.defers, state.reaction), [])
        summary = next((summary for summary in known if summary.holds_in(state)), None)
        if summary is None:
            start = state.copy()
            start.inputs, start.heap, start.trail = Inputs(state.load), dict(own.items()), None
            context.record(start, Did.MERGE, at)
            summary = Summary(start.inputs, Walk(self, context).run_from(at, start, shared))
            known.append(summary)
        ends = [end._replace(state=_after(context, ENTRY, state.copy(), end)) for end in summary.exits]
        for end in ends:
            end.state.fault = state.fault
        return ends

    def _unaimed(self, context: Context, arguments: dict[Var, Fact], state: State) -> Summary | None:
        """An earlier walk of the same call, from which a replay can take its beginning."""
        keys = [(context._replace(faults=faults), frozenset(arguments.items())) for faults in (NO_FAULTS, ANY_FAULT)]
        summaries = (summary for key in keys for summary in self._summaries.get(key, ()))
        usable = (one for one in summaries if one.checkpoints and not one.inputs.general and one.holds_in(state))
        if state.heap or arguments:
            return next(usable, None)
        key = (context.frame, id(state.inputs))  # the same for all trials of a scenario
        if (known := self._beginnings.get(key)) is None and (found := next(usable, None)):
            known = self._beginnings[key] = state.inputs, found
        return known[1] if known else None

    def invoke(self, call: Invocation, state: State) -> list[Reply]:
        site = call.site
        effect = site.meaning.effect
        if site.callback:
            return self._run_callbacks(call, state)
        if effect is Effect.EXITS:
            return [Reply(state, stopped=True)]
        if effect is Effect.OBSERVES and call.context.branch_of(state):
            call.record(state, Did.LOG)
        if site.meaning.kind == Kind.WARNING and call.follows_fault(state):  # also an event of the type Normal
            state.reaction |= Reaction.WARNED
        if site.events and self.relevance.is_atomic(site):
            return self._perform(call, state)
        if state.fault and call.context.faults.anywhere and site.holds and not self._may_decide(call):
            self.model.skim(call, state)
            return [Reply(state, self.library.results(call, state))]
        if site.callees and effect is Effect.UNKNOWN and (frames := self._targets(call, state)):
            return [reply for frame in frames for reply in self._enter(call, frame, state)]
        return self._perform(call, state) if site.events else self._unread(call, state)

    def _may_decide(self, call: Invocation) -> bool:
        """While all faults run at once, a path that has met one enters only the helpers that can act on its error."""
        is_given = any(fact and fact.taint & (Taint.FAILURE | Taint.EMPTY) for fact in call.operands)
        return (
            (is_given and bool(call.site.call.results))
            or _gives_lost_nil(call)
            or call.site.shares
            or not call.site.callees
        )

    def _recall(self, context: Context, arguments: dict[Var, Fact], state: State) -> list[Exit] | None:
        given = frozenset(arguments.items())
        for summary in self._summaries.get((context, given), ()):
            if summary.holds_in(state):
                return summary.exits
        if context.faults == NO_FAULTS:  # a walk with faults has also found the ways without one
            for summary in self._summaries.get((Context(context.frame, ANY_FAULT, context.branch), given), ()):
                if summary.holds_in(state):
                    return [end for end in summary.exits if not end.state.fault]
        return None

    def _targets(self, call: Invocation, state: State) -> list[Frame]:
        site = call.site
        is_felt = any(fact and (fact.error or fact.taint & _WORTH_FOLLOWING) for fact in call.operands)
        is_felt = is_felt or _gives_lost_nil(call)
        if not self.relevance.is_worth_entering(site, is_felt, bool(call.context.branch_of(state))):
            return []
        frames = [frame for frame in self.binder.targets(site) if frame not in self._active]
        turn = state.locals.get(site)
        if turn and type(turn.const) is int:  # in a loop over a list of steps
            return frames[turn.const - 1 : turn.const]
        under = call.context.faults_under(site, state).at
        return [frame for frame in frames if frame is under[0].frame] if under else frames

    def _enter(self, call: Invocation, frame: Frame, state: State) -> list[Reply]:
        site, context = call.site, call.context
        passing = self._passing.get((site, frame)) or self._pair(site, frame)
        arguments = passing.facts(call)
        faults = context.faults_under(site, state)
        is_elsewhere = faults.at and faults.at[0].frame is not frame  # another of a list of steps
        inner = Context(frame, NO_FAULTS if is_elsewhere else faults, context.branch_of(state))
        replies = []
        for end in self._run(inner, arguments, state):
            if end.stopped:
                replies.append(Reply(_after(context, site.index, state.bare(), end), stopped=True))
                continue
            after = _after(context, site.index, state.copy(), end)
            for param, fact in end.changed:
                if expr := passing.exprs.get(param):
                    self.evaluator.assign(expr, fact, site.frame, site.index, after)
            for var in passing.filled:
                if not ((before := after.get(var) or UNKNOWN).error or before.symbol):
                    taint = before.taint | call.taint & Taint.RESOURCE
                    after.set(var, Fact(taint=taint) if taint else None)
            results = end.results
            if site.instance:
                results = ((dict(end.changed).get(frame.function.params[0]) or UNKNOWN)._replace(truth=True),)
                made = self.library.results(call, after)
                results = made if made and is_error(made[0]) else results
            replies.append(Reply(after, results, end.raised, end.stopped))
        return replies

    def _pair(self, site: Site, frame: Frame) -> Passing:
        passing = self._passing[site, frame] = Passing(self.binder, site, frame, self.relevance.tested(frame.function))
        return passing

    def _unread(self, call: Invocation, state: State) -> list[Reply]:
        site, context = call.site, call.context
        if site.name in RAISES_REFUSAL and (response := call.receiver) and response.error and response.fields:
            return [Reply(state, raised=_FAILED)]
        given = next(filter(is_error, call.operands), None)
        if given and self._is_recursive(site) and len(site.call.results) == 1 and self.library.gives_error(site):
            return [Reply(state, (given,))]  # whatever else it may do with the error, its other paths show
        self._forget(call, state)
        results = self.library.results(call, state)
        is_swept = context.faults.anywhere and not state.fault and site.frame.holds & _REACTS
        may_fail = is_swept or context.is_aimed_at(site)
        if not (may_fail and self._may_fail(site, results)):
            return [Reply(state, results)]
        failed = state.copy()
        failed.fault = Cause.FAILED
        call.record(failed, Did.FAULT)
        failure = Reply(failed, raised=_FAILED) if self.python else Reply(failed, (*[None] * len(results[1:]), _FAILED))
        return [failure] if context.is_aimed_at(site) else [Reply(state, results), failure]

    def _is_recursive(self, site: Site) -> bool:
        return any(callee.function is frame.function for callee, _ in site.callees for frame in self._active)

    def _may_fail(self, site: Site, results: Facts) -> bool:
        """Code that handles the failure of some call that is no request must be reached too."""
        if site.meaning.effect is not Effect.UNKNOWN:
            return False
        if self.python:
            return site.call.handler is not None and (bool(site.callees) or not site.known)
        return bool(results) and results[-1] is NIL and self.library.gives_error(site)

    def _forget(self, call: Invocation, state: State) -> None:
        """Code that is not read may fill in what it is given by address, and the records of the project's own types."""
        site = call.site
        if site.meaning.effect is not Effect.UNKNOWN:
            return
        callee = site.call.callee
        for expr in (callee.base, *site.args) if type(callee) is Attr else site.args:
            is_address = type(expr) is Op and expr.op == "address"
            var = expr.args[0] if type(expr) is Op and is_address else expr
            if type(var) is not Var or not (fact := state.get(var)) or fact.error or fact.symbol:
                continue
            if is_address or (fact.fields and (site.callees or site.name.startswith(("Decode", "Unmarshal")))):
                state.set(var, Fact(None if is_address else fact.truth or None, taint=fact.taint))

    def _perform(self, call: Invocation, state: State) -> list[Reply]:
        site = call.site
        if not site.holds & ~(Kind.ESCAPE | Kind.WARNING) and site.is_call:
            self.model.perform(call, state)
            return self._unread(call, state)
        self._forget(call, state)
        if site.words[:1] in (("set",), ("update",), ("setdefault",)) and not site.holds & Kind.FALLIBLE:
            self.library.results(call, state)
        replies = self.model.perform(call, state)
        if self.python or not site.call.results or site.holds & Kind.FALLIBLE or not self.library.gives_error(site):
            return replies
        return [reply._replace(results=(*reply.results[:-1], NIL)) for reply in replies]

    def _run_callbacks(self, call: Invocation, state: State) -> list[Reply]:
        """An unread function is taken to run each of its callbacks once."""
        site, effect = call.site, call.site.meaning.effect
        if effect is Effect.MUTATES:
            self.model.prepare(call, state)
        if effect is Effect.POLLS and site.events:
            self.model.perform(call, state)
        frames = [frame for frame in self.binder.targets(site) if frame not in self._active]
        if effect is Effect.UNKNOWN:
            frames = [frame for frame in frames if frame.holds or frame.decides]
        replies = [Reply(state)]
        for frame in frames:
            going = [reply for reply in replies if not _has_ended(reply)]
            replies = [reply for reply in replies if _has_ended(reply)]
            replies += [new for reply in going for new in self._enter(call, frame, reply.state)]
        if effect is Effect.POLLS and frames:
            return [after for reply in replies for after in self._polled(call, reply)]
        return [after for reply in replies for after in self._after_callback(call, reply)]

    def _after_callback(self, call: Invocation, reply: Reply) -> list[Reply]:
        site, count = call.site, len(call.site.call.results)
        error = reply.results[-1] if reply.results else None
        if reply.raised or reply.stopped:
            return [reply]
        if not is_error(error):
            if site.meaning.effect is Effect.RETRIES and len(reply.results) == count:
                return [reply]
            if site.events:
                return self._perform(call, reply.state)
            return [Reply(reply.state, self.library.results(call, reply.state))]
        if not count and isinstance(callee := site.call.callee, Attr):  # a group of goroutines keeps the error
            self.evaluator.assign(callee.base, error, site.frame, site.index, reply.state)
        return [Reply(reply.state, (*[None] * (count - 1), error) if count else ())]

    def _polled(self, call: Invocation, reply: Reply) -> list[Reply]:
        """A wait ends when its condition holds or fails. "Not yet" lasts only if the fault causes it."""
        done = reply.results[0] if reply.results else None
        if _has_ended(reply):
            return [reply._replace(results=reply.results[-1:])]
        replies = [Reply(reply.state.copy(), (NIL,))] if not done or done.truth is not False else []
        is_due_to_fault = bool(done and done.taint & Taint.FAULT)
        if is_due_to_fault and not replies:
            call.record(reply.state, Did.NOT_YET, done)
            return [Reply(reply.state, (OWN_ERROR._replace(taint=Taint.DECIDED),))]
        context, state = call.context, reply.state
        replies = replies or [Reply(state.copy(), (NIL,))]
        if context.is_aimed_at(call.site) or (context.faults.anywhere and not state.fault):
            state.fault = Cause.FAILED
            call.record(state, Did.FAULT, event=next(iter(call.site.events), None))
            return [*(() if context.is_aimed_at(call.site) else replies), Reply(state, (_FAILED,))]
        return replies


def _after(context: Context, at: int, state: State, end: Exit) -> State:
    """Gives the caller's state what the callee has done."""
    state.heap.update(end.state.heap)
    state.fault = end.state.fault or state.fault
    state.reaction |= end.state.reaction
    context.record(state, Did.CALL, at, end.raised or (end.results[-1] if end.results else None))
    assert state.trail
    state.trail.inner = end.state.trail
    return state


def _gives_lost_nil(call: Invocation) -> bool:
    """Whether a helper gets the nil that a look-up has answered a failure with, and so may crash."""
    return any(fact and fact.const is None and fact.taint & Taint.FAULT for fact in call.operands)


def _has_ended(reply: Reply) -> bool:
    return bool(reply.raised or reply.stopped or (reply.results and is_error(reply.results[-1])))


def _general(arguments: dict[Var, Fact], walks: int) -> dict[Var, Fact]:
    return {
        param: fact
        for param, fact in arguments.items()
        if (is_keyed(fact) or fact.const is None or type(fact.const) is bool)
        and (walks < _TAINTED_SUMMARIES or not _is_only_touched(fact))
    }


def _is_only_touched(fact: Fact) -> bool:
    """Whether the fault has had some part in a value that is neither its error nor an answer about that."""
    is_plain = fact.truth is None or (fact.fields and not is_message(fact))
    return bool(is_plain and fact.taint & Taint.KEYED and not fact.taint & Taint.KEYED & ~Taint.FAULT)
