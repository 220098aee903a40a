"""Finds controllers that have no queue: loops over a watch or a poll, and informers' handlers that do the work."""

from __future__ import annotations

import re
from collections.abc import Collection
from posixpath import dirname
from typing import Final

from reconlint.analysis.binding import hints
from reconlint.analysis.roots.model import Framework, Root
from reconlint.analysis.roots.open import may_matter
from reconlint.analysis.roots.origins import Origins, called_name, stored, with_closures
from reconlint.frameworks import client_go
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Expr, Index, Op
from reconlint.ir.instructions import Assign, Call, Return
from reconlint.languages.python.lexical import without_prose
from reconlint.project.files import Files
from reconlint.project.graph import reachable
from reconlint.project.symbols import Symbols

_WATCH_SIGNS: Final = re.compile(rb"""ADDED|MODIFIED|DELETED|\[["']object["']\]|\.stream\(|\.watch\w*\(""")
_POLL_SIGN: Final = re.compile(rb"""[\[(]["']items["']""")
_DISPATCHES: Final = re.compile(r"ADDED|MODIFIED|DELETED|deletion_?[tT]imestamp|\btype\b")
_LOOP_WORDS: Final = re.compile(rb"ADDED|MODIFIED|DELETED|\b(?:object|stream|watch|items)")  # a text has no brackets
_WATCH: Final = re.compile(r"stream|watch(_\w+)?")
_POLL: Final = re.compile(r"list_(cluster|namespaced)_custom_object")
_WRITES: Final = re.compile(r"(create|patch|replace|delete)(_\w+)?")
_GO_SIGNS: Final = re.compile(rb"(?:Add|Update|Delete)Func\s*:|ResultChan\(\)|\) On(?:Add|Update|Delete)\(")
_GO_WRITES: Final = re.compile(
    r"\.\s*(?:Create|Update|Patch|Delete)\w*\([^)]*(?:ctx|ontext|Options)|\)\.\s*(?:Create|Update|Delete)\(|inalizer"
)
_GO_HINTS: Final = (b"ResourceEventHandler", b"ResultChan", b") OnAdd(")
_GO_QUEUE_IMPORTS: Final = (b"/workqueue", b'/reconcile"')
_MAX_HELPERS: Final = 12  # in which a handler's first write is looked for


def python_watch_roots(symbols: Symbols, files: Files, paths: Collection[str]) -> list[Root]:
    origins = Origins(symbols, seeks_callers=False)
    likely = [path for path in paths if _may_watch_or_poll(symbols, files, path)]
    functions = (function for path in likely for function in symbols.functions_mentioning(path, _LOOP_WORDS))
    return [root for function in functions for root in _loop_roots(symbols, origins, function)]


def _may_watch_or_poll(symbols: Symbols, files: Files, path: str) -> bool:
    content = files.read(path)
    if not may_matter(files, path):
        return False
    if _WATCH_SIGNS.search(content) and _WATCH_SIGNS.search(without_prose(content)):
        return True
    if b"kopf" in content or not _POLL_SIGN.search(content):
        return False
    return any(b"_custom_object" in files.read(other) for other in reachable([path], symbols.imported_files))


