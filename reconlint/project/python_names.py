"""Follows Python names through imports, aliases and base classes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import Final, NamedTuple, TypeAlias

from reconlint.ir.declarations import Class, Field, Foreign, Function
from reconlint.ir.expressions import Attr, Global, Type
from reconlint.languages.python.classes import PythonClass, Variable
from reconlint.languages.python.functions import Definition
from reconlint.languages.python.module import Binding, Module
from reconlint.languages.python.scopes import join, split
from reconlint.languages.python.source import PythonSource
from reconlint.project.files import Files
from reconlint.project.python_imports import ModuleIndex

_Found: TypeAlias = Definition | PythonClass | Variable | Global | Attr

_STAR_IMPORT: Final = re.compile(rb"import\s*\*")

# These bases give a class no members of interest.
_MARKERS: Final = {
    ("", "object"),
    ("abc", "ABC"),
    *((package, name) for package in ("typing", "typing_extensions") for name in ("Generic", "Protocol")),
}


class Lineage(NamedTuple):
    classes: Sequence[PythonClass]  # a class and its bases in the project, in the order that Python searches them
    foreign: tuple[Type, ...]


class _Importer(NamedTuple):
    names: Names
    modules: ModuleIndex
    path: str

    def module(self, written: str, member: str = "") -> str:
        return self.modules.resolve(self.path, written, member)

    def top(self, written: str) -> str:
        return self.modules.top(self.path, written)

    def exports(self, module: str, name: str) -> bool | None:
        if not self.modules.is_module(module):
            return None
        return self.names.declaring(module, name, set()) is not None


class Names:
    def __init__(self, files: Files, index: ModuleIndex, modules: dict[str, Module]) -> None:
        self._files = files
        self._index = index
        self._modules = modules
        self.type = cache(self._type)
        self.lineage = cache(self._lineage)
        self.member = cache(self._member)

    def module(self, path: str) -> Module:
        if path not in self._modules:
            content = self._files.read(path)
            self._files.before_parse(path)
            source = self._files.parsed.get((path, content))
            if not isinstance(source, PythonSource):
                source = self._files.parsed[path, content] = PythonSource(path, content)
            self._modules[path] = Module(self._index.name_of(path), source, _Importer(self, self._index, path))
        return self._modules[path]

    def declaring(self, name: str, member: str, seen: set[str]) -> Module | None:
        """The module that binds `member`: the one called `name`, or one that it imports with a star."""
        path = self._index.path_of(name)
        if not path or path in seen:
            return None
        seen.add(path)
        content = self._files.read(path)
        if member.isascii() and member.encode() not in content and not _STAR_IMPORT.search(content):
            return None
        module = self.module(path)
        if member in module.bindings:
            return module
        for star in reversed(module.stars):
            if found := self.declaring(star, member, seen):
                return found
        return None

    def lookup(self, name: Global) -> Function | Class | Field | Global | Attr:
        found = self._follow(name, set())
        if isinstance(found, PythonClass):
            return found.declaration
        return found.field if isinstance(found, Variable) else found

    def modules_passed(self, name: Global) -> set[str]:
        """Those that bind the name on the way to what it stands for."""
        seen: set[tuple[str, str]] = set()
        self._follow(name, seen)
        return {module for module, _ in seen}

    def _type(self, of: Type) -> PythonClass | Type:
        seen = set()
        found = self._follow(Global(of.package, of.name), set())
        while isinstance(found, Variable) and found not in seen and (other := found.as_type):
            seen.add(found)
            of, found = other, self._follow(Global(other.package, other.name), set())
        if isinstance(found, Global):
            return of._replace(package=found.package, name=found.name)
        return found if isinstance(found, PythonClass) else of

    def _lineage(self, start: PythonClass) -> Lineage:
        order = self._bases_first(start, set())[::-1]
        return Lineage(
            [base for base in order if isinstance(base, PythonClass)],
            tuple(base for base in order if isinstance(base, Type) and base[:2] not in _MARKERS),
        )

    def _bases_first(self, of: PythonClass | Type, seen: set[PythonClass | Type]) -> list[PythonClass | Type]:
        """Reversed, this puts every class before its bases, and bases from left to right."""
        if of in seen:
            return []
        seen.add(of)
        bases = of.declaration.bases if isinstance(of, PythonClass) else ()
        return [*[found for base in reversed(bases) for found in self._bases_first(self.type(base), seen)], of]

    def extends(self, candidate: PythonClass, base: PythonClass | Type) -> bool:
        classes, foreign = self.lineage(candidate)
        if isinstance(base, Type):
            return any(other[:2] == base[:2] for other in foreign)
        if base in classes:
            return base is not candidate
        required = [method.name for owner in self.lineage(base).classes for method in owner.methods]
        return base.declaration.form == "interface" and all(
            isinstance(self.member(candidate, name), (Function, Field)) for name in required
        )

    def _member(self, of: PythonClass, name: str) -> Function | Field | Foreign | None:
        classes, foreign = self.lineage(of)
        declared = [owner.members[name] for owner in classes if name in owner.members]
        if declared and isinstance(declared[0], Definition):
            return declared[0]
        fields = [member.field for member in declared if isinstance(member, Variable)]
        fields += [Field(member.type) for member in declared if isinstance(member, PythonClass)]
        fields += [Field(owner.attributes[name].type) for owner in classes if name in owner.attributes]
        if fields:
            return fields[0]._replace(type=next((field.type for field in fields if field.type), None))
        return Foreign(foreign) if foreign else None

    def _follow(self, name: Global, seen: set[tuple[str, str]]) -> _Found:
        package, rest = name.package, [name.name]
        while package and not self._index.is_module(package):
            package, _, part = package.rpartition(".")
            rest.insert(0, part)
        if not package:
            return name
        while rest:
            first, *after = rest
            module = self.declaring(package, first, set())
            if module and (module.name, first) not in seen:
                seen.add((module.name, first))
                return self._through(module, module.bindings[first], rest, seen)
            child = self._index.child(package, first)
            if not child:
                break
            package, rest = child, after
        return split(".".join((package, *rest)))

    def _through(self, module: Module, binding: Binding, rest: list[str], seen: set[tuple[str, str]]) -> _Found:
        """What the dotted name `rest` is, given what the module binds its first part to."""
        if isinstance(binding, str):
            return self._follow(split(".".join((binding, *rest[1:]))), seen)
        if isinstance(binding, Variable) and (alias := binding.alias):
            other = self._follow(alias, set(seen))
            # An alias of a variable is a variable of its own, and an unresolved name in the project leads nowhere.
            if isinstance(other, (Definition, PythonClass)) or (
                isinstance(other, Global) and not self._index.is_module(other.package)
            ):
                if len(rest) == 1:
                    return other
                if isinstance(other, (PythonClass, Global)):
                    start = other.name if isinstance(other, PythonClass) else other
                    return self._follow(split(".".join((join(start), *rest[1:]))), seen)
        if len(rest) == 1:
            return binding
        length = next((n for n in range(len(rest), 1, -1) if ".".join(rest[:n]) in module.classes), 1)
        if length == len(rest):
            return module.classes[".".join(rest)]
        found: Global | Attr = split(".".join((module.name, *rest[:length])))
        for part in rest[length:]:
            found = Attr(found, part)
        return found
