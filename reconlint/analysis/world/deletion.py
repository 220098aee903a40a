"""The deletion path: what a controller runs only because the object is being deleted."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.interpreter import trail
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.trail import Did, Stack, Step
from reconlint.analysis.world.outcomes import Outcome, Trial
from reconlint.analysis.world.simulator import Seed, Simulator
from reconlint.frameworks.intent import ALSO_IN_PROCESS, REMOTE_RECEIVERS
from reconlint.frameworks.subresources import JOB_FAILED
from reconlint.frameworks.words import CLEANS, verb, words
from reconlint.ir.declarations import Function
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Attr


class Cleanup(NamedTuple):
    """A call on the deletion path that fails."""

    trial: Trial
    way: Stack  # the calls that lead to it, from the first that only deletion runs. Its own site is last
    step: Site  # the one among them that stands beside the finalizer's removal

    @property
    def fault(self) -> Site:
        """What tells one external call from another, where all go through one helper such as `doRequest`."""
        fault = self.trial.call.site
        for site in reversed(self.trial.call.callers) if self.trial.event.external else ():
            if verb(site.name) == "call":
                fault = site
            elif verb(site.name):
                break
        return fault


class DeletionPath:
    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator
        self.binder = simulator.binder
        self._live: set[tuple[Frame, int]] | None = None

    @property
    def is_awaited(self) -> bool:
        """Whether a finalizer holds the object while this path runs."""
        sites = (site for frame in self.simulator.frames for site in frame.sites.values())
        return bool(self.simulator.finalizers.all) or any(
            site.meaning.effect is Effect.TESTS_FINALIZER for site in sites
        )

    def way(self, step: Step) -> Stack:
        """The part of its stack that only deletion runs. Empty if a live object's reconcile takes the same step."""
        if self._live is None:
            outcomes = () if self._only_finalizes() else self.simulator.outcomes(Seed.LIVE)
            nodes = trail.nodes_in(one.state.trail for one in outcomes if _is_ordinary(one))
            self._live = {(node.frame, node.at) for node in nodes}
        stack = step.stack
        depths = (depth for depth, site in enumerate(stack) if (site.frame, site.index) not in self._live)
        return stack[next(depths, len(stack)) :]

    def failures(self, cause: Cause, kinds: int, calls: Callable[[Step], object]) -> Iterator[Cleanup]:
        """A trial of each of these calls on the deletion path, once for each step and each direct caller."""
        seen: set[tuple[Site, Stack]] = set()

        def is_new(call: Step) -> bool:
            way = self.way(call) if calls(call) else ()
            place = (self._step(way), way[-2:]) if way else None
            is_wanted = place is not None and place not in seen
            seen.update([place] if place else ())
            return is_wanted

        for trial in self.simulator.trials([Seed.DELETING], cause, kinds, is_new):
            way = self.way(trial.call)
            yield Cleanup(trial, way, self._step(way))

    def needs(self, trial: Trial) -> bool:
        """Whether a read is on the deletion path, or only fetches what its own function then deletes."""
        if trial.scenario.world.deleting and self.way(trial.call):
            return True
        read = trial.event
        later = (site for site in read.site.frame.active if site.index > read.site.index)
        following = next((event for site in later for event in site.events if event.kind & Kind.FALLIBLE), None)
        return bool(following and following.kind == Kind.DELETE and following.object is read.object)

    def is_cleanup(self, step: Step) -> bool:
        """Whether a call deletes something other than the reconciled object. What a getter tidies up does not count."""
        event = step.event
        if (
            not event
            or event.kind != Kind.DELETE
            or (not event.external and self.binder.ownership.is_own(event.object))
        ):
            return False
        if self.simulator.driver.addresses_own_kind(event.site):
            return False
        return not any(verb(site.name) == "read" and CLEANS.isdisjoint(site.words) for site in self.way(step)[:-1])

    def is_destructive(self, step: Step) -> bool:
        """Whether a call deletes something outside the cluster."""
        event, calls = step.event, self.binder.calls
        if not (event and event.external and self.is_cleanup(step)):
            return False
        site = event.site
        if event.meaning.guessed and len(site.words) == 1 and site.words[0] in ALSO_IN_PROCESS:
            is_remote = calls.lineage(site.receiver) & REMOTE_RECEIVERS
            return bool(is_remote) or any(map(calls.is_context, self.binder.values.arguments(site)))
        return True

    def failed_jobs(self) -> Iterator[tuple[Outcome, Step]]:
        """Where deletion finds that a Job has failed, and then ends with the finalizer kept and status untouched."""
        for outcome in self.simulator.outcomes(Seed.DELETING):
            waits = not outcome.fault and not outcome.stopped and not outcome.drops_finalizer
            for test in filter(_finds_job_failed, outcome.find(Did.CHOICE) if waits else ()):
                after = outcome.after(test)
                if self.way(test) and not any(step.kind & (Kind.STATUS_CHANGE | Kind.WARNING) for step in after):
                    yield outcome, test

    def may_clean_up(self, step: Step) -> bool:
        return self.is_cleanup(step) or self.is_release(step)

    def is_release(self, step: Step) -> bool:
        """Whether a request is all that a function does which is named for cleaning up, or deletion does at all."""
        event = step.event
        if not event or not event.kind & (Kind.WRITE | Kind.REMOTE) or self.binder.ownership.is_own(event.object):
            return False
        named = (site for site in self.way(step) if verb(site.name) == "delete")
        return any(not site.holds & (Kind.DELETE | Kind.FINALIZER) for site in named)

    def _only_finalizes(self) -> bool:
        simulator = self.simulator
        simulator.scenarios(Seed.DELETING)
        return simulator.driver.may_only_finalize and not simulator.model.tests_deletion

    def _is_client(self, method: Function) -> bool:
        """A client's method only sends a request. Reporting a failure is its caller's affair."""
        return method.receiver is not None and "client" in words(method.receiver.name)

    def _step(self, way: Stack) -> Site:
        return way[max([depth + 1 for depth, site in enumerate(way[:-1]) if self._holds_steps(site)], default=0)]

    def _holds_steps(self, site: Site) -> bool:
        """Whether the steps lie inside a call: it removes the finalizer too, or goes to an implementation."""
        if site.holds & Kind.REMOVAL:
            return True
        values, ownership = self.binder.values, self.binder.ownership
        if not any(map(ownership.carries, values.operands(site))):
            return False
        methods = {callee.function for callee, _ in site.callees if callee.function}
        if any(map(self._is_client, methods)):
            return False
        is_handed_in = not site.callback and any(method.name != site.name for method in methods)
        return len(methods) > 1 or is_handed_in or bool(methods and (site.signature or _is_on_field(site)))


def _is_ordinary(outcome: Outcome) -> bool:
    """A live object that is abandoned may be cleaned up as if it were deleted."""
    return not outcome.fault and not outcome.drops_finalizer


def _is_on_field(site: Site) -> bool:
    """As an adapter around the reconciled object is called."""
    callee = site.call.callee
    return isinstance(callee, Attr) and isinstance(callee.base, Attr) and bool(site.receiver and site.receiver.exact)


def _finds_job_failed(choice: Step) -> bool:
    return bool(choice.fact and choice.fact.const and JOB_FAILED.search(choice.place.code))
