"""Answers the questions that code asks of the supposed failure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from reconlint.analysis.facts import FALSE, SAYS_FAILED, Fact, Link, Test
from reconlint.analysis.frames import Frame
from reconlint.analysis.scenario import Failure
from reconlint.analysis.values import Value
from reconlint.frameworks.kopf import FORMER_NAMES
from reconlint.frameworks.python_clients import GENERAL_ERRORS, is_usual_error
from reconlint.frameworks.words import says_error, says_final, says_not_found, says_specific
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Expr, Global, Type

if TYPE_CHECKING:
    from reconlint.analysis.walking.walker import Walk

_NOT_A_RESPONSE = frozenset({"FileNotFoundError", "ModuleNotFoundError", "ResourceNotFoundError"})


class ErrorTests:
    def __init__(self, walk: Walk) -> None:
        self.walk = walk
        self.values = walk.binder.values
        self.python = self.values.python

    def is_not_found(self, error: Fact, sees_through: bool = False) -> Fact:
        """The answer of a test for NotFound, given something linked to the failure."""
        if self.walk.failure is not Failure.NOT_FOUND:
            return Fact(False, False, test=Test.NOT_FOUND)
        visible = sees_through or error.link not in (Link.HIDDEN, Link.REPLACED) or _names_not_found(error.const)
        return Fact(True, True, Link.DECIDED, Test.NOT_FOUND) if visible else Fact(False, False, test=Test.NOT_FOUND)

    def is_other(self, test: str) -> Fact:
        """The answer of a test for some other error."""
        if self.walk.failure is Failure.NOT_FOUND and test != Test.UNREADABLE:
            return Fact(False, False, test=test)
        return Fact(link=Link.DECIDED, test=test)

    def matches(self, error: Fact, other: Expr, frame: Frame, at: int) -> Fact:
        """Compares the failure, or its code or text, with a sentinel, a type, a constant or a list of those."""
        if isinstance(other, Global) and error.const == other:
            return Fact(True, True, Link.DECIDED, Test.NOT_FOUND if says_not_found(other.name) else Test.FAILED)
        names = self._names(self.values.of(frame, other, at))
        if any(map(says_not_found, names)):
            is_sentinel = error.link in Link.ERRORS and not self.python
            if is_sentinel and isinstance(other, Global) and not self.walk.may_be_sentinel:
                return Fact(False, False, test=Test.NOT_FOUND)
            return self.is_not_found(error)
        # A phrase may be the project's own wording for the failure.
        is_phrase = self.walk.failure is Failure.NOT_FOUND and any(" " in it for it in names)
        may_match = self.walk.may_be_sentinel or is_phrase
        if not names or (may_match and not any(it.isdigit() or says_specific(it) for it in names)):
            return self.is_other(Test.UNREADABLE)
        return self.is_other(Test.FINAL if any(map(says_final, names)) else Test.SPECIFIC)

    def wrapper(self, of: Type, error: Fact) -> Fact | None:
        """A Go struct that is given the failure, if it is an error itself. Tests see through one that has `Unwrap`."""
        unwraps = isinstance(self.values.symbols.member(of, "Unwrap"), Function)
        if not (unwraps or says_error(of.name)):
            return None
        return Fact(True, (of.name,), error.link if unwraps or error.link == Link.REPLACED else Link.HIDDEN)

    def has_type(self, error: Fact, names: list[str]) -> Fact | None:
        """A Go type switch or assertion."""
        if error.link not in Link.ERRORS:
            return None
        if any(map(says_not_found, names)):
            return self.is_not_found(error)
        if is_wrapped_in(error, names):
            return SAYS_FAILED
        if self.walk.failure is not Failure.NOT_FOUND:
            return self.is_other(Test.UNREADABLE)
        # NotFound has its library's general error type, whose code is tested next.
        is_general = any("Status" in it or (self.walk.may_be_sentinel and not says_specific(it)) for it in names)
        return SAYS_FAILED if is_general and error.link == Link.ERROR else FALSE

    def is_caught(self, error: Fact, classes: list[Value]) -> Fact | None:
        """Python's `except` and `isinstance`. A yes for one class decides it, and else an open answer."""
        answers = [self._catches(error, it) for one in classes for it in self.values.elements(one) or [one]]
        return max(answers, key=lambda it: 1 if it is None or it.truth is None else 2 * it.truth, default=None)

    def class_names(self, value: Value) -> tuple[str, ...]:
        """The names of a class and its bases, given the class or an instance."""
        return tuple(FORMER_NAMES.get(it, it) for it in self._written_class_names(value))

    def _written_class_names(self, value: Value) -> tuple[str, ...]:
        value = value.main
        if value.imported and value.name:
            return (value.name.name,)
        of = self.values.type_of(value)
        pending, names = [of] if of else [], []
        for one in pending:
            names.append(one.name)
            declared = self.values.symbols.declaration(one) if one.package else None
            pending += [base for base in getattr(declared, "bases", ()) if base not in pending]
        return tuple(names) or ((value.origin.name,) if value.origin and value.origin.name[:1].isupper() else ())

    def _names(self, value: Value) -> list[str]:
        names = [value.name.name] if value.name else []
        if value.const is not ...:
            return [*names, str(value.const)]
        members = [*value.options, *(it for _, it in self.values.entries(value))]
        if value.origin and not value.origin.callees:
            members += self.values.operands(value.origin)
        names += [value.field] if value.field else []
        of = self.values.type_of(value)
        if of and of.package:
            return [*names, of.name]
        return names + [name for member in members if not member.origin for name in self._names(member)]

    def _catches(self, error: Fact, kind: Value) -> Fact | None:
        """Whether `except kind` catches it."""
        name = (self.class_names(kind) or ("",))[0]
        link = error.link and Link.DECIDED
        if name in ("Exception", "BaseException"):
            return Fact(True, True, link, Test.FAILED if link else "")
        if isinstance(error.const, tuple):
            test = Test.NOT_FOUND if says_not_found(name) and self.walk.failure is Failure.NOT_FOUND else Test.FAILED
            return Fact(True, True, link, test if link else "") if name in error.const else FALSE
        is_builtin = bool(
            kind.imported and kind.name and kind.name.package in ("", "asyncio", "json", "kopf", "pydantic")
        )
        if error.link != Link.ERROR:
            return FALSE if error.origin and is_builtin else None
        if says_not_found(name):
            return FALSE if name in _NOT_A_RESPONSE and not self.walk.may_be_sentinel else self.is_not_found(error)
        if name in GENERAL_ERRORS or self._is_base_of_not_found(kind):
            return Fact(True, True, link, Test.FAILED)
        if is_builtin or says_specific(name):
            is_possible = not is_builtin or "Timeout" in name or name in ("OSError", "ConnectionError", "RuntimeError")
            return (
                self.is_other(Test.FINAL if says_final(name) and "Timeout" not in name else Test.SPECIFIC)
                if is_possible
                else FALSE
            )
        if self.walk.failure is Failure.NOT_FOUND:
            return self.is_other(Test.UNREADABLE) if self.walk.may_be_sentinel else FALSE
        is_usual = kind.imported and kind.name and is_usual_error(kind.name.package, name)
        return SAYS_FAILED if is_usual else Fact(link=Link.DECIDED, test=Test.FAILED)

    def _is_base_of_not_found(self, kind: Value) -> bool:
        """A home-made client's general error, such as the base class of its NotFound."""
        name = (self.class_names(kind) or ("",))[0]
        return (
            kind.is_class
            and self.walk.may_be_sentinel
            and name.endswith(("ClientException", "ClientError", "ApiError", "APIError"))
        )


def is_wrapped_in(error: Fact, types: list[str]) -> bool:
    return any(error.const == (name,) for name in types)


def _names_not_found(const: object) -> bool:
    names = (const.name,) if isinstance(const, Global) else const if isinstance(const, tuple) else ()
    return any(says_not_found(name) for name in names)
