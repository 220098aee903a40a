"""What a name can stand for."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from reconlint.ir.expressions import Expr, Type, Var
from reconlint.ir.instructions import Instruction
from reconlint.ir.source import Anchor, Source


class Decorator(NamedTuple):
    """`@callee(args)`. A call among the arguments is UNKNOWN; `@callee` alone has no arguments."""

    callee: Expr
    args: tuple[Expr, ...]
    keywords: Mapping[str, Expr]
    anchor: Anchor


class Function:
    """A function, method or closure. Each declaration is one object, and its body is lowered on first use."""

    name: str  # "" for a closure or lambda, "<module>" for a Python file's top-level code
    package: str
    source: Source
    anchor: Anchor  # its name, or the `func` or `lambda` keyword
    receiver: Type | None  # for a method. Unless it is static, the receiver is also params[0]
    outer: Function | None  # the function that it is nested in
    params: tuple[Var, ...]
    results: tuple[Var, ...]  # Go: one for each result, named or not. Python: one, typed by the annotation
    static: bool = False
    rest: Var | None = None  # the last-position `...T` or `*args`; also in params
    keywords: Var | None = None  # `**kwargs`; also in params
    defaults: Mapping[Var, Expr] = {}
    decorators: tuple[Decorator, ...] = ()

    @property
    def key(self) -> str:
        """Names it in every process that reads the same file."""
        return f"{self.source.path}\0{self.anchor}\0{self.name}"

    @property
    def title(self) -> str:
        """Such as "WidgetReconciler.Reconcile". A function literal has the title of the function around it."""
        if self.outer and not self.name:
            return self.outer.title
        return f"{self.receiver.name}.{self.name}" if self.receiver else self.name

    @property
    @abstractmethod
    def text(self) -> str:
        """Every name and string in it, nested functions included, for cheap filters. It may hold more."""

    @property
    @abstractmethod
    def body(self) -> Sequence[Instruction]:
        """If it cannot be lowered, this is a lone return of unknown values, and the cause is among the problems."""


def path_in(key: str) -> str:
    """The file of the function with this key."""
    return key.partition("\0")[0]


class Field(NamedTuple):
    """A struct field, an attribute of a class, or a package-level variable or constant."""

    type: Type | None
    initializers: tuple[Function, ...] = ()  # each returns a value that its declaration gives it


class Signature(NamedTuple):
    """A method of an interface."""

    owner: Type
    params: tuple[Type | None, ...]
    results: tuple[Type | None, ...]


class Foreign(NamedTuple):
    """A member that can only come from outside the project: from one of these embedded types or base classes."""

    owners: tuple[Type, ...]


class Class(NamedTuple):
    """A named type of the project."""

    type: Type
    form: str  # "struct" (also a Python class), "interface" (also a Protocol) or "other"
    bases: tuple[Type, ...]  # embedded types or base classes; for "other", the underlying type
    fields: tuple[str, ...]  # in order, for literals and constructors without names
    comment: str  # the comments above it, which hold kubebuilder's markers
