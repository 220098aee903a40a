from __future__ import annotations

from collections.abc import Iterator
from itertools import dropwhile

from reconlint.analysis.facts import Test
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.call_trees import step_towards
from reconlint.analysis.queries.notfound.emptiness import blank_buffer, watch_for_acts
from reconlint.analysis.queries.notfound.nil_guards import may_be_guarded
from reconlint.analysis.queries.notfound.nil_results import dereferences, last_call
from reconlint.analysis.queries.notfound.presence import may_be_there
from reconlint.analysis.report import Note, Report, name_of, way_back
from reconlint.analysis.scenario import NEW, Ending, Failure
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    reads = [it for it in controller.events(Kind.READ) if not (it.external or it.meaning.absorbs)]
    for read, ending, use in dereferences(controller, reads):
        yield dereferenced(controller, read, ending, use)
    for read in reads:
        is_own = read is controller.first_read
        if (is_own or controller.strict) and (buffer := blank_buffer(controller, read)):
            watch = watch_for_acts(controller, read, buffer)
            for ending in controller.suppose(read, Failure.NOT_FOUND, watch, NEW if is_own else None):
                if ending.stopped:
                    yield acted_on(read, ending, ending.stopped, is_own)


def dereferenced(controller: Controller, read: Event, ending: Ending, use: Event) -> Report:
    nothing, crash = ("empty", "raises") if controller.python else ("nil", "panics")
    call = last_call(read, ending)
    # The test belongs in the function that made the call, and not in a helper that trusts its arguments.
    entered = way_to(call, use)
    at = (entered[0], f"the {nothing} result is passed on") if entered else (use, f"the {nothing} result is used here")
    is_unsure = may_be_guarded(call.site, use, ending)
    is_unsure = is_unsure or any(may_be_there(controller, read, it.site) for it in ending.steps(Kind.BACK))
    return Report(
        f"when the object that {name_of(call.site)} reads is gone, the {nothing} result is still used, which {crash}",
        "return, or supply a default, when the object is not found",
        at,
        [*story(read, ending, use), (use, f"and is used here, which {crash}")],
        strict=ending.guessed or ending.mark or is_unsure,
        ending=ending,
        fault=call,  # each caller of a helper can forget the test
    )


def acted_on(read: Event, ending: Ending, act: Event, is_own: bool) -> Report:
    is_written = (
        act.kind & Kind.ANY_WRITE and act.object and read.object and act.object.original is read.object.original
    )
    cost = "is written, which fails for want of a name" if is_written else f"decides what {name_of(act.site)} acts on"
    reader = read.site.frame
    is_near = act.site.frame.function.source is reader.function.source and step_towards(act, reader) is not None
    return Report(
        f"after NotFound the pass goes on, and the empty object {cost}",
        "return when the object is not found; for a cleanup, fill in its name and namespace first",
        (act, "the object is still empty here"),
        story(read, ending, act),
        strict=ending.guessed or ending.mark or not (is_own and is_near),
        ending=ending,
        fault=read,
    )


def way_to(call: Event, use: Event) -> list[Site]:
    """The calls that lead from that function into the helper that holds the use."""
    return list(dropwhile(lambda it: it.frame is not call.site.frame, use.site.stack[:-1]))


def story(read: Event, ending: Ending, use: Event) -> list[Note]:
    tests = [it for it in ending.steps(Kind.TEST) if it.test == Test.NOT_FOUND]
    return [
        (read, "the object is missing, so this gives NotFound"),
        *((it, "NotFound is let through") for it in tests[:1]),
        *way_back(ending, "the empty result comes back here"),
        *((it, f"and goes on into {name_of(it)}") for it in way_to(last_call(read, ending), use)),
    ]


SUMMARY = "After NotFound, the nil or empty result is used as if it had been read."
RULE = Rule("notfound-continues", "notfound", "error", SUMMARY, check)
