"""Tells the code that ships from tests, their helpers, and what Go leaves out of a build.

A word in a path only raises the question. The answer is in the code: what it imports, and what imports it.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import Final, TypeAlias

from reconlint.languages.go.imports import import_section, read_imports
from reconlint.languages.go.lexical import decode, leading_comments, without_comments
from reconlint.languages.python.lexical import import_statements

Read: TypeAlias = Callable[[str], bytes]

TEST_LIBRARY: Final = re.compile(
    r"(?:testing|pytest|unittest|kopf\.testing|github\.com/(?:onsi/(?:ginkgo|gomega)|stretchr/testify))(?:[./].*)?"
    r"|(?:k8s\.io/client-go|sigs\.k8s\.io/controller-runtime)/.*/(?:fake|envtest)"
)
NAMED_LIKE_TEST: Final = re.compile(r"/(?:tests?|e2e|envtest|testdata)/|(?:_test|/test_[^/]*|/conftest)\.py$")
UNBUILT_FOLDER: Final = re.compile(r"/(?:[_.][^/]*|testdata)/")

# Python has no manifest of what was copied into a folder of this name.
_NAMED_LIKE_COPY: Final = re.compile(r"/vendor/.*\.py$")
_GO_REGISTERS: Final = re.compile(rb"ControllerManagedBy|Options\{[^{}]*Reconciler:|reconcile\.(?:Typed)?Func\b")
_GO_REGISTRATION_WORDS: Final = (b"ControllerManagedBy", b"Reconciler:", b"reconcile.")
_GO_ENTRY: Final = re.compile(rb"\)\s*(?:Reconcile|ReconcileKind|FinalizeKind)\s*\(|/workqueue\"")
_PYTHON_ENTRY: Final = re.compile(rb"^[ \t]*+(?:(?:import|from)[ \t][^#\n]*\bkopf\b|@[\w.]*\bon\.\w+\()", re.MULTILINE)
_PYTHON_TEST: Final = re.compile(rb"^[ \t]*(?:async +)?def test|^class \w+\([\w.]*TestCase\)|\.fixture\b", re.MULTILINE)
_ASSERTION: Final = re.compile(rb"^[ \t]+assert\b", re.MULTILINE)
_IGNORE_TAG: Final = re.compile(rb"^//(?:go:build (?:[^|\n]*&& *)?ignore(?: *&&[^|\n]*)?| \+build ignore)\s*$", re.M)
_IGNORE_DIRECTIVE: Final = re.compile(rb"^[ \t]*ignore\b[ \t]*(?:\(([^)]*)\)|(\S+))", re.MULTILINE)
_MODULE: Final = re.compile(rb'^(?:\xef\xbb\xbf)?[ \t]*module[\s(]+["`]?([^\s"`]+?)["`]?[ \t]*(?://.*)?\r?$', re.M)


def select(paths: Collection[str], read: Read) -> list[str]:
    """Those of the .go, .py and go.mod files that are no tests, and serve more than tests."""
    modules = {posixpath.dirname(path): read(path) for path in paths if f"/{path}".endswith("/go.mod")}
    go = [path for path in paths if path.endswith(".go") and _is_built(path, read(path))]
    python = [path for path in paths if path.endswith(".py")]
    manifests = [posixpath.join(folder, "go.mod") for folder in modules]
    return [*manifests, *_go_files(go, modules, read), *_python_files(python, read)]


def module_path(go_mod: bytes) -> str:
    found = _MODULE.search(go_mod)
    return decode(found[1]) if found else ""


def _is_built(path: str, code: bytes) -> bool:
    if path.rpartition("/")[2].startswith(("_", ".")):
        return False
    header = leading_comments(code)
    return b"ignore" not in header or not _IGNORE_TAG.search(header)


def _go_files(paths: list[str], modules: dict[str, bytes], read: Read) -> list[str]:
    packages: dict[str, list[str]] = {}
    for path in paths:
        packages.setdefault(path.rpartition("/")[0], []).append(path)
    kept: list[str] = []
    unless_imported: dict[str, list[str]] = {}  # by import path, or without a go.mod by how that must end
    for folder, files in packages.items():
        module_folder = folder
        while module_folder and module_folder not in modules:
            module_folder = module_folder.rpartition("/")[0]
        inside = f"/{folder[len(module_folder) :].strip('/')}/"
        go_mod = modules.get(module_folder, b"")
        is_left_out = UNBUILT_FOLDER.search(inside) or "/testdata/" in f"/{folder}/" or _is_ignored(inside, go_mod)
        is_like_test = NAMED_LIKE_TEST.search(f"/{folder}/")
        if is_left_out or (is_like_test and not any(_holds_go_controller(read(path)) for path in files)):
            unless_imported.setdefault(f"{module_path(go_mod)}{inside}".rstrip("/"), []).extend(files)
        else:
            kept += files
    if unless_imported:
        endings = re.compile("|".join(f'{re.escape(name)}["`]' for name in unless_imported).encode(errors="replace"))
        for path in kept:  # it grows
            code = read(path)
            is_importer = endings.search(import_section(code))
            imports = [imported.path for imported in read_imports(code)] if is_importer else []
            if imports and not any(map(TEST_LIBRARY.fullmatch, imports)):
                for name in [name for name in unless_imported if any(imported.endswith(name) for imported in imports)]:
                    kept += unless_imported.pop(name)
    return kept


def _is_ignored(folder: str, go_mod: bytes) -> bool:
    """go.mod's `ignore ./a` names one folder, and `ignore a` those of that name at any depth."""
    names = _ignored_folders(go_mod)
    return any(folder.startswith(f"{name[1:]}/") if name.startswith("./") else f"/{name}/" in folder for name in names)


