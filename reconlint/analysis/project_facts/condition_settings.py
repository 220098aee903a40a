"""Finds the conditions that a Go project only ever sets to one status, and never reads or removes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Final, NamedTuple

from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.world.simulator import Simulator
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Cast, Compose, Const, Expr, Global
from reconlint.ir.instructions import Assign, Call, Instruction
from reconlint.ir.mentions import expressions_in

_STATUS: Final = re.compile(r"(?:Condition)?(?:Status)?(True|False)")
_MARKS: Final = re.compile(r"(?:Mark|Set|set|mark)?(?:Condition)?(True|False)(?:Condition)?")
_COMMENT: Final = re.compile(rb"//.*")
_DROPS_CONDITIONS: Final = re.compile(
    r"Conditions = (nil|\[\]|make\(|[a-z]\w*(\[:0\])?$)|\.Status = [\w.]+\{|InitializeConditions|Conditions\.Init\(",
    re.MULTILINE,
)


class Setting(NamedTuple):
    type: Const | Global
    status: str

    @property
    def name(self) -> str:
        return self.type.name if isinstance(self.type, Global) else str(self.type.value)


def one_way_settings(simulator: Simulator) -> Iterator[tuple[Setting, Site]]:
    """Each with a place in this controller that sets it."""
    if simulator.binder.values.python or not simulator.events(Kind.STATUS_CHANGE):
        return
    frames = [frame for frame in simulator.frames if frame.holds & Kind.STATUS_CHANGE]
    found = [
        (setting, frame, at) for frame in frames for at, one in enumerate(frame.code) for setting in _settings(one)
    ]
    statuses = {setting for setting, _, _ in found}
    verdicts: dict[Setting, bool] = {}
    for setting, frame, at in found:
        if setting not in verdicts:
            is_alone = not any(other.type == setting.type and other != setting for other in statuses)
            verdicts[setting] = is_alone and not _may_be_reset(simulator, frames, setting)
        if verdicts[setting]:
            yield setting, simulator.binder.calls.site(frame, at)


def _settings(instruction: Instruction) -> Iterator[Setting]:
    """`Condition{Type: Ready, Status: False}`, `setCondition(obj, Ready, False)` and `MarkFalse(obj, Ready)`."""
    pairs: list[tuple[Expr | None, Expr | None]] = []
    for literal in expressions_in(instruction) if isinstance(instruction, Call | Assign) else ():
        if isinstance(literal, Compose) and literal.type and literal.type.name.endswith("Condition"):
            fields = {getattr(key, "value", None): value for key, value in literal.entries}
            pairs.append((fields.get("Type"), fields.get("Status")))
    if isinstance(instruction, Call) and "ondition" in (name := _callee(instruction)) and not _only_reads(name):
        args = [arg.value if isinstance(arg, Cast) else arg for arg in instruction.args]
        pairs += pairwise(args)
        if mark := _MARKS.fullmatch(name.rpartition(".")[2]):
            named = next((arg for arg in args[:2] if isinstance(arg, Const | Global)), None)  # later ones are reasons
            pairs.append((None if "Reason" in getattr(named, "name", "") else named, Const(mark[1])))
    for kind, status in pairs:
        spelled = status.name if isinstance(status, Global) else status.value if isinstance(status, Const) else None
        if isinstance(kind, Const | Global) and isinstance(spelled, str) and (match := _STATUS.fullmatch(spelled)):
            yield Setting(kind, match[1])


def _callee(call: Call) -> str:
    return f"{getattr(call.callee, 'package', '').rpartition('/')[2]}.{getattr(call.callee, 'name', '')}"


def _only_reads(name: str) -> bool:
    return name.rpartition(".")[2].lower().startswith(("is", "has", "get", "find"))


def _may_be_reset(simulator: Simulator, frames: list[Frame], setting: Setting) -> bool:
    """Any other mention counts: a reset, a removal, a list of types, or a test that makes the condition final."""
    if any(_DROPS_CONDITIONS.search(frame.function.text) for frame in frames):
        return True
    program, text = simulator.binder.program, simulator.binder.values.of(frames[0], setting.type, 0).text
    if text is None:  # a library's constant, which that library may look after
        return True
    named = [rf"\b{re.escape(setting.name)}\b"] if isinstance(setting.type, Global) else []
    pattern = re.compile("|".join([*named, re.escape(f'"{text}"')]).encode())
    others = -2 * len(named)  # its declaration has both the name and the text
    for path in program.files.paths:
        if path.endswith(".go") and pattern.search(source := program.files.read(path)):
            others += len(pattern.findall(_COMMENT.sub(b"", source)))
            code = (one for function in program.symbols.code(path) for one in function.body)
            others -= sum(found == setting for one in code for found in _settings(one))
    return others > 0
