"""The shell steps of action.yml, run as GitHub's runner would, on clones such as actions/checkout makes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from scratch import CHECKOUT, GO_BUG, GO_PATH, Project, commands_in, go_bug, posix_only, sarif_errors

pytestmark = posix_only

ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())
INSTALL, RUN = (step for step in ACTION["runs"]["steps"] if "run" in step)
NEW, MEANWHILE = "new/controller.go", "meanwhile/controller.go"


class Job:
    """A pull request that adds one bug, while main has an old one and has gained another since."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.origin = origin = Project.create(folder / "origin")
        origin.write(GO_PATH, GO_BUG)
        self.fork_point = origin.commit()
        origin.git("switch", "--create", "topic")
        origin.write(NEW, go_bug("New"))
        for _ in range(4):
            head = origin.commit()
        origin.git("switch", "main")
        origin.write(MEANWHILE, go_bug("Meanwhile"))
        origin.commit()
        origin.git("switch", "--detach")
        origin.git("merge", "--no-ff", "--message=merge", "topic")
        origin.git("update-ref", "refs/pull/1/merge", "HEAD")
        self.event = {
            "pull_request": {"base": {"sha": self.fork_point}, "head": {"sha": head}},
            "merge_group": {"base_sha": origin.git("rev-parse", "main")},
        }
        self.workspace = Project(folder / "workspace")

    def check_out(self, ref="refs/pull/1/merge", depth=("--depth=1",)):
        self.workspace.root.mkdir()
        self.workspace.git("init")
        self.workspace.git("remote", "add", "origin", self.origin.root.as_uri())
        self.workspace.git("fetch", *depth, "origin", ref)
        self.workspace.git("switch", "--detach", "FETCH_HEAD")
        return self

    def step(self, step, event="pull_request", action=CHECKOUT, python=sys.executable, **inputs):
        values = {f"inputs.{name}": spec["default"] for name, spec in ACTION["inputs"].items()}
        values |= {f"inputs.{name.replace('_', '-')}": value for name, value in inputs.items()}
        values["steps.python.outputs.python-path"] = python
        (self.folder / "event.json").write_text(json.dumps(self.event))
        environment = {
            **os.environ,
            **{name: values[re.fullmatch(r"\$\{\{ (.*) }}", value)[1]] for name, value in step["env"].items()},
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(action),
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_STEP_SUMMARY": str(self.folder / "summary.md"),
            "GITHUB_WORKSPACE": str(self.workspace.root),
            "RUNNER_OS": "Linux",
            "RUNNER_TEMP": str(self.folder),
        }
        command = ["bash", "--noprofile", "--norc", "-e", "-o", "pipefail", "-c", step["run"]]
        return subprocess.run(
            command,
            cwd=self.workspace.root,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, **options):
        """The last step, with the tests' own environment in place of the one that the step before installs."""
        if not (self.folder / "reconlint").exists():
            python = Project(self.folder).write("reconlint/bin/python", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
            python.chmod(0o755)
        return self.step(RUN, **options)


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def annotated(done):
    return re.findall(r"^::error file=([^,]*),", done.stdout, re.MULTILINE)


@pytest.mark.installs
def test_the_action_installs_itself_and_reports_only_the_new_bug(job, release, tmp_path):
    job.check_out().workspace.write("venv.py", "raise SystemExit('imported')")
    installed = job.step(INSTALL, action=release.clone(tmp_path / "action").root)
    assert installed.returncode == 0, installed.stdout
    done = job.step(RUN, sarif_file="out/reconlint.sarif")
    assert (done.returncode, annotated(done)) == (1, [NEW])
    assert NEW in (tmp_path / "summary.md").read_text()
    document = json.loads((job.workspace.root / "out/reconlint.sarif").read_text())
    assert (sarif_errors(document), len(document["runs"][0]["results"])) == ([], 1)


@pytest.mark.parametrize(
    ("ref", "options", "expected"),
    [
        ("refs/pull/1/merge", {}, [NEW]),
        ("refs/pull/1/merge", {"event": "merge_group"}, [NEW]),
        ("refs/pull/1/merge", {"since": "none"}, [GO_PATH, MEANWHILE, NEW]),
        ("refs/pull/1/merge", {"since": "none", "paths": "new meanwhile"}, [MEANWHILE, NEW]),
        ("topic", {}, [NEW]),
        ("topic", {"event": "push"}, [GO_PATH, NEW]),
        ("topic", {"event": "push", "since": "origin/main"}, [NEW]),
        ("topic", {"event": "push", "since": "HEAD~4"}, [NEW]),
    ],
)
def test_what_is_reported_after_a_shallow_checkout(job, ref, options, expected):
    done = job.check_out(ref).run(**options)
    assert (done.returncode, annotated(done)) == (1, expected), done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="container jobs run on Linux")
def test_a_checkout_of_another_user_is_checked_as_in_a_container_job(job, monkeypatch, tmp_path):
    # The job's own git settings must still apply: only they say where this origin is.
    job.check_out().workspace.git("remote", "set-url", "origin", "file:///moved")
    settings = f'[url "{job.origin.root.as_uri()}"]\n\tinsteadOf = file:///moved\n'
    config = Project(tmp_path).write("gitconfig", settings)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert subprocess.run(["git", "status"], cwd=job.workspace.root, capture_output=True).returncode != 0
    done = job.run()
    assert (done.returncode, annotated(done)) == (1, [NEW]), done.stdout
    assert config.read_text() == settings


@pytest.mark.parametrize("step", [INSTALL, RUN], ids=["install", "run"])
def test_python_is_told_where_its_shared_library_is(job, step, monkeypatch, tmp_path):
    python = Project(tmp_path).write("reconlint/bin/python", '#!/bin/sh\necho "$LD_LIBRARY_PATH"; exit 3\n')
    python.chmod(0o755)
    monkeypatch.setenv("LD_LIBRARY_PATH", "/job/lib")
    done = job.check_out().step(step, python=str(python))
    assert (done.returncode, done.stdout) == (3, f"{tmp_path}/reconlint/lib:/job/lib\n")


def test_a_complete_clone_stays_complete(job):
    done = job.check_out("topic", depth=()).run(since="main", fail_on="never", strict="true")
    assert (done.returncode, annotated(done)) == (0, [NEW])
    assert job.workspace.git("rev-parse", "--is-shallow-repository") == "false"


def test_a_base_that_cannot_be_fetched_fails_with_advice(job):
    job.check_out()
    shutil.rmtree(job.origin.root)
    done = job.run()
    assert done.returncode == 2
    assert "could not fetch the base" in done.stdout
    assert "fetch-depth: 0" in done.stdout


def test_a_path_on_its_own_line_may_hold_anything(job):
    name = "--strict $(touch ran) a.go"
    job.check_out().workspace.write(name, go_bug("Odd"))
    assert annotated(job.run(paths=f"{name}\n")) == [name]
    assert not (job.workspace.root / "ran").exists()


@pytest.mark.parametrize("name", ["paths", "strict", "fail_on", "since"])
def test_an_input_is_never_shell_or_a_command(job, name):
    done = job.check_out().run(**{name: '--x="; touch ran; $(touch ran) ##[group]\n::error::x'})
    assert (done.returncode, commands_in(done.stdout)) == (2, [])
    assert "Traceback" not in done.stdout
    assert not (job.workspace.root / "ran").exists()


def test_no_expression_is_pasted_into_a_script():
    assert "${{" not in INSTALL["run"] + RUN["run"]
