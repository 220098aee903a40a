"""Runs the rules on one root. Only a run that has a root to analyse imports this, and with it the engine."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import cast

from reconlint.analysis.binding.binder import OutOfSteps
from reconlint.analysis.binding.vocabulary import Vocabulary
from reconlint.analysis.program import Program
from reconlint.analysis.queries.dependants import reconciles_another
from reconlint.analysis.roots import Root, serves_tests
from reconlint.analysis.tiers import Doubt
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.declarations import Function
from reconlint.ir.source import Problem
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols
from reconlint.run.collect import candidate
from reconlint.run.inputs import Inputs, WatchedFiles, WatchedRoots, WatchedSymbols
from reconlint.run.options import Options
from reconlint.run.records import OWN_FAULT, RootResult


class RootRules:
    def __init__(self, files: Files, symbols: Symbols, roots: list[Root], inputs: Inputs, options: Options) -> None:
        """All that the engine asks is noted in `inputs`."""
        self.program = Program(
            WatchedFiles(files, inputs), WatchedSymbols(symbols, inputs), Vocabulary(options.vocabulary)
        )
        self.program.roots = cast("list[Root]", WatchedRoots(roots, inputs))
        self.rules = options.rules
        self.strict = options.strict

    def run(self, root: Root, is_wanted: Callable[[frozenset[str]], bool]) -> RootResult:
        """`is_wanted` is given the functions that the root consults."""
        done = RootResult(frozenset(), frozenset(), [], [], [])
        reached: set[Function] = set()
        with _giving_up(root, done, "following its helpers"):
            controller = Controller(self.program, root, self.strict)
            steps = (it for it in controller.frames if not reconciles_another(controller, it))
            reached.update({frame.function for frame in steps} - {root.function})
            is_doubtful = serves_tests(self.program.symbols, self.program.files, root)
            consulted = frozenset(function.key for function in {root.function, *reached, *_callees(controller)})
            done = done._replace(consulted=consulted, is_complete=is_wanted(consulted))
            for rule in self.rules if done.is_complete else ():
                controller.binder.steps = 0
                with _giving_up(root, done, rule.name):
                    reports = (
                        it._replace(doubts=[*it.doubts, Doubt.TEST_SUPPORT]) if is_doubtful else it
                        for it in rule.check(controller)
                    )
                    reports = (it for it in reports if self.strict or not (it.strict or it.doubts))
                    done.candidates.extend(candidate(rule, report, controller) for report in reports)
        texts = sorted(function.text for function in reached) if done.problems else []
        return done._replace(reached=frozenset(function.key for function in reached), reached_texts=texts)


def _callees(controller: Controller) -> Iterator[Function]:
    """Also those that it had no reason to enter."""
    sites = (site for frame in controller.frames for site in frame.sites.values())
    return (callee.function for site in sites for callee, _ in site.callees if callee.function)


@contextmanager
def _giving_up(root: Root, done: RootResult, work: str) -> Iterator[None]:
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
        cause = f"{OWN_FAULT} ({type(error).__name__}; RECONLINT_DEBUG=1 shows where)"
    else:
        return
    function = root.function
    if not done.problems:  # the first says enough about one root
        done.problems.append(Problem(function.source.region(function.anchor), f"in `{function.name}`, {work} {cause}"))
