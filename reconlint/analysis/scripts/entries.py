"""Finds where executions that lead to `kpt live init` start, and reads each.

The readers are imported late: a project that never runs kpt pays for none of their parsers.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Final

from reconlint.analysis.scripts.execution import ROOT, TOKEN, Execution, TooLongError
from reconlint.analysis.scripts.source import ScriptSource
from reconlint.frameworks import kpt, scripting
from reconlint.ir.declarations import Function
from reconlint.ir.source import Problem, Region
from reconlint.project.files import Files
from reconlint.project.graph import reachable
from reconlint.project.scripts import script_kind
from reconlint.project.symbols import Symbols

_MAX_CALLERS: Final = 30


class Scripts:
    """A project's Makefiles, shell scripts, workflows and programs."""

    def __init__(self, files: Files, selected: Collection[str], symbols: Callable[[str], Symbols]) -> None:
        """`symbols` gives those of the language with this suffix."""
        self.files = files
        self._problems: set[Problem] = set()
        self.paths: set[str] = set()  # the files that have been read for their commands
        self._selected = set(selected)
        self._symbols = symbols
        self._scripts = [path for path in files.paths if script_kind(path)]
        self._sources: dict[str, ScriptSource] = {}
        self._executions: list[Execution] = []

    def executions(self) -> list[Execution]:
        """Those that pass through a selected file."""
        self._executions = []
        for suffix in (".go", ".py"):
            self._read_programs(suffix)
        if any(map(script_kind, self._selected)):
            paths = self._entry_scripts()
            names = [posixpath.basename(path) for path in paths if script_kind(path) == "shell"]
            makefiles = {path for path in paths if script_kind(path) == "make" and self._spells_init(path)}
            for path in paths:
                sub_make = ("-C", "-f", "cd") if makefiles - {path} else ()
                self._read_script(self.source(path), [kpt.INIT[0], *names, *sub_make])
        return [execution for execution in self._executions if not self._selected.isdisjoint(execution.paths)]

    def problems(self) -> list[Problem]:
        """What could not be read in the selected files. A broken link holds no command."""
        refused = [self.files.unreadable[path] for path in self._scripts if path in self.files.unreadable]
        found = [problem for problem in refused if os.path.isfile(self.files.root / problem.region.path)]
        return [problem for problem in (*found, *self._problems) if problem.region.path in self._selected]

    def source(self, path: str) -> ScriptSource:
        if path not in self._sources:
            self._sources[path] = ScriptSource(path, self.files.read(path))
        self.files.before_parse(path)
        return self._sources[path]

    def script(self, execution: Execution, path: str) -> ScriptSource | None:
        # The folder that a script is started in is a guess, and a path may begin with an unknown one.
        tail = TOKEN.split(path)[-1].lstrip("/")
        beside = posixpath.dirname(execution.context.place.source.path) if execution.context.place else ""
        meanings = [*sorted(execution.context.paths(path)), f"{ROOT}/{beside}/{tail}", f"{ROOT}/{tail}"]
        for meaning in meanings[:1] if path.startswith(ROOT) and not TOKEN.search(path) else meanings:
            if (found := posixpath.normpath(meaning).removeprefix(f"{ROOT}/")) in self._scripts:
                execution.paths.add(found)
                return self.source(found)
        return None

    def follow(self, execution: Execution, words: list[str], environment: Mapping[str, str]) -> None:
        from reconlint.analysis.scripts.make import Make
        from reconlint.analysis.scripts.shell import Shell, Snippet

        if posixpath.basename(words[0]) in scripting.MAKES:
            folder, names, goals, overrides = scripting.make_arguments(words[1:])
            execution.change_folder(folder)
            sources = (self.script(execution, posixpath.join(execution.context.folder, name)) for name in names)
            if makefile := next(filter(None, sources), None):
                make = Make(execution, environment, overrides)
                make.read(makefile)
                make.make(goals)
        elif script_kind(words[0]) == "shell" and (source := self.script(execution, words[0])):
            Shell(execution, environment, words[1:]).run(source.text, Snippet(source))

    def _entry_scripts(self) -> list[str]:
        """Those that spell the command, and those that name one of them: a wipe often lies in a caller."""
        return reachable(filter(self._spells_init, self._scripts), self._scripts_naming)

    def _spells_init(self, path: str) -> bool:
        return kpt.spells_init(self.files.read(path))

    def _scripts_naming(self, callee: str) -> list[str]:
        name = posixpath.basename(callee)
        mention = b"make " if name in scripting.MAKEFILES else name.encode(errors="replace")
        return [path for path in self._scripts if mention in self.files.read(path).replace(b"$(MAKE)", b"make")]

    def _read_script(self, source: ScriptSource, leads: list[str]) -> None:
        """Of a Makefile, only the targets that lead to one of the words in `leads` are made."""
        from reconlint.analysis.scripts import workflows
        from reconlint.analysis.scripts.make import Make
        from reconlint.analysis.scripts.shell import Shell, Snippet

        region, kind = source.region(0), script_kind(source.path)
        if kind == "workflow":
            for job in workflows.jobs(source, self._problems if b"kpt" in self.files.read(source.path) else set()):
                with self._execution(region) as execution:
                    job.run(execution)
        elif kind == "shell":
            with self._execution(region) as execution:
                shell = Shell(execution, {})
                shell.run(source.text, Snippet(source))
                shell.run_uncalled()
        else:
            with self._execution(region) as execution:
                execution.change_folder("" if source.path.endswith(".mk") else posixpath.dirname(source.path))
                make = Make(execution, {}, {})
                make.read(source)
                make.make_each(leads)

    def _read_programs(self, suffix: str) -> None:
        files = self.files
        if not any(path.endswith(suffix) for path in self._selected):
            return
        sources = (path for path in files.paths if path.endswith(suffix))
        paths = [
            path for path in sources if kpt.spells_init(files.read(path), kpt.ADVICE) and not files.is_generated(path)
        ]
        if not paths:
            return
        from reconlint.analysis.scripts.programs import ProgramReader

        symbols = self._symbols(suffix)
        entered: set[Function] = set()
        for function in (function for path in paths for function in symbols.code(path)):
            callers = [function]
            for callee in callers if kpt.INIT[1] in function.text.lower() or function.name == "<module>" else ():
                users = [user for user in symbols.users(callee) if user not in callers]
                callers += users[: _MAX_CALLERS - len(callers)]
            for entry in reversed(callers):  # the outermost first: a wipe often lies in a caller
                if entry not in entered:
                    with self._execution(entry.source.region(entry.anchor)) as execution:
                        program = ProgramReader(execution, symbols, callers)
                        program.run(entry)
                        entered |= program.entered

    @contextmanager
    def _execution(self, start: Region) -> Iterator[Execution]:
        execution = Execution(self)
        self._executions.append(execution)
        try:
            yield execution
        except (TooLongError, RecursionError):
            execution.problems.add(Problem(start, "following the commands that it starts takes too many steps"))
        except Exception as error:  # it must cost no other finding
            if os.environ.get("RECONLINT_DEBUG"):
                raise
            cause = f"met a bug in reconlint ({type(error).__name__}; RECONLINT_DEBUG=1 shows where)"
            execution.problems.add(Problem(start, f"following the commands that it starts {cause}"))
        mentions = (problem for problem in execution.problems if b"kpt" in self.files.read(problem.region.path).lower())
        self._problems.update(mentions)
        self.paths |= execution.paths | {start.path}
