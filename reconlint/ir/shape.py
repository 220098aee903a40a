"""The shape of a body: its joins and loops, where variables are set, and where two ways meet again."""

from __future__ import annotations

from bisect import bisect_left
from heapq import heappop, heappush

from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Closure, Var
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Jump, Raise, Return
from reconlint.ir.mentions import expressions_in

NEVER = 1 << 30


class Shape:
    def __init__(self, function: Function) -> None:
        self.code = function.body
        self.error_pointers = [
            param for param in function.params if param.type and param.type.pointer and param.type.name == "error"
        ]
        self.thrown = Var("", function)  # holds an exception on its way to a handler
        self._outliving = {self.thrown, *function.results, *self.error_pointers}
        self.definitions: dict[Var, list[int]] = {}
        self.closures: set[Var] = set()  # the variables that start out as a function literal
        self.loops: dict[int, int] = {}  # head: the last jump back to it
        self.joins: set[int] = set()
        self.defers: list[int] = []
        self._leaps: list[tuple[int, int]] = []  # edges that skip instructions
        self._live_until: dict[Var, int] = {}
        self._read_next: dict[tuple[Var, int], bool] = {}
        self._operands: dict[int, set[Var]] = {}
        self._loop_ends: list[int] | None = None
        self._arm_ends: list[int] | None = None
        self._meetings: dict[tuple[int, int], int] = {}
        self._survey()

    def reaching(self, var: Var, use: int) -> list[int]:
        """The earlier definitions that `use` can see, latest first. -1 stands for the value on entry."""
        places = self.definitions.get(var)
        if not places:
            return [-1]
        if len(places) == 1 and var.first and places[0] < use:
            return places
        found = []
        for position in range(bisect_left(places, use) - 1, -1, -1):
            found.append(places[position])
            if self.dominates(places[position], use) or len(found) == 8:
                return found
        return [*found, -1]

    def dominates(self, earlier: int, later: int) -> bool:
        """Whether every way to `later` passes `earlier`."""
        if self._arm_ends is None:
            self._arm_ends = self._find_arm_ends()
        return earlier < later < self._arm_ends[earlier]

    def is_live(self, var: Var, at: int) -> bool:
        if at <= var.last or var.captured or var in self._outliving:
            return True
        if var not in self._live_until:
            around = (end for head, end in self.loops.items() if var.first <= head <= var.last)
            self._live_until[var] = max(around, default=-1)
        return at <= self._live_until[var]

    def is_read_next(self, var: Var, at: int) -> bool:
        """Whether some way from here reads a live variable before it is set again. Slower than `is_live`."""
        if var in self._outliving or len(self.definitions.get(var, ())) + (var.first == 0) < 2:
            return True
        if (var, at) not in self._read_next:
            self._read_next[var, at] = self._finds_read(var, at)
        return self._read_next[var, at]

    def end_of_loops(self, at: int) -> int:
        """The first place from `at` on that is inside no loop. A loop's head is not inside it."""
        if self._loop_ends is None:
            self._loop_ends = list(range(len(self.code) + 1))
            for head, end in sorted(self.loops.items(), key=lambda loop: loop[1]):
                self._loop_ends[head + 1 : end + 1] = [end + 1] * (end - head)
        return self._loop_ends[at]

    def loop_around(self, at: int) -> int | None:
        """The head of the innermost loop that holds `at`."""
        return max((head for head, end in self.loops.items() if head <= at <= end), default=None)

    def meeting(self, one: int, other: int) -> int:
        """The first instruction that can be reached from both without going round a loop, or NEVER."""
        if (one, other) not in self._meetings:
            self._meetings[one, other] = self._find_meeting(one, other)
        return self._meetings[one, other]

    def onward(self, at: int) -> tuple[int, ...]:
        """Successors, short of exceptions. Going round a loop counts as leaving it."""
        instruction = self.code[at]
        if isinstance(instruction, Branch):
            return tuple(to for to in (instruction.yes.index, instruction.no.index) if to > at)
        if isinstance(instruction, Jump):
            to = instruction.target.index
            if to > at:
                return (to,)
            after = self.loops[to] + 1
            return (after,) if after < len(self.code) else ()
        return () if type(instruction) is Return or type(instruction) is Raise else (at + 1,)

    def _finds_read(self, var: Var, start: int) -> bool:
        pending, seen, sets = [start], {start}, self.definitions[var]
        for at in pending:
            instruction = self.code[at]
            if at not in self._operands:
                self._operands[at] = {expr for expr in expressions_in(instruction) if type(expr) is Var}
            if var in self._operands[at] or self._read_next.get((var, at)):
                return True
            handler = instruction.handler if type(instruction) is Call or type(instruction) is Raise else None
            following = [handler.index] if handler else []
            if type(instruction) is Jump:
                following.append(instruction.target.index)
            elif at not in sets and (var, at) not in self._read_next:
                following += (
                    self.onward(at)
                    if type(instruction) is not Branch
                    else (instruction.yes.index, instruction.no.index)
                )
            pending += [to for to in following if to not in seen]
            seen.update(following)
        self._read_next.update({(var, at): False for at in pending})
        return False

    def _survey(self) -> None:
        definitions, edges = self.definitions, []
        entered = {0}
        for at, instruction in enumerate(self.code):
            if type(instruction) is Call:
                for var in instruction.results:
                    definitions.setdefault(var, []).append(at)
                if instruction.mode == "defer":
                    self.defers.append(at)
                if instruction.handler:
                    edges.append((at, instruction.handler.index))
                    self.joins.add(instruction.handler.index)
            elif type(instruction) is Assign:
                if type(target := instruction.target) is Var:
                    if type(instruction.value) is Closure and target.name and target not in definitions:
                        self.closures.add(target)
                    definitions.setdefault(target, []).append(at)
            elif type(instruction) is Catch:
                definitions.setdefault(instruction.var, []).append(at)
            else:
                if type(instruction) is Branch:
                    edges += [(at, instruction.yes.index), (at, instruction.no.index)]
                elif type(instruction) is Jump:
                    edges.append((at, instruction.target.index))
                elif type(instruction) is Raise and instruction.handler:
                    edges.append((at, instruction.handler.index))
                continue
            entered.add(at + 1)
        for source, to in edges:
            if to in entered:
                self.joins.add(to)
            entered.add(to)
            if to <= source:
                self.loops[to] = source
            elif to > source + 1:
                self._leaps.append((source, to))

    def _find_arm_ends(self) -> list[int]:
        """For each instruction, the first later one that a leap from before it lands on."""
        ends: list[int] = []
        landings: list[int] = []
        leaps = self._leaps[::-1]
        for at in range(len(self.code)):
            while leaps and leaps[-1][0] < at:
                heappush(landings, leaps.pop()[1])
            while landings and landings[0] <= at:
                heappop(landings)
            ends.append(landings[0] if landings else NEVER)
        return ends

    def _find_meeting(self, one: int, other: int) -> int:
        fronts = [one], [other]
        while fronts[0] and fronts[1]:
            if fronts[0][0] == fronts[1][0]:
                return fronts[0][0]
            behind = min(fronts, key=lambda front: front[0])
            at = heappop(behind)
            while behind and behind[0] == at:
                heappop(behind)
            for to in self.onward(at):
                heappush(behind, to)
        return NEVER
