"""Changes to the read-only views that kopf hands to a handler."""

from __future__ import annotations

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event
from reconlint.analysis.queries.mentions import expressions_in
from reconlint.analysis.values import Role
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Attr, Closure, Global, Index, Var
from reconlint.ir.instructions import Assign, Call

_VIEWS = frozenset({"status", "body"})


def has_real_views(controller: Controller) -> bool:
    """Whether no decorator from the project may put an object of its own in the place of `status` or `body`."""
    names = (it.callee for it in controller.root.function.decorators if isinstance(it.callee, Global))
    wrappers = map(controller.binder.symbols.lookup, names)
    return not any(isinstance(it, Function) and _replaces_view(it) for it in wrappers)


def _replaces_view(function: Function) -> bool:
    """Whether it, or a function within it, has `kwargs["status"] = ...` or `handler(status=...)`."""
    for step in function.body:
        into = step.target if isinstance(step, Assign) else None
        if isinstance(into, Index) and into.base is function.keywords and getattr(into.key, "value", "") in _VIEWS:
            return True
        if isinstance(step, Call) and isinstance(step.callee, Var) and not _VIEWS.isdisjoint(step.keywords):
            return True
        if any(isinstance(it, Closure) and _replaces_view(it.function) for it in expressions_in(step)):
            return True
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
