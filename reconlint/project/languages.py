"""Chooses the Symbols for a language."""

from __future__ import annotations

from reconlint.project.files import Files
from reconlint.project.symbols import Symbols


def new_symbols(suffix: str, files: Files) -> Symbols:
    """Imported late, so that a project in one language does not pay for the other's parser."""
    if suffix == ".go":
        from reconlint.project.go import GoSymbols

        return GoSymbols(files)
    from reconlint.project.python import PythonSymbols

    return PythonSymbols(files)
