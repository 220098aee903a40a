"""Lowers the statements that do not branch, and keeps track of scopes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from tree_sitter import Node

from reconlint.ir.declarations import Function
from reconlint.ir.expressions import FALSE, NIL, UNKNOWN, Cast, Compose, Const, Expr, Global, Index, Op, Type, Var
from reconlint.ir.instructions import Assign, Call, Return
from reconlint.ir.source import Anchor
from reconlint.languages.go.expressions import CALLS, OPERATORS, ExpressionLowerer
from reconlint.languages.go.file import NUMBERS, GoFile, Unreadable
from reconlint.languages.go.lexical import decode
from reconlint.languages.go.syntax import Piece, kind
from reconlint.languages.go.types import ANY, WRAPPERS, interned_name, unwrap

_SPEC_LIST: Final = kind("var_spec_list")
_ONE: Final = Const(1)
_ZEROS: Final[dict[str, Expr]] = {
    **dict.fromkeys(("error", "any", "interface", "[]", "map", "func", "chan"), NIL),
    **dict.fromkeys(NUMBERS, Const(0)),
    "bool": FALSE,
    "string": Const(""),
}


def zero_value(of: Type, anchor: Anchor) -> Expr:
    if of.pointer:
        return NIL
    return _ZEROS[of.name] if not of.package and of.name in _ZEROS else Compose(of, (), anchor)


def has_type(value: Expr, types: Sequence[Type]) -> Expr:
    return Op("is", (value, *[Global(of.package, of.name) for of in types]))


class AssignmentLowerer(ExpressionLowerer):
    def __init__(self, file: GoFile, piece: Piece, function: Function) -> None:
        super().__init__(file, piece, function)
        self.scope: dict[bytes, Var | Type | None] = {}  # the innermost block's names, and what each one hides
        self.captures: list[Var] = []  # the variables of enclosing functions that this one mentions

    def open_scope(self) -> dict[bytes, Var | Type | None]:
        outer, self.scope = self.scope, {}
        return outer

    def close_scope(self, outer: dict[bytes, Var | Type | None]) -> None:
        for word, hidden in self.scope.items():
            if hidden is None:
                del self.names[word]
            else:
                self.names[word] = hidden
        self.scope = outer

    def bind(self, word: bytes, meaning: Var | Type) -> None:
        if word != b"_":
            self.scope.setdefault(word, self.names.get(word))
            self.names[word] = meaning

    def declare(self, word: bytes, of: Type | None = None) -> Var:
        """Its `first` stays open until an instruction sets it."""
        var = Var(interned_name(word), self.function, of, -1)
        self.mentioned.append(var)
        self.bind(word, var)
        return var

    def end_statement(self) -> None:
        """Whatever it mentions lives until its last instruction."""
        last, function = len(self.code) - 1, self.function
        for var in self.mentioned:
            if var.owner is not function:
                var.captured = True
                self.captures.append(var)
            elif var.last < last:
                var.last = last
        self.mentioned.clear()

    def targets(self, nodes: Sequence[Node], declares: bool, of: Type | None = None) -> list[Expr]:
        found: list[Expr] = []
        for node in nodes:
            word = self.word(node)
            is_new = word == b"_" or (declares and word not in self.scope)
            found.append(self.declare(word, of) if is_new else self.value(node))
        return found

    def source(self, node: Node) -> Call | Expr:
        """Like `value`, but an outermost call is left for the caller to emit."""
        form = node.kind_id
        if form in WRAPPERS:
            return self.source(unwrap(node))
        return self.call(node) if form in CALLS else self.value(node)

    def results(self, node: Node, count: int) -> tuple[Expr, ...]:
        """The `count` values of one expression."""
        value = self.source(node)
        if not isinstance(value, Call):
            return self._with_ok(value, count, node)
        value.results = tuple([self.temporary() for _ in range(count)])
        self.code.append(value)
        return value.results

    def _with_ok(self, value: Expr, count: int, node: Node) -> tuple[Expr, ...]:
        if count == 1:
            return (value,)
        if count != 2:
            raise self.invalid(node)
        if isinstance(value, Index):
            return value, Op("has", (value.base, value.key))
        if isinstance(value, Cast) and value.type:
            return value, has_type(value.value, [value.type])
        return value, UNKNOWN

    def assign(
        self, left: Sequence[Node], right: Sequence[Node], node: Node, declares: bool, of: Type | None = None
    ) -> None:
        anchor = self.anchor(node)
        if len(right) == 1:
            # A call among the targets, as in `f().x = g()`, runs before those on the right.
            targets = [] if declares else self.targets(left, False)
            value = self.source(right[0])
            if declares:
                targets = self.targets(left, True, of)
            if isinstance(value, Call):
                self._receive(targets, value, anchor)
            elif len(targets) == 1:
                self.store(targets[0], value, anchor)
            else:
                # The `ok` goes first: in `x, ok = x.(T)` it has to see the old x.
                for target, part in reversed(list(zip(targets, self._with_ok(value, len(left), node), strict=True))):
                    self.store(target, part, anchor)
            return
        if len(left) != len(right):
            raise self.invalid(node)
        values = [self.value(part) for part in right]
        if not declares or any(self.word(name) in self.scope for name in left):
            values = [self._snapshot(value, anchor) for value in values]
        pairs = zip(self.targets(left, declares, of), values, strict=True)
        # Variables go last: in `i, a[i] = x, y` the index is the old i.
        for target, value in sorted(pairs, key=lambda pair: isinstance(pair[0], Var)):
            self.store(target, value, anchor)

    def store(self, target: Expr, value: Expr, anchor: Anchor) -> None:
        if type(target) is Var and target.first < 0:
            target.first = len(self.code)
        self.code.append(Assign(target, value, anchor))

    def _snapshot(self, value: Expr, anchor: Anchor) -> Expr:
        if isinstance(value, Const) or (isinstance(value, Var) and not value.name):
            return value
        copy = self.temporary()
        self.code.append(Assign(copy, value, anchor))
        return copy

    def _receive(self, targets: list[Expr], call: Call, anchor: Anchor) -> None:
        code, at = self.code, len(self.code)
        code.append(call)
        for target in targets:
            if type(target) is not Var:
                result = Var("", self.function, None, at)
                self.mentioned.append(result)
                code.append(Assign(target, result, anchor))
            elif (result := target).first < 0:
                result.first = at
            call.results += (result,)

    def short_declaration(self, node: Node) -> None:
        left, right = node.named_children
        self.assign(left.named_children, right.named_children, node, True)

    def assignment(self, node: Node) -> None:
        left, operator, right = node.children
        sign = self.word(operator)
        if sign == b"=":
            self.assign(left.named_children, right.named_children, node, False)
            return
        target = self.value(left.named_children[0])
        value = Op(OPERATORS.get(sign[:-1], "?"), (target, self.value(right.named_children[0])))
        self.store(target, value, self.anchor(node))

    def increment(self, node: Node) -> None:
        operand, operator = node.children
        target = self.value(operand)
        self.store(target, Op(decode(self.word(operator)[:1]), (target, _ONE)), self.anchor(node))

    def send(self, node: Node) -> None:
        channel, value = node.named_children
        self.store(Op("deref", (self.value(channel),)), self.value(value), self.anchor(node))

    def receive(self, node: Node) -> None:
        *left, right = node.named_children
        if left:
            self.assign(left[0].named_children, [right], node, self.word(node.children[1]) == b":=")
        else:
            self.value(right)

    def expression_statement(self, node: Node) -> None:
        value = self.source(node.named_children[0])
        if isinstance(value, Call):
            self.code.append(value)

    def go_or_defer(self, node: Node) -> None:
        keyword, operand = node.children
        operand = unwrap(operand)
        call = self.call(operand, decode(self.word(keyword))) if operand.kind_id in CALLS else None
        if not isinstance(call, Call):
            raise self.invalid(node)
        self.code.append(call)

    def return_statement(self, node: Node) -> None:
        listed = node.named_children
        written = listed[0].named_children if listed else []
        results = self.function.results
        values: tuple[Expr, ...]
        if not written:
            values = results
            self.mentioned += results
        elif len(written) == len(results):
            values = tuple([self.value(part) for part in written])
        elif len(written) == 1 and results and unwrap(written[0]).kind_id in CALLS:
            values = self.results(written[0], len(results))
        else:
            raise Unreadable(self.anchor(node), "this return does not match the function's results")
        self.code.append(Return(values, self.anchor(node)))

    def value_declaration(self, node: Node) -> None:
        specs = node.named_children
        if specs and specs[0].kind_id == _SPEC_LIST:
            specs = specs[0].named_children
        for spec in specs:
            whole = node if len(specs) == 1 else spec
            names = [name for name in spec.children_by_field_name("name") if name.is_named]
            written, values = spec.child_by_field_name("type"), spec.child_by_field_name("value")
            of = self.type(written) if written else None
            if values:
                self.assign(names, values.named_children, whole, True, of)
            else:
                anchor = self.anchor(whole)
                for target in self.targets(names, True, of):
                    self.store(target, zero_value(of, anchor) if of else UNKNOWN, anchor)
            self.end_statement()

    def type_declaration(self, node: Node) -> None:
        """A local type has no methods of its own, so it can stand for what it is made of."""
        self.has_local_types = True
        for spec in node.named_children:
            name, *_, written = spec.named_children
            self.bind(self.word(name), ANY)
            self.bind(self.word(name), self.type(written))
