"""One Go file: its outline, and what the names outside its functions stand for."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Protocol

from reconlint.ir.expressions import Global, Type
from reconlint.ir.source import Anchor, Problem
from reconlint.languages.go.imports import Import, likely_exporter, likely_names, read_imports
from reconlint.languages.go.lexical import decode, is_exported
from reconlint.languages.go.outline import Declaration, outline
from reconlint.languages.go.source import GoSource, anchor_at

NUMBERS = frozenset(
    {f"{sign}int{size}" for sign in ("", "u") for size in ("", 8, 16, 32, 64)}
    | {"byte", "rune", "uintptr", "float32", "float64", "complex64", "complex128"}
)
BUILT_IN_TYPES = NUMBERS | {"any", "bool", "comparable", "error", "string"}
_PREDECLARED = (
    BUILT_IN_TYPES
    | {"append", "cap", "clear", "close", "complex", "copy", "delete", "imag", "len", "make", "max", "min", "new"}
    | {"panic", "print", "println", "real", "recover", "nil", "true", "false", "iota"}
)


class Unreadable(Exception):
    """A declaration cannot be lowered."""

    def __init__(self, anchor: Anchor, cause: str) -> None:
        self.anchor = anchor
        self.cause = cause


class Project(Protocol):
    """What Go's syntax leaves open, and only other files can settle."""

    def before_parse(self, path: str) -> None: ...

    def report(self, problem: Problem) -> None: ...

    def resolve(self, imported: str, importer: str) -> str:
        """The package that an import path means in the file `importer`."""

    def package_name(self, package: str) -> str:
        """The name in its package clause; "" if it is not in the project."""

    def members_of(self, package: str) -> Container[tuple[str, str]]:
        """The receiver and the name of all that it declares. Only a method has a receiver."""

    def kind(self, name: Global) -> str:
        """The keyword that declares it; "" if the project does not."""

    def underlying(self, of: Type) -> Type:
        """The type literal behind a named type, as far as the project shows it."""

    def constraints(self, of: Type) -> tuple[Type, ...]:
        """Those of a generic type's parameters."""


class GoFile:
    def __init__(self, path: str, code: bytes, package: str, project: Project) -> None:
        self.path = path
        self.code = code
        self.package = package
        self.project = project
        self.source = GoSource(path, code)
        self.types: dict[bytes, Type] = {}  # by how they are written, where no local type is in scope
        self._globals: dict[bytes, Global] = {}
        self._qualifiers: dict[bytes, str] = {}

    @cached_property
    def declarations(self) -> list[Declaration]:
        return outline(self.code)

    @cached_property
    def imports(self) -> list[Import]:
        return [Import(alias, self.project.resolve(path, self.path)) for alias, path in read_imports(self.code)]

    def declaration_at(self, offset: int) -> Declaration | None:
        position = bisect_right(self.declarations, offset, key=lambda declaration: declaration.start)
        return self.declarations[position - 1] if position and offset < self.declarations[position - 1].end else None

    @contextmanager
    def reading(self, declaration: Declaration) -> Iterator[None]:
        """If the block finds the declaration unreadable, reports that and carries on after the block."""
        try:
            yield
        except Unreadable as error:
            self.project.report(Problem(self.source.region(error.anchor), error.cause))
        except RecursionError:
            region = self.source.region(anchor_at(declaration.start, declaration.end))
            self.project.report(Problem(region, "the code is nested too deeply"))

    def declares(self, name: str) -> bool:
        """Whether its package does, at the top level."""
        return ("", name) in self._package_members

    def global_name(self, word: bytes) -> Global:
        """What an unqualified name that is not local stands for."""
        found = self._globals.get(word)
        if found is None:
            name = decode(word)
            found = self._globals[word] = Global(self._package_of(name), name)
        return found

    def qualifier(self, word: bytes) -> str:
        """The package that `word.X` refers to, or "" if the word is not an import."""
        found = self._qualifiers.get(word)
        if found is None:
            name = decode(word)
            certain, guessed = self._import_names
            found = certain.get(name, "")
            if not found and name in guessed and not self.declares(name):
                found = guessed[name]
            self._qualifiers[word] = found
        return found

    @cached_property
    def _import_names(self) -> tuple[dict[str, str], dict[str, str]]:
        certain: dict[str, str] = {}
        guesses: list[tuple[int, str, str]] = []
        for alias, package in self.imports:
            if name := alias or self.project.package_name(package):
                certain[name] = package
            else:
                guesses += [(rank, name, package) for rank, name in enumerate(likely_names(package))]
        return certain, {name: package for _, name, package in sorted(guesses, reverse=True)}

    @cached_property
    def _package_members(self) -> Container[tuple[str, str]]:
        return self.project.members_of(self.package)

    @cached_property
    def _dot_imports(self) -> list[str]:
        return [package for alias, package in self.imports if alias == "."]

    def _package_of(self, name: str) -> str:
        project = self.project
        if name in _PREDECLARED:
            return self.package if self.declares(name) else ""
        dotted = self._dot_imports if is_exported(name) else ()
        if not dotted:
            return self.package
        for package in (self.package, *dotted):
            if project.kind(Global(package, name)):
                return package
        libraries = [package for package in dotted if not project.package_name(package)]
        return likely_exporter(name, libraries) if libraries else self.package
