"""The findings of one source tree: the supervised analysis, then the ignore comments."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from reconlint.findings import ignores
from reconlint.findings.model import Finding, Step
from reconlint.ir.source import Problem
from reconlint.project.files import Files
from reconlint.rule import NOT_ANALYSED, all_rules
from reconlint.run.catalogue import catalogue
from reconlint.run.isolation import Progress, supervise
from reconlint.run.policy import Policy

if TYPE_CHECKING:
    from reconlint.run.scan import Scan


class Inspection(NamedTuple):
    findings: Sequence[Finding] = ()  # of every tier that ran; in files outside the selection, maybe not all
    ignored: Sequence[Finding] = ()  # hidden by a comment
    analysed: Sequence[str] = ()
    incomplete: Collection[str] = ()  # files in which something was not analysed
    controllers: int = 0
    unknown_controller: str = ""


def inspect_tree(
    files: Files, selected: Collection[str], policy: Policy, progress: Progress | None = None
) -> Inspection:
    if not selected:
        return Inspection()

    def run(paths: Collection[str], strict: bool) -> Scan:
        job = partial(_scan, files, sorted(paths), policy.rules, strict, policy.settings.vocabulary)
        return supervise(job, progress)

    strict = any(map(policy.is_strict, policy.rules))
    scan = run(selected, strict)
    analysed = set(scan.selected)
    incomplete = {finding.at.region.path for finding in scan.findings if finding.rule == NOT_ANALYSED}

    comments, malformed = ignores.parse(scan.comments, catalogue())
    ignored = [finding for finding in scan.findings if any(comment.hides(finding) for comment in comments)]
    findings = [finding for finding in scan.findings if finding not in ignored]

    judged = analysed - incomplete if ignores.BAD_IGNORE in policy.rules else set()
    idle = _idle([one for one in comments if one.rule in policy.rules and one.at.region.path in judged], ignored)
    if idle and not strict:
        # Such a comment may be there for the strict tier, and only that tier can tell.
        idle = _idle(idle, run({comment.at.region.path for comment in idle}, strict=True).findings)
    findings += [comment.unused() for comment in idle]
    findings += [finding for finding in malformed if finding.at.region.path in analysed]
    return Inspection(in_order(findings), ignored, scan.selected, incomplete, scan.controllers, scan.unknown_controller)


def in_order(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (finding.at.region, finding.rule))


def unlisted_folder(problem: Problem) -> Finding:
    at = Step(problem.region, "", "")
    remedy = "make the folder readable, or add it to `exclude`"
    return Finding(NOT_ANALYSED, "warning", "default", f"not analysed: {problem.cause}", remedy, at, (at,))


def _idle(comments: Sequence[ignores.Ignore], findings: Sequence[Finding]) -> list[ignores.Ignore]:
    return [comment for comment in comments if not any(map(comment.hides, findings))]


def _scan(
    files: Files,
    selected: Collection[str],
    rules: Collection[str],
    strict: bool,
    vocabulary: Mapping[str, Sequence[str]],
    crashed: frozenset[str],
    before_parse: Callable[[str], None],
    progress: Progress,
) -> Scan:
    """Runs in the child process."""
    from reconlint.run.scan import scan

    chosen = [rule for rule in all_rules() if rule.name in rules]
    files = files.supervised(before_parse, crashed)
    return scan(files, selected, chosen, strict=strict, vocabulary=vocabulary, progress=progress)
