"""wrangler retries a handler that fails. `OnRemove` keeps a finalizer, which goes when its handler succeeds."""

from __future__ import annotations

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.drivers.base import Driver, Reconcile, error_of
from reconlint.analysis.drivers.workqueue import requeues_itself
from reconlint.analysis.frames import Frame
from reconlint.analysis.interpreter.protocols import Reply
from reconlint.analysis.roots import Root
from reconlint.analysis.roots.handlers import handler_roots
from reconlint.analysis.values import Role, typed
from reconlint.analysis.world.outcomes import Ending, Wake
from reconlint.frameworks import wrangler
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Var
from reconlint.ir.instructions import Call


class Wrangler(Driver):
    name = "wrangler"

    def __init__(self, binder: Binder, root: Root) -> None:
        super().__init__(binder, root)
        self._requeues_itself = requeues_itself(self.entries[0])
        if root.deleting:
            self.finalizer = "wrangler's finalizer"
        elif any(peer.deleting for peer in self.peers()) and not self.entries[0].holds & Kind.FINALIZER:
            self.finalizer, self.deleting = "wrangler's finalizer", False

    def pass_arguments(self, frame: Frame) -> None:
        first, second = frame.function.params[-2:]
        self.pass_object(frame, _object(self.root))
        if self._returns_status():
            assert self.binder.ownership.own
            frame.arguments[second] = self.binder.values.child(self.binder.ownership.own, "Status")
        else:
            key = frame.arguments[first] = typed(first.type)
            key.role = Role.KEY
        assert self.root.registration
        registrar, at = self.root.registration
        call = registrar.body[at]
        if frame.function.outer and isinstance(call, Call):  # a wrapper's closure calls the handler that it was given
            closure = self.binder.values.of(self.binder.free_frame(registrar), call.args[-1], at)
            if closure.function is frame.function:
                frame.outer, frame.made_at = closure.frame, closure.at

    def peers(self) -> list[Root]:
        assert self.root.registration
        path, kind = self.root.registration.function.source.path, _object(self.root).type
        others = handler_roots(self.binder.symbols, self.binder.program.files, path)
        return [other for other in others if other != self.root and _object(other).type == kind]

    def conclude(self, run: Reconcile, reply: Reply) -> Ending:
        state, error = reply.state, error_of(reply)
        if self._returns_status() and not error:
            assert self.binder.ownership.own
            run.model.apply_patch(self.binder.ownership.own, state)
        if self.deleting and not error:
            run.release(state)
        if error and error.error and not any(name in wrangler.SKIP for name in error.error.names):
            return Ending(state, Wake.ERROR, error)
        return Ending(state, Wake.UNKNOWN if self._requeues_itself else Wake.NOTHING, error)

    def _returns_status(self) -> bool:
        return _object(self.root) is not self.root.function.params[-1]


def _object(root: Root) -> Var:
    """A handler takes the key and the object, or the object and its status."""
    first, second = root.function.params[-2:]
    return second if first.type and first.type.name == "string" else first
