"""Rules ask the World. What reads instructions, names or source text lies behind it."""

import ast
from pathlib import Path

import pytest

RULES = sorted((Path(__file__).parent.parent / "rules").glob("[a-z]*.py"))
BEHIND = (
    "reconlint.analysis.binding",
    "reconlint.frameworks",
    "reconlint.ir",
    "reconlint.languages",
    "reconlint.project",
)


@pytest.mark.parametrize("path", RULES, ids=lambda path: path.stem)
def test_a_rule_imports_nothing_from_behind_the_world(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [
        f"{node.module}.{alias.name}" for node in nodes if isinstance(node, ast.ImportFrom) for alias in node.names
    ]
    assert "reconlint.rule.Rule" in names
    assert [name for name in names if name.startswith(BEHIND) and name != "reconlint.ir.events.Kind"] == []
