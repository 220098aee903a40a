"""Entries of baseline format 1, which know a finding only by the line that it was reported on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Final, NamedTuple

from reconlint.findings.digests import code_digest, digest, normalise
from reconlint.findings.matching import Matcher, one_to_one
from reconlint.findings.model import Finding, Tier

# One fault may be reported under another of these names than when the entry was written.
_SIBLINGS: Final = (
    {"finalizer-added-late", "finalizer-after-partial-create", "duplicate-create"},
    {"notfound-fallthrough", "notfound-as-error", "notfound-blocks-cleanup", "finalizer-unreachable"},
    {"deletion-error-without-status", "finalizer-after-failed-cleanup"},
    {"status-not-persisted", "status-overwritten"},
)


class LineEntry(NamedTuple):
    path: str
    function: str
    rule: str
    tier: Tier
    code: str  # a digest
    trace: str  # a digest of the trace's lines

    @property
    def paths(self) -> set[str]:
        return {self.path}

    def moved(self, move: Callable[[str], str]) -> LineEntry:
        return self._replace(path=move(self.path))


def pair(findings: Mapping[int, Finding], known: Mapping[int, LineEntry], matcher: Matcher) -> dict[int, int]:
    """For each finding that is known, the index of its entry."""
    if not known:
        return {}
    by_code: defaultdict[str, list[int]] = defaultdict(list)
    for index, entry in known.items():
        by_code[entry.code].append(index)

    def candidates(number: int, finding: Finding) -> Iterator[tuple[tuple[bool, ...], int, int]]:
        rules = next((group for group in _SIBLINGS if finding.rule in group), {finding.rule})
        trace = digest(*(normalise(step.text, step.region.path) for step in finding.trace))
        # The line that was blamed then may be any step now.
        for step in filter(None, (finding.at, finding.cause, *finding.trace)):
            path = step.region.path
            for index in by_code[code_digest(step.code, path)] + by_code[code_digest(step.text, path)]:
                old = known[index]
                is_here = (old.path, old.function) == (path, step.function) or (
                    old.trace == trace and matcher.is_gone(old.path, old.function)
                )
                if is_here and old.rule in rules and old.tier in ("default", finding.tier):
                    distance = old.trace != trace, old.rule != finding.rule, step is not finding.at
                    yield (old.path != path, *distance, old.tier != finding.tier), number, index

    pairs = one_to_one(candidate for numbered in findings.items() for candidate in candidates(*numbered))
    # Format 1 has one entry for a line, however many controllers reach it.
    by_place = {(findings[number].rule, findings[number].at.region): index for number, index in pairs.items()}
    for number, finding in findings.items():
        index = by_place.get((finding.rule, finding.at.region), -1)
        if index >= 0 and known[index].tier in ("default", finding.tier):
            pairs.setdefault(number, index)
    return pairs
