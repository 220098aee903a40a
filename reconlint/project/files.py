"""Finds a project's root and its source files."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from pathlib import Path

from reconlint.ir.source import Problem, Region

MAX_FILE_BYTES = 8 * 2**20

_WANTED = (".go", ".py", "/go.mod", "/pyvenv.cfg")
_FOREIGN_FOLDERS = ("vendor", "testdata", "node_modules", "site-packages", ".git")
_SKIPPED = re.compile(
    rf"/(?:{'|'.join(map(re.escape, _FOREIGN_FOLDERS))}|tests?|e2e)/|(?:_test\.(?:go|py)|/test_[^/]*\.py|/conftest\.py)$"
)
_GO_GENERATED = re.compile(rb"^(?:\xef\xbb\xbf)?// Code generated .* DO NOT EDIT\.\r?$", re.MULTILINE)
_GO_PACKAGE = re.compile(rb"^[ \t]*package\s", re.MULTILINE)
_PYTHON_GENERATED = re.compile(rb"^(?:\xef\xbb\xbf)?#.*(?:[Gg]enerated.*DO NOT EDIT|@generated)", re.MULTILINE)


def find_root(path: Path) -> Path:
    """The enclosing git work tree, else the outermost go.mod or pyproject.toml, else the path's own folder."""
    start = path if path.is_dir() else path.parent
    folders = [start, *start.parents]
    for folder in folders:
        if (folder / ".git").exists():
            return folder
    for folder in reversed(folders):
        if (folder / "go.mod").is_file() or (folder / "pyproject.toml").is_file():
            return folder
    return start


class Files:
    """A project's sources, less tests, vendored code, virtual environments and what git ignores.

    Paths are relative to the root, with forward slashes.
    """

    def __init__(
        self, root: Path, before_parse: Callable[[str], None] = lambda path: None, crashed: Collection[str] = ()
    ) -> None:
        self.root = root
        self.before_parse = before_parse  # lets a supervising process learn which file killed a parser
        self.unreadable: dict[str, Problem] = {}
        self._crashed = crashed
        self._contents: dict[str, bytes] = {}

    @cached_property
    def paths(self) -> list[str]:
        """Every .go, .py and go.mod file, sorted."""
        listed = self._list_work_tree() if (self.root / ".git").exists() else self._list_folders()
        found = {path for path in listed if f"/{path}".endswith(_WANTED) and not _SKIPPED.search(f"/{path}")}
        environments = tuple(path.removesuffix("pyvenv.cfg") for path in found if path.endswith("/pyvenv.cfg"))
        return sorted(path for path in found if not path.startswith(environments) and path != "pyvenv.cfg")

    def read(self, path: str) -> bytes:
        """The file's bytes. If they cannot be had or used there are none, and `unreadable` says why."""
        if path not in self._contents:
            self._contents[path] = self._load(path)
        return self._contents[path]

    def is_generated(self, path: str) -> bool:
        content = self.read(path)
        if path.endswith(".py"):
            return bool(_PYTHON_GENERATED.search(content, 0, 2048))
        code = _GO_PACKAGE.search(content)
        return bool(_GO_GENERATED.search(content, 0, code.start() if code else 0))

    def _load(self, path: str) -> bytes:
        if path in self._crashed:
            return self._refuse(path, "the parser crashed on this file")
        full = os.path.join(self.root, path)
        try:
            # Without O_NONBLOCK, a named pipe called main.go would hang the run.
            with open(
                full, "rb", opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0))
            ) as file:
                size = os.fstat(file.fileno()).st_size
                if size > MAX_FILE_BYTES:
                    return self._refuse(path, f"the file is larger than {MAX_FILE_BYTES // 2**20} MiB")
                return file.read(size) or b""
        except OSError as error:
            if not os.path.lexists(full):
                return b""  # still in git's index, but deleted
            return self._refuse(path, f"the file cannot be read: {error.strerror}")

    def _refuse(self, path: str, cause: str) -> bytes:
        self.unreadable[path] = Problem(Region(path, 1, 1, 1, 1), cause)
        return b""

    def _list_work_tree(self) -> list[str]:
        command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        command += [f"--exclude={folder}/" for folder in _FOREIGN_FOLDERS]
        done = subprocess.run(command, cwd=self.root, capture_output=True, check=False)
        if done.returncode:
            raise OSError(f"git cannot list the files in {self.root}: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout).split("\0")

    def _list_folders(self) -> Iterator[str]:
        for folder, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name not in _FOREIGN_FOLDERS]
            prefix = Path(folder).relative_to(self.root).as_posix()
            yield from (name if prefix == "." else f"{prefix}/{name}" for name in names)
