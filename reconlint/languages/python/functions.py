"""Functions, lambdas, top-level code and initializers. Everything about them is worked out on first use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import libcst as cst

from reconlint.ir.declarations import Decorator, Function
from reconlint.ir.expressions import UNKNOWN, Cast, Compose, Const, Expr, Global, Op, Type, Var
from reconlint.ir.instructions import Instruction, Return
from reconlint.ir.source import Problem
from reconlint.languages.python.annotations import annotated
from reconlint.languages.python.builder import MAX_INSTRUCTIONS, TooLarge
from reconlint.languages.python.expressions import Expressions
from reconlint.languages.python.scopes import Meaning, Scope, within
from reconlint.languages.python.statements import Statements
from reconlint.languages.python.syntax import descendants, dotted, targets, words

if TYPE_CHECKING:
    from reconlint.languages.python.classes import PythonClass
    from reconlint.languages.python.module import Module

_HANDLERS = (cst.ExceptHandler, cst.ExceptStarHandler)


class PythonFunction(Function):
    """On its own, an initializer: a function that returns one expression."""

    def __init__(
        self, module: Module, node: Any, name: str, around: Scope, outer: PythonFunction | None = None
    ) -> None:
        self.module = module
        self.node = node
        self.name = name
        self.package = module.name
        self.source = module.source
        self.anchor = module.source.anchor(node.name if type(node) is cst.FunctionDef else node)
        self.around = around
        self.outer: PythonFunction | None = outer
        self.receiver = None
        self.static = False
        self.owner: PythonClass | None = None
        self.nested: list[Function] = []

    @cached_property
    def key(self) -> str:
        if type(self.node) in (cst.FunctionDef, cst.Module):  # only these get their anchors in a fixed order
            return super().key
        around = self.outer.key if self.outer else f"{self.source.path}\0"
        return f"{around}\0{self.name}\0{self.module.source.node_numbers.get(self.node)}"

    @cached_property
    def params(self) -> tuple[Var, ...]:  # type: ignore[override]
        return ()

    @cached_property
    def results(self) -> tuple[Var, ...]:  # type: ignore[override]
        returns = getattr(self.node, "returns", None)
        return (Var("", self, annotated(returns, self.around, self.receiver)),)

    @cached_property
    def text(self) -> str:
        return words(self.node)

    @cached_property
    def body(self) -> Sequence[Instruction]:
        try:
            return self._lower(Statements(self, self.scope))
        except RecursionError:
            cause = "the function is nested too deeply"
        except TooLarge:
            cause = f"the function has more than {MAX_INSTRUCTIONS} steps"
        self.module.source.problems.append(Problem(self.source.region(self.anchor), cause))
        return [Return((UNKNOWN,), self.anchor)]

    @cached_property
    def names(self) -> dict[str, Meaning]:
        return {}

    @property
    def variables(self) -> list[Var]:
        return [meaning for meaning in self.names.values() if isinstance(meaning, Var)]

    def scope(self, name: str) -> Meaning:
        return self.names.get(name) or self.around(name)

    def enclose(self, node: cst.Lambda, scope: Scope) -> Function:
        return Definition(self.module, node, "", scope, self)

    def as_base(self) -> Expr:
        """What `super()` is here."""
        if self.owner and self.params and not self.static:
            return Cast(self.params[0], next(iter(self.owner.declaration.bases), Type("", "object")))
        return self.outer.as_base() if self.outer else UNKNOWN

    def _lower(self, lowering: Statements) -> list[Instruction]:
        return lowering.result(self.node)


class TopLevel(PythonFunction):
    """A file's code outside its functions and classes."""

    @cached_property
    def text(self) -> str:
        return words(self.node, skip=(cst.FunctionDef, cst.ClassDef))

    @cached_property
    def names(self) -> dict[str, Meaning]:
        # `except ... as name` does not outlive its clause, so no function can rely on it.
        caught = [dotted(node.name.name)[0] for node in self.module.statements if type(node) in _HANDLERS and node.name]
        return {name: Var(name, self) for name in caught if name not in self.module.bindings}

    def _lower(self, lowering: Statements) -> list[Instruction]:
        return lowering.body(self.node)


