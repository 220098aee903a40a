"""Baseline files: the findings that a project has accepted for now."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Final, NamedTuple, TypeAlias

from reconlint import disk
from reconlint.errors import ReconlintError
from reconlint.findings.format1 import LineEntry
from reconlint.findings.identity import Identity, Site

VERSION: Final = 2

BaselineEntry: TypeAlias = Identity | LineEntry


class Record(NamedTuple):
    project: str  # the root of its paths, as seen from the baseline's folder. Format 1 does not say
    entry: BaselineEntry


def read(path: Path) -> list[Record]:
    if not os.path.exists(path):
        raise ReconlintError(f"{path}: no such baseline; create it with `reconlint check --write-baseline {path}`")
    advice = "restore it, or delete it and write it again with --write-baseline"
    try:
        document = json.loads(disk.read_text(path))
    except (ValueError, RecursionError) as error:
        raise ReconlintError(f"{path}: is not a baseline: invalid JSON: {error}; {advice}") from None
    if not isinstance(document, dict) or "version" not in document or not isinstance(document.get("entries"), list):
        raise ReconlintError(f"{path}: is not a baseline: it needs `version` and a list of `entries`; {advice}")
    if (version := document["version"]) not in (1, VERSION):
        raise ReconlintError(
            f"{path}: has format version {version!r}, but this reconlint reads 1 and {VERSION}; upgrade reconlint"
        )
    records = []
    for number, fields in enumerate(document["entries"], start=1):
        try:
            records.append(_record(fields))
        except KeyError as error:
            raise ReconlintError(f"{path}: entry {number} has no {error.args[0]}; {advice}") from None
    return records


def read_to_replace(path: Path) -> list[Record]:
    """Also refuses a file that is not a baseline, which must not be overwritten."""
    return read(path) if os.path.exists(path) and not (path.is_file() and path.stat().st_size == 0) else []


def write(path: Path, records: Iterable[Record]) -> None:
    entries = sorted(map(_fields, records), key=json.dumps)
    disk.replace_text(path, json.dumps({"version": VERSION, "entries": entries}, indent=2) + "\n")


def _record(fields: Any) -> Record:
    """Format 2 also holds the entries of format 1 that no run has yet been able to replace."""
    if not isinstance(fields, dict) or "sites" not in fields:
        return Record("", LineEntry(*_values(fields, *LineEntry._fields)))
    project, *names, arguments = _values(fields, "project", *Identity._fields[:-1])
    (listed,) = _values(fields, "sites", kind=list)
    sites = [Site._make([*_values(site, *Site._fields[:-1]), *_values(site, "copies", kind=int)]) for site in listed]
    return Record(project, Identity._make([*names, tuple(arguments.split()), tuple(sites)]))


def _values(fields: Any, *names: str, kind: type = str) -> list[Any]:
    for name in names:
        if not isinstance(fields, dict) or not isinstance(fields.get(name), kind):
            raise KeyError(f"`{name}` {'string' if kind is str else 'number' if kind is int else 'list'}")
    return [fields[name] for name in names]


def _fields(record: Record) -> dict[str, object]:
    entry = record.entry
    if isinstance(entry, LineEntry):
        return entry._asdict()
    sites = [site._asdict() for site in entry.sites]
    return {"project": record.project, **entry._asdict(), "arguments": " ".join(entry.arguments), "sites": sites}
