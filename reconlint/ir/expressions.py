"""Expressions. They have no effects: every call is an instruction of its own, with its results in variables."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from reconlint.ir.source import Anchor

if TYPE_CHECKING:
    from reconlint.ir.declarations import Function


class Type(NamedTuple):
    """A type as written, with its import resolved.

    Built-in types have the package "". Unnamed ones are `Type("", "[]", (element,))`, `Type("", "map", (key, value))`,
    `Type("", "func", results)`, and `Type("", "chan")`, `"struct"` or `"interface"`.
    A Go type parameter stands for its constraint. Python's `T | None` and `Optional[T]` are `T`.
    """

    package: str
    name: str
    args: tuple[Type, ...] = ()
    pointer: bool = False


class Var:
    """A local variable, parameter, result or temporary. Shadowing is settled: one declaration is one Var."""

    __slots__ = ("captured", "first", "last", "name", "owner", "type")

    def __init__(self, name: str, owner: Function, declared: Type | None = None, at: int = 0) -> None:
        self.name = name  # "" for a temporary, "_" for a result that is discarded on purpose
        self.owner = owner
        self.type = declared
        self.first = at  # the instruction that declares it; 0 for parameters, results and Python's variables
        self.last = at  # no instruction of its owner reads it after this one
        self.captured = False  # a nested function mentions it


class Global(NamedTuple):
    """A name that is not local, keyed by where it comes from and never by its alias.

    Go: `Global("k8s.io/apimachinery/pkg/api/errors", "IsNotFound")`, also for the file's own package.
    Python: a dotted chain that starts at a module-level name, split at its last dot: `Global("kopf.on", "delete")`.
    Built-ins of both languages have the package "".
    """

    package: str
    name: str


class Const:
    """A literal. `None` is also Go's nil."""

    __slots__ = ("value",)

    def __init__(self, value: str | int | float | bool | None) -> None:
        self.value = value


class Attr:
    """`base.name`"""

    __slots__ = ("base", "name")

    def __init__(self, base: Expr, name: str) -> None:
        self.base = base
        self.name = name


class Index:
    """`base[key]`"""

    __slots__ = ("base", "key")

    def __init__(self, base: Expr, key: Expr) -> None:
        self.base = base
        self.key = key


class Compose:
    """A struct, map, dict, list, tuple or set literal; also `&T{}`, `new(T)`, `make(T)` and `var x T`.

    A struct's field names are `Const` keys. Elements of sequences have the key None.
    Python's literals have the types `Type("", "[]")` and `Type("", "map")`.
    """

    __slots__ = ("anchor", "entries", "type")

    def __init__(self, of: Type | None, entries: tuple[tuple[Expr | None, Expr], ...], anchor: Anchor) -> None:
        self.type = of
        self.entries = entries
        self.anchor = anchor


class Op:
    """An operator.

    - "==", "!=", "<", "<=", ">", ">=", "in", "not", "and", "or", "+", "-", "*", "/", "%": as written.
      Python's `is` is "==", and `a not in b` is "not" around "in".
    - "address", "deref": Go's `&x` and `*x`.
    - "len", "append", "slice" (base first), "spread" (`x...`, `*x`, `**x`), "format" (the parts of an f-string).
    - "more": whether a loop over its operand goes round again. "each", "key": the element and its key or index.
    - "has": the `ok` of Go's `m[k]`, as (m, k).
    - "is": whether the first operand has one of the types that follow. Go's type switches and the `ok` of an
      assertion give `Global`s; Python's `except` and `isinstance` give the class expressions.
    - "unpack": (value, Const(position)), for Python's `a, b = value`.
    - "?": anything else, with the operands that it reads.
    """

    __slots__ = ("args", "op")

    def __init__(self, op: str, args: tuple[Expr, ...]) -> None:
        self.op = op
        self.args = args


class Cast:
    """A type assertion, or a conversion that syntax alone shows to be one."""

    __slots__ = ("type", "value")

    def __init__(self, value: Expr, to: Type | None) -> None:
        self.value = value
        self.type = to


class Closure:
    """A function literal, lambda or nested def. It shares the Vars of the functions around it."""

    __slots__ = ("function",)

    def __init__(self, function: Function) -> None:
        self.function = function


Expr: TypeAlias = Var | Global | Const | Attr | Index | Compose | Op | Cast | Closure

NIL = Const(None)
TRUE = Const(True)
FALSE = Const(False)
UNKNOWN = Op("?", ())
