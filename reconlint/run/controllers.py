"""Gathers the roots into controllers, as people count them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeVar

from reconlint.analysis.roots import Framework
from reconlint.analysis.roots.registration import is_wrapper
from reconlint.ir.declarations import path_in
from reconlint.ir.lifecycle import Code, Gap, Lifecycle
from reconlint.ir.source import Problem
from reconlint.run.collect import Analysed

T = TypeVar("T")


def lifecycles(
    analysed: Sequence[Analysed], is_selected: Callable[[Analysed], bool], problems: Collection[Problem]
) -> list[Lifecycle]:
    """The handlers of one resource are one controller, and a wrapper is none. `problems` are the parser's."""
    roots = [one for one in analysed if one.root.framework is not Framework.NONE]
    inner = {one.root.function.key for one in roots if not is_wrapper(one.root.function)}
    # A kopf handler whose resource cannot be read goes with the others in its file.
    resources = {one.root.function.source.path: one.resource for one in reversed(roots) if one.resource}
    groups: dict[object, list[Analysed]] = {}
    for one in filter(is_selected, roots):
        function, path = one.root.function, one.root.function.source.path
        if one.root.framework is Framework.KOPF:
            groups.setdefault(one.resource or resources.get(path, path), []).append(one)
        elif one.root.framework is Framework.KNATIVE:
            groups.setdefault(function.receiver, []).append(one)
        elif function.key in inner or inner.isdisjoint(one.reached):
            groups[len(groups)] = [one]
    return [_joined(group, problems) for group in groups.values()]


def _joined(group: list[Analysed], problems: Collection[Problem]) -> Lifecycle:
    lives = [one.lifecycle for one in sorted(group, key=lambda one: not one.root.deleting) if one.lifecycle]
    files = frozenset(path_in(key) for one in group for key in (one.root.function.key, *one.reached))
    unparsed = [
        Gap("analysis", problem.cause, Code("", problem.region.path, problem.region.line))
        for problem in sorted(problems)
        if problem.region.path in files
    ]
    return Lifecycle(
        sorted(_union(life.handlers for life in lives), key=_position),
        _union([unparsed, *(life.gaps for life in lives)]),
        next((life.kind for life in lives if life.kind), ""),
        next((life.framework for life in lives if life.framework), ""),
        _union(life.finalizers for life in lives),
        _union(life.resources for life in lives),
        sorted(_union(life.status_writes for life in lives), key=_position),
        _union(life.unread for life in lives),
        files,
    )


def _union(lists: Iterable[Iterable[T]]) -> list[T]:
    return list(dict.fromkeys(item for items in lists for item in items))


def _position(code: Code) -> tuple[str, int]:
    return code.path, code.line
