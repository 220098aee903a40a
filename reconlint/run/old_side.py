"""`--since`: which findings a base commit already had."""

from __future__ import annotations

from collections.abc import Sequence

from reconlint.findings.ignores import BAD_IGNORE
from reconlint.findings.matching import Matcher
from reconlint.findings.model import Finding
from reconlint.run.inspection import Inspection
from reconlint.run.revisions import files_at


def known_at(commit: str, new: Inspection, findings: Sequence[Finding]) -> set[int]:
    """The indexes of those findings. Only the old controllers that could have had them are run."""
    files = files_at(commit, new.files)
    if not files.changes:
        return set(range(len(findings)))
    old = Inspection(files, new.policy, new.progress, new.cache, new.jobs)
    controllers = {(finding.controller_path or finding.at.region.path, finding.controller) for finding in findings}
    paths = {path for path, _ in controllers}
    if not all(old.revision.declares(path, controller) for path, controller in controllers):
        paths.update(files.changes, (finding.at.region.path for finding in findings))  # it may come from any of these
    unlisted = [problem for problem in files.unlisted if problem.region.path in paths]
    old.run(paths.intersection(files.paths), unlisted, any(finding.rule == BAD_IGNORE for finding in findings))
    entries = dict(enumerate(map(old.revision.identify, old.findings)))
    ruled_out = new.analysed | set(files.paths).difference(files.changes)
    return set(Matcher(new.revision, ruled_out, can_see=lambda path: True).pair(findings, entries))
