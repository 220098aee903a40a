from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.queries.deletion.cleanup import is_surely_deleting
from reconlint.analysis.queries.finalizers.detours import detours
from reconlint.analysis.queries.finalizers.elsewhere import is_removed_elsewhere
from reconlint.analysis.queries.finalizers.prerequisites import Prerequisite, prerequisites
from reconlint.analysis.queries.finalizers.reasons import Reason, is_set_before_add
from reconlint.analysis.queries.finalizers.release import Release, release_of
from reconlint.analysis.queries.finalizers.subscripts import unguarded_status_fields
from reconlint.analysis.queries.kinds import kind_of
from reconlint.analysis.report import Note, Report, way_back
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.conditions import VALIDATES
from reconlint.ir.events import Kind
from reconlint.rule import Rule

STUCK = "a deleting object never reaches its finalizer's removal, and stays Terminating"
TEST_FIRST = "test for deletion before this"
SHORTCUTS = {
    Reason.NOT_RECORDED: "if this field was never filled in",
    Reason.NO_OWNER: "without its owner",
    Reason.INVALID: "if it fails this validation",
    Reason.REFUSED: "once the objects that this check lists refuse it",
    Reason.UP_TO_DATE: "if its status takes this shortcut",
}


def check(controller: Controller) -> Iterator[Report]:
    release = release_of(controller)
    if not release or not (controller.strict or is_surely_deleting(controller)):
        return
    reports = [*missing_objects(release), *shortcuts(release), *missing_fields(release)]
    if any(not it.strict for it in reports) and is_in_doubt(release):
        reports = [it._replace(strict=True) for it in reports]
    yield from reports


def is_in_doubt(release: Release) -> bool:
    """Whether this may be no deletion path at all, or not the only one."""
    controller = release.controller
    return not is_surely_deleting(controller) or any(is_removed_elsewhere(controller, it) for it in release.removals)


def missing_objects(release: Release) -> Iterator[Report]:
    """Reads on the same side of the deletion test have one remedy, so they make one finding."""
    groups: dict[tuple[bool, bool], list[Prerequisite]] = {}
    for found in prerequisites(release):
        groups.setdefault((found.deletion_only, found.doubtful), []).append(found)
    for first, *others in groups.values():
        kind, ending = kind_of(release.controller, first.read), first.ending
        at: Note = (first.read, f"the {kind} may be gone by now")
        trace = [at, *way_back(ending, "its absence comes back here")[-2:], (ending.exit, "every pass ends here")]
        trace += [(it.read, "this must still exist too") for it in others[:1]]
        yield Report(
            f"once the {kind} read here is gone, {STUCK}",
            remedy_for(first, kind),
            at,
            [*trace, *never_reached(release)],
            strict=first.doubtful,
            ending=ending,
            fault=first.read,
        )


def remedy_for(found: Prerequisite, kind: str) -> str:
    if found.opens_cleanup:
        return f"keep the {kind} with a finalizer until the cleanup is done"
    if found.deletion_only:
        return "when this is not found, do the cleanup that is still possible, and then remove the finalizer"
    return f"{TEST_FIRST}, and let the deletion path do without the {kind}"


def shortcuts(release: Release) -> Iterator[Report]:
    controller = release.controller
    checks = (it for frame in release.ways for it in frame.active if VALIDATES.intersection(it.words))
    if not (controller.strict or any(it.holds & Kind.LIST for it in checks)):
        return
    wanted = set(SHORTCUTS) if controller.strict else {Reason.REFUSED}
    for branch, reason, ending, deletion_only, is_final in detours(release, wanted.__contains__):
        if reason is Reason.NOT_RECORDED:
            if deletion_only and is_final:
                continue  # finalizer-never-removed
            remedy = "when this field is empty, look the resource up by name or tag"
        elif not deletion_only:
            remedy = TEST_FIRST
        elif reason is Reason.NO_OWNER:
            remedy = "let the deletion path do without the owner"
        else:
            continue
        at: Note = (branch, "a deleting object can take this branch")
        trace = [at, (ending.exit, "every pass ends here"), *never_reached(release)]
        strict = reason is not Reason.REFUSED or controller.is_open
        yield Report(f"{SHORTCUTS[reason]}, {STUCK}", remedy, at, trace, strict=strict, ending=ending)


def missing_fields(release: Release) -> Iterator[Report]:
    controller = release.controller
    for frame in release.deletion_frames():
        for site, key in unguarded_status_fields(controller, frame):
            if release.always_precedes(site) and not is_set_before_add(controller, key):
                at: Note = (site, f"this {'raises KeyError' if controller.python else 'panics'} on every try")
                message = f"if `{key}` was never written, as after a failed create, {STUCK}"
                yield Report(
                    message,
                    f"when `{key}` is missing, look the resource up by name or tag",
                    at,
                    [at, *never_reached(release)],
                )
                return


def never_reached(release: Release) -> list[Note]:
    return [(it, "so this is never reached") for it in release.removals[-1:]]


SUMMARY = "A deleting object cannot reach its finalizer's removal once a prerequisite is gone."
YIELDS_TO = ("notfound-blocks-cleanup", "notfound-as-unknown", "notfound-fallthrough", "notfound-continues")
RULE = Rule("finalizer-unreachable", "finalizer", "warning", SUMMARY, check, yields_to=YIELDS_TO)
