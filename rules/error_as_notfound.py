from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.absence import noun
from reconlint.analysis.controller import Controller
from reconlint.analysis.facts import Retry, Test
from reconlint.analysis.frames import Event
from reconlint.analysis.lookups import CHANGES, asks_existence, asks_to_come_back, only_looks, route, skipped_cleanup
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
    tested: Event | None = None  # a test found that the error is not NotFound
    noticed: bool = False  # the error was logged or handed on
    claim: Event | None = None  # a log line says that the object is absent
    deed: Event | None = None


def step(mark: Mark, moment: Moment) -> Mark | Stop:
    event, site = moment.event, moment.event.site
    if event.kind == Kind.TEST:
        return mark._replace(tested=mark.tested or event) if event.test == Test.NOT_FOUND else mark
    if event.kind == Kind.LEAVE:  # from here on it is the failure of some larger job
        return DROP if moment.uses and site.frame.holds & CHANGES else mark
    if event.kind == Kind.NOT_YET or moment.failed:
        return DROP
    if not moment.follows or moment.deferred or mark.deed:
        return mark
    if event.kind != Kind.STEP:
        return mark._replace(deed=event) if event.kind in DEEDS and not moment.uses else DROP
    is_log = site.meaning.effect is Effect.OBSERVES
    if is_log and says_absent(site.strings):
        return mark._replace(claim=mark.claim or event)
    return mark._replace(noticed=True) if moment.uses or (is_log and mark.tested) else mark


WATCHED = Kind.TEST | Kind.STEP | Kind.LEAVE | Kind.NOT_YET | CHANGES | Kind.FINALIZER_REMOVE | Kind.WARNING
WATCH = Watch(WATCHED, step, start=Mark(), until=Until.SETTLED)


def check(controller: Controller) -> Iterator[Report]:
    for read in controller.events(Kind.READ):
        meaning = read.meaning
        if meaning.cached or meaning.absorbs or (read.external and not controller.strict):
            continue
        for ending in controller.suppose(read, Failure.OTHER, WATCH):
            is_lost = ending.settled or (ending.succeeds and ending.retry is Retry.NONE) or ending.mark.deed
            is_lost = is_lost or (ending.mark.tested and controller.python and not ending.fails)
            if is_lost and not ending.returns_failure and (found := harm(controller, read, ending)):
                yield report(controller, read, ending, *found)


def harm(controller: Controller, read: Event, ending: Ending) -> tuple[str, Note] | None:
    mark: Mark = ending.mark
    sites = route(read, ending)
    if mark.tested:
        vanishes = controller.python and not (mark.noticed or mark.claim or ending.singled or ending.fails)
        return ("the error vanishes", (mark.tested, "only 404 is dealt with; nothing re-raises")) if vanishes else None
    if mark.deed and (mark.deed.kind == Kind.CREATE or mark.claim or only_looks(read.site)):
        return DEEDS[mark.deed.kind], (mark.deed, "this runs as if it did not exist")
    if mark.deed or asks_to_come_back(ending):
        return None
    for wait in deletion_waits(controller):
        if wait.call is read and not wait.is_loop:
            return "the wait ends", (wait.at, "this ends as if it had been deleted")
    if any(map(pause_around, sites)):
        return None
    if skipped := skipped_cleanup(controller, read, ending):
        return "the cleanup is skipped", (skipped, "this is skipped, and nothing retries")
    if ending.returned and mark.claim:
        return "the work is skipped", (mark.claim, "this says that it is absent, and success is returned")
    if ending.returned and read is controller.first_read:
        return "the pass ends with no retry", (ending.exit, "this returns success")
    if asks_existence(read.site) and ending.leaves:
        return "the answer is that it is absent", (ending.leaves[0], "this answers for every error")
    return None


def report(controller: Controller, read: Event, ending: Ending, cost: str, note: Note) -> Report:
    mark: Mark = ending.mark
    only_creates = bool(mark.deed and mark.deed.kind == Kind.CREATE and not mark.tested)
    start = (read, f"this can fail while the {noun(controller, read)} exists")
    tests = [(it, "this does not tell NotFound from other errors") for it in ending.steps(Kind.TEST)[:1]]
    return Report(
        f"any failure of {name_of(read.site)} is taken for NotFound; on a timeout {cost}",
        "re-raise unless the status is 404" if controller.python else "test for NotFound, and return other errors",
        start,
        [start, *(() if mark.tested else tests), note],
        strict=only_creates or read.external or ending.guessed or ending.singled,
        ending=ending,
        fault=read,
    )


RULE = Rule(
    "error-as-notfound",
    "notfound",
    "error",
    "Any failure of a read is taken to mean that the object does not exist.",
    PAGE,
    check,
)
