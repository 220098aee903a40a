"""baseline-0.4.0.json was written by that release, from the sources in `old`."""

import json
import os
from pathlib import Path

import pytest

from reconlint.findings.model import Finding, Step
from reconlint.ir.source import Region
from reconlint.run import isolation, scan
from scratch import GO_BUG, GO_LINE, GO_PATH, PYTHON_BUG, PYTHON_PATH, RULE, cli, found, go_bug, posix_only, report

STORED = (Path(__file__).parent / "baseline-0.4.0.json").read_bytes()
OPTION = "--baseline=baseline.json"
FUNCTION = "WidgetReconciler.Reconcile"


@pytest.fixture(autouse=True)
def old(project):
    project.write(GO_PATH, GO_BUG)
    project.write(PYTHON_PATH, PYTHON_BUG)
    project.write("broken.py", "import kopf\n\n@kopf.on.create('a')\ndef create(:\n    pass\n")
    project.write("comment.go", "package main\n\n//reconlint:ignore\nfunc main() {}\n")
    project.write("baseline.json", STORED)


def test_it_hides_what_it_hid_and_reading_leaves_it_alone(project):
    summary = report(OPTION)["summary"]
    assert (len(found()), summary["known"], summary["notes"]) == (4, 4, [])
    project.write("gadget.go", go_bug("Gadget"))
    assert found(OPTION) == [(RULE, "gadget.go", GO_LINE)]
    assert Path("baseline.json").read_bytes() == STORED


def test_a_partial_write_converts_only_what_it_covers():
    cli("check", "--write-baseline=baseline.json", GO_PATH)
    document = json.loads(Path("baseline.json").read_text())
    assert [entry["path"] for entry in document["entries"] if "sites" in entry] == [GO_PATH]
    assert (document["version"], len(document["entries"]), found(OPTION)) == (2, 4, [])


def test_it_matches_without_git(project):
    os.rename(".git", "../git")
    assert found(OPTION) == []


def step(line, code):
    return Step(Region(GO_PATH, line, 1, line, 2), "", code, code, FUNCTION)


GET, RETURN = step(20, "r.Get(ctx, req.NamespacedName, widget)"), step(GO_LINE, "return ctrl.Result{}, err")


@posix_only
@pytest.mark.parametrize(
    ("rule", "trace", "is_new"),
    [
        (RULE, (GET, RETURN), False),
        ("notfound-as-error", (GET, RETURN), False),
        ("error-swallowed", (GET, RETURN), True),
        (RULE, (GET,), True),
    ],
)
def test_a_release_may_blame_another_line_or_a_sibling_rule(monkeypatch, rule, trace, is_new):
    finding = Finding(rule, "error", "default", "message", "help", GET, trace, FUNCTION, GO_PATH, GET)
    monkeypatch.setattr(isolation, "_can_fork", lambda: True)
    monkeypatch.setattr(scan, "scan", lambda *_, **__: scan.Scan([finding], [GO_PATH], [], []))
    assert len(found(OPTION, "--strict")) == is_new


@posix_only
def test_a_new_copy_that_a_helper_causes_is_not_taken_for_the_callers_old_one(monkeypatch):
    known, copy = (Finding(RULE, "error", "default", "m", "h", at, (at,)) for at in (RETURN, step(40, RETURN.code)))
    monkeypatch.setattr(isolation, "_can_fork", lambda: True)
    monkeypatch.setattr(scan, "scan", lambda *_, **__: scan.Scan([copy], ["comment.go"], [], [], unrelated=[known]))
    assert found(OPTION, "comment.go") == [(RULE, GO_PATH, 40)]
