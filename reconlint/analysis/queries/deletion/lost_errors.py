"""Where on its way up a failure is lost."""

from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.binding.evaluation import Values
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.call_trees import is_tail_call
from reconlint.analysis.queries.layout import flows
from reconlint.analysis.scenario import Ending
from reconlint.frameworks.intent import says_retry
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Var
from reconlint.ir.instructions import Call, Raise, Return
from reconlint.ir.mentions import expressions_in


def where_lost(ending: Ending, carried: Event | None) -> Site:
    """The outermost call that the failure comes out of. `carried` is the last return or raise that passed it on."""
    sites = [ending.witness[0].site, *(event.site for event in ending.steps(Kind.BACK))]
    depths = {site.frame: depth for depth, site in enumerate(sites)}
    reached = [depths.get(test.site.frame, 0) for test in ending.steps(Kind.TEST)]
    if carried:
        site = carried.site
        ways_out = reversed(site.stack) if isinstance(site.frame.code[site.index], Raise) else [site]
        reached += [depths[it.frame] + 1 for it in ways_out if it.frame in depths][:1]
    depth = min(max(reached, default=0), len(sites) - 1)
    while carried and depth + 1 < len(sites) and _is_returned(sites[depth]):
        depth += 1
    return sites[depth]


def _is_returned(site: Site) -> bool:
    """`return f()`, where `f` gives something."""
    return is_tail_call(site) and bool(site.call.results)


def _returns_from(site: Site, frame: Frame) -> bool:
    """Whether the call gives what that frame returns."""
    targets = site.targets or ()
    inner = (it for target in targets for it in target.active if it.entered and _is_returned(it))
    return frame in targets or any(_returns_from(it, frame) for it in inner)


def is_shadowed(site: Site) -> bool:
    """Whether its error goes to an inner variable, while the function later returns an outer one of that name."""
    return any(it.first <= site.call.results[-1].first for it in _namesakes_returned(site, site))


def is_left_unset(values: Values, site: Site) -> bool:
    """Whether a caller returns a variable of its error's name that nothing has set, and so is always nil."""
    found = ((call, var) for call in site.stack[:-1] for var in _namesakes_returned(site, call))
    return any(_is_never_set(call.frame, var) and values.argument(call, var).const is None for call, var in found)


def _is_never_set(frame: Frame, var: Var) -> bool:
    return not var.captured and all(at == var.first for at in frame.shape.definitions.get(var, ()))


def _namesakes_returned(site: Site, start: Site) -> list[Var]:
    """The other variables, named like the call's error, that a function returns from `start` on."""
    if not site.call.results or not (inner := site.call.results[-1]).name:
        return []
    returned = (it.values[-1] for it in start.frame.code[start.index :] if isinstance(it, Return) and it.values)
    return [it for it in returned if isinstance(it, Var) and it.name == inner.name and it is not inner]


def _is_assigned_first(frame: Frame, var: Var, start: int) -> bool:
    for at, instruction in enumerate(frame.code[start:], start):
        if var in expressions_in(instruction):
            site = frame.sites.get(at)
            return site is not None and any(_is_assigned_first(*it, 0) for it in _parameters_for(site, var))
        if isinstance(instruction, Call) and var in instruction.results and flows(frame, start, at):
            return True
    return False


def _parameters_for(site: Site, var: Var) -> Iterator[tuple[Frame, Var]]:
    """Where a helper that is given the variable holds it."""
    for target in site.targets or () if site.entered and not site.callback else ():
        if target.caller is site:  # which also ends a recursion
            pairs = zip(reversed(site.args), reversed(target.function.params), strict=False)
            yield from ((target, param) for arg, param in pairs if arg is var)


def asks_for_retry(site: Site) -> bool:
    """Whether it puts a key on a queue, or sets a field that says when to come back."""
    return any(map(says_retry, (site.name, site.receiver.field if site.receiver else "")))
