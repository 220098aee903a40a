"""One execution of a script, read from top to bottom: the commands that it starts, and under which conditions.

Both ways of a branch are taken unless a constant decides it. An unknown part of a string is a token inside an ordinary
str, so that str methods, posixpath and the shell's parser apply to it.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Final, NamedTuple, Protocol

from reconlint.analysis.scripts.source import ScriptSource
from reconlint.frameworks import kpt, scripting
from reconlint.ir.source import Anchor, Problem, Source

ROOT: Final = "/project"  # stands for the project's root folder
TOKEN: Final = re.compile("\ue000\\d+\ue001")  # private-use characters, which no shell treats specially
MAX_LENGTH: Final = 20_000  # of a string
MAX_ITERATIONS: Final = 20  # of a loop over a known list
_MAX_STEPS: Final = 200_000
_MAX_DEPTH: Final = 24


class TooLongError(Exception):
    pass


class Place(NamedTuple):
    """A call, a command or a rule of a Makefile."""

    source: Source
    anchor: Anchor
    function: str  # the function, target or job around it
    callee: str = ""


class Condition(NamedTuple):
    choice: Hashable
    outcome: Hashable
    is_usual: bool = False  # it says no more than that nothing has failed


class Context(NamedTuple):
    """How an execution has come to one step."""

    stack: tuple[Place, ...] = ()
    folder: str = ROOT
    conditions: frozenset[Condition] = frozenset()
    spelling: tuple[Place, ...] = ()  # in Go and Python, the stack at the last literal that holds "init"

    @property
    def place(self) -> Place | None:
        return self.stack[-1] if self.stack else None

    def excludes(self, other: Context) -> bool:
        """Whether no execution passes both."""
        outcomes = {condition.choice: condition.outcome for condition in self.conditions}
        return any(outcomes.get(theirs.choice, theirs.outcome) != theirs.outcome for theirs in other.conditions)

    def implies(self, other: Context) -> bool:
        """Whether an execution that passes here passes there too, if nothing fails."""
        needed = {condition for condition in other.conditions if not condition.is_usual}
        return needed <= self.conditions and not self.excludes(other)

    def paths(self, path: str) -> set[str]:
        """What a path can mean here. One that starts with an unknown part may be absolute."""
        found = {posixpath.join(self.folder, path), path if TOKEN.match(path) else ""}
        return {posixpath.normpath(meaning) for meaning in found if meaning}


class Command(NamedTuple):
    """Library calls and redirections that remove or write files appear as `rm` and `cp`."""

    words: list[str]
    context: Context


class Unknown(NamedTuple):
    label: str  # the names that it was made from
    changing: Place | None = None  # what makes it differ from run to run
    is_temporary: bool = False  # it is a new folder
    written_at: Context | None = None  # for the value of `--force`


class Project(Protocol):
    def script(self, execution: Execution, path: str) -> ScriptSource | None:
        """The Makefile or script that a command names."""

    def follow(self, execution: Execution, words: list[str], environment: Mapping[str, str]) -> None:
        """Reads on in the Makefile or script that a command starts, if any."""


class Execution:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.context = Context()
        self.commands: list[Command] = []
        self.problems: set[Problem] = set()
        self.paths: set[str] = set()  # the files that it has read
        self.written: dict[str, str] = {}  # what has been redirected to each file
        self.steps = 0
        self._tokens: dict[Hashable, str] = {}
        self._unknowns: dict[str, Unknown] = {}
        self._assigned: dict[Hashable, Context] = {}

    def start(self, words: list[str], environment: Mapping[str, str]) -> None:
        self.commands.append(Command(words, self.context))
        before = self.context
        if self.may_call():
            self.project.follow(self, words, environment)
        self.context = before

    def may_call(self) -> bool:
        """False in a recursion."""
        stack = self.context.stack
        return not stack or (len(stack) < _MAX_DEPTH and stack[-1] not in stack[:-1])

    def spend(self) -> None:
        self.steps += 1
        if self.steps > _MAX_STEPS:
            raise TooLongError

    @contextmanager
    def inside(self, place: Place | None, conditions: Iterable[Condition] = ()) -> Iterator[None]:
        self.spend()
        stack, added = self.context.stack, frozenset(conditions) - self.context.conditions
        self.context = self.context._replace(
            stack=(*stack, place) if place else stack, conditions=self.context.conditions | added
        )
        if place:
            self.paths.add(place.source.path)
        yield
        self.context = self.context._replace(stack=stack, conditions=self.context.conditions - added)

    def change_folder(self, path: str) -> None:
        self.context = self.context._replace(folder=posixpath.normpath(posixpath.join(self.context.folder, path)))

    def keeps_old(self, variable: Hashable, old_length: int, new_length: int) -> bool:
        """Of a variable's values in two branches the longer stands for both, so that no flag is missed."""
        before, self._assigned[variable] = self._assigned.get(variable), self.context
        return before is not None and old_length > new_length and before.excludes(self.context)

    def literal(self, text: str) -> str:
        """Gives `--force` a value that remembers where it was written: it may depend on an option of the script."""
        value = Unknown("", written_at=self.context)
        return kpt.BARE_FORCE.sub(lambda flag: f"{flag[0]}={self.token(object(), value)}", text)

    def token(self, key: Hashable, unknown: Unknown) -> str:
        """Equal keys give the same token."""
        token = self._tokens.setdefault(key, f"\ue000{len(self._tokens)}\ue001")
        self._unknowns.setdefault(token, unknown)
        return token

    def changing(self, is_temporary: bool = False, name: str = "") -> str:
        """A value that is new on each run."""
        return self.token(name or object(), Unknown(name, self.context.place, is_temporary))

    def variable(self, name: str) -> str:
        """The value of an environment variable that the script does not set."""
        if name in ("PWD", "CURDIR"):
            return self.context.folder
        if name == "GITHUB_WORKSPACE":
            return ROOT
        if scripting.CHANGING_VARIABLE.fullmatch(name):
            return self.changing(name == scripting.TEMPORARY_VARIABLE, name)
        return self.derived(name)

    def derived(self, name: str, *operands: str) -> str:
        """The result of an operation that cannot be followed."""
        label = " ".join([name, *map(self.spell, operands)])[:100]
        return self.token((name, operands), Unknown(label, self.changed_by("".join(operands))))

    def unknowns(self, text: str) -> list[Unknown]:
        return [self._unknowns[token] for token in TOKEN.findall(text) if token in self._unknowns]

    def changed_by(self, text: str) -> Place | None:
        return next((unknown.changing for unknown in self.unknowns(text) if unknown.changing), None)

    def spell(self, text: str) -> str:
        return TOKEN.sub(lambda token: " ".join(unknown.label for unknown in self.unknowns(token[0])), text)
