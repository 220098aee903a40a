"""Lays out one source line, and finds the terminal columns of a step in it."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

from reconlint.findings.model import Step
from reconlint.ir.source import Region
from reconlint.output.safe import printable

MAX_WIDTH = 140
LEAD_IN = 30  # columns kept before the marked part of a trimmed line
TAB = 4

_COMMAND_START = re.compile(r"##(?:vso)?$", re.IGNORECASE)


class Excerpt(NamedTuple):
    text: str
    offset: int  # terminal columns before the marked part
    length: int


def excerpt(step: Step) -> Excerpt:
    line, region = step.text.rstrip(), first_line(step)
    start = min(max(region.column - 1, 0), len(line))
    end = region.end_column - 1

    # A line may be megabytes long, and only this much of it can be shown.
    skipped = max(start - MAX_WIDTH, 0)
    cells = _cells(line[skipped : start + MAX_WIDTH + 1])
    widths = [width(cell) for cell in cells]
    start, end = start - skipped, end - skipped

    first = 0
    if skipped or sum(widths[: max(end, start + 1)]) > MAX_WIDTH:
        first = next(index for index in range(start + 1) if sum(widths[index:start]) <= LEAD_IN)
    last, used = first, 0
    while last < len(cells) and used + widths[last] <= MAX_WIDTH:
        used += widths[last]
        last += 1

    before = "..." if skipped or first else ""
    after = "..." if skipped + last < len(line) else ""
    return Excerpt(
        before + "".join(cells[first:last]) + after,
        offset=len(before) + sum(widths[first:start]),
        length=max(sum(widths[start : min(end, last)]), 1),
    )


def first_line(step: Step) -> Region:
    """The step's region, cut at the end of its first line."""
    region = step.region
    if region.end_line == region.line:
        return region
    return region._replace(end_line=region.line, end_column=max(len(step.text) + 1, region.column))


def width(text: str) -> int:
    """The terminal columns that printable text takes."""
    if text.isascii():
        return len(text)
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)


def _cells(line: str) -> list[str]:
    """What is printed for each character. Escaping here, not afterwards, keeps the marks under it aligned."""
    cells = []
    column = 0
    for index, char in enumerate(line):
        if char == "\t":
            cell = " " * (TAB - column % TAB)
        elif char == "[" and _COMMAND_START.search(line, max(index - 5, 0), index):
            cell = "\\["
        else:
            cell = printable(char)
        cells.append(cell)
        column += width(cell)
    return cells
