"""controller-runtime retries an error without limit, unless it is terminal, and otherwise obeys the result."""

from __future__ import annotations

from reconlint.analysis.drivers.base import Driver
from reconlint.analysis.frames import Frame
from reconlint.frameworks import controller_runtime
from reconlint.ir.declarations import Class, Function


class ControllerRuntime(Driver):
    name = "controller-runtime"

    def pass_arguments(self, frame: Frame) -> None:
        last = frame.function.params[-1]
        declared = self.binder.symbols.declaration(last.type) if last.type and last.type.package else None
        # A reconciler that is generic over its kind takes the object by a type parameter or an interface.
        if declared.form == "interface" if isinstance(declared, Class) else declared and declared.name == "Object":
            self.pass_object(frame, last)
        else:
            super().pass_arguments(frame)
        receiver = frame.function.receiver
        setup = self.binder.symbols.member(receiver, controller_runtime.SETUP) if receiver else None
        found = controller_runtime.REGISTERED_KIND.search(setup.text) if isinstance(setup, Function) else None
        if found and self.binder.ownership.own is None:
            self.binder.ownership.kind = found[1]
