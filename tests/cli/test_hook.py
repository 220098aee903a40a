"""`--since HEAD` and untracked files, in the environment that pre-commit and git give a hook."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml

from scratch import (
    BROKEN_HELPER,
    CALLER,
    CHECKOUT,
    COMMAND,
    GO_BUG,
    GO_FIXED,
    GO_PATH,
    HELPER,
    HELPER_PATH,
    cli,
    found,
    go_bug,
    posix_only,
    report,
)

OTHER_PATH = "internal/controller/gadget_controller.go"


@pytest.fixture(autouse=True)
def pre_commit(monkeypatch):
    monkeypatch.setenv("PRE_COMMIT", "1")


def paths(*arguments):
    return [path for _, path, _ in found(*arguments)]


@pytest.mark.parametrize("variable", ["1", ""])
def test_a_first_commit(project, monkeypatch, variable):
    monkeypatch.setenv("PRE_COMMIT", variable)
    project.write(GO_PATH, GO_FIXED)
    project.write(OTHER_PATH, go_bug("Gadget"))
    project.git("add", "--all")
    assert paths("--since=HEAD", GO_PATH, OTHER_PATH) == [OTHER_PATH]


def test_with_nothing_changed_all_is_reported_but_the_baseline(project, monkeypatch):
    project.write(GO_PATH, GO_BUG)
    project.commit()
    cli("check", "--write-baseline=baseline.json")
    project.write(OTHER_PATH, go_bug("Gadget"))
    head = project.commit()
    project.write("untracked.go", "package main\n")
    assert paths("--since=HEAD") == [OTHER_PATH, GO_PATH]
    assert paths("--since=HEAD", "--baseline=baseline.json") == [OTHER_PATH]
    assert paths("--since", head) == paths("--since=HEAD", "untracked.go", GO_PATH) == []
    monkeypatch.delenv("PRE_COMMIT")
    assert paths("--since=HEAD") == []


def test_a_staged_edit_is_compared_with_head(project):
    project.write(GO_PATH, GO_BUG)
    project.commit()
    project.write(GO_PATH, f"// Edited.\n{GO_BUG}")
    project.git("add", "--all")
    assert paths("--since=HEAD", GO_PATH) == []


def test_a_commit_of_a_crd_alone_reports_what_it_causes(project):
    crd = "config/crd/crossings.yaml"
    shutil.copytree(CHECKOUT / "fixtures/status-overwritten/manifest_enables_subresource", ".", dirs_exist_ok=True)
    enabled = (project.root / crd).read_text()
    project.write(crd, enabled.partition("    subresources:")[0])
    project.write(GO_PATH, GO_BUG)
    project.commit()
    project.write(crd, f"# Edited.\n{(project.root / crd).read_text()}")
    assert found("--strict", "--since=HEAD", crd) == []
    project.write(crd, enabled)
    output = report("--strict", "--since=HEAD", crd)
    assert {(finding["rule"], finding["path"]) for finding in output["findings"]} == {
        ("status-overwritten", "controller.go")
    }
    assert output["summary"]["files"] == 1
    (hook,) = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())
    assert [path for path in (crd, "config/rbac/role.yaml") if not re.search(hook["exclude"], path)] == [crd]


def test_a_commit_without_controller_code_imports_no_parser_and_no_rule(project):
    def heavy_imports(*paths):
        command = [sys.executable, "-v", *COMMAND[1:], "check", "--since=HEAD", *paths]
        log = subprocess.run(command, capture_output=True, text=True).stderr
        return set(re.findall(r"^import '(libcst|tree_sitter|yaml|reconlint\.rules)[.']", log, re.MULTILINE))

    project.write(GO_PATH, GO_FIXED)
    project.commit()
    others = {
        "README.md": "Widgets\n",
        "Makefile": "all:\n\tgo build ./...\n",
        "config/crd/kustomization.yaml": "resources: []\n",
        "hack/tool.py": "print('hello')\n",
        "pkg/sum/sum.go": "package sum\n\nfunc Add(a, b int) int { return a + b }\n",
    }
    for path, content in others.items():
        project.write(path, content)
    project.git("add", "--all")
    assert heavy_imports(*others) == set()
    assert heavy_imports(GO_PATH) == {"tree_sitter", "reconlint.rules"}


def test_a_push_is_compared_with_its_start(project, monkeypatch):
    project.write(GO_PATH, GO_BUG)
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", project.commit())
    project.write(OTHER_PATH, go_bug("Gadget"))
    project.commit()
    assert paths("--since=HEAD") == [OTHER_PATH]
    assert paths("--since=main") == []
    monkeypatch.delenv("PRE_COMMIT")
    assert paths("--since=HEAD") == []


@pytest.mark.parametrize("variable", [("PRE_COMMIT", "1"), ("GIT_INDEX_FILE", ".git/index")])
def test_an_untracked_file_excuses_nothing(project, monkeypatch, variable):
    project.commit()
    project.write(GO_PATH, CALLER)
    project.write(HELPER_PATH, BROKEN_HELPER)
    project.git("add", "--all")
    project.write("internal/controller/a_draft.go", HELPER)
    project.write("internal/controller/z_draft.go", HELPER)
    project.write(".reconlint.toml", 'ignore = ["notfound"]')
    monkeypatch.delenv("PRE_COMMIT")
    monkeypatch.setenv(*variable)
    output = report("--since=HEAD", GO_PATH, HELPER_PATH)
    assert [finding["rule"] for finding in output["findings"]] == ["notfound-as-error"]
    assert output["summary"]["notes"] == ["left out .reconlint.toml: a hook reads only what git tracks"]


def test_an_untracked_file_is_checked_when_named(project):
    project.commit()
    project.write(GO_PATH, GO_BUG)
    assert paths("--since=HEAD", GO_PATH) == [GO_PATH]
    assert report()["summary"]["notes"] == [f"left out {GO_PATH}: a hook reads only what git tracks"]


@posix_only
def test_a_merge_without_conflicts_passes_its_hook(project):
    project.commit()
    project.git("branch", "topic")
    project.write(GO_PATH, GO_BUG)
    project.commit()
    project.git("switch", "topic")
    project.write("README", "")
    project.commit()
    script = f"#!/bin/sh\n{shlex.join(COMMAND)} check --since HEAD > ../log\n"
    project.write(".git/hooks/pre-merge-commit", script).chmod(0o755)
    project.git("merge", "--no-edit", "main")
    assert "1 already known" in (project.root.parent / "log").read_text()
