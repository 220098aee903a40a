"""Why a claim is only strict. Rules name their doubts, and a claim that has none is reported by default."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Final

from reconlint.analysis.frames import Place
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.world.outcomes import Outcome


class Doubt(Enum):
    """Each value completes "strict because ..."."""

    UNREAD_TEST = "the path hangs on a test of the error that cannot be read"
    TEST_SUPPORT = "this seems to be a helper of tests"
    STRICT_RULE = "this rule's fault is often harmless or deliberate"

    # Signs that the author meant it.
    WARNED = "the failure is posted as an event"
    DISCARDED = "the error is discarded explicitly"
    SINGLED = "only one class of error is treated so"
    CONDITIONAL = "a policy or a deadline decides it as well"
    BEST_EFFORT = "the branch says that the step is best effort"

    # NotFound.
    ONLY_LOGS = "the branch only logs, and the object may be a dependency that should be retried"
    MAY_BE_DEPENDENCY = "the missing object may be a dependency that the retry waits for"
    OFFERED = "the caller is unknown, and may test the error itself"
    OVERWRITTEN = "other branches overwrite the error, and they may cover every case"

    # Deletion and status.
    NOT_EXTERNAL = "the call is not known to delete something outside the cluster"
    TOLD_SOMETIMES = "some of its failures are reported"
    HANDED_ON = "the failure goes to code that cannot be read, which may report it"
    NO_FAILURES_IN_STATUS = "the controller records no other failure in its status"
    NOT_BLOCKING = "deletion goes on without the step"

    # Changes that are not stored.
    SAVED_OTHERWISE = "another way through the reconcile stores the change"
    NEXT_RECONCILE = "the write changes something else, so the next reconcile may take another way"
    ONLY_PROGRESS = "the reconcile goes on after the change, which may only note its progress"
    ONLY_CLEARS = "the change only clears a field"
    ONLY_LIVE = "the object is not being deleted"
    NOT_OWN = "it is not the reconciled object, and may be written elsewhere"
    NO_STATUS_WRITE = "the controller writes no status of this kind, which may be another's to write"
    FORCED = "it seems to force a deletion on purpose"
    MIGRATION = "the controller has no finalizer of its own, so clearing them may be its job"
    NOT_HANDLER = "no controller is seen to call it, so it may be part of a tool"

    # The life of a resource.
    ONLY_CREATE_FAILS = "only the create itself can fail before the ID is known"
    ONLY_SAVE_FAILS = "only the write that saves the ID can fail"
    NOT_AN_ID = "the field that deletion tests is a marker, and not known to be the resource's ID"
    COMPENSATED = "the failure's branch tries to delete the resource, though it does not check that"
    UNPAIRED = "nothing shows that deletion deletes this same resource"
    ADDED_IN_MEMORY = "the finalizer is added first, and only saved later"
    IN_CLUSTER = "what is created is a Kubernetes object, which something else may clean up"


_BEST_EFFORT: Final = re.compile(
    r"(?i)best[- _]?effort|non[- ]?(fatal|critical|blocking)|not (fatal|critical)|on purpose|deliberate|intentional"
    r"|\b(anyway|regardless)\b|\bignoring\b|\b(continu|proceed)(e|ing)?\b|\bmov(e|ing) on\b"
    r"|\b(not|\w+n't|never|avoid|without) (\w+ ){0,3}?(block|stuck|hang|hold up)"
)
_DENIAL: Final = re.compile(
    r"(?i)\b(TODO|FIXME|XXX|BUG)\b|\b(not|\w+n't|cannot|never|no longer) (be |a )?(best|continu|proceed|ignor|mov)"
)
_SKIPPING: Final = re.compile(r"(?i)skip|ignor|already|nothing to|no need|continu|(been|was|is) (deleted|removed|gone)")
_INTENT: Final = {
    Reaction.WARNED: Doubt.WARNED,
    Reaction.DISCARDED: Doubt.DISCARDED,
    Reaction.SINGLED: Doubt.SINGLED,
}


def when(**conditions: object) -> list[Doubt]:
    """`when(not_external=not event.external)` names a doubt if its condition holds."""
    return [Doubt[name.upper()] for name, holds in conditions.items() if holds]


def about_path(outcome: Outcome) -> list[Doubt]:
    return when(unread_test=outcome.reacted(Reaction.GUESSED))


def about_intent(outcome: Outcome) -> Iterator[Doubt]:
    """Signs, on the failure's own branch, that passing over the failure is meant."""
    yield from (doubt for reaction, doubt in _INTENT.items() if outcome.reacted(reaction))
    prose = list(_prose(step for step in outcome.aftermath() if step.branch or step.did is Did.TEST))
    if any(_BEST_EFFORT.search(text) for text in prose) and not any(map(_DENIAL.search, prose)):
        yield Doubt.BEST_EFFORT


def says_skipping(steps: Iterable[Step]) -> bool:
    """Whether a branch says that there is nothing to do, so that failing afterwards cannot be meant."""
    return any(_SKIPPING.search(text) and not _DENIAL.search(text) for text in _prose(steps))


def _prose(steps: Iterable[Step]) -> Iterator[str]:
    """The log lines of some steps, and the comments on and just around them."""
    for step in steps:
        if step.did is Did.LOG:
            yield step.site.strings
        if step.did in (Did.LOG, Did.TEST, Did.DISCARD, Did.LEAVE):
            yield _comments(step.place, below=step.did is not Did.LEAVE)


def _comments(place: Place, below: bool) -> str:
    """Python's exact comments are slow to get, and a line's text is enough here."""
    source, region = place.function.source, place.region
    lines, marker = source.lines(), "#" if source.language == "python" else "//"
    first, last = region.line - 1, region.end_line
    while first and lines[first - 1].lstrip().startswith(marker):
        first -= 1
    while below and last < len(lines) and lines[last].lstrip().startswith(marker):
        last += 1
    return " ".join(line.partition(marker)[2].strip() for line in lines[first:last] if marker in line)
