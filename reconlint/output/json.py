"""`--format json`. docs/cli.md lists the fields."""

from __future__ import annotations

from reconlint import __version__
from reconlint.findings.model import Finding, Fix, Step
from reconlint.findings.result import Result
from reconlint.output.safe import to_json
from reconlint.output.summary import headline


def render(result: Result) -> str:
    pairs = zip(result.findings, result.entries, strict=True)
    return to_json(
        {
            "version": __version__,
            "findings": [_finding(finding, entry.fingerprint) for finding, entry in pairs],
            "summary": {
                "text": headline(result),
                "files": result.files,
                "controllers": result.controllers,
                "not_understood": result.not_understood,
                "ignored": result.ignored,
                "known": result.known,
                "fixed": result.fixed,
                "notes": result.notes,
            },
        }
    )


def _finding(finding: Finding, fingerprint: str) -> dict[str, object]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "tier": finding.tier,
        "reason": finding.reason,
        "message": finding.message,
        "help": finding.help,
        **finding.at.region._asdict(),
        "function": finding.function,
        "controller": finding.controller,
        "fingerprint": fingerprint,
        "trace": [_step(step) for step in finding.trace or (finding.at,)],
        "fix": finding.fix and _fix(finding.fix),
    }


def _fix(fix: Fix) -> dict[str, object]:
    return {"title": fix.title, "edits": [{**edit.region._asdict(), "text": edit.text} for edit in fix.edits]}


def _step(step: Step) -> dict[str, object]:
    return {**step.region._asdict(), "label": step.label, "text": step.text}
