"""Finds the changes by which every successful reconcile stores a status that it has never stored before."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from reconlint.analysis.interpreter.facts import Taint, taint_of
from reconlint.analysis.interpreter.trail import Did, Node, Step
from reconlint.analysis.values import ELEMENT
from reconlint.analysis.world.fresh_values import FreshValues, Source
from reconlint.analysis.world.guards import Guards, field_tested, is_up_to_user
from reconlint.analysis.world.outcomes import Outcome
from reconlint.analysis.world.simulator import Seed, Simulator
from reconlint.ir.events import Kind

_COMPARES_STATUS: Final = re.compile(r"\.Status [!=]=|\.LastTransitionTime\b|Equal\(")


class FreshWrite(NamedTuple):
    source: Source
    change: Step
    save: Step
    outcome: Outcome
    is_guarded: bool  # some successful reconciles do without it, though none by what status holds


def fresh_writes(simulator: Simulator, with_coarse: bool) -> Iterator[FreshWrite]:
    """`with_coarse`: values in whole seconds count too."""
    if not simulator.events(Kind.STATUS_CHANGE):
        return
    tests = Guards(simulator.outcomes(Seed.LIVE))
    changes = [(one, step) for one in tests.outcomes if one.succeeds for step in one.events(Kind.STATUS_CHANGE)]
    fresh, seen = FreshValues(simulator.binder), set()
    for outcome, change in changes:
        event = change.event
        if not (event and taint_of(change.node.operands) & Taint.FRESH) or event in seen:
            continue
        seen.add(event)
        source = fresh.in_status(event) if simulator.is_own(event.object) else None
        if not source or (source.is_coarse and not with_coarse):
            continue
        saves = (step for step in outcome.events(Kind.ANY_WRITE) if _saves(simulator, step, change))
        save = next(saves, change if event.meaning.saved or simulator.driver.finalizer else None)
        is_upsert = _replaces_blindly(change, source)
        # A stamp that waits for status to differ marks a transition.
        if is_upsert:
            is_transition = tests.enclose(Step((), Node(None, Did.EVENT, source.sites[0].frame, source.sites[0].index)))
        else:
            is_transition = tests.enclose(change) or source.is_conditional(change)
        if save and not is_transition:
            found = tests.of(save) + ([] if is_upsert else tests.of(change))
            deciding = [guard for guard in found if not is_up_to_user(guard)]
            if not any(map(field_tested, deciding)):
                yield FreshWrite(source, change, save, outcome, bool(deciding))


def _replaces_blindly(change: Step, source: Source) -> bool:
    """`conditions[i] = fresh` in the function that makes it, with no look at whether the old one differs."""
    site = change.site
    is_beside = site.name == ELEMENT and site.frame is source.sites[0].frame
    return is_beside and not _COMPARES_STATUS.search(site.frame.function.text)


def _saves(simulator: Simulator, write: Step, change: Step) -> bool:
    is_deferred = any(site.call.mode == "defer" for site in write.stack)
    is_status = write.kind == Kind.STATUS_WRITE or not simulator.model.traits.status_subresource
    is_own = bool(write.event and simulator.is_own(write.event.object))
    return is_own and is_status and (is_deferred or write.order() >= change.order())
