"""What a failed look-up makes its callers leave out."""

from __future__ import annotations

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.scenario import Ending
from reconlint.frameworks.words import verb, words
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Compose
from reconlint.ir.instructions import Return

CHANGES = Kind.CREATE | Kind.DELETE | Kind.WRITE | Kind.STATUS_WRITE


def route(read: Event, ending: Ending) -> list[Site]:
    """The read, and each call through which its outcome came back."""
    return [read.site, *(back.site for back in ending.steps(Kind.BACK))]


def only_looks(site: Site) -> bool:
    """Whether the call, and the rest of its `try` block, change nothing: a failure can then only be a look-up's."""
    handler = site.call.handler
    block = [it for it in site.frame.active if it.is_call and it.call.handler is handler] if handler else [site]
    return not any(it.holds & CHANGES for it in block)


def asks_existence(site: Site) -> bool:
    """Whether it lies in a function such as `secretExists`."""
    parts = words(site.frame.function.name)
    return not {"exists", "exist", "present"}.isdisjoint(parts) and not site.frame.holds & CHANGES and "if" not in parts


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
