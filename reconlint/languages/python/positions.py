"""Where nodes are. libcst takes three times as long to say as to parse, so it is asked about one function at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from reconlint.ir.source import Comment, Region
from reconlint.languages.python.syntax import descendants

LINE_END = re.compile(r"\r\n?|\n")
_DEF = re.compile(r"def(?:\s|\\)+(\w+)")


class Positions:
    def __init__(self, path: str, text: str, tree: cst.Module) -> None:
        self._path = path
        self._text = text
        self._tree = tree
        self._regions: dict[cst.CSTNode, tuple[Mapping[cst.CSTNode, CodeRange], int]] = {}

    def region(self, node: cst.CSTNode) -> Region:
        if node not in self._excerpts:
            return self._region(self._whole[node], 0)
        function, excerpt, offset = self._excerpts[node]
        if function not in self._regions:
            places = _resolve(self._tree.with_changes(header=(), body=(excerpt,), footer=()))
            line = len(LINE_END.findall(self._text, 0, offset)) + 1
            self._regions[function] = places, line - places[function.name].start.line
        places, shift = self._regions[function]
        return self._region(places[node], shift)

    @cached_property
    def comments(self) -> list[Comment]:
        found = (node for node in self._whole if isinstance(node, cst.Comment))
        return sorted(Comment(self._region(self._whole[node], 0), node.value) for node in found)

    @cached_property
    def _whole(self) -> Mapping[cst.CSTNode, CodeRange]:
        return _resolve(self._tree)

    @cached_property
    def _excerpts(self) -> dict[cst.CSTNode, tuple[cst.FunctionDef, cst.BaseStatement, int]]:
        """For each node in a function that the text names only once: it, its excerpt, and the offset of its name."""
        offsets: dict[str, list[int]] = {}
        for match in _DEF.finditer(self._text):
            offsets.setdefault(match[1], []).append(match.start(1))
        found: dict[cst.CSTNode, tuple[cst.FunctionDef, cst.BaseStatement, int]] = {}
        for function, excerpt in _functions(self._tree):
            if len(named := offsets.get(function.name.value, [])) == 1:
                found |= dict.fromkeys(descendants(function), (function, excerpt, named[0]))
        return found

    def _region(self, place: CodeRange, shift: int) -> Region:
        start, end = place.start, place.end
        return Region(self._path, start.line + shift, start.column + 1, end.line + shift, end.column + 1)


def _functions(tree: cst.Module) -> Iterator[tuple[cst.FunctionDef, cst.BaseStatement]]:
    """Each function and method, with the least code around it that keeps its indentation."""
    for statement in tree.body:
        if isinstance(statement, cst.FunctionDef):
            yield statement, statement
        elif isinstance(statement, cst.ClassDef):
            for member in statement.body.body:
                if isinstance(member, cst.FunctionDef):
                    yield member, statement.with_changes(body=statement.body.with_changes(body=(member,)))


def _resolve(tree: cst.Module) -> Mapping[cst.CSTNode, CodeRange]:
    return MetadataWrapper(tree, unsafe_skip_copy=True).resolve(PositionProvider)
