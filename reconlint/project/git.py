"""Runs git."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from reconlint.errors import ReconlintError

# A hook inherits these from the commit under way. They would point every project at that one repository.
_LOCATION = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


def attempt(folder: Path, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    environment = {name: value for name, value in os.environ.items() if name not in _LOCATION}
    if (index := os.environ.get("GIT_INDEX_FILE")) and Path(index).resolve().parent == folder / ".git":
        environment["GIT_INDEX_FILE"] = os.path.abspath(index)  # `git commit PATH` stages into one of its own
    environment["LC_ALL"] = "C"  # some of its messages are read
    command = ["git", "-C", str(folder), "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", *arguments]
    try:
        return subprocess.run(command, input=stdin, env=environment, capture_output=True, check=False)
    except FileNotFoundError:
        raise ReconlintError(f"{folder} is a git work tree, but git is not installed or not on PATH") from None


def run(folder: Path, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """As `attempt`, but failure is an error."""
    done = attempt(folder, *arguments, stdin=stdin)
    if done.returncode:
        raise ReconlintError(f"git {arguments[0]} failed in {folder}: {complaint(done)}")
    return done


def answer(folder: Path, *arguments: str) -> str | None:
    """What git prints, or None if it fails."""
    done = attempt(folder, *arguments)
    return None if done.returncode else os.fsdecode(done.stdout).strip()


def commit(folder: Path, ref: str) -> str | None:
    return answer(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def is_shallow(folder: Path) -> bool:
    return answer(folder, "rev-parse", "--is-shallow-repository") == "true"


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return " ".join(os.fsdecode(done.stderr).split())
