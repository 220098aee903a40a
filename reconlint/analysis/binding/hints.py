"""Cheap looks at a function's text. They spare lowering the builders and formatters that most Go code consists of."""

from __future__ import annotations

import re

from reconlint.analysis.binding.error_variables import is_error_type
from reconlint.frameworks.objects import LOG_METHODS
from reconlint.frameworks.words import verb
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Var

_ASKS_ABOUT_DELETION = re.compile(
    r"Deletion|deletion_?[tT]imestamp|\.(?:[iI]s)?(?:[dD]eleting|[bB]eingDeleted)\b|Delet(?:ed|ing)\w*\(|Terminating\w*\("
)
_CHANGES_STATUS = re.compile(
    r"[sS]tatus\b[\w.\[\]]*\s*(?:[+-]?=[^=]|\+\+)|&[\w.()]+\.Status\b|\bMark[A-Z]\w*\("
    r"|Event\w*\(|Warn\w*\(|OwnerRef|ControllerRef|[cC]onditions\.Set|\.Status\.\w+\("
    r"|(?:[sS]et|[uU]pdate|[aA]dd|[rR]emove|[iI]nit|[pP]ropagate)\w*(?:Condition|Status|Phase)"
)
_STATUS_HINTS = ("tatus", "Mark", "Event", "Warn", "OwnerRef", "ControllerRef", "ondition", "Phase")
_CALLED = re.compile(r"\.\s*(\w+)\(")  # a chain of calls may break its line after any dot
_HAS_A_WAY_OUT = re.compile(
    r"ontext\b(?<!SecurityContext)|\.[cC]tx\b|lient(?:[sS]et)?\b|Lister|\.\s*(?:(?:Get(?!env)|Describe)\w*\([^)]"
    r"|(?:Do|Post|Run|Output|CombinedOutput|List|Update|Patch)\(|(?:Exec|Query|Create|Delete|Destroy|Terminate)\w*\()"
    r"|\b(?:call|invoke|send|post)[A-Z]\w*\("
)
_CHANGES_SOMETHING = re.compile(r"\.\s*(?:Create|Delete|Destroy|Terminate|Uninstall)\w*\((?:ctx\b|context\.)")
_ACTS = re.compile(
    r"creat|delet|destroy|updat|patch|apply|reconcil|ensur|sync|remov|clean|terminat|releas"
    r"|uninstall|install|deprovision|provision|revok|drop|teardown|exec|handl|process|wait"
    r"|purg|register|deploy|allocat|finaliz|detach|disassociat|unbind|prun|evict|drain|unmount|unsubscrib|launch|free"
    r"|decommission"
)
_LOG_CALL = re.compile(rf"\.(?:V\([^()]*\)\.)?(?:{'|'.join(sorted(LOG_METHODS))})\(")
_READS_OR_DELETES = re.compile(r"NotFound|\.\s*(?:Get|Delete)\(|\.Poll")
_LOCAL_CALL = re.compile(r"(?<![\w.])(?:(\w++)\.)?([A-Za-z_]\w*+)(?(1)\s*[(),]|\()")
_RECEIVER = re.compile(r"func\s*\(\s*(\w+)")


def mentions(function: Function, *parts: str) -> bool:
    """Many times faster than a pattern with these alternatives."""
    return any(map(function.text.__contains__, parts))


def decides(function: Function) -> bool:
    """Whether it speaks of deletion, finalizers or when to come back."""
    if mentions(function, "inalizer", "Requeue", ".Result"):
        return True
    return mentions(function, "elet", "Terminating") and bool(_ASKS_ABOUT_DELETION.search(function.text))


def reads_or_deletes(function: Function) -> bool:
    return bool(_READS_OR_DELETES.search(_after_name(function)))


def acts(function: Function) -> bool:
    """Whether it may call out of the process, change a status or record an event."""
    text = _after_name(function)
    return _may_call_out(function, text) or (mentions(function, *_STATUS_HINTS) and bool(_CHANGES_STATUS.search(text)))


def gives_outcome(function: Function) -> bool:
    """Whether it is called for what it does: it returns nothing, or how that went."""
    return not function.results or _can_fail(function) or any(_name(result) == "bool" for result in function.results)


def local_calls(function: Function) -> set[tuple[str, bool]]:
    """The functions that it calls, and the methods of its receiver that it calls or hands on. True marks a method."""
    receiver = _RECEIVER.match(function.text)
    calls = _LOCAL_CALL.findall(_after_name(function))
    return {(name, bool(base)) for base, name in calls if not base or (receiver and base == receiver[1])}


def size(function: Function) -> int:
    text = _LOG_CALL.sub("", function.text)
    return text.count("(") + text.count("{")


def _after_name(function: Function) -> str:
    return function.text[function.text.find(function.name) + len(function.name) :]


def _may_call_out(function: Function, text: str) -> bool:
    if function.results and not _can_fail(function):
        gives_flag = [_name(result) for result in function.results] == ["bool"]
        return bool((_HAS_A_WAY_OUT if gives_flag else _CHANGES_SOMETHING).search(text))
    if _HAS_A_WAY_OUT.search(text):
        return True
    may_have_client = function.receiver or verb(function.name) in ("create", "delete")
    return bool(may_have_client and _ACTS.search(" ".join(_CALLED.findall(text)).lower()))


def _can_fail(function: Function) -> bool:
    """Whether it returns an error, a list of them, or knative's `Event`."""
    return any(_name(result) == "Event" or is_error_type(result.type) for result in function.results)


def _name(result: Var) -> str:
    return result.type.name if result.type else ""
