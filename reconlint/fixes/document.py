"""A source file's text, and edits to it that leave every other byte alone."""

from __future__ import annotations

import io
import re
import tokenize
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from reconlint.findings.model import Edit
from reconlint.ir.source import Region


class Splice(NamedTuple):
    """Offsets are in code points, and `text` replaces what lies between them."""

    start: int
    end: int
    text: str


class Proposal(NamedTuple):
    title: str
    splices: list[Splice]


def insert(offset: int, text: str) -> Splice:
    return Splice(offset, offset, text)


class Document:
    def __init__(self, path: str, content: bytes) -> None:
        """Raises UnicodeError or SyntaxError if the text cannot be decoded."""
        self.path = path
        self.content = content
        is_go = path.endswith(".go")
        self.encoding = tokenize.detect_encoding(io.BytesIO(content[:3] if is_go else content).readline)[0]
        self.text = content.decode(self.encoding)
        self._breaks = list(re.finditer(r"\r?\n" if is_go else r"\r\n?|\n", self.text))
        self._starts = [0, *(found.end() for found in self._breaks)]
        self._comment = "//" if is_go else "#"

    def offset(self, line: int, column: int = 1) -> int:
        return self._starts[line - 1] + column - 1 if line <= len(self._starts) else len(self.text)

    def line_of(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def line_end(self, line: int) -> int:
        return self._breaks[line - 1].start() if line <= len(self._breaks) else len(self.text)

    def line(self, line: int) -> str:
        return self.text[self.offset(line) : self.line_end(line)]

    def indent(self, line: int) -> str:
        return self.line(line).removesuffix(self.line(line).lstrip())

    def starts_line(self, offset: int) -> bool:
        return not self.text[self.offset(self.line_of(offset)) : offset].strip()

    def with_comments(self, line: int) -> int:
        """The first line of the comments just above, which belong to this line."""
        while line > 1 and self.line(line - 1).lstrip().startswith(self._comment):
            line -= 1
        return line

    def newline(self, line: int) -> str:
        return self._breaks[min(line, len(self._breaks)) - 1][0] if self._breaks else "\n"

    def add_lines(self, after: int, indent: str, *lines: str) -> Splice:
        return insert(self.line_end(after), "".join(self.newline(after) + (line and indent + line) for line in lines))

    def deepen(self, lines: Iterable[int], step: str) -> list[Splice]:
        return [insert(self.offset(line) + len(self.indent(line)), step) for line in lines if self.line(line).strip()]

    def patched(self, splices: Sequence[Splice]) -> bytes | None:
        """None if they overlap, or if the encoding would not give the untouched bytes back."""
        parts, done = [], 0
        for splice in splices:
            if splice.start < done:
                return None
            parts += [self.text[done : splice.start], splice.text]
            done = splice.end
        is_lossless = self.text.encode(self.encoding) == self.content
        return "".join([*parts, self.text[done:]]).encode(self.encoding) if is_lossless else None

    def moved_line(self, region: Region, splices: Sequence[Splice]) -> int:
        """The line on which the region starts once the splices are made."""
        start = self.offset(region.line, region.column)
        before = [splice for splice in splices if splice.end <= start]
        added = sum(len(re.findall(r"\r\n?|\n", splice.text)) for splice in before)
        return region.line + added - sum(self.line_of(splice.end) - self.line_of(splice.start) for splice in before)

    def edit(self, splice: Splice) -> Edit:
        line, end_line = self.line_of(splice.start), self.line_of(splice.end)
        column, end_column = splice.start - self.offset(line) + 1, splice.end - self.offset(end_line) + 1
        return Edit(Region(self.path, line, column, end_line, end_column), splice.text)
