"""The tests that decide whether a reconcile makes some call or change, or succeeds without it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.interpreter.trail import Did, Node, Step
from reconlint.analysis.world.cells import Path
from reconlint.analysis.world.fields import Field
from reconlint.analysis.world.outcomes import Outcome
from reconlint.frameworks.words import says_error
from reconlint.ir.expressions import Var
from reconlint.ir.instructions import Branch

_GIVEN: Final = ("spec", "name", "namespace")


def guards(outcomes: list[Outcome], site: Site) -> list[Step]:
    """The choices that all paths to a site make the same way. One whose other way only fails is a mere check."""
    ends = [outcome.state.trail for outcome in outcomes if not outcome.fault]
    ahead = _history(node for end in ends if end for node in _just_before(end, site, {}))
    successes = _history(one.state.trail for one in outcomes if one.succeeds and not one.fault)
    taken, open_ways = _choices(ahead), _choices(successes)
    others = (((frame, at, not way), node) for (frame, at, way), node in taken.items())
    return [Step((), node) for other, node in others if other not in taken and other in open_ways]


def wording(binder: Binder, guard: Step) -> list[str]:
    """The code of a test, and of the helper whose answer it takes."""
    asked = binder.calls.site(guard.node.frame, max(guard.node.at - 1, 0))
    return [guard.place.code, *(callee.function.text for callee, _ in asked.callees if callee.function)]


def field_tested(guard: Step) -> Path:
    """The field of the reconciled object that a guard asks about. Empty if it asks about something else."""
    field = guard.fact.symbol.name if guard.fact and guard.fact.symbol else None
    return field.path if isinstance(field, Field) else ()


def is_up_to_user(guard: Step) -> bool:
    """Whether it goes the same way in every reconcile, until the object is edited."""
    return any(name in _GIVEN for name in field_tested(guard)[:1])


def is_enclosed(step: Step, outcomes: list[Outcome]) -> bool:
    """Whether a step lies inside `if changed { ... }`: under a flag, or a choice that is not the user's."""
    choices = (Step((), node) for node in _choices(_history(one.state.trail for one in outcomes)).values())
    chosen = {(choice.node.frame, choice.node.at) for choice in choices if not is_up_to_user(choice)}
    for site in step.stack:
        for at, test in enumerate(site.frame.code[: site.index]):
            if isinstance(test, Branch) and test.arms[0].index <= site.index < test.arms[1].index:
                is_flag = isinstance(test.test, Var) and test.test.name and not says_error(test.test.name)
                if is_flag or (site.frame, at) in chosen:
                    return True
    return False


def _just_before(end: Node, site: Site, known: dict[Node, list[Node]]) -> list[Node]:
    """The nodes from which the paths that reach a site can be followed back."""
    if end not in known:
        found: list[Node] = []
        for node in _history([end], enters=False):
            if node.did is Did.EVENT and node.frame is site.frame and node.at == site.index:
                found.append(node)
            elif node.inner and (inside := _just_before(node.inner, site, known)):
                found += [*inside, *([node.previous] if node.previous else [])]
        known[end] = list(dict.fromkeys(found))
    return known[end]


def _history(ends: Iterable[Node | None], enters: bool = True) -> list[Node]:
    pending = [end for end in dict.fromkeys(ends) if end]
    seen = set(pending)
    for node in pending:
        for earlier in (node.previous, node.inner if enters else None, *(node.others or ())):
            if earlier and earlier not in seen:
                seen.add(earlier)
                pending.append(earlier)
    return pending


def _choices(nodes: list[Node]) -> dict[tuple[Frame, int, bool], Node]:
    return {
        (node.frame, node.at, bool(node.fact.const)): node for node in nodes if node.did is Did.CHOICE and node.fact
    }
