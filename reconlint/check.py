"""The pipeline, from paths to the findings worth showing. `check` is the Python API."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from reconlint.errors import ReconlintError
from reconlint.findings.result import Result
from reconlint.project.files import Files
from reconlint.project.overlay import Overlay
from reconlint.run import config as configuration
from reconlint.run import hook
from reconlint.run.cache import user_cache
from reconlint.run.catalogue import validate
from reconlint.run.config import FailOn, Flags
from reconlint.run.isolation import Progress
from reconlint.run.overwriting import refuse_source
from reconlint.run.policy import load_policy
from reconlint.run.project_run import ProjectRun
from reconlint.run.selection import by_project
from reconlint.run.workers import usual_jobs

StrPath: TypeAlias = str | os.PathLike[str]


def check(
    paths: StrPath | Iterable[StrPath] = ".",
    *,
    strict: bool | None = None,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    fail_on: FailOn | None = None,
    config: StrPath | None = None,
    since: str | None = None,
    baseline: StrPath | Literal[False] | None = None,
    write_baseline: StrPath | None = None,
    fix: bool = False,
    suggest_fixes: bool = False,
    cache: bool = True,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Does what `reconlint check` does, and prints nothing.

    Each keyword is the flag of that name; one that is left out comes from each file's configuration, and
    `baseline=False` is `--no-baseline`. `suggest_fixes` gives the findings their `fix`, and writes nothing.
    `progress` is called with the work done and the work in all.
    Raises ReconlintError where the command would exit 2.
    """
    validate(select, "--select")
    validate(ignore, "--ignore")
    if fail_on is not None:
        configuration.choice(fail_on, get_args(FailOn), "--fail-on")
    if jobs is not None and jobs < 1:
        raise ReconlintError("--jobs must be 1 or more")
    if write_baseline and since is not None:
        raise ReconlintError("--write-baseline records every finding, so it cannot be used with --since")
    if write_baseline and fix:
        raise ReconlintError("--write-baseline records the code as it is; run --fix first, on its own")
    if write_baseline:
        refuse_source(Path(write_baseline), "--write-baseline")
    selections = by_project([paths] if isinstance(paths, str | os.PathLike) else paths)
    if (baseline or write_baseline) and len(selections) > 1:
        roots = " and ".join(str(selection.root) for selection in selections[:2])
        raise ReconlintError(f"a baseline belongs to one project, but the paths lie in {roots}; check each on its own")

    named_baseline = None if baseline is None else os.path.abspath(baseline) if baseline else ""
    flags = Flags(strict, select, ignore, fail_on, named_baseline)
    store = user_cache() if cache else None

    def check_all(wants_fixes: bool) -> Result:
        results = []
        taken: set[str] = set()
        for selection in selections:
            files = Files(selection.root)
            if left_out := hook.untracked(files, selection):
                files = Overlay(files, dict.fromkeys(left_out))
            policy = load_policy(files, flags, config, left_out)
            run = ProjectRun(selection, files, policy, taken, store, jobs or usual_jobs())
            run.note_untracked(left_out)
            run.note_submodules([named.root for named in selections])
            if not config:
                run.note_unread_settings()
            if write_baseline:
                results.append(run.record(Path(write_baseline), progress))
            elif wants_fixes:
                from reconlint.fixes.apply import with_fixes

                results.append(with_fixes(run.report(since, progress), run))
            else:
                results.append(run.report(since, progress))
        return _combined(results)

    result = check_all(fix or suggest_fixes)
    if fix and result.patches:
        from reconlint.fixes.apply import write

        fixed, notes = write(result.patches)
        result = check_all(suggest_fixes)
        result = result._replace(fixed=fixed, notes=(*result.notes, *notes))
    return result


def _combined(results: Sequence[Result]) -> Result:
    return Result(
        entries=tuple(entry for result in results for entry in result.entries),
        files=sum(result.files for result in results),
        controllers=sum(result.controllers for result in results),
        not_understood=sum(result.not_understood for result in results),
        failed=any(result.failed for result in results),
        ignored=sum(result.ignored for result in results),
        known=sum(result.known for result in results),
        notes=tuple(dict.fromkeys(note for result in results for note in result.notes)),
        rules=tuple(sorted({rule.name: rule for result in results for rule in result.rules}.values())),
        patches=tuple(patch for result in results for patch in result.patches),
    )
