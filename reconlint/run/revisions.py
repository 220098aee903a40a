"""`--since`: which commits are the old side, and their files."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from reconlint.errors import ReconlintError
from reconlint.project import git
from reconlint.project.files import Files, is_wanted
from reconlint.project.overlay import Change, Link, Overlay

_LINK_MODE = "120000"
_FILE_MODES = ("10", _LINK_MODE)  # not a submodule, nor a file that is absent
_DEEPEN = "run `git fetch --unshallow`, or check out with `fetch-depth: 0` (GitHub) or `GIT_DEPTH: 0` (GitLab)"


class _Blob(NamedTuple):
    mode: str
    name: str


def bases(files: Files, selected: Collection[str], ref: str) -> list[str]:
    """The commits whose findings are old. There are several during a merge, and none before a first commit."""
    root = files.root
    if not os.path.exists(root / ".git"):
        raise ReconlintError(f"--since needs a git work tree, and {root} is not in one; use a baseline there instead")
    merged = _being_merged(root)
    if ref != "HEAD":
        return _merge_bases(root, ref, merged, "--since")
    if os.environ.get("PRE_COMMIT") == "1":
        # On a push and in CI the work tree is HEAD, so comparing the two would pass anything.
        if start := os.environ.get("PRE_COMMIT_FROM_REF"):
            return _merge_bases(root, start, merged, "PRE_COMMIT_FROM_REF")
        status = ("--no-optional-locks", "status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty")
        if not merged and files.untracked.isdisjoint(selected) and not git.answer(root, *status):
            return []
    head = git.commit(root, "HEAD")
    return [head, *merged] if head else []


def users_of_crds(files: Files, manifests: Iterable[str]) -> list[str]:
    """The sources that mention a kind which these define. Whether it has a status subresource affects them."""
    texts = list(map(files.read, manifests))
    if not texts:
        return []
    from reconlint.frameworks.subresources import DEFINED_KIND

    kinds = {found["kind"] for text in texts for found in DEFINED_KIND.finditer(text)}
    mentions = re.compile(rb"\b(?:%b)\b" % b"|".join(kinds)).search
    return [path for path in files.paths if kinds and path.endswith((".go", ".py")) and mentions(files.read(path))]


def files_at(commit: str, files: Files) -> Overlay:
    """`files` as the commit had them. Nothing is written: not the index, the object store or a copy."""
    root = files.root
    blobs: dict[str, _Blob] = {}  # of each file that may differ from the work tree
    # git does not look at a file that is marked assume-unchanged or skip-worktree.
    for record in _records(root, "ls-files", "-z", "-v", "--stage"):
        if not record.startswith(("H", "M")):
            description, _, path = record.partition("\t")
            _tag, mode, name, _stage = description.split()
            blobs[path] = _Blob(mode, name)
    records = _records(root, "diff-index", "-z", "--raw", "--no-renames", "--ignore-submodules", commit, "--")
    for description, path in zip(records[::2], records[1::2], strict=True):
        mode, _new_mode, name, _new_name, _status = description.removeprefix(":").split()
        blobs[path] = _Blob(mode, name)

    changes: dict[str, Change] = dict.fromkeys([*files.untracked, *blobs])
    blobs = {
        path: blob for path, blob in blobs.items() if blob.mode.startswith(_FILE_MODES) and path not in files.sparse
    }
    needed = {path: name for path, (mode, name) in blobs.items() if mode == _LINK_MODE or is_wanted(path)}
    contents = _read(root, needed)
    for path, (mode, name) in blobs.items():
        if mode == _LINK_MODE:
            changes[path] = Link(os.fsdecode(contents[path]))
        elif path not in contents:
            changes[path] = partial(_read_one, root, path, name)
        elif contents[path] and contents[path] == files.read(path) and _is_plain(path, files):
            del changes[path]  # only its time stamp differs
        else:
            changes[path] = contents[path]
    return Overlay(files, changes, commit)


def _being_merged(root: Path) -> list[str]:
    heads = root / (git.answer(root, "rev-parse", "--git-path", "MERGE_HEAD") or "")
    if heads.is_file():
        return heads.read_text(encoding="ascii").split()
    # The pre-merge-commit hook runs before that file is written.
    names = (name.removeprefix("GITHEAD_") for name in os.environ if name.startswith("GITHEAD_"))
    return [commit for name in names if (commit := git.commit(root, name))]


def _merge_bases(root: Path, ref: str, merged: list[str], source: str) -> list[str]:
    other = git.commit(root, ref)
    if other is None:
        shallow = f". This clone is shallow: {_DEEPEN}" if git.is_shallow(root) else ""
        raise ReconlintError(
            f"{source}: `{ref}` names no commit in {root}. Check the spelling, or fetch it: "
            f"`git fetch origin BRANCH:refs/remotes/origin/BRANCH` makes `origin/BRANCH`{shallow}"
        )
    if found := git.answer(root, "merge-base", "--all", other, "HEAD", *merged):
        return found.split()
    if git.is_shallow(root):
        raise ReconlintError(f"{source}: this clone is too shallow to hold the merge base with `{ref}`; {_DEEPEN}")
    raise ReconlintError(f"{source}: HEAD and `{ref}` have no commit in common; name the branch that this one left")


def _is_plain(path: str, files: Files) -> bool:
    return path in files.paths and not os.path.islink(files.root / path)


def _records(root: Path, *arguments: str) -> list[str]:
    return os.fsdecode(git.run(root, *arguments).stdout).split("\0")[:-1]


def _read_one(root: Path, path: str, name: str) -> bytes:
    return _read(root, {path: name})[path]


def _read(root: Path, names: dict[str, str]) -> dict[str, bytes]:
    request = "".join(f"{name}\n" for name in names.values()).encode()
    reply = io.BytesIO(git.run(root, "cat-file", "--batch", stdin=request).stdout)
    contents = {}
    for path in names:
        size = reply.readline().split()[-1]
        if not size.isdigit():
            raise ReconlintError(f"--since: this clone lacks the old version of {path}; fetch the base commit")
        contents[path] = reply.read(int(size))
        reply.readline()
    return contents
