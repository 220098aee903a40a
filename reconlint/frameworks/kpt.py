"""kpt's command line."""

from __future__ import annotations

import re

PROGRAM = re.compile(r"(?i)(?<![a-z])kpt")
INIT = ["live", "init"]
DESTROY = ["live", "destroy"]
_SPELLS_INIT = re.compile(rb"""live(?:["',\s\\]|/\*.*?\*/|(?://|#).*)++(?:[-$][^\n]{0,120}?["',\s\\]+)?init\b""")
COMMENT = re.compile(rb"\s*(//|@?#)")
ADVICE = re.compile(rb"""\s*(//|#)|.*(?i:\b(run|running|use|using|the|with|via|by))\s+[\\"'`]*kpt $""")

NAME = "--name"
ID = "--inventory-id"
FORCE = "--force"
BARE_FORCE = re.compile(r"--force(?![\w=-])")
FILE = "--rg-file"
DEFAULT_FILE = "resourcegroup.yaml"
HELP = ("--help", "-h")
# Every other flag takes a value.
SWITCHES = re.compile(
    r"--(force|quiet|help|stack-trace|truncate-output|insecure-skip-tls-verify|disable-compression|match-server-version"
    r"|(also)?logtostderr)|-h|-v\d+"
)


def spells_init(source: bytes, prose: re.Pattern[bytes] = COMMENT) -> bool:
    """Whether it holds the command, as one string or a list, on a line that does not begin like `prose`."""
    starts = (match.start() for match in _SPELLS_INIT.finditer(source))
    return any(not prose.match(source[source.rfind(b"\n", 0, at) + 1 : at]) for at in starts)


def parse(words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The flags and the operands among its arguments."""
    flags, operands = {}, []
    rest = iter(words)
    for word in rest:
        flag, equals, value = word.partition("=")
        if word.startswith("-"):
            flags[flag] = value if equals else "true" if SWITCHES.fullmatch(flag) else next(rest, "")
        elif word:
            operands.append(word)
    return flags, operands
