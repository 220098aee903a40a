"""Decides which helpers a walk enters."""

from __future__ import annotations

from typing import TYPE_CHECKING

from reconlint.analysis.binding.error_variables import is_error_type
from reconlint.analysis.facts import Fact, Flag, Link, State, mention
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.frameworks.words import LOG_LEVELS
from reconlint.ir.events import Effect, Kind
from reconlint.ir.instructions import Branch, Raise, Return

if TYPE_CHECKING:
    from reconlint.analysis.walking.walker import Walk

_SMALL_FUNCTION = 22  # calls and blocks; worth entering just to see what it does with a known argument
_BY_BODY = (Effect.UNKNOWN, Effect.RETRIES, Effect.POLLS, Effect.MUTATES)
_REPORTS = Kind.STATUS_CHANGE | Kind.STATUS_WRITE | Kind.WARNING


class Relevance:
    """`given` is always what is known about a call's receiver and arguments."""

    def __init__(self, walk: Walk) -> None:
        self.walk = walk
        self.binder = walk.binder
        self._watched: dict[Frame, bool] = {}
        self._skimmed: dict[Site, list[Event]] = {}

    def enters(self, site: Site, given: list[Fact], state: State) -> bool:
        walk = self.walk
        if site.meaning.effect not in _BY_BODY or (walk.watch.kinds & Kind.USE and _only_logs(site, given)):
            return False
        if site.entered:
            if walk.surveying and not self._depends_on_caller(site, given, state):
                walk.survey.take_whole(site)
                return False
            if walk.surveying or (state.shared and site.shares) or any(map(self._is_watched, site.targets or ())):
                return bool(site.targets)
        elif site.events:
            return False  # its name has spoken for it
        return not site.callback and self._is_given_something(site, given, state) and bool(self.binder.targets(site))

    def is_aside(self, site: Site, given: list[Fact], state: State) -> bool:
        """Whether a helper can know nothing of the failure. One level of those is walked, and the rest skimmed."""
        if not site.entered or site.holds & Kind.FINALIZER or site.call.mode or site.shares:
            return False
        if any(it.link in Link.ERRORS or (it.link and it.const is None) for it in given):
            return False
        return not (site.holds & _REPORTS and mention(given)) and not self._takes_tracked(site, state)

    def skim(self, site: Site) -> list[Event]:
        """The first watched event of each sort in a site's helpers, all of which are taken to happen."""
        if site not in self._skimmed:
            found: dict[tuple[int, bool, bool], Event] = {}
            for inner in (
                it for frame in site.targets or () for it in frame.active if it.holds & self.walk.watch.kinds
            ):
                for event in (*(self.skim(inner) if inner.entered else ()), *filter(self.is_watched, inner.events)):
                    found.setdefault((event.kind, event.external, self.binder.ownership.is_own(event.object)), event)
            self._skimmed[site] = list(found.values())
        return self._skimmed[site]

    def is_watched(self, event: Event) -> bool:
        return bool(event.kind & self.walk.watch.kinds) and self.walk.watch.only(event)

    def _is_watched(self, frame: Frame) -> bool:
        if frame not in self._watched:
            kinds = self.walk.watch.kinds
            ends_assumption = self.walk.situation.has_finalizer is not None and bool(frame.holds & Kind.FINALIZER)
            self._watched[frame] = ends_assumption or any(
                any(map(self.is_watched, site.events))
                or (site.entered and any(map(self._is_watched, site.targets or ())))
                for site in frame.active
                if site.holds & kinds
            )
        return self._watched[frame]

    def _is_given_something(self, site: Site, given: list[Fact], state: State) -> bool:
        """Whether it is handed something whose fate, or whose effect on the result, the walk must know."""
        results = site.call.results
        passes_through = bool(results) and any(it.origin or it.const is None for it in given)
        if not state.flags & Flag.FAILED:
            return passes_through and self._is_small(site)
        linked = [it for it in given if it.link]
        if any(it.link in Link.CARRIED or (it.const is None and self.walk.watch.kinds & Kind.USE) for it in linked):
            return True
        makes_error = len(results) == 1 and not site.holds and is_error_type(self.binder.calls.result_type(site, 0))
        if (passes_through or linked or makes_error or (state.arms and results)) and self._is_small(site):
            return True
        if self.walk.judge.python and state.arms and self._is_small(site) and _only_raises(site):
            return True
        return self._takes_tracked(site, state)

    def _is_small(self, site: Site) -> bool:
        function = site.callees[0][0].function
        return function is not None and len(site.callees) == 1 and self.binder.program.size(function) < _SMALL_FUNCTION

    def _depends_on_caller(self, site: Site, given: list[Fact], state: State) -> bool:
        targets = site.targets or ()
        if any(frame.decides for frame in targets):
            return True
        if self.walk.judge.python:  # a small helper may exist only to raise, or to give a constant
            return any(frame.touches_objects for frame in targets) or (not site.holds and self._is_small(site))
        if site.call.mode == "defer" or (state.shared and site.shares):
            return True
        return any(isinstance(it.const, bool) for it in given)

    def _takes_tracked(self, site: Site, state: State) -> bool:
        """Whether it is handed a struct in whose field the failure is kept, or the buffer that it left empty."""
        if not (state.shared or self.walk.empty):
            return False
        holders = {key[0].root for key, it in state.shared.items() if type(key) is tuple and it.link}
        if self.walk.empty and self.walk.watch.kinds & Kind.USE:
            holders.add(self.walk.empty)
        return bool(holders) and any(it.main.root in holders for it in self.binder.values.operands(site))


def _only_raises(site: Site) -> bool:
    """`fail("...")`, which raises before it decides or returns anything."""
    bodies = (it.function.body for it, _ in site.callees if it.function)
    return isinstance(next((it for body in bodies for it in body if type(it) in (Branch, Return, Raise)), None), Raise)


def _only_logs(site: Site, given: list[Fact]) -> bool:
    """Whether it is the project's own `log.Error(...)`, and is given no nil that it could dereference."""
    is_log = not site.call.results and site.name.lower() in LOG_LEVELS
    return is_log and not any(it.link and it.const is None for it in given)
