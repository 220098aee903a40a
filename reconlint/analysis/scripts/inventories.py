"""Finds each `kpt live init`, its flags, and what else the same execution does to its folder."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import dropwhile
from typing import NamedTuple

from reconlint.analysis.scripts.entries import Scripts
from reconlint.analysis.scripts.execution import ROOT, TOKEN, Command, Context, Execution, Place
from reconlint.frameworks import kpt, scripting


class Flag(NamedTuple):
    name: str
    is_given: bool
    changed_by: Place | None  # what makes its value differ from run to run

    @property
    def is_fixed(self) -> bool:
        return self.is_given and not self.changed_by


class Init(NamedTuple):
    calls: tuple[Place, ...]  # from the entry point to the place that spells the command out
    name: Flag
    id: Flag
    is_forced: bool
    wipe: tuple[Place, ...]  # the calls that lead to the removal of its inventory file
    temporary: Place | None  # what makes its folder anew
    is_restored: bool  # an inventory file is put there first
    is_open_ended: bool  # it has arguments that cannot be read, which may be flags
    is_throwaway: bool  # the cluster is made for this run, or the package is destroyed in it

    @property
    def loses_inventory(self) -> bool:
        return bool(self.wipe or self.temporary or self.is_forced) and not (self.is_open_ended or self.is_throwaway)


def inits(scripts: Scripts) -> Iterator[Init]:
    found = [
        init
        for execution in scripts.executions()
        for index in range(len(execution.commands))
        if (init := _init(scripts, execution, index))
    ]
    # What is in doubt in a script or target on its own, its callers settle.
    called = {init.calls[start:] for init in found for start in range(1, len(init.calls))}
    return (init for init in found if init.loses_inventory or init.calls not in called)


def _kpt_arguments(execution: Execution, words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The flags and operands of `kpt live`; none for any other command."""
    before = words[: words.index(kpt.INIT[0])] if kpt.INIT[0] in words else []
    # In `docker run kpt-image kpt live init`, two words look like the program.
    readings = [
        kpt.parse(words[start + 1 :])
        for start, word in enumerate(before)
        if kpt.PROGRAM.search(execution.spell(posixpath.basename(word)))
    ]
    exact = [(flags, operands) for flags, operands in readings if operands[:2] == kpt.INIT]
    return (exact or readings[-1:] or [({}, [])])[0]


def _init(scripts: Scripts, execution: Execution, index: int) -> Init | None:
    words, context = execution.commands[index]
    flags, written = _kpt_arguments(execution, words)
    operands = list(dropwhile(TOKEN.fullmatch, written))
    if operands[:2] != kpt.INIT or any(flag in flags for flag in kpt.HELP):
        return None
    folder, *more = operands[2:] or ["."]
    file = flags.get(kpt.FILE, kpt.DEFAULT_FILE)
    files = context.paths(posixpath.join(folder, file))
    name, identifier = (
        Flag(flag, bool(flags.get(flag)), execution.changed_by(flags.get(flag, ""))) for flag in (kpt.NAME, kpt.ID)
    )
    # Behind an option of the script's own, overwriting is what its user asked for.
    force = flags.get(kpt.FORCE, "false")
    forcings = [unknown.written_at for unknown in execution.unknowns(force)]
    is_forced = force.lower() != "false" and all(at and context.implies(at) for at in forcings)
    earlier = [other for other in execution.commands[:index] if not context.excludes(other.context)]
    implied = [other for other in execution.commands if context.implies(other.context)]
    # Tidying up afterwards loses the inventory as well, but a roll-back after a failure is no wipe.
    wipes = (other.context.stack for other in (*earlier, *implied) if _wipes(other, files))
    unknowns = (unknown for path in sorted(files) for unknown in execution.unknowns(path))
    return Init(
        calls=_up_to_spelling(context),
        name=name,
        id=identifier,
        is_forced=is_forced,
        wipe=next(wipes, ()),
        temporary=next((unknown.changing for unknown in unknowns if unknown.is_temporary), None),
        is_restored=not is_forced and any(_restores(scripts, other, file) for other in earlier),
        is_open_ended=bool(more) or operands != written or any(map(TOKEN.search, flags)),
        is_throwaway=any(_disposes(execution, other, context.paths(folder)) for other in implied),
    )


def _wipes(command: Command, files: set[str]) -> bool:
    words, context = command
    for pattern in (path for word in scripting.removed(words) for path in context.paths(word)):
        parts = pattern.split("/")
        if any(len(parts) <= file.count("/") + 1 and all(map(fnmatchcase, file.split("/"), parts)) for file in files):
            return not ("*" in pattern and _may_spare(context.stack[-1]))
    return False


def _may_spare(removal: Place) -> bool:
    """Whether it removes a loop's current entry, a few lines after the inventory file is named."""
    line = removal.source.region(removal.anchor).line
    is_named = any(kpt.DEFAULT_FILE in text for text in removal.source.lines()[max(line - 6, 0) : line])
    return is_named and not re.search(r"\brm [^;]*\*", removal.source.quote(removal.anchor))


def _disposes(execution: Execution, command: Command, folders: set[str]) -> bool:
    words, context = command
    if kpt.INIT[0] in words and (operands := kpt.parse(words[words.index(kpt.INIT[0]) :])[1])[:2] == kpt.DESTROY:
        return not folders.isdisjoint(context.paths("".join(operands[2:3])))
    return bool(scripting.THROWAWAY_CLUSTER.search(execution.spell(" ".join(words))))


def _restores(scripts: Scripts, command: Command, file: str) -> bool:
    """Whether it copies an inventory file, or a folder of the project that holds one."""
    words, context = command
    if words[0] not in scripting.COPIERS:
        return False
    operands = [word for word in words[1:] if not word.startswith("-")]
    sources = (path for word in operands[:-1] for path in context.paths(f"{word.removesuffix('*')}/{file}"))
    saved = (
        path.removeprefix(f"{ROOT}/") for path in sources if path.startswith(f"{ROOT}/") and not TOKEN.search(path)
    )
    return any(word.endswith(file) for word in operands) or any(map(scripts.files.read, saved))


def _up_to_spelling(context: Context) -> tuple[Place, ...]:
    """Ends where the command is spelled out, and so leaves out the helpers that run any command at all."""
    stack, spelling = context.stack, context.spelling
    if stack[-1].source.language == "shell":
        quotes = [place.source.quote(place.anchor).encode() for place in stack]
        depths = [depth for depth, quote in enumerate(quotes, 1) if kpt.spells_init(quote)]
        return stack[: max(depths, default=len(stack))]
    parting = (depth for depth, (one, other) in enumerate(zip(stack, spelling, strict=False), 1) if one != other)
    return stack[: next(parting, len(spelling) or len(stack))]
