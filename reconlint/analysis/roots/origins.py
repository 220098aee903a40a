"""Traces an expression back to what it can be, far enough to see what a project registers. Branches are ignored."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Final, TypeAlias

from reconlint.ir.declarations import Class, Field, Function, Signature
from reconlint.ir.expressions import Attr, Cast, Closure, Compose, Const, Expr, Global, Index, Op, Type, Var
from reconlint.ir.instructions import Assign, Call, Return
from reconlint.ir.mentions import expressions_in
from reconlint.ir.shape import Shape
from reconlint.project.graph import reachable
from reconlint.project.symbols import Symbols

# A Type stands for its instances, a Global for a name from a library, and a Call for what a library returns.
Origin: TypeAlias = Function | Type | Global | Const | Compose | Call
# The call that entered each function, and the element that each loop is at. Two expressions that are traced under the
# same choices belong together, as `on` and `handler` do in `listen(on, handler)`.
Choices: TypeAlias = Mapping[Function | Op, Call | Origin]
Traced: TypeAlias = tuple[Origin, Choices]

_TRANSPARENT: Final = ("address", "deref", "or", "and", "spread", "?")
_MAX_TRACES: Final = 2000  # for one expression: a value that is passed everywhere has no end of origins
_CONSTRUCTOR: Final = "__init__"


class Origins:
    def __init__(self, symbols: Symbols, *, seeks_callers: bool = True) -> None:
        self._seeks_callers = seeks_callers  # to learn what a parameter is given, which takes a search of the project
        self._symbols = symbols
        self._python = symbols.language == "python"
        self._in_progress: set[object] = set()  # a value may be defined by itself
        self._traces = 0
        self._callers: dict[Function, list[Call]] = {}
        self.shape = cache(Shape)

    def of(self, expr: Expr, choices: Choices) -> list[Traced]:
        self._traces = self._traces + 1 if self._in_progress else 0
        if expr in self._in_progress or self._traces > _MAX_TRACES:
            return []
        self._in_progress.add(expr)
        found = list(self._trace(expr, choices))
        self._in_progress.remove(expr)
        return found

    def functions(self, expr: Expr) -> list[Function]:
        """Where a declared type settles which method is meant, the receiver is not traced any further."""
        owner = self._declared_type(expr.base) if isinstance(expr, Attr) else None
        member = self._symbols.member(owner, expr.name) if owner and isinstance(expr, Attr) else None
        if isinstance(member, Function):
            return [member]
        if owner and not isinstance(member, Field | Signature) and not self._python:
            return []
        return list(dict.fromkeys(origin for origin, _ in self.of(expr, {}) if isinstance(origin, Function)))

    def _declared_type(self, expr: Expr) -> Type | None:
        owner = self._declared_type(expr.base) if isinstance(expr, Attr) else None
        member = self._symbols.member(owner, expr.name) if owner and isinstance(expr, Attr) else None
        of = member.type if isinstance(member, Field) else expr.type if isinstance(expr, Var) else None
        return of if of and of.package else None

    def result(self, call: Call, choices: Choices, position: int = 0) -> Iterator[Traced]:
        callees = self.of(call.callee, choices)
        for callee, chosen in callees:
            if isinstance(callee, Function):
                yield from self._returned(callee, {**chosen, callee: call}, position)
            elif isinstance(callee, Type) and self._python:
                constructor = self._symbols.member(callee, _CONSTRUCTOR)
                yield callee, {**chosen, constructor: call} if isinstance(constructor, Function) else chosen
            else:
                yield call, chosen
        if not callees:
            yield call, choices

    def _trace(self, expr: Expr, choices: Choices) -> Iterator[Traced]:
        if isinstance(expr, Var):
            yield from self._variable(expr, choices)
        elif isinstance(expr, Global):
            found = list(self._declared(self._symbols.lookup(expr), choices))
            yield from found or self._each_of(self._loop_values(expr), choices)
        elif isinstance(expr, Attr):
            for base, chosen in self.of(expr.base, choices):
                yield from self._attribute(base, expr.name, chosen)
        elif isinstance(expr, Closure):
            yield expr.function, choices
        elif isinstance(expr, Cast):
            yield from self.of(expr.value, choices)
        elif isinstance(expr, Index):
            yield from self._elements(expr.base, expr.key, choices)
        elif isinstance(expr, Op):
            yield from self._operation(expr, choices)
        else:
            yield expr, choices

    def _each_of(self, exprs: Iterable[Expr], choices: Choices) -> Iterator[Traced]:
        return (traced for expr in exprs for traced in self.of(expr, choices))

    def _variable(self, var: Var, choices: Choices) -> Iterator[Traced]:
        function = var.owner
        if var.type and var.type.package:
            yield var.type, choices
        if var in function.params[_implicit(function) :]:
            chosen = choices.get(function)
            calls = [chosen] if isinstance(chosen, Call) else self._calls_of(function) if self._seeks_callers else []
            for call in calls:
                given = _argument(call, function, var) or function.defaults.get(var)
                yield from self.of(given, {**choices, function: call}) if given else ()
            if not calls and var in function.defaults:
                yield from self.of(function.defaults[var], choices)
        for at in self.shape(function).definitions.get(var, ()):
            step = function.body[at]
            if isinstance(step, Assign):
                yield from self.of(step.value, choices)
            elif isinstance(step, Call):
                yield from self.result(step, choices, step.results.index(var))

    def _declared(self, found: object, choices: Choices) -> Iterator[Traced]:
        if isinstance(found, Field):
            if found.type and found.type.package:
                yield found.type, choices
            for initializer in found.initializers:
                yield from self._returned(initializer, choices, 0)
        elif isinstance(found, Class):
            yield found.type, choices
        elif isinstance(found, Attr):
            yield from self.of(found, choices)
        elif isinstance(found, Function | Global):
            yield found, choices

    def _loop_values(self, name: Global) -> Iterator[Expr]:
        """The variable of a loop at Python's top level has no initializer."""
        for path in self._symbols.declaring_files(name) if self._python else ():
            for top_level in (function for function in self._symbols.functions(path) if function.name == "<module>"):
                yield from (step.value for step in top_level.body if isinstance(step, Assign) and step.target == name)

    def _returned(self, function: Function, choices: Choices, position: int) -> Iterator[Traced]:
        returns = (step for step in function.body if isinstance(step, Return))
        return self._each_of((value for step in returns for value in step.values[position : position + 1]), choices)

    def _attribute(self, base: Origin, name: str, choices: Choices) -> Iterator[Traced]:
        if isinstance(base, Global) and self._python:
            yield Global(f"{base.package}.{base.name}".lstrip("."), name), choices
        owner = base.type if isinstance(base, Compose) else base
        if isinstance(owner, Type):
            member = self._symbols.member(owner, name)
            yield from self._declared(member, choices)
            for writer in self._symbols.writers(owner, name) if isinstance(member, Field) else ():
                yield from self._each_of(stored(writer, name), choices)

    def _operation(self, operation: Op, choices: Choices) -> Iterator[Traced]:
        if operation in choices:
            yield choices[operation], choices
        elif operation.op == "each":
            for element, chosen in self._elements(operation.args[0], None, choices):
                yield element, {**chosen, operation: element}
        elif operation.op == "unpack":
            yield from self._elements(operation.args[0], operation.args[1], choices)
        elif operation.op == "append":
            yield from self.of(operation.args[0], choices)
            yield Compose(None, tuple((None, added) for added in operation.args[1:]), -1), choices
        elif operation.op in _TRANSPARENT:
            yield from self._each_of(operation.args, choices)

    def _elements(self, container: Expr, key: Expr | None, choices: Choices) -> Iterator[Traced]:
        for literal, chosen in self.of(container, choices):
            for position, (name, value) in enumerate(literal.entries if isinstance(literal, Compose) else ()):
                if not isinstance(key, Const) or key.value == (name.value if isinstance(name, Const) else position):
                    yield from self.of(value, chosen)

    def _calls_of(self, function: Function) -> list[Call]:
        if function not in self._callers:
            found = self._callers[function] = []
            target = function.receiver if function.name == _CONSTRUCTOR and function.receiver else function
            for user in with_closures(self._symbols.users(function)):
                for call in user.body:
                    if isinstance(call, Call) and called_name(call) == target.name.rpartition(".")[2]:
                        callees = [callee for callee, _ in self.of(call.callee, {})]
                        found += [call] if target in callees or not callees else []
        return self._callers[function]


