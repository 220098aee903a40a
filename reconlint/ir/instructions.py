"""Instructions. A body is a list of them in source order; control runs on to the next unless one says otherwise."""

from __future__ import annotations

from typing import TypeAlias

from reconlint.ir.expressions import Expr, Type, Var
from reconlint.ir.source import Anchor


class Label:
    """A position in a body. A front end sets `index` when it gets there."""

    __slots__ = ("index",)

    def __init__(self, index: int = -1) -> None:
        self.index = index


class Assign:
    """`target = value`. The target is a Var, Global, Attr, Index or "deref". Deleting assigns `Op("delete", ())`."""

    __slots__ = ("anchor", "target", "value")

    def __init__(self, target: Expr, value: Expr, anchor: Anchor) -> None:
        self.target = target
        self.value = value
        self.anchor = anchor


class Call:
    """`results = callee(args)`. A call whose results are unused has none."""

    __slots__ = ("anchor", "args", "callee", "handler", "keywords", "mode", "results", "type_args")

    def __init__(
        self,
        results: tuple[Var, ...],
        callee: Expr,
        args: tuple[Expr, ...],
        anchor: Anchor,
        mode: str = "",
        keywords: tuple[str, ...] = (),
        handler: Label | None = None,
        type_args: tuple[Type, ...] = (),
    ) -> None:
        self.results = results
        self.callee = callee
        self.args = args
        self.anchor = anchor
        self.mode = mode  # "", "defer" or "go"
        self.keywords = keywords  # the names of the last len(keywords) arguments; "**" for a spread
        self.handler = handler  # the Catch that an exception goes to; None leaves the function
        self.type_args = type_args


class Branch:
    """One test. `&&`, `||` and `!` are split into several, which share the `arms` of the whole condition."""

    __slots__ = ("anchor", "arms", "no", "test", "yes")

    def __init__(self, test: Expr, yes: Label, no: Label, arms: tuple[Label, Label], anchor: Anchor) -> None:
        self.test = test
        self.yes = yes
        self.no = no
        self.arms = arms
        self.anchor = anchor


class Jump:
    """Only the jump that closes a loop, `continue` and `goto` lead backwards."""

    __slots__ = ("anchor", "target")

    def __init__(self, target: Label, anchor: Anchor = -1) -> None:
        self.target = target
        self.anchor = anchor  # set for a written `break`, `continue`, `goto` or `pass`


class Return:
    """Go: one value for each result, also when the return is bare. Python: always one. Every body ends in one."""

    __slots__ = ("anchor", "values")

    def __init__(self, values: tuple[Expr, ...], anchor: Anchor) -> None:
        self.values = values
        self.anchor = anchor


class Raise:
    """Python's `raise`, and Go's `panic`. A bare `raise` raises the variable of its Catch."""

    __slots__ = ("anchor", "cause", "handler", "implicit", "value")

    def __init__(
        self,
        value: Expr,
        anchor: Anchor,
        handler: Label | None = None,
        cause: Expr | None = None,
        implicit: bool = False,
    ) -> None:
        self.value = value
        self.anchor = anchor
        self.handler = handler
        self.cause = cause  # `raise value from cause`
        self.implicit = implicit  # not written: no `except` matched, or a `finally` has run


class Catch:
    """Puts the exception in flight into `var`. Branches on "is" follow it, one for each `except` clause."""

    __slots__ = ("anchor", "var")

    def __init__(self, var: Var, anchor: Anchor) -> None:
        self.var = var
        self.anchor = anchor


Instruction: TypeAlias = Assign | Call | Branch | Jump | Return | Raise | Catch
