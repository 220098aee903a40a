"""Every rule name that a user can meet: the analysis rules, and the two that the pipeline reports itself."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from reconlint.errors import ReconlintError, suggest
from reconlint.findings.ignores import BAD_IGNORE
from reconlint.findings.result import RuleInfo
from reconlint.rule import FAMILIES, NOT_ANALYSED, all_rules

_NOT_ANALYSED_PAGE = """\
## What it does
Reports code that may belong to a controller, but that reconlint could not analyse: a syntax error, a file or folder
that cannot be read, a file that crashed the parser, or a limit that was reached. The message names the cause, and the
rest of the run goes on.

## Why it is bad
Bugs in that code go unreported, so a run that passed would promise more than was checked.

## What to do
Remove the cause. If the code does not matter, add its path to `exclude` in the configuration. If the code is valid,
the fault is reconlint's: please report it.
"""

_BAD_IGNORE_PAGE = """\
## What it does
Reports an ignore comment that gives no reason, names no known rule, or hides nothing. A comment without a reason or
a known rule has no effect. One whose rule did not run, or that hides a finding of the strict tier, is left alone.

## Why it is bad
Without a reason nobody can tell whether the comment is still right. One that hides nothing today will hide the next
real bug on its line.

## What to do
Write `//reconlint:ignore RULE reason` in Go or `# reconlint:ignore RULE reason` in Python, at the end of the finding's
line or alone on the line above. Delete the comment when the finding is gone.
"""

BUILT_IN = (
    RuleInfo(BAD_IGNORE, "", "warning", "An ignore comment is malformed or hides nothing.", _BAD_IGNORE_PAGE),
    RuleInfo(NOT_ANALYSED, "", "warning", "Code that may matter could not be analysed.", _NOT_ANALYSED_PAGE),
)


@cache
def catalogue() -> dict[str, RuleInfo]:
    rules = (
        RuleInfo(rule.name, rule.family, rule.severity, rule.summary, rule.page, rule.strict_only)
        for rule in all_rules()
    )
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
