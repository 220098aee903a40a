"""Small walks over libcst's tree. They are written by hand because its visitors are 15 times slower."""

from __future__ import annotations

import dataclasses
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Final

import libcst as cst

_LAYOUT: Final = re.compile(
    r"whitespace|^[lr](?:par|brace|bracket)$|comma|colon|semicolon|^(?:dot|equal|operator|header|footer|indent)$"
    r"|_lines|lines_|^(?:asynchronous|relative|posonly_ind)$"
)
_BLOCKS: Final = (cst.If, cst.For, cst.While, cst.With, cst.Else, cst.Finally, cst.ExceptHandler, cst.ExceptStarHandler)
_SUITES: Final = (cst.IndentedBlock, cst.SimpleStatementLine, cst.SimpleStatementSuite, cst.Module)
_NESTING: Final = frozenset((*_BLOCKS, cst.Try, cst.TryStar, cst.Match, cst.MatchCase))


def statements(suite: cst.CSTNode) -> list[Any]:
    """The statements and clauses of one scope in source order, without entering functions or classes."""
    found = []
    pending: list[Any] = [suite]
    while pending:
        node = pending.pop()
        kind = type(node)
        if kind in _SUITES:
            pending += node.body[::-1]
            continue
        found.append(node)
        if kind not in _NESTING:
            continue
        if kind is cst.Match:
            pending += node.cases[::-1]
        else:
            handlers = getattr(node, "handlers", ())
            parts = (node.body, *handlers, getattr(node, "orelse", None), getattr(node, "finalbody", None))
            pending += filter(None, parts[::-1])
    return found


@cache
def _child_fields(kind: Any) -> tuple[str, ...]:
    if not dataclasses.is_dataclass(kind):
        return ()
    return tuple(field.name for field in dataclasses.fields(kind) if not _LAYOUT.search(field.name))[::-1]


def descendants(root: cst.CSTNode, skip: tuple[type, ...] = ()) -> Iterator[Any]:
    """`root` and what is in it, less punctuation and layout. Nodes of the types in `skip` are not entered."""
    pending: list[Any] = [root]
    while pending:
        node = pending.pop()
        kind: Any = type(node)
        if kind is tuple or kind is list:
            pending += node[::-1]
        elif kind is cst.Name:
            yield node
        elif node is not None and kind is not str:
            yield node
            if kind not in skip or node is root:
                for field in _child_fields(kind):
                    pending.append(getattr(node, field))


def words(root: cst.CSTNode, skip: tuple[type, ...] = ()) -> str:
    """The names and strings in `root`. Attributes keep their dots."""
    found = []
    attributes = set()
    for node in descendants(root, skip):
        kind = type(node)
        if kind is cst.Name:
            found.append(("." if node in attributes else " ") + node.value)
        elif kind is cst.Attribute:
            attributes.add(node.attr)
        elif kind in (cst.SimpleString, cst.FormattedStringText, cst.TemplatedStringText):
            found.append(" " + node.value)
    return "".join(found)


def dotted(node: cst.CSTNode | None) -> list[str]:
    """The parts of `a.b.c`; none if the node is anything else."""
    parts = []
    while type(node) is cst.Attribute:
        parts.append(node.attr.value)
        node = node.value
    return [node.value, *parts[::-1]] if type(node) is cst.Name else []


def unescape(text: str, prefix: str) -> str:
    """The value of a string literal's content."""
    text = text.replace("\r\n", "\n")
    if "\\" not in text or "r" in prefix:
        return text
    with warnings.catch_warnings(action="ignore"):  # unknown escapes are not ours to warn about
        return text.encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")


def targets(statement: Any) -> Sequence[tuple[cst.BaseExpression, cst.BaseExpression | None]]:
    """What a statement or clause assigns to, each with its value where that is written out."""
    kind = type(statement)
    if kind is cst.Assign:
        return [pair for assigned in statement.targets for pair in _unpacked(assigned.target, statement.value)]
    if kind is cst.AnnAssign:
        return [(statement.target, statement.value)]
    if kind is cst.TypeAlias:
        return [(statement.name, statement.value)]
    if kind in (cst.AugAssign, cst.For, cst.Del):
        return _unpacked(statement.target, None)
    if kind is cst.With:
        return [pair for item in statement.items if item.asname for pair in _unpacked(item.asname.name, item.item)]
    if kind is cst.MatchCase:
        captures = (
            node.rest if type(node) is cst.MatchMapping else node.name
            for node in descendants(statement.pattern)
            if type(node) in (cst.MatchAs, cst.MatchStar, cst.MatchMapping)
        )
        return [(name, None) for name in captures if name]
    return ()


def target_names(target: cst.BaseExpression) -> list[str]:
    return [node.value for node, _ in _unpacked(target, None) if isinstance(node, cst.Name)]


def pairs_up(target: cst.Tuple | cst.List, value: cst.Tuple | cst.List) -> bool:
    """Whether `target = value` assigns element by element."""
    starred = any(type(element) is cst.StarredElement for element in (*target.elements, *value.elements))
    return len(target.elements) == len(value.elements) and not starred


def _unpacked(
    target: cst.BaseExpression, value: cst.BaseExpression | None
) -> list[tuple[cst.BaseExpression, cst.BaseExpression | None]]:
    if not isinstance(target, (cst.Tuple, cst.List)):
        return [(target, value)]
    values: list[cst.BaseExpression | None] = [None] * len(target.elements)
    if isinstance(value, (cst.Tuple, cst.List)) and pairs_up(target, value):
        values = [element.value for element in value.elements]
    return [
        pair for element, part in zip(target.elements, values, strict=True) for pair in _unpacked(element.value, part)
    ]
