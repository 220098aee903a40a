"""Finds where frameworks enter the code, and the functions that matter although no framework is seen to call them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from reconlint.frameworks import cli_utils, client_go, controller_runtime, knative, kopf, kpt
from reconlint.ir.declarations import Decorator, Function
from reconlint.ir.expressions import Global, Type
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols


class Framework(Enum):
    CONTROLLER_RUNTIME = auto()
    WORKQUEUE = auto()
    KNATIVE = auto()
    KOPF = auto()
    STATUS_READER = auto()
    NONE = auto()  # an open root


class Root(NamedTuple):
    function: Function
    framework: Framework
    deleting: bool | None = None  # whether the framework calls it only for objects that are, or are not, being deleted
    handler: str = ""  # kopf: "create", "delete", "timer"...
    decorator: Decorator | None = None


_GO_ROOT = re.compile(
    rb"Reconcile\s*\([^()]*\)\s*\(|Request[\s,]*\)\s*\([^()]*Result|(?:Reconcile|Finalize)Kind\(|\) Finalize\(|ReadStatus\(|SplitMetaNamespaceKey\(|\bcache\.ObjectName\b"
)
_GO_ROOT_HINTS = (b"controller-runtime", b"Kind(", b"ReadStatus(", b"SplitMetaNamespaceKey(", b"ObjectName")
_GO_OPEN = re.compile(
    rb"\.Status\.[\w.]+ = [^\n]*\n[^\n]*(?<!Status\(\))\.Update\(|"
    rb"inalizer|NotFound|\.Poll\w*\(|\.Get\(\s*[^\s(),]+(?:\([^()]*\))?\s*,|GetOptions"
    rb"|Lister\s*[,)]|ister(?:\(\))?\.(?:\w+\([^()\n]*\)\.)?Get\("
)
# A read whose error is returned at once, and a delete that passes over NotFound, leave nothing to find in a function.
_HARMLESS = re.compile(
    rb"\.Get\([^,\n]*,.*\)[;\s]+(?:if )?(\w+) != nil \{\s*return\b[^\n{]*(?:\{\}[^\n{]*)?\b\1\)?\s*\}"
    rb"|\.Delete\(.*\)[;\s]+(?:if )?(\w+) != nil && !\w+\.IsNotFound\(\2\) \{\s*return\b"
)
_GO_OPEN_HINTS = (b"k8s.io/",)
_PYTHON_OPEN = re.compile(rb"(?i)inalizer|NotFound|DoesNotExist|\b404\b|_namespaced_|_cluster_custom_")
_PYTHON_HINT = re.compile(rb"kopf|kubernetes|pykube|kr8s|kube|k8s")
_KOPF = re.compile(rb"kopf")


def may_matter(files: Files, path: str) -> bool:
    """Whether the file can hold controller code, going by its bytes."""
    content = files.read(path)
    if path.endswith(".py"):
        return bool(_PYTHON_HINT.search(content)) or runs_kpt(files, path)
    return any(hint in content for hint in (*_GO_OPEN_HINTS, b"knative.dev/")) or runs_kpt(files, path)


def runs_kpt(files: Files, path: str) -> bool:
    return kpt.spells_init(files.read(path))


def framework_roots(symbols: Symbols, files: Files, paths: Iterable[str]) -> Iterator[Root]:
    for path in paths:
        content = files.read(path)
        if symbols.language == "python":
            if b"@" in content:
                for function in symbols.functions_mentioning(path, _KOPF):
                    yield from _kopf_roots(function)
        elif any(hint in content for hint in _GO_ROOT_HINTS):
            for function in symbols.functions_mentioning(path, _GO_ROOT):
                if root := _go_root(function, content):
                    yield root


def open_candidates(symbols: Symbols, files: Files, paths: Iterable[str]) -> Iterator[Function]:
    """Functions that may hold a watched event."""
    for path in paths:
        if runs_kpt(files, path):
            yield from symbols.code(path)
        elif may_matter(files, path):
            if symbols.language == "go":
                found = symbols.functions_mentioning(path, _GO_OPEN)
                has_worker = b"workqueue" in files.read(path)  # which would retry a plainly returned NotFound
                yield from (it for it in found if has_worker or _GO_OPEN.search(_HARMLESS.sub(b"", it.text.encode())))
            elif symbols.functions_mentioning(path, _PYTHON_OPEN):
                yield from symbols.functions(path)  # the fault is often in a caller that has none of the words


def _go_root(function: Function, content: bytes) -> Root | None:
    params = [var.type for var in function.params[1 if function.receiver else 0 :]]
    results = [var.type for var in function.results]
    names = [it.name if it else "" for it in results]
    if function.name in knative.ENTRIES and len(params) == 2 and names in (["Event"], ["error"]):
        return Root(function, Framework.KNATIVE, knative.ENTRIES[function.name])
    if function.name == "Finalize" and results[:1] == [Type(controller_runtime.FINALIZER_PACKAGE, "Result")]:
        return Root(function, Framework.NONE, deleting=True)
    if function.name == cli_utils.READER and names[:1] == [cli_utils.READER_RESULT]:
        return Root(function, Framework.STATUS_READER)
    if names == ["Result", "error"] and _is_from_runtime(results[0]) and not results[0].pointer and params:  # type: ignore[union-attr]
        last = params[-1]
        takes_request = len(params) <= 2 and last and last.name == "Request" and _is_from_runtime(last)
        is_typed = (
            function.name == "Reconcile"
            and len(params) == 2
            and last
            and (b"AsReconciler" in content or b"Typed" in content)
        )
        if (function.name == "Reconcile" and (takes_request or is_typed)) or (
            takes_request and b"reconcile.Func(" in content
        ):
            return Root(function, Framework.CONTROLLER_RUNTIME)
        return None
    keys = [it for it in params if it and it.name != "Context"]
    if names[-1:] == ["error"] and len(names) <= 2 and names[0] in ("error", "bool", "Duration") and len(keys) == 1:
        if keys[0].name in client_go.KEY_TYPES and re.search(
            r"SplitMetaNamespaceKey\(|cache\.ObjectName", function.text
        ):
            return Root(function, Framework.WORKQUEUE)
    return None


def _is_from_runtime(of: Type | None) -> bool:
    return of is not None and of.package in controller_runtime.PACKAGES


def _kopf_roots(function: Function) -> Iterator[Root]:
    """One root for deleting and one for all else: stacked decorators run the same code."""
    found: dict[bool, Root] = {}
    for decorator in function.decorators:
        for expr in (decorator.callee, *decorator.args, *decorator.keywords.values()):
            match = kopf.REGISTRAR.fullmatch(f"{expr.package}.{expr.name}") if isinstance(expr, Global) else None
            if match:
                handler = match[1]
                deleting = True if handler == "delete" else None if handler in ("event", "timer", "daemon") else False
                found.setdefault(bool(deleting), Root(function, Framework.KOPF, deleting, handler, decorator))
    yield from found.values()
