"""Finds the functions that matter although no framework is seen to call them."""

from __future__ import annotations

import re
from collections.abc import Collection, Container
from posixpath import dirname

from reconlint.analysis.roots.model import Framework, Root
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Type
from reconlint.project.files import Files
from reconlint.project.production import NAMED_LIKE_TEST, TEST_LIBRARY
from reconlint.project.symbols import Symbols

_ERROR = Type("", "error")
_GO_OPEN = re.compile(
    rb"\.Status\.[\w.]+\s*=[^=](?s:.{0,600}?)\.Update\((?<!Status\(\)\.Update\()|"
    rb"inalizer|NotFound|Reconcile(?<=\) Reconcile)\(|\.Poll\w*\(|\.Get\(\s*[^\s(),]+(?:\([^()]*\))?\s*,|GetOptions"
    rb"|Lister\s*[,)]|ister(?:\(\))?\.(?:\w+\([^()\n]*\)\.)?Get\("
)
# A read whose error is returned at once, and a delete that passes over NotFound, leave nothing to find in a function.
_HARMLESS = re.compile(
    rb"\.Get\([^,\n]*,.*\)[;\s]+(?:if )?(\w+) != nil \{\s*return\b(?!.*\b[a-z]\w*\()"  # not through a local helper
    rb"[^\n{]*(?:\{\}[^\n{]*)?\b\1\)?\s*\}"
    rb"|\.Delete\(.*\)[;\s]+(?:if )?(\w+) != nil && !\w+\.IsNotFound\(\2\) \{\s*return\b"
)
_CHANGES_FINALIZER = re.compile(r"(?:Add|Remove)Finalizer\s*\(")
_PYTHON_OPEN = re.compile(rb"inalizer|INALIZER|ot[fF]ound|DoesNotExist|404\b(?<!\w404)|_namespaced_|_cluster_custom_")
_PYTHON_HINT = re.compile(rb"kopf|kubernetes|pykube|kr8s|kube|k8s")


def may_matter(files: Files, path: str) -> bool:
    """Whether the file can hold controller code, going by its bytes."""
    content = files.read(path)
    if path.endswith(".py"):
        return bool(_PYTHON_HINT.search(content))
    return b"k8s.io/" in content or b"knative.dev/" in content


def serves_tests(symbols: Symbols, files: Files, root: Root) -> bool:
    """An open root beside a test library is a helper of tests, which may well pass over a failure."""
    if root.framework is not Framework.NONE:
        return False
    path = root.function.source.path
    beside = [path]
    if path.endswith(".go") and NAMED_LIKE_TEST.search(f"/{path}"):
        beside = [other for other in files.paths if dirname(other) == dirname(path) and other.endswith(".go")]
    return any(TEST_LIBRARY.fullmatch(imported) for other in beside for imported in symbols.imports(other))


def open_candidates(symbols: Symbols, files: Files, path: str, reached: Container[Function]) -> list[Root]:
    """The functions of a file that may hold a watched event, and that no root has reached."""
    if symbols.language == "go":
        return _open_go_roots(symbols, files, path, reached)
    # All of the file, since the fault is often in a caller that has none of the words.
    found = symbols.functions(path) if symbols.functions_mentioning(path, _PYTHON_OPEN) else ()
    return [Root(function, Framework.NONE) for function in found if function not in reached]


def _open_go_roots(symbols: Symbols, files: Files, path: str, reached: Container[Function]) -> list[Root]:
    found = [function for function in symbols.functions_mentioning(path, _GO_OPEN) if function not in reached]
    if b"workqueue" not in files.read(path):  # a worker would retry a plainly returned NotFound
        found = [function for function in found if _GO_OPEN.search(_HARMLESS.sub(b"", function.text.encode()))]
    # The other half of a finalizer's fault may lie in the caller of the helper that changes it.
    callers = _callers_in(symbols, path, [helper for helper in found if _CHANGES_FINALIZER.search(helper.text)])
    functions = dict.fromkeys((*found, *callers, *_deleting_callers(symbols, path, found)))
    unreached = [function for function in functions if function not in reached]
    return [Root(function, Framework.NONE, has_finalizer=function in callers) for function in unreached]


def _callers_in(symbols: Symbols, path: str, helpers: list[Function]) -> Collection[Function]:
    """The file's functions that seem to call one of these, going by their text."""
    names = b"|".join(helper.name.encode() for helper in helpers)
    return dict.fromkeys(symbols.functions_mentioning(path, re.compile(rb"(?:%s)\s*\(" % names))) if names else ()


def _deleting_callers(symbols: Symbols, path: str, found: list[Function]) -> list[Function]:
    """The functions that delete something, and leave the test for NotFound to one of these helpers."""
    layer = [function for function in found if "NotFound" in function.text]
    callers: list[Function] = []
    while helpers := [function for function in layer if any(param.type == _ERROR for param in function.params)]:
        layer = [caller for caller in _callers_in(symbols, path, helpers) if caller not in callers]
        callers += layer
    return [caller for caller in callers if ".Delete(" in caller.text]
