"""What a call returns when its code is not read: from a table's effect, or else from the one meaning of all others."""

from __future__ import annotations

import re
from typing import Final

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.binding.error_variables import is_error_type
from reconlint.analysis.binding.fallibility import can_fail
from reconlint.analysis.binding.made_errors import MadeErrors
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.interpreter.errors import detail_of, is_error, rewrapped
from reconlint.analysis.interpreter.expressions import Evaluator, constant, grown, made_from
from reconlint.analysis.interpreter.facts import (
    FALSE,
    NIL,
    OWN_ERROR,
    UNKNOWN,
    Cause,
    Error,
    Fact,
    Form,
    Retry,
    Taint,
    Test,
    answer,
    negate,
    truth_of,
)
from reconlint.analysis.interpreter.protocols import Facts, Invocation
from reconlint.analysis.interpreter.state import Reaction, State
from reconlint.analysis.interpreter.trail import Did
from reconlint.analysis.values import DELETION_STAMP, Value
from reconlint.frameworks import knative, randomness
from reconlint.frameworks.go_basics import GO_TEST_DEEP
from reconlint.frameworks.intent import is_telemetry
from reconlint.frameworks.outbound import UNPACKS_ERROR
from reconlint.frameworks.words import ASKS, COLLECTS, COMPARES, CONVERTS, makes_error, says_error, says_not_found
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Attr, Global, Op, Var
from reconlint.ir.instructions import Return

_VERB: Final = re.compile(r"%[-+#0-9.]*([a-zA-Z])")
_ERROR_TESTS: Final = (Effect.TESTS_NOTFOUND, Effect.TESTS_FINAL, Effect.TESTS_OTHER, Effect.MATCHES)
_ASKS_OF_ERROR: Final = ASKS | {"as", "startswith", "endswith"}


