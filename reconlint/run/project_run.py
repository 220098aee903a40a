"""One project's part of a run: select, inspect, and set aside what is already known."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from reconlint.findings.result import Entry, Result, RuleInfo, relative
from reconlint.ir.lifecycle import Survey
from reconlint.output.summary import count
from reconlint.project.files import SETTINGS_FILES, Files
from reconlint.rule import NOT_ANALYSED
from reconlint.run.cache import Cache
from reconlint.run.catalogue import BUILT_IN, catalogue
from reconlint.run.config import shadowed
from reconlint.run.inspection import Inspection, in_order
from reconlint.run.isolation import Progress, supervise
from reconlint.run.policy import Policy
from reconlint.run.selection import Selection, find_repository

if TYPE_CHECKING:
    from reconlint.findings.baseline import Known, Record
    from reconlint.findings.model import Finding
    from reconlint.run.accepted import Accepted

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
        named = (path for path in files.paths if selection.holds(path) and not policy.excludes(path))
        self.selected = {path for path in named if os.path.join(self.root, path) not in taken}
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
                self.selected |= {path for path in self._users_of_named_crds() if not self.policy.excludes(path)}
        for name in self.policy.baselines(self.selected or [""]):
            self._baseline(name)
        return self._supervised(partial(self._report, bases), progress)

    def record(self, file: Path, progress: Progress | None) -> Result:
        from reconlint.findings import baseline

        result, records = self._supervised(partial(self._record, file, baseline.read_to_replace(file)), progress)
        baseline.write(file, records)
        return result._replace(notes=(*result.notes, f"wrote {file}, which holds {count(len(records), 'finding')}"))

    def survey(self, sources: set[str], progress: Progress | None) -> Survey:
        """The lives of the controllers that have code in `sources`."""
        return self._supervised(self._survey, progress, sources)

    def note_untracked(self, left_out: Collection[str]) -> None:
        sources = (path for path in left_out if path.endswith((".go", ".py")) and self.selection.holds(path))
        if names := [name for name in SETTINGS_FILES if name in left_out] + sorted(sources):
            more = f" and {len(names) - 1} more" if names[1:] else ""
            self.notes.append(f"left out {names[0]}{more}: a hook reads only what git tracks")

    def note_submodules(self, named_projects: Sequence[Path]) -> None:
        folders = (f"{folder}/" for folder in self.files.submodules if self.root / folder not in named_projects)
        left_out = [
            folder for folder in folders if self.selection.holds(folder[:-1]) and not self.policy.excludes(folder)
        ]
        if left_out:
            self.notes.append(f"left out {', '.join(left_out)}: a submodule or nested clone is checked only if named")

    def note_unread_settings(self) -> None:
        for path in shadowed(self.files):
            if self.selection.holds(path) or self.selection.lies_under(os.path.dirname(path)):
                self.notes.append(f"{path} was not read: the .reconlint.toml beside it wins, and does not `extend` it")

    def _users_of_named_crds(self) -> list[str]:
        """The sources that mention a kind which a named manifest defines: its status subresource affects them."""
        from reconlint.frameworks.subresources import DEFINED_KIND

        named = (path for path in self.files.manifests if self.selection.holds(path) and not self.policy.excludes(path))
        kinds = {found["kind"] for path in named for found in DEFINED_KIND.finditer(self.files.read(path))}
        if not kinds:
            return []
        mentions = re.compile(rb"\b(?:%b)\b" % b"|".join(kinds)).search
        return [path for path in self.files.paths if path.endswith((".go", ".py")) and mentions(self.files.read(path))]

    def _baseline(self, name: str) -> list[Record]:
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
        inspection = Inspection(self.files, self.policy, progress, self.cache, self.jobs)
        unlisted = [
            problem
            for problem in self.files.unlisted
            if (self.selection.holds(problem.region.path) or self.selection.lies_under(problem.region.path))
            and not self.policy.excludes(f"{problem.region.path}/")
        ]
        inspection.describes = surveyed is not None
        inspection.run(surveyed or self.selected, unlisted, judge_comments=not inspection.describes)
        self._note_unmatched(inspection)
        if place := inspection.unknown_controller:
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
            unmatched = (f"`{name}`, under `{key}`," for key, name in entries if name not in inspection.matched)
            self.notes += [f"the vocabulary entry {entry} matches no call in the analysed code" for entry in unmatched]

    def _survey(self, inspection: Inspection) -> Survey:
        skipped = ((found.at.region, found.message) for found in inspection.findings if found.rule == NOT_ANALYSED)
        notes = [f"{relative(self.root / at.path, Path.cwd())}:{at.line}: {message}" for at, message in skipped]
        return Survey(inspection.lifecycles, [*self.notes, *notes])

    def _report(self, bases: list[str], inspection: Inspection) -> Result:
        # A copy of a known bug shows only beside the old one, so findings that were not asked for take part too.
        findings = in_order([*inspection.findings, *inspection.unasked])
        known: set[int] = set()
        for name in self.policy.baselines([*(self.selected or [""]), *(found.at.region.path for found in findings)]):
            known |= self._held_by(name, findings, inspection)
        if not inspection.findings:
            return self._result(inspection, [])

        from reconlint.findings.identity import fingerprints

        asked = {index for index, finding in enumerate(findings) if finding not in inspection.unasked}
        for commit in bases:
            if asked - known:
                from reconlint.run.old_side import known_at

                known |= known_at(commit, inspection, findings)
        repository = find_repository(self.root)
        names = fingerprints(findings, prefix=f"{relative(self.root, repository)}/".removeprefix("./"))
        entries = [Entry(findings[index], self.root, repository, names[index]) for index in sorted(asked - known)]
        return self._result(inspection, entries)

    def _held_by(self, name: str, findings: Sequence[Finding], inspection: Inspection) -> set[int]:
        """A baseline speaks only for the files whose configuration names it."""

        def is_ours(path: str) -> bool:
            return self.policy.baselines([path]) == [name]

        if not self._baseline(name):
            return set()
        indexes = [index for index, finding in enumerate(findings) if is_ours(finding.at.region.path)]
        accepted = self._accepted(self.root / name, self._baseline(name), inspection)
        held = {indexes[index] for index in accepted.match([findings[index] for index in indexes])}
        stale = accepted.stale(lambda entry: self._covers(inspection, entry) and is_ours(entry.path))
        self._note_stale(list(stale.values()))
        return held

    def _record(self, file: Path, records: list[Record], inspection: Inspection) -> tuple[Result, list[Record]]:
        findings = [*inspection.findings, *inspection.unasked]
        records = self._accepted(file, records, inspection).rewritten(findings, partial(self._covers, inspection))
        return self._result(inspection, []), records

    def _accepted(self, file: Path, records: list[Record], inspection: Inspection) -> Accepted:
        from reconlint.findings.matching import Matcher
        from reconlint.run.accepted import Accepted

        return Accepted(file, records, Matcher(inspection.revision, self.selected, self.files.can_see))

    def _covers(self, inspection: Inspection, entry: Known) -> bool:
        """Whether this run would have found it, were it still there."""
        return (
            all(map(self.files.can_see, entry.paths))
            and (entry.path in self.selected if entry.path in self.files.paths else self.selection.holds(entry.path))
            and self.policy.reports(entry.rule, entry.tier, entry.path)
            and (entry.rule == NOT_ANALYSED or inspection.incomplete.isdisjoint(entry.paths))
        )

    def _note_stale(self, stale: Sequence[Known]) -> None:
        if stale:
            places = ", ".join(f"{rule} in {path}" for path, rule in sorted((one.path, one.rule) for one in stale)[:3])
            entries = "1 stale baseline entry" if len(stale) == 1 else f"{len(stale)} stale baseline entries"
            more = ", ..." if len(stale) > 3 else ""
            self.notes.append(f"{entries}, no longer found ({places}{more}); --write-baseline drops them")

    def _rules(self) -> tuple[RuleInfo, ...]:
        rules = (catalogue()[name] for name in self.policy.rules)
        return tuple(rule._replace(severity=self.policy.severity(rule.name, rule.severity)) for rule in rules)

    def _result(self, inspection: Inspection, entries: Sequence[Entry]) -> Result:
        return Result(
            entries=tuple(entries),
            files=len(inspection.analysed),
            controllers=len(inspection.lifecycles),
            not_understood=sum(not life.understood for life in inspection.lifecycles),
            failed=any(self.policy.fails(entry.finding) for entry in entries),
            ignored=len(inspection.ignored),
            known=len(inspection.findings) - len(entries),
            notes=tuple(self.notes),
            rules=self._rules() if self.selected or entries else (),
        )
