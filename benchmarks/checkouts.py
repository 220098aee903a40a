"""What the benchmarks share: source trees at pinned commits, a run of reconlint, and Markdown tables."""

from __future__ import annotations

import argparse
import csv
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

HERE = Path(__file__).resolve().parent
GITHUB = "https://github.com/{owner}/{name}.git"
TIMEOUT_SECONDS = 120

Finding: TypeAlias = dict[str, Any]  # as in `--format json`

_SOURCES = (".go", ".py", "go.mod", "go.work", "pyproject.toml", "Makefile", ".mk", ".sh")
_YAML = (".yaml", ".yml")
_CRD = re.compile(rb"""kind: ["']?CustomResourceDefinition""")


class Key(NamedTuple):
    """What a label is attached to."""

    repository: str
    rule: str
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.repository} {self.path}:{self.line} {self.rule}"


class RunFailed(Exception):
    """reconlint crashed, or did not finish in time."""


class CommitMissing(RunFailed):
    """No clone holds the commit, and fetching is off."""


class Checkouts:
    def __init__(self, work: Path, clones: str | None = None, remote: str | None = GITHUB) -> None:
        self.work = work.resolve()
        self.clones = clones
        self.remote = remote

    def place(self, repository: str, version: str) -> Path:
        return self.work / "trees" / repository / version

    def tree(self, repository: str, commit: str, *, vendor: bool = False) -> Path:
        """A git work tree with the commit's sources. Trees share files by hard link, so never write into one."""
        tree = self.place(repository, f"{commit}-vendor" if vendor else commit)
        if not tree.exists():
            draft = tree.with_suffix(".partial")
            shutil.rmtree(draft, ignore_errors=True)
            self._export(self._clone(repository, commit), commit, draft, vendor)
            draft.rename(tree)
        return tree

    def _clone(self, repository: str, commit: str) -> Path:
        """A repository that holds the commit. The user's own clones are only read."""
        owner, name = repository.split("/")
        own = self.work / "clones" / repository
        given = [Path(self.clones.format(owner=owner, name=name)).expanduser()] if self.clones else []
        for clone in (*given, own):
            probe = ["git", "-C", str(clone), "cat-file", "-e", f"{commit}^{{commit}}"]
            if subprocess.run(probe, capture_output=True).returncode == 0:
                return clone
        if self.remote is None:
            raise CommitMissing(f"no clone of {repository} holds {commit[:8]}")
        url = self.remote.format(owner=owner, name=name)
        print(f"fetching {commit[:8]} from {url}", file=sys.stderr)
        own.mkdir(parents=True, exist_ok=True)
        git(own, "init", "--quiet", "--bare")
        git(own, "fetch", "--quiet", "--depth=1", url, f"{commit}:refs/pinned/{commit}")
        return own

    def _export(self, clone: Path, commit: str, tree: Path, vendor: bool) -> None:
        entries = {}
        for entry in git(clone, "ls-tree", "-r", "-z", commit).split(b"\0")[:-1]:
            details, path = os.fsdecode(entry).split("\t", 1)
            mode, _, name = details.split()
            if mode.startswith("100") and path.endswith(_SOURCES + _YAML) and (vendor or "/vendor/" not in f"/{path}"):
                entries[entry] = path, self.work / "blobs" / name
        _store(clone, {blob for _, blob in entries.values() if not blob.exists()})
        # A partial clone may lack its largest files.
        entries = {entry: (path, blob) for entry, (path, blob) in entries.items() if blob.exists()}
        entries = {entry: (path, blob) for entry, (path, blob) in entries.items() if _is_input(path, blob)}
        tree.mkdir(parents=True)
        for path, blob in entries.values():
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            os.link(blob, tree / path)
        # The tools ask git for the list of files, as they would in a real checkout.
        git(tree, "init", "--quiet", "--template=")
        git(tree, "update-index", "-z", "--index-info", given=b"".join(entry + b"\0" for entry in entries))


def _is_input(path: str, blob: Path) -> bool:
    """Of the YAML files, only workflows and CRD manifests matter."""
    return not path.endswith(_YAML) or path.startswith(".github/workflows/") or bool(_CRD.search(blob.read_bytes()))


def _store(clone: Path, blobs: Iterable[Path]) -> None:
    """Writes each blob to the file that is named for it."""
    command = ["git", "-C", str(clone), "cat-file", "--batch"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        assert reader.stdin and reader.stdout
        for blob in blobs:
            reader.stdin.write(f"{blob.name}\n".encode())
            reader.stdin.flush()
            size = reader.stdout.readline().split()[-1]
            if size != b"missing":
                blob.parent.mkdir(parents=True, exist_ok=True)
                draft = blob.with_suffix(".partial")
                draft.write_bytes(reader.stdout.read(int(size) + 1)[:-1])
                draft.replace(blob)


def git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    done = subprocess.run(["git", "-C", str(folder), *arguments], input=given, capture_output=True)
    if done.returncode:
        sys.exit(f"git {arguments[0]} failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clones", metavar="PATTERN", help="clones that you have, such as '~/src/{owner}/{name}'")
    parser.add_argument("--remote", metavar="PATTERN", default=GITHUB, help="where to fetch what is missing")
    parser.add_argument("--offline", action="store_true", help="fetch nothing, and report the commits that are missing")
    parser.add_argument("--work", type=Path, default=HERE / ".cache", help="where to keep clones and trees")
    parser.add_argument(
        "--command",
        type=lambda line: tuple(shlex.split(line)),
        default=(sys.executable, "-P", "-m", "reconlint"),
        help="how to start reconlint (default: the one installed for this Python)",
    )


def from_options(options: argparse.Namespace) -> Checkouts:
    os.environ["RECONLINT_CACHE_DIR"] = str(options.work.resolve() / "results")  # not the user's own cache
    return Checkouts(options.work, options.clones, None if options.offline else options.remote)


def check(command: Sequence[str], tree: Path, *arguments: str) -> list[Finding]:
    findings: list[Finding] = report(command, tree, "check", *arguments)["findings"]
    return findings


def report(command: Sequence[str], tree: Path, action: str, *arguments: str) -> Any:
    """The JSON that `reconlint ACTION` prints."""
    line = [*command, action, "--format", "json", *arguments]
    try:
        done = subprocess.run(line, cwd=tree, capture_output=True, encoding="utf-8", timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        raise RunFailed(f"no result within {TIMEOUT_SECONDS} s") from None
    if done.returncode not in (0, 1) or not done.stdout:
        raise RunFailed(f"exit {done.returncode}: {done.stderr.strip()[-300:]}")
    return json.loads(done.stdout)


def read_rows(path: Path) -> list[dict[str, str]]:
    """A tab-separated file with a heading line."""
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> str:
    """Markdown. The first `labels` columns are text, and the rest are figures."""
    ruler = ["---" if column < labels else "--:" for column in range(len(headings))]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (headings, ruler, *rows))


def share(part: int, whole: int) -> str:
    return f"{part}/{whole} ({part / whole:.0%})" if whole else "-"
