"""`--format text`: each finding with its trace drawn on the source."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from reconlint.findings.model import Finding, Step
from reconlint.findings.result import Result
from reconlint.output import summary
from reconlint.output.excerpt import excerpt
from reconlint.output.safe import harmless

_STYLES = {"error": "1;31", "warning": "1;33", "frame": "1;34", "strong": "1"}


def render(result: Result, colour: bool = False) -> str:
    return "".join(f"{describe(finding, colour)}\n\n" for finding in result.findings) + summary.render(result)


def describe(finding: Finding, colour: bool = False) -> str:
    def paint(style: str, text: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour else text

    return "\n".join(_lines(finding, paint))


def _lines(finding: Finding, paint: Callable[[str, str], str]) -> Iterator[str]:
    steps = finding.trace or (finding.at,)
    margin = " " * max(2, *(len(str(step.region.line)) for step in steps))
    bar = paint("frame", f"{margin} |")
    tier = " (strict)" if finding.tier == "strict" else ""

    title = paint(finding.severity, f"{finding.severity}[{finding.rule}]")
    yield title + paint("strong", f": {harmless(finding.message)}{tier}")
    yield f"{margin}{paint('frame', '-->')} {_place(finding.at)}"

    path, line, shown = finding.at.region.path, 0, None
    for step in steps:
        if not step.text.strip():  # such as a file that cannot be read
            continue
        if step.region.path != path:
            yield bar
            # Not rustc's `:::`, which would start a GitHub workflow command.
            yield f"{margin}{paint('frame', ' in')} {_place(step)}"
            path, line = step.region.path, 0
        if not line:
            yield bar
        elif step.region.line not in (line, line + 1):
            yield paint("frame", "...")
        source = excerpt(step)
        if (step.region.line, source.text) != (line, shown):
            yield f"{paint('frame', f'{step.region.line:>{len(margin)}} |')} {source.text}"
        line, shown = step.region.line, source.text
        primary = step == finding.at or (finding.at not in steps and step.region == finding.at.region)
        marks = f"{('^' if primary else '-') * source.length} {harmless(step.label)}".rstrip()
        yield f"{bar} {' ' * source.offset}{paint(finding.severity if primary else 'frame', marks)}"

    for heading, text in (("strict", finding.reason), ("help", finding.help)):
        if text:
            yield f"{margin} {paint('frame', '=')} {paint('strong', heading)}: {harmless(text)}"


def _place(step: Step) -> str:
    return harmless(f"{step.region.path}:{step.region.line}:{step.region.column}")
