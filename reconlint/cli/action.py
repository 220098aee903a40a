"""The GitHub action's script: turns the inputs of action.yml into one `reconlint check`."""

from __future__ import annotations

import json
import os
from pathlib import Path

from reconlint import disk
from reconlint.cli import console
from reconlint.cli.commands import fail, main
from reconlint.errors import ReconlintError
from reconlint.output.safe import harmless
from reconlint.project import git
from reconlint.run.selection import by_project

DEEPENINGS = (1, 50, 1000, None)  # commits beyond those at hand; None is the whole history
WHOLE_HISTORY = 2**31 - 1


def arguments() -> list[str]:
    paths = _paths(os.environ.get("INPUT_PATHS", ""))
    options = []
    if strict := _input("STRICT").lower():
        if strict not in ("true", "false"):
            raise ReconlintError(f"the input `strict` must be true or false, not {strict!r}")
        options.append("--strict" if strict == "true" else "--no-strict")
    if fail_on := _input("FAIL_ON"):
        options.append(f"--fail-on={fail_on}")
    if sarif_file := _input("SARIF_FILE"):
        options += ["--format=sarif", f"--output-file={sarif_file}"]

    root = by_project(paths)[0].root
    since = _input("SINCE") or "auto"
    ref = _event_base(root) if since == "auto" else None if since == "none" else since
    if ref:
        options.append(f"--since={_fetched(root, ref)}")
    return ["check", *options, "--", *paths]


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name}", "").strip()


def _paths(text: str) -> list[str]:
    paths = map(str.strip, text.split("\n")) if "\n" in text else text.split()
    return list(filter(None, paths)) or ["."]


def _event_base(root: Path) -> str | None:
    """The commit that the change under test would be merged into."""
    kind = os.environ.get("GITHUB_EVENT_NAME")
    if kind not in ("pull_request", "merge_group"):
        return None
    event = json.loads(disk.read_text(Path(os.environ["GITHUB_EVENT_PATH"])))[kind]
    if kind == "merge_group":
        return str(event["base_sha"])
    # The usual checkout is a trial merge, whose first parent can be newer than the event's base.
    # The raw commit still names its parents in a shallow clone.
    header = (git.answer(root, "cat-file", "commit", "HEAD") or "").partition("\n\n")[0]
    parents = [line.split()[1] for line in header.split("\n") if line.startswith("parent ")]
    return parents[0] if parents[1:] == [event["head"]["sha"]] else str(event["base"]["sha"])


def _fetched(root: Path, ref: str) -> str:
    """A name for `ref`, after fetching enough to reach its merge base. If that fails, `--since` will say so."""
    head = git.commit(root, "HEAD")
    if head is None:
        return ref
    at_hand = int(git.answer(root, "rev-list", "--count", "HEAD") or 1)
    name, problem = ref, ""
    for more in DEEPENINGS:
        if _has_merge_base(root, name):
            return name
        # --depth would make a complete clone shallow.
        depth = [f"--depth={at_hand + more if more else WHOLE_HISTORY}"] if git.is_shallow(root) else []
        fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *depth, "--", "origin"]
        done = git.attempt(root, *fetch, head)
        # A refspec would move a local ref; HEAD~2 and the like need the deeper history only.
        remote = ref.removeprefix("origin/")
        if not _has_merge_base(root, name) and git.answer(root, "check-ref-format", f"refs/{remote}") is not None:
            done = git.attempt(root, *fetch, remote)
            if not done.returncode:
                name = git.commit(root, "FETCH_HEAD") or name
        if done.returncode:
            problem = git.complaint(done)
            if name == ref and not git.commit(root, ref):
                break
    if problem and not _has_merge_base(root, name):
        console.write(f"note: could not fetch the base: {harmless(problem)}\n", err=True)
    return name


def _has_merge_base(root: Path, ref: str) -> bool:
    commit = git.commit(root, ref)
    return bool(commit and git.answer(root, "merge-base", "HEAD", commit))


if __name__ == "__main__":
    try:
        command = arguments()
    except ReconlintError as error:
        fail(error)
    main(command, prog_name="reconlint", windows_expand_args=False)
