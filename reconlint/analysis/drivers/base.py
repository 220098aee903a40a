"""What all drivers share. On its own, `Driver` calls one function and retries it when it fails."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.interpreter.errors import is_error
from reconlint.analysis.interpreter.facts import Fact, Retry
from reconlint.analysis.interpreter.interpreter import Interpreter
from reconlint.analysis.interpreter.protocols import Faults, Reply
from reconlint.analysis.interpreter.state import State
from reconlint.analysis.roots import Root
from reconlint.analysis.values import Role, typed
from reconlint.analysis.world.outcomes import Ending, Wake
from reconlint.analysis.world.requests import Requests
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Var


class Reconcile(NamedTuple):
    """What a driver works with during one reconcile."""

    interpreter: Interpreter
    model: Requests
    faults: Faults

    def call(self, entry: Frame, state: State) -> list[Reply]:
        return self.interpreter.call_entry(entry, self.faults, state)

    def release(self, state: State) -> None:
        """The framework removes its own finalizer."""
        finalizers = self.model.finalizers
        finalizers.store(finalizers.stored(state) - finalizers.of_framework, state)


class Driver:
    name = ""  # the framework's, for people
    finalizer = ""  # one that the framework adds and removes itself
    is_open = False  # the caller is unknown, so only faults that are complete within the function can be reported
    may_only_finalize = False  # it never asks about deletion, but its caller seems to have

    def __init__(self, binder: Binder, root: Root) -> None:
        self.binder = binder
        self.root = root
        self.deleting = root.deleting  # whether it is called only for objects that are, or are not, being deleted
        self.entries: list[Frame] = []
        binder.instance = root.subclass
        self.enter(root.function)

    @property
    def kind(self) -> str:
        """Of the reconciled object; "" if that cannot be seen."""
        ownership = self.binder.ownership
        of = self.binder.values.type_of(ownership.own) if ownership.own else None
        return ownership.kind or (of.name if of else "")

    @property
    def resource(self) -> str:
        """What the handlers of one controller have in common, where each is registered on its own."""
        return ""

    @property
    def keeps_finalizer(self) -> bool:
        """Whether this entry point is a reason for the framework to add `finalizer`."""
        return True

    def enter(self, function: Function) -> Frame:
        """Binds an entry point, with the values that the framework passes."""
        frame = self.binder.free_frame(function)
        self.binder.receiver = function.receiver
        if function.receiver and function.params and not function.static:
            frame.arguments[function.params[0]] = typed(function.receiver)
        self.pass_arguments(frame)
        self.binder.bind(frame)
        self.entries.append(frame)
        return frame

    def pass_arguments(self, frame: Frame) -> None:
        """The last parameter is the object, or its key."""
        last = next(param for param in reversed(frame.function.params) if not _is_context(param))
        if last.type and last.type.pointer:
            self.pass_object(frame, last)
        else:
            key = frame.arguments[last] = typed(last.type)
            key.role = Role.KEY

    def pass_object(self, frame: Frame, param: Var) -> None:
        value = frame.arguments[param] = self.binder.ownership.own or typed(param.type)
        self.binder.ownership.adopt(value)

    def peers(self) -> list[Root]:
        """The other roots that the framework calls for the same object."""
        return []

    def addresses_own_kind(self, site: Site) -> bool:
        """Whether a call names the resource that the entry point is registered for."""
        return False

    def reconcile(self, run: Reconcile, state: State) -> Iterator[Ending]:
        for reply in run.call(self.entries[0], state):
            yield Ending(reply.state, Wake.UNKNOWN, stopped=True) if reply.stopped else self.conclude(run, reply)

    def conclude(self, run: Reconcile, reply: Reply) -> Ending:
        error = error_of(reply)
        if error and error.error:
            return Ending(reply.state, Wake.NOTHING if error.error.retry is Retry.NEVER else Wake.ERROR, error)
        others = [fact.truth if fact else None for fact in reply.results]
        return Ending(reply.state, Wake.REQUEUE if any(others) else Wake.UNKNOWN if None in others else Wake.NOTHING)


def error_of(reply: Reply) -> Fact | None:
    error = reply.raised or (reply.results[-1] if reply.results else None)
    return error if is_error(error) else None


def _is_context(param: Var) -> bool:
    return param.type is not None and param.type.name == "Context"