class Library:
    def __init__(self, binder: Binder, evaluator: Evaluator) -> None:
        self.calls = binder.calls
        self.values = binder.values
        self.python = binder.values.python
        self.evaluator = evaluator
        self.errors = evaluator.errors
        self.model = evaluator.model
        self._made_errors = MadeErrors(binder)
        self._gives_error: dict[Site, bool] = {}
        self._has_object: dict[Frame, bool] = {}

    def gives_error(self, site: Site) -> bool:
        """Whether the last result of a Go call is an error."""
        if site not in self._gives_error:
            self._gives_error[site] = bool(not self.python and site.call.results and self._is_sure_error(site))
        return self._gives_error[site]

    def _is_sure_error(self, site: Site) -> bool:
        """A result that is only compared with nil may be a pointer, and to take it for nil cuts off real paths."""
        name = site.call.results[-1].name
        is_shown = site.signature or site.is_readable or name in ("", "_") or says_error(name)
        return bool(is_shown or site.holds & Kind.FALLIBLE) and can_fail(self.calls, site)

    def results(self, call: Invocation, state: State) -> Facts:
        """Those of a call that does not fail."""
        site, count = call.site, len(call.site.call.results)
        if site.meaning.effect is not Effect.UNKNOWN:
            fact = self._known(call, site.meaning.effect, state)
            if count == 2 and site.meaning.effect is Effect.SAME:
                return fact, NIL
            return (*[call.args[0] if call.args else None] * (count - 1), fact) if count else ()
        if not count and not site.known and call.taint & Taint.FAILURE and not self._only_notes(site):
            state.reaction |= Reaction.HANDED_ON if self._may_report(site) else 0
        if site.callees and not self.python and not call.taint & Taint.FAILURE and self._made_errors.is_made_by(site):
            return (self.new_error(call),)
        if errors := [fact for fact in call.operands if fact and fact.error]:  # a constant may only be named like one
            return self._given_error(call, max(errors, key=lambda error: error.taint & Taint.FAILURE), state)
        fact = self._unknown(call, state)
        if not self.gives_error(site):
            return (fact,) * count
        if count == 1 and makes_error(site.name):
            return (self.new_error(call),)
        if any(given and given.const is None and given.taint & Taint.FAULT for given in call.args) and not site.known:
            state.reaction |= Reaction.GUESSED  # it may refuse the nil that the fault has left
        return (*[fact] * (count - 1), None if count == 1 and self._may_make_error(call, state) else NIL)

    def _may_make_error(self, call: Invocation, state: State) -> bool:
        """In `return nil, faults.Pending(name)` after a failure, a function that takes no context does no work."""
        site = call.site
        if site.known or site.receiver or site.callees or not call.context.branch_of(state):
            return False
        is_returned = type(site.frame.code[site.index + 1]) is Return
        return is_returned and not any(map(self.calls.is_context, self.values.arguments(site)))

    def new_error(self, call: Invocation) -> Fact:
        site, errors = call.site, [fact for fact in call.operands if fact and fact.error]
        retry = knative.retry_of(site.package, site.name, self._first_name(site))
        if not errors:
            cause = Cause.NOT_FOUND if site.known and says_not_found(site.name) else Cause.MADE
            names: tuple[str, ...] = (site.name,) if says_not_found(site.name) else ()
            return Fact(True, error=Error(cause, names=names, retry=Retry[retry]))
        start = next((index for index, fact in enumerate(call.args) if fact and isinstance(fact.const, str)), 0)
        verbs = _VERB.findall(site.strings) if site.meaning.effect is Effect.NEW_ERROR else []
        wrapped = [fact for verb, fact in zip(verbs, call.args[start + 1 :], strict=False) if verb == "w"]
        main = max(errors, key=lambda error: error.taint)
        names = tuple([name for fact in wrapped if fact and fact.error for name in fact.error.names])
        names += (site.name,) if site.name == knative.EVENT else ()
        is_visible = main in wrapped and not site.package.endswith("pkg/errors")
        # knative retries an event that is wrapped in another error.
        is_event = main.error is not None and knative.EVENT in main.error.names and main.error.retry is Retry.NEVER
        return rewrapped(
            main, visible=is_visible, names=names, retry=Retry[retry] or (Retry.BACKOFF if is_event else None)
        )

    def _only_notes(self, site: Site) -> bool:
        """Whether a call that is given an error only logs, measures or collects it."""
        is_observer = site.words[:1] != ("send",) and is_telemetry(site.name, *self.calls.lineage(site.receiver))
        return is_observer or not COLLECTS.isdisjoint(site.words[:1])

    def _may_report(self, site: Site) -> bool:
        """A client's code has no object to report on. What it gives an error or a response to only tidies up."""
        frame, ownership = site.frame, self.calls.binder.ownership
        if frame not in self._has_object:
            given = (value for value in frame.arguments.values() if isinstance(value, Value))
            self._has_object[frame] = any(map(ownership.carries, given))
        return not (frame.caller and ownership.own) or bool(frame.function.outer) or self._has_object[frame]

    def _first_name(self, site: Site) -> str:
        first = site.argument(0)
        return first.name if isinstance(first, Global) else str(getattr(first, "value", ""))

    def _known(self, call: Invocation, effect: Effect, state: State) -> Fact | None:
        site = call.site
        errors = [fact for fact in call.operands if fact and fact.error]
        error = max(errors, key=lambda fact: fact.taint) if errors else None
        if effect is Effect.NEW_ERROR:
            return self._exception(call) if self.python else self.new_error(call)
        if effect is Effect.TERMINAL:
            return rewrapped(error or OWN_ERROR, visible=True, retry=Retry.NEVER)
        if effect is Effect.WRAPS or effect is Effect.HIDES or effect is Effect.IGNORES_NOTFOUND:
            return self._passed_through(call, effect, error, state)
        if effect in _ERROR_TESTS:
            return self._test(call, effect, error, state)
        if effect is Effect.TESTS_DELETING or effect is Effect.TESTS_FINALIZER:
            return self.model.ask(call, state)
        if effect is Effect.IS_ZERO:
            return negate(call.receiver)
        if effect is Effect.SAME:
            position = site.meaning.subject
            return call.receiver if position < 0 else call.args[position] if position < len(call.args) else None
        return None

    def _passed_through(self, call: Invocation, effect: Effect, error: Fact | None, state: State) -> Fact | None:
        site, first = call.site, call.args[0] if call.args else call.receiver
        if error is None or error.error is None:
            first = NIL if effect is Effect.IGNORES_NOTFOUND and NIL in call.args else first  # a matcher may come first
            return NIL if site.name.endswith(("Join", "Aggregate")) and not (first and first.truth) else _nil_or(first)
        if effect is Effect.IGNORES_NOTFOUND and self._drops_not_found(call, error):
            if error.taint & Taint.FAULT:
                state.reaction |= Reaction.RECOGNISED
                call.record(state, Did.FILTER, error)
                if call.context.branch_of(state):  # inside `if err != nil`, a test of this picks NotFound out
                    return Fact(False, None, Taint.DECIDED, test=Test.NOT_FOUND)
            return NIL
        if effect is Effect.HIDES:
            return error._replace(error=error.error._replace(form=Form.HIDDEN))
        if site.name in ("Reduce", "Flatten") and error.error.form is Form.HIDDEN:
            return error._replace(error=error.error._replace(form=Form.ITSELF))
        return rewrapped(error, visible=True)

    def _drops_not_found(self, call: Invocation, error: Fact) -> bool:
        """A filter such as `FilterOut(err, IsConflict)` drops only what its matchers match."""
        matchers = [self.values.argument(call.site, arg) for arg, fact in zip(call.site.args, call.args, strict=True)
                    if fact is not error] if call.site.known else []  # fmt: skip
        named = [matcher.name.name for matcher in matchers if matcher.name]
        if named and len(named) == len(matchers) and not any(map(says_not_found, named)):
            return False
        return bool(self.errors.is_not_found(error, by_any_sign=bool(matchers) or not call.site.known).truth)

    def _test(self, call: Invocation, effect: Effect, error: Fact | None, state: State) -> Fact | None:
        site, first = call.site, call.args[0] if call.args else None
        if error is None:
            return answer(False, first) if first and first.truth is False else None
        if effect is Effect.TESTS_NOTFOUND:
            return self.errors.is_not_found(error, by_any_sign=not site.known or not site.package.startswith("k8s.io"))
        if effect is not Effect.MATCHES:
            test = Test.FINAL if effect is Effect.TESTS_FINAL else Test.SPECIFIC
            return self.errors.is_other(error, site.name, test, state)
        if not site.name.startswith("As"):
            return self._matches_other(call, error, state)
        target = site.args[-1]
        wanted = next(iter(site.call.type_args), None) or self.values.type_of(self.values.argument(site, target))
        if isinstance(target, Op) and isinstance(target.args[0], Var):
            state.set(target.args[0], first)
        name = wanted.name if wanted and wanted.name not in ("error", "any") else site.frame.error_type
        return self.errors.has_type(first if first and first.error else error, [name], state)

    def _matches_other(self, call: Invocation, error: Fact, state: State) -> Fact | None:
        error = next((fact for fact in call.operands if fact and fact.error and fact.const is ...), error)
        other = next((arg for arg, fact in zip(call.site.args, call.args, strict=True) if fact is not error), None)
        other = other or next(iter(call.site.args[1:]), None)  # the error is the very sentinel that it is compared with
        return self.errors.matches(error, self.values.argument(call.site, other), state) if other else None

    def _given_error(self, call: Invocation, error: Fact, state: State) -> Facts:
        site, count = call.site, len(call.site.call.results)
        first_word = site.words[0] if site.words else ""
        if first_word in COLLECTS and not count:
            self._collect(call, state)
            return ()
        if count == 2 and site.name in UNPACKS_ERROR:
            return detail_of(error), truth_of(error)
        if self.python and (site.instance or site.name[:1].isupper()):
            return (self._exception(call),) * count
        if first_word in _ASKS_OF_ERROR or (not self.python and len(site.args) == 2 and "is" in site.words):
            has_other = any(fact is not error for fact in call.args)
            asked = self._matches_other(call, error, state) if has_other else None
            return (*[detail_of(error)] * (count - 1), asked or self.errors.asked_by_name(error, site.name, state))
        if is_error(error) and site.name != "Error" and self._returns_error(site):
            if not site.known and not makes_error(site.name) and not says_error(site.name) and error.taint:
                state.reaction |= Reaction.GUESSED  # it may as well have dealt with the error
            return (*[None] * (count - 1), rewrapped(error, visible=True))
        if count == 1 and not self.python and makes_error(site.name) and self.gives_error(site):
            return (rewrapped(error, visible=False),)
        return (*[detail_of(error)] * (count - 1), NIL if self.gives_error(site) else detail_of(error))

    def _returns_error(self, site: Site) -> bool:
        of = self.calls.result_type(site, -1)
        return is_error_type(of) if of and not self.python else self.gives_error(site)

    def _exception(self, call: Invocation) -> Fact:
        """A Python instance. Its class matters only once it is raised."""
        error = next((fact for fact in call.args if fact and fact.error), None)
        names = self.errors.class_names(self.calls.result(call.site, 0))
        if not any(name.endswith(("Error", "Exception")) for name in names):
            return Fact(True, taint=call.taint)
        return rewrapped(error or Fact(taint=call.taint), visible=False, names=names)

    def _unknown(self, call: Invocation, state: State) -> Fact | None:
        site, receiver = call.site, call.receiver
        first_word = site.words[0] if site.words else ""
        if first_word in COLLECTS and self._collect(call, state):
            return None
        if site.words[-1:] == ("into",) and call.args and call.args[-1] and call.args[-1].taint & Taint.EMPTY:
            call.record(state, Did.DEFAULT)  # `last.DeepCopyInto(empty)`
            self.evaluator.assign(site.args[-1], None, site.frame, site.index, state)
        if (part := self._accessed(call, first_word, state)) is not None:
            return part
        first = call.args[0] if call.args else receiver
        if first_word in _ASKS_OF_ERROR and not self.python and NIL in call.args[:1]:
            return FALSE
        if first and site.name in CONVERTS:
            return first._replace(const=..., fields=()) if site.name != "bool" else truth_of(first)
        if first and site.words[-1:] == ("nil",) and len(call.args) == 1:
            return truth_of(first) if "not" in site.words else negate(first)
        if site.name in COMPARES:
            return self._compared(call, state)
        if site.instance or (self.python and site.name[:1].isupper()):
            return self._exception(call)
        if fresh := randomness.instability(site.package, site.name):
            is_coarse = site.package.endswith("meta/v1") and site.name == "Now"
            return Fact(True, taint=Taint.RANDOM if fresh == randomness.RANDOM else Taint.CLOCK << is_coarse)
        return made_from(call.operands)

    def _compared(self, call: Invocation, state: State) -> Fact | None:
        operands = call.args[-2:] if len(call.args) > 1 else call.operands
        parts = [fact.symbol for fact in operands if fact and fact.symbol and self.model.is_part(fact.symbol)]
        part = parts[0] if parts else None
        for arg in call.site.args:
            part = part or self.model.part(call.site.frame, arg, call.site.index)
        same = self.model.compare(part, UNKNOWN, state) if part else None
        gives_differences = call.site.name == "Diff" or call.site.package == GO_TEST_DEEP
        return negate(same) if gives_differences else same

    def _accessed(self, call: Invocation, verb: str, state: State) -> Fact | None:
        """Getters and setters, of dicts and of the reconciled object."""
        site, evaluator = call.site, self.evaluator
        if verb not in ("get", "set", "setdefault", "update"):
            return None
        callee, whole, args = site.call.callee, call.receiver, call.args
        holder = callee.base if isinstance(callee, Attr) else site.argument(0)
        if not isinstance(callee, Attr):
            whole, args = (args[0], args[1:]) if args else (None, ())
        if holder and evaluator.is_blank(holder, site.name.removeprefix("Get"), site.frame, site.index, state):
            return constant("")
        claim = site.name.removeprefix("Get") in DELETION_STAMP
        if holder and not (whole and whole.symbol) and (part := self.model.part(site.frame, holder, site.index, claim)):
            whole = part.unknown
        if whole is None:
            return None
        if self.python and site.name in ("get", "setdefault", "getattr") and args:
            found = evaluator.field(whole, evaluator.name_in(args[0], site.frame), state)
            is_absent = found and found.truth is False and found.taint & Taint.MISSING
            default = args[1] if len(args) > 1 else NIL
            return Fact(taint=Taint.MISSING) if is_absent and (not default or default.truth) else found or UNKNOWN
        if not (whole.symbol and self.model.is_part(whole.symbol)):
            return None
        name = site.name[3:].removeprefix("_")
        if verb == "get" and not args:
            return evaluator.field(whole, name, state)
        if site.name == "update" and args:
            named = zip(site.keywords, args[len(args) - len(site.keywords) :], strict=True)
            for key, fact in named if site.keywords else (args[0] or UNKNOWN).fields:
                self.model.assign(whole.symbol, key, fact, state)
        elif verb == "set" and len(args) == 1:
            self.model.assign(whole.symbol, name, args[0], state)
        return None

    def _collect(self, call: Invocation, state: State) -> bool:
        """`errors.append(e)` fills its receiver."""
        callee, receiver, site = call.site.call.callee, call.receiver, call.site
        if not isinstance(callee, Attr) or (receiver and receiver.symbol) or site.call.results:
            return False
        taint = Taint.DECIDED if call.context.branch_of(state) else 0
        if receiver or call.taint or taint:
            members = [fact or UNKNOWN for fact in call.args] + [Fact(taint=taint)]
            self.evaluator.assign(callee.base, grown(receiver, members), site.frame, site.index, state)
        return True


def _nil_or(fact: Fact | None) -> Fact | None:
    """What a wrapper gives for something that is no known error."""
    return None if fact is None or fact.truth is None else OWN_ERROR if fact.truth else NIL
