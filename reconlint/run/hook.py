"""As a git hook, a run judges what is committed, and pre-commit leaves untracked files in place."""

from __future__ import annotations

import os

from reconlint.project.files import Files
from reconlint.run.selection import Selection


def untracked(files: Files, selection: Selection) -> set[str]:
    """The files to leave out. Someone who names an untracked file wants it checked."""
    is_hook = os.environ.get("PRE_COMMIT") == "1" or "GIT_INDEX_FILE" in os.environ
    if not is_hook or not os.path.exists(files.root / ".git"):
        return set()
    return {path for path in files.untracked if not selection.lies_under(path)}
