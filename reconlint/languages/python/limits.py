"""Refuses source that would crash the parser or keep it busy for minutes. Real code stays far below these limits."""

from __future__ import annotations

import re
from typing import Final, NamedTuple

MAX_BRACKETS: Final = 200  # CPython's own limit
MAX_INDENTS: Final = 100  # likewise
MAX_CHAIN: Final = 1000  # operators, attributes, calls and adjacent strings that nest in one expression
MAX_ELIFS: Final = 2000

_TOKEN: Final = re.compile(
    r"""
    (?=[-+*/%@&|^~.<>,;()\[\]{}\n\\\#'"aonifly])
    (?: (?P<open>[(\[{]) | (?P<close>[)\]}]) | (?P<comma>[,;])
    | (?P<line>\n(?P<indent>[ \t\f]*+)(?![\r\n\#])(?P<keyword>(?:el)?if\b)?)
    | (?P<link>[-+*/%@&|^~.] | << | >>
        | \b(?:and|or|not|if|await|yield)\b | \b(?:for|lambda)\b(?:[ *]*+\w++[ ]*+,)*+)
    | (?P<string>
        \"\"\"(?:[^"\\]++|\\.|"(?!""))*+(?:\"\"\")? | '''(?:[^'\\]++|\\.|'(?!''))*+(?:''')?
        | "(?:[^"\\\n]++|\\\r\n|\\.)*+"? | '(?:[^'\\\n]++|\\\r\n|\\.)*+'? )
    | \#[^\r\n]* | \\\r?\n )
    """,
    re.VERBOSE | re.DOTALL,
)
_FORMAT_PREFIX: Final = re.compile(r"\b(?:r?[ft]|[ft]r)\Z", re.IGNORECASE)
_FIELD: Final = re.compile(r"(?<!\{)\{([^{}]++)\}")


class Excess(NamedTuple):
    offset: int
    cause: str


def exceeded(text: str) -> Excess | None:
    chain = 0
    chains: list[int] = []  # the length of the chain at each open bracket
    blocks = [[0, 0]]  # the indentation of each open block, and the `elif`s in a row there
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup
        if kind == "open":
            chains.append(chain)
            if len(chains) > MAX_BRACKETS:
                return Excess(token.start(), f"brackets are nested more than {MAX_BRACKETS} deep")
        elif kind == "comma":
            chain = chains[-1] if chains else 0
        elif kind == "line" and not chains:
            chain = 0
            width = len(token["indent"])
            while width < blocks[-1][0]:
                blocks.pop()
            if width > blocks[-1][0]:
                blocks.append([width, 0])
                if len(blocks) > MAX_INDENTS + 1:
                    return Excess(token.end("indent"), f"blocks are nested more than {MAX_INDENTS} deep")
            if token["keyword"] == "if":
                blocks[-1][1] = 0
            elif token["keyword"]:
                blocks[-1][1] += 1
                if sum(elifs for _, elifs in blocks) > MAX_ELIFS:
                    return Excess(token.end("indent"), f"an `if` has more than {MAX_ELIFS} `elif`s")
        elif kind and (kind != "line" or token["keyword"]):
            chain = (chains.pop() if kind == "close" and chains else chain) + 1
            if chain > MAX_CHAIN:
                return Excess(token.start(), f"an expression chains more than {MAX_CHAIN} operators")
            if kind == "string" and (excess := _exceeded_in_fields(text, *token.span())):
                return excess
    return None


def _exceeded_in_fields(text: str, start: int, end: int) -> Excess | None:
    """Checks the expressions in an f-string or t-string."""
    if end - start > MAX_BRACKETS and _FORMAT_PREFIX.search(text, max(start - 3, 0), start):
        for field in _FIELD.finditer(text, start, end):
            if excess := exceeded(field[1]):
                return Excess(field.start(1) + excess.offset, excess.cause)
    return None
