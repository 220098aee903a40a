"""Chooses and reads a project's source files."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Collection
from functools import cached_property
from hashlib import file_digest, sha256
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from reconlint.ir.source import Problem, Region, Source
from reconlint.project import generated, production, scripts, third_party
from reconlint.project.listing import Listing

MAX_FILE_BYTES = 8 * 2**20
TOO_LARGE = f"the file is larger than {MAX_FILE_BYTES // 2**20} MiB"
SETTINGS_FILES = (".reconlint.toml", "pyproject.toml")

_SOURCES = (".go", ".py", "/go.mod")
_SETTINGS = tuple(f"/{name}" for name in SETTINGS_FILES)
_WANTED = (*_SOURCES, *_SETTINGS, *third_party.MARKERS, "/resourcegroup.yaml")
_CRD_PATH = re.compile(r"(?i)crd|custom[-_]?resource")

T = TypeVar("T")


class _Derived(NamedTuple):
    content: bytes
    value: object


def is_wanted(path: str) -> bool:
    """Whether the name is that of a file worth listing."""
    is_named = f"/{path}".endswith(_WANTED) or scripts.script_kind(path) or _may_define_kinds(path)
    return bool(is_named) and not third_party.is_installed(path)


def _may_define_kinds(path: str) -> bool:
    return path.endswith((".yaml", ".yml")) and _CRD_PATH.search(path) is not None


def open_at_once(path: str, flags: int) -> int:
    """A named pipe called main.go would hang the run."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


def _sha256(content: bytes) -> str:
    return sha256(content).hexdigest()


def _unsupervised(path: str) -> None:
    """Not a lambda, which could not be pickled for a spawned process."""


