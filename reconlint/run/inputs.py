"""Stand-ins for Files and Symbols that note what the engine asks. A result is a function of the answers."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from reconlint.analysis.roots import Root
from reconlint.ir.declarations import Class, Decorator, Field, Foreign, Function, Signature
from reconlint.ir.expressions import Attr, Expr, Global, Type
from reconlint.ir.source import Problem, Source
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols

Question: TypeAlias = tuple[Any, ...]  # its kind, then its arguments

_SPELLING = ("op", "base", "name", "key", "value", "args", "entries", "function", "owner")  # of expressions


class Inputs(NamedTuple):
    read: set[str]  # files, there or not, whose bytes were read
    code: set[str]  # files whose code was handed out. It means what it does only together with all that it imports
    names: set[tuple[str, str]]  # what was looked up, found or not
    searches: dict[Question, list[str]]  # the project-wide questions, with their answers

    def add(self, other: Inputs) -> None:
        self.read.update(other.read)
        self.code.update(other.code)
        self.names.update(other.names)
        self.searches.update(other.searches)


class WatchedFiles(Files):
    def __init__(self, base: Files, inputs: Inputs) -> None:
        super().__init__(base.root)
        self.unreadable = base.unreadable
        self._derived = base._derived
        self._base = base
        self._inputs = inputs

    def before_parse(self, path: str) -> None:
        self._base.before_parse(path)

    def _list(self) -> list[str]:
        self._inputs.searches["listing",] = [self._base.listing_digest]
        return self._base._listing

    def _select(self) -> list[str]:
        _ = self._listing
        return self._base.paths

    def _load(self, path: str) -> bytes:
        self._inputs.read.add(path)
        return self._base.read(path)


class WatchedSymbols:
    def __init__(self, base: Symbols, inputs: Inputs) -> None:
        self.language = base.language
        self._base = base
        self._inputs = inputs

    def source(self, path: str) -> Source | None:
        return self._in(path).source(path)

    def functions(self, path: str) -> Sequence[Function]:
        return self._in(path).functions(path)

    def code(self, path: str) -> Sequence[Function]:
        return self._in(path).code(path)

    def code_at(self, path: str, key: str) -> Sequence[Function]:
        return self._in(path).code_at(path, key)

    def functions_mentioning(self, path: str, pattern: re.Pattern[bytes]) -> Sequence[Function]:
        return self._in(path).functions_mentioning(path, pattern)

    def imports(self, path: str) -> Collection[str]:
        return self._in(path).imports(path)

    def imported_files(self, path: str) -> Collection[str]:
        return self._in(path).imported_files(path)

    def needs(self, path: str) -> Collection[str]:
        return self._in(path).needs(path)

    def homes(self, name: Global) -> Collection[str]:
        return self._about(name).homes(name)

    def layout(self) -> object:
        return self._base.layout()

    def declaring_files(self, name: Global) -> Collection[str]:
        return self._about(name).declaring_files(name)

    def lookup(self, name: Global) -> Function | Class | Field | Global | Attr:
        return self._about(name).lookup(name)

    def declaration(self, of: Type) -> Class | Type:
        return self._about(of).declaration(of)

    def member(self, of: Type, name: str) -> Function | Field | Signature | Foreign | None:
        for part in of.args:  # a constraint may embed interfaces
            self._about(part)
        return self._about(of).member(of, name)

    def implementations(self, of: Type | None, name: str) -> Sequence[Function]:
        return self._found(("implementations", of, name), self._base.implementations(of, name))

    def writers(self, of: Type, field: str) -> Sequence[Function]:
        return self._found(("writers", of, field), self._base.writers(of, field))

    def users(self, function: Function) -> Sequence[Function]:
        path = function.source.path
        users = self._in(path).users(function)
        return self._found(("users", path, function.key), users) if function.name else users

    def reaching(self, paths: Collection[str]) -> Collection[str]:
        found = self._inputs.searches["reaching", *paths] = sorted(self._base.reaching(paths))
        return found

    def problems(self) -> Sequence[Problem]:
        return self._base.problems()  # no result is kept while there is one

    def _in(self, path: str) -> Symbols:
        self._inputs.code.add(path)
        return self._base

    def _about(self, name: Global | Type) -> Symbols:
        self._inputs.names.add((name.package, name.name if self.language == "python" else ""))
        return self._base

    def _found(self, question: Question, functions: Sequence[Function]) -> Sequence[Function]:
        if question not in self._inputs.searches:
            self._inputs.searches[question] = [function.key for function in functions]
            self._inputs.code.update(function.source.path for function in functions)
        return functions


def ask_again(question: Question, files: Files, symbols: Symbols) -> list[str] | None:
    kind, *arguments = question
    if kind == "listing":
        return [files.listing_digest]
    if kind == "reaching":
        return sorted(symbols.reaching(arguments))
    if kind == "users":
        path, key = arguments
        arguments = [function for function in symbols.code_at(path, key) if function.key == key]
    return [function.key for function in getattr(symbols, kind)(*arguments)] if arguments else None


def root_key(root: Root) -> str:
    return repr([atom.key if isinstance(atom, Function) else atom for atom in _atoms(root)])


def root_files(root: Root) -> set[str]:
    """Those of its function, and of the code that registers or calls it."""
    return {atom.source.path for atom in _atoms(root) if isinstance(atom, Function)}


def _atoms(part: object) -> Iterator[object]:
    """Functions, and values that print the same in every process. Anchors depend on what was lowered before."""
    inner: Iterable[object]
    if isinstance(part, Decorator):
        inner = part.callee, part.args, *part.keywords.items()
    elif isinstance(part, tuple):
        inner = part
    elif isinstance(part, Expr):
        inner = [getattr(part, name) for name in _SPELLING if hasattr(part, name)]
    else:
        inner = ()
        yield part
    for each in inner:
        yield from _atoms(each)
