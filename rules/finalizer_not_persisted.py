from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis import tiers
from reconlint.analysis.controller import Controller
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.tiers import Doubt
from reconlint.analysis.world import loss_severity, losses
from reconlint.analysis.world.fates import How
from reconlint.analysis.world.losses import Loss
from reconlint.analysis.world.outcomes import Wake
from reconlint.ir.events import Kind
from reconlint.rule import Rule


def check(controller: Controller) -> Iterator[Report]:
    for loss in losses.of_finalizers(controller):
        fate, is_own = loss.fate, controller.is_own(loss.fate.subject)
        is_misplaced = fate.missed or fate.how in (How.IN_BASE, How.OTHER_COPY, How.MERGED)
        if not is_misplaced and (controller.is_open or not loss_severity.is_kept(controller, loss)):
            continue  # a caller may write it, or it is a scratch copy
        if fate.is_hedged and not (loss.is_certain or is_misplaced):
            continue
        if not is_misplaced and loss_severity.may_be_saved_by_defer(loss, 0 if loss.is_certain else Kind.WRITE):
            continue
        is_live = is_own and not controller.is_open and not loss.outcome.scenario.world.deleting
        is_exposed = loss.outcome.wake is Wake.NOTHING and fate.went_on and loss.outcome.events(Kind.CREATE)
        doubts = tiers.when(
            saved_otherwise=not (loss.is_certain or (is_exposed and fate.adds and not fate.by)),
            only_live=is_live and not fate.adds and not fate.by,
            not_own=not (is_own or fate.by) and controller.events(Kind.WRITE),
        )
        yield report(loss, doubts)


def report(loss: Loss, doubts: list[Doubt]) -> Report:
    fate, by = loss.fate, loss.fate.by
    done = "added" if fate.adds else "removed"
    cost = "the object can be deleted without its cleanup" if fate.adds else "the object stays Terminating"
    here: Note = (loss.at, f"the finalizer is {done} in memory only")
    trace = [here, *((site, "by way of this") for site in loss.change.stack[loss.change.stack.index(loss.at) + 1 :])]
    if by and fate.how is How.OTHER_COPY:
        how = "in one copy of the object, but another is written"
        remedy = "change the finalizers of the object that is written"
        trace.append((by, "this writes the other copy"))
    elif by and fate.how is How.IN_BASE:
        how = "before the patch's base is copied"
        remedy = "copy the base first, and patch with `MergeFromWithOptimisticLock`"
        trace.append((by, "the base has the change too, so the patch leaves the finalizers out"))
    elif fate.how is How.MERGED:
        how = "by a strategic merge patch, which merges the two lists"
        remedy = "name the entry under `$deleteFromPrimitiveList/finalizers`, or send a JSON patch"
    elif by and (fate.missed or fate.how is How.REPLACED):
        how = f"in memory, then {name_of(by.site)} replaces the object"
        remedy = f"save the finalizer first, or change it after {name_of(by.site)}"
        trace.append((by, "this fills the object from the server, and the change is gone"))
        trace += [(fate.missed, "this writes the finalizers as they were")] if fate.missed else []
    else:
        how, remedy = "in memory but never saved", "update this same object, or patch it with an optimistic lock"
        what = "a status write does not save finalizers" if by and by.kind == Kind.STATUS_WRITE else "this omits it"
        trace += [*([(by, what)] if by else []), (loss.exit, "the reconcile ends without having saved it")]
    fault = by if fate.how is How.IN_BASE else loss.event  # one late base loses every change
    return Report(f"the finalizer is {done} {how}; {cost}", remedy, here, trace, doubts, loss.outcome, fault)


RULE = Rule(
    "finalizer-not-persisted",
    "finalizer",
    "error",
    "A finalizer is added or removed in memory, and the change never reaches the API server.",
    check,
)
