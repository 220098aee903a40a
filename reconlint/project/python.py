"""Resolves the names of a project's Python code, parsing as few files as it can."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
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
    from reconlint.languages.python.functions import PythonFunction
    from reconlint.languages.python.module import Module
    from reconlint.project.python_names import Names

_METHOD = re.compile(rb"def(?<=[ \t]def)[ \t]+([^\s(\[]+)")


class PythonSymbols:
    language = "python"

    def __init__(self, files: Files) -> None:
        self._files = files
        self._doubles = Doubles(files, self.member)
        self._modules: dict[str, Module] = {}
        self._looked_up: dict[Global, Function | Class | Field | Global | Attr] = {}
        self._implementations: dict[tuple[Type | None, str], list[Function]] = {}
        self._users: dict[Function, list[Function]] = {}

    def source(self, path: str) -> Source | None:
        source = self._module(path).source
        return None if path in self._files.unreadable else source

    def functions(self, path: str) -> Sequence[Function]:
        return self._functions(path)

    def code(self, path: str) -> Sequence[Function]:
        return self._functions(path)

    def code_at(self, path: str, key: str) -> Sequence[Function]:
        functions = self._functions(path)
        return [function for function in functions if f"{key}\0".startswith(f"{function.key}\0")] or functions[-1:]

    def functions_mentioning(self, path: str, pattern: re.Pattern[bytes]) -> Sequence[Function]:
        """The functions whose text or decorators match. A file that does not match is not parsed."""
        if not pattern.search(self._files.read(path)):
            return ()
        return [
            function
            for function in self._functions(path)
            if any(pattern.search(text.encode()) for text in _texts(function))
        ]

    def imports(self, path: str) -> Collection[str]:
        return self._index.imports(path)

    def module_paths(self, name: str) -> Sequence[str]:
        """The project's file behind an entry of `imports`; none for a library."""
        path = self._index.path_of(name)
        return (path,) if path else ()

    def imported_files(self, path: str) -> Collection[str]:
        return [file for name in self.imports(path) for file in self.module_paths(name)]

    def needs(self, path: str) -> Collection[str]:
        return {file for name in self._index.imported_names(path) for file in self._index.files_behind(name)}

    def homes(self, name: Global) -> Collection[str]:
        return set(self._index.files_behind(join(name))) if name.package else ()

    def layout(self) -> object:
        return self._index.paths

    def declaring_files(self, name: Global) -> Collection[str]:
        modules = self._names.modules_passed(name) if self._is_own(name.package) else ()
        return [path for module in modules for path in self.module_paths(module)]

    def lookup(self, name: Global) -> Function | Class | Field | Global | Attr:
        """A name that runs through a variable or a class comes back as attributes of that."""
        if name not in self._looked_up:
            self._looked_up[name] = self._names.lookup(name) if self._is_own(name.package) else name
        return self._looked_up[name]

    def declaration(self, of: Type) -> Class | Type:
        found = self._class(of)
        return found if isinstance(found, Type) else found.declaration

    def member(self, of: Type, name: str) -> Function | Field | Foreign | None:
        found = self._class(of)
        return Foreign((found,)) if isinstance(found, Type) else self._names.member(found, name)

    def implementations(self, of: Type | None, name: str) -> Sequence[Function]:
        if (of, name) not in self._implementations:
            base = self._class(of) if of else None
            home = "" if base is None or isinstance(base, Type) else base.module.source.path
            self._implementations[of, name] = self._doubles.real_methods(self._implementing(of, name), home)
        return self._implementations[of, name]

    def writers(self, of: Type, field: str) -> Sequence[Function]:
        found = self._class(of)
        classes = () if isinstance(found, Type) else self._names.lineage(found).classes
        return [writer for each in classes if field in each.attributes for writer in each.attributes[field].writers]

    def users(self, function: Function) -> Sequence[Function]:
        if function not in self._users:
            self._users[function] = [user for user in self._using(function) if user is not function]
        return self._users[function]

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

    def _module(self, path: str) -> Module:
        return self._names.module(path)

    def _functions(self, path: str) -> Sequence[PythonFunction]:
        module = self._module(path)
        return module.functions if module.statements else ()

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

    def _implementing(self, of: Type | None, name: str) -> Iterator[Function]:
        base = self._class(of) if of else None
        protocol = base is not None and not isinstance(base, Type) and base.declaration.form == "interface"
        paths: Collection[str] = self._index.paths
        if isinstance(base, Type) and not base.package:
            return
        if base and not isinstance(base, Type) and not protocol:
            paths = self._usage.importing(base.module.source.path)
        for path in self._defining.get(name.encode(), ()):
            if path not in paths:
                continue
            for candidate in self._module(path).classes.values():
                method = candidate.members.get(name)
                if not isinstance(method, Function):
                    continue
                if candidate.declaration.form != "interface" and (not base or self._names.extends(candidate, base)):
                    yield method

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
        words = [each.encode() for each in names]
        for each in sorted(paths):
            content = self._files.read(each)
            if any(word in content for word in words) and use.search(content):
                for user in self._functions(each):
                    if len(pattern.findall(user.text)) > (user.name in names):
                        yield user


def _texts(function: Function) -> Iterator[str]:
    """The function's text, then the names in its decorators with their aliases resolved."""
    yield function.text
    for decorator in function.decorators:
        parts: tuple[Expr, ...] = (decorator.callee, *decorator.args, *decorator.keywords.values())
        yield from (join(part) for part in parts if isinstance(part, Global))
