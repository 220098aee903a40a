"""Finds the delete, or the check ahead of a removal, that a failed read causes to be passed over."""

from __future__ import annotations

from bisect import bisect_right

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.call_trees import events_under
from reconlint.analysis.queries.deletion.cleanup import own_removals, removal_after
from reconlint.analysis.queries.kinds import kind_words
from reconlint.analysis.queries.layout import flows
from reconlint.analysis.queries.notfound.lookups import CHANGES, is_lookup, route
from reconlint.analysis.queries.notfound.misreadings import is_forgotten
from reconlint.analysis.scenario import Ending, Failure, Until, Watch
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.words import CLEANS, verb, words
from reconlint.ir.events import Kind

_UNTIL_SETTLED = Watch(until=Until.SETTLED)


def is_teardown(controller: Controller, delete: Site) -> bool:
    """Whether it runs on the deletion path, or in a Go function that is named for deleting."""
    name = (delete.frame.function.outer or delete.frame.function).name
    is_named = verb(name) == "delete" or not CLEANS.isdisjoint(words(name))
    return (is_named and not controller.python) or controller.on_deletion_path(delete)


def skipped_cleanup(controller: Controller, read: Event, ending: Ending) -> Site | None:
    """The delete that would have come next, had the read succeeded, or the write that would have let its object go."""
    for site in route(read, ending):
        if not is_lookup(site) or site.words[:1] == ("is",):
            return None
        after = _next_change(site)
        if after is None:
            continue
        after = _past_preparations(after, read)
        is_ahead = ending.settled and ending.exit.frame is site.frame and ending.exit.index <= after.index
        is_release = releases_same(after, read)
        if is_ahead or not (is_release or after.holds & (Kind.DELETE | Kind.CREATE) == Kind.DELETE):
            return None
        situation = controller.situation_of(read.site)
        if not (situation and controller.reaches(after, situation)):
            return None  # a success would not have led there either
        if any(after in passed for passed in ending.touched) or _is_best_effort(controller, site, after):
            return None
        is_cleanup = verb(site.frame.function.name) == "delete" or controller.on_deletion_path(after)
        is_wanted = deletes_same(controller, after, read) or (is_cleanup and read is not controller.first_read)
        return after if is_wanted or is_release else None
    return None


def releases_same(write: Site, read: Event) -> bool:
    """Whether the call saves the object that the read fetches, after a finalizer has been taken off it."""
    if not (write.frame.holds & Kind.FINALIZER_REMOVE and _only_writes(write, read)):
        return False
    before = (it for site in write.frame.active if site.index <= write.index for it in events_under(site))
    changes = {it.kind for it in before if it.kind & Kind.FINALIZER and it.object is read.object}
    return changes == {Kind.FINALIZER_REMOVE}


def _only_writes(site: Site, read: Event) -> bool:
    return not site.holds & Kind.DELETE and _writes_same(site, read)


def _writes_same(site: Site, read: Event) -> bool:
    """Whether the call writes the object that the read fetches, and neither writes nor creates any other."""
    if not (read.object and site.holds & Kind.WRITE) or site.holds & Kind.CREATE:
        return False
    return all(it.object is read.object for it in events_under(site) if it.kind & Kind.ANY_WRITE)


def _past_preparations(change: Site, read: Event) -> Site:
    """The delete that follows a write of the object, such as one that scales it down. Otherwise the change itself."""
    later = _next_change(change) if _only_writes(change, read) else None
    deletes = later and any(it.kind == Kind.DELETE and it.object is read.object for it in events_under(later))
    return later if later and deletes and flows(change.frame, change.index, later.index) else change


def deletes_same(controller: Controller, site: Site, read: Event) -> bool:
    """Whether the call deletes the object that the read fetches, or one of its kind where clients go by name."""
    if site.holds & CHANGES != Kind.DELETE and not _writes_same(site, read):
        return False  # a larger job
    for delete in (it for it in events_under(site) if it.kind == Kind.DELETE):
        if delete.object and read.object and delete.object.original is read.object.original:
            return True
        if not delete.external and (kind := kind_words(controller, read)) and kind == kind_words(controller, delete):
            return True
    return False


def passes_check(controller: Controller, call: Site, ending: Ending) -> Event | None:
    """The finalizer's removal, if a yes-or-no check ahead of it passes over an element that it could not read."""
    frame = call.frame
    is_check = any(it.type and it.type.name == "bool" for it in frame.function.results[:1])
    if not is_check or frame.holds & CHANGES or frame.shape.loop_around(call.index) is None:
        return None
    is_passed_over = ending.settled and ending.exit.frame is frame and controller.on_deletion_path(call)
    return removal_after(controller, call) if is_passed_over else None


def goes_on_to_removal(controller: Controller, read: Event, ending: Ending) -> bool:
    """Whether the failure is over, and does not keep the pass from removing the finalizer.

    The ending's own path may be one that waits for something else.
    """
    if not (ending.settled and controller.on_deletion_path(read.site)):
        return False
    return any(it.site in passed for it in own_removals(controller) for passed in ending.touched)


def is_read_to_delete(controller: Controller, read: Event) -> bool:
    """Whether the next change that its function makes is to delete what it fetches."""
    after = _next_change(read.site)
    return after is not None and deletes_same(controller, after, read)


def _next_change(site: Site) -> Site | None:
    active = site.frame.active if site.frame.holds & CHANGES else []
    later = active[bisect_right(active, site.index, key=lambda it: it.index) :]
    return next((it for it in later if it.holds & CHANGES), None)


def _is_best_effort(controller: Controller, read: Site, delete: Site) -> bool:
    """Whether its own failure is passed over too."""
    if controller.python:
        return delete.is_call and delete.call.handler is read.call.handler is not None
    if delete.call.results and all(it.name == "_" for it in delete.call.results):
        return True
    wanted = Kind.DELETE if delete.holds & Kind.DELETE else Kind.WRITE
    deletes = [it for it in events_under(delete) if it.kind == wanted]
    endings = [it for event in deletes[:1] for it in controller.suppose(event, Failure.OTHER, _UNTIL_SETTLED)]
    return bool(endings) and all(map(is_forgotten, endings))
