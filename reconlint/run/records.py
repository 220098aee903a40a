"""What a run works out, as plain data that can pass between processes and into the cache."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any, Final, NamedTuple

from reconlint.findings.model import Edit, Finding, Fix, Step
from reconlint.ir.expressions import Type
from reconlint.ir.lifecycle import Code, Gap, Lifecycle, Resource, Unread
from reconlint.ir.source import Comment, Problem, Region


class Candidate(NamedTuple):
    finding: Finding
    fault: tuple[str, Region]  # the key of a function, and a place in it
    files: frozenset[str]  # a change to one of these can cause or cure it
    depends: bool = False  # so can a change to the selected files


class RootResult(NamedTuple):
    """Functions are given by their keys."""

    reached: frozenset[str]
    consulted: frozenset[str]  # also the root, and callees that there was no reason to enter
    candidates: list[Candidate]
    problems: list[Problem]
    reached_texts: list[str]  # only if there is a problem
    is_complete: bool = True  # false if the rules were not run, since no selected file has a part in the root
    lifecycle: Lifecycle | None = None  # of a framework's root
    resource: str = ""  # that a kopf handler is registered for
    matched: frozenset[str] = frozenset()  # the vocabulary's entries that named a call


class FolderVersion(NamedTuple):
    """The results of one folder's roots, with the `Inputs` that they came from."""

    digest: str  # of what those inputs were at the time
    read: frozenset[str]
    code: frozenset[str]
    names: frozenset[tuple[str, str]]
    searches: dict[tuple[Any, ...], list[str]]
    results: dict[str, RootResult]


class Scan(NamedTuple):
    findings: list[Finding]  # complete for the selected files; elsewhere only those that depend on them
    selected: list[str]  # the selected source files, less generated ones and scripts that have no part in a kpt command
    lifecycles: list[Lifecycle]
    comments: list[tuple[Comment, str]]  # of the files that may hold a directive, each with its source line
    unknown_controller: str = ""  # `path:line` of a watch, in a project with no known controller
    unrelated: Sequence[Finding] = ()  # of the same controllers, but no selected file has a part in them
    cut_off: Sequence[tuple[Region, list[str]]] = ()  # the code that a controller reaches, where a limit stopped it
    problems: Sequence[Problem] = ()  # all that the parsers met, also outside the selected files
    matched: frozenset[str] = frozenset()  # the vocabulary's entries that named a call


class FixPlan(NamedTuple):
    fixes: dict[Finding, Fix]  # each for its file as it stands
    contents: dict[str, bytes]  # by path, each file with all of its fixes made


INTERNAL_ERROR: Final = "met a bug in reconlint"

_RECORDS: Final[dict[str, Any]] = {
    record.__name__: record
    for record in (
        *(Candidate, RootResult, FolderVersion, Scan, FixPlan),
        *(Finding, Step, Fix, Edit),
        *(Lifecycle, Code, Gap, Resource, Unread),
        *(Type, Comment, Problem, Region),
    )
}
_BUILT_INS: Final[dict[str, Any]] = {"tuple": tuple, "frozenset": frozenset, "dict": dict, "bytes": bytes.fromhex}


def met_internal_error(lifecycles: Iterable[Lifecycle], messages: Iterable[str]) -> bool:
    """It may have been a lack of memory, so such a result is never cached."""
    causes = (gap.cause for lifecycle in lifecycles for gap in lifecycle.gaps)
    return any(INTERNAL_ERROR in text for text in (*causes, *messages))


def dumps(value: object) -> bytes:
    return json.dumps(_tagged(value), separators=(",", ":")).encode()


def loads(text: bytes) -> Any:
    """It can build only the types that are listed above."""
    return json.loads(text, object_hook=_untagged)


def _tagged(value: object) -> object:
    if isinstance(value, list):
        return [_tagged(item) for item in value]
    if isinstance(value, dict):
        return {"dict": [[_tagged(key), _tagged(item)] for key, item in value.items()]}
    if isinstance(value, tuple | frozenset):
        return {type(value).__name__: [item if type(item) is str else _tagged(item) for item in value]}
    return {"bytes": value.hex()} if isinstance(value, bytes) else value


def _untagged(tagged: dict[str, Any]) -> object:
    ((name, items),) = tagged.items()
    return _RECORDS[name](*items) if name in _RECORDS else _BUILT_INS[name](items)
