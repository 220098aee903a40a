"""Finds the worker that calls a workqueue's handler, to see what becomes of the handler's error."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto

from reconlint.analysis.binding.error_variables import is_error_type
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.notfound.registrations import is_wrapped_in_filter
from reconlint.analysis.roots import Framework
from reconlint.analysis.values import NAME
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks import client_go, waiting
from reconlint.frameworks.words import says_not_found
from reconlint.ir.declarations import Function
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Attr, Cast, Closure, Compose, Const, Expr, Global, Var
from reconlint.ir.instructions import Assign, Call, Instruction, Return
from reconlint.ir.mentions import expressions_in

_MOST_HOPS = 5


class Retries(Enum):
    """What follows when a root returns NotFound."""

    NEVER = auto()
    FOR_A_WHILE = auto()
    FOR_EVER = auto()

    @property
    def cost(self) -> str:
        return "retried for ever" if self is Retries.FOR_EVER else "retried until the worker gives up"


def keyed_read(controller: Controller) -> Event | None:
    """The own object's first read. In an open root, the read that would be that if a queue hands it its key."""
    if not controller.is_open or controller.python:
        return controller.first_read
    results = [it.type.name for it in controller.root.function.results if it.type]
    if results not in (["error"], ["bool", "error"], ["Duration", "error"]):
        return None
    first = next(iter(controller.events(Kind.FALLIBLE)), None)
    if not first or first.kind != Kind.READ or first.external or not first.detail:
        return None
    key = first.detail.main
    key = key.parent if key.parent and key.field in NAME else key
    params = controller.root.function.params
    is_key = any(it.name == key.hint and it.type and it.type.name in client_go.KEY_TYPES for it in params if it.name)
    return first if is_key or (key.origin and key.origin.name == waiting.SPLITS_KEY) else None


def retries_not_found(controller: Controller) -> Retries:
    if controller.framework is not Framework.WORKQUEUE and not controller.is_open:
        return Retries.NEVER if is_wrapped_in_filter(controller) else Retries.FOR_EVER
    search = _Search(controller)
    search.users_of(controller.root.function, _MOST_HOPS)
    if not search.is_called and not controller.is_open:  # a library runs it, and retrying is what those are for
        return Retries.FOR_EVER
    return max(search.verdicts, key=lambda it: it.value, default=Retries.NEVER)


class _Search:
    """Follows a handler by name through arguments, fields and wrappers."""

    def __init__(self, controller: Controller) -> None:
        self.binder = controller.binder
        self.symbols = controller.binder.symbols
        self.through_wrappers = not controller.is_open  # else its argument may not be the queue's key
        self.is_called = False
        self.verdicts: list[Retries] = []
        self._seen: set[tuple[Function, str]] = set()

    def users_of(self, function: Function, hops: int) -> None:
        for user in self.symbols.users(function):
            member = self.symbols.member(user.receiver, function.name) if user.receiver else None
            if member is function or (member is None and (self.through_wrappers or user.package == function.package)):
                self._follow(user, function.name, hops)

    def _follow(self, function: Function, name: str, hops: int) -> None:
        if not hops or (function, name) in self._seen:
            return
        self._seen.add((function, name))
        for part in _with_closures(function):
            for at, instruction in enumerate(part.body):
                if isinstance(instruction, Call):
                    if _name(instruction.callee) == name:
                        self._judge(function, instruction, hops)
                    elif any(_name(arg) == name for arg in instruction.args):
                        self._follow_argument(self._site(part, at), name, hops)
                for field in _fields_given(instruction, name):
                    pattern = re.compile(rb"\.%b\b" % re.escape(field).encode())
                    for reader in self.symbols.functions_mentioning(function.source.path, pattern):
                        self._follow(reader, field, hops - 1)

    def _follow_argument(self, site: Site, name: str, hops: int) -> None:
        for callee, receiver in () if site.callback else site.callees:
            if function := callee.function:
                pairs = self.binder.pair_arguments(site, function, self.binder.takes_receiver(function, receiver))
                for param in (param for param, arg in pairs if _name(arg) == name):
                    self._follow(function, param.name, hops - 1)

    def _judge(self, caller: Function, call: Call, hops: int) -> None:
        self.is_called = True
        names = set(self._calls(caller, depth=2))
        if any(map(says_not_found, names)):
            return
        returns_error = any(it.type and it.type.name == "error" for it in caller.results)
        is_wrapper = self.through_wrappers or _only_forwards(caller, call)
        if names & waiting.REQUEUES:
            self.verdicts.append(Retries.FOR_A_WHILE if waiting.COUNTS_REQUEUES in names else Retries.FOR_EVER)
        elif is_wrapper and returns_error and not names & waiting.QUEUE_METHODS:
            self.users_of(caller, hops - 1)

    def _calls(self, function: Function, depth: int) -> Iterator[str]:
        """The names that it calls, and those called by the helpers to which it hands an error."""
        for part in _with_closures(function):
            for at, call in enumerate(part.body):
                if isinstance(call, Call):
                    yield _name(call.callee)
                    if depth and any(_is_result(part, arg) for arg in call.args):
                        for callee, _ in self._site(part, at).callees:
                            if callee.function and any(is_error_type(it.type) for it in callee.function.params):
                                yield from self._calls(callee.function, depth - 1)
                    elif depth == 1 and not call.results:  # such a helper may leave the requeue to another
                        helpers = (it.function for it, _ in self._site(part, at).callees if it.function)
                        yield from (name for it in helpers for name in self._calls(it, 0))

    def _site(self, function: Function, at: int) -> Site:
        return self.binder.calls.site(self.binder.free_frame(function), at)


def _only_forwards(caller: Function, call: Call) -> bool:
    """Whether it does nothing but make this call, with its own parameters."""
    return caller.body[0] is call and type(caller.body[1]) is Return and all(it in caller.params for it in call.args)


def _is_result(function: Function, expr: Expr) -> bool:
    """Whether it is a variable that may have been given a call's error."""
    return type(expr) is Var and (is_error_type(expr.type) if expr.type else expr not in function.params)


def _name(expr: Expr) -> str:
    if isinstance(expr, Cast):
        return _name(expr.value)
    return expr.name if isinstance(expr, Attr | Var | Global) else ""


def _with_closures(function: Function) -> list[Function]:
    found = [function]
    for one in found:
        found += [it.function for step in one.body for it in expressions_in(step) if isinstance(it, Closure)]
    return found


def _fields_given(instruction: Instruction, name: str) -> Iterator[str]:
    if isinstance(instruction, Assign) and isinstance(instruction.target, Attr) and _name(instruction.value) == name:
        yield instruction.target.name
    for literal in expressions_in(instruction):
        for key, value in literal.entries if isinstance(literal, Compose) else ():
            if isinstance(key, Const) and _name(value) == name:
                yield str(key.value)
