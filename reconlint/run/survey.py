"""The pipeline of `reconlint show`, from paths to the lifecycles of their controllers."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from reconlint.findings.result import relative
from reconlint.ir.lifecycle import Code, Lifecycle, Survey
from reconlint.project.files import Files
from reconlint.run.cache import user_cache
from reconlint.run.config import Flags
from reconlint.run.isolation import Progress
from reconlint.run.policy import load_policy
from reconlint.run.project_run import ProjectRun
from reconlint.run.selection import by_project
from reconlint.run.workers import usual_jobs


def survey(paths: Iterable[str], config: str | None, cache: bool, progress: Progress | None) -> Survey:
    """Its paths are relative to the working directory."""
    selections, store = by_project(paths), user_cache() if cache else None
    controllers: list[Lifecycle] = []
    notes: list[str] = []
    taken: set[str] = set()
    for selection in selections:
        files = Files(selection.root)
        policy = load_policy(files, Flags(), config)
        run = ProjectRun(selection, files, policy, taken, store, usual_jobs())
        run.note_submodules([named.root for named in selections])
        if not config:
            run.note_unread_settings()
        found = run.survey(_with_peers(run), progress)
        shown = (lifecycle for lifecycle in found.controllers if not lifecycle.files.isdisjoint(run.selected))
        controllers += [
            _moved(lifecycle, selection.root) for lifecycle in shown if not policy.excludes(lifecycle.handlers[0].path)
        ]
        notes += found.notes
    controllers.sort(key=lambda lifecycle: (lifecycle.handlers[0].path, lifecycle.handlers[0].line))
    return Survey(controllers, list(dict.fromkeys(notes)))


def _with_peers(run: ProjectRun) -> set[str]:
    """A controller's other handlers lie in its Go package, or in any Python file."""

    def scope(path: str) -> str:
        return ".py" if path.endswith(".py") else posixpath.dirname(path)

    scopes = {scope(path) for path in run.selected if path.endswith((".go", ".py"))}
    return {path for path in run.files.paths if path.endswith((".go", ".py")) and scope(path) in scopes}


def _moved(value: Any, root: Path) -> Any:
    """A lifecycle, or any part of one, with its paths relative to the working directory."""
    if isinstance(value, Code):
        return value._replace(path=relative(root / value.path, Path.cwd()))
    if not isinstance(value, list | tuple):
        return value
    parts = [_moved(part, root) for part in value]
    return type(value)(*parts) if hasattr(value, "_fields") else parts
