"""What a name means at one place in a file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from reconlint.ir.expressions import Attr, Expr, Global

# A string is the dotted name of a module, function or class. Attributes extend it, as they do not an expression.
Meaning: TypeAlias = Expr | str
Scope: TypeAlias = Callable[[str], Meaning]


def within(names: dict[str, Meaning], parent: Scope) -> Scope:
    return lambda name: names.get(name) or parent(name)


def split(dotted: str) -> Global:
    package, _, name = dotted.rpartition(".")
    return Global(package, name)


def join(name: Global) -> str:
    return f"{name.package}.{name.name}" if name.package else name.name


def resolve(scope: Scope, parts: Sequence[str]) -> Expr:
    """The expression for `a.b.c`."""
    meaning = scope(parts[0])
    if isinstance(meaning, str):
        return split(".".join((meaning, *parts[1:])))
    for part in parts[1:]:
        meaning = Attr(meaning, part)
    return meaning
