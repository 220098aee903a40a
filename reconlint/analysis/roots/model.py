"""A root, and the framework that calls it."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from reconlint.ir.declarations import Decorator, Function
from reconlint.ir.expressions import Type


class Framework(Enum):
    CONTROLLER_RUNTIME = auto()
    WORKQUEUE = auto()
    KNATIVE = auto()
    KOPF = auto()
    CROSSPLANE = auto()
    WRANGLER = auto()
    LIBRARY_GO = auto()
    RECONCILER_IO = auto()
    WATCH = auto()  # a loop over a watch, or an informer's handler, with no queue in between
    STATUS_READER = auto()
    NONE = auto()  # an open root


class Position(NamedTuple):
    function: Function
    at: int  # of an instruction


class Root(NamedTuple):
    function: Function
    framework: Framework
    deleting: bool | None = None  # whether the framework calls it only for objects that are, or are not, being deleted
    handler: str = ""  # kopf: "create", "delete", "timer"...
    decorator: Decorator | None = None
    has_finalizer: bool = False  # a helper changes one, even if the function itself never says the word
    registration: Position | None = None  # where it is handed to its framework
    callers: tuple[Position, ...] = ()  # the calls by which a queue's worker runs it, innermost first
    items: tuple[int, ...] = ()  # which of its parameters come from the queue's item
    subclass: Type | None = None  # the one that it runs for, where shared code leaves the work to implementations
    polls: bool = False  # its loop is over objects, not events
    take: int | None = None  # if it is a loop itself, the instruction that takes the next item or event
