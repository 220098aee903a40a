"""Which Python files can use what others declare, going by their text alone."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Sequence
from functools import cache, cached_property
from typing import Final, NamedTuple

from reconlint.project.files import Files
from reconlint.project.graph import reachable
from reconlint.project.python_imports import ModuleIndex

_HEADER: Final = re.compile(
    rb"\n([ \t]*+)(?:class[ \t]++[\w\x80-\xff]++([^:]*+)|(?:async[ \t]++)?def[ \t]++([\w\x80-\xff]++))"
)
_ATTRIBUTE: Final = re.compile(rb"\.([\w\x80-\xff]+)")
_NOT_OF_SELF: Final = re.compile(rb"\.(?<!\bself\.)([\w\x80-\xff]+)")
# On a value of unknown type, these are taken for a container's.
_CONTAINER_METHODS: Final = frozenset({b"get", b"update", b"items", b"keys", b"values", b"append", b"pop", b"copy"})


class _Method(NamedTuple):
    name: bytes
    may_override: bool  # then a base class may call it on `self`


class Usage:
    def __init__(self, files: Files, index: ModuleIndex) -> None:
        self._files = files
        self._index = index
        self._files_by_attribute = cache(self._index_attributes)

    def importing(self, path: str) -> set[str]:
        """The file, and those that import it directly or through others."""
        return set(reachable([path], lambda imported: self._index.importers.get(imported, ())))

    def reaching(self, paths: Collection[str]) -> set[str]:
        """Also follows method names, since a caller need not import the class."""
        starts: list[str | _Method] = [path for path in paths if path.endswith(".py")]
        return {*paths, *(node for node in reachable(starts, self._users) if isinstance(node, str))}

    def names_for(self, name: str, paths: Collection[str]) -> set[str]:
        """The name, and what these files rename it to."""

        def aliases(current: str) -> list[str]:
            word = current.encode()
            renaming = re.compile(rb"\b%s\s+as\s+(\w+)|^(\w+)[ \t]*=[ \t]*[\w.]*\b%s[ \t\r]*$" % (word, word), re.M)
            contents = [content for content in map(self._files.read, paths) if word in content]
            return [(match[1] or match[2]).decode() for content in contents for match in renaming.finditer(content)]

        return set(reachable([name], aliases))

    @cached_property
    def _protocol_methods(self) -> set[bytes]:
        paths = (path for path in self._index.paths if b"Protocol" in self._files.read(path))
        return {name for path in paths for name, bases in self._files.derived(_methods, path) if b"Protocol" in bases}

    def _users(self, node: str | _Method) -> Sequence[str | _Method]:
        """A file leads to its importers and its methods, and a method to the files that may call it."""
        if isinstance(node, _Method):
            is_followed = node.may_override or node.name not in _CONTAINER_METHODS
            return self._files_by_attribute(node.may_override).get(node.name, []) if is_followed else []
        methods = [
            _Method(name, bool(bases.strip(b"() ")) or name in self._protocol_methods)
            for name, bases in self._files.derived(_methods, node)
        ]
        return [*self._index.importers.get(node, ()), *methods]

    def _index_attributes(self, with_own_methods: bool) -> dict[bytes, list[str]]:
        found: dict[bytes, list[str]] = {}
        for path in self._index.paths:
            for name in self._files.derived(_attributes if with_own_methods else _foreign_attributes, path):
                found.setdefault(name, []).append(path)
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
