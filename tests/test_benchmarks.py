"""The benchmarks' own logic, on a scratch repository that stands in for GitHub."""

import json
import shlex
import shutil
import sys

import pytest

import planted
import score
import understood
import wild
from checkouts import Checkouts, Key
from regressions import Fate, Located, compare
from scratch import GO_BUG, GO_FIXED, GO_LINE, GO_PATH, RULE, Project

REPOSITORY = "example/widgets"
PADDING = "// A comment that moves every line.\n" * 30
OTHER_INPUTS = {
    "config/crd.yaml": "kind: CustomResourceDefinition\n",
    ".github/workflows/ci.yml": "on: push\n",
    "Makefile": "all:\n",
    "hack/deploy.sh": "true\n",
}


@pytest.fixture
def commits(tmp_path):
    """A bug, the same bug further down, and its fix."""
    project = Project.create(tmp_path / "remote" / REPOSITORY)
    project.write("vendor/example.com/lib/lib.go", "package lib\n")
    project.write("config/role.yaml", "kind: Role\n")
    for path, text in OTHER_INPUTS.items():
        project.write(path, text)
    found = {}
    for name, text in (("bug", GO_BUG), ("moved", PADDING + GO_BUG), ("fixed", GO_FIXED)):
        project.write(GO_PATH, text)
        found[name] = project.commit()
    return found


@pytest.fixture
def remote(tmp_path):
    return f"{tmp_path}/remote/{{owner}}/{{name}}"


@pytest.fixture
def options(tmp_path, remote):
    return ["--remote", remote, "--work", str(tmp_path / "work")]


def test_a_commit_is_fetched_once_and_exported_without_vendored_code(commits, remote, tmp_path):
    trees = Checkouts(tmp_path / "work", remote=remote)
    tree = trees.tree(REPOSITORY, commits["bug"])
    assert (tree / GO_PATH).read_text() == GO_BUG
    assert not (tree / "vendor").exists()
    assert {path: (tree / path).read_text() for path in OTHER_INPUTS} == OTHER_INPUTS
    assert not (tree / "config/role.yaml").exists()

    shutil.move(tmp_path / "remote", tmp_path / "gone")
    assert (trees.tree(REPOSITORY, commits["bug"], vendor=True) / "vendor/example.com/lib/lib.go").exists()
    with pytest.raises(SystemExit, match="git fetch failed"):
        trees.tree(REPOSITORY, commits["fixed"])


def test_a_given_clone_spares_the_fetch(commits, remote, tmp_path):
    trees = Checkouts(tmp_path / "work", clones=remote, remote=str(tmp_path / "nowhere"))
    assert (trees.tree(REPOSITORY, commits["fixed"]) / GO_PATH).read_text() == GO_FIXED


def test_verdicts(commits, options, tmp_path, capsys):
    at_return, in_trace, elsewhere = [GO_LINE, GO_LINE], [GO_LINE - 4, GO_LINE - 4], [1, 3]
    expected = [
        ("bug", "bug", "fixed", at_return, "ok"),
        ("bug", "bug", None, in_trace, "ok"),
        ("bug", "bug", "moved", at_return, "survives the fix"),
        ("bug", "bug", "fixed", elsewhere, "missed"),
        ("clean", "bug", None, at_return, "false alarm"),
        ("clean", "bug", None, in_trace, "ok"),
        ("clean", "fixed", None, [1, 30], "ok"),
    ]
    shared = {"rule": RULE, "tier": "default", "lang": "go", "repo": REPOSITORY, "path": GO_PATH}
    cases = [
        {**shared, "kind": kind, "commit": commits[commit], "fixed": commits.get(fixed), "lines": lines}
        for kind, commit, fixed, lines, _ in expected
    ]
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))

    score.main([*options, "--cases", str(tmp_path / "cases.jsonl"), "--verdicts", str(tmp_path / "verdicts")])

    verdicts = [json.loads(line)["verdict"] for line in (tmp_path / "verdicts").read_text().splitlines()]
    assert verdicts == [case[-1] for case in expected]
    assert f"| `{RULE}` | 2/4 | - | 2/3 |" in capsys.readouterr().out


def test_a_run_is_compared_sampled_and_rated(commits, options, tmp_path, capsys):
    def run(commit, *more):
        listed = tmp_path / "repositories.tsv"
        listed.write_text(f"repository\tcommit\tset\n{REPOSITORY}\t{commit}\tfresh\n")
        return wild.main(["run", *options, "--repositories", str(listed), *more]), capsys.readouterr().out

    old, new, labels = (str(tmp_path / name) for name in ("old.json", "new.json", "labels.tsv"))
    code, printed = run(commits["bug"], old)
    assert code == 0
    assert f"| `{RULE}` | 1 | 1 |" in printed

    saved = json.loads((tmp_path / "old.json").read_text())
    saved[REPOSITORY]["findings"][0]["line"] = 1
    (tmp_path / "old.json").write_text(json.dumps(saved))
    _, printed = run(commits["bug"], new, "--against", old)
    assert f"Added: 1\n- {REPOSITORY} {GO_PATH}:{GO_LINE} {RULE}" in printed
    assert f"Removed: 1\n- {REPOSITORY} {GO_PATH}:1 {RULE}" in printed

    wild.main(["sample", new])
    (tmp_path / "labels.tsv").write_text(capsys.readouterr().out.replace("\t\t\n", "\treal\t\n"))
    wild.main(["precision", new, "--labels", labels])
    assert f"| `{RULE}` | 1 | 1/1 (100%) | 1/1 (100%) |" in capsys.readouterr().out

    wild.main(["save", new])
    (tmp_path / "saved.tsv").write_text(capsys.readouterr().out)
    wild.main(["compare", new, "--saved", str(tmp_path / "saved.tsv"), "--labels", labels])
    assert f"| `{RULE}` | 1/1 (100%) | - | 0 | 0 | 0 |" in capsys.readouterr().out

    code, printed = run(commits["bug"], new, "--command", "git")
    assert code == 1
    assert f"Failed to run: 1\n- {REPOSITORY}: exit" in printed

    code, printed = run(commits["fixed"], new, "--offline")
    assert code == 1
    assert f"- {REPOSITORY}: no clone of {REPOSITORY} holds" in printed


