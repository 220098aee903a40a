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
from reconlint.findings.model import Finding, Step, Tier
from reconlint.ir.lifecycle import Lifecycle
from reconlint.ir.source import Problem, Region, Source
from reconlint.rule import NOT_ANALYSED, Rule
from reconlint.run.records import Candidate

if TYPE_CHECKING:
    from reconlint.analysis.controller import Controller

MAX_STEPS = 6


class Analysed(NamedTuple):
    root: Root
    reached: frozenset[str]  # the keys of functions
    candidates: list[Candidate]
    problems: list[Problem]
    reached_texts: list[str]  # only if there is a problem
    uses_selected_values: bool = False  # a constant, variable or type of a selected file
    lifecycle: Lifecycle | None = None
    resource: str = ""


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
        _shorten(trace, at),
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
    for one in analysed:
        function = one.root.function
        groups.setdefault(function.receiver if one.root.framework is Framework.KNATIVE else function, []).append(one)
    found = [
        (group[0], each)
        for group in groups.values()
        for each in _one_per_fault([each for one in group for each in one.candidates], rules)
    ]
    found.sort(key=lambda pair: (pair[1].finding.tier != "default", _is_open(pair[0]), len(pair[0].reached)))
    kept: list[tuple[Analysed, Candidate]] = []
    for one, each in found:
        first = next((at for at, other in enumerate(kept) if _repeats(one, each, *other)), None)
        if first is None:
            kept.append((one, each))
        elif each.depends:
            kept[first] = kept[first][0], kept[first][1]._replace(depends=True)
    places = Counter((each.finding.rule, each.finding.at.region) for _, each in kept)
    return [_attributed(each) if places[each.finding.rule, each.finding.at.region] > 1 else each for _, each in kept]


def _attributed(shared: Candidate) -> Candidate:
    """Findings at one place in a shared helper would otherwise read alike."""
    finding = shared.finding
    return shared._replace(finding=finding._replace(message=f"{finding.message} (in `{finding.controller}`)"))


def _is_open(one: Analysed) -> bool:
    return one.root.framework is Framework.NONE


def _repeats(one: Analysed, new: Candidate, other: Analysed, old: Candidate) -> bool:
    """Whether two roots have seen the same thing, because one is no controller or runs the other."""
    is_same_place = new.finding.at.region == old.finding.at.region
    if one is other or new.finding.rule != old.finding.rule or not (is_same_place or new.fault == old.fault):
        return False
    pairs = ((one, other), (other, one))
    callers = [outer.root.function for outer, inner in pairs if inner.root.function.key in outer.reached]
    if is_same_place:
        return bool(callers) or _is_open(one) or _is_open(other)
    return any(map(is_wrapper, callers))


def _one_per_fault(candidates: list[Candidate], rules: Sequence[Rule]) -> list[Candidate]:
    """Several paths or rules may see one fault. A default finding wins over a strict one."""
    yields_to = {rule.name: rule.yields_to for rule in rules}
    ordered = sorted(
        candidates,
        key=lambda it: (it.finding.tier != "default", it.finding.at.region, len(it.finding.trace), it.finding.trace),
    )
    tiers: dict[tuple[str, object], str] = {}
    for one in ordered:
        tiers.setdefault((one.finding.rule, one.fault), one.finding.tier)
    kept: list[Candidate] = []
    seen: dict[tuple[str, object], int] = {}
    for one in ordered:
        rule, tier = one.finding.rule, one.finding.tier
        if any(tiers.get((other, one.fault)) in ("default", tier) for other in yields_to[rule]):
            continue
        keys = (rule, one.fault), (rule, one.finding.at.region)
        first = next((seen[key] for key in keys if key in seen), len(kept))
        if first == len(kept):
            kept.append(one)
        else:
            kept[first] = kept[first]._replace(depends=kept[first].depends or one.depends)
        seen.update(dict.fromkeys(keys, first))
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


def _shorten(trace: list[Step], at: Step) -> tuple[Step, ...]:
    """Keeps both ends of the story."""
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
