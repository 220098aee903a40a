"""Finds the error arms that cannot run, since the helper whose error they handle only ever returns nil."""

from __future__ import annotations

from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.queries.arms import failed_calls
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.expressions import NIL, Expr, Var
from reconlint.ir.instructions import Return

_DEEPEST = 3  # helpers


def follows_stub(controller: Controller, site: Site) -> bool:
    """Whether a site handles the error of a helper that, as yet, cannot fail."""
    return _are_stubs(controller, site.frame, failed_calls(site), _DEEPEST)


def _are_stubs(controller: Controller, frame: Frame, places: list[int], depth: int) -> bool:
    calls = (controller.binder.calls.site(frame, at) if at >= 0 else None for at in places)
    return bool(depth and places) and all(it and _calls_stub(controller, it, depth) for it in calls)


def _calls_stub(controller: Controller, call: Site, depth: int) -> bool:
    function = call.callees[0][0].function if call.is_readable and not call.guessed else None
    if not (function and function.results and len(call.callees) == 1):
        return False
    frame = controller.binder.free_frame(function)
    if frame.shape.defers and function.results[-1].name:
        return False
    ends = [(at, it) for at, it in enumerate(frame.code) if isinstance(it, Return) and it.anchor >= 0]
    return bool(ends) and all(it.values and _is_nil(controller, frame, it.values[-1], at, depth) for at, it in ends)


def _is_nil(controller: Controller, frame: Frame, error: Expr, at: int, depth: int) -> bool:
    if isinstance(error, Var) and not error.captured:
        return _are_stubs(controller, frame, frame.shape.reaching(error, at), depth - 1)
    return error == NIL
