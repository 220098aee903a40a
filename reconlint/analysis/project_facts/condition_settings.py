"""Finds the conditions that a Go project only ever sets to one status, and never reads or removes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Final, NamedTuple

from reconlint.analysis.frames import Site
from reconlint.analysis.interpreter.trail import Step
from reconlint.analysis.roots.origins import with_closures
from reconlint.analysis.world.simulator import Simulator
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Cast, Compose, Const, Expr, Global
from reconlint.ir.instructions import Assign, Branch, Call, Instruction
from reconlint.ir.mentions import expressions_in

_NEARBY: Final = 4  # instructions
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


class Placed(NamedTuple):
    setting: Setting
    site: Site


class ConditionSettings:
    def __init__(self, simulator: Simulator) -> None:
        self.binder = simulator.binder
        frames = [] if self.binder.values.python else simulator.frames
        self._frames = [frame for frame in frames if frame.holds & Kind.STATUS_CHANGE]
        found = {
            (function, at): setting
            for function in {frame.function for frame in self._frames}
            for at, instruction in enumerate(function.body)
            for setting in _settings(instruction)
        }
        statuses = Counter(setting.type for setting in set(found.values()))
        self.one_sided = {place: setting for place, setting in found.items() if statuses[setting.type] == 1}
        self._verdicts: dict[Setting, bool] = {}

    def made_by(self, step: Step) -> Placed | None:
        """Of a condition that this controller gives only one status. Its literal may come just before the call."""
        frame = step.node.frame
        for at in range(step.node.at, max(step.node.at - _NEARBY, -1), -1):
            if setting := self.one_sided.get((frame.function, at)):
                return Placed(setting, self.binder.calls.site(frame, at))
            if isinstance(frame.code[at], Branch):
                break
        return None

    def may_be_reset(self, setting: Setting) -> bool:
        if setting not in self._verdicts:
            drops_all = any(_DROPS_CONDITIONS.search(frame.function.text) for frame in self._frames)
            self._verdicts[setting] = drops_all or self._is_mentioned_otherwise(setting)
        return self._verdicts[setting]

    def _is_mentioned_otherwise(self, setting: Setting) -> bool:
        """Any other mention counts: a reset, a removal, a list of types, or a test that makes the condition final."""
        program, text = self.binder.program, self.binder.values.of(self._frames[0], setting.type, 0).text
        if text is None:  # a library's constant, which that library may look after
            return True
        named = [rf"\b{re.escape(setting.name)}\b"] if isinstance(setting.type, Global) else []
        pattern = re.compile("|".join([*named, re.escape(f'"{text}"')]).encode())
        others = -2 * len(named)  # its declaration has both the name and the text
        for path in program.files.paths:
            source = program.files.read(path) if path.endswith(".go") else b""
            if setting.name.encode() in source or f'"{text}"'.encode() in source:
                others += len(pattern.findall(_COMMENT.sub(b"", source)))
                users = program.symbols.functions_mentioning(path, pattern)
                others -= sum(
                    found == setting for one in with_closures(users) for step in one.body for found in _settings(step)
                )
        return others > 0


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
