"""Which created things need the finalizer, and which of them can come to exist before it is saved."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache, cached_property, lru_cache
from itertools import dropwhile, islice
from typing import NamedTuple

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.deletion.deletion_path import with_callers
from reconlint.analysis.queries.finalizers import siblings
from reconlint.analysis.queries.finalizers.likeness import likeness, undoes
from reconlint.analysis.queries.finalizers.owners import is_owned
from reconlint.analysis.queries.finalizers.questions import emptiness
from reconlint.analysis.queries.finalizers.release import is_in_spec, is_same_kind
from reconlint.analysis.queries.guards import Guard, guards
from reconlint.analysis.queries.kinds import kind_of
from reconlint.analysis.queries.layout import Pair, in_order, is_deferred, is_written_before, leads_to
from reconlint.analysis.queries.origins import ancestors, origins
from reconlint.analysis.scenario import DELETING, DROP, LIVE, NEW, Ending, Moment, Stop, Watch
from reconlint.analysis.values import Role, Value, owner, status_owner
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.things import SAVES, UPSERTS, is_attachment, nouns
from reconlint.frameworks.words import LOCAL_THINGS, says_not_found, verb
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Global


class Late(NamedTuple):
    """A thing is created, and only then is the finalizer added."""

    create: Event
    add: Event
    calls: Pair  # both, as the innermost function that they share sees them
    ending: Ending


class Protection:
    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        self.values = controller.values

    def changes(self, kinds: int) -> list[Event]:
        """Changes to the own object's finalizers. One that is queued for later names no object."""
        found = self.controller.events(kinds)
        return [it for it in found if it.object is None or (self.controller.is_own(it.object) and not is_in_spec(it))]

    def saves(self, event: Event) -> bool:
        """Whether it may send the own object's metadata to the server."""
        if event.kind == Kind.ESCAPE:
            return not SAVES.isdisjoint(event.site.words)
        if event.kind != Kind.WRITE:
            return False
        if event.external:
            return any(map(self.controller.is_own, self.values.arguments(event.site)))
        written = owner(event.object).original if event.object else None
        return not written or self.controller.is_own(written) or not (written.role is Role.OTHER or written.literal)

    def is_saved_by_framework(self, change: Event) -> bool:
        return bool(change.object and change.object.original.role is Role.PATCH)

    def minds_deletion(self, add: Event) -> bool:
        """Whether a helper that is known by its table or its name leaves a deleting object alone."""
        texts = (callee.function.text for callee, _ in add.site.callees if callee.function)
        return add.meaning.absorbs or any("deletion" in text.lower() for text in texts)

    @property
    def is_kept_by_framework(self) -> bool:
        """A delete handler makes the framework save a finalizer of its own before any other handler runs."""
        roots = siblings.handlers(self.controller, deleting=True)
        return any(not (root.decorator and root.decorator.keywords.get("optional")) for root in roots)

    def creates(self, before: Collection[Event] | None = None) -> list[Event]:
        """The calls that make something which only the finalizer gets deleted; if given, ahead of one of these."""
        creates = self._live_creates()
        return [it for it in creates if (before is None or _precedes(it, before)) and self._needs_finalizer(it)]

    @cached_property
    def cleanups(self) -> list[tuple[Controller, Event]]:
        """What the deletion path deletes, here or in the framework's delete handler."""
        halves = [self.controller, *siblings.bind(self.controller, siblings.handlers(self.controller, deleting=True))]
        if self.controller.is_open and self.controller.python:
            halves += siblings.bind(self.controller, siblings.methods(self.controller, "inalizer", called=True))
        return [
            (half, event)
            for half in halves
            for event in half.events(Kind.DELETE | Kind.REMOTE, DELETING)
            if _serves_deletion(half, event.site)
        ]

    def is_cleaned_up(self, create: Event) -> bool:
        """Whether the deletion path is seen to delete this very kind of thing, or is not seen at all."""
        if create.external and not self.cleanups:
            return True
        return any(undoes(half, delete, self.controller, create) for half, delete in self.cleanups)

    def is_beside_the_point(self, late: Late) -> bool:
        """Whether each delete that may undo it is as well explained by a create that follows the add."""
        create = late.create
        makers = (*self._live_creates(), *self._upserts())
        others = (it for it in makers if it.external and it.site.call is not create.site.call)
        protected = [it for it in others if in_order(late.add.site, it.site)] if create.external else []
        deletes = [it for half, it in self.cleanups if protected and undoes(half, it, self.controller, create)]
        return bool(deletes) and all(
            any(likeness(it, to) >= likeness(create, to) for it in protected) for to in deletes
        )

    @cached_property
    def late(self) -> list[Late]:
        """One for each place that adds the finalizer too late, with the most telling create before it."""
        adds = set(self.changes(Kind.FINALIZER_ADD))
        is_added_before = cache(self._is_added_before)
        makers = [*self._live_creates(), *self._upserts()] if adds else []
        unprotected = (it for it in makers if not any(map(is_added_before, it.site.stack)))
        creates = [
            it for it in unprotected if (_precedes(it, adds) or self._postpones(it)) and self._needs_finalizer(it)
        ]
        creates = [it for it in creates if not self._is_for_another(it)]

        def step(create: Event | None, moment: Moment) -> Event | Stop | None:
            if moment.kind == Kind.FINALIZER_ADD:
                return Stop(create) if create else DROP
            return create if create or moment.failed else moment.event

        found: dict[Site, Late] = {}
        for group in sorted({self.is_cleaned_up(it) for it in creates}, reverse=True):
            watched = adds | {it for it in creates if self.is_cleaned_up(it) is group}
            for ending in self.controller.follow(
                NEW, Watch(Kind.CREATE | Kind.WRITE | Kind.FINALIZER_ADD, step, watched.__contains__)
            ):
                create, add = ending.mark, ending.stopped
                calls = in_order(create.site, add.site) if add else None
                if create and not add and not ending.fails and (later := self._postpones(create)):
                    add, calls = later
                if add and calls:
                    found.setdefault(calls.first, Late(create, add, calls, ending))
        return list(found.values())

    def _postpones(self, create: Event) -> tuple[Event, Pair] | None:
        """The add that is left to a later pass, because only one that finds the thing there comes to it."""
        if any(verb(it.name) == "delete" for it in create.site.stack):
            return None  # one helper deploys a state, here the empty one
        adds = self.changes(Kind.FINALIZER_ADD)
        found = [(add, calls) for add in adds if (calls := _parted_by_absence(self.controller, create, add))]
        return found[0] if found and len(found) == len(adds) else None

    def _live_creates(self) -> list[Event]:
        return [it for it in self.controller.events(Kind.CREATE, LIVE) if not self.controller.on_deletion_path(it.site)]

    def _upserts(self) -> list[Event]:
        """External writes such as `PutPolicy`, where the deletion path deletes a thing of that very name."""
        controller = self.controller
        writes = (it for it in controller.events(Kind.WRITE, LIVE) if it.external and nouns(it.site.name))
        named = [it for it in writes if it.site.words[0] in UPSERTS and not controller.on_deletion_path(it.site)]
        deletes = (it for _, it in (self.cleanups if named else ()) if it.kind == Kind.DELETE and it.external)
        deleted = {nouns(it.site.name) for it in deletes}
        return [it for it in named if nouns(it.site.name) in deleted]

    def _is_for_another(self, create: Event) -> bool:
        """In an open root, a kind that is first read after the create is not what the thing was made for."""
        controller = self.controller
        reads = controller.events(Kind.READ) if controller.is_open else []
        kinds = {kind_of(controller, it) for it in reads if it.object is controller.binder.ownership.own}
        earlier = (it for it in reads if is_written_before(it.site, create.site))
        return bool(kinds) and not any(kind_of(controller, it) in kinds for it in earlier)

    def _is_added_before(self, call: Site) -> bool:
        """Whether an add stands ahead of it in its function, with no test or one that a new object may pass."""
        adds = self.changes(Kind.FINALIZER_ADD)
        earlier = (it for it in call.frame.active if it.holds & Kind.FINALIZER_ADD and it.index < call.index)
        adding = (it for it in earlier if not is_deferred(it) and any(leads_to(it, add.site) for add in adds))
        return any(self._may_always_add(Pair(it, call)) for it in adding)

    def _may_always_add(self, calls: Pair) -> bool:
        own = set(guards(calls.first)).difference(guards(calls.second))
        return not own or any(self._may_mean_new(self.values.of(it.frame, it.test, it.at)) for it in own)

    def _may_mean_new(self, test: Value) -> bool:
        """Whether a test may pick out a new object: by its finalizers, by a flag or by its status."""
        parts = ancestors(self.values, test)
        is_flag = any(isinstance(it.const, bool) for it in test.options)
        names = (it.origin.name if it.origin else it.field for it in parts)
        asks_status = any(self.controller.is_own(status_owner(it)) for it in parts)
        return is_flag or asks_status or any("finalizer" in name.lower() for name in names)

    def _needs_finalizer(self, create: Event) -> bool:
        controller = self.controller
        if any(isinstance(it, Global) and it.name == "DryRunAll" for it in create.site.args):
            return False
        if not create.external:
            is_other = not controller.is_own(create.object) and self.is_cleaned_up(create)
            return is_other and not (is_owned(controller, create) or self._is_shared(create) or self._was_read(create))
        # What a getter or a constructor makes on its way, such as a client or a session, is not what the object is for.
        if is_attachment(create.site.name) or any(map(_only_fetches, create.site.stack[:-1])):
            return False
        sees_deletion = any(controller.on_deletion_path(it.site) for it in self.changes(Kind.FINALIZER_REMOVE))
        return not sees_deletion or any(event.external for _, event in self.cleanups)

    def is_named_after_own(self, create: Event) -> bool:
        """Whether a Kubernetes object takes its name from the own one, so that it is made for that alone."""
        made, entry = create.object, self.values.entry
        metadata = entry(made, "ObjectMeta") if made else None
        name = (entry(metadata, "Name") if metadata else None) or (entry(made, "Name") if made else None)
        return name is not None and any(map(self.controller.binder.ownership.names_own, origins(self.controller, name)))

    def _is_shared(self, create: Event) -> bool:
        """Whether it has one fixed name and nothing of the own object in its key, as a default for all objects has."""
        metadata = self.values.entry(create.object, "ObjectMeta") if create.object else None
        name = self.values.entry(metadata, "Name") if metadata else None
        if not (metadata and name and name.text):
            return False
        namespace = self.values.entry(metadata, "Namespace")
        roots = (it.root for it in origins(self.controller, namespace)) if namespace else ()
        return not any(self.controller.is_own(it) or it.role is Role.KEY for it in roots)

    def _was_read(self, create: Event) -> bool:
        """A create-or-update of an object that has just been read only updates it."""
        reads = self.controller.events(Kind.READ) if create.meaning.effect is Effect.MUTATES else ()
        earlier = (it for it in reads if is_written_before(it.site, create.site))
        return any(is_same_kind(self.controller, it, create) for it in earlier)


