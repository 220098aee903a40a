"""What may make up for a cleanup step that fails: the garbage collector, another step, or another finalizer."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from reconlint.analysis.facts import Retry
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.arms import failed_calls
from reconlint.analysis.queries.call_trees import events_under
from reconlint.analysis.queries.deletion.adoption import deletes_adopted_kind, deletes_ownerless_kind
from reconlint.analysis.queries.deletion.aftermath import Outcome, aftermath
from reconlint.analysis.queries.deletion.cleanup import Cleanup, cleanup_steps, deletion_calls, own_removals
from reconlint.analysis.queries.deletion.lost_errors import is_for_one_error, where_lost
from reconlint.analysis.queries.finalizers.owners import is_of_owned_kind
from reconlint.analysis.queries.kinds import kind_of
from reconlint.analysis.queries.layout import in_order
from reconlint.analysis.scenario import DELETING, Ending, Failure, Moment, Stop, Watch
from reconlint.analysis.values import ELEMENT, Role, Value, finalizers_owner
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.conditions import CLUSTER_WIDE_KINDS
from reconlint.frameworks.kopf import TEMPORARY
from reconlint.frameworks.words import words
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Expr, Op, Var
from reconlint.ir.instructions import Assign, Call, Catch, Instruction, Raise

_SEARCH_LIMIT = 40
_CLAIM = "PersistentVolumeClaim"  # one that a StatefulSet makes has no owner, and outlives it


def may_be_collected(controller: Controller, delete: Event) -> bool:
    """Whether the object is in the cluster, and an owner reference can reach it, so that it may go in any case."""
    if delete.external:
        return any(_is_kubectl_delete(controller, it) for it in delete.site.stack)
    if controller.python:
        if _is_fatal(controller, delete) and deletes_ownerless_kind(controller.binder.program, delete.site):
            return False
        return _is_given_own_namespace(controller, delete) or _may_be_adopted(controller, delete)
    kind = kind_of(controller, delete)
    addresses = () if kind in CLUSTER_WIDE_KINDS or kind == _CLAIM else _addresses(controller, delete)
    if any(_is_own_namespace(controller, it) for it in addresses):
        return True
    return delete.object is not None and is_of_owned_kind(controller, delete.object)


def is_checked_afterwards(controller: Controller, delete: Event, outcomes: list[Outcome]) -> bool:
    """Whether the pass may go on to keep the finalizer, waiting or looking for what is left."""
    kept = [it.ending for it in outcomes if not (it.released or it.mark.removal or it.returns_error)]
    is_listed = delete.object is not None and delete.object.field == ELEMENT
    if any(_is_waiting(controller, it) or (is_listed and it.succeeds) for it in kept):
        return True
    # In Python any later call may raise, so only a wait shows that the look is a check.
    looks = _external_looks(controller) if kept and delete.external and not controller.python else ()
    return any(_names_same_thing(delete.site, it) and in_order(delete.site, it) for it in looks)


def is_repeated_when_gone(controller: Controller, delete: Event, lost: Site) -> bool:
    """Whether the pass that no longer finds the own object makes the lost call too, and so tries it again."""
    if not controller.first_read:
        return False
    kind = kind_of(controller, delete)

    def step(mark: None, moment: Moment) -> Stop | None:
        site = moment.event.site
        is_same = site.name == lost.name and any(kind_of(controller, it) == kind for it in events_under(site))
        return Stop() if is_same and moment.in_not_found else None

    watch = Watch(Kind.DELETE | Kind.STEP, step)
    return any(it.stopped for it in controller.suppose(controller.first_read, Failure.NOT_FOUND, watch))


def is_side_step(controller: Controller, cleanup: Cleanup) -> bool:
    """Whether the pass insists on another delete, or on this one elsewhere. Its author has chosen what matters."""
    call, site = cleanup.call, cleanup.call.site
    if any(_clears_the_way(controller, call, it.call) for it in cleanup_steps(controller)):
        return True
    others = (it.call.site for it in _insisted_on(controller) if it.call.external or not call.external)
    if _is_main_delete(controller, call):
        return any(it.name == site.name for it in others)
    return any((call.external and it.name == site.name) or in_order(site, it) or in_order(it, site) for it in others)


def keeps_another_finalizer(
    controller: Controller, cleanup: Cleanup, outcome: Outcome, outcomes: list[Outcome]
) -> bool:
    """Whether the failure skips the removal of the step's own finalizer, and a later one goes instead."""
    removed = outcome.mark.removal
    if removed is None:
        return False
    reached = {it.mark.removal for it in outcomes}
    skipped = (it for it in own_removals(controller) if it not in reached and _name(it) != _name(removed))
    # A helper that removes the name in memory and then sends a patch for it makes one removal.
    others = (
        it.site for it in skipped if it.site.frame is not removed.site.frame or it.site.index < removed.site.index
    )
    return any(in_order(cleanup.call.site, it) and in_order(it, removed.site) for it in others)


