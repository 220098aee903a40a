"""Turns the rules' reports into findings, one for each fault in each controller."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from reconlint.analysis import tiers
from reconlint.analysis.frames import Frame
from reconlint.analysis.report import Note, Report, place_of
from reconlint.analysis.roots import Framework, Root
from reconlint.analysis.roots.registration import is_wrapper
from reconlint.findings.model import NOT_ANALYSED, Finding, Step, Tier
from reconlint.ir.declarations import Function, path_in
from reconlint.ir.source import Problem, Region, Source
from reconlint.rule import Rule
from reconlint.run.records import Candidate, RootResult

if TYPE_CHECKING:
    from reconlint.analysis.controller import Controller

MAX_STEPS = 6


class Analysed(NamedTuple):
    root: Root
    result: RootResult
    uses_selected_values: bool  # a constant, variable or type of a selected file

    @property
    def function(self) -> Function:
        return self.root.function

    @property
    def is_controller(self) -> bool:
        return self.root.framework is not Framework.NONE

    @property
    def paths(self) -> frozenset[str]:
        """The files of the root, and of the functions that it reaches."""
        return frozenset(map(path_in, (self.function.key, *self.result.reached)))

    def reaches(self, other: Analysed) -> bool:
        return other.function.key in self.result.reached


class _Sighting(NamedTuple):
    analysed: Analysed
    candidate: Candidate


def candidate(rule: Rule, report: Report, controller: Controller) -> Candidate:
    at = _step(report.at)
    trace = list({step.region: step for step in map(_step, report.trace)}.values())
    trace = [at if step.region == at.region else step for step in trace]
    if at not in trace:
        trace.append(at)
    place = place_of(report.at[0])
    doubts = [*report.doubts, *tiers.when(strict_rule=rule.strict_only)]
    tier: Tier = "strict" if doubts else "default"
    finding = Finding(
        rule.name,
        rule.severity,
        tier,
        report.message,
        report.help,
        at,
        shorten(trace, at),
        controller=controller.root.function.title,
        controller_path=controller.root.function.source.path,
        cause=_step((report.fault, "")) if report.fault else trace[0],
        reason=doubts[0].value if doubts else "",
    )
    files = chain([controller.root.function.source.path], (step.region.path for step in trace), _helpers(report))
    fault = report.fault.place if report.fault else place
    return Candidate(finding, (fault.function.key, fault.region), frozenset(files))


def one_per_controller(analysed: Sequence[Analysed], rules: Sequence[Rule]) -> list[Candidate]:
    """Controllers that share a faulty helper each have the fault. Other roots only add the places that none reports."""
    groups: dict[object, list[Analysed]] = {}
    for root in analysed:
        is_knative = root.root.framework is Framework.KNATIVE
        groups.setdefault(root.function.receiver if is_knative else root.function, []).append(root)
    sightings = [
        _Sighting(group[0], found)
        for group in groups.values()
        for found in _one_per_fault([found for root in group for found in root.result.candidates], rules)
    ]
    kept: list[_Sighting] = []
    for new in sorted(sightings, key=_preference):
        index = next((index for index, old in enumerate(kept) if _repeats(new, old)), None)
        if index is None:
            kept.append(new)
        elif new.candidate.depends:
            kept[index] = kept[index]._replace(candidate=kept[index].candidate._replace(depends=True))
    places = Counter(_place(found) for _, found in kept)
    return [_naming_controller(found) if places[_place(found)] > 1 else found for _, found in kept]


def _preference(sighting: _Sighting) -> tuple[bool, bool, int]:
    """A default finding comes first, then a controller's, then that of the root which reaches least."""
    root = sighting.analysed
    return sighting.candidate.finding.tier != "default", not root.is_controller, len(root.result.reached)


def _place(found: Candidate) -> tuple[str, Region]:
    return found.finding.rule, found.finding.at.region


def _naming_controller(shared: Candidate) -> Candidate:
    """Findings at one place in a shared helper would otherwise read alike."""
    finding = shared.finding
    return shared._replace(finding=finding._replace(message=f"{finding.message} (in `{finding.controller}`)"))


def _repeats(new: _Sighting, old: _Sighting) -> bool:
    """Whether two roots have seen the same fault, because one is no controller or runs the other."""
    first, second = old.analysed, new.analysed
    if first is second or new.candidate.finding.rule != old.candidate.finding.rule:
        return False
    callers = (outer.function for outer, inner in ((first, second), (second, first)) if outer.reaches(inner))
    if _place(new.candidate) == _place(old.candidate):
        return bool(list(callers)) or not (first.is_controller and second.is_controller)
    return new.candidate.fault == old.candidate.fault and any(map(is_wrapper, callers))


def _one_per_fault(candidates: list[Candidate], rules: Sequence[Rule]) -> list[Candidate]:
    """Several paths or rules may see one fault. A default finding wins over a strict one."""

    def order(found: Candidate) -> tuple[bool, Region, int, tuple[Step, ...]]:
        return found.finding.tier != "default", found.finding.at.region, len(found.finding.trace), found.finding.trace

    yields_to = {rule.name: rule.yields_to for rule in rules}
    ordered = sorted(candidates, key=order)
    best_tier = {(found.finding.rule, found.fault): found.finding.tier for found in reversed(ordered)}
    kept: list[Candidate] = []
    seen: dict[tuple[str, object], int] = {}
    for found in ordered:
        rule, tier = found.finding.rule, found.finding.tier
        if any(best_tier.get((other, found.fault)) in ("default", tier) for other in yields_to[rule]):
            continue
        keys = (rule, found.fault), _place(found)
        index = next((seen[key] for key in keys if key in seen), len(kept))
        if index == len(kept):
            kept.append(found)
        elif found.depends:
            kept[index] = kept[index]._replace(depends=True)
        seen.update(dict.fromkeys(keys, index))
    return kept


def not_analysed(problem: Problem, source: Source | None) -> Finding:
    line = _line(problem.region, source)
    at = Step(problem.region, "", line, code=line)
    remedy = "fix the cause, or list the file under `exclude`; until then, bugs in this code go unreported"
    return Finding(NOT_ANALYSED, "warning", "default", f"not analysed: {problem.cause}", remedy, at, (at,))


def _step(note: Note) -> Step:
    place = place_of(note[0])
    region = place.region
    return Step(region, note[1], _line(region, place.function.source), place.code, place.function.title)


def _line(region: Region, source: Source | None) -> str:
    lines = source.lines() if source else ()
    return lines[region.line - 1] if region.line <= len(lines) else ""


def shorten(trace: list[Step], at: Step) -> tuple[Step, ...]:
    """Drops steps from the middle, but never `at`."""
    while len(trace) > MAX_STEPS:
        middle = len(trace) // 2
        del trace[middle - 1 if trace[middle] is at else middle]
    return tuple(trace)


def _helpers(report: Report) -> Iterator[str]:
    """The files of the helpers that the witness passed, whether or not it had a reason to enter them."""
    seen: set[Frame] = set()
    frames = {step.node.frame for step in report.witness.path()} if report.witness else ()
    sites = [site for frame in frames for site in frame.sites.values() if site.callees]
    for site in sites:
        yield from (callee.function.source.path for callee, _ in site.callees if callee.function)
        for frame in site.targets or ():
            if frame not in seen:
                seen.add(frame)
                sites += [inner for inner in frame.sites.values() if inner.callees]
