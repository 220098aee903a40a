from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries import lookups
from reconlint.analysis.queries.absence import noun
from reconlint.analysis.queries.waits import deletion_waits, pause_around
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.scenario import Ending
from reconlint.ir.events import Kind
from reconlint.rule import Rule

PAGE = """\
## What it does

Finds a read from the API server whose every failure is taken to mean that the object does not exist. It supposes
that the read times out, and reports when the error is lost and, because of it:

- something is deleted or overwritten, or a finalizer is removed;
- the delete that would have followed is skipped;
- a wait for a deletion ends;
- the function succeeds without its work: it logs that the object is absent, or it is a reconciler that could not
  read its own object;
- a getter or an `exists` function answers that there is none.

In Python it also reports an `except` that tests for 404 and lets every other status vanish. The code need not be
part of a controller.

`--strict` adds:

- reads after which only a create follows, since the server refuses a duplicate;
- reads from services other than Kubernetes, whose errors are not known;
- a Go reconciler that only skips work when it cannot read some other object. Its client reads from a cache, which
  seldom fails in any other way, and maintainers mostly leave such code as it is.

It is silent for informer listers, which fail with nothing but NotFound; when the failure is returned, retried or
recorded in status; when the skipped delete is itself best-effort, as when one `except` covers both calls; and when
NotFound is tested and other errors are deliberately passed over.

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

WORK_SKIPPED = "the work is skipped"
DEEDS = {
    Kind.DELETE: "something is deleted",
    Kind.FINALIZER_REMOVE: "the finalizer is removed",
    Kind.WRITE: "something is overwritten",
    Kind.CREATE: "it is created afresh",
}


def check(controller: Controller) -> Iterator[Report]:
    for read in lookups.fallible_reads(controller):
        for ending in lookups.timeouts(controller, read):
            if ending.returns_failure:
                continue
            call = lookups.lost_at(controller, read, ending)
            if lookups.is_lookup(call, read) and (found := harm(controller, read, call, ending)):
                yield report(controller, read, call, ending, *found)


def harm(controller: Controller, read: Event, call: Site, ending: Ending) -> tuple[str, Note] | None:
    """What a timeout costs, and where."""
    loss: lookups.Loss = ending.mark
    if loss.tested:
        vanishes = not (ending.singled or ending.fails or read.external or pause_around(call))
        return ("the code carries on", (loss.tested, "only 404 is dealt with; nothing re-raises")) if vanishes else None
    if loss.deed:
        is_caused = not ending.fails and lookups.assumes_absence(controller, call, loss)
        return (DEEDS[loss.deed.kind], (loss.deed, "this runs as if it did not exist")) if is_caused else None
    if answer := lookups.answers_nothing(call, ending):
        return "the answer is that there is none", (answer, "this answers for every error")
    if not lookups.is_forgotten(ending):
        return None
    for wait in deletion_waits(controller):
        if wait.call is read and wait.is_ended_by(ending):
            return "the wait ends", (wait.at, "this ends as if it had been deleted")
    if pause_around(call):
        return None
    if skipped := lookups.skipped_cleanup(controller, read, ending):
        return "the cleanup is skipped", (skipped, "this is skipped, and nothing retries")
    if loss.claim and lookups.succeeds_after(controller, loss.claim.site, ending):
        return WORK_SKIPPED, (loss.claim, "this says that it is absent, and success is returned")
    if ending.returned and read is controller.first_read:
        return "the pass ends with no retry", (ending.exit, "this returns success")
    return None


def report(controller: Controller, read: Event, call: Site, ending: Ending, cost: str, note: Note) -> Report:
    loss: lookups.Loss = ending.mark
    only_creates = not loss.tested and lookups.only_create_follows(call, ending)
    is_cached = not (controller.python or controller.is_open)
    is_minor = is_cached and cost == WORK_SKIPPED and read is not controller.first_read
    start = (read, f"this can fail while the {noun(controller, read)} exists")
    at = start if call is read.site else (call, "the error comes back here, and goes no further")
    fault = "every status but 404 from {} is dropped" if loss.tested else "any failure of {} is taken for NotFound"
    return Report(
        f"{fault.format(name_of(call))}; on a timeout {cost}",
        "re-raise unless the status is 404" if controller.python else "test for NotFound, and return other errors",
        at,
        [start, at, note],
        strict=only_creates or is_minor or read.external or ending.guessed or ending.singled,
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
    yields_to=("finalizer-after-failed-cleanup",),
)
