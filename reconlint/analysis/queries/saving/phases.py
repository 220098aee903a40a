"""Finds the code that serves a phase which no object is ever put in."""

from __future__ import annotations

import re

from reconlint.analysis.frames import Site
from reconlint.analysis.queries.guards import Guard, enclosing
from reconlint.analysis.values import status_owner
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Global, Op


def serves_unused_phase(controller: Controller, site: Site) -> bool:
    """Whether it runs only for a named value of a status field that the controller sets, but never to that value."""
    return any(_asks_for_unused(controller, it) for step in site.stack for it in enclosing(step) if it.holds)


def _asks_for_unused(controller: Controller, guard: Guard) -> bool:
    test = guard.test
    if not (isinstance(test, Op) and test.op == "==" and isinstance(phase := test.args[1], Global)):
        return False
    field = controller.values.of(guard.frame, test.args[0], guard.at).main
    if not controller.is_own(status_owner(field)):
        return False
    if not any(it.detail and it.detail.field == field.field for it in controller.events(Kind.STATUS_CHANGE)):
        return False
    # A value that is assigned, passed or returned anywhere in the controller's files may get into the field.
    use = re.compile(rf"(?m)^(?!\s*case\b).*(?:(?<![=!])=|[(,:]|return|^)\s*(?:\w+\.)?{re.escape(phase.name)}\b")
    paths = {it.function.source.path for it in controller.frames}
    named = re.compile(re.escape(phase.name).encode())
    users = (it for path in paths for it in controller.binder.symbols.functions_mentioning(path, named))
    return not any(use.search(it.text) for it in users)
