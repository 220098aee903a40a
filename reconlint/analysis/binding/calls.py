"""Resolves a call: what it runs, what a table says that it means, and what it returns."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from reconlint.analysis.binding import clients, results
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.program import is_python_log
from reconlint.analysis.values import Role, Value, same_type, typed
from reconlint.frameworks.catalogue import TABLES, UNTRACED
from reconlint.frameworks.objects import LOG_METHODS, OBJECT_GETTERS, OBJECT_METHODS
from reconlint.frameworks.table import Tables
from reconlint.frameworks.words import CONTAINER_METHODS, LOG_LEVELS, LOGGERS, says_error, says_not_found, words
from reconlint.ir.declarations import Field, Foreign, Function, Signature
from reconlint.ir.events import INERT, MADE_WITH, RECEIVER, RESULT, Effect, Meaning
from reconlint.ir.expressions import Attr, Expr, Type
from reconlint.ir.instructions import Call

if TYPE_CHECKING:
    from reconlint.analysis.binding.binder import Binder

_OBSERVES = Meaning(effect=Effect.OBSERVES)
_RUNS_CALLBACK = (Effect.RETRIES, Effect.POLLS, Effect.MUTATES)
_FEW_IMPLEMENTATIONS = 5


class Calls:
    def __init__(self, binder: Binder) -> None:
        self.binder = binder
        self.values = binder.values
        self.symbols = binder.symbols
        self.python = binder.values.python
        self.tables = TABLES[self.symbols.language]
        self._open_fields: set[str] = set()

    def site(self, frame: Frame, at: int) -> Site:
        site = frame.sites.get(at)
        if site is None:
            site = frame.sites[at] = Site(frame, at)
            if site.is_call:
                self._resolve(site, site.call.callee)
        return site

    def made_by(self, frame: Frame) -> Iterator[Site]:
        """Every call of a frame, bound or not. Each is resolved only when it is asked for."""
        for at, instruction in enumerate(frame.code):
            if isinstance(instruction, Call):
                yield self.site(frame, at)

    def subject(self, site: Site, where: int) -> Value | None:
        if where == RECEIVER:
            return site.receiver
        if where == RESULT:
            return self.result(site, 0)
        if where == MADE_WITH:
            maker = site.receiver.origin if site.receiver else None
            return self.subject(maker, 0) if maker else None
        expr = site.argument(where)
        return None if expr is None else self.values.argument(site, expr)

    def result(self, site: Site, slot: int) -> Value:
        if slot not in site.results:
            fresh = site.results[slot] = typed(self.result_type(site, slot))
            fresh.origin, fresh.slot = site, slot
            site.results[slot] = results.result(self, site, fresh)
        return site.results[slot]

    def result_type(self, site: Site, slot: int) -> Type | None:
        if site.signature:
            types = site.signature.results
        elif site.is_readable and (function := site.callees[0][0].function):
            types = tuple(var.type for var in function.results)
        else:
            return None
        return types[slot] if -len(types) <= slot < len(types) else None

    def home(self, value: Value) -> tuple[str, str]:
        """The package that a value can be traced to, and its type's name or the last link on the way."""
        value = value.main
        of = self.values.type_of(value)
        if of and of.package:
            declared = self.symbols.declaration(of)
            return (declared.package, declared.name) if isinstance(declared, Type) else (of.package, of.name)
        if value.imported and value.name:
            return value.name.package or value.name.name, value.name.name
        if value.origin:
            return "?" if value.origin.callees else value.origin.package, value.origin.name
        if value.parent:
            member = None if self.python else self._member(value.parent, value.field)
            if isinstance(member, Foreign) and len(member.owners) == 1:
                return member.owners[0].package, value.field
            return self.home(value.parent)[0], value.field
        return self.home(value.source) if value.source else ("?", "")

    def is_context(self, value: Value) -> bool:
        return self.home(value)[0] == "context"

    def lineage(self, value: Value | None) -> set[str]:
        """The words of the fields, calls and type through which a receiver was reached."""
        found: set[str] = set()
        for _ in range(4):
            if value is None:
                break
            value = value.main
            of = self.values.type_of(value)
            names = [value.field, of.name if of else "", value.name.name if value.name else ""]
            names += [value.origin.name if value.origin else "", value.hint if self.python and not of else ""]
            found.update(word for name in names for word in words(name))
            if of and of.package:
                break
            value = value.parent or (value.origin.receiver if value.origin else None)
        return found

    def _resolve(self, site: Site, callee: Expr) -> None:
        if type(callee) is Attr:
            site.name = callee.name
            if is_python_log(site.call) if self.python else callee.name in LOG_METHODS:
                site.meaning, site.known = _OBSERVES, True
                return
            self._method(site, self.values.argument(site, callee.base), callee.name)
        else:
            self._value(site, self.values.argument(site, callee))
        site.closures = site.frame.closures_among(site.args)
        if not site.known and not self.python and len(site.args) == 4:
            clients.recognise_upsert(site, self)
        if site.name in ("Patch", "Create") and not site.callees:
            clients.refine(site)
        if site.name in self.binder.vocabulary.names and (meaning := self.binder.vocabulary.meaning(site, self)):
            site.meaning, site.known, site.callees, site.guessed = meaning, True, (), False
        if site.name == "append" and site.args and (patch := _patch_of_functions(site)):
            edit, site.args, site.receiver = site.args[0], (patch,), None
            self._resolve(site, edit)
        elif site.meaning.effect is Effect.APPLIES and (applied := site.argument(site.meaning.subject)):
            site.args = site.args[site.meaning.subject + 1 :]
            site.meaning, site.known, site.receiver, site.package = INERT, False, None, "?"
            self._resolve(site, applied)
        elif not site.callees and (site.closures or site.meaning.effect in _RUNS_CALLBACK):
            self._find_callbacks(site)

    def _value(self, site: Site, callee: Value) -> None:
        for option in callee.options or (callee,):
            if option.name:
                site.name, site.package = option.name.name, option.name.package
                if self._look_up(site, site.package, site.name):
                    return
            if option.function:
                site.name = site.name or option.function.name
                site.callees += ((option, None),)
            elif option.is_class:
                self._construct(site, option)
            elif option.parent and not option.imported:
                site.name = option.field
                self._method(site, option.parent, option.field)
            elif option.hint:
                site.name = option.hint
            elif option.imported and self.python and option.name and option.name.package:
                self._look_up(site, "?", f".{site.name}", UNTRACED)
                if site.known and not isinstance(site.call.callee, Attr):  # a wrapper: the client has only methods
                    site.meaning = site.meaning._replace(guessed=True)

    def _method(self, site: Site, receiver: Value, name: str) -> None:
        site.receiver = receiver
        if not self.python and name in OBJECT_METHODS and not (name in OBJECT_GETTERS and site.args):
            site.meaning, site.known = OBJECT_METHODS[name], True
            return
        if len(receiver.options) > 1 and self._each_option(site, receiver.options, name):
            return
        member = self._member(receiver, name)
        site.package, kind = self.home(receiver)
        owners = [(owner.package, owner.name) for owner in member.owners] if isinstance(member, Foreign) else []
        if isinstance(member, Signature):
            site.signature = member
            owners.append((member.owner.package, member.owner.name))
        if self._look_up_method(site, [(site.package, kind), *owners], name):
            return
        if isinstance(member, Function):
            site.callees += self._overrides(site, receiver, member)
        elif isinstance(member, Field):
            self._field(site, self.values.child(receiver, name))
        elif isinstance(member, Signature):
            # An embedded interface's method is followed for the error that it gives.
            can_fail = any(result and result.name == "error" for result in member.results)
            is_embedded = can_fail and isinstance(self._member(receiver, member.owner.name), Field)
            self._guess(site, member.owner if is_embedded else self.values.type_of(receiver), name)
        elif isinstance(member, Foreign) and self.values.class_of(receiver):
            site.package = member.owners[0].package if len(member.owners) == 1 else "?"
        elif self.python:
            self._untyped(site, receiver, name)
        if not site.callees and not site.known:
            clients.recognise_loosely(site, self)

    def _each_option(self, site: Site, options: tuple[Value, ...], name: str) -> bool:
        """In a list of steps, each runs its own method, or the function that its literal puts in a field."""
        members = [(self._member(option, name), option) for option in options]
        if not all(option.exact or (isinstance(member, Function) and not self.python) for member, option in members):
            return False
        for member, option in members:
            if isinstance(member, Function):
                site.callees += ((_function(member), option),)
            elif isinstance(member, Field) and self.values.entry(option, name):
                self._field(site, self.values.child(option, name))
        return bool(site.callees)

    def _member(self, receiver: Value, name: str) -> Function | Field | Signature | Foreign | None:
        of = self.values.type_of(receiver)
        return self.symbols.member(of, name) if of and of.package else None

    def _overrides(self, site: Site, receiver: Value, method: Function) -> tuple[tuple[Value, Value], ...]:
        found = [method]
        if self.python and not receiver.exact:
            overrides = self.symbols.implementations(self.values.type_of(receiver), method.name)
            found += [override for override in overrides if override is not method]
            if len(method.body) <= 3 and len(found) > 1:  # abstract, or a default that does nothing
                found, site.guessed = found[1:], True
        elif not self.python and receiver.exact and method.receiver and not same_type(method.receiver, receiver.type):
            receiver = self.values.child(receiver, method.receiver.name)
        return tuple((_function(target), receiver) for target in found)

    def _field(self, site: Site, field: Value) -> None:
        """A call of a function that is kept in a field."""
        receiver, name = site.receiver, site.name
        if not field.parent or field.field != name or isinstance(self._member(field.parent, name), Function):
            self._value(site, field)
        elif name not in self._open_fields:  # fields may be set from each other
            self._open_fields.add(name)
            for value in self.values.initial(field):
                self._value(site, value)
            self._open_fields.discard(name)
            site.guessed = bool(site.callees)
            of = self.values.type_of(field)
            if of and of.name == "func" and receiver and receiver.type:
                site.signature = Signature(receiver.type, (), of.args)
        if not site.known:
            site.receiver, site.name = receiver, name

    def _untyped(self, site: Site, receiver: Value, name: str) -> None:
        if self._look_up(site, "?", f".{name}", UNTRACED):
            return
        if name in LOG_LEVELS and (self.lineage(receiver) & LOGGERS or not site.call.results):
            site.meaning, site.known = _OBSERVES, True
        elif site.package == "?" and not (name in CONTAINER_METHODS or name.startswith("__") or receiver.literal):
            self._guess(site, None, name)

    def _guess(self, site: Site, interface: Type | None, name: str) -> None:
        assert site.receiver
        if not site.args and not self.python and site.receiver.is_buffer:
            return  # a getter of the object's own
        found = self.symbols.implementations(interface, name)
        # With no type to go by, a method's name that many classes share says nothing about the callee.
        is_vague = not interface and len(found) > _FEW_IMPLEMENTATIONS
        if is_vague and not any(map(self.binder.ownership.carries, self.values.arguments(site))):
            return
        found = self._for_this_controller(site, found) if len(found) > 1 and not self.python else found
        site.callees = tuple((_function(method), self._as(site.receiver, method)) for method in found)
        site.guessed = bool(found)

    def _for_this_controller(self, site: Site, methods: Sequence[Function]) -> Sequence[Function]:
        """Where controllers share generic code, each runs only the implementations for its own kind."""
        ownership = self.binder.ownership
        kind = self.values.type_of(ownership.own) if ownership.own else None
        for of in (self.binder.instance, kind):
            if of and of.package and (method := self.symbols.member(of, site.name)) in methods:
                assert isinstance(method, Function)
                return [method]
        if not (kind and kind.pointer and any(map(ownership.is_own, self.values.arguments(site)))):
            return methods
        mention, read = re.compile(rb"[.*]%s\b" % kind.name.encode()), self.binder.program.files.read
        return [method for method in methods if mention.search(read(method.source.path))] or methods

    def _as(self, receiver: Value, method: Function) -> Value:
        """The receiver, supposing that it has this method's type."""
        if receiver.is_buffer or receiver.exact:
            return receiver
        value = self.values.child(receiver, f"({method.receiver})")
        value.type, value.typed, value.parent = method.receiver, True, None
        return value

    def _construct(self, site: Site, kind: Value) -> None:
        if not self.python:
            is_error = says_not_found(site.name) and says_error(site.name)  # `NotFoundError("no such user")`
            site.meaning, site.known = Meaning(subject=0, effect=Effect.NEW_ERROR if is_error else Effect.SAME), True
            return
        site.instance = typed(kind.type, exact=True)
        site.instance.origin = site
        constructor = self._member(kind, "__init__")
        if isinstance(constructor, Function):
            site.callees += ((_function(constructor), site.instance),)
        elif declared := self.values.class_of(kind):
            positional = len(site.args) - len(site.keywords)
            for name, arg in zip((*declared.fields[:positional], *site.keywords), site.args, strict=False):
                self.values.store(site.instance, name, site.frame, arg, site.index)

    def _find_callbacks(self, site: Site) -> None:
        if site.meaning.effect is Effect.OBSERVES:
            return
        runs = site.meaning.effect in _RUNS_CALLBACK
        given = site.args if runs else site.closures
        for arg in given[-1:] if site.meaning.effect is Effect.RETRIES else given:
            self._add_callback(site, self.values.argument(site, arg))
        if runs and not site.callees and site.args:
            self._add_callback(site, self.values.argument(site, site.args[0]))
        site.callback = bool(site.callees)

    def _add_callback(self, site: Site, value: Value) -> None:
        for option in value.options or (value,):
            if option.function:
                site.callees += ((option, None),)
            elif option.parent and isinstance(method := self._member(option.parent, option.field), Function):
                site.callees += ((_function(method), option.parent),)

    def _look_up_method(self, site: Site, owners: list[tuple[str, str]], name: str) -> bool:
        found = [(self.tables.meaning(package, f"{kind}.{name}"), package) for package, kind in owners]
        telling = [(said, package) for said, package in found if said and said is not INERT and self._fits(site, said)]
        if len(owners) > 2 and name.lower() not in LOG_LEVELS:  # a logger's table claims every name
            telling = [pair for pair in telling if pair[0] != _OBSERVES]
        if telling:
            (site.meaning, site.package), site.known = telling[0], True
        elif not clients.recognise(site, self):
            site.known = bool(found[0][0]) or (len(found) > 1 and all(said for said, _ in found[1:]))
        return site.known

    def _look_up(self, site: Site, package: str, name: str, tables: Tables | None = None) -> bool:
        meaning = (tables or self.tables).meaning(package, name)
        if meaning is None and self.python and package:  # a class's method, reached by its dotted name
            package, _, kind = package.rpartition(".")
            meaning = self.tables.meaning(package, f"{kind}.{name}") if kind[:1].isupper() else None
        if meaning:
            site.meaning, site.known = meaning, True
        return site.known

    def _fits(self, site: Site, meaning: Meaning) -> bool:
        return self.python or meaning.subject < len(site.args)


def _function(function: Function) -> Value:
    value = Value()
    value.function = function
    return value


def _patch_of_functions(site: Site) -> Expr | None:
    """kopf calls what is put into `patch.fns` with the object, and sends the changes as part of that patch."""
    functions, callee = site.receiver, site.call.callee
    is_kopfs = functions and functions.field == "fns" and functions.root.role is Role.PATCH
    return callee.base.base if is_kopfs and isinstance(callee, Attr) and isinstance(callee.base, Attr) else None
