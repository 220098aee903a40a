"""Which created things need the finalizer, and which of them can come to exist before it is saved."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property, lru_cache
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries import siblings
from reconlint.analysis.queries.guards import guards
from reconlint.analysis.queries.layout import Pair, ahead_of, in_order, leads_to
from reconlint.analysis.queries.origins import ancestors
from reconlint.analysis.report import name_of
from reconlint.analysis.scenario import DELETING, DROP, LIVE, NEW, Ending, Moment, Stop, Watch
from reconlint.analysis.values import ELEMENT, Role, Value, owner
from reconlint.frameworks.things import SAVES, is_attachment, nouns
from reconlint.frameworks.words import verb
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Global

_OWNER = re.compile(r"(?i)owner_?ref|controller_?ref|adopt\(")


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
        return [it for it in found if it.object is None or self.controller.is_own(it.object)]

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

    def is_refilled(self, replaced: Event) -> bool:
        """Whether a loop then puts entries back into the emptied list."""
        frame, at = replaced.site.frame, replaced.site.index
        later = (it for it in frame.active if it.index > at and it.holds & Kind.FINALIZER)
        return any((frame.shape.loop_around(it.index) or 0) > at for it in later)

    def strips_on_purpose(self, replaced: Event) -> bool:
        """Whether it looks like a tool or a migration whose very job is to clear finalizers."""
        controller, site = self.controller, replaced.site
        if controller.is_open:
            return not self._is_handed_in()
        is_emptied = not any(self.values.elements(it) for it in self.values.arguments(site)[-1:])
        has_none = not controller.python and not self.changes(Kind.FINALIZER_ADD)
        return is_emptied and has_none and controller.reaches(site, LIVE)

    def minds_deletion(self, add: Event) -> bool:
        """Whether a helper that is known by its table or its name leaves a deleting object alone."""
        texts = (callee.function.text for callee, _ in add.site.callees if callee.function)
        return add.meaning.absorbs or any("deletion" in text.lower() for text in texts)

    @property
    def is_kept_by_framework(self) -> bool:
        """A delete handler makes the framework save a finalizer of its own before any other handler runs."""
        roots = siblings.handlers(self.controller, deleting=True)
        return any(not (root.decorator and root.decorator.keywords.get("optional")) for root in roots)

    def _is_handed_in(self) -> bool:
        """Whether an open root looks like a handler: a method that is given the object, or is the object."""
        own = self.controller.binder.ownership.own
        is_fetched = own is None or any(it.object is own for it in self.controller.events(Kind.READ))
        return bool(self.controller.root.function.receiver and own and not is_fetched and own.field != ELEMENT)

    def creates(self, before: Collection[Event] | None = None) -> list[Event]:
        """The calls that make something which only the finalizer gets deleted; if given, ahead of one of these."""
        controller = self.controller
        return [
            it
            for it in controller.events(Kind.CREATE)
            if (before is None or any(in_order(it.site, other.site) for other in before))
            and controller.reaches(it.site, LIVE)
            and not controller.on_deletion_path(it.site)
            and self._needs_finalizer(it)
        ]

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
            if half.on_deletion_path(event.site)
        ]

    def is_cleaned_up(self, create: Event) -> bool:
        """Whether the deletion path is seen to delete this very kind of thing, or is not seen at all."""
        if create.external and not (create.meaning.guessed and self.cleanups):
            return True
        return any(undoes(half, delete, self.controller, create) for half, delete in self.cleanups)

    @cached_property
    def late(self) -> list[Late]:
        """One for each place that adds the finalizer too late, with the most telling create before it."""
        adds = set(self.changes(Kind.FINALIZER_ADD))
        creates = self.creates(before=adds) if adds else []
        creates = [it for it in creates if not self._is_added_first(it, adds)]

        def step(create: Event | None, moment: Moment) -> Event | Stop | None:
            if moment.kind == Kind.FINALIZER_ADD:
                return Stop(create) if create else DROP
            return create if create or moment.failed else moment.event

        found: dict[Site, Late] = {}
        for group in sorted({self.is_cleaned_up(it) for it in creates}, reverse=True):
            watched = adds | {it for it in creates if self.is_cleaned_up(it) is group}
            for ending in self.controller.follow(
                NEW, Watch(Kind.CREATE | Kind.FINALIZER_ADD, step, watched.__contains__)
            ):
                create, add = ending.mark, ending.stopped
                calls = in_order(create.site, add.site) if add else None
                if add and calls:
                    found.setdefault(calls.first, Late(create, add, calls, ending))
        return list(found.values())

    def _is_added_first(self, create: Event, adds: set[Event]) -> bool:
        """Whether an add stands ahead of the create, behind a test for the finalizer that was not understood."""
        earlier = (it for it in ahead_of(create.site) if it.first.holds & Kind.FINALIZER_ADD)
        return any(self._may_always_add(it) for it in earlier if any(leads_to(it.first, add.site) for add in adds))

    def _may_always_add(self, calls: Pair) -> bool:
        own = set(guards(calls.first)).difference(guards(calls.second))
        return not own or any(self._may_ask_for_finalizer(self.values.of(it.frame, it.test, it.at)) for it in own)

    def _may_ask_for_finalizer(self, test: Value) -> bool:
        is_flag = any(isinstance(it.const, bool) for it in test.options)
        names = (it.origin.name if it.origin else it.field for it in ancestors(self.values, test))
        return is_flag or any("finalizer" in name.lower() for name in names)

    def _needs_finalizer(self, create: Event) -> bool:
        controller = self.controller
        if not create.external:
            return not controller.is_own(create.object) and self.is_cleaned_up(create) and not self._is_owned(create)
        # What a getter makes on its way, such as a client or a session, is not what the object stands for.
        if is_attachment(create.site.name) or any(verb(it.name) == "read" for it in create.site.stack[:-1]):
            return False
        sees_deletion = any(controller.on_deletion_path(it.site) for it in self.changes(Kind.FINALIZER_REMOVE))
        return not sees_deletion or any(event.external for _, event in self.cleanups)

    def _is_owned(self, create: Event) -> bool:
        made = [create.object] if create.object else self.values.arguments(create.site)
        parts = [part for value in made for part in ancestors(self.values, value.original)]
        if any(it.object and it.object.original in parts for it in self.controller.events(Kind.OWNED)):
            return True
        # Builders that hold no event are never bound, so only their text can tell.
        functions = {create.site.frame.function, *(part.frame.function for part in parts if part.frame)}
        for site in (*(part.origin for part in parts if part.origin), create.site):
            functions.update(callee.function for callee, _ in site.callees if callee.function)
        return any(_OWNER.search(it.text) for it in functions)


@lru_cache(maxsize=1)
def protection(controller: Controller) -> Protection:
    """The rules take turns at one controller, and share what is found."""
    return Protection(controller)


def undoes(deleter: Controller, delete: Event, creator: Controller, create: Event) -> bool:
    """Whether a delete is of the kind of thing that a create makes."""
    if delete.external != create.external:
        return False
    if not create.external:
        return delete.kind == Kind.DELETE and bool(_kind(deleter, delete) & _kind(creator, create))
    ours, theirs = nouns(create.site.name), nouns(delete.site.name)
    if ours and theirs:
        return bool(ours & theirs) or bool(things(create) & things(delete))
    return create.site.package == delete.site.package != "?" or bool(things(create) & things(delete))


def create_name(create: Event) -> str:
    """How to refer to a create. A bare `Run` or `post` says less than the helper around it."""
    return name_of(_telling(create, "create") or create.site)


def are_named_alike(create: Event, delete: Event) -> bool:
    """Stricter than `undoes`: where both calls name their thing, it is the same."""
    made, deleted = _telling(create, "create"), _telling(delete, "delete")
    return not (made and deleted and create.external) or bool(nouns(made.name) & nouns(deleted.name))


def _telling(event: Event, action: str) -> Site | None:
    return next((it for it in reversed(event.site.stack) if verb(it.name) == action and nouns(it.name)), None)


def things(event: Event) -> frozenset[str]:
    """What the call and the function around it say that they act on."""
    function = event.site.frame.function
    receiver = event.site.receiver
    names = [event.site.name, function.name if event.site.frame.caller else ""]
    if receiver and not nouns(event.site.name):
        names.append(receiver.origin.name if receiver.origin else receiver.field)
    return frozenset(noun for name in names for noun in nouns(name))


def _kind(controller: Controller, event: Event) -> set[object]:
    """Whatever tells which kind of Kubernetes object a call acts on."""
    values, site = controller.values, event.site
    of = values.type_of(event.object) if event.object else None
    if not controller.python:
        if of and of.name not in ("Object", "Unstructured"):
            return {of.name.lower()}
        maker = site.receiver.origin if site.receiver else None
        return {re.sub(r"(?<=ss)es$|s$", "", maker.name.lower())} if maker and len(maker.args) < 2 else set()
    if "custom" in site.words:
        plural = site.keyword("plural") or site.argument(3 if "namespaced" in site.words else 2)
        return {_spelling(values.argument(site, plural))} - {None} if plural else set()
    if said := nouns(site.name):
        return {said}
    operands = values.arguments(site)[:1] if not site.known else []
    receiver = site.receiver
    while site.known and receiver and len(operands) < 4:  # `Widget.objects(api).get(...).delete()`
        maker = receiver.main.origin
        if maker and not maker.receiver and isinstance(maker.call.callee, Global):
            return {maker.name if maker.name[:1].isupper() else maker.call.callee.package.rpartition(".")[2]}
        operands += [receiver, *values.arguments(site)[:1]]
        receiver = maker.receiver if maker else None
    # A resource class, or a constant such as the template of a path.
    named: set[object] = {
        it.name.name
        for value in operands
        for it in ancestors(values, value)[:8]
        if it.name and it.name.name[:1].isupper()
    }
    return named | ({of.name} if of and of.package else set())


def _spelling(value: Value) -> object:
    return value.text or value.name
