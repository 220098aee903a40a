"""Positions and comments in a Go file."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from reconlint.ir.source import Anchor, Comment, Region
from reconlint.languages.go.lexical import BOM, comment_spans, decode

# An anchor is two byte offsets in one number, so that no syntax tree has to be kept.
ANCHOR_SHIFT = 30


def anchor_at(start: int, end: int) -> Anchor:
    return start << ANCHOR_SHIFT | end


class GoSource:
    def __init__(self, path: str, code: bytes) -> None:
        self.path = path
        self.language = "go"
        self.code = code

    def region(self, anchor: Anchor) -> Region:
        start, end = divmod(max(anchor, 0), 1 << ANCHOR_SHIFT)
        return Region(self.path, *self._position(start), *self._position(end))

    def quote(self, anchor: Anchor) -> str:
        start, end = divmod(max(anchor, 0), 1 << ANCHOR_SHIFT)
        return decode(self.code[start:end])

    def lines(self) -> Sequence[str]:
        return self._lines

    def comments(self) -> Sequence[Comment]:
        return self._comments

    @cached_property
    def _lines(self) -> list[str]:
        text = decode(self.code.removeprefix(BOM)).removesuffix("\n")
        return [line.removesuffix("\r") for line in text.split("\n")]

    @cached_property
    def _comments(self) -> list[Comment]:
        spans = comment_spans(self.code)
        anchors = [anchor_at(start, end - self.code.endswith(b"\r", start, end)) for start, end in spans]
        return [Comment(self.region(anchor), self.quote(anchor)) for anchor in anchors]

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.code.split(b"\n")[:-1])]

    def _position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        before = self.code[self._line_starts[line - 1] : offset]
        return line, len(decode(before.removeprefix(BOM) if line == 1 else before)) + 1
