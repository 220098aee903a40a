"""What a rule file declares, and how the rules are found."""

from __future__ import annotations

import importlib.util
import os
import re
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from reconlint.findings.model import Severity

if TYPE_CHECKING:
    from reconlint.analysis.controller import Controller
    from reconlint.analysis.report import Report
    from reconlint.analysis.scripts.entries import Scripts
    from reconlint.analysis.scripts.report import Report as ScriptReport

FAMILIES = ("notfound", "finalizer", "status", "retry", "identity")

_CONSTANT = re.compile(r"\n([A-Z_]+)(?:: Final)? = (.*(?:\n[ )].*)*)")


def _nothing(subject: object) -> tuple[()]:
    return ()


class Rule(NamedTuple):
    name: str
    family: str
    severity: Severity
    summary: str  # one sentence
    check: Callable[[Controller], Iterable[Report]] = _nothing
    strict_only: bool = False  # it has no default tier
    yields_to: tuple[str, ...] = ()  # where one of these rules reports the same fault, this one does not
    check_scripts: Callable[[Scripts], Iterable[ScriptReport]] | None = None  # once for the project


@cache
def all_rules() -> tuple[Rule, ...]:
    """The `RULE` of each file in reconlint.rules, by name. A file is imported only when its rule first runs."""
    package = importlib.util.find_spec("reconlint.rules")
    assert package and package.submodule_search_locations
    folder = package.submodule_search_locations[0]
    names = (name for name in os.listdir(folder) if name.endswith(".py") and not name.startswith(("_", ".")))
    return tuple(sorted((_declared(folder, name) for name in names), key=lambda rule: rule.name))


def _declared(folder: str, name: str) -> Rule:
    """Reads `RULE = Rule(...)` as data, if it holds only the checks, literals, and constants that are literals."""
    import ast

    module = f"reconlint.rules.{name.removesuffix('.py')}"
    with open(os.path.join(folder, name), encoding="utf-8") as file:
        assigned = dict(_CONSTANT.findall(file.read()))

    def value(field: str, node: ast.expr) -> Any:
        if field.startswith("check"):
            return partial(_run, module, field)
        return ast.literal_eval(assigned[node.id] if isinstance(node, ast.Name) else node)

    try:
        call = ast.parse(assigned["RULE"], mode="eval").body
        assert isinstance(call, ast.Call)
        nodes = dict(zip(Rule._fields, call.args, strict=False)) | {str(word.arg): word.value for word in call.keywords}
        return Rule(**{field: value(field, node) for field, node in nodes.items()})
    except (KeyError, SyntaxError, ValueError):
        rule: Rule = importlib.import_module(module).RULE
        return rule


def _run(module: str, check: str, subject: object) -> Any:
    return getattr(importlib.import_module(module).RULE, check)(subject)
