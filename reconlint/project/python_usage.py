"""Which Python files can use what others declare, going by their text alone."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property

from reconlint.project.files import Files
from reconlint.project.python_imports import ModuleIndex

_METHOD = re.compile(rb"^[ \t]++(?:async[ \t]++)?def[ \t]++(?!__)([\w\x80-\xff]+)", re.MULTILINE)
_ATTRIBUTE = re.compile(rb"\.([\w\x80-\xff]+)")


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
    def _attribute_users(self) -> dict[bytes, list[str]]:
        found: dict[bytes, list[str]] = {}
        for path in self._index.paths:
            for name in set(_ATTRIBUTE.findall(self._files.read(path))):
                found.setdefault(name, []).append(path)
        return found

    def _closure(self, paths: Collection[str], by_methods: bool) -> set[str]:
        found = set(paths)
        pending = [path for path in found if path.endswith(".py")]
        while pending:
            path = pending.pop()
            users = set(self._index.importers.get(path, ()))
            for method in _METHOD.findall(self._files.read(path)) if by_methods else ():
                users.update(self._attribute_users.get(method, ()))
            pending += users - found
            found |= users
        return found
