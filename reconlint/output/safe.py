"""Makes file names and source text harmless in a terminal or a CI log."""

from __future__ import annotations

import re
import unicodedata

# GitHub's runner obeys `##[name]` anywhere in a line, and Azure's agent obeys `##vso[name]`.
_COMMAND = re.compile(r"(?<=##)((?:vso)?)\[", re.IGNORECASE)
_LEADING_COMMAND = re.compile(r"^(\s*):(?=:)")


def printable(text: str) -> str:
    """`text` on one line, with what a terminal would act on or hide spelled as an escape."""
    if text.isprintable():
        return text
    return "".join(char if _shows(char) else char.encode("unicode_escape").decode() for char in text)


def _shows(char: str) -> bool:
    return char.isprintable() or unicodedata.category(char) == "Zs"  # wide and no-break spaces


def defuse(line: str) -> str:
    """One line of output that no CI system takes for a command."""
    return _LEADING_COMMAND.sub(r"\1\\:", _COMMAND.sub(r"\1\\[", line))


def harmless(text: str) -> str:
    return defuse(printable(text))


def to_json(value: object) -> str:
    """JSON in ASCII that decodes to exactly `value`, and is harmless in a log."""
    import json

    return _COMMAND.sub(r"\1\\u005b", json.dumps(value, indent=2)) + "\n"
