"""Whether the next reconcile makes a request again, with a fresh value."""

from __future__ import annotations

from reconlint.analysis.frames import Site
from reconlint.analysis.interpreter.errors import ORDER
from reconlint.analysis.interpreter.trail import Step
from reconlint.analysis.values import NAME
from reconlint.analysis.world import guards, resources
from reconlint.analysis.world.fresh_values import Source
from reconlint.analysis.world.outcomes import Outcome
from reconlint.analysis.world.simulator import Simulator
from reconlint.frameworks.randomness import READS_CLOCK
from reconlint.frameworks.things import nouns
from reconlint.frameworks.words import IN_PROCESS, verb, words
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Global, Op
from reconlint.ir.instructions import Branch, Call, Instruction


class Repetition:
    def __init__(self, simulator: Simulator, outcomes: list[Outcome], request: Step, source: Source) -> None:
        self.binder = simulator.binder
        self.request = request
        self.source = source
        # Where a controller records nothing, only what it keeps in memory can make the next reconcile differ.
        records = self.binder.values.python or simulator.events(Kind.ANY_WRITE | Kind.STATUS_CHANGE)
        self._deciding = [one for one in guards.Guards(outcomes).of(request) if not guards.is_up_to_user(one)]
        self.guards = [guard for guard in self._deciding if records or _may_remember(guard)]
        steps = {step.stack: step for outcome in outcomes for step in outcome.events(Kind.FALLIBLE)}.values()
        self.earlier = [step for step in steps if step.order() < request.order()]
        self.later = [step for step in steps if step.order() > request.order()]
        self._deletes = [event.site for event in simulator.events(Kind.DELETE)]

    @property
    def look_up(self) -> Step | None:
        """An earlier read that may find what the last reconcile made."""
        reads = (step for step in self.earlier if step.kind & (Kind.READ | Kind.LIST))
        return next((read for read in reads if self._may_find(read) and not self._is_given_value(read.site)), None)

    @property
    def is_searched_for(self) -> bool:
        """Whether a project's getter of the same external resource comes first, even if its request is not known."""
        event = self.request.event
        subject = resources.subject(self.binder, self.request) if event and event.external else frozenset()
        earlier = (one for site in self.request.stack for one in site.frame.sites.values() if one.index < site.index)
        return any(
            one.callees and verb(one.name) == "read" and nouns(one.name) == subject and not self._is_given_value(one)
            for one in (earlier if subject else ())
        )

    @property
    def is_counted(self) -> bool:
        """Whether a loop makes some number of them, after a look at how many there are."""
        heads = ((site.frame, site.frame.shape.loop_around(site.index)) for site in self.request.stack)
        starts = (one for frame, head in heads if head is not None for one in frame.code[max(head - 2, 0) : head + 3])
        return bool(self.look_up or self.guards) and any(map(_counts, starts))

    @property
    def is_scheduled(self) -> bool:
        """Work that is due at a time, such as a renewal, is meant to be done again."""
        return any(READS_CLOCK.search(text) for guard in self._deciding for text in guards.wording(self.binder, guard))

    @property
    def is_temporary(self) -> bool:
        """The same reconcile deletes it again, as it does a probe."""
        return any(map(self._is_given_value, self._deletes))

    def _may_find(self, read: Step) -> bool:
        assert read.event
        if self.binder.ownership.is_own(read.event.object):
            return False
        if self.binder.values.python:  # with no types, one read may stand for any object
            return True
        return resources.may_be_same(self.binder, read, self.request)

    def _is_given_value(self, site: Site) -> bool:
        """A look-up by the name that has just been invented finds nothing."""
        values, event = self.binder.values, self.request.event
        given = values.arguments(site)
        given += [part for value in given if value.literal or value.origin for part in values.parts(value)]
        made = {event.object if event else None, *self.source.values}
        return any(value in made or (value.field in NAME and value.root in made) for value in given)


def _counts(instruction: Instruction) -> bool:
    if isinstance(instruction, Branch):
        return isinstance(instruction.test, Op) and instruction.test.op in ORDER
    return isinstance(instruction, Call) and instruction.callee == Global("", "range")


def _may_remember(guard: Step) -> bool:
    """A lone flag may be the `ok` of a look-up in a map."""
    code = guard.place.code.lstrip("!")
    return code.isidentifier() or "[" in code or not IN_PROCESS.isdisjoint(words(code))
