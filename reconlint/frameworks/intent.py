"""Words by which code shows what it means to do about a failure."""

from __future__ import annotations

import re

JOBS = "k8s.io/api/batch/v1"
JOB_FAILED = "JobFailed"
SETS_OWNER = re.compile(rb"(?im)^[^#\n]*(?:owner_?ref|\badopt\(|set_owner)")

_BEST_EFFORT = re.compile(
    r"(?i)non[- ]?(fatal|critical|blocking)|not (fatal|critical)|best[- ]?effort|\bignor|\bskip|anyway|regardless"
    r"|continu|proceed|mov(e|ing) on|giv(e|ing) up|\bforc(e|ing)|manual|orphan|leak|not block|unblock"
)
_RETRY = re.compile(r"(?i)queue|retry|reschedul|RateLimited|AddAfter")
_ABOUT_TROUBLE = re.compile(r"(?i)condition|mark|err|fail|reason|message|phase|state\b|degraded")


def says_best_effort(text: str) -> bool:
    """Whether a log line owns up to carrying on without the step."""
    return bool(_BEST_EFFORT.search(text))


def is_verbose(maker: str, method: str) -> bool:
    """Whether this method of a logger that was made so writes only at a raised verbosity. `Error` always writes."""
    return maker == "V" and method.startswith("Info")


def posts_event(name: str) -> bool:
    return name in ("Event", "Eventf", "AnnotatedEventf")


def can_show_trouble(name: str) -> bool:
    """Whether a status field or setter of this name is a place to look when something is wrong."""
    return bool(_ABOUT_TROUBLE.search(name))


def says_retry(name: str) -> bool:
    return bool(_RETRY.search(name))
