from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event
from reconlint.analysis.queries.handlers import all_registrations, bound, registrations
from reconlint.analysis.report import Report, name_of, way_in
from reconlint.ir.events import Kind
from reconlint.rule import Rule

PAGE = """\
## What it does

Reports a kopf handler registered with `on.delete(..., optional=True)` that deletes a Kubernetes object or something
external, when nothing makes kopf put its finalizer on that resource.

With `--strict` it also reports such a handler when the controller gives owner references to what it creates, so that
the garbage collector may do the same work, and when the project adds a finalizer of its own.

It is silent when the same resource has a timer, a daemon or a delete handler that is not optional, anywhere in the
project; when an `on.event` handler runs the same cleanup; and when the handler only logs or drops in-process state.

## Why it is bad

kopf calls delete handlers while a finalizer holds the object back. `optional=True` tells it not to add one, so the
object disappears at once and the handler is never called. Whatever it should have deleted stays behind, and nothing is
logged.

## Example

```python
import boto3
import kopf


@kopf.on.delete("example.com", "v1", "buckets", optional=True)
def delete_bucket(name, **_):
    boto3.client("s3").delete_bucket(Bucket=name)
```

## Use instead

```python
import boto3
import kopf


@kopf.on.delete("example.com", "v1", "buckets")
def delete_bucket(name, **_):
    boto3.client("s3").delete_bucket(Bucket=name)
```
"""


def check(controller: Controller) -> Iterator[Report]:
    if controller.root.handler != "delete":
        return
    cleanup = next(iter(controller.events(Kind.DELETE)), None)
    for own in registrations(controller, controller.root.function):
        if not (own.handler == "delete" and own.optional and cleanup):
            continue
        siblings = [it for it in all_registrations(controller) if it.may_share_resource(own)]
        if any(it.holds_finalizer for it in siblings):
            continue
        others = {it: bound(controller, it) for it in siblings}
        if any(it.handler == "event" and repeats(other, cleanup) for it, other in others.items()):
            continue
        excuses = Kind.FINALIZER_ADD | (0 if cleanup.external else Kind.OWNED)
        yield Report(
            "this delete handler is optional, so kopf adds no finalizer and never calls it; "
            f"{name_of(cleanup.site)} does not run",
            "remove `optional=True`",
            (own.place, "nothing else keeps kopf's finalizer on this resource"),
            [(own.place, ""), *way_in(cleanup.site), (cleanup, "this cleanup is skipped")],
            strict=any(it.events(excuses) for it in others.values()),
        )


def repeats(other: Controller, cleanup: Event) -> bool:
    return any(it.site.name == cleanup.site.name for it in other.events(Kind.DELETE))


RULE = Rule(
    "optional-delete-cleanup",
    "finalizer",
    "warning",
    "Real cleanup sits in an optional kopf delete handler, which never runs.",
    PAGE,
    check,
)
