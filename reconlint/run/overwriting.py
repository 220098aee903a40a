"""Keeps a report or a baseline from being written over a file that reconlint reads."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from reconlint.errors import ReconlintError
from reconlint.project.files import is_wanted
from reconlint.project.scripts import needs_shebang

_ENTRIES = re.compile(rb'\A[^\[]*"entries"\s*:\s*\[')  # a baseline's first list


def refuse_source(target: Path, option: str) -> None:
    names = (target.name, os.path.basename(os.path.realpath(target)))
    is_read = any(name.endswith(".toml") or (is_wanted(name) and not needs_shebang(name)) for name in names)
    if is_read or _content(target).startswith(b"#!"):
        raise ReconlintError(f"{option}: {target} is a source or configuration file; choose another name")


def refuse_report_file(target: Path, inputs: Iterable[str | None]) -> None:
    """`inputs` are the files that other options name."""
    refuse_source(target, "--output-file")
    if _ENTRIES.match(_content(target)):
        raise ReconlintError(f"--output-file: {target} is a baseline; choose another name")
    if os.path.realpath(target) in map(os.path.realpath, filter(None, inputs)):
        raise ReconlintError(f"--output-file: another option names {target} too; choose another name")


def _content(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes() if path.is_file() else b""
    return b""
