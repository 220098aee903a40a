"""Makes one round of a controller's own loop its reconcile."""

from __future__ import annotations

from collections.abc import Sequence

from reconlint.analysis.frames import Frame
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import UNKNOWN, Op
from reconlint.ir.instructions import Branch, Instruction, Jump, Return
from reconlint.ir.shape import Shape


class _OneRound(Function):
    """Instructions keep their positions, so all that is known about the function still holds."""

    def __init__(self, function: Function, take: int) -> None:
        self.source, self.params, self.results = function.source, function.params, function.results
        self._text, self._body = function.text, list(function.body)
        for at, step in enumerate(function.body):
            if isinstance(step, Jump) and step.target.index <= take <= at:
                self._body[at] = Return((UNKNOWN,) * len(function.results), step.anchor)
            elif isinstance(step, Branch) and isinstance(step.test, Op) and step.test.op == "more":
                self._body[at] = Jump(step.yes) if at < take < step.no.index else step

    @property
    def text(self) -> str:
        return self._text

    @property
    def body(self) -> Sequence[Instruction]:
        return self._body


def run_once(frame: Frame, take: int) -> None:
    """The loops around the instruction `take` are entered, and return where they would go round."""
    frame.shape = Shape(_OneRound(frame.function, take))
    frame.code = frame.shape.code
