"""What a call does to a path: it fails as supposed, enters a helper, or has its events."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from reconlint.analysis.facts import FALSE, NIL, SOMETHING, TRUE, Fact, Flag, Link, State
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.judgement import mention
from reconlint.analysis.scenario import Exit
from reconlint.analysis.values import ELEMENT
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Attr, Op, Var
from reconlint.ir.instructions import Call

if TYPE_CHECKING:
    from reconlint.analysis.walker import Run, Walk

_SMALL_FUNCTION = 22  # calls and blocks; worth entering just to see what it does with a known argument
_BY_BODY = (Effect.UNKNOWN, Effect.RETRIES, Effect.POLLS, Effect.MUTATES)


class Outcome(NamedTuple):
    state: State
    results: tuple[Fact | None, ...] = ()
    raised: Fact | None = None


class Invoker:
    def __init__(self, walk: Walk) -> None:
        self.walk = walk
        self.binder = walk.binder
        self.python = walk.judge.python
        self._summaries: dict[Hashable, list[Exit]] = {}
        self._watched: dict[Frame, bool] = {}
        self._skimmed: dict[Site, list[Event]] = {}
        self._open: set[Frame] = set()
        self._sequences: dict[tuple[Frame, int], Site | None] = {}

    def call(self, run: Run, site: Site, call: Call, state: State) -> bool:
        """Returns whether `state` itself goes on to the next instruction. Other outcomes are pushed."""
        walk = self.walk
        if walk.surveying and (site.events or site.callees):
            walk.survey.note(site, state)
        if call.mode == "defer":
            state.defers = state.defers if site.index in state.defers else (*state.defers, site.index)
            return True
        if not state.flags & Flag.FAILED and site.is_idle:
            if call.handler and self._can_raise(site) and run.thrown_with != (call.handler, state.locals, state.mark):
                run.thrown_with = (call.handler, state.locals, state.mark)
                run.throw(site.index, state.copy(), SOMETHING, call.handler)
            for var in call.results:
                state.set(var, None)
            return True
        outcomes = self.outcomes(run, site, state)
        if len(outcomes) == 1 and outcomes[0].state is state and outcomes[0].raised is None:
            self._receive(run, call, outcomes[0])
            return True
        for outcome in outcomes:
            self.resume(run, site, outcome)
        return False

    def resume(self, run: Run, site: Site, outcome: Outcome) -> None:
        if outcome.raised is None:
            self._receive(run, site.call, outcome)
            run.push(site.index + 1, outcome.state)
            return
        for var in site.call.results if outcome.raised.link and site.call.handler else ():
            is_unset = (
                var.name and var not in run.frame.function.params and run.frame.shape.definitions[var][0] == site.index
            )
            if is_unset:
                outcome.state.set(var, Fact(link=Link.UNBOUND))
        run.throw(site.index, outcome.state, outcome.raised, site.call.handler)

    def deferred(self, run: Run, site: Site, state: State) -> list[State]:
        flags, arms = state.flags, state.arms
        state.flags, state.arms = flags & ~Flag.INHERITED | Flag.DEFERRED, ()
        states = [outcome.state for outcome in self.outcomes(run, site, state)]
        for after in states:
            after.flags, after.arms = after.flags & ~Flag.INHERITED | flags & Flag.INHERITED, arms
        return states

    def outcomes(self, run: Run, site: Site, state: State) -> list[Outcome]:
        walk, call = self.walk, site.call
        receiver = run.fact(call.callee.base, site.index, state) if type(call.callee) is Attr else None
        args = [run.fact(arg, site.index, state) for arg in site.args]
        if call.mode == "defer":  # its arguments were fixed when it was deferred, unless they are pointers
            args = [
                fact if isinstance(arg, Op) and arg.op == "address" else None
                for arg, fact in zip(site.args, args, strict=True)
            ]
        failed = bool(state.flags & Flag.FAILED)
        uses = failed and bool(mention([receiver, *args]))
        if failed or state.mark != walk.watch.start:
            walk.touched.add(site)
        if site in run.repeats:
            return [Outcome(state.copy(), *it) for it in run.repeats[site]]
        if self.python and receiver and receiver.link and receiver.const is None:
            walk.judge.misused = True
        if walk.judge.misused and not run.survives_use(site.index, state):
            return []
        if site.meaning.effect is Effect.EXITS:
            return []
        if failed and walk.watch.kinds & Kind.STEP and not self._show_step(run, site, state, uses):
            return []
        extra = [Outcome(state.copy(), raised=SOMETHING)] if call.handler and self._can_raise(site) else []
        is_long = site.entered and run.outermost and not uses
        if is_long and not state.arms and run.is_settled(site.index, state):
            return []
        is_far = state.flags & Flag.ASIDE and self._is_aside(site, [receiver, *args], state)
        if is_far and not all(self.happen(event, state, run) for event in self._skim(site)):
            return []
        if not is_far and self._enters(site, receiver, args, state):
            found = list(self._enter(run, site, receiver, args, state, uses))
        elif (
            site.entered and site in walk.survey.results and site.meaning.effect is Effect.UNKNOWN and not site.callback
        ):
            known = walk.survey.results[site]
            found = [Outcome(state if len(known) == 1 else state.copy(), *it) for it in known]
        else:
            found = [Outcome(state, walk.effects.results(site, receiver, args, state))]
        for arg in site.args:
            if type(arg) is Op and arg.op == "address" and type(var := arg.args[0]) is Var:
                for outcome in found:
                    if (
                        (held := outcome.state.get(var))
                        and not held.link
                        and not (site.callees and var.type and var.type.name == "error")
                    ):
                        outcome.state.set(var, None)
        if not run.survives_use(site.index, state):
            return []
        if site.events:
            found = [after for outcome in found for after in self._have_events(run, site, outcome, uses)]
        return found + extra

    def come_back(self, run: Run, site: Site, before: State, end: Exit, uses: bool = False) -> Iterator[Outcome]:
        """Carries one of a helper's exits over to its caller."""
        inner, state = end.state, before.copy()
        function = end.at.frame.function
        state.mark, state.flags = inner.mark, inner.flags & ~Flag.INHERITED | before.flags & Flag.INHERITED
        state.trail = (before.trail, inner.trail) if inner.trail else before.trail
        if end.stopped or end.settled:
            run.leave(end._replace(state=state))
            return
        kept = {key: it for key, it in before.shared.items() if type(key) is Var} if not self._shares(site) else {}
        gone = {key: it for key, it in inner.shared.items() if type(key) is not Var or key.owner is not function}
        state.shared = {**kept, **gone} if gone else kept
        for param, arg in self._pointers(site, end.at.frame):
            state.set(arg, inner.locals.get(param))
        if self.walk.watch.kinds & Kind.BACK and not self.walk.show(site.passing(Kind.BACK), state, run):
            return
        if site.call.mode == "go":
            state.flags |= Flag.GUESSED if self.walk.failure and not before.flags & Flag.FAILED else 0
            yield Outcome(state)
        elif site.callback and end.raised is None:
            yield from self._after_callback(run, site, state, end.results)
        else:
            yield Outcome(state, (SOMETHING,) if site.instance else end.results, end.raised)

    def happen(self, event: Event, state: State, run: Run, failed: bool = False, uses: bool = False) -> bool:
        if event.kind & Kind.FINALIZER and self.walk.situation.has_finalizer is not None:
            state.flags |= Flag.FINALIZERS_CHANGED
        return self.walk.show(event, state, run, failed, uses)

    def is_sequence(self, run: Run, head: int) -> bool:
        return self._sequence(run.frame, head) is not None

    def next_in_sequence(self, run: Run, head: int, state: State) -> bool | None:
        """A loop over a list of steps runs each once, in order. Returns whether one is left; None for other loops."""
        site = self._sequence(run.frame, head)
        if site is None or not site.targets:
            return None
        done = dict(state.turns).get(site, -1) + 1
        others = tuple(turn for turn in state.turns if turn[0] is not site)
        state.turns = (*others, (site, done)) if done < len(site.targets) else others
        return done < len(site.targets)

    def _sequence(self, frame: Frame, head: int) -> Site | None:
        if (frame, head) not in self._sequences:
            end = frame.shape.loops.get(head, head)
            inside = (
                site
                for site in frame.active
                if head < site.index < end and site.entered and len(site.targets or ()) > 1
            )
            self._sequences[frame, head] = next((site for site in inside if self._calls_element(site, head)), None)
        return self._sequences[frame, head]

    def _calls_element(self, site: Site, head: int) -> bool:
        callee = site.call.callee
        while isinstance(callee, Attr):
            callee = callee.base
        places = site.frame.shape.definitions.get(callee, ()) if isinstance(callee, Var) else ()
        return not site.guessed and len(places) == 1 and head < places[0] <= head + 2 and site.name != ELEMENT

    def _receive(self, run: Run, call: Call, outcome: Outcome) -> None:
        results = outcome.results
        if not call.results:
            return
        if len(results) != len(call.results):
            results = (
                (*[None] * len(call.results), *results)[-len(call.results) :]
                if len(call.results) > len(results)
                else results[-1:]
            )
        for var, fact in zip(call.results, results, strict=False):
            if var.name == "_":
                continue
            if fact and fact.link == Link.MENTION:
                run.assign(var, fact, outcome.state)
            else:
                outcome.state.set(var, fact)

    def _show_step(self, run: Run, site: Site, state: State, uses: bool) -> bool:
        empty = self.walk.empty
        takes_empty = bool(empty) and any(it.original is empty for it in self.binder.values.arguments(site))
        if state.follows or uses or takes_empty:
            return self.walk.show(site.passing(Kind.STEP, empty if takes_empty else None), state, run, uses=uses)
        return True

    def _can_raise(self, site: Site) -> bool:
        """Whether to try the way into the handler. A watched call's failure is an outcome of its own."""
        if site.meaning.effect is not Effect.UNKNOWN or (
            site.known and not site.events and site.package in ("", "logging")
        ):
            return False
        return not (site.events and self._is_watched_call(site))

    def _is_watched_call(self, site: Site) -> bool:
        watch = self.walk.watch
        return any(event.kind & watch.kinds & Kind.FALLIBLE and watch.only(event) for event in site.events)

    def _enters(self, site: Site, receiver: Fact | None, args: list[Fact | None], state: State) -> bool:
        walk = self.walk
        if (
            not site.callees
            or site.meaning.effect not in _BY_BODY
            or (site.events and not site.entered and not site.callback)
        ):
            return False
        if site.entered and walk.surveying and not self._depends_on_caller(site, args, state):
            walk.survey.take_whole(site)
            return False
        if site.entered and (
            walk.surveying or (state.shared and self._shares(site)) or any(map(self._is_watched, site.targets or ()))
        ):
            return bool(site.targets)
        function = site.callees[0][0].function
        is_small = (
            function is not None and len(site.callees) == 1 and self.binder.program.size(function) < _SMALL_FUNCTION
        )
        given = [it for it in (receiver, *args) if it]
        if state.flags & Flag.FAILED:
            uses_nil = walk.watch.kinds & Kind.USE and any(it.link and it.const is None for it in given)
            is_carried = any(it.link in (*Link.ERRORS, Link.MENTION) for it in given)
            wanted = (
                is_carried
                or bool(uses_nil)
                or (is_small and (bool(state.arms and site.call.results) or any(it.link for it in given)))
                or self._takes_tracked(site, state)
            )
        else:
            wanted = False
        passes_result = is_small and bool(site.call.results) and any(it.origin or it.const is None for it in given)
        return (wanted or passes_result) and not site.callback and bool(self.binder.targets(site))

    def _is_aside(self, site: Site, given: list[Fact | None], state: State) -> bool:
        """Whether a helper can know nothing of the failure. One level of those is walked, and the rest skimmed."""
        if not site.entered or site.holds & Kind.FINALIZER or site.call.mode or self._shares(site):
            return False
        if any(it and (it.link in Link.ERRORS or (it.link and it.const is None)) for it in given):
            return False
        carries_text = mention(given) and site.holds & (Kind.STATUS_CHANGE | Kind.STATUS_WRITE | Kind.WARNING)
        return not carries_text and not self._takes_tracked(site, state)

    def _skim(self, site: Site) -> list[Event]:
        """The first watched event of each sort in a site's helpers, all of which are taken to happen."""
        if site not in self._skimmed:
            watch, found = self.walk.watch, {}
            for inner in (it for frame in site.targets or () for it in frame.active if it.holds & watch.kinds):
                own = [event for event in inner.events if event.kind & watch.kinds and watch.only(event)]
                for event in (*(self._skim(inner) if inner.entered else ()), *own):
                    found.setdefault((event.kind, event.external, self.binder.ownership.is_own(event.object)), event)
            self._skimmed[site] = list(found.values())
        return self._skimmed[site]

    def _depends_on_caller(self, site: Site, args: list[Fact | None], state: State) -> bool:
        targets = site.targets or ()
        if any(frame.decides for frame in targets):
            return True
        if self.python:  # any helper may raise, but one that only sends requests may do so anyway
            return not site.holds or any(frame.touches_objects for frame in targets)
        if site.call.mode == "defer" or (state.shared and self._shares(site)):
            return True
        return any(it and isinstance(it.const, bool) for it in args)

    def _takes_tracked(self, site: Site, state: State) -> bool:
        holders = {key[0].root for key, it in state.shared.items() if type(key) is tuple and it.link}
        if self.walk.empty and self.walk.watch.kinds & Kind.USE:
            holders.add(self.walk.empty)
        if not holders:
            return False
        operands = [*self.binder.values.arguments(site), *filter(None, [site.receiver])]
        return any(it.main.root in holders for it in operands)

    def _shares(self, site: Site) -> bool:
        """Whether a closure may run, which can see the caller's variables."""
        if site.shares is None:
            is_closure = any(callee.frame for callee, _ in site.callees)
            site.shares = is_closure or any(self.binder.is_closure(site.frame, arg) for arg in site.args)
        return site.shares

    def _is_watched(self, frame: Frame) -> bool:
        if frame not in self._watched:
            watch, situation = self.walk.watch, self.walk.situation
            self._watched[frame] = (
                bool(frame.holds & watch.kinds)
                and any(
                    any(event.kind & watch.kinds and watch.only(event) for event in site.events)
                    or (site.entered and any(map(self._is_watched, site.targets or ())))
                    for site in frame.active
                )
            ) or (situation.has_finalizer is not None and bool(frame.holds & Kind.FINALIZER))
        return self._watched[frame]

    def _pointers(self, site: Site, frame: Frame) -> list[tuple[Var, Var]]:
        """Pairs each `*error` parameter with the variable whose address it is given."""
        function = frame.function
        if not frame.shape.error_pointers:
            return []
        pairs = self.binder.pair_arguments(site, function, self.binder.takes_receiver(function, site.receiver))
        return [
            (param, arg.args[0])
            for param, arg in pairs
            if param.type and param.type.name == "error" and isinstance(arg, Op) and isinstance(arg.args[0], Var)
        ]

    def _enter(
        self, run: Run, site: Site, receiver: Fact | None, args: list[Fact | None], state: State, uses: bool
    ) -> Iterator[Outcome]:
        walk = self.walk
        targets = self.binder.targets(site)
        turn = dict(state.turns).get(site) if state.turns else None
        for frame in targets if turn is None else targets[turn : turn + 1]:
            if frame in self._open:
                yield Outcome(state.copy())
                continue
            if walk.surveying:
                walk.survey.callers.setdefault(frame, {})[site] = None
            for end in self._summary(frame, self._entry(run, site, frame, receiver, args, state)):
                for outcome in self.come_back(run, site, state, end, uses):
                    if walk.surveying:
                        walk.survey.results.setdefault(site, {})[outcome.results, outcome.raised] = None
                    yield outcome
        if site.guessed or (site.callback and site.meaning.effect is Effect.UNKNOWN):
            if site.callback or site.events:  # the callback may not run, and the real implementation may be another
                yield Outcome(state.copy())

    def _entry(
        self, run: Run, site: Site, frame: Frame, receiver: Fact | None, args: list[Fact | None], state: State
    ) -> State:
        function = frame.function
        flags = (
            state.flags
            | (Flag.FOLLOWS if state.arms else 0)
            | (Flag.IN_NOT_FOUND if state.arms and state.in_not_found else 0)
        )
        if flags & Flag.FAILED and self._is_aside(site, [receiver, *args], state):
            flags |= Flag.ASIDE
        entry = State(state.mark, flags)
        entry.shared = (
            state.shared
            if self._shares(site)
            else {key: it for key, it in state.shared.items() if type(key) is not Var}
        )
        has_receiver = self.binder.takes_receiver(function, site.receiver or site.instance)
        if has_receiver and receiver and receiver.link:
            entry.set(function.params[0], receiver)
        if any(args):
            by_expr = {id(arg): fact for arg, fact in zip(site.args, args, strict=True)}
            for param, arg in self.binder.pair_arguments(site, function, has_receiver):
                fact = by_expr[id(arg)] if id(arg) in by_expr else run.fact(arg, site.index, state)
                if param.type and param.type.pointer and param.type.name == "error" and isinstance(arg, Op):
                    fact = run.fact(arg.args[0], site.index, state)
                # Strings and plain pointers decide few branches, and each distinct entry costs a walk.
                if fact and (
                    fact.link
                    or fact.origin
                    or fact.const is None
                    or isinstance(fact.const, bool)
                    or (fact.const is not ... and self.walk.watch.kinds & Kind.USE)
                    or (param.type and param.type.name in ("error", "Result"))
                ):
                    entry.set(param, fact)
        return entry

    def _summary(self, frame: Frame, entry: State) -> list[Exit]:
        key = (frame, entry.mark, entry.flags, frozenset(entry.locals.items()), frozenset(entry.shared.items()))
        if key not in self._summaries:
            self._open.add(frame)
            self._summaries[key] = self.walk.enter(frame, entry)
            self._open.discard(frame)
        return self._summaries[key]

    def _after_callback(
        self, run: Run, site: Site, state: State, results: tuple[Fact | None, ...]
    ) -> Iterator[Outcome]:
        effect = site.meaning.effect
        error = results[-1] if results else None
        if effect is Effect.RETRIES:
            yield Outcome(state, results)
        elif error and error.truth and effect is not Effect.UNKNOWN:
            yield Outcome(state, (error,))
        elif effect is Effect.POLLS:
            done = results[0] if results else None
            if not done or done.truth is not False:
                yield Outcome(state.copy(), (error,))
            if (not done or not done.truth) and self.walk.show(
                site.passing(Kind.NOT_YET), state, run, failed=bool(done)
            ):
                link = Link.REPLACED if done and done.link else Link.NONE
                yield Outcome(state, (Fact(True, link=link),))
        elif error and error.link in Link.ERRORS:
            # A group or a runner keeps the error for later, or hands it back.
            callee = site.call.callee
            if site.call.results:
                yield Outcome(state, (error,))
                return
            if isinstance(callee, Attr) and isinstance(callee.base, Var):
                state.set(callee.base, error)
            else:
                state.flags |= Flag.GUESSED
            yield Outcome(state)
        else:
            yield Outcome(state)

    def _have_events(self, run: Run, site: Site, outcome: Outcome, uses: bool) -> Iterator[Outcome]:
        state, count = outcome.state, len(site.call.results)
        error = outcome.results[-1] if outcome.results and site.callback else None
        if outcome.raised or (error and error.truth and site.meaning.effect is Effect.MUTATES):
            yield outcome
            return
        results = outcome.results
        if site.meaning.effect is Effect.CHANGES_FINALIZER and count:
            has = self.walk.judge.has_finalizer(site.events[0].object, state)
            adds = site.events[0].kind == Kind.FINALIZER_ADD
            if has is None or has.truth is adds:
                yield Outcome(state.copy(), (FALSE,))
            if has is not None and has.truth is adds:
                return
            results = (TRUE,)
        elif (self._is_watched_call(site) and not site.entered) or (site.callback and self._is_watched_call(site)):
            failing = state.copy()
            if all(self.happen(it, failing, run, True, uses) for it in site.events if it.kind & Kind.FALLIBLE):
                fact = Fact(True, origin=site)
                yield Outcome(failing, raised=fact) if self.python else Outcome(failing, (fact,))
            results = () if self.python else (*[SOMETHING] * (count - 1), NIL)
        if all(self.happen(event, state, run, uses=uses) for event in site.events):
            yield Outcome(state, results)
