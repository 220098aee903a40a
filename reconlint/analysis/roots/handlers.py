"""Finds the functions that a Go file hands to wrangler or reconciler.io."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from reconlint.analysis.roots.model import Framework, Position, Root
from reconlint.analysis.roots.origins import Origins, called_name, with_closures
from reconlint.frameworks import reconciler_io, wrangler
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Compose, Const
from reconlint.ir.instructions import Call
from reconlint.ir.mentions import expressions_in
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols

_HINTS: Final = (b"OnChange(", b"OnRemove(", b"StatusHandler(", b"GeneratingHandler(", b'runtime/reconcilers"')
_REGISTERS: Final = re.compile(rb"On(?:Change|Remove)\(|StatusHandler\(|GeneratingHandler\(|Reconciler[\[{]")


def handler_roots(symbols: Symbols, files: Files, path: str) -> list[Root]:
    content = files.read(path)
    if not any(hint in content for hint in _HINTS):
        return []
    origins, found = Origins(symbols), list[Root]()
    for function in with_closures(symbols.functions_mentioning(path, _REGISTERS)):
        for at in range(len(function.body)):
            found += [*_wrangler(origins, Position(function, at)), *_reconciler_io(origins, Position(function, at))]
    return found


def _wrangler(origins: Origins, position: Position) -> Iterator[Root]:
    call = position.function.body[position.at]
    name = called_name(call)
    is_plain = name in (wrangler.ON_CHANGE, wrangler.ON_REMOVE)
    if not isinstance(call, Call) or len(call.args) < 3 or not (is_plain or wrangler.STATUS_REGISTRAR.fullmatch(name)):
        return
    deleting = True if name == wrangler.ON_REMOVE else None
    # A status registrar takes a context, a controller, a condition and a name first.
    for handler in (found for arg in call.args[-1 if is_plain else 4 :] for found in origins.functions(arg)):
        if len(handler.params) - bool(handler.receiver) == 2 and _returns_error(handler):
            yield Root(handler, Framework.WRANGLER, deleting, registration=position)


def _reconciler_io(origins: Origins, position: Position) -> Iterator[Root]:
    for literal in expressions_in(position.function.body[position.at]):
        if isinstance(literal, Compose) and literal.type and re.fullmatch(reconciler_io.PACKAGE, literal.type.package):
            for key, value in literal.entries:
                deleting = reconciler_io.ENTRIES.get(str(key.value)) if isinstance(key, Const) else None
                for handler in origins.functions(value) if deleting is not None else ():
                    if len(handler.params) - bool(handler.receiver) == 2:
                        yield Root(handler, Framework.RECONCILER_IO, deleting, registration=position)


def _returns_error(function: Function) -> bool:
    last = function.results[-1].type if len(function.results) > 1 else None
    return last is not None and last.name == "error"
