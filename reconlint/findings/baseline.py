"""Baseline files: the findings that a project has accepted for now."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from reconlint import disk
from reconlint.errors import ReconlintError
from reconlint.findings.identity import Identity, identify, match
from reconlint.findings.model import Finding

VERSION = 1


def read(path: Path) -> list[Identity]:
    if not os.path.exists(path):
        raise ReconlintError(f"{path}: no such baseline; create it with `reconlint check --write-baseline {path}`")
    advice = "restore it, or delete it and write it again with --write-baseline"
    try:
        document = json.loads(disk.read_text(path))
    except (ValueError, RecursionError) as error:
        raise ReconlintError(f"{path}: is not a baseline: invalid JSON: {error}; {advice}") from None
    if not isinstance(document, dict) or "version" not in document or not isinstance(document.get("entries"), list):
        raise ReconlintError(f"{path}: is not a baseline: it needs `version` and a list of `entries`; {advice}")
    if document["version"] != VERSION:
        raise ReconlintError(
            f"{path}: has format version {document['version']!r}, but this reconlint reads {VERSION}; upgrade reconlint"
        )
    for number, entry in enumerate(document["entries"], start=1):
        for field in Identity._fields:
            if not isinstance(entry, dict) or not isinstance(entry.get(field), str):
                raise ReconlintError(f"{path}: entry {number} has no `{field}` string; {advice}")
    return [Identity(*(entry[field] for field in Identity._fields)) for entry in document["entries"]]


def write(path: Path, findings: Sequence[Finding], covered: Callable[[Identity], bool]) -> int:
    """Records `findings`, and keeps the old entries that the run says nothing about. Gives the number of entries."""
    # Reading first also refuses to overwrite a file that is not a baseline.
    old = read(path) if os.path.exists(path) and not (path.is_file() and path.stat().st_size == 0) else []
    entries = [identity for identity in old if not covered(identity)]
    present, _ = match(findings, entries)
    entries += [identify(finding) for index, finding in enumerate(findings) if index not in present]
    document = {"version": VERSION, "entries": [identity._asdict() for identity in sorted(entries)]}
    disk.replace_text(path, json.dumps(document, indent=2) + "\n")
    return len(entries)
