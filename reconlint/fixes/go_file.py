"""A Go file's syntax tree and imports, as the fixes need them."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Final

import tree_sitter_go
from tree_sitter import Language, Node, Parser

from reconlint.findings.model import Step
from reconlint.fixes.document import Document, Splice
from reconlint.project.files import Files

API_ERRORS: Final = "k8s.io/apimachinery/pkg/api/errors"
FUNCTIONS: Final = ("function_declaration", "method_declaration", "func_literal")
_NEW_ALIAS: Final = "apierrors"


def parse(content: bytes) -> Node:
    return Parser(Language(tree_sitter_go.language())).parse(content).root_node


def code(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def field(node: Node | None, name: str) -> Node | None:
    return node.child_by_field_name(name) if node else None


def parts(node: Node | None) -> list[Node]:
    """The children that are code. A block's are its statements, and a return's are its values."""
    children = [child for child in node.named_children if child.type != "comment"] if node else []
    lists = ("statement_list", "expression_list")
    return [part for child in children for part in (parts(child) if child.type in lists else [child])]


def within(node: Node | None, *types: str) -> Iterator[Node]:
    pending = [node] if node else []
    while pending:
        current = pending.pop()
        if current.type in types:
            yield current
        pending += reversed(current.named_children)


def around(node: Node | None, *types: str) -> Node | None:
    """The node or its nearest ancestor of one of these types, in the same function."""
    while node and node.type not in types:
        node = None if node.type in FUNCTIONS else node.parent
    return node


def names(node: Node | None) -> set[str]:
    return set(map(code, within(node, "identifier")))


def callee(call: Node | None) -> str:
    """`Get` for `r.Client.Get(ctx, key, obj)`, and nothing for what is no call."""
    return code(field(call, "function")).rpartition(".")[2].strip() if call and call.type == "call_expression" else ""


class GoFile:
    def __init__(self, document: Document, project: Files) -> None:
        self.document = document
        self._project = project
        self._variables = cache(_variables)
        self._bytes = document.text.encode()
        self.root = parse(self._bytes)
        declarations = (child for child in self.root.children if child.type == "import_declaration")
        self._specs = [spec for declaration in declarations for spec in within(declaration, "import_spec")]
        self.imports = {code(field(spec, "name")) or _path(spec).rpartition("/")[2]: spec for spec in self._specs}

    def start(self, node: Node) -> int:
        return len(self._bytes[: node.start_byte].decode())

    def end(self, node: Node) -> int:
        return len(self._bytes[: node.end_byte].decode())

    def line(self, node: Node) -> int:
        return node.start_point.row + 1

    def node(self, step: Step | None) -> Node | None:
        if not step or step.region.path != self.document.path:
            return None
        at = step.region
        offsets = self.document.offset(at.line, at.column), self.document.offset(at.end_line, at.end_column)
        start, end = (len(self.document.text[:offset].encode()) for offset in offsets)
        return self.root.named_descendant_for_byte_range(start, end)

    def alias(self, path: str, user: Node) -> str:
        """What `user` can call an imported package: nothing if a variable hides its name."""
        alias = next((name for name, spec in self.imports.items() if _path(spec) == path and name not in "._"), "")
        return "" if alias in self._variables(_declaration(user)) else alias

    def has_one_caller(self, function: str) -> bool:
        """Whether the function is private to its package, which names it once besides its declaration."""
        name = function.rpartition(".")[2]
        return name[:1].islower() and self._words_in_package[name.encode()] == 2

    @cached_property
    def _words_in_package(self) -> Counter[bytes]:
        """Less those in comments and strings."""
        folder = posixpath.dirname(self.document.path)
        texts = (self._project.read(path) for path in self._project.paths if posixpath.dirname(path) == folder)
        return Counter(re.findall(rb"\w+", re.sub(rb'//.*|"(?:\\.|[^"\\\n])*"', b"", b"\n".join(texts))))

    def is_notfound(self, error: str, user: Node) -> str:
        """The text of Kubernetes' test, or nothing if its package cannot be named here."""
        is_free = not re.search(rf"\b{_NEW_ALIAS}\b", self.document.text)
        alias = self.alias(API_ERRORS, user) or (_NEW_ALIAS if is_free else "")
        return alias and f"{alias}.IsNotFound({error})"

    def import_splices(self, splices: Sequence[Splice]) -> list[Splice]:
        """Adds the import that these splices need, and removes those that they leave unused."""
        is_needed = _NEW_ALIAS not in self.imports and any(f"{_NEW_ALIAS}." in splice.text for splice in splices)
        found = [self._add_import()] if is_needed and self._specs else []
        removed = " ".join(self.document.text[splice.start : splice.end] for splice in splices)
        for alias in self.imports.keys() & set(re.findall(r"(\w+)\.", removed)):
            uses = (name for name in within(self.root, "identifier", "package_identifier") if code(name) == alias)
            starts = (self.start(name) for name in uses if name.parent != self.imports[alias])
            if all(any(splice.start <= start < splice.end for splice in splices) for start in starts):
                found.append(self._remove_import(self.imports[alias]))
        return found

    def _add_import(self) -> Splice:
        """Where gofmt would sort it: in the run of imports that is most like it."""
        document, new = self.document, f'{_NEW_ALIAS} "{API_ERRORS}"'
        listed = {self.line(spec): spec for spec in self._specs if document.starts_line(self.start(spec))}
        listed = {line: spec for line, spec in listed.items() if ")" not in document.line(line)}
        if not listed:
            last = around(self._specs[-1], "import_declaration") or self._specs[-1]
            return document.add_lines(last.end_point.row + 1, "", f"import {new}")
        first = max(listed, key=lambda line: ("k8s.io/" in _path(listed[line]), "." in _path(listed[line]), -line))
        while first - 1 in listed:
            first -= 1
        run = list(range(first, next(line for line in range(first, max(listed) + 2) if line not in listed)))
        # gofmt aligns the comments of a run, and the standard library keeps to its own.
        if any("//" in document.line(line) for line in run) or not any("." in _path(listed[line]) for line in run):
            return document.add_lines(max(listed), document.indent(first), "", new)
        after = max(
            (line for line in run if _path(listed[line]) < API_ERRORS), default=document.with_comments(first) - 1
        )
        return document.add_lines(after, document.indent(first), new)

    def _remove_import(self, spec: Node) -> Splice:
        document, first = self.document, self.line(spec)
        whole = spec.parent if spec.parent and spec.parent.type == "import_declaration" else spec
        if document.line(first).partition("//")[0].strip() != code(whole):
            return Splice(self.start(whole), self.end(whole), "")
        above, below = document.line(first - 1).strip(), document.line(first + 1).strip()
        last = first + (not below and (not above or above.endswith("(")))  # leave no stray blank line
        first -= not above and below == ")"
        return Splice(document.offset(first), document.offset(last + 1), "")


def _path(spec: Node) -> str:
    return code(field(spec, "path"))[1:-1]


def _variables(node: Node) -> set[str]:
    """The names that it uses other than before a dot, as no package's name can be."""
    return {code(name) for name in within(node, "identifier") if field(name.parent, "operand") != name}


def _declaration(node: Node) -> Node:
    while node.parent and node.parent.parent:
        node = node.parent
    return node
