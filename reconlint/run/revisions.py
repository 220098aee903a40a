"""`--since`: the findings that the merge base already had."""

from __future__ import annotations

import io
import os
import tempfile
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from reconlint.errors import ReconlintError
from reconlint.findings.identity import Identity, identify
from reconlint.project import git
from reconlint.project.files import Files, is_wanted
from reconlint.run.inspection import inspect_tree
from reconlint.run.isolation import Progress
from reconlint.run.policy import Policy

RENAME_SIMILARITY = 0.5  # git's own threshold


def merge_base(root: Path, ref: str) -> str:
    if not os.path.exists(root / ".git"):
        raise ReconlintError(f"--since needs a git work tree, and {root} is not in one; use a baseline there instead")
    deepen = "run `git fetch --unshallow`, or check out with `fetch-depth: 0` (GitHub) or `GIT_DEPTH: 0` (GitLab)"
    other = git.commit(root, ref)
    if other is None:
        shallow = f". This clone is shallow: {deepen}" if git.is_shallow(root) else ""
        raise ReconlintError(
            f"--since: `{ref}` names no commit in {root}. Check the spelling, or fetch it: "
            f"`git fetch origin BRANCH:refs/remotes/origin/BRANCH` makes `origin/BRANCH`{shallow}"
        )
    if base := git.answer(root, "merge-base", "HEAD", other):
        return base
    if git.is_shallow(root):
        raise ReconlintError(f"--since: this clone is too shallow to hold the merge base with `{ref}`; {deepen}")
    raise ReconlintError(f"--since: HEAD and `{ref}` have no commit in common; name the branch that this one left")


def known_at(
    commit: str, files: Files, paths: Collection[str], policy: Policy, progress: Progress | None
) -> list[Identity]:
    """What `commit` has of findings in `paths`, under the names that the files have now."""
    with tempfile.TemporaryDirectory(prefix="reconlint-") as folder:
        old = Files(Path(folder).resolve())
        _export(files.root, commit, old.root)
        new_names = _successors(old, files, paths)
        findings = inspect_tree(old, new_names, policy, progress).findings
    identities = (identify(finding) for finding in findings if finding.at.region.path in new_names)
    return [identity._replace(path=new_names[identity.path]) for identity in identities]


def _export(root: Path, commit: str, folder: Path) -> None:
    """Copies blobs out: a checkout would touch the repository, and `git archive` obeys `export-ignore`."""
    blobs = {}
    for record in filter(None, git.run(root, "ls-tree", "-r", "-z", commit).stdout.split(b"\0")):
        description, _, name = record.partition(b"\t")
        path = os.fsdecode(name)
        is_file = description.startswith(b"100")
        if is_file and is_wanted(path) and (folder / path).is_relative_to(folder) and ".." not in Path(path).parts:
            blobs[path] = description.split()[2]
    contents = io.BytesIO(git.run(root, "cat-file", "--batch", stdin=b"\n".join([*blobs.values(), b""])).stdout)
    for path in blobs:
        size = contents.readline().split()[-1]
        if not size.isdigit():
            raise ReconlintError(f"--since: this clone lacks {path} as it was at {commit[:12]}; fetch that commit")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(contents.read(int(size)))
        contents.readline()


def _successors(old: Files, new: Files, paths: Collection[str]) -> dict[str, str]:
    """For each old file that lives on as one of `paths`, that path. Git would miss a move that is not staged."""
    before = set(old.paths)
    successors = {path: path for path in paths if path in before}
    arrived = {path: _lines(new, path) for path in paths if path not in before}
    gone = {path: _lines(old, path) for path in before - set(new.paths)} if arrived else {}
    pairs = [
        ((was & now).total() / max(was.total(), now.total(), 1), source, target)
        for source, was in gone.items()
        for target, now in arrived.items()
    ]
    for similarity, source, target in sorted(pairs, reverse=True):
        if similarity >= RENAME_SIMILARITY and source not in successors and target in arrived:
            successors[source] = target
            del arrived[target]
    return successors


def _lines(files: Files, path: str) -> Counter[bytes]:
    return Counter(filter(None, map(bytes.strip, files.read(path).splitlines())))
