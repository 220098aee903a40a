"""Finds the other half of a controller whose framework has one handler for creating and another for deleting."""

from __future__ import annotations

from functools import lru_cache

from reconlint.analysis.roots import Framework, Root
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks import kopf
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Const, Expr, Global

_SELECTORS = ("group", "version", "kind", "plural", "singular")


def handlers(controller: Controller, deleting: bool) -> list[Root]:
    """The framework's other roots for the same kind of object: those that run on deletion, or those that do not."""
    root = controller.root
    if root.framework not in (Framework.KOPF, Framework.KNATIVE):
        return []
    return [
        other
        for other in controller.binder.program.roots
        if other.framework is root.framework
        and other.function is not root.function
        and bool(other.deleting) is deleting
        and _subject(other) == _subject(root)
    ]


def methods(controller: Controller, mentioning: str, called: bool) -> list[Root]:
    """For an open root, the methods beside it, which a framework of the project's own may call."""
    function = controller.root.function
    if not controller.is_open or not function.receiver:
        return []
    known = {function} if called else {frame.function for frame in controller.frames}
    return [
        Root(other, Framework.NONE)
        for other in controller.binder.symbols.functions(function.source.path)
        if other.receiver == function.receiver and other not in known and mentioning in other.text
    ]


def bind(controller: Controller, roots: list[Root]) -> list[Controller]:
    """This is as dear as the handlers are long, so ask the cheap questions first."""
    bound = _bound_for(controller)
    for root in roots:
        if root.function not in bound:
            bound[root.function] = Controller(controller.binder.program, root, controller.strict)
    return [bound[root.function] for root in roots]


@lru_cache(maxsize=1)
def _bound_for(controller: Controller) -> dict[Function, Controller]:
    return {}


def result_key(controller: Controller) -> str | None:
    """The key in status under which the framework keeps what this root returns."""
    decorator = controller.root.decorator
    if controller.framework is not Framework.KOPF or not decorator:
        return None
    given = decorator.keywords.get("id")
    return controller.values.of(controller.frame, given, 0).text if given else controller.root.function.name


def _subject(root: Root) -> object:
    if not root.decorator:
        return root.function.receiver
    named = [it for key, it in sorted(root.decorator.keywords.items()) if key in _SELECTORS]
    return [_spelling(it, root) for it in (*root.decorator.args, *named) if not _is_registrar(it)]


def _is_registrar(expr: Expr) -> bool:
    return isinstance(expr, Global) and bool(kopf.REGISTRAR.fullmatch(f"{expr.package}.{expr.name}"))


def _spelling(expr: Expr, root: Root) -> object:
    """What cannot be compared counts as the same within one file."""
    if isinstance(expr, Const):
        return expr.value
    return expr.name if isinstance(expr, Global) else root.function.source.path
