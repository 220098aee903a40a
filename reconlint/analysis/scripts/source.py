"""Places in a Makefile, shell script or workflow."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Final

from reconlint.ir.source import Anchor, Comment, Region

_ROWS: Final = 1 << 30
# A recipe's comment may follow make's `@`.
_STRING_OR_COMMENT: Final = re.compile(r""""[^"]*"|'[^']*'|(?<!\S)@?(#.*)""")


class ScriptSource:
    """An anchor is a run of whole lines, since variables are filled in before a command is parsed."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        self.language = "shell"
        self._lines = re.split(r"\r?\n", content.decode("utf-8-sig", "replace"))
        self.text = "\n".join([*self._lines, ""])

    def anchor(self, first_row: int, last_row: int) -> Anchor:
        return first_row * _ROWS + last_row

    def region(self, anchor: Anchor) -> Region:
        first, last = (min(row, len(self._lines) - 1) for row in divmod(anchor, _ROWS))
        indent = len(self._lines[first]) - len(self._lines[first].lstrip())
        return Region(self.path, first + 1, indent + 1, last + 1, len(self._lines[last]) + 1)

    def quote(self, anchor: Anchor) -> str:
        first, last = divmod(anchor, _ROWS)
        return "\n".join(self._lines[first : last + 1]).strip()

    def lines(self) -> Sequence[str]:
        return self._lines

    def comments(self) -> Sequence[Comment]:
        return [
            Comment(Region(self.path, number, token.start() + 1, number, token.end() + 1), token[1])
            for number, line in enumerate(self._lines, 1)
            for token in _STRING_OR_COMMENT.finditer(line)
            if token[1]
        ]
