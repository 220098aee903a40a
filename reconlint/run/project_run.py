"""One project's part of a run: select, inspect, and set aside what is already known."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from reconlint.findings.model import Finding
from reconlint.findings.result import Entry, Result, RuleInfo, relative
from reconlint.output.summary import count
from reconlint.project.files import Files
from reconlint.run.catalogue import BUILT_IN, catalogue
from reconlint.run.inspection import Inspection, in_order, inspect_tree, unlisted_folder
from reconlint.run.isolation import Progress
from reconlint.run.policy import Policy
from reconlint.run.selection import Selection, find_repository

if TYPE_CHECKING:
    from reconlint.findings.identity import Identity


class ProjectRun:
    """Modules that few runs need are imported late, to keep a hook's start quick."""

    def __init__(self, selection: Selection, policy: Policy, taken: set[str], progress: Progress | None) -> None:
        """`taken` holds the files that other projects have selected: without git, one root can lie in another."""
        self.selection = selection
        self.policy = policy
        self.progress = progress
        self.root = selection.root
        self.files = Files(self.root)
        named = (path for path in self.files.paths if selection.holds(path) and not policy.excludes(path))
        self.selected = {path for path in named if os.path.join(self.root, path) not in taken}
        taken.update(os.path.join(self.root, path) for path in self.selected)
        self.inspection = Inspection()
        self.notes: list[str] = []

    def report(self, since: str | None, baseline_file: Path | None) -> Result:
        # Both can be wrong, which should not take a whole analysis to learn.
        base = accepted = None
        if since is not None:
            from reconlint.run import revisions

            base = revisions.merge_base(self.root, since)
        if baseline_file:
            from reconlint.findings import baseline

            accepted = baseline.read(baseline_file)

        findings = self._analyse()
        if not findings and not accepted:
            return self._result([], known=0)

        from reconlint.findings.identity import fingerprints, match

        everything = self._completed(findings) if base or accepted else findings
        known: set[int] = set()
        if accepted:
            known, left_over = match(everything, accepted)
            self._note_stale([identity for identity in left_over if self._covers(identity)])
        if base and len(known) < len(everything):
            paths = {finding.at.region.path for finding in everything}
            known |= match(everything, revisions.known_at(base, self.files, paths, self.policy, self.progress))[0]

        repository = find_repository(self.root)
        names = fingerprints(everything, prefix=f"{relative(self.root, repository)}/".removeprefix("./"))
        asked_for = {(finding.rule, finding.at.region) for finding in findings}
        shown = [index for index, finding in enumerate(everything) if (finding.rule, finding.at.region) in asked_for]
        entries = [
            Entry(everything[index], self.root, repository, names[index]) for index in shown if index not in known
        ]
        return self._result(entries, known=len(shown) - len(entries))

    def record(self, baseline_file: Path) -> Result:
        from reconlint.findings import baseline

        findings = self._analyse()
        entries = baseline.write(baseline_file, self._completed(findings), self._covers)
        self.notes.append(f"wrote {baseline_file}, which holds {count(entries, 'finding')}")
        return self._result([], known=len(findings))

    def note_submodules(self, named_projects: Sequence[Path]) -> None:
        folders = (f"{folder}/" for folder in self.files.submodules if self.root / folder not in named_projects)
        left_out = [
            folder for folder in folders if self.selection.holds(folder[:-1]) and not self.policy.excludes(folder)
        ]
        if left_out:
            self.notes.append(f"left out {', '.join(left_out)}: a submodule or nested clone is checked only if named")

    def note_unread_settings(self, source: Path | None) -> None:
        for path in self.files.settings_files:
            folder = os.path.dirname(path)
            if self.root / path == source or not (self.selection.holds(path) or self.selection.lies_under(folder)):
                continue
            # Another project's broken file is no reason to stop this run.
            mentioned = not path.endswith("pyproject.toml") or b"[tool.reconlint" in self.files.read(path)
            if mentioned and not self.policy.excludes(path):
                self.notes.append(f"{path} was not read: settings come from one file in {self.root}, or from --config")

    def _analyse(self) -> list[Finding]:
        self.inspection = inspect_tree(self.files, self.selected, self.policy, self.progress)
        folders = [
            unlisted_folder(problem)
            for problem in self.files.unlisted
            if (self.selection.holds(problem.region.path) or self.selection.lies_under(problem.region.path))
            and not self.policy.excludes(f"{problem.region.path}/")
        ]
        if place := self.inspection.unknown_controller:
            self.notes.append(
                f"{place} watches Kubernetes objects, but the controller is of no kind that reconlint knows; "
                "only faults within single functions were looked for"
            )
        if self.selected and self.policy.rules <= {rule.name for rule in BUILT_IN}:
            self.notes.append("no rule that looks for bugs is on: see `select`, `ignore` and `strict`")
        return self._reportable([*self.inspection.findings, *folders])

    def _reportable(self, findings: Iterable[Finding]) -> list[Finding]:
        return in_order(
            [
                finding._replace(severity=self.policy.severity(finding.rule, finding.severity))
                for finding in findings
                if self.policy.reports(finding.rule, finding.tier, finding.at.region.path)
            ]
        )

    def _completed(self, findings: list[Finding]) -> list[Finding]:
        """With the rest of the findings in unselected files: a new copy of a bug shows only beside the old one."""
        others = ({finding.at.region.path for finding in findings} - self.selected) & set(self.files.paths)
        whole = inspect_tree(self.files, others, self.policy, self.progress).findings
        present = {(finding.rule, finding.at.region) for finding in findings}
        rest = (one for one in whole if one.at.region.path in others and (one.rule, one.at.region) not in present)
        return in_order([*findings, *self._reportable(rest)])

    def _covers(self, identity: Identity) -> bool:
        """Whether this run would have found it, were it still there."""
        if not self.policy.reports(identity.rule, identity.tier, identity.path):
            return False
        if identity.path in self.selected:
            return identity.path not in self.inspection.incomplete
        try:
            os.lstat(self.root / identity.path)
        except (OSError, ValueError) as error:
            return self.selection.holds(identity.path) and not isinstance(error, PermissionError)
        return False

    def _note_stale(self, stale: Sequence[Identity]) -> None:
        if stale:
            places = ", ".join(f"{identity.rule} in {identity.path}" for identity in sorted(stale)[:3])
            entries = "1 stale baseline entry" if len(stale) == 1 else f"{len(stale)} stale baseline entries"
            more = ", ..." if len(stale) > 3 else ""
            self.notes.append(f"{entries}, no longer found ({places}{more}); --write-baseline drops them")

    def _rules(self) -> tuple[RuleInfo, ...]:
        rules = (catalogue()[name] for name in self.policy.rules)
        return tuple(rule._replace(severity=self.policy.severity(rule.name, rule.severity)) for rule in rules)

    def _result(self, entries: Sequence[Entry], known: int) -> Result:
        return Result(
            entries=tuple(entries),
            files=len(self.inspection.analysed),
            controllers=self.inspection.controllers,
            failed=any(self.policy.fails(entry.finding) for entry in entries),
            ignored=len(self._reportable(self.inspection.ignored)),
            known=known,
            notes=tuple(self.notes),
            rules=self._rules() if self.selected or entries else (),
        )
