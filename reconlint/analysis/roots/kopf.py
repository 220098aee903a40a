"""Finds kopf's handlers, whether a decorator or a call registers them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Final

from reconlint.analysis.roots.model import Framework, Position, Root
from reconlint.analysis.roots.origins import (
    Choices,
    Origin,
    Origins,
    keyword_arguments,
    positional_arguments,
    with_closures,
)
from reconlint.frameworks import kopf
from reconlint.ir.declarations import Decorator, Function
from reconlint.ir.expressions import UNKNOWN, Closure, Compose, Const, Expr, Global, Index, Op, Var
from reconlint.ir.instructions import Assign, Call
from reconlint.languages.python.lexical import without_prose
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols

_HANDLER_KIND: Final = rb"(?:create|update|resume|delete|field|event|timer|daemon)\b"
_REGISTRAR: Final = re.compile(rb"\bon\." + _HANDLER_KIND)
_REGISTRAR_OR_ALIAS: Final = re.compile(rb"(?:on|kopf)\s*\.\s*%s|from\s+kopf\b|kopf[\w.]*\s+as\b" % _HANDLER_KIND)
# kopf, or a registrar, other than as a decorator: only then must bodies be searched.
_AS_VALUE: Final = re.compile(
    rb"^[ \t]*+(?:(?!@|import\b|from\b).*?(?:" + _REGISTRAR.pattern + rb"|kopf\.(?:on|timer|daemon)\b"
    rb"|[(,=] *kopf *(?:[,)]|\r?$))|kopf,? *\r?$|import kopf as|from kopf(?:\.on import|\b.* (?:as|timer|daemon)\b))",
    re.MULTILINE,
)
_SUBHANDLERS: Final = re.compile(r"\b(?:subhandler|this|execute|register)\b")
_RUNNERS: Final = tuple([Global("kopf", name) for name in kopf.RUNS_SUBHANDLERS])
_PARTIAL: Final = Global("functools", "partial")
_FOR_ANY_OBJECT: Final = ("event", "timer", "daemon")


def kopf_roots(symbols: Symbols, files: Files, paths: Collection[str]) -> list[Root]:
    """One root for deleting and one for all else: stacked decorators run the same code."""
    decorating = [path for path in paths if _may_decorate(files.read(path))]
    roots = [root for path in decorating for function in symbols.functions(path) for root in _decorated(function)]
    search = _Search(Origins(symbols))
    for path in _files_with_registrars(symbols, files, paths):
        for function in symbols.functions(path):
            roots += [*search.indirectly_decorated(function), *search.called_in(function, {})]
    for root in roots:
        roots += [sub for sub in search.subhandlers(root) if sub.function not in (known.function for known in roots)]
    unique: dict[tuple[Function, bool], Root] = {}
    for root in roots:
        if not _lies_in_test(root.function, symbols):
            unique.setdefault((root.function, bool(root.deleting)), root)
    return list(unique.values())


def _may_decorate(content: bytes) -> bool:
    return b"@" in content and b"kopf" in content and bool(_REGISTRAR_OR_ALIAS.search(content))


def _decorated(function: Function) -> Iterator[Root]:
    """The registrar may also be an argument of the project's own decorator."""
    for decorator in function.decorators:
        for expr in (decorator.callee, *decorator.args, *decorator.keywords.values()):
            if handler := _handler_kind(expr):
                yield _root(function, handler, decorator)


def _files_with_registrars(symbols: Symbols, files: Files, paths: Collection[str]) -> list[str]:
    """Those that use kopf as a value, and those that they can hand it to."""
    sources = {path for path in files.paths if path.endswith(".py") and files.derived(_uses_kopf_as_value, path)}
    if not sources:
        return []
    found = {imported for path in sources.intersection(paths) for imported in symbols.imported_files(path)}
    for path in paths:
        imports_source = not sources.isdisjoint(symbols.imported_files(path))
        if path in sources or imports_source or _REGISTRAR.search(files.read(path)):
            found.add(path)
    return sorted(found)


def _uses_kopf_as_value(content: bytes) -> bool:
    return b"kopf" in content and bool(_AS_VALUE.search(without_prose(content)))


