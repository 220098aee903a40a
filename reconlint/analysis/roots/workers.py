"""Finds Go's queue workers by what they do: take an item off a queue, and hand it to a step that does the work."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from posixpath import dirname
from typing import Final

from reconlint.analysis.binding import hints
from reconlint.analysis.roots.model import Framework, Position, Root
from reconlint.analysis.roots.origins import Origins, called_name, with_closures
from reconlint.analysis.values import is_api_type
from reconlint.frameworks import client_go
from reconlint.frameworks.objects import LOG_METHODS
from reconlint.frameworks.words import ASKS, words
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Closure, Var
from reconlint.ir.instructions import Assign, Call
from reconlint.ir.mentions import expressions_in, with_parts
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols

_TAKES: Final = re.compile(rb"\.(?:Get\(\s*\)|Pop\()")
_SETTLES: Final = re.compile(r"\.(?:Forget|Done|AddRateLimited)\(\s*\w")
_MAX_CALLERS: Final = 5


def worker_roots(
    symbols: Symbols, files: Files, paths: Collection[str], is_handler: Callable[[Function], bool]
) -> list[Root]:
    """The steps that these files declare. Their worker lies beside them, or in a package that they import."""
    search, folders, wanted = _Search(symbols, is_handler), set(map(dirname, paths)), set(paths)
    likely = [path for path in files.paths if path.endswith(".go") and _may_hold_worker(files, path)]
    if not folders.issuperset(map(dirname, likely)):
        imported = {file for path in paths for file in symbols.imported_files(path)}
        likely = [path for path in likely if dirname(path) in folders or path in imported]
    workers = (worker for path in likely for worker in with_closures(symbols.functions_mentioning(path, _TAKES)))
    return [root for worker in workers for root in search.taken_in(worker) if root.function.source.path in wanted]


def _may_hold_worker(files: Files, path: str) -> bool:
    content = files.read(path)
    takes_item = (b".Get()" in content and b".Done(" in content) or (b".Pop(" in content and b"/cache" in content)
    return takes_item and b"k8s.io/" in content and not files.is_generated(path)


class _Search:
    def __init__(self, symbols: Symbols, is_handler: Callable[[Function], bool]) -> None:
        self._origins = Origins(symbols)
        self._is_handler = is_handler

    def taken_in(self, worker: Function) -> Iterator[Root]:
        for at, call in enumerate(worker.body):
            if not isinstance(call, Call):
                continue
            if called_name(call) == "Get" and not call.args and len(call.results) == 2 and _SETTLES.search(worker.text):
                if _reads_object(worker):
                    yield Root(worker, Framework.WORKQUEUE, take=at)
                else:
                    steps = list(self._steps(worker, {call.results[0]}, ()))
                    yield from [step for step in steps if step.function.results] or steps  # the others only prepare
            elif called_name(call) == "Pop" and len(call.args) == 1:  # a FIFO runs its argument on the next item
                given = [arg for step in worker.body[at - 1 : at + 1] if isinstance(step, Call) for arg in step.args]
                for process in (found for arg in given for found in self._origins.functions(arg)):
                    yield from self._steps(process, set(process.params[bool(process.receiver) :][:1]), ())

    def _steps(self, function: Function, item: set[Var], callers: tuple[Position, ...]) -> Iterator[Root]:
        """`item` holds the item, and grows by the variables that are made from it."""
        for at, step in enumerate(function.body if len(callers) < _MAX_CALLERS else ()):
            is_from_item = not item.isdisjoint(expressions_in(step))
            if isinstance(step, Assign) and isinstance(step.target, Var) and is_from_item:
                item.add(step.target)
            elif isinstance(step, Call):
                found = list(self._called(step, item, (Position(function, at), *callers)))
                yield from found
                if is_from_item and not found:
                    item.update(step.results[:-1] or step.results)

    def _called(self, call: Call, item: set[Var], callers: tuple[Position, ...]) -> Iterator[Root]:
        given = [index for index, arg in enumerate(call.args) if not item.isdisjoint(with_parts(arg))]
        name = called_name(call)
        is_idle = name in LOG_METHODS or name in client_go.SETTLES or client_go.REQUEUES.fullmatch(name)
        if is_idle or call.mode == "defer" or not (given or isinstance(call.callee, Closure | Var)):
            return
        for callee in self._origins.functions(call.callee):
            indexes = tuple([index + bool(callee.receiver) for index in given])
            params = {param for index, param in enumerate(callee.params) if index in indexes}
            if any(param.type and param.type.name == "error" for param in callee.params):
                continue  # it decides about the retry
            if given and self._is_handler(callee):
                yield Root(callee, Framework.WORKQUEUE, callers=callers, items=indexes)
                continue
            is_nested = callee.outer is not None and callee.outer in (callers[0].function, callers[0].function.outer)
            if not (given or is_nested):
                continue
            inner = list(self._steps(callee, item | params, callers)) if not _reads_object(callee) else []
            is_plumbing = is_nested or _SETTLES.search(callee.text) or not _does_work(callee)
            if inner and (is_plumbing or any(self._is_handler(root.function) for root in inner)):
                yield from inner
            elif params and _does_work(callee) and (_reads_object(callee) or not is_nested):
                yield Root(callee, Framework.WORKQUEUE, callers=callers, items=indexes)


def _reads_object(function: Function) -> bool:
    calls = (step for step in function.body if isinstance(step, Call) and step.args and step.results)
    return any(called_name(call) in ("Get", client_go.INDEXER_READ) for call in calls)


def _does_work(function: Function) -> bool:
    """A function that only parses the key or fetches the object is no step."""
    first = function.results[0].type if function.results else None
    if first and (first.name in client_go.KEY_TYPES or is_api_type(first)):
        return False
    if first and first.pointer and len(function.results) > 1 and "Result" not in first.name:
        return False
    is_query = not ASKS.isdisjoint(words(function.name)[:1])
    return not is_query and (hints.acts(function) or hints.decides(function) or _reads_object(function))