def positional_arguments(call: Call) -> tuple[Expr, ...]:
    return call.args[: len(call.args) - len(call.keywords)]


def keyword_arguments(call: Call) -> list[tuple[str, Expr]]:
    return list(zip(call.keywords, call.args[len(call.args) - len(call.keywords) :], strict=True))


def _argument(call: Call, function: Function, param: Var) -> Expr | None:
    """What a call gives for one parameter."""
    from_param_on = positional_arguments(call)[function.params.index(param) - _implicit(function) :]
    if param is function.rest:
        return Compose(None, tuple((None, arg) for arg in from_param_on), -1)
    keywords = dict(keyword_arguments(call))
    if param is function.keywords:
        named = {other.name for other in function.params}
        return Compose(None, tuple((Const(name), arg) for name, arg in keywords.items() if name not in named), -1)
    return keywords.get(param.name) or next(iter(from_param_on), None)


def called_name(step: object) -> str:
    """The last name of what an instruction calls, if it is a call."""
    callee = step.callee if isinstance(step, Call) else None
    return callee.name if isinstance(callee, Attr | Global | Var) else ""


def stored(function: Function, field: str) -> Iterator[Expr]:
    """What the function puts in any field of this name, by assignment or in a literal."""
    for step in function.body:
        if isinstance(step, Assign) and isinstance(step.target, Attr) and step.target.name == field:
            yield step.value
        for literal in (expr for expr in expressions_in(step) if isinstance(expr, Compose)):
            yield from (value for key, value in literal.entries if isinstance(key, Const) and key.value == field)


def with_closures(functions: Iterable[Function]) -> list[Function]:
    return reachable(functions, _closures)


def _closures(function: Function) -> list[Function]:
    return [expr.function for step in function.body for expr in expressions_in(step) if isinstance(expr, Closure)]


def _implicit(function: Function) -> int:
    """How many of its parameters a call does not list."""
    return int(bool(function.receiver) and not function.static)
