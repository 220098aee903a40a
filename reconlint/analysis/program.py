"""What all of a run's controllers in one language share."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from reconlint.analysis.binding import hints
from reconlint.analysis.binding.vocabulary import Vocabulary
from reconlint.analysis.roots import Root, framework_roots
from reconlint.frameworks.catalogue import TABLES
from reconlint.frameworks.objects import LOG_METHODS, OBJECT_GETTERS
from reconlint.frameworks.words import LOG_LEVELS, LOGGERS
from reconlint.ir.declarations import Function
from reconlint.ir.events import Effect
from reconlint.ir.expressions import Attr, Closure, Global, Var
from reconlint.ir.instructions import Assign, Call
from reconlint.ir.shape import Shape
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols

if TYPE_CHECKING:
    from reconlint.analysis.project_facts.finalizer_users import FinalizerUsers
    from reconlint.analysis.project_facts.kinds import Subresource
    from reconlint.analysis.project_facts.kopf_registrations import Registration

_WRAPPER_CALLS = 16  # up to here, a function may do all its work in helpers


class Program:
    def __init__(self, files: Files, symbols: Symbols, vocabulary: Vocabulary) -> None:
        self.files = files
        self.symbols = symbols
        self.vocabulary = vocabulary
        self.registrations: list[Registration] | None = None  # of all kopf handlers, once something asks
        self.finalizer_users: FinalizerUsers | None = None
        self.subresources: dict[str, list[Subresource]] = {}  # by kind, what its manifests say
        self.shape = cache(Shape)
        self.can_hold_events = cache(self._can_hold_events)
        self.decides = cache(self._decides)
        self.plan = cache(self._plan)
        self.size = cache(self._size)
        self.makes_error: dict[Function, bool] = {}  # filled by MadeErrors

    def all_roots(self) -> list[Root]:
        """Whichever files are being checked."""
        suffix = ".py" if self.symbols.language == "python" else ".go"
        paths = [path for path in self.files.paths if path.endswith(suffix) and not self.files.is_generated(path)]
        return framework_roots(self.symbols, self.files, paths)

    def _size(self, function: Function) -> int:
        """About how many calls and blocks it has, logging aside. Names, comments and layout do not count."""
        if self.symbols.language == "python":
            return sum(type(step) is not Call or bool(step.results) for step in function.body) // 2
        return hints.size(function)

    def _plan(self, function: Function) -> list[int]:
        """The instructions that can have events or enter a helper."""
        is_idle = _is_idle_in_python if self.symbols.language == "python" else _is_idle_in_go
        skips = not self.decides(function)
        return [
            at
            for at, instruction in enumerate(function.body)
            if (type(instruction) is Call and not (skips and is_idle(instruction)))
            or (type(instruction) is Assign and type(instruction.target) is not Var)
        ]

    def _can_hold_events(self, function: Function, narrow: bool) -> bool:
        if self.symbols.language == "python" or function.outer:
            return True
        shows = hints.reads_or_deletes if narrow else hints.acts
        reached = [function]
        for candidate in reached:
            if self.decides(candidate) or shows(candidate):
                return True
            if candidate.text.count("(") <= _WRAPPER_CALLS and hints.gives_outcome(candidate):
                reached += [helper for helper in self._close_helpers(candidate) if helper not in reached]
        return False

    def _decides(self, function: Function) -> bool:
        """Whether what it does may depend on the own object's deletion, or it says when to come back."""
        return hints.decides(function) or hints.mentions(function, *self.vocabulary.names)

    def _close_helpers(self, function: Function) -> Iterator[Function]:
        """The functions and methods of its own package that a Go function seems to call."""
        receiver, symbols = function.receiver, self.symbols
        for name, is_method in hints.local_calls(function):
            found = (
                symbols.member(receiver, name)
                if receiver and is_method
                else symbols.lookup(Global(function.package, name))
            )
            if isinstance(found, Function):
                yield found


def is_python_log(call: Call) -> bool:
    """A short cut for the usual `logger.info(...)`. Other loggers are known by where they come from."""
    callee = call.callee
    if call.results or type(callee) is not Attr or callee.name not in LOG_LEVELS:
        return False
    return getattr(callee.base, "name", "").strip("_").lower() in LOGGERS


def _is_idle_in_python(call: Call) -> bool:
    is_builtin = type(call.callee) is Global and not call.callee.package
    return is_python_log(call) or (is_builtin and not any(type(arg) is Closure for arg in call.args))


def _is_idle_in_go(call: Call) -> bool:
    """Whether the name alone shows that a call has no event."""
    callee = call.callee
    if type(callee) is Attr:
        is_getter = callee.name in OBJECT_GETTERS and not call.args
        return callee.name in LOG_METHODS or is_getter or (callee.name == "Error" and not call.results)
    if type(callee) is not Global or callee.name.startswith("Set") or call.mode:
        return False
    meaning = TABLES["go"].meaning(callee.package, callee.name)
    if meaning is None or meaning.kind or meaning.effect is Effect.RETRIES:
        return False
    return not any(type(arg) is Closure for arg in call.args)
