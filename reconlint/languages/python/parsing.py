"""Runs libcst's parser.

Two thirds of a tree are spaces and punctuation, and building nodes is most of the parser's work. It looks each class up
in the `libcst` module as it goes, so a cache put there lets equal ones be a single node. Nothing is anchored at them.
"""

from __future__ import annotations

from functools import cache

import libcst as cst

_LAYOUT = (
    *(cst.SimpleWhitespace, cst.ParenthesizedWhitespace, cst.TrailingWhitespace, cst.Newline, cst.EmptyLine),
    *(cst.Comma, cst.Dot, cst.AssignEqual, cst.LeftSquareBracket, cst.RightSquareBracket),
)


def parse(text: str) -> cst.Module:
    vars(cst).update({kind.__name__: cache(kind) for kind in _LAYOUT})
    try:
        return cst.parse_module(text)
    finally:
        vars(cst).update({kind.__name__: kind for kind in _LAYOUT})
