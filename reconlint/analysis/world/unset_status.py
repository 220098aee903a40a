"""Finds where code takes it for granted that the reconciled object's status has been written."""

from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.values import Value, status_owner
from reconlint.analysis.world.detours import is_set_before_add
from reconlint.analysis.world.obstacles import Obstacles
from reconlint.analysis.world.prerequisites import origins
from reconlint.ir.declarations import Field
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Attr, Compose, Const, Expr, Index, Op
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Instruction, Return


def crash(obstacles: Obstacles) -> tuple[Site, str, Step | None] | None:
    """Where every way out needs a field that a failed create leaves unset: with its name, and the removal."""
    binder = obstacles.binder
    for way in [way for scenario in obstacles.scenarios() for way in obstacles.ways_out(scenario)][:1]:
        removal = obstacles.removal(way)
        entry = obstacles.simulator.driver.entries[0]
        calls = [step for step in way.path(through=removal) if step.did is Did.CALL and not step.site.guessed]
        entered = [
            (step.stack, frame) for step in calls if obstacles.deletion.way(step) for frame in step.site.targets or ()
        ]
        is_all_deletion = obstacles.simulator.driver.deleting or not obstacles.simulator.model.tests_deletion
        for callers, frame in [((), entry), *entered] if is_all_deletion else entered:
            for site, key in _unguarded(binder, frame):
                if _is_unavoidable((*callers, site), removal) and not is_set_before_add(obstacles, key):
                    return site, key, removal
    return None


def _is_unavoidable(stack: tuple[Site, ...], removal: Step | None) -> bool:
    goals = {site.frame: site.index for site in removal.stack} if removal else {}
    for site in stack:
        shape, goal = site.frame.shape, goals.get(site.frame)
        ends = [at for at, instruction in enumerate(site.frame.code) if isinstance(instruction, Return)]
        if goal != site.index and not any(
            site.index == end or shape.dominates(site.index, end) for end in ([goal] if goal else ends[-1:])
        ):
            return False
    return True


def _unguarded(binder: Binder, frame: Frame) -> Iterator[tuple[Site, str]]:
    """The first key or pointer of the status that must be there, unless a test or a handler guards it."""
    for at, instruction in enumerate(frame.code) if binder.values.python or ".Status" in frame.function.text else ():
        for expr in _expressions(instruction):
            needed = _needed(binder, frame, expr, at)
            if needed and binder.ownership.is_own(status_owner(needed)):
                site = binder.calls.site(frame, at)
                if not any(_is_guarded(binder, caller.frame, caller.index) for caller in site.stack):
                    yield site, needed.field
                return


def _needed(binder: Binder, frame: Frame, expr: Expr, at: int) -> Value | None:
    """What must be present for this expression not to crash."""
    values = binder.values
    if binder.values.python:
        is_key = isinstance(expr, Index) and isinstance(expr.key, Const) and isinstance(expr.key.value, str)
        return values.of(frame, expr, at) if is_key else None
    if isinstance(expr, Op) and expr.op == "deref" and isinstance(expr.args[0], Attr):
        return values.of(frame, expr.args[0], at)
    if isinstance(expr, Attr) and isinstance(expr.base, Attr):
        holder = values.of(frame, expr.base, at)
        of = values.type_of(holder) if status_owner(holder) else None
        return holder if of and of.pointer and isinstance(values.symbols.member(of, expr.name), Field) else None
    return None


def _is_about_status(binder: Binder, value: Value) -> bool:
    if value.text == "status" or binder.ownership.is_own(status_owner(value)):
        return True
    site = value.origin
    is_predicate = site and len(site.call.results) == 1 and not site.holds & Kind.FALLIBLE
    return bool(
        site and is_predicate and any(callee.function and "tatus" in callee.function.text for callee, _ in site.callees)
    )


def _is_guarded(binder: Binder, frame: Frame, at: int) -> bool:
    # Only calls know their handler, so the next call or handler speaks for a plain assignment.
    near = next((later for later in frame.code[at:] if isinstance(later, Call | Catch)), None)
    if isinstance(near, Catch) or (near and near.handler):
        return True
    for index, instruction in enumerate(frame.code[: at + 1]):
        exprs = list(_expressions(instruction))
        is_test = isinstance(instruction, Branch) and index < at
        if is_test or any(isinstance(expr, Op) and expr.op in ("and", "or", "in") for expr in exprs):
            made_from = origins(binder, [binder.values.of(frame, expr, index) for expr in exprs])
            if any(_is_about_status(binder, value) for value in made_from):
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
