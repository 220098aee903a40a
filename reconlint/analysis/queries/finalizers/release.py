"""The ways by which a deleting object gets to its finalizer's removal, and the calls that stand in them."""

from __future__ import annotations

from functools import cached_property, lru_cache

from reconlint.analysis.facts import Retry
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.call_trees import events_under
from reconlint.analysis.queries.deletion.cleanup import removes_own_finalizer
from reconlint.analysis.queries.layout import flows
from reconlint.analysis.scenario import DELETING, DROP, FINALIZING, Ending, Failure, Moment, Stop, Until, Watch
from reconlint.analysis.values import ELEMENT, same_type
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.words import verb
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Const
from reconlint.ir.instructions import Return


class Release:
    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        own = [
            it for it in controller.events(Kind.REMOVAL) if removes_own_finalizer(controller, it) and not is_in_spec(it)
        ]
        own = [it for it in own if not _resets_copy(controller, it)]
        self.removals = [it for it in own if controller.reaches(it.site, DELETING) and _has_subject(controller)]
        root = controller.root
        optional = root.decorator.keywords.get("optional") if root.decorator else None
        # kopf and knative remove their finalizer when the handler is done.
        self.by_framework = bool(root.deleting) and not (isinstance(optional, Const) and optional.value)
        limits = ("retries", "timeout", "errors")
        self.gives_up = bool(root.decorator and any(it in root.decorator.keywords for it in limits))
        self._watch = Watch(Kind.REMOVAL | Kind.CREATE | Kind.LEAVE, self._step, only=self._moves_on)
        self._short_watch = self._watch._replace(until=Until.SETTLED)

    def __bool__(self) -> bool:
        return bool(self.removals) or self.by_framework

    @cached_property
    def ways(self) -> dict[Frame, list[Site]]:
        """Each removal, and each call that leads to one, by the frame that it is in."""
        callers = self.controller.survey(DELETING).callers
        sites = list(dict.fromkeys(it.site for it in self.removals))
        found: dict[Frame, list[Site]] = {}
        for site in sites:
            found.setdefault(site.frame, []).append(site)
            sites += [it for it in callers.get(site.frame, ()) if it not in sites]
        return found

    def is_ahead(self, frame: Frame, at: int) -> bool:
        """Whether a removal can be reached from this instruction without leaving its frame."""
        return any(flows(frame, at, it.index) for it in self.ways.get(frame, ()))

    def comes_after(self, site: Site) -> bool:
        """Whether the finalizer is removed later in the pass that runs this site."""
        if not self.controller.reaches(site, DELETING):
            return False
        callers = self.controller.survey(DELETING).callers
        sites = [site]
        for one in sites:
            if one.is_call and one.call.mode:
                continue  # deferred, or in a goroutine
            if self.by_framework or self.is_ahead(one.frame, one.index + 1):
                return True
            for caller in callers.get(one.frame, ()):
                steps = () if caller.guessed else caller.targets or ()
                if one.frame in steps and any(it in self.ways for it in steps[steps.index(one.frame) + 1 :]):
                    return True
                sites += [] if caller in sites else [caller]
        return False

    def has_cleanup_after(self, branch: Site) -> bool:
        """Whether its function goes on to delete something, or to work outside the cluster."""
        later = (it for it in branch.frame.active if flows(branch.frame, branch.index, it.index))
        events = (event for it in later for event in events_under(it))
        return any(it.kind == Kind.DELETE or (it.external and not it.kind & (Kind.READ | Kind.LIST)) for it in events)

    def deletion_frames(self) -> list[Frame]:
        """Those that only a deleting object runs, unless the framework would give up on a failure in them."""
        controller = self.controller
        if self.gives_up:
            return []
        if self.by_framework or all(controller.on_deletion_path(it) for it in controller.frame.active):
            return controller.frames
        return [it for it in controller.frames if it.caller and controller.on_deletion_path(it.caller)]

    def always_precedes(self, site: Site) -> bool:
        """Whether each pass of the deletion path runs this instruction before the finalizer goes."""
        for one in site.stack:
            shape = one.frame.shape
            ways = [it.index for it in self.ways.get(one.frame, ())]
            if ways and one.index not in ways and not all(shape.dominates(one.index, it) for it in ways):
                return False
        outer = site.frame.caller
        if self.by_framework:
            return True
        return self.is_ahead(site.frame, site.index) or bool(outer and self.comes_after(outer))

    def blocked_by_absence(self, call: Event) -> Ending | None:
        """How the pass ends if NotFound from this call leaves no way to the removal."""
        caused = (it for it in self.dead_ends(call) if it.mark or it.returns_failure)
        return min(caused, key=lambda it: (it.guessed, len(it.witness)), default=None)

    def dead_ends(self, call: Event) -> list[Ending]:
        """All the ways in which NotFound from this call ends the pass; none if one leads to the removal."""
        if self.gives_up:
            return []
        # Most cleanup passes over NotFound, and a short walk shows that.
        endings = self.controller.suppose(call, Failure.NOT_FOUND, self._short_watch, FINALIZING)
        if any(it.stopped or (it.settled and not it.mark) for it in endings):
            return []
        if any(it.settled for it in endings):
            endings = self.controller.suppose(call, Failure.NOT_FOUND, self._watch, FINALIZING)
        if any(it.stopped or (self.by_framework and (not it.fails or it.is_terminal)) for it in endings):
            return []
        return endings

    def can_follow(self, read: Event) -> bool:
        """Whether one pass can make the read and then remove the finalizer. A flag may choose between the two."""

        def step(has_read: bool, moment: Moment) -> bool | Stop:
            if moment.event is read:
                return True
            return Stop() if has_read else False

        watch = Watch(Kind.READ | Kind.REMOVAL, step, {read, *self.removals}.__contains__, False)
        return self.by_framework or any(it.stopped for it in self.controller.follow(DELETING, watch))

    def cleanup_calls(self) -> list[Event]:
        """The first call on the deletion path that would find each thing to be deleted already gone."""
        reads = self.controller.events(Kind.READ | Kind.LIST, DELETING) if self.deletes else []
        reads = [it for it in reads if not self.controller.is_own(it.object) and self.is_deletion_only(it.site)]
        calls = [it for it in reads if it.kind == Kind.READ and any(self.is_same_thing(it, to) for to in self.deletes)]
        calls += [
            delete
            for delete in self.deletes
            if not any(it.site.frame is delete.site.frame and it.site.index < delete.site.index for it in reads)
        ]
        return [
            it
            for it in calls
            if not (it.meaning.absorbs or self.controller.is_own(it.object))
            and self.is_deletion_only(it.site)
            and self.comes_after(it.site)
        ]

    def is_cleanup_target(self, read: Event) -> bool:
        """Whether the deletion path reads this only to delete it."""
        return read.external or any(self.is_same_thing(read, it) for it in self.deletes)

    @cached_property
    def deletes(self) -> list[Event]:
        return self.controller.events(Kind.DELETE, DELETING)

    def is_same_thing(self, read: Event, delete: Event) -> bool:
        if read.object and delete.object and read.object.original is delete.object.root.original:
            return True
        if read.external != delete.external or not self._is_beside(read.site, delete.site):
            return False
        type_of = self.controller.values.type_of
        if read.object and delete.object and type_of(read.object) and type_of(delete.object):
            return same_type(type_of(read.object), type_of(delete.object))
        return read.site.words[1:] == delete.site.words[1:]

    def _is_beside(self, read: Site, delete: Site) -> bool:
        """In one function, or on the deletion path with the delete in a helper of the function that reads."""
        if read.frame is delete.frame:
            return True
        return any(it.frame is read.frame for it in delete.stack) and self.is_deletion_only(read)

    def is_deletion_only(self, site: Site) -> bool:
        """Where a runner hides its deletion test, a step that removes the finalizer is known by its name."""
        if self.controller.on_deletion_path(site):
            return True
        return any(self.is_named_for_deletion(it.frame) for it in site.stack)

    def is_named_for_deletion(self, frame: Frame) -> bool:
        name = frame.function.name
        says_so = verb(name) == "delete" or "delete" in name.lower()
        return says_so and frame in self.ways and not frame.holds & Kind.FINALIZER_ADD

    def _moves_on(self, event: Event) -> bool:
        return event.kind == Kind.CREATE or removes_own_finalizer(self.controller, event)

    def _step(self, mark: bool | None, moment: Moment) -> Stop | bool | None:
        """The mark says that the failure is why the pass left the way to the removal."""
        if moment.kind == Kind.LEAVE:
            frame = moment.event.site.frame
            return mark or (moment.follows and (frame in self.ways or not frame.caller)) or None
        if moment.kind != Kind.CREATE:
            return Stop()
        return (DROP if moment.failed else Stop()) if moment.follows else mark  # the next pass will find it


