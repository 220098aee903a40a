"""The chains of calls by which the own object's deletion leads to a site."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

from reconlint.analysis.binding.evaluation import Values
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.queries.call_trees import events_under
from reconlint.analysis.queries.guards import enclosing
from reconlint.analysis.queries.layout import flows, is_nested, may_precede
from reconlint.analysis.scenario import DELETING
from reconlint.analysis.values import DELETION_STAMP, Value
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.intent import names_deletion_phase
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Expr, Global, Op
from reconlint.ir.instructions import Branch

_MOST_OPERATORS = 4  # between a test and the timestamp that it asks about


def deletion_way(controller: Controller, site: Site) -> tuple[Site, ...]:
    """One chain of calls by which deletion leads to a site; empty if there is none.

    The site itself may lie in a helper that a live object's pass calls too.
    """
    if not controller.reaches(site, DELETING):
        return ()
    return _way_from(_is_for_deletion, controller, site) or _way_from(_is_shared_teardown, controller, site)


def _way_from(begins: Callable[[Controller, Site], bool], controller: Controller, site: Site) -> tuple[Site, ...]:
    callers = controller.survey(DELETING).callers
    chains: dict[Site, tuple[Site, ...]] = {site: (site,)}
    pending = [site]
    for inner in pending:
        if begins(controller, inner):
            return _outwards(controller, chains[inner])
        for caller in callers.get(inner.frame, ()):
            if caller not in chains:
                chains[caller] = (caller, *chains[inner])
                pending.append(caller)
    return ()


def with_callers(controller: Controller, site: Site) -> list[Site]:
    """The site, and every call of a deletion pass that leads to it."""
    callers = controller.survey(DELETING).callers
    found, seen = [site], {site.frame}
    pending = [site.frame]
    for frame in pending:
        for caller in callers.get(frame, ()):
            found.append(caller)
            if caller.frame not in seen:
                seen.add(caller.frame)
                pending.append(caller.frame)
    return found


def may_run_before(controller: Controller, first: Site, second: Site) -> bool:
    """Whether a deletion pass can go on from one site to the other, by any of their callers."""
    later = with_callers(controller, second)
    pairs = ((one, other) for one in with_callers(controller, first) for other in later if one.frame is other.frame)
    return any(may_precede(one.frame, one.index, other.index) for one, other in pairs)


def precedes(first: Sequence[Site], second: Sequence[Site]) -> bool:
    """Whether one chain of calls comes before the other in a function that they share."""
    last: dict[Frame, int] = {}
    for site in second:
        last[site.frame] = max(site.index, last.get(site.frame, 0))
    return any(site.index < last.get(site.frame, 0) for site in first)


def _is_for_deletion(controller: Controller, site: Site) -> bool:
    return controller.on_deletion_path(site) or _is_in_deletion_phase(controller, site)


def _is_in_deletion_phase(controller: Controller, site: Site) -> bool:
    """`case PhaseTerminating:` stands for the deletion in a state machine, if the finalizer goes in that arm."""
    if not site.frame.holds & Kind.REMOVAL or not controller.survey(DELETING).tested_deletion:
        return False
    arms = [it for it in enclosing(site) if _compares_with_deletion_phase(it.test, it.holds)]
    removals = (it for it in site.frame.active if arms and it.holds & Kind.REMOVAL and it.index >= site.index)
    return any(arms[-1] in enclosing(it) for it in removals)


def _is_shared_teardown(controller: Controller, site: Site) -> bool:
    return bool(site.frame.holds & Kind.REMOVAL) and site in _teardown(controller, site.frame)


@lru_cache(maxsize=64)
def _teardown(controller: Controller, frame: Frame) -> set[Site]:
    """The sites of an arm for deletion that may have a second cause, such as the owner's deletion.

    Such an arm removes the finalizer, and makes nothing.
    """
    found: set[Site] = set()
    removals = [it for it in frame.active if it.holds & Kind.REMOVAL]
    for test, asked in ((Site(frame, at), it.test) for at, it in enumerate(frame.code) if type(it) is Branch):
        nested = [it for it in removals if is_nested(it, test)]
        if not (nested and _asks_about_deletion(controller.values, controller.values.argument(test, asked))):
            continue
        inside = [it for it in frame.active if is_nested(it, test)]
        for last in nested:
            arm = [it for it in inside if flows(frame, it.index, last.index)]
            is_own = any(it.kind & Kind.REMOVAL and controller.is_own(it.object) for it in events_under(last))
            if is_own and not any(it.holds & (Kind.CREATE | Kind.FINALIZER_ADD) for it in arm):
                found.update(arm)
    return found


def _asks_about_deletion(values: Values, answer: Value, depth: int = _MOST_OPERATORS) -> bool:
    """Whether it says if some object, the own one or another, is being deleted."""
    call = answer.origin
    effect = call.meaning.effect if call else None
    if answer.field in DELETION_STAMP or effect is Effect.TESTS_DELETING:
        return True
    is_derived = depth and (answer.op or effect is Effect.IS_ZERO)
    return bool(is_derived) and any(_asks_about_deletion(values, it, depth - 1) for it in values.parts(answer))


def _compares_with_deletion_phase(test: Expr, truth: bool) -> bool:
    sides = test.args if isinstance(test, Op) and test.op == ("==" if truth else "!=") else ()
    return any(isinstance(it, Global) and names_deletion_phase(it.name) for it in sides)


def _outwards(controller: Controller, way: tuple[Site, ...]) -> tuple[Site, ...]:
    callers = controller.survey(DELETING).callers
    while outer := next(filter(controller.on_deletion_path, callers.get(way[0].frame, ())), None):
        way = (outer, *way)
    return way
