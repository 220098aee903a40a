"""Finds the branches by which a deleting object leaves the way to its finalizer's removal."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple

from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.queries.call_trees import is_tail_call
from reconlint.analysis.queries.deletion.cleanup import removes_own_finalizer
from reconlint.analysis.queries.deletion.reactions import calls_within
from reconlint.analysis.queries.finalizers.reasons import Question, Reason
from reconlint.analysis.queries.finalizers.release import Release, comes_back, ends_for_good
from reconlint.analysis.queries.guards import guards
from reconlint.analysis.queries.layout import flows, leads_to
from reconlint.analysis.scenario import DELETING, DROP, FINALIZING, Ending, Moment, Situation, Watch
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.intent import says_retry
from reconlint.ir.events import Kind
from reconlint.ir.instructions import Branch


class Detour(NamedTuple):
    branch: Site
    reason: Reason
    ending: Ending
    deletion_only: bool  # the branch is on the deletion path, not ahead of it
    is_final: bool  # the pass ends in success, and no way on from the branch asks for another


def detours(release: Release, wanted: Callable[[Reason], bool]) -> Iterator[Detour]:
    controller = release.controller
    reasons = {fork: reason for fork, reason in _reasons(release).items() if wanted(reason)}
    if not reasons:
        return

    def leave(mark: Hashable, moment: Moment) -> Hashable:
        if moment.kind == Kind.BRANCH:
            fork = moment.event.site, not moment.failed
            return mark or (fork if fork in reasons else None)
        return DROP

    watch = Watch(Kind.BRANCH | Kind.REMOVAL, leave, release.removals.__contains__)
    endings = [it for it in controller.follow(FINALIZING, watch) if it.mark]
    shared = _run_when_live(controller) if endings else set()
    repeated = {it.mark for it in endings if comes_back(it)}
    for ending in endings:
        site = ending.mark[0]
        only = site not in shared or release.is_named_for_deletion(site.frame)
        if not _acts_on_the_way(controller, site, ending.mark[1]):
            yield Detour(
                site, reasons[ending.mark], ending, only, ends_for_good(ending) and ending.mark not in repeated
            )


@lru_cache(maxsize=1)
def _reasons(release: Release) -> dict[tuple[Site, bool], Reason]:
    forks = (it for frame in release.ways for it in _forks(release, frame))
    return {it: reason for it in forks if (reason := Question(release.controller, *it).reason())}


def _forks(release: Release, frame: Frame) -> Iterator[tuple[Site, bool]]:
    """Each branch with a removal ahead on one side only, and the truth that takes the other side."""
    for at, branch in enumerate(frame.code):
        if isinstance(branch, Branch) and release.is_ahead(frame, at):
            for side, label in ((True, branch.yes), (False, branch.no)):
                if not release.is_ahead(frame, label.index):
                    yield release.controller.binder.calls.site(frame, at), side


def _run_when_live(controller: Controller) -> set[Site]:
    seen: set[Site] = set()

    def note(mark: None, moment: Moment) -> None:
        seen.add(moment.event.site)

    watch = Watch(Kind.BRANCH | Kind.REMOVAL, note, lambda event: removes_own_finalizer(controller, event))
    controller.follow(Situation(deleting=False, has_finalizer=True), watch)
    return seen


def _acts_on_the_way(controller: Controller, site: Site, side: bool) -> bool:
    """Whether the side that leaves starts something that can change the next pass's answer."""
    frame = site.frame
    branch = frame.code[site.index]
    assert isinstance(branch, Branch)
    start = (branch.yes if side else branch.no).index
    calls = controller.binder.calls
    later = [it for it in calls.made_by(frame) if flows(frame, start, it.index)]
    tails = [it for call in later if call.is_readable and is_tail_call(call) for it in controller.binder.targets(call)]
    later += [it for tail in tails for it in calls.made_by(tail)]
    if any(says_retry(it.name) and not it.call.results for call in later for it in calls_within(controller, call)):
        return True  # it puts its key back into a queue
    steps = [it for it in frame.active if flows(frame, start, it.index) and controller.reaches(it, DELETING)]
    if any(it.holds & (Kind.CREATE | Kind.DELETE) for it in steps):
        return True
    if any(it.holds & Kind.STATUS_CHANGE for it in steps) and _lies_behind_status(controller, site):
        return True
    tested = Question(controller, site, side).field
    fills = (it for it in controller.events(Kind.STATUS_CHANGE) if tested and it.detail and it.detail.field == tested)
    return any(leads_to(step, it.site) for it in fills for step in steps)


def _lies_behind_status(controller: Controller, site: Site) -> bool:
    """Whether a phase or a condition decides if a pass comes here, so that a new status may send the next one past."""
    tests = (controller.binder.calls.site(it.frame, it.at) for it in guards(*site.stack) if not it.is_success)
    return any(Question(controller, it, True).reads_progress() for it in tests)
