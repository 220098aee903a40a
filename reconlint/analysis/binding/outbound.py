"""Tells what a request to an external system does, where the name of the call that sends it does not."""

from __future__ import annotations

from collections.abc import Sequence

from reconlint.analysis.binding.evaluation import Values
from reconlint.analysis.frames import Site
from reconlint.frameworks.client_go import API_ERRORS
from reconlint.frameworks.outbound import AWAITS, DESTRUCTIVE, SENDS
from reconlint.frameworks.words import says_not_found, verb
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Compose, Const, Expr, Global, Op, Var
from reconlint.ir.instructions import Branch, Call, Instruction, Raise, Return

_NEARBY = 8  # instructions from a call to the test of its error
_LONGEST_CHAIN = 6
_SEARCH_LIMIT = 30


def request_verb(site: Site) -> str:
    return _chained_verb(site) or verb(site.name)


def reports_absence(site: Site) -> bool:
    """Whether a call into the project gives a not-found error: its code makes one, or its caller expects one."""
    functions = (callee.function for callee, _ in site.callees if callee.function)
    return any(map(_makes_not_found, functions)) or is_tested_for_absence(site.frame.code, site.index)


def is_tested_for_absence(code: Sequence[Instruction], at: int) -> bool:
    """Whether a test for some library's NotFound comes soon after a call. Kubernetes' own tests know no other."""
    call = code[at]
    start = call.handler.index if isinstance(call, Call) and call.handler else at
    for step in code[start + 1 : start + _NEARBY]:
        exprs = (step.callee, *step.args) if isinstance(step, Call) and step.results else ()
        exprs = step.test.args if isinstance(step, Branch) and isinstance(step.test, Op) else exprs
        if any(map(_names_absence, exprs)):
            return True
    return False


def _names_absence(expr: Expr) -> bool:
    if isinstance(expr, Global) and API_ERRORS.match(expr.package):
        return False
    named = expr.type if isinstance(expr, Compose) else expr
    return says_not_found(str(expr.value) if isinstance(expr, Const) else getattr(named, "name", ""))


def _makes_not_found(function: Function) -> bool:
    """`return nil, ErrNotFound`, `return nil, api.NewNotFound(name)` or `raise UserNotFound(name)`."""
    for at, step in enumerate(function.body):
        left = step.values[-1:] if isinstance(step, Return) else (step.value,) if isinstance(step, Raise) else ()
        maker = function.body[at - 1]
        for expr in left:
            expr = maker.callee if isinstance(maker, Call) and expr in maker.results else expr
            if not isinstance(expr, Const | Var) and _names_absence(expr):
                return True
    return False


def _chained_verb(site: Site) -> str:
    """The verb of `Delete` in `service.Delete(id).Context(ctx).Do()`, asked of the last call."""
    if site.callees or not (site.name in SENDS or site.name in AWAITS):
        return ""
    link = site
    for _ in range(_LONGEST_CHAIN):
        maker = link.receiver.main.origin if link.receiver else None
        if maker is None or maker.callees or maker.known:
            break
        said = "create" if maker.name == "Insert" and site.name == "Do" else verb(maker.name)  # Google's word for it
        if said == "delete" or (site.name in SENDS and not maker.events and said and maker.words[0] != "set"):
            return said
        link = maker
    return ""


def spells_destruction(values: Values, site: Site) -> bool:
    """Whether the method, statement or command that a request is made from destroys something."""
    found = values.arguments(site)
    if site.receiver and site.receiver.origin and site.receiver.origin.package == "os/exec":
        found = [site.receiver]
    for value in found:
        if DESTRUCTIVE.match(value.text or (value.name.name if value.name else "")):
            return True
        if len(found) < _SEARCH_LIMIT:
            maker = value.origin
            parts = values.arguments(maker) if maker and not maker.callees else []
            parts += [maker.receiver] if maker and maker.receiver and maker.name == "format" else []
            found += [part for part in (*values.parts(value), *parts) if part not in found]
    return False
