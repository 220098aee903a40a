"""Runs the rules on one root. Only a run that has a root to analyse imports this, and with it the engine."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Final

from reconlint.analysis import lifecycle, tiers
from reconlint.analysis.binding.binder import OutOfSteps
from reconlint.analysis.binding.vocabulary import Vocabulary
from reconlint.analysis.controller import Controller
from reconlint.analysis.program import Program
from reconlint.analysis.roots import Framework, Root, serves_tests
from reconlint.ir.declarations import Function
from reconlint.ir.lifecycle import Gap, Lifecycle, joined
from reconlint.ir.source import Problem
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols
from reconlint.rule import all_rules
from reconlint.run.collect import candidate
from reconlint.run.inputs import Inputs, WatchedFiles, WatchedSymbols
from reconlint.run.options import Options
from reconlint.run.records import INTERNAL_ERROR, RootResult

_NEVER_RUNS: Final = ("finalizer-never-removed", "finalizer-unreachable", "optional-delete-cleanup")
# By the stage of a gap, the rules whose findings say why a lifecycle stops there.
_EXPLAINERS: Final = {
    "add": ("finalizer-not-persisted",),
    "delete": (*_NEVER_RUNS, "finalizer-after-partial-create"),
    "release": (*_NEVER_RUNS, "finalizer-not-persisted"),
}


class RootRules:
    def __init__(self, files: Files, symbols: Symbols, inputs: Inputs, options: Options) -> None:
        """All that the engine asks is noted in `inputs`."""
        self.program = Program(
            WatchedFiles(files, inputs), WatchedSymbols(symbols, inputs), Vocabulary(options.vocabulary)
        )
        self.rules = options.rules
        self.strict = options.strict
        self.describes = options.describes

    def run(self, root: Root, is_wanted: Callable[[frozenset[str]], bool]) -> RootResult:
        """`is_wanted` is given the functions that the root consults."""
        done = RootResult(frozenset(), frozenset(), [], [], [])
        reached: set[Function] = set()
        described: list[Lifecycle] = []
        self.program.vocabulary.matched.clear()
        with _giving_up(root, done.problems, "following its helpers"):
            controller = Controller(self.program, root, self.strict)
            steps = (frame for frame in controller.frames if not controller.reconciles_another(frame))
            reached.update({frame.function for frame in steps} - {root.function})
            consulted = frozenset(function.key for function in {root.function, *reached, *_callees(controller)})
            done = done._replace(
                consulted=consulted, is_complete=is_wanted(consulted), resource=controller.driver.resource
            )
            for instantiation in controller.instantiations() if done.is_complete else ():
                self._run_rules(instantiation, done)
                described += [self._lifecycle(instantiation, done)] if root.framework is not Framework.NONE else []
        texts = sorted(function.text for function in reached) if done.problems else []
        return done._replace(
            reached=frozenset(function.key for function in reached),
            reached_texts=texts,
            lifecycle=joined(described) if described else _cut_short(root, done.problems),
            matched=frozenset(self.program.vocabulary.matched),
        )

    def _run_rules(self, controller: Controller, done: RootResult) -> None:
        doubts = tiers.when(test_support=serves_tests(self.program.symbols, self.program.files, controller.root))
        for rule in self.rules:
            controller.binder.steps = 0
            with _giving_up(controller.root, done.problems, rule.name):
                for report in rule.check(controller):
                    if self.strict or not (report.doubts or doubts):
                        doubted = report._replace(doubts=[*report.doubts, *doubts])
                        done.candidates.append(candidate(rule, doubted, controller))

    def _lifecycle(self, controller: Controller, done: RootResult) -> Lifecycle:
        """What goes wrong here is a gap and no `not-analysed`, since it costs no finding."""
        root = controller.root
        problems: list[Problem] = []
        with _giving_up(root, problems, "following its life"):
            controller.binder.steps = 0
            if self.describes:
                described = lifecycle.describe(controller)
            else:
                described = Lifecycle([lifecycle.entry(root)], lifecycle.gaps(controller))
            reports = cache(partial(self._reports, controller, done))
            explained = (
                gap._replace(explained_by=next(filter(reports, _EXPLAINERS[gap.stage]), "")) for gap in described.gaps
            )
            return described._replace(gaps=list(explained))
        return _cut_short(root, problems)

    def _reports(self, controller: Controller, done: RootResult, name: str) -> bool:
        """Whether a rule has a finding of the default tier, selected or not."""
        rule = next(rule for rule in all_rules() if rule.name == name)
        if rule in self.rules:
            return any((found.finding.rule, found.finding.tier) == (name, "default") for found in done.candidates)
        controller.binder.steps = 0
        if rule.strict_only or serves_tests(self.program.symbols, self.program.files, controller.root):
            return False
        return any(not report.doubts for report in rule.check(controller))


def _cut_short(root: Root, problems: list[Problem]) -> Lifecycle:
    entry = lifecycle.entry(root)
    return Lifecycle([entry], [Gap("analysis", problem.cause, entry) for problem in problems])


def _callees(controller: Controller) -> Iterator[Function]:
    """Also those that it had no reason to enter."""
    sites = (site for frame in controller.frames for site in frame.sites.values())
    return (callee.function for site in sites for callee, _ in site.callees if callee.function)


@contextmanager
def _giving_up(root: Root, problems: list[Problem], work: str) -> Iterator[None]:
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
        cause = f"{INTERNAL_ERROR} ({type(error).__name__}; RECONLINT_DEBUG=1 shows where)"
    else:
        return
    function = root.function
    if not problems:  # the first says enough about one root
        problems.append(Problem(function.source.region(function.anchor), f"in `{function.name}`, {work} {cause}"))