class Files:
    """A project's sources, less tests, third-party code, and what git ignores or Go leaves out of a build.

    Paths are relative to the root, with forward slashes.
    """

    def __init__(
        self, root: Path, before_parse: Callable[[str], None] = _unsupervised, crashed: Collection[str] = ()
    ) -> None:
        self.root = root
        self.unreadable: dict[str, Problem] = {}
        self.recalled: set[Problem] = set()  # what the parsers met in a scan that now came from the cache
        self.parsed: dict[tuple[str, bytes], Source] = {}  # by path and content; overlays share it
        self._regular: set[str] = set()  # seen to be neither links nor folders
        self._announce = before_parse
        self._announced = ""
        self._crashed = crashed
        self._contents: dict[str, bytes] = {}
        self._derived: dict[tuple[object, str], _Derived] = {}
        self._digests: dict[str, str] = {}

    @cached_property
    def paths(self) -> list[str]:
        """Every .go, .py and go.mod file, Makefile, shell script and workflow, sorted."""
        return self._select()

    def _select(self) -> list[str]:
        named = {path for path in self._listing if f"/{path}".endswith(_SOURCES) or scripts.is_script(path, self.read)}
        present = [path for path in named if not path.endswith("_test.go") and self._is_distinct_file(path, named)]
        return sorted([*production.select(present, self.read), *filter(scripts.is_shipped, present)])

    @cached_property
    def tests(self) -> list[str]:
        """The project's other .go and .py files: tests and their helpers, mostly."""
        return sorted({path for path in self._listing if path.endswith((".go", ".py"))}.difference(self.paths))

    @cached_property
    def manifests(self) -> list[str]:
        """The YAML files whose path says that they may hold CustomResourceDefinitions."""
        return list(filter(_may_define_kinds, self._listing))

    @property
    def submodules(self) -> list[str]:
        """The submodules and nested clones. Each is a project of its own."""
        return sorted(folder for folder in self._on_disk.submodules if not third_party.is_installed(f"{folder}/"))

    @property
    def settings_files(self) -> list[str]:
        return [path for path in self._listing if f"/{path}".endswith(_SETTINGS)]

    @property
    def unlisted(self) -> list[Problem]:
        """The folders that could not be looked into."""
        return [
            Problem(Region(folder, 1, 1, 1, 1), f"the folder cannot be listed: {cause}")
            for folder, cause in sorted(self._on_disk.unlisted.items())
            if not third_party.is_installed(f"{folder}/")
        ]

    @property
    def untracked(self) -> set[str]:
        """In a git work tree, the listed files that are not in the index."""
        return set(self._listing) - self._on_disk.tracked

    @property
    def sparse(self) -> set[str]:
        return self._on_disk.sparse

    def can_see(self, path: str) -> bool:
        """Whether the path is a source file, or is known to be deleted and not just left out of this checkout."""
        if path in self.paths:
            return True
        if path in self.sparse or path.startswith(("../", *(f"{folder}/" for folder in self._on_disk.submodules))):
            return False
        try:
            os.lstat(self.root / path)
        except (OSError, ValueError) as error:
            return not isinstance(error, PermissionError)
        return False

    def checksum(self, path: str) -> str:
        """Also of a file that is too large to read, or that crashes a parser."""
        if not os.path.isfile(self.root / path) or not os.access(self.root / path, os.R_OK):
            return ""
        with open(self.root / path, "rb") as file:
            return file_digest(file, "sha256").hexdigest()

    def digest(self, path: str) -> str:
        """Of what `read` gives, or of why it gives nothing."""
        if path not in self._digests:
            content = self.read(path)
            self._digests[path] = self.derived(_sha256, path) if content else repr(self.unreadable.get(path))
        return self._digests[path]

    @cached_property
    def listing_digest(self) -> str:
        return sha256(os.fsencode("\0".join([*self._listing, "", *self.paths]))).hexdigest()

    def others_read(self) -> set[str]:
        """What has been read besides `paths`: tests and manifests, and files that are not there."""
        return set(self._contents).difference(self.paths)

    @property
    def has_crashed(self) -> bool:
        return bool(self._crashed)

    def stop_announcing(self) -> None:
        """For a further process, whose crash the supervisor does not see."""
        self.supervise(_unsupervised, self._crashed)

    def supervise(self, before_parse: Callable[[str], None], crashed: Collection[str]) -> None:
        """For use in a supervised process. The files that crashed an earlier one are refused."""
        self._announce, self._crashed = before_parse, crashed
        for path in crashed:
            self._contents.pop(path, None)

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

    def derived(self, compute: Callable[[bytes], T], path: str) -> T:
        """`compute(content)`, worked out once for all overlays."""
        content = self.read(path)
        known = self._derived.get((compute, path))
        if known is None or known.content is not content:
            known = self._derived[compute, path] = _Derived(content, compute(content))
        return cast(T, known.value)

    def is_generated(self, path: str) -> bool:
        return self.derived(generated.in_go if path.endswith(".go") else generated.in_python, path)

    @cached_property
    def _on_disk(self) -> Listing:
        return Listing(self.root)

    @cached_property
    def _listing(self) -> list[str]:
        return self._list()

    def _list(self) -> list[str]:
        return sorted(third_party.remove(set(filter(is_wanted, self._on_disk.paths)), self._on_disk.tracked))

    def _is_distinct_file(self, path: str, named: set[str]) -> bool:
        """False for a file that is only in git's index, and for a link to a folder or to another listed file."""
        if path in self._regular:
            return True
        full = f"{self.root}/{path}"
        try:
            mode = os.lstat(full).st_mode
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError:
            return True  # reading it will report the cause
        if stat.S_ISREG(mode):
            self._regular.add(path)
        if stat.S_ISLNK(mode) and os.path.exists(full):
            target = Path(os.path.realpath(full))
            is_listed = target.is_relative_to(self.root) and target.relative_to(self.root).as_posix() in named
            return not is_listed and not target.is_dir()
        return not stat.S_ISDIR(mode)

    def _load(self, path: str) -> bytes:
        if path in self._crashed:
            return self._refuse(path, "the parser crashed on this file")
        full = os.path.join(self.root, path)
        try:
            with open(full, "rb", buffering=0, opener=open_at_once) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode):
                    return self._refuse(path, "it is not a regular file")
                if status.st_size > MAX_FILE_BYTES:
                    return self._refuse(path, TOO_LARGE)
                return file.readall()
        except OSError as error:
            if isinstance(error, FileNotFoundError) and not os.path.islink(full):
                return b""  # deleted since it was listed
            return self._refuse(path, f"the file cannot be read: {error.strerror}")

    def _refuse(self, path: str, cause: str) -> bytes:
        self.unreadable[path] = Problem(Region(path, 1, 1, 1, 1), cause)
        return b""
