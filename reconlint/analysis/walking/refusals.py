"""Answers the questions that Python code asks of an HTTP response, or of a finished process, that tells of failure."""

from __future__ import annotations

import operator

from reconlint.analysis.facts import MENTION, Fact, Link, Test

REFUSAL = Fact(True, "<refusal>", Link.DECIDED)

_CODES = {"status_code": 500, "status": 500, "returncode": 1}
_FLAGS = {"ok": False, "is_success": False, "is_error": True}
ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def part_of_refusal(name: str) -> Fact:
    known = _CODES.get(name, _FLAGS.get(name))
    return MENTION if known is None else _answer(known)


def compare_code(op: str, facts: list[Fact | None]) -> Fact | None:
    """Compares a refusal's code with another. A list of codes, or a named one, is taken to be what success gives."""
    if len(facts) != 2 or not any(it and it.test and type(it.const) is int for it in facts):
        return None
    left, right = (it.const if it else ... for it in facts)
    if op in ("==", "!=", "in"):
        return _answer((left == right) is (op != "!="))
    return _answer(ORDER[op](left, right)) if op in ORDER and type(left) is int and type(right) is int else None


def _answer(value: int) -> Fact:
    return Fact(bool(value), value, Link.DECIDED, Test.FAILED)
