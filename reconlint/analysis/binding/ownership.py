"""Tells the object that is being reconciled from all others."""

from __future__ import annotations

import re

from reconlint.analysis.binding.evaluation import Values
from reconlint.analysis.frames import Event
from reconlint.analysis.values import ELEMENT, NAME, Role, Value, owner, same_type
from reconlint.ir.expressions import Type

_OWN_ROLES = (Role.OWN, Role.VIEW, Role.PATCH)
_KEY_MAKER = re.compile(r"\w*(Key|Name|NameOf|KeyFunc|KeyFromObject)|String|Split\w*|ToLower")
_NAMESPACE = ("Namespace", "namespace")


class Ownership:
    def __init__(self, values: Values) -> None:
        self.values = values
        self.own: Value | None = None  # its first buffer
        self.kind: str | None = None  # what the controller is registered for, if that can be seen
        self.singleton_kind = ""  # what it seems to reconcile, if its entry point makes no use of the key
        self.first_read: Event | None = None
        self.claimable = False  # an open root's object is the first whose finalizer or deletionTimestamp it touches

    def adopt(self, value: Value, role: Role = Role.OWN) -> None:
        value.role = role
        self.own = self.own or value

    def claim(self, value: Value) -> None:
        """Where no read by the key is seen, the object of the registered kind whose finalizer it manages will do."""
        if self.own is None:
            value = owner(value).original
            of = self.values.type_of(value) if self.kind and not _is_listed(value) else None
            if self.claimable or (of and of.name == self.kind):
                self.adopt(value)

    def note_read(self, read: Event) -> None:
        buffer = read.object
        if buffer is None or read.external or buffer.role:
            return
        of = self.values.type_of(buffer)
        if not (read.detail and (self.names_own(read.detail) or self._is_singleton(read.detail, of))):
            is_own = buffer.original.role in _OWN_ROLES
        elif self.own is None:
            is_own = not self.claimable and not (self.kind and of and buffer.exact and of.name != self.kind)
            self.first_read = read if is_own else None
        else:
            is_own = self._same_kind(read, of)
        if is_own:
            self.adopt(buffer)
        else:
            buffer.role = Role.OTHER

    def is_own(self, value: Value | None) -> bool:
        if value is None:
            return False
        value = owner(value).original
        if value.role or self.own is None:
            return value.role in _OWN_ROLES
        # It came by a way that cannot be followed, such as a context, but it has the right type.
        if value.literal or _is_listed(value):
            return False
        kind = self.values.type_of(self.own)
        return bool(
            kind and kind.name != "Unstructured" and kind.pointer and same_type(self.values.type_of(value), kind)
        )

    def carries(self, value: Value, depth: int = 3) -> bool:
        """Whether the own object can be reached from it, as from a scope struct or a closure."""
        value = value.main
        if value.function:
            return value.frame is not None
        if self.is_own(value) or value.root.original.role in _OWN_ROLES:
            return True
        if depth == 0 or (value.type and value.type.name == "error"):
            return False
        if value.origin and not value.origin.callees and not value.origin.known:
            return any(
                self.carries(argument, depth - 1)
                for argument in self.values.arguments(value.origin)
                if argument.is_buffer
            )
        if value.exact and not self.values.class_of(value):
            return False
        if not (value.children or value.literal or value.stores):
            return False
        inner = [*(value.children or {}).values(), *(entry for _, entry in self.values.entries(value))]
        return any(self.carries(part, depth - 1) for part in inner)

    def names_own(self, value: Value, depth: int = 5) -> bool:
        """Whether it is the own object's key or name."""
        value = value.main
        if value.root.role is Role.KEY:
            return value.field not in _NAMESPACE
        if value.parent and value.field in NAME and self.is_own(value.parent):
            return True
        if depth == 0:
            return False
        if value.literal or value.stores:
            name = self.values.entry(value, "Name") or self.values.entry(value, "ObjectMeta")
            return bool(name and self.names_own(name, depth - 1))
        site = value.origin
        if site and _KEY_MAKER.fullmatch(site.name) and not (site.name.startswith("Split") and value.slot == 0):
            given = [*self.values.arguments(site), *([site.receiver] if site.receiver else [])]
            return len(given) == 1 and (
                self.names_own(given[0], depth - 1) or (site.name != "Name" and self._is_key_of(site.name, given[0]))
            )
        return bool(value.parent and value.field in NAME and self.names_own(value.parent, depth - 1))

    def _is_singleton(self, key: Value, of: Type | None) -> bool:
        """A controller of a kind that has only one object passes over the request, and reads that by a fixed name."""
        if self.own or not (of and of.name == self.singleton_kind):
            return False
        name = self.values.entry(key.main, "Name")
        return bool(name and (name.text or name.name))

    def _is_key_of(self, maker: str, value: Value) -> bool:
        if "Key" not in maker and "Namespaced" not in maker:
            return False
        metadata = self.values.entry(value.main, "ObjectMeta")
        return self.is_own(value) or bool(metadata and self.names_own(metadata))

    def _same_kind(self, read: Event, of: Type | None) -> bool:
        assert self.own
        kind = self.values.type_of(self.own)
        if kind and of:
            return same_type(of, kind) and of.name != "Unstructured"
        # Typed clients name the kind in the call that makes them: `Widgets(ns).Get`, `widgetLister.Get`.
        first = self.first_read
        names = [_kind_words(side) for side in (read, first) if side]
        return not self.values.python and (
            (len(names) == 2 and names[0] == names[1]) or bool(kind and names[0] == _stem(kind.name))
        )


def _is_listed(value: Value) -> bool:
    return value.field == ELEMENT or (value.parent is not None and value.root.is_buffer)


def _kind_words(read: Event) -> str:
    receiver = read.site.receiver
    return _stem(receiver.origin.name if receiver.origin else receiver.field) if receiver else ""


def _stem(name: str) -> str:
    return re.sub(r"(e?s)?(lister)?$", "", name.lower()).rstrip("eiy")
