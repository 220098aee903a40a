"""Where nodes are. libcst takes three times as long to say as to parse, so it is asked about one function at a time."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from reconlint.ir.source import Comment, Region
from reconlint.languages.python.syntax import descendants

LINE_END = re.compile(r"\r\n?|\n")
_DEF = re.compile(r"def(?:\s|\\)+(?=(\w+))")


class _Excerpt(NamedTuple):
    function: cst.FunctionDef
    statement: cst.BaseStatement  # it, or its class with no other member, which keeps its indentation
    name_offset: int


class Positions:
    def __init__(self, path: str, text: str, tree: cst.Module) -> None:
        self._path = path
        self._text = text
        self._tree = tree
        self._ranges: dict[cst.FunctionDef, Mapping[cst.CSTNode, CodeRange]] = {}

    def region(self, node: cst.CSTNode) -> Region:
        if node in self._excerpts_by_name:
            return self._name_region(self._excerpts_by_name[node])
        excerpt = self._excerpts_by_node.get(node)
        if excerpt is None:
            return self._region(self._whole[node], 0)
        if excerpt.function not in self._ranges:
            alone = self._tree.with_changes(header=(), body=(excerpt.statement,), footer=())
            self._ranges[excerpt.function] = _resolve(alone)
        ranges = self._ranges[excerpt.function]
        return self._region(ranges[node], self._name_region(excerpt).line - ranges[excerpt.function.name].start.line)

    @cached_property
    def comments(self) -> list[Comment]:
        found = (node for node in self._whole if isinstance(node, cst.Comment))
        return sorted(Comment(self._region(self._whole[node], 0), node.value) for node in found)

    @cached_property
    def _whole(self) -> Mapping[cst.CSTNode, CodeRange]:
        return _resolve(self._tree)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(line_end.end() for line_end in LINE_END.finditer(self._text))]

    @cached_property
    def _excerpts_by_name(self) -> dict[cst.CSTNode, _Excerpt]:
        """Pairs functions with the `def`s in the text, unless one of that name is nested or in a string."""
        offsets: dict[str, list[int]] = {}
        for match in _DEF.finditer(self._text):
            offsets.setdefault(match[1], []).append(match.start(1))
        namesakes: dict[str, list[tuple[cst.FunctionDef, cst.BaseStatement]]] = {}
        for function, statement in _functions(self._tree):
            namesakes.setdefault(function.name.value, []).append((function, statement))
        return {
            function.name: _Excerpt(function, statement, offset)
            for name, functions in namesakes.items()
            if len(functions) == len(offsets.get(name, ()))
            for (function, statement), offset in zip(functions, offsets[name], strict=True)
        }

    @cached_property
    def _excerpts_by_node(self) -> dict[cst.CSTNode, _Excerpt]:
        excerpts = self._excerpts_by_name.values()
        return {node: excerpt for excerpt in excerpts for node in descendants(excerpt.function)}

    def _name_region(self, excerpt: _Excerpt) -> Region:
        line = bisect_right(self._line_starts, excerpt.name_offset)
        column = excerpt.name_offset - self._line_starts[line - 1] + 1
        return Region(self._path, line, column, line, column + len(excerpt.function.name.value))

    def _region(self, span: CodeRange, shift: int) -> Region:
        start, end = span.start, span.end
        return Region(self._path, start.line + shift, start.column + 1, end.line + shift, end.column + 1)


def _functions(tree: cst.Module) -> Iterator[tuple[cst.FunctionDef, cst.BaseStatement]]:
    for statement in tree.body:
        if isinstance(statement, cst.FunctionDef):
            yield statement, statement
        elif isinstance(statement, cst.ClassDef):
            for member in statement.body.body:
                if isinstance(member, cst.FunctionDef):
                    yield member, statement.with_changes(body=statement.body.with_changes(body=(member,)))


def _resolve(tree: cst.Module) -> Mapping[cst.CSTNode, CodeRange]:
    return MetadataWrapper(tree, unsafe_skip_copy=True).resolve(PositionProvider)
