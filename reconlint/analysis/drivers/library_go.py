"""library-go's factory retries a sync function without limit, and may turn its error into a Degraded condition."""

from __future__ import annotations

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.drivers.base import Driver, Reconcile, error_of
from reconlint.analysis.drivers.workqueue import requeues_itself
from reconlint.analysis.interpreter.protocols import Reply
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.roots import Root
from reconlint.analysis.world.outcomes import Ending, Wake
from reconlint.frameworks import library_go


class LibraryGo(Driver):
    name = "library-go"

    def __init__(self, binder: Binder, root: Root) -> None:
        super().__init__(binder, root)
        content = binder.program.files.read(root.function.source.path)
        self._reports_errors = library_go.REPORTS_ERRORS in content
        self._comes_back = any(call in content for call in library_go.RESYNCS) or requeues_itself(self.entries[0])

    def conclude(self, run: Reconcile, reply: Reply) -> Ending:
        state, error = reply.state, error_of(reply)
        if not (error and error.error):
            is_read = all(fact and fact.truth is False for fact in reply.results)
            return Ending(state, Wake.NOTHING if is_read and not self._comes_back else Wake.UNKNOWN)
        if self._reports_errors and state.fault:
            state.reaction |= Reaction.NOTED | Reaction.TOLD
        return Ending(state, Wake.REQUEUE if library_go.REQUEUE in error.error.names else Wake.ERROR, error)
