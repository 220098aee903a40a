"""Named functions and the initializers of package-level variables, each parsed only when asked."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from tree_sitter import Node

from reconlint.ir.declarations import Function
from reconlint.ir.expressions import UNKNOWN, Expr, Type, Var
from reconlint.ir.instructions import Instruction, Return
from reconlint.languages.go.assignments import zero_value
from reconlint.languages.go.control import BodyLowerer
from reconlint.languages.go.file import GoFile
from reconlint.languages.go.headers import Header, plain_header
from reconlint.languages.go.lexical import COMMENT, GAP, LOOSE_STRING, WORD, blank, decode, without_comments
from reconlint.languages.go.outline import Declaration
from reconlint.languages.go.source import anchor_at
from reconlint.languages.go.syntax import Piece, parse, syntax_error
from reconlint.languages.go.types import ANY, TypeReader, interned_type

_BRACE = re.compile(COMMENT + rb"|" + LOOSE_STRING + rb"|\b(?:struct|interface)" + GAP + rb"\{|(\{)")
_GENERIC = re.compile(WORD + GAP + rb"\[")
_RECEIVER_PARAMETERS = re.compile(rb"\[([^\]]*)\]")
_UNTYPED = re.compile(WORD + rb"\s*=")


def parse_declaration(file: GoFile, declaration: Declaration) -> Piece:
    """Anything but a function."""
    start, end = declaration.start, declaration.end
    if not declaration.kind:
        raise syntax_error(file, start, end)
    prefix = b"" if declaration.kind in ("package", "import") else declaration.kind.encode() + b" "
    return parse(file, start, file.code[start:end], prefix)


class _Declared(Function):
    def __init__(self, file: GoFile, declaration: Declaration, position: int = 0) -> None:
        self.file = file
        self.declaration = declaration
        self.name = declaration.names[position]
        self.package = file.package
        self.source = file.source
        self.anchor = anchor_at(declaration.name_at, declaration.name_at + len(declaration.names[0].encode()))
        self.receiver = interned_type(file.package, declaration.receiver) if declaration.receiver else None
        self.outer = None

    @cached_property
    def text(self) -> str:
        return decode(self._code)

    @cached_property
    def _code(self) -> bytes:
        return without_comments(self.file.code[self.declaration.start : self.declaration.end])

    def _unknown(self) -> list[Instruction]:
        return [Return((UNKNOWN,) * len(self.results), self.anchor)]


class GoFunction(_Declared):
    @cached_property
    def params(self) -> tuple[Var, ...]:  # type: ignore[override]
        return self._header.params

    @cached_property
    def results(self) -> tuple[Var, ...]:  # type: ignore[override]
        return self._header.results

    @cached_property
    def rest(self) -> Var | None:  # type: ignore[override]
        return self._header.rest

    @cached_property
    def body(self) -> Sequence[Instruction]:
        if self._header.end < self.declaration.end:
            with self.file.reading(self.declaration):
                piece = self._parse_body()
                lowerer = BodyLowerer(self.file, piece, self)
                lowerer.bind_types(self._header.type_parameters)
                return lowerer.lower_body(piece.node.named_children[-1])
        return self._unknown()

    def check(self) -> None:
        """Reports a syntax error in it, without lowering it."""
        if "body" not in vars(self) and self._header.end < self.declaration.end:
            with self.file.reading(self.declaration):
                self._parse_body()

    def _parse_body(self) -> Piece:
        start = self._header.end
        return parse(self.file, start, self._code[start - self.declaration.start :], b"func _()")

    @cached_property
    def _header(self) -> Header:
        if plain := plain_header(self.file, self.declaration.start, self):
            return plain
        with self.file.reading(self.declaration):
            return self._parse_header()
        return Header((Var("", self, self.receiver),) if self.receiver else (), (), self.declaration.end)

    def _parse_header(self) -> Header:
        file, start, name_at = self.file, self.declaration.start, self.declaration.name_at
        tokens = _BRACE.finditer(file.code, name_at, self.declaration.end)
        end = next((token.start() for token in tokens if token[1]), self.declaration.end)
        before, after = file.code[start:name_at], file.code[name_at:end]
        if self.receiver and _GENERIC.match(after):
            # The grammar has no generic methods: read a plain method for the receiver, and a function for the rest.
            method = parse(file, start, before + b"_()")
            function = parse(file, start, b"func" + blank(before[4:]).replace(b"\n", b" ") + after)
        else:
            method = function = parse(file, start, before + after)
        reader = TypeReader(file, function)
        if self.receiver and (listed := _RECEIVER_PARAMETERS.search(method.text, 0, len(before))):
            constraints = iter(file.project.constraints(self.receiver))
            reader.bind_types({word.strip(): next(constraints, ANY) for word in listed[1].split(b",")})
        receiver_reader = TypeReader(file, method)
        receiver_reader.bind_types(reader.names)
        reader.bind_type_parameters(function.node)
        params = receiver_reader.variables(method.node, "receiver", self)
        params += reader.variables(function.node, "parameters", self)
        rest = params[-1] if reader.is_variadic(function.node) else None
        return Header(params, reader.variables(function.node, "result", self), end, rest, reader.names)


class Initializer(_Declared):
    """Returns the value that its declaration gives a package-level variable or constant."""

    def __init__(self, file: GoFile, declaration: Declaration, position: int) -> None:
        super().__init__(file, declaration, position)
        self.params = ()
        self._position = position
        self._spec = declaration.repeats or declaration

    @cached_property
    def results(self) -> tuple[Var, ...]:  # type: ignore[override]
        return (Var("", self, self._declared_type()),)

    @cached_property
    def body(self) -> Sequence[Instruction]:
        with self.file.reading(self._spec):
            piece = parse_declaration(self.file, self._spec)
            lowerer = BodyLowerer(self.file, piece, self)
            value = self._value(lowerer, piece)
            start = self.declaration.start
            end = start + len(self.file.code[start : self.declaration.end].rstrip())
            lowerer.code.append(Return((value,), anchor_at(start, end)))
            lowerer.end_statement()
            return lowerer.code
        return self._unknown()

    def _declared_type(self) -> Type | None:
        if _UNTYPED.match(self.file.code, self._spec.start):
            return None  # spares parsing what may be a large table
        with self.file.reading(self._spec):
            piece = parse_declaration(self.file, self._spec)
            written = only_spec(piece).child_by_field_name("type")
            return TypeReader(self.file, piece).type(written) if written else None
        return None

    def _value(self, lowerer: BodyLowerer, piece: Piece) -> Expr:
        listed = only_spec(piece).child_by_field_name("value")
        if listed is None:
            of = self.results[0].type
            return zero_value(of, self.anchor) if of else UNKNOWN
        values = listed.named_children
        if len(values) == 1:
            return lowerer.results(values[0], len(self.declaration.names))[self._position]
        return lowerer.value(values[self._position]) if self._position < len(values) else UNKNOWN


def only_spec(piece: Piece) -> Node:
    specs = piece.node.named_children
    return specs[0] if specs else piece.node
