"""What the analysis may ask about a project's Go code."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import cache

from reconlint.ir.declarations import Class, Field, Function
from reconlint.ir.expressions import Global, Type
from reconlint.ir.source import Problem, Source
from reconlint.languages.go.lexical import without_comments
from reconlint.languages.go.outline import Declaration
from reconlint.languages.go.source import ANCHOR_SHIFT
from reconlint.project.files import Files
from reconlint.project.go_index import Entry, GoIndex
from reconlint.project.go_members import Members
from reconlint.project.go_reach import Reach


class GoSymbols:
    language = "go"

    def __init__(self, files: Files) -> None:
        self._index = GoIndex(files)
        self._members = Members(self._index)
        self._reach = Reach(self._index, self._members)
        self._unchecked: set[Entry] = set()
        self.functions = cache(self._functions)
        self.lookup = cache(self._lookup)
        self.declaration = cache(self._declaration)
        self.member = self._members.member
        self.implementations = self._members.implementations
        self.users = cache(self._users)
        self._writers = cache(self._find_writers)

    def source(self, path: str) -> Source | None:
        file = self._index.file(path)
        return None if path in self._index.files.unreadable else file.source

    def _functions(self, path: str) -> Sequence[Function]:
        file = self._index.file(path)
        return self._checked([Entry(file, declaration) for declaration in file.declarations])

    def code(self, path: str) -> Sequence[Function]:
        file = self._index.file(path)
        variables = [Entry(file, declaration) for declaration in file.declarations if declaration.kind == "var"]
        return [*self.functions(path), *(function for entry in variables for function in self._code(entry))]

    def code_at(self, path: str, key: str) -> Sequence[Function]:
        file = self._index.file(path)
        holder = file.declaration_at(int(key.split("\0")[1]) >> ANCHOR_SHIFT)
        return self._code(Entry(file, holder)) if holder and holder.kind != "type" else []

    def functions_mentioning(self, path: str, pattern: re.Pattern[bytes]) -> Sequence[Function]:
        """The file's functions and methods whose source matches. Syntax errors that bear on them are reported."""
        file = self._index.file(path)
        # A block comment can split a match, but most files have none beside their licence.
        code = without_comments(file.code) if file.code.find(b"/*", 1) > 0 else file.code
        first = pattern.search(code)
        if first is None:
            return ()
        found = [
            declaration
            for declaration in file.declarations
            if declaration.end > first.start() and _mentions(code, declaration, pattern)
        ]
        if any(declaration.kind == "func" for declaration in found):
            found += [declaration for declaration in file.declarations if declaration.kind in ("", "import")]
        return self._checked([Entry(file, declaration) for declaration in found])

    def imports(self, path: str) -> Collection[str]:
        return [imported.path for imported in self._index.file(path).imports]

    def imported_files(self, path: str) -> Collection[str]:
        return [file for package in self.imports(path) for file in self._index.modules.paths.get(package, ())]

    def needs(self, path: str) -> Collection[str]:
        """A package's first file stands for the package."""
        modules = self._index.modules
        own = modules.paths.get(modules.package_of(path), [path])
        imported = (modules.paths[package][0] for package in modules.imported_by(path))
        return {*(own if path == own[0] else own[:1]), *imported}

    def homes(self, name: Global) -> Collection[str]:
        return self._index.modules.paths.get(name.package, [])[:1]

    def layout(self) -> object:
        return [(package, paths[0].rpartition("/")[0]) for package, paths in self._index.modules.paths.items()]

    def declaring_files(self, name: Global) -> Collection[str]:
        return list(filter(None, [self._index.path_of(name)]))

    def _declaration(self, of: Type) -> Class | Type:
        named = self._index.named(of)
        return named if isinstance(named, Type) else named.declared

    def writers(self, of: Type, field: str) -> Sequence[Function]:
        declared = self.declaration(of)
        return () if isinstance(declared, Type) else self._writers(declared.type, field)

    def _find_writers(self, of: Type, field: str) -> Sequence[Function]:
        found = [function for entry in dict.fromkeys(self._reach.writers(of, field)) for function in self._code(entry)]
        return self._members.doubles.real_writers(found, self._index.path_of(of))

    def reaching(self, paths: Collection[str]) -> Collection[str]:
        return sorted(self._reach.reaching(paths))

    def problems(self) -> Sequence[Problem]:
        # Checked only now, since most of these have been parsed for their bodies in the meantime.
        while self._unchecked:
            self._index.check(self._unchecked.pop())
        recalled = (problem for problem in self._index.files.recalled if problem.region.path.endswith(".go"))
        return sorted(self._index.problems.union(recalled))

    def _checked(self, entries: list[Entry]) -> list[Function]:
        self._unchecked.update(entries)
        return [self._index.function(entry) for entry in entries if entry.declaration.kind == "func"]

    def _code(self, entry: Entry) -> Sequence[Function]:
        return [self._index.function(entry)] if entry.declaration.kind == "func" else self._index.initializers(entry)

    def _lookup(self, name: Global) -> Function | Class | Field | Global:
        entry = self._index.find(*name)
        if entry is None:
            return name
        if entry.declaration.kind == "func":
            return self._index.function(entry)
        if entry.declaration.kind == "type":
            found = self.declaration(Type(*name))
            return Global(found.package, found.name) if isinstance(found, Type) else found
        initializer = self._index.initializers(entry)[entry.declaration.names.index(name.name)]
        return Field(initializer.results[0].type, (initializer,))

    def _users(self, function: Function) -> Sequence[Function]:
        if function.outer:
            while function.outer:
                function = function.outer
            return [function]
        file = self._index.file(function.source.path)
        entries = [Entry(file, declared) for declared in file.declarations if function.name in declared.names]
        frontier = [entry for entry in entries if function in self._code(entry)]
        found: dict[Entry, None] = {}
        while frontier:
            mentioning = [entry for entry in self._reach.mentioning(frontier) if entry not in found]
            found.update(dict.fromkeys(mentioning))
            # Whoever uses a variable may call the functions in it.
            frontier = [entry for entry in mentioning if entry.declaration.kind != "func"]
        holders = [entry for entry in found if entry.declaration.kind in ("func", "var")]
        return [user for entry in holders for user in self._code(entry) if "func" in user.text]


def _mentions(code: bytes, declaration: Declaration, pattern: re.Pattern[bytes]) -> bool:
    """Whether it matches outside comments, given that block comments are gone."""
    match = pattern.search(code, declaration.start, declaration.end)
    if match is None:
        return False
    may_be_comment = b"//" in code[code.rfind(b"\n", 0, match.start()) + 1 : match.end()]
    return not may_be_comment or bool(pattern.search(without_comments(code[declaration.start : declaration.end])))
