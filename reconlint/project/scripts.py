"""Knows Makefiles, shell scripts and GitHub workflows."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Final

from reconlint.project.production import NAMED_LIKE_TEST

_NAMES: Final = re.compile(
    r"(?P<make>(?:GNUm|[mM])akefile(?:\.(?!(?:md|go|py|txt|bak|orig)$)\w+)?|.*\.(?:mk|make|Makefile))"
    r"|(?P<shell>.*\.(?:sh|bash)|[a-z0-9_-]+)"
    r"|(?P<workflow>action\.ya?ml)"
)
_WORKFLOW: Final = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_SHEBANG: Final = re.compile(rb"#!.*\b(?:ba|da|k|z)?sh\b")


def script_kind(path: str) -> str:
    """By its name: "make", "shell", "workflow" or "". A name with no extension may be a shell script's."""
    if path.endswith((".go", ".py")):
        return ""
    if name := _NAMES.fullmatch(path.rpartition("/")[2]):
        return name.lastgroup or ""
    return "workflow" if _WORKFLOW.fullmatch(path) else ""


def is_shipped(path: str) -> bool:
    """Whether it is a script that is neither a test's nor vendored."""
    return bool(script_kind(path)) and not NAMED_LIKE_TEST.search(f"/{path}") and "/vendor/" not in f"/{path}"


def needs_shebang(path: str) -> bool:
    return "." not in path.rpartition("/")[2] and script_kind(path) == "shell"


def is_script(path: str, read: Callable[[str], bytes]) -> bool:
    return bool(_SHEBANG.match(read(path)) if needs_shebang(path) else script_kind(path))
