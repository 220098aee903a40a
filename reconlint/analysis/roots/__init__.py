"""Finds where frameworks enter the code."""

from __future__ import annotations

from collections.abc import Collection

from reconlint.analysis.roots.go import go_roots
from reconlint.analysis.roots.kopf import kopf_roots
from reconlint.analysis.roots.model import Framework, Root
from reconlint.analysis.roots.open import may_matter, open_candidates, serves_tests
from reconlint.analysis.roots.watches import python_watch_roots
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols

__all__ = ["Framework", "Root", "framework_roots", "may_matter", "open_candidates", "serves_tests"]


def framework_roots(symbols: Symbols, files: Files, paths: Collection[str]) -> list[Root]:
    """The roots that these files declare or register."""
    if symbols.language == "python":
        return [*kopf_roots(symbols, files, paths), *python_watch_roots(symbols, files, paths)]
    return go_roots(symbols, files, paths)
