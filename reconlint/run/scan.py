"""From a project's files to its findings."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, partial
from types import MappingProxyType

from reconlint.analysis.roots import framework_roots
from reconlint.analysis.roots.unknown import likely_controller
from reconlint.analysis.scripts.entries import Scripts
from reconlint.findings.model import Finding
from reconlint.ir.lifecycle import Lifecycle
from reconlint.ir.source import Comment, Problem, Region, Source
from reconlint.project.files import Files
from reconlint.project.languages import new_symbols
from reconlint.project.scripts import script_kind
from reconlint.project.symbols import Symbols
from reconlint.rule import Rule
from reconlint.run import script_rules
from reconlint.run.cache import Cache
from reconlint.run.collect import Analysed, not_analysed, one_per_controller
from reconlint.run.controllers import lifecycles
from reconlint.run.coverage import Coverage
from reconlint.run.options import Options
from reconlint.run.records import Scan

_SUFFIXES = (".go", ".py")


def scan(
    files: Files,
    selected: Collection[str],
    rules: Sequence[Rule],
    *,
    strict: bool = False,
    vocabulary: Mapping[str, Sequence[str]] = MappingProxyType({}),
    progress: Callable[[int, int], None] = lambda done, total: None,
    store: Cache | None = None,
    jobs: int = 1,
    describes: bool = False,
    symbols: Callable[[str], Symbols] | None = None,  # by suffix, for a caller that keeps what was parsed
) -> Scan:
    sources = [path for path in sorted(selected) if path.endswith(_SUFFIXES) and not files.is_generated(path)]
    running = [rule for rule in rules if strict or not rule.strict_only]
    symbols = symbols or cache(partial(new_symbols, files=files))
    chosen_scripts = sorted(filter(script_kind, selected))
    scripts = Scripts(files, [*sources, *chosen_scripts], symbols)

    def source(path: str) -> Source | None:
        return scripts.source(path) if script_kind(path) else symbols(path[-3:]).source(path)

    findings = list(script_rules.findings(scripts, running, strict))
    findings += [not_analysed(problem, source(problem.region.path)) for problem in scripts.problems()]
    unrelated: list[Finding] = []
    cut_off: list[tuple[Region, list[str]]] = []
    problems: list[Problem] = []
    controllers: list[Lifecycle] = []
    matched: set[str] = set()
    unknown = ""
    options = Options(running, strict, vocabulary, store, jobs, describes)
    for suffix in _SUFFIXES:
        chosen = {path for path in sources if path.endswith(suffix)}
        if not chosen:
            continue
        coverage = Coverage(files, symbols(suffix), partial(new_symbols, suffix, files), chosen, options)
        paths = [path for path in files.paths if path.endswith(suffix)]
        analysed = coverage.analyse(paths, progress)
        cut_off += [
            (problem.region, root.result.reached_texts) for root in analysed for problem in root.result.problems
        ]
        controllers += lifecycles(analysed, partial(_touches, chosen), coverage.symbols.problems())
        matched |= coverage.matched
        unknown = unknown or ("" if coverage.roots else _unknown_controller(coverage, paths))
        faults = one_per_controller(analysed, rules)
        faults = [fault for fault in faults if not files.is_generated(fault.finding.at.region.path)]
        unrelated += [fault.finding for fault in faults if not fault.depends]
        findings += [*(fault.finding for fault in faults if fault.depends), *_not_analysed(analysed, coverage)]
        problems += coverage.symbols.problems()
    sources += [path for path in chosen_scripts if path in scripts.paths or b"kpt" in files.read(path)]
    comments = list(_comments(files, source, {*sources, *(finding.at.region.path for finding in findings)}))
    findings.sort(key=lambda finding: (finding.at.region, finding.rule, finding.message, finding.controller))
    unknown = "" if controllers else unknown
    return Scan(findings, sources, controllers, comments, unknown, unrelated, cut_off, problems, frozenset(matched))


def _not_analysed(analysed: list[Analysed], coverage: Coverage) -> list[Finding]:
    """What could not be analysed in the selected files, or in a root that runs them."""
    symbols, selected = coverage.symbols, coverage.selected
    in_files = {*symbols.problems(), *coverage.files.unreadable.values()}
    problems = {problem for problem in in_files if problem.region.path in selected}
    problems.update(*(root.result.problems for root in analysed if _touches(selected, root)))
    return [not_analysed(problem, symbols.source(problem.region.path)) for problem in sorted(problems)]


def _unknown_controller(coverage: Coverage, paths: list[str]) -> str:
    place = likely_controller(coverage.symbols, coverage.files, sorted(coverage.selected))
    written = [path for path in paths if not coverage.files.is_generated(path)] if place else []
    return "" if framework_roots(coverage.symbols, coverage.files, written) else place


def _touches(selected: set[str], root: Analysed) -> bool:
    return root.uses_selected_values or not selected.isdisjoint(root.paths)


def _comments(files: Files, parse: Callable[[str], Source | None], paths: set[str]) -> Iterator[tuple[Comment, str]]:
    for path in sorted(paths):
        if b"reconlint:" in files.read(path) and (source := parse(path)):
            lines = source.lines()
            yield from ((comment, lines[comment.region.line - 1]) for comment in source.comments())
