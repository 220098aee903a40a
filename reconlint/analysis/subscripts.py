"""Finds where Python code takes it for granted that the own object's status has been written."""

from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.origins import origins
from reconlint.analysis.values import status_owner
from reconlint.ir.expressions import Attr, Compose, Const, Expr, Index, Op
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Instruction, Return


def unguarded_status_keys(controller: Controller, frame: Frame) -> Iterator[tuple[Site, str]]:
    """The first subscript of the status, unless an earlier test or a handler shows that it was thought of."""
    for at, instruction in enumerate(frame.code):
        for expr in _expressions(instruction):
            key = expr.key.value if isinstance(expr, Index) and isinstance(expr.key, Const) else None
            if isinstance(key, str) and controller.is_own(status_owner(controller.values.of(frame, expr, at))):
                site = controller.binder.calls.site(frame, at)
                if not any(_is_guarded(controller, it.frame, it.index) for it in site.stack):
                    yield site, key
                return


def _is_guarded(controller: Controller, frame: Frame, at: int) -> bool:
    # Only calls know their handler, so the next call or handler speaks for a plain assignment.
    near = next((it for it in frame.code[at:] if isinstance(it, Call | Catch)), None)
    if isinstance(near, Catch) or (near and near.handler):
        return True
    for index, instruction in enumerate(frame.code[: at + 1]):
        exprs = list(_expressions(instruction))
        is_test = isinstance(instruction, Branch) and index < at
        if is_test or any(isinstance(it, Op) and it.op in ("and", "in") for it in exprs):
            made_from = origins(controller, *(controller.values.of(frame, it, index) for it in exprs))
            if any(it.text == "status" or controller.is_own(status_owner(it)) for it in made_from):
                return True
    return False


def _expressions(instruction: Instruction) -> Iterator[Expr]:
    """All that it reads, innermost first."""
    found: list[Expr] = []
    if isinstance(instruction, Call):
        found = [instruction.callee, *instruction.args]
    elif isinstance(instruction, Assign):
        found = [instruction.value]
    elif isinstance(instruction, Branch):
        found = [instruction.test]
    elif isinstance(instruction, Return):
        found = list(instruction.values)
    for expr in found:
        if isinstance(expr, Attr | Index):
            found.append(expr.base)
        elif isinstance(expr, Op):
            found += expr.args
        elif isinstance(expr, Compose):
            found += [value for _, value in expr.entries]
    return reversed(found)
