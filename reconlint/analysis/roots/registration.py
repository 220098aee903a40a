"""Finds what a Go project hands to controller-runtime as a reconciler."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Final

from reconlint.analysis.roots.origins import Choices, Origins, stored, with_closures
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Compose, Expr, Type
from reconlint.ir.instructions import Call
from reconlint.project.symbols import Symbols

_METHOD: Final = "Reconcile"
_TAKERS: Final = ("Complete", "Build", "AsReconciler")
_REGISTERS: Final = re.compile(rb"\.\s*(?:Complete|Build)\(\s*[^\s)]|AsReconciler|Reconciler(?::|\s*=[^=])")
_CALLS_RECONCILE: Final = re.compile(r"\.\s*Reconcile\s*\(")
_DOES_MORE: Final = re.compile(r"\.Get\(\s*[^\s(),]+(?:\([^()]*\))?\s*,|NotFound")


def is_wrapper(function: Function) -> bool:
    """A `Reconcile` that times, traces or guards another, and leaves the object to that one."""
    return bool(_CALLS_RECONCILE.search(function.text)) and not _DOES_MORE.search(function.text)


def registered(symbols: Symbols, paths: Iterable[str]) -> set[Function]:
    """The functions that these files register: `Complete(r)`, `Options{Reconciler: r}`, and wrappers around `r`."""
    origins = Origins(symbols)
    found: set[Function] = set()
    for path in paths:
        for function in with_closures(symbols.functions_mentioning(path, _REGISTERS)):
            calls = (step for step in function.body if isinstance(step, Call) and step.args)
            given = [call.args[-1] for call in calls if getattr(call.callee, "name", "") in _TAKERS]
            for expr in (*given, *stored(function, "Reconciler")):
                found.update(_reconcilers(symbols, origins, expr, {}, set()))
    return found


def _reconcilers(
    symbols: Symbols, origins: Origins, expr: Expr, choices: Choices, seen: set[object]
) -> Iterator[Function]:
    for origin, chosen in origins.of(expr, choices):
        if origin in seen:
            continue
        seen.add(origin)
        of = origin.type if isinstance(origin, Compose) else origin
        method = symbols.member(of, _METHOD) if isinstance(of, Type) else origin
        if isinstance(method, Function):
            yield method
        # What a wrapper holds is registered too, and a library's wrapper cannot be read.
        held: Iterable[Expr] = origin.args if isinstance(origin, Call) else ()
        if isinstance(origin, Compose) and (not isinstance(method, Function) or is_wrapper(method)):
            held = (value for _, value in origin.entries)
        for inner in held:
            yield from _reconcilers(symbols, origins, inner, chosen, seen)
