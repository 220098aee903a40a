"""Why a claim is only strict. Rules name their doubts, and a claim that has none is reported by default."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from enum import Enum
from itertools import takewhile
from typing import Final

from reconlint.analysis.frames import Place, Site
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did, Step
from reconlint.analysis.world.outcomes import Outcome
from reconlint.frameworks import waiting
from reconlint.ir.expressions import Const
from reconlint.ir.instructions import Branch, Call
from reconlint.ir.mentions import expressions_in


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
    WHATEVER_HAPPENS = "a `finally` removes the finalizer, whatever happens"
    INSISTED_ELSEWHERE = "another branch insists on the same delete, so this one seems to be the forced way out"
    REMOVED_FIRST = "the finalizer is removed ahead of the step, which may be meant"

    # What may make up for a cleanup step that fails.
    FALLS_BACK = "the failure's branch tries another delete"
    CHECKED_AFTERWARDS = "the reconcile may go on to wait for what is left"
    EMPTIES = "it only empties a resource, whose own delete then fails too"
    MADE_WHEN_GONE = "the reconcile that finds the object gone makes the same delete"
    OUT_OF_SIGHT = "the failure may be noticed in a way that is not followed"
    MAY_NOT_BE_DELETING = "nothing shows that this is a controller's deletion path"
    MAY_BE_OWNED = "what is deleted is a Kubernetes object that may have an owner, and then goes in any case"

    # What a reconcile does again and again.
    GENERATED_NAME = "the API server chooses the name, and several objects may be meant"
    GUARDED = "a condition may keep the next reconcile from doing it again"
    WHOLE_SECONDS = "the value has whole seconds, so the loop lasts only while each reconcile ends in a new one"
    UNREAD_WATCH = "the controller's watch, or a predicate of it, cannot be read"
    ONLY_IN_FOREGROUND = "it matters only in a foreground deletion, and many controllers do the same"
    RUNS_ONCE = "the handler runs again only if the operator stops halfway"

    # NotFound.
    ONLY_LOGS = "the branch only logs, and the object may be a dependency that should be retried"
    MAY_BE_DEPENDENCY = "the missing object may be a dependency that the retry waits for"
    OFFERED = "the caller is unknown, and may test the error itself"
    OVERWRITTEN = "other branches overwrite the error, and they may cover every case"
    DELETES_FILTERED = "a predicate drops the delete event, so only a key that is already queued meets this"
    OWN_HOST = "the controller may serve only the Node or Namespace that it runs in"
    NOT_ALWAYS_READ = "the object is read only on some paths, and a retry may take another"
    POLLS = "the timer may be meant to wait for the object"
    MAY_BE_GUARDED = "a test on the way may rule this out"
    SEEN_BEFORE = "the same kind of object has just been read or created"
    OTHER_OBJECT = "the empty object is not the reconciled one"
    ONLY_CREATES = "only a create follows, which the server refuses if the object exists"
    CACHED = "the manager's cache serves the read, and seldom fails with anything but NotFound"
    COMES_BACK = "a later reconcile tries again"
    NOT_KUBERNETES = "the read is not a Kubernetes client's, and its errors may mean nothing else"
    NO_SIGN_OF_ABSENCE = "the branch may be meant for every failure, and not only for a missing object"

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

    # The end of a deletion.
    REMOVED_ELSEWHERE = "other code removes the same finalizer"
    LEFT_TO_OTHERS = "the controller has no cleanup, so the finalizer may be meant for another to remove"
    MAY_ABSORB = "nothing shows that this call reports absence as an error"
    MAY_LAST = "what is needed may well outlast the object"
    CREDENTIAL = "the cleanup needs this credential, so waiting for it may be the safe choice"
    AWAITED = "the deletion path sets this case apart, and may be waiting on purpose"
    ONE_STAGE = "only objects at some stage come here, and a deleting one may be past it"
    MAY_NOT_OCCUR = "an object that has the finalizer may never be in this state"

    # The life of a resource.
    ONLY_CREATE_FAILS = "only the create itself can fail before the ID is known"
    ONLY_SAVE_FAILS = "only the write that saves the ID can fail"
    NOT_AN_ID = "the field that deletion tests is a marker, and not known to be the resource's ID"
    COMPENSATED = "the failure's branch tries to delete the resource, though it does not check that"
    UNPAIRED = "nothing shows that deletion deletes this same resource"
    ADDED_IN_MEMORY = "the finalizer is added first, and only saved later"
    IN_CLUSTER = "what is created is a Kubernetes object, which something else may clean up"


_BEST_EFFORT: Final = re.compile(
    r"(?i)best[- _]?effort|non[- ]?(fatal|critical|blocking)|(not|n't|be( a)?) (fatal|critical)|on purpose|deliberate"
    r"|intentional|\banyway\b|\b(regardless|even (if|when|on)) (\w+ ){0,4}?(fail|error|outcome)"
    r"|\b(not|\w+n't|never|avoid|prevent|without) (\w+ ){0,3}?(block|stuck|hang|hold up|prevent)"
    r"|\b(do not|don't) (fail|(re-?)?raise)|\blog (\w+ ){0,2}?(and|but) (continue|proceed)"
)
_CARRIES_ON: Final = re.compile(
    r"(?i)\b(regardless|ignor(ing|ed|e( the| any| all)? err\w+)|(continu|proceed)(e|ing)?|mov(e|ing) on)\b"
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


def about_intent(outcome: Outcome, call: Site | None = None) -> Iterator[Doubt]:
    """Signs, on the failure's own branch, that passing over the failure is meant. `call` is the one that heads it."""
    yield from (doubt for reaction, doubt in _INTENT.items() if outcome.reacted(reaction))
    # A helper that the branch calls speaks of its own failures.
    frames = {site.frame for step in outcome.path() if step.did is Did.FAULT for site in step.stack}
    steps = [
        step for step in outcome.aftermath() if (step.branch or step.did is Did.TEST) and step.node.frame in frames
    ]
    inside = [*_prose(step for step in steps if step.did is not Did.TEST), *map(_opening, steps)]
    heads = [_comments(place, below=True) for place in (step.place for step in steps if step.did is Did.TEST)]
    prose = [*inside, *heads, *([_comments(call.place, below=False), _on_try(call)] if call else [])]
    # Above a call, "proceed" is as often said of the cleanup itself.
    is_said = any(map(_BEST_EFFORT.search, prose)) or any(map(_CARRIES_ON.search, inside))
    if is_said and not any(map(_DENIAL.search, prose)):
        yield Doubt.BEST_EFFORT


