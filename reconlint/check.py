"""The pipeline: from paths to findings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from reconlint.errors import ReconlintError
from reconlint.findings.result import Entry, Result
from reconlint.isolation import Progress, supervise
from reconlint.project.files import Files, find_root
from reconlint.rule import NOT_ANALYSED, all_rules


def _scan(
    root: Path,
    prefixes: list[str],
    names: list[str],
    strict: bool,
    crashed: frozenset[str],
    before_parse: Callable[[str], None],
    progress: Progress,
) -> Any:
    from reconlint.scan import scan

    files = Files(root, before_parse, crashed)
    selected = [path for path in files.paths if f"{path}/".startswith(tuple(prefixes))]
    return scan(files, selected, [rule for rule in all_rules() if rule.name in names], strict=strict, progress=progress)


def check(
    paths: Sequence[str], *, strict: bool = False, select: Sequence[str] = (), ignore: Sequence[str] = ()
) -> Result:
    projects: dict[Path, list[str]] = {}
    for argument in paths:
        path = Path(argument).resolve()
        if not path.exists():
            raise ReconlintError(f"{argument}: no such file or folder")
        root = find_root(path)
        projects.setdefault(root, []).append("" if path == root else f"{path.relative_to(root).as_posix()}/")
    names = [
        rule.name
        for rule in all_rules()
        if (not select or {rule.name, rule.family} & {*select}) and not {rule.name, rule.family} & {*ignore}
    ]
    entries: list[Entry] = []
    files = controllers = 0
    for root, prefixes in projects.items():
        scan = supervise(partial(_scan, root, prefixes, names, strict))
        entries += [
            Entry(found, root, root, "")
            for found in scan.findings
            if found.rule != NOT_ANALYSED or NOT_ANALYSED not in ignore
        ]
        files += len(scan.selected)
        controllers += scan.controllers
    return Result(tuple(entries), files, controllers, failed=bool(entries))
