"""Which variables hold errors. Few have a declared type, and a name could be anything, so this goes by their use."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from reconlint.frameworks.words import says_error, says_not_found
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Attr, Cast, Compose, Const, Expr, Global, Index, Op, Type, Var
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Return


def is_error_type(of: Type | None) -> bool:
    """An error, or a list of them."""
    if of is None:
        return False
    return any(map(is_error_type, of.args)) if of.name == "[]" else says_error(of.name)


def holds_error(var: Var) -> bool:
    return is_error_type(var.type) if var.type else var in error_variables(var.owner)


@lru_cache(maxsize=4096)
def error_variables(function: Function) -> set[Var]:
    """Among those that have no declared type."""
    is_go = function.source.language == "go"
    certain: set[Expr] = set()
    likely: set[Expr] = set()  # set by a call, then compared with nil
    made: set[Expr] = set()
    others: set[Expr] = set()  # used as no error is
    copies: list[tuple[Var, Var]] = []
    for step in function.body:
        if type(step) is Call and is_go:
            made.update(step.results[-1:])
            others.update(step.results[:-1])
            certain.update(_errors_given(step))
            if type(step.callee) is not Attr or step.callee.name != "Error":
                _add_taken_apart(others, step.callee)
            _add_taken_apart(others, *step.args)
        elif type(step) is Branch:
            test = step.test
            if type(test) is Var:
                others.add(test)
            else:
                _add_compared_with_nil(likely, test)
                _add_taken_apart(others, test)
        elif type(step) is Assign:
            _add_compared_with_nil(likely, step.value)
            _add_taken_apart(others, step.target, step.value)
            if type(step.target) is Var and type(step.value) is Var:
                copies.append((step.target, step.value))
            elif is_error_type(_spelled_type(step.value)):
                certain.add(step.target)
        elif type(step) is Return and is_go:
            for result, value in zip(function.results, step.values, strict=False):
                _add_compared_with_nil(likely, value)
                (certain if is_error_type(result.type) else others).add(value)
        elif type(step) is Catch:
            certain.add(step.var)
    found = {var for var in certain | (likely & made) - others if type(var) is Var}
    for pair in (*copies, *reversed(copies)):
        if any(side in found or is_error_type(side.type) for side in pair):
            found.update(pair)
    return found


def _errors_given(call: Call) -> Iterator[Expr]:
    """The `e` of `IsNotFound(e)`, `e = errors.New()`, `log.Error(e, ...)`, `"%w", e`, `"error", e` and `e.Error()`."""
    callee, args = call.callee, call.args
    if type(callee) is Attr and callee.name == "Error":
        yield args[0] if args else callee.base
    elif type(callee) is Global and (callee.package.endswith("errors") or says_not_found(callee.name)):
        if callee.name.startswith(("Is", "As", "Wrap", "Ignore", "Join")):
            yield from args[:1]
        if callee.name.startswith(("New", "Wrap", "Join", "Errorf")):
            yield from call.results
    for position, arg in enumerate(args[:-1]):
        if type(arg) is Const and isinstance(arg.value, str):
            if arg.value.endswith("%w"):
                yield args[-1]
            elif arg.value in ("err", "error"):
                yield args[position + 1]


def _add_compared_with_nil(found: set[Expr], expr: Expr) -> None:
    if type(expr) is Op:
        if expr.op in ("==", "!=") and type(expr.args[1]) is Const and expr.args[1].value is None:
            found.add(expr.args[0])
        for arg in expr.args:
            if type(arg) is Op:
                _add_compared_with_nil(found, arg)


def _add_taken_apart(found: set[Expr], *exprs: Expr) -> None:
    """The values whose fields or elements they read."""
    for expr in exprs:
        while type(expr) is Attr or type(expr) is Index:
            expr = expr.base
            found.add(expr)
        if type(expr) is Op:
            if expr.op in ("deref", "len", "more"):
                found.update(expr.args)
            _add_taken_apart(found, *expr.args)


def _spelled_type(expr: Expr) -> Type | None:
    return expr.type if type(expr) is Compose or type(expr) is Cast else None
