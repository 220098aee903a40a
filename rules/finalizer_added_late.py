from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.finalizers.likeness import create_name, undoes
from reconlint.analysis.queries.finalizers.protection import protection
from reconlint.analysis.queries.layout import in_order, is_deferred
from reconlint.analysis.queries.remarks import remarks_before
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.scenario import DROP, LIVE, NEW, Failure, Moment, Stop, Watch
from reconlint.frameworks.intent import says_added_late
from reconlint.ir.events import Kind
from reconlint.rule import Rule

COST = "an object deleted in between leaks the resource"


class Added(NamedTuple):
    add: Event | None = None
    saved: bool = False


def check(controller: Controller) -> Iterator[Report]:
    if not controller.frame.holds & Kind.FINALIZER_ADD or protection(controller).is_kept_by_framework:
        return
    guard = protection(controller)
    # One add at the top cures them all, and the passes that lead to a later create may have added it already.
    in_turn = sorted(guard.late, key=lambda it: [site.index for site in it.create.site.stack])
    first = next((it.calls for it in in_turn if guard.is_cleaned_up(it.create)), None)
    for late in guard.late:
        create, add, (before, after), ending = late
        label = "the finalizer is added only " + ("when the function returns" if is_deferred(after) else "afterwards")
        trace: list[Note] = [(before, f"calls {name_of(before)}"), (create, "the resource is created"), (after, label)]
        # A Kubernetes upsert is given its mutator.
        is_wrapped = create.meaning.guessed and bool(create.site.closures)
        is_named = not is_deferred(after) and guard.is_named_after_own(create)
        is_its_own = (create.external and not is_wrapped) or controller.python or is_named
        is_plain = (before, after) == first and is_its_own and not guard.is_beside_the_point(late)
        yield Report(
            f"{create_name(create)} runs before the finalizer is added; {COST}",
            "save the finalizer before the create, and let deletion cope with a resource that was never made",
            (after, label),
            trace if after is add.site else [*trace, (add, "here")],
            strict=not is_plain or is_held_back(add, after) or is_deleted_when_gone(controller, create),
            ending=ending,
            fault=after,
        )
    if controller.strict and controller.frame.holds & Kind.CREATE:
        yield from saved_late(controller)


def is_held_back(add: Event, after: Site) -> bool:
    """Whether a comment on the way to the add says that it comes late on purpose."""
    return any(says_added_late(remarks_before(it)) for it in {after, *add.site.stack[len(after.stack) :]})


def is_deleted_when_gone(controller: Controller, create: Event) -> bool:
    """Whether the pass that finds the own object gone deletes the thing too."""
    deletes = {it for it in controller.events(Kind.DELETE, LIVE) if undoes(controller, it, controller, create)}
    if not (deletes and controller.first_read):
        return False
    watch = Watch(Kind.DELETE, lambda mark, moment: Stop() if moment.in_not_found else DROP, deletes.__contains__)
    return any(it.stopped for it in controller.suppose(controller.first_read, Failure.NOT_FOUND, watch, LIVE))


def saved_late(controller: Controller) -> Iterator[Report]:
    guard = protection(controller)
    watched = {*guard.changes(Kind.FINALIZER_ADD), *guard.creates()}

    def step(mark: Added, moment: Moment) -> Added | Stop:
        event = moment.event
        if event.kind == Kind.FINALIZER_ADD:
            return DROP if event.meaning.saved else Added(mark.add or event, mark.saved)
        if event.kind == Kind.CREATE:
            return Stop(mark) if mark.add else DROP
        return mark._replace(saved=bool(mark.add))

    kinds = Kind.FINALIZER_ADD | Kind.CREATE | Kind.WRITE | Kind.ESCAPE
    endings = controller.follow(NEW, Watch(kinds, step, lambda it: it in watched or guard.saves(it), Added()))
    # A write that some paths skip is usually skipped because nothing changed.
    saved = {(it.mark.add, it.stopped) for it in endings if it.mark.saved}
    for ending in (it for it in endings if (it.mark.add, it.stopped) not in saved):
        create, add = ending.stopped, ending.mark.add
        calls = in_order(add.site, create.site) if create else None
        if create and calls:
            note = (calls.first, "the finalizer is added in memory only")
            yield Report(
                f"{create_name(create)} runs before the added finalizer is saved; {COST}",
                "save the finalizer at once, and let deletion cope with a resource that was never made",
                note,
                [note, (calls.second, f"calls {name_of(calls.second)}"), (create, "the resource is created")],
                strict=True,
                ending=ending,
            )


RULE = Rule(
    "finalizer-added-late",
    "finalizer",
    "warning",
    "A thing that needs the finalizer is created before the finalizer is saved.",
    check,
    yields_to=("finalizer-after-partial-create",),
)
