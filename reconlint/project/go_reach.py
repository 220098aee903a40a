"""Which declarations may mention which, going by words and imports alone."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property

from reconlint.ir.expressions import Type
from reconlint.languages.go.file import GoFile
from reconlint.languages.go.lexical import LETTER, WORD, is_exported
from reconlint.project.go_index import Entry, GoIndex
from reconlint.project.go_members import Members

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
        self._dependents: dict[str, list[str]] = {}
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
                        home = index.file(path)
                        holders = (each for each in home.declarations if each.start <= field.start() < each.end)
                        yield from (Entry(home, holder) for holder in holders if holder.kind == "type")

    def mentioning(self, targets: Iterable[Entry]) -> Iterator[Entry]:
        """The functions, variables and constants that may mention one of the targets."""
        searches: dict[str, dict[bytes, set[str]]] = {}
        for target in targets:
            home = "" if target.declaration.receiver else target.file.package
            for name in target.declaration.names:
                for path in self._audience(target, name):
                    searches.setdefault(path, {}).setdefault(name.encode(), set()).add(home)
        for path, wanted in sorted(searches.items()):
            code = self._index.files.read(path)
            words = wanted if len(wanted) <= _FEW_NAMES else wanted.keys() & code.translate(_ONLY_WORDS).split()
            for word in sorted(words):
                for at in occurrences(code, word):
                    file = self._index.file(path)
                    if _can_mean(file, at, wanted[word]) and (entry := _code_at(file, at)):
                        yield entry

    def dependents(self, package: str) -> list[str]:
        """The files of the package, and of every package that imports it, however indirectly."""
        if package not in self._dependents:
            modules = self._index.modules
            packages, seen = [package], {package}
            for each in packages:
                importers = {modules.package_of(path) for path in modules.importers.get(each, ())} - seen
                packages += sorted(importers)
                seen |= importers
            self._dependents[package] = [path for each in packages for path in modules.paths.get(each, ())]
        return self._dependents[package]

    def _audience(self, target: Entry, name: str) -> Collection[str]:
        """The files that can see the name."""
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
        audience = set(self.dependents(package))
        for interface in self._interfaces(name).get(index.modules.group_of(package), ()):
            further = self.dependents(interface.package)
            if audience.issuperset(further):
                continue
            if index.function(target) in self._members.implementations(interface, name):
                audience.update(further)
        return audience

    def _find_interfaces(self, method: str) -> dict[str, list[Type]]:
        """The named interfaces that seem to declare a method, in each group of modules."""
        index, word = self._index, method.encode()
        found: dict[str, list[Type]] = {}
        for file in (it for it in self._with_interfaces if word in it.code):
            for each in file.declarations:
                code = file.code[each.start : each.end] if each.kind == "type" and each.names else b""
                if word in code and _INTERFACE.search(code) and word in _CALLED.findall(code):
                    group = found.setdefault(index.modules.group_of(file.package), [])
                    group.append(Type(file.package, each.names[0]))
        return found

    @cached_property
    def _with_interfaces(self) -> list[GoFile]:
        index = self._index
        paths = (path for paths in index.modules.paths.values() for path in paths)
        return [index.file(path) for path in paths if _INTERFACE.search(index.files.read(path))]

    def writers(self, of: Type, field: str) -> Iterator[Entry]:
        name, type_name = field.encode(), of.name.encode()
        own = self._index.modules.paths.get(of.package, [])
        for path in self.dependents(of.package) if is_exported(field) else own:
            code = self._index.files.read(path)
            places = [at for at in _followed_by(code, name, _ASSIGNED) if code[at - 1 : at] == b"."]
            if type_name in code:
                literals = (*_followed_by(code, name, _KEYED), *_followed_by(code, type_name, _POSITIONAL))
                places += [at for at in literals if self._names(path, at, type_name)]
            yield from filter(None, (_code_at(self._index.file(path), at) for at in sorted(places)))

    def _names(self, path: str, at: int, word: bytes) -> bool:
        """Whether the declaration at this offset has the word in it."""
        entry = _code_at(self._index.file(path), at)
        return entry is not None and any(
            occurrences(entry.file.code[entry.declaration.start - 1 : entry.declaration.end], word)
        )


def occurrences(code: bytes, word: bytes) -> Iterator[int]:
    at = code.find(word)
    while at >= 0:
        end = at + len(word)
        if (not at or code[at - 1] not in _LETTERS) and (end == len(code) or code[end] not in _LETTERS):
            yield at
        at = code.find(word, end)


def _followed_by(code: bytes, word: bytes, rest: re.Pattern[bytes]) -> Iterator[int]:
    return (at for at in occurrences(code, word) if rest.match(code, at + len(word)))


def _can_mean(file: GoFile, at: int, homes: set[str]) -> bool:
    """Whether the word at this offset can be a name from one of these packages, or a method if "" is among them."""
    if file.package in homes:
        return True
    before = file.code[max(at - _LOOK_BEHIND, 0) : at].rstrip(b" \t")
    # At the start of a line or after a comment, the dot may be further back.
    if before.endswith((b"\n", b"*/")) or not before:
        return True
    if not before.endswith(b"."):
        return homes != {""} and any(alias == "." and package in homes for alias, package in file.imports)
    if "" in homes:
        return True
    qualifier = _QUALIFIER.search(before)
    return qualifier is not None and file.qualifier(qualifier[1]) in homes


def _code_at(file: GoFile, at: int) -> Entry | None:
    """The function, variable or constant that holds this offset, unless it is that declaration's own name."""
    position = bisect_right(file.declarations, at, key=lambda declaration: declaration.start)
    if not position:
        return None
    found = file.declarations[position - 1]
    holds = found.name_at != at < found.end and found.kind != "type" and bool(found.names)
    return Entry(file, found) if holds else None
