"""Writes docs/rules.md from the rule files: python scripts/rule_reference.py, with reconlint installed."""

from __future__ import annotations

import re
from pathlib import Path

from reconlint.findings.result import RuleInfo
from reconlint.rule import FAMILIES
from reconlint.run.catalogue import BUILT_IN, catalogue

REFERENCE = Path(__file__).resolve().parent.parent / "docs" / "rules.md"

INTRODUCTION = """\
<!-- Generated from rules/ by scripts/rule_reference.py. Edit the rule's page there, then run that. -->

# Rules

A plain run reports each rule's default findings. `--strict` adds what is often a bug, but can be deliberate or cannot
be proved from the source. `--select` and `--ignore` take a rule or a family, and `reconlint explain RULE` prints a
rule's section of this page.

| Rule | Family | Severity | Runs | Reports |
|---|---|---|---|---|"""


def render() -> str:
    rules = [*(rule for family in FAMILIES for rule in catalogue().values() if rule.family == family), *BUILT_IN]
    return "\n\n".join(["\n".join([INTRODUCTION, *map(row, rules)]), *map(section, rules)]) + "\n"


def row(rule: RuleInfo) -> str:
    runs = "with `--strict`" if rule.strict_only else "by default"
    return f"| [{rule.name}](#{rule.name}) | {rule.family or '-'} | {rule.severity} | {runs} | {rule.summary} |"


def section(rule: RuleInfo) -> str:
    page = re.sub(r"(?m)^## (.*)\n+", r"### \1\n\n", rule.page.strip())
    return f"## {rule.name}\n\n{rule.summary}\n\n{page}"


if __name__ == "__main__":
    REFERENCE.write_text(render(), encoding="utf-8", newline="\n")
