"""Knows a generated file by the comments before its first code. The same words further down may be a template."""

from __future__ import annotations

import re
from typing import Final

from reconlint.languages.go.lexical import BOM, leading_comments

_GO_NOTICE: Final = re.compile(rb"^// Code generated .* DO NOT EDIT\.\r?$", re.MULTILINE)
_PYTHON_HEADER: Final = re.compile(rb"""(\s*+(?:#.*+\s*+)*+)(?:r?("{3}|'{3})(?s:.*?)\2(\s*+(?:#.*+\s*+)*+))?""")
_PYTHON_NOTICE: Final = re.compile(
    rb"^#.*(?<!\S)@generated\b"
    rb"|^#\W*(?i:this (?:\w+ ){1,3}|code |file )?(?i:(?:auto(?:matically)?[- ]?)?generated)\b.*DO NOT EDIT",
    re.MULTILINE,
)


def in_go(content: bytes) -> bool:
    header = leading_comments(content)
    return b"DO NOT EDIT" in header and bool(_GO_NOTICE.search(header))


def in_python(content: bytes) -> bool:
    header = _PYTHON_HEADER.match(content.removeprefix(BOM))
    return bool(header and _PYTHON_NOTICE.search(header[1] + (header[3] or b"")))
