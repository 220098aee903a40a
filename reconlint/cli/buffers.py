"""Analyses an editor's buffers, in a process that stays alive beside the language server.

The server has threads, and so cannot fork. This process can, and with everything imported an analysis starts at once.
"""

from __future__ import annotations

import os
import pickle
import pkgutil
import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import reconlint
from reconlint.errors import InternalError, ReconlintError
from reconlint.findings.result import Entry, relative
from reconlint.fixes.apply import with_fixes
from reconlint.fixes.document import Document
from reconlint.project import git
from reconlint.project.files import Files, is_wanted
from reconlint.project.overlay import Overlay
from reconlint.project.root import find_roots
from reconlint.run.cache import user_cache
from reconlint.run.config import Flags
from reconlint.run.policy import load_policy
from reconlint.run.project_run import ProjectRun
from reconlint.run.selection import Selection


class Request(NamedTuple):
    buffers: Mapping[Path, str]  # every open file, by its real path
    paths: Sequence[Path]  # those to report on
    strict: bool | None
    rereads: bool  # something happened besides typing
    fix_lines: range | None = None  # report only on these lines, and with fixes


class Reply(NamedTuple):
    entries: list[Entry]
    unfinished: set[Path]  # buffers that do not parse, for which the last text that did was analysed
    errors: list[str]


class Buffers(Overlay):
    """Each keystroke makes a new one, so it reuses what is known of the saved files."""

    def _select(self) -> list[str]:
        """Telling sources from tests takes longer than the analysis, and typing in a source hardly changes it."""
        return self._base.paths if set(self.changes).issubset(self._base.paths) else super()._select()

    def _resolve(self, path: str) -> str:
        return path  # buffers are known by their real paths

    def digest(self, path: str) -> str:
        return super().digest(path) if path in self.changes else self._base.digest(path)


class Analyser:
    def __init__(self) -> None:
        self._projects: dict[Path, tuple[Files, object]] = {}  # each with the state of the disk that it was read in
        self._usable: dict[Path, bytes] = {}

    def answer(self, request: Request) -> Reply:
        if request.rereads:
            self._projects.clear()
            _root.cache_clear()
        contents = {path: _encoded(path, text) for path, text in request.buffers.items() if _root(path)}
        self._usable = {path: self._usable_text(path, content) for path, content in contents.items()}
        reply = Reply([], {path for path in contents if contents[path] != self._usable[path]}, [])
        for root in sorted(set(filter(None, map(_root, request.paths)))):
            try:
                reply.entries.extend(self._entries(root, request))
            except InternalError as error:
                print(error.traceback, file=sys.stderr)
                reply.errors.append(f"internal error: {error}")
            except (ReconlintError, OSError) as error:
                reply.errors.append(str(error))
        return reply

    def _usable_text(self, path: Path, content: bytes) -> bytes:
        """Half-typed code would make findings come and go, here and in its callers. What is saved counts as it is."""
        saved = _saved(path)
        last = self._usable.get(path, saved)
        return content if content in (last, saved) or _parses(path, content) or not _parses(path, last) else last

    def _entries(self, root: Path, request: Request) -> Sequence[Entry]:
        selection = Selection(root)
        for path in request.paths:
            if _root(path) == root:
                selection.add(path)
        ours = {path: content for path, content in self._usable.items() if _root(path) == root}
        changes = {relative(path, root): content for path, content in ours.items() if content != _saved(path)}
        files = Buffers(self._files(root), changes) if changes else self._files(root)
        run = ProjectRun(selection, files, load_policy(files, Flags(request.strict)), set(), user_cache())
        result = run.report(None, None)
        if request.fix_lines is None:
            return result.entries
        places = ((entry, entry.finding.at.region) for entry in result.entries)
        asked = (entry for entry, at in places if at.path in run.selected and at.line in request.fix_lines)
        return with_fixes(result._replace(entries=tuple(asked)), run).entries

    def _files(self, root: Path) -> Files:
        """Not every editor says when files change, as in a checkout of another branch."""
        files, state = self._projects.get(root, (None, None))
        if not files or state != _state(files):
            files = Files(root)
            self._projects[root] = files, _state(files)
            for path in files.paths:
                files.digest(path)  # here, so that each analysis inherits it
        return files


def _state(files: Files) -> object:
    """When each source, and each folder that holds one, was last changed."""
    state = []
    for path in (*files.paths, *sorted(set(map(os.path.dirname, files.paths)))):
        with suppress(OSError):
            state.append(os.stat(f"{files.root}/{path}").st_mtime_ns)
    return state


@cache
def _root(path: Path) -> Path | None:
    """None for a file that `check` would leave out of its project, such as a library opened by go-to-definition."""
    if not is_wanted(path.as_posix()):
        return None
    root = find_roots([path])[path]
    is_ignored = os.path.exists(root / ".git") and git.answer(root, "check-ignore", "--", str(path)) is not None
    return None if is_ignored else root


def _saved(path: Path) -> bytes:
    return Files(path.parent).read(path.name).removeprefix(b"\xef\xbb\xbf")


def _encoded(path: Path, text: str) -> bytes:
    """As it would be saved: a Python file may declare its encoding."""
    content = text.removeprefix("\ufeff").encode(errors="replace")
    try:
        return content.decode().encode(Document(path.name, content).encoding, "replace")
    except (SyntaxError, UnicodeError, LookupError):
        return content


def _parses(path: Path, content: bytes) -> bool:
    if path.suffix == ".py":
        from reconlint.languages.python.source import PythonSource

        return not PythonSource(path.name, content).problems
    from reconlint.fixes.go_file import parse

    return path.suffix != ".go" or not parse(content).has_error


def main() -> None:
    """Answers pickled requests until its input ends."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # a stray print must not corrupt the replies
    for module in pkgutil.walk_packages(reconlint.__path__, "reconlint."):
        if not module.name.startswith(("reconlint.cli.", "reconlint.output.")):
            import_module(module.name)
    if results := user_cache():
        results.get("")  # works out which build this is, while the files on disk are still those that were imported
    analyser = Analyser()
    while requests.peek(1):
        request = pickle.load(requests)
        try:
            reply = analyser.answer(request)
        except Exception as error:
            traceback.print_exc()
            reply = Reply([], set(), [f"{type(error).__name__}: {error}"])
        replies.write(pickle.dumps(reply))
        replies.flush()
