"""What a run found, ready to be shown."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple, TypeVar

from reconlint.findings.model import Edit, Finding, Severity, Step

Placed = TypeVar("Placed", Step, Edit)


class RuleInfo(NamedTuple):
    """What a reader is told about a rule."""

    name: str
    family: str
    severity: Severity
    summary: str
    strict_only: bool = False

    @property
    def page(self) -> str:
        """The rule's documentation, in Markdown."""
        from importlib.resources import files  # slow to import, and most runs show no page

        return files("reconlint.rules").joinpath(self.name.replace("-", "_") + ".md").read_text(encoding="utf-8")


class Entry(NamedTuple):
    finding: Finding  # its paths are relative to `root`
    root: Path
    repository: Path  # what paths are relative to for GitHub and GitLab
    fingerprint: str

    def relative_to(self, folder: Path) -> Finding:
        def move(step: Placed) -> Placed:
            return step._replace(region=step.region._replace(path=relative(self.root / step.region.path, folder)))

        finding = self.finding
        return finding._replace(
            at=move(finding.at),
            trace=tuple(map(move, finding.trace)),
            controller_path=finding.controller_path and relative(self.root / finding.controller_path, folder),
            cause=finding.cause and move(finding.cause),
            fix=finding.fix and finding.fix._replace(edits=tuple(map(move, finding.fix.edits))),
        )


class Patch(NamedTuple):
    """One file with all of its fixes."""

    path: Path
    before: bytes
    after: bytes
    findings: int  # how many it cures


class Result(NamedTuple):
    entries: tuple[Entry, ...] = ()
    files: int = 0  # source files analysed
    controllers: int = 0
    failed: bool = False  # a finding is at or above `fail_on`
    ignored: int = 0  # findings hidden by ignore comments
    known: int = 0  # findings hidden because the baseline or the merge base has them
    notes: tuple[str, ...] = ()  # worth knowing, but no reason to fail
    rules: tuple[RuleInfo, ...] = ()  # those that ran
    patches: tuple[Patch, ...] = ()  # what `--fix` would write
    fixed: int = 0  # findings that it has cured
    not_understood: int = 0  # controllers whose lifecycle could not be followed

    @property
    def findings(self) -> list[Finding]:
        """The findings in a stable order, with paths relative to the working directory."""
        folder = Path.cwd()
        return [entry.relative_to(folder) for entry in self.entries]


def relative(path: Path, folder: Path) -> str:
    """`path` as seen from `folder`, with forward slashes."""
    if path.drive != folder.drive:
        return path.as_posix()
    return os.path.relpath(path, folder).replace(os.sep, "/")
