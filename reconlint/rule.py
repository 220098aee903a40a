"""What a rule file declares, and how the rules are found."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from reconlint.findings.model import NOT_ANALYSED as NOT_ANALYSED
from reconlint.findings.model import Severity

if TYPE_CHECKING:
    from reconlint.analysis.report import Report
    from reconlint.analysis.scripts.entries import Scripts
    from reconlint.analysis.scripts.report import Report as ScriptReport
    from reconlint.analysis.walking.controller import Controller

FAMILIES = ("notfound", "finalizer", "status", "retry", "identity")


def _nothing(subject: object) -> tuple[()]:
    return ()


class Rule(NamedTuple):
    name: str
    family: str
    severity: Severity
    summary: str  # one sentence
    check: Callable[[Controller], Iterable[Report]] = _nothing
    strict_only: bool = False  # it has no default tier
    yields_to: tuple[str, ...] = ()  # where one of these rules reports the same fault, this one does not
    check_scripts: Callable[[Scripts], Iterable[ScriptReport]] = _nothing  # once for the project, with no controller


@cache
def all_rules() -> tuple[Rule, ...]:
    """The `RULE` of each file in reconlint.rules, by name."""
    package = importlib.import_module("reconlint.rules")
    modules = (
        importlib.import_module(found.name) for found in pkgutil.iter_modules(package.__path__, "reconlint.rules.")
    )
    return tuple(sorted((module.RULE for module in modules), key=lambda rule: rule.name))
