"""knative's generated wrapper reads the object, keeps the finalizer, writes status and turns errors into events."""

from __future__ import annotations

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.drivers.base import Driver, Reconcile, error_of
from reconlint.analysis.interpreter.facts import Retry
from reconlint.analysis.interpreter.protocols import Reply
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.roots import Root
from reconlint.analysis.world.outcomes import Ending, Wake
from reconlint.frameworks import knative
from reconlint.ir.declarations import Function

_WAKES = {Retry.BACKOFF: Wake.ERROR, Retry.NEVER: Wake.NOTHING, Retry.QUIETLY: Wake.REQUEUE}


class Knative(Driver):
    name = "knative"

    def __init__(self, binder: Binder, root: Root) -> None:
        super().__init__(binder, root)
        if root.deleting or any(peer.deleting for peer in self.peers()):
            self.finalizer = "knative's finalizer"

    def peers(self) -> list[Root]:
        receiver, symbols = self.root.function.receiver, self.binder.symbols
        members = ((symbols.member(receiver, name), deleting) for name, deleting in knative.ENTRIES.items() if receiver)
        return [
            self.root._replace(function=member, deleting=deleting)
            for member, deleting in members
            if isinstance(member, Function) and member is not self.root.function
        ]

    def conclude(self, run: Reconcile, reply: Reply) -> Ending:
        state, error = reply.state, error_of(reply)
        assert self.binder.ownership.own
        run.model.apply_patch(self.binder.ownership.own, state)
        retry = error.error.retry if error and error.error else Retry.SUCCESS
        if retry is Retry.SUCCESS:
            if self.deleting:
                run.release(state)
            return Ending(state, Wake.NOTHING)
        if retry is not Retry.QUIETLY and state.fault:
            state.reaction |= Reaction.WARNED
        return Ending(state, _WAKES[retry], error)
