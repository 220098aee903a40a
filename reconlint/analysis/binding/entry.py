"""Gives a root's parameters the values that its framework passes."""

from __future__ import annotations

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Frame
from reconlint.analysis.roots import Framework, Root
from reconlint.analysis.values import Role, Value, typed
from reconlint.frameworks import controller_runtime, kopf
from reconlint.frameworks.words import words
from reconlint.ir.declarations import Function


def root_frame(binder: Binder, root: Root) -> Frame:
    function, ownership = root.function, binder.ownership
    frame, binder.receiver = binder.free_frame(function), function.receiver
    if function.receiver and function.params and not function.static:
        frame.arguments[function.params[0]] = typed(function.receiver)
    if root.framework is Framework.KOPF:
        _kopf_arguments(binder, frame)
    elif root.framework in (Framework.NONE, Framework.STATUS_READER):
        ownership.claimable = root.framework is Framework.NONE
        binder.narrow = not root.has_finalizer and "inalizer" not in function.text
        given = function.params[1:] if function.receiver and not function.static else function.params
        given = tuple(param for param in given if param not in (function.rest, function.keywords))
        if binder.values.python and len(given) == 1 and "finalize" in words(function.name):
            frame.arguments[given[0]] = value = typed(given[0].type)
            ownership.adopt(value)
    else:
        last = next(it for it in reversed(function.params) if not (it.type and it.type.name == "Context"))
        value = frame.arguments[last] = typed(last.type)
        if last.type and last.type.pointer:
            ownership.adopt(value)
        else:
            value.role = Role.KEY
            ownership.kind = _registered_kind(binder, function)
    return frame


def _registered_kind(binder: Binder, function: Function) -> str | None:
    """The type's name in the builder's `For(&T{})`."""
    setup = binder.symbols.member(function.receiver, controller_runtime.SETUP) if function.receiver else None
    found = controller_runtime.REGISTERED_KIND.search(setup.text) if isinstance(setup, Function) else None
    return found[1] if found else None


def _kopf_arguments(binder: Binder, frame: Frame) -> None:
    function, values = frame.function, binder.values
    body, patch = Value(), Value()
    binder.ownership.adopt(body, Role.VIEW)
    binder.ownership.adopt(patch, Role.PATCH)
    given = {kopf.PATCH: patch}
    for name, path in kopf.VIEWS.items():
        given[name] = values.child(body, path[0]) if path else body
    given["event"] = event = Value()
    event.children = {"object": body}
    for name in kopf.KEYS:
        given[name] = values.child(values.child(body, "metadata"), name)
    for position, param in enumerate(function.params):
        if param is function.keywords:
            frame.arguments[param] = rest = Value()
            rest.children = dict(given)
        elif param.name in given:
            frame.arguments[param] = given[param.name]
        elif position == 0 and param.name not in kopf.OTHER_ARGUMENTS and param is not function.rest:
            # The project's own decorator has turned the body into a model.
            frame.arguments[param] = model = typed(param.type)
            model.role = Role.OWN