def is_kept_in_rebuilt_list(controller: Controller, lost: Site) -> bool:
    """Whether a loop over the finalizers puts the current one into a new list or set when this call has failed."""
    frame = lost.frame
    for at, it in enumerate(frame.code[lost.index :], lost.index):
        if added := _added_by(it):
            kept = controller.values.of(frame, added, at).main
            is_finalizer = kept.field == ELEMENT and kept.parent and finalizers_owner(kept.parent)
            if is_finalizer and lost.index in failed_calls(Site(frame, at)):
                return True
    return False


def _added_by(instruction: Instruction) -> Expr | None:
    """The `name` in `append(list, name)` or `set.Insert(name)`."""
    if isinstance(instruction, Call):
        is_insert = getattr(instruction.callee, "name", "") in ("Insert", "Add")
        return instruction.args[-1] if is_insert and instruction.args else None
    value = instruction.value if isinstance(instruction, Assign) else None
    return value.args[-1] if isinstance(value, Op) and value.op == "append" else None


def _is_fatal(controller: Controller, delete: Event) -> bool:
    """Whether its failure raises `PermanentError`. Such code does not count on the garbage collector."""
    return any(
        it.ending.is_terminal and not it.ending.singled and it.returns_error for it in aftermath(controller, delete)
    )


def _is_kubectl_delete(controller: Controller, site: Site) -> bool:
    """Its target is in the cluster, and a command line does not show what owns that."""
    values = controller.values
    parts = (part for it in values.arguments(site) for part in (it, *values.parts(it)))
    said = {*site.words, *site.strings.split(), *(it.text for it in parts)}
    return {"kubectl", "delete"} <= said and "exec" not in said


def _is_main_delete(controller: Controller, call: Event) -> bool:
    """`DeleteBucket`, where the own object is a `Bucket` or a `StorageBucket`."""
    read = controller.first_read
    named = call.site.words[1:] if call.external else ()
    return read is not None and bool(named) and words(kind_of(controller, read))[-len(named) :] == named


def _clears_the_way(controller: Controller, call: Event, later: Event) -> bool:
    """Whether a function goes on from one external delete to another, and passes on the second one's failure."""
    pair = in_order(call.site, later.site) if call.external and later.external else None
    if not pair:
        return False
    outcomes = aftermath(controller, later)
    if not controller.python and any(it.returns_error and not it.released for it in outcomes):
        return True
    released, callers = [it for it in outcomes if it.released], pair.first.stack[:-1]
    return bool(released) and all(where_lost(it.ending, it.mark.carried) in callers for it in released)


def _name(removal: Event) -> object:
    name = removal.detail
    return name and (name.text or name.name)


@lru_cache(maxsize=1)
def _insisted_on(controller: Controller) -> list[Cleanup]:
    def insists(outcomes: list[Outcome]) -> bool:
        # An uncaught exception is no choice, nor is a handler for one particular error.
        held = (it for it in outcomes if not it.released)
        holds = any(not controller.python or (it.mark.left and not is_for_one_error(it.ending)) for it in held)
        return holds and all(it.ending.singled or it.ending.guessed for it in outcomes if it.released)

    return [it for it in cleanup_steps(controller) if insists(aftermath(controller, it.call))]


