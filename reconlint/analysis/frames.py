"""A function as one controller calls it, the places in it, and what happens there."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from reconlint.analysis.values import Value
from reconlint.frameworks.words import words
from reconlint.ir.declarations import Function, Signature
from reconlint.ir.events import INERT, Effect, Meaning
from reconlint.ir.expressions import Closure, Const, Expr, Op, Var
from reconlint.ir.instructions import Call
from reconlint.ir.shape import Shape
from reconlint.ir.source import Anchor, Region
from reconlint.lazy import cached_property

# Unreadable calls that test for deletion, or fill their receiver.
_TELLING = re.compile(r"GetDeletionTimestamp|get$|(?i:add|append|insert|push|store|set|extend|put)")


class Place(NamedTuple):
    function: Function
    anchor: Anchor

    @property
    def region(self) -> Region:
        return self.function.source.region(self.anchor)

    @property
    def code(self) -> str:
        return self.function.source.quote(self.anchor)


class Frame:
    """A function together with the values of its parameters."""

    def __init__(
        self, function: Function, shape: Shape, caller: Site | None, outer: Frame | None, made_at: int
    ) -> None:
        self.function = function
        self.shape = shape
        self.code = shape.code
        self.caller = caller  # the first one
        self.outer = outer  # for a closure, the frame that made it
        self.made_at = made_at
        self.arguments: dict[Var, Value | Expr] = {}  # an expression is the first caller's, evaluated on demand
        self.defined: dict[tuple[Var, int], Value] = {}
        self.sites: dict[int, Site] = {}
        self.active: list[Site] = []  # those with events or targets, once it is bound
        self.holds = 0  # the kinds of event in it and in what it calls
        self.decides = False  # what it reaches or returns may depend on the own object's deletion or finalizer
        self.touches_objects = False  # it has events beyond external reads and requests
        self.error_exits: dict[int, tuple[Var, Hashable] | None] = {}  # what the walker has learnt about its arms
        self.step_lists: dict[int, Site | None] = {}  # and about its loops
        self.bound = False
        self.binding = False

    def is_closure(self, expr: Expr) -> bool:
        if type(expr) is not Var:
            return type(expr) is Closure
        if expr in self.shape.definitions:
            return expr in self.shape.closures
        given = self.arguments.get(expr)
        return type(given) is Value and given.main.function is not None


class Site:
    """One instruction of one frame. Most fields describe a call."""

    call: Call
    name = ""  # of the function or method called
    package = "?"  # where the callee comes from, as far as that can be traced
    receiver: Value | None = None
    args: tuple[Expr, ...] = ()
    keywords: tuple[str, ...] = ()
    meaning: Meaning = INERT
    known = False  # a table or the vocabulary gave the meaning
    signature: Signature | None = None
    callees: tuple[tuple[Value, Value | None], ...] = ()  # readable functions that it may run, with their receivers
    guessed = False  # the callees are implementations found by name
    callback = False  # the callees are arguments, which an unreadable function runs
    closures: tuple[Expr, ...] = ()  # the arguments that are functions
    instance: Value | None = None  # what a constructor makes
    targets: tuple[Frame, ...] | None = None  # the callees' frames, once entered
    entered = False  # the targets can hold events, so they are part of the controller
    events: tuple[Event, ...] = ()
    holds = 0
    _passing: Mapping[tuple[int, Value | None, str], Event] = {}

    def __init__(self, frame: Frame, index: int) -> None:
        self.frame = frame
        self.index = index
        self.results: dict[int, Value] = {}
        instruction = frame.code[index]
        self.is_call = type(instruction) is Call
        if type(instruction) is Call:
            self.call, self.args, self.keywords = instruction, instruction.args, instruction.keywords

    @property
    def is_readable(self) -> bool:
        """Whether the function that it calls is in the project."""
        return bool(self.callees) and not self.callback

    @cached_property
    def shares(self) -> bool:
        """Whether a closure may run, which can see the caller's variables."""
        return bool(self.closures) or any(callee.frame for callee, _ in self.callees)

    @cached_property
    def is_idle(self) -> bool:
        """Whether, short of a failure, the walker can learn nothing from this call."""
        effect = self.meaning.effect
        if self.events or effect is not Effect.UNKNOWN:
            return not self.events and effect is Effect.OBSERVES
        if self.meaning.kind or self.callees or self.instance:
            return False
        takes_address = any(type(arg) is Op and arg.op == "address" for arg in self.args)
        is_telling = _TELLING.match(self.name) and (self.name != "get" or "eletion" in self.strings)
        is_constructor = self.name[:1].isupper() and self.frame.function.source.language == "python"
        return not (takes_address or is_telling or is_constructor)

    @property
    def place(self) -> Place:
        function, anchor = self.frame.function, self.frame.code[self.index].anchor
        return Place(function, anchor if anchor >= 0 else function.anchor)

    @property
    def words(self) -> tuple[str, ...]:
        return words(self.name)

    @property
    def strings(self) -> str:
        """The string literals among its arguments, such as a log line's text."""
        parts = [part for arg in self.args for part in (arg.args if isinstance(arg, Op) else (arg,))]
        return " ".join(part.value for part in parts if isinstance(part, Const) and isinstance(part.value, str))

    @property
    def stack(self) -> list[Site]:
        """One chain of calls from the root to here, this site included."""
        chain = [self]
        while chain[-1].frame.caller:
            chain.append(chain[-1].frame.caller)
        return chain[::-1]

    def passing(self, kind: int, subject: Value | None = None, test: str = "") -> Event:
        """An event that the walker makes up. It is the same object each time, so that marks which hold it merge."""
        key = (kind, subject, test)
        if key not in self._passing:
            self._passing = {**self._passing, key: Event(kind, self, subject, test=test)}
        return self._passing[key]

    def keyword(self, name: str) -> Expr | None:
        if name not in self.keywords:
            return None
        return self.args[len(self.args) - len(self.keywords) + self.keywords.index(name)]

    def argument(self, position: int) -> Expr | None:
        return self.args[position] if 0 <= position < len(self.args) - len(self.keywords) else None


class Event:
    """Something that a rule can watch for."""

    __slots__ = ("detail", "kind", "meaning", "object", "site", "test")

    def __init__(
        self,
        kind: int,
        site: Site,
        subject: Value | None = None,
        detail: Value | None = None,
        meaning: Meaning = INERT,
        test: str = "",
    ) -> None:
        self.kind = kind
        self.site = site
        self.object = subject.main if subject else None
        self.detail = detail  # a read's key, a finalizer's name, a write's patch, a copy's source, a changed field
        self.meaning = meaning
        self.test = test  # for TEST: what the branch found out, one of facts.Test

    @property
    def external(self) -> bool:
        return self.meaning.external

    @property
    def place(self) -> Place:
        return self.site.place
