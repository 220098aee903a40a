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
from reconlint.run.cache import Cache, digest
from reconlint.run.isolation import Progress, supervise
from reconlint.run.policy import Policy
from reconlint.run.project_run import ProjectRun

if TYPE_CHECKING:
    from reconlint.fixes.plan import Plan

_MOST_LINES = 4000  # a fix is checked by strict analyses of its file, which can then take minutes


def with_fixes(result: Result, run: ProjectRun) -> Result:
    """Only the files that were asked for get a patch, though a finding elsewhere still shows its fix."""
    fixable = [entry.finding for entry in result.entries if entry.finding.rule in FIXABLE]
    fixable = [finding for finding in fixable if run.files.read(finding.at.region.path).count(b"\n") < _MOST_LINES]
    if not fixable:
        return result
    files, key = run.files, ""
    if run.cache:
        key = digest("fixes", str(run.root), fixable, run.policy.key, files.listing_digest)
        key += digest(*map(files.digest, files.paths))
    # A run that the cache has answered should not load a parser for its fixes.
    others, planned = (run.cache and run.cache.get(key)) or ({}, None)
    if not planned or any(files.digest(path) != old for path, old in others.items()):
        others, planned = supervise(partial(_plan, files, run.policy, run.cache, fixable))
        if run.cache:
            run.cache.put(key, (others, planned))
    fixes, patched = planned
    entries = (entry._replace(finding=entry.finding._replace(fix=fixes.get(entry.finding))) for entry in result.entries)
    patches = (
        Patch(run.root / path, files.read(path), content.encode("latin-1"), cured)
        for path, content, cured in patched
        if path in run.selected
    )
    return result._replace(entries=tuple(entries), patches=tuple(patches))


def _plan(
    files: Files,
    policy: Policy,
    cache: Cache | None,
    findings: Sequence[Finding],
    crashed: Collection[str],
    before_parse: Callable[[str], None],
    progress: Progress,
) -> tuple[dict[str, str], Plan]:
    from reconlint.fixes.plan import plan

    files.supervise(before_parse, crashed)
    planned = plan(files, policy, findings, cache)
    return {path: files.digest(path) for path in files.others_read()}, planned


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
