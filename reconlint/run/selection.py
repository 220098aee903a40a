"""Sorts the paths of a call by project, and says which files they select."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

from reconlint.errors import ReconlintError
from reconlint.project.root import find_roots, find_work_tree


class Selection:
    """The files and folders that were named in one project."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefixes: tuple[str, ...] = ()

    def add(self, path: Path) -> None:
        self._prefixes += ("" if path == self.root else _prefix(path.relative_to(self.root).as_posix()),)

    def holds(self, path: str) -> bool:
        return _prefix(path).startswith(self._prefixes)

    def lies_under(self, folder: str) -> bool:
        """Whether something inside `folder` was named."""
        return any(prefix.startswith(_prefix(folder)) for prefix in self._prefixes)


def by_project(arguments: Iterable[str | os.PathLike[str]]) -> list[Selection]:
    """Outer projects come before those inside them."""
    paths = []
    for argument in map(_without_ellipsis, arguments):
        try:
            os.stat(argument)
        except OSError as error:
            raise ReconlintError(f"{argument or 'an empty path'}: {error.strerror}") from None
        paths.append(Path(os.path.realpath(argument)))
    selections: dict[Path, Selection] = {}
    for path, root in find_roots(paths).items():
        selections.setdefault(root, Selection(root)).add(path)
    return [selections[root] for root in sorted(selections)]


def find_repository(root: Path) -> Path:
    """The folder that a CI system takes paths to be relative to. It is above `root` in a submodule or without git."""
    here = Path.cwd()
    checkouts = [
        Path(os.environ[name]).resolve() for name in ("GITHUB_WORKSPACE", "CI_PROJECT_DIR") if name in os.environ
    ]
    candidates = [find_work_tree(here), find_work_tree(root), *checkouts, here]
    return next((folder for folder in candidates if folder and root.is_relative_to(folder)), root)


def _without_ellipsis(argument: str | os.PathLike[str]) -> str:
    """Go's tools write `./...` for a folder and all that is under it."""
    path = os.fspath(argument)
    if os.path.basename(path) == "..." and not os.path.lexists(path):
        return os.path.dirname(path) or "."
    return path


def _prefix(path: str) -> str:
    # macOS and git can spell one accented name in two ways, and Windows ignores case.
    return normalize("NFC", os.path.normcase(f"{path}/"))
