"""Finds where code takes it for granted that the own object's status has been written."""

from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.queries.origins import origins
from reconlint.analysis.values import Value, status_owner
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.declarations import Field
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Attr, Compose, Const, Expr, Index, Op
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Instruction, Return


def unguarded_status_fields(controller: Controller, frame: Frame) -> Iterator[tuple[Site, str]]:
    """The first key or pointer of the status that must be there, unless a test or a handler guards it."""
    for at, instruction in enumerate(frame.code) if controller.python or ".Status" in frame.function.text else ():
        for expr in _expressions(instruction):
            needed = _needed(controller, frame, expr, at)
            if needed and controller.is_own(status_owner(needed)):
                site = controller.binder.calls.site(frame, at)
                if not any(_is_guarded(controller, it.frame, it.index) for it in site.stack):
                    yield site, needed.field
                return


def _needed(controller: Controller, frame: Frame, expr: Expr, at: int) -> Value | None:
    """What must be present for this expression not to crash."""
    values = controller.values
    if controller.python:
        is_key = isinstance(expr, Index) and isinstance(expr.key, Const) and isinstance(expr.key.value, str)
        return values.of(frame, expr, at) if is_key else None
    if isinstance(expr, Op) and expr.op == "deref" and isinstance(expr.args[0], Attr):
        return values.of(frame, expr.args[0], at)
    if isinstance(expr, Attr) and isinstance(expr.base, Attr):
        holder = values.of(frame, expr.base, at)
        of = values.type_of(holder) if status_owner(holder) else None
        return holder if of and of.pointer and isinstance(values.symbols.member(of, expr.name), Field) else None
    return None


def _is_about_status(controller: Controller, value: Value) -> bool:
    if value.text == "status" or controller.is_own(status_owner(value)):
        return True
    site = value.origin
    is_predicate = site and len(site.call.results) == 1 and not site.holds & Kind.FALLIBLE
    return bool(site and is_predicate and any(it.function and "tatus" in it.function.text for it, _ in site.callees))


def _is_guarded(controller: Controller, frame: Frame, at: int) -> bool:
    # Only calls know their handler, so the next call or handler speaks for a plain assignment.
    near = next((it for it in frame.code[at:] if isinstance(it, Call | Catch)), None)
    if isinstance(near, Catch) or (near and near.handler):
        return True
    for index, instruction in enumerate(frame.code[: at + 1]):
        exprs = list(_expressions(instruction))
        is_test = isinstance(instruction, Branch) and index < at
        if is_test or any(isinstance(it, Op) and it.op in ("and", "or", "in") for it in exprs):
            made_from = origins(controller, *(controller.values.of(frame, it, index) for it in exprs))
            if any(_is_about_status(controller, it) for it in made_from):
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
