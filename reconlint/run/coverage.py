"""Runs the rules on each root of one language, so that all code that matters is covered once."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from reconlint.analysis.binding.binder import OutOfSteps
from reconlint.analysis.program import Program
from reconlint.analysis.queries.dependants import reconciles_another
from reconlint.analysis.roots import Framework, Root, framework_roots, may_matter, open_candidates, serves_tests
from reconlint.analysis.roots.registration import is_wrapper, registered
from reconlint.analysis.tiers import Doubt
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.declarations import Function
from reconlint.ir.source import Problem
from reconlint.rule import Rule
from reconlint.run.collect import Analysed, candidate
from reconlint.run.dependence import Dependence

_WORD = re.compile(r"\w+")


class Coverage:
    def __init__(self, program: Program, chosen: set[str], rules: Sequence[Rule], strict: bool) -> None:
        self.program = program
        self.chosen = chosen  # the selected files
        self.rules = rules
        self.strict = strict
        self._dependence: Dependence | None = None  # if only some files are selected

    def analyse(self, everything: Sequence[str], progress: Callable[[int, int], None]) -> list[Analysed]:
        """`everything` is all of the language's files."""
        files, symbols, paths = self.program.files, self.program.symbols, everything
        if not all(path in self.chosen or files.is_generated(path) for path in paths):
            paths = sorted(symbols.reaching(self.chosen))
            self._dependence = Dependence(symbols, self.chosen, set(paths))
        paths = [path for path in paths if not files.is_generated(path)]
        roots = self.program.roots = framework_roots(symbols, files, paths)
        done: list[Analysed] = []
        for root in roots:
            progress(len(done), len(roots) + 1)
            done.append(self._run(root))
        progress(len(roots), len(roots) + 1)
        reached = {function for one in done for function in one.reached} | {root.function for root in roots}
        steps = {one.root.function for one in done if _is_step(one, done)}
        if steps and symbols.language == "go":
            steps -= registered(symbols, [path for path in everything if not files.is_generated(path)])
        controllers = [one for one in done if one.root.function not in steps]
        return controllers + self._open_roots([path for path in paths if may_matter(files, path)], reached)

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
            is_doubtful = serves_tests(self.program.symbols, self.program.files, root)
            consulted = {root.function, *done.reached, *_callees(controller)} if self._dependence else set()
            uses_values = bool(self._dependence and self._dependence.on_values(consulted))
            done = done._replace(uses_selected_values=uses_values)
            for rule in self.rules if uses_values or self._runs_chosen_code(consulted) else ():
                controller.binder.steps = 0
                with _giving_up(done, rule.name):
                    reports = (
                        it._replace(doubts=[*it.doubts, Doubt.TEST_SUPPORT]) if is_doubtful else it
                        for it in rule.check(controller)
                    )
                    reports = (it for it in reports if self.strict or not (it.strict or it.doubts))
                    found = (candidate(rule, report, controller, self.chosen) for report in reports)
                    done.candidates.extend(one._replace(depends=one.depends or uses_values) for one in found)
        return done

    def _runs_chosen_code(self, consulted: set[Function]) -> bool:
        return not self._dependence or any(function.source.path in self.chosen for function in consulted)


def _callees(controller: Controller) -> Iterator[Function]:
    """Also those that it had no reason to enter."""
    sites = (site for frame in controller.frames for site in frame.sites.values())
    return (callee.function for site in sites for callee, _ in site.callees if callee.function)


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
    """Whether another root calls it as part of its own work. That makes no step of what a framework is handed."""
    function = one.root.function
    if one.root.decorator or (one.root.framework is Framework.CONTROLLER_RUNTIME and function.name != "Reconcile"):
        return False
    # Of two that seem to call each other, as an interface can make it look, neither is the other's step.
    callers = (other.root.function for other in roots if function in other.reached)
    return any(caller not in one.reached and not is_wrapper(caller) for caller in callers)


def _callers_first(roots: list[Root]) -> list[Root]:
    """Starting with those that no other mentions saves analysing a helper once alone and once in its caller."""
    functions = [it.function for it in roots]
    mentions = Counter(name for it in functions for name in set(_WORD.findall(it.text)) - {it.name})
    return sorted(roots, key=lambda it: mentions[it.function.name] > 0)
