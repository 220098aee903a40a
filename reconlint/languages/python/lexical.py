"""Finds imports, comments and docstrings with patterns, which lets most files go unparsed."""

from __future__ import annotations

import re
from typing import Final

_IMPORT: Final = re.compile(
    r"""[\n;:][ \t\f]*+
    (?:from(?=[\s.])[ \t]*+(?P<origin>\.*+(?:(?!import\b)[.\w]++)?)(?:[ \t]|\\\n)*+)?
    import\b[ \t]*+(?P<names>\((?:[^()\#]++|\#.*+)*+\)|(?:[^\n;\#\\]++|\\\n)*+)""",
    re.VERBOSE,
)
_PROSE_OR_STRING: Final = re.compile(
    rb"""#[^\r\n]*+|\"{3}(?s:.*?)\"{3}|'{3}(?s:.*?)'{3}|("(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?)"""
)


def without_prose(content: bytes) -> bytes:
    """The same lines, less comments and triple-quoted strings."""
    return _PROSE_OR_STRING.sub(lambda token: token[1] or b"\n" * token[0].count(b"\n"), content)


def import_statements(content: bytes) -> list[tuple[str, list[str]]]:
    """Each imported module as written, with the names taken from it."""
    found: list[tuple[str, list[str]]] = []
    for match in _IMPORT.finditer("\n" + re.sub(r"\r\n?", "\n", content.decode("utf-8-sig", "replace"))):
        items = re.sub(r"#.*|[()\\]", " ", match["names"]).split(",")
        names = [item.split()[0] for item in items if item.strip()]
        found += [(match["origin"], names)] if match["origin"] else [(name, []) for name in names]
    return found
