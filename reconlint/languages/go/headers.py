"""Reads a function's header from its text, if its types are only names, pointers, slices and maps, as most are."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from typing import Final, NamedTuple, TypeAlias

from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Type, Var
from reconlint.languages.go.file import GoFile
from reconlint.languages.go.types import interned_name, interned_type, named_type, pointer_to

_KEYWORD: Final = (
    rb"break|case|chan|const|continue|default|defer|else|fallthrough|for|func|go|goto|if|import|interface|map"
    rb"|package|range|return|select|struct|switch|type|var"
)
_HEADER: Final = re.compile(
    rb"func (?:\(([^()]++)\) )?[A-Za-z_]\w*+\(([^()]*+)\) (?:\(([^()]++)\) |([^\s(),]++) )?(?=\{)"
)
_NAME: Final = rb"(?!(?:" + _KEYWORD + rb")\b)[A-Za-z_]\w*+"
_PARAMETER: Final = re.compile(rb"\s*+(?:(%s) ++)?((?:\*|\[\]|map\[\w++\])*+%s(?:\.\w++)?)" % (_NAME, _NAME))
_LONGEST_PARAMETER: Final = 200

Parameters: TypeAlias = tuple[tuple[str, bytes], ...]  # each name, which may be empty, with its type as written


class Header(NamedTuple):
    params: tuple[Var, ...]  # with the receiver
    results: tuple[Var, ...]
    end: int  # where the body starts; the declaration's end if there is none, or if the header is unreadable
    rest: Var | None = None
    type_parameters: Mapping[bytes, Var | Type] = {}


def plain_header(file: GoFile, start: int, function: Function) -> Header | None:
    """None if it takes the parser to read it, or to say what is wrong with it."""
    header = _HEADER.match(file.code, start)
    if header is None:
        return None
    receiver, params, results = _split(header[1]), _split(header[2]), _split(header[3] or header[4])
    if receiver is None or params is None or results is None:
        return None
    return Header(_variables(file, receiver + params, function), _variables(file, results, function), header.end())


def _variables(file: GoFile, listed: Parameters, function: Function) -> tuple[Var, ...]:
    known = file.types
    return tuple([Var(name, function, known.get(written) or _type(file, written)) for name, written in listed])


@cache
def _split(listed: bytes | None) -> Parameters | None:
    parts = listed.split(b",") if listed else []
    if len(parts) > 1 and not parts[-1].strip():
        parts.pop()
    found: list[tuple[str, bytes]] = []
    lone: list[bytes] = []  # names that share the next type, or else types without names
    for part in parts:
        parameter = _PARAMETER.fullmatch(part)
        if parameter is None or len(part) > _LONGEST_PARAMETER:
            return None
        name, written = parameter.groups()
        if name:
            found += [(interned_name(word), written) for word in (*lone, name)]
            lone = []
        else:
            lone.append(written)
    return (*found, *[("", written) for written in lone])


def _type(file: GoFile, written: bytes) -> Type:
    found = file.types.get(written)
    if found is None:
        if written.startswith(b"*"):
            found = pointer_to(_type(file, written[1:]))
        elif written.startswith(b"[]"):
            found = interned_type("", "[]", (_type(file, written[2:]),))
        elif written.startswith(b"map["):
            key, _, value = written[4:].partition(b"]")
            found = interned_type("", "map", (_type(file, key), _type(file, value)))
        else:
            found = named_type(file, written)
        file.types[written] = found
    return found
