"""Finds the declarations of a project's Go packages, one package at a time."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from reconlint.ir.expressions import Global, Type
from reconlint.ir.source import Problem
from reconlint.languages.go.file import GoFile
from reconlint.languages.go.imports import package_name
from reconlint.languages.go.outline import Declaration
from reconlint.project.files import Files
from reconlint.project.go_modules import Modules

# These load tree-sitter, so they are imported at run time only when something has to be parsed.
if TYPE_CHECKING:
    from reconlint.languages.go.functions import GoFunction, Initializer
    from reconlint.languages.go.named_types import NamedType

_OTHER_SYSTEM = re.compile(r"_(?:windows|darwin|\w*bsd|solaris|plan9|js|wasm|aix|other|unsupported)\.go$")
_OTHER_BUILD = re.compile(rb"^//go:build (?:ignore|tools|windows|darwin|!linux)\b", re.MULTILINE)


class Entry(NamedTuple):
    file: GoFile
    declaration: Declaration


class GoIndex:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.problems: set[Problem] = set()
        self._files: dict[str, GoFile] = {}
        self._tables: dict[str, dict[tuple[str, str], Entry]] = {}
        self._package_names: dict[str, str] = {}
        self._functions: dict[Declaration, GoFunction] = {}
        self._initializers: dict[Declaration, list[Initializer]] = {}
        self._types: dict[Declaration, NamedType] = {}

    @cached_property
    def modules(self) -> Modules:
        return Modules(self.files)

    @cached_property
    def _function_class(self) -> type[GoFunction]:
        from reconlint.languages.go.functions import GoFunction

        return GoFunction

    def file(self, path: str) -> GoFile:
        if path not in self._files:
            self._files[path] = GoFile(path, self.files.read(path), self.modules.package_of(path), self)
            if path in self.files.unreadable:
                self.report(self.files.unreadable[path])
        return self._files[path]

    def find(self, package: str, name: str, receiver: str = "") -> Entry | None:
        return self.members_of(package).get((receiver, name))

    def path_of(self, name: Global | Type) -> str:
        """The file that declares it; "" if the project does not."""
        entry = self.find(name.package, name.name)
        return entry.file.path if entry else ""

    def members_of(self, package: str) -> dict[tuple[str, str], Entry]:
        table = self._tables.get(package)
        if table is None:
            table = self._tables[package] = {}
            for path in self._by_preference(package):
                file = self.file(path)
                for declaration in file.declarations:
                    for declared in declaration.names:
                        table.setdefault((declaration.receiver, declared), Entry(file, declaration))
        return table

    def function(self, entry: Entry) -> GoFunction:
        if entry.declaration not in self._functions:
            self._functions[entry.declaration] = self._function_class(*entry)
        return self._functions[entry.declaration]

    def initializers(self, entry: Entry) -> list[Initializer]:
        """One for each name that a `var` or `const` line declares."""
        if entry.declaration not in self._initializers:
            from reconlint.languages.go.functions import Initializer

            positions = range(len(entry.declaration.names))
            self._initializers[entry.declaration] = [Initializer(*entry, position) for position in positions]
        return self._initializers[entry.declaration]

    def check(self, entry: Entry) -> None:
        """Reports a syntax error in the declaration."""
        from reconlint.languages.go.functions import parse_declaration

        if entry.declaration.kind == "func":
            self.function(entry).check()
        else:
            with entry.file.reading(entry.declaration):
                parse_declaration(*entry)

    def named(self, of: Type) -> NamedType | Type:
        """Follows aliases to a type of the project, or else to a Type that is not."""
        seen = set()
        while (entry := self.find(of.package, of.name)) and entry.declaration.kind == "type" and entry not in seen:
            seen.add(entry)
            if entry.declaration not in self._types:
                from reconlint.languages.go.named_types import NamedType

                self._types[entry.declaration] = NamedType(*entry)
            found = self._types[entry.declaration]
            if found.alias_of is None:
                return found
            of = found.alias_of._replace(pointer=True) if of.pointer else found.alias_of
        return of

    def before_parse(self, path: str) -> None:
        self.files.before_parse(path)

    def report(self, problem: Problem) -> None:
        self.problems.add(problem)

    def resolve(self, imported: str, importer: str) -> str:
        return self.modules.resolve(imported, importer)

    def package_name(self, package: str) -> str:
        if package not in self._package_names:
            names = (package_name(self.files.read(path)) for path in self.modules.paths.get(package, ()))
            # A generator kept beside a library is `package main`, and cannot be what is imported.
            self._package_names[package] = next((name for name in names if name not in ("", "main")), "")
        return self._package_names[package]

    def kind(self, name: Global) -> str:
        entry = self.find(*name)
        return entry.declaration.kind if entry else ""

    def underlying(self, of: Type) -> Type:
        seen = set()
        while not isinstance(found := self.named(of), Type):
            if found in seen:
                return of
            seen.add(found)
            of = found.underlying
        return found

    def constraints(self, of: Type) -> tuple[Type, ...]:
        found = self.named(of)
        return () if isinstance(found, Type) else found.constraints

    def _by_preference(self, package: str) -> list[str]:
        """Where build tags let two files declare one name, the one for an ordinary Linux build wins."""

        def is_unusual(path: str) -> bool:
            code = self.files.read(path)
            return bool(_OTHER_SYSTEM.search(path) or (b"//go:build" in code[:4096] and _OTHER_BUILD.search(code)))

        return sorted(self.modules.paths.get(package, ()), key=is_unusual)
