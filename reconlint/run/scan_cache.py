"""Keeps a whole scan for as long as no file changes. A hit imports neither a parser nor the engine."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from reconlint.project.files import Files
from reconlint.project.symbols import Symbols
from reconlint.run.cache import Cache, digest
from reconlint.run.isolation import Progress
from reconlint.run.options import Options
from reconlint.run.records import Scan, met_internal_error


class ProjectEntry:
    """A cache entry that holds while the project's sources, and the other files that were read, stay the same."""

    def __init__(self, cache: Cache, files: Files, *question: object) -> None:
        self._cache = cache
        self._files = files
        self._key = digest(question, str(files.root), files.listing_digest, "".join(map(files.digest, files.paths)))

    def get(self) -> Any:
        others, value = self._cache.get(self._key) or ({}, None)
        return value if all(self._files.digest(path) == old for path, old in others.items()) else None

    def put(self, value: object) -> None:
        """Call it in the process that worked out the value, since only that one knows which files were read."""
        self._cache.put(self._key, ({path: self._files.digest(path) for path in self._files.others_read()}, value))


def cached_scan(
    files: Files, selected: Collection[str], options: Options, progress: Progress, symbols: Callable[[str], Symbols]
) -> Scan:
    cache = None if files.has_crashed else options.cache
    entry = cache and ProjectEntry(cache, files, "scan", sorted(selected), options.key)
    kept: Scan | None = entry.get() if entry else None
    if kept:
        files.recalled.update(kept.problems)
        return kept

    from reconlint.run.scan import scan

    found = scan(
        files,
        selected,
        options.rules,
        strict=options.strict,
        vocabulary=options.vocabulary,
        progress=progress,
        symbols=symbols,
        store=cache,
        jobs=options.jobs,
        describes=options.describes,
    )
    if entry and not met_internal_error(found.lifecycles, (finding.message for finding in found.findings)):
        entry.put(found)
    if cache:
        cache.trim()
    return found
