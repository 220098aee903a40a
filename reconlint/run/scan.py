"""From a project's files to its findings."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, partial
from types import MappingProxyType

from reconlint.analysis.roots import framework_roots
from reconlint.analysis.roots.unknown import likely_controller
from reconlint.analysis.scripts.entries import Scripts
from reconlint.findings.model import Finding
from reconlint.ir.declarations import path_in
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
from reconlint.run.records import Candidate, Scan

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
    unasked: list[Finding] = []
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
        cut_off += [(problem.region, one.reached_texts) for one in analysed for problem in one.problems]
        controllers += lifecycles(analysed, partial(_touches, chosen=chosen), coverage.symbols.problems())
        matched |= coverage.matched
        unknown = unknown or ("" if coverage.roots else _unknown_controller(coverage, chosen, paths))
        faults = _faults(analysed, files, rules)
        unasked += [fault.finding for fault in faults if not fault.depends]
        findings += [*(fault.finding for fault in faults if fault.depends), *_gaps(analysed, coverage, chosen)]
        problems += coverage.symbols.problems()
    sources += [path for path in chosen_scripts if path in scripts.paths or b"kpt" in files.read(path)]
    comments = list(_comments(files, source, {*sources, *(finding.at.region.path for finding in findings)}))
    findings.sort(key=lambda it: (it.at.region, it.rule, it.message, it.controller))
    unknown = "" if controllers else unknown
    return Scan(findings, sources, controllers, comments, unknown, unasked, cut_off, problems, frozenset(matched))


def _faults(analysed: list[Analysed], files: Files, rules: Sequence[Rule]) -> list[Candidate]:
    faults = one_per_controller(analysed, rules)
    return [fault for fault in faults if not files.is_generated(fault.finding.at.region.path)]


def _gaps(analysed: list[Analysed], coverage: Coverage, chosen: set[str]) -> list[Finding]:
    """What could not be analysed in the selected files, or in a root that runs them."""
    in_files = {*coverage.symbols.problems(), *coverage.files.unreadable.values()}
    problems = {it for it in in_files if it.region.path in chosen}
    problems.update(it for one in analysed if _touches(one, chosen) for it in one.problems)
    return [not_analysed(it, coverage.symbols.source(it.region.path)) for it in sorted(problems)]


def _unknown_controller(coverage: Coverage, chosen: set[str], paths: list[str]) -> str:
    place = likely_controller(coverage.symbols, coverage.files, sorted(chosen))
    written = [path for path in paths if not coverage.files.is_generated(path)] if place else []
    return "" if framework_roots(coverage.symbols, coverage.files, written) else place


def _touches(analysed: Analysed, chosen: set[str]) -> bool:
    keys = (analysed.root.function.key, *analysed.reached)
    return analysed.uses_selected_values or not chosen.isdisjoint(map(path_in, keys))


def _comments(files: Files, parse: Callable[[str], Source | None], paths: set[str]) -> Iterator[tuple[Comment, str]]:
    for path in sorted(paths):
        if b"reconlint:" in files.read(path) and (source := parse(path)):
            lines = source.lines()
            yield from ((comment, lines[comment.region.line - 1]) for comment in source.comments())
