"""Runs the rules that need no controller, on a project's Makefiles, shell scripts, workflows and programs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from reconlint.analysis.scripts.entries import Scripts
from reconlint.analysis.scripts.execution import Place
from reconlint.analysis.scripts.report import Report
from reconlint.findings.model import Finding, Step, Tier
from reconlint.rule import Rule
from reconlint.run.collect import shorten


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
    trace = shorten([*steps.values(), at], at)
    tier: Tier = "strict" if report.doubt else "default"
    return Finding(rule.name, rule.severity, tier, report.message, report.help, at, trace, reason=report.doubt)


def _step(place: Place, label: str) -> Step:
    region = place.source.region(place.anchor)
    return Step(region, label, place.source.lines()[region.line - 1], place.source.quote(place.anchor), place.function)
