"""Several configurations in one project."""

import pickle

import pytest

from reconlint.project.files import Files
from reconlint.run.config import Flags
from reconlint.run.policy import load_policy
from scratch import GO_BUG, GO_RETURN, RULE, cli, found, refusal, report

A, B = "services/a/ctl/widget.go", "services/b/ctl/widget.go"
IGNORING = f'ignore = ["{RULE}"]'


@pytest.fixture(autouse=True)
def services(project):
    project.write(A, GO_BUG)
    project.write(B, GO_BUG)


def paths(*arguments):
    return [path for rule, path, _ in found(*arguments) if rule == RULE]


@pytest.mark.parametrize(
    "setting",
    [
        IGNORING,
        'select = ["status"]',
        'exclude = ["/ctl"]',
        'exclude = ["ctl/"]',
        'exclude = ["ctl/*.go"]',
        'exclude = ["widget.go"]',
        'per-path-ignores."/ctl/**" = ["notfound"]',
    ],
)
@pytest.mark.parametrize(("name", "header"), [(".reconlint.toml", ""), ("pyproject.toml", "[tool.reconlint]\n")])
def test_a_subfolders_settings_apply_to_it_alone(project, name, header, setting):
    project.write(f"services/a/{name}", header + setting)
    assert paths() == paths(A, B) == [B]


def test_the_nearest_configuration_is_the_only_one(project):
    project.write(".reconlint.toml", IGNORING)
    project.write("services/a/.reconlint.toml", "")
    project.write("services/b/pyproject.toml", "[project]")
    assert paths() == [A]
    assert paths("--config", ".reconlint.toml") == []
    assert paths("--ignore", RULE) == []
    assert paths("--select", RULE) == [A, B]


def test_patterns_in_a_folder_with_an_odd_name(project):
    project.write("[x] é/.reconlint.toml", 'exclude = ["*.go", "!kept.go"]')
    project.write("[x] é/one/kept.go", GO_BUG)
    project.write("[x] é/two/widget.go", GO_BUG)
    assert paths("[x] é") == ["[x] é/one/kept.go"]


def test_severity_and_failing_are_by_folder(project):
    project.write("services/a/.reconlint.toml", f'fail-on = "error"\nseverities.{RULE} = "warning"')
    assert [finding["severity"] for finding in report()["findings"]] == ["warning", "error"]
    assert [cli("check", path).exit_code for path in (A, B, ".")] == [0, 1, 1]


def test_strict_is_by_folder(project):
    for path in (A, B):
        project.write(path, GO_BUG.replace(GO_RETURN, "\t\treturn ctrl.Result{RequeueAfter: 5}, err\n"))
    project.write("services/a/.reconlint.toml", "strict = true")
    assert [path for rule, path, _ in found() if rule == "requeue-with-error"] == [A]


def test_a_vocabulary_stays_in_its_folder(project):
    source = GO_BUG.replace('apierrors "k8s.io/apimachinery/pkg/api/errors"', '"example.com/platform/kit"')
    for path in (A, B):
        project.write(path, source.replace("apierrors.IsNotFound", "kit.Vanished"))
    project.write("services/b/.reconlint.toml", 'vocabulary.tests-notfound = ["kit.Vanished"]')
    assert paths() == [B]
    assert report()["summary"]["controllers"] == 2


def test_an_ignore_comment_for_a_rule_that_is_off_in_its_folder_is_left_alone(project):
    project.write(A, GO_BUG.replace(GO_RETURN, f"//reconlint:ignore finalizers-clobbered reason\n{GO_RETURN}"))
    assert "bad-ignore" in [rule for rule, _, _ in found()]
    project.write("services/a/.reconlint.toml", 'ignore = ["finalizers-clobbered"]')
    assert "bad-ignore" not in [rule for rule, _, _ in found()]


def test_each_folder_has_its_own_baseline(project):
    project.write("services/a/.reconlint.toml", 'baseline = "known.json"')
    assert "known.json" in refusal()
    assert paths(B) == [B]
    assert cli("check", "--write-baseline", "services/a/known.json").exit_code == 0
    assert (paths(), report()["summary"]["notes"]) == ([B], [])
    assert paths("--no-baseline") == [A, B]
    assert paths("--baseline", "services/a/known.json") == []


def test_extend_keeps_the_outer_files_paths_and_merges_tables(project):
    project.write(".reconlint.toml", 'severities.notfound = "warning"\nexclude = ["/services/b/ctl/"]')
    for name in "ab":
        own = 'extend = "../../.reconlint.toml"\nseverities.status = "error"'
        project.write(f"services/{name}/.reconlint.toml", own)
    assert [(finding["path"], finding["severity"]) for finding in report()["findings"]] == [(A, "warning")]
    project.write("services/b/.reconlint.toml", f"{own}\nexclude = []")
    assert paths() == [A, B]


def test_a_shared_file_elsewhere_speaks_of_the_folder_that_extends_it(project, monkeypatch):
    project.write("lint/base.toml", 'exclude = ["/ctl"]')
    project.write("lint/team.toml", 'extend = "base.toml"')
    project.write("services/a/pyproject.toml", '[tool.reconlint]\nextend = "../../lint/team.toml"')
    assert paths() == [B]
    assert "configuration file" in refusal("--output-file", "lint/base.toml")
    monkeypatch.chdir("services")
    assert paths() == ["b/ctl/widget.go"]
    project.write("lint/base.toml", 'extend = "team.toml"')
    assert "extending itself" in refusal()


@pytest.mark.parametrize("pattern", ["services/a/", "a", "/services/a/**"])
def test_an_excluded_folder_cannot_opt_back_in(project, pattern):
    project.write(".reconlint.toml", f'exclude = ["{pattern}"]')
    project.write("services/a/ctl/.reconlint.toml", "broken")
    project.write("services/a/.reconlint.toml", "")
    assert paths() == [B]


def test_a_wrong_configuration_stops_only_runs_in_its_folder(project):
    project.write("services/a/.reconlint.toml", "strct = true")
    project.write("samples/.reconlint.toml", "no source obeys this")
    assert "services/a/.reconlint.toml: strct: unknown key" in refusal()
    assert paths("services/b", "samples") == [B]


def test_a_policy_reaches_a_spawned_process(project):
    project.write("services/a/.reconlint.toml", IGNORING)
    policy = pickle.loads(pickle.dumps(load_policy(Files(project.root), Flags())))
    assert [policy.reports(RULE, "default", path) for path in (A, B)] == [False, True]
