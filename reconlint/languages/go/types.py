"""Reads types, signatures and scoped names from a syntax tree."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Final

from tree_sitter import Node

from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Global, Type, Var
from reconlint.ir.source import Anchor
from reconlint.languages.go.file import GoFile, Unreadable
from reconlint.languages.go.lexical import decode
from reconlint.languages.go.source import ANCHOR_SHIFT
from reconlint.languages.go.syntax import MAX_DEPTH, Piece, kind, kinds, syntax_error

ANY: Final = Type("", "any")
_LONGEST_REMEMBERED: Final = 120

# The grammar cannot tell types from values in some places, so each of these has both readings.
NAMES: Final = kinds("identifier", "type_identifier")
SELECTORS: Final = kinds("selector_expression", "qualified_type")
PATHS: Final = NAMES | SELECTORS
WRAPPERS: Final = kinds("parenthesized_expression", "parenthesized_type", "type_elem", "type_constraint")
SUBSCRIPTS: Final = kinds("index_expression", "generic_type", "type_instantiation_expression")
POINTERS: Final = kinds("pointer_type", "unary_expression")

_SEQUENCES: Final = kinds("slice_type", "array_type", "implicit_length_array_type")
_MAP, _FUNC, _CHAN = kind("map_type"), kind("function_type"), kind("channel_type")
STRUCT, INTERFACE, METHOD = kind("struct_type"), kind("interface_type"), kind("method_elem")
TYPE_LITERALS: Final = _SEQUENCES | {_MAP, _FUNC, _CHAN, STRUCT, INTERFACE}
_GENERIC, _NEGATED = kind("generic_type"), kind("negated_type")
_PARAMETERS, _VARIADIC = kind("parameter_list"), kind("variadic_parameter_declaration")

interned_type: Final = cache(Type)
interned_global: Final = cache(Global)
interned_name: Final = cache(decode)


def qualified(package: str, word: bytes) -> Global:
    return interned_global(package, interned_name(word))


def named_type(file: GoFile, written: bytes) -> Type:
    """`T` or `pkg.T`, where no local type hides it."""
    package, name = split_name(written)
    if not package:
        return interned_type(*file.global_name(name))
    return interned_type(file.qualifier(package) or decode(package), interned_name(name))


def split_name(written: bytes) -> tuple[bytes, bytes]:
    """What comes before the last dot, if there is one, and what comes after."""
    before, _, name = written.rpartition(b".")
    return before.rstrip(), name.lstrip()


def pointer_to(of: Type) -> Type:
    return interned_type(of.package, of.name, of.args, True)


def unwrap(node: Node) -> Node:
    while node.kind_id in WRAPPERS:
        node = node.named_children[0]
    return node


def subscript(node: Node) -> tuple[Node, list[Node]]:
    """`a` and `[b, c]`, given `a[b, c]`."""
    base, *rest = node.named_children
    return base, rest[0].named_children if node.kind_id == _GENERIC else rest


class TypeReader:
    def __init__(self, file: GoFile, piece: Piece) -> None:
        self.file = file
        self.text = piece.text
        self.offset = piece.offset
        self.names: dict[bytes, Var | Type] = {}  # the local variables and types in scope
        self.has_local_types = False
        self.depth = 0
        self._origin = (piece.offset << ANCHOR_SHIFT) + piece.offset

    def word(self, node: Node) -> bytes:
        start, end = node.byte_range
        return self.text[start:end]

    def anchor(self, node: Node) -> Anchor:
        start, end = node.byte_range
        return (start << ANCHOR_SHIFT) + end + self._origin

    def invalid(self, node: Node) -> Unreadable:
        """For what the grammar accepts and Go does not."""
        return syntax_error(self.file, node.start_byte + self.offset, node.end_byte + self.offset)

    def descend(self, node: Node) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.too_deep(node)

    def too_deep(self, node: Node) -> Unreadable:
        return Unreadable(self.anchor(node), f"the code is nested more than {MAX_DEPTH} levels deep")

    def type(self, node: Node) -> Type:
        start, end = node.byte_range
        if self.has_local_types or end - start > _LONGEST_REMEMBERED:
            return self._read_type(node)
        written = self.text[start:end]
        found = self.file.types.get(written)
        if found is None:
            found = self.file.types[written] = self._read_type(node)
        return found

    def bind_types(self, types: Mapping[bytes, Var | Type]) -> None:
        if types:
            self.names.update(types)
            self.has_local_types = True

    def _read_type(self, node: Node) -> Type:
        form = node.kind_id
        if form in PATHS:
            word = self.word(node)
            local = self.names.get(word)
            return local if isinstance(local, Type) else named_type(self.file, word)
        self.descend(node)
        found = self._compound_type(node, form)
        self.depth -= 1
        return found

    def _compound_type(self, node: Node, form: int) -> Type:
        parts = node.named_children
        if form in POINTERS:
            return pointer_to(self.type(parts[0]))
        if form in _SEQUENCES:
            return interned_type("", "[]", (self.type(parts[-1]),))
        if form == _MAP:
            return interned_type("", "map", (self.type(parts[0]), self.type(parts[1])))
        if form == _FUNC:
            return interned_type("", "func", tuple([of for _, of in self.parameters(node, "result")]))
        if form in SUBSCRIPTS:
            base, arguments = subscript(node)
            generic = self.type(base)
            return interned_type(generic.package, generic.name, tuple([self.type(argument) for argument in arguments]))
        if form in WRAPPERS or form == _NEGATED:
            return self.type(parts[0]) if len(parts) == 1 else ANY
        return interned_type("", {STRUCT: "struct", INTERFACE: "interface", _CHAN: "chan"}.get(form, "any"))

    def embedded_interfaces(self, interface: Node) -> tuple[Type, ...]:
        """Unions and pointer terms restrict the type but give it no methods."""
        elements = [child for child in interface.named_children if child.kind_id != METHOD]
        found = [self.type(element) for element in elements]
        return tuple(of for of in found if (of.package and not of.pointer) or of.name == "error")

    def bind_type_parameters(self, declaration: Node) -> tuple[Type, ...]:
        """Makes each stand for its constraint, and returns those."""
        listed = declaration.child_by_field_name("type_parameters")
        if listed is None:
            return ()
        groups = [group.named_children for group in listed.named_children]
        pairs = [(self.word(name), group[-1]) for group in groups for name in group[:-1]]
        self.bind_types({word: ANY for word, _ in pairs})  # constraints may mention each other
        found = []
        for word, node in pairs:
            constraint = self.type(node)
            if constraint == Type("", "interface") and unwrap(node).kind_id == INTERFACE:
                embedded = self.embedded_interfaces(unwrap(node))
                constraint = embedded[0] if len(embedded) == 1 else Type("", "interface", embedded)
            self.names[word] = constraint
            found.append(constraint)
        return tuple(found)

    def parameters(self, function: Node, field: str) -> list[tuple[bytes, Type]]:
        """The names and types of a "receiver", "parameters" or "result". A missing name is empty."""
        listed = function.child_by_field_name(field)
        if listed is None:
            return []
        if listed.kind_id != _PARAMETERS:
            return [(b"", self.type(listed))]
        found: list[tuple[bytes, Type]] = []
        unnamed: list[Node] = []
        for group in listed.named_children:
            *names, written = group.named_children
            is_variadic = group.kind_id == _VARIADIC
            if not names and not is_variadic:
                unnamed.append(written)
                continue
            of = interned_type("", "[]", (self.type(written),)) if is_variadic else self.type(written)
            if not names:
                return [*[(b"", self.type(lone)) for lone in unnamed], (b"", of)]
            # In a long `a, b, c T`, the grammar takes the first names for types.
            found += [(self.word(name), of) for name in unnamed + names]
            unnamed = []
        return found + [(b"", self.type(lone)) for lone in unnamed]

    def variables(self, function: Node, field: str, owner: Function) -> tuple[Var, ...]:
        return tuple([Var(interned_name(word), owner, of) for word, of in self.parameters(function, field)])

    def is_variadic(self, function: Node) -> bool:
        listed = function.child_by_field_name("parameters")
        groups = listed.named_children if listed else []
        return bool(groups) and groups[-1].kind_id == _VARIADIC
