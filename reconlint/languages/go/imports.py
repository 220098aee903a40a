"""Reads a file's package clause and imports without parsing it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import Final, NamedTuple

from reconlint.languages.go.lexical import BOM, COMMENT, GAP, WORD, decode

_PATH: Final = rb'"[^"\n]*+"|`[^`]*+`'
_CLAUSE: Final = re.compile(rb"(?:" + BOM + rb")?" + GAP + rb"(?:package\b" + GAP + rb"(" + WORD + rb"))?")
_GROUP: Final = rb'\((?:[^)"`/]++|' + _PATH + rb"|(?>" + COMMENT + rb"))*+\)?"
_SINGLE: Final = rb"(?:\.|" + WORD + rb")?" + GAP + rb"(?:" + _PATH + rb")"
_IMPORTS: Final = re.compile(
    rb"(?>(?:" + GAP + rb";?" + GAP + rb"import\b" + GAP + rb"(?:" + _GROUP + rb"|" + _SINGLE + rb"))*)"
)
_SPEC: Final = re.compile(COMMENT + rb"|import\b|(?:(\.|" + WORD + rb")" + GAP + rb")?(" + _PATH + rb")|" + WORD)
_QUOTED: Final = re.compile(rb'["`]([\w\x80-\xff./~+-]++)["`]')
_VERSION: Final = re.compile(r"v\d+(?:(?:alpha|beta)\d*)?")
_DECORATION: Final = re.compile(r"^go-|[-.]go$|\.v\d+$")
# What tells these libraries apart when a file imports several of them with a dot.
_EXPORTS: Final = {
    "context": "Context|Background|TODO|With(?:Cancel|Timeout|Deadline|Value)",
    "fmt": "Errorf|Sprint.*",
    "time": "Now|Since|Duration|Second|Minute|Hour",
    "k8s.io/apimachinery/pkg/api/errors": "Is[A-Z].*|New(?:NotFound|Conflict|AlreadyExists)|ReasonForError",
    "sigs.k8s.io/controller-runtime": "Request|Result|Manager|Log(?:gerFrom)?|NewControllerManagedBy|CreateOrUpdate",
    "sigs.k8s.io/controller-runtime/pkg/client": "Client|Reader|Ignore[A-Z].*|Object(?:Key.*)?|MergeFrom.*",
    "sigs.k8s.io/controller-runtime/pkg/controller/controllerutil": ".*Finalizer|CreateOr.*|Set.*Reference",
    "sigs.k8s.io/controller-runtime/pkg/reconcile": "Request|Result|(?:Typed)?Func|(?:As)?Reconciler|TerminalError",
}


class Import(NamedTuple):
    alias: str  # "" if there is none
    path: str


def package_name(code: bytes) -> str:
    clause = _CLAUSE.match(code)
    return decode(clause[1] or b"") if clause else ""


def read_imports(code: bytes) -> list[Import]:
    return [Import(decode(alias), decode(path[1:-1])) for alias, path in _SPEC.findall(import_section(code)) if path]


def quoted_paths(code: bytes) -> list[bytes]:
    """Every imported path, and any that a comment among the imports quotes. Faster than `read_imports`."""
    return _QUOTED.findall(import_section(code))


@cache
def likely_names(path: str) -> list[str]:
    """What a package whose source is not at hand may call itself, likeliest first."""
    *parents, last = path.split("/")
    # `/v2` may be no part of the name, but a Kubernetes API package really is called v2.
    names = [last]
    if parents and _VERSION.fullmatch(last):
        last = parents[-1]
    bare = _DECORATION.sub("", last)
    parts = re.split(r"[-.]", bare)
    return [*names, bare, "".join(parts), "_".join(parts), parts[-1], parts[0], re.sub(r"[-.]", "", last)]


def likely_exporter(name: str, packages: Sequence[str]) -> str:
    """Which of these packages, whose source is not at hand, a name comes from."""
    known = (package for package in packages if re.fullmatch(_EXPORTS.get(package, ""), name))
    return next(known, None) or min(packages, key=lambda package: package in _EXPORTS)


def import_section(code: bytes) -> bytes:
    clause = _CLAUSE.match(code)
    section = _IMPORTS.match(code, clause.end() if clause else 0)
    return section[0] if section else b""
