"""Go's comments, strings and words, as patterns over bytes. They let most code go unparsed."""

from __future__ import annotations

import re
from typing import Final

BOM: Final = b"\xef\xbb\xbf"
LETTER: Final = rb"[\w\x80-\xff]"
WORD: Final = LETTER + rb"++"
COMMENT: Final = rb"//[^\n]*+|/\*(?s:.*?)\*/"
STRING: Final = rb""""[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"|`[^`]*+`|'(?:[^'\\\n]++|\\.)++'"""
# For searches, which would otherwise try again at every quote on a line with an unclosed one.
LOOSE_STRING: Final = STRING + rb"""|["'`][^\n]*+"""
GAP: Final = rb"\s*+(?:(?>" + COMMENT + rb")\s*+)*+"

# An unclosed comment runs to the end, or each `/*` in it would start another search for the close.
_NEXT_COMMENT: Final = re.compile(
    rb"""(?:[^"'`/]++|""" + LOOSE_STRING + rb"|/(?![/*]))*+(?:(" + COMMENT + rb")|(?s:.*))"
)
_LEADING: Final = re.compile(GAP)
_BLANKS: Final = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
_ESCAPE: Final = re.compile(rb"\\(?:([0-3][0-7]{2})|x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5})|(.))")
_BACKTICK, _BACKSLASH = b"`\\"
_CONTROLS: Final = {b"a": b"\a", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}


def decode(text: bytes) -> str:
    return text.decode("utf-8", "replace")


def is_exported(name: str) -> bool:
    return name[:1].isupper()


def comment_spans(code: bytes) -> list[tuple[int, int]]:
    return [match.span(1) for match in _NEXT_COMMENT.finditer(code) if match.lastindex]


def leading_comments(code: bytes) -> bytes:
    """All that stands before the package clause."""
    found = _LEADING.match(code, len(BOM) if code.startswith(BOM) else 0)
    return found[0] if found else b""


def blank(text: bytes) -> bytes:
    return text.translate(_BLANKS)


def without_comments(code: bytes) -> bytes:
    """The same length and lines, with spaces for comments."""
    if b"//" not in code and b"/*" not in code:
        return code
    result = bytearray(code)
    for start, end in comment_spans(code):
        result[start:end] = code[start:end].translate(_BLANKS)
    return bytes(result)


def unquote(literal: bytes) -> str:
    """The value of a string or rune literal."""
    text = literal[1:-1]
    if literal[0] == _BACKTICK:
        return decode(text.replace(b"\r", b""))
    return decode(_ESCAPE.sub(_unescape, text) if _BACKSLASH in text else text)


def _unescape(match: re.Match[bytes]) -> bytes:
    octal, byte, short, long, other = match.groups()
    if other:
        return _CONTROLS.get(other, other)
    if octal or byte:
        return bytes([int(octal, 8) if octal else int(byte, 16)])
    return chr(int(short or long, 16)).encode(errors="replace")