def _loop_roots(symbols: Symbols, origins: Origins, function: Function) -> list[Root]:
    """Of the first loop that is a controller's: one root, or one for each subclass that does the work."""
    reads_events = "ADDED" in function.text and "object" in function.text
    for at, step in enumerate(function.body):
        if not (isinstance(step, Assign) and isinstance(step.value, Op) and step.value.op == "each"):
            continue
        sources = _sources(origins, step.value.args[0])
        is_watch = reads_events or any(map(_WATCH.fullmatch, sources))
        is_poll = any(map(_POLL.fullmatch, sources)) and any(
            "sleep" in runner.text and origins.shape(runner).loops for runner in (function, *symbols.users(function))
        )
        if not (is_watch or is_poll):
            continue
        shape = origins.shape(function)
        body = function.body[at : shape.loops.get(shape.loop_around(at) or 0, at)]
        calls = [call for call in body if isinstance(call, Call)]
        helpers = [helper for call in calls for helper in origins.functions(call.callee)]
        hooks = [called_name(call) for call in calls if _is_on_self(call, function)]
        overrides = [method for name in hooks for method in symbols.implementations(function.receiver, name)]
        acts = helpers or overrides or any(_WRITES.fullmatch(called_name(call)) for call in calls)
        texts = " ".join(part.text for part in (function, *helpers, *overrides))
        # A loop that can end may only wait for something, so it must show more of a controller.
        can_end = any(isinstance(inner, Return) or called_name(inner) == "stop" for inner in body)
        if acts and ("ADDED" in texts if can_end else is_poll or _DISPATCHES.search(texts)):
            root = Root(function, Framework.WATCH, take=at, polls=not is_watch)
            subclasses = dict.fromkeys(method.receiver for method in overrides if method.receiver != function.receiver)
            return [root._replace(subclass=subclass) for subclass in subclasses] or [root]
    return []


def _is_on_self(call: Call, function: Function) -> bool:
    return bool(function.receiver and function.params) and getattr(call.callee, "base", None) is function.params[0]


def _sources(origins: Origins, expr: Expr) -> list[str]:
    """The names of the library calls that a loop's items come from."""
    found = [origin for origin, _ in origins.of(expr.base if isinstance(expr, Index) else expr, {})]
    getters = [call for call in found if isinstance(call, Call) and called_name(call) == "get"]
    found += [origin for call in getters for origin, _ in origins.of(getattr(call.callee, "base", expr), {})]
    return list(map(called_name, found))


def go_watch_roots(symbols: Symbols, files: Files, paths: Collection[str]) -> list[Root]:
    likely = [path for path in paths if any(hint in files.read(path) for hint in _GO_HINTS)]
    folders = set(map(dirname, likely))
    beside = [path for path in files.paths if path.endswith(".go") and dirname(path) in folders]
    with_queue = {dirname(path) for path in beside if any(hint in files.read(path) for hint in _GO_QUEUE_IMPORTS)}
    origins, roots = Origins(symbols), list[Root]()
    for path in likely:
        if dirname(path) in with_queue:
            continue  # there, handlers only enqueue
        for function in with_closures(symbols.functions_mentioning(path, _GO_SIGNS)):
            given = (expr for field in client_go.INFORMER_HANDLERS for expr in stored(function, field))
            found = [Root(handler, Framework.WATCH) for expr in given for handler in origins.functions(expr)]
            if function.name in client_go.INFORMER_METHODS and function.receiver and not function.results:
                found.append(Root(function, Framework.WATCH))
            if "watch.Added" in function.text:
                takes = [at for at, step in enumerate(function.body) if called_name(step) == "ResultChan"]
                found += [Root(function, Framework.WATCH, take=_in_loop(function, at)) for at in takes[:1]]
            roots += [root for root in found if _writes(origins, root.function)]
    return roots


def _in_loop(function: Function, at: int) -> int:
    """Where `for event := range channel` takes its event; a `select` takes it at the call itself."""
    following = enumerate(function.body[at : at + 4], at)
    return next((index for index, step in following if isinstance(step, Assign) and isinstance(step.value, Op)), at)


def _writes(origins: Origins, handler: Function) -> bool:
    """Most informers only fill a cache."""
    reached = [handler]
    for function in reached:
        if _GO_WRITES.search(function.text):
            return True
        calls = (step for step in function.body if isinstance(step, Call) and len(reached) < _MAX_HELPERS)
        helpers = (helper for call in calls for helper in origins.functions(call.callee))
        reached += [helper for helper in helpers if helper not in reached and hints.gives_outcome(helper)]
    return False
