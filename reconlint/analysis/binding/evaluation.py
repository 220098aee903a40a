"""Works out the value of an expression, on demand and regardless of path."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.roots.origins import Origins, stored
from reconlint.analysis.values import (
    ELEMENT,
    FINALIZERS,
    METADATA,
    STATUS,
    Value,
    copied,
    either,
    is_api_type,
    same_type,
    typed,
)
from reconlint.ir.declarations import Class, Field, Function
from reconlint.ir.expressions import Attr, Cast, Closure, Compose, Const, Expr, Global, Index, Op, Type, Var
from reconlint.ir.instructions import Assign, Call, Return

if TYPE_CHECKING:
    from reconlint.analysis.binding.binder import Binder

# These stay a part of their object whatever is stored in them.
_STRUCTURE = STATUS | FINALIZERS | {"ObjectMeta", "metadata"}


class Values:
    def __init__(self, binder: Binder) -> None:
        self.binder = binder
        self.symbols = binder.symbols
        self.python = binder.symbols.language == "python"
        self._injections: dict[tuple[Type, str], Type | None] = {}
        self._globals: dict[Global, Value] = {}

    def of(self, frame: Frame, expr: Expr, at: int) -> Value:
        if type(expr) is Var:
            return self._variable(frame, expr, at)
        if type(expr) is Attr:
            return self.child(self.of(frame, expr.base, at), expr.name)
        if type(expr) is Global:
            return self._global(expr)
        if type(expr) is Index:
            key = expr.key.value if isinstance(expr.key, Const) else None
            return self.child(self.of(frame, expr.base, at), key if isinstance(key, str) else ELEMENT)
        if type(expr) is Cast:
            return self._cast(self.of(frame, expr.value, at), expr.type)
        if type(expr) is Op:
            return self._operation(frame, expr, at)
        value = Value()
        if type(expr) is Const:
            value.const = expr.value
            return value
        value.frame, value.at = frame, at
        if type(expr) is Compose:
            value.literal, value.type, value.typed, value.exact = expr, expr.type, True, True
        elif type(expr) is Closure:
            value.function = expr.function
        return value

    def argument(self, site: Site, expr: Expr) -> Value:
        return self.of(site.frame, expr, site.index)

    def arguments(self, site: Site) -> list[Value]:
        return [self.of(site.frame, arg, site.index) for arg in site.args]

    def operands(self, site: Site) -> list[Value]:
        return [*self.arguments(site), site.receiver] if site.receiver else self.arguments(site)

    def child(self, value: Value, name: str) -> Value:
        """A field, key or method of `value`."""
        if value.options and name == ELEMENT:
            return either([self.child(option, name) for option in value.options if not option.is_empty] or [Value()])
        if value.children is None:
            value.children = {}
        elif name in value.children:
            return value.children[name]
        # The plain path stands in while the search for something better runs, which ends any cycle.
        path = value.children[name] = Value()
        path.parent, path.field = value.main, name
        if value.options:
            path = self.child(value.main, name)
        elif name not in _STRUCTURE or (self.python and not value.is_buffer and not value.parent):
            path = self._content(value, path) or path
        elif inner := self.wrapped(value, name):
            path = self.child(inner, name)
        value.children[name] = path
        return path

    def wrapped(self, value: Value, name: str) -> Value | None:
        """The API object that a Go struct embeds in order to give it more methods, unless it has this field itself."""
        found = self.class_of(value) if value.literal and not self.python and not value.is_buffer else None
        if not found or name in found.fields or "ObjectMeta" in found.fields:
            return None
        objects = [base for base in found.bases if base.pointer and is_api_type(base)]
        return self.child(value, objects[0].name) if len(objects) == 1 else None

    def store(self, target: Value, name: str, frame: Frame, expr: Expr, at: int) -> None:
        target = self._holder(target.main, name)
        target.stores = [*(target.stores or ()), (name, frame, expr, at)]
        if target.children and name not in _STRUCTURE and not self._is_data(target):
            known = target.children.get(name)
            if known and not known.is_buffer:
                del target.children[name]

    def entries(self, value: Value) -> Iterator[tuple[str | None, Value]]:
        """What its literal and later assignments put into it, with each constant key."""
        if value.literal and value.frame:
            for key, expr in value.literal.entries:
                name = key.value if isinstance(key, Const) and isinstance(key.value, str) else None
                yield name, self.of(value.frame, expr, value.at)
        for name, frame, expr, at in value.stores or ():
            yield name, self.of(frame, expr, at)

    def entry(self, value: Value, name: str) -> Value | None:
        """The last thing put into this field or under this key."""
        for field, frame, expr, at in reversed(value.stores or ()):
            if field == name:
                return self.of(frame, expr, at)
        if value.literal and value.frame:
            for position, (key, expr) in enumerate(value.literal.entries):
                if (
                    key.value == name
                    if isinstance(key, Const)
                    else key is None and self._nth_field(value, position) == name
                ):
                    return self.of(value.frame, expr, value.at)
        return None

    def elements(self, value: Value, seen: set[Op] | None = None) -> list[Value]:
        """The known members of a list or map, in order."""
        seen = set() if seen is None else seen  # `s.list = append(s.list, x)` is made from itself
        if value.op in seen:
            return []
        if value.op and value.frame and value.op.op in ("append", "+"):
            seen.add(value.op)
            first, *rest = (self.of(value.frame, arg, value.at) for arg in value.op.args)
            spread = value.op.op == "+" or (isinstance(value.op.args[-1], Op) and value.op.args[-1].op == "spread")
            return self.elements(first, seen) + (
                [element for part in rest for element in self.elements(part, seen)] if spread else rest
            )
        if value.options:
            return max((self.elements(option, seen) for option in value.options), key=len)
        return [element for _, element in self.entries(value)]

    def parts(self, value: Value) -> list[Value]:
        """The values that it was directly made from."""
        found = [*value.options, *(part for _, part in self.entries(value))]
        if value.op and value.frame:
            found += [self.of(value.frame, arg, value.at) for arg in value.op.args]
        if value.parent:
            found.append(self.entry(value.parent, value.field) or value.parent)
        if value.source:
            found.append(value.source)
        if (site := value.origin) and site.callees and not site.callback and not site.instance:
            found += self.returned(site, value.slot)
        elif site:
            found += self.operands(site)
        return found

    def returned(self, site: Site, slot: int) -> list[Value]:
        return [value for frame in self.binder.targets(site) for value in self._returns(frame, slot)]

    def type_of(self, value: Value) -> Type | None:
        if not value.typed:
            value.typed = True
            if value.options:
                value.type = next(filter(None, map(self.type_of, value.options)), None)
            elif value.source:
                value.type = self.type_of(value.source)
            elif value.parent and (outer := self.type_of(value.parent)):
                value.type = self._member_type(outer, value.field)
        return value.type

    def class_of(self, value: Value) -> Class | None:
        of = self.type_of(value)
        found = self.symbols.declaration(of) if of and of.package else None
        return found if isinstance(found, Class) else None

    def initial(self, value: Value) -> list[Value]:
        """What constructors elsewhere put into this field."""
        of = self.type_of(value.parent) if value.parent else None
        found = []
        writers = self.symbols.writers(of, value.field) if of and of.package else ()
        # Controllers that share a base each fill in its fields for themselves.
        own = [writer for writer in writers if writer.receiver and same_type(writer.receiver, self.binder.receiver)]
        for function in own or writers:
            frame = self.binder.free_frame(function)
            for at, instruction in enumerate(frame.code):
                found += [self.of(frame, expr, at) for expr in _assigned(instruction, value.field)]
        return [stored for stored in found if stored is not value]

    def _variable(self, frame: Frame, var: Var, at: int) -> Value:
        home = frame
        while home.function is not var.owner:
            if home.outer is None:
                return frame.defined.setdefault((var, -1), typed(var.type))
            home, at = home.outer, home.made_at
        places = home.shape.reaching(var, at)
        if len(places) == 1 and home is frame:
            return frame.defined.get((var, places[0])) or self._definition(home, var, places[0])
        value = either([self._definition(home, var, place) for place in places])
        if home is not frame and value.is_blank:  # a closure may run after later assignments
            return either(
                [value, *(self._definition(home, var, place) for place in home.shape.definitions.get(var, ()))]
            )
        return value

    def _definition(self, frame: Frame, var: Var, at: int) -> Value:
        known = frame.defined.get((var, at))
        if known is not None:
            return known
        value = frame.defined[var, at] = typed(var.type)
        instruction = frame.code[at]
        if at < 0:
            given = frame.arguments.get(var)
            if given is None:
                value.hint = var.name
            elif isinstance(given, Value):
                value = self._by_value(given, var.type)
            elif frame.caller:
                value = self.argument(frame.caller, given)
        elif type(instruction) is Call:
            value = self.binder.calls.result(self.binder.calls.site(frame, at), instruction.results.index(var))
            if value.source and any(arg is var for arg in instruction.args):
                value = value.source  # `x, err = update(x)` refreshes the one buffer
        elif type(instruction) is Assign:
            value = self.of(frame, instruction.value, at)
            if not self.python and type(instruction.value) is Attr:
                value = self._by_value(value, self.type_of(value) if value.field in STATUS else None)
        if var.type and var.type.package and not self.type_of(value):
            value.type = var.type
        frame.defined[var, at] = value
        return value

    def _by_value(self, value: Value, declared: Type | None) -> Value:
        """Go copies a struct that is passed or assigned without a pointer."""
        if self.python or not declared or declared.pointer or not (value.is_buffer or value.field in STATUS):
            return value
        found = self.symbols.declaration(declared)
        is_struct = found.form == "struct" if isinstance(found, Class) else "/api/" in found.package
        return copied(value) if is_struct else value

    def _global(self, name: Global) -> Value:
        if name not in self._globals:
            value = self._globals[name] = Value()
            found = self.symbols.lookup(name) if name.package else name
            if isinstance(found, Global):
                value.imported, value.name = True, found
                return value
            if isinstance(found, Function):
                value.function = found
            elif isinstance(found, Class):
                value.is_class, value.type, value.typed = True, found.type, True
            elif isinstance(found, Field):
                value = self._declared(found)
            else:
                value = self._through(found)
            value.name = value.name or name
            self._globals[name] = value
        return self._globals[name]

    def _through(self, expr: Expr) -> Value:
        """A dotted name that runs through a variable or class of another module."""
        if isinstance(expr, Attr):
            return self.child(self._through(expr.base), expr.name)
        return self._global(expr) if isinstance(expr, Global) else Value()

    def _declared(self, field: Field) -> Value:
        frames = [self.binder.free_frame(function) for function in field.initializers]
        value = either([returned for frame in frames for returned in self._returns(frame, 0)])
        if value.const is None:
            value = Value()
        if field.type and not self.type_of(value):
            value.type = field.type
        return value

    def _returns(self, frame: Frame, slot: int) -> list[Value]:
        return [
            self.of(frame, instruction.values[slot], at)
            for at, instruction in enumerate(frame.code)
            if type(instruction) is Return and slot < len(instruction.values)
        ]

    def _operation(self, frame: Frame, op: Op, at: int) -> Value:
        if op.op in ("address", "spread") and op.args:
            return self.of(frame, op.args[0], at)
        if op.op == "deref":
            inner = self.of(frame, op.args[0], at)
            return copied(inner) if inner.is_buffer else inner
        if op.op == "each":
            return self.child(self.of(frame, op.args[0], at), ELEMENT)
        if op.op == "or" and self.python:
            return either([self.of(frame, arg, at) for arg in op.args])
        if op.op == "unpack" and isinstance(position := op.args[1], Const) and isinstance(position.value, int):
            tuples = (whole := self.of(frame, op.args[0], at)).options or (whole,)
            found = [element for one in tuples for element in self.elements(one)[position.value :][:1]]
            if found:
                return either(found)
        value = Value()
        value.op, value.frame, value.at = op, frame, at
        if op.op == "+" and all(isinstance(arg, Const | Global) for arg in op.args):  # `Prefix + "cleanup"`
            texts = [self.of(frame, arg, at).text or "" for arg in op.args]
            value.const = "".join(texts) if all(texts) else ...
        if op.op in ("append", "slice") and not self.python:
            value.type = self.type_of(self.of(frame, op.args[0], at)) if op.op == "slice" else None
        return value

    def _cast(self, value: Value, to: Type | None) -> Value:
        if self.python and to and value.type != to and self.class_of(value):
            return typed(to, exact=True)  # `super()`
        if to and to.package and not value.exact and (to.pointer or not self.type_of(value)):
            if value.is_buffer and self.type_of(value):
                return value  # a type switch must not turn the one buffer into its last case
            value.type, value.typed = to, True
        return value

    def _content(self, value: Value, path: Value) -> Value | None:
        name = path.field
        if name == ELEMENT:
            known = self.elements(value) if value.literal or value.op else self._configured_steps(value)
            return either(known) if known and not all(option.is_blank for option in known) else None
        if self._is_data(value):
            return None
        holder = self._holder(value, name)
        if holder is not value:
            return self.child(holder, name)
        found = self.entry(value, name)
        if found and not found.is_blank:
            return found
        if value.source and not value.is_buffer and (found := self._content(value.source.main, path)):
            return found
        return self._attribute(value, path) if self.python else None

    def _configured_steps(self, field: Value) -> list[Value]:
        """The implementations that a Go reconciler's one constructor lists in a field, in their order."""
        holder = self.type_of(field.parent) if field.parent and not self.python else None
        of = self.type_of(field) if same_type(holder, self.binder.receiver) else None
        member = self.symbols.declaration(of.args[0]) if of and of.name == "[]" and of.args else None
        lists = self.initial(field) if isinstance(member, Class) and member.form == "interface" else []
        steps = self.elements(lists[0]) if len(lists) == 1 and lists[0].literal else []
        return steps if all(step.exact for step in steps) else []

    def getter(self, value: Value, name: str) -> Frame | None:
        """The body of a Python property."""
        of = self.type_of(value)
        member = self.symbols.member(of, name) if of and of.package else None
        is_property = isinstance(member, Function) and any("property" in str(one.callee) for one in member.decorators)
        return self.binder.free_frame(member, value) if is_property and isinstance(member, Function) else None

    def _attribute(self, value: Value, path: Value) -> Value | None:
        """A property, or what the class or its constructor gives an attribute."""
        of = self.type_of(value)
        member = self.symbols.member(of, path.field) if of and of.package else None
        if isinstance(member, Function) and (getter := self.getter(value, path.field)):
            found = either(self._returns(getter, 0))
        elif isinstance(member, Field):
            found = either([self._declared(member), *self.initial(path)])
        else:
            return None
        # A constructor's parameter says less than the attribute's own path does.
        if found.is_blank and (kind := found.type or self._injected(of, path.field)):
            path.type, path.typed = kind, True
        return None if found.is_blank or (found.literal and not found.literal.entries) else found

    def _injected(self, holder: Type | None, name: str) -> Type | None:
        """The one class of the project whose instances the constructor's callers give it for this attribute."""
        if holder and (holder, name) not in self._injections:
            origins = Origins(self.symbols)
            given = (expr for writer in self.symbols.writers(holder, name) for expr in stored(writer, name))
            params = (expr for expr in given if isinstance(expr, Var) and expr in expr.owner.params)
            found = [origin for param in params for origin, _ in origins.of(param, {})]
            kinds = [origin for origin in found if isinstance(origin, Type) and origin == found[0]]
            self._injections[holder, name] = kinds[0] if kinds and kinds == found else None
        return self._injections[holder, name] if holder else None

    def _is_data(self, value: Value) -> bool:
        """An API object's fields are paths into it, not places where other values are kept."""
        while value.parent and not value.role and value.field not in METADATA and value.field not in STATUS:
            value = value.parent
        return value.is_buffer or bool(value.parent) or (not self.python and is_api_type(value.type) and value.exact)

    def _holder(self, value: Value, name: str) -> Value:
        """The embedded struct that a promoted field belongs to."""
        found = None if self.python or not value.exact else self.class_of(value)
        if found and found.form == "struct" and name not in found.fields:
            for base in found.bases:
                if base.name != name and isinstance(self.symbols.member(base, name), Field):
                    return self._holder(self.child(value, base.name).main, name)
        return value

    def _nth_field(self, value: Value, position: int) -> str | None:
        found = self.class_of(value)
        return found.fields[position] if found and position < len(found.fields) else None

    def _member_type(self, outer: Type, name: str) -> Type | None:
        if not outer.package:
            return outer.args[-1] if outer.name in ("[]", "map") and outer.args else None
        if name == ELEMENT:
            found = self.symbols.declaration(outer)
            if isinstance(found, Class) and found.form == "other" and found.bases and not found.bases[0].package:
                return self._member_type(found.bases[0], name)
            return None
        member = self.symbols.member(outer, name)
        if isinstance(member, Field):
            return member.type
        if name == "Items" and outer.name.endswith("List"):
            return Type("", "[]", (Type(outer.package, outer.name.removesuffix("List")),))
        return None


def _assigned(instruction: object, field: str) -> Iterator[Expr]:
    """What this instruction puts into a field of that name."""
    exprs: tuple[Expr, ...] = ()
    if isinstance(instruction, Assign):
        if isinstance(instruction.target, Attr) and instruction.target.name == field:
            yield instruction.value
        exprs = (instruction.value,)
    elif isinstance(instruction, Call):
        exprs = instruction.args
    elif isinstance(instruction, Return):
        exprs = instruction.values
    for expr in exprs:
        if isinstance(expr, Compose):
            yield from (value for key, value in expr.entries if isinstance(key, Const) and key.value == field)
