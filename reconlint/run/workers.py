"""Shares a long run between processes. They only work ahead: the run itself goes on in order, from their results."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import Final, TypeVar

from reconlint.run.isolation import fork, messages

MAX_USUAL_JOBS: Final = 4  # each has its own copy of what it parses
TRIAL_SECONDS = 0.5
WORTHWHILE_SECONDS = 1.5
_SHARES: Final = 256  # one byte each

T = TypeVar("T")


def usual_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_USUAL_JOBS)


def is_long(started: float, done: int, left: int) -> bool:
    """Going by the pace since `started`, which is a `time.process_time`."""
    spent = time.process_time() - started
    return hasattr(os, "fork") and left > 1 and spent >= TRIAL_SECONDS and spent * left >= WORTHWHILE_SECONDS * done


def share(work: Callable[[Iterator[int]], T], tasks: int, jobs: int) -> list[T]:
    """What `work` gives in each process, from the numbers of the tasks that it took. One that fails gives nothing."""
    queue, queue_end = os.pipe()
    os.write(queue_end, bytes(range(min(tasks, _SHARES))))
    os.close(queue_end)

    def taken() -> Iterator[int]:
        while ticket := os.read(queue, 1):
            yield from range(ticket[0], tasks, _SHARES)

    results: list[T] = []
    with ExitStack() as stack:
        stack.callback(os.close, queue)
        streams = []
        with suppress(OSError):  # the system allows no more processes
            for _ in range(min(jobs, tasks)):
                streams.append(stack.enter_context(fork(lambda *_: work(taken()), None))[0])
        results += [value for stream in streams for kind, value in messages(stream) if kind == "result"]
    return results
