"""Runs the rules on each root of one language, so that all code that matters is covered once."""

from __future__ import annotations

import gc
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from reconlint.analysis.roots import Framework, Root, framework_roots, may_matter, open_candidates
from reconlint.analysis.roots.registration import is_wrapper, registered
from reconlint.ir.declarations import path_in
from reconlint.ir.source import Problem
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols
from reconlint.run import workers
from reconlint.run.collect import Analysed
from reconlint.run.dependence import Dependence
from reconlint.run.options import Options
from reconlint.run.root_cache import Folder, RootCache, folder_of

if TYPE_CHECKING:
    from reconlint.run.root_rules import RootRules

_WORD = re.compile(r"\w+")
_WORTH_COLLECTING = 200_000  # new objects


class Coverage:
    def __init__(
        self, files: Files, symbols: Symbols, new_symbols: Callable[[], Symbols], selected: set[str], options: Options
    ) -> None:
        self.files = files
        self.symbols = symbols
        self.selected = selected
        self.options = options
        self.roots: list[Root] = []  # the framework roots
        self.matched: set[str] = set()  # the vocabulary's entries that named a call
        self._dependence: Dependence | None = None  # if only some files are selected
        self._results = RootCache(options.cache, options.key, files, new_symbols)
        self._engines: dict[str, RootRules] = {}  # by folder

    def analyse(self, everything: Sequence[str], progress: Callable[[int, int], None]) -> list[Analysed]:
        """`everything` is all of the language's files."""
        files, symbols, paths = self.files, self.symbols, everything
        if not all(path in self.selected or files.is_generated(path) for path in paths):
            paths = sorted(symbols.reaching(self.selected))
            self._dependence = Dependence(symbols, self.selected, set(paths))
        paths = [path for path in paths if not files.is_generated(path)]
        roots = self.roots
        roots += framework_roots(symbols, files, paths)
        done: list[Analysed] = []
        progress(0, len(roots) + 1)
        for analysed in self._run_each(roots, None, self.options.jobs):
            done.append(analysed)
            progress(len(done), len(roots) + 1)
        reached = {key for root in done for key in (root.function.key, *root.result.reached)}
        steps = {root.function for root in done if _is_step(root, done)}
        if steps and symbols.language == "go":
            steps -= registered(symbols, [path for path in everything if not files.is_generated(path)])
        controllers = [root for root in done if root.function not in steps]
        others = self._open_roots([path for path in paths if may_matter(files, path)], reached)
        if not symbols.problems():  # a result from the cache would not meet them again
            self._results.save()
        return controllers + others

    def _open_roots(self, paths: Sequence[str], reached: set[str]) -> list[Analysed]:
        """The functions that no controller reaches, each analysed on its own."""
        found = [root for path in paths for root in open_candidates(self.symbols, self.files, path, _Keys(reached))]
        done = list(self._run_each(_callers_first(found), reached, self.options.jobs))
        return [root for root in done if root.function.key not in reached]

    def _run_each(self, roots: list[Root], reached: set[str] | None, jobs: int) -> Iterator[Analysed]:
        """With `reached`, which grows, it passes over the roots that others have reached."""
        started = time.process_time()
        for index, root in enumerate(roots):
            if reached is None or root.function.key not in reached:
                if jobs > 1 and workers.is_long(started, index, len(roots) - index) and not self._results.get(root):
                    self._work_ahead(roots[index:], reached, jobs)
                    jobs = 1
                done = self._run(root)
                if reached is not None:
                    reached.update(done.result.reached)
                yield done

    def _work_ahead(self, roots: list[Root], reached: set[str] | None, jobs: int) -> None:
        left = [root for root in roots if not self._results.get(root)]
        tasks = [list(group) for _, group in groupby(left, lambda root: root.function.source.path)]
        known = set(self.symbols.problems())
        for folders, problems, others in workers.share(partial(self._work, tasks, reached), len(tasks), jobs):
            for path in others:
                self.files.read(path)  # so that the cached scan is known to depend on it
            if known.issuperset(problems):  # or this process has to meet them for itself
                for name, folder in folders.items():
                    self._results.merge(name, folder)

    def _work(
        self, tasks: list[list[Root]], reached: set[str] | None, taken: Iterator[int]
    ) -> tuple[dict[str, Folder], Sequence[Problem], set[str]]:
        self.files.stop_announcing()
        self._results.changed.clear()
        for number in taken:
            list(self._run_each(tasks[number], reached, 1))
        return self._results.changed, self.symbols.problems(), self.files.others_read()

    def _run(self, root: Root) -> Analysed:
        result = self._results.get(root)
        if result is None or (not result.is_complete and self._is_wanted(result.consulted)):
            result = self._engine(folder_of(root)).run(root, self._is_wanted)
            self._results.put(root, result)
            if gc.get_count()[0] > _WORTH_COLLECTING or gc.get_count()[1]:
                gc.collect(1)  # a root's frames and trails are cycles, and what outlives it is not scanned again
        uses_values = bool(self._dependence and self._dependence.on_values(result.consulted))
        candidates = [
            found._replace(depends=uses_values or not self.selected.isdisjoint(found.files))
            for found in (result.candidates if self._is_wanted(result.consulted) else ())
        ]
        self.matched.update(result.matched)
        return Analysed(root, result._replace(candidates=candidates), uses_values)

    def _is_wanted(self, consulted: frozenset[str]) -> bool:
        """Whether a selected file has a part in the root."""
        if not self._dependence or not self.selected.isdisjoint(map(path_in, consulted)):
            return True
        return self._dependence.on_values(consulted)

    def _engine(self, folder: str) -> RootRules:
        from reconlint.run.root_rules import RootRules

        if folder not in self._engines:
            inputs = self._results.folder(folder).inputs
            self._engines[folder] = RootRules(self.files, self.symbols, inputs, self.options)
        return self._engines[folder]


class _Keys:
    """The functions that have these keys."""

    def __init__(self, keys: set[str]) -> None:
        self._keys = keys

    def __contains__(self, function: object) -> bool:
        return getattr(function, "key", None) in self._keys


def _is_step(step: Analysed, roots: list[Analysed]) -> bool:
    """Whether another root calls it as part of its own work. What is handed to a framework is never a step."""
    root = step.root
    if root.decorator or (root.framework is Framework.CONTROLLER_RUNTIME and root.function.name != "Reconcile"):
        return False
    # Of two that seem to call each other, as an interface can make it look, neither is the other's step.
    return any(other.reaches(step) and not step.reaches(other) and not is_wrapper(other.function) for other in roots)


def _callers_first(roots: list[Root]) -> list[Root]:
    """Starting with those that no other mentions saves analysing a helper once alone and once in its caller."""
    mentions = Counter(name for root in roots for name in set(_WORD.findall(root.function.text)) - {root.function.name})
    return sorted(roots, key=lambda root: mentions[root.function.name] > 0)
