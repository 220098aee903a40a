from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.queries.finalizers.likeness import create_name
from reconlint.analysis.queries.finalizers.lost_ids import Leak, leaks
from reconlint.analysis.queries.finalizers.partial_creates import Exposure, rollbacks, withholdings
from reconlint.analysis.report import Note, Report, name_of
from reconlint.ir.events import Kind
from reconlint.rule import Rule

PARTLY = "this can fail after the resource exists"


def check(controller: Controller) -> Iterator[Report]:
    holds = controller.frame.holds
    if holds & Kind.CREATE and holds & Kind.FINALIZER:
        yield from map(rolled_back, rollbacks(controller))
        yield from map(withheld, withholdings(controller))
    if holds & Kind.DELETE and (holds & Kind.REMOVAL or controller.root.deleting):
        found = list(leaks(controller))
        yield from (without_id(it) for it in found if not any(covers(outer, it) for outer in found))


def covers(outer: Leak, inner: Leak) -> bool:
    """Whether an earlier test for a lost ID already keeps deletion from this one."""
    first, second = outer.gate, inner.gate
    is_part = second.name.startswith(f"{first.name}.") and second.skipped.keys() == first.skipped.keys()
    return bool(outer.loss) and (is_part or second.skipped.keys() < first.skipped.keys())


def rolled_back(found: Exposure) -> Report:
    return exposed(
        found,
        f"the finalizer is removed because {name_of(found.calls.first)} failed, though the resource may exist by then",
        "keep the finalizer whatever the create returns, and let deletion cope with a resource that was never made",
        test="this does not show that nothing was made",
        change="the finalizer is removed",
    )


def withheld(found: Exposure) -> Report:
    return exposed(
        found,
        f"the finalizer is added only if {name_of(found.calls.first)} succeeds, though it can fail halfway",
        "save the finalizer before the create, and let deletion cope with a resource that was never made",
        test="a failure goes the other way",
        change="so the finalizer is not added",
    )


def exposed(found: Exposure, fault: str, remedy: str, test: str, change: str) -> Report:
    failing, changing = found.calls
    trace: list[Note] = [(found.create, PARTLY)]
    if failing is not found.create.site:
        trace.append((failing, "the error comes back here"))
    if found.test:
        trace.append((found.test, test))
    trace.append((changing, change))
    if changing is not found.change.site:
        trace.append((found.change, f"{name_of(changing)} does that here"))
    message = f"{fault}; deleting the object then leaks the resource"
    return Report(message, remedy, (changing, change), trace, not found.is_certain, found.ending, changing)


def without_id(leak: Leak) -> Report:
    gate, skipped, record, loss, ending = leak
    trace: list[Note] = []
    cause = "a create is cut short"
    if record:
        trace.append((record.create, "the resource is created" if loss else PARTLY))
        if loss:
            cause = f"{name_of(loss.step)} fails after {create_name(record.create)}"
            trace.append((loss.step, "if this fails, the resource exists already"))
        trace.append((record.site, where_recorded(leak)))
    note = (gate.test, "an empty ID is taken to mean that nothing exists")
    trace += [note, (skipped, "so this is skipped")]
    if ending.stopped:
        trace.append((ending.stopped, "and the finalizer goes"))
    return Report(
        f"deletion skips {name_of(skipped)} when `{gate.name}` is empty, as it is when {cause};"
        " the finalizer goes and the resource leaks",
        "when the ID is empty, look the resource up by name or tag before the finalizer goes",
        note,
        trace,
        strict=not loss,
        ending=ending,
    )


def where_recorded(leak: Leak) -> str:
    if leak.loss and leak.loss.is_assigned:
        return "its ID is assigned here, in memory only"
    return f"its ID is recorded only {'by this return' if leak.record and leak.record.is_result else 'here'}"


RULE = Rule(
    "finalizer-after-partial-create",
    "finalizer",
    "error",
    "A create can fail after the thing exists, and the finalizer does not protect it.",
    check,
)
