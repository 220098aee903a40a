"""Reads a top-level type declaration."""

from __future__ import annotations

from tree_sitter import Node

from reconlint.ir.declarations import Class, Field, Signature
from reconlint.ir.expressions import Type
from reconlint.languages.go.file import GoFile
from reconlint.languages.go.functions import only_spec, parse_declaration
from reconlint.languages.go.lexical import comment_spans, decode
from reconlint.languages.go.outline import Declaration
from reconlint.languages.go.syntax import kind
from reconlint.languages.go.types import ANY, INTERFACE, METHOD, STRUCT, TypeReader, interned_type, pointer_to, unwrap

_ALIAS, _SPEC = kind("type_alias"), kind("type_spec")


class NamedType:
    """If it cannot be parsed, it is a type of form "other" about which nothing is known."""

    def __init__(self, file: GoFile, declaration: Declaration) -> None:
        self.type = interned_type(file.package, declaration.names[0])
        self.alias_of: Type | None = None
        self.constraints: tuple[Type, ...] = ()
        self.members: dict[str, Field | Signature] = {}
        self.underlying = ANY
        self.form = "other"
        self.bases: tuple[Type, ...] = ()
        self._fields: list[str] = []
        with file.reading(declaration):
            piece = parse_declaration(file, declaration)
            self._read(TypeReader(file, piece), only_spec(piece))
        self.declared = self._as_class(file.code[declaration.comments_start : declaration.start])

    def _as_class(self, above: bytes) -> Class:
        comment = "\n".join(decode(above[start:end]).rstrip() for start, end in comment_spans(above))
        return Class(self.type, self.form, self.bases, tuple(self._fields), comment)

    def _read(self, reader: TypeReader, spec: Node) -> None:
        if spec.kind_id not in (_ALIAS, _SPEC):
            raise reader.invalid(spec)
        self.constraints = reader.bind_type_parameters(spec)
        written = unwrap(spec.named_children[-1])
        self.underlying = reader.type(written)
        if written.kind_id == STRUCT:
            self.form = "struct"
            for field in written.named_children[0].named_children:
                self._read_field(reader, field)
        elif written.kind_id == INTERFACE:
            self.form = "interface"
            self.bases = reader.embedded_interfaces(written)
            for method in written.named_children:
                if method.kind_id == METHOD:
                    self._read_method(reader, method)
        elif spec.kind_id == _ALIAS:
            self.alias_of = self.underlying
        else:
            self.bases = (self.underlying,)

    def _read_field(self, reader: TypeReader, field: Node) -> None:
        written = field.child_by_field_name("type")
        of = reader.type(written) if written else ANY
        names = [decode(reader.word(name)) for name in field.children_by_field_name("name") if name.is_named]
        if not names:
            of = pointer_to(of) if reader.word(field).startswith(b"*") else of
            names = [of.name]
            self.bases += (of,)
        self._fields += names
        self.members.update(dict.fromkeys(names, Field(of)))

    def _read_method(self, reader: TypeReader, method: Node) -> None:
        params = tuple(of for _, of in reader.parameters(method, "parameters"))
        results = tuple(of for _, of in reader.parameters(method, "result"))
        self.members[decode(reader.word(method.named_children[0]))] = Signature(self.type, params, results)
