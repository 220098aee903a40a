"""Reads a Go or Python program for the commands that it starts and the files that it removes."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Collection, Hashable
from typing import Final, TypeAlias

from reconlint.analysis.scripts.execution import (
    MAX_ITERATIONS,
    MAX_LENGTH,
    TOKEN,
    Condition,
    Context,
    Execution,
    Place,
    Unknown,
)
from reconlint.analysis.scripts.shell import Shell
from reconlint.frameworks import kpt, randomness, scripting
from reconlint.frameworks.scripting import Action
from reconlint.ir.declarations import Class, Field, Function, Signature
from reconlint.ir.expressions import Attr, Cast, Closure, Compose, Const, Expr, Global, Index, Op, Type, Var
from reconlint.ir.instructions import Assign, Branch, Call, Instruction, Raise, Return
from reconlint.ir.shape import Shape
from reconlint.project.symbols import Symbols

# An object is a token, and its fields are kept under that. None and False are "".
Value: TypeAlias = "str | list[Value] | Function"

_MAX_DETOUR: Final = 5  # calls deep, from a function that leads to the command
_MAX_ITEMS: Final = 200


class ProgramReader:
    def __init__(self, execution: Execution, symbols: Symbols, callers: Collection[Function]) -> None:
        """`callers` are the functions from which calls lead to the command."""
        self.entered: set[Function] = set()
        self._execution = execution
        self._symbols = symbols
        self._callers = callers
        self._memory: dict[Hashable, Value] = {}
        self._types: dict[str, Type] = {}
        self._active: list[Function] = []
        self._closures: list[Function] = []
        self._processes: list[tuple[str, Context]] = []

    def run(self, entry: Function) -> None:
        execution = self._execution
        self._enter(entry, {})
        for closure in self._closures:
            if closure not in self.entered:  # it runs only if some library calls it
                with execution.inside(None, [Condition("entry", closure, is_usual=True)]):
                    self._enter(closure, {})
        # Only now, since Go sets a command's folder, and may add arguments, after making it.
        for process, context in self._processes:
            execution.context = context
            execution.change_folder(self._text(self._memory.get((process, scripting.FOLDER_FIELD), "")))
            words = self._words(self._memory[process, scripting.ARGUMENTS_FIELD])
            if words[1:] and TOKEN.fullmatch(words[0]) and not kpt.PROGRAM.search(execution.spell(words[0])):
                del words[0]  # a context
            Shell(execution, {}).execute(["sh", "-c", *words] if len(words) == 1 else words)

    def _enter(self, function: Function, given: dict[Var, Value]) -> list[Value]:
        execution, outer = self._execution, self._execution.context.conditions
        self.entered.add(function)
        self._active.append(function)
        shape, visit = Shape(function), object()
        for var in shape.definitions:
            if var.owner is function:
                self._memory.pop(var, None)
        for param in function.params:
            self._memory[param] = given.get(param, execution.token(param, Unknown(param.name)))
        constants = {param for param in given if param not in shape.definitions}
        results: list[Value] = []
        reached: dict[int, set[Condition]] = {0: set()}  # with the conditions of every way that leads there
        iterations: dict[int, int] = {}  # what is left of each loop over a known list
        index = 0
        while index < len(shape.code):
            if index in reached:
                instruction, conditions = shape.code[index], reached[index]
                # Where both outcomes of a test lead here, the test decides nothing.
                opposites = {(met.choice, not met.outcome) for met in conditions}
                deciding = {met for met in conditions if (met.choice, met.outcome) not in opposites}
                execution.context = execution.context._replace(conditions=outer | deciding)
                with execution.inside(_place(function, instruction)):
                    returned = self._step(shape, index, iterations)
                    results = returned if returned and (not results or returned[0]) else results
                    for target, onward in self._successors(shape, index, visit, conditions, constants):
                        reached.setdefault(target, set()).update(onward)
            for head, end in shape.loops.items():
                if end == index and iterations.get(head, 0) > 1:
                    iterations[head], index = iterations[head] - 1, head
            index += 1
        self._active.pop()
        execution.context = execution.context._replace(conditions=outer)
        return results

    def _successors(
        self, shape: Shape, index: int, visit: object, conditions: set[Condition], constants: set[Var]
    ) -> list[tuple[int, set[Condition]]]:
        instruction = shape.code[index]
        if isinstance(instruction, Branch):
            truth, success = self._truth(instruction.test, constants), _outcome_without_error(instruction.test)
            return [
                (
                    label.index,
                    conditions | {Condition((visit, index), outcome, outcome is success or truth is not None)},
                )
                for label, outcome in ((instruction.yes, True), (instruction.no, False))
                if truth in (None, outcome) and label.index > index
            ]
        if isinstance(instruction, Call | Raise) and instruction.handler:
            handler = instruction.handler.index
            passed, raised = Condition((visit, -handler), False, is_usual=True), Condition((visit, -handler), True)
            return [
                (handler, conditions - {passed} | {raised}),
                *((after, conditions | {passed}) for after in shape.onward(index)),
            ]
        return [(after, conditions) for after in shape.onward(index)]

    def _truth(self, test: Expr, constants: set[Var]) -> bool | None:
        """Only literals and arguments decide a test: a local may have got its value in another branch."""
        operands = test.args if isinstance(test, Op) and test.op in ("==", "!=") else (test,)
        values = [self._value(operand) for operand in operands if isinstance(operand, Const) or operand in constants]
        if len(values) < len(operands) or any(not isinstance(value, str) or TOKEN.search(value) for value in values):
            return None
        return (values[0] == values[1]) == (test.op == "==") if isinstance(test, Op) else bool(values[0])

    def _step(self, shape: Shape, index: int, iterations: dict[int, int]) -> list[Value]:
        instruction = shape.code[index]
        match instruction:
            case Return():
                return [self._value(value) for value in instruction.values]
            case Assign(value=Op(op="each", args=(items,))) if isinstance(known := self._value(items), list) and known:
                head, known = shape.loop_around(index) or 0, known[:MAX_ITERATIONS]
                iterations[head] = min(iterations.get(head, len(known)), len(known))
                self._assign(instruction.target, known[-iterations[head]])
            case Assign():
                self._assign(instruction.target, self._value(instruction.value))
            case Call():
                results = self._call(instruction)
                for slot, var in enumerate(instruction.results):
                    is_given = slot < len(results) and (slot == 0 or results[slot])
                    self._assign(var, results[slot] if is_given else self._fresh(_name(instruction.callee)))
        return []

    def _assign(self, target: Expr, value: Value) -> None:
        execution, key = self._execution, self._key(target)
        old = self._memory.get(key, "")
        if not isinstance(old, Function) and not isinstance(value, Function):
            if execution.keeps_old(key, len(old), len(value)):
                return
            # `if not name: name = random()` is a fallback, and the given value may well be fixed.
            is_replaced = isinstance(old, str) and isinstance(value, str) and old not in value
            is_changing = is_replaced and execution.changed_by(self._text(value))
            is_fallback = is_changing and not Context().implies(execution.context)
            value = self._fresh("") if is_fallback or len(value) > MAX_LENGTH else value
        self._memory[key] = value

    def _key(self, expr: Expr) -> Hashable:
        if isinstance(expr, Attr | Index):
            name = expr.name if isinstance(expr, Attr) else self._text(self._value(expr.key))
            return self._text(self._value(expr.base)), name
        return self._key(expr.args[0]) if isinstance(expr, Op) and expr.op == "deref" else expr

    def _value(self, expr: Expr) -> Value:
        execution = self._execution
        match expr:
            case Const(value=str(text)):
                if kpt.INIT[1] in text.split():
                    execution.context = execution.context._replace(spelling=execution.context.stack)
                return execution.literal(text)
            case Const():
                return "" if expr.value is None or expr.value is False else str(expr.value)
            case Cast():
                return self._value(expr.value)
            case Closure():
                self._closures.append(expr.function)
                return expr.function
            case Compose():
                return self._compose(expr)
            case Op():
                return self._operate(expr.op, [self._value(operand) for operand in expr.args])
            case Index(key=Const(value=int())) if isinstance(items := self._value(expr.base), list):
                return self._operate("unpack", [items, self._value(expr.key)])
        key = self._key(expr)
        if key not in self._memory:
            self._memory[key] = self._initial(expr, key)
        return self._memory[key]

    def _initial(self, expr: Expr, key: Hashable) -> Value:
        execution = self._execution
        if isinstance(key, tuple) and isinstance(expr, Attr | Index):
            is_folder = key[1] == "name" and any(unknown.is_temporary for unknown in execution.unknowns(key[0]))
            return str(key[0]) if is_folder else execution.derived(key[1], key[0])
        found = self._symbols.lookup(expr) if isinstance(expr, Global) and expr.package else None
        if isinstance(found, Attr | Function):
            return self._value(found) if isinstance(found, Attr) else found
        unknown = self._memory[key] = execution.token(key, Unknown(_name(expr)))
        if not isinstance(found, Field) or len(found.initializers) != 1:
            return unknown
        # An empty one is filled in elsewhere, as by a flag parser.
        return next(filter(None, self._enter(found.initializers[0], {})), unknown)

    def _compose(self, literal: Compose) -> Value:
        is_list = literal.entries or (literal.type and literal.type.name == "[]")
        if is_list and not any(key for key, _ in literal.entries):
            return self._items([entry for _, entry in literal.entries])
        made = self._fresh("", literal.type)
        for key, entry in literal.entries:
            if key:
                self._memory[made, self._text(self._value(key))] = self._value(entry)
        if literal.type and literal.type[:2] == scripting.PROCESS and (made, scripting.ARGUMENTS_FIELD) in self._memory:
            self._processes.append((made, self._execution.context))
        return made

    def _items(self, exprs: list[Expr]) -> list[Value]:
        found: list[Value] = []
        for expr in exprs:
            value = self._value(expr)
            found += value if isinstance(value, list) and isinstance(expr, Op) and expr.op == "spread" else [value]
        return found[:_MAX_ITEMS]

    def _operate(self, op: str, operands: list[Value]) -> Value:
        match op, operands:
            case "spread" | "address" | "deref", [only]:
                return only
            case "or", [first, second]:
                return first or second
            case "append" | "+", _ if op == "append" or any(isinstance(operand, list) for operand in operands):
                return list(self._words([operand for operand in operands if operand != ""]))
            case "+" | "format", _:
                return "".join(map(self._text, operands))
            case "/", _:
                return posixpath.join(*map(self._text, operands))
            case "%", [str(template), given]:
                return scripting.fill(template, self._words(given), self._fields(given))
            case "slice", [list(items), str(start)] if start.isdecimal():
                return items[int(start) :]
            case "unpack", [list(items), str(position)] if -len(items) <= int(position) < len(items):
                return items[int(position)]
        return self._execution.derived(op, *map(self._text, operands))

    def _call(self, call: Call) -> list[Value]:
        callee, args = call.callee, list(call.args)
        if _name(callee) in scripting.THREAD_CALLS and args:
            callee = args.pop(0)
        count = len(args) - len(call.keywords)
        positional = self._items(args[:count])
        named = {name: self._value(arg) for name, arg in zip(call.keywords, args[count:], strict=False)}
        if "**" in named:
            named.update(self._fields(named["**"]))
        found = self._symbols.lookup(callee) if isinstance(callee, Global) and callee.package else callee
        if isinstance(found, Class):
            made = self._fresh(found.type.name, found.type)
            if isinstance(constructor := self._symbols.member(found.type, "__init__"), Function):
                self._invoke(constructor, [made, *positional], named)
            else:  # a data class, or a conversion in Go
                fields = {**dict(zip(found.fields, positional, strict=False)), **named}
                self._memory.update({(made, name): value for name, value in fields.items()})
            return positional[:1] if found.form == "other" else [made]
        if isinstance(found, Attr):
            receiver = self._value(found.base)
            if method := self._method(found):
                return self._invoke(method, positional if method.static else [receiver, *positional], named)
            return [self._library("?", found.name, [receiver], positional, named)]
        held = found if isinstance(found, Function | Global) else self._value(callee)
        if isinstance(held, Function):
            return self._invoke(held, positional, named)
        package, name = held if isinstance(held, Global) else ("?", _name(callee))
        return [self._library(package, name, [], positional, named)]

    def _method(self, callee: Attr) -> Function | None:
        owner = self._type(callee.base)
        member = self._symbols.member(owner, callee.name) if owner else None
        if isinstance(member, Signature) or (owner is None and isinstance(callee.base, Var | Attr)):
            candidates = self._symbols.implementations(owner, callee.name)
            is_plain = owner or scripting.action_of("?", callee.name) in (Action.NOTHING, Action.RUNS)
            member = candidates[0] if len(candidates) == 1 and is_plain else None
        return member if isinstance(member, Function) else None

    def _type(self, expr: Expr) -> Type | None:
        if made := self._types.get(self._text(self._value(expr))):
            return made
        if isinstance(expr, Attr) and (owner := self._type(expr.base)):
            member = self._symbols.member(owner, expr.name)
            return member.type if isinstance(member, Field) else None
        declared = self._symbols.lookup(expr) if isinstance(expr, Global) and expr.package else expr
        return declared.type if isinstance(declared, Var | Class | Field) else None

    def _invoke(self, function: Function, positional: list[Value], named: dict[str, Value]) -> list[Value]:
        recent = self._active[-_MAX_DETOUR:]
        is_near = len(recent) < _MAX_DETOUR or any(active in self._callers for active in recent)
        if function in self._active or not (is_near or function in self._callers):
            return []
        given = {param: self._value(value) for param, value in function.defaults.items() if "**" not in named}
        for position, param in enumerate(param for param in function.params if param is not function.keywords):
            if param is function.rest:
                given[param], positional = positional[position:], positional[:position]
            elif position < len(positional):
                given[param] = positional[position]
            elif param.name in named:
                given[param] = named.pop(param.name)
        if function.keywords:
            given[function.keywords] = rest = self._fresh("")
            self._memory.update({(rest, name): value for name, value in named.items() if name != "**"})
        return self._enter(function, given)

    def _library(
        self, package: str, name: str, receiver: list[Value], positional: list[Value], named: dict[str, Value]
    ) -> Value:
        execution = self._execution
        positional += [named[key] for key in scripting.ARGUMENT_KEYWORDS if key in named and name != "format"]
        operands = [*receiver, *positional]
        texts = list(map(self._text, operands))
        if randomness.instability(package, name):
            return execution.changing()
        match scripting.action_of(package, name), operands:
            case Action.RETURNS_OPERAND, [first, *_]:
                return list(first) if isinstance(first, list) else first
            case Action.FORMATS, [str(template), *_]:
                fields = {key: self._text(value) for key, value in named.items()}
                return scripting.fill(template, texts[1:], fields, braces=bool(receiver))
            case (Action.JOINS, [str(between), list(items)]) | (Action.JOINS, [list(items), str(between)]):
                return between.join(map(self._text, items))
            case Action.JOINS | Action.QUOTES, [only]:
                return shlex.join(self._words(only))
            case Action.JOINS_PATH, [_, *_]:
                return posixpath.join(*texts)
            case Action.SPLITS, [str(line)] | [str(line), " "]:
                return list(Shell(execution, {}).split(line))
            case Action.LISTS, [_, *_]:  # one pattern stands for all the entries
                pattern = posixpath.join(*texts)
                return [{"listdir": "*", "iterdir": posixpath.join(pattern, "*")}.get(name, pattern)]
            case Action.ADDS, [list(items), *where, added] if len(items) < _MAX_ITEMS:
                index = int(texts[1]) if where and texts[1].isdecimal() else len(items)
                items[index:index] = added if isinstance(added, list) and name == "extend" else [added]
            case Action.PAIRS, [mapping] if fields := self._fields(mapping):
                return [[key, value] for key, value in fields.items()]
            case Action.MAKES_TEMPORARY, _:
                return execution.changing(is_temporary=True)
            case Action.CHANGES_FOLDER, [_]:
                execution.change_folder(texts[0])
            case Action.REMOVES, [_, *_]:
                self._start(["rm", texts[-1] if name == "RemoveAll" else texts[0]], "")
            case Action.COPIES, [_, *_]:
                self._start(["cp", *texts], "")
            case Action.RUNS, _ if positional:
                return self._start(positional, named.get(scripting.FOLDER_KEYWORD, ""))
        return execution.derived(name, *texts, *map(self._text, named.values()))

    def _start(self, arguments: list[Value], folder: Value) -> str:
        process = self._fresh("", Type(*scripting.PROCESS))
        self._memory[process, scripting.ARGUMENTS_FIELD] = list(self._words(arguments))
        self._memory[process, scripting.FOLDER_FIELD] = folder
        self._processes.append((process, self._execution.context))
        return process

    def _fresh(self, label: str, of: Type | None = None) -> str:
        token = self._execution.token(object(), Unknown(label))
        if of:
            self._types[token] = of
        return token

    def _fields(self, made: Value) -> dict[str, str]:
        keys = [key for key in self._memory if type(key) is tuple and key[0] == made]
        return {key[1]: self._text(self._memory[key]) for key in keys}

    def _words(self, value: Value, depth: int = 3) -> list[str]:
        if isinstance(value, list):
            return [word for item in value for word in self._words(item, depth - 1)][:_MAX_ITEMS] if depth else []
        return [value if isinstance(value, str) else self._execution.token(value, Unknown(value.name))]

    def _text(self, value: Value) -> str:
        return value if isinstance(value, str) else self._execution.derived("", *self._words(value))


def _name(expr: Expr) -> str:
    return expr.name if isinstance(expr, Var | Global | Attr) else ""


def _place(function: Function, instruction: Instruction) -> Place:
    callee = _name(instruction.callee) if isinstance(instruction, Call) else ""
    return Place(function.source, instruction.anchor, function.title, callee)


def _outcome_without_error(test: Expr) -> bool | None:
    """False for `err != nil`, and True for `err == nil`."""
    match test:
        case Op(op="==" | "!=" as op, args=(Var(name=name), Const(value=None))) if not name or "err" in name.lower():
            return op == "=="
    return None
