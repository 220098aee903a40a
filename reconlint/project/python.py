"""Resolves the names of a project's Python code, parsing as few files as it can."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from reconlint.ir.declarations import Class, Field, Foreign, Function
from reconlint.ir.expressions import Attr, Expr, Global, Type
from reconlint.ir.source import Problem, Source
from reconlint.languages.python.scopes import join
from reconlint.project.doubles import Doubles
from reconlint.project.files import Files
from reconlint.project.python_imports import ModuleIndex
from reconlint.project.python_usage import Usage

if TYPE_CHECKING:
    from reconlint.languages.python.classes import PythonClass
    from reconlint.languages.python.module import Module
    from reconlint.project.python_names import Names

_METHOD = re.compile(rb"def(?<=[ \t]def)[ \t]+([^\s(\[]+)")


class PythonSymbols:
    language = "python"

    def __init__(self, files: Files) -> None:
        self._files = files
        self._doubles = Doubles(files, self.member)
        self._modules: dict[str, Module] = {}
        self.lookup = cache(self._lookup)
        self.implementations = cache(self._implementations)
        self.users = cache(self._users)
        self._functions_by_key = cache(lambda path: {function.key: function for function in self.functions(path)})

    def source(self, path: str) -> Source | None:
        source = self._names.module(path).source
        return None if path in self._files.unreadable else source

    def functions(self, path: str) -> Sequence[Function]:
        return self._names.module(path).functions

    def code(self, path: str) -> Sequence[Function]:
        return self.functions(path)

    def code_at(self, path: str, key: str) -> Sequence[Function]:
        # A lambda's key continues the three parts of its function's. The top level holds the initializers.
        holder = self._functions_by_key(path).get("\0".join(key.split("\0")[:3]))
        return [holder] if holder else self.functions(path)[-1:]

    def functions_mentioning(self, path: str, pattern: re.Pattern[bytes]) -> Sequence[Function]:
        """The functions whose text or decorators match. A file that does not match is not parsed."""
        if not pattern.search(self._files.read(path)):
            return ()
        return [
            function
            for function in self.functions(path)
            if any(pattern.search(text.encode()) for text in _texts(function))
        ]

    def imports(self, path: str) -> Collection[str]:
        return self._index.imports(path)

    def imported_files(self, path: str) -> Collection[str]:
        return self._index.paths_of(self.imports(path))

    def needs(self, path: str) -> Collection[str]:
        return {file for name in self._index.imported_names(path) for file in self._index.files_behind(name)}

    def homes(self, name: Global) -> Collection[str]:
        return set(self._index.files_behind(join(name))) if name.package else ()

    def layout(self) -> object:
        return self._index.paths

    def declaring_files(self, name: Global) -> Collection[str]:
        return self._index.paths_of(self._names.modules_passed(name)) if self._is_own(name.package) else ()

    def _lookup(self, name: Global) -> Function | Class | Field | Global | Attr:
        return self._names.lookup(name) if self._is_own(name.package) else name

    def declaration(self, of: Type) -> Class | Type:
        found = self._class(of)
        return found if isinstance(found, Type) else found.declaration

    def member(self, of: Type, name: str) -> Function | Field | Foreign | None:
        found = self._class(of)
        return Foreign((found,)) if isinstance(found, Type) else self._names.member(found, name)

    def _implementations(self, of: Type | None, name: str) -> Sequence[Function]:
        base = self._class(of) if of else None
        if isinstance(base, Type) and not base.package:
            return []
        paths, base_path = self._defining.get(name.encode(), []), ""
        if base and not isinstance(base, Type):
            base_path = base.module.source.path
            if base.declaration.form != "interface":  # only a Protocol can be implemented without an import
                paths = sorted(self._usage.importing(base_path).intersection(paths))
        methods = [
            method
            for path in paths
            for candidate in self._names.module(path).classes.values()
            if isinstance(method := candidate.members.get(name), Function)
            and candidate.declaration.form != "interface"
            and (not base or self._names.extends(candidate, base))
        ]
        return self._doubles.real_methods(methods, base_path)

    def writers(self, of: Type, field: str) -> Sequence[Function]:
        found = self._class(of)
        classes = () if isinstance(found, Type) else self._names.lineage(found).classes
        return [writer for owner in classes if field in owner.attributes for writer in owner.attributes[field].writers]

    def _users(self, function: Function) -> Sequence[Function]:
        return [user for user in self._using(function) if user is not function]

    def reaching(self, paths: Collection[str]) -> Collection[str]:
        return self._usage.reaching(paths)

    def problems(self) -> Sequence[Problem]:
        found = [problem for module in self._modules.values() for problem in module.source.problems]
        others = (*self._files.unreadable.values(), *self._files.recalled)
        found += [problem for problem in others if problem.region.path.endswith(".py")]
        return sorted(set(found))

    @cached_property
    def _index(self) -> ModuleIndex:
        return ModuleIndex(self._files)

    @cached_property
    def _usage(self) -> Usage:
        return Usage(self._files, self._index)

    @cached_property
    def _names(self) -> Names:
        # This brings in libcst, which takes longer to import than a small Go project takes to check.
        from reconlint.project.python_names import Names

        return Names(self._files, self._index, self._modules)

    def _is_own(self, package: str) -> bool:
        return self._index.is_module(package.partition(".")[0])

    def _class(self, of: Type) -> PythonClass | Type:
        return self._names.type(of) if self._is_own(of.package) else of

    @cached_property
    def _defining(self) -> dict[bytes, list[str]]:
        """The files that seem to define a method, by its name."""
        found: dict[bytes, list[str]] = {}
        for path in self._index.paths:
            for name in set(_METHOD.findall(self._files.read(path))):
                found.setdefault(name, []).append(path)
        return found

    def _using(self, function: Function) -> Iterator[Function]:
        path, name = function.source.path, function.name
        if function.receiver and name in ("__init__", "__new__", "__post_init__"):
            name, paths = function.receiver.name, self._usage.importing(path)
        elif function.receiver:
            paths = set(self._index.paths)
        else:
            paths = {path} if function.outer else self._usage.importing(path)
        if not name.isidentifier():
            return
        names = self._usage.names_for(name, paths) | {function.name}
        pattern = re.compile(r"(?<!\w)(?:{})(?!\w)".format("|".join(sorted(names))))
        # Other definitions of the same name are no reason to parse a file.
        use = re.compile(rb"(?<!def )" + pattern.pattern.encode())
        words = [word.encode() for word in names]
        for other in sorted(paths):
            content = self._files.read(other)
            if any(word in content for word in words) and use.search(content):
                for user in self.functions(other):
                    if len(pattern.findall(user.text)) > (user.name in names):
                        yield user


def _texts(function: Function) -> Iterator[str]:
    """The function's text, then the names in its decorators with their aliases resolved."""
    yield function.text
    for decorator in function.decorators:
        parts: tuple[Expr, ...] = (decorator.callee, *decorator.args, *decorator.keywords.values())
        yield from (join(part) for part in parts if isinstance(part, Global))