def at(line, *trace, rule=RULE, tier="default"):
    return Located(Key(REPOSITORY, rule, GO_PATH, line), tier, frozenset(trace))


@pytest.mark.parametrize(
    ("verdict", "new", "fates"),
    [
        ("real", [at(20)], [Fate.REAL_KEPT]),
        ("real", [at(15)], [Fate.REAL_KEPT]),
        ("real", [at(30, 20)], [Fate.REAL_KEPT]),
        ("real", [at(20, rule="notfound-as-error")], [Fate.REAL_KEPT]),
        ("real", [at(20, tier="strict")], [Fate.REAL_STRICT]),
        ("real", [at(30, 15)], [Fate.REAL_LOST, Fate.NEW_UNLABELLED]),
        ("real", [at(20, rule="requeue-with-error")], [Fate.REAL_LOST, Fate.NEW_UNLABELLED]),
        ("false", [at(20)], [Fate.FALSE_KEPT]),
        ("false", [at(20, tier="strict")], [Fate.FALSE_GONE]),
    ],
)
def test_a_saved_finding_is_followed_along_its_trace_and_to_a_sibling_rule(verdict, new, fates):
    old = at(20, 15)
    assert [change.fate for change in compare([old], new, {old.key: verdict})] == fates


def test_a_finding_that_stayed_does_not_stand_for_its_neighbour():
    old = [at(20), at(30, 20)]
    changes = compare(old, old[1:], {finding.key: "real" for finding in old})
    assert [change.fate for change in changes] == [Fate.REAL_LOST, Fate.REAL_KEPT]


def test_a_sample_is_capped_and_survives_a_small_change():
    def run(lines):
        findings = [{"rule": RULE, "tier": "default", "path": GO_PATH, "line": line} for line in lines]
        return {REPOSITORY: {"findings": findings}}

    drawn = wild.sample(run(range(100)), seed=1, size=30)
    assert len(drawn) == 30
    assert len(set(drawn) & set(wild.sample(run(range(101)), seed=1, size=30))) >= 29
    assert drawn != wild.sample(run(range(100)), seed=2, size=30)


def test_a_listed_controller_that_is_not_shown_is_not_understood(commits, options, tmp_path, capsys):
    seen = {"understood": True, "finalizers": ["f"], "resources": [{"external": True}]}
    shown = [
        {"path": "a.go", "line": 1, **seen},
        {"path": "e.go", "line": 1, **seen, "finalizers": []},
        {"path": "f.go", "line": 1, **seen, "resources": []},
        {"path": "b.go", "line": 1, "understood": False},
        {"path": "c.py", "line": 1, **seen, "handlers": [{"path": "c.py", "line": 9}]},
    ]
    listed = ["a.go\t1\tyes", "b.go\t1\tyes", "c.py\t9\tno", "d.go\t1\tno", "e.go\t1\tno", "f.go\t1\tyes"]
    files = {
        "controllers": "repository\tpath\tline\texternal\n" + "".join(f"{REPOSITORY}\t{row}\n" for row in listed),
        "repositories": f"repository\tcommit\n{REPOSITORY}\t{commits['bug']}\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        options += [f"--{name}", str(tmp_path / name)]
    show = shlex.join([sys.executable, "-c", f"print({json.dumps({'controllers': shown})!r})"])

    understood.main([*options, "--command", show])

    printed = capsys.readouterr().out
    assert f"- not shown: {REPOSITORY} d.go:1" in printed
    assert "| Python | 1/1 (100%) | - |\n| **All** | 2/6 (33%) | 1/3 (33%) |" in printed


def test_a_plant_counts_only_if_it_adds_a_finding(commits, options, tmp_path, capsys):
    def plant(name, commit, first, last, text):
        edits = [{"path": GO_PATH, "first": first, "last": last, "text": text}]
        place = {"repo": REPOSITORY, "commit": commits[commit], "path": GO_PATH, "lines": [GO_LINE, GO_LINE + 1]}
        return json.dumps({"id": name, "rule": RULE, "lang": "go", "edits": edits, **place})

    lost_return = plant("lost-return", "fixed", GO_LINE - 1, GO_LINE - 1, "")
    already_there = plant("already-there", "bug", 1, 0, "// One more line.\n")
    (tmp_path / "plants.jsonl").write_text(f"{lost_return}\n{already_there}\n")

    planted.main([*options, "--plants", str(tmp_path / "plants.jsonl")])

    printed = capsys.readouterr().out
    assert "- missed: already-there" in printed
    assert "| **All** | 1/2 (50%) |" in printed
    assert (Checkouts(tmp_path / "work").tree(REPOSITORY, commits["fixed"]) / GO_PATH).read_text() == GO_FIXED
