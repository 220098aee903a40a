"""Reads the tests that lie beside a source file. They are never analysed, but their titles say what is meant."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from reconlint.languages.go.lexical import without_comments
from reconlint.project.files import MAX_FILE_BYTES

_TITLE = re.compile(
    r"\bfunc\s+Test(\w+)|\bdef\s+test_(\w+)"
    r'|\b(?:(?:It|Entry|Run)\s*\(|(?:[Nn]ame|desc|description)\s*:)\s*"(.{12,200}?)"'
)


class Case(NamedTuple):
    file: str  # its name, without the folder
    title: str
    body: str


def tests_near(root: Path, folder: str, language: str) -> Iterator[Case]:
    """Go keeps them in the package's folder; Python also in a `tests` folder further up."""
    home = Path(folder)
    if language == "go":
        paths = list((root / home).glob("*_test.go"))
    else:
        paths = list((root / home).glob("test_*.py"))
        paths += [it for up in (home, *home.parents) for it in (root / up).glob("test*/**/test_*.py")]
    for path in paths:
        text = _read(path)
        titles = list(_TITLE.finditer(text))
        for title, end in zip(titles, [*(it.start() for it in titles[1:]), len(text)], strict=False):
            yield Case(path.name, title[1] or title[2] or title[3], text[title.end() : end])


def _read(path: Path) -> str:
    """A test that cannot be read says nothing."""
    try:
        is_usable = path.is_file() and path.stat().st_size <= MAX_FILE_BYTES
        content = path.read_bytes() if is_usable else b""
    except OSError:
        return ""
    return (without_comments(content) if path.suffix == ".go" else content).decode("utf-8-sig", "replace")
