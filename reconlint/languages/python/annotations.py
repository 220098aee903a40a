"""Annotations as Types."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

import libcst as cst

from reconlint.ir.expressions import Global, Type
from reconlint.languages.python.scopes import Scope, resolve
from reconlint.languages.python.source import PythonSource
from reconlint.languages.python.syntax import dotted

_ANY: Final = Type("typing", "Any")
_NONE: Final = Type("", "None")
_STANDARD: Final = ("", "typing", "typing_extensions", "collections", "collections.abc", "dataclasses")
_WRAPPERS: Final = {"Annotated", "Awaitable", "ClassVar", "Final", "InitVar", "NotRequired", "Required", "Type", "type"}
_MAPS: Final = {"dict", "Dict", "defaultdict", "DefaultDict", "OrderedDict", "Mapping", "MutableMapping"}
_SEQUENCES: Final = {
    *("list", "List", "set", "Set", "frozenset", "FrozenSet", "deque", "Sequence", "MutableSequence", "Collection"),
    *("Iterable", "Iterator", "Generator", "AsyncIterable", "AsyncIterator", "AsyncGenerator"),
}


def annotated(node: cst.CSTNode | None, scope: Scope, own: Type | None = None) -> Type | None:
    """None if the annotation names no single type. `own` is what `Self` stands for."""
    if isinstance(node, cst.Annotation):
        node = node.annotation
    found = _type(node, scope, own)
    return None if found in (_ANY, _NONE) else found


def _type(node: cst.CSTNode | None, scope: Scope, own: Type | None) -> Type:
    if isinstance(node, cst.SimpleString):
        return _type(_quoted(node.raw_value), scope, own)
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.BitOr):
        return _union([_type(node.left, scope, own), _type(node.right, scope, own)])
    arguments = []
    if isinstance(node, cst.Subscript):
        arguments = [element.slice.value for element in node.slice if isinstance(element.slice, cst.Index)]
        node = node.value
    parts = dotted(node)
    name = resolve(scope, parts) if parts else None
    if not isinstance(name, Global):
        return _ANY
    standard = name.name if name.package in _STANDARD else ""
    if standard in ("Any", "Literal", "TypeAlias"):
        return _ANY
    if standard == "Self":
        return own or _ANY
    args = tuple(_type(argument, scope, own) for argument in arguments)
    if standard in ("Optional", "Union"):
        return _union(args)
    if standard in _WRAPPERS:
        return args[0] if args else _ANY
    if standard in _MAPS:
        return Type("", "map", args if len(args) == 2 else ())
    if standard in _SEQUENCES or (standard in ("tuple", "Tuple") and args and isinstance(arguments[-1], cst.Ellipsis)):
        return Type("", "[]", args[:1])
    if standard == "Callable":
        return Type("", "func", args[1:])
    return Type(name.package, name.name, args)


def _union(members: Sequence[Type]) -> Type:
    others = set(members) - {_NONE}
    return others.pop() if len(others) == 1 else _ANY


def _quoted(text: str) -> cst.CSTNode | None:
    parts = text.split(".")
    if all(map(str.isidentifier, parts)):
        node: cst.BaseExpression = cst.Name(parts[0])
        for part in parts[1:]:
            node = cst.Attribute(node, cst.Name(part))
        return node
    match PythonSource("", f"({text}\n)".encode()).tree.body:
        case [cst.SimpleStatementLine(body=[cst.Expr(value=value)])]:
            return value
    return None
