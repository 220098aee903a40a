"""A value: what an expression stands for on every path, and which API object that is part of."""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import cache
from typing import TYPE_CHECKING

from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Compose, Expr, Global, Op, Type

if TYPE_CHECKING:
    from reconlint.analysis.frames import Frame, Site

STATUS = frozenset({"Status", "status"})
FINALIZERS = frozenset({"Finalizers", "finalizers"})
DELETION_STAMP = frozenset({"DeletionTimestamp", "deletionTimestamp", "deletion_timestamp"})
DELETING_FLAGS = frozenset(
    "deleting Deleting isDeleting IsDeleting is_deleting beingDeleted isBeingDeleted is_being_deleted"
    " markedForDeletion marked_for_deletion".split()
)
METADATA = frozenset({"ObjectMeta", "metadata", "meta", "obj", "raw", "Object"})  # on the way to an object's parts
PARTS = METADATA | STATUS | FINALIZERS | DELETION_STAMP | {"Spec", "spec", "Annotations", "annotations", "Labels"}
NAME = frozenset({"Name", "name"})
ELEMENT = "[]"

_API_PACKAGE = re.compile(r"/v\d+((alpha|beta)\d+)?$|/apis?(/|$)|/unstructured$|controller-runtime/pkg/client$")


class Role(Enum):
    OWN = auto()  # a buffer that holds the object being reconciled
    VIEW = auto()  # kopf's read-only view of that object
    PATCH = auto()  # kopf's patch to it, which the framework applies
    KEY = auto()  # the request or queue key that names it
    OTHER = auto()  # a buffer read as some other object


class Value:
    """Values are compared by identity: one Value of an API object is one buffer."""

    __slots__ = (
        "at calls children const exact field frame function hint imported is_class literal main name op options origin"
        " parent role slot source stores type typed"
    ).split()

    def __init__(self) -> None:
        self.type: Type | None = None  # ask Values.type_of, which works it out on demand
        self.typed = False
        self.exact = False  # `type` is the concrete type
        self.role: Role | None = None
        self.hint = ""  # the parameter that it came in as

        # At most one of these groups says where it came from.
        self.const: object = ...
        self.name: Global | None = None
        self.imported = False  # `name` is outside the project
        self.is_class = False
        self.function: Function | None = None
        self.literal: Compose | None = None
        self.op: Op | None = None
        self.frame: Frame | None = None  # where `function`, `literal` or `op` is evaluated
        self.at = 0
        self.parent: Value | None = None
        self.field = ""
        self.origin: Site | None = None
        self.slot = 0
        self.source: Value | None = None  # it is a copy of this
        self.options: tuple[Value, ...] = ()  # it is one of these
        self.main = self  # or the first of its options, which stands for it

        self.children: dict[str, Value] | None = None
        self.stores: list[tuple[str, Frame, Expr, int]] | None = None  # assignments to its fields
        self.calls: list[Site] | None = None  # unreadable methods called on it

    @property
    def root(self) -> Value:
        """The start of its access path."""
        value = self
        while value.parent:
            value = value.parent
        return value

    @property
    def original(self) -> Value:
        """The value that it is a copy of a copy of."""
        value = self.main
        while value.source and not value.role:
            value = value.source.main
        return value

    @property
    def text(self) -> str | None:
        return self.const if isinstance(self.const, str) else None

    @property
    def is_buffer(self) -> bool:
        """Whether it holds an object that was read from the API server."""
        role = (self.original if self.main.source else self.main).role
        return role is not None and role is not Role.KEY

    @property
    def is_blank(self) -> bool:
        """nil, or nothing but a declared type."""
        if self.const is None:
            return True
        known = self.role or self.name or self.function or self.literal or self.op or self.parent or self.origin
        return not (known or self.source or self.options or self.const is not ...)

    @property
    def is_empty(self) -> bool:
        """A literal with nothing in it."""
        return self.literal is not None and not (self.literal.entries or self.stores or self.calls)


def typed(of: Type | None, exact: bool = False) -> Value:
    value = Value()
    value.type, value.typed, value.exact = of, of is not None, exact
    return value


def copied(source: Value) -> Value:
    value = Value()
    value.source = source
    return value


def either(values: list[Value]) -> Value:
    """One value for several, the most telling first."""
    if len(values) == 1 and not values[0].options:
        return values[0]
    flat = list(dict.fromkeys(option for value in values for option in value.options or (value,)))
    known = [value for value in flat if not value.is_blank]
    if len(known) <= 1:
        return (known or [value for value in flat if value.type] or flat or [Value()])[0]
    for value in known:
        if value.is_buffer:
            return value
    union = Value()
    union.options = tuple(sorted(known, key=lambda value: bool(value.literal and not value.literal.entries))[:40])
    union.main = union.options[0]
    return union


def owner(value: Value) -> Value:
    """The object of which this is the metadata, or else the value itself."""
    value = value.main
    while value.parent and value.field in METADATA and not value.role:
        value = value.parent
    return value


def status_owner(value: Value) -> Value | None:
    """The object in whose status this lies."""
    found = None
    value = value.main
    while value.parent and not value.role:
        if value.field in STATUS:
            found = value.parent
        value = value.parent
    return owner(found) if found else None


def finalizers_owner(value: Value) -> Value | None:
    """The object whose list of finalizers this is."""
    value = value.main
    return owner(value.parent) if value.parent and value.field in FINALIZERS else None


def is_api_type(of: Type | None) -> bool:
    return of is not None and _is_api_package(of.package)


@cache
def _is_api_package(package: str) -> bool:
    return bool(_API_PACKAGE.search(package))


def same_type(one: Type | None, other: Type | None) -> bool:
    return bool(one and other and one.name == other.name and one.package == other.package)
