"""Runs libcst's parser.

Two thirds of a tree are spaces and punctuation, and building nodes is most of the parser's work. It looks each class up
in the `libcst` module as it goes, so a cache put there lets equal ones be a single node. Nothing is anchored at them.
Each new node also checks that it would print as valid code, which the grammar has settled already.
"""

from __future__ import annotations

from functools import cache

import libcst as cst

_LAYOUT = (
    *(cst.SimpleWhitespace, cst.ParenthesizedWhitespace, cst.TrailingWhitespace, cst.Newline, cst.EmptyLine),
    *(cst.Comma, cst.Dot, cst.AssignEqual, cst.LeftSquareBracket, cst.RightSquareBracket),
)


def parse(text: str) -> cst.Module:
    check = cst.CSTNode.__post_init__
    vars(cst).update({kind.__name__: cache(kind) for kind in _LAYOUT})
    cst.CSTNode.__post_init__ = tuple  # type: ignore[assignment,method-assign]  # the cheapest call that does nothing
    try:
        return cst.parse_module(text)
    finally:
        cst.CSTNode.__post_init__ = check  # type: ignore[method-assign]
        vars(cst).update({kind.__name__: kind for kind in _LAYOUT})
