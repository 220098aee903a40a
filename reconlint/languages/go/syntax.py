"""Parses pieces of a file with tree-sitter.

One declaration at a time costs no more per byte than a whole file, and no tree outlives its use.
Comments are blanked first, so a node's children are always where the grammar puts them.
The parser is shown `a.b.c` as `a_b_c`, which spares a quarter of its work. So the text of a name can have dots in it.
"""

from __future__ import annotations

import re
from typing import Final, NamedTuple

import tree_sitter_go
from tree_sitter import Language, Node, Parser

from reconlint.languages.go.file import GoFile, Unreadable
from reconlint.languages.go.lexical import LOOSE_STRING, decode, without_comments
from reconlint.languages.go.source import anchor_at

MAX_DEPTH: Final = 1000

_LANGUAGE: Final = Language(tree_sitter_go.language())
_PARSER: Final = Parser(_LANGUAGE)
_NEW_OR_BRACKET: Final = re.compile(LOOSE_STRING + rb"|(\bnew\s*\()|([()])")
_INNER_DOT: Final = re.compile(rb"\.(?<=\w\.)(?=[A-Za-z_])")
_LONGEST_TYPE: Final = 2000


class Piece(NamedTuple):
    node: Node  # the declaration
    text: bytes  # what the nodes' offsets index
    offset: int  # where text[0] is, or would be, in the file


def kind(name: str) -> int:
    found = _LANGUAGE.id_for_node_kind(name, True)
    if found is None:
        raise LookupError(f"tree-sitter-go has no node called {name}")
    return found


def kinds(*names: str) -> frozenset[int]:
    return frozenset(map(kind, names))


def parse(file: GoFile, start: int, code: bytes, prefix: bytes = b"") -> Piece:
    """Parses `code`, which stands at `start` in the file, and which `prefix` makes into one declaration."""
    text = prefix + without_comments(code) + b"\n"
    root = _parse(file, _INNER_DOT.sub(b"_", text))
    if root.has_error:
        root = _parse(file, text)  # the dot may have been in a number, such as 1.e6
    if root.has_error and b"new" in text:
        root = _parse(file, _disguise_new(file, text))
    if root.has_error:
        raise syntax_error(file, start + max(_first_error(root, len(prefix)) - len(prefix), 0), start + len(code))
    nodes = root.named_children
    if len(nodes) != 1:
        raise syntax_error(file, start + (max(nodes[1].start_byte - len(prefix), 0) if nodes else 0), start + len(code))
    return Piece(nodes[0], text, start - len(prefix))


def syntax_error(file: GoFile, at: int, limit: int) -> Unreadable:
    """Quotes the rest of the line, or the last line before `limit` if nothing is left."""
    code = file.code
    rest = code[at:limit].lstrip()
    if not rest or code[at : at + 1] in b"\r\n":
        before = code[: min(at, limit)].rstrip()
        rest = before[before.rfind(b"\n") + 1 :].lstrip()
        limit = len(before)
    start = limit - len(rest)
    line = rest.partition(b"\n")[0].rstrip()
    quoted = "".join(char if char.isprintable() else " " for char in decode(line[:160])[:40])
    return Unreadable(anchor_at(start, start + len(line)), f"syntax error near `{quoted}`")


def _parse(file: GoFile, text: bytes) -> Node:
    file.project.before_parse(file.path)
    return _PARSER.parse(text).root_node


def _disguise_new(file: GoFile, text: bytes) -> bytes:
    """The grammar wants a type after `new`, so Go 1.26's `new(expr)` has to pass for an ordinary call."""
    result = bytearray(text)
    opened: list[re.Match[bytes]] = []
    for token in _NEW_OR_BRACKET.finditer(text):
        if token[1] or token[2] == b"(":
            opened.append(token)
        elif token[2] and opened and (call := opened.pop())[1]:
            too_long = token.start() - call.end() > _LONGEST_TYPE
            if too_long or _parse(file, b"var _ " + text[call.end() : token.start()].strip() + b"\n").has_error:
                result[call.start()] = ord("N")
    return bytes(result)


def _first_error(node: Node, prefix: int) -> int:
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    # When recovery gives up on the whole declaration, its last token is the closest to the fault.
    if node.start_byte <= prefix and node.child_count:
        node = node.children[-1]
    return node.start_byte
