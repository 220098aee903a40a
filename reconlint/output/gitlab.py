"""`--format gitlab`: a code quality report."""

from __future__ import annotations

from reconlint.findings.result import Entry, Result
from reconlint.output.safe import to_json

_SEVERITIES = {"error": "major", "warning": "minor"}


def render(result: Result) -> str:
    return to_json([_issue(entry) for entry in result.entries])


def _issue(entry: Entry) -> dict[str, object]:
    finding = entry.relative_to(entry.repository)
    return {
        "description": f"{finding.message}. Help: {finding.help}",
        "check_name": finding.rule,
        "fingerprint": entry.fingerprint,
        "severity": _SEVERITIES[finding.severity],
        "location": {"path": finding.at.region.path, "lines": {"begin": finding.at.region.line}},
    }
