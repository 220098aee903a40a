"""Proposes fixes, and keeps those that a second analysis bears out. It parses, so it needs a supervised process."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from reconlint.findings.model import Finding, Fix
from reconlint.fixes.document import Document, Proposal, Splice
from reconlint.project.files import Files
from reconlint.project.overlay import Overlay
from reconlint.run.cache import Cache
from reconlint.run.inspection import Inspection
from reconlint.run.policy import Policy

# A finding without its wording: the rule, the tier, the controller, and the path and line of its cause.
Key: TypeAlias = tuple[str, str, str, str, int]


# Each finding's fix, for the file as it stands. Then each file with all of its fixes made: its path, its bytes (as
# Latin-1, which the cache can hold) and how many findings that cures.
Plan: TypeAlias = tuple[dict[Finding, Fix], list[tuple[str, str, int]]]


def plan(files: Files, policy: Policy, findings: Sequence[Finding], cache: Cache | None = None) -> Plan:
    by_path: dict[str, list[Finding]] = {}
    for finding in findings:
        step = finding.cause if finding.rule == "notfound-blocks-cleanup" and finding.cause else finding.at
        by_path.setdefault(step.region.path, []).append(finding)
    fixes: dict[Finding, Fix] = {}
    patches: list[tuple[str, str, int]] = []
    patched: dict[str, bytes] = {}
    for path, found in sorted(by_path.items()):
        is_linked_out = not os.path.realpath(files.root / path).startswith(os.path.join(files.root, ""))
        if is_linked_out or files.is_generated(path) or policy.excludes(path):
            continue
        try:
            document = Document(path, files.read(path))
        except (UnicodeError, SyntaxError):
            continue
        # On top of the files before it, since fixes in two files can meet in one controller.
        trial = _Trial(
            document, Overlay(files, dict(patched), "fixed") if patched else files, policy.unfiltered(), cache
        )
        trial.keep([(finding, proposal) for finding in found if (proposal := trial.propose(finding))])
        for finding, proposal in trial.kept:
            fixes[finding] = Fix(proposal.title, tuple(map(document.edit, trial.splices([proposal]))))
        if trial.kept:
            patched[path] = trial.content
            patches.append((path, trial.content.decode("latin-1"), len(trial.kept)))
    return fixes, patches


class _Trial:
    """The fixes of one file."""

    def __init__(self, document: Document, files: Files, policy: Policy, cache: Cache | None) -> None:
        self.kept: list[tuple[Finding, Proposal]] = []
        self.content = document.content
        self._document, self._files, self._policy, self._cache = document, files, policy, cache
        self._before: list[Finding] | None = None
        self.propose: Callable[[Finding], Proposal | None]
        files.before_parse(document.path)
        if document.path.endswith(".go"):
            from reconlint.fixes import go, go_file

            file = go_file.GoFile(document)
            self.propose = partial(go.propose, file, has_one_caller=self._has_one_caller)
            self._import_splices = file.import_splices
            if file.root.has_error:
                self.propose = lambda finding: None
        else:
            from reconlint.fixes.python import PythonFile

            module = PythonFile(document)
            self.propose, self._import_splices = module.propose, module.import_splices

    def splices(self, proposals: Sequence[Proposal]) -> list[Splice]:
        """In order, with their imports. Two findings can share one fix."""
        own = list(dict.fromkeys(splice for proposal in proposals for splice in proposal.splices))
        return sorted([*own, *self._import_splices(own)], key=lambda splice: (splice.start, splice.end))

    def keep(self, candidates: Sequence[tuple[Finding, Proposal]]) -> None:
        """Tries all at once, which mostly works and costs one analysis, and otherwise each half."""
        if not candidates:
            return
        tried = [*self.kept, *candidates]
        splices = self.splices([proposal for _, proposal in tried])
        content = self._document.patched(splices)
        if content is not None and self._cures([finding for finding, _ in tried], splices, content):
            self.kept, self.content = tried, content
        elif len(candidates) > 1:
            self.keep(candidates[: len(candidates) // 2])
            self.keep(candidates[len(candidates) // 2 :])

    def _cures(self, findings: Sequence[Finding], splices: Sequence[Splice], content: bytes) -> bool:
        if self._before is None:
            self._before = self._analyse(self._files)
        before, cured = self._keys(self._before, splices), self._keys(findings, splices)
        after = self._keys(self._analyse(Overlay(self._files, {self._document.path: content}, "fixed")), ())
        return after <= before - cured

    def _analyse(self, files: Files) -> list[Finding]:
        return Inspection(files, self._policy, lambda done, total: None, self._cache).everything({self._document.path})

    def _keys(self, findings: Sequence[Finding], splices: Sequence[Splice]) -> Counter[Key]:
        keys: Counter[Key] = Counter()
        for finding in findings:
            cause = (finding.cause or finding.at).region
            line = self._document.moved_line(cause, splices) if cause.path == self._document.path else cause.line
            keys[finding.rule, finding.tier, finding.controller, cause.path, line] += 1
        return keys

    def _has_one_caller(self, function: str) -> bool:
        """Whether a Go function is private to its package, which names it once besides its declaration."""
        name, folder = function.rpartition(".")[2], os.path.dirname(self._document.path)
        package = (path for path in self._files.paths if os.path.dirname(path) == folder)
        code = re.sub(rb'//.*|"(?:\\.|[^"\\\n])*"', b"", b"\n".join(map(self._files.read, package)))
        return name[:1].islower() and len(re.findall(rb"\b%s\b" % re.escape(name.encode()), code)) == 2
