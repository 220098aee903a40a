"""Every rule name that a user can meet: the analysis rules, and the two that the pipeline reports itself."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from reconlint.errors import ReconlintError, suggest
from reconlint.findings.ignores import BAD_IGNORE
from reconlint.findings.model import NOT_ANALYSED
from reconlint.findings.result import RuleInfo
from reconlint.rule import FAMILIES, all_rules

BUILT_IN = (
    RuleInfo(BAD_IGNORE, "", "warning", "An ignore comment is malformed or hides nothing."),
    RuleInfo(NOT_ANALYSED, "", "warning", "Code that may matter could not be analysed."),
)


@cache
def catalogue() -> dict[str, RuleInfo]:
    rules = (RuleInfo(rule.name, rule.family, rule.severity, rule.summary, rule.strict_only) for rule in all_rules())
    return {rule.name: rule for rule in (*rules, *BUILT_IN)}


def validate(names: Iterable[str], where: str) -> None:
    """Raises unless each name is a rule's or a family's."""
    for name in names:
        valid = [*catalogue(), *FAMILIES]
        if name not in valid:
            raise ReconlintError(f"{where}: no rule or family is called `{name}`; {suggest(name, valid)}")


def expand(names: Iterable[str]) -> set[str]:
    """The rules that these rule and family names stand for."""
    return {rule.name for name in names for rule in catalogue().values() if name in (rule.name, rule.family)}
