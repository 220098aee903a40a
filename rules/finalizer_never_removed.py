from __future__ import annotations

import re
from collections.abc import Iterator

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.finalizers.detours import detours
from reconlint.analysis.queries.finalizers.elsewhere import is_for_other_kind, is_only_added, is_removed_elsewhere
from reconlint.analysis.queries.finalizers.questions import rests_on_api_filter
from reconlint.analysis.queries.finalizers.reasons import Reason
from reconlint.analysis.queries.finalizers.release import (
    Release,
    comes_back,
    ends_for_good,
    finalizer_name,
    is_same_kind,
    release_of,
)
from reconlint.analysis.report import Note, Report, name_of, way_back
from reconlint.analysis.scenario import DELETING, Ending
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.conditions import COLLECTOR_FINALIZERS
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Const, Global
from reconlint.ir.instructions import Branch
from reconlint.rule import Rule

MAY_REMOVE = re.compile(r'(?i)(?:remov|delet|clear|drop|strip|releas)\w*finalizer|[/"]finalizers\b')
BRANCHES = {
    Reason.NOTHING_THERE: "there is nothing to delete",
    Reason.NOT_MADE: "there is nothing to delete",
    Reason.NOT_RECORDED: "nothing was recorded to delete",
    Reason.RETAINED: "the resource is to be retained",
}


def check(controller: Controller) -> Iterator[Report]:
    yield from other_name(controller)
    release = release_of(controller)
    if not release:
        yield from no_removal(controller)
    if not release.removals or release.by_framework or (len(release.removals) > 1 and not controller.strict):
        return
    for branch, reason, ending, deletion_only, is_final in detours(release, BRANCHES.__contains__):
        if (deletion_only or reason is Reason.NOT_MADE) and is_final:
            report = kept(release, BRANCHES[reason], [(branch, BRANCHES[reason])], ending)
            if reason is not Reason.NOT_RECORDED and not release.has_cleanup_after(branch):
                report = report._replace(strict=True)
            yield at_missing_arm(release, report, *ending.mark) if reason is Reason.NOT_MADE else report
    for call in release.cleanup_calls():
        absent = release.blocked_by_absence(call)
        if absent and call.external and rests_on_api_filter(controller.values, absent):
            continue
        if absent and absent.recognised and ends_for_good(absent) and not any(map(comes_back, release.dead_ends(call))):
            trace = [(call, "it is already gone, so this gives NotFound"), *way_back(absent, "that comes back here")]
            report = kept(release, f"{name_of(call.site)} finds nothing to delete", trace, absent)
            yield report._replace(strict=report.strict or controller.is_open)


def kept(release: Release, why: str, trace: list[Note], ending: Ending) -> Report:
    leaves = [it for it in ending.leaves if it.site.frame in release.ways]
    at: Note = (leaves[0] if leaves else ending.exit, "the pass ends in success, with no requeue")
    return Report(
        f"when {why}, the pass succeeds and keeps the finalizer; the object stays Terminating",
        "remove the finalizer on this branch too",
        at,
        [*trace, at, (release.removals[-1], "so this is never reached")],
        strict=ending.guessed or len(release.removals) > 1,
        ending=ending,
    )


def at_missing_arm(release: Release, report: Report, fork: Site, side: bool) -> Report:
    """Points at the test that keeps a deleting object from the create. The return may serve every way."""
    code = fork.frame.code
    branch = code[fork.index]
    assert isinstance(branch, Branch)
    later = range((branch.yes if side else branch.no).index, len(code))
    test = next((at for at in later if isinstance(code[at], Branch)), fork.index)
    at: Note = (release.controller.binder.calls.site(fork.frame, test), "a deleting object gets no removal here")
    first, *rest = report.trace
    return report._replace(at=at, trace=[first, at, *rest])


def other_name(controller: Controller) -> Iterator[Report]:
    changes = controller.events(Kind.FINALIZER)
    for add in changes:
        name = finalizer_name(controller, add) if add.kind == Kind.FINALIZER_ADD else None
        alike = (
            [it for it in changes if is_same_kind(controller, add, it)]
            if name and name not in COLLECTOR_FINALIZERS
            else []
        )
        added = {finalizer_name(controller, it) for it in alike if it.kind == Kind.FINALIZER_ADD}
        removed = {finalizer_name(controller, it): it for it in alike if it.kind != Kind.FINALIZER_ADD}
        strays = [it for it in removed if it not in added and controller.on_deletion_path(removed[it].site)]
        if (
            strays
            and name not in removed
            and None not in removed
            and not is_handed_on(controller, add, removed[strays[0]])
        ):
            yield Report(
                f'the finalizer "{name}" is added, but "{strays[0]}" is removed; the object stays Terminating',
                "add and remove the same name",
                (where_named(controller, removed[strays[0]]), f'removes "{strays[0]}"'),
                [(where_named(controller, add), f'adds "{name}"')],
            )


def where_named(controller: Controller, change: Event) -> Event | Site:
    """The call that gives the name to a shared helper, since the helper is not at fault."""
    name = change.detail.text if change.detail else None
    for site in reversed(change.site.stack[:-1]) if name else ():
        if any(controller.values.argument(site, it).text == name for it in site.args if isinstance(it, Const | Global)):
            return site
    return change


def is_handed_on(controller: Controller, add: Event, stray: Event) -> bool:
    """Whether two controllers may each remove what the other adds. Another kind's name is a slip in any case."""
    return is_removed_elsewhere(controller, add) and not is_for_other_kind(controller, stray)


def no_removal(controller: Controller) -> Iterator[Report]:
    adds = [it for it in controller.events(Kind.FINALIZER_ADD) if controller.is_own(it.object)]
    if not adds or controller.is_open or may_remove_unseen(controller):
        return
    cleanups = [it for it in controller.events(Kind.DELETE) if controller.on_deletion_path(it.site)]
    if any(controller.on_deletion_path(it.site) for it in controller.events(Kind.CREATE)):
        cleanups = []  # it may start a Job that finishes the work
    for add in adds if cleanups or controller.strict else ():
        name = finalizer_name(controller, add)
        if name not in COLLECTOR_FINALIZERS and is_only_added(controller, add):
            added: Note = (where_named(controller, add), f'adds "{name}"')
            at: Note = (cleanups[-1], "no removal follows this cleanup") if cleanups else added
            yield Report(
                f'the finalizer "{name}" is added, and nothing removes it; the object stays Terminating',
                "remove the finalizer once the cleanup is done",
                at,
                dict.fromkeys([added, at]),
                strict=not cleanups,
            )
            return


def may_remove_unseen(controller: Controller) -> bool:
    """Whether a deleting object is given to code that cannot be read, or the code speaks of a removal."""
    if controller.events(Kind.REMOVAL) or any(MAY_REMOVE.search(it.function.text) for it in controller.frames):
        return True
    return any(controller.is_own(it.object) for it in controller.events(Kind.ESCAPE, DELETING))


SUMMARY = "The deletion path ends in success and leaves the finalizer in place."
RULE = Rule("finalizer-never-removed", "finalizer", "error", SUMMARY, check)
