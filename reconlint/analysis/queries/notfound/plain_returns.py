"""Follows a failure through a test for NotFound to a Go return, where nothing else is done about it."""

from __future__ import annotations

from typing import NamedTuple

from reconlint.analysis.facts import Test
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.notfound.handovers import runs_test_for_not_found
from reconlint.analysis.scenario import Failure, Moment, Stop, Watch
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Effect, Kind

_ONLY_ASKS = (Effect.TESTS_NOTFOUND, Effect.IGNORES_NOTFOUND)


class PlainReturn(NamedTuple):
    test: Site
    leave: Site  # in the function that holds the test
    carries_error: bool


def _step(test: Site | None, moment: Moment) -> Site | Stop | None:
    event, site = moment.event, moment.event.site
    if event.kind == Kind.TEST:
        return site if event.test == Test.NOT_FOUND and not (test and test.frame is site.frame) else test
    if event.kind == Kind.LEAVE:
        if test and site.frame is test.frame:
            return Stop(PlainReturn(test, site, moment.uses))
        return Stop() if site.frame.holds & Kind.FALLIBLE else test
    if event.kind != Kind.STEP:
        return Stop()
    if moment.uses and site.meaning.effect in _ONLY_ASKS:
        return site
    return test if not moment.uses or runs_test_for_not_found(site) else Stop()


_WATCH = Watch(Kind.TEST | Kind.LEAVE | Kind.STEP | Kind.FALLIBLE, _step)


def plain_return(controller: Controller, call: Event, failure: Failure) -> PlainReturn | None:
    """The one return that the failure comes to, if it is not logged or wrapped on the way, and no request is made."""
    marks = {it.mark if it.stopped and not it.guessed else None for it in controller.suppose(call, failure, _WATCH)}
    mark = marks.pop() if len(marks) == 1 else None
    return mark if isinstance(mark, PlainReturn) else None
