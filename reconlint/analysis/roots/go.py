"""Finds the entry points of Go's controller frameworks, by their signatures."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Final

from reconlint.analysis.roots.handlers import handler_roots
from reconlint.analysis.roots.model import Framework, Root
from reconlint.analysis.roots.origins import Origins, with_closures
from reconlint.analysis.roots.registration import registered
from reconlint.analysis.roots.watches import go_watch_roots
from reconlint.analysis.roots.workers import worker_roots
from reconlint.frameworks import cli_utils, client_go, controller_runtime, crossplane, knative, library_go
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Cast, Expr, Type, Var
from reconlint.ir.instructions import Assign, Call, Return
from reconlint.ir.mentions import expressions_in
from reconlint.languages.go.lexical import without_comments
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols

_ANY: Final = Type("", "any")
_HANDLER_RESULTS: Final = (["error"], ["bool", "error"], ["Duration", "error"])
_READS_BY_KEY: Final = re.compile(r"SplitMetaNamespaceKey\(|cache\.ObjectName")
# Each alternative starts with a plain character, which makes the search several times faster.
_ENTRY: Final = re.compile(
    rb"\)\s*(?:Reconcile|Finalize)\s*\(|ReconcileKind\s*\(|FinalizeKind\s*\(|ReadStatus\s*\("
    rb"|SplitMetaNamespaceKey\(|cache\.ObjectName\b|Observe\s*\(|SyncContext\b"
)
_HINTS: Final = (
    b"Reconcile",
    b"Finalize",
    b"ReadStatus",
    b"SplitMetaNamespaceKey(",
    b"ObjectName",
    b"ExternalObservation",
    b"SyncContext",
)
_ADAPTERS: Final = ("Func", "TypedFunc")
_ADAPTER: Final = re.compile(rb"Func\b(?:(?<=[^\w]Func)|(?<=[^\w]TypedFunc))")
_TYPED: Final = re.compile(rb"AsReconciler|ObjectReconciler\[|Typed(?:Reconciler|Controller|Builder|Options)|NewTyped")


def go_roots(symbols: Symbols, files: Files, paths: Collection[str]) -> list[Root]:
    finder = _Finder(symbols, files)
    roots: list[Root] = []
    for path in paths:
        content = files.read(path)
        if any(hint in content for hint in _HINTS):
            roots += filter(None, map(finder.root, symbols.functions_mentioning(path, _ENTRY)))
        if b'/reconcile"' in content and _ADAPTER.search(content):
            roots += [Root(function, Framework.CONTROLLER_RUNTIME) for function in finder.adapted(path)]
        roots += handler_roots(symbols, files, path)
    steps = worker_roots(symbols, files, paths, finder.reads_by_key)
    # What a worker is seen to call says more than a signature does.
    known = {root.function for root in roots if root.framework is not Framework.WORKQUEUE}
    by_worker = {root.function: root for root in steps if root.function not in known}
    roots = [by_worker.pop(root.function, root) for root in roots]
    return list(dict.fromkeys([*roots, *by_worker.values(), *go_watch_roots(symbols, files, paths)]))


class _Finder:
    def __init__(self, symbols: Symbols, files: Files) -> None:
        self._symbols = symbols
        self._files = files
        self._typed: set[Function] | None = None
        self._adapts_objects = False

    def root(self, function: Function) -> Root | None:
        params, results = self._signature(function)
        names = [result.name for result in results]
        keys = [param.name for param in params if param.name != "Context"]
        if function.name in knative.ENTRIES and len(params) == 2 and names in (["Event"], ["error"]):
            return Root(function, Framework.KNATIVE, knative.ENTRIES[function.name])
        if function.name == "Finalize" and results[:1] == [Type(controller_runtime.FINALIZER_PACKAGE, "Result")]:
            return Root(function, Framework.NONE, deleting=True)
        if function.name == cli_utils.READER and names[:1] == [cli_utils.READER_RESULT]:
            return Root(function, Framework.STATUS_READER)
        if function.name == "Reconcile" and self._reconciles(function):
            is_entry = keys == ["Request"] or self._is_typed_entry(function)
            return Root(function, Framework.CONTROLLER_RUNTIME) if is_entry else None
        if function.name == crossplane.OBSERVE and function.receiver and names == [crossplane.OBSERVATION, "error"]:
            return Root(function, Framework.CROSSPLANE) if len(params) == 2 else None
        if keys in library_go.PARAMETERS and len(params) > len(keys) and names == ["error"]:
            return Root(function, Framework.LIBRARY_GO)
        return Root(function, Framework.WORKQUEUE) if self.reads_by_key(function) else None

    def reads_by_key(self, function: Function) -> bool:
        """Whether it looks like a workqueue's handler. A library's worker may run it, so no caller need be seen."""
        params, results = self._signature(function)
        keys = [param.name for param in params if param.name != "Context"]
        takes_key = len(keys) == 1 and keys[0] in client_go.KEY_TYPES
        is_handler = takes_key and [result.name for result in results] in _HANDLER_RESULTS
        return is_handler and bool(_READS_BY_KEY.search(function.text))

    def adapted(self, path: str) -> Iterator[Function]:
        """The functions that the file turns into a `reconcile.Func`."""
        origins = Origins(self._symbols)
        users = [function for function in self._symbols.code(path) if _ADAPTER.search(function.text.encode())]
        for expr in (expr for function in with_closures(users) for expr in _given_to_adapter(function)):
            yield from filter(self._reconciles, origins.functions(expr))

    def _signature(self, function: Function) -> tuple[list[Type], list[Type]]:
        params = function.params[1 if function.receiver else 0 :]
        return [self._unaliased(param) for param in params], [self._unaliased(result) for result in function.results]

    def _unaliased(self, var: Var) -> Type:
        written = var.type or _ANY
        found = self._symbols.declaration(written) if written.package else written
        return found if isinstance(found, Type) else written

    def _reconciles(self, function: Function) -> bool:
        params, results = self._signature(function)
        keys = [param for param in params if param.name != "Context"]
        if len(keys) != 1 or [result.name for result in results] != ["Result", "error"] or results[0].pointer:
            return False
        # A library may have aliases of its own for both types.
        is_aliased = keys[0] == Type(results[0].package, "Request") and self._symbols.declaration(keys[0]) == keys[0]
        return is_aliased or results[0].package in controller_runtime.PACKAGES

    def _is_typed_entry(self, function: Function) -> bool:
        """Helpers take an object and return a Result too, so it takes a sign that the project registers such."""
        if self._is_typed(function.source.path):
            return True
        if self._typed is None:
            paths = [path for path in self._files.paths if path.endswith(".go") and self._is_typed(path)]
            self._typed = registered(self._symbols, paths)
            # A library may run a list of them, which no registration shows.
            self._adapts_objects = any(b"AsReconciler" in without_comments(self._files.read(path)) for path in paths)
        return self._adapts_objects or function in self._typed

    def _is_typed(self, path: str) -> bool:
        content = self._files.read(path)
        has_word = b"Typed" in content or b"AsReconciler" in content or b"ObjectReconciler" in content
        return has_word and bool(_TYPED.search(without_comments(content)))


def _given_to_adapter(function: Function) -> Iterator[Expr]:
    """By a conversion, or by returning or assigning it where that type is declared."""
    for step in function.body:
        if isinstance(step, Call) and getattr(step.callee, "name", "") in _ADAPTERS:
            yield from step.args
        elif isinstance(step, Assign) and isinstance(step.target, Var) and _is_adapter(step.target.type):
            yield step.value
        elif isinstance(step, Return) and function.results and _is_adapter(function.results[0].type):
            yield from step.values[:1]
        yield from (expr.value for expr in expressions_in(step) if isinstance(expr, Cast) and _is_adapter(expr.type))


def _is_adapter(of: Type | None) -> bool:
    return of is not None and of.name in _ADAPTERS
