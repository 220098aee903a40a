"""Gathers the roots into controllers, as people count them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeVar

from reconlint.analysis.roots import Framework
from reconlint.analysis.roots.registration import is_wrapper
from reconlint.ir.lifecycle import Code, Gap, Lifecycle
from reconlint.ir.source import Problem
from reconlint.run.collect import Analysed

T = TypeVar("T")


def lifecycles(
    analysed: Sequence[Analysed], is_selected: Callable[[Analysed], bool], problems: Collection[Problem]
) -> list[Lifecycle]:
    """The handlers of one resource are one controller, and a wrapper is none. `problems` are the parser's."""
    roots = [root for root in analysed if root.is_controller]
    unwrapped = {root.function.key for root in roots if not is_wrapper(root.function)}
    # A kopf handler whose resource cannot be read goes with the others in its file.
    resources = {root.function.source.path: root.result.resource for root in reversed(roots) if root.result.resource}
    groups: dict[object, list[Analysed]] = {}
    for root in filter(is_selected, roots):
        framework, path = root.root.framework, root.function.source.path
        if framework is Framework.KOPF:
            groups.setdefault(root.result.resource or resources.get(path, path), []).append(root)
        elif framework is Framework.KNATIVE:
            groups.setdefault(root.function.receiver, []).append(root)
        elif root.function.key in unwrapped or unwrapped.isdisjoint(root.result.reached):
            groups[len(groups)] = [root]
    return [_joined(group, problems) for group in groups.values()]


def _joined(group: list[Analysed], problems: Collection[Problem]) -> Lifecycle:
    deleting_first = sorted(group, key=lambda analysed: not analysed.root.deleting)
    parts = [root.result.lifecycle for root in deleting_first if root.result.lifecycle]
    files = frozenset(path for root in group for path in root.paths)
    unparsed = [
        Gap("analysis", problem.cause, Code("", problem.region.path, problem.region.line))
        for problem in sorted(problems)
        if problem.region.path in files
    ]
    return Lifecycle(
        sorted(_union(part.handlers for part in parts), key=_position),
        _union([unparsed, *(part.gaps for part in parts)]),
        next((part.kind for part in parts if part.kind), ""),
        next((part.framework for part in parts if part.framework), ""),
        _union(part.finalizers for part in parts),
        _union(part.resources for part in parts),
        sorted(_union(part.status_writes for part in parts), key=_position),
        _union(part.unread for part in parts),
        files,
    )


def _union(lists: Iterable[Iterable[T]]) -> list[T]:
    return list(dict.fromkeys(item for items in lists for item in items))


def _position(code: Code) -> tuple[str, int]:
    return code.path, code.line
