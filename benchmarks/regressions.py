"""Follows a release's labelled findings into a later run, in which they may have another line or a sibling rule."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from checkouts import Finding, Key, read_rows, share, table

# Rules that can describe the same fault.
SIBLINGS = (
    {"notfound-fallthrough", "notfound-as-error", "notfound-blocks-cleanup", "finalizer-unreachable"},
    {"finalizer-after-partial-create", "finalizer-added-late", "duplicate-create"},
    {"deletion-error-without-status", "finalizer-after-failed-cleanup"},
    {"status-not-persisted", "status-overwritten"},
)


class Located(NamedTuple):
    """A finding without its text."""

    key: Key
    tier: str
    trace: frozenset[int]  # the lines of its trace that lie in its own file


class Fate(Enum):
    REAL_KEPT = "Real, still default"
    REAL_STRICT = "Real, now strict"
    REAL_LOST = "Real, lost"
    FALSE_KEPT = "False, still default"
    FALSE_GONE = "False, gone"
    NEW_REAL = "New, real"
    NEW_FALSE = "New, false"
    NEW_UNLABELLED = "New, unlabelled"


WORTH_READING = (Fate.REAL_LOST, Fate.REAL_STRICT, Fate.FALSE_KEPT, Fate.NEW_FALSE, Fate.NEW_UNLABELLED)


class Change(NamedTuple):
    key: Key
    fate: Fate


def located(findings: Mapping[Key, Finding]) -> list[Located]:
    return [
        Located(key, finding["tier"], frozenset(step["line"] for step in finding["trace"] if step["path"] == key.path))
        for key, finding in sorted(findings.items())
    ]


def rows(findings: Iterable[Located]) -> Iterator[str]:
    yield "repository\trule\ttier\tpath\tline\ttrace"
    for key, tier, trace in findings:
        lines = ",".join(map(str, sorted(trace | {key.line})))
        yield f"{key.repository}\t{key.rule}\t{tier}\t{key.path}\t{key.line}\t{lines}"


def read(path: Path) -> Iterator[Located]:
    for row in read_rows(path):
        key = Key(row["repository"], row["rule"], row["path"], int(row["line"]))
        yield Located(key, row["tier"], frozenset(map(int, row["trace"].split(","))))


def same_fault(old: Located, new: Located) -> bool:
    rules = {old.key.rule, new.key.rule}
    return (
        (old.key.repository, old.key.path) == (new.key.repository, new.key.path)
        and (len(rules) == 1 or any(rules <= group for group in SIBLINGS))
        and (old.key.line == new.key.line or old.key.line in new.trace or new.key.line in old.trace)
    )


def compare(old: Sequence[Located], new: Sequence[Located], verdicts: Mapping[Key, str]) -> Iterator[Change]:
    """The fate of each old default finding that has a verdict, and of each new default finding."""
    old_keys = {finding.key for finding in old}
    new_by_key = {finding.key: finding for finding in new}
    # A finding that stayed where it was cannot also stand for a neighbour that has gone.
    moved = [finding for finding in new if finding.key not in old_keys]
    followed = set()
    for before in (finding for finding in old if finding.tier == "default"):
        stayed = new_by_key.get(before.key)
        successors = [stayed] if stayed else [after for after in moved if same_fault(before, after)]
        followed |= {after.key for after in successors}
        still_default = any(after.tier == "default" for after in successors)
        if verdicts.get(before.key) == "real":
            demoted = Fate.REAL_STRICT if successors else Fate.REAL_LOST
            yield Change(before.key, Fate.REAL_KEPT if still_default else demoted)
        elif verdicts.get(before.key) == "false":
            yield Change(before.key, Fate.FALSE_KEPT if still_default else Fate.FALSE_GONE)
    fates = {"real": Fate.NEW_REAL, "false": Fate.NEW_FALSE, None: Fate.NEW_UNLABELLED}
    for after in new:
        if after.tier == "default" and after.key not in followed:
            yield Change(after.key, fates[verdicts.get(after.key)])


def summary(changes: Sequence[Change]) -> str:
    tallies: defaultdict[str, Counter[Fate]] = defaultdict(Counter)
    for change in sorted(changes, key=lambda change: change.key.rule):
        tallies[f"`{change.key.rule}`"][change.fate] += 1
    tallies["**All**"] = Counter(change.fate for change in changes)
    new = (Fate.NEW_REAL, Fate.NEW_FALSE, Fate.NEW_UNLABELLED)
    lines = []
    for name, tally in tallies.items():
        real = tally[Fate.REAL_KEPT] + tally[Fate.REAL_STRICT] + tally[Fate.REAL_LOST]
        false = tally[Fate.FALSE_KEPT] + tally[Fate.FALSE_GONE]
        shares = share(tally[Fate.REAL_KEPT], real), share(tally[Fate.FALSE_GONE], false)
        lines.append([name, *shares, *(tally[fate] for fate in new)])
    return table(["Rule", *(fate.value for fate in (Fate.REAL_KEPT, Fate.FALSE_GONE, *new))], lines)
