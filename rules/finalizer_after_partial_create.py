from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.facts import Test
from reconlint.analysis.frames import Event
from reconlint.analysis.layout import in_order, is_nested, leads_to
from reconlint.analysis.protection import create_name, protection, things
from reconlint.analysis.questions import asks_only_origin, tests_result
from reconlint.analysis.records import (
    LOOKS_UP,
    Gate,
    gates,
    is_ever_written,
    losing_step,
    recorded_field,
    records,
)
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.scenario import DROP, FINALIZING, LIVE, NEW, Ending, Failure, Moment, Stop, Until, Watch
from reconlint.frameworks.things import nouns, says_id
from reconlint.ir.events import Kind
from reconlint.rule import Rule

PAGE = """\
## What it does

Finds a create that can fail after the thing exists, where the finalizer does not protect that thing. It looks at
things that need the finalizer: external ones, and Kubernetes objects with no owner reference that the deletion path
deletes itself. There are three forms.

1. **Rolled back.** The finalizer is removed because the create failed, and nothing shows that nothing was made.
   A nil test of the create's result shows that, and so do a follow-up read, a successful compensating delete, and a
   test that tells final errors from timeouts. Asking only which library the error came from does not.
2. **Withheld.** The finalizer is added under a test of the create's success. An add that follows an early error
   return is reported as `finalizer-added-late`.
3. **No ID.** The deletion path skips the delete and lets the finalizer go because a recorded ID is empty, with no
   look-up by name or tag, and a separate step can fail between the create and the recording of its ID. Under kopf a
   create handler's return value is recorded only if the whole handler succeeds.

`--strict` adds a rollback behind a test of the error that cannot be read, and an ID that is lost only if the create
itself, or the write that saves the ID, fails.

It is silent when the ID is recorded before the create or comes from the user, and when a failed step deletes the thing
again.

## Why it is bad

An error from a create does not mean that nothing was created. The request may have timed out on its way back, or the
call may have made the thing and then failed to tag it or to wait for it. If the object is deleted before a retry
succeeds, it disappears at once. The instance, disk or database stays, is billed, and nothing records that it exists.

## Example

```go
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	widget := &v1.Widget{}
	if err := r.Get(ctx, req.NamespacedName, widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !widget.DeletionTimestamp.IsZero() {
		return r.finalize(ctx, widget)
	}
	if controllerutil.AddFinalizer(widget, finalizer) {
		return ctrl.Result{}, r.Update(ctx, widget)
	}
	if _, err := r.Cloud.CreateDisk(ctx, widget.Name); err != nil {
		controllerutil.RemoveFinalizer(widget, finalizer)
		return ctrl.Result{}, errors.Join(err, r.Update(ctx, widget))
	}
	return ctrl.Result{}, nil
}
```

```python
import kopf
from storage import cloud


@kopf.on.create("example.com", "v1", "widgets")
def create(name, **_):
    disk = cloud.create_disk(name)
    cloud.attach_policy(disk.id, "backup")
    return {"disk": disk.id}


@kopf.on.delete("example.com", "v1", "widgets")
def delete(status, **_):
    disk = status.get("create", {}).get("disk")
    if disk:
        cloud.delete_disk(disk)
```

## Use instead

Keep the finalizer whatever the create returns, and let the deletion path find out what exists.

```go
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	widget := &v1.Widget{}
	if err := r.Get(ctx, req.NamespacedName, widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !widget.DeletionTimestamp.IsZero() {
		return r.finalize(ctx, widget)
	}
	if controllerutil.AddFinalizer(widget, finalizer) {
		return ctrl.Result{}, r.Update(ctx, widget)
	}
	_, err := r.Cloud.CreateDisk(ctx, widget.Name)
	return ctrl.Result{}, err
}
```

```python
import kopf
from storage import cloud


@kopf.on.create("example.com", "v1", "widgets")
def create(name, **_):
    disk = cloud.create_disk(name)
    cloud.attach_policy(disk.id, "backup")
    return {"disk": disk.id}


@kopf.on.delete("example.com", "v1", "widgets")
def delete(name, **_):
    for disk in cloud.list_disks(name=name):
        cloud.delete_disk(disk.id)
```
"""

