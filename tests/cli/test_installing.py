"""reconlint as users install it, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import venv

import pytest

from scratch import (
    BROKEN_HELPER,
    CALLER,
    CHECKOUT,
    GO_BUG,
    GO_FIXED,
    GO_PATH,
    HELPER,
    HELPER_PATH,
    PYTHON_BUG,
    PYTHON_PATH,
    RULE,
)


def succeed(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.installs
def test_a_git_url_and_a_wheel_both_run(project, release, tmp_path):
    project.write(GO_PATH, GO_BUG)
    project.write(PYTHON_PATH, PYTHON_BUG)
    project.write(".reconlint.toml", 'exclude = ["hack/"]')
    venv.create(tmp_path / "env", symlinks=os.name != "nt")
    programs = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    pip = [sys.executable, "-m", "pip", "--python", str(tmp_path / "env")]

    def rules_found():
        output = succeed(str(programs / "reconlint"), "check", "--format=json", "--fail-on=never")
        return [finding["rule"] for finding in json.loads(output)["findings"]]

    succeed(*pip, "install", "--no-compile", f"git+{release.root.as_uri()}")
    assert rules_found() == [RULE, RULE]
    succeed(*pip, "wheel", "--no-deps", "--wheel-dir", str(tmp_path), str(release.clone(tmp_path / "source").root))
    succeed(*pip, "install", "--no-deps", "--force-reinstall", str(next(tmp_path.glob("reconlint-*.whl"))))
    assert rules_found() == [RULE, RULE]


@pytest.mark.installs
def test_the_documented_hook_under_the_real_pre_commit(project, release, tmp_path, monkeypatch):
    page = (CHECKOUT / "docs/integrations.md").read_text(encoding="utf-8")
    example = page.partition("# .pre-commit-config.yaml\n")[2].partition("```")[0]
    example = example.replace("https://github.com/OWNER/reconlint", release.root.as_uri())
    example = example.replace("REVISION", f'"{release.git("rev-parse", "HEAD")}"')
    project.write(".pre-commit-config.yaml", example)
    project.write(GO_PATH, CALLER)
    project.write(HELPER_PATH, HELPER)
    project.commit()
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    succeed(sys.executable, "-m", "pre_commit", "install")

    def commit(path, content):
        project.write(path, content)
        project.git("add", "--all")
        return subprocess.run(["git", "commit", "--message=change"], capture_output=True, text=True)

    assert commit("tool.py", "print('no controller here')\n").returncode == 0
    refused = commit(HELPER_PATH, BROKEN_HELPER)
    assert refused.returncode == 1
    assert "[notfound-as-error]" in refused.stderr
    assert f"--> {GO_PATH}:" in refused.stderr

    project.git("commit", "--no-verify", "--message=an old bug")
    project.write(".pre-commit-config.yaml", f"{example}        args: [--since, HEAD]\n")
    assert commit(HELPER_PATH, f"// Unrelated.\n{BROKEN_HELPER}").returncode == 0
    assert commit(PYTHON_PATH, PYTHON_BUG).returncode == 1


def recipe(language, release):
    page = (CHECKOUT / "docs/integrations.md").read_text(encoding="utf-8")
    text = page.partition(f"```{language}\n")[2].partition("```")[0]
    text = text.replace("https://github.com/OWNER/reconlint", release.root.as_uri())
    return text.replace("REVISION", release.git("rev-parse", "HEAD"))


@pytest.mark.installs
@pytest.mark.parametrize("runner", ["uvx", "pipx"])
def test_the_documented_runners(project, release, tmp_path, monkeypatch, runner):
    project.write(GO_PATH, GO_BUG)
    monkeypatch.setenv("PIPX_HOME", str(tmp_path / "pipx"))
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    (line,) = (line for line in recipe("bash", release).splitlines() if line.startswith(runner))
    program = shutil.which(runner, path=os.path.dirname(sys.executable))
    done = subprocess.run([program, *line.split()[1:]], capture_output=True, text=True)
    assert (done.returncode, f"[{RULE}]" in done.stdout) == (1, True), done.stderr


@pytest.mark.installs
@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_the_documented_makefile_target(project, release, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    project.write("Makefile", f"LOCALBIN ?= $(shell pwd)/bin\n{recipe('make', release)}")
    project.write(GO_PATH, GO_BUG)
    done = subprocess.run(["make", "lint-reconcile"], capture_output=True, text=True)
    assert (done.returncode, f"[{RULE}]" in done.stdout) == (2, True), done.stderr
    project.write(GO_PATH, GO_FIXED)
    again = succeed("make", "lint-reconcile")
    assert "No findings. Analysed 1 file" in again
    assert "pip" not in again
