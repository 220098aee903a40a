"""Runs the `run:` steps of a GitHub workflow's job, or of a composite action."""

from __future__ import annotations

import re
from typing import Final

import yaml

from reconlint.analysis.scripts.execution import Condition, Execution, Place
from reconlint.analysis.scripts.shell import Shell, Snippet
from reconlint.analysis.scripts.source import ScriptSource
from reconlint.frameworks import scripting
from reconlint.ir.source import Problem

_EXPRESSION: Final = re.compile(r"\$\{\{\s*(.*?)\s*\}\}")


def jobs(source: ScriptSource, problems: set[Problem]) -> list[Job]:
    try:
        workflow = yaml.compose(source.text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        row = error.problem_mark.line if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark else 0
        problems.add(Problem(source.region(source.anchor(row, row)), "this is not valid YAML"))
        return []
    named = _entries(_get(workflow, "jobs")) or {"runs": _get(workflow, "runs")}
    return [Job(source, name, [workflow, job]) for name, job in named.items()]


class Job:
    """Its steps share a file system, but each has a shell of its own."""

    def __init__(self, source: ScriptSource, name: str, scopes: list[yaml.Node | None]) -> None:
        self._source = source
        self._name = name
        self._scopes = scopes  # the workflow and the job
        self._environment: dict[str, str] = {}
        self._outputs: dict[str, str] = {}

    def run(self, execution: Execution) -> None:
        for scope in self._scopes:
            self._define(execution, scope)
        steps = _get(self._scopes[-1], "steps")
        for step in steps.value if isinstance(steps, yaml.SequenceNode) else ():
            test = _EXPRESSION.sub(r"\1", _text(_get(step, "if")))
            equality = re.fullmatch(r"(\S+) == (\S+)", test)
            condition = Condition(equality[1], equality[2]) if equality else Condition(test, True)
            shared = dict(self._environment)
            with execution.inside(None, [] if test in ("", "always()", "success()") else [condition]):
                self._step(execution, step)
            self._environment = {**shared, **_take(execution, "GITHUB_ENV")}
            for name, value in _take(execution, "GITHUB_OUTPUT").items():
                self._outputs[f"steps.{_text(_get(step, 'id'))}.outputs.{name}"] = value

    def _step(self, execution: Execution, step: yaml.Node) -> None:
        script = _get(step, "run")
        if not isinstance(script, yaml.ScalarNode):
            execution.start(["uses", _text(_get(step, "uses"))], {})
            return
        if self._setting(step, "shell").partition(" ")[0] not in ("", *scripting.SHELLS):
            return
        self._define(execution, step)
        before, place = execution.context, self._place(script)
        with execution.inside(place):
            code = self._filled(execution, script.value)
            execution.change_folder(self._filled(execution, self._setting(step, "working-directory")))
        is_literal = script.style == "|"  # only then are its lines those of the file
        snippet = Snippet(self._source, script.start_mark.line + 1, self._name) if is_literal else Snippet()
        with execution.inside(None if is_literal else place):
            Shell(execution, self._environment).run(code, snippet)
        execution.context = before

    def _setting(self, step: yaml.Node, name: str) -> str:
        defaults = [_get(_get(scope, "defaults"), "run") for scope in reversed(self._scopes)]
        return next(filter(None, (_text(_get(scope, name)) for scope in [step, *defaults])), "")

    def _define(self, execution: Execution, scope: yaml.Node | None) -> None:
        for name, value in _entries(_get(scope, "env")).items():
            with execution.inside(self._place(value) if value else None):
                self._environment[name] = self._filled(execution, _text(value))

    def _place(self, node: yaml.Node) -> Place:
        first, end = node.start_mark.line, node.end_mark
        last = end.line - (end.column == 0)
        return Place(self._source, self._source.anchor(first, max(first, last)), self._name)

    def _filled(self, execution: Execution, text: str) -> str:
        def value(expression: str) -> str:
            context, _, name = expression.partition(".")
            if context == "env":
                return self._environment.get(name) or execution.variable(name)
            if context in ("github", "runner"):
                return execution.variable(f"{context}_{name}".upper())
            return self._outputs.get(expression) or execution.derived(expression)

        return _EXPRESSION.sub(lambda match: value(match[1]), text)


def _take(execution: Execution, file: str) -> dict[str, str]:
    """The `name=value` lines that a step has written to one of the runner's files."""
    return dict(re.findall(r"(?m)^([\w-]+)=(.*)", execution.written.pop(execution.variable(file), "")))


def _entries(node: yaml.Node | None) -> dict[str, yaml.Node | None]:
    return {_text(key): value for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}


def _get(node: yaml.Node | None, key: str) -> yaml.Node | None:
    return _entries(node).get(key)


def _text(node: yaml.Node | None) -> str:
    return str(node.value) if isinstance(node, yaml.ScalarNode) else ""
