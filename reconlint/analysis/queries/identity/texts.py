"""Strings with unknown parts. Each part is a token inside an ordinary str, so that str, shlex and posixpath apply."""

from __future__ import annotations

import re
import shlex
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from reconlint.analysis.frames import Site
from reconlint.frameworks.scripting import PREFIXES, PRINTERS, SHELLS

# Private-use characters, which no shell treats specially.
_TOKEN = re.compile("\ue000(\\d+)\ue001")
_FIELD = re.compile(r"%(?:\((\w+)\)|\[(\d+)\])?[-+#0-9.]*[a-zA-Z]")
_BRACES = re.compile(r"(?<![{$])\{(\w*)[^{}]*\}")
_SEPARATORS = re.compile(r"[;&|()\n]+")
MAX_LENGTH = 20_000


class Unknown(NamedTuple):
    label: str  # the names that it was made from
    changing: Site | None = None  # the call that makes it differ from run to run
    temporary: Site | None = None  # the call that made this folder


class Texts:
    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._unknowns: dict[str, Unknown] = {}

    def token(self, key: Hashable, unknown: Unknown) -> str:
        """Equal keys give the same token."""
        number = self._numbers.setdefault(key, len(self._numbers))
        self._unknowns.setdefault(str(number), unknown)
        return f"\ue000{number}\ue001"

    def derived(self, name: str, *operands: str) -> str:
        """The result of an operation that cannot be followed."""
        label = " ".join([name, *map(self.spell, operands)])[:100]
        return self.token((name, operands), Unknown(label, self.changing("".join(operands))))

    def unknowns(self, text: str) -> list[Unknown]:
        return [self._unknowns[number] for number in _TOKEN.findall(text) if number in self._unknowns]

    def changing(self, text: str) -> Site | None:
        return next((it.changing for it in self.unknowns(text) if it.changing), None)

    def spell(self, text: str) -> str:
        return _TOKEN.sub(lambda match: " ".join(it.label for it in self.unknowns(match[0])), text)


def is_known(text: str) -> bool:
    return not _TOKEN.search(text)


def is_unknown(text: str) -> bool:
    """Whether nothing at all is known of it."""
    return bool(_TOKEN.fullmatch(text))


def starts_unknown(text: str) -> bool:
    return bool(_TOKEN.match(text))


def fill(template: str, given: Sequence[str], named: Mapping[str, str], braces: bool) -> str:
    """`template.format(...)`, or else `template % ...` and Go's Sprintf."""
    by_key = {**{str(at + (not braces)): it for at, it in enumerate(given)}, **named}
    in_order = iter(given)

    def field(match: re.Match[str]) -> str:
        key = next(filter(None, match.groups()), None)
        return by_key.get(key, match[0]) if key else next(in_order, match[0])

    return (_BRACES if braces else _FIELD).sub(field, template)


def split(line: str) -> list[str]:
    """A shell's words and separators; nothing if its quotes do not match."""
    lexer = shlex.shlex(re.sub(r"(?m)\\\n|(?<!\S)#.*", " ", line), posix=True, punctuation_chars=";&|()<>\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        return list(lexer)
    except ValueError:
        return []


def commands(arguments: Sequence[str]) -> Iterator[list[str]]:
    """The simple commands in a list of arguments, in a shell line, or in the line that a shell is given."""
    words = list(arguments)
    while len(words) > 1 and (words[0] in PREFIXES or (is_unknown(words[0]) and not words[1].isalpha())):
        if is_unknown(words[0]) and (words[1].startswith("-") or is_unknown(words[1])):
            break
        del words[0]  # an unknown one is a context
    shell = next((at for at, word in enumerate(words) if word.rpartition("/")[2] in SHELLS), len(words))
    line = next((at + 1 for at in range(shell, len(words) - 1) if re.fullmatch(r"-[a-z]*c[a-z]*", words[at])), None)
    if line is None and len(words) != 1:
        if words and words[0] not in PRINTERS:
            yield words
        return
    command: list[str] = []
    for word in [*split(words[line or 0]), ";"]:
        if not _SEPARATORS.fullmatch(word):
            command.append(word)
            continue
        end = next((at for at, it in enumerate(command) if it[:1] in ("<", ">")), len(command))
        if end > 1:
            yield from commands(command[:end])
        command = []
