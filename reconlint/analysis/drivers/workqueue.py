"""A worker of client-go's workqueue hands a key to a function, and puts the key back when that fails."""

from __future__ import annotations

from reconlint.analysis.drivers.base import Driver, Reconcile, error_of
from reconlint.analysis.interpreter.protocols import Reply
from reconlint.analysis.world.outcomes import Ending, Wake


class Workqueue(Driver):
    name = "client-go workqueue"

    def conclude(self, run: Reconcile, reply: Reply) -> Ending:
        """What a result beside the error asks for is the worker's own affair."""
        if error_of(reply) or len(reply.results) == 1:
            return super().conclude(run, reply)
        return Ending(reply.state, Wake.UNKNOWN)
