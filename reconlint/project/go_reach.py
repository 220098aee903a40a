"""Which declarations may mention which, going by words and imports alone."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property

from reconlint.ir.expressions import Type
from reconlint.languages.go.file import GoFile
from reconlint.languages.go.lexical import LETTER, WORD, is_exported
from reconlint.project.go_index import Entry, GoIndex
from reconlint.project.go_members import Members
from reconlint.project.graph import reachable

_LETTERS = frozenset(byte for byte in range(256) if re.match(LETTER, bytes([byte])))
_ONLY_WORDS = bytes(byte if byte in _LETTERS else ord(" ") for byte in range(256))
_INTERFACE = re.compile(rb"interface\s*+\{\s*+[^\s}]")
_CALLED = re.compile(rb"(?<!" + LETTER + rb")(" + WORD + rb")\s*+\(")
_QUALIFIER = re.compile(rb"(?<!" + LETTER + rb")(" + WORD + rb")\s*+\.\s*+\Z")
_ASSIGNED = re.compile(rb"[ \t]*+(?:,[\w., \t*\[\]]*+|[-+|&])?=(?!=)")
_KEYED = re.compile(rb"\s*+:(?!=)")
_POSITIONAL = re.compile(rb"(?:\[[^\]\n]*+\])?\{\s*+(?![}/]|" + WORD + rb"\s*+:)")
_FUNCTION_FIELD = re.compile(rb"\n[ \t]++(" + WORD + rb")[ \t]++func\(")
_LOOK_BEHIND = 100
_FEW_NAMES = 12  # up to here, a search for each name beats splitting the file into words


class Reach:
    def __init__(self, index: GoIndex, members: Members) -> None:
        self._index = index
        self._members = members
        self._dependents = cache(self._find_dependents)
        self._interfaces = cache(self._find_interfaces)

    def reaching(self, paths: Collection[str]) -> set[str]:
        files = [self._index.file(path) for path in paths if path.endswith(".go")]
        frontier = [Entry(file, declaration) for file in files for declaration in file.declarations]
        frontier += [entry for file in files for entry in self._types_given_functions(file)]
        seen = set(frontier)
        while frontier:
            frontier = [entry for entry in dict.fromkeys(self.mentioning(frontier)) if entry not in seen]
            seen.update(frontier)
        return {*paths, *(entry.file.path for entry in seen)}

    def _types_given_functions(self, file: GoFile) -> Iterator[Entry]:
        """The structs with a field of function type that the file seems to set. Their methods call what it chooses."""
        index = self._index
        for package in (file.package, *(imported.path for imported in file.imports)):
            for path in index.modules.paths.get(package, ()):
                for field in _FUNCTION_FIELD.finditer(index.files.read(path)):
                    if any(any(_followed_by(file.code, field[1], rest)) for rest in (_KEYED, _ASSIGNED)):
                        holder = index.file(path).declaration_at(field.start())
                        if holder and holder.kind == "type":
                            yield Entry(index.file(path), holder)

    def mentioning(self, targets: Iterable[Entry]) -> Iterator[Entry]:
        """The functions, variables and constants that may mention one of the targets."""
        searches: dict[str, dict[bytes, set[str]]] = {}
        for target in targets:
            package = "" if target.declaration.receiver else target.file.package
            for name in target.declaration.names:
                for path in self._files_that_see(target, name):
                    searches.setdefault(path, {}).setdefault(name.encode(), set()).add(package)
        for path, wanted in sorted(searches.items()):
            code = self._index.files.read(path)
            words = wanted if len(wanted) <= _FEW_NAMES else wanted.keys() & code.translate(_ONLY_WORDS).split()
            for word in sorted(words):
                for at in _occurrences(code, word):
                    file = self._index.file(path)
                    if _can_mean(file, at, wanted[word]) and (entry := _code_at(file, at)):
                        yield entry

    def _find_dependents(self, package: str) -> list[str]:
        """The files of the package, and of every package that imports it, however indirectly."""
        modules = self._index.modules
        packages = reachable([package], lambda used: sorted(map(modules.package_of, modules.importers.get(used, ()))))
        return [path for dependent in packages for path in modules.paths.get(dependent, ())]

    def _files_that_see(self, target: Entry, name: str) -> Collection[str]:
        index, package, receiver = self._index, target.file.package, target.declaration.receiver
        own = index.modules.paths.get(package, [])
        if not receiver and name in ("_", "init", "main"):
            return ()
        if not is_exported(name):
            return own
        if not receiver:
            return [*own, *index.modules.importers.get(package, ())]
        if name == "Reconcile" and index.find(package, "SetupWithManager", receiver):
            return own  # other packages hand it to the framework, and never call it
        paths = set(self._dependents(package))
        for interface in self._interfaces(name).get(index.modules.group_of(package), ()):
            further = self._dependents(interface.package)
            if paths.issuperset(further):
                continue
            if index.function(target) in self._members.implementations(interface, name):
                paths.update(further)
        return paths

    def _find_interfaces(self, method: str) -> dict[str, list[Type]]:
        """The named interfaces that seem to declare a method, in each group of modules."""
        index, word = self._index, method.encode()
        found: dict[str, list[Type]] = {}
        for file in [file for file in self._with_interfaces if word in file.code]:
            for declared in file.declarations:
                code = file.code[declared.start : declared.end] if declared.kind == "type" and declared.names else b""
                if word in code and _INTERFACE.search(code) and word in _CALLED.findall(code):
                    group = found.setdefault(index.modules.group_of(file.package), [])
                    group.append(Type(file.package, declared.names[0]))
        return found

    @cached_property
    def _with_interfaces(self) -> list[GoFile]:
        index = self._index
        paths = (path for paths in index.modules.paths.values() for path in paths)
        return [index.file(path) for path in paths if _INTERFACE.search(index.files.read(path))]

    def writers(self, of: Type, field: str) -> Iterator[Entry]:
        name, type_name = field.encode(), of.name.encode()
        own = self._index.modules.paths.get(of.package, [])
        for path in self._dependents(of.package) if is_exported(field) else own:
            code = self._index.files.read(path)
            offsets = [at for at in _followed_by(code, name, _ASSIGNED) if code[at - 1 : at] == b"."]
            if type_name in code:
                literals = (*_followed_by(code, name, _KEYED), *_followed_by(code, type_name, _POSITIONAL))
                offsets += [at for at in literals if self._declaration_mentions(path, at, type_name)]
            yield from filter(None, (_code_at(self._index.file(path), at) for at in sorted(offsets)))

    def _declaration_mentions(self, path: str, at: int, word: bytes) -> bool:
        entry = _code_at(self._index.file(path), at)
        return entry is not None and any(
            _occurrences(entry.file.code[entry.declaration.start - 1 : entry.declaration.end], word)
        )


def _occurrences(code: bytes, word: bytes) -> Iterator[int]:
    at = code.find(word)
    while at >= 0:
        end = at + len(word)
        if (not at or code[at - 1] not in _LETTERS) and (end == len(code) or code[end] not in _LETTERS):
            yield at
        at = code.find(word, end)


def _followed_by(code: bytes, word: bytes, rest: re.Pattern[bytes]) -> Iterator[int]:
    return (at for at in _occurrences(code, word) if rest.match(code, at + len(word)))


def _can_mean(file: GoFile, at: int, packages: set[str]) -> bool:
    """Whether the word at this offset can be a name from one of these packages, or a method if "" is among them."""
    if file.package in packages:
        return True
    before = file.code[max(at - _LOOK_BEHIND, 0) : at].rstrip(b" \t")
    # At the start of a line or after a comment, the dot may be further back.
    if before.endswith((b"\n", b"*/")) or not before:
        return True
    if not before.endswith(b"."):
        return packages != {""} and any(alias == "." and package in packages for alias, package in file.imports)
    if "" in packages:
        return True
    qualifier = _QUALIFIER.search(before)
    return qualifier is not None and file.qualifier(qualifier[1]) in packages


def _code_at(file: GoFile, at: int) -> Entry | None:
    """The function, variable or constant that holds this offset, unless it is that declaration's own name."""
    found = file.declaration_at(at)
    return Entry(file, found) if found and found.name_at != at and found.kind != "type" and found.names else None
