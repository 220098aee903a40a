"""Changes to the read-only views that kopf hands to a handler."""

from __future__ import annotations

from reconlint.analysis.frames import Event
from reconlint.analysis.values import Role
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Attr, Closure, Expr, Global, Index, Var
from reconlint.ir.instructions import Assign, Call, Instruction
from reconlint.ir.mentions import expressions_in
from reconlint.project.symbols import Symbols

_VIEWS = frozenset({"status", "body"})
_MAX_FUNCTIONS = 20


def has_real_views(symbols: Symbols, handler: Function) -> bool:
    """Whether no decorator from the project may put an object of its own in the place of `status` or `body`."""
    decorators = (decorator.callee for decorator in handler.decorators)
    functions = _functions_under(symbols, list(decorators))
    dicts = {function.keywords.name for function in functions if function.keywords}
    return not any(_replaces_view(step, dicts) for function in functions for step in function.body)


def _functions_under(symbols: Symbols, exprs: list[Expr]) -> list[Function]:
    """The project's functions that these name, then the ones that those hold or name."""
    found: list[Function] = []
    for expr in exprs:
        named = symbols.lookup(expr) if isinstance(expr, Global) else None
        function = expr.function if isinstance(expr, Closure) else named
        if isinstance(function, Function) and function not in found and len(found) < _MAX_FUNCTIONS:
            found.append(function)
            exprs += [inner for step in function.body for inner in expressions_in(step)]
    return found


def _replaces_view(step: Instruction, dicts: set[str]) -> bool:
    """`handler(status=...)`, or `kwargs["status"] = ...` for one of these names of the arguments' dict."""
    if isinstance(step, Call):
        return isinstance(step.callee, Var) and not _VIEWS.isdisjoint(step.keywords)
    into = step.target if isinstance(step, Assign) else None
    if isinstance(into, Index) and isinstance(into.base, Var):
        return into.base.name in dicts and getattr(into.key, "value", "") in _VIEWS
    return False


def depth_in_view(change: Event) -> int:
    """How many keys below one of kopf's own arguments a change lies. 0 for any other change."""
    site = change.site
    if not (change.object and change.object.role is Role.VIEW):
        return 0
    instruction = site.frame.code[site.index]
    target = instruction.target if isinstance(instruction, Assign) else site.call.callee
    depth = 0
    while isinstance(target, Attr | Index):
        target, depth = target.base, depth + 1
    is_parameter = target in site.frame.function.params and target not in site.frame.shape.definitions
    return depth if is_parameter else 0


def assigns_to_view(change: Event) -> bool:
    """Whether it changes the very `status` or `body` that kopf passed, and not a dict within them."""
    view = change.site.receiver
    return depth_in_view(change) == 1 and view is not None and change.object in (view, view.parent)
