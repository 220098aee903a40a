"""Finds where a program runs `kpt live init`, with which flags, and what else it does to that folder."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Site
from reconlint.analysis.program import Program
from reconlint.analysis.queries.identity.commands import Command, Position
from reconlint.analysis.queries.identity.scripts import Script
from reconlint.analysis.queries.identity.texts import is_known, is_unknown
from reconlint.frameworks import kpt
from reconlint.ir.declarations import Function

_MAX_CALLERS = 30


class Setting(NamedTuple):
    flag: str
    given: bool
    changing: Site | None  # the call that makes its value differ from run to run

    @property
    def fixed(self) -> bool:
        return self.given and not self.changing


class Init(NamedTuple):
    calls: tuple[Site, ...]  # from the entry point to the call that spells the command out
    name: Setting
    id: Setting
    forced: bool
    wipe: tuple[Site, ...]  # the calls that lead to the removal of its inventory file
    temporary: Site | None  # the call that makes its folder anew
    restored: bool  # the program puts an inventory file there itself
    open_ended: bool  # it has arguments that cannot be read, which may be flags


def inits(controller: Controller) -> Iterator[Init]:
    """Those in the controller's code, as each program that calls that code runs them."""
    program = controller.binder.program
    if not any(program.runs_kpt(frame.function.source.path) for frame in controller.frames):
        return
    entered: set[Function] = set()
    for entry in _entries(program, controller.root.function) if controller.is_open else [controller.root.function]:
        if entry not in entered:
            functions, found = _read(program, entry)
            entered |= functions
            yield from found


@lru_cache(maxsize=256)
def _read(program: Program, entry: Function) -> tuple[set[Function], list[Init]]:
    """The functions that an entry point runs, and its commands. Many roots share their callers."""
    script = Script(Binder(program), entry)
    commands = list(script.commands())
    return script.entered, list(filter(None, (_init(script, commands, at) for at in range(len(commands)))))


def _entries(program: Program, function: Function) -> list[Function]:
    """The function and its callers, the outermost first: a wipe often lies in one of those."""
    found = [function]
    for one in found:
        found += [it for it in program.symbols.users(one) if it not in found][: _MAX_CALLERS - len(found)]
    return found[::-1]


def _init(script: Script, commands: list[Command], at: int) -> Init | None:
    words, position, spelled = commands[at]
    if kpt.INIT[0] not in words:
        return None
    before = words[: words.index(kpt.INIT[0])]
    starts = [at for at, word in enumerate(before) if kpt.PROGRAM.search(script.texts.spell(posixpath.basename(word)))]
    if not starts:
        return None
    flags, operands = _parse(words[starts[0] + 1 :])
    unread = [it for it in operands[: operands.index(kpt.INIT[0])] if is_unknown(it)] if kpt.INIT[0] in operands else []
    operands = operands[len(unread) :]
    if operands[:2] != kpt.INIT or any(it in flags for it in kpt.HELP):
        return None
    folder, *more = operands[2:] or ["."]
    files = position.paths(posixpath.join(folder, flags.get(kpt.FILE, kpt.DEFAULT_FILE)))
    name, identifier = (
        Setting(it, bool(flags.get(it)), script.texts.changing(flags.get(it, ""))) for it in (kpt.NAME, kpt.ID)
    )
    # Behind an option of the script's own, overwriting is what its user asked for.
    forcing = spelled.get(kpt.FORCE, position)
    forced = flags.get(kpt.FORCE, "false").lower() != "false" and forcing.conditions <= position.conditions
    wipes = (it.position.stack for order, it in enumerate(commands) if _wipes(it, files, position, order < at))
    folders = (it.temporary for file in sorted(files) for it in script.texts.unknowns(file))
    restored = any(
        it.words[0] in ("cp", "mv") and any(word.endswith(kpt.DEFAULT_FILE) for word in it.words)
        for it in commands[:at]
    )
    open_ended = bool(unread) or any(map(is_unknown, more)) or not all(map(is_known, flags))
    calls = _up_to(position.stack, spelled.get(kpt.INIT[1], position).stack)
    return Init(
        calls, name, identifier, forced, next(wipes, ()), next(filter(None, folders), None), restored, open_ended
    )


def _parse(words: list[str]) -> tuple[dict[str, str], list[str]]:
    flags, operands = {}, []
    rest = iter(words)
    for word in rest:
        flag, equals, value = word.partition("=")
        if word.startswith("-"):
            flags[flag] = value if equals else "true" if kpt.SWITCHES.fullmatch(flag) else next(rest, "")
        elif word:
            operands.append(word)
    return flags, operands


def _wipes(command: Command, files: set[str], init: Position, is_earlier: bool) -> bool:
    words, position, _ = command
    if "rm" not in words[:2]:
        return False
    removed = {path for word in words[words.index("rm") + 1 :] if word for path in position.paths(word)}
    is_named = any(kpt.DEFAULT_FILE in it.frame.function.text for it in position.stack)
    if is_named and any("*" in path for path in removed):
        # A loop over the folder's entries may well spare the inventory.
        removed = removed if position.conditions <= init.conditions else set()
    if not any(fnmatchcase(file, path + below) for file in files for path in removed for below in ("", "/*")):
        return False
    # Tidying up afterwards loses the inventory as well, but a roll-back after a failure is no wipe.
    return not position.excludes(init) and (is_earlier or position.conditions <= init.conditions)


def _up_to(stack: tuple[Site, ...], spelling: tuple[Site, ...]) -> tuple[Site, ...]:
    """Ends in the function that spells the command, and so leaves out the helpers that run any command at all."""
    shared = next((at for at, (one, other) in enumerate(zip(stack, spelling, strict=False)) if one is not other), None)
    return stack[: len(spelling) if shared is None else shared + 1]
