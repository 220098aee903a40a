from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis import lookups
from reconlint.analysis.absence import is_operand, noun
from reconlint.analysis.controller import Controller
from reconlint.analysis.facts import Retry, Test
from reconlint.analysis.frames import Event, Frame
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.scenario import DROP, Ending, Failure, Moment, Stop, Until, Watch
from reconlint.analysis.waits import deletion_waits, pause_around
from reconlint.frameworks.waiting import says_absent
from reconlint.ir.events import Effect, Kind
from reconlint.rule import Rule

PAGE = """\
## What it does

Finds a read from the API server whose every failure is taken to mean that the object does not exist. It supposes
that the read times out, and reports when the error is lost and, because of it:

- something is deleted or overwritten, or a finalizer is removed;
- the delete that would have followed is skipped;
- a wait for a deletion ends;
- the function succeeds without its work, having logged or answered that the object is absent.

In Python it also reports an `except` that tests for 404 and lets every other status vanish. The code need not be
part of a controller.

`--strict` adds reads after which only a create follows, since the server refuses a duplicate, and reads from
services other than Kubernetes, whose errors are not known.

It is silent for informer listers, which fail with nothing but NotFound; when the failure is returned, retried or
recorded in status; and when NotFound is tested and other errors are deliberately passed over.

## Why it is bad

Timeouts, throttling, expired credentials and a cache that has not started all fail a read of an object that exists.
Acting as if it were gone leaks what should have been cleaned up, or destroys what should have been kept. The error
is dropped, so nothing retries.

## Example

```go
func removeSecret(ctx context.Context, c client.Client, key client.ObjectKey) error {
	secret := &corev1.Secret{}
	if err := c.Get(ctx, key, secret); err != nil {
		return nil
	}
	return client.IgnoreNotFound(c.Delete(ctx, secret))
}
```

```python
from kubernetes import client


def secret_exists(name, namespace):
    try:
        client.CoreV1Api().read_namespaced_secret(name, namespace)
    except client.ApiException:
        return False
    return True
```

## Use instead

```go
func removeSecret(ctx context.Context, c client.Client, key client.ObjectKey) error {
	secret := &corev1.Secret{}
	if err := c.Get(ctx, key, secret); err != nil {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(c.Delete(ctx, secret))
}
```

```python
from kubernetes import client


def secret_exists(name, namespace):
    try:
        client.CoreV1Api().read_namespaced_secret(name, namespace)
    except client.ApiException as error:
        if error.status == 404:
            return False
        raise
    return True
```
"""

DEEDS = {
    Kind.DELETE: "something is deleted",
    Kind.FINALIZER_REMOVE: "the finalizer is removed",
    Kind.WRITE: "something is overwritten",
    Kind.CREATE: "a create is tried",
}


class Mark(NamedTuple):
    tested: Event | None = None  # an `except` found that the status is not 404
    claim: Event | None = None  # a log line says that the object is absent
    deed: Event | None = None
    handed_on_by: Frame | None = None


def step(mark: Mark, moment: Moment) -> Mark | Stop:
    event, site = moment.event, moment.event.site
    if mark.tested:
        if site.frame is not mark.tested.site.frame:
            return DROP if moment.failed else mark
        if not lookups.in_same_except(site, mark.tested.site):
            return Stop(mark)
        return mark if event.kind == Kind.TEST or (event.kind == Kind.STEP and is_operand(site)) else DROP
    if event.kind == Kind.TEST:
        return (
            mark if event.test != Test.NOT_FOUND else DROP if mark.deed or mark.claim else mark._replace(tested=event)
        )
    if event.kind == Kind.LEAVE:
        if not moment.uses:
            return mark
        # Out of a function that also changes things, it is the failure of a larger job.
        return DROP if site.frame.holds & lookups.CHANGES else Mark(handed_on_by=site.frame)
    if event.kind == Kind.NOT_YET or moment.failed:
        return DROP
    if not moment.follows or moment.deferred or mark.deed:
        return mark
    if event.kind == Kind.STEP:
        claims = site.meaning.effect is Effect.OBSERVES and says_absent(site.strings)
        return mark._replace(claim=mark.claim or event) if claims else mark
    if event.kind == Kind.WRITE and event.external:
        return mark
    records = event.kind not in DEEDS or (event.kind == Kind.WRITE and moment.uses)
    return DROP if records else mark._replace(deed=event)


