"""Reads a file's imports without parsing it."""

from __future__ import annotations

import re
from typing import Final

_IMPORT: Final = re.compile(
    r"""(?:^|[;:])[ \t\f]*+
    (?:from(?=[\s.])[ \t]*+(?P<origin>\.*+(?:(?!import\b)[.\w]++)?)(?:[ \t]|\\\n)*+)?
    import\b[ \t]*+(?P<names>\((?:[^()\#]++|\#.*+)*+\)|(?:[^\n;\#\\]++|\\\n)*+)""",
    re.MULTILINE | re.VERBOSE,
)


def import_statements(content: bytes) -> list[tuple[str, list[str]]]:
    """Each imported module as written, with the names taken from it."""
    found: list[tuple[str, list[str]]] = []
    for match in _IMPORT.finditer(re.sub(r"\r\n?", "\n", content.decode("utf-8-sig", "replace"))):
        items = re.sub(r"#.*|[()\\]", " ", match["names"]).split(",")
        names = [item.split()[0] for item in items if item.strip()]
        found += [(match["origin"], names)] if match["origin"] else [(name, []) for name in names]
    return found
