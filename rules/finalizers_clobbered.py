from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.finalizers.forced import has_waited, is_then_deleted
from reconlint.analysis.queries.finalizers.protection import protection
from reconlint.analysis.queries.finalizers.questions import is_apply, shows_few
from reconlint.analysis.queries.guards import guards
from reconlint.analysis.queries.layout import in_order
from reconlint.analysis.queries.origins import ancestors
from reconlint.analysis.report import Note, Report, way_in
from reconlint.analysis.scenario import DROP, LIVE, Moment, Situation, Stop, Watch
from reconlint.analysis.values import ELEMENT, Value, finalizers_owner
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.conditions import DOUBLES
from reconlint.frameworks.words import words
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    if not controller.frame.holds & Kind.FINALIZERS_REPLACED:
        return
    guard = protection(controller)
    changes = guard.changes(Kind.FINALIZERS_REPLACED)
    replacements = {it for it in changes if not (is_refilled(it) or is_template(it) or is_harmless(controller, it))}

    def step(replaced: Event | None, moment: Moment) -> Event | Stop | None:
        event = moment.event
        if event.kind == Kind.BRANCH:
            return DROP if has_no_others(controller, event.site, not moment.failed) and not replaced else replaced
        if event in replacements:
            first = replaced if replaced and replaced.object is event.object else event  # it left nothing to lose
            return Stop(event) if event.meaning.saved else first
        if not replaced or not replaced.object:
            return None
        if event.kind == Kind.CREATE:  # it is the template of a new object
            return DROP if event.object is replaced.object else replaced
        if is_apply(event):
            return DROP
        is_sent = sends(controller, event, replaced) or not (replaced.object.source or event.meaning.refreshes)
        return Stop(replaced) if is_sent and guard.saves(event) else replaced

    kinds = Kind.FINALIZERS_REPLACED | Kind.BRANCH | Kind.CREATE | Kind.WRITE | Kind.ESCAPE
    watch = Watch(kinds, step, lambda it: it in replacements or controller.is_own(it.object))
    for situation in (Situation(deleting=True), Situation(deleting=False)) if replacements else ():
        for ending in controller.follow(situation, watch):
            replaced, write = ending.mark, ending.stopped
            if replaced and (write or guard.is_saved_by_framework(replaced)):
                note: Note = (replaced, "the new list is not made from the current one")
                saved: list[Note] = [(write, "and is saved here")] if write and write.site is not replaced.site else []
                yield Report(
                    "all finalizers are replaced; other controllers lose theirs, and their cleanup is skipped",
                    "add or remove only this controller's entry, and save it with an update or an optimistic lock",
                    note,
                    [*way_in(replaced.site), note, *saved],
                    strict=strips_on_purpose(controller, replaced, write),
                    ending=ending,
                )


def sends(controller: Controller, write: Event, replaced: Event) -> bool:
    """Whether the write is given the changed object, or a copy that has been taken since."""
    if write.object and write.object.source is replaced.object:
        return any(
            it.object is write.object and in_order(replaced.site, it.site) for it in controller.events(Kind.COPY)
        )
    return write.object is replaced.object


def has_no_others(controller: Controller, test: Site, answer: bool) -> bool:
    """Whether this answer shows that the list, or what a filter has left of it, is empty or has one entry."""

    def is_list(subject: Value) -> bool:
        parts = (it for part in ancestors(controller.values, subject) for it in (part, part.parent) if it)
        return any(map(finalizers_owner, parts))

    return shows_few(controller.values, test, answer, is_list)


def is_harmless(controller: Controller, replaced: Event) -> bool:
    """The walker shows no branch that it can decide, as it can that of a loop which has kept nothing."""
    site = controller.binder.calls.site
    return any(has_no_others(controller, site(it.frame, it.at), it.holds) for it in guards(*replaced.site.stack))


def is_template(replaced: Event) -> bool:
    """Whether the object also loses its UID, so that it can only serve to make another."""
    made = replaced.object
    changed = [*(it.name for it in made.calls or ()), *(field for field, *_ in made.stores or ())] if made else []
    return "SetUID" in changed or "UID" in changed


def is_refilled(replaced: Event) -> bool:
    """Whether a loop then puts entries back into the emptied list."""
    frame, at = replaced.site.frame, replaced.site.index
    later = (it for it in frame.active if it.index > at and it.holds & Kind.FINALIZER)
    return any((frame.shape.loop_around(it.index) or 0) > at for it in later)


def strips_on_purpose(controller: Controller, replaced: Event, write: Event | None) -> bool:
    """Whether it looks like a tool, a migration or a forced removal, whose very job is to clear finalizers."""
    values = controller.values
    is_emptied = not any(values.elements(it) for it in values.arguments(replaced.site)[-1:])
    if is_emptied and write and is_then_deleted(controller, write):
        return True
    if is_emptied and has_waited(controller, replaced, partial(has_no_others, controller)):
        return True
    if controller.is_open:
        return not is_handed_in(controller)
    has_none = not controller.python and not protection(controller).changes(Kind.FINALIZER_ADD)
    return is_emptied and has_none and controller.reaches(replaced.site, LIVE)


def is_handed_in(controller: Controller) -> bool:
    """Whether an open root looks like a handler: a method that is given the object, or is the object."""
    own = controller.binder.ownership.own
    is_fetched = own is None or any(it.object is own for it in controller.events(Kind.READ))
    receiver = controller.root.function.receiver
    if not receiver or DOUBLES.intersection(words(receiver.name)):
        return False
    is_looked_up = bool(own and own.origin and (own.origin.args or not own.origin.receiver))
    return bool(own and not (is_fetched or is_looked_up) and own.field != ELEMENT)


RULE = Rule(
    "finalizers-clobbered",
    "finalizer",
    "warning",
    "The whole list of finalizers is replaced, dropping other controllers' entries.",
    check,
)
