"""Digests of source text that do not depend on its layout. Baselines store them, so they must never change."""

from __future__ import annotations

import re
from hashlib import sha256

_QUOTED = r"\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*'"
_GO_TOKEN = re.compile(rf"(?P<comment>//[^\n]*|/\*.*?\*/)|(?P<string>{_QUOTED}|`[^`]*`)|\w+|\S", re.DOTALL)
_PYTHON_TOKEN = re.compile(rf"(?P<comment>#[^\n]*)|(?P<string>\"\"\".*?\"\"\"|'''.*?'''|{_QUOTED})|\w+|\S", re.DOTALL)
_QUOTE_STYLE = re.compile(r"[\"'`\\\s]")
_LAYOUT = frozenset("(),;\\")  # formatters add and remove these


def normalise(code: str, path: str) -> str:
    tokens = (_GO_TOKEN if path.endswith(".go") else _PYTHON_TOKEN).finditer(code)
    return " ".join(
        f'"{_QUOTE_STYLE.sub("", token[0])}"' if token["string"] else token[0]
        for token in tokens
        if not token["comment"] and token[0] not in _LAYOUT
    )


def digest(*parts: str) -> str:
    return sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:20]


def code_digest(code: str, path: str) -> str:
    return digest(normalise(code, path))
