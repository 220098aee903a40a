from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.queries.kinds import kind_of
from reconlint.analysis.queries.notfound.waits import Wait, deletion_waits, hands_over, may_say_done, says_gone
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.roots import Framework
from reconlint.analysis.scenario import Failure, Moment, Stop, Until, Watch
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.rule import Rule

READING = Watch(Kind.STEP, lambda unsure, moment: unsure or (moment.uses and hands_over(moment.event.site)))
POLLING = Watch(Kind.NOT_YET, lambda mark, moment: Stop(), until=Until.SETTLED)


def check(controller: Controller) -> Iterator[Report]:
    if controller.framework is Framework.STATUS_READER:
        yield from check_reader(controller)
    for wait in deletion_waits(controller):
        yield from check_wait(controller, wait)


def check_reader(controller: Controller) -> Iterator[Report]:
    for read in controller.events(Kind.READ)[:1]:
        if read.meaning.guessed:  # such as another status reader, which has its own answer for NotFound
            return
        endings = controller.suppose(read, Failure.NOT_FOUND, READING)
        if endings and not any(it.recognised or says_gone(it) for it in endings):
            yield Report(
                "this status reader answers NotFound like any other failure; a wait for the resource's deletion hangs",
                "test for NotFound first, and answer it with `status.NotFoundStatus`",
                (endings[0].exit, "the answer is the same as for any other error"),
                [(read, f"once the resource is deleted, {name_of(read.site)} gives NotFound")],
                strict=any(it.guessed or it.mark for it in endings),
                ending=endings[0],
                fault=read,
            )


def check_wait(controller: Controller, wait: Wait) -> Iterator[Report]:
    def leave_loop(mark: None, moment: Moment) -> Stop | None:
        site = moment.event.site
        return Stop(may_say_done(site)) if site.frame is wait.at.frame and not moment.uses else None

    call = wait.call
    endings = controller.suppose(call, Failure.NOT_FOUND, Watch(Kind.LEAVE, leave_loop) if wait.is_loop else POLLING)
    stuck = [it for it in endings if it.fails or (it.stopped and not (wait.is_loop and it.mark))]
    if len(stuck) < len(endings) or any(it.recognised for it in endings) or not controller.situation_of(call.site):
        return
    kind, ending = kind_of(controller, call), next(iter(stuck), None)
    fails = bool(ending and ending.returns_failure)
    trace: list[Note] = [(wait.delete, f"the {kind} is deleted here")] if wait.delete else []
    gone = (call, f"once it is gone, {name_of(call.site)} gives NotFound")
    answers = ending.leaves[:1] if ending and not wait.is_loop else []
    trace += [gone, *((it, "which gets the same answer as any other error") for it in answers)]
    yield Report(
        f"this wait for a deletion takes NotFound for {'a failure' if fails else '`not yet`'}; "
        f"it {'fails' if fails else 'hangs'} once the {kind} is gone",
        "test for NotFound, and end the wait successfully",
        trace[-1],
        [*trace, (wait.at, "so this fails" if fails else "so this goes on waiting")],
        strict=any(it.guessed for it in endings),
        ending=ending,
        fault=call,
    )


RULE = Rule(
    "notfound-as-unknown",
    "notfound",
    "error",
    "A status reader, or a wait for a deletion, cannot see that the object is gone.",
    check,
    yields_to=("notfound-fallthrough",),
)