@lru_cache(maxsize=1)
def _external_looks(controller: Controller) -> list[Site]:
    return [it.call.site for it in deletion_calls(controller, Kind.READ | Kind.LIST) if it.call.external]


def _names_same_thing(delete: Site, look: Site) -> bool:
    return len(delete.words) == 1 or not set(delete.words[1:]).isdisjoint(look.words)


def _is_waiting(controller: Controller, ending: Ending) -> bool:
    """Whether it asks to come back, and not because something else has failed."""
    names = ending.error.const if ending.error else None
    if isinstance(names, tuple):
        return TEMPORARY in names and not any(any(map(_is_in_handler, it.stack)) for it in _raises(controller, ending))
    return not ending.fails and ending.retry is not Retry.NONE


def _raises(controller: Controller, ending: Ending) -> list[Site]:
    """Those on the way. One in a helper that was not walked shows only as a call that never returns."""
    written = [it.site for it in ending.leaves if isinstance(it.site.frame.code[it.site.index], Raise)]
    results = controller.survey(DELETING).results
    passed = (it for sites in ending.touched for it in sites if it in results)
    return written or [it for it in passed if all(raised for _, raised in results[it])]


def _is_in_handler(site: Site) -> bool:
    frame = site.frame
    earlier = enumerate(frame.code[: site.index])
    return any(isinstance(it, Catch) and frame.shape.dominates(at, site.index) for at, it in earlier)


@lru_cache(maxsize=1)
def _look_ups(controller: Controller) -> dict[Value, Site]:
    """The read or list that fills each buffer."""
    return {it.object.original: it.site for it in controller.events(Kind.READ | Kind.LIST) if it.object}


def _addresses(controller: Controller, delete: Event) -> Iterator[Value]:
    """The values that say where the deleted object is: in the call, in its literal, or in the look-up that found it."""
    values = controller.values
    found = _operands(controller, delete.site)
    if delete.object and (look := _look_ups(controller).get(delete.object.root.original)):
        found += _operands(controller, look)
    for value in found:
        yield value
        if len(found) < _SEARCH_LIMIT and not value.parent and not controller.is_own(value):
            found += [it for it in values.parts(value) if it not in found]


def _operands(controller: Controller, site: Site) -> list[Value]:
    """Its arguments, and those of `Secrets(namespace)` in a typed client's call."""
    client, frame = getattr(site.call.callee, "base", None), site.frame
    # The receiver's origin lies deep in generated code, where that is in the project.
    written = [frame.sites.get(at) for at in frame.shape.reaching(client, site.index)] if type(client) is Var else []
    makers = dict.fromkeys([site, *written, site.receiver.origin if site.receiver else None])
    return [value for it in makers if it for value in controller.values.arguments(it)]


def _is_own_namespace(controller: Controller, value: Value) -> bool:
    if value.role is Role.KEY or (value.root.role is Role.KEY and value.field in ("Namespace", "NamespacedName")):
        return True
    if value.origin and value.origin.name == "GetNamespace":
        return controller.is_own(value.origin.receiver)
    return value.field == "Namespace" and controller.is_own(value.parent)


def _is_given_own_namespace(controller: Controller, delete: Event) -> bool:
    values = controller.values
    given = [value.main for value in values.arguments(delete.site)]
    given += [it.main for value in given if (it := values.entry(value, "namespace"))]  # `**keywords`
    return any("namespace" in (it.field, it.hint) and not (it.parent and it.parent.field == "spec") for it in given)


def _may_be_adopted(controller: Controller, delete: Event) -> bool:
    """An owner reference cannot reach a namespace that the spec chooses."""
    places = controller.values.arguments(delete.site)[1:]
    is_chosen = any(it.main.parent and it.main.parent.field == "spec" for it in places)
    return not is_chosen and deletes_adopted_kind(controller.binder.program, delete.site)
