"""A loop over a watch, or an informer's handler. Nothing shows whether a failed event comes again."""

from __future__ import annotations

from reconlint.analysis.drivers.base import Driver, Reconcile, error_of
from reconlint.analysis.drivers.loops import run_once
from reconlint.analysis.frames import Frame
from reconlint.analysis.interpreter.protocols import Reply
from reconlint.analysis.values import Value, typed
from reconlint.analysis.world.outcomes import Ending, Wake
from reconlint.ir.expressions import Var
from reconlint.ir.instructions import Assign


class Watch(Driver):
    name = "a watch"
    is_open = True  # other handlers and loops may serve the same object

    def pass_arguments(self, frame: Frame) -> None:
        take, ownership = self.root.take, self.binder.ownership
        ownership.claimable = True
        if take is None:
            return
        run_once(frame, take)
        if self.root.subclass:
            frame.arguments[frame.function.params[0]] = typed(self.root.subclass, exact=True)
        step = frame.code[take]
        if isinstance(step, Assign) and isinstance(step.target, Var) and self.binder.values.python:
            body, event = Value(), Value()
            event.children = {"object": body, "raw_object": body}
            if self.root.polls or "object" in frame.function.text.replace("_object", ""):
                frame.defined[step.target, take] = body if self.root.polls else event
                ownership.adopt(body)

    def conclude(self, run: Reconcile, reply: Reply) -> Ending:
        return Ending(reply.state, Wake.UNKNOWN, error_of(reply))
