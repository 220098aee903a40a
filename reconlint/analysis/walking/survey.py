"""What a walk with no failure supposed and nothing watched has seen. Other walks start from it, and skip by it."""

from __future__ import annotations

from reconlint.analysis.facts import Fact, State
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.scenario import Exit


class Survey:
    def __init__(self) -> None:
        self.results: dict[Site, dict[tuple[tuple[Fact | None, ...], Fact | None], None]] = {}
        self.callers: dict[Frame, dict[Site, None]] = {}
        self.exits: list[Exit] = []
        self.requeues: list[Exit] = []  # the returns whose result asks for another pass
        self.tested_deletion = False
        self._states: dict[Site, State] = {}
        self._whole: set[Frame] = set()

    def reaches(self, site: Site) -> bool:
        return site in self._states or site.frame in self._whole

    def before(self, site: Site) -> State:
        """What holds on all ways to a site that is reached."""
        if site.frame not in self._whole:
            return self._states[site]
        state, shape = State(), site.frame.shape
        state.defers = tuple(at for at in shape.defers if at == site.index or shape.dominates(at, site.index))
        return state

    def note(self, site: Site, state: State) -> None:
        if site in self._states:
            self._states[site].absorb(state)
        else:
            self._states[site] = state.copy()

    def take_whole(self, site: Site) -> None:
        """Where nothing in a helper depends on the situation, all of it is reached and it need not be walked."""
        for frame in site.targets or ():
            self.callers.setdefault(frame, {})[site] = None
            if frame not in self._whole:
                self._whole.add(frame)
                for inner in frame.active:
                    if inner.entered:
                        self.take_whole(inner)
