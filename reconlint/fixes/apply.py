"""Gives a run's findings their fixes, and writes those to disk."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

from reconlint import disk
from reconlint.errors import ReconlintError
from reconlint.findings.model import Finding
from reconlint.findings.result import Patch, Result, relative
from reconlint.fixes import FIXABLE
from reconlint.run.isolation import Progress, supervise
from reconlint.run.project_run import ProjectRun
from reconlint.run.records import FixPlan
from reconlint.run.scan_cache import ProjectEntry


def with_fixes(result: Result, run: ProjectRun) -> Result:
    """Only the files that were named get a patch, though a finding elsewhere still shows its fix."""
    fixable = [entry.finding for entry in result.entries if entry.finding.rule in FIXABLE]
    if not fixable:
        return result
    # A run that the cache has answered should not load a parser for its fixes.
    cached = ProjectEntry(run.cache, run.files, "fixes", fixable, run.policy.key) if run.cache else None
    fixes, contents = (cached and cached.get()) or supervise(partial(_plan, run, fixable, cached))
    cured = Counter(fix.edits[0].region.path for fix in fixes.values())
    entries = (entry._replace(finding=entry.finding._replace(fix=fixes.get(entry.finding))) for entry in result.entries)
    patches = (
        Patch(run.root / path, run.files.read(path), content, cured[path])
        for path, content in contents.items()
        if path in run.selected and run.selection.holds(path)
    )
    return result._replace(entries=tuple(entries), patches=tuple(patches))


def _plan(
    run: ProjectRun,
    findings: Sequence[Finding],
    cached: ProjectEntry | None,
    crashed: Collection[str],
    before_parse: Callable[[str], None],
    progress: Progress,
) -> FixPlan:
    from reconlint.fixes.plan import plan

    run.files.supervise(before_parse, crashed)
    planned = plan(run.files, run.policy, findings, run.cache, run.jobs)
    if cached:
        cached.put(planned)
    return planned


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
