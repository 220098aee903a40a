"""A function as one controller calls it, the places in it, and what happens there."""

from __future__ import annotations

from typing import NamedTuple

from reconlint.analysis.values import Value
from reconlint.frameworks.words import words
from reconlint.ir.declarations import Function, Signature
from reconlint.ir.events import INERT, Meaning
from reconlint.ir.expressions import Closure, Const, Expr, Op, Var
from reconlint.ir.instructions import Call
from reconlint.ir.shape import Shape
from reconlint.ir.source import Anchor, Region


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
        self.error_type = ""  # the type argument of a generic helper that is given an error
        self.defined: dict[tuple[Var, int], Value] = {}
        self.sites: dict[int, Site] = {}
        self.active: list[Site] = []  # those with events or targets, once it is bound
        self.holds = 0  # the kinds of event in it and in what it calls
        self.decides = False  # what it reaches or returns may depend on the own object's deletion or finalizer
        self.touches_objects = False  # it has events beyond external reads and requests
        self.bound = False
        self.binding = False

    def closures_among(self, exprs: tuple[Expr, ...]) -> tuple[Expr, ...]:
        found: tuple[Expr, ...] = ()
        for expr in exprs:
            if type(expr) is not Var:
                is_closure = type(expr) is Closure
            elif expr in self.shape.definitions:
                is_closure = expr in self.shape.closures
            else:
                is_closure = type(given := self.arguments.get(expr)) is Value and given.main.function is not None
            if is_closure:
                found += (expr,)
        return found


class Site:
    """One instruction of one frame. Most fields describe a call."""

    __slots__ = (
        "args call callback callees closures entered events frame guessed holds index instance is_call"
        " keywords known meaning name package receiver results signature targets"
    ).split()

    def __init__(self, frame: Frame, index: int) -> None:
        self.frame = frame
        self.index = index
        self.name = ""  # of the function or method called
        self.package = "?"  # where the callee comes from, as far as that can be traced
        self.receiver: Value | None = None
        self.args: tuple[Expr, ...] = ()
        self.keywords: tuple[str, ...] = ()
        self.meaning = INERT
        self.known = False  # a table or the vocabulary gave the meaning
        self.signature: Signature | None = None
        self.callees: tuple[tuple[Value, Value | None], ...] = ()  # readable functions that it may run, with receivers
        self.guessed = False  # the callees are implementations found by name
        self.callback = False  # the callees are arguments, which an unreadable function runs
        self.closures: tuple[Expr, ...] = ()  # the arguments that are functions
        self.instance: Value | None = None  # what a constructor makes
        self.targets: tuple[Frame, ...] | None = None  # the callees' frames, once entered
        self.entered = False  # the targets can hold events, so they are part of the controller
        self.events: tuple[Event, ...] = ()
        self.holds = 0
        self.results: dict[int, Value] = {}
        instruction = frame.code[index]
        self.is_call = type(instruction) is Call
        if type(instruction) is Call:
            self.call, self.args, self.keywords = instruction, instruction.args, instruction.keywords

    @property
    def is_readable(self) -> bool:
        """Whether the function that it calls is in the project."""
        return bool(self.callees) and not self.callback

    @property
    def shares(self) -> bool:
        """Whether a closure may run, which can see the caller's variables."""
        for callee, _ in self.callees:
            if callee.frame:
                return True
        return bool(self.closures)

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

    def dominates(self, other: Site) -> bool:
        """Whether it comes earlier in the same function, on every way to the other."""
        return self is not other and self.frame is other.frame and self.frame.shape.dominates(self.index, other.index)

    def keyword(self, name: str) -> Expr | None:
        if name not in self.keywords:
            return None
        return self.args[len(self.args) - len(self.keywords) + self.keywords.index(name)]

    def argument(self, position: int) -> Expr | None:
        return self.args[position] if 0 <= position < len(self.args) - len(self.keywords) else None


class Event:
    """Something that a rule can watch for."""

    __slots__ = ("detail", "external", "kind", "meaning", "object", "site")

    def __init__(
        self,
        kind: int,
        site: Site,
        subject: Value | None = None,
        detail: Value | None = None,
        meaning: Meaning = INERT,
    ) -> None:
        self.kind = kind
        self.site = site
        self.object = subject.main if subject else None
        self.detail = detail  # a read's key, a finalizer's name, a write's patch, a copy's source, a changed field
        self.meaning = meaning
        self.external = meaning.external

    @property
    def place(self) -> Place:
        return self.site.place
