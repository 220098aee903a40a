"""Decides how far a change to status is followed.

Once a pass has gone on to other requests, an unsaved change is only progress, which a later pass saves. So it is
followed further only where something shows that it is at stake.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import cache, lru_cache

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.arms import can_skip
from reconlint.analysis.queries.layout import flows, is_deferred
from reconlint.analysis.queries.saving import stakes
from reconlint.analysis.queries.saving.owed import Owed
from reconlint.analysis.values import Value
from reconlint.analysis.walking.survey import Survey
from reconlint.ir.events import Kind

NEAR = 2  # requests in one function


class Horizon:
    """`since` is always the change, or a call that led to it."""

    def __init__(self, owed: Owed, survey: Survey, deleting: bool) -> None:
        self.controller = owed.controller
        self.owed = owed
        self.survey = survey
        self.deleting = deleting
        self.requests = cache(_requests_between)
        self.is_open = cache(self._is_open)
        self.has_hazard_near = cache(self._has_hazard_near)
        self._hazards = cache(self._calls_of_hazards)
        self._is_doomed = cache(self._meets_lasting_hazard)

    def _is_open(self, change: Event, at: Site, since: Site) -> bool:
        """Whether a loss would last, however much the pass did first."""
        if change.kind != Kind.STATUS_CHANGE or not self.controller.frame.holds & (Kind.STATUS_WRITE | Kind.ESCAPE):
            return True
        if self.deleting and stakes.tells_of_failure(change, at):
            return True
        is_new_id = self.owed.hazards(change.object) and stakes.follows_create(change.site)
        return bool(is_new_id) or self._is_doomed(change.object, since)

    def _has_hazard_near(self, buffer: Value, since: Site) -> bool:
        frame = since.frame
        ahead = (it for it in self._hazards(buffer).get(frame, ()) if flows(frame, since.index + 1, it.index))
        return any(self.requests(frame, since.index, it.index) <= NEAR for it in ahead)

    def _meets_lasting_hazard(self, buffer: Value, since: Site) -> bool:
        """Whether each pass from here has its buffer replaced."""
        frame = since.frame
        for site, is_sure in self._hazards(buffer).get(frame, {}).items():
            if is_sure and flows(frame, since.index + 1, site.index) and not can_skip(site, since.index):
                return True
        return frame.caller is not None and self._is_doomed(buffer, frame.caller)

    def _calls_of_hazards(self, buffer: Value) -> dict[Frame, dict[Site, bool]]:
        """The sites that lead to a hazard, and whether they are sure to replace the buffer."""
        found: dict[Frame, dict[Site, bool]] = defaultdict(dict)
        pending = [(it.site, it.kind != self.owed.saving) for it in self.owed.hazards(buffer)]
        for site, is_sure in pending:
            if found[site.frame].get(site) not in (True, is_sure):
                found[site.frame][site] = is_sure
                is_sure_above = is_sure and not can_skip(site, 0)
                pending += [(it, is_sure_above) for it in self.survey.callers.get(site.frame, ())]
        return found


def _requests_between(frame: Frame, start: int, end: int) -> int:
    """How many calls that can fail lie on every way from one instruction to a later one."""
    every = _requests(frame)
    return sum(frame.shape.dominates(at, end) for at in every[bisect_right(every, start) : bisect_left(every, end)])


@lru_cache(maxsize=256)
def _requests(frame: Frame) -> list[int]:
    return [it.index for it in frame.active if it.holds & Kind.FALLIBLE and not is_deferred(it)]
