"""The commands, end to end."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from reconlint import __version__
from reconlint.check import check
from reconlint.cli import console
from reconlint.errors import ReconlintError
from reconlint.run import isolation
from reconlint.run.catalogue import catalogue
from scratch import (
    BROKEN_HELPER,
    CALLER,
    COMMAND,
    GO_BUG,
    GO_FIXED,
    GO_LINE,
    GO_PATH,
    GO_RETURN,
    HELPER,
    HELPER_PATH,
    PYTHON_BUG,
    PYTHON_LINE,
    PYTHON_PATH,
    RULE,
    Project,
    cli,
    commands_in,
    found,
    go_bug,
    posix_only,
    refusal,
    report,
    sarif_errors,
)

BUG = (RULE, GO_PATH, GO_LINE)


@pytest.fixture
def buggy(project):
    project.write(GO_PATH, GO_BUG)
    return project


def test_both_languages_are_reported_in_order(buggy):
    buggy.write(PYTHON_PATH, PYTHON_BUG)
    assert found() == [BUG, (RULE, PYTHON_PATH, PYTHON_LINE)]
    result = cli("check")
    assert result.exit_code == 1
    assert f"--> {GO_PATH}:{GO_LINE}:3" in result.stdout
    assert result.stdout.endswith("Found 2 errors. Analysed 2 files and 2 controllers.\n")


def test_fixed_code_passes(project):
    project.write(GO_PATH, GO_FIXED)
    result = cli("check")
    assert (result.exit_code, result.stdout) == (0, "No findings. Analysed 1 file and 1 controller.\n")


@pytest.mark.parametrize("form", ["text", "concise", "json", "github", "sarif", "gitlab"])
def test_no_format_passes_an_empty_run_off_as_clean(project, form):
    project.write("README.md", "")
    result = cli("check", "--format", form, "README.md")
    assert result.exit_code == 0
    assert "Nothing was analysed" in result.output


@pytest.mark.parametrize(
    ("severity", "level", "code"),
    [("warning", "warning", 1), ("warning", "error", 0), ("error", "error", 1), ("error", "never", 0)],
)
def test_fail_on(buggy, severity, level, code):
    buggy.write(".reconlint.toml", f'severities.{RULE} = "{severity}"')
    result = cli("check", "--fail-on", level)
    assert result.exit_code == code
    assert f"{severity}[{RULE}]" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "nowhere: "),
        (["--select", "notfound-falthrough"], f"did you mean `{RULE}`?"),
        (["--ignore", "finaliser"], "did you mean `finalizer`?"),
        (["--select", ""], "names no rule"),
        (["--format", "xml"], "xml"),
        (["--output-file", "go.mod/report"], "cannot be written"),
        (["--write-baseline", "b.json", "--since", "main"], "cannot be used with --since"),
        (["--baseline", "b.json", "--no-baseline"], "contradict"),
    ],
)
def test_a_wrong_call_exits_2(project, arguments, message):
    assert message in refusal(*arguments)


@pytest.mark.parametrize("arguments", [["\n::error::x ##[group]"], ["--\n::error::x"], ["--fail-on", "##[group]"]])
def test_a_wrong_argument_is_not_echoed_as_a_command(project, arguments):
    assert commands_in(refusal(*arguments)) == []


def test_select_and_ignore_take_rules_and_families(buggy):
    assert found("--select", "notfound") == found("--select", f"status,{RULE}") == [BUG]
    assert found("--select", "finalizer") == found("--ignore", "notfound") == []
    assert "no rule that looks for bugs" in cli("check", "--select", RULE, "--ignore", "notfound").stdout


def test_not_analysed_stays_on_under_select(project):
    project.write(PYTHON_PATH, f"{PYTHON_BUG}def (:\n")
    assert [rule for rule, _, _ in found("--select", "finalizer")] == ["not-analysed"]
    assert found("--select", "finalizer", "--ignore", "not-analysed") == []


def test_arguments_select_what_is_reported(buggy):
    buggy.write("internal/controller2/gadget.go", go_bug("Gadget"))
    assert found("internal/controller") == found(GO_PATH, f"./{GO_PATH}", "internal/controller/") == [BUG]


def test_a_helper_alone_reports_the_bug_in_its_caller(project):
    project.write(GO_PATH, CALLER)
    project.write(HELPER_PATH, HELPER)
    assert found(HELPER_PATH) == []
    project.write(HELPER_PATH, BROKEN_HELPER)
    assert found(HELPER_PATH) == found()
    assert [(rule, path) for rule, path, _ in found()] == [("notfound-as-error", GO_PATH)]


def test_arguments_may_lie_in_several_projects_each_with_its_settings(buggy, tmp_path):
    other = Project.create(tmp_path / "second")
    other.write(GO_PATH, GO_BUG)
    other.write(".reconlint.toml", 'severities.notfound = "warning"')
    findings = report("../second", ".")["findings"]
    assert [(one["path"], one["severity"]) for one in findings] == [
        (GO_PATH, "error"),
        (f"../second/{GO_PATH}", "warning"),
    ]


def test_nested_folders_without_a_project_give_each_finding_once(tmp_path, monkeypatch):
    Project(tmp_path).write("a/b/c.go", GO_BUG)
    monkeypatch.chdir(tmp_path)
    assert found("a/b", "a") == [(RULE, "a/b/c.go", GO_LINE)]


def test_paths_and_columns_in_every_format(project, monkeypatch):
    project.write(GO_PATH, GO_BUG.replace(GO_RETURN, '\t\t_ = "é語😀"; return ctrl.Result{}, err\n'))
    monkeypatch.chdir("internal")
    near = GO_PATH.removeprefix("internal/")

    def output(form):
        return cli("check", "--format", form).stdout

    assert f"--> {near}:{GO_LINE}:14\n" in output("text")
    assert f"   | {' ' * 21}{'^' * 25} " in output("text")
    assert output("concise").startswith(f"{near}:{GO_LINE}:14: error: ")
    assert [(one["path"], one["column"], one["end_column"]) for one in report()["findings"]] == [(near, 14, 39)]
    assert output("github").startswith(f"::error file={GO_PATH},line={GO_LINE},endLine={GO_LINE},col=14,endColumn=39,")
    assert json.loads(output("gitlab"))[0]["location"]["path"] == GO_PATH
    place = json.loads(output("sarif"))["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startColumn"]) == (GO_PATH, 14)


def test_a_checkout_without_git_is_found_by_the_workspace(tmp_path, monkeypatch):
    workspace = Project(tmp_path)
    workspace.write("operator/go.mod", "module example.com/widgets\n")
    workspace.write(f"operator/{GO_PATH}", GO_BUG)
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    monkeypatch.chdir(tmp_path / "operator")
    assert f"file=operator/{GO_PATH}," in cli("check", "--format=github").stdout


def test_one_run_annotates_and_writes_sarif(buggy, monkeypatch, tmp_path):
    buggy.write("broken.py", "import kopf\n# reconlint:ignore\n@kopf.on.create('a')\ndef (:\n")
    buggy.write("comment.go", "package a\n\n//reconlint:ignore\n")
    summary = tmp_path / "summary.md"
    summary.write_text("earlier\n")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    result = cli("check", "--format=sarif", "--output-file=out/report.sarif")
    document = json.loads((buggy.root / "out/report.sarif").read_text())
    assert sarif_errors(document) == []
    (run,) = document["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert {rules[one["ruleIndex"]]["id"] for one in run["results"]} == {RULE, "not-analysed", "bad-ignore"}
    assert len(commands_in(result.stdout)) == len(run["results"])
    assert summary.read_text().startswith("earlier\n## reconlint")
    assert f"error[{RULE}]" in summary.read_text()


def test_rules_and_explain_cover_every_name():
    listed = [line.split()[0] for line in cli("rules").stdout.splitlines()[1:]]
    assert {RULE, "not-analysed", "bad-ignore"} <= set(listed) == set(catalogue())
    assert all("## What it does" in cli("explain", name).stdout for name in listed)
    for wrong in ("notfound-fallthru", "notfound"):
        result = cli("explain", wrong)
        assert result.exit_code == 2
        assert RULE in result.stderr


def test_the_python_api(buggy, capfd):
    result = check(buggy.root / "internal")
    assert [(one.rule, one.at.region.path, one.at.region.line) for one in result.findings] == [BUG]
    assert (result.failed, result.files, result.controllers) == (True, 1, 1)
    assert capfd.readouterr() == ("", "")
    with pytest.raises(ReconlintError, match="nowhere"):
        check(["nowhere"])


def test_a_spawned_analysis_finds_the_same(buggy, monkeypatch):
    monkeypatch.setattr(isolation, "_can_fork", lambda: False)
    assert found() == [BUG]


def test_code_under_analysis_is_never_imported(buggy):
    for name in ("click", "json", "pickle", "tree_sitter"):
        buggy.write(f"{name}.py", "open('imported', 'w')\n")
    done = subprocess.run([*COMMAND, "check", "--format=json"], capture_output=True)
    assert len(json.loads(done.stdout)["findings"]) == 1
    assert not (buggy.root / "imported").exists()


def test_version():
    assert subprocess.check_output([*COMMAND, "--version"], text=True) == f"reconlint {__version__} (pure Python)\n"


def test_a_run_without_controller_code_loads_no_parser(project):
    def imported(path):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", *COMMAND[1:], "check", path], capture_output=True, text=True
        )
        assert done.returncode == 0
        return set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))

    project.write("a_test.go", GO_BUG)
    project.write("tool.py", "print('hello')\n")
    assert not imported("a_test.go") & {"libcst", "tree_sitter", "tomllib", "pathspec", "reconlint.analysis"}
    assert "libcst" not in imported("tool.py")


@posix_only
def test_a_parser_crash_loses_no_other_finding(buggy, monkeypatch):
    # Without the limits and the large stack that guard it, libcst's parser overflows its stack on this.
    monkeypatch.setattr("reconlint.languages.python.limits.exceeded", lambda text: None)
    monkeypatch.setattr(isolation, "STACK_BYTES", 2**20)
    monkeypatch.setattr(isolation, "_can_fork", lambda: True)
    buggy.write(PYTHON_PATH, f"{PYTHON_BUG}\ndeep = {'[' * 5000}{']' * 5000}\n")
    assert found() == [BUG, ("not-analysed", PYTHON_PATH, 1)]
    assert "the parser crashed" in cli("check").stdout


def with_scan(body):
    """The command, with the analysis replaced by an expression."""
    patch = f"reconlint.run.scan.scan = lambda *a, **k: {body}"
    return [
        sys.executable,
        "-c",
        f"import os, time, reconlint.run.scan, reconlint.__main__ as m; {patch}; m.run()",
        "check",
    ]


@posix_only
def test_an_internal_error_is_short_unless_debugging(buggy, monkeypatch):
    done = subprocess.run(with_scan("1 / 0"), capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 2)
    assert done.stderr.startswith("internal error: ZeroDivisionError")
    monkeypatch.setenv("RECONLINT_DEBUG", "1")
    assert "Traceback" in subprocess.run(with_scan("1 / 0"), capture_output=True, text=True).stderr


@posix_only
def test_ctrl_c_is_quiet_and_leaves_no_process(buggy):
    command = with_scan("(print(os.getpid(), flush=True), time.sleep(600))")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
        child = int(process.stdout.readline())
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60) == (b"", b"")
    assert process.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


@posix_only
@pytest.mark.parametrize(("arguments", "code"), [(["check"], 1), (["check", "--fail-on=never"], 0), (["rules"], 0)])
def test_a_closed_pipe_is_quiet_and_keeps_the_exit_code(buggy, arguments, code):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *arguments], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (code, b"")


def test_an_ascii_terminal_gets_escapes(project, monkeypatch):
    project.write("部品.go", GO_BUG)
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    done = subprocess.run([*COMMAND, "check"], capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"")
    assert rb"\u90e8\u54c1.go" in done.stdout


@posix_only
@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(buggy, monkeypatch, no_color, coloured):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    screen, terminal = os.openpty()
    subprocess.run([*COMMAND, "check"], stdout=terminal)
    shown = os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    assert RULE.encode() in shown
    assert (b"\x1b[" in shown) == coloured


@pytest.mark.parametrize(("terminal", "wait", "shown"), [(True, 0, True), (True, 3600, False), (False, 0, False)])
def test_progress_needs_a_terminal_and_a_long_run(buggy, monkeypatch, terminal, wait, shown):
    monkeypatch.setattr(console, "_is_terminal", lambda err: terminal and err)
    monkeypatch.setattr(console, "QUIET_SECONDS", wait)
    stderr = cli("check").stderr
    assert re.fullmatch(r"(\rAnalysing: \d+ of \d+ *)+\r +\r" if shown else "", stderr)


@pytest.mark.parametrize("path", ["./...", "...", "internal/...", "./internal/controller/..."])
def test_gos_ellipsis_names_a_folder(buggy, path):
    assert found(path) == [BUG]
