"""What the pipeline makes of results that depend on the tier or the selection. The analysis is scripted here."""

import pytest

from reconlint.findings.model import Finding, Step
from reconlint.ir.source import Comment, Region
from reconlint.run import isolation, scan
from scratch import RULE, cli, found, posix_only

pytestmark = posix_only


def finding(path, line, tier="default"):
    at = Step(Region(path, line, 1, line, 11), "here", "return err", "return err", "F")
    return Finding(RULE, "error", tier, "message", "help", at, (at._replace(text=f"get{line}()"), at))


@pytest.fixture
def script(project, monkeypatch):
    project.write("caller.go", "package a\n")
    project.write("helper.go", "package a\n")
    monkeypatch.setattr(isolation, "_can_fork", lambda: True)

    def script(findings, comments=()):
        def scripted(files, selected, rules, *, strict, **_):
            kept = [one for one in findings(selected) if strict or one.tier == "default"]
            return scan.Scan(kept, [path for path in selected if path.endswith(".go")], [], list(comments))

        monkeypatch.setattr(scan, "scan", scripted)

    return script


def test_the_flag_wins_over_the_configured_tier(project, script):
    script(lambda selected: [finding("caller.go", 2, "strict")])
    assert (found(), len(found("--strict"))) == ([], 1)
    project.write(".reconlint.toml", "strict = true")
    assert (len(found()), found("--no-strict")) == (1, [])
    assert "message (strict)" in cli("check").stdout


def test_a_comment_for_a_strict_finding_is_not_called_unused(script):
    text = f"//reconlint:ignore {RULE} why"
    comments = [(Comment(Region("caller.go", line, 1, line, len(text) + 1), text), text) for line in (1, 5)]
    script(lambda selected: [finding("caller.go", 2, "strict")], comments)
    assert found() == found("--strict") == [("bad-ignore", "caller.go", 5)]
