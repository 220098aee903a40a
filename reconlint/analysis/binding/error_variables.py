"""Which variables hold errors. Few have a declared type, and a name could be anything, so this goes by their use."""

from __future__ import annotations

from collections.abc import Iterator

from reconlint.frameworks.words import says_error, says_not_found
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Attr, Cast, Compose, Const, Expr, Global, Index, Op, Type, Var
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Return


def is_error_type(of: Type | None) -> bool:
    """An error, or a list of them."""
    return of is not None and (says_error(of.name) or (of.name == "[]" and any(map(is_error_type, of.args))))


def error_variables(function: Function) -> set[Var]:
    """Among those that have no declared type."""
    is_go = function.source.language == "go"
    certain: set[Expr] = set()
    likely: set[Expr] = set()  # set by a call, then compared with nil
    made: set[Expr] = set()
    others: set[Expr] = set()  # used as no error is
    copies: list[tuple[Var, Var]] = []
    for it in function.body:
        if type(it) is Call and is_go:
            made.update(it.results[-1:])
            others.update(it.results[:-1])
            certain.update(_errors_given(it))
            if type(it.callee) is not Attr or it.callee.name != "Error":
                others.update(_taken_apart(it.callee))
            others.update(base for arg in it.args for base in _taken_apart(arg))
        elif type(it) is Branch:
            test = it.test
            likely.update(_compared_with_nil(test))
            others.update([test] if type(test) is Var else _taken_apart(test))
        elif type(it) is Assign:
            likely.update(_compared_with_nil(it.value))
            others.update(_taken_apart(it.target), _taken_apart(it.value))
            if type(it.target) is Var and type(it.value) is Var:
                copies.append((it.target, it.value))
            elif is_error_type(_spelled_type(it.value)):
                certain.add(it.target)
        elif type(it) is Return and is_go:
            for result, value in zip(function.results, it.values, strict=False):
                likely.update(_compared_with_nil(value))
                (certain if is_error_type(result.type) else others).add(value)
        elif type(it) is Catch:
            certain.add(it.var)
    found = {it for it in certain | (likely & made) - others if type(it) is Var}
    for pair in (*copies, *reversed(copies)):
        if any(it in found or is_error_type(it.type) for it in pair):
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


def _compared_with_nil(expr: Expr) -> Iterator[Expr]:
    if type(expr) is Op:
        if expr.op in ("==", "!=") and type(expr.args[1]) is Const and expr.args[1].value is None:
            yield expr.args[0]
        for arg in expr.args:
            yield from _compared_with_nil(arg)


def _taken_apart(expr: Expr) -> Iterator[Expr]:
    """The values whose fields or elements it reads."""
    if type(expr) is Attr or type(expr) is Index:
        yield expr.base
        yield from _taken_apart(expr.base)
    elif type(expr) is Op:
        for arg in expr.args:
            yield from [arg] if expr.op in ("deref", "len", "more") and type(arg) is Var else _taken_apart(arg)


def _spelled_type(expr: Expr) -> Type | None:
    return expr.type if type(expr) is Compose or type(expr) is Cast else None
