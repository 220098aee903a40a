"""Runs the analysis in a child process, so that a parser's crash costs one file and not the run."""

from __future__ import annotations

import gc
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NoReturn, TypeAlias, TypeVar

from reconlint.errors import InternalError, ReconlintError

STACK_BYTES = 512 * 2**20
WINDOWS_STACK_BYTES = 255 * 2**20  # the most that Python allows there
RECURSION_LIMIT = 20_000
MAX_CRASHES = 20
FAULTS = ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGILL", "SIGFPE", "SIGTRAP")
COLLECT_EVERY = 1_500_000  # objects, or about 150 MiB; most runs end before a collection would pay

T = TypeVar("T")
Progress: TypeAlias = Callable[[int, int], None]
# A job is given the files that crashed a parser, a function to call before each parse, and one for progress.
Job: TypeAlias = Callable[[frozenset[str], Callable[[str], None], Progress], T]
# None until something has crashed. Only from then on is each parse announced, since that wakes the parent.
Crashed: TypeAlias = frozenset[str] | None
Child: TypeAlias = tuple[IO[bytes], Callable[[], int]]  # its replies, and a function that waits for its exit code


def supervise(job: Job[T], progress: Progress | None = None) -> T:
    """The result of `job`, which must be picklable. It starts again after each crash, knowing one more bad file."""
    crashed: Crashed = None
    while True:
        parsing = None
        with (fork if _can_fork() else _spawn)(job, crashed) as (replies, wait):
            for kind, value in messages(replies):
                if kind == "result":
                    result: T = value
                    return result
                if kind == "error":
                    raise value
                if kind == "parsing":
                    parsing = value
                elif progress:
                    progress(*value)
            _refuse_killed(wait())
        if crashed is None:
            crashed = frozenset()
        elif parsing is None or parsing in crashed or len(crashed) == MAX_CRASHES:
            raise InternalError("the analysis process crashed, perhaps for lack of memory")
        else:
            crashed |= {parsing}


def messages(replies: IO[bytes]) -> Iterator[tuple[str, Any]]:
    with suppress(EOFError, pickle.UnpicklingError):  # the child died, perhaps in the middle of a message
        while True:
            yield pickle.load(replies)


def _refuse_killed(exit_code: int) -> None:
    """A signal that no fault raises came from outside, and says nothing about the file being parsed."""
    if exit_code < 0 and -exit_code not in (getattr(signal, name) for name in FAULTS):
        raise ReconlintError(f"the analysis process was killed by signal {-exit_code}, perhaps for lack of memory")


def _can_fork() -> bool:
    # A lock that another thread holds would stay locked for ever in the child.
    return hasattr(os, "fork") and threading.active_count() == 1


@contextmanager
def fork(job: Job[T], crashed: Crashed) -> Iterator[Child]:
    if sys.platform == "win32":
        raise NotImplementedError
    replies, reply_end = os.pipe()
    lifeline, lifeline_end = os.pipe()
    # Held back so that Ctrl-C cannot arrive before each side is ready for it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        child = os.fork()
    except OSError:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        raise
    if child == 0:
        try:
            os.close(replies)
            os.close(lifeline_end)
            _serve(job, crashed, reply_end, lifeline)
        finally:
            os._exit(1)

    def wait() -> int:
        with suppress(ChildProcessError):  # a caller that ignores SIGCHLD has reaped it
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return 0

    try:
        os.close(reply_end)
        os.close(lifeline)
        with open(replies, "rb") as stream:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            yield stream, wait
    finally:
        os.close(lifeline_end)
        with suppress(ProcessLookupError, ChildProcessError):
            if not os.waitpid(child, os.WNOHANG)[0]:
                os.kill(child, signal.SIGKILL)
                wait()


@contextmanager
def _spawn(job: Job[T], crashed: Crashed) -> Iterator[Child]:
    import subprocess

    # -P keeps the working directory, which holds the code under analysis, off the import path.
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as child:
        assert child.stdin and child.stdout
        try:
            pickle.dump((job, crashed), child.stdin)
            child.stdin.flush()
            yield child.stdout, child.wait
        finally:
            child.kill()


def _serve(job: Job[T], crashed: Crashed, reply_end: int, lifeline: int) -> NoReturn:
    """The child's whole life. It never returns: freeing its heap would take a good share of the run."""
    replies = os.fdopen(reply_end, "wb")

    def send(kind: str, value: object) -> None:
        replies.write(pickle.dumps((kind, value)))
        replies.flush()

    def send_error(error: BaseException) -> None:
        import traceback

        if not isinstance(error, ReconlintError):
            message = traceback.format_exception_only(error)[0].strip()
            error = InternalError(message, "".join(traceback.format_exception(error)))
        with suppress(BrokenPipeError):
            send("error", error)

    def announce(path: str) -> None:
        if crashed is not None:
            send("parsing", path)

    def work() -> None:
        try:
            send("result", job(crashed or frozenset(), announce, lambda *done: send("progress", done)))
        except BaseException as error:
            send_error(error)
        finally:
            os._exit(0)

    try:
        _prepare()
        threading.Thread(target=work).start()
        os.read(lifeline, 1)  # ends when the parent does, however it dies
    except Exception as error:
        send_error(error)
    finally:
        os._exit(1)


def _prepare() -> None:
    import faulthandler

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    faulthandler.disable()
    gc.set_threshold(COLLECT_EVERY)
    sys.setrecursionlimit(RECURSION_LIMIT)
    if sys.platform == "win32":
        threading.stack_size(WINDOWS_STACK_BYTES)
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash must leave no core file in the user's project
        caps = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
        shares = (max(cap // 8 // 2**20, 1) * 2**20 for cap in caps if cap != resource.RLIM_INFINITY)
        threading.stack_size(min([STACK_BYTES, *shares]))


def _serve_spawned() -> NoReturn:
    job, crashed = pickle.load(sys.stdin.buffer)
    lifeline, reply_end = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # on Windows, a pending read of standard input can block an import
    os.dup2(2, 1)  # a stray print must not corrupt the replies
    _serve(job, crashed, reply_end, lifeline)


if __name__ == "__main__":
    _serve_spawned()