def says_skipping(steps: Iterable[Step]) -> bool:
    """Whether a branch says that there is nothing to do, so that failing afterwards cannot be meant."""
    return any(_SKIPPING.search(text) and not _DENIAL.search(text) for text in _prose(steps))


def says_absent(steps: Iterable[Step]) -> bool:
    """Whether a branch logs that something does not exist, and allows for no other cause."""
    return any(waiting.says_absent(step.site.strings) for step in steps if step.did is Did.LOG)


def says_waiting(steps: Iterable[Step]) -> bool:
    """Whether a branch logs that it will look again."""
    return any(waiting.says_looks_again(step.site.strings) for step in steps if step.did is Did.LOG)


def _prose(steps: Iterable[Step]) -> Iterator[str]:
    """The log lines of some steps, and the comments on and just around them."""
    for step in steps:
        if step.did is Did.LOG:
            yield step.site.strings
        if step.did in (Did.LOG, Did.TEST, Did.DISCARD, Did.LEAVE):
            yield _comments(step.place, below=step.did is not Did.LEAVE)


def _opening(test: Step) -> str:
    """The strings with which a branch begins, since a project's own logger is not known to be one."""
    code = test.node.frame.code
    branch = code[test.node.at]
    if test.did is not Did.TEST or not isinstance(branch, Branch) or not (test.fact and test.fact.truth):
        return ""
    calls = takewhile(lambda one: isinstance(one, Call), code[branch.yes.index : branch.arms[1].index])
    texts = (expr.value for call in calls for expr in expressions_in(call) if isinstance(expr, Const))
    return " ".join(text for text in texts if isinstance(text, str))


def _on_try(call: Site) -> str:
    """The comment on the `try` that guards a call."""
    place = call.place
    above = place.function.source.lines()[: place.region.line] if call.call.handler else []
    return next((line.partition("#")[2] for line in reversed(above) if line.lstrip().startswith("try:")), "")


def _comments(place: Place, below: bool) -> str:
    """Python's exact comments are slow to get, and a line's text is enough here."""
    source, region = place.function.source, place.region
    lines, marker = source.lines(), "#" if source.language == "python" else "//"
    first = region.line - 1
    # An `except` clause spans branches that were not taken.
    last = region.line if lines[first].lstrip().startswith("except") else region.end_line
    while first and lines[first - 1].lstrip().startswith(marker):
        first -= 1
    while below and last < len(lines) and lines[last].lstrip().startswith(marker):
        last += 1
    return " ".join(line.partition(marker)[2].strip() for line in lines[first:last] if marker in line)
