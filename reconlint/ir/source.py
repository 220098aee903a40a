"""Places in source files."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

# A piece of syntax. Only its Source can say where it is: working out positions is slow, and few are ever needed.
Anchor: TypeAlias = int


class Region(NamedTuple):
    """Lines and columns count from 1. Columns are code points, and `end_column` is one past the last."""

    path: str  # relative to the project's root, with forward slashes
    line: int
    column: int
    end_line: int
    end_column: int


class Comment(NamedTuple):
    region: Region
    text: str  # with its `//` or `#`


class Problem(NamedTuple):
    """Why some code could not be analysed."""

    region: Region
    cause: str  # completes "not analysed: ..."


class Source(Protocol):
    """One parsed file."""

    path: str
    language: str  # "go" or "python"

    def region(self, anchor: Anchor) -> Region: ...

    def quote(self, anchor: Anchor) -> str:
        """The source text of `anchor`."""

    def lines(self) -> Sequence[str]:
        """The decoded text, without a BOM or line ends. Regions index into it."""

    def comments(self) -> Sequence[Comment]: ...
