"""The signs that a cleanup step's failure is passed over on purpose."""

from __future__ import annotations

import math
from collections import Counter

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.arms import arms_after
from reconlint.analysis.queries.deletion.aftermath import Outcome
from reconlint.analysis.queries.deletion.cleanup import Cleanup
from reconlint.analysis.queries.deletion.lost_errors import is_for_one_error, is_slip, is_unheard, where_lost
from reconlint.analysis.queries.deletion.reactions import calls_within
from reconlint.analysis.queries.layout import is_deferred
from reconlint.analysis.queries.remarks import remarks_on, remarks_on_function
from reconlint.analysis.scenario import Ending
from reconlint.analysis.walking.controller import Controller
from reconlint.frameworks.intent import ATTEMPTS, owns_up
from reconlint.frameworks.words import REMOVES
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Const, Op
from reconlint.ir.instructions import Branch, Call, Jump, Label

_LONG_TIMEOUT = 900  # seconds
_MANY_RETRIES = 15  # a minute apart, by default


def is_deliberate(controller: Controller, outcome: Outcome, outcomes: list[Outcome]) -> bool:
    """Whether the code on this way to the finalizer's removal shows intent. `outcomes` are all of the step's."""
    ending, mark = outcome.ending, outcome.mark
    lost = where_lost(ending, mark.carried)
    if mark.warning or mark.excused or mark.played_down or mark.handed_on or mark.noted or ending.guessed:
        return True
    if _is_discarded(lost) or _heeds_only_success(lost) or is_deferred(lost):
        return True
    if controller.python and any(_is_released_finally(controller, it) for it in lost.stack):
        return True
    # Code that keeps the finalizer on one arm has chosen when to let it go.
    exits = {it.mark.left for it in outcomes if it.released}
    kept = (it for it in outcomes if not (it.released or it.mark.is_over))  # a removal that fails is no choice
    held = [it for it in kept if it.returns_error or it.mark.left not in exits]
    is_accident = any(_hangs_on_event(it.ending) for it in held) or all(is_for_one_error(it.ending) for it in held)
    return (ending.singled or not is_accident) and not is_slip(lost, mark.carried)


def is_declared_optional(cleanup: Cleanup, lost: Site, carried: Event | None = None) -> bool:
    """Whether a name or a comment, where the failure is lost or on the way there, says that it may be."""
    way = cleanup.way[: cleanup.way.index(lost) + 1] if lost in cleanup.way else (lost,)
    if any(map(_names_an_attempt, way)):
        return True
    way = tuple(site for site in way if site.frame.function.source is lost.frame.function.source)
    # A result that nobody takes reaches no arm, so the comments there are about other failures.
    said = (remarks_on(it, with_arms=not is_unheard(lost, carried)) for it in way)
    return any(map(owns_up, said)) or any(owns_up(remarks_on_function(it.frame.function)) for it in way)


def is_patient(controller: Controller) -> bool:
    """Whether kopf's limits on the handler outlast a passing outage, so that they are a chosen deadline."""
    decorator = controller.root.decorator
    given = decorator.keywords.items() if decorator else ()
    limits = {key: it for key, it in given if not (isinstance(it, Const) and it.value is None)}
    timeout, retries = (
        controller.values.of(controller.frame, limits[it], 0).const if it in limits else math.inf
        for it in ("timeout", "retries")
    )
    is_short = isinstance(timeout, int | float) and timeout < _LONG_TIMEOUT
    return "errors" not in limits and not is_short and isinstance(retries, int | float) and retries >= _MANY_RETRIES


def _names_an_attempt(site: Site) -> bool:
    """`tryDelete`, `cleanupBestEffort`, or a helper that retries a few times and then gives up."""
    said = set(site.words)
    return "conflict" not in said and not said.isdisjoint(ATTEMPTS)


def _is_discarded(site: Site) -> bool:
    """`_ = f()`"""
    return [var.name for var in site.call.results[-1:]] == ["_"]


def _heeds_only_success(site: Site) -> bool:
    """`if err := f(); err == nil { ... }`, with no arm for the failure."""
    frame, arms = site.frame, arms_after(site)
    if arms is None:
        return False
    success, failure = arms
    return (
        _past_jumps(frame, failure) == frame.shape.meeting(success.index, failure.index) != _past_jumps(frame, success)
    )


def _past_jumps(frame: Frame, label: Label) -> int:
    while isinstance(jump := frame.code[label.index], Jump) and jump.target.index > label.index:
        label = jump.target
    return label.index


def _is_released_finally(controller: Controller, site: Site) -> bool:
    """Whether a `finally` further on removes a finalizer. Its body is written out once for each way into it."""
    frame = site.frame
    later = [(at, it.anchor) for at, it in enumerate(frame.code[site.index :], site.index) if isinstance(it, Call)]
    counts = Counter(anchor for _, anchor in later)
    repeated = (controller.binder.calls.site(frame, at) for at, anchor in later if counts[anchor] > 1)
    names = (set(it.words) for call in repeated for it in calls_within(controller, call))
    return any(it & REMOVES and it & {"finalizer", "finalizers"} for it in names)


def _hangs_on_event(ending: Ending) -> bool:
    """Whether the error is passed on under a test that only asks if there is something to post an event on."""
    for warning in ending.steps(Kind.WARNING):
        site = warning.site
        tests = (it.test for it in site.frame.code[: site.index][::-1] if isinstance(it, Branch))
        test = next(tests, None)
        if (test.args[0] if isinstance(test, Op) and test.args else test) in site.args[:1]:
            return True
    return False
