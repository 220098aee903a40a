"""One project's part of a run: select, inspect, and set aside what is already known."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from reconlint.findings.model import NOT_ANALYSED, Finding
from reconlint.findings.result import Entry, Result, RuleInfo, relative
from reconlint.ir.lifecycle import Survey
from reconlint.output.summary import count
from reconlint.project.files import SETTINGS_FILES, Files
from reconlint.run.cache import Cache
from reconlint.run.catalogue import BUILT_IN, catalogue
from reconlint.run.config import shadowed
from reconlint.run.inspection import Inspection, in_order
from reconlint.run.isolation import Progress, supervise
from reconlint.run.policy import Policy
from reconlint.run.selection import Selection, find_repository

if TYPE_CHECKING:
    from reconlint.findings.baseline import Record

T = TypeVar("T")


class ProjectRun:
    """Modules that few runs need are imported late, to keep a hook's start quick."""

    def __init__(
        self,
        selection: Selection,
        files: Files,
        policy: Policy,
        taken: set[str],
        cache: Cache | None = None,
        jobs: int = 1,
    ) -> None:
        """`taken` holds the files that other projects have selected: without git, one root can lie in another."""
        self.selection = selection
        self.files = files
        self.policy = policy
        self.root = selection.root
        self.cache = cache
        self.jobs = jobs
        self.selected = {
            path for path in filter(self._is_named, files.paths) if os.path.join(self.root, path) not in taken
        }
        taken.update(os.path.join(self.root, path) for path in self.selected)
        self.notes: list[str] = []
        self._baselines: dict[str, list[Record]] = {}

    def report(self, since: str | None, progress: Progress | None) -> Result:
        # Both can be wrong, which should not take a whole analysis to learn.
        bases: list[str] = []
        if since is not None:
            from reconlint.run import revisions

            bases = revisions.bases(self.files, self.selected, since)
            if not self.selection.holds(""):
                named = filter(self._is_named, self.files.manifests)
                self.selected.update(filterfalse(self.policy.excludes, revisions.users_of_crds(self.files, named)))
        for name in self.policy.baselines(self.selected or [""]):
            self._records(name)
        return self._supervised(partial(self._report, bases), progress)

    def record(self, file: Path, progress: Progress | None) -> Result:
        from reconlint.findings import baseline

        result, records = self._supervised(partial(self._record, file, baseline.read_to_replace(file)), progress)
        baseline.write(file, records)
        return result._replace(notes=(*result.notes, f"wrote {file}, which holds {count(len(records), 'finding')}"))

    def survey(self, sources: set[str], progress: Progress | None) -> Survey:
        """The lifecycles of the controllers that have code in `sources`."""
        return self._supervised(self._survey, progress, sources)

    def note_untracked(self, left_out: Collection[str]) -> None:
        sources = (path for path in left_out if path.endswith((".go", ".py")) and self.selection.holds(path))
        if names := [name for name in SETTINGS_FILES if name in left_out] + sorted(sources):
            more = f" and {len(names) - 1} more" if names[1:] else ""
            self.notes.append(f"left out {names[0]}{more}: a hook reads only what git tracks")

    def note_submodules(self, named_projects: Sequence[Path]) -> None:
        folders = (f"{folder}/" for folder in self.files.submodules if self.root / folder not in named_projects)
        if left_out := list(filter(self._is_named, folders)):
            self.notes.append(f"left out {', '.join(left_out)}: a submodule or nested clone is checked only if named")

    def note_unread_settings(self) -> None:
        for path in shadowed(self.files):
            if self.selection.holds(path) or self.selection.lies_under(os.path.dirname(path)):
                self.notes.append(f"{path} was not read: the .reconlint.toml beside it wins, and does not `extend` it")

    def _is_named(self, path: str) -> bool:
        return self.selection.holds(path) and not self.policy.excludes(path)

    def _records(self, name: str) -> list[Record]:
        from reconlint.findings import baseline

        if name not in self._baselines:
            self._baselines[name] = baseline.read(self.root / name)
        return self._baselines[name]

    def _supervised(
        self, work: Callable[[Inspection], T], progress: Progress | None, surveyed: set[str] | None = None
    ) -> T:
        job = partial(self._inspect, work, surveyed)
        if not self.selected:
            return job(frozenset(), lambda path: None, lambda done, total: None)
        catalogue()  # before the fork, or a run on several projects would load the rules for each
        return supervise(job, progress)

    def _inspect(
        self,
        work: Callable[[Inspection], T],
        surveyed: set[str] | None,
        crashed: Collection[str],
        before_parse: Callable[[str], None],
        progress: Progress,
    ) -> T:
        self.files.supervise(before_parse, crashed)
        inspection = Inspection(self.files, self.policy, progress, self.cache, self.jobs, surveyed is not None)
        unlisted = [
            problem
            for problem in self.files.unlisted
            if (self.selection.holds(problem.region.path) or self.selection.lies_under(problem.region.path))
            and not self.policy.excludes(f"{problem.region.path}/")
        ]
        inspection.run(surveyed or self.selected, unlisted, judge_comments=not inspection.describes)
        self._note_unmatched(inspection)
        if place := inspection.scan.unknown_controller:
            self.notes.append(
                f"{place} watches Kubernetes objects, but the controller is of no kind that reconlint knows; "
                "only faults within single functions were looked for"
            )
        if self.selected and self.policy.rules <= {rule.name for rule in BUILT_IN}:
            self.notes.append("no rule that looks for bugs is on: see `select`, `ignore` and `strict`")
        return work(inspection)

    def _note_unmatched(self, inspection: Inspection) -> None:
        """Only a run on the whole project can tell."""
        for vocabulary in self.policy.vocabularies if self.selection.holds("") and inspection.analysed else ():
            entries = ((key, name) for key, names in vocabulary.items() for name in names)
            unmatched = (f"`{name}`, under `{key}`," for key, name in entries if name not in inspection.scan.matched)
            self.notes += [f"the vocabulary entry {entry} matches no call in the analysed code" for entry in unmatched]

    def _survey(self, inspection: Inspection) -> Survey:
        skipped = ((found.at.region, found.message) for found in inspection.findings if found.rule == NOT_ANALYSED)
        notes = [f"{relative(self.root / at.path, Path.cwd())}:{at.line}: {message}" for at, message in skipped]
        return Survey(inspection.scan.lifecycles, [*self.notes, *notes])

    def _report(self, bases: list[str], inspection: Inspection) -> Result:
        # A copy of a known bug shows only beside the old one, so unrelated findings take part too.
        findings = in_order([*inspection.findings, *inspection.unrelated])
        known: set[int] = set()
        for name in self.policy.baselines([*(self.selected or [""]), *(found.at.region.path for found in findings)]):
            known |= self._held_by(name, findings, inspection)
        if not inspection.findings:
            return self._result(inspection, [])

        from reconlint.findings.identity import fingerprints

        wanted = {index for index, finding in enumerate(findings) if finding not in inspection.unrelated}
        for commit in bases:
            if wanted - known:
                from reconlint.run.old_side import known_at

                known |= known_at(commit, inspection, findings)
        repository = find_repository(self.root)
        names = fingerprints(findings, prefix=f"{relative(self.root, repository)}/".removeprefix("./"))
        entries = [Entry(findings[index], self.root, repository, names[index]) for index in sorted(wanted - known)]
        return self._result(inspection, entries)

    def _held_by(self, name: str, findings: Sequence[Finding], inspection: Inspection) -> set[int]:
        """A baseline speaks only for the files whose configuration names it."""
        if not self._records(name):
            return set()
        from reconlint.run.baselines import Baseline, stale_note

        def is_ours(path: str) -> bool:
            return self.policy.baselines([path]) == [name]

        indexes = [index for index, finding in enumerate(findings) if is_ours(finding.at.region.path)]
        baseline = Baseline(self.root / name, self._records(name), inspection, self.selection, self.selected)
        held = {indexes[index] for index in baseline.match([findings[index] for index in indexes])}
        if stale := [entry for entry in baseline.stale().values() if is_ours(entry.path)]:
            self.notes.append(stale_note(stale))
        return held

    def _record(self, file: Path, records: list[Record], inspection: Inspection) -> tuple[Result, list[Record]]:
        from reconlint.run.baselines import Baseline

        baseline = Baseline(file, records, inspection, self.selection, self.selected)
        return self._result(inspection, []), baseline.rewritten([*inspection.findings, *inspection.unrelated])

    def _rules(self) -> tuple[RuleInfo, ...]:
        rules = (catalogue()[name] for name in self.policy.rules)
        return tuple(rule._replace(severity=self.policy.severity(rule.name, rule.severity)) for rule in rules)

    def _result(self, inspection: Inspection, entries: Sequence[Entry]) -> Result:
        return Result(
            entries=tuple(entries),
            files=len(inspection.analysed),
            controllers=len(inspection.scan.lifecycles),
            not_understood=sum(not lifecycle.understood for lifecycle in inspection.scan.lifecycles),
            failed=any(self.policy.fails(entry.finding) for entry in entries),
            ignored=len(inspection.ignored),
            known=len(inspection.findings) - len(entries),
            notes=tuple(self.notes),
            rules=self._rules() if self.selected or entries else (),
        )
