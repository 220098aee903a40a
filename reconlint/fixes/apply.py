"""Gives a run's findings their fixes, and writes those to disk."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from reconlint import disk
from reconlint.errors import ReconlintError
from reconlint.findings.model import Finding
from reconlint.findings.result import Patch, Result, relative
from reconlint.fixes import FIXABLE
from reconlint.project.files import Files
from reconlint.run.cache import Cache
from reconlint.run.isolation import Progress, supervise
from reconlint.run.policy import Policy
from reconlint.run.project_run import ProjectRun

if TYPE_CHECKING:
    from reconlint.fixes.plan import Plan


def with_fixes(result: Result, run: ProjectRun) -> Result:
    """Only the files that were asked for get a patch, though a finding elsewhere still shows its fix."""
    fixable = [entry.finding for entry in result.entries if entry.finding.rule in FIXABLE]
    if not fixable:
        return result
    fixes, patches = supervise(partial(_plan, run.files, run.policy, run.cache, fixable))
    entries = (entry._replace(finding=entry.finding._replace(fix=fixes.get(entry.finding))) for entry in result.entries)
    wanted = (patch for patch in patches if relative(patch.path, run.root) in run.selected)
    return result._replace(entries=tuple(entries), patches=tuple(wanted))


def _plan(
    files: Files,
    policy: Policy,
    cache: Cache | None,
    findings: Sequence[Finding],
    crashed: Collection[str],
    before_parse: Callable[[str], None],
    progress: Progress,
) -> Plan:
    from reconlint.fixes.plan import plan

    files.supervise(before_parse, crashed)
    return plan(files, policy, findings, cache)


def write(patches: Sequence[Patch]) -> tuple[int, list[str]]:
    """How many findings were fixed, and a note for each file that had to be left."""
    fixed, notes = 0, []
    for patch in patches:
        path = Path(relative(patch.path, Path.cwd()))
        try:
            if not path.is_file() or path.read_bytes() != patch.before:
                raise ReconlintError(f"{path}: has changed since it was analysed")
            disk.replace_bytes(path, patch.after)
            fixed += patch.findings
        except (ReconlintError, OSError) as error:
            notes.append(f"not fixed: {error}")
    return fixed, notes