class _Search:
    def __init__(self, origins: Origins) -> None:
        self._origins = origins

    def indirectly_decorated(self, function: Function) -> Iterator[Root]:
        for decorator in function.decorators:
            args = (*decorator.args, *decorator.keywords.values())
            written = Call((), decorator.callee, args, decorator.anchor, keywords=tuple(decorator.keywords))
            applied = Call((), UNKNOWN, (Closure(function),), decorator.anchor)
            bare = [] if args else self._origins.of(decorator.callee, {})
            for origin, choices in (*bare, *self._origins.result(written, {})):
                if isinstance(origin, Function):  # the project's own decorator may register what it is given
                    yield from self.called_in(origin, {**choices, origin: applied})
                else:
                    yield from self._applied(origin, applied.args[0], choices)

    def called_in(self, function: Function, choices: Choices) -> Iterator[Root]:
        for call in function.body:
            if isinstance(call, Call) and len(call.args) == 1 and isinstance(call.callee, Var | Global):
                is_kept = isinstance(call.callee, Var) or call.callee.package == function.package
                for origin, chosen in self._origins.of(call.callee, choices) if is_kept else ():
                    yield from self._applied(origin, call.args[0], chosen)

    def subhandlers(self, parent: Root) -> Iterator[Root]:
        """They run for their parent's resource and cause, and each is retried by its own settings."""
        function, decorator = parent.function, parent.decorator
        if not decorator or not _SUBHANDLERS.search(function.text):
            return
        found: list[tuple[Function, Mapping[str, Expr]]] = []
        for nested in with_closures([function])[1:]:
            marks = (mark for mark in nested.decorators if kopf.SUBHANDLER.fullmatch(_dotted(mark.callee)))
            found += [(nested, mark.keywords) for mark in marks]
        for call in function.body:
            if isinstance(call, Call) and call.callee in _RUNNERS and call.args:
                keywords = dict(keyword_arguments(call))
                given = keywords.get("fns") or keywords.get("fn") or call.args[0]
                members = Op("each", (given,)), *_put_into(function, given)
                found += [(handler, keywords) for expr in (given, *members) for handler, _ in self._functions(expr, {})]
        inherited = {name: value for name, value in decorator.keywords.items() if name not in kopf.RETRY_SETTINGS}
        for handler, settings in found:
            own_settings = {name: value for name, value in settings.items() if name in kopf.RETRY_SETTINGS}
            merged = decorator._replace(keywords=inherited | own_settings, anchor=handler.anchor)
            yield parent._replace(function=handler, decorator=merged, registration=Position(function, 0))

    def _applied(self, made: Origin, given: Expr, choices: Choices) -> Iterator[Root]:
        """The roots of `made(given)`, if `made` is what a registrar has returned."""
        if not isinstance(made, Call):
            return
        for registrar, chosen in self._origins.of(made.callee, choices):
            if isinstance(registrar, Global) and (handler := _handler_kind(registrar)):
                for function, final in self._functions(given, chosen):
                    yield _root(function, handler, self._decorator(registrar, made, function, final))

    def _functions(self, given: Expr, choices: Choices) -> Iterator[tuple[Function, Choices]]:
        for origin, chosen in self._origins.of(given, choices):
            if isinstance(origin, Function):
                yield origin, chosen
            elif isinstance(origin, Call) and origin.callee == _PARTIAL and origin.args:
                yield from self._functions(origin.args[0], chosen)

    def _decorator(self, registrar: Global, call: Call, handler: Function, choices: Choices) -> Decorator:
        """As if it were written above the handler, where the registering function's variables mean nothing."""
        args = tuple(self._constant(arg, choices) for arg in positional_arguments(call))
        keywords = self._keywords(keyword_arguments(call), choices)
        return Decorator(registrar, args, keywords, handler.anchor)

    def _keywords(self, written: list[tuple[str, Expr]], choices: Choices) -> dict[str, Expr]:
        found: dict[str, Expr] = {}
        for name, value in written:
            spread = self._origins.of(value, choices) if name == "**" else []
            if len(spread) == 1 and isinstance(literal := spread[0][0], Compose):
                named = [(str(key.value), entry) for key, entry in literal.entries if isinstance(key, Const)]
                found |= self._keywords([pair for pair in named if pair not in written], spread[0][1])
            else:
                found[name] = self._constant(value, choices)
        return found

    def _constant(self, expr: Expr, choices: Choices) -> Expr:
        if isinstance(expr, Op) and expr.op == "spread":
            return Op("spread", (self._constant(expr.args[0], choices),))
        found = [expr] if isinstance(expr, Global) else [origin for origin, _ in self._origins.of(expr, choices)]
        return found[0] if len(found) == 1 and isinstance(found[0], Const | Global) else UNKNOWN


def _put_into(function: Function, container: Expr) -> Iterator[Expr]:
    for step in function.body:
        if isinstance(step, Assign) and isinstance(step.target, Index) and step.target.base is container:
            yield step.value


def _dotted(expr: Expr) -> str:
    return f"{expr.package}.{expr.name}" if isinstance(expr, Global) else ""


def _handler_kind(expr: Expr) -> str:
    match = kopf.REGISTRAR.fullmatch(_dotted(expr))
    return match[1] if match else ""


def _root(function: Function, handler: str, decorator: Decorator) -> Root:
    deleting = None if handler in _FOR_ANY_OBJECT else handler == "delete"
    return Root(function, Framework.KOPF, deleting, handler, decorator)


def _lies_in_test(function: Function, symbols: Symbols) -> bool:
    """A handler that a test declares for itself."""
    is_nested_in_test = function.outer is not None and function.outer.name.startswith("test")
    return is_nested_in_test and not {"pytest", "unittest"}.isdisjoint(symbols.imports(function.source.path))
