"""Finds the returns at which a request for another pass is first put beside an error."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.facts import Retry
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.queries.guards import enclosing
from reconlint.analysis.queries.stubs import follows_stub
from reconlint.analysis.scenario import DELETING, LIVE, Exit, Situation
from reconlint.analysis.values import Value
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Effect
from reconlint.ir.expressions import Var
from reconlint.ir.instructions import Branch, Return

_DELAY_TYPES = ("Duration", "int", "int32", "int64", "Result")
_UNITS = ("Millisecond", "Second", "Minute", "Hour")
_CONVERSION_DEPTH = 4
_ERROR_TESTS = (Effect.TESTS_NOTFOUND, Effect.TESTS_FINAL, Effect.TESTS_OTHER, Effect.MATCHES)


class Pairing(NamedTuple):
    end: Exit
    retry: Retry
    asked: Site  # where the result was made
    certain: bool  # this return always gives both
    situation: Situation
    is_built_in: bool  # a helper that is given the error adds a delay of its own, so the cure lies there


def pairings(controller: Controller) -> Iterator[Pairing]:
    """Each way in which a return can give an error beside a request for another pass."""
    every = [end for it in (LIVE, DELETING) for end in controller.survey(it).requeues]
    may_succeed = {end.at for end in every if not (end.results[-1] and end.results[-1].truth)}
    may_succeed = {it for it in may_succeed if not _returns_recognised_error(it)}
    for situation in (LIVE,) if controller.survey(DELETING) is controller.survey(LIVE) else (LIVE, DELETING):
        yield from _pairings_in(controller, situation, may_succeed)


def _pairings_in(controller: Controller, situation: Situation, may_succeed: set[Site]) -> Iterator[Pairing]:
    ends = [it for it in controller.survey(situation).requeues if _may_fail(it) and not _only_builds(it.at.frame)]
    paired = {(end.at.frame, fact.origin) for end in ends for fact in end.results if fact}
    for end in {(it.at, it.results): it for it in ends}.values():
        for slot, fact in enumerate(end.results[:-1]):
            if not (fact and fact.origin and isinstance(fact.const, Retry)):
                continue
            if any((frame, fact.origin) in paired for frame in _givers(end.at, slot)):
                continue  # it only hands on what a helper paired
            is_made_here = fact.origin.frame is end.at.frame or _only_builds(fact.origin.frame)
            is_certain = is_made_here and end.at not in may_succeed and not _may_be_zero(controller, fact.origin)
            is_certain = is_certain and not follows_stub(controller, end.at)
            yield Pairing(end, fact.const, fact.origin, is_certain, situation, _is_built_in(fact.origin, end.at))


def _returns_recognised_error(site: Site) -> bool:
    """Whether it returns `err` under a test such as `IsNotFound(err)`, which nil does not pass."""
    frame, end = site.frame, site.frame.code[site.index]
    error = end.values[-1] if isinstance(end, Return) and end.values else None
    if not isinstance(error, Var):
        return False
    tests = (frame.sites.get(it.at - 1) for it in enclosing(site) if it.holds)
    return any(
        test.meaning.effect in _ERROR_TESTS
        and test.argument(0) is error
        and frame.shape.reaching(error, test.index) == frame.shape.reaching(error, site.index)
        for test in filter(None, tests)
    )


def _is_built_in(asked: Site, at: Site) -> bool:
    frame, end = asked.frame, asked.frame.code[asked.index]
    if frame is at.frame or not (isinstance(end, Return) and len(end.values) > 1 and _only_builds(frame)):
        return False
    takes_delay = any(it.type and it.type.name in _DELAY_TYPES for it in frame.function.params)
    return not takes_delay


def _may_be_zero(controller: Controller, asked: Site) -> bool:
    """Whether the delay is no real duration on some paths, which may be just those with the error."""
    instruction, values = asked.frame.code[asked.index], controller.values
    given = [
        values.argument(asked, it) for it in (instruction.values if isinstance(instruction, Return) else asked.args)
    ]
    delays = given if asked.name == "RequeueAfter" else [values.entry(it.main, "RequeueAfter") for it in given]
    return any(_lacks_unit(controller, it) for delay in filter(None, delays) for it in delay.options or (delay,))


def _lacks_unit(controller: Controller, delay: Value) -> bool:
    """A bare number, a variable that is only declared, or a conversion of something that shows no unit of time."""
    if not (delay.origin and (delay.origin.package, delay.origin.name) == ("time", "Duration")):
        return isinstance(delay.const, int | float) or bool(delay.literal)
    parts = controller.values.arguments(delay.origin)
    for _ in range(_CONVERSION_DEPTH):
        if any(it.name and it.name.package == "time" and it.name.name in _UNITS for it in parts):
            return False
        parts = [part for it in parts for part in controller.values.parts(it)]
    return True


def _may_fail(end: Exit) -> bool:
    of, error = end.at.frame.function.results[-1].type, end.results[-1]
    return bool(of and of.name == "error") and not (error and error.truth is False)


def _only_builds(frame: Frame) -> bool:
    """A variable's initializer, or a helper such as `requeueAfter(delay, err)`. The choice is its user's."""
    is_root = frame.caller is None and len(frame.function.results) > 1
    return not is_root and not any(isinstance(it, Branch) for it in frame.code)


def _givers(site: Site, slot: int) -> Iterator[Frame]:
    """The helpers from which a returned value comes, also by way of others."""
    frame = site.frame
    instruction = frame.code[site.index]
    value = instruction.values[slot] if isinstance(instruction, Return) else None
    places = frame.shape.reaching(value, site.index) if isinstance(value, Var) else []
    found = [target for at in places if at in frame.sites for target in frame.sites[at].targets or ()]
    for one in found:
        yield one
        found += [it for inner in one.active for it in inner.targets or () if it not in found]
