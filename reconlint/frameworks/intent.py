"""Words by which code shows what it means to do about a failure."""

from __future__ import annotations

import re

from reconlint.frameworks.words import LOG_LEVELS, LOGGERS, words

JOBS = "k8s.io/api/batch/v1"
JOB_FAILED = "JobFailed"

_BEST_EFFORT = re.compile(
    r"(?i)non[- ]?(fatal|critical|blocking)|not (fatal|critical)|best[- ]?effort|\bignor|\bskip|anyway|regardless"
    r"|continu|proceed|mov(e|ing) on|giv(e|ing) up|\bforc(e|ing)|manual|orphan|leak|not block|unblock"
)
# Comments say more than log lines do, so it takes a whole phrase.
_OWNS_UP = re.compile(
    # The step is optional,
    r"(?i)best[- ]?effort|non[- ]?(fatal|critical|blocking)|(not|be( a)?) (fatal|critical)|fire[- ]and[- ]forget"
    r"|on purpose|deliberate|intentional"
    # or must not hold deletion up,
    r"|\b(not|\w+n't|dont|never|avoid|prevent|without) (\w+ ){0,3}?(block|stuck|hang|hold up|prevent)"
    r"|\b(do not|don't|dont) (fail|(re-?)?raise|return (an |the )?err)"
    r"|\b(allow\w*|let|so( that)?) (\w+ ){0,3}?(deletion|removal) (to |can )?(proceed|continue|complete|finish)"
    # or its failure is passed over,
    r"|anyway|(regardless|even (if|when|on)) (\w+ ){0,4}?(fail|error|outcome)|ignor\w+ (the |any |all )?(err|failure)"
    r"|(just|only|simply) log|\blog (\w+ ){0,2}?(and|but) (continue|proceed)|mov(e|ing) on|carry on"
    # or is expected, or made up for.
    r"|still (has|have|in use|used|attached|referenced)"
    r"|\b(continue|proceed)\b[^.]{0,60}\b(may|might|could) (\w+ )?be (\w+ )?(go|delet|down|unreach|unavail)"
    r"|will be (garbage[- ]collected|cleaned up|deleted|removed) (by|when|with|later|auto)"
)
_ADDS_LATE = re.compile(
    r"(?i)(finalizers? (\w+ ){0,3}?only|only (add|set)\w* (\w+ ){0,2}?finalizers?) (when|after|once)\b"
    r"(?![^.,]{0,40}(\bnot\b|n't|delet|missing|absent|needed))"
)
_RETRY = re.compile(r"(?i)queue|retry|reschedul|RateLimited|AddAfter")
_ABOUT_TROUBLE = frozenset("condition conditions mark err error errors failure reason message msg degraded".split())
_IDENTIFIERS = frozenset("id ids uid uuid arn ref".split())
_ABOUT_STATUS = re.compile(
    r"(?i)condition|status(?!_?code)|phase|^mark|reason|^(set|record|report)_?(err|fail|state|message)"
)
_COMPLETION = re.compile(r"Complet(ion|ed)(Time|At)|Finish(ed)?(Time|At)")
_MEASURES = "metric metrics prometheus inc observe labels span tracer tracing traceback otel sentry statsd"
_TELEMETRY = LOGGERS | LOG_LEVELS | {*_MEASURES.split(), "sleep", "close", "cancel", "unlock", "done"}
# Alone, these verbs are as often said of a registry, a pool or a lock.
ALSO_IN_PROCESS = frozenset("remove unregister deregister release cleanup clean evict drain unsubscribe".split())
REMOTE_RECEIVERS = frozenset({"client", "api", "sdk"})
ATTEMPTS = frozenset("try attempt effort retry retries force quietly silently safely".split())


def says_best_effort(text: str) -> bool:
    """Whether a log line owns up to carrying on without the step."""
    return bool(_BEST_EFFORT.search(text))


def owns_up(comment: str) -> bool:
    """Whether a comment says that a failure is passed over on purpose."""
    return bool(_OWNS_UP.search(comment))


def says_added_late(comment: str) -> bool:
    """Whether a comment says that the finalizer is held back on purpose."""
    return bool(_ADDS_LATE.search(comment))


def is_below_error(method: str) -> bool:
    """Whether a Go logger's method of this name writes at a level that plays the failure down."""
    return method.startswith(("Info", "Warn", "Debug"))


def is_telemetry(*names: str) -> bool:
    """Whether a call that goes by these names only logs, measures or tidies up."""
    return any(not _TELEMETRY.isdisjoint(words(it)) for it in names)


def posts_event(name: str) -> bool:
    return name in ("Event", "Eventf", "AnnotatedEventf")


def can_show_trouble(name: str) -> bool:
    """Whether a status field or setter of this name can say what is wrong. A bare phase or state cannot."""
    return not _ABOUT_TROUBLE.isdisjoint(words(name))


def names_identifier(name: str) -> bool:
    return not _IDENTIFIERS.isdisjoint(words(name)[-1:])


def marks_completion(field: str) -> bool:
    """Whether a status field of this name says when a one-off operation ended."""
    return bool(_COMPLETION.match(field))


def names_deletion_phase(name: str) -> bool:
    return not {"terminating", "deleting", "finalizing"}.isdisjoint(words(name)[-1:])


def is_about_status(name: str) -> bool:
    """Whether a function or field of this name may gather what ends up in a status."""
    return bool(_ABOUT_STATUS.search(name))


def says_retry(name: str) -> bool:
    return bool(_RETRY.search(name))
