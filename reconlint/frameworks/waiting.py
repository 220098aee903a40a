"""Names and log lines by which code waits, or says that something is gone."""

from __future__ import annotations

import re

from reconlint.frameworks.words import says_not_found, words

# What a cli-utils status reader answers for a deleted resource.
GONE_STATUS = "NotFoundStatus"

# A test of one of these tells an object that was read from an empty one.
SET_BY_SERVER = re.compile(r"UID|ResourceVersion|CreationTimestamp|Name(\(\))? *[!=]= *\"\"")

PAUSES = frozenset({"sleep", "Sleep", "After", "Tick"})
MAKES_TICKER = "NewTicker"

_WAITS = frozenset({"wait", "await", "poll", "until"})
_GONE = frozenset(
    {"delete", "deleted", "deletion", "gone", "removed", "removal", "disappear", "disappears", "absent", "destroyed"}
)
_RETURNS = frozenset({"ready", "running", "recreate", "recreated", "restart", "available", "and", "or"})
_FILLERS = (
    "for to be is are been the all of fully complete completed completion with timeout async"
    " object objects resource resources cr k8s kube namespaced custom get read"
)
_NO_THING = _WAITS | _GONE | frozenset(_FILLERS.split())
_PLURAL = re.compile(r"(?:ie|e|y)?s*(?:es)?$")
_EXISTS = frozenset({"exists", "exist"})
_NO_QUESTION = _WAITS | {"not", "no"}
_HEDGES = re.compile(r"(?i)(found|exists?),? or\b|using (the )?default|will (re|look|try|check)")
_LOOKS_AGAIN = re.compile(r"(?i)re-?queu|retry|(try|check|look)\w* again|waiting")
_DENIES_RETRY = re.compile(r"(?i)(\bno|not|n't|without|stop\w*|skip\w*) (need to |be )?(re-?queu|retry)")
_ABSENT = re.compile(
    r"(?i)(already( be)?|been|was|probably|likely) (deleted|removed)|(already|is) gone"
    r"|\bno(?! longer)( [\w%-]+){1,3} (found|exists|present|CRD)\b"
)
_SAYS_NONE = re.compile(r"(^| )(missing|gone|absent|not found|not exists?)$|^is .*deleted$")


def awaited_deletion(name: str) -> set[str] | None:
    """The words for the thing whose deletion a function waits for; None if its name says no such thing.

    `waitForPodDeletion` gives {"pod"}, `wait_until_gone` no words, and `deleteAndWaitForReady` None.
    """
    parts = words(name)
    rest = parts[next((at for at, word in enumerate(parts) if word in _WAITS), len(parts)) :]
    return thing_words(" ".join(rest)) if not _GONE.isdisjoint(rest) and _RETURNS.isdisjoint(rest) else None


def thing_words(name: str) -> set[str]:
    """The words of a name that may name a kind of object, less their plural endings."""
    return {_PLURAL.sub("", word) for word in words(name) if word not in _NO_THING}


def names_existence(name: str) -> bool:
    """`secretExists`, but not `doesNotExist` or `waitUntilExists`."""
    return not _EXISTS.isdisjoint(words(name)) and _NO_QUESTION.isdisjoint(words(name))


def names_absence(name: str) -> bool:
    """`isPodGone` and `secretMissing`, but not `isBeingDeleted`."""
    return bool(_SAYS_NONE.search(" ".join(words(name)))) and "being" not in words(name)


def says_looks_again(text: str) -> bool:
    """Whether a log line announces another pass."""
    return bool(_LOOKS_AGAIN.search(text)) and not _DENIES_RETRY.search(text)


def says_absent(text: str) -> bool:
    """Whether a log line claims that something does not exist, and allows for no other cause."""
    return (says_not_found(text) or bool(_ABSENT.search(text))) and not _HEDGES.search(text)
