"""Finds the declarations of a project's Go packages, one package at a time."""

from __future__ import annotations

import re
from functools import cache, cached_property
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
        self.file = cache(self._file)
        self.members_of = cache(self._members_of)
        self.package_name = cache(self._package_name)
        self.function = cache(_function)
        self.initializers = cache(_initializers)
        self._named_type = cache(_named_type)

    @cached_property
    def modules(self) -> Modules:
        return Modules(self.files)

    def _file(self, path: str) -> GoFile:
        file = GoFile(path, self.files.read(path), self.modules.package_of(path), self)
        if path in self.files.unreadable:
            self.report(self.files.unreadable[path])
        return file

    def find(self, package: str, name: str, receiver: str = "") -> Entry | None:
        return self.members_of(package).get((receiver, name))

    def path_of(self, name: Global | Type) -> str:
        """The file that declares it; "" if the project does not."""
        entry = self.find(name.package, name.name)
        return entry.file.path if entry else ""

    def _members_of(self, package: str) -> dict[tuple[str, str], Entry]:
        table: dict[tuple[str, str], Entry] = {}
        for file in map(self.file, sorted(self.modules.paths.get(package, ()), key=self._is_for_unusual_build)):
            for declaration in file.declarations:
                for name in declaration.names:
                    table.setdefault((declaration.receiver, name), Entry(file, declaration))
        return table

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
            found = self._named_type(entry)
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

    def _package_name(self, package: str) -> str:
        for path in self.modules.paths.get(package, ()):
            # A generator kept beside a library is `package main`, and cannot be what is imported.
            if (name := package_name(self.files.read(path))) not in ("", "main"):
                return name
        return ""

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

    def _is_for_unusual_build(self, path: str) -> bool:
        """Where build tags let two files declare one name, the one for an ordinary Linux build wins."""
        code = self.files.read(path)
        return bool(_OTHER_SYSTEM.search(path) or (b"//go:build" in code[:4096] and _OTHER_BUILD.search(code)))


def _function(entry: Entry) -> GoFunction:
    from reconlint.languages.go.functions import GoFunction

    return GoFunction(*entry)


def _initializers(entry: Entry) -> list[Initializer]:
    """One for each name that a `var` or `const` line declares."""
    from reconlint.languages.go.functions import Initializer

    return [Initializer(*entry, position) for position in range(len(entry.declaration.names))]


def _named_type(entry: Entry) -> NamedType:
    from reconlint.languages.go.named_types import NamedType

    return NamedType(*entry)
