"""Keeps a whole scan for as long as no file changes. A hit imports neither a parser nor the engine."""

from __future__ import annotations

from collections.abc import Callable, Collection

from reconlint.project.files import Files
from reconlint.project.symbols import Symbols
from reconlint.run.cache import digest
from reconlint.run.isolation import Progress
from reconlint.run.options import Options
from reconlint.run.records import OWN_FAULT, Scan


def cached_scan(
    files: Files, selected: Collection[str], options: Options, progress: Progress, symbols: Callable[[str], Symbols]
) -> Scan:
    cache, key = None if files.has_crashed else options.cache, ""
    if cache:
        contents = "".join(map(files.digest, files.paths))
        key = digest("scan", str(files.root), sorted(selected), options.key, files.listing_digest, contents)
        if entry := cache.get(key):
            others: dict[str, str] = entry[0]
            kept: Scan = entry[1]
            if all(files.digest(path) == old for path, old in others.items()):
                files.recalled.update(kept.problems)
                return kept

    from reconlint.run.scan import scan

    rules, strict, vocabulary, _, jobs, describes = options
    found = scan(
        files,
        selected,
        rules,
        strict=strict,
        vocabulary=vocabulary,
        progress=progress,
        symbols=symbols,
        store=cache,
        jobs=jobs,
        describes=describes,
    )
    if cache:
        causes = [gap.cause for life in found.lifecycles for gap in life.gaps]
        if not any(OWN_FAULT in text for text in (*causes, *(finding.message for finding in found.findings))):
            cache.put(key, ({path: files.digest(path) for path in files.others_read()}, found))
        cache.trim()
    return found
