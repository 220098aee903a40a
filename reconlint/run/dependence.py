"""Whether a root rests on a constant, variable or type that a selected file declares."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from reconlint.ir.declarations import Field, Function, path_in
from reconlint.ir.expressions import Attr, Closure, Compose, Expr, Global, Var
from reconlint.ir.mentions import expressions_in, with_parts
from reconlint.project.symbols import Symbols


class _Mentions(NamedTuple):
    is_selected: bool  # it names something other than a function that a selected file declares
    code: list[Function]  # the functions and initializers that it names


class Dependence:
    def __init__(self, symbols: Symbols, selected: Collection[str], reaching: Collection[str]) -> None:
        """Only the files in `reaching` can lead to the selected ones."""
        self._symbols = symbols
        self._selected = selected
        self._reaching = reaching
        self._mentions: dict[Function, _Mentions] = {}
        self.on_values = cache(self._on_values)

    def _on_values(self, keys: frozenset[str]) -> bool:
        """Whether these functions name one, directly or through other declarations."""
        near = (key for key in sorted(keys) if path_in(key) in self._reaching)
        pending = [function for key in near for function in self._symbols.code_at(path_in(key), key)]
        seen = set(pending)
        for function in pending:
            if function.source.path not in self._reaching:
                continue
            if function not in self._mentions:
                self._mentions[function] = self._read(function)
            is_selected, code = self._mentions[function]
            if is_selected:
                return True
            pending += [other for other in code if other not in seen]
            seen.update(code)
        return False

    def _read(self, function: Function) -> _Mentions:
        paths: set[str] = set()
        code: list[Function] = []
        for expr in _expressions(function):
            found: object = expr.function if isinstance(expr, Closure) else None
            if isinstance(expr, Compose) and expr.type and expr.type.package:
                paths.update(self._symbols.declaring_files(Global(expr.type.package, expr.type.name)))
            elif isinstance(expr, Global) and expr.package:
                found = self._symbols.lookup(expr)
                own_file = {found.source.path} if isinstance(found, Function) else set()
                paths.update(set(self._symbols.declaring_files(expr)) - own_file)
            while isinstance(found, Attr):
                found = self._symbols.lookup(found.base) if isinstance(found.base, Global) else found.base
            if isinstance(expr, Attr) and isinstance(expr.base, Var) and expr.base.type and expr.base.type.package:
                found = self._symbols.member(expr.base.type, expr.name)
                if isinstance(found, Field) and found.type and found.type.name == "func":
                    paths.update(writer.source.path for writer in self._symbols.writers(expr.base.type, expr.name))
            if isinstance(found, Field):
                paths.update(initializer.source.path for initializer in found.initializers)
                code += found.initializers
            elif isinstance(found, Function):
                code.append(found)
        return _Mentions(any(path in self._selected for path in paths), code)


def _expressions(function: Function) -> Iterator[Expr]:
    yield from with_parts(*function.defaults.values())
    for decorator in function.decorators:
        yield from with_parts(decorator.callee, *decorator.args, *decorator.keywords.values())
    for step in function.body:
        yield from expressions_in(step)
