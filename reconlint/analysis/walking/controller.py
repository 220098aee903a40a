"""A controller as rules see it: its events, and the walks that they can ask for."""

from __future__ import annotations

from reconlint.analysis import controller
from reconlint.analysis.binding.binder import OutOfSteps
from reconlint.analysis.facts import State
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.program import Program
from reconlint.analysis.roots import Root
from reconlint.analysis.scenario import DELETING, LIVE, Ending, Exit, Failure, Situation, Watch
from reconlint.analysis.walking.supposition import Supposition
from reconlint.analysis.walking.survey import Survey
from reconlint.analysis.walking.walker import Walk
from reconlint.frameworks.words import verb
from reconlint.ir.events import Kind
from reconlint.lazy import cached_property

_NOTHING = Watch()


class Controller(controller.Controller):
    def __init__(self, program: Program, root: Root, strict: bool) -> None:
        self._chosen_events: dict[tuple[int, Situation | None], list[Event]] = {}
        super().__init__(program, root, strict)
        self.framework = root.framework
        self.values = self.binder.values
        self.python = self.values.python
        self.frame = self.driver.entries[0]
        self._surveys: dict[Situation, Survey] = {}
        self._too_long: dict[Situation, OutOfSteps] = {}
        self._suppositions: dict[tuple[Situation, Watch, Failure, bool], Supposition] = {}

    @property
    def first_read(self) -> Event | None:
        """The read that fetches the own object by its key."""
        return self.binder.ownership.first_read

    def events(self, kinds: int, situation: Situation | None = None) -> list[Event]:
        """Its events of these kinds; with a situation, only those that can happen in it."""
        if (kinds, situation) not in self._chosen_events:
            found = [event for event in self._events if event.kind & kinds]
            found = [event for event in found if self.reaches(event.site, situation)] if situation else found
            self._chosen_events[kinds, situation] = found
        return self._chosen_events[kinds, situation].copy()

    def reaches(self, site: Site, situation: Situation) -> bool:
        return self.survey(situation).reaches(site)

    def situation_of(self, site: Site) -> Situation | None:
        """One in which the site is reached."""
        return next((it for it in (LIVE, DELETING) if self.reaches(site, it)), None)

    def on_deletion_path(self, site: Site) -> bool:
        """Whether it runs only once the own object is being deleted."""
        if not self.reaches(site, DELETING):
            return False
        if self.survey(DELETING).tested_deletion or self.root.deleting is not None:
            return not self.reaches(site, LIVE)
        return self._only_finalizes

    def follow(self, situation: Situation, watch: Watch = _NOTHING) -> list[Ending]:
        """Walks the whole root. Each watched call that can fail is tried both ways."""
        if not self._allows(situation):
            return []
        survey = self.survey(situation._replace(has_finalizer=None))
        if watch is _NOTHING and situation.has_finalizer is None:
            return [Ending(end, self.python, (), end.state.trail) for end in survey.exits]
        walk = Walk(self.binder, situation, watch, survey)
        return [
            Ending(end, self.python, (walk.touched,), end.state.trail)
            for end in walk.enter(self.frame, State(watch.start))
        ]

    def suppose(
        self, event: Event, failure: Failure, watch: Watch = _NOTHING, situation: Situation | None = None
    ) -> list[Ending]:
        """Walks on from a call that fails, through each of its callers, to the root's return."""
        situation = situation or self.situation_of(event.site)
        survey = self.survey(situation._replace(has_finalizer=None)) if situation else None
        if not situation or not survey or not survey.reaches(event.site):
            return []
        may_be_sentinel = event.external or event.meaning.guessed
        key = (situation, watch, failure, may_be_sentinel)
        if key not in self._suppositions:
            walk = Walk(self.binder, situation, watch, survey)
            walk.suppose(failure, may_be_sentinel)
            self._suppositions[key] = Supposition(walk)
        return self._suppositions[key].endings(event)

    def suppose_returned(self, end: Exit, situation: Situation) -> list[Ending]:
        """Walks on from one of the survey's returns, supposing that it gives an error."""
        walk = Walk(self.binder, situation, _NOTHING, self.survey(situation))
        walk.suppose(Failure.OTHER, may_be_sentinel=True)
        return Supposition(walk).after_return(end)

    def survey(self, situation: Situation) -> Survey:
        if situation in self._too_long:
            raise self._too_long[situation]
        if situation not in self._surveys:
            survey = self._surveys[situation] = Survey()
            if (
                situation == DELETING
                and not self.survey(LIVE).tested_deletion
                and self._allows(LIVE)
                and self._allows(DELETING)
            ):
                survey = self._surveys[situation] = self.survey(LIVE)
            elif self._allows(situation):
                walk = Walk(self.binder, situation, _NOTHING, survey, surveying=True)
                try:
                    survey.exits = walk.enter(self.frame, State())
                except OutOfSteps as error:  # what it has seen so far must not pass for the whole
                    self._too_long[situation] = error
                    raise
                survey.tested_deletion = walk.tested_deletion
        return self._surveys[situation]

    @cached_property
    def _only_finalizes(self) -> bool:
        """An open root that never asks, but whose name and deeds say that its caller has."""
        changes = {event.kind for event in self.events(Kind.FINALIZER) if self.is_own(event.object)}
        if not self.is_open or Kind.FINALIZER_ADD in changes:
            return False
        name = self.root.function.name
        return "finalize" in name.lower().replace("finalizer", "") or (bool(changes) and verb(name) != "create")

    def _allows(self, situation: Situation) -> bool:
        return self.root.deleting is None or situation.deleting in (None, self.root.deleting)
