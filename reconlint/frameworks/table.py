"""The form of a table, and the look-up over all of them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from reconlint.ir.events import Meaning


class Library(NamedTuple):
    """Both patterns must match whole. A method is named `Owner.Method`, and a function by its bare name.

    The owner is the receiver's declared type or, where a chain of calls hides that, the link before the method.
    """

    packages: str
    names: Mapping[str, Meaning]


class Tables:
    def __init__(self, *libraries: Library) -> None:
        self._libraries = libraries
        self._by_package: dict[str, list[Library]] = {}
        self._meanings: dict[tuple[str, str], Meaning | None] = {}

    def meaning(self, package: str, name: str) -> Meaning | None:
        """The first entry that matches."""
        if (package, name) not in self._meanings:
            if package not in self._by_package:
                self._by_package[package] = [it for it in self._libraries if re.fullmatch(it.packages, package)]
            entries = (entry for library in self._by_package[package] for entry in library.names.items())
            self._meanings[package, name] = next((it for names, it in entries if re.fullmatch(names, name)), None)
        return self._meanings[package, name]
