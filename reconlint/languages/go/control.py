"""Lowers blocks, branches, loops and closures."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final, NamedTuple

from tree_sitter import Node

from reconlint.ir.declarations import Function
from reconlint.ir.expressions import NIL, UNKNOWN, Cast, Closure, Expr, Op, Var
from reconlint.ir.instructions import Branch, Instruction, Jump, Label, Return
from reconlint.ir.source import Anchor
from reconlint.languages.go.assignments import AssignmentLowerer, has_type
from reconlint.languages.go.file import GoFile
from reconlint.languages.go.lexical import decode, without_comments
from reconlint.languages.go.source import anchor_at
from reconlint.languages.go.syntax import Piece, kind, kinds
from reconlint.languages.go.types import WRAPPERS

_BINARY, _UNARY = kind("binary_expression"), kind("unary_expression")
_BLOCK, _STATEMENTS, _IF = kind("block"), kind("statement_list"), kind("if_statement")
_FOR_CLAUSE, _RANGE_CLAUSE = kind("for_clause"), kind("range_clause")
_DEFAULT, _FALLTHROUGH = kind("default_case"), kind("fallthrough_statement")
_CLAUSES: Final = kinds("default_case", "expression_case", "type_case", "communication_case")

Arms = tuple[Label, Label]


class FunctionLiteral(Function):
    def __init__(self, outer: Function, anchor: Anchor, extent: Anchor) -> None:
        self.name = ""
        self.package = outer.package
        self.source = outer.source
        self.anchor = anchor
        self.receiver = None
        self.outer = outer
        self.code: list[Instruction] = []
        self._extent = extent

    @property
    def text(self) -> str:
        return decode(without_comments(self.source.quote(self._extent).encode()))

    @property
    def body(self) -> Sequence[Instruction]:
        return self.code


class _Exit(NamedTuple):
    """Where `break` and `continue` lead in one loop, switch or select."""

    name: bytes
    end: Label
    again: Label | None


class _Jumps:
    """The jumps of one function."""

    def __init__(self) -> None:
        self.exits: list[_Exit] = []
        self.labels: dict[bytes, Label] = {}
        self.gotos: list[tuple[Label, Node]] = []
        self.labelled: dict[int, bytes] = {}  # by where the statement starts
        self.next_clause: Label | None = None
        self.last_placed = -1


class BodyLowerer(AssignmentLowerer):
    def __init__(self, file: GoFile, piece: Piece, function: Function) -> None:
        super().__init__(file, piece, function)
        self.jumps = _Jumps()

    def lower_body(self, block: Node) -> list[Instruction]:
        function = self.function
        outer = self.open_scope()
        for var in (*function.params, *function.results):
            self.bind(var.name.encode(), var)
        self._statements(block)
        code = self.code
        if not code or not isinstance(code[-1], Return) or self.jumps.last_placed == len(code):
            end = block.end_byte + self.offset
            code.append(Return(function.results, anchor_at(end - 1, end)))
        # Deferred calls and the caller see named results after any return.
        self.mentioned += function.results
        self.end_statement()
        self.close_scope(outer)
        for label, node in self.jumps.gotos:
            if label.index < 0:
                raise self.invalid(node)
        return code

    def closure(self, node: Node) -> Expr:
        start = node.start_byte + self.offset
        literal = FunctionLiteral(self.function, anchor_at(start, start + len("func")), self.anchor(node))
        literal.params = self.variables(node, "parameters", literal)
        literal.results = self.variables(node, "result", literal)
        if self.is_variadic(node):
            literal.rest = literal.params[-1]
        saved = self.function, self.code, self.mentioned, self.captures, self.jumps
        captures: list[Var] = []
        self.function, self.code, self.mentioned, self.captures, self.jumps = literal, [], [], captures, _Jumps()
        literal.code = self.lower_body(node.named_children[-1])
        self.function, self.code, self.mentioned, self.captures, self.jumps = saved
        self.mentioned += dict.fromkeys(captures)
        return Closure(literal)

    def _place(self, label: Label) -> None:
        label.index = self.jumps.last_placed = len(self.code)

    def _statement(self, node: Node | None) -> None:
        if node is not None and (lower := _LOWER.get(node.kind_id)):
            lower(self, node)
            if self.mentioned:
                self.end_statement()

    def _statements(self, parent: Node) -> None:
        """Those of a block or clause."""
        parts = parent.named_children
        if parts and parts[-1].kind_id == _STATEMENTS:
            self.descend(parent)
            for node in parts[-1].named_children:
                self._statement(node)
            self.depth -= 1

    def _block(self, node: Node) -> None:
        outer = self.open_scope()
        self._statements(node)
        self.close_scope(outer)

    def _branch(self, test: Expr, yes: Label, no: Label, arms: Arms, node: Node) -> None:
        self.code.append(Branch(test, yes, no, arms, self.anchor(node)))
        self.end_statement()

    def _condition(self, node: Node, yes: Label, no: Label, arms: Arms) -> None:
        # Chains lean to the left, so going down that side in a loop lets them be any length.
        pending: list[tuple[Label, Node, Label, Label]] = []
        while True:
            form = node.kind_id
            if form in WRAPPERS:
                node = node.named_children[0]
            elif form == _UNARY and self.text[node.start_byte] == ord("!"):
                node, yes, no = node.named_children[0], no, yes
            elif form == _BINARY and (sign := self.word((parts := node.children)[1])) in (b"&&", b"||"):
                second = Label()
                pending.append((second, parts[2], yes, no))
                node = parts[0]
                yes, no = (second, no) if sign == b"&&" else (yes, second)
            else:
                break
        self._branch(self.value(node), yes, no, arms, node)
        for label, right, yes, no in reversed(pending):
            self._place(label)
            self.descend(right)
            self._condition(right, yes, no, arms)
            self.depth -= 1

    def _if(self, node: Node) -> None:
        outer = self.open_scope()
        scopes = [outer]
        end = Label()
        while True:
            parts = node.named_children
            otherwise = parts.pop() if parts[-2].kind_id == _BLOCK else None
            if len(parts) == 3:
                self._statement(parts[0])
            yes, no = arms = Label(), Label() if otherwise else end
            self._condition(parts[-2], yes, no, arms)
            self._place(yes)
            self._block(parts[-1])
            if otherwise is None:
                break
            self.code.append(Jump(end))
            self._place(no)
            if otherwise.kind_id != _IF:
                self._block(otherwise)
                break
            scopes.append(self.open_scope())
            node = otherwise
        self._place(end)
        for outer in reversed(scopes):
            self.close_scope(outer)

    def _for(self, node: Node) -> None:
        *header, block = node.named_children
        clause = header[0] if header else None
        outer = self.open_scope()
        head, body, end = Label(), Label(), Label()
        update = None
        if clause and clause.kind_id == _RANGE_CLAUSE:
            self._range(clause, head, body, end)
        else:
            if clause and clause.kind_id == _FOR_CLAUSE:
                self._statement(clause.child_by_field_name("initializer"))
                update = clause.child_by_field_name("update")
                clause = clause.child_by_field_name("condition")
            self._place(head)
            if clause:
                self._condition(clause, body, end, (body, end))
            self._place(body)
        again = Label() if update else head
        self.jumps.exits.append(_Exit(self.jumps.labelled.get(node.start_byte, b""), end, again))
        self._block(block)
        self.jumps.exits.pop()
        if update:
            self._place(again)
            self._statement(update)
        self.code.append(Jump(head))
        self._place(end)
        self.close_scope(outer)

    def _range(self, clause: Node, head: Label, body: Label, end: Label) -> None:
        *left, right = clause.named_children
        items = (self.value(right),)
        anchor = self.anchor(clause)
        self._place(head)
        self.code.append(Branch(Op("more", items), body, end, (body, end), anchor))
        self._place(body)
        if left:
            declares = self.word(clause.children[1]) == b":="
            for name, op in zip(left[0].named_children, ("key", "each"), strict=False):
                if self.word(name) != b"_":
                    self.store(self.targets([name], declares)[0], Op(op, items), anchor)
        self.end_statement()

    def _clauses(
        self, node: Node, test: Callable[[Node, Arms], None], enter: Callable[[Node], None] | None = None
    ) -> None:
        """Lays a switch or select out like an else-if chain, with its default last."""
        clauses = _clauses_of(node)
        starts = [Label() for _ in clauses]
        end = Label()
        order = sorted(range(len(clauses)), key=lambda at: clauses[at].kind_id == _DEFAULT)
        # A default that falls through cannot move, or it would jump backwards. Then all the tests come first.
        fixed_default = order[-1] if order and _is_default_that_falls_through(clauses[order[-1]]) else None
        if fixed_default is not None:
            order.sort()
            for at in order:
                if at != fixed_default:
                    test(clauses[at], (starts[at], miss := Label()))
                    self._place(miss)
            self.code.append(Jump(starts[fixed_default]))
        jumps = self.jumps
        jumps.exits.append(_Exit(jumps.labelled.get(node.start_byte, b""), end, None))
        enclosing = jumps.next_clause
        for at in order:
            clause, miss = clauses[at], Label()
            if fixed_default is None and clause.kind_id != _DEFAULT:
                test(clause, (starts[at], miss))
            self._place(starts[at])
            outer = self.open_scope()
            if enter:
                enter(clause)
            jumps.next_clause = starts[at + 1] if at + 1 < len(starts) else None
            self._statements(clause)
            self.close_scope(outer)
            if at != order[-1]:
                self.code.append(Jump(end))
            self._place(miss)
        jumps.next_clause = enclosing
        jumps.exits.pop()
        self._place(end)

    def _subject(self, node: Node) -> tuple[Expr | None, list[Var]]:
        """What a switch is about, and the variables that each use of it mentions."""
        self._statement(node.child_by_field_name("initializer"))
        written = node.child_by_field_name("value")
        subject = self.value(written) if written else None
        return subject, self.mentioned[:]

    def _switch(self, node: Node) -> None:
        outer = self.open_scope()
        self._clauses(node, partial(self._test_values, *self._subject(node)))
        self.close_scope(outer)

    def _test_values(self, tag: Expr | None, subject_vars: list[Var], clause: Node, arms: Arms) -> None:
        cases = clause.named_children[0].named_children
        for case in cases:
            miss = arms[1] if case is cases[-1] else Label()
            if tag is None:
                self._condition(case, arms[0], miss, arms)
            else:
                self.mentioned += subject_vars
                self._branch(Op("==", (tag, self.value(case))), arms[0], miss, arms, case)
            self._place(miss)

    def _type_switch(self, node: Node) -> None:
        outer = self.open_scope()
        subject, subject_vars = self._subject(node)
        value = subject or UNKNOWN
        alias = node.child_by_field_name("alias")
        enter = partial(self._narrow, value, subject_vars, alias) if alias else None
        self._clauses(node, partial(self._test_types, value, subject_vars), enter)
        self.close_scope(outer)

    def _test_types(self, subject: Expr, subject_vars: list[Var], clause: Node, arms: Arms) -> None:
        cases = _case_types(clause)
        for case in cases:
            miss = arms[1] if case is cases[-1] else Label()
            test = Op("==", (subject, NIL)) if self.word(case) == b"nil" else has_type(subject, [self.type(case)])
            self.mentioned += subject_vars
            self._branch(test, arms[0], miss, arms, case)
            self._place(miss)

    def _narrow(self, subject: Expr, subject_vars: list[Var], alias: Node, clause: Node) -> None:
        cases = _case_types(clause)
        of = self.type(cases[0]) if len(cases) == 1 and self.word(cases[0]) != b"nil" else None
        self.mentioned += subject_vars
        self.store(self.declare(self.word(alias), of), Cast(subject, of) if of else subject, self.anchor(alias))
        self.end_statement()

    def _select(self, node: Node) -> None:
        clauses = _clauses_of(node)
        # Without a default, a select waits: its last case is what happens when no other does.
        last_resort = clauses[-1] if clauses and all(clause.kind_id != _DEFAULT for clause in clauses) else None
        self._clauses(node, partial(self._test_ready, last_resort), self._communicate)

    def _test_ready(self, last_resort: Node | None, clause: Node, arms: Arms) -> None:
        if clause != last_resort:
            self._branch(UNKNOWN, *arms, arms, clause.named_children[0])

    def _communicate(self, clause: Node) -> None:
        self._statement(clause.child_by_field_name("communication"))

    def _labelled(self, node: Node) -> None:
        name, *rest = node.named_children
        self._place(self.jumps.labels.setdefault(self.word(name), Label()))
        if rest:
            self.jumps.labelled[rest[0].start_byte] = self.word(name)
            self.descend(node)
            self._statement(rest[0])
            self.depth -= 1

    def _goto(self, node: Node) -> None:
        label = self.jumps.labels.setdefault(self.word(node.named_children[0]), Label())
        self.jumps.gotos.append((label, node))
        self.code.append(Jump(label, self.anchor(node)))

    def _break_or_continue(self, node: Node) -> None:
        keyword, *name = map(self.word, node.children)
        for around in reversed(self.jumps.exits):
            target = around.end if keyword == b"break" else around.again
            if target and (not name or name[0] == around.name):
                self.code.append(Jump(target, self.anchor(node)))
                return
        raise self.invalid(node)

    def _fallthrough(self, node: Node) -> None:
        if self.jumps.next_clause is None:
            raise self.invalid(node)
        self.code.append(Jump(self.jumps.next_clause))


def _clauses_of(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.kind_id in _CLAUSES]


def _case_types(clause: Node) -> list[Node]:
    return [child for child in clause.named_children if child.kind_id != _STATEMENTS]


def _is_default_that_falls_through(clause: Node) -> bool:
    bodies = clause.named_children if clause.kind_id == _DEFAULT else []
    return any(statement.kind_id == _FALLTHROUGH for body in bodies for statement in body.named_children)


_LOWER: Final[dict[int, Callable[[BodyLowerer, Node], None]]] = {
    kind("expression_statement"): BodyLowerer.expression_statement,
    kind("short_var_declaration"): BodyLowerer.short_declaration,
    kind("assignment_statement"): BodyLowerer.assignment,
    kind("inc_statement"): BodyLowerer.increment,
    kind("dec_statement"): BodyLowerer.increment,
    kind("send_statement"): BodyLowerer.send,
    kind("receive_statement"): BodyLowerer.receive,
    kind("go_statement"): BodyLowerer.go_or_defer,
    kind("defer_statement"): BodyLowerer.go_or_defer,
    kind("return_statement"): BodyLowerer.return_statement,
    kind("var_declaration"): BodyLowerer.value_declaration,
    kind("const_declaration"): BodyLowerer.value_declaration,
    kind("type_declaration"): BodyLowerer.type_declaration,
    kind("for_statement"): BodyLowerer._for,
    kind("expression_switch_statement"): BodyLowerer._switch,
    kind("type_switch_statement"): BodyLowerer._type_switch,
    kind("select_statement"): BodyLowerer._select,
    kind("labeled_statement"): BodyLowerer._labelled,
    kind("goto_statement"): BodyLowerer._goto,
    kind("break_statement"): BodyLowerer._break_or_continue,
    kind("continue_statement"): BodyLowerer._break_or_continue,
    _FALLTHROUGH: BodyLowerer._fallthrough,
    _BLOCK: BodyLowerer._block,
    _IF: BodyLowerer._if,
}
