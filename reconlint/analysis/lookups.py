"""What a failed look-up makes its callers leave out."""

from __future__ import annotations

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.scenario import Ending
from reconlint.frameworks.words import verb, words
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Compose, Const
from reconlint.ir.instructions import Catch, Jump, Return

CHANGES = Kind.CREATE | Kind.DELETE | Kind.WRITE | Kind.STATUS_WRITE
_MAKES_A_CLIENT = frozenset({"client", "factory", "session", "connection"})


def fallible_reads(controller: Controller) -> list[Event]:
    """The reads that can fail with something other than NotFound. Those from other services are for `--strict`."""
    found = controller.events(Kind.READ | Kind.REMOTE if controller.strict else Kind.READ)
    found = [it for it in found if not it.meaning.cached and not it.meaning.absorbs]
    return [it for it in found if not it.external or (controller.strict and _is_external_read(controller, it))]


def _is_external_read(controller: Controller, call: Event) -> bool:
    site = call.site
    if call.kind == Kind.REMOTE:
        return any(verb(it.frame.function.name) == "read" for it in site.stack[-2:])
    last = controller.binder.calls.result_type(site, -1)
    gives_error = len(site.call.results) > 1 and (not last or last.name == "error")
    return bool(site.args) and (controller.python or gives_error)


def in_same_except(site: Site, test: Site) -> bool:
    """Whether a step belongs to the `except` clauses that hold the test."""
    code = test.frame.code
    catch = next((at for at in range(test.index, 0, -1) if isinstance(code[at], Catch)), None)
    if catch is None:
        return True
    before = code[catch - 1]
    end = before.target.index if isinstance(before, Jump) and before.target.index > catch else len(code)
    return catch < site.index < end and site.frame.code[site.index].anchor >= 0


def answers_nothing(read: Site, ending: Ending) -> Event | None:
    """The return by which `secretExists` or a Python getter says "there is none"."""
    frame, name = read.frame, read.frame.function.name
    leave = next((it for it in ending.leaves if it.site.frame is frame), None)
    instruction = frame.code[leave.site.index] if leave else None
    if frame.holds & CHANGES or not isinstance(instruction, Return) or not instruction.values:
        return None
    answer = instruction.values[0]
    if not {"exists", "exist"}.isdisjoint(words(name)):
        return None if isinstance(answer, Const) and answer.value else leave
    is_none = isinstance(answer, Const) and answer.value is None
    return leave if is_none and read.call.handler and verb(name) == "read" and _is_sole_result(read) else None


def _is_sole_result(read: Site) -> bool:
    """`return api.read(...)`: the function is nothing but the read."""
    after = read.frame.code[read.index + 1]
    return isinstance(after, Return) and after.values == read.call.results


def route(read: Event, ending: Ending) -> list[Site]:
    """The read, and each call through which its outcome came back."""
    return [read.site, *(back.site for back in ending.steps(Kind.BACK))]


def lost_at(controller: Controller, sites: list[Site], handed_on_by: Frame | None) -> Site:
    """The call on a route whose error goes no further, given the last function that returned or re-raised it."""
    start = next((at + 1 for at, site in enumerate(sites) if site.frame is handed_on_by), 0)
    return next((site for site in sites[start:] if site.call.handler or not controller.python), sites[-1])


def is_lookup(call: Site, read: Event) -> bool:
    """Whether the call's purpose is to fetch, so that its failure can be mistaken for absence."""
    if call is read.site or call.holds & CHANGES:
        return call is read.site
    frames = [frame for frame in call.targets or () for site in frame.active if site.holds & Kind.FALLIBLE]
    is_wrapper = frames == [read.site.frame]
    return (is_wrapper or verb(call.name) == "read") and _MAKES_A_CLIENT.isdisjoint(call.words[-1:])


def guard_of(controller: Controller, call: Site) -> Site:
    """The calls of one `try` block share their fault."""
    handler = call.call.handler
    return controller.binder.calls.site(call.frame, handler.index) if handler else call


def in_same_turn(call: Site, deed: Site) -> bool:
    """False if the call is in a loop and the deed comes after it: one element's failure seldom decides that."""
    shape = call.frame.shape
    head = shape.loop_around(call.index)
    outer = next((site for site in deed.stack if site.frame is call.frame), None)
    return head is None or (outer is not None and outer.index <= shape.loops[head])


def reports_success(controller: Controller, site: Site) -> bool:
    """Whether its function tells the caller that all went well, as one with no error result cannot."""
    results = site.frame.function.results
    return controller.python or any(it.type and it.type.name == "error" for it in results)


def only_looks(site: Site) -> bool:
    """Whether the call, and the rest of its `try` block, change nothing: a failure can then only be a look-up's."""
    handler = site.call.handler
    block = [it for it in site.frame.active if it.is_call and it.call.handler is handler] if handler else [site]
    return not any(it.holds & CHANGES for it in block)


def skipped_cleanup(controller: Controller, read: Event, ending: Ending) -> Site | None:
    """The delete that would have come next, had the read succeeded."""
    for site in route(read, ending):
        if site.holds & CHANGES:
            return None
        after = next((it for it in site.frame.active if it.index > site.index and it.holds & CHANGES), None)
        if after is None:
            continue
        is_ahead = ending.settled and ending.exit.frame is site.frame and ending.exit.index <= after.index
        if after.holds & (Kind.DELETE | Kind.CREATE) != Kind.DELETE or is_ahead:
            return None
        if any(after in passed for passed in ending.touched):
            return None
        is_same = any(it.object and read.object and it.object.original is read.object.original for it in after.events)
        is_cleanup = verb(site.frame.function.name) == "delete" or controller.on_deletion_path(after)
        return after if is_same or is_cleanup else None
    return None


def asks_to_come_back(ending: Ending) -> bool:
    """Whether some return on the way gives a reconcile result that is not empty."""
    for leave in ending.leaves:
        instruction = leave.site.frame.code[leave.site.index]
        for value in instruction.values if isinstance(instruction, Return) else ():
            if isinstance(value, Compose) and value.type and value.type.name == "Result" and value.entries:
                return True
    return False
