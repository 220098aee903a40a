"""Lists the files under a project's root, with git if it is a work tree."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Final

from reconlint.project import git, third_party

_UNLISTED: Final = re.compile(r"^warning: could not open directory '(.*?)/?': (.*)$", re.MULTILINE)
_SUBMODULE_MODE: Final = "160000"


class Listing:
    def __init__(self, root: Path) -> None:
        self.paths: list[str] = []
        self.tracked: set[str] = set()
        self.sparse: set[str] = set()  # tracked, but left out of this checkout
        self.submodules: set[str] = set()  # and nested clones
        self.unlisted: dict[str, str] = {}  # the folders that cannot be looked into, with the cause
        if os.path.exists(root / ".git"):
            self._ask_git(root)
        else:
            self._walk(root)

    def _ask_git(self, root: Path) -> None:
        installed = (f"--exclude={pattern}" for pattern in third_party.GIT_PATTERNS)
        done = git.run(root, "ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard", *installed)
        self.unlisted.update(_UNLISTED.findall(os.fsdecode(done.stderr)))
        for record in os.fsdecode(done.stdout).split("\0"):
            if record.startswith("?"):  # `? PATH`, or `TAG MODE OBJECT STAGE<tab>PATH` if it is tracked
                path = record[2:]
            else:
                path = record.partition("\t")[2]
                self.tracked.add(path)
                if record.startswith("S") and not os.path.lexists(root / path):
                    self.sparse.add(path)
            if path.endswith("/") or record.startswith(f"H {_SUBMODULE_MODE}"):
                self.submodules.add(path.removesuffix("/"))
            else:
                self.paths.append(path)

    def _walk(self, root: Path) -> None:
        def record(error: OSError) -> None:
            self.unlisted[Path(error.filename).relative_to(root).as_posix()] = str(error.strerror)

        for folder, folders, names in os.walk(root, onerror=record):
            prefix = Path(folder).relative_to(root).as_posix()
            folders[:] = [name for name in folders if not third_party.is_installed(f"{prefix}/{name}/")]
            self.paths += [name if prefix == "." else f"{prefix}/{name}" for name in names]
