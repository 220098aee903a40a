"""A controller as rules see it: the scenarios that can be played on it, and words for what they show."""

from __future__ import annotations

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.drivers.catalogue import DRIVERS
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Step
from reconlint.analysis.program import Program
from reconlint.analysis.roots import Root
from reconlint.analysis.values import ELEMENT, Value
from reconlint.analysis.world import losses, pairing, resources
from reconlint.analysis.world.deletion import DeletionPath
from reconlint.analysis.world.fields import STATUS
from reconlint.analysis.world.lives import Life
from reconlint.analysis.world.losses import Loss
from reconlint.analysis.world.obstacles import Obstacles
from reconlint.analysis.world.simulator import ANY_SEED, Simulator
from reconlint.frameworks.words import says_trouble
from reconlint.ir.declarations import Function
from reconlint.ir.events import Kind


class Controller(Simulator):
    def __init__(self, program: Program, root: Root, strict: bool) -> None:
        super().__init__(DRIVERS[root.framework](Binder(program), root))
        self.program = program
        self.root = root
        self.strict = strict  # lets a rule skip work that can only give strict findings
        self.is_open = self.driver.is_open
        self.deletion = DeletionPath(self)
        self.obstacles = Obstacles(self.deletion)
        self._peers: list[Controller] | None = None
        self._lives: list[Life] | None = None
        self._lost_status: list[Loss] | None = None

    def kind_of(self, event: Event) -> str:
        return resources.kind_of(self.binder, event)

    def is_same(self, one: Step, other: Step) -> bool:
        """Whether two requests may be about the same resource."""
        return resources.may_be_same(self.binder, one, other)

    def may_make(self, create: Step, read: Step) -> bool:
        """Whether a create may make what a read looks for. One SDK often has other words for the two."""
        is_external = all(step.event and step.event.external for step in (create, read))
        return is_external or self.is_same(create, read)

    def shows_trouble_in_status(self) -> bool:
        """Whether it, or a peer, keeps conditions or records some failure in the object's status."""
        return _shows_trouble(self) or any(map(_shows_trouble, self.peers()))

    def lost_status(self) -> list[Loss]:
        if self._lost_status is None:
            self._lost_status = losses.of_status(self)
        return self._lost_status

    def peers(self) -> list[Controller]:
        """The other entry points that its framework calls for the same object."""
        if self._peers is None:
            self._peers = [Controller(self.program, root, self.strict) for root in self.driver.peers()]
        return self._peers

    def instantiations(self) -> list[Controller]:
        """A Go reconciler that keeps an interface in a field is one controller for each implementation."""
        entry = self.driver.entries[0]
        receiver = entry.arguments.get(entry.function.params[0]) if entry.function.receiver else None
        calls: dict[Value, list[Site]] = {}
        for site in () if self.binder.values.python else (site for frame in self.frames for site in frame.active):
            is_open = site.guessed and len(site.callees) > 1 and site.holds & Kind.FALLIBLE
            if is_open and site.receiver and site.receiver.root is receiver and site.receiver.field != ELEMENT:
                calls.setdefault(site.receiver, []).append(site)
        sites = max(calls.values(), key=len, default=[])
        if len({site.name for site in sites}) < 2:  # a single call cannot mix two of them
            return [self]
        methods = (callee.function for site in sites for callee, _ in site.callees if callee.function)
        types = {method.receiver._replace(pointer=False): None for method in methods if method.receiver}
        whole = [
            of for of in types if all(isinstance(self.binder.symbols.member(of, site.name), Function) for site in sites)
        ]
        return [Controller(self.program, self.root._replace(subclass=of), self.strict) for of in whole] or [self]

    def lives(self) -> list[Life]:
        """One for each resource that it creates and that needs its finalizer. Of peers, the deleting one has them."""
        if self._lives is None:
            self._lives = []
            if self.finalizers.all and self.driver.deleting is not False and self.root.handler in ("", "delete"):
                everyone = [self, *self.peers()] if self.driver.deleting else [self]
                deleters = [one.deletion for one in everyone if one is self or one.driver.deleting]
                found = pairing.lives([one for one in everyone if not one.driver.deleting], deleters)
                self._lives = [life for life in found if self.strict or not life.may_be_shared]
        return self._lives


def _shows_trouble(controller: Controller) -> bool:
    failures = [outcome for outcome in controller.outcomes(*ANY_SEED) if outcome.fault is Cause.FAILED]
    noted = (
        outcome for outcome in failures if outcome.reacted(Reaction.NOTED) and not outcome.reacted(Reaction.DISCARDED)
    )
    if any(outcome.wake or outcome.error or outcome.reacted(Reaction.TOLD) for outcome in noted):
        return True
    changes = controller.events(Kind.STATUS_CHANGE)
    names = [event.site.name for event in changes if event.site.is_call or controller.is_own(event.object)]
    names += [name for path in controller.model.fields.assigned if path[:1] == STATUS for name in path]
    values = controller.binder.values
    wholes = [event.object for event in changes if event.object and event.site.name == "Status"]
    names += [name for whole in wholes if (of := values.class_of(values.child(whole, "Status"))) for name in of.fields]
    is_saved = controller.driver.finalizer or controller.events(Kind.ANY_WRITE | Kind.ESCAPE)
    return bool(is_saved) and any(map(says_trouble, names))
