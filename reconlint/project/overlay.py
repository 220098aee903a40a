"""A project's files with some of them replaced in memory: as a commit had them, say."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from hashlib import sha256
from typing import Final, NamedTuple, TypeAlias

from reconlint.project import third_party
from reconlint.project.files import MAX_FILE_BYTES, TOO_LARGE, Files, is_wanted
from reconlint.project.listing import Listing

MAX_LINKS: Final = 40


class Link(NamedTuple):
    target: str


# A function gives the content of a file that is unlikely to be read. None means that there is no such file.
Change: TypeAlias = bytes | Callable[[], bytes] | Link | None


class Overlay(Files):
    def __init__(self, base: Files, changes: Mapping[str, Change], name: str = "") -> None:
        """`name` tells a changed file from its namesake in `base`, should it crash a parser."""
        super().__init__(base.root, base._announce, base._crashed)
        self.changes = changes
        self._base = base
        self._name = name
        self.parsed, self._derived, self._regular = base.parsed, base._derived, base._regular

    def supervise(self, before_parse: Callable[[str], None], crashed: Collection[str]) -> None:
        super().supervise(before_parse, crashed)
        self._base.supervise(before_parse, crashed)

    def before_parse(self, path: str) -> None:
        super().before_parse(self._key(path))

    def checksum(self, path: str) -> str:
        target = self._resolve(path)
        return sha256(self._changed(target)).hexdigest() if target in self.changes else self._base.checksum(target)

    @cached_property
    def _on_disk(self) -> Listing:
        return self._base._on_disk

    def _list(self) -> list[str]:
        paths = {*self._base._listing, *filter(is_wanted, self.changes)}
        present = {path for path in paths if self.changes.get(path, b"") is not None}
        return sorted(third_party.remove(present, tracked=present))

    def _is_distinct_file(self, path: str, named: set[str]) -> bool:
        target = self._resolve(path)
        if target != path:
            return target not in named and not os.path.isdir(self.root / target)
        return path in self.changes or self._base._is_distinct_file(path, named)

    def _load(self, path: str) -> bytes:
        if self._key(path) in self._crashed:
            return self._refuse(path, "the parser crashed on this file")
        target = self._resolve(path)
        if target not in self.changes:
            content = self._base.read(target)
            problem = self._base.unreadable.get(target)
            return self._refuse(path, problem.cause) if problem else content
        if self.changes[target] is None and target != path:
            return self._refuse(path, "the file cannot be read: it links to a file that is not there")
        content = self._changed(target)
        return self._refuse(path, TOO_LARGE) if len(content) > MAX_FILE_BYTES else content

    def _key(self, path: str) -> str:
        return f"{self._name}:{path}" if path in self.changes else path

    def _changed(self, path: str) -> bytes:
        change = self.changes[path]
        if callable(change):
            return change()
        return change if isinstance(change, bytes) else b""

    def _resolve(self, path: str) -> str:
        """Follows links as they are in the overlay, since both a link and its target may have changed."""
        if path in self._regular and not isinstance(self.changes.get(path), Link):
            return path
        target, links = "", 0
        parts = path.split("/")
        while parts and links < MAX_LINKS:
            folder, target = target, posixpath.normpath(posixpath.join(target, parts.pop(0) or "/"))
            if link := self._link(target) if links or not parts else None:  # a listed path passes no linked folder
                parts[:0] = posixpath.normpath(link).removeprefix(f"{self.root}/").split("/")
                target, links = "" if link.startswith("/") else folder, links + 1
        return target

    def _link(self, path: str) -> str:
        if path in self.changes:
            change = self.changes[path]
            return change.target if isinstance(change, Link) else ""
        full = os.path.join(self.root, path)
        return os.readlink(full) if os.path.islink(full) else ""
