"""Makefiles, shell scripts and workflows, from the command line."""

import subprocess
import sys

import pytest

from scratch import cli, found

RULE = "unstable-inventory"
WORKFLOW = ".github/workflows/deploy.yml"
# Each ends in the command, which stands on a line of its own.
BUGS = {
    "Makefile": "render:\n\trm -rf café\ndeploy: render\n\tkpt live init café\n",
    "deploy.sh": "rm -rf café\nkpt live init café\n",
    "bin/deploy": "#!/usr/bin/env bash\nrm -rf café\nkpt live init café\n",
    WORKFLOW: "jobs:\n  a:\n    steps:\n      - run: |\n          rm -rf café\n          kpt live init café\n",
}
each_kind = pytest.mark.parametrize("path", BUGS)


def finding(path, shift=0):
    return RULE, path, BUGS[path].count("\n") + shift


def with_line_above(path, line):
    *before, last = BUGS[path].splitlines(keepends=True)
    return "".join([*before, last.replace("kpt live init café", line), last])


@each_kind
def test_a_file_as_people_save_it_gives_the_same_finding(project, path):
    mark = "" if BUGS[path].startswith("#!") else "\ufeff"
    project.write(path, mark + BUGS[path].rstrip().replace("\n", "\r\n"))
    assert found(path) == [finding(path)]


@each_kind
def test_an_ignore_comment_hides_it_from_above_or_beside(project, path):
    comment = f"# reconlint:ignore {RULE} the cluster lasts for one run"
    for content in (with_line_above(path, comment), f"{BUGS[path].rstrip()} {comment}\n"):
        project.write(path, content)
        assert found() == []


def test_a_silent_comment_in_a_recipe_hides_it(project):
    project.write("Makefile", with_line_above("Makefile", f"@# reconlint:ignore {RULE} the cluster lasts for one run"))
    assert found() == []


@each_kind
@pytest.mark.parametrize("how", ["since", "baseline"])
def test_a_known_finding_stays_hidden_when_it_moves_and_a_new_one_does_not(project, path, how):
    project.write(path, BUGS[path])
    option = f"--since={project.commit()}" if how == "since" else "--baseline=known.json"
    cli("check", "--write-baseline=known.json")
    project.write(path, with_line_above(path, "echo moved"))
    assert found(option) == []
    project.write(path, with_line_above(path, "kpt live init --force other"))
    assert found(option) == [finding(path)]


def test_passing_only_the_file_with_the_wipe_shows_the_finding(project):
    project.write("Makefile", "deploy:\n\thack/render.sh\n\tkpt live init out\n")
    project.write("hack/render.sh", "rm -rf out\n")
    project.write("hack/other.sh", "rm -rf out\n")
    assert found("hack/render.sh") == [(RULE, "Makefile", 3)]
    assert found("hack/other.sh") == []


@pytest.mark.parametrize(
    ("path", "content"), [("a.sh", 'if "\nkpt live init out\n'), (WORKFLOW, "jobs: [\nrun: kpt live init out\n")]
)
def test_a_broken_file_is_reported_only_if_it_runs_kpt(project, path, content):
    project.write("deploy.sh", BUGS["deploy.sh"])
    project.write(path, content)
    assert sorted(rule for rule, _, _ in found()) == ["not-analysed", RULE]
    project.write(path, content.replace("kpt live init", "deploy.sh"))
    assert found() == [finding("deploy.sh")]


def test_scripts_of_tests_and_vendored_ones_are_skipped(project):
    for folder in ("test", "e2e", "vendor/example.com/lib"):
        project.write(f"{folder}/deploy.sh", BUGS["deploy.sh"])
    assert found() == []


def test_a_project_without_kpt_loads_no_parser_for_its_scripts(project):
    for path, content in BUGS.items():
        project.write(path, content.replace("kpt live init", "ls"))
    command = [sys.executable, "-X", "importtime", "-m", "reconlint", "check"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "scripts.entries" in imports
    assert not any(f" {name}\n" in imports for name in ("tree_sitter_bash", "tree_sitter_make", "yaml"))