RELEASES = Kind.FINALIZER_REMOVE | Kind.FINALIZERS_REPLACED
PARTLY = "this can fail after the resource exists"


class Asked(NamedTuple):
    """The tests of the error on the way to the removal that may tell a final error from a timeout."""

    yes: frozenset[Event] = frozenset()
    no: frozenset[Event] = frozenset()


def check(controller: Controller) -> Iterator[Report]:
    if controller.frame.holds & Kind.CREATE and controller.frame.holds & Kind.FINALIZER:
        yield from rolled_back(controller)
        yield from withheld(controller)
    if controller.frame.holds & Kind.DELETE and (controller.frame.holds & RELEASES or controller.root.deleting):
        yield from without_id(controller)


def rolled_back(controller: Controller) -> Iterator[Report]:
    removals = {it for it in protection(controller).changes(RELEASES) if controller.reaches(it.site, LIVE)}

    def step(asked: Asked, moment: Moment) -> Asked | Stop:
        event = moment.event
        if event in removals:
            return Stop(asked) if moment.follows else DROP
        if event.kind == Kind.BRANCH:  # the create may have recorded an ID before it failed
            field = recorded_field(controller, event.site) if moment.follows else None
            return DROP if field and says_id(field[0][-1]) and field[1] is not moment.failed else asked
        if event.kind != Kind.TEST:
            is_evidence = not moment.failed if event.kind == Kind.DELETE else not controller.is_own(event.object)
            return DROP if is_evidence else asked
        if event.test == Test.RESULT:
            return DROP
        if event.test not in (Test.FINAL, Test.SPECIFIC, Test.UNREADABLE) or asks_only_origin(
            controller.values, event.site
        ):
            return asked
        return asked._replace(no=asked.no | {event}) if moment.failed else asked._replace(yes=asked.yes | {event})

    kinds = Kind.TEST | Kind.BRANCH | Kind.READ | Kind.LIST | Kind.DELETE | RELEASES
    watch = Watch(kinds, step, lambda it: not it.kind & RELEASES or it in removals, Asked(), Until.SETTLED)
    for create in protection(controller).creates(before=removals) if removals else ():
        endings = [it for it in controller.suppose(create, Failure.PARTIAL, watch, LIVE) if it.stopped]
        either_way = {test for it in endings for test in it.mark.yes}
        for ending in endings:
            removal = ending.stopped
            calls = in_order(create.site, removal.site) if removal else None
            deciding = ending.mark.yes | (ending.mark.no - either_way)
            if not removal or not calls or tests_result(controller.values, *calls):
                continue
            if any(it.test != Test.UNREADABLE for it in deciding):
                continue
            tests = [it for it in ending.steps(Kind.TEST) if it.site.frame is calls.first.frame]
            trace: list[Note] = [
                (create, PARTLY),
                *[(it, "the error comes back here") for it in {calls.first} - {create.site}],
            ]
            trace += [(it, "this does not show that nothing was made") for it in tests[-1:]]
            trace += [(calls.second, ""), *[(removal, "here") for _ in {calls.second} - {removal.site}]]
            yield Report(
                f"the finalizer is removed because {create_name(create)} failed, though the resource may exist"
                " by then; deleting the object leaks it",
                "keep the finalizer unless the result or a follow-up read shows that nothing was created",
                (calls.second, "the finalizer is removed"),
                trace,
                strict=bool(deciding) or ending.guessed or not protection(controller).is_cleaned_up(create),
                ending=ending,
                fault=calls.second,
            )


