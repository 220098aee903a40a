"""A function that no known framework calls."""

from __future__ import annotations

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.drivers.base import Driver, Reconcile, error_of
from reconlint.analysis.frames import Frame
from reconlint.analysis.interpreter.protocols import Reply
from reconlint.analysis.roots import Framework, Root
from reconlint.analysis.world import cells
from reconlint.analysis.world.outcomes import Ending, Wake
from reconlint.frameworks.words import verb, words
from reconlint.ir.events import Kind


class OpenRoot(Driver):
    name = "unknown"
    is_open = True

    def __init__(self, binder: Binder, root: Root) -> None:
        super().__init__(binder, root)
        if root.deleting:  # controller-runtime's `Finalizers` removes the name for which a `Finalize` is registered
            self.finalizer = "the registered finalizer"
        name, holds = root.function.name, self.entries[0].holds
        is_named = "finalize" in name.lower().replace("finalizer", "")
        removes = bool(holds & Kind.REMOVAL) and verb(name) != "create"
        self.may_only_finalize = not holds & Kind.FINALIZER_ADD and (is_named or removes)

    def pass_arguments(self, frame: Frame) -> None:
        function, binder = frame.function, self.binder
        binder.ownership.claimable = self.root.framework is Framework.NONE
        binder.narrow = not self.root.has_finalizer and "inalizer" not in function.text
        given = function.params[1:] if function.receiver and not function.static else function.params
        given = tuple(param for param in given if param not in (function.rest, function.keywords))
        if binder.values.python and len(given) == 1 and "finalize" in words(function.name):
            self.pass_object(frame, given[0])

    def conclude(self, run: Reconcile, reply: Reply) -> Ending:
        own = self.binder.ownership.own
        if own and cells.is_set(cells.IN_LIFE, reply.state):  # over a whole life, the caller is taken to save it
            run.model.apply_patch(own, reply.state)
        if self.finalizer and not error_of(reply):
            run.release(reply.state)
        return Ending(reply.state, Wake.UNKNOWN, error_of(reply))


class StatusReader(OpenRoot):
    """cli-utils polls a `ReadStatus` while it waits for resources to be applied or deleted."""

    name = "cli-utils status reader"
    is_open = False
