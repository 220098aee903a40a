"""The results of the library calls with which a deploy script builds strings, paths and lists."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Callable, Mapping
from typing import TypeAlias

from reconlint.analysis.frames import Site
from reconlint.analysis.queries.identity.texts import fill, split
from reconlint.frameworks import scripting
from reconlint.frameworks.scripting import Does
from reconlint.ir.declarations import Function

# An object is a token, and its fields are kept under that. None and False are "".
Datum: TypeAlias = "str | list[Datum] | Function"


def computed(
    site: Site, operands: list[Datum], named: Mapping[str, Datum], as_text: Callable[[Datum], str], is_method: bool
) -> Datum | None:
    """None for any other call. A method's receiver is the first operand."""
    texts = list(map(as_text, operands))
    match scripting.does(site.package, site.name), operands:
        case Does.SAME, [first, *_]:
            return list(first) if isinstance(first, list) else first
        case Does.FORMATS, [str(template), *_]:
            by_name = {name: as_text(it) for name, it in named.items()}
            return fill(template, texts[1:], by_name, braces=is_method)
        case (Does.JOINS, [str(between), list(items)]) | (Does.JOINS, [list(items), str(between)]):
            return between.join(map(as_text, items))
        case Does.JOINS, [list(items)]:
            return shlex.join(map(as_text, items))
        case Does.JOINS_PATH, [_, *_]:
            return posixpath.join(*texts)
        case Does.SPLITS, [str(line)] | [str(line), " "]:
            return list(split(line))
        case Does.QUOTES, [_]:
            return shlex.quote(texts[0])
        case Does.LISTS, [_] if site.name == "listdir":
            return ["*"]
        case Does.LISTS, [_, *_]:
            return [posixpath.join(*texts) if "glob" in site.words else posixpath.join(texts[0], "*")]
    return None
