"""Compares the `Reconcile` methods and kopf handlers that were analysed with a plain text search for them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from reconlint.analysis.roots import Framework
from reconlint.project.files import Files
from reconlint.run.coverage import Analysed
from reconlint.run.isolation import supervise
from reconlint.run.scan import scan

FRAMEWORK = "under a framework root"
OPEN = "under an open root"
MISSED = "not analysed"

# The group is the function's name.
SEARCHES = {
    ".go": ("`Reconcile` methods", re.compile(rb"^func \([^)\n]*\) (Reconcile)\(", re.MULTILINE)),
    ".py": (
        "kopf handlers",
        re.compile(
            rb"^[ \t]*@kopf\.(?:on\.)?(?:create|update|resume|delete|field|event|timer|daemon)\(.*?"
            rb"^[ \t]*(?:async )?def (\w+)",
            re.MULTILINE | re.DOTALL,
        ),
    ),
}


def entry_points(tree: Path) -> list[tuple[str, int, str]]:
    """The path and line of each one outside tests and generated code, and how it was analysed."""
    return supervise(partial(_survey, tree))


def _survey(tree: Path, *_: object) -> list[tuple[str, int, str]]:
    files = Files(tree)
    roots: list[Analysed] = []
    result = scan(files, files.paths, rules=(), observe=roots.extend)
    found = list(_search(files, result.selected))
    names = {name for _, _, name in found}
    how = {}
    for analysed in sorted(roots, key=lambda it: it.root.framework is not Framework.NONE):
        for function in (analysed.root.function, *analysed.reached):
            if function.name in names and not analysed.problems:
                region = function.source.region(function.anchor)
                how[region.path, region.line] = OPEN if analysed.root.framework is Framework.NONE else FRAMEWORK
    return [(path, line, how.get((path, line), MISSED)) for path, line, _ in found]


def _search(files: Files, paths: list[str]) -> Iterator[tuple[str, int, str]]:
    for path in paths:
        content = files.read(path)
        for match in SEARCHES[Path(path).suffix][1].finditer(content):
            yield path, content.count(b"\n", 0, match.start(1)) + 1, match[1].decode()
