"""Python's standard library, and the common HTTP, database and logging packages."""

from __future__ import annotations

import sys

from reconlint.frameworks.table import Library
from reconlint.ir.events import INERT, RESULT, Effect, Kind, Meaning

_REMOTE = Meaning(Kind.REMOTE, external=True)
_OBSERVES = Meaning(effect=Effect.OBSERVES)
_SAME = Meaning(subject=0, effect=Effect.SAME)

LIBRARIES = (
    Library(
        r"(logging|structlog|loguru|oslo_log|traceback|warnings|prometheus_client|opentelemetry)(\..*)?",
        {".*": _OBSERVES},
    ),
    Library(
        r"(asyncio|anyio|trio|functools)(\..*)?",
        {
            r"to_thread|(.*\.)?run_sync": Meaning(subject=0, effect=Effect.APPLIES),
            r".*\.run_in_executor": Meaning(subject=1, effect=Effect.APPLIES),
            "wait_for|shield|run": _SAME,
        },
    ),
    Library("", {"print": _OBSERVES}),
    Library("copy", {"deepcopy|copy": Meaning(Kind.COPY, RESULT, 0)}),
    Library("sys|os|", {"_?exit|quit": Meaning(effect=Effect.EXITS)}),
    Library("os", {"system|popen": _REMOTE}),
    Library("subprocess", {"run|call|check_call|check_output|Popen": _REMOTE}),
    Library(r"urllib\.request", {"urlopen": _REMOTE}),
    Library(
        r"(requests|httpx|aiohttp|urllib3)(\..*)?",
        {
            r"(.*\.)?delete": Meaning(Kind.DELETE, external=True, absorbs=True),
            r"(?!.*(json|headers)\.)(.*\.)?(get|post|put|patch|request|send)": _REMOTE,
            ".*": INERT,
        },
    ),
    Library(
        rf"({'|'.join(sorted(sys.stdlib_module_names - {'typing', 'abc'}))})(\..*)?", {r"(?!.*\.execute).*": INERT}
    ),
)
