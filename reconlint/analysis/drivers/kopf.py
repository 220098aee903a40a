"""kopf applies a handler's patch however it ends, and lets its finalizer go when no handler awaits a retry."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.drivers.base import Driver, Reconcile
from reconlint.analysis.frames import Frame, Place, Site
from reconlint.analysis.interpreter.facts import Fact
from reconlint.analysis.interpreter.protocols import Reply
from reconlint.analysis.project_facts import kopf_registrations
from reconlint.analysis.roots import Root
from reconlint.analysis.values import Role, Value, typed
from reconlint.analysis.world.fields import STATUS, plain
from reconlint.analysis.world.outcomes import Ending, Wake
from reconlint.frameworks import kopf
from reconlint.ir.expressions import Const, Global

_LIMITS: Final = ("retries", "timeout")


class Kopf(Driver):
    name = "kopf"

    def __init__(self, binder: Binder, root: Root) -> None:
        self.patch = Value()
        super().__init__(binder, root)
        self.registration = kopf_registrations.of_root(binder, root)
        if self.registration.holds_finalizer or not root.deleting:
            self.finalizer = "kopf's finalizer"

    @property
    def kind(self) -> str:
        return self.registration.spelling

    @property
    def resource(self) -> str:
        return self.registration.resource

    @property
    def keeps_finalizer(self) -> bool:
        return self.registration.holds_finalizer

    def peers(self) -> list[Root]:
        everyone = kopf_registrations.in_project(self.binder)
        return [one.root for one in everyone if one.root != self.root and one.shares_resource(self.registration)]

    def addresses_own_kind(self, site: Site) -> bool:
        own = self.registration.resource if site.name.endswith("_custom_object") else ""
        stems = (kopf_registrations.stem(self.binder, value) for value in self.binder.values.arguments(site))
        return bool(own) and own in stems

    def pass_arguments(self, frame: Frame) -> None:
        values, body = self.binder.values, Value()
        self.binder.ownership.adopt(body, Role.VIEW)
        self.binder.ownership.adopt(self.patch, Role.PATCH)
        given = {name: values.child(body, path[0]) if path else body for name, path in kopf.VIEWS.items()}
        given |= {name: values.child(values.child(body, "metadata"), name) for name in kopf.METADATA_ARGUMENTS}
        given[kopf.PATCH] = self.patch
        given["event"] = event = Value()
        event.children = {"object": body}
        self._pass(frame, given)
        if self.root.registration and frame.function.outer:  # a sub-handler sees its parent's arguments too
            frame.outer = self.binder.free_frame(frame.function.outer)
            frame.made_at = len(frame.outer.code) - 1
            self._pass(frame.outer, given)

    def _pass(self, frame: Frame, given: dict[str, Value]) -> None:
        function = frame.function
        for position, param in enumerate(function.params):
            if param is function.keywords:
                frame.arguments[param] = rest = Value()
                rest.children = dict(given)
            elif param.name in given:
                frame.arguments[param] = given[param.name]
            elif (
                position == 0
                and not self.root.registration
                and param.name not in kopf.OTHER_ARGUMENTS
                and param is not function.rest
            ):
                # The project's own decorator has turned the body into a model.
                frame.arguments[param] = model = typed(param.type)
                model.role = Role.OWN

    def conclude(self, run: Reconcile, reply: Reply) -> Ending:
        state, error, result = reply.state, reply.raised, reply.results[0] if reply.results else None
        if not error and not (result and result.const is None):
            run.model.fields.send((*STATUS, plain(self._handler_id())), result, state, merges=False)
        run.model.apply_patch(self.patch, state)
        limit = self._limit(error) if error else None
        is_retried = bool(error) and not self._is_permanent(error) and self.root.handler != "event"
        if self.root.handler == "delete" and (not is_retried or limit):
            run.release(state)
        if is_retried and not limit:
            return Ending(state, Wake.ERROR, error)
        return Ending(state, Wake.REQUEUE if self.root.handler == "timer" else Wake.NOTHING, error, gave_up=limit)

    def _handler_id(self) -> str:
        given = self.root.decorator.keywords.get("id") if self.root.decorator else None
        text = self.binder.values.of(self.entries[0], given, 0).text if given else None
        return text or self.root.function.name

    def _is_permanent(self, error: Fact | None) -> bool:
        return bool(error and error.error and kopf.PERMANENT in error.error.names)

    def _limit(self, error: Fact) -> Place | None:
        """The decorator, if it makes kopf give up on this error."""
        decorator = self.root.decorator
        if not decorator or self._is_permanent(error):
            return None
        is_temporary = bool(error.error and kopf.TEMPORARY in error.error.names)
        limits = list(self._settings(_LIMITS))
        modes = [
            mode for mode in self._settings(("errors",)) if not isinstance(mode, Global) or mode.name != "TEMPORARY"
        ]
        return Place(self.root.function, decorator.anchor) if limits or (modes and not is_temporary) else None

    def _settings(self, names: tuple[str, ...]) -> Iterator[object]:
        keywords = self.root.decorator.keywords if self.root.decorator else {}
        given = (keywords[name] for name in names if name in keywords)
        return (value for value in given if not (isinstance(value, Const) and value.value is None))
