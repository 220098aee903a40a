from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.kinds import kind_of
from reconlint.analysis.queries.notfound import lookups, misreadings
from reconlint.analysis.queries.notfound.absence import is_timed_retry
from reconlint.analysis.queries.notfound.waits import deletion_waits, is_tried_again
from reconlint.analysis.report import Note, Report, name_of
from reconlint.analysis.scenario import Ending
from reconlint.ir.events import Kind
from reconlint.rule import Rule

PAGE = """\
## What it does

Finds a read from the API server whose every failure is taken to mean that the object does not exist. It supposes
that the read times out, and reports when the error is lost and, because of it:

- something is deleted or made afresh, or a finalizer is removed. In Go that must be done by the failure's own branch,
  which then returns;
- the delete that would have followed is skipped;
- a wait for a deletion ends;
- the function succeeds without its work: it logs that the object is absent, or it is a reconciler that could not
  read its own object;
- a getter or an `exists` function answers that there is none. In Go it must make the read itself.

In Python it also reports an `except` that tests for 404 and lets every other status vanish. The code need not be
part of a controller.

`--strict` adds:

- reads after which only a create follows, or a delete that makes room for one, since the server refuses a duplicate;
- a reconciler that cannot read its own object, and queues it again or falls back on other work that it checks;
- an `except` that logs the error before it tests for 404;
- a skipped delete in a Python function that answers the failure with a value, which its unknown callers may act on;
- failures that may be passed over on purpose: a log line or a comment says so ("continuing anyway"), or the function
  returns the same error under other conditions;
- a change that can also follow a successful read or none, or a skipped delete of something other than what was read,
  unless a log line says that the object is absent;
- in Go, an update or patch that follows the failure, and any change after which the code goes on as it does after a
  success. Such a change is mostly wanted whatever the read gives;
- a skipped delete after a second look at the object being reconciled, which the cache has just given;
- an answer of "there is none" after which the pass fails or is requeued, so that it is asked again;
- an `exists` function that goes on to ask another service, or in Go leaves the read to a helper, unless it runs on
  the deletion path. What it reads is often just a credential or a setting;
- a Python read that only checks ahead for a 404, when other errors go the way of a success;
- reads from services other than Kubernetes, whose errors are not known;
- a Go reconciler that only skips work when it cannot read some other object. Its client reads from a cache, which
  seldom fails in any other way, and maintainers mostly leave such code as it is;
- a kopf timer or daemon that only skips work or carries on, since it runs again.

It is silent for informer listers, which fail with nothing but NotFound; when the failure is returned, retried or
recorded in status; when a second read decides what is changed; when a `try` returns, and the statements after it deal
with the other statuses; when the skipped delete is itself best-effort, as when one `except` covers both calls; and when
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

DEEDS = {
    Kind.DELETE: "something is deleted",
    Kind.FINALIZER_REMOVE: "the finalizer is removed",
    Kind.WRITE: "something is overwritten",
    Kind.CREATE: "it is created afresh",
}


class Harm(NamedTuple):
    cost: str  # of a timeout
    note: Note
    strict: bool = False


def check(controller: Controller) -> Iterator[Report]:
    for read, ending in lookups.timeouts(controller):
        call = lookups.lost_at(controller, read, ending)
        if lookups.is_lookup(call) and (found := harm(controller, read, call, ending)):
            yield report(controller, read, call, ending, found)


def harm(controller: Controller, read: Event, call: Site, ending: Ending) -> Harm | None:
    loss: lookups.Loss = ending.mark
    if loss.tested:
        if ending.singled or ending.fails or read.external or is_tried_again(call):
            return None
        if not lookups.runs_on(loss.tested, ending) or misreadings.is_dealt_with_below(call, ending):
            return None
        note = (loss.tested, "only 404 is dealt with; nothing re-raises")
        strict = loss.logged or runs_again(controller) or misreadings.is_early_check(call, loss.tested)
        return Harm("the code carries on", note, strict)
    if loss.deed:
        return harm_of_deed(controller, read, call, ending, loss.deed)
    if answer := misreadings.answers_nothing(call, ending):
        return None if is_timed_retry(ending) else harm_of_answer(controller, read, call, ending, answer)
    return harm_of_silence(controller, read, call, ending) if misreadings.is_forgotten(ending) else None


def harm_of_deed(controller: Controller, read: Event, call: Site, ending: Ending, deed: Event) -> Harm | None:
    loss: lookups.Loss = ending.mark
    if ending.fails or not misreadings.assumes_absence(controller, call, loss):
        return None
    if misreadings.looks_again(controller, read, call, deed):
        return None
    is_answer = misreadings.needs_failure(call, loss)
    if controller.python:
        is_answer = is_answer or bool(loss.claim)
    else:
        is_answer = is_answer and deed.kind != Kind.WRITE and misreadings.never_rejoins(loss)
    is_shown = is_answer and (loss.claim or not misreadings.is_chosen(controller, read, call))
    strict = not is_shown or misreadings.only_create_follows(call, ending)
    return Harm(DEEDS[deed.kind], (deed, "this runs as if it did not exist"), strict)


def harm_of_answer(controller: Controller, read: Event, call: Site, ending: Ending, answer: Event) -> Harm:
    comes_back = not misreadings.is_forgotten(ending) and (ending.fails or not controller.is_open)
    is_indirect = misreadings.asks_elsewhere(call) or not (controller.python or call is read.site)
    is_probe = is_indirect and not controller.on_deletion_path(call)
    strict = comes_back or is_probe or is_tried_again(call) or misreadings.only_create_follows(call, ending)
    return Harm("the answer is that there is none", (answer, "this answers for every error"), strict)


def harm_of_silence(controller: Controller, read: Event, call: Site, ending: Ending) -> Harm | None:
    claim, is_first = ending.mark.claim, read is controller.first_read
    for wait in deletion_waits(controller):
        if wait.call is read and wait.is_ended_by(ending):
            return Harm("the wait ends", (wait.at, "this ends as if it had been deleted"))
    if is_tried_again(call) or misreadings.is_told_apart(call):
        return None
    if skipped := misreadings.skipped_cleanup(controller, read, ending):
        is_shown = claim or misreadings.deletes_same(controller, skipped, read)
        is_cached = not (controller.python or is_first) and controller.is_own(read.object)
        strict = not is_shown or is_cached or misreadings.makes_room(controller, skipped, read)
        strict = strict or (not claim and misreadings.tells_caller(controller, ending))
        return Harm("the cleanup is skipped", (skipped, "this is skipped, and nothing retries"), strict)
    if claim and misreadings.succeeds_after(controller, claim.site, ending):
        is_cached = not (controller.python or controller.is_open or is_first)
        note = (claim, "this says that it is absent, and success is returned")
        strict = is_cached or runs_again(controller)
        return Harm("the work is skipped", note, strict or misreadings.is_chosen(controller, read, call))
    if is_first and misreadings.ends_pass(read, ending):
        strict = misreadings.falls_back(controller, ending.mark, ending)
        return Harm("the pass ends with no retry", (ending.exit, "this returns success"), strict)
    return None


def runs_again(controller: Controller) -> bool:
    return controller.root.handler in ("timer", "daemon")


def report(controller: Controller, read: Event, call: Site, ending: Ending, harm: Harm) -> Report:
    loss: lookups.Loss = ending.mark
    start = (read, f"this can fail while the {kind_of(controller, read)} exists")
    at = start if call is read.site else (call, "the error comes back here, and goes no further")
    fault = "every status but 404 from {} is dropped" if loss.tested else "any failure of {} is taken for NotFound"
    is_meant = loss.excused or misreadings.is_said_to_be_meant(call, ending)
    return Report(
        f"{fault.format(name_of(call))}; on a timeout {harm.cost}",
        "re-raise unless the status is 404" if controller.python else "test for NotFound, and return other errors",
        at,
        [start, at, harm.note],
        strict=harm.strict or is_meant or read.external or ending.guessed or ending.singled,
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
