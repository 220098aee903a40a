"""Collects one function's instructions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import libcst as cst

from reconlint.ir.expressions import Closure, Compose, Expr, Var
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Instruction, Jump, Label
from reconlint.ir.mentions import expressions_in, with_parts
from reconlint.languages.python.scopes import Scope

if TYPE_CHECKING:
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
        self.yields = False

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
            for expr in _mentions(instruction):
                if type(expr) is Closure:
                    closures.append(expr.function)
                elif type(expr) is Var and expr.owner is self.function:
                    expr.last = index
                    own.add(expr)
                elif type(expr) is Var:
                    expr.captured = True
        for closure in closures:
            _ = closure.body  # lowering it marks the variables that it captures
        if loops:
            _outlive_loops(own, loops, len(self.code))
        for var in (*own, *self.function.variables):
            if var.captured:
                var.last = len(self.code) - 1
        return self.code


def _outlive_loops(variables: set[Var], loops: dict[int, int], size: int) -> None:
    """The next round may read a variable that is older than the loop."""
    around: list[tuple[tuple[int, int], ...]] = [()] * size
    for start, end in sorted(loops.items()):
        around[start : end + 1] = [(*around[start], (start, end))] * (end + 1 - start)
    for var in variables:
        var.last = max((end for start, end in around[var.last] if var.first <= start), default=var.last)


def _mentions(instruction: Instruction) -> list[Expr]:
    """What it reads, with the keys of literals, and what it sets."""
    found = expressions_in(instruction)
    for expr in found:
        if type(expr) is Compose:
            found += with_parts(*[key for key, _ in expr.entries if key])
    if type(instruction) is Call:
        found += instruction.results
    elif type(instruction) is Assign:
        found.append(instruction.target)
    elif type(instruction) is Catch:
        found.append(instruction.var)
    return found
