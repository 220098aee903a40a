"""Describes what an instruction works on, without the names that a project is free to change.

A variable stands for what was assigned to it, and a parameter for the caller's argument. So `r.Delete(ctx, job)` reads
the same after `job` is renamed, or the call is moved into a helper.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Final, NamedTuple, TypeAlias

from reconlint.ir.declarations import Class, Field, Function, Signature
from reconlint.ir.expressions import Attr, Cast, Closure, Compose, Const, Expr, Global, Index, Op, Type, Var
from reconlint.ir.instructions import Assign, Branch, Call, Instruction, Raise, Return
from reconlint.project.symbols import Symbols

MAX_DEPTH: Final = 6
MAX_HOPS: Final = 20  # assignments and parameters can form a circle


class Position(NamedTuple):
    function: Function
    at: int

    @property
    def instruction(self) -> Instruction:
        return self.function.body[self.at]


CallerOf: TypeAlias = Callable[[Function], Position | None]


class Operands:
    def __init__(self, symbols: Symbols, caller_of: CallerOf) -> None:
        self.callers: list[Position] = []  # the calls whose arguments were needed
        self._symbols = symbols
        self._caller_of = caller_of

    def words(self, expr: Expr, position: Position, depth: int = MAX_DEPTH) -> set[str]:
        """The types, fields, library names and constants that a value is made from."""
        value, position = self._origin(expr, position)
        words = set() if self._is_receiver(value) else {self.type_name(value, position)}
        parts: Sequence[Expr] = ()
        if isinstance(value, Const):
            words.add(value.value if isinstance(value.value, str) and " " not in value.value else "")  # no prose
        elif isinstance(value, Var) and value.owner.decorators and not self._is_receiver(value):
            words = {value.name}  # kopf passes a handler's arguments by name
        elif isinstance(value, Global):
            words.add("" if isinstance(self._symbols.lookup(value), Function | Field) else value.name)
        elif isinstance(value, Call):
            if not isinstance(self.callee(value, position), Function | Signature):
                words.add(callee_name(value))
                parts = () if any(map(_is_prose, value.args)) else expressions(value)
        elif isinstance(value, Attr) and self._is_receiver(self._origin(value.base, position)[0]):
            # `r.Client.Get` is `r.Get`. Another field is known by its type, else by what it is set to, else by name.
            words = words - {""} or self._field_words(value, position, depth) or {value.name}
            words = set() if value.name == "Client" else words
        else:
            words.add(value.name if isinstance(value, Attr) else "")
            parts = subexpressions(value)
        return words.union(*(self.words(part, position, depth - 1) for part in parts if depth)) - {""}

    def type_name(self, value: Expr | Call, position: Position) -> str:
        found = self._type_of(value, position)
        return found.name if found and found.package else ""

    def callee(self, call: Call, position: Position, depth: int = MAX_DEPTH) -> object:
        """The project's declaration of what is called, if it is plain to see."""
        if isinstance(call.callee, Global):
            return self._symbols.lookup(call.callee)
        return self._member(call.callee, position, depth) if isinstance(call.callee, Attr) else None

    def _field_words(self, field: Attr, position: Position, depth: int) -> set[str]:
        owner = self._type_of(field.base, position)
        for writer in self._symbols.writers(owner, field.name) if owner and depth else ():
            for index, store in enumerate(writer.body):
                if isinstance(store, Assign) and isinstance(store.target, Attr) and store.target.name == field.name:
                    return self.words(store.value, Position(writer, index), depth - 1)
        return set()

    def _type_of(self, expr: Expr | Call, position: Position, depth: int = MAX_DEPTH) -> Type | None:
        value, position = self._origin(expr, position)
        if isinstance(value, Var | Compose):
            return value.owner.receiver if isinstance(value, Var) and self._is_receiver(value) else value.type
        if isinstance(value, Attr) and depth:
            member = self._member(value, position, depth - 1)
            return member.type if isinstance(member, Field) else None
        callee = self.callee(value, position, depth - 1) if isinstance(value, Call) and depth else None
        if isinstance(callee, Class):
            return callee.type
        return callee.results[0].type if isinstance(callee, Function) and callee.results else None

    def _member(self, attr: Attr, position: Position, depth: int) -> object:
        owner = self._type_of(attr.base, position, depth)
        return self._symbols.member(owner, attr.name) if owner else None

    def _origin(self, value: Expr | Call, position: Position) -> tuple[Expr | Call, Position]:
        for _ in range(MAX_HOPS):
            earlier: tuple[Expr | Call, Position] | None = None
            if isinstance(value, Cast):
                earlier = value.value, position
            elif isinstance(value, Op) and value.op in ("address", "deref"):
                earlier = value.args[0], position
            elif isinstance(value, Var) and not self._is_receiver(value):
                earlier = _assigned(value, position) or self._passed(value)
            elif isinstance(value, Global) and isinstance(field := self._symbols.lookup(value), Field):
                earlier = next(filter(None, map(_returned, field.initializers)), None)
            if earlier is None:
                break
            value, position = earlier
        return value, position

    def _passed(self, parameter: Var) -> tuple[Expr, Position] | None:
        function = parameter.owner
        caller = self._caller_of(function) if parameter in function.params else None
        if caller is None or not isinstance(call := caller.instruction, Call):
            return None
        names = [param.name for param in function.params if not self._is_receiver(param)]
        given = dict(zip([*names[: len(call.args) - len(call.keywords)], *call.keywords], call.args, strict=False))
        if caller not in self.callers:
            self.callers.append(caller)
        return (given[parameter.name], caller) if parameter.name in given else None

    @staticmethod
    def _is_receiver(value: Expr | Call) -> bool:
        if not isinstance(value, Var):
            return False
        return value.owner.receiver is not None and not value.owner.static and value.owner.params[:1] == (value,)


