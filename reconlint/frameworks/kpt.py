"""kpt's command line."""

from __future__ import annotations

import re

PROGRAM = re.compile(r"(?i)(?<![a-z])kpt")
INIT = ["live", "init"]
_SPELLS_INIT = re.compile(rb"""live(?:["',\s]|/\*.*?\*/|(?://|#).*)++(?:-[^\n]{0,120}?["',\s]+)?init\b""")
_PROSE = re.compile(rb"""^\s*(//|#)|(?i:\b(run|running|use|using|the|with|via|by))\s+[\\"'`]*kpt $""")

NAME = "--name"
ID = "--inventory-id"
FORCE = "--force"
FILE = "--rg-file"
DEFAULT_FILE = "resourcegroup.yaml"
HELP = ("--help", "-h")
# Every other flag takes a value.
SWITCHES = re.compile(
    r"--(force|quiet|help|stack-trace|truncate-output|insecure-skip-tls-verify|disable-compression|match-server-version"
    r"|(also)?logtostderr)|-h|-v\d+"
)


def spells_init(source: bytes) -> bool:
    """Whether it holds the command, as one string or a list, other than in a comment or a piece of advice."""
    starts = (match.start() for match in _SPELLS_INIT.finditer(source))
    return any(not _PROSE.search(source[source.rfind(b"\n", 0, at) + 1 : at]) for at in starts)
