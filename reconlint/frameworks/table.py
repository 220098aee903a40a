"""The form of a table, and the look-up over all of them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from reconlint.ir.events import Meaning

_compiled = cache(re.compile)


class Library(NamedTuple):
    """Both patterns must match whole. A method is named `Owner.Method`, and a function by its bare name.

    The owner is the receiver's declared type or, where a chain of calls hides that, the link before the method.
    """

    packages: str
    names: Mapping[str, Meaning]


class Tables:
    def __init__(self, *libraries: Library) -> None:
        self._libraries = libraries
        self._of_package = cache(self._find_libraries)
        self.meaning = cache(self._find_meaning)

    def _find_meaning(self, package: str, name: str) -> Meaning | None:
        """The first entry that matches."""
        entries = (entry for library in self._of_package(package) for entry in library.names.items())
        return next((entry for names, entry in entries if _compiled(names).fullmatch(name)), None)

    def _find_libraries(self, package: str) -> list[Library]:
        return [library for library in self._libraries if _compiled(library.packages).fullmatch(package)]