class Definition(PythonFunction):
    """A `def` or a lambda."""

    statements: Sequence[Any] = ()
    classes: Mapping[str, str] = {}  # the dotted name of each class that it defines

    @cached_property
    def params(self) -> tuple[Var, ...]:  # type: ignore[override]
        params = tuple(
            Var(node.name.value, self, annotated(node.annotation, self.around, self.receiver)) for node in self._params
        )
        for var, node in zip(params, self._params, strict=True):
            if node.star and var.type:
                var.type = Type("", "[]", (var.type,)) if node.star == "*" else None
        if params and self.receiver and not self.static and not self._params[0].star:
            params[0].type = self.receiver
        return params

    @cached_property
    def rest(self) -> Var | None:  # type: ignore[override]
        return self._param(self.node.params.star_arg)

    @cached_property
    def keywords(self) -> Var | None:  # type: ignore[override]
        return self._param(self.node.params.star_kwarg)

    @cached_property
    def defaults(self) -> Mapping[Var, Expr]:  # type: ignore[override]
        written = zip(self.params, self._params, strict=True)
        values = {var: self._outside(node.default) for var, node in written if node.default}
        return {
            var: value
            for var, value in values.items()
            if isinstance(value, (Const, Global)) or (isinstance(value, Compose) and not value.entries)
        }

    @cached_property
    def decorators(self) -> tuple[Decorator, ...]:  # type: ignore[override]
        return tuple(self._decorator(line.decorator) for line in getattr(self.node, "decorators", ()))

    @cached_property
    def names(self) -> dict[str, Meaning]:
        variables = {var.name: var for var in self.params}
        not_variables: dict[str, Meaning] = dict(self.classes)
        bound: list[cst.CSTNode] = []
        nonlocals = []
        for node in self.statements:
            kind = type(node)
            if kind is cst.Import or kind is cst.ImportFrom:
                not_variables = self.module.imported(node) | not_variables
            elif kind is cst.Global:
                not_variables |= {item.name.value: self.module.scope(item.name.value) for item in node.names}
            elif kind is cst.Nonlocal:
                nonlocals += [item.name.value for item in node.names]
            elif kind is cst.FunctionDef:
                bound.append(node.name)
            elif kind in _HANDLERS and node.name:
                bound.append(node.name.name)
            else:
                bound += [target for target, _ in targets(node)]
        if self.module.has_walrus:
            inside = descendants(self.node, skip=(cst.FunctionDef, cst.ClassDef, cst.Lambda))
            bound += [node.target for node in inside if type(node) is cst.NamedExpr]
        for name in bound:
            if type(name) is cst.Name and name.value not in variables:
                variables[name.value] = Var(name.value, self)
        names: dict[str, Meaning] = {**variables, **not_variables, **{var.name: var for var in self.params}}
        for outer_name in nonlocals:
            names.pop(outer_name, None)
        scope = within(names, self.around)
        for node in self.statements:
            if type(node) is cst.AnnAssign and type(node.target) is cst.Name and node.target.value in variables:
                var = variables[node.target.value]
                if var not in self.params:
                    var.type = var.type or annotated(node.annotation, scope, self.receiver)
        return names

    @cached_property
    def _params(self) -> list[cst.Param]:
        written = self.node.params
        listed = (
            *written.posonly_params,
            *written.params,
            written.star_arg,
            *written.kwonly_params,
            written.star_kwarg,
        )
        return [node for node in listed if isinstance(node, cst.Param)]

    def _param(self, node: object) -> Var | None:
        return self.params[self._params.index(node)] if isinstance(node, cst.Param) else None

    def _outside(self, node: cst.BaseExpression) -> Expr:
        """An expression in the signature; unknown if it takes instructions to work out."""
        lowering = Expressions(self.outer or self.module.top_level, self.around)
        value = lowering.value(node)
        return UNKNOWN if lowering.code else value

    def _decorator(self, node: cst.BaseExpression) -> Decorator:
        anchor = self.module.source.anchor(node)
        if not isinstance(node, cst.Call):
            return Decorator(self._outside(node), (), {}, anchor)
        args: list[Expr] = []
        keywords: dict[str, Expr] = {}
        for arg in node.args:
            value = Op("spread", (self._outside(arg.value),)) if arg.star else self._outside(arg.value)
            if arg.keyword or arg.star == "**":
                keywords[arg.keyword.value if arg.keyword else "**"] = value
            else:
                args.append(value)
        return Decorator(self._outside(node.func), tuple(args), keywords, anchor)

    def _lower(self, lowering: Statements) -> list[Instruction]:
        return lowering.result(self.node.body) if type(self.node) is cst.Lambda else lowering.body(self.node.body)
