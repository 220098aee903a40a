"""Proposes fixes, and keeps those that a second analysis confirms. It parses, so it needs a supervised process."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from reconlint.findings.model import Finding, Fix
from reconlint.fixes.document import Document, Proposal, Splice
from reconlint.project.files import Files
from reconlint.project.overlay import Overlay
from reconlint.run.cache import Cache
from reconlint.run.inspection import Inspection
from reconlint.run.policy import Policy
from reconlint.run.records import FixPlan


class _File(NamedTuple):
    document: Document
    propose: Callable[[Finding], Proposal | None]
    import_splices: Callable[[Sequence[Splice]], list[Splice]]

    def splices(self, proposals: Iterable[Proposal]) -> list[Splice]:
        """In order, with their imports. Two findings can share one fix."""
        own = list(dict.fromkeys(splice for proposal in proposals for splice in proposal.splices))
        return sorted([*own, *self.import_splices(own)], key=lambda splice: (splice.start, splice.end))


class _Candidate(NamedTuple):
    finding: Finding
    path: str  # of the file that the fix changes
    proposal: Proposal


class _Key(NamedTuple):
    """A finding without its wording. The path and the line are those of its cause."""

    rule: str
    tier: str
    controller: tuple[str, str]
    path: str
    line: int


def plan(files: Files, policy: Policy, findings: Sequence[Finding], cache: Cache | None, jobs: int) -> FixPlan:
    paths = sorted(set(map(_path_to_change, findings)))
    opened = {path: file for path in paths if not policy.excludes(path) and (file := _open(files, path))}
    candidates = [
        _Candidate(finding, path, proposal)
        for finding in sorted(findings, key=_path_to_change)
        if (path := _path_to_change(finding)) in opened and (proposal := opened[path].propose(finding))
    ]
    if not candidates:
        return FixPlan({}, {})

    def analyse(changes: Mapping[str, bytes], selected: Collection[str]) -> list[Finding]:
        changed = Overlay(files, changes, "fixed") if changes else files
        return Inspection(changed, policy.unfiltered(), lambda done, total: None, cache, jobs).everything(selected)

    trial = _Trial(opened, analyse, before=analyse({}, {candidate.path for candidate in candidates}))
    trial.keep(candidates)
    fixes = {
        finding: Fix(proposal.title, tuple(map(opened[path].document.edit, opened[path].splices([proposal]))))
        for finding, path, proposal in trial.kept
    }
    return FixPlan(fixes, trial.contents)


def _path_to_change(finding: Finding) -> str:
    step = finding.cause if finding.rule == "notfound-blocks-cleanup" and finding.cause else finding.at
    return step.region.path


def _open(files: Files, path: str) -> _File | None:
    """None for a file that must not be changed. Each language's parser is imported only if it is needed."""
    is_linked_out = not os.path.realpath(files.root / path).startswith(os.path.join(files.root, ""))
    if is_linked_out or files.is_generated(path):
        return None
    try:
        document = Document(path, files.read(path))
    except (UnicodeError, SyntaxError):
        return None
    files.before_parse(path)
    if path.endswith(".go"):
        from reconlint.fixes import go, go_file

        file = go_file.GoFile(document, files)
        return None if file.root.has_error else _File(document, partial(go.propose, file), file.import_splices)
    from reconlint.fixes.python import PythonFile

    module = PythonFile(document)
    return _File(document, module.propose, module.import_splices)


class _Trial:
    """Tries batches of fixes, each on top of those that it has kept: fixes in two files can meet in one controller."""

    def __init__(
        self,
        files: Mapping[str, _File],
        analyse: Callable[[Mapping[str, bytes], Collection[str]], list[Finding]],
        before: Sequence[Finding],
    ) -> None:
        self.kept: list[_Candidate] = []
        self.contents: dict[str, bytes] = {}  # by path, with the kept fixes made
        self._files = files
        self._analyse = analyse
        self._before = before

    def keep(self, batch: Sequence[_Candidate]) -> None:
        """Mostly the whole batch passes. If not, those to blame are dropped, or else each half is tried."""
        if not batch:
            return
        tried = [*self.kept, *batch]
        splices = self._splices(tried)
        patched = {path: self._files[path].document.patched(splices[path]) for path in splices}
        contents = {path: content for path, content in patched.items() if content is not None}
        if len(contents) == len(patched):
            key = partial(self._key, splices)
            allowed = Counter(map(key, self._before)) - Counter(key(candidate.finding) for candidate in tried)
            after = self._analyse(contents, {candidate.path for candidate in batch})
            unwanted = Counter(self._key({}, finding) for finding in after) - allowed
            if not unwanted:
                self.kept, self.contents = tried, contents
                return
            if blamed := _blamed([key(candidate.finding) for candidate in batch], unwanted):
                return self.keep([candidate for candidate in batch if key(candidate.finding) not in blamed])
        if len(batch) > 1:
            self.keep(batch[: len(batch) // 2])
            self.keep(batch[len(batch) // 2 :])

    def _splices(self, candidates: Iterable[_Candidate]) -> dict[str, list[Splice]]:
        proposals = defaultdict(list)
        for candidate in candidates:
            proposals[candidate.path].append(candidate.proposal)
        return {path: self._files[path].splices(proposals[path]) for path in proposals}

    def _key(self, splices: Mapping[str, Sequence[Splice]], finding: Finding) -> _Key:
        """As it would be once the splices are made."""
        cause = (finding.cause or finding.at).region
        line = cause.line
        if cause.path in splices:
            line = self._files[cause.path].document.moved_line(cause, splices[cause.path])
        return _Key(finding.rule, finding.tier, (finding.controller_path, finding.controller), cause.path, line)


def _blamed(fixed: Sequence[_Key], unwanted: Collection[_Key]) -> set[_Key]:
    """A fix is to blame if its finding is still there, or if its controller got worse and had no other fix."""
    worse = {key.controller for key in unwanted}
    fixes_in = Counter(key.controller for key in fixed)
    return {key for key in fixed if key in unwanted or (key.controller in worse and fixes_in[key.controller] == 1)}
