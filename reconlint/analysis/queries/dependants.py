"""Finds the helpers that are reconcilers in their own right, of objects that the controller lists."""

from __future__ import annotations

from reconlint.analysis.frames import Frame
from reconlint.analysis.queries.call_trees import events_under
from reconlint.analysis.values import Value
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind


def reconciles_another(controller: Controller, frame: Frame) -> bool:
    """Whether it is given another object, asks if that is being deleted, and both adds and removes its finalizer."""
    if controller.is_open or not frame.holds & Kind.FINALIZER_ADD or "DeletionTimestamp" not in frame.function.text:
        return False
    given = [it for it in frame.arguments.values() if isinstance(it, Value) and not controller.is_own(it)]
    events = (it for site in frame.active if given and site.holds & Kind.FINALIZER for it in events_under(site))
    changes = {it.kind for it in events if it.object in given}
    return changes >= {Kind.FINALIZER_ADD, Kind.FINALIZER_REMOVE}