@lru_cache(maxsize=64)
def _ignored_folders(go_mod: bytes) -> list[str]:
    directives = _IGNORE_DIRECTIVE.findall(without_comments(go_mod)) if b"ignore" in go_mod else []
    return [name.strip('"`/') for block, single in directives for name in decode(block or single).split()]


def _holds_go_controller(content: bytes) -> bool:
    if not (_GO_ENTRY.search(content) or any(word in content for word in _GO_REGISTRATION_WORDS)):
        return False
    code = without_comments(content)
    is_entry, registers = bool(_GO_ENTRY.search(code)), bool(_GO_REGISTERS.search(code))
    is_test = any(TEST_LIBRARY.fullmatch(imported.path) for imported in read_imports(code))
    return (is_entry and registers) or ((is_entry or registers) and not is_test)


def _python_files(paths: list[str], read: Read) -> list[str]:
    kept: list[str] = []
    unless_imported: dict[str, list[str]] = {}  # by the last part of the module's name
    for path in paths:
        if not NAMED_LIKE_TEST.search(f"/{path}") and not _NAMED_LIKE_COPY.search(f"/{path}"):
            kept.append(path)
        elif _is_python_test(path, read(path)):
            continue
        elif _holds_kopf_handler(read(path)) and not re.search(r"/(?:testdata|vendor/kopf)/", f"/{path}"):
            kept.append(path)
        else:
            unless_imported.setdefault(posixpath.basename(_without_suffix(path)), []).append(path)
    for path in kept:  # it grows
        if not unless_imported:
            break
        for name in _imported_names(path, read(path)):
            candidates = unless_imported.get(posixpath.basename(name), [])
            for found in [candidate for candidate in candidates if _can_mean(path, name, _without_suffix(candidate))]:
                candidates.remove(found)
                kept.append(found)
    return kept


def _holds_kopf_handler(content: bytes) -> bool:
    return (b"kopf" in content or b"on." in content) and bool(_PYTHON_ENTRY.search(content))


def _is_python_test(path: str, content: bytes) -> bool:
    if not _PYTHON_TEST.search(content) and not path.endswith("conftest.py"):
        return False
    if _ASSERTION.search(content) and not _holds_kopf_handler(content):
        return True
    return any(TEST_LIBRARY.fullmatch(name.replace("/", ".")) for name in _imported_names(path, content))


def _without_suffix(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__")


def _imported_names(path: str, content: bytes) -> Iterator[str]:
    """Each module that an import may run, with slashes for dots. A relative one starts at the root, with a slash."""
    for written, members in import_statements(content):
        dots = len(written) - len(written.lstrip("."))
        start = posixpath.normpath(posixpath.join(f"/{path}", *[".."] * dots)) if dots else ""
        for part in filter(None, written.split(".")):
            start = posixpath.join(start, part)
            yield start
        yield from (posixpath.join(start, member) for member in members)


def _can_mean(importer: str, name: str, module: str) -> bool:
    """An absolute import starts in a folder above the importer, or in one that is not named like a test's."""
    if name.startswith("/") or not f"/{module}".endswith(f"/{name}"):
        return name == f"/{module}"
    start = module.removesuffix(name)
    return importer.startswith(start) or not re.search(r"/(?:tests?|e2e|testdata|vendor)/", f"/{start}")
