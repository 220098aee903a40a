from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from reconlint.analysis.frames import Event
from reconlint.analysis.queries.saving.write_guards import guards, tests_finalizers
from reconlint.analysis.report import Note, Report
from reconlint.analysis.scenario import DELETING, DROP, FINALIZING, Failure, Moment, Stop, Watch
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.rule import Rule

WATCHED = Kind.FINALIZER_REMOVE | Kind.WRITE | Kind.STATUS_WRITE | Kind.STATUS_CHANGE | Kind.READ | Kind.BRANCH


class Mark(NamedTuple):
    removed: Event | None = None
    saved: Event | None = None
    changed: bool = False  # status has changed since then


def step(controller: Controller, mark: Mark, moment: Moment) -> Mark | Stop:
    event = moment.event
    if event.kind == Kind.BRANCH:
        if not mark.saved:
            return mark
        is_optional = not mark.changed and guards(
            event.site.frame, event.site.index, not moment.failed, Kind.STATUS_WRITE
        )
        return DROP if is_optional or tests_finalizers(controller, event.site) else mark
    if moment.failed:
        return DROP
    if not mark.saved:
        if event.kind == Kind.FINALIZER_REMOVE:
            return Mark(event, event if event.meaning.saved else None)
        return mark._replace(saved=event) if mark.removed and event.kind == Kind.WRITE else mark
    if event.kind == Kind.STATUS_CHANGE:
        return mark._replace(changed=True)
    if event.kind == Kind.STATUS_WRITE and event.meaning.kind & Kind.WRITE == 0 and not event.meaning.guessed:
        return Stop(mark)
    return DROP if event.kind & Kind.FALLIBLE else mark  # that call meets the NotFound first


def check(controller: Controller) -> Iterator[Report]:
    removals = [it for it in controller.events(Kind.FINALIZER_REMOVE) if controller.is_own(it.object)]
    if not controller.events(Kind.STATUS_WRITE) or not any(controller.on_deletion_path(it.site) for it in removals):
        return
    watch = Watch(WATCHED, partial(step, controller), lambda event: controller.is_own(event.object), Mark())
    for way in controller.follow(FINALIZING, watch):
        write = way.stopped
        for ending in controller.suppose(write, Failure.NOT_FOUND, situation=DELETING) if write else ():
            if write and ending.returns_failure and not ending.guessed:
                here: Note = (write, "so this gives NotFound")
                yield Report(
                    "status is written after the finalizer is removed; the object is gone, so NotFound is returned",
                    "write the status before removing the finalizer, and skip the write afterwards",
                    here,
                    [
                        (way.mark.removed, "the finalizer is removed"),
                        (way.mark.saved, "with its last finalizer gone, this write deletes the object"),
                        here,
                        (ending.exit, "the error is returned"),
                    ],
                    ending=way,
                    fault=write,
                )


RULE = Rule(
    "status-after-finalizer-removal",
    "status",
    "warning",
    "Status is written after the finalizer is gone, and the NotFound is returned.",
    check,
    strict_only=True,
)
