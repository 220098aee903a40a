"""Runs the rules on a project's roots."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain
from types import MappingProxyType
from typing import NamedTuple

from reconlint.analysis.binding import MAX_STEPS, OutOfSteps
from reconlint.analysis.controller import Controller
from reconlint.analysis.program import Program
from reconlint.analysis.roots import Framework, Root, framework_roots, may_matter, open_candidates
from reconlint.analysis.vocabulary import Vocabulary
from reconlint.collect import Candidate, candidate, not_analysed, one_per_fault
from reconlint.findings.model import Finding
from reconlint.ir.declarations import Function
from reconlint.ir.source import Comment, Problem
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols
from reconlint.rule import Rule

_SUFFIXES = {"go": ".go", "python": ".py"}


class Scan(NamedTuple):
    findings: list[Finding]  # complete for the selected files; elsewhere only those that depend on them
    selected: list[str]  # the selected source files, less generated ones
    controllers: int
    comments: list[tuple[Comment, str]]  # each that may be a directive, with its source line


class Analysed(NamedTuple):
    root: Root
    reached: set[Function]
    candidates: list[Candidate]
    problem: Problem | None = None


def scan(
    files: Files,
    selected: Collection[str],
    rules: Sequence[Rule],
    *,
    strict: bool = False,
    vocabulary: Mapping[str, Sequence[str]] = MappingProxyType({}),
    progress: Callable[[int, int], None] = lambda done, total: None,
    observe: Callable[[list[Analysed]], None] = lambda roots: None,  # is shown each language's roots
) -> Scan:
    findings: list[Finding] = []
    comments: list[tuple[Comment, str]] = []
    sources = [path for path in sorted(selected) if path.endswith((".go", ".py")) and not files.is_generated(path)]
    controllers = 0
    for language, suffix in _SUFFIXES.items():
        chosen = {path for path in sources if path.endswith(suffix)}
        if not chosen:
            continue
        symbols = _symbols(language, files)
        analysed = list(
            _Language(files, Program(files, symbols, Vocabulary(vocabulary)), rules, strict, chosen).analyse(progress)
        )
        observe(analysed)
        controllers += sum(it.root.framework is not Framework.NONE and _touches(it, chosen) for it in analysed)
        candidates = [
            it for one in analysed for it in one.candidates if not files.is_generated(it.finding.at.region.path)
        ]
        found = [it.finding for it in one_per_fault(candidates, rules) if not chosen.isdisjoint(it.files)]
        problems = {*symbols.problems(), *(it.problem for it in analysed if it.problem)}
        problems |= {files.unreadable[path] for path in chosen if path in files.unreadable}
        found += [not_analysed(it, symbols) for it in problems if it.region.path in chosen]
        findings += found
        comments += _comments(symbols, files, chosen | {it.at.region.path for it in found})
    findings.sort(key=lambda it: (it.at.region, it.rule, it.message))
    return Scan(findings, sources, controllers, comments)


class _Language:
    def __init__(self, files: Files, program: Program, rules: Sequence[Rule], strict: bool, chosen: set[str]) -> None:
        self.chosen = chosen
        self.files = files
        self.program = program
        self.rules = [rule for rule in rules if strict or not rule.strict_only]
        self.strict = strict

    def analyse(self, progress: Callable[[int, int], None]) -> Iterator[Analysed]:
        files, symbols, chosen = self.files, self.program.symbols, self.chosen
        everything = [path for path in files.paths if path.endswith(_SUFFIXES[symbols.language])]
        is_whole = all(path in chosen or files.is_generated(path) for path in everything)
        paths = everything if is_whole else sorted(symbols.reaching(chosen))
        paths = [path for path in paths if may_matter(files, path) and not files.is_generated(path)]
        roots = list(framework_roots(symbols, files, paths))
        self.program.roots = roots
        done = []
        for root in roots:
            progress(len(done), len(roots) + 1)
            done.append(self._run(root))
        reached = {function for one in done for function in one.reached}
        # A `Reconcile` that another one calls is only a step of it. A decorated handler is registered in any case.
        yield from (one for one in done if one.root.decorator or one.root.function not in reached)
        reached |= {root.function for root in roots}
        progress(len(roots), len(roots) + 1)
        done = []
        for function in _callers_first([it for it in open_candidates(symbols, files, paths) if it not in reached]):
            if function not in reached:
                done.append(self._run(Root(function, Framework.NONE)))
                reached |= done[-1].reached
        yield from (one for one in done if one.root.function not in reached)

    def _concerns(self, controller: Controller) -> bool:
        """Whether it runs any of the selected code."""
        callees = (
            callee.function
            for frame in controller.frames
            for site in frame.sites.values()
            for callee, _ in site.callees
        )
        return any(it and it.source.path in self.chosen for it in chain([controller.root.function], callees))

    def _run(self, root: Root) -> Analysed:
        reached: set[Function] = set()
        found: list[Candidate] = []
        try:
            controller = Controller(self.program, root, self.strict)
            reached = {frame.function for frame in controller.frames[1:]} - {root.function}
            for rule in self.rules if self._concerns(controller) else ():
                reports = (report for report in rule.check(controller) if self.strict or not report.strict)
                found += [candidate(rule, report, controller) for report in reports]
        except (OutOfSteps, RecursionError):
            cause = f"following `{root.function.name}` and its helpers takes more than {MAX_STEPS:,} steps, or too many nested calls"
            return Analysed(root, reached, found, Problem(root.function.source.region(root.function.anchor), cause))
        return Analysed(root, reached, found)


def _callers_first(functions: list[Function]) -> list[Function]:
    """Starting with those that no other mentions saves analysing a helper once alone and once in its caller."""
    import re
    from collections import Counter

    mentions = Counter(name for it in functions for name in set(re.findall(r"\w+", it.text)) - {it.name})
    return sorted(functions, key=lambda it: mentions[it.name] > 0)


def _touches(analysed: Analysed, chosen: set[str]) -> bool:
    return any(it.source.path in chosen for it in (analysed.root.function, *analysed.reached))


def _symbols(language: str, files: Files) -> Symbols:
    if language == "go":
        from reconlint.project.go import GoSymbols

        return GoSymbols(files)
    from reconlint.project.python import PythonSymbols

    return PythonSymbols(files)


def _comments(symbols: Symbols, files: Files, paths: set[str]) -> Iterator[tuple[Comment, str]]:
    for path in sorted(paths):
        source = symbols.source(path) if b"reconlint:" in files.read(path) else None
        for comment in source.comments() if source else ():
            if source and "reconlint:" in comment.text:
                yield comment, source.lines()[comment.region.line - 1]
