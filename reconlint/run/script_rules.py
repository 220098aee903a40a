"""Runs the rules that need no controller, on a project's Makefiles, shell scripts, workflows and programs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final

from reconlint.analysis.scripts.entries import Scripts
from reconlint.analysis.scripts.execution import Place
from reconlint.analysis.scripts.report import Report
from reconlint.findings.model import Finding, Step, Tier
from reconlint.rule import Rule

_MAX_STEPS: Final = 6


def findings(scripts: Scripts, rules: Sequence[Rule], strict: bool) -> Iterator[Finding]:
    """Many executions may pass one command. A default finding wins over a strict one, and then the shortest trace."""
    checks = [(rule, rule.check_scripts) for rule in rules if rule.check_scripts]
    for rule, check in checks if checks and scripts.executions() else ():  # most projects need not import the rule
        found = [_finding(rule, report) for report in check(scripts) if strict or not report.doubt]
        found.sort(key=lambda finding: (finding.tier == "strict", len(finding.trace), finding.trace), reverse=True)
        yield from {finding.at.region: finding for finding in found}.values()


def _finding(rule: Rule, report: Report) -> Finding:
    at = _step(*report.at)
    steps = {step.region: step for step in (_step(*note) for note in report.trace) if step.region != at.region}
    trace = [*steps.values(), at]
    while len(trace) > _MAX_STEPS:
        del trace[len(trace) // 2]
    tier: Tier = "strict" if report.doubt else "default"
    return Finding(rule.name, rule.severity, tier, report.message, report.help, at, tuple(trace), reason=report.doubt)


def _step(place: Place, label: str) -> Step:
    source, anchor, function, _ = place
    region = source.region(anchor)
    return Step(region, label, source.lines()[region.line - 1], source.quote(anchor), function)
