"""How kopf handlers are registered: for which resource, and whether that makes kopf add its finalizer."""

from __future__ import annotations

from math import inf
from typing import Final, NamedTuple

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Place
from reconlint.analysis.roots import Root
from reconlint.analysis.values import Value
from reconlint.frameworks import kopf
from reconlint.ir.expressions import Global, Op

_RESOURCE_KEYWORDS: Final = ("plural", "kind", "singular", "resource")
_LIMITS: Final = ("timeout", "retries")
_LONG_TIMEOUT: Final = 900  # seconds
_MANY_RETRIES: Final = 15  # a minute apart, by default
_FINALIZING: Final = ("delete", "timer", "daemon")


class Registration(NamedTuple):
    root: Root
    resource: str  # the stem of its name; "" if that cannot be read
    optional: bool
    spelling: str = ""  # of the resource

    @property
    def holds_finalizer(self) -> bool:
        return self.root.handler in _FINALIZING and not self.optional

    def shares_resource(self, other: Registration) -> bool:
        """Handlers whose resource cannot be read are taken to share it if they share a file."""
        if self.resource and other.resource:
            return self.resource == other.resource
        return self.root.function.source is other.root.function.source


def of_root(binder: Binder, root: Root) -> Registration:
    decorator, values = root.decorator, binder.values
    if decorator is None:
        return Registration(root, "", False)
    frame = binder.free_frame(root.function)
    optional = decorator.keywords.get("optional")
    is_optional = optional is not None and values.of(frame, optional, 0).const is True
    # kopf takes the plural, the kind or `plural.group`, alone or after the group and version.
    named = [decorator.keywords[name] for name in _RESOURCE_KEYWORDS if name in decorator.keywords]
    for expr in named[:1] or decorator.args[-1:]:
        value = values.of(frame, expr, 0)
        if isinstance(expr, Op) and expr.op == "spread":
            value = next(reversed(values.elements(value)), value)
        return Registration(root, stem(binder, value), is_optional, value.text or "")
    return Registration(root, "", is_optional)


def in_project(binder: Binder) -> list[Registration]:
    """Whichever files are being checked."""
    program = binder.program
    if program.registrations is None:
        program.registrations = [of_root(binder, root) for root in program.all_roots()]
    return program.registrations


def handler_kinds(root: Root) -> set[str]:
    """Stacked decorators share one root. Empty under other frameworks."""
    callees = (decorator.callee for decorator in root.function.decorators)
    matches = (kopf.REGISTRAR.fullmatch(f"{name.package}.{name.name}") for name in callees if isinstance(name, Global))
    return {root.handler, *(match[1] for match in matches if match)} if root.handler else set()


def giving_up_keyword(root: Root) -> str:
    """Of a handler that kopf stops retrying."""
    return next(name for name in (root.decorator.keywords if root.decorator else ()) if name in (*_LIMITS, "errors"))


def is_patient(binder: Binder, root: Root) -> bool:
    """Whether a handler's limits outlast a passing outage, so that they are a chosen deadline."""
    given, frame = root.decorator.keywords if root.decorator else {}, binder.free_frame(root.function)
    timeout, retries = (binder.values.of(frame, given[name], 0).const if name in given else inf for name in _LIMITS)
    is_short = isinstance(timeout, int | float) and timeout < _LONG_TIMEOUT
    return "errors" not in given and not is_short and isinstance(retries, int | float) and retries >= _MANY_RETRIES


def never_called(binder: Binder, root: Root) -> Place | None:
    """The decorator of an optional delete handler, if no handler that may be for its resource keeps the finalizer."""
    if root.handler != "delete" or not root.decorator or not (own := of_root(binder, root)).optional:
        return None
    holders = [other.resource for other in in_project(binder) if other.holds_finalizer]
    is_held = any(resource == own.resource or not (resource and own.resource) for resource in holders)
    return None if is_held else Place(root.function, root.decorator.anchor)


def stem(binder: Binder, name: Value) -> str:
    if name.origin and name.origin.name in ("get", "getenv"):  # a setting, which seldom differs from its default
        name = next(iter(binder.values.arguments(name.origin)[1:]), name)
    return (name.text or "").partition(".")[0].lower().rstrip("seiy")
