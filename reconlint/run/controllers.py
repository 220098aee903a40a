"""Gathers the roots into controllers, as people count them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from reconlint.analysis.roots import Framework
from reconlint.analysis.roots.registration import is_wrapper
from reconlint.ir.lifecycle import Code, Gap, Lifecycle, joined
from reconlint.ir.source import Problem
from reconlint.run.collect import Analysed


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
    return joined([Lifecycle([], unparsed), *parts])._replace(files=files)
