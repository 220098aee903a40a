"""How code uses the nil or empty result of a read that gave NotFound."""

from __future__ import annotations

from typing import Final, NamedTuple

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Site
from reconlint.analysis.interpreter.trail import Did, Step, shared_calls
from reconlint.analysis.values import NAME, Value, is_api_type
from reconlint.analysis.world import resources
from reconlint.analysis.world.lost_errors import precedes
from reconlint.analysis.world.outcomes import Outcome, Trial
from reconlint.frameworks.waiting import SET_BY_SERVER
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Op
from reconlint.ir.instructions import Branch
from reconlint.ir.mentions import expressions_in

_MOST_PARTS: Final = 30
_FILLS: Final = Kind.READ | Kind.CREATE | Kind.COPY | Kind.ESCAPE


class Use(NamedTuple):
    step: Step  # with an event if the empty object is sent, and with none if nil is dereferenced
    source: Site  # the call that gave the result, to the function that holds the use or leads to it
    passed: Site | None  # the call by which that function hands it to a helper
    is_guarded: bool  # a test that cannot be decided leads here, and might lead elsewhere


def empty_use(binder: Binder, trial: Trial, outcome: Outcome) -> Use | None:
    steps = outcome.aftermath()
    is_own = binder.ownership.is_own(trial.event.object)
    for at, step in enumerate(steps):
        if step.did is Did.DEFAULT or (step.kind & _FILLS and _is_same_buffer(trial, step)):
            is_own = False
        if step.did is Did.USE or (is_own and _takes_name(binder, step)):
            depth = shared_calls(trial.call.callers, step.callers)
            passed = step.stack[depth] if depth < len(step.callers) else None
            guards = [one for one in steps[:at] if _guards(one, step)]
            if _is_late_operand(step) or any(SET_BY_SERVER.search(one.place.code) for one in guards):
                return None
            source, handler = trial.call.stack[depth], trial.call.stack[depth].call.handler
            if handler and step.stack[depth].index <= source.index:
                return None  # the name was just as unbound on the loop's first turn
            is_caught = handler is not None and step.stack[depth].index < handler.index
            return Use(step, source, passed, bool(guards) or is_caught)
    return None


def is_seen_before(binder: Binder, trial: Trial, outcome: Outcome) -> bool:
    """Whether the path has read or created the same sort of object, so that only a race can lose it."""
    sort = resources.subject(binder, trial.call)
    steps = (step for step in outcome.events(Kind.READ | Kind.CREATE) if step.order() < trial.call.order())
    return any(
        (step.event is trial.event or (sort and resources.subject(binder, step) == sort))
        and _may_share_type(binder, step, trial.call)
        and (step.kind == Kind.CREATE or (precedes(step, trial.call) and _may_share_name(binder, step, trial.call)))
        for step in steps
    )


def _is_late_operand(use: Step) -> bool:
    """In `return err == nil && node.GetName() == name`, the call is lowered as if it were always made."""
    following = use.node.frame.code[use.node.at : use.node.at + 2]
    exprs = (expr for instruction in following for expr in expressions_in(instruction))
    return not use.event and any(isinstance(expr, Op) and expr.op in ("and", "or") for expr in exprs)


def _may_share_type(binder: Binder, one: Step, other: Step) -> bool:
    """Two API groups may each have a kind of the same name."""
    objects = [step.event.object for step in (one, other) if step.event and step.event.object]
    return len({of.package for of in map(binder.values.type_of, objects) if of and is_api_type(of)}) < 2


def _may_share_name(binder: Binder, one: Step, other: Step) -> bool:
    keys = [step.event.detail.main for step in (one, other) if step.event and step.event.detail]
    names = [binder.values.entry(key, "Name") or key for key in keys]
    spellings = {name.text or name.field or name.name or name.hint or None for name in names}
    return len(spellings) < 2 or None in spellings


def _is_same_buffer(trial: Trial, step: Step) -> bool:
    return step.event is not None and step.event.object is trial.event.object


def _takes_name(binder: Binder, step: Step) -> bool:
    """Whether a request changes something whose name is made from the name of the reconciled object in memory."""
    event, values = step.event, binder.values
    if step.did is not Did.EVENT or not event or not event.kind & (Kind.CREATE | Kind.DELETE) or not event.object:
        return False
    frames = {None, *[site.frame for site in step.stack]}  # a helper's values are those of its first caller
    found: list[Value] = [event.object]
    for value in found:
        if value.parent and value.field in NAME and binder.ownership.is_own(value.parent):
            return True
        if len(found) < _MOST_PARTS and not value.options and value.frame in frames:
            named = [values.entry(value.main, name) for name in ("ObjectMeta", "Name")]
            found += [part for part in list(filter(None, named)) or values.parts(value) if part not in found]
    return False


def _guards(choice: Step, use: Step) -> bool:
    frame, depth = choice.node.frame, len(choice.callers)
    test = frame.code[choice.node.at]
    if choice.did is not Did.CHOICE or not isinstance(test, Branch):
        return False
    if choice.callers != use.callers[:depth] or depth > len(use.callers):
        return bool(choice.branch)
    return frame.shape.meeting(test.yes.index, test.no.index) > use.stack[depth].index
