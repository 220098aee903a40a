"""Follows changes forwards along all paths of a trail at once, without listing the paths."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Final, Generic, TypeAlias, TypeVar

from reconlint.analysis.interpreter.trail import Did, Node, Step

T = TypeVar("T", bound=Hashable)
Changes: TypeAlias = frozenset[Step | None]  # None stands for those that were made before the function was entered

_TELLING: Final = frozenset({Did.CALL, Did.EVENT, Did.FAULT, Did.CHOICE, Did.OVERWRITE})
_EARLIER: Final[Changes] = frozenset({None})


class Follower(Generic[T]):
    """Each change is in some condition. Changes that share one move together, so a helper is followed once for all."""

    def __init__(
        self,
        begin: Callable[[Node], T | None],
        advance: Callable[[T, Node], T],
        enters: Callable[[T | None, Node], bool],
    ) -> None:
        self._begin = begin
        self._advance = advance
        self._enters = enters
        self._after: dict[T | None, dict[Node, dict[T, Changes]]] = {}
        self._made: dict[Hashable, dict[T, Changes]] = {}

    def at_end(self, end: Node | None) -> list[tuple[Step, T]]:
        flow = self._follow(end, None) if end else {}
        found = [(change, condition) for condition, changes in flow.items() for change in changes if change]
        return sorted(found, key=lambda pair: pair[0].order())

    def _follow(self, end: Node, entry: T | None) -> dict[T, Changes]:
        """With no `entry`, the changes that begin on this trail. Otherwise, what becomes of an earlier one."""
        after = self._after.setdefault(entry, {})
        if end in after:
            return after[end]
        start = {} if entry is None else {entry: _EARLIER}
        nodes, has_loop = _in_order(end, after)
        is_growing = True
        while is_growing:
            is_growing = False
            for node in nodes:
                flow = after.get(node.previous, {}) if node.previous else start
                for other in node.others or ():
                    flow = _united(flow, after.get(other, {}))
                flow = self._through(node, flow, entry is None)
                is_growing |= has_loop and flow != after.get(node)
                after[node] = flow
        return after[end]

    def _through(self, node: Node, flow: dict[T, Changes], begins: bool) -> dict[T, Changes]:
        if node.did not in _TELLING:
            return flow
        result: dict[T, Changes] = {}
        for condition, changes in flow.items():
            inner = node.inner if node.inner and self._enters(condition, node) else None
            for new in self._follow(inner, condition) if inner else (self._advance(condition, node),):
                result[new] = result[new] | changes if new in result else changes
        result = flow if result == flow else result  # most nodes change nothing, and then share one dict
        if begins and node.inner and self._enters(None, node):
            return _united(result, self._made_under(node, node.inner))
        if begins and node.event and (first := self._begin(node)) is not None:
            return _united(result, {first: frozenset({Step((), node)})})
        return result

    def _made_under(self, call: Node, inner: Node) -> dict[T, Changes]:
        key = (call.frame, call.at, inner)
        if key not in self._made:
            made = self._follow(inner, None).items()
            self._made[key] = {new: frozenset([one and one.under(call) for one in steps]) for new, steps in made}
        return self._made[key]


def _united(one: dict[T, Changes], other: dict[T, Changes]) -> dict[T, Changes]:
    if not one or not other or one == other:
        return one or other
    return one | {key: one[key] | changes if key in one else changes for key, changes in other.items()}


def _in_order(end: Node, done: dict[Node, dict[T, Changes]]) -> tuple[list[Node], bool]:
    """The nodes that lead to `end`, each after those before it, and whether a loop makes that impossible."""
    placed: dict[Node, None] = {}
    opened: set[Node] = set()
    pending, has_loop = [end], False
    while pending:
        node = pending[-1]
        if node in opened:
            placed[pending.pop()] = None
            continue
        opened.add(node)
        for earlier in (*(node.others or ()), node.previous):
            if earlier and earlier not in done and earlier not in placed:
                has_loop |= earlier in opened
                pending += () if earlier in opened else (earlier,)
    return list(placed), has_loop
