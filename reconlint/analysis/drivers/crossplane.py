"""crossplane calls Observe, then Create, Update or Delete. Its finalizer goes once Observe finds nothing."""

from __future__ import annotations

from collections.abc import Iterator
from posixpath import dirname

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.drivers.base import Driver, Reconcile, error_of
from reconlint.analysis.frames import Frame
from reconlint.analysis.interpreter.facts import Cause, Fact, Taint, field_of
from reconlint.analysis.interpreter.protocols import Reply
from reconlint.analysis.interpreter.state import Reaction, State
from reconlint.analysis.roots import Root
from reconlint.analysis.values import typed
from reconlint.analysis.world import cells
from reconlint.analysis.world.fields import plain
from reconlint.analysis.world.outcomes import Ending, Wake
from reconlint.frameworks import crossplane
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Cast
from reconlint.ir.mentions import expressions_in


class Crossplane(Driver):
    name = "crossplane"
    finalizer = "crossplane's finalizer"

    def __init__(self, binder: Binder, root: Root) -> None:
        super().__init__(binder, root)
        assert root.function.receiver
        members = {name: binder.symbols.member(root.function.receiver, name) for name in crossplane.ACTIONS}
        self.actions = {name: self.enter(one) for name, one in members.items() if isinstance(one, Function)}
        self.is_named_first = self._is_named_first()

    def pass_arguments(self, frame: Frame) -> None:
        """An untyped client asserts the object's kind."""
        param = frame.function.params[-1]
        casts = (expr for step in frame.code for expr in expressions_in(step) if isinstance(expr, Cast))
        kind = next((cast.type for cast in casts if cast.value is param), param.type)
        self.binder.ownership.adopt(self.binder.ownership.own or typed(kind))
        self.pass_object(frame, param)

    def reconcile(self, run: Reconcile, state: State) -> Iterator[Ending]:
        run.model.tests_deletion = True
        name = (plain(crossplane.EXTERNAL_NAME),)
        if self.is_named_first and name in cells.tracked(state):
            state.store(run.model.fields.field(name).stored, Fact(True, taint=Taint.KEEP))
        for reply in run.call(self.entries[0], state):
            if reply.stopped or error_of(reply):
                yield self.conclude(run, reply)
                continue
            for exists in _answers(reply, crossplane.EXISTS):
                if cells.is_set(cells.DELETING, reply.state):
                    yield from self._delete(run, reply.state.copy(), exists)
                    continue
                for is_current in _answers(reply, crossplane.UP_TO_DATE) if exists else (False,):
                    action = "" if is_current else "Update" if exists else "Create"
                    yield from (self.conclude(run, end) for end in self._act(run, action, reply.state.copy()))

    def conclude(self, run: Reconcile, reply: Reply) -> Ending:
        """Annotations and status are saved however the call ends, and an error becomes a condition and an event."""
        state, error = reply.state, error_of(reply)
        if reply.stopped:
            return Ending(state, Wake.UNKNOWN, stopped=True)
        assert self.binder.ownership.own
        run.model.apply_patch(self.binder.ownership.own, state)
        if error and state.fault:
            state.reaction |= Reaction.NOTED | Reaction.TOLD | Reaction.WARNED
        return Ending(state, Wake.ERROR if error else Wake.REQUEUE, error)

    def _delete(self, run: Reconcile, state: State, exists: bool) -> Iterator[Ending]:
        had_fault = state.fault
        for reply in self._act(run, "Delete", state) if exists else [Reply(state)]:
            # What Delete has found absent, the next Observe does too.
            is_gone = not exists or (reply.state.fault is Cause.NOT_FOUND and not had_fault)
            if is_gone and not reply.stopped:
                run.release(reply.state)
                yield Ending(reply.state, Wake.NOTHING)
            else:
                yield self.conclude(run, reply)

    def _act(self, run: Reconcile, action: str, state: State) -> list[Reply]:
        return run.call(self.actions[action], state) if action in self.actions else [Reply(state)]

    def _is_named_first(self) -> bool:
        """Whether the external name that finds the resource is there before Create runs."""
        files, folder = self.binder.program.files, dirname(self.root.function.source.path)
        package = b"".join(files.read(path) for path in files.paths if dirname(path) == folder)
        is_default = crossplane.INITIALIZERS not in package or crossplane.DEFAULT_INITIALIZER in package
        return is_default and not any(crossplane.SETS_ID.search(entry.function.text) for entry in self.entries)


def _answers(reply: Reply, field: str) -> tuple[bool, ...]:
    observation = reply.results[0] if reply.results else None
    answer = field_of(observation, field) if observation and observation.fields else observation
    is_known = answer and answer.truth is not None and (answer is not observation or not answer.truth)
    return (bool(answer.truth),) if answer and is_known else (True, False)
