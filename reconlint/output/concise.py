"""`--format concise`: one line per finding, as compilers write them."""

from __future__ import annotations

from reconlint.findings.model import Finding
from reconlint.findings.result import Result
from reconlint.output.safe import harmless


def render(result: Result) -> str:
    return "".join(f"{harmless(_line(finding))}\n" for finding in result.findings)


def _line(finding: Finding) -> str:
    at = finding.at.region
    return f"{at.path}:{at.line}:{at.column}: {finding.severity}: {finding.message} [{finding.rule}]"
