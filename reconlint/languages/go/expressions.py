"""Lowers expressions, hoisting their calls into instructions."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from sys import intern
from typing import Final

from tree_sitter import Node

from reconlint.ir.declarations import Function
from reconlint.ir.expressions import (
    FALSE,
    NIL,
    TRUE,
    UNKNOWN,
    Attr,
    Cast,
    Compose,
    Const,
    Expr,
    Global,
    Index,
    Op,
    Type,
    Var,
)
from reconlint.ir.instructions import Assign, Branch, Call, Instruction, Label, Raise
from reconlint.languages.go.file import BUILT_IN_TYPES, GoFile
from reconlint.languages.go.lexical import decode, is_exported, unquote
from reconlint.languages.go.syntax import MAX_DEPTH, Piece, kind, kinds
from reconlint.languages.go.types import (
    NAMES,
    PATHS,
    POINTERS,
    SELECTORS,
    SUBSCRIPTS,
    TYPE_LITERALS,
    WRAPPERS,
    TypeReader,
    interned_global,
    interned_name,
    pointer_to,
    qualified,
    split_name,
    subscript,
    unwrap,
)

CONVERSION: Final = kind("type_conversion_expression")
CALLS: Final = kinds("call_expression", "type_conversion_expression")
OPERATORS: Final = {b"&&": "and", b"||": "or"} | {op.encode(): op for op in "== != < <= > >= + - * / %".split()}

_COMPOSITE, _LITERAL, _KEYED = kind("composite_literal"), kind("literal_value"), kind("keyed_element")
_STRING: Final = kind("interpreted_string_literal")
_KEYWORDS: Final[dict[str, Expr]] = {"nil": NIL, "true": TRUE, "false": FALSE, "iota": UNKNOWN}
_WORDS: Final = NAMES | kinds(*_KEYWORDS)
_UNARY: Final = {b"&": "address", b"*": "deref", b"!": "not"}
_DELETED: Final = Op("delete", ())
_NIL_TEST: Final = re.compile(rb"(?<![\w.])(?!err\b)(\w+)\s*[!=]=\s*nil\b")


@cache
def _split_path(text: bytes) -> tuple[bytes, list[str]]:
    root, dot, fields = text.partition(b".")
    return root, [*map(intern, decode(fields).split("."))] if dot else []


class ExpressionLowerer(TypeReader, ABC):
    def __init__(self, file: GoFile, piece: Piece, function: Function) -> None:
        super().__init__(file, piece)
        self.function = function
        self.code: list[Instruction] = []
        self.mentioned: list[Var] = []  # by the statement in progress

    @abstractmethod
    def closure(self, node: Node) -> Expr: ...

    def temporary(self) -> Var:
        """A variable that the next instruction sets."""
        var = Var("", self.function, None, len(self.code))
        self.mentioned.append(var)
        return var

    def value(self, node: Node) -> Expr:
        form = node.kind_id
        if form in _WORDS:
            start, end = node.byte_range
            word = self.text[start:end]
            if type(local := self.names.get(word)) is Var:
                self.mentioned.append(local)
                return local
            root, fields = _split_path(word)
            return self._path(root, fields, node) if fields else self._name(root)
        if form == _STRING:
            start, end = node.byte_range
            return Const(unquote(self.text[start:end]))
        lower = _VALUES.get(form)
        if lower is None:
            return UNKNOWN
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.too_deep(node)
        found = lower(self, node)
        self.depth -= 1
        return found

    def _path(self, root: bytes, fields: list[str], node: Node) -> Expr:
        """`a.b.c`"""
        found: Expr
        local = self.names.get(root)
        if type(local) is Var:
            self.mentioned.append(local)
            found = local
        elif package := self.file.qualifier(root):
            found, fields = interned_global(package, fields[0]), fields[1:]
        else:
            found = self._name(root)
        return self._select_from(found, fields, node) if fields else found

    def _select_from(self, base: Expr, fields: Sequence[str], node: Node) -> Expr:
        if self.depth + len(fields) > MAX_DEPTH:
            raise self.too_deep(node)
        for field in fields:
            base = Attr(base, field)
        return base

    def _name(self, word: bytes) -> Expr:
        local = self.names.get(word)
        if local is None:
            name = self.file.global_name(word)
            return name if name.package else _KEYWORDS.get(name.name, name)
        if isinstance(local, Type):
            return UNKNOWN  # as in the method expression T.M
        self.mentioned.append(local)
        return local

    def _string(self, node: Node) -> Expr:
        return Const(unquote(self.word(node)))

    def _rune(self, node: Node) -> Expr:
        char = unquote(self.word(node))
        return Const(ord(char)) if len(char) == 1 else UNKNOWN

    def _integer(self, node: Node) -> Expr:
        word = self.word(node).replace(b"_", b"")
        try:
            return Const(int(word, 8 if word.startswith(b"0") and word.isdigit() else 0))
        except ValueError:
            return UNKNOWN

    def _float(self, node: Node) -> Expr:
        word = self.word(node).replace(b"_", b"")
        return UNKNOWN if b"x" in word.lower() else Const(float(word))

    def _inner(self, node: Node) -> Expr:
        return self.value(node.named_children[0])

    def _spread(self, node: Node) -> Expr:
        return Op("spread", (self._inner(node),))

    def _slice(self, node: Node) -> Expr:
        return Op("slice", tuple([self.value(part) for part in node.named_children]))

    def _assertion(self, node: Node) -> Expr:
        operand, to = node.named_children
        return Cast(self.value(operand), self.type(to))

    def _selector(self, node: Node) -> Expr:
        operand, field = node.named_children
        if operand.kind_id in NAMES:
            return self._path(*_split_path(self.word(operand) + b"." + self.word(field)), node)
        return self._select_from(self.value(operand), interned_name(self.word(field)).split("."), node)

    def _binary(self, node: Node) -> Expr:
        left, operator, right = node.children
        sign, first = OPERATORS.get(self.word(operator), "?"), self.value(left)
        guard = _NIL_TEST.search(self.word(left)) if sign in ("and", "or") else None
        if not guard or not re.search(rb"\(.*\b%s\.|\b%s\.[\w.]+\(" % (guard[1], guard[1]), self.word(right)):
            return Op(sign, (first, self.value(right)))
        # The calls on the right are hoisted, and must not run when the variable that they use is nil.
        more, end = Label(len(self.code) + 1), Label()
        arms = (more, end) if sign == "and" else (end, more)
        self.code.append(Branch(first, *arms, arms, self.anchor(left)))
        second = self.value(right)
        end.index = len(self.code)
        return Op(sign, (first, second))

    def _unary(self, node: Node) -> Expr:
        operator, operand = node.children
        sign = self.word(operator)
        value = self.value(operand)
        if sign == b"&" and isinstance(value, Compose) and unwrap(operand).kind_id == _COMPOSITE:
            return Compose(value.type and pointer_to(value.type), value.entries, self.anchor(node))
        if sign == b"-" and isinstance(value, Const) and isinstance(value.value, int | float):
            return Const(-value.value)
        return Op(_UNARY.get(sign, "?"), (value,))

    def _subscript(self, node: Node) -> Expr:
        base, keys = subscript(node)
        value = self.value(base)
        if len(keys) != 1 or (isinstance(value, Global) and self._instantiates(value, keys, called=False)):
            return value
        return Index(value, self.value(keys[0]))

    def _instantiates(self, base: Expr, keys: Sequence[Node], called: bool) -> bool:
        """Whether `base[keys]` gives type arguments rather than an index."""
        if not isinstance(base, Global | Attr):
            return False
        if isinstance(base, Global) and (declared := self.file.project.kind(base)):
            return declared in ("func", "type")
        is_type = len(keys) > 1 or self._is_type(keys[0])
        return called and isinstance(base, Global) if is_type is None else is_type

    def _is_type(self, node: Node) -> bool | None:
        """None for a name from outside the project, which could be either."""
        while (form := node.kind_id) in WRAPPERS or form in SUBSCRIPTS or form in POINTERS:
            if form in POINTERS and self.text[node.start_byte] != ord("*"):
                return False
            node = node.named_children[0]
        if form not in PATHS:
            return form in TYPE_LITERALS
        first, word = split_name(self.word(node))
        if first:
            if first in self.names or not (package := self.file.qualifier(first)):
                return False
            name = qualified(package, word)
        elif word in self.names:
            return isinstance(self.names[word], Type)
        elif not (name := self.file.global_name(word)).package:
            return name.name in BUILT_IN_TYPES
        declared = self.file.project.kind(name)
        return declared == "type" if declared else None

    def _composite(self, node: Node) -> Expr:
        written, body = node.named_children
        return self._literal(self.type(written), body, node)

    def _literal(self, of: Type | None, body: Node, whole: Node) -> Expr:
        entries: list[tuple[Expr | None, Expr]] = []
        for element in body.named_children:
            if element.kind_id == _KEYED:
                key, value = element.named_children
                entries.append((self._key(of, key), self._element(of, value, -1)))
            else:
                entries.append((None, self._element(of, element, -1)))
        return Compose(of, tuple(entries), self.anchor(whole))

    def _key(self, of: Type | None, element: Node) -> Expr:
        word = self.word(element)
        name = interned_name(word) if element.descendant_count == 2 else ""
        if name.isidentifier() and self._is_field(of, word, name):
            return Const(name)
        return self._element(of, element, 0)

    def _is_field(self, of: Type | None, word: bytes, name: str) -> bool:
        """In `T{name: value}`, whether the name is a struct's field rather than a map's key."""
        if of is None:
            return is_exported(name) or word not in self.names
        if not of.package:
            return of.name not in ("map", "[]")
        if of.package != self.file.package and not is_exported(name):
            return False
        if word not in self.names and not self.file.declares(name):
            return True
        return self.file.project.underlying(of).name not in ("map", "[]")

    def _element(self, container: Type | None, element: Node, position: int) -> Expr:
        node = element.named_children[0]
        if node.kind_id != _LITERAL:
            return self.value(node)
        shape = container and self.file.project.underlying(container)
        elided = shape.args[position] if shape and not shape.package and shape.args else None
        self.descend(node)
        found = self._literal(elided, node, node)
        self.depth -= 1
        return found

    def _call_value(self, node: Node) -> Expr:
        found = self.call(node)
        if not isinstance(found, Call):
            return found
        result = self.temporary()
        found.results = (result,)
        self.code.append(found)
        return result

    def call(self, node: Node, mode: str = "") -> Call | Expr:
        """A Call that has yet to be given results and emitted, or the value of a conversion or built-in."""
        parts = node.named_children
        target = parts[0]
        arguments = parts[1:] if node.kind_id == CONVERSION else parts[-1].named_children
        keys = parts[1].named_children if len(parts) > 2 else None
        form = target.kind_id
        if form in WRAPPERS:
            target = unwrap(target)
            form = target.kind_id
        if len(arguments) == 1 and self._converts(target, form):
            return Cast(self.value(arguments[0]), self.type(target))
        if form in SUBSCRIPTS and not keys:
            target, keys = subscript(target)
        callee = self.value(target)
        type_args: tuple[Type, ...] = ()
        if keys and self._instantiates(callee, keys, called=True):
            type_args = tuple([self.type(key) for key in keys])
        elif keys:
            callee = Index(callee, self.value(keys[0]))
        if type(callee) is Global and not callee.package and arguments and not mode:
            found = self._built_in(callee.name, arguments, node)
            if found is not None:
                return found
        values = tuple([self.value(argument) for argument in arguments])
        return Call((), callee, values, self.anchor(node), mode, (), None, type_args)

    def _converts(self, target: Node, form: int) -> bool:
        if form in NAMES:
            word = self.word(target)
            if word in self.names:
                return isinstance(self.names[word], Type)
            return interned_name(word) in BUILT_IN_TYPES and not self.file.global_name(word).package
        return form in TYPE_LITERALS or (form in POINTERS and self._is_type(target) is not False)

    def _built_in(self, name: str, arguments: list[Node], node: Node) -> Expr | None:
        if name in ("len", "append"):
            return Op(name, tuple([self.value(argument) for argument in arguments]))
        if name == "make":
            for size in arguments[1:]:
                self.value(size)
            return Compose(self.type(arguments[0]), (), self.anchor(node))
        if name == "new":
            if self._is_type(arguments[0]) is False:
                return Op("address", (self.value(arguments[0]),))
            return Compose(pointer_to(self.type(arguments[0])), (), self.anchor(node))
        if name == "panic":
            self.code.append(Raise(self.value(arguments[0]), self.anchor(node)))
            return UNKNOWN
        if name == "delete" and len(arguments) == 2:
            entry = Index(self.value(arguments[0]), self.value(arguments[1]))
            self.code.append(Assign(entry, _DELETED, self.anchor(node)))
            return UNKNOWN
        return None


_VALUES: Final[dict[int, Callable[[ExpressionLowerer, Node], Expr]]] = {
    **dict.fromkeys(SELECTORS, ExpressionLowerer._selector),
    **dict.fromkeys(WRAPPERS, ExpressionLowerer._inner),
    **dict.fromkeys(SUBSCRIPTS, ExpressionLowerer._subscript),
    **dict.fromkeys(POINTERS, ExpressionLowerer._unary),
    **dict.fromkeys(CALLS, ExpressionLowerer._call_value),
    kind("raw_string_literal"): ExpressionLowerer._string,
    kind("rune_literal"): ExpressionLowerer._rune,
    kind("int_literal"): ExpressionLowerer._integer,
    kind("float_literal"): ExpressionLowerer._float,
    kind("variadic_argument"): ExpressionLowerer._spread,
    kind("slice_expression"): ExpressionLowerer._slice,
    kind("type_assertion_expression"): ExpressionLowerer._assertion,
    kind("binary_expression"): ExpressionLowerer._binary,
    kind("func_literal"): lambda lowerer, node: lowerer.closure(node),
    _COMPOSITE: ExpressionLowerer._composite,
}
