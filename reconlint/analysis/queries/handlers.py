"""How kopf handlers are registered: for which resource, and whether that makes kopf add its finalizer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.frames import Place, Site
from reconlint.analysis.values import Value
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks import kopf
from reconlint.ir.declarations import Decorator, Function
from reconlint.ir.expressions import Const, Global

_RESOURCE_KEYWORDS = ("plural", "kind", "singular", "resource")
_LIMITS = ("retries", "timeout", "errors")
_FINALIZING = ("delete", "timer", "daemon")


class Registration(NamedTuple):
    handler: str
    resource: str  # the stem of its name; "" if that cannot be read
    optional: bool
    place: Place

    @property
    def holds_finalizer(self) -> bool:
        return self.handler in _FINALIZING and not self.optional

    def may_share_resource(self, other: Registration) -> bool:
        return self.resource == other.resource or not (self.resource and other.resource)


def registrations(controller: Controller, function: Function) -> Iterator[Registration]:
    for decorator in function.decorators:
        for expr in (decorator.callee, *decorator.args, *decorator.keywords.values()):
            if isinstance(expr, Global) and (match := kopf.REGISTRAR.fullmatch(f"{expr.package}.{expr.name}")):
                optional = decorator.keywords.get("optional", Const(False))
                is_optional = controller.values.of(controller.frame, optional, 0).const is True
                place = Place(function, decorator.anchor)
                yield Registration(match[1], _resource(controller, decorator), is_optional, place)


def gives_up(controller: Controller) -> tuple[Place, str] | None:
    """The decorator, and its keyword, by which kopf stops retrying a handler that fails."""
    decorator = controller.root.decorator
    for keyword, value in decorator.keywords.items() if decorator and controller.root.deleting else ():
        is_unset = value.value is None if isinstance(value, Const) else False
        if keyword in _LIMITS and not is_unset and not (isinstance(value, Global) and value.name == "TEMPORARY"):
            assert decorator
            return Place(controller.root.function, decorator.anchor), keyword
    return None


def addresses_own_resource(controller: Controller, site: Site) -> bool:
    """Whether a call of Python's custom objects client names the resource that the handler is registered for."""
    decorator = controller.root.decorator
    own = _resource(controller, decorator) if decorator and site.name.endswith("_custom_object") else ""
    return bool(own) and any(_stem(controller, it) == own for it in controller.values.arguments(site))


def _resource(controller: Controller, decorator: Decorator) -> str:
    """kopf takes the plural, the kind or `plural.group`, alone or after the group and version."""
    named = [decorator.keywords[it] for it in _RESOURCE_KEYWORDS if it in decorator.keywords]
    for expr in named[:1] or decorator.args[-1:]:
        return _stem(controller, controller.values.of(controller.frame, expr, 0))
    return ""


def _stem(controller: Controller, name: Value) -> str:
    if name.origin and name.origin.name in ("get", "getenv"):  # a setting, which seldom differs from its default
        name = next(iter(controller.values.arguments(name.origin)[1:]), name)
    return (name.text or "").partition(".")[0].lower().rstrip("seiy")
