"""Finds a project's root and its source files."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from pathlib import Path

from reconlint.ir.source import Problem, Region
from reconlint.project import git

MAX_FILE_BYTES = 8 * 2**20
SETTINGS_FILES = (".reconlint.toml", "pyproject.toml")

_ROOT_MARKS = ("go.mod", *SETTINGS_FILES)
_SOURCES = (".go", ".py", "/go.mod")
_SETTINGS = tuple(f"/{name}" for name in SETTINGS_FILES)
_WANTED = (*_SOURCES, *_SETTINGS, "/pyvenv.cfg")
_FOREIGN_FOLDERS = ("vendor", "testdata", "node_modules", "site-packages", ".git")
_SKIPPED = re.compile(
    rf"/(?:{'|'.join(map(re.escape, _FOREIGN_FOLDERS))}|tests?|e2e|envtest)/"
    r"|(?:_test\.(?:go|py)|/test_[^/]*\.py|/conftest\.py)$"
)
_UNLISTED = re.compile(r"^warning: could not open directory '(.*?)/?': (.*)$", re.MULTILINE)
_GO_GENERATED = re.compile(rb"^(?:\xef\xbb\xbf)?// Code generated .* DO NOT EDIT\.\r?$", re.MULTILINE)
_GO_PACKAGE = re.compile(rb"^[ \t]*package\s", re.MULTILINE)
_PYTHON_GENERATED = re.compile(rb"^(?:\xef\xbb\xbf)?#.*(?:[Gg]enerated.*DO NOT EDIT|@generated)", re.MULTILINE)


def find_root(path: Path) -> Path:
    """The enclosing git work tree, else the outermost go.mod or settings file, else the path's own folder."""
    start = path if os.path.isdir(path) else path.parent
    if work_tree := find_work_tree(start):
        return work_tree
    for folder in reversed([start, *start.parents]):
        if any(os.path.isfile(folder / name) for name in _ROOT_MARKS):
            return folder
    return start


def find_work_tree(start: Path) -> Path | None:
    return next((folder for folder in (start, *start.parents) if os.path.exists(folder / ".git")), None)


def is_wanted(path: str) -> bool:
    """Whether the name is that of a file worth listing."""
    path = f"/{path}"
    return path.endswith(_WANTED) and "/vendor/" not in path and not _SKIPPED.search(path)  # `in` is the quick exit


def _open_at_once(path: str, flags: int) -> int:
    """A named pipe called main.go would hang the run."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


def _unsupervised(path: str) -> None:
    """Not a lambda, which could not be pickled for a spawned process."""


class Files:
    """A project's sources, less tests, vendored code, virtual environments and what git ignores.

    Paths are relative to the root, with forward slashes.
    """

    def __init__(
        self, root: Path, before_parse: Callable[[str], None] = _unsupervised, crashed: Collection[str] = ()
    ) -> None:
        self.root = root
        self.unreadable: dict[str, Problem] = {}
        self._unlisted: dict[str, str] = {}
        self._announce = before_parse
        self._announced = ""
        self._crashed = crashed
        self._contents: dict[str, bytes] = {}

    @cached_property
    def paths(self) -> list[str]:
        """Every .go, .py and go.mod file, sorted."""
        named = {path for path in self._listing if f"/{path}".endswith(_SOURCES)}
        return sorted(path for path in named if self._stands_for_itself(path, named))

    @property
    def settings_files(self) -> list[str]:
        return [path for path in self._listing if f"/{path}".endswith(_SETTINGS)]

    @property
    def unlisted(self) -> list[Problem]:
        """The folders that could not be looked into."""
        _ = self._listing
        return [
            Problem(Region(folder, 1, 1, 1, 1), f"the folder cannot be listed: {cause}")
            for folder, cause in sorted(self._unlisted.items())
            if not _SKIPPED.search(f"/{folder}/")
        ]

    def supervised(self, before_parse: Callable[[str], None], crashed: Collection[str]) -> Files:
        """The same listing, for use in a supervised process."""
        files = Files(self.root, before_parse, crashed)
        files.paths = self.paths
        return files

    def before_parse(self, path: str) -> None:
        """Lets a supervising process learn which file killed a parser."""
        if path != self._announced:
            self._announced = path
            self._announce(path)

    def read(self, path: str) -> bytes:
        """The file's bytes. If they cannot be had or used there are none, and `unreadable` says why."""
        if path not in self._contents:
            self._contents[path] = self._load(path)
        return self._contents[path]

    def is_generated(self, path: str) -> bool:
        content = self.read(path)
        if path.endswith(".py"):
            return bool(_PYTHON_GENERATED.search(content, 0, 2048))
        if b"DO NOT EDIT" not in content:
            return False
        code = _GO_PACKAGE.search(content)
        return bool(_GO_GENERATED.search(content, 0, code.start() if code else 0))

    @cached_property
    def _listing(self) -> list[str]:
        listed = self._list_work_tree() if os.path.exists(self.root / ".git") else self._list_folders()
        found = set(filter(is_wanted, listed))
        environments = tuple(path.removesuffix("pyvenv.cfg") for path in found if path.endswith("/pyvenv.cfg"))
        return sorted(path for path in found if not path.startswith(environments))

    def _stands_for_itself(self, path: str, named: set[str]) -> bool:
        """False for a file that is only in git's index, and for a link to a folder or to another listed file."""
        full = os.path.join(self.root, path)
        try:
            mode = os.lstat(full).st_mode
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError:
            return True  # reading it will report the cause
        if stat.S_ISLNK(mode) and os.path.exists(full):
            target = Path(os.path.realpath(full))
            is_twin = target.is_relative_to(self.root) and target.relative_to(self.root).as_posix() in named
            return not is_twin and not target.is_dir()
        return not stat.S_ISDIR(mode)

    def _load(self, path: str) -> bytes:
        if path in self._crashed:
            return self._refuse(path, "the parser crashed on this file")
        full = os.path.join(self.root, path)
        try:
            with open(full, "rb", buffering=0, opener=_open_at_once) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode):
                    return self._refuse(path, "it is not a regular file")
                if status.st_size > MAX_FILE_BYTES:
                    return self._refuse(path, f"the file is larger than {MAX_FILE_BYTES // 2**20} MiB")
                return file.readall()
        except OSError as error:
            if isinstance(error, FileNotFoundError) and not os.path.islink(full):
                return b""  # deleted since it was listed
            return self._refuse(path, f"the file cannot be read: {error.strerror}")

    def _refuse(self, path: str, cause: str) -> bytes:
        self.unreadable[path] = Problem(Region(path, 1, 1, 1, 1), cause)
        return b""

    def _list_work_tree(self) -> list[str]:
        foreign = (f"--exclude={folder}/" for folder in _FOREIGN_FOLDERS)
        done = git.run(self.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", *foreign)
        self._unlisted.update(_UNLISTED.findall(os.fsdecode(done.stderr)))
        return os.fsdecode(done.stdout).split("\0")

    def _list_folders(self) -> Iterator[str]:
        def relative(folder: str) -> str:
            return Path(folder).relative_to(self.root).as_posix()

        def record(error: OSError) -> None:
            self._unlisted[relative(error.filename)] = str(error.strerror)

        for folder, folders, names in os.walk(self.root, onerror=record):
            prefix = relative(folder)
            is_environment = "pyvenv.cfg" in names and prefix != "."
            folders[:] = [name for name in folders if name not in _FOREIGN_FOLDERS and not is_environment]
            yield from (name if prefix == "." else f"{prefix}/{name}" for name in names)
