"""Words by which code shows what it means to do about a failure."""

from __future__ import annotations

import re

from reconlint.frameworks.words import LOG_LEVELS, LOGGERS, words

_RETRY = re.compile(r"(?i)queue|retry|reschedul|RateLimited|AddAfter")
_MEASURES = "metric metrics prometheus inc observe labels span tracer tracing traceback otel sentry statsd"
_TELEMETRY = LOGGERS | LOG_LEVELS | {*_MEASURES.split(), "sleep", "close", "cancel", "unlock", "done"}
# Alone, these verbs are as often said of a registry, a pool or a lock.
ALSO_IN_PROCESS = frozenset("remove unregister deregister release cleanup clean evict drain unsubscribe".split())
REMOTE_RECEIVERS = frozenset({"client", "api", "sdk"})


def is_telemetry(*names: str) -> bool:
    """Whether a call that goes by these names only logs, measures or tidies up."""
    return any(not _TELEMETRY.isdisjoint(words(name)) for name in names)


def says_retry(name: str) -> bool:
    return bool(_RETRY.search(name))