def callee_name(call: Call) -> str:
    return call.callee.name if isinstance(call.callee, Attr | Global) else ""


def expressions(instruction: Instruction) -> Sequence[Expr]:
    """What it reads or assigns to. For a method call, the receiver and the arguments."""
    if isinstance(instruction, Call):
        return (
            *(subexpressions(instruction.callee) if isinstance(instruction.callee, Attr) else ()),
            *instruction.args,
        )
    if isinstance(instruction, Assign):
        return (instruction.value,) if isinstance(instruction.target, Var) else (instruction.target, instruction.value)
    if isinstance(instruction, Return):
        return instruction.values
    if isinstance(instruction, Branch):
        return (instruction.test,)
    return (instruction.value,) if isinstance(instruction, Raise) else ()


def subexpressions(expr: Expr) -> Sequence[Expr]:
    if isinstance(expr, Compose):
        return [value for _, value in expr.entries]
    if isinstance(expr, Index):
        return (expr.base, expr.key)
    if isinstance(expr, Attr):
        return (expr.base,)
    if isinstance(expr, Cast):
        return (expr.value,)
    return expr.args if isinstance(expr, Op) else ()


def positions(function: Function) -> Iterator[Position]:
    """Its written instructions, and those of its function literals."""
    for index, instruction in enumerate(function.body):
        if instruction.anchor >= 0:
            yield Position(function, index)
        pending = [*expressions(instruction), *([instruction.callee] if isinstance(instruction, Call) else [])]
        for expr in pending:
            pending += subexpressions(expr)
            if isinstance(expr, Closure) and not expr.function.name:
                yield from positions(expr.function)


def _assigned(variable: Var, position: Position) -> tuple[Expr | Call, Position] | None:
    body = variable.owner.body
    for index in reversed(range(position.at)) if variable.owner is position.function else range(len(body)):
        instruction = body[index]
        if isinstance(instruction, Call) and variable in instruction.results:
            return instruction, Position(variable.owner, index)
        if isinstance(instruction, Assign) and instruction.target is variable:
            return instruction.value, Position(variable.owner, index)
    return None


def _returned(function: Function) -> tuple[Expr, Position] | None:
    for index, instruction in enumerate(function.body):
        if isinstance(instruction, Return) and instruction.values:
            return instruction.values[0], Position(function, index)
    return None


def _is_prose(expr: Expr) -> bool:
    return isinstance(expr, Const) and isinstance(expr.value, str) and " " in expr.value
