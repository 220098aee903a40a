"""A finding and its trace."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

from reconlint.ir.source import Region

NOT_ANALYSED = "not-analysed"

Severity: TypeAlias = Literal["warning", "error"]
Tier: TypeAlias = Literal["default", "strict"]


class Step(NamedTuple):
    """One place on the way to a fault."""

    region: Region
    label: str
    text: str  # the source line that the region starts on
    code: str = ""  # the whole source text of the region
    function: str = ""  # the named function around it, such as "WidgetReconciler.Reconcile"


class Edit(NamedTuple):
    region: Region  # empty for an insertion
    text: str


class Fix(NamedTuple):
    title: str
    edits: tuple[Edit, ...]  # in one file, in order, and with regions that refer to its present text


class Finding(NamedTuple):
    rule: str
    severity: Severity
    tier: Tier
    message: str  # what happens, and what it costs
    help: str  # one remedy
    at: Step  # where it is reported
    trace: tuple[Step, ...] = ()  # in the order that control takes, `at` included
    controller: str = ""  # the root that reaches it, named as a function is. Empty if the finding has none
    controller_path: str = ""
    cause: Step | None = None  # the call that fails, or the change that is lost
    reason: str = ""  # why it is strict
    fix: Fix | None = None  # set last, and only for a run that asks for fixes

    @property
    def function(self) -> str:
        return self.at.function

    @property
    def is_in_helper(self) -> bool:
        return bool(self.controller) and (self.at.region.path, self.function) != (self.controller_path, self.controller)
