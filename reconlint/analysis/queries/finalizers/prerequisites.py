"""Finds the objects that a deleting object must still be able to read, and tells how likely they are to be gone."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.finalizers.elsewhere import may_be_held
from reconlint.analysis.queries.finalizers.owners import has_owner
from reconlint.analysis.queries.finalizers.questions import emptiness
from reconlint.analysis.queries.finalizers.reasons import Question
from reconlint.analysis.queries.finalizers.release import Release, is_same_kind
from reconlint.analysis.queries.guards import Guard, enclosing, guards
from reconlint.analysis.queries.handlers import registrations
from reconlint.analysis.queries.kinds import UNKNOWN_KIND, is_credential, kind_of
from reconlint.analysis.queries.layout import in_order, is_nested, is_written_before
from reconlint.analysis.queries.origins import operands
from reconlint.analysis.scenario import DELETING, FINALIZING, LIVE, Ending, Failure, Stop, Watch
from reconlint.analysis.values import Value, same_type, status_owner
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.conditions import LASTING_KINDS, OUTLIVING_OWNERS, says_owner
from reconlint.frameworks.words import words
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Attr, Global, Op

_MOST_CONDITIONS = 12  # few deletions come to a read that lies behind more


class Prerequisite(NamedTuple):
    read: Event
    ending: Ending  # of a pass that does not find it
    deletion_only: bool  # it is read on the deletion path, not ahead of it
    doubtful: bool  # it may well last, be left unread, or be waited for on purpose
    opens_cleanup: bool  # it is a credential, and the deletion path has work to do with one


def prerequisites(release: Release) -> Iterator[Prerequisite]:
    controller = release.controller
    for read in controller.events(Kind.READ):
        if read.meaning.absorbs or controller.is_own(read.object) or not release.comes_after(read.site):
            continue
        if release.is_cleanup_target(read) or _follows_create(controller, read):
            continue
        deletion_only = _is_for_cleanup(release, read.site)
        opens_cleanup = is_credential(controller, read) and _has_cleanup(release)
        doubtful = read.meaning.guessed or opens_cleanup or _is_doubtful(release, read, deletion_only)
        if _is_own_again(release, read, doubtful):
            continue
        ending = release.blocked_by_absence(read) if controller.strict or not doubtful else None
        if ending and not _is_settled_earlier(release, read):
            is_expected = ending.recognised and not ending.fails
            is_unclear = _hides_kind(controller, read) and not is_expected
            is_unclear = is_unclear or (_is_deleted_last(controller, read) and not is_expected)
            doubtful = doubtful or is_unclear or ending.guessed or _is_kept_elsewhere(controller, read)
            if (controller.strict or not doubtful) and release.can_follow(read):
                yield Prerequisite(read, ending, deletion_only, doubtful, opens_cleanup)


def _is_for_cleanup(release: Release, read: Site) -> bool:
    """Whether a deleting object comes to it only on the deletion path. A live one may share the getter."""
    callers = release.controller.survey(DELETING).callers
    sites = [read]
    for site in sites:
        if not release.is_deletion_only(site):
            if site.frame not in callers:
                return False
            sites += [it for it in callers[site.frame] if it not in sites]
    return True


def _hides_kind(controller: Controller, read: Event) -> bool:
    """Then there is no telling whether something holds it, unless the code itself expects it to be missing."""
    return not controller.python and kind_of(controller, read) == UNKNOWN_KIND


def _follows_create(controller: Controller, read: Event) -> bool:
    """Whether a deleting pass makes the thing itself, so that the next pass finds it."""
    made = (it for it in controller.events(Kind.CREATE, DELETING) if is_same_kind(controller, it, read))
    if any(is_written_before(it.site, read.site) for it in made):
        return True
    frame, at = read.site.frame, read.site.index
    creates = (
        it for it in frame.active if any(event.kind == Kind.CREATE and not event.external for event in it.events)
    )
    return any(frame.shape.dominates(it.index, at) for it in creates)


def _is_own_again(release: Release, read: Event, doubtful: bool) -> bool:
    """Whether it is the own object, read by a key that could not be traced, and not a parent of the same kind."""
    controller = release.controller
    own = controller.binder.ownership.own
    of = controller.values.type_of(own) if own else None
    is_alike = any(is_same_kind(controller, read, it) for it in release.removals)
    if not (is_alike or (of and of.name == kind_of(controller, read))):
        return False
    return doubtful or bool(read.detail and controller.binder.ownership.names_own(read.detail))


def _is_settled_earlier(release: Release, read: Event) -> bool:
    """Whether the pass has read this kind already, and can do without it there and not come here."""
    controller = release.controller
    kind = kind_of(controller, read)
    if kind in (UNKNOWN_KIND, "Secret", "ConfigMap"):
        return False  # a pass reads many of these
    earlier = (it for it in controller.events(Kind.READ, DELETING) if is_written_before(it.site, read.site))
    alike = (it for it in earlier if kind_of(controller, it) == kind)
    return any(not release.blocked_by_absence(it) and _skips(release, it, read) for it in alike)


def _skips(release: Release, first: Event, second: Event) -> bool:
    """Whether NotFound from the first read can keep the pass from the second."""
    if any(is_written_before(it.site, second.site) for it in release.removals):
        return True
    watch = Watch(Kind.READ, lambda mark, moment: Stop(), lambda event: event is second)
    endings = release.controller.suppose(first, Failure.NOT_FOUND, watch, FINALIZING)
    return bool(in_order(first.site, second.site)) and not any(it.stopped for it in endings)


def _has_cleanup(release: Release) -> bool:
    return bool(release.deletes) or any(it.external for it in release.controller.events(Kind.FALLIBLE, DELETING))


def _is_doubtful(release: Release, read: Event, deletion_only: bool) -> bool:
    controller = release.controller
    # Cleanup often waits on purpose for what it reads. In Python, a delete handler is all that there is to judge.
    if deletion_only and (not controller.python or any(_is_in_loop(it) for it in read.site.stack)):
        return True
    given = operands(controller, read)
    if not _is_referred_to(controller, read, given) or _is_kept(controller, read):
        return True
    if any(_may_release_first(controller, it, read) for it in release.removals):
        return True
    if len({it.handler for it in registrations(controller, controller.root.function)}) > 1:
        return True  # the handler has other causes too, and tells them apart for itself
    conditions = guards(*read.site.stack)
    if sum(not it.is_success for it in conditions) > _MOST_CONDITIONS:
        return True
    if any(_is_mode(controller, it) or _awaits_owner(controller, it) for it in conditions):
        return True
    return any(_is_for_one_stage(controller, it) for it in read.site.stack)


def _is_for_one_stage(controller: Controller, site: Site) -> bool:
    """Whether a test of the own status, or for a missing finalizer, encloses it. Deletion may be past that."""
    for guard in enclosing(site):
        test = controller.binder.calls.site(guard.frame, guard.at)
        if is_nested(site, test):
            call = controller.values.argument(test, guard.test).main.origin
            is_unheld = call and call.meaning.effect is Effect.TESTS_FINALIZER and not guard.holds
            if is_unheld or Question(controller, test, guard.holds).reads_status():
                return True
    return False


def _may_release_first(controller: Controller, removal: Event, read: Event) -> bool:
    """Whether an earlier step lets some deleting objects go, so that the author has chosen which must wait."""
    if removal.site.frame.holds & Kind.FINALIZER_ADD and controller.reaches(removal.site, LIVE):
        return False  # it only swaps an old name for a new one
    if in_order(removal.site, read.site):
        return True
    if not is_written_before(removal.site, read.site):
        return False
    # A way out for another missing parent says nothing about this one.
    conditions = set(guards(*removal.site.stack)).difference(guards(*read.site.stack))
    return not any(_meets_error(controller, it) for it in conditions)


def _meets_error(controller: Controller, guard: Guard) -> bool:
    call = controller.values.of(guard.frame, guard.test, guard.at).main.origin
    asks_which = call and call.meaning.effect in (Effect.TESTS_NOTFOUND, Effect.MATCHES)
    return guard.opposite.is_success or bool(asks_which and guard.holds)


def _is_in_loop(site: Site) -> bool:
    return site.frame.shape.loop_around(site.index) is not None


def _is_mode(controller: Controller, guard: Guard) -> bool:
    """Whether it asks for one value of an in-process field, which deletion may well have set to another."""
    match guard.test:
        case Op(op="==" | "!=" as op, args=(Attr() as field, Global())) if guard.holds == (op == "=="):
            root = controller.values.of(guard.frame, field, guard.at).main.root
            return not root.is_buffer and not (root.origin and root.origin.receiver and root.origin.receiver.is_buffer)
    return False


def _awaits_owner(controller: Controller, guard: Guard) -> bool:
    """Whether it asks that the object has no owner yet. An object with a finalizer is usually past that."""
    asked = emptiness(controller.values, controller.binder.calls.site(guard.frame, guard.at))
    if not asked or asked.answer is not guard.holds:
        return False
    subject = asked.subject.main
    return says_owner(set(words(subject.origin.name if subject.origin else subject.field)))


def _is_referred_to(controller: Controller, read: Event, given: list[Value]) -> bool:
    """Whether the own object itself names it.

    What a parent or the operator's settings name outlives any one object; what a list or a status names was just seen.
    """
    if read.detail and controller.binder.ownership.names_own(read.detail):
        return not _hides_kind(controller, read)  # else it may be the own object again
    if any(it.origin and it.origin.holds & Kind.LIST and not it.is_buffer for it in given):
        return False
    paths = [it for it in given if it.parent and it.field.lower() != "namespace"]
    paths += [
        controller.values.arguments(it.origin)[0]
        for it in given
        if it.origin and it.origin.name.startswith("GetControllerOf") and it.origin.args
    ]
    paths += [it.origin.receiver for it in given if it.origin and it.origin.receiver and not it.origin.known]
    return any(controller.is_own(it.root.original) for it in paths if it.root.is_buffer and not status_owner(it))


def _is_kept(controller: Controller, read: Event) -> bool:
    """Whether it lasts as long as the cluster, its framework deletes it last, or this controller holds it."""
    type_of = controller.values.type_of
    of = type_of(read.object) if read.object else None
    if kind_of(controller, read) in LASTING_KINDS:
        return True
    if _is_deleted_last(controller, read) and has_owner(controller):
        return True
    held = (it.object for it in controller.events(Kind.FINALIZER_ADD) if not controller.is_own(it.object))
    return any(it and same_type(type_of(it), of) for it in held)


def _is_deleted_last(controller: Controller, read: Event) -> bool:
    """Whether it is of a framework that deletes an owner only after what it owns."""
    of = controller.values.type_of(read.object) if read.object else None
    parents = [it for it in operands(controller, read) if it.is_buffer and not controller.is_own(it)]
    packages = [read.site.package, *(controller.binder.calls.home(it)[0] for it in parents), of.package if of else ""]
    return any(re.fullmatch(OUTLIVING_OWNERS, it) for it in packages)


def _is_kept_elsewhere(controller: Controller, read: Event) -> bool:
    type_of, own = controller.values.type_of, controller.binder.ownership.own
    parent = type_of(read.object) if read.object else None
    if controller.python or not (own and parent and parent.package):
        return False
    dependent = type_of(own)
    is_pair = bool(read.detail and controller.binder.ownership.names_own(read.detail))
    writes = (it.object for it in controller.events(Kind.ANY_WRITE) if it.object)
    signs_in = any(same_type(type_of(it), parent) for it in writes)
    return may_be_held(controller, parent, dependent.name if dependent else "", is_linked=is_pair or signs_in)
