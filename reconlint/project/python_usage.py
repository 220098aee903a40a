"""Which Python files can use what others declare, going by their text alone."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Final

from reconlint.project.files import Files
from reconlint.project.python_imports import ModuleIndex

_HEADER: Final = re.compile(
    rb"\n([ \t]*+)(?:class[ \t]++[\w\x80-\xff]++([^:]*+)|(?:async[ \t]++)?def[ \t]++([\w\x80-\xff]++))"
)
_ATTRIBUTE: Final = re.compile(rb"\.([\w\x80-\xff]+)")
_NOT_OF_SELF: Final = re.compile(rb"\.(?<!\bself\.)([\w\x80-\xff]+)")
# On a value of unknown type, these are taken for a container's.
_CONTAINER_METHODS: Final = frozenset({b"get", b"update", b"items", b"keys", b"values", b"append", b"pop", b"copy"})


class Usage:
    def __init__(self, files: Files, index: ModuleIndex) -> None:
        self._files = files
        self._index = index

    def importing(self, path: str) -> set[str]:
        """The file, and those that import it directly or through others."""
        return self._closure([path], by_methods=False)

    def reaching(self, paths: Collection[str]) -> set[str]:
        """Also follows method names, since a caller need not import the class."""
        return self._closure(paths, by_methods=True)

    def names_for(self, name: str, paths: Collection[str]) -> set[str]:
        """The name, and what these files rename it to."""
        names, pending = {name}, [name]
        while pending:
            current = pending.pop().encode()
            renaming = re.compile(
                rb"\b%s\s+as\s+(\w+)|^(\w+)[ \t]*=[ \t]*[\w.]*\b%s[ \t\r]*$" % (current, current), re.M
            )
            for content in map(self._files.read, paths):
                for match in renaming.finditer(content) if current in content else ():
                    if (other := (match[1] or match[2]).decode()) not in names:
                        names.add(other)
                        pending.append(other)
        return names

    @cached_property
    def _protocol_methods(self) -> set[bytes]:
        paths = (path for path in self._index.paths if b"Protocol" in self._files.read(path))
        return {name for path in paths for name, bases in self._files.derived(_methods, path) if b"Protocol" in bases}

    def _callers(self, name: bytes, bases: bytes) -> Iterator[str]:
        """The files that may call a method without importing its class."""
        is_override = bool(bases.strip(b"() ")) or name in self._protocol_methods
        for path in self._index.paths if is_override or name not in _CONTAINER_METHODS else ():
            if name in self._files.derived(_attributes if is_override else _foreign_attributes, path):
                yield path

    def _closure(self, paths: Collection[str], by_methods: bool) -> set[str]:
        found = set(paths)
        pending = [path for path in found if path.endswith(".py")]
        while pending:
            path = pending.pop()
            users = set(self._index.importers.get(path, ()))
            for name, bases in self._files.derived(_methods, path) if by_methods else ():
                users.update(self._callers(name, bases))
            pending += users - found
            found |= users
        return found


def _methods(content: bytes) -> list[tuple[bytes, bytes]]:
    """Each indented function's name, with the bases of all the classes that it may lie in."""
    found = []
    classes: list[tuple[int, bytes]] = []
    for indent, bases, name in _HEADER.findall(b"\n" + content.removeprefix(BOM_UTF8).replace(b"\r", b"\n")):
        classes = [outer for outer in classes if outer[0] < len(indent)]
        if not name:
            classes.append((len(indent), bases))
        elif indent and not name.startswith(b"__"):
            found.append((name, b"".join(bases for _, bases in classes)))
    return found


def _attributes(content: bytes) -> set[bytes]:
    return set(_ATTRIBUTE.findall(content))


def _foreign_attributes(content: bytes) -> set[bytes]:
    """Less the methods that the file declares and calls only on `self`."""
    return _attributes(content).difference(name for name, _ in _methods(content)).union(_NOT_OF_SELF.findall(content))
