"""Finds changes to status and finalizers: in assignments, in setters, and in the patches that are sent."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.values import (
    ELEMENT,
    FINALIZERS,
    STATUS,
    Value,
    finalizers_owner,
    is_api_type,
    owner,
    status_owner,
)
from reconlint.frameworks import subresources
from reconlint.frameworks.words import ADDS, REMOVES, words
from reconlint.ir.events import Kind, Meaning
from reconlint.ir.expressions import Attr, Index, Op, Var
from reconlint.ir.instructions import Assign

if TYPE_CHECKING:
    from reconlint.analysis.binding.binder import Binder

COPIES_FINALIZERS = Meaning(Kind.COPY)  # and nothing else of the object
MERGED_AWAY = Meaning(Kind.FINALIZER_REMOVE)  # the server merges the shorter list with its own, and removes nothing

_SAVED = Meaning(saved=True)
_OWNERS = ("OwnerReferences", "ownerReferences", "owner_references")
_OBJECT_PARTS = ("ObjectMeta", "Spec", "Labels", "Annotations", "Namespace", *_OWNERS)
_SEARCH_LIMIT = 60
_LIST_PATH = "/metadata/finalizers"
_REPLACING_TEXT = re.compile(
    rf'"finalizers"\s*:\s*(null|\[\s*\])|"op"\s*:\s*"remove"\s*,\s*"path"\s*:\s*"{_LIST_PATH}"'
    rf'|"path"\s*:\s*"{_LIST_PATH}"\s*,\s*"value"\s*:\s*(null|\[\s*\])'
)


class Changes:
    def __init__(self, binder: Binder) -> None:
        self.binder = binder
        self.values = binder.values

    def assignment(self, site: Site, assign: Assign) -> None:
        target, values, site.args = assign.target, self.values, (assign.value,)
        if isinstance(target, Attr | Index):
            base = values.argument(site, target.base)
            key = target.name if isinstance(target, Attr) else getattr(target.key, "value", None)
            site.name = key if isinstance(key, str) else ELEMENT
            site.receiver = base
            values.store(base, site.name, site.frame, assign.value, site.index)
            path = Value()
            path.parent, path.field = base.main, site.name
        elif isinstance(target, Op) and target.args:
            path = site.receiver = values.argument(site, target.args[0])
            if path.is_buffer or self._is_channel(path):
                self._overwrite(site, path, values.argument(site, assign.value))
                return
        else:
            return
        if holder := finalizers_owner(path):
            self.set_finalizers(site, holder, values.argument(site, assign.value))
        elif holder := self.status_holder(path):
            self._set_status(site, holder, path, assign)
        elif path.field in _OWNERS and path.parent:
            site.events = (Event(Kind.OWNED, site, owner(path.parent)),)
        elif values.python and path.field == "metadata" and path.parent and path.parent.is_buffer:
            self.payload(site, path.parent, values.argument(site, assign.value), saved=False)

    def status_holder(self, path: Value) -> Value | None:
        """The object whose status `path` lies in, or the status itself where it stands alone."""
        holder = status_owner(path)
        if holder:
            of = self.values.type_of(holder)
            is_object = holder.is_buffer or not of or is_api_type(of) or self.values.python
            return holder if is_object and not (of and of.name.endswith("Condition")) else None
        value = path
        while value.parent:
            value, field = value.parent, value.field
            if self._is_lone_status(value, field) or (value.source and status_owner(value.source)):
                return value
        return None

    def _is_lone_status(self, value: Value, field: str) -> bool:
        """Its name says so, and it is no whole object of a kind whose name ends in `Status`."""
        of = self.values.type_of(value)
        if not (of and of.name.endswith("Status") and is_api_type(of)):
            return self.values.python and value.hint in STATUS
        if declared := self.values.class_of(value):
            return "ObjectMeta" not in declared.fields and all(base.name != "ObjectMeta" for base in declared.bases)
        return not (value.is_buffer or field in _OBJECT_PARTS or self.values.entry(value, "ObjectMeta"))

    def set_finalizers(self, site: Site, holder: Value, new: Value, saved: bool = False) -> None:
        is_plain = not (saved or new.options or new.calls or self.values.python)
        if is_plain and (source := finalizers_owner(new)) and not self._filter_before(site):
            site.events += (Event(Kind.COPY, site, holder, source, COPIES_FINALIZERS),)
            return
        kind, name = self._compare(site, new)
        if (kind != Kind.FINALIZER_REMOVE or name is None) and (step := self._filter_before(site)):
            kind, name = Kind.FINALIZER_REMOVE, self._filtered_out(step)
        if kind:
            self.binder.ownership.claim(holder)
            site.events += (Event(kind, site, holder, name, _SAVED if saved else Meaning()),)

    def payload(self, site: Site, holder: Value, patch: Value, saved: bool = True) -> None:
        """The changes that a literal patch spells out."""
        for key, value in self._flatten(patch, 3):
            if key in FINALIZERS:
                if value.const is None or not _merges_lists(site):
                    self.set_finalizers(site, holder, value, saved)
                else:
                    self._merge_finalizers(site, holder, value)
            elif key == subresources.DELETE_DIRECTIVE:
                name = next(iter(self.values.elements(value)), None)
                site.events += (Event(Kind.FINALIZER_REMOVE, site, holder, name, _SAVED),)
            elif key in STATUS and not any(event.kind == Kind.STATUS_CHANGE for event in site.events):
                site.events += (Event(Kind.STATUS_CHANGE, site, holder, value, _SAVED),)
        self._json_patch(site, holder, patch)

    def _merge_finalizers(self, site: Site, holder: Value, new: Value) -> None:
        kind, name = self._compare(site, new)
        if kind == Kind.FINALIZERS_REPLACED:
            kind = Kind.FINALIZER_ADD if name else Kind.FINALIZER_REMOVE
        is_futile = kind == Kind.FINALIZER_REMOVE and "apply" not in site.words
        site.events += (Event(kind, site, holder, name, MERGED_AWAY if is_futile else _SAVED),) if kind else ()

    def raw_patch(self, site: Site, holder: Value) -> None:
        """A Go patch that is spelled out as text or as nested maps, and empties the list or removes one entry."""
        given = [
            part for value in self.values.arguments(site) if not value.is_buffer for part in self._ancestors(value)
        ]
        texts = " ".join(argument.text for argument in given if argument.text)
        lists = [self.values.entry(argument, "finalizers") for argument in given if argument.literal]
        is_emptied = any(names and self._is_spelled_out(names) and not self.values.elements(names) for names in lists)
        if (is_emptied or _REPLACING_TEXT.search(texts)) and '"test"' not in texts:
            site.events += (Event(Kind.FINALIZERS_REPLACED, site, holder, None, _SAVED),)
        elif f"{_LIST_PATH}/" in texts and "remove" in texts:
            site.events += (Event(Kind.FINALIZER_REMOVE, site, holder, None, _SAVED),)

    def _json_patch(self, site: Site, holder: Value, patch: Value) -> None:
        steps = [dict(self.values.entries(element)) for element in self.values.elements(patch.main) if element.literal]
        ops = [
            (step["op"].text, step["path"].text, step.get("value")) for step in steps if "op" in step and "path" in step
        ]
        for op, path, value in ops if all(op != "test" for op, _, _ in ops) else ():
            if path == _LIST_PATH and op == "remove":
                site.events += (Event(Kind.FINALIZERS_REPLACED, site, holder, None, _SAVED),)
            elif path == _LIST_PATH and op == "replace" and value:
                self.set_finalizers(site, holder, value, saved=True)
            elif path == f"{_LIST_PATH}/-" and op == "add":
                site.events += (Event(Kind.FINALIZER_ADD, site, holder, value, _SAVED),)

    def copy_status(self, site: Site, target: Value, new: Value | None) -> None:
        """`new.DeepCopyInto(&obj.Status)`"""
        holder, source = status_owner(target), status_owner(new.original) if new else None
        site.events = (Event(Kind.STATUS_CHANGE, site, holder, target),)
        if source and source is not holder and source.is_buffer:
            site.events += (Event(Kind.COPY, site, holder, source),)

    def _set_status(self, site: Site, holder: Value, path: Value, assign: Assign) -> None:
        site.events = (Event(Kind.STATUS_CHANGE, site, holder, path),)
        if isinstance(assign.value, Attr | Op) or path.field in STATUS:
            source = status_owner(self.values.argument(site, assign.value).original)
            if source and source is not holder and source.is_buffer:
                site.events += (Event(Kind.COPY, site, holder, source),)

    def _overwrite(self, site: Site, target: Value, new: Value) -> None:
        if target.is_buffer:
            site.events = (Event(Kind.COPY, site, target, new.source or new, Meaning(refreshes=True)),)
        elif self.binder.ownership.carries(new):
            site.events = (Event(Kind.ESCAPE, site, new),)

    def _is_channel(self, value: Value) -> bool:
        of = self.values.type_of(value)
        return bool(of and of.name == "chan")

    def _flatten(self, value: Value, depth: int) -> Iterator[tuple[str | None, Value]]:
        for key, inner in self.values.entries(value.main):
            yield key, inner
            if depth and key in (None, "metadata"):
                yield from self._flatten(inner, depth - 1)

    def _is_spelled_out(self, new: Value) -> bool:
        is_deleted = new.op is not None and new.op.op == "delete"
        return is_deleted or new.main.const is None or bool(new.main.literal and not new.options and not new.calls)

    def _compare(self, site: Site, new: Value) -> tuple[int, Value | None]:
        """How a new list of finalizers differs from the current one, and by which name."""
        made_from = self._ancestors(new)
        is_derived = any(finalizers_owner(old) or "finalizers" in words(old.hint or old.field) for old in made_from)
        if not is_derived and self._is_spelled_out(new):
            return Kind.FINALIZERS_REPLACED, next(iter(self.values.elements(new)), None)
        for value in made_from:
            steps = [*reversed(value.calls or ()), *([value.origin] if value.origin else [])]
            for step in steps:
                if kind := _direction(step.words):
                    return kind, self.values.argument(step, step.args[-1]) if step.args else None
            if value.op and value.op.op == "slice" and value is new:
                return Kind.FINALIZER_REMOVE, None  # filtered in place, then cut short
            if value.op and value.op.op in ("append", "+") and value.frame:
                first, last = (self.values.of(value.frame, value.op.args[at], value.at) for at in (0, -1))
                if (first.op and first.op.op == "slice" and last.op) or last.field == ELEMENT:
                    return Kind.FINALIZER_REMOVE, None
                if not finalizers_owner(last):
                    return Kind.FINALIZER_ADD, (self.values.elements(last) or [last])[0]
            elif value.literal and len(value.literal.entries) > 1 and isinstance(value.literal.entries[0][1], Op):
                return Kind.FINALIZER_ADD, self.values.elements(value)[-1]  # [*current, name]
        return _direction(words(site.frame.function.name)), None

    def _filter_before(self, site: Site) -> Site | None:
        """The `without(list, name)` whose result is stored here. Its name says more than its body can."""
        frame = site.frame
        given = (arg for arg in site.args if type(arg) is Var)
        places = [at for var in given for at in frame.shape.reaching(var, site.index)]
        step = frame.sites.get(places[0]) if len(places) == 1 else None
        if not (step and step.is_call and step.callees and _direction(step.words) == Kind.FINALIZER_REMOVE):
            return None
        return step if any(map(finalizers_owner, self.values.arguments(step))) else None

    def _filtered_out(self, step: Site) -> Value | None:
        fixed = (self.values.argument(step, arg) for arg in step.args if type(arg) is not Attr)  # a field varies
        names = [argument for argument in fixed if not finalizers_owner(argument)]
        return names[0] if len(names) == 1 and len(step.args) == 2 else None

    def _ancestors(self, value: Value) -> list[Value]:
        """The value, and what it was made from, nearest first."""
        found = [value]
        for one in found:
            if len(found) < _SEARCH_LIMIT and not finalizers_owner(one):
                parts = self.values.parts(one)
                parts += self.values.arguments(one.origin) if one.origin else []
                found += [part for part in parts if part not in found]
        return found


def _merges_lists(site: Site) -> bool:
    """Python's client sends a strategic merge patch for a built-in kind, and an apply owns only its own entries."""
    is_built_in = site.known and site.name.startswith("patch_") and "object" not in site.words
    is_built_in = is_built_in and "_content_type" not in site.keywords
    return site.is_call and (is_built_in or "apply" in site.words)


def _direction(said: tuple[str, ...]) -> int:
    if REMOVES.intersection(said):
        return Kind.FINALIZER_REMOVE
    return Kind.FINALIZER_ADD if ADDS.intersection(said) - {"set", "with"} else 0
