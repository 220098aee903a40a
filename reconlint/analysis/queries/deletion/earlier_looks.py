"""Whether a read or list ahead of a delete keeps the next try from meeting NotFound there."""

from __future__ import annotations

from functools import lru_cache
from itertools import islice

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.deletion.cleanup import Cleanup, deletion_calls, own_removals
from reconlint.analysis.queries.deletion.deletion_path import may_run_before, with_callers
from reconlint.analysis.queries.finalizers.questions import is_apply
from reconlint.analysis.queries.guards import deciding
from reconlint.analysis.queries.kinds import ANY_KIND, UNKNOWN_KIND, kind_of, kind_words
from reconlint.analysis.queries.layout import in_order, may_precede
from reconlint.analysis.queries.origins import operands
from reconlint.analysis.scenario import DELETING, Failure, Stop, Watch
from reconlint.analysis.values import ELEMENT
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.words import verb
from reconlint.ir.events import Kind
from reconlint.ir.expressions import NIL, Op, Var

_MOST_LOOKS = 6  # each costs a walk
_MOST_FINDS = 16  # so does each of these, for every later delete


def is_looked_up_first(controller: Controller, cleanup: Cleanup) -> bool:
    """Whether a read or list of the same thing comes first, so that the next try finds nothing to delete."""
    if any(map(_is_given_what_was_found, cleanup.way)):
        return True
    looks, call = _looks(controller), cleanup.call
    on_the_way = ((site, at, it) for site in cleanup.way for at, it in looks.get(site.frame, ()))
    earlier = (it for site, at, it in on_the_way if may_precede(site.frame, at, site.index))
    reads = [it for it in dict.fromkeys(earlier) if it.external == call.external]
    if _is_looped(cleanup) and any(it.kind == Kind.LIST for it in reads):
        return True
    alike = [it for it in reads if _may_be_same(controller, it, call)]
    if call.external or len(alike) > _MOST_LOOKS:
        return bool(alike)
    is_plain = any(it.kind == Kind.LIST or _is_paired(it, call) for it in alike)
    return is_plain or any(_can_spare(controller, it, call) for it in alike)


def is_skipped_next_time(controller: Controller, call: Event, steps: list[tuple[Cleanup, Event]]) -> bool:
    """Whether the call is made only once another object has been found and deleted.

    `steps` are the calls that find an object, each with its delete. A delete may itself be what finds it.
    """
    finds = (find.call for find, deleted in steps if find.call is not call and in_order(deleted.site, call.site))
    return any(_skips_when_absent(controller, find, call) for find in islice(finds, _MOST_FINDS))


def is_made_first(controller: Controller, call: Event) -> bool:
    """Whether the pass creates or applies an object of this kind on its way here, so that every try has one."""
    kind = set() if call.external else kind_words(controller, call)
    writes = controller.events(Kind.CREATE | Kind.WRITE, DELETING) if kind else ()
    makes = (it for it in writes if not it.external and (it.kind == Kind.CREATE or is_apply(it)))
    alike = (it for it in makes if kind_words(controller, it) == kind and _may_make(it, call))
    return any(may_run_before(controller, it.site, call.site) for it in alike)


def is_handed_out(controller: Controller, delete: Cleanup) -> bool:
    """Whether a loop takes what it deletes from a collection that is neither written out nor part of the own object."""
    members = (it for it in operands(controller, delete.call) if it.field == ELEMENT)
    return _is_looped(delete) and any(not controller.is_own(it.root) for it in members)


def deleted_after(controller: Controller, deletes: list[Cleanup]) -> list[tuple[Cleanup, Event]]:
    """Each read of an API object that a step deletes, with that delete."""
    in_cluster = [it.call for it in deletes if not it.call.external]
    by_object = {it.object.original: it for it in reversed(in_cluster) if it.object}
    by_client = {(it.site.frame, _client_name(it)): it for it in in_cluster if not it.object}

    def delete_of(read: Event) -> Event | None:
        if read.object and read.object.original in by_object:
            return by_object[read.object.original]
        delete = by_client.get((read.site.frame, _client_name(read)))
        return delete if delete and read.site.index < delete.site.index else None

    reads = deletion_calls(controller, Kind.READ) if in_cluster else []
    return [(it, delete) for it in reads if not it.call.external and (delete := delete_of(it.call))]


def is_fetched_beside(read: Event, delete: Event) -> bool:
    """Whether a function on the way to the delete reads the object, itself or by a getter that does nothing else."""
    frame = read.site.frame
    is_getter = verb(frame.function.name) == "read" and sum(bool(it.holds & Kind.FALLIBLE) for it in frame.active) == 1
    askers = (frame, frame.caller.frame) if is_getter and frame.caller else (frame,)
    return any(it.frame in askers for it in delete.site.stack)


