"""The names that SARIF, GitLab and JSON give to findings."""

import pytest

from reconlint.findings.identity import fingerprints
from reconlint.findings.model import Finding, Step
from reconlint.ir.source import Region


def finding(code="return err", path="a.go", line=1, before="get()", function="F", **fields):
    at = Step(Region(path, line, 1, line, 2), "label", code, code, function)
    return Finding("rule", "error", "default", "m", "h", at, (at._replace(text=before), at))._replace(**fields)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.go", 'return f(a, "b")', "return f(\r\n\ta, // why\n\t/* and */ `b`,\n)"),
        ("a.go", "x:=T{a,b}", "x := T{\n\ta,\n\tb,\n}"),
        ("a.py", "raise E('it\\'s', delay=1)", 'raise E(\n    "it\'s",  # why\n    delay=1,\n)'),
        ("a.py", "return a or \\\n  b", "return (\n    a or b\n)"),
        ("a.py", "f(f\"{a['k']}\")", "f(f'{a[\"k\"]}')"),
    ],
)
def test_reformatting_keeps_the_fingerprint(path, old, new):
    moved = finding(new, path, line=90, message="other words", severity="warning")
    assert fingerprints([finding(old, path)]) == fingerprints([moved])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (finding('f("http://a")'), finding('f("http://b")')),
        (finding("f('#a')", "a.py"), finding("f('#b')", "a.py")),
        (finding("a // b", "a.py"), finding("a // c", "a.py")),
        (finding(), finding(path="b.go")),
        (finding(), finding(function="G")),
        (finding(), finding(rule="other")),
    ],
)
def test_other_code_has_another_fingerprint(one, other):
    assert fingerprints([one]) != fingerprints([other])


def test_copies_differ_and_the_strict_tier_renames_none():
    first, second = fingerprints([finding(line=1, tier="strict"), finding(line=2)])
    assert first != second
    assert [second] == fingerprints([finding(line=2)])


def test_controllers_that_share_a_line_keep_their_own_names():
    first, second = finding(controller="A"), finding(controller="B")
    assert fingerprints([first, second])[1:] == fingerprints([second]) != fingerprints([first])
