"""A parsed Python file, and the positions in it."""

from __future__ import annotations

import io
import re
import tokenize
from collections.abc import Sequence
from functools import cached_property

import libcst as cst

from reconlint.ir.source import Anchor, Comment, Problem, Region
from reconlint.languages.python import limits
from reconlint.languages.python.positions import LINE_END, Positions
from reconlint.languages.python.syntax import descendants

_PARSER_NOISE = re.compile(r"^\w+ error: | at byte range \d+\.\.\d+$")
# These are anchored at their keyword alone.
_KEYWORDS: dict[type, str] = {
    cst.Lambda: "lambda",
    cst.ExceptHandler: "except",
    cst.ExceptStarHandler: "except",
    cst.Finally: "finally",
}


class PythonSource:
    """A file that does not parse has an empty tree and one problem."""

    language = "python"

    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        self.text = ""
        self.tree = cst.Module(body=())
        self.problems: list[Problem] = []
        self._nodes: list[cst.CSTNode] = []
        self._anchors: dict[cst.CSTNode, Anchor] = {}
        try:
            self.text = content.decode(tokenize.detect_encoding(io.BytesIO(content).readline)[0])
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(error.encoding, "replace")
            self._refuse_after(before, f"the file is not valid {error.encoding}")
        except (SyntaxError, LookupError, ValueError) as error:
            self._refuse(1, 1, f"the file cannot be decoded: {error}")
        else:
            self._parse()

    def anchor(self, node: cst.CSTNode) -> Anchor:
        anchor = self._anchors.setdefault(node, len(self._nodes))
        if anchor == len(self._nodes):
            self._nodes.append(node)
        return anchor

    def region(self, anchor: Anchor) -> Region:
        if anchor < 0 or self._nodes[anchor] is self.tree:
            return Region(self.path, 1, 1, 1, 1)
        node = self._nodes[anchor]
        region = self._positions.region(node)
        if keyword := _KEYWORDS.get(type(node)):
            return region._replace(end_line=region.line, end_column=region.column + len(keyword))
        return region

    def quote(self, anchor: Anchor) -> str:
        region = self.region(anchor)
        lines = self._lines[region.line - 1 : region.end_line]
        lines[-1] = lines[-1][: region.end_column - 1]
        lines[0] = lines[0][region.column - 1 :]
        return "\n".join(lines)

    def lines(self) -> Sequence[str]:
        return self._lines

    def comments(self) -> Sequence[Comment]:
        return self._positions.comments

    @cached_property
    def node_numbers(self) -> dict[cst.CSTNode, int]:
        return {node: number for number, node in enumerate(descendants(self.tree))}

    @cached_property
    def _lines(self) -> list[str]:
        return LINE_END.split(self.text)

    @cached_property
    def _positions(self) -> Positions:
        return Positions(self.path, self.text, self.tree)

    def _parse(self) -> None:
        if excess := limits.exceeded(self.text):
            self._refuse_after(self.text[: excess.offset], excess.cause)
            return
        try:
            self.tree = cst.parse_module(self.text)
        except cst.ParserSyntaxError as error:
            cause = _PARSER_NOISE.sub("", error.message)
            self._refuse(error.raw_line, error.raw_column + 1, f"syntax error: {cause}")
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in libcst's Rust code is not an Exception
            self._refuse(1, 1, f"syntax error: {error}")

    def _refuse_after(self, before: str, cause: str) -> None:
        lines = LINE_END.split(before)
        self._refuse(len(lines), len(lines[-1]) + 1, cause)

    def _refuse(self, line: int, column: int, cause: str) -> None:
        self.problems.append(Problem(Region(self.path, line, column, line, column), cause))
