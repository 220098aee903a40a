"""What becomes of a Python cleanup step that fails without raising, by its response or its exit code."""

from __future__ import annotations

import re

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.queries.deletion.aftermath import Outcome, aftermath
from reconlint.analysis.scenario import Ending, Failure
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Const
from reconlint.ir.mentions import expressions_in

_CLIENTS = re.compile(r"(requests|httpx|aiohttp|subprocess)(\..*)?")
_RAISES = re.compile(r"raise_for_status|check_returncode|check_call|check_output")
_COMPLAINTS = frozenset({"error", "exception", "critical", "warning"})
_PARTICULAR_CODES = frozenset(range(401, 600)) - {404, 410}


def after_refusal(controller: Controller, call: Event) -> list[Outcome]:
    """The ways in which the pass ends, if the code finds out that the step failed, and says so. Otherwise none."""
    site = call.site
    if not (controller.python and call.external and site.call.results and _CLIENTS.fullmatch(site.package)):
        return []
    if getattr(site.keyword("check") or Const(False), "value", True):
        return []
    outcomes = aftermath(controller, call, Failure.REFUSED)
    return outcomes if all(_is_noticed(controller, site, it.ending) for it in outcomes if it.released) else []


def _is_noticed(controller: Controller, request: Site, ending: Ending) -> bool:
    passed = [it for sites in ending.touched for it in sites]
    tests = [it.site for it in ending.steps(Kind.TEST)]
    frames = {it.frame for it in (*request.stack, *passed, *tests)}
    if not tests or any(_RAISES.search(it.function.text) or _tells_codes_apart(it) for it in frames):
        return False
    unseen = (it for it in passed if it.name not in _COMPLAINTS and frames.isdisjoint(it.targets or ()))
    if any(given.main.origin is request for it in unseen for given in controller.values.arguments(it)):
        return False  # whatever is given the response may raise
    return ending.is_terminal or any(it.name in _COMPLAINTS for it in passed)


def _tells_codes_apart(frame: Frame) -> bool:
    constants = (it for instruction in frame.code for it in expressions_in(instruction) if isinstance(it, Const))
    return any(it.value in _PARTICULAR_CODES for it in constants)
