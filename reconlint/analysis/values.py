"""A value: what an expression stands for on every path, and which API object that is part of."""

from __future__ import annotations

import re
from enum import Enum, auto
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

    type: Type | None = None  # ask Values.type_of, which works it out on demand
    typed = False
    exact = False  # `type` is the concrete type
    role: Role | None = None
    hint = ""  # the parameter that it came in as

    # At most one of these groups says where it came from.
    const: object = ...
    name: Global | None = None
    imported = False  # `name` is outside the project
    is_class = False
    function: Function | None = None
    literal: Compose | None = None
    op: Op | None = None
    frame: Frame | None = None  # where `function`, `literal` or `op` is evaluated
    at = 0
    parent: Value | None = None
    field = ""
    origin: Site | None = None
    slot = 0
    source: Value | None = None  # it is a copy of this
    options: tuple[Value, ...] = ()  # it is one of these; the first stands for it

    children: dict[str, Value] | None = None
    stores: list[tuple[str, Frame, Expr, int]] | None = None  # assignments to its fields
    calls: list[Site] | None = None  # unreadable methods called on it

    @property
    def main(self) -> Value:
        return self.options[0] if self.options else self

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
        return self.original.role not in (None, Role.KEY)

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

    def within(self, other: Value) -> bool:
        value: Value | None = self
        while value and value is not other:
            value = value.parent
        return value is not None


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
    flat = list(dict.fromkeys(option for value in values for option in value.options or (value,)))
    known = [value for value in flat if not value.is_blank]
    if len(known) <= 1:
        return (known or [value for value in flat if value.type] or flat or [Value()])[0]
    for value in known:
        if value.is_buffer:
            return value
    union = Value()
    union.options = tuple(sorted(known, key=lambda value: bool(value.literal and not value.literal.entries))[:40])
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
    return bool(of and _API_PACKAGE.search(of.package))


def same_type(one: Type | None, other: Type | None) -> bool:
    return bool(one and other and one.name == other.name and one.package == other.package)
