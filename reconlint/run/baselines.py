"""A baseline as one run sees it: which findings it holds, which entries are stale, and which are out of sight."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from reconlint.findings import format1
from reconlint.findings.baseline import BaselineEntry, Record
from reconlint.findings.format1 import LineEntry
from reconlint.findings.identity import Identity
from reconlint.findings.matching import Matcher
from reconlint.findings.model import NOT_ANALYSED, Finding
from reconlint.findings.result import relative
from reconlint.run.inspection import Inspection
from reconlint.run.selection import Selection, find_repository


class Placed(NamedTuple):
    entry: BaselineEntry  # its paths are relative to the root of this run
    is_foreign: bool = False  # it was recorded for another root, and is tried here under its own path
    is_held_elsewhere: bool = False  # and that root may still have it


class Baseline:
    def __init__(
        self,
        file: Path,
        records: Sequence[Record],
        inspection: Inspection,
        selection: Selection,
        selected: Collection[str],
    ) -> None:
        self._records = records
        self._inspection = inspection
        self._selection = selection
        self._selected = selected
        self._matcher = Matcher(inspection.revision, selected, inspection.files.can_see)
        self._root = selection.root
        self._folder = Path(os.path.realpath(file)).parent
        # A baseline that lies outside the repository may serve several checkouts of it.
        self._is_portable = not self._folder.is_relative_to(find_repository(self._root))
        self._placed = list(map(self._place, records))
        self._pairs: dict[int, int] = {}

    def match(self, findings: Sequence[Finding]) -> set[int]:
        """The indexes of the findings that it holds."""
        numbered = list(enumerate(self._placed))
        entries = {index: placed.entry for index, placed in numbered if isinstance(placed.entry, Identity)}
        lines = {index: placed.entry for index, placed in numbered if isinstance(placed.entry, LineEntry)}
        foreign = {placed.entry.path for placed in self._placed if placed.is_foreign}
        matcher = self._matcher._replace(can_see=lambda path: path not in foreign and self._matcher.can_see(path))
        self._pairs = matcher.pair(findings, entries)
        rest = {index: finding for index, finding in enumerate(findings) if index not in self._pairs}
        self._pairs |= format1.pair(rest, lines, matcher)
        return set(self._pairs)

    def stale(self) -> dict[int, BaselineEntry]:
        """After `match`, the entries that the run would have found, were they still there."""
        matched = set(self._pairs.values())
        unmatched = ((index, placed) for index, placed in enumerate(self._placed) if index not in matched)
        return {
            index: placed.entry for index, placed in unmatched if not placed.is_foreign and self._covers(placed.entry)
        }

    def rewritten(self, findings: Sequence[Finding]) -> list[Record]:
        """The findings, and each entry that the run says nothing about."""
        self.match(findings)
        replaced = {index for index in self._pairs.values() if not self._placed[index].is_held_elsewhere}
        dropped = replaced.union(self.stale())
        project = relative(self._root, self._folder)
        kept = [record for index, record in enumerate(self._records) if index not in dropped]
        return kept + [Record(project, self._matcher.revision.identify(finding)) for finding in findings]

    def _covers(self, entry: BaselineEntry) -> bool:
        """Whether this run would have found it, were it still there."""
        files, path = self._inspection.files, entry.path
        return (
            all(map(files.can_see, entry.paths))
            and (path in self._selected if path in files.paths else self._selection.holds(path))
            and self._inspection.policy.reports(entry.rule, entry.tier, path)
            and (entry.rule == NOT_ANALYSED or self._inspection.incomplete.isdisjoint(entry.paths))
        )

    def _place(self, record: Record) -> Placed:
        """One folder is a root without git and part of a larger project with it, so paths may need translating."""
        entry, root = record.entry, self._root
        is_here = os.path.lexists(root / entry.path)
        its_root = Path(os.path.normpath(self._folder / record.project))
        is_there = os.path.lexists(its_root / entry.path)
        if its_root == root or (not record.project and (is_here or not is_there)):
            return Placed(entry)
        translated = entry.moved(lambda path: relative(its_root / path, root))
        if root.is_relative_to(its_root) or its_root.is_relative_to(root):
            is_hidden = its_root.is_relative_to(root) and not self._matcher.can_see(translated.path)
            # If only its own path leads anywhere, the baseline has been moved.
            return Placed(entry, is_foreign=True) if is_here and not is_there and not is_hidden else Placed(translated)
        return Placed(entry, is_foreign=True, is_held_elsewhere=is_there) if self._is_portable else Placed(translated)


def stale_note(stale: Sequence[BaselineEntry]) -> str:
    listed = sorted((entry.path, entry.rule) for entry in stale)[:3]
    places = ", ".join(f"{rule} in {path}" for path, rule in listed) + (", ..." if len(stale) > 3 else "")
    entries = "1 stale baseline entry" if len(stale) == 1 else f"{len(stale)} stale baseline entries"
    return f"{entries}, no longer found ({places}); --write-baseline drops them"
