"""Configuration files, and what they mean together with flags."""

import pytest

from reconlint.run import policy as policies
from reconlint.run.catalogue import catalogue
from reconlint.run.config import Settings
from reconlint.run.policy import Policy
from scratch import GO_BUG, GO_LINE, GO_PATH, PYTHON_BUG, PYTHON_PATH, RULE, cli, found, refusal, report

BUG = (RULE, GO_PATH, GO_LINE)


@pytest.fixture(autouse=True)
def buggy(project):
    project.write(GO_PATH, GO_BUG)


@pytest.mark.parametrize(
    "setting",
    [
        f'ignore = ["{RULE}"]',
        'select = ["finalizer"]',
        'exclude = ["internal/"]',
        'exclude = ["*_controller.go"]',
        'per-path-ignores."internal/**" = ["notfound"]',
    ],
)
@pytest.mark.parametrize(("name", "header"), [(".reconlint.toml", ""), ("pyproject.toml", "[tool.reconlint]\n")])
def test_settings_hide_a_finding_from_any_working_directory(project, monkeypatch, name, header, setting):
    project.write(name, header + setting)
    monkeypatch.chdir("internal")
    assert found() == found("controller/widget_controller.go") == []


def test_path_settings_leave_other_paths_alone(project):
    project.write(PYTHON_PATH, PYTHON_BUG)
    project.write(".reconlint.toml", f'exclude = ["/controller"]\n[per-path-ignores]\n"*.py" = ["{RULE}"]')
    assert found() == [BUG]


def test_a_file_as_windows_saves_it(project):
    project.write(".reconlint.toml", b'\xef\xbb\xbfstrict = false\r\nfail-on = "never"')
    assert cli("check").exit_code == 0


def test_flags_win(project):
    project.write(".reconlint.toml", f'select = ["status"]\nignore = ["{RULE}"]\nfail-on = "never"')
    assert found("--select", RULE) == [BUG]
    assert cli("check", "--select", RULE).exit_code == 0
    assert cli("check", "--select", RULE, "--fail-on", "error").exit_code == 1


def test_a_rules_severity_wins_over_its_familys(project):
    project.write(".reconlint.toml", f'[severities]\n{RULE} = "warning"\nnotfound = "error"')
    assert report()["findings"][0]["severity"] == "warning"


def test_pyproject_loses_to_the_file_beside_it_unless_that_extends_it(project):
    ignoring = f'[tool.reconlint]\nignore = ["{RULE}"]'
    project.write(".reconlint.toml", "")
    project.write("pyproject.toml", ignoring)
    project.write("tools/pyproject.toml", "[project]")
    assert found() == [BUG]
    assert [note.split()[0] for note in report()["summary"]["notes"]] == ["pyproject.toml"]
    project.write(".reconlint.toml", 'extend = "pyproject.toml"')
    assert (found(), report()["summary"]["notes"]) == ([], [])
    assert found("--config", "pyproject.toml") == []
    assert "no [tool.reconlint]" in refusal("--config", "tools/pyproject.toml")
    assert "cannot be read" in refusal("--config", "missing.toml")


def test_a_broken_pyproject_that_is_not_ours_is_left_alone(project):
    project.write("pyproject.toml", "[project")
    assert found() == [BUG]


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        ("selct = []", ["selct", "did you mean `select`?"]),
        ('fail_on = "never"', ["fail_on", "did you mean `fail-on`?"]),
        ('fail-on = "errors"', ["fail-on", "did you mean `error`?"]),
        ('strict = "yes"', ["strict", "true or false"]),
        ('ignore = "notfound"', ["ignore", "a list of strings"]),
        ("select = []", ["select", "at least one rule"]),
        ('select = ["notfound-fallthru"]', ["select", f"did you mean `{RULE}`?"]),
        ('exclude = ["a\\\\"]', ["exclude", "not a valid .gitignore pattern"]),
        ('exclude = ["./hack"]', ["exclude", "without `./`"]),
        ('per-path-ignores."a/" = ["finaliser"]', ['per-path-ignores."a/"', "did you mean `finalizer`?"]),
        ("per-path-ignores = []", ["per-path-ignores", "a table"]),
        (f'severities.{RULE} = "warn"', [f"severities.{RULE}", "did you mean `warning`?"]),
        ('severities.not-analyzed = "error"', ["severities", "did you mean `not-analysed`?"]),
        ('extend = "missing.toml"', ["extend", "there is no file", "missing.toml"]),
        ('extend = ".reconlint.toml"', ["extend", "extending itself"]),
        ('extend = ["a.toml"]', ["extend", "a file's path"]),
        ("baseline = true", ["baseline", "a file's path"]),
        ('vocabulary.write-status = ["A"]', ["vocabulary.write-status", "did you mean `writes-status`?"]),
        ('vocabulary.reads = ["Get()"]', ["vocabulary.reads", "Type.Method"]),
        ("[tool.reconlint]", ["put the keys at the top"]),
        ("strict = ", ["not valid TOML"]),
        ("strict = true".encode("utf-16"), ["save it as UTF-8"]),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_cure(project, content, parts):
    project.write(".reconlint.toml", content)
    message = refusal()
    assert all(part in message for part in [".reconlint.toml", *parts]), message


def test_a_mistake_in_pyproject_gives_the_whole_key(project):
    project.write("pyproject.toml", "[tool.reconlint]\nstrct = true")
    assert "pyproject.toml: tool.reconlint.strct: unknown key; did you mean `strict`?" in refusal()


def test_the_vocabulary_reaches_the_analysis(project):
    source = GO_BUG.replace('apierrors "k8s.io/apimachinery/pkg/api/errors"', '"example.com/platform/kit"')
    project.write(GO_PATH, source.replace("apierrors.IsNotFound", "kit.Vanished"))
    assert BUG not in found()
    project.write(".reconlint.toml", 'vocabulary.tests-notfound = ["example.com/platform/kit.Vanished"]')
    assert found() == [BUG]


def test_naming_a_strict_only_rule_turns_on_its_tier_alone(monkeypatch):
    rules = {**catalogue(), RULE: catalogue()[RULE]._replace(strict_only=True)}
    monkeypatch.setattr(policies, "catalogue", lambda: rules)
    assert RULE not in Policy(Settings()).rules | Policy(Settings(select=["notfound"])).rules
    assert RULE in Policy(Settings(strict=True)).rules
    named = Policy(Settings(select=[RULE, "notfound-as-error"]))
    assert named.reports(RULE, "strict", "a.go")
    assert named.reports("notfound-as-error", "default", "a.go")
    assert not named.reports("notfound-as-error", "strict", "a.go")
