"""Signs, anywhere in a project, that an external client reports absence as an error."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from reconlint.analysis.binding.outbound import is_tested_for_absence, reports_absence
from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Place, Site
from reconlint.analysis.interpreter.facts import Cause, Form
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did, Stack, Step
from reconlint.analysis.world import resources
from reconlint.analysis.world.handling import handling
from reconlint.analysis.world.obstacles import Obstacles, in_loop, is_last
from reconlint.analysis.world.outcomes import Outcome
from reconlint.analysis.world.simulator import ANY_SEED
from reconlint.frameworks.client_go import API_ERRORS
from reconlint.frameworks.things import nouns
from reconlint.frameworks.words import says_not_found, verb
from reconlint.ir.declarations import Function
from reconlint.ir.events import Effect, Kind
from reconlint.ir.expressions import Attr, Op
from reconlint.ir.instructions import Branch, Call

_GONE: Final = re.compile(r'(\w+)(?: with \w+)?(?:\W|%\w)+(?:not found|does not exist)\W*"')


def expectation(controller: Controller, call: Step) -> Place | None:
    """A test for NotFound on another delete of the same client, or on another of its calls about this resource."""
    if call.site.is_readable and reports_absence(call.site):
        return call.place
    client = resources.client(controller.binder, call.site)
    subject = resources.subject(controller.binder, call)
    for one in (controller, *controller.peers()):

        def is_sibling(step: Step, one: Controller = one) -> bool:
            if not (step.event and step.event.external) or resources.client(one.binder, step.site) != client:
                return False
            return step.kind == Kind.DELETE or not subject.isdisjoint(resources.subject(one.binder, step))

        for trial in one.suspects(ANY_SEED, Cause.NOT_FOUND, is_sibling, lambda end: end.reacted(Reaction.RECOGNISED)):
            if test := next(filter(None, (own_test(one, outcome) for outcome in trial.outcomes)), None):
                return test.place
    site = resources.telling_call(call)
    others = controller.binder.symbols.functions(site.frame.function.source.path)
    found = (other for other in others if other is not site.frame.function and _expects_absence(other, site))
    return next((Place(other, other.anchor) for other in found), None)


def own_test(controller: Controller, outcome: Outcome) -> Step | None:
    """The test that knows an external NotFound. Kubernetes' own tests know none."""
    handled = handling(outcome)
    branch = handled.test.node.frame.code[handled.test.node.at] if handled else None
    if not (handled and isinstance(branch, Branch)):
        return None
    tested = branch.test.args[0] if isinstance(branch.test, Op) and branch.test.args else branch.test
    maker = controller.binder.values.argument(handled.test.site, tested).main.origin
    return None if maker and API_ERRORS.match(maker.package) else handled.test


def made_errors(obstacles: Obstacles) -> Iterator[tuple[Site, Step, Outcome]]:
    """The project's own deletes, and getters of what they delete, that make a not-found error which ends every try."""
    deletion = obstacles.deletion
    ways_in = [deletion.way(step) for step in obstacles.requests(Kind.DELETE) if deletion.is_destructive(step)]
    deletes = {site for way in ways_in for site in way if verb(site.name) == "delete" and not site.holds & Kind.REMOVAL}

    def is_about_deleted(site: Site) -> bool:
        later = (delete for delete in deletes if delete.frame is site.frame and delete.index > site.index)
        return site in deletes or (verb(site.name) == "read" and any(_same_noun(site, delete) for delete in later))

    for scenario in obstacles.scenarios() if deletes else ():
        ways = obstacles.ways_out(scenario)
        survived = {step.place for way in ways for step in way.find(Did.LEAVE) if step.fact and step.fact.error}
        for outcome in obstacles.simulator.without_fault(scenario) if ways else ():
            for leave in outcome.find(Did.LEAVE) if outcome.error and outcome not in ways else ():
                call = next(filter(is_about_deleted, reversed(leave.callers[-2:])), None)
                if not call or leave.place in survived or not _says_gone(leave, call) or in_loop(leave):
                    continue
                is_on_way = any(call in step.stack for way in ways for step in way.events(Kind.FALLIBLE))
                if is_on_way and not _is_looked_up(leave.callers[: leave.callers.index(call) + 1]):
                    survived.add(leave.place)
                    yield call, leave, outcome


def empty_looks(obstacles: Obstacles) -> Iterator[tuple[Step, Step, Outcome, Step]]:
    """Where a getter's own not-found error ends deletion in success: with the return, and the removal that it skips."""
    for scenario in obstacles.scenarios():
        ways = obstacles.ways_out(scenario)
        removal = obstacles.removal(ways[0]) if ways else None
        survived = {step.place for way in ways for step in way.find(Did.LEAVE)}
        for outcome in obstacles.simulator.without_fault(scenario) if removal else ():
            for made in outcome.find(Did.LEAVE) if outcome not in ways and is_last(outcome) else ():
                getter, error = made.callers[-1] if made.callers else None, made.fact.error if made.fact else None
                if (
                    not (removal and getter and error and any(map(says_not_found, error.names)))
                    or made.place in survived
                ):
                    continue
                is_outside = any(event.external for site in made.node.frame.active for event in site.events)
                if is_outside and verb(getter.name) == "read" and getter.frame is removal.node.frame:
                    after = outcome.after(made)
                    leave = next(
                        (step for step in after if step.did is Did.LEAVE and step.node.frame is getter.frame), None
                    )
                    if (
                        leave
                        and getter in obstacles.deletion.way(made)
                        and not any(step.kind & Kind.FALLIBLE and step.order() < leave.order() for step in after)
                    ):
                        survived.add(made.place)
                        yield made, leave, outcome, removal


def _is_looked_up(stack: Stack) -> bool:
    """Whether a getter of the same resource comes first, so that the next try need not come here."""
    earlier = (other for site in stack for other in site.frame.active if other.index < site.index)
    return any(verb(other.name) == "read" and nouns(other.name) & nouns(stack[-1].name) for other in earlier)


def _same_noun(one: Site, other: Site) -> bool:
    return bool(nouns(one.name)) and nouns(one.name) == nouns(other.name)


def _says_gone(leave: Step, call: Site) -> bool:
    """Whether a new error is named for absence, or says that the very thing for which a call is named is missing."""
    error = leave.fact.error if leave.fact else None
    if not error or leave.branch or error.form is not Form.ITSELF:
        return False
    if error.names or error.cause is not Cause.MADE:
        return any(map(says_not_found, error.names))
    sites = (site for caller in leave.callers for site in caller.frame.sites.values() if not site.known)
    if any(site.meaning.effect is Effect.TESTS_NOTFOUND for site in sites):
        return False  # a home-made test may go by the text
    said = _GONE.search(leave.place.code)
    return bool(said and nouns(said[1]) & nouns(call.name))


def _expects_absence(function: Function, like: Site) -> bool:
    """Whether it calls the same sender, or another delete of the same client, and then tests for NotFound."""
    client = getattr(getattr(like.call.callee, "base", None), "name", "")
    for at, step in enumerate(function.body if client else ()):
        callee = step.callee if isinstance(step, Call) else None
        is_same_client = isinstance(callee, Attr) and getattr(callee.base, "name", "") == client
        is_like = isinstance(callee, Attr) and (callee.name == like.name or verb(callee.name) == "delete")
        if is_same_client and is_like and is_tested_for_absence(function.body, at):
            return True
    return False
