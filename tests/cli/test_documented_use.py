"""Runs the examples of the user's pages, and checks the YAML files."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml

from reconlint.cli.commands import check_command
from reconlint.frameworks.vocabulary import KEYS
from reconlint.run.config import Settings
from scratch import CHECKOUT, GO_BUG, GO_PATH, GO_RETURN, PYTHON_BUG, PYTHON_PATH, RULE, cli, found, posix_only, report

PAGES = {
    name: (CHECKOUT / f"docs/{name}.md").read_text(encoding="utf-8")
    for name in ("adopting", "cli", "configuration", "integrations", "not-reported")
}


def examples(language, *pages):
    text = "".join(PAGES[page] for page in pages or PAGES)
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def file_name(example):
    return example.partition("\n")[0].removeprefix("# ")


YAML = {file_name(example): example for example in examples("yaml")}
WORKFLOWS = [name for name in YAML if name.startswith(".github/workflows/")]


@pytest.fixture
def buggy(project):
    project.write(GO_PATH, GO_BUG)
    project.commit()
    return project


@pytest.mark.parametrize("example", examples("sh"))
def test_commands(buggy, example):
    for line in example.splitlines():
        program, *arguments = shlex.split(line)
        result = cli(*arguments)
        passes = re.search("--since|--fix|baseline.json|never|explain|show", line)
        assert (program, result.exit_code) == ("reconlint", 0 if passes else 1), result.output


@pytest.mark.parametrize("example", examples("toml"))
def test_configurations(buggy, example):
    if folder := os.path.dirname(file_name(example)):
        buggy.write(".reconlint.toml", "")
        buggy.git("mv", "internal", buggy.write(f"{folder}/doc.go", "package doc\n").parent)
        assert cli("check", "--write-baseline", f"{folder}/baseline.json").exit_code == 0
    buggy.write(file_name(example), example)
    assert cli("check", "--write-baseline", ".reconlint-baseline.json").exit_code == 0
    assert len(found("--no-baseline", "--select", RULE)) == 1
    assert [note for note in report()["summary"]["notes"] if "vocabulary entry" not in note] == []


def test_ignore_comments(project):
    (go,), (python,) = examples("go", "configuration"), examples("python", "configuration")
    project.write(GO_PATH, GO_BUG.replace(GO_RETURN, go))
    project.write(PYTHON_PATH, PYTHON_BUG.replace("raise\n", python))
    assert (found(), report()["summary"]["ignored"]) == ([], 2)


def test_the_api_example(buggy):
    (example,) = examples("python", "cli")
    first, last = subprocess.check_output([sys.executable, "-c", example], text=True).splitlines()
    assert first.startswith(f"{GO_PATH}:24: {RULE}: ")
    assert last == "1 files, 1 controllers, failed: True"


@posix_only
@pytest.mark.parametrize(
    ("is_merge_request", "adds_bug", "code"), [(True, True, 1), (True, False, 0), (False, True, 0)]
)
def test_the_gitlab_job_reports_everything_and_fails_on_new_bugs_only(buggy, is_merge_request, adds_bug, code):
    job = yaml.safe_load(YAML[".gitlab-ci.yml"])["reconlint"]
    environment = {
        **os.environ,
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": buggy.git("rev-parse", "HEAD") if is_merge_request else "",
    }
    buggy.write(PYTHON_PATH, PYTHON_BUG if adds_bug else "")
    buggy.commit()
    script = "\n".join([f'reconlint() {{ {shlex.quote(sys.executable)} -m reconlint "$@"; }}', *job["script"]])
    assert subprocess.run(["sh", "-ec", script], env=environment).returncode == code
    issues = json.loads((buggy.root / job["artifacts"]["reports"]["codequality"]).read_text())
    assert {issue["location"]["path"] for issue in issues} == ({GO_PATH, PYTHON_PATH} if adds_bug else {GO_PATH})


def test_links_lead_somewhere():
    pages = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *CHECKOUT.glob("docs/*.md")]
    for page in pages:
        prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"))
        for path, anchor in re.findall(r"\]\((?!https?:)([^#)]*)#?([^)]*)\)", prose):
            text = (page.parent / (path or page.name)).read_text(encoding="utf-8")
            headings = [re.sub(r"[^\w -]", "", title.lower()) for title in re.findall(r"(?m)^#+ (.*)", text)]
            assert not anchor or anchor in [title.replace(" ", "-") for title in headings], (page.name, path, anchor)


def test_every_option_key_and_field_is_documented(buggy):
    output = report()
    (finding,) = output["findings"]
    options = [name for option in check_command.params for name in option.opts if name.startswith("--")]
    inputs = yaml.safe_load((CHECKOUT / "action.yml").read_text())["inputs"]
    for page, names in {
        "cli": [*options, *output, *output["summary"], *finding, *finding["trace"][0]],
        "configuration": [*(field.replace("_", "-") for field in Settings._fields), "extend", *KEYS],
        "integrations": inputs,
    }.items():
        assert [name for name in names if not re.search(f"`{name}[` ]", PAGES[page])] == []


@pytest.mark.parametrize(
    ("schema", "own", "documented"),
    [
        ("github-actions", "action.yml", []),
        ("github-workflows", ".github/workflows/*", WORKFLOWS),
        ("github-issue-forms", ".github/ISSUE_TEMPLATE/*", []),
        ("gitlab-ci", ".gitlab-ci.yml", [".gitlab-ci.yml"]),
    ],
)
def test_yaml_follows_its_schema(project, schema, own, documented):
    files = [*CHECKOUT.glob(own), *(project.write(name, YAML[name]) for name in documented)]
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", f"vendor.{schema}", *files]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed; .ci/run provides it")
def test_actionlint(project):
    # Used as a local action, action.yml is checked too, and so are the inputs that the examples give it.
    shutil.copytree(CHECKOUT / ".github", project.root / ".github")
    shutil.copy(CHECKOUT / "action.yml", project.root)
    for name in WORKFLOWS:
        project.write(name, YAML[name].replace("OWNER/reconlint@REVISION", "./"))
    done = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
