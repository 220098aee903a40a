"""reconciler.io reads the object and saves its status. `WithFinalizer` keeps a finalizer until `Finalize` succeeds."""

from __future__ import annotations

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.drivers.base import Driver, Reconcile
from reconlint.analysis.frames import Frame
from reconlint.analysis.interpreter.protocols import Reply
from reconlint.analysis.roots import Root
from reconlint.analysis.roots.handlers import handler_roots
from reconlint.analysis.world.outcomes import Ending
from reconlint.frameworks import reconciler_io


class ReconcilerIo(Driver):
    name = "reconciler.io"

    def __init__(self, binder: Binder, root: Root) -> None:
        super().__init__(binder, root)
        assert root.registration
        self._registrar = root.registration.function
        content = binder.program.files.read(self._registrar.source.path)
        if reconciler_io.KEEPS_FINALIZER in content and reconciler_io.DECIDES_ITSELF not in content:
            self.finalizer = "WithFinalizer's finalizer"

    def pass_arguments(self, frame: Frame) -> None:
        self.pass_object(frame, frame.function.params[-1])

    def peers(self) -> list[Root]:
        others = handler_roots(self.binder.symbols, self.binder.program.files, self._registrar.source.path)
        kind = self.root.function.params[-1].type
        return [other for other in others if other != self.root and other.function.params[-1].type == kind]

    def conclude(self, run: Reconcile, reply: Reply) -> Ending:
        ending = super().conclude(run, reply)
        assert self.binder.ownership.own
        run.model.apply_patch(self.binder.ownership.own, reply.state)
        if self.deleting and not ending.error:
            run.release(reply.state)
        return ending
