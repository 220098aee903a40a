"""`--format github`: annotations, the full text for the log, and the job summary."""

from __future__ import annotations

from html import escape

from reconlint.findings.model import Finding
from reconlint.findings.result import Result
from reconlint.output import summary, text
from reconlint.output.excerpt import first_line
from reconlint.output.safe import harmless

MAX_ANNOTATIONS = 10  # per level; GitHub drops the rest
MAX_MESSAGE = 4096
MAX_SUMMARY_BYTES = 2**20 - 2**12  # GitHub drops a summary of over 1 MiB whole

_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_MESSAGE_ESCAPES = str.maketrans(_IN_MESSAGE)
_PROPERTY_ESCAPES = str.maketrans({**_IN_MESSAGE, ":": "%3A", ",": "%2C"})


def render(result: Result) -> str:
    findings = _findings(result)
    log = "".join(f"{_annotation(finding)}\n{text.describe(finding)}\n\n" for finding in findings)
    levels = [finding.severity for finding in findings]
    if any(levels.count(level) > MAX_ANNOTATIONS for level in set(levels)):
        log += f"note: GitHub shows {MAX_ANNOTATIONS} annotations per level; this log holds every finding\n"
    return log + summary.render(result)


def job_summary(result: Result, room: int = MAX_SUMMARY_BYTES) -> str:
    """Markdown of at most `room` bytes. Whatever comes from the project is inside <pre>, where Markdown is off."""
    parts = [f"## reconlint\n\n{summary.headline(result)}\n\n"]
    blocks = [f"note: {harmless(note)}" for note in result.notes] + list(map(text.describe, _findings(result)))
    room -= len(parts[0])
    for index, block in enumerate(blocks):
        part = f"<pre>{escape(block)}</pre>\n\n"
        room -= len(part.encode())
        if room < 0:
            parts.append(f"{len(blocks) - index} more did not fit here. The log holds them all.\n")
            break
        parts.append(part)
    return "".join(parts)


def _findings(result: Result) -> list[Finding]:
    return [entry.relative_to(entry.repository) for entry in result.entries]


def _annotation(finding: Finding) -> str:
    region = first_line(finding.at)  # GitHub drops the columns of a region that spans lines
    properties = {
        "file": region.path,
        "line": region.line,
        "endLine": region.end_line,
        "col": region.column,
        "endColumn": region.end_column,
        "title": f"reconlint ({finding.rule})",
    }
    listed = ",".join(f"{name}={str(value).translate(_PROPERTY_ESCAPES)}" for name, value in properties.items())
    # The remedy comes before the trace, so that it survives the cut.
    lines = [finding.message, f"help: {finding.help}"]
    lines += [
        f"{number}. {step.region.path} line {step.region.line}: {step.label}"
        for number, step in enumerate(finding.trace, start=1)
        if step.label
    ]
    message = "\n".join(map(harmless, lines))[:MAX_MESSAGE].translate(_MESSAGE_ESCAPES)
    return f"::{finding.severity} {harmless(listed)}::{message}"
