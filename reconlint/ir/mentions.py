"""Lists the expressions that an instruction reads."""

from __future__ import annotations

from reconlint.ir.expressions import Attr, Cast, Compose, Expr, Index, Op
from reconlint.ir.instructions import Assign, Branch, Call, Instruction, Raise, Return


def expressions_in(instruction: Instruction) -> list[Expr]:
    if type(instruction) is Call:
        return with_parts(instruction.callee, *instruction.args)
    if type(instruction) is Assign:
        return with_parts(instruction.value, *_parts(instruction.target))
    if type(instruction) is Branch:
        return with_parts(instruction.test)
    if type(instruction) is Raise:
        return with_parts(instruction.value, *filter(None, [instruction.cause]))
    return with_parts(*instruction.values) if type(instruction) is Return else []


def with_parts(*expressions: Expr) -> list[Expr]:
    found = list(expressions)
    for expr in found:
        found += _parts(expr)
    return found


def _parts(expr: Expr) -> tuple[Expr, ...]:
    if type(expr) is Attr:
        return (expr.base,)
    if type(expr) is Op:
        return expr.args
    if type(expr) is Compose:
        return tuple(value for _, value in expr.entries)
    if type(expr) is Index:
        return expr.base, expr.key
    return (expr.value,) if type(expr) is Cast else ()
