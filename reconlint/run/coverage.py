"""Runs the rules on each root of one language, so that all code that matters is covered once."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from reconlint.analysis.binding.binder import OutOfSteps
from reconlint.analysis.controller import Controller
from reconlint.analysis.program import Program
from reconlint.analysis.queries.dependants import reconciles_another
from reconlint.analysis.roots import Root, framework_roots, may_matter, open_candidates, serves_tests
from reconlint.frameworks import scripting
from reconlint.ir.declarations import Function
from reconlint.ir.source import Problem
from reconlint.rule import Rule
from reconlint.run.collect import Candidate, candidate

_WORD = re.compile(r"\w+")


class Analysed(NamedTuple):
    root: Root
    reached: set[Function]
    candidates: list[Candidate]
    problems: list[Problem]


class Coverage(NamedTuple):
    program: Program
    chosen: set[str]  # the selected files
    rules: Sequence[Rule]
    strict: bool

    def analyse(self, paths: Sequence[str], progress: Callable[[int, int], None]) -> list[Analysed]:
        """`paths` are all of the language's files."""
        files, symbols = self.program.files, self.program.symbols
        if not all(path in self.chosen or files.is_generated(path) for path in paths):
            # A wipe in a selected file makes a fault of a kpt command in its callees.
            wipes = any(scripting.may_wipe(files.read(path)) for path in paths if path in self.chosen)
            paths = sorted({*symbols.reaching(self.chosen), *filter(self.program.runs_kpt, paths if wipes else ())})
        paths = [path for path in paths if may_matter(files, path) and not files.is_generated(path)]
        roots = self.program.roots = list(framework_roots(symbols, files, paths))
        done: list[Analysed] = []
        for root in roots:
            progress(len(done), len(roots) + 1)
            done.append(self._run(root))
        progress(len(roots), len(roots) + 1)
        reached = {function for one in done for function in one.reached}
        # A `Reconcile` that another one calls is only a step of it. A decorated handler is registered in any case.
        done = [one for one in done if one.root.decorator or not _is_step(one, done)]
        return done + self._open_roots(paths, reached | {root.function for root in roots})

    def _open_roots(self, paths: Sequence[str], reached: set[Function]) -> list[Analysed]:
        symbols, files = self.program.symbols, self.program.files
        done = []
        for root in _callers_first([it for path in paths for it in open_candidates(symbols, files, path, reached)]):
            if root.function not in reached:
                done.append(self._run(root))
                reached |= done[-1].reached
        return [one for one in done if one.root.function not in reached]

    def _run(self, root: Root) -> Analysed:
        done = Analysed(root, set(), [], [])
        with _giving_up(done, "following its helpers"):
            controller = Controller(self.program, root, self.strict)
            steps = (it for it in controller.frames if not reconciles_another(controller, it))
            done.reached.update({frame.function for frame in steps} - {root.function})
            is_doubtful = serves_tests(self.program.symbols, root)
            for rule in self.rules if self._runs_chosen_code(controller) else ():
                controller.binder.steps = 0
                with _giving_up(done, rule.name):
                    reports = (it._replace(strict=True) if is_doubtful else it for it in rule.check(controller))
                    reports = (it for it in reports if self.strict or not it.strict)
                    done.candidates.extend(candidate(rule, report, controller, self.chosen) for report in reports)
        return done

    def _runs_chosen_code(self, controller: Controller) -> bool:
        path = controller.root.function.source.path
        if path in self.chosen or self.program.runs_kpt(path):  # a kpt command's callers are read too
            return True
        sites = (site for frame in controller.frames for site in frame.sites.values())
        callees = (callee.function for site in sites for callee, _ in site.callees)
        return any(it and it.source.path in self.chosen for it in callees)


@contextmanager
def _giving_up(done: Analysed, work: str) -> Iterator[None]:
    """What goes wrong in one rule on one root is reported there, and costs no other finding."""
    try:
        yield
    except OutOfSteps as error:
        cause = str(error)
    except RecursionError:
        cause = "nests too deeply"
    except Exception as error:
        if os.environ.get("RECONLINT_DEBUG"):
            raise
        cause = f"met a bug in reconlint ({type(error).__name__}; RECONLINT_DEBUG=1 shows where)"
    else:
        return
    function = done.root.function
    if not done.problems:  # the first says enough about one root
        done.problems.append(Problem(function.source.region(function.anchor), f"in `{function.name}`, {work} {cause}"))


def _is_step(one: Analysed, roots: list[Analysed]) -> bool:
    """Of two that seem to call each other, as an interface can make it look, neither is the other's step."""
    return any(one.root.function in it.reached and it.root.function not in one.reached for it in roots)


def _callers_first(roots: list[Root]) -> list[Root]:
    """Starting with those that no other mentions saves analysing a helper once alone and once in its caller."""
    functions = [it.function for it in roots]
    mentions = Counter(name for it in functions for name in set(_WORD.findall(it.text)) - {it.name})
    return sorted(roots, key=lambda it: mentions[it.function.name] > 0)
