"""Lowers expressions and conditions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final

import libcst as cst

from reconlint.ir.expressions import (
    FALSE,
    NIL,
    TRUE,
    UNKNOWN,
    Attr,
    Cast,
    Closure,
    Compose,
    Const,
    Expr,
    Global,
    Index,
    Op,
    Type,
    Var,
)
from reconlint.ir.instructions import Branch, Call, Jump, Label
from reconlint.languages.python.annotations import annotated
from reconlint.languages.python.builder import Builder
from reconlint.languages.python.scopes import Meaning, resolve, within
from reconlint.languages.python.syntax import dotted, target_names, unescape

LIST: Final = Type("", "[]")
MAP: Final = Type("", "map")

_CONSTANTS: Final = {"None": NIL, "True": TRUE, "False": FALSE}
_CASTS: Final = (Global("typing", "cast"), Global("typing_extensions", "cast"))
OPERATORS: Final[dict[type, str]] = {
    **dict.fromkeys((cst.Equal, cst.Is), "=="),
    **dict.fromkeys((cst.NotEqual, cst.IsNot), "!="),
    **dict.fromkeys((cst.In, cst.NotIn), "in"),
    **dict.fromkeys((cst.Add, cst.AddAssign), "+"),
    **dict.fromkeys((cst.Subtract, cst.SubtractAssign), "-"),
    **dict.fromkeys((cst.Multiply, cst.MultiplyAssign), "*"),
    **dict.fromkeys((cst.Divide, cst.DivideAssign), "/"),
    **dict.fromkeys((cst.Modulo, cst.ModuloAssign), "%"),
    cst.LessThan: "<",
    cst.LessThanEqual: "<=",
    cst.GreaterThan: ">",
    cst.GreaterThanEqual: ">=",
    cst.And: "and",
    cst.Or: "or",
}


class Expressions(Builder):
    def value(self, node: cst.CSTNode) -> Expr:
        lower = _LOWER.get(type(node))
        return lower(self, node) if lower else UNKNOWN

    def condition(self, node: cst.BaseExpression, no: Label) -> None:
        """Runs on when the condition holds."""
        yes = Label()
        self._test(node, yes, no, (yes, no))
        self.place(yes)

    def store(self, target: cst.BaseExpression, value: Expr, at: cst.CSTNode) -> None:
        if not isinstance(target, (cst.Tuple, cst.List)):
            # A slice stands for some of the elements.
            place = self.value(target)
            self.assign(Index(place.args[0], UNKNOWN) if isinstance(place, Op) and place.args else place, value, at)
            return
        whole = self.keep(value, at)
        starred = False
        for position, element in enumerate(target.elements):
            if type(element) is cst.StarredElement:
                starred = True
                self.store(element.value, Op("slice", (whole,)), at)
            else:
                offset = position - len(target.elements) if starred else position
                self.store(element.value, Op("unpack", (whole, Const(offset))), at)

    def loop(self, node: cst.For | cst.CompFor, items: Expr, done: Label) -> Label:
        """Opens a loop over `items`, and gives its head."""
        head = self.place(Label())
        self.branch(Op("more", (items,)), done, node.iter)
        self.store(node.target, Op("each", (items,)), node.target)
        return head

    def classes(self, node: cst.BaseExpression) -> tuple[Expr, ...]:
        """The alternatives in `(A, B)` or `A | B`."""
        if isinstance(node, cst.Tuple):
            return tuple(found for element in node.elements for found in self.classes(element.value))
        if isinstance(node, cst.BinaryOperation):
            return self.classes(node.left) + self.classes(node.right)
        return (self.value(node),)

    def call(self, node: cst.Call, results: tuple[Var, ...] | None = None) -> Expr:
        """Gives the call's value, which is `results[0]` unless it is a built-in that needs no call."""
        callee = self.value(node.func)
        if type(callee) is Global and (builtin := self._builtin(callee, node)):
            return builtin
        args, keywords, named = [], [], []
        for arg in node.args:
            value = Op("spread", (self.value(arg.value),)) if arg.star else self.value(arg.value)
            if arg.keyword or arg.star == "**":
                keywords.append(arg.keyword.value if arg.keyword else "**")
                named.append(value)
            else:
                args.append(value)
        if results is None:
            results = (self.temporary(),)
        self.code.append(Call(results, callee, (*args, *named), self.anchor(node), "", tuple(keywords), self.handler))
        return results[0] if results else UNKNOWN

    def _builtin(self, callee: Global, node: cst.Call) -> Expr | None:
        if (callee.package and callee not in _CASTS) or any(arg.star or arg.keyword for arg in node.args):
            return None
        match callee.name, [arg.value for arg in node.args]:
            case "len", [value]:
                return Op("len", (self.value(value),))
            case "isinstance", [value, classes]:
                return Op("is", (self.value(value), *self.classes(classes)))
            case "cast", [to, value] if callee.package:
                return Cast(self.value(value), annotated(to, self.scope))
            case "getattr", [value, cst.SimpleString() as name, *default]:
                attribute = Attr(self.value(value), name.raw_value)
                for fallback in default:
                    self.value(fallback)
                return attribute
            case "super", _:
                return self.function.as_base()
        return None

    def _test(self, node: cst.BaseExpression, yes: Label, no: Label, arms: tuple[Label, Label]) -> None:
        if type(node) is cst.BooleanOperation:
            right = Label()
            if type(node.operator) is cst.And:
                self._test(node.left, right, no, arms)
            else:
                self._test(node.left, yes, right, arms)
            self.place(right)
            self._test(node.right, yes, no, arms)
        elif type(node) is cst.UnaryOperation and type(node.operator) is cst.Not:
            self._test(node.expression, no, yes, arms)
        elif type(node) is cst.Comparison:
            left = self.value(node.left)
            for link in node.comparisons:
                other = self.value(link.comparator)
                holds = yes if link is node.comparisons[-1] else Label(len(self.code) + 1)
                edges = (no, holds) if type(link.operator) is cst.NotIn else (holds, no)
                test = Op(OPERATORS[type(link.operator)], (left, other))
                self.code.append(Branch(test, *edges, arms, self.anchor(node)))
                left = other
        else:
            self.code.append(Branch(self.value(node), yes, no, arms, self.anchor(node)))

    def _name(self, node: cst.Name) -> Expr:
        return _CONSTANTS.get(node.value) or resolve(self.scope, (node.value,))

    def _attribute(self, node: cst.Attribute) -> Expr:
        parts = dotted(node)
        return resolve(self.scope, parts) if parts else Attr(self.value(node.value), node.attr.value)

    def _number(self, node: cst.Integer | cst.Float) -> Expr:
        try:
            return Const(int(node.value, 0) if isinstance(node, cst.Integer) else float(node.value))
        except ValueError:  # more digits than Python converts
            return UNKNOWN

    def _string(self, node: cst.SimpleString) -> Expr:
        return Const(unescape(node.raw_value, node.prefix))

    def _formatted(self, node: cst.FormattedString | cst.TemplatedString) -> Expr:
        parts: list[Expr] = []
        for part in node.parts:
            if isinstance(part, (cst.FormattedStringText, cst.TemplatedStringText)):
                parts.append(Const(unescape(part.value, node.prefix).replace("{{", "{").replace("}}", "}")))
            elif isinstance(part, (cst.FormattedStringExpression, cst.TemplatedStringExpression)):
                parts.append(self.value(part.expression))
                for inner in part.format_spec or ():
                    if isinstance(inner, (cst.FormattedStringExpression, cst.TemplatedStringExpression)):
                        self.value(inner.expression)
        return Op("format", tuple(parts))

    def _concatenated(self, node: cst.ConcatenatedString) -> Expr:
        left, right = self.value(node.left), self.value(node.right)
        if isinstance(left, Const) and isinstance(right, Const):
            return Const(f"{left.value}{right.value}")
        sides = (side.args if isinstance(side, Op) else (side,) for side in (left, right))
        return Op("format", tuple(part for side in sides for part in side))

    def _subscript(self, node: cst.Subscript) -> Expr:
        base = self.value(node.value)
        keys: list[Expr] = []
        for element in node.slice:
            part = element.slice
            if isinstance(part, cst.Slice):
                keys += (self.value(bound) for bound in (part.lower, part.upper, part.step) if bound)
            elif isinstance(part, cst.Index):
                keys.append(self.value(part.value))
        if isinstance(node.slice[0].slice, cst.Slice):
            return Op("slice", (base, *keys))
        return Index(base, keys[0] if len(node.slice) == 1 else Op("?", tuple(keys)))

    def _display(self, node: cst.List | cst.Tuple | cst.Set | cst.Dict) -> Expr:
        entries: list[tuple[Expr | None, Expr]] = []
        for element in node.elements:
            key = self.value(element.key) if type(element) is cst.DictElement else None
            value = self.value(element.value)
            starred = type(element) in (cst.StarredElement, cst.StarredDictElement)
            entries.append((key, Op("spread", (value,)) if starred else value))
        return Compose(MAP if type(node) is cst.Dict else LIST, tuple(entries), self.anchor(node))

    def _starred(self, node: cst.StarredElement) -> Expr:
        return Op("spread", (self.value(node.value),))

    def _unary(self, node: cst.UnaryOperation) -> Expr:
        operand = self.value(node.expression)
        if type(node.operator) is cst.Minus and type(operand) is Const and isinstance(operand.value, (int, float)):
            return Const(-operand.value)
        return Op("not" if type(node.operator) is cst.Not else "?", (operand,))

    def _binary(self, node: cst.BinaryOperation) -> Expr:
        return Op(OPERATORS.get(type(node.operator), "?"), (self.value(node.left), self.value(node.right)))

    def _comparison(self, node: cst.Comparison) -> Expr:
        left = self.value(node.left)
        whole = None
        for link in node.comparisons:
            right = self.value(link.comparator)
            test = Op(OPERATORS[type(link.operator)], (left, right))
            if type(link.operator) is cst.NotIn:
                test = Op("not", (test,))
            whole = Op("and", (whole, test)) if whole else test
            left = right
        return whole or UNKNOWN

    def _boolean(self, node: cst.BooleanOperation) -> Expr:
        left = self.value(node.left)
        start = len(self.code)
        result = self.keep(left, node.left)
        more, end = Label(start + 2), Label()
        arms = (more, end) if type(node.operator) is cst.And else (end, more)
        self.code.append(Branch(result, *arms, arms, self.anchor(node.left)))
        right = self.value(node.right)
        if len(self.code) == more.index:  # the right side has no effects, so there is nothing to skip
            del self.code[start:]
            return Op(OPERATORS[type(node.operator)], (left, right))
        self.assign(result, right, node.right)
        self.place(end)
        return result

    def _choice(self, node: cst.IfExp) -> Expr:
        result = self.temporary()
        otherwise, end = Label(), Label()
        self.condition(node.test, otherwise)
        self.assign(result, self.value(node.body), node.body)
        self.code.append(Jump(end))
        self.place(otherwise)
        self.assign(result, self.value(node.orelse), node.orelse)
        self.place(end)
        return result

    def _walrus(self, node: cst.NamedExpr) -> Expr:
        target = self.value(node.target)
        self.assign(target, self.value(node.value), node)
        return target

    def _await(self, node: cst.Await) -> Expr:
        return self.value(node.expression)

    def _yield(self, node: cst.Yield) -> Expr:
        self.yields = True
        given = node.value.item if isinstance(node.value, cst.From) else node.value
        return self.keep(Op("?", (self.value(given),) if given else ()), node)

    def _lambda(self, node: cst.Lambda) -> Expr:
        for param in (*node.params.posonly_params, *node.params.params, *node.params.kwonly_params):
            if param.default:
                self.value(param.default)
        return Closure(self.function.enclose(node, self.scope))

    def _comprehension(self, node: Any) -> Expr:
        keyed = type(node) is cst.DictComp
        result = self.keep(Compose(MAP if keyed else LIST, (), self.anchor(node)), node)
        outside = self.scope
        loops = []
        clause: cst.CompFor | None = node.for_in
        while clause:
            items = self.value(clause.iter)
            first = len(self.code) + 1  # after the loop's head
            own: dict[str, Meaning] = {name: Var(name, self.function, at=first) for name in target_names(clause.target)}
            self.scope = within(own, self.scope)
            again, done = Label(), Label()
            loops.append((self.loop(clause, items, done), again, done))
            for test in clause.ifs:
                self.condition(test.test, again)
            clause = clause.inner_for_in
        if keyed:
            self.assign(Index(result, self.value(node.key)), self.value(node.value), node)
        else:
            self.assign(result, Op("append", (result, self.value(node.elt))), node)
        for head, again, done in reversed(loops):
            self.place(again)
            self.code.append(Jump(head))
            self.place(done)
        self.scope = outside
        return result


_LOWER: Final[dict[type, Callable[[Expressions, Any], Expr]]] = {
    cst.Name: Expressions._name,
    cst.Attribute: Expressions._attribute,
    cst.Call: Expressions.call,
    cst.SimpleString: Expressions._string,
    cst.ConcatenatedString: Expressions._concatenated,
    cst.Subscript: Expressions._subscript,
    cst.StarredElement: Expressions._starred,
    cst.UnaryOperation: Expressions._unary,
    cst.BinaryOperation: Expressions._binary,
    cst.Comparison: Expressions._comparison,
    cst.BooleanOperation: Expressions._boolean,
    cst.IfExp: Expressions._choice,
    cst.NamedExpr: Expressions._walrus,
    cst.Await: Expressions._await,
    cst.Yield: Expressions._yield,
    cst.Lambda: Expressions._lambda,
    **dict.fromkeys((cst.Integer, cst.Float), Expressions._number),
    **dict.fromkeys((cst.FormattedString, cst.TemplatedString), Expressions._formatted),
    **dict.fromkeys((cst.List, cst.Tuple, cst.Set, cst.Dict), Expressions._display),
    **dict.fromkeys((cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp), Expressions._comprehension),
}
