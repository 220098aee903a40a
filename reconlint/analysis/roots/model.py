"""A root, and the framework that calls it."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from reconlint.ir.declarations import Decorator, Function


class Framework(Enum):
    CONTROLLER_RUNTIME = auto()
    WORKQUEUE = auto()
    KNATIVE = auto()
    KOPF = auto()
    STATUS_READER = auto()
    NONE = auto()  # an open root


class Root(NamedTuple):
    function: Function
    framework: Framework
    deleting: bool | None = None  # whether the framework calls it only for objects that are, or are not, being deleted
    handler: str = ""  # kopf: "create", "delete", "timer"...
    decorator: Decorator | None = None
    has_finalizer: bool = False  # a helper changes one, even if the function itself never says the word
