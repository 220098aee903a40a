"""Which of a call's operands goes to which parameter."""

from __future__ import annotations

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.interpreter.expressions import constant, grown
from reconlint.analysis.interpreter.facts import NIL, SOMETHING, UNKNOWN, Fact
from reconlint.analysis.interpreter.protocols import Invocation
from reconlint.ir.expressions import Attr, Compose, Const, Expr, Op, Var


class Passing:
    def __init__(self, binder: Binder, site: Site, frame: Frame, tested: set[Expr]) -> None:
        self.exprs: dict[Var, Expr] = {}  # the caller's, through which a callee can change something
        self.filled: list[Var] = []  # whose address or pointer goes into an interface, as a decoder's target does
        self._tested = tested
        self._positions: dict[Var, int] = {}  # among the operands, of which the receiver is the first
        self._variadic: dict[Var, list[int]] = {}
        self._defaults: dict[Var, Fact] = {}
        function = frame.function
        if site.callback or not function.params:
            return
        receiver = next((given for callee, given in site.callees if callee.function is function), None)
        has_receiver = binder.takes_receiver(function, receiver)
        if has_receiver and isinstance(callee := site.call.callee, Attr) and not site.instance:
            self.exprs[function.params[0]], self._positions[function.params[0]] = callee.base, 0
        positions = {id(arg): position for position, arg in enumerate(site.args, 1)}
        pairs = binder.pair_arguments(site, function, has_receiver)
        if (
            len(site.args) == 1
            and len(function.params) - has_receiver > 1
            and not (binder.values.python or function.rest)
        ):
            pairs = [(function.params[-1], site.args[0])]  # in `handle(step())`, of several results the last is kept
        for param, arg in pairs:
            if id(arg) in positions:
                self.exprs[param], self._positions[param] = arg, positions[id(arg)]
                self.filled += _filled(param, arg)
            elif isinstance(arg, Compose):
                self._variadic[param] = [positions[id(value)] for _, value in arg.entries]
        if "**" not in site.keywords and not any(type(arg) is Op and arg.op == "spread" for arg in site.args):
            left_out = ((param, value) for param, value in function.defaults.items() if param not in self._positions)
            self._defaults = {param: constant(value.value) for param, value in left_out if isinstance(value, Const)}

    def facts(self, call: Invocation) -> dict[Var, Fact]:
        """That a pointer is not nil is left out unless the callee asks, so that its summary serves more callers."""
        operands, found = call.operands, self._defaults.copy()
        for param, position in self._positions.items():
            fact = operands[position]
            if fact is not None and fact != UNKNOWN and (fact != SOMETHING or param in self._tested):
                found[param] = fact
        for param, positions in self._variadic.items():
            found[param] = grown(NIL, [operands[position] or UNKNOWN for position in positions]) or UNKNOWN
        return found


def _filled(param: Var, arg: Expr) -> list[Var]:
    if type(arg) is Op and arg.op == "address" and type(arg.args[0]) is Var:
        return [] if param.type and param.type.pointer else [arg.args[0]]
    return [arg] if type(arg) is Var and param.type and param.type[:2] in (("", "any"), ("", "interface")) else []