@lru_cache(maxsize=1)
def protection(controller: Controller) -> Protection:
    """The rules take turns at one controller, and share what is found."""
    return Protection(controller)


def _serves_deletion(controller: Controller, site: Site) -> bool:
    """Whether the deletion path leads to it. A live object may share the helper, to replace the thing."""
    return any(map(controller.on_deletion_path, with_callers(controller, site)))


def _parted_by_absence(controller: Controller, create: Event, add: Event) -> Pair | None:
    """The calls that lead to the two, if a test for the thing's absence chooses the create over the add."""
    calls = next((Pair(*it) for it in zip(create.site.stack, add.site.stack, strict=False) if it[0] is not it[1]), None)
    if not calls or calls.first.frame is not calls.second.frame or in_order(create.site, add.site):
        return None
    ours, theirs = guards(*create.site.stack[len(calls.first.stack) - 1 :]), guards(calls.second)
    since = dropwhile(lambda it: it.opposite not in theirs, ours)
    return calls if any(_finds_nothing(controller, it) for it in islice(since, 2)) else None


def _finds_nothing(controller: Controller, guard: Guard) -> bool:
    """Whether it asks that an external look-up came to nothing, or that a status field is not set yet."""
    values = controller.values
    call = values.of(guard.frame, guard.test, guard.at).main.origin
    if call and _asks_not_found(call):
        return guard.holds and any(_is_looked_up(controller, it) for it in values.arguments(call))
    asked = emptiness(values, controller.binder.calls.site(guard.frame, guard.at))
    if not asked or asked.answer is not guard.holds or guard.is_success:
        return False
    return controller.is_own(status_owner(asked.subject)) or _is_looked_up(controller, asked.subject)


def _asks_not_found(call: Site) -> bool:
    names_it = any(isinstance(it, Global) and says_not_found(it.name) for it in call.args)
    return call.meaning.effect is Effect.TESTS_NOTFOUND or (call.meaning.effect is Effect.MATCHES and names_it)


def _is_looked_up(controller: Controller, answer: Value) -> bool:
    calls = (it.origin for it in (answer, *answer.options, *ancestors(controller.values, answer)))
    asking = (it for it in calls if it and (it.holds & Kind.FALLIBLE or len(it.call.results) > 1))
    return any(all(event.external for event in it.events) for it in asking) and not answer.root.is_buffer


def _only_fetches(call: Site) -> bool:
    return verb(call.name) == "read" or (call.words[:1] == ("new",) and call.words[-1] in LOCAL_THINGS | {"service"})


def _precedes(create: Event, changes: Collection[Event]) -> bool:
    return any(in_order(create.site, it.site) for it in changes)
