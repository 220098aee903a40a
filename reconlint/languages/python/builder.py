"""Collects one function's instructions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import libcst as cst

from reconlint.ir.expressions import Attr, Cast, Closure, Compose, Expr, Index, Op, Var
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Instruction, Jump, Label, Raise, Return
from reconlint.languages.python.scopes import Scope

if TYPE_CHECKING:
    from reconlint.ir.declarations import Function
    from reconlint.languages.python.functions import PythonFunction

MAX_INSTRUCTIONS = 200_000  # each `finally` inside a `finally` doubles the code


class TooLarge(Exception):
    pass


class Builder:
    def __init__(self, function: PythonFunction, scope: Scope) -> None:
        self.function = function
        self.scope = scope
        self.anchor = function.module.source.anchor
        self.code: list[Instruction] = []
        self.handler: Label | None = None

    def temporary(self) -> Var:
        return Var("", self.function, at=len(self.code))

    def place(self, label: Label) -> Label:
        label.index = len(self.code)
        return label

    def assign(self, target: Expr, value: Expr, at: cst.CSTNode) -> None:
        self.code.append(Assign(target, value, self.anchor(at)))

    def keep(self, value: Expr, at: cst.CSTNode) -> Var:
        """Copies a value, so that later assignments leave it alone."""
        kept = self.temporary()
        self.assign(kept, value, at)
        return kept

    def branch(self, test: Expr, no: Label, at: cst.CSTNode) -> None:
        """A whole condition that runs on when it holds."""
        yes = Label(len(self.code) + 1)
        self.code.append(Branch(test, yes, no, (yes, no), self.anchor(at)))

    def finish(self) -> list[Instruction]:
        """Works out how long each variable lives, and which ones closures share."""
        closures = list(self.function.nested)
        own: set[Var] = set()
        loops: dict[int, int] = {}
        for index, instruction in enumerate(self.code):
            if type(instruction) is Jump and instruction.target.index <= index:
                loops[instruction.target.index] = index
            pending: list[Any] = list(_operands(instruction))
            while pending:
                value = pending.pop()
                kind = type(value)
                if kind is Var:
                    if value.owner is self.function:
                        value.last = index
                        own.add(value)
                    else:
                        value.captured = True
                elif kind is Attr:
                    pending.append(value.base)
                elif kind is Op:
                    pending += value.args
                elif kind is Index:
                    pending += (value.base, value.key)
                elif kind is Compose:
                    for entry in value.entries:
                        pending += entry
                elif kind is Cast:
                    pending.append(value.value)
                elif kind is Closure:
                    closures.append(value.function)
        _lower_all(closures)
        if loops:
            _outlive_loops(own, loops, len(self.code))
        for var in (*own, *self.function.variables):
            if var.captured:
                var.last = len(self.code) - 1
        return self.code


def _lower_all(functions: Sequence[Function]) -> None:
    for function in functions:
        _ = function.body


def _outlive_loops(variables: set[Var], loops: dict[int, int], size: int) -> None:
    """The next round may read a variable that is older than the loop."""
    around: list[tuple[tuple[int, int], ...]] = [()] * size
    for start, end in sorted(loops.items()):
        around[start : end + 1] = [(*around[start], (start, end))] * (end + 1 - start)
    for var in variables:
        var.last = max((end for start, end in around[var.last] if var.first <= start), default=var.last)


def _operands(instruction: Instruction) -> Sequence[Expr | None]:
    if type(instruction) is Call:
        return (instruction.callee, *instruction.args, *instruction.results)
    if type(instruction) is Assign:
        return (instruction.target, instruction.value)
    if type(instruction) is Branch:
        return (instruction.test,)
    if type(instruction) is Return:
        return instruction.values
    if type(instruction) is Raise:
        return (instruction.value, instruction.cause)
    return (instruction.var,) if type(instruction) is Catch else ()
