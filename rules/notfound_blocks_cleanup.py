from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.facts import Link, Test
from reconlint.analysis.frames import Event
from reconlint.analysis.queries.deletion.already_gone import (
    is_finalize_hook,
    is_unseen,
    leads_to_removal,
    speaks_of_absence,
    tolerant_sibling,
)
from reconlint.analysis.queries.deletion.cleanup import (
    Cleanup,
    cleanup_steps,
    holds_finalizer,
    is_surely_deleting,
    removal_after,
    removes_own_finalizer,
)
from reconlint.analysis.queries.deletion.earlier_looks import (
    deleted_after,
    is_fetched_beside,
    is_handed_out,
    is_looked_up_first,
    is_made_first,
    is_skipped_next_time,
)
from reconlint.analysis.queries.deletion.own_not_found import absence_errors, failing_getters
from reconlint.analysis.queries.handlers import gives_up
from reconlint.analysis.queries.notfound.absence import handlings, returns_other_errors
from reconlint.analysis.report import Note, Report, name_of, way_back
from reconlint.analysis.scenario import DELETING, Ending, Failure, Moment, Stop, Until, Watch
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    deletes = cleanup_steps(controller) if holds_finalizer(controller) or is_finalize_hook(controller) else []
    if not deletes or gives_up(controller):
        return
    watch = Watch(Kind.FINALIZER | Kind.LEAVE, step, lambda it: removes_own_finalizer(controller, it), False)
    pairs = deleted_after(controller, deletes)
    finds = [*pairs, *((it, it.call) for it in deletes)]
    for suspect, cause, strict in suspects(controller, deletes, pairs):
        call, strict = suspect.call, strict or not is_surely_deleting(controller)
        if call.meaning.absorbs or (strict and not controller.strict):
            continue
        removal = removal_after(controller, call.site)
        if not (removal or controller.root.deleting or is_finalize_hook(controller)):
            continue
        if is_passed_over(controller, call, watch) or is_looked_up_first(controller, suspect):
            continue
        endings = controller.suppose(call, Failure.NOT_FOUND, watch, DELETING)
        is_stuck = bool(endings) and all(is_blocked(it, removal) for it in endings)
        is_stuck = is_stuck and (
            not any(it.recognised for it in endings) or is_only_passed_on(controller, call, endings)
        )
        if is_stuck and not (is_made_first(controller, call) or is_skipped_next_time(controller, call, finds)):
            strict = strict or bool(removal and not controller.root.deleting and not leads_to_removal(controller, call))
            # An unreadable test is taken both ways, so it leaves no doubt; an unreadable wrapper does.
            is_tested = any(test.test == Test.UNREADABLE for it in endings for test in it.steps(Kind.TEST))
            ending = min(endings, key=lambda it: (it.guessed, not it.returns_failure))
            is_replaced = call.kind == Kind.READ and ending.error is not None and ending.error.link == Link.REPLACED
            yield report(call, cause, removal, ending, strict or is_replaced or (ending.guessed and not is_tested))


def suspects(
    controller: Controller, deletes: list[Cleanup], pairs: list[tuple[Cleanup, Event]]
) -> Iterator[tuple[Cleanup, list[Note], bool]]:
    """Each call that gives NotFound once the thing is gone, with what shows that, and whether it is doubtful."""
    for read, deleted in pairs:
        cause: Note = (deleted, "an earlier try may have deleted the object here")
        yield read, [cause], not is_fetched_beside(read.call, deleted) or is_unseen(read.call)
    for delete in deletes:
        for outer, made in (*absence_errors(delete), *failing_getters(controller, delete)):
            yield outer, [(made, "the client reports absence as an error")], False
        if not delete.call.external:
            yield delete, [], is_unseen(delete.call) or is_handed_out(controller, delete)
        elif not (controller.strict or speaks_of_absence(delete)) or is_looked_up_first(controller, delete):
            continue
        elif test := inverted_test(controller, delete):
            yield delete, [(test, "this test is the wrong way round")], False
        elif controller.strict and (sibling := tolerant_sibling(controller, delete.call)):
            yield delete, [(sibling, "this expects the same client to report absence as an error")], True


def is_passed_over(controller: Controller, call: Event, watch: Watch) -> bool:
    """Most cleanup does pass over NotFound, and a short walk shows that."""
    endings = controller.suppose(call, Failure.NOT_FOUND, watch._replace(until=Until.DROPPED), DELETING)
    return any(it.stopped or (it.settled and it.recognised) for it in endings)


def inverted_test(controller: Controller, delete: Cleanup) -> Event | None:
    """The test for NotFound, if that is the one failure of the call which is passed on."""
    handled = handlings(controller, delete.call) if speaks_of_absence(delete) else []
    if not handled or not all(it.mark.branch and it.returns_failure and not it.guessed for it in handled):
        return None
    return None if returns_other_errors(controller, delete.call) else handled[0].mark.branch


def is_only_passed_on(controller: Controller, call: Event, endings: list[Ending]) -> bool:
    """Whether the branch that recognises NotFound settles nothing, and always passes the error on."""
    if not all(it.fails and it.returns_failure and not it.guessed for it in endings):
        return False
    marks = (it.mark for it in handlings(controller, call))
    return not any(it.deed or it.records or it.chooses or it.unread for it in marks)


def step(has_left: bool, moment: Moment) -> bool | Stop:
    return (has_left or moment.follows or moment.uses) if moment.kind == Kind.LEAVE else Stop()


def is_blocked(ending: Ending, removal: Event | None) -> bool:
    if ending.stopped or ending.is_terminal:
        return False
    return ending.returns_failure or (ending.mark and (ending.fails or removal is not None))


def report(call: Event, cause: list[Note], removal: Event | None, ending: Ending, strict: bool) -> Report:
    at: Note = (call, "once the thing is gone, this gives NotFound on every try")
    trace = [*cause, at, *((it, "NotFound leaves like any other failure") for it in ending.leaves[:1])]
    steps = [it for it in ending.steps(Kind.BACK) if removal and it.site.frame is removal.site.frame]
    trace += [(it, "and fails this step") for it in steps[:1]]
    trace += [(removal, "so this is never reached")] if removal else way_back(ending)[-1:]
    return Report(
        f"NotFound from {name_of(call.site)} ends the pass before the finalizer is removed; "
        "if the thing is already gone, the object stays Terminating for ever",
        "treat NotFound as success here: what was to be deleted is gone",
        at,
        trace,
        strict=strict,
        ending=ending,
        fault=call,
    )


RULE = Rule(
    "notfound-blocks-cleanup",
    "notfound",
    "warning",
    "NotFound from a cleanup step keeps the finalizer in place for ever.",
    check,
    yields_to=("notfound-fallthrough",),
)
