"""The findings of one state of the sources: the analysis, then the ignore comments and the settings."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from reconlint.findings import ignores
from reconlint.findings.model import NOT_ANALYSED, Finding, Step
from reconlint.ir.source import Problem, Region
from reconlint.project.files import Files
from reconlint.project.languages import new_symbols
from reconlint.project.symbols import Symbols
from reconlint.rule import all_rules
from reconlint.run.cache import Cache
from reconlint.run.catalogue import catalogue
from reconlint.run.isolation import Progress
from reconlint.run.options import Options
from reconlint.run.policy import Policy
from reconlint.run.records import Scan
from reconlint.run.scan_cache import cached_scan

if TYPE_CHECKING:
    from reconlint.findings.identity import Revision


class Inspection:
    """It parses, so it belongs in the supervised process."""

    def __init__(
        self,
        files: Files,
        policy: Policy,
        progress: Progress,
        cache: Cache | None = None,
        jobs: int = 1,
        describes: bool = False,  # for `show`, which wants whole lifecycles and runs no rule for its own sake
    ) -> None:
        self.files = files
        self.policy = policy
        self.progress = progress
        self.cache = cache
        self.jobs = jobs
        self.describes = describes
        self.scan = Scan([], [], [], [])  # before the ignore comments and the settings
        self.findings: list[Finding] = []
        self.unrelated: list[Finding] = []  # met on the way, but no selected file has a part in them
        self.ignored: list[Finding] = []  # hidden by a comment
        self._symbols: dict[str, Symbols] = {}
        self._cut_off: dict[Region, list[str]] = {}  # the code that a controller reaches, where a limit stopped it

    @cached_property
    def revision(self) -> Revision:
        from reconlint.findings.identity import Revision

        return Revision(self.files, self._symbols_of, self._cut_off)

    @cached_property
    def analysed(self) -> set[str]:
        return set(self.scan.selected)

    @cached_property
    def incomplete(self) -> set[str]:
        """The files in which something was not analysed."""
        return {finding.at.region.path for finding in self.scan.findings if finding.rule == NOT_ANALYSED}

    def run(self, selected: Collection[str], unlisted: Iterable[Problem] = (), judge_comments: bool = True) -> None:
        found = list(map(_unlisted_folder, unlisted))
        if selected:
            strict = not self.describes and any(map(self.policy.is_strict, self.policy.rules))
            scan = self.scan = self._scan(selected, strict)
            comments, malformed = ignores.parse(scan.comments, catalogue())
            shown = _not_hidden(scan.findings, comments)
            found += shown + [finding for finding in malformed if finding.at.region.path in self.analysed]
            if judge_comments and ignores.BAD_IGNORE in self.policy.rules:
                found += self._unused(comments, scan.findings, strict)
            self.ignored = self._reportable(set(scan.findings).difference(shown))
            places = {finding.at.region.path for finding in shown}
            nearby = [finding for finding in scan.unrelated if finding.at.region.path in places]
            self.unrelated = self._reportable(_not_hidden(nearby, comments))
        self.findings = self._reportable(found)

    def everything(self, selected: Collection[str]) -> list[Finding]:
        """All that the controllers which use these files have, whatever the ignore comments say."""
        scan = self._scan(selected, strict=True)
        return [*scan.findings, *scan.unrelated]

    def _unused(self, comments: list[ignores.Ignore], findings: list[Finding], strict: bool) -> list[Finding]:
        complete = self.analysed - self.incomplete
        judged = [comment for comment in comments if comment.at.region.path in complete]
        judged = [comment for comment in judged if comment.rule in self.policy.of(comment.at.region.path).rules]
        unused = _hiding_nothing(judged, findings)
        if unused and not strict:
            # Such a comment may be there for the strict tier, and only that tier can tell.
            named = {comment.rule for comment in unused}
            rivals = {other for rule in all_rules() if rule.name in named for other in rule.yields_to}
            only = () if NOT_ANALYSED in named else named | rivals
            unused = _hiding_nothing(
                unused, self._scan({comment.at.region.path for comment in unused}, True, only).findings
            )
        return [comment.unused() for comment in unused]

    def _scan(self, selected: Collection[str], strict: bool, only: Collection[str] = ()) -> Scan:
        """A vocabulary shapes the whole analysis, so a project with several is analysed once with each."""
        names = self.policy.rules.intersection(only or self.policy.rules)
        rules = [rule for rule in all_rules() if rule.name in names and not self.describes]
        scans = [
            self._scan_with(selected, Options(rules, strict, vocabulary, self.cache, self.jobs, self.describes))
            for vocabulary in self.policy.vocabularies
        ]
        if len(scans) == 1:
            return scans[0]
        return scans[0]._replace(
            lifecycles=[lifecycle for scan in scans for lifecycle in scan.lifecycles],
            matched=frozenset(name for scan in scans for name in scan.matched),
            findings=[finding for scan in scans for finding in scan.findings],
            unrelated=[finding for scan in scans for finding in scan.unrelated],
            comments=list(dict.fromkeys(comment for scan in scans for comment in scan.comments)),
        )

    def _scan_with(self, selected: Collection[str], options: Options) -> Scan:
        """It keeps only what lies in the files whose configuration has this vocabulary."""

        def applies(path: str) -> bool:
            return self.policy.of(path).settings.vocabulary == options.vocabulary

        found = cached_scan(self.files, selected, options, self.progress, self._symbols_of)
        for region, texts in found.cut_off:
            self._cut_off.setdefault(region, texts)
        if len(self.policy.vocabularies) == 1:
            return found
        return found._replace(
            lifecycles=[lifecycle for lifecycle in found.lifecycles if applies(lifecycle.handlers[0].path)],
            findings=[finding for finding in found.findings if applies(finding.at.region.path)],
            unrelated=[finding for finding in found.unrelated if applies(finding.at.region.path)],
        )

    def _symbols_of(self, suffix: str) -> Symbols:
        if suffix not in self._symbols:
            self._symbols[suffix] = new_symbols(suffix, self.files)
        return self._symbols[suffix]

    def _reportable(self, findings: Iterable[Finding]) -> list[Finding]:
        policy = self.policy
        kept = (finding for finding in findings if policy.reports(finding.rule, finding.tier, finding.at.region.path))
        return in_order(
            finding._replace(severity=policy.severity(finding.rule, finding.severity, finding.at.region.path))
            for finding in kept
        )


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (finding.at.region, finding.rule))


def _unlisted_folder(problem: Problem) -> Finding:
    at = Step(problem.region, "", "")
    remedy = "make the folder readable, or add it to `exclude`"
    return Finding(NOT_ANALYSED, "warning", "default", f"not analysed: {problem.cause}", remedy, at, (at,))


def _not_hidden(findings: Sequence[Finding], comments: Sequence[ignores.Ignore]) -> list[Finding]:
    return [finding for finding in findings if not any(comment.hides(finding) for comment in comments)]


def _hiding_nothing(comments: Sequence[ignores.Ignore], findings: Sequence[Finding]) -> list[ignores.Ignore]:
    return [comment for comment in comments if not any(map(comment.hides, findings))]
