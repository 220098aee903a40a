"""`--since` and baselines."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from reconlint.output import FORMATS
from reconlint.run import isolation, old_side, scan
from scratch import (
    BROKEN_HELPER,
    CALLER,
    GO_BUG,
    GO_FIXED,
    GO_LINE,
    GO_PATH,
    GO_RETURN,
    HELPER,
    HELPER_PATH,
    PYTHON_BUG,
    PYTHON_PATH,
    RULE,
    Project,
    cli,
    found,
    go_bug,
    posix_only,
    refusal,
    report,
)

BASELINE = "baseline.json"
OTHER_PATH = "internal/controller/gadget_controller.go"


def entries(project):
    return [(entry["rule"], entry["path"]) for entry in json.loads((project.root / BASELINE).read_text())["entries"]]


def test_old_findings_pass_and_new_ones_fail(project, accept):
    project.write(GO_PATH, GO_BUG)
    option = accept()
    result = cli("check", option)
    assert result.exit_code == 0
    assert "1 already known" in result.stdout
    project.write(OTHER_PATH, go_bug("Gadget"))
    assert found(option) == [(RULE, OTHER_PATH, GO_LINE)]


def test_moving_and_reformatting_make_nothing_new(project, accept):
    project.write(GO_PATH, GO_BUG)
    project.write(PYTHON_PATH, PYTHON_BUG)
    option = accept()
    moved = "// Licence\n\n" + GO_BUG.replace(GO_RETURN, "return ctrl.Result{ }, /* why */\n err\n")
    project.write(GO_PATH, moved.replace("\n", "\r\n"))
    project.write(PYTHON_PATH, "\n\n" + PYTHON_BUG.replace('"', "'").replace("    ", "\t"))
    assert (len(found()), found(option)) == (2, [])


def test_a_deleted_return_is_new_on_an_unchanged_line(project, accept):
    project.write(GO_PATH, GO_FIXED)
    option = accept()
    project.write(GO_PATH, GO_BUG)
    assert found(option) == [(RULE, GO_PATH, GO_LINE)]


def test_a_second_copy_is_new_even_above_the_first(project, accept):
    project.write(PYTHON_PATH, PYTHON_BUG)
    option = accept()
    attempt = PYTHON_BUG[PYTHON_BUG.index("    try:") :]
    project.write(PYTHON_PATH, PYTHON_BUG.replace(attempt, attempt.replace("widgets", "gadgets") + attempt))
    assert len(found()) == 2
    assert found(option) == found()[:1]


def test_a_helper_alone_shows_what_is_new_in_its_caller(project, accept):
    project.write(GO_PATH, CALLER)
    project.write(HELPER_PATH, HELPER)
    option = accept()
    project.write(HELPER_PATH, BROKEN_HELPER)
    assert [(rule, path) for rule, path, _ in found(option, HELPER_PATH)] == [("notfound-as-error", GO_PATH)]
    assert found(accept(), HELPER_PATH) == []


def test_removing_an_ignore_comment_makes_its_finding_new(project, accept):
    project.write(GO_PATH, GO_BUG.replace(GO_RETURN, f"//reconlint:ignore {RULE} why\n{GO_RETURN}"))
    option = accept()
    project.write(GO_PATH, GO_BUG)
    assert found(option) == [(RULE, GO_PATH, GO_LINE)]


def test_since_compares_with_the_merge_base(project):
    project.write(GO_PATH, GO_BUG)
    project.commit()
    project.git("branch", "topic")
    project.write(GO_PATH, GO_FIXED)
    project.commit()
    project.git("switch", "topic")
    assert found("--since=main") == []


@pytest.mark.parametrize("staged", [True, False])
def test_since_follows_a_rename_but_not_a_copy(project, staged):
    file = project.write(GO_PATH, GO_BUG)
    project.write(".gitattributes", "*.go export-ignore")
    project.commit()
    project.write("pkg/é/moved.go", f"// Moved.\n{GO_BUG}")
    assert found("--since=HEAD") == [(RULE, "pkg/é/moved.go", GO_LINE + 1)]
    file.unlink()
    if staged:
        project.git("add", "--all")
    assert found("--since=HEAD") == found("--since=HEAD", "pkg") == []


def test_since_changes_nothing_in_the_repository(project):
    def snapshot():
        return {
            path: (path.stat().st_mtime_ns, path.read_bytes()) for path in project.root.rglob("*") if path.is_file()
        }

    project.write(GO_PATH, GO_BUG)
    project.commit()
    project.write(OTHER_PATH, go_bug("Gadget"))
    os.utime(GO_PATH, (1, 1))  # tempts git to refresh its index
    before = snapshot()
    assert len(found("--since=HEAD")) == 1
    assert snapshot() == before


def test_since_reads_no_old_side_for_a_clean_work_tree(project, monkeypatch):
    project.write(GO_PATH, GO_FIXED)
    project.commit()
    monkeypatch.delattr(old_side, "known_at")
    assert found("--since=HEAD") == []


def test_since_says_what_to_do(project, tmp_path):
    project.commit()
    project.git("branch", "old")
    project.commit()
    assert "git fetch origin" in refusal("--since=nowhere")
    assert "names no commit" in refusal("--since=--output=x")
    shallow = project.clone(tmp_path / "shallow", "--depth=1", "--no-single-branch")
    assert "git fetch --unshallow" in refusal("--since=origin/old", str(shallow.root))
    project.git("switch", "--orphan", "unrelated")
    project.write("a", "")
    project.commit()
    assert "no commit in common" in refusal("--since=main")
    shutil.move(project.root / ".git", tmp_path / "moved")
    assert "needs a git work tree" in refusal("--since=main")


@pytest.fixture
def two_bugs(project):
    project.write(GO_PATH, GO_BUG)
    project.write(OTHER_PATH, go_bug("Gadget"))
    cli("check", "--write-baseline", BASELINE)
    return project


def test_a_baseline_is_versioned_sorted_and_stable(two_bugs):
    before = (two_bugs.root / BASELINE).read_bytes()
    assert json.loads(before)["version"] == 2
    assert entries(two_bugs) == [(RULE, OTHER_PATH), (RULE, GO_PATH)]
    two_bugs.write(GO_PATH, f"\n\n{GO_BUG}")
    cli("check", "--write-baseline", BASELINE)
    assert (two_bugs.root / BASELINE).read_bytes() == before


def test_a_stale_entry_is_mentioned_only_by_a_run_that_covers_it(two_bugs):
    two_bugs.write(GO_PATH, GO_FIXED)
    result = cli("check", "--baseline", BASELINE)
    assert result.exit_code == 0
    assert f"1 stale baseline entry, no longer found ({RULE} in {GO_PATH})" in result.stdout
    for narrower in ([OTHER_PATH], [f"--ignore={RULE}"]):
        assert "stale" not in cli("check", "--baseline", BASELINE, *narrower).stdout


def test_writing_drops_only_what_the_run_covered(two_bugs):
    def write(*arguments):
        cli("check", "--write-baseline", BASELINE, *arguments)
        return [path for rule, path in entries(two_bugs) if rule == RULE]

    two_bugs.write(GO_PATH, GO_FIXED)
    assert write(OTHER_PATH) == write("--select=finalizer") == [OTHER_PATH, GO_PATH]
    two_bugs.write(GO_PATH, GO_BUG.replace("err != nil {", "err != { ("))
    assert write() == [OTHER_PATH, GO_PATH]
    two_bugs.write(GO_PATH, GO_FIXED)
    os.unlink(OTHER_PATH)
    assert write(GO_PATH) == [OTHER_PATH]
    assert write() == []


def test_writing_without_strict_keeps_strict_entries(two_bugs):
    file = two_bugs.root / BASELINE
    file.write_text(file.read_text().replace('"default"', '"strict"'))
    cli("check", "--write-baseline", BASELINE)
    assert len(entries(two_bugs)) == 4
    cli("check", "--write-baseline", BASELINE, "--strict", "--select", RULE)
    assert len(entries(two_bugs)) == 2


def test_a_failed_write_leaves_the_old_baseline(two_bugs, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = sorted(os.listdir()), entries(two_bugs)
    two_bugs.write(GO_PATH, GO_FIXED)
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in refusal("--write-baseline", BASELINE)
    assert (sorted(os.listdir()), entries(two_bugs)) == before


def test_the_configured_baseline_as_windows_saves_it(two_bugs, monkeypatch):
    text = (two_bugs.root / BASELINE).read_text()
    two_bugs.write(BASELINE, "\ufeff" + text.strip().replace("\n", "\r\n"))
    two_bugs.write(".reconlint.toml", f'baseline = "{BASELINE}"')
    monkeypatch.chdir("internal")
    assert (found(), len(found("--no-baseline"))) == ([], 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<<<<<<< HEAD", "invalid JSON"),
        ("[]", "is not a baseline"),
        ('{"version": 3, "entries": []}', "format version 3"),
        ('{"version": 1, "entries": [{"path": 1}]}', "entry 1 has no `path`"),
        ('{"version": 2, "entries": [{"sites": []}]}', "entry 1 has no `project`"),
    ],
)
def test_a_bad_baseline_is_neither_used_nor_overwritten(project, content, message):
    file = project.write(BASELINE, content)
    assert message in refusal("--baseline", BASELINE)
    assert message in refusal("--write-baseline", BASELINE)
    assert file.read_text() == content


def test_a_baseline_must_exist_and_serves_one_project(project, tmp_path):
    assert "create it with" in refusal("--baseline", BASELINE)
    other = Project.create(tmp_path / "other")
    assert "one project" in refusal("--write-baseline", BASELINE, ".", str(other.root))


def test_a_baseline_matches_with_or_without_git(project, tmp_path):
    project.write("operator/go.mod", "module example.com/operator\n")
    project.write("operator/a.go", GO_BUG)
    os.unlink("go.mod")
    cli("check", "operator", "--write-baseline", BASELINE)
    shutil.move(".git", tmp_path / "git")
    output = report("operator", "--baseline", BASELINE)
    assert (output["findings"], output["summary"]["known"], output["summary"]["notes"]) == ([], 1, [])
    cli("check", "operator", "--write-baseline", BASELINE)
    assert len(entries(project)) == 1
    shutil.move(tmp_path / "git", ".git")
    assert found("--baseline", BASELINE) == []


def test_writing_keeps_the_entries_of_another_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        Project(tmp_path).write(f"{name}/go.mod", f"module example.com/{name}\n")
        Project(tmp_path).write(f"{name}/c.go", GO_BUG)
    cli("check", "a", "--write-baseline", BASELINE)
    assert found("b", "--baseline", BASELINE) == [(RULE, "b/c.go", GO_LINE)]
    cli("check", "b", "--write-baseline", BASELINE)
    assert found("a", "--baseline", BASELINE) == found("b", "--baseline", BASELINE) == []


def test_a_baseline_may_be_moved_or_serve_another_checkout(two_bugs, tmp_path, monkeypatch):
    os.renames(BASELINE, f"ci/{BASELINE}")
    assert found("--baseline", f"ci/{BASELINE}") == []
    cli("check", "--write-baseline", f"ci/{BASELINE}")
    assert len(json.loads((two_bugs.root / "ci" / BASELINE).read_text())["entries"]) == 2
    cli("check", "--write-baseline", str(tmp_path / BASELINE))
    two_bugs.commit()
    monkeypatch.chdir(two_bugs.clone(tmp_path / "clone").root)
    assert found("--baseline", str(tmp_path / BASELINE)) == []


def test_what_a_sparse_checkout_leaves_out_is_kept_and_excuses_no_copy(project, accept):
    project.write("a/c.go", GO_FIXED)
    project.write("b/c.go", GO_BUG)
    project.commit()
    option = accept()
    project.git("sparse-checkout", "set", "a")
    project.write("a/c.go", GO_BUG)
    assert found(option) == [(RULE, "a/c.go", GO_LINE)]
    if "baseline" in option:
        cli("check", "--write-baseline", BASELINE)
        assert entries(project) == [(RULE, "a/c.go"), (RULE, "b/c.go")]


@pytest.mark.parametrize("ref", ["main", "HEAD"])
def test_a_merge_under_way_brings_nothing_new(project, ref):
    project.write(OTHER_PATH, go_bug("Gadget"))
    project.commit()
    project.git("branch", "topic")
    project.write(GO_PATH, GO_BUG)
    project.write(OTHER_PATH, "// main\n" + go_bug("Gadget"))
    project.commit()
    project.git("switch", "topic")
    project.write(OTHER_PATH, "// topic\n" + go_bug("Gadget"))
    project.commit()
    assert subprocess.run(["git", "merge", "main"], capture_output=True).returncode == 1
    project.write(OTHER_PATH, "// both\n" + go_bug("Gadget"))
    assert (len(found()), found("--since", ref)) == (2, [])
    project.write(PYTHON_PATH, PYTHON_BUG)
    assert [path for _, path, _ in found("--since", ref)] == [PYTHON_PATH]


@posix_only
@pytest.mark.parametrize("absolute", [False, True])
def test_the_old_side_follows_links_as_they_were(project, absolute):
    def link(name):
        (project.root / "pkg/c.go").unlink(missing_ok=True)
        (project.root / "pkg/c.go").symlink_to(project.root / name if absolute else f"../{name}")

    project.write("pkg/doc.go", "package controller\n")
    project.write("buggy.in", GO_BUG)
    project.write("fixed.in", GO_FIXED)
    link("fixed.in")
    project.commit()
    project.write("fixed.in", GO_BUG)
    assert len(found("--since=HEAD")) == 1
    link("buggy.in")
    assert len(found("--since=HEAD")) == 1
    project.commit()
    project.write("buggy.in", f"// Edited.\n{GO_BUG}")
    assert found("--since=HEAD") == []
    link("fixed.in")
    assert found("--since=HEAD") == []


def test_an_edit_that_git_is_told_to_overlook_is_new(project):
    project.write(GO_PATH, GO_FIXED)
    project.commit()
    project.git("update-index", "--assume-unchanged", GO_PATH)
    project.write(GO_PATH, GO_BUG)
    assert len(found("--since=HEAD")) == 1


@posix_only
def test_each_side_is_analysed_once_in_one_process(project, monkeypatch, tmp_path):
    def logged(*arguments, **options):
        with open(tmp_path / "log", "a") as log:
            print(os.getpid(), file=log)
        return real(*arguments, **options)

    real = scan.scan
    project.write(GO_PATH, CALLER)
    project.write(HELPER_PATH, HELPER)
    project.commit()
    project.write(HELPER_PATH, BROKEN_HELPER)
    monkeypatch.setattr(scan, "scan", logged)
    monkeypatch.setattr(isolation, "_can_fork", lambda: True)
    assert cli("check", "--since=HEAD", HELPER_PATH).stdout.count("-->") == 1
    first, second = (tmp_path / "log").read_text().split()
    assert first == second


@pytest.mark.skipif(sys.platform != "linux", reason="needs names that are not UTF-8")
def test_a_folder_name_that_is_not_utf8(project, accept, monkeypatch, tmp_path):
    folder = os.fsdecode(b"caf\xe9")
    project.write(f"{folder}/a.go", GO_BUG)
    project.write(f"{folder}/a.py", PYTHON_BUG)
    option = accept()
    project.write(f"{folder}/a.go", f"// Edited.\n{GO_BUG}")
    project.write(f"{folder}/b.go", go_bug("Gadget"))
    assert found(option, f"{folder}/a.go", f"{folder}/b.go", f"{folder}/a.py") == [(RULE, f"{folder}/b.go", GO_LINE)]
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    for form in FORMATS:
        assert cli("check", "--format", form, f"{folder}/b.go").exit_code == 1