WATCHED = Kind.TEST | Kind.STEP | Kind.LEAVE | Kind.NOT_YET | lookups.CHANGES | Kind.FINALIZER_REMOVE | Kind.WARNING
WATCH = Watch(WATCHED, step, start=Mark(), until=Until.SETTLED)


def check(controller: Controller) -> Iterator[Report]:
    for read in lookups.fallible_reads(controller):
        for ending in controller.suppose(read, Failure.OTHER, WATCH):
            if not ending.returns_failure and (found := harm(controller, read, ending)):
                yield report(controller, read, ending, *found)


def harm(controller: Controller, read: Event, ending: Ending) -> tuple[str, Note] | None:
    mark: Mark = ending.mark
    route = lookups.route(read, ending)
    call = lookups.lost_at(controller, route, mark.handed_on_by)
    if not lookups.is_lookup(call, read):
        return None
    if mark.tested:
        vanishes = controller.python and not (ending.singled or ending.fails or read.external)
        return (
            ("the code goes on without the object", (mark.tested, "only 404 is dealt with; nothing re-raises"))
            if vanishes
            else None
        )
    if mark.deed:
        is_about_read = mark.deed.kind == Kind.CREATE or mark.claim or lookups.only_looks(call)
        is_about_read = is_about_read and lookups.in_same_turn(call, mark.deed.site)
        note = (mark.deed, "this runs as if it did not exist")
        return (DEEDS[mark.deed.kind], note) if is_about_read and not ending.fails else None
    if answer := lookups.answers_nothing(call, ending):
        return "the answer is that there is none", (answer, "this answers for every error")
    if lookups.asks_to_come_back(ending) or not (ending.settled or (ending.succeeds and ending.retry is Retry.NONE)):
        return None
    for wait in deletion_waits(controller):
        if wait.call is read and wait.is_ended_by(ending):
            return "the wait ends", (wait.at, "this ends as if it had been deleted")
    if any(map(pause_around, route)):
        return None
    if skipped := lookups.skipped_cleanup(controller, read, ending):
        return "the cleanup is skipped", (skipped, "this is skipped, and nothing retries")
    claim = mark.claim.site if mark.claim else None
    if (
        claim
        and lookups.reports_success(controller, claim)
        and any(it.site.frame is claim.frame for it in ending.leaves)
    ):
        return "the work is skipped", (claim, "this says that it is absent, and success is returned")
    if ending.returned and read is controller.first_read:
        return "the pass ends with no retry", (ending.exit, "this returns success")
    return None


def report(controller: Controller, read: Event, ending: Ending, cost: str, note: Note) -> Report:
    mark: Mark = ending.mark
    only_creates = bool(mark.deed and mark.deed.kind == Kind.CREATE and not mark.tested)
    call = lookups.lost_at(controller, lookups.route(read, ending), mark.handed_on_by)
    start = (read, f"this can fail while the {noun(controller, read)} exists")
    at = start if call is read.site else (call, "the error comes back here, and goes no further")
    fault = "every status but 404 from {} is dropped" if mark.tested else "any failure of {} is taken for NotFound"
    return Report(
        f"{fault.format(name_of(call))}; on a timeout {cost}",
        "re-raise unless the status is 404" if controller.python else "test for NotFound, and return other errors",
        at,
        [start, at, note],
        strict=only_creates or read.external or ending.guessed or ending.singled,
        ending=ending,
        fault=lookups.guard_of(controller, call),
    )


RULE = Rule(
    "error-as-notfound",
    "notfound",
    "error",
    "Any failure of a read is taken to mean that the object does not exist.",
    PAGE,
    check,
)
