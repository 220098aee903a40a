"""Names by which code waits, retries a key, or says that something is gone."""

from __future__ import annotations

import re

from reconlint.frameworks.words import says_not_found, words

# client-go's workqueue.
REQUEUES = frozenset({"AddRateLimited", "AddAfter"})
SPLITS_KEY = "SplitMetaNamespaceKey"
COUNTS_REQUEUES = "NumRequeues"
QUEUE_METHODS = REQUEUES | {"Done", "Forget"}

# What a cli-utils status reader answers for a deleted resource.
GONE_STATUS = "NotFoundStatus"

PAUSES = frozenset({"sleep", "Sleep", "After", "NewTicker", "Tick"})

_WAITS = frozenset({"wait", "await", "poll", "until"})
_GONE = frozenset(
    {"delete", "deleted", "deletion", "gone", "removed", "removal", "disappear", "disappears", "absent", "destroyed"}
)
_RETURNS = frozenset({"ready", "running", "recreate", "recreated", "restart", "available", "and", "or"})
_ABSENT = re.compile(r"(?i)already (been )?(deleted|removed|gone)|(been|was|probably|likely) (deleted|removed)|is gone")


def names_wait_for_deletion(name: str) -> bool:
    """`waitForPodDeletion` and `wait_until_gone`, but not `deleteAndWaitForReady`."""
    parts = words(name)
    start = next((at for at, word in enumerate(parts) if word in _WAITS), len(parts))
    return not _GONE.isdisjoint(parts[start:]) and _RETURNS.isdisjoint(parts[start:])


def says_absent(text: str) -> bool:
    """Whether a log line claims that something does not exist."""
    return says_not_found(text) or bool(_ABSENT.search(text))