def _is_given_what_was_found(site: Site) -> bool:
    """`if found != nil { delete(found) }`, where a read gave `found`."""
    frame = site.frame
    for guard in deciding(site) if verb(site.name) == "delete" and frame.holds & Kind.READ else ():
        if isinstance(test := guard.test, Op) and test.op == ("!=" if guard.holds else "=="):
            found, other = test.args
            if isinstance(found, Var) and other == NIL and found in site.args:
                makers = filter(None, map(frame.sites.get, frame.shape.reaching(found, guard.at)))
                if any(it.holds & Kind.READ and len(it.call.results) > 1 for it in makers if it.is_call):
                    return True
    return False


def _may_make(create: Event, call: Event) -> bool:
    """A read looks at what has just been made. A delete may well be of another object than a helper makes."""
    made, deleted = (it.object.original.literal if it.object else None for it in (create, call))
    return call.kind == Kind.READ or create.site.frame is call.site.frame or (made is not None and made is deleted)


def _is_looped(cleanup: Cleanup) -> bool:
    return any(site.frame.shape.loop_around(site.index) is not None for site in cleanup.way)


@lru_cache(maxsize=1)
def _looks(controller: Controller) -> dict[Frame, list[tuple[int, Event]]]:
    """For each function, where it reads something other than the own object, itself or through a helper."""
    found: dict[Frame, list[tuple[int, Event]]] = {}
    for read in controller.events(Kind.READ | Kind.LIST, DELETING):
        for caller in () if controller.is_own(read.object) else with_callers(controller, read.site):
            found.setdefault(caller.frame, []).append((caller.index, read))
    return found


def _is_paired(read: Event, delete: Event) -> bool:
    """Whether the delete is given what the read fetches, or goes through the same client in the same function."""
    if delete.object:
        return read.object is not None and read.object.original is delete.object.original
    return read.site.frame is delete.site.frame and _client_name(read) == _client_name(delete)


def _can_spare(controller: Controller, read: Event, delete: Event) -> bool:
    """Whether NotFound from the read can keep the pass from the delete without failing it. Credentials do not."""
    goals = {delete, *own_removals(controller), *controller.events(Kind.CREATE)}
    watch = Watch(Kind.CREATE | delete.kind | Kind.REMOVAL, lambda mark, moment: Stop(), goals.__contains__)
    endings = controller.suppose(read, Failure.NOT_FOUND, watch, DELETING)
    return not endings or any(it.stopped is not delete and not it.fails for it in endings)


def _skips_when_absent(controller: Controller, read: Event, call: Event) -> bool:
    goals = {read, call, *own_removals(controller)}
    watch = Watch(Kind.READ | call.kind | Kind.REMOVAL, lambda mark, moment: Stop(), goals.__contains__)
    endings = controller.suppose(read, Failure.NOT_FOUND, watch, DELETING)
    return all(it.stopped is not call for it in endings) and any(it.stopped or it.succeeds for it in endings)


def _may_be_same(controller: Controller, read: Event, delete: Event) -> bool:
    if read.external:
        nouns = set(read.site.words[1:]) & set(delete.site.words[1:])
        return read.site.frame is delete.site.frame or bool(nouns and read.site.package == delete.site.package)
    if read.kind == Kind.LIST and read.site.name.startswith("list_namespaced_"):
        these, those = (kind_words(controller, it) - {"list"} for it in (read, delete))
        return not (these and those and these.isdisjoint(those))
    # A lister's field often has a shortened name.
    short, long = sorted((kind_of(controller, it).removesuffix("List") for it in (read, delete)), key=len)
    if long.endswith(short) or kind_of(controller, delete) in (UNKNOWN_KIND, *ANY_KIND):
        return True
    return kind_of(controller, read) in (UNKNOWN_KIND, *ANY_KIND) and not _serves_earlier_step(read, delete)


def _serves_earlier_step(read: Event, delete: Event) -> bool:
    """Whether the read lies in a helper that has a delete of its own to make."""
    pair = in_order(read.site, delete.site)
    return bool(pair and pair.first.holds & Kind.DELETE)


def _client_name(event: Event) -> str:
    """`Secrets` in `core.Secrets(ns).Get`; `namespaced_secret` in `read_namespaced_secret`."""
    site = event.site
    maker = site.receiver.origin if site.receiver else None
    return site.name.partition("_")[2] or (maker.name if maker else "")
