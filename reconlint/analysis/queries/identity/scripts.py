"""Reads a deploy script from top to bottom, for the commands that it starts and the files that it removes.

A command line is built up in order and passes through helpers that many commands share, which `Values` cannot tell
apart. So this keeps the current text of each variable. It takes both ways of a branch unless a constant decides it.
"""

from __future__ import annotations

import posixpath
from collections.abc import Hashable, Iterator, Mapping

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.queries.identity.commands import Command, Position
from reconlint.analysis.queries.identity.string_calls import Datum, computed
from reconlint.analysis.queries.identity.texts import MAX_LENGTH, Texts, Unknown, commands, fill, is_known
from reconlint.frameworks import randomness, scripting
from reconlint.frameworks.scripting import Does
from reconlint.ir.declarations import Field, Function
from reconlint.ir.events import Effect
from reconlint.ir.expressions import Attr, Cast, Closure, Compose, Const, Expr, Global, Index, Op, Var
from reconlint.ir.instructions import Assign, Branch, Call, Raise, Return

_MAX_DEPTH = 16
_MAX_ITEMS = 200
_MAX_TURNS = 20


class Script:
    def __init__(self, binder: Binder, entry: Function) -> None:
        self.texts = Texts()
        self.entered: set[Function] = set()
        self._spelled: dict[str, Position] = {}
        self._binder = binder
        self._memory: dict[Hashable, Datum] = {}
        self._assigned: dict[Hashable, Position] = {}
        self._started: list[tuple[str, Position, Mapping[str, Position]]] = []
        self._closures: list[Function] = []
        self._stack: list[Site] = []
        self._folder = ""
        self._callback: Function | None = None
        self._enter(entry, {})
        for closure in self._closures:
            if closure not in self.entered:
                self._callback = closure
                self._enter(closure, {})

    def commands(self) -> Iterator[Command]:
        for process, position, spelled in self._started:
            if folder := self._memory.get((process, scripting.FOLDER_FIELD)):
                position = position._replace(folder=posixpath.join(position.folder, self._text(folder)))
            arguments = self._words(self._memory[process, scripting.ARGUMENTS_FIELD])
            changing = self.texts.token(process + "$", Unknown("", position.stack[-1], position.stack[-1]))
            for words in commands([randomness.IN_SHELL.sub(changing, it) for it in arguments]):
                if words[0] == "cd":
                    position = position._replace(folder=posixpath.join(position.folder, words[-1]))
                yield Command(words, position, spelled)

    def _enter(self, function: Function, given: dict[Var, Datum]) -> list[Datum]:
        self.entered.add(function)
        frame = self._binder.free_frame(function)
        self._binder.spend(len(frame.code))
        for var in frame.shape.definitions:
            if var.owner is function:
                self._memory.pop(var, None)
        for param in function.params:
            self._memory[param] = given.get(param, self.texts.token(param, Unknown(param.name)))
        results: list[Datum] = []
        reached = {0}
        turns: dict[int, int] = {}
        at = 0
        while at < len(frame.code):
            if at in reached:
                self._stack.append(self._binder.calls.site(frame, at))
                returned = self._step(frame, at, reached, turns)
                self._stack.pop()
                results = returned if returned and (not results or returned[0]) else results
            at = self._next(frame, at, turns)
        return results

    def _next(self, frame: Frame, at: int, turns: dict[int, int]) -> int:
        """Goes round a loop once for each item of a known list."""
        for head, end in frame.shape.loops.items():
            if end == at and turns.get(head, 0) > 1:
                turns[head] -= 1
                return head + 1
        return at + 1

    def _step(self, frame: Frame, at: int, reached: set[int], turns: dict[int, int]) -> list[Datum]:
        instruction = frame.code[at]
        onward = frame.shape.onward(at)
        if isinstance(instruction, Call | Raise) and instruction.handler:
            reached.add(instruction.handler.index)
        match instruction:
            case Return():
                return [self._value(it) for it in instruction.values]
            case Assign(value=Op(op="each", args=(items,))) if isinstance(known := self._value(items), list) and known:
                head = frame.shape.loop_around(at) or 0
                known = known[:_MAX_TURNS]
                turns[head] = min(turns.get(head, len(known)), len(known))
                self._assign(instruction.target, known[-turns[head]])
                self._binder.spend(frame.shape.loops.get(head, at) - at)
            case Assign():
                self._assign(instruction.target, self._value(instruction.value))
            case Call():
                site = self._stack[-1]
                results = self._call(site)
                for slot, var in enumerate(instruction.results):
                    is_given = slot < len(results) and (slot == 0 or results[slot])
                    self._assign(var, results[slot] if is_given else self._fresh(site.name))
            case Branch() if (truth := self._truth(instruction.test)) is not None:
                onward = ((instruction.yes if truth else instruction.no).index,)
        reached.update(onward)
        return []

    def _assign(self, target: Expr, value: Datum) -> None:
        key = self._key(target)
        old = self._memory.get(key)
        here, before = self._position(), self._assigned.get(key)
        self._assigned[key] = here
        # Of two alternatives the longer stands for both, so that no flag is missed that one of them passes.
        both = (old, value) if isinstance(old, str | list) and isinstance(value, str | list) else ("", "")
        if before and len(both[0]) > len(both[1]) and before.excludes(here):
            return
        if isinstance(value, str):
            # `if not name: name = random()` is a fallback, and the given value may well be fixed.
            is_fallback = isinstance(old, str) and old and self.texts.changing(value) and old not in value
            if len(value) > MAX_LENGTH or (is_fallback and here.conditions):
                value = self._fresh("")
        self._memory[key] = value[:_MAX_ITEMS] if isinstance(value, list) and len(value) > _MAX_ITEMS else value

    def _key(self, expr: Expr) -> Hashable:
        if isinstance(expr, Attr):
            return self._text(self._value(expr.base)), expr.name
        if isinstance(expr, Index):
            return self._text(self._value(expr.base)), self._text(self._value(expr.key))
        return expr

    def _truth(self, test: Expr) -> bool | None:
        if isinstance(test, Op) and test.op in ("==", "!="):
            left, right = (self._text(self._value(it)) for it in test.args)
            return (left == right) == (test.op == "==") if all(map(self._is_constant, test.args)) else None
        return bool(self._value(test)) if isinstance(test, Var) and self._is_constant(test) else None

    def _is_constant(self, expr: Expr) -> bool:
        """Only literals and parameters count: a local may have got its value on another way."""
        if not isinstance(expr, Var):
            return isinstance(expr, Const)
        value = self._value(expr)
        is_given = expr in expr.owner.params and expr not in self._binder.program.shape(expr.owner).definitions
        return is_given and isinstance(value, str) and is_known(value)

    def _value(self, expr: Expr) -> Datum:
        match expr:
            case Const(value=str(text)):
                self._spelled.update(dict.fromkeys(text.split()[:_MAX_ITEMS], self._position()))
                return text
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
                return self._operate(expr.op, [self._value(it) for it in expr.args])
            case Index(key=Const(value=int())) if isinstance(items := self._value(expr.base), list):
                return self._operate("unpack", [items, self._value(expr.key)])
        key = self._key(expr)
        if key not in self._memory:
            self._memory[key] = self._initial(expr, key)
        return self._memory[key]

    def _initial(self, expr: Expr, key: Hashable) -> Datum:
        if isinstance(key, tuple) and isinstance(expr, Attr | Index):
            is_folder = key[1] == "name" and any(it.temporary for it in self.texts.unknowns(key[0]))
            return key[0] if is_folder else self.texts.derived(key[1], key[0])
        found = self._binder.symbols.lookup(expr) if isinstance(expr, Global) and expr.package else None
        if isinstance(found, Attr):
            return self._value(found)
        unknown = self._memory[key] = self.texts.token(key, Unknown(getattr(expr, "name", "")))
        if not isinstance(found, Field) or len(found.initializers) != 1:
            return unknown
        # An empty one is filled in elsewhere, as by a flag parser.
        return next(filter(None, self._enter(found.initializers[0], {})), unknown)

    def _compose(self, literal: Compose) -> Datum:
        if not any(key for key, _ in literal.entries) and (
            literal.entries or getattr(literal.type, "name", "") == "[]"
        ):
            return self._items([it for _, it in literal.entries])
        made = self._fresh("")
        for key, entry in literal.entries:
            if key:
                self._memory[made, self._text(self._value(key))] = self._value(entry)
        if literal.type and literal.type[:2] == scripting.PROCESS and (made, scripting.ARGUMENTS_FIELD) in self._memory:
            self._started.append((made, self._position(), dict(self._spelled)))
        return made

    def _items(self, exprs: list[Expr]) -> list[Datum]:
        found: list[Datum] = []
        for expr in exprs:
            value = self._value(expr)
            found += value if isinstance(value, list) and isinstance(expr, Op) and expr.op == "spread" else [value]
        return found

    def _operate(self, op: str, operands: list[Datum]) -> Datum:
        match op, operands:
            case "spread" | "address" | "deref", [only]:
                return only
            case "or", [first, second]:
                return first or second
            case "append" | "+", _ if op == "append" or any(isinstance(it, list) for it in operands):
                return [word for it in operands if it != "" for word in self._words(it)]
            case "+" | "format", _:
                return "".join(map(self._text, operands))
            case "/", _:
                return posixpath.join(*map(self._text, operands))
            case "%", [str(template), given]:
                return fill(template, self._words(given), self._fields(given), braces=False)
            case "slice", [list(items), str(start)] if start.isdecimal():
                return items[int(start) :]
            case "unpack", [list(items), str(position)] if -len(items) <= int(position) < len(items):
                return items[int(position)]
        return self.texts.derived(op, *map(self._text, operands))

    def _call(self, site: Site) -> list[Datum]:
        callee = site.call.callee
        if site.meaning.effect is Effect.OBSERVES:
            return []
        held = self._memory.get(callee) if isinstance(callee, Var) else None
        function = held if isinstance(held, Function) else None
        if not function and site.callees and not site.callback:
            function = site.callees[0][0].function
        receiver = self._receiver(callee, site)
        if site.instance:
            made = self._fresh(site.name)
            if function:
                self._invoke(site, function, made)
            else:  # a data class
                self._memory.update({(made, name): self._value(it) for name, _, it, _ in site.instance.stores or ()})
            return [made]
        return self._invoke(site, function, receiver) if function else [self._library(site, receiver)]

    def _receiver(self, callee: Expr, site: Site) -> Datum | None:
        if isinstance(callee, Global) and site.receiver:  # a method of a Python module's variable
            found = self._binder.symbols.lookup(callee)
            callee = found if isinstance(found, Attr) else callee
        return self._value(callee.base) if isinstance(callee, Attr) else None

    def _invoke(self, site: Site, function: Function, receiver: Datum | None) -> list[Datum]:
        if len(self._stack) > _MAX_DEPTH or any(it.frame.function is function for it in self._stack):
            return []
        has_receiver = bool(function.receiver and not function.static and function.params and receiver is not None)
        given = {param: self._value(it) for param, it in function.defaults.items() if not site.keyword("**")}
        if has_receiver and receiver is not None:
            given[function.params[0]] = receiver
        params = [it for it in function.params[has_receiver:] if it is not function.keywords]
        positional, named = self._arguments(site)
        for position, param in enumerate(params):
            if param is function.rest:
                given[param] = positional[position:]
                del positional[position:]
            elif position < len(positional):
                given[param] = positional[position]
            elif param.name in named:
                given[param] = named.pop(param.name)
        if function.keywords:
            given[function.keywords] = rest = self._fresh("")
            self._memory.update({(rest, name): it for name, it in named.items()})
        return self._enter(function, given)

    def _arguments(self, site: Site) -> tuple[list[Datum], dict[str, Datum]]:
        count = len(site.args) - len(site.keywords)
        named = {name: self._value(it) for name, it in zip(site.keywords, site.args[count:], strict=True)}
        if "**" in named:
            named.update(self._fields(named.pop("**")))
        return self._items(list(site.args[:count])), named

    def _library(self, site: Site, receiver: Datum | None) -> Datum:
        positional, named = self._arguments(site)
        positional += [named[it] for it in scripting.ARGUMENT_KEYWORDS if it in named and site.name != "format"]
        operands = positional if receiver is None else [receiver, *positional]
        texts = list(map(self._text, operands))
        if randomness.instability(site.package, site.name):
            return self.texts.token(object(), Unknown(site.name, changing=site))
        if (result := computed(site, operands, named, self._text, is_method=receiver is not None)) is not None:
            return result
        match scripting.does(site.package, site.name), operands:
            case Does.ADDS, [list(items), *where, added] if len(items) < _MAX_ITEMS:
                at = int(texts[1]) if where and texts[1].isdecimal() else len(items)
                items[at:at] = added if isinstance(added, list) and site.name == "extend" else [added]
            case Does.PAIRS, [mapping] if fields := self._fields(mapping):
                return [[key, value] for key, value in fields.items()]
            case Does.MAKES_TEMPORARY, _:
                return self.texts.token(object(), Unknown(site.name, changing=site, temporary=site))
            case Does.CHANGES_FOLDER, [_]:
                self._folder = posixpath.join(self._folder, texts[0])
            case Does.REMOVES, [_, *_]:
                self._start(["rm", texts[-1] if site.name == "RemoveAll" else texts[0]], {})
            case Does.COPIES, [_, *_]:
                self._start(["cp", *texts], {})
            case Does.RUNS, _ if positional:
                return self._start(positional, named)
        return self.texts.derived(site.name, *texts, *map(self._text, named.values()))

    def _start(self, arguments: list[Datum], named: dict[str, Datum]) -> str:
        """Go sets a command's folder, and may add arguments, after making it. So they are kept as its fields."""
        process = self._fresh("")
        self._memory[process, scripting.ARGUMENTS_FIELD] = list(self._words(arguments))
        self._memory[process, scripting.FOLDER_FIELD] = named.get(scripting.FOLDER_KEYWORD, "")
        self._started.append((process, self._position(), dict(self._spelled)))
        return process

    def _position(self) -> Position:
        return Position(tuple(self._stack), self._folder, self._callback)

    def _fresh(self, label: str) -> str:
        return self.texts.token(object(), Unknown(label))

    def _fields(self, made: Datum) -> dict[str, str]:
        keys = [key for key in self._memory if type(key) is tuple and key[0] == made]
        return {key[1]: self._text(self._memory[key]) for key in keys}

    def _words(self, value: Datum, depth: int = 3) -> list[str]:
        if isinstance(value, list):
            return [word for it in value for word in self._words(it, depth - 1)][:_MAX_ITEMS] if depth else []
        return [value if isinstance(value, str) else self.texts.token(value, Unknown(value.name))]

    def _text(self, value: Datum) -> str:
        return value if isinstance(value, str) else self.texts.derived("", *self._words(value))
