"""Where on its way up a failure is lost, and the signs that this is meant or harmless."""

from __future__ import annotations

from functools import lru_cache

from reconlint.analysis.controller import Controller
from reconlint.analysis.facts import Retry, Test
from reconlint.analysis.frames import Event, Place, Site
from reconlint.analysis.queries.cleanup import deletion_calls
from reconlint.analysis.scenario import Ending
from reconlint.analysis.values import ELEMENT, same_type
from reconlint.frameworks.intent import SETS_OWNER, says_retry
from reconlint.frameworks.kopf import TEMPORARY
from reconlint.frameworks.words import CLEANS, REMOVES, verb, words
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Const, Global, Op, Var
from reconlint.ir.instructions import Branch, Call, Return
from reconlint.project.files import Files

_LIMITS = ("retries", "timeout", "errors")


def where_lost(ending: Ending, carried: Event | None) -> Site:
    """The outermost call that the failure comes out of. `carried` is the last return or raise that passed it on."""
    sites = [ending.witness[0].site, *(event.site for event in ending.steps(Kind.BACK))]
    depths = {site.frame: depth for depth, site in enumerate(sites)}
    reached = [depths.get(test.site.frame, 0) for test in ending.steps(Kind.TEST)]
    if carried and carried.site.frame in depths:
        reached.append(depths[carried.site.frame] + 1)
    return sites[min(max(reached, default=0), len(sites) - 1)]


def is_discarded(site: Site) -> bool:
    """`_ = f()`"""
    return [var.name for var in site.call.results[-1:]] == ["_"]


def is_unheard(site: Site, carried: Event | None) -> bool:
    """Whether the callee returned word of its failure, and this call does not so much as take the result."""
    is_answer = carried is not None and isinstance(carried.site.frame.code[carried.site.index], Return)
    return is_answer and not site.call.results and any(it is carried.site.frame for it in site.targets or () if carried)


def is_preliminary(site: Site) -> bool:
    """Whether it only clears the way for the delete that its function is named after, as in emptying a bucket."""
    name = site.frame.function.name
    thing = set(words(name)) - CLEANS
    if verb(name) != "delete" or not thing or thing <= set(site.words) or site.frame.holds & Kind.FINALIZER:
        return False
    later = (it for it in site.frame.active if it.index > site.index and verb(it.name) == "delete")
    return any(thing <= set(it.words) for it in later)


def is_released_finally(site: Site) -> bool:
    """Whether a `finally` further on removes a finalizer. Its body is written out once for each way into it."""
    calls = (it for it in site.frame.code[site.index :] if isinstance(it, Call))
    named = ((it.anchor, set(words(getattr(it.callee, "name", "")))) for it in calls)
    anchors = [anchor for anchor, said in named if said & REMOVES and said & {"finalizer", "finalizers"}]
    return len(anchors) > len(set(anchors))


def is_for_one_error(ending: Ending) -> bool:
    """Whether the path is taken for one particular error, such as a conflict, and not for a class of them."""
    tests = {event.test for event in ending.steps(Kind.TEST)}
    return Test.SPECIFIC in tests and tests.isdisjoint((Test.FINAL, Test.UNREADABLE))


def hangs_on_event(ending: Ending) -> bool:
    """Whether the error is passed on under a test that only asks if there is something to post an event on."""
    for warning in ending.steps(Kind.WARNING):
        site = warning.site
        tests = (it.test for it in site.frame.code[: site.index][::-1] if isinstance(it, Branch))
        test = next(tests, None)
        if (test.args[0] if isinstance(test, Op) and test.args else test) in site.args[:1]:
            return True
    return False


def is_shadowed(site: Site) -> bool:
    """Whether its error goes to an inner variable, while the function later returns an outer one of that name."""
    if not site.call.results or not (inner := site.call.results[-1]).name:
        return False
    returned = (it.values[-1] for it in site.frame.code[site.index :] if isinstance(it, Return) and it.values)
    return any(isinstance(it, Var) and it.name == inner.name and it.first < inner.first for it in returned)


def asks_for_retry(site: Site) -> bool:
    """Whether it puts a key on a queue, or sets a field that says when to come back."""
    return any(map(says_retry, (site.name, site.receiver.field if site.receiver else "")))


def is_collected(controller: Controller, delete: Event) -> bool:
    """Whether the controller gives objects of this kind an owner, so that Kubernetes deletes them in any case."""
    if delete.external:
        return False
    if controller.python:
        return _may_be_adopted(controller, delete)
    if delete.object is None:
        return False
    kind = controller.values.type_of(delete.object)
    owned = (event.object for event in controller.events(Kind.OWNED) if event.object)
    return any(same_type(controller.values.type_of(it), kind) for it in owned)


def _may_be_adopted(controller: Controller, delete: Event) -> bool:
    """Python has no types to go by: it is in the object's own namespace, and the project sets owners."""
    given = (value.main for value in controller.values.arguments(delete.site))
    if not any("namespace" in (it.field, it.hint) and not (it.parent and it.parent.field == "spec") for it in given):
        return False
    return _sets_owners(controller.binder.program.files)


@lru_cache(maxsize=1)
def _sets_owners(files: Files) -> bool:
    return any(SETS_OWNER.search(files.read(path)) for path in files.paths if path.endswith(".py"))


def is_checked_afterwards(controller: Controller, delete: Event, endings: list[Ending]) -> bool:
    """Whether the pass looks for what is left and may wait for it. The endings are those that keep the finalizer."""
    is_listed = delete.object is not None and delete.object.field == ELEMENT
    waits = any(_is_waiting(it) or (is_listed and it.succeeds) for it in endings)
    looks = (it.call for it in deletion_calls(controller, Kind.READ | Kind.LIST) if waits)
    return any(it.external == delete.external and not controller.is_own(it.object) for it in looks)


def _is_waiting(ending: Ending) -> bool:
    names = ending.error.const if ending.error else None
    if isinstance(names, tuple):
        return TEMPORARY in names
    return not ending.fails and ending.retry is not Retry.NONE


def gives_up(controller: Controller) -> tuple[Place, str] | None:
    """The decorator, and its keyword, by which kopf stops retrying a handler that fails."""
    decorator = controller.root.decorator
    for keyword, value in decorator.keywords.items() if decorator and controller.root.deleting else ():
        is_unset = value.value is None if isinstance(value, Const) else False
        if keyword in _LIMITS and not is_unset and not (isinstance(value, Global) and value.name == "TEMPORARY"):
            assert decorator
            return Place(controller.root.function, decorator.anchor), keyword
    return None
