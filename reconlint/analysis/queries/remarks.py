"""What the author has written about a call or a function, in comments and docstrings."""

from __future__ import annotations

import re

from reconlint.analysis.frames import Site
from reconlint.frameworks.words import LOG_LEVELS, LOGGERS, words
from reconlint.ir.declarations import Function
from reconlint.ir.instructions import Branch, Call, Instruction
from reconlint.ir.source import Source

_DOCSTRING = re.compile(r"(\"{3}|'{3})(.*?)\1", re.DOTALL)
_NEAR = 3  # instructions between a call and the test of its error
_FAR = 12  # and between a call and the comment above it


def remarks_on(site: Site, with_arms: bool = True) -> str:
    """The comments on a call, and in the arms or handlers that deal with its failure."""
    source, span = site.frame.function.source, _span(site)
    span = span if with_arms else range(span.start, site.index + 1)
    regions = [source.region(it.anchor) for it in site.frame.code[span.start : span.stop] if it.anchor >= 0]
    if not regions:
        return ""
    first = min(_line_before(site, span.start) + 1, *(it.line for it in regions))
    return _comments(source, first, max(it.end_line for it in regions) + 1)


def remarks_above(site: Site) -> str:
    """The comment on a statement's line, and the block just above it."""
    line = site.place.region.line
    return _comments(site.frame.function.source, line, line)


def remarks_on_function(function: Function) -> str:
    """The comment above it, or its docstring."""
    source = function.source
    line = source.region(function.anchor).line
    if source.language != "python":
        lines, first = source.lines(), line
        while first > 1 and not lines[first - 2].strip():  # blank lines may set the comment off
            first -= 1
        return _comments(source, first, line)
    first = min((source.region(it.anchor).line for it in function.body[:_NEAR] if it.anchor >= 0), default=line)
    found = _DOCSTRING.search("\n".join(source.lines()[line - 1 : first - 1]))
    return " ".join(found[2].split()) if found else ""


def remarks_before(site: Site) -> str:
    """The comments in its function, down to its own line."""
    function = site.frame.function
    return _comments(function.source, function.source.region(function.anchor).line, site.place.region.line)


def _line_before(site: Site, start: int) -> int:
    """Where the last statement before this instruction begins. A comment often has a log line under it."""
    function, code = site.frame.function, site.frame.code
    line = function.source.region(code[site.index].anchor).line
    for instruction in reversed(code[max(start - _FAR, 0) : start]):
        if instruction.anchor >= 0 and not _only_logs(instruction):
            found = function.source.region(instruction.anchor).line
            if found < line:
                return found
    return function.source.region(function.anchor).line if start <= _FAR else line - 1


def _only_logs(instruction: Instruction) -> bool:
    name = getattr(instruction.callee, "name", "") if isinstance(instruction, Call) else ""
    return name.lower() in LOG_LEVELS - {"error", "errorf"} or name == "V" or not LOGGERS.isdisjoint(words(name))


def _span(site: Site) -> range:
    """The instructions from the call, or the start of its `try`, to where its success and its failure meet again."""
    code, shape, at = site.frame.code, site.frame.shape, site.index
    if handler := site.call.handler:
        first = next(index for index, it in enumerate(code) if isinstance(it, Call) and it.handler is handler)
        return range(first, min(shape.meeting(at + 1, handler.index), len(code)))
    test = next((it for it in code[at + 1 : at + 1 + _NEAR] if isinstance(it, Branch)), None)
    if test is None:
        return range(at, at + 1)
    one, other = (it.index for it in test.arms)
    meeting = shape.meeting(one, other)
    return range(at, meeting if meeting < len(code) else max(one, other))


def _comments(source: Source, first: int, last: int) -> str:
    """Those on these lines, and the block that ends just above them. Python's exact comments are slow to get."""
    lines, marker = source.lines(), "#" if source.language == "python" else "//"
    while first > 1 and lines[first - 2].lstrip().startswith(marker):
        first -= 1
    return " ".join(it.partition(marker)[2].strip() for it in lines[first - 1 : last] if marker in it)
