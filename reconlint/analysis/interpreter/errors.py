"""Makes errors, and answers the questions that code asks of them."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from typing import Final

from reconlint.analysis.binding.evaluation import Values
from reconlint.analysis.interpreter.facts import (
    FALSE,
    TRUE,
    Cause,
    Cell,
    Error,
    Fact,
    Form,
    Retry,
    Taint,
    Test,
    answer,
)
from reconlint.analysis.interpreter.state import State
from reconlint.analysis.values import Value
from reconlint.frameworks import kopf
from reconlint.frameworks.python_clients import GENERAL_ERRORS, PACKAGES, is_usual_error
from reconlint.frameworks.words import says_error, says_final, says_not_found, says_specific, says_transient
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Type

ORDER: Final[Mapping[str, Callable[[float, float], bool]]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NOT_A_RESPONSE: Final = frozenset({"FileNotFoundError", "ModuleNotFoundError", "ResourceNotFoundError"})
_NETWORK_ERRORS: Final = frozenset({"OSError", "IOError", "ConnectionError", "RuntimeError", "TimeoutError"})
_SUCCESS_CODE: Final = re.compile(r"2\d\d|(?i:(Status)?(OK|Accepted|No_?Content))")
_NOT_OF_A_CLIENT: Final = ("", "asyncio", "json", "kopf", "pydantic")


def detail_of(error: Fact) -> Fact:
    """The text, the code or a field of an error."""
    assert error.error
    return Fact(taint=error.taint & Taint.DATA, error=error.error._replace(form=Form.DETAIL))


def rewrapped(error: Fact, *, visible: bool, names: tuple[str, ...] = (), retry: Retry | None = None) -> Fact:
    """A new error that holds this one, or only quotes it."""
    inner = error.error or Error(Cause.MADE)
    if visible and inner.form is not Form.DETAIL:
        outer = inner._replace(names=tuple(dict.fromkeys((*names, *inner.names))))
    else:
        outer = Error(inner.cause, Form.HIDDEN, names, inner.external)
    return Fact(True, taint=error.taint & Taint.FAULT, error=outer if retry is None else outer._replace(retry=retry))


def is_error(fact: Fact | None) -> bool:
    return fact is not None and fact.error is not None and fact.error.form is not Form.DETAIL


class Errors:
    def __init__(self, values: Values) -> None:
        self.values = values
        self.python = values.python
        self._questions: dict[tuple[str, Test], Cell] = {}

    def is_not_found(self, fact: Fact, by_any_sign: bool = False) -> Fact:
        """`by_any_sign`: the test is home-made, and may go by the text or by the project's own sentinel."""
        error = fact.error
        assert error
        is_plain = error.cause is Cause.NOT_FOUND and (by_any_sign or error.form is not Form.HIDDEN)
        if is_plain or (by_any_sign and any(map(says_not_found, error.names))):
            return _yes(fact, Test.NOT_FOUND)
        # The project's own error type may hold a code of 404.
        return Fact() if by_any_sign and error.cause is Cause.MADE and error.names and not fact.taint else FALSE

    def is_other(self, fact: Fact, name: str, test: Test, state: State) -> Fact:
        """A test for some other class. The first answer on a path fixes the class for later tests."""
        error = fact.error
        assert error
        if error.cause is Cause.NOT_FOUND and test is not Test.UNREADABLE:
            return FALSE
        if error.cause is Cause.MADE and error.names and test is not Test.UNREADABLE:
            return FALSE
        if (name, test) not in self._questions:
            self._questions[name, test] = Cell(name, test)
        question = self._questions[name, test]
        if not fact.taint & Taint.FAILURE:
            return Fact()
        known = state.load(question)
        if known and known.truth is not None:
            return _yes(fact, test) if known.truth else FALSE
        return Fact(taint=Taint.DECIDED, symbol=question)

    def asked_by_name(self, fact: Fact, name: str, state: State) -> Fact:
        """An unread predicate, such as `sdk.IsThrottled(err)`."""
        if says_not_found(name):
            return self.is_not_found(fact, by_any_sign=True)
        return self.is_other(fact, name, _class_of([name]), state)

    def matches(self, fact: Fact, other: Value, state: State) -> Fact:
        """Compares an error, or its code or text, with a sentinel, a type, a constant or a list of those."""
        error, names = fact.error, self._names(other)
        assert error
        says_absent = any(map(says_not_found, names))
        if not set(names).isdisjoint(error.names):
            return _yes(fact, Test.NOT_FOUND if says_absent else Test.FAILED)
        if error.cause is Cause.MADE:
            return Fact() if error.form is Form.DETAIL and not other.name else FALSE
        if names and all(map(_SUCCESS_CODE.fullmatch, names)):
            return FALSE
        if says_absent:
            is_foreign_sentinel = error.form is not Form.DETAIL and not error.external and not self.python
            return FALSE if is_foreign_sentinel else self.is_not_found(fact)
        if other.name and not other.imported and error.form is not Form.DETAIL and not error.external:
            return FALSE  # the API server returns none of the project's sentinels
        may_mean_absent = error.cause is Cause.NOT_FOUND and (error.external or any(" " in name for name in names))
        test = _class_of(names)
        if test is Test.UNREADABLE and names and not may_mean_absent:
            test = Test.SPECIFIC
        return self.is_other(fact, " ".join(names), test, state)

    def orders(self, fact: Fact, op: str, bound: float, state: State) -> Fact:
        """Compares an error's status code with a number."""
        assert fact.error
        if fact.error.cause is Cause.NOT_FOUND:
            return answer(ORDER[op](404, bound), fact) or FALSE
        if ORDER[op](400, bound) == ORDER[op](599, bound):
            return answer(ORDER[op](400, bound), fact) or FALSE
        return self.is_other(fact, f"{op}{bound}", Test.FINAL, state)

    def has_type(self, fact: Fact, names: list[str], state: State) -> Fact:
        """Go's `errors.As`, type switches and assertions."""
        error = fact.error
        assert error
        says_absent = any(map(says_not_found, names))
        if "error" in names or not set(names).isdisjoint(error.names):
            return _yes(fact, Test.NOT_FOUND if says_absent else Test.FAILED)
        if error.cause is Cause.MADE or error.form is Form.HIDDEN:
            return FALSE if error.names or error.cause is not Cause.MADE else Fact()
        if says_absent:
            return self.is_not_found(fact)
        test = _class_of(names)
        # NotFound has its library's general error type, whose code is tested next.
        is_general = any("Status" in name for name in names) or (error.external and test is Test.UNREADABLE)
        if error.cause is Cause.NOT_FOUND:
            return _yes(fact, Test.FAILED) if is_general else FALSE
        return self.is_other(fact, " ".join(names), Test.SPECIFIC if test is Test.UNREADABLE else test, state)

    def is_caught(self, fact: Fact, classes: list[Value], state: State) -> Fact:
        """Python's `except` and `isinstance`. A yes for one class decides it, and else an open answer."""
        kinds = [kind for one in classes for kind in self.values.elements(one) or [one]]
        answers = [self._catches(fact, kind, state) for kind in kinds]
        return max(answers, key=lambda one: 1 if one.truth is None else 2 * one.truth, default=FALSE)

    def go_wrapper(self, of: Type, inner: Fact | None) -> Fact | None:
        """A struct literal, if its type is an error. Tests see through one that has `Unwrap`."""
        if not (says_error(of.name) or (inner and isinstance(self.values.symbols.member(of, "Error"), Function))):
            return None
        if inner is None:
            return Fact(True, error=Error(Cause.MADE, names=(of.name,)))
        unwraps = isinstance(self.values.symbols.member(of, "Unwrap"), Function)
        return rewrapped(inner, visible=unwraps, names=(of.name,))

    def class_names(self, value: Value) -> tuple[str, ...]:
        """The names of a Python class and its bases, given the class or an instance."""
        value = value.main
        names: list[str] = []
        if value.imported and value.name:
            names.append(value.name.name)
        elif of := self.values.type_of(value):
            pending = [of]
            for one in pending:
                names.append(one.name)
                declared = self.values.symbols.declaration(one) if one.package else None
                pending += [base for base in getattr(declared, "bases", ()) if base not in pending]
        elif value.origin and value.origin.name[:1].isupper():
            names.append(value.origin.name)
        return (*names, *[kopf.BASE_CLASSES[name] for name in names if name in kopf.BASE_CLASSES])

    def _names(self, value: Value) -> list[str]:
        names = [value.name.name] if value.name else []
        if value.const is not ...:
            return [*names, str(value.const)]
        members = [*value.options, *(member for _, member in self.values.entries(value))]
        if value.origin and not value.origin.callees:
            members += self.values.operands(value.origin)
        names += [value.field] if value.field else []
        of = self.values.type_of(value)
        if of and of.package and not value.name:
            return [*names, of.name]
        return names + [name for member in members if not member.origin for name in self._names(member)]

    def _catches(self, fact: Fact, kind: Value, state: State) -> Fact:
        error, name = fact.error, (self.class_names(kind) or ("",))[0]
        assert error
        name = kopf.FORMER_NAMES.get(name, name)
        if name in ("Exception", "BaseException"):
            return _yes(fact, Test.FAILED)
        if name in error.names:
            return _yes(fact, Test.NOT_FOUND if says_not_found(name) else Test.FAILED)
        package = kind.name.package if kind.imported and kind.name else None
        if error.form is not Form.ITSELF or error.cause is Cause.MADE:
            return FALSE if error.names else Fact()
        if error.names and package and package.partition(".")[0] in PACKAGES:
            return FALSE  # the table names every class of this client's error
        if says_not_found(name):
            return FALSE if name in _NOT_A_RESPONSE and not error.external else self.is_not_found(fact)
        is_general = name in GENERAL_ERRORS or (package is not None and is_usual_error(package, name))
        if is_general or (error.external and kind.is_class and not says_specific(name) and self._is_general(kind)):
            return _yes(fact, Test.FAILED)
        if package in _NOT_OF_A_CLIENT:
            return self.is_other(fact, name, Test.SPECIFIC, state) if name in _NETWORK_ERRORS else FALSE
        if error.cause is Cause.NOT_FOUND and not error.external:
            return FALSE
        test = _class_of([name])
        is_open = test is Test.UNREADABLE and error.cause is Cause.FAILED
        return self.is_other(fact, name, Test.FAILED if is_open else test, state)

    def _is_general(self, kind: Value) -> bool:
        """A home-made client's general error, such as the base class of its NotFound."""
        return self.class_names(kind)[0].endswith(("ClientException", "ClientError", "ApiError", "APIError"))


def _yes(fact: Fact, test: Test) -> Fact:
    return Fact(True, True, Taint.DECIDED, test=test) if fact.taint & Taint.FAULT else TRUE


def _class_of(names: list[str]) -> Test:
    if any(map(says_transient, names)):
        return Test.TRANSIENT
    if any(says_final(name) and "imeout" not in name for name in names):
        return Test.FINAL
    return Test.SPECIFIC if any(name.isdigit() or says_specific(name) for name in names) else Test.UNREADABLE
