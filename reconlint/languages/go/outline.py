"""Splits a file into its top-level declarations without parsing it.

Brackets, strings and comments are followed exactly, so layout does not matter. Where they do not balance,
the scan starts again at the next keyword in column 1, which keeps a syntax error to one declaration.
"""

from __future__ import annotations

import re
from functools import cache
from typing import Final

from reconlint.languages.go.lexical import BOM, COMMENT, GAP, LOOSE_STRING, STRING, WORD, decode, without_comments

_SKIPPED: Final = STRING + rb"|(?>" + COMMENT + rb")|/(?!\*)"
_GAP: Final = re.compile(GAP + rb"(?:;" + GAP + rb")*+")
_KEYWORD: Final = re.compile(rb"(func|type|var|const|import|package)\b" + GAP)
_RESTART: Final = re.compile(rb"\n(?=(?:func|type|var|const)\b)")
_RECEIVER: Final = rb"\((?P<receiver>(?:[^()/]++|(?>" + COMMENT + rb")|\([^()]*+\))*+)\)"
_FUNCTION: Final = re.compile(rb"(?:" + _RECEIVER + GAP + rb")?(?P<name>" + WORD + rb")")
_RECEIVER_TYPE: Final = re.compile(rb"(?<![\w\x80-\xff])(" + WORD + rb")[\s),]*+(?:\[|\Z)")
_NAMES: Final = re.compile(WORD + rb"(?:" + GAP + rb"," + GAP + WORD + rb")*+")
_WORD: Final = re.compile(WORD)
_TOKEN: Final = re.compile(LOOSE_STRING + rb"|" + COMMENT + rb"|[{}()]")
_PATTERN_DEPTH: Final = 12


class Declaration:
    """A function, or one line of a `type`, `var` or `const` group, without its keyword."""

    __slots__ = ("comments_start", "end", "kind", "name_at", "names", "receiver", "repeats", "start")

    def __init__(self, kind: str, comments_start: int, start: int, end: int) -> None:
        self.kind = kind  # its keyword, or "" for text that is no declaration
        self.comments_start = comments_start
        self.start = start
        self.end = end
        self.names: tuple[str, ...] = ()
        self.name_at = start
        self.receiver = ""  # the bare name of a method's type
        self.repeats: Declaration | None = None  # the earlier line that a bare constant repeats


def outline(code: bytes) -> list[Declaration]:
    return _Scanner(code).scan()


@cache
def receiver_type(receiver: bytes) -> str:
    """`T`, given `r *T[K]`."""
    found = _RECEIVER_TYPE.search(without_comments(receiver))
    return decode(found[1]) if found else ""


@cache
def _statement() -> re.Pattern[bytes]:
    """Up to the line end or `;` that ends a statement, or to a bracket that is unmatched or nested too deeply."""
    braces = parentheses = rb"(?!)"
    for _ in range(_PATTERN_DEPTH):
        braces = rb"""\{(?>(?:[^{}"'`/]++|""" + braces + rb"|" + _SKIPPED + rb")*)\}"
    for _ in range(_PATTERN_DEPTH // 3):
        parentheses = rb"""\((?>(?:[^()"'`/]++|""" + parentheses + rb"|" + _SKIPPED + rb")*)\)"
    plain = rb"""[^{}()"'`/\n;=,+\-*&|.<>\[:]++"""
    continued = rb"(?:(?<=\d)\.|[=,+\-*&|.<>\[:]" + GAP + rb")"
    return re.compile(rb"(?>(?:" + rb"|".join((plain, braces, parentheses, continued, _SKIPPED)) + rb")*)")


def _end(pattern: re.Pattern[bytes], code: bytes, at: int) -> int:
    match = pattern.match(code, at)
    return match.end() if match else at


class _Scanner:
    def __init__(self, code: bytes) -> None:
        # Each `/*` that is never closed would start a search to the end of the file. The parser still sees them.
        closed = code.rfind(b"*/") + len(b"*/")
        self.code = code[:closed] + code[closed:].replace(b"/*", b"/#")
        self.found: list[Declaration] = []
        self.unclosed = False  # one search for a closing bracket has run to the end of the file

    def scan(self) -> list[Declaration]:
        code = self.code
        previous_end = len(BOM) if code.startswith(BOM) else 0
        while (start := _end(_GAP, code, previous_end)) < len(code):
            keyword = _KEYWORD.match(code, start)
            previous_end = self._declaration(keyword, previous_end) if keyword else self._stray(previous_end, start)
        return self.found

    def _declaration(self, keyword: re.Match[bytes], previous_end: int) -> int:
        kind, (start, rest) = keyword[1].decode(), keyword.span()
        has_specs = kind in ("type", "var", "const")
        if has_specs and self.code.startswith(b"(", rest):
            return self._group(kind, previous_end, start, rest + 1)
        end = self._statement_end(rest) or self._restart(start)
        if has_specs:
            self._spec(kind, previous_end, min(rest, end), end)
            return end
        declaration = Declaration(kind, previous_end, start, end)
        if kind == "func":
            if header := _FUNCTION.match(self.code, rest, end):
                declaration.names = (decode(header["name"]),)
                declaration.name_at = header.start("name")
                declaration.receiver = receiver_type(header["receiver"] or b"")
            if not header or (header["receiver"] is not None and not declaration.receiver):
                declaration.kind, declaration.names = "", ()
        self.found.append(declaration)
        return end

    def _group(self, kind: str, previous_end: int, keyword: int, at: int) -> int:
        code = self.code
        with_value = None
        while not code.startswith(b")", start := _end(_GAP, code, at)):
            if start == len(code) or _KEYWORD.match(code, start):
                self.found.append(Declaration("", keyword, keyword, keyword + len(kind)))
                return at
            at = self._statement_end(start)
            if at <= start:
                at = self._restart(start)
                self.found.append(Declaration("", start, start, at))
                return at
            spec = self._spec(kind, previous_end, start, at)
            if kind == "const":
                if b"=" in without_comments(code[start:at]):
                    with_value = spec
                else:
                    spec.repeats = with_value
            previous_end = at
        return start + 1

    def _spec(self, kind: str, previous_end: int, start: int, end: int) -> Declaration:
        spec = Declaration(kind, previous_end, start, end)
        if names := _NAMES.match(self.code, start, end):
            listed = _WORD.findall(without_comments(names[0])) if b"," in names[0] else [names[0]]
            spec.names = tuple(map(decode, listed))
        self.found.append(spec)
        return spec

    def _stray(self, previous_end: int, start: int) -> int:
        end = self._restart(start)
        in_column_one = self.code[start - 1 : start] == b"\n" and self.code[start] not in b"{}"
        if self.found and self.found[-1].kind == "func" and not in_column_one:
            self.found[-1].end = end  # a misplaced brace closed the function early
        else:
            self.found.append(Declaration("", previous_end, start, end))
        return end

    def _restart(self, start: int) -> int:
        found = _RESTART.search(self.code, start)
        return found.start() if found else len(self.code)

    def _statement_end(self, at: int) -> int:
        """0 if a bracket, string or comment is left open."""
        while True:
            at = _end(_statement(), self.code, at)
            stop = self.code[at : at + 1]
            if stop in b"\n;)}":
                return at
            if stop not in b"({" or not (at := self._closing(at)):
                return 0

    def _closing(self, at: int) -> int:
        if self.unclosed:
            return 0
        depth = 0
        for token in _TOKEN.finditer(self.code, at):
            if token[0] in b"({":
                depth += 1
            elif token[0] in b")}":
                depth -= 1
                if not depth:
                    return token.end()
        self.unclosed = True
        return 0
