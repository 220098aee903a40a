"""Standard output and standard error: colour, progress, closed pipes and narrow encodings."""

from __future__ import annotations

import io
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from reconlint.errors import ReconlintError

QUIET_SECONDS = 1.5  # a run shorter than this shows no progress
REDRAW_SECONDS = 0.1


def wants_colour() -> bool:
    return _is_terminal(err=False) and not os.environ.get("NO_COLOR")


def is_displayed() -> bool:
    """Whether standard output may end up in a terminal or a CI log, and not just in a file or a program."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return sys.stdout is not None and sys.stdout.isatty()
    return not os.path.isfile("/dev/stdout")


def write(text: str | bytes, *, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    try:
        click.echo(text, nl=False, err=err)
    except OSError as error:
        # Otherwise Python would try again, and complain, as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not err and not isinstance(error, BrokenPipeError):  # a reader such as `head` has had enough
            raise ReconlintError(f"cannot write the output: {error.strerror}") from None


@contextmanager
def progress() -> Iterator[Callable[[int, int], None] | None]:
    if not _is_terminal(err=True):
        yield None
        return
    due = time.monotonic() + QUIET_SECONDS
    drawn = ""

    def draw(done: int, total: int) -> None:
        nonlocal due, drawn
        if time.monotonic() >= due:
            due = time.monotonic() + REDRAW_SECONDS
            drawn = f"Analysing: {done} of {total}".ljust(len(drawn))
            write(f"\r{drawn}", err=True)

    try:
        yield draw
    finally:
        if drawn:
            write(f"\r{' ' * len(drawn)}\r", err=True)


def _is_terminal(err: bool) -> bool:
    stream = sys.stderr if err else sys.stdout
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"
