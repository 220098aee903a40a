"""Tells the calls that always give an error: a project's own constructors, and the methods chained to them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from reconlint.analysis.binding.error_variables import is_error_type
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.values import is_api_type
from reconlint.ir.declarations import Class, Function
from reconlint.ir.events import Effect
from reconlint.ir.expressions import Compose, Expr, Op, Type, Var
from reconlint.ir.instructions import Assign, Return

if TYPE_CHECKING:
    from reconlint.analysis.binding.binder import Binder

_LARGEST = 22  # calls and blocks


class MadeErrors:
    def __init__(self, binder: Binder) -> None:
        self.binder = binder
        self._known = binder.program.makes_error

    def is_made_by(self, site: Site) -> bool:
        if len(site.callees) != 1 or site.callback or len(site.call.results) != 1:
            return False
        function = site.callees[0][0].function
        if function and function not in self._known:
            self._known[function] = False  # while it may call itself
            self._known[function] = self._always_errs(function)
        return function is not None and self._known[function]

    def _always_errs(self, function: Function) -> bool:
        of = function.results[0].type if len(function.results) == 1 else None
        if of is None or not (is_error_type(of) or self._has_message(of)):
            return False
        declared = self.binder.symbols.declaration(of) if of.package and not of.pointer else None
        if isinstance(declared, Class) and declared.form == "struct":
            return self._has_message(of)
        if "return nil" in function.text or self.binder.program.size(function) > _LARGEST:
            return False
        frame = self.binder.free_frame(function)
        ends = [(at, step) for at, step in enumerate(frame.code) if type(step) is Return and step.anchor >= 0]
        return bool(ends) and all(self._is_error(frame, end.values[0], at) for at, end in ends)

    def _has_message(self, of: Type) -> bool:
        """Only a type that is not from an API package is looked up, which spares reading those."""
        return (
            bool(of.package) and not is_api_type(of) and isinstance(self.binder.symbols.member(of, "Error"), Function)
        )

    def _is_error(self, frame: Frame, expr: Expr, at: int) -> bool:
        if type(expr) is Compose:
            return bool(expr.type and expr.type.package and (expr.type.pointer or expr.entries))
        if type(expr) is Op:
            return expr.op == "address"
        return type(expr) is Var and all(self._is_set(frame, expr, place) for place in frame.shape.reaching(expr, at))

    def _is_set(self, frame: Frame, var: Var, at: int) -> bool:
        if at < 0:
            return frame.function.receiver is not None and var is frame.function.params[0]
        if type(step := frame.code[at]) is Assign:
            return self._is_error(frame, step.value, at)
        call = self.binder.calls.site(frame, at)
        return call.meaning.effect is Effect.NEW_ERROR or self.is_made_by(call)
