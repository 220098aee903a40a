"""Finds the project that a named path belongs to."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Final

from reconlint.project import git, production, third_party
from reconlint.project.files import SETTINGS_FILES

_MARKERS: Final = ("go.mod", *SETTINGS_FILES)


def find_roots(paths: Collection[Path]) -> dict[Path, Path]:
    """For each, the enclosing git work tree, else the outermost go.mod or settings file, else its own folder.

    A root that would leave out the whole of a named project is not that project's root.
    """
    by_root: dict[Path, list[Path]] = {}
    for path in paths:
        folders = _folders_around(path)
        root = find_work_tree(folders[0]) or next(filter(_marker, reversed(folders)), folders[0])
        by_root.setdefault(root, []).append(path)
    roots: dict[Path, Path] = {}
    for root, named in by_root.items():
        inner = {path: project for path in named if (project := _inner_project(root, path))}
        # `*` followed by `!*/` ignores every file and no folder, so ask about the marker too.
        markers = {path: _marker(project) for path, project in inner.items() if os.path.isdir(path)}
        ignored = _ignored(root, [*inner, *filter(None, markers.values())])
        for path in named:
            is_ignored = path in ignored or markers.get(path) in ignored
            is_hidden = path in inner and (is_ignored or _is_left_out(root, inner[path], path))
            roots[path] = inner[path] if is_hidden else root
    return roots


def find_work_tree(start: Path) -> Path | None:
    return next((folder for folder in (start, *start.parents) if os.path.exists(folder / ".git")), None)


def _folders_around(path: Path) -> list[Path]:
    return [path, *path.parents] if os.path.isdir(path) else list(path.parents)


def _marker(folder: Path) -> Path | None:
    return next((folder / name for name in _MARKERS if os.path.isfile(folder / name)), None)


def _inner_project(root: Path, path: Path) -> Path | None:
    """The folder below `root` that could be the path's project instead."""
    folders = _folders_around(path)
    below = folders[: folders.index(root)]
    here = Path.cwd()
    unmarked = here if here in below else below[0] if below and not _marker(root) else None
    return next((folder for folder in below if _marker(folder)), unmarked)


def _is_left_out(root: Path, project: Path, path: Path) -> bool:
    """A hook names vendored files and test data one by one, and from the root. That is no wish to check them."""
    if not os.path.isdir(path) and not Path.cwd().is_relative_to(project):
        return False
    folder = f"/{project.relative_to(root).as_posix()}/"
    if third_party.is_installed(folder) or "/testdata/" in folder or "/vendor/" in folder:
        return True
    # In a work tree its controllers are found all the same, and it keeps its history and settings.
    looks_unshipped = production.NAMED_LIKE_TEST.search(folder) or production.UNBUILT_FOLDER.search(folder)
    return bool(looks_unshipped) and not os.path.exists(root / ".git")


def _ignored(root: Path, paths: Iterable[Path]) -> set[Path]:
    names = [os.fsencode(f"./{path.relative_to(root).as_posix()}") for path in paths]
    if not names or not os.path.exists(root / ".git"):
        return set()
    answer = git.attempt(root, "check-ignore", "-z", "--stdin", stdin=b"\0".join(names)).stdout
    return {root / os.fsdecode(name) for name in answer.split(b"\0") if name}