def withheld(controller: Controller) -> Iterator[Report]:
    adds = set(protection(controller).changes(Kind.FINALIZER_ADD))
    watch = Watch(Kind.FINALIZER_ADD, lambda mark, moment: Stop(), adds.__contains__)
    for create, add, calls, _ in protection(controller).late:
        endings = controller.suppose(create, Failure.PARTIAL, watch, NEW)
        for ending in [] if any(it.stopped for it in endings) else endings:
            tests = [it.site for it in ending.steps(Kind.TEST)] + ([calls.first] if controller.python else [])
            for test in tests:
                if any(is_nested(it, test) and leads_to(it, add.site) for it in test.frame.active):
                    trace: list[Note] = [
                        (create, PARTLY),
                        *[(it, "the error comes back here") for it in {calls.first} - {create.site}],
                    ]
                    yield Report(
                        f"the finalizer is added only if {name_of(calls.first)} succeeds, though a failed create"
                        " can leave the resource behind; deleting the object then leaks it",
                        "add the finalizer and save it before the create",
                        (calls.second, "so the finalizer is not added"),
                        [*trace, *[(it, "a failure goes the other way") for it in {test} - {calls.first}]],
                        strict=not protection(controller).is_cleaned_up(create),
                        ending=ending,
                        fault=calls.second,
                    )


def without_id(controller: Controller) -> Iterator[Report]:
    for gate in gates(controller):
        ending = release_without(controller, gate)
        found = records(controller, gate) if ending else []
        losses = ((record, step) for record in found or () if (step := losing_step(record)))
        record, loss = next(losses, (found[0] if found else None, None))
        delete = record.delete if record else next((it for it in gate.skipped if it.external), None)
        is_id = record or (found is None and says_id(gate.path[-1]) and is_ever_written(controller, gate))
        if not (ending and delete and is_id):
            continue
        trace: list[Note] = []
        if record:
            trace.append((record.create, "the resource is created" if loss else PARTLY))
            trace += [(loss, "if this fails, the resource exists already")] if loss else []
            trace.append(
                (record.site, "but its ID is recorded only " + ("by this return" if record.is_result else "here"))
            )
        trace += [(gate.test, ""), (gate.skipped[delete], "so this is skipped")]
        trace += [(ending.stopped, "and the finalizer goes")] if ending.stopped else []
        cause = (
            f"{name_of(loss)} fails after {create_name(record.create)}" if record and loss else "a create is cut short"
        )
        yield Report(
            f"deletion skips {name_of(gate.skipped[delete])} when `{gate.name}` is empty, as it is when {cause};"
            " the finalizer goes and the resource leaks",
            "when the ID is empty, look the resource up by name or tag before the finalizer goes",
            (gate.test, "an empty ID is taken to mean that nothing exists"),
            trace,
            strict=not loss,
            ending=ending,
        )


def release_without(controller: Controller, gate: Gate) -> Ending | None:
    """A way on from the empty ID to the finalizer's removal that does not look for the thing."""
    removals = set(protection(controller).changes(RELEASES))
    sought = nouns(gate.path[-1]) or frozenset(it for delete in gate.skipped for it in things(delete))
    places = {it.external for it in gate.skipped}

    def step(is_empty: bool, moment: Moment) -> bool | Stop:
        if moment.kind == Kind.BRANCH:
            is_gate = moment.event.site is gate.test
            return is_empty if not is_gate else DROP if moment.failed is gate.when_empty else True
        if moment.event in removals:
            return Stop() if is_empty else False
        return DROP if is_empty else False

    def matters(event: Event) -> bool:
        if event.kind & RELEASES:
            return event in removals
        return event in gate.skipped or (event.external in places and bool(sought & things(event)))

    endings = controller.follow(FINALIZING, Watch(Kind.BRANCH | LOOKS_UP | RELEASES, step, matters, False))
    return next((it for it in endings if it.stopped or (it.mark and controller.root.deleting and it.succeeds)), None)


RULE = Rule(
    "finalizer-after-partial-create",
    "finalizer",
    "error",
    "A create can fail after the thing exists, and the finalizer does not protect it.",
    PAGE,
    check,
)
