"""Words by which code shows what it means to do about a failure."""

from __future__ import annotations

import re

from reconlint.frameworks.words import LOG_LEVELS, LOGGERS, words

JOB_FAILED = "JobFailed"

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
_RETRY = re.compile(r"(?i)queue|retry|reschedul|RateLimited|AddAfter")
_MEASURES = "metric metrics prometheus inc observe labels span tracer tracing traceback otel sentry statsd"
_TELEMETRY = LOGGERS | LOG_LEVELS | {*_MEASURES.split(), "sleep", "close", "cancel", "unlock", "done"}
# Alone, these verbs are as often said of a registry, a pool or a lock.
ALSO_IN_PROCESS = frozenset("remove unregister deregister release cleanup clean evict drain unsubscribe".split())
REMOTE_RECEIVERS = frozenset({"client", "api", "sdk"})


def owns_up(comment: str) -> bool:
    """Whether a comment says that a failure is passed over on purpose."""
    return bool(_OWNS_UP.search(comment))


def is_telemetry(*names: str) -> bool:
    """Whether a call that goes by these names only logs, measures or tidies up."""
    return any(not _TELEMETRY.isdisjoint(words(it)) for it in names)


def names_deletion_phase(name: str) -> bool:
    return not {"terminating", "deleting", "finalizing"}.isdisjoint(words(name)[-1:])


def says_retry(name: str) -> bool:
    return bool(_RETRY.search(name))