@lru_cache(maxsize=1)
def release_of(controller: Controller) -> Release:
    """The rules take turns at one controller, and share what is found."""
    return Release(controller)


def _has_subject(controller: Controller) -> bool:
    """An open root that is not given its object, does not read it and never tests for deletion is a mere tool."""
    own = controller.binder.ownership.own
    if not controller.is_open or not own or controller.root.deleting or controller.survey(DELETING).tested_deletion:
        return True
    is_given = not own.origin and own.field != ELEMENT
    return is_given or any(it.object is own for it in controller.events(Kind.READ))


def _resets_copy(controller: Controller, change: Event) -> bool:
    """Whether code that never tests for deletion clears the list of a copy, as for creating it elsewhere."""
    is_reset = change.kind == Kind.FINALIZERS_REPLACED and change.object is not None and bool(change.object.source)
    return is_reset and not (controller.root.deleting or controller.survey(DELETING).tested_deletion)


def is_in_spec(change: Event) -> bool:
    """A Namespace has a second list of finalizers, in its spec. That one is not the shared list."""
    return bool(change.object and change.object.field in ("Spec", "spec"))


def ends_for_good(ending: Ending) -> bool:
    """Success with no requeue. A deferred save may yet fail, but sooner or later it will not."""
    if ending.fails or ending.retry is not Retry.NONE:
        return False
    returns = (it.site.frame.code[it.site.index] for it in ending.leaves if it.site.frame.function.results)
    last = [it.values[-1] for it in returns if isinstance(it, Return) and it.values]
    return ending.succeeds or (bool(last) and isinstance(last[0], Const) and last[0].value is None)


def comes_back(ending: Ending) -> bool:
    """Whether it asks for another pass, and not because something has failed."""
    return not ending.fails and ending.retry not in (Retry.NONE, None)


def finalizer_name(controller: Controller, change: Event) -> str | None:
    """The name that is added or removed, where it is a constant."""
    pending, text = [change.detail], ""
    while pending:
        value = pending.pop()
        if value and value.text is not None:
            text += value.text
        elif value and value.op and value.op.op == "+" and value.frame:
            pending += [controller.values.of(value.frame, arg, value.at) for arg in reversed(value.op.args)]
        else:
            return None
    return text


def is_same_kind(controller: Controller, one: Event, other: Event) -> bool:
    if controller.is_own(one.object) and controller.is_own(other.object):
        return True
    type_of = controller.values.type_of
    return bool(one.object and other.object and same_type(type_of(one.object), type_of(other.object)))
