"""controller-runtime retries an error without limit, unless it is terminal, and otherwise obeys the result."""

from __future__ import annotations

import re
from typing import Final

from reconlint.analysis.drivers.base import Driver
from reconlint.analysis.frames import Frame
from reconlint.frameworks import controller_runtime
from reconlint.frameworks.objects import LOG_METHODS
from reconlint.ir.declarations import Class, Function
from reconlint.ir.expressions import Var
from reconlint.ir.instructions import Call
from reconlint.ir.mentions import expressions_in

_ROLE: Final = re.compile("Reconciler?|Controller")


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
        if receiver and not _uses(frame, last):
            self.binder.ownership.singleton_kind = found[1] if found else _ROLE.sub("", receiver.name)


def _uses(frame: Frame, param: Var) -> bool:
    """Whether it goes anywhere but into the log."""
    logs = (step for step in frame.code if isinstance(step, Call) and getattr(step.callee, "name", "") in LOG_METHODS)
    others = set(frame.code).difference(logs)
    return param.captured or any(param in list(expressions_in(step)) for step in others)
