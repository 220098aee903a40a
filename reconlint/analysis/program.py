"""What all of a run's controllers in one language share."""

from __future__ import annotations

import re
from functools import cache

from reconlint.analysis.binding.error_variables import error_variables, is_error_type
from reconlint.analysis.binding.vocabulary import Vocabulary
from reconlint.analysis.roots import Root, runs_kpt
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

# Cheap looks at a Go function's text spare lowering the builders and formatters that most code consists of.
_ASKS_ABOUT_DELETION = re.compile(
    r"Deletion|deletion_?[tT]imestamp|\.(?:[iI]s)?(?:[dD]eleting|[bB]eingDeleted)\b|Delet(?:ed|ing)\w*\(|Terminating\w*\("
)
_CHANGES_STATUS = re.compile(
    r"[sS]tatus\b[\w.\[\]]*\s*(?:[+-]?=[^=]|\+\+)|&[\w.()]+\.Status\b|\bMark[A-Z]\w*\("
    r"|Event\w*\(|Warn\w*\(|OwnerRef|ControllerRef|[cC]onditions\.Set|\.Status\.\w+\("
    r"|(?:[sS]et|[uU]pdate|[aA]dd|[rR]emove|[iI]nit|[pP]ropagate)\w*(?:Condition|Status|Phase)"
)
_STATUS_HINTS = ("tatus", "Mark", "Event", "Warn", "OwnerRef", "ControllerRef", "ondition", "Phase")
_CALLED = re.compile(r"\.(\w+)\(")
_HAS_A_WAY_OUT = re.compile(
    r"ontext\b(?<!SecurityContext)|\.[cC]tx\b|lient(?:[sS]et)?\b|Lister|\.(?:Get(?!env)|Describe)\w*\([^)]"
    r"|\.(?:Do|Run|List|Update|Patch)\(|\.(?:Exec|Query|Create|Delete|Destroy|Terminate)\w*\("
)
_ACTS = re.compile(
    r"creat|delet|destroy|updat|patch|apply|reconcil|ensur|sync|remov|clean|terminat|releas"
    r"|uninstall|install|deprovision|provision|revok|drop|teardown|exec|handl|process|wait"
)
_LOG_CALL = re.compile(rf"(?:\.V\([^()]*\))?\.(?:{'|'.join(sorted(LOG_METHODS))})\(")
_READS_OR_DELETES = re.compile(r"NotFound|\.(?:Get|Delete)\(|\.Poll")


class Program:
    def __init__(self, files: Files, symbols: Symbols, vocabulary: Vocabulary) -> None:
        self.files = files
        self.symbols = symbols
        self.vocabulary = vocabulary
        self.roots: list[Root] = []  # the framework roots of this run
        self.shape = cache(Shape)
        self.can_hold_events = cache(self._can_hold_events)
        self.runs_kpt = cache(lambda path: runs_kpt(files, path))
        self.decides = cache(self._decides)
        self.plan = cache(self._plan)
        self.size = cache(self._size)
        self._error_variables = cache(error_variables)

    def holds_error(self, var: Var) -> bool:
        return is_error_type(var.type) if var.type else var in self._error_variables(var.owner)

    def _size(self, function: Function) -> int:
        """About how many calls and blocks it has, logging aside. Names, comments and layout do not count."""
        if self.symbols.language == "python":
            return sum(type(it) is not Call or bool(it.results) for it in function.body) // 2
        text = _LOG_CALL.sub("", function.text)
        return text.count("(") + text.count("{")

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
        if self.symbols.language == "python" or function.outer or self.decides(function):
            return True
        text = function.text[function.text.find(function.name) + len(function.name) :]
        if narrow:
            return bool(_READS_OR_DELETES.search(text))
        return _may_call_out(function, text) or (_holds(text, *_STATUS_HINTS) and bool(_CHANGES_STATUS.search(text)))

    def _decides(self, function: Function) -> bool:
        """Whether what it does may depend on the own object's deletion, or it says when to come back."""
        text = function.text
        if _holds(text, "inalizer", "Requeue", ".Result", *self.vocabulary.names):
            return True
        return _holds(text, "elet", "Terminating") and bool(_ASKS_ABOUT_DELETION.search(text))


def _may_call_out(function: Function, text: str) -> bool:
    has_way_out = bool(_HAS_A_WAY_OUT.search(text))
    if not has_way_out and not (function.receiver and _ACTS.search(" ".join(_CALLED.findall(text)).lower())):
        return False
    results = [var.type.name for var in function.results if var.type]
    return not function.results or "error" in results or "Event" in results or (results == ["bool"] and has_way_out)


def _holds(text: str, *parts: str) -> bool:
    """Many times faster than a pattern with these alternatives."""
    return any(map(text.__contains__, parts))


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
        return (
            callee.name in LOG_METHODS or callee.name in OBJECT_GETTERS or (callee.name == "Error" and not call.results)
        )
    if type(callee) is not Global or callee.name.startswith("Set") or call.mode:
        return False
    meaning = TABLES["go"].meaning(callee.package, callee.name)
    if meaning is None or meaning.kind or meaning.effect is Effect.RETRIES:
        return False
    return not any(type(arg) is Closure for arg in call.args)
