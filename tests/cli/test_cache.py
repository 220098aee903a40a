"""The cache and further processes change how long a run takes, and nothing else."""

import importlib
import json
import os
import random
import re
import shutil
import subprocess
import sys

import pytest

from reconlint.rule import all_rules
from reconlint.run import cache, workers
from reconlint.run.root_rules import RootRules
from scratch import CHECKOUT, COMMAND, GO_BUG, GO_FIXED, GO_PATH, PYTHON_BUG, RULE, cli, found, posix_only, refusal

ERRORS = 'import apierrors "k8s.io/apimachinery/pkg/api/errors"\n'
SIFTS = "{\n\tif apierrors.IsNotFound(err) {\n\t\treturn nil\n\t}\n\treturn err\n}\n"
KEEPS = SIFTS.replace("nil", "err")


def controller(package, returned, imported="", extra="", field=""):
    """It returns NotFound unless the expression sifts that out."""
    start, end = GO_BUG.index("\t\tif apierrors"), GO_BUG.index("\t}\n\treturn ctrl.Result{}, nil")
    code = f"{GO_BUG[:start]}\t\treturn ctrl.Result{{}}, {returned}\n{GO_BUG[end:]}{extra}"
    code = code.replace("package controller", f"package {package}").replace("seen map[string]bool", field)
    return code.replace("\tv1 ", f'\t"example.com/widgets/{imported}"\n\tv1 ' if imported else "\tv1 ")


def helper(package, header, before=""):
    """Absent, right, wrong by an edit of the same size, and broken."""
    start = f"package {package}\n\n{ERRORS}{before}\n{header} "
    return [start + SIFTS, start + KEEPS, start + KEEPS, None, start + "{\n\treturn err err\n}\n"]


WIRING = """\
package main

import "example.com/widgets/field"

%s
func main() {
	_ = &field.WidgetReconciler{Sift: %s}
}
"""
GO_VERSIONS = {
    GO_PATH: [
        GO_BUG,
        GO_FIXED,
        "\n" + GO_BUG,
        GO_FIXED.replace("\twidget :=", f"\t//reconlint:ignore {RULE} x\n\twidget :="),
    ],
    "direct/c.go": [controller("direct", "outer.Sift(err)", "outer")],
    "outer/sift.go": ['package outer\n\nimport "example.com/widgets/inner"\n\nvar Sift = inner.Sift\n'],
    "inner/doc.go": ["package inner\n", None],
    "inner/sift.go": helper("inner", "func Sift(err error) error"),
    "dynamic/c.go": [
        controller("dynamic", "r.s.Sift(err)", "", "\ntype S interface{ Sift(err error) error }\n", "s S")
    ],
    "unrelated/doc.go": ["package unrelated\n"],
    "unrelated/sift.go": helper("unrelated", "func (s Sifter) Sift(err error) error", "\ntype Sifter struct{}\n"),
    "field/c.go": [controller("field", "r.Sift(err)", field="Sift func(error) error")],
    "cmd/main.go": [
        WIRING % (ERRORS, value)
        for value in ("nil", *(f"func(err error) error {body[:-1]}" for body in (SIFTS, KEEPS)))
    ],
    "go.mod": ["module example.com/widgets\n"] * 3 + ["module example.com/gadgets\n"],
    ".reconlint.toml": [
        None,
        "strict = true\n",
        f'ignore = ["{RULE}"]\n',
        '[vocabulary]\nignores-notfound = ["Sift"]\n',
    ],
}

HANDLER = PYTHON_BUG.replace(
    "        if error.status == 404:\n            pass\n        raise\n", "        %s(error)\n"
)
RAISES = "def sift(error):\n    if error.status == 404:\n        %s\n    raise error\n"
PYTHON_HELPERS = [RAISES % "return", RAISES % "pass  ", RAISES % "pass  ", "", None, "def sift(:\n"]
PYTHON_VERSIONS = {
    "plain/handlers.py": [PYTHON_BUG, "\n" + PYTHON_BUG, PYTHON_BUG.replace("pass", "return")],
    "direct/handlers.py": ["from outer import sift\n" + HANDLER % "sift"],
    "outer/__init__.py": ["from inner.errors import sift\n", "from inner.errors import *\n", RAISES % "return"],
    "inner/__init__.py": [""],
    "inner/errors.py": PYTHON_HELPERS,
    "dotted/handlers.py": ["from alias import sift\n" + HANDLER % "sift"],
    "alias.py": ["import library\n\nsift = library.errors.sift\n"],
    "library/__init__.py": [""],
    "library/errors.py": PYTHON_HELPERS,
}


def write(project, path, content):
    """The file keeps its time."""
    file = project.root / path
    if content is None:
        file.unlink(missing_ok=True)
    else:
        project.write(path, content)
        os.utime(file, (1e9, 1e9))


def populate(project, versions):
    for path, contents in versions.items():
        write(project, path, contents[0])


def output(*arguments):
    result = cli("check", *arguments)
    assert result.exit_code in (0, 1), result.stderr
    return result.stdout


@pytest.fixture
def analysed(monkeypatch, tmp_path):
    """Gives the file and process of each root that was analysed since it was last called."""
    log, run = tmp_path / "analysed", RootRules.run

    def logged(self, root, is_wanted):
        with log.open("a") as file:
            print(root.function.source.path, os.getpid(), file=file)
        return run(self, root, is_wanted)

    def take():
        lines = log.read_text().splitlines() if log.exists() else []
        log.write_text("")
        return [tuple(line.split()) for line in lines]

    monkeypatch.setattr(RootRules, "run", logged)
    return take


@pytest.mark.parametrize("versions", [GO_VERSIONS, PYTHON_VERSIONS], ids=["go", "python"])
def test_warm_equals_cold_through_random_edits(project, versions):
    populate(project, versions)
    project.commit()
    chance, seen = random.Random(1), set()
    for _ in range(25):
        path = chance.choice([path for path, contents in versions.items() if contents[1:]])
        write(project, path, chance.choice(versions[path]))
        named = path if (project.root / path).exists() else "."
        for arguments in ([], chance.choice([[named], ["--since=HEAD", named], ["--strict", "--format=json"]])):
            seen.add(cold := output("--no-cache", *arguments))
            assert output(*arguments) == cold
    assert len(seen) > 10


@posix_only
@pytest.mark.parametrize(
    ("versions", "edited", "again"),
    [
        (GO_VERSIONS, "inner/sift.go", "direct/c.go"),
        (GO_VERSIONS, "unrelated/sift.go", "dynamic/c.go"),
        (GO_VERSIONS, "cmd/main.go", "field/c.go"),
        (PYTHON_VERSIONS, "inner/errors.py", "direct/handlers.py"),
        (PYTHON_VERSIONS, "library/errors.py", "dotted/handlers.py"),
    ],
)
def test_each_edit_reaches_the_root_that_depends_on_it(project, analysed, versions, edited, again):
    populate(project, versions)
    seen = set()
    for content in (None, *versions[edited][:3]):
        write(project, edited, content)
        cold = output("--no-cache", "--strict")
        assert output("--strict") == cold
        seen.add(cold.count("-->"))
    assert len(seen) > 1
    analysed()
    write(project, edited, versions[edited][2] + "\n")
    output("--strict")
    paths = {path for path, _ in analysed()}
    assert again in paths
    assert GO_PATH not in paths


@posix_only
def test_an_unchanged_project_and_the_old_side_are_not_analysed_again(project, analysed):
    project.write(GO_PATH, GO_BUG)
    project.commit()
    first = output()
    assert analysed()
    assert (output(), analysed()) == (first, [])
    project.write(GO_PATH, "\n" + GO_BUG)
    assert "-->" not in output("--since=HEAD", GO_PATH)
    assert len(analysed()) == 1


@posix_only
@pytest.mark.parametrize("fixture", ["notfound-as-error/workqueues.go", "status-not-persisted/replaced_view.py"])
def test_a_root_with_a_worker_or_a_decorator_is_found_again(project, analysed, cache_folder, fixture):
    project.write(fixture, (CHECKOUT / "fixtures" / fixture).read_text())
    first = output()
    assert analysed()
    assert not any(b" at 0x" in entry.read_bytes() for entry in cache_folder.rglob("*") if entry.is_file())
    project.write("README.md", "Another file makes it another scan.\n")
    assert (output(fixture).count("-->"), analysed()) == (first.count("-->"), [])


@posix_only
def test_a_python_hook_analyses_only_the_handlers_that_reach_the_file(project, analysed):
    wrapper = "\n\nclass Status:\n    def update(self):\n        self._save()\n\n    def _save(self):\n        pass\n"
    project.write("one.py", PYTHON_BUG + wrapper)
    project.write("other.py", PYTHON_BUG.replace("    try:", "    _.update(a=1)\n    try:") + wrapper)
    output("--no-cache", "one.py")
    assert {path for path, _ in analysed()} == {"one.py"}


@pytest.mark.parametrize(
    "damage", [lambda text: b"", lambda text: text[:-9], lambda text: text.replace(b",24,", b",23,")]
)
def test_a_damaged_entry_is_a_miss(project, cache_folder, damage):
    project.write(GO_PATH, GO_BUG)
    first = output()
    entries = list(cache_folder.rglob("*.json"))
    assert entries
    for entry in entries:
        assert json.loads(entry.read_bytes().partition(b"\n")[2])
        entry.write_bytes(damage(entry.read_bytes()))
    assert output() == first


def test_a_cache_that_cannot_be_written_costs_only_time(project, monkeypatch):
    project.write(GO_PATH, GO_BUG)
    monkeypatch.setenv("RECONLINT_CACHE_DIR", str(project.root / "go.mod" / "cache"))
    assert output() == output("--no-cache")


def test_no_cache_writes_nothing(project, cache_folder):
    project.write(GO_PATH, GO_BUG)
    assert found("--no-cache")
    assert not cache_folder.exists()


def test_runs_at_once_agree(project):
    populate(project, GO_VERSIONS)
    runs = [subprocess.Popen([*COMMAND, "check"], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert {run.communicate()[0] for run in runs} == {output(), output("--no-cache")}


def test_it_is_bounded_and_deletes_only_its_own_files(cache_folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1000)
    store = cache.Cache(str(cache_folder))
    for number in range(9):
        store.put(str(number), "x" * 200)
        os.utime(store._path(str(number)), (number, number))
    foreign = cache_folder / "reconlint-results" / "notes.json"
    foreign.write_text("x" * 2000)
    store.get("0")
    store.trim()
    assert [number for number in range(9) if store.get(str(number))] == [0, 7, 8]
    assert foreign.exists()


def test_other_code_or_another_parser_starts_afresh(project, tmp_path, monkeypatch, cache_folder):
    copy = tmp_path / "installed"
    shutil.copytree(CHECKOUT / "reconlint", copy / "reconlint")
    shutil.copytree(CHECKOUT / "rules", copy / "reconlint" / "rules")
    monkeypatch.setenv("PYTHONPATH", str(copy))
    project.write(GO_PATH, GO_BUG)

    def entries():
        assert subprocess.run([*COMMAND, "check"], capture_output=True).returncode == 1
        return len(list(cache_folder.rglob("*.json")))

    first = entries()
    with (copy / "reconlint" / "rules" / "notfound_fallthrough.py").open("a") as rule:
        rule.write("# changed\n")
    assert entries() == 2 * first
    (copy / "tree_sitter_go-99.0.dist-info").mkdir()
    assert entries() == entries() == 3 * first


def imported(*arguments):
    done = subprocess.run([sys.executable, "-v", *COMMAND[1:], "check", *arguments], capture_output=True, text=True)
    assert done.returncode in (0, 1)
    return set(re.findall(r"^import '(libcst|tree_sitter|reconlint\.rules\.)", done.stderr, re.MULTILINE))


def test_parsers_and_rules_are_imported_only_for_controller_code_that_changed(project):
    project.write(GO_PATH, GO_BUG)
    project.write("handlers.py", PYTHON_BUG)
    project.write("text/text.go", 'package text\n\nfunc Hello() string { return "hello" }\n')
    project.write("tool.py", "def hello():\n    return 1\n")
    project.write("README.md", "Widgets\n")
    assert imported("text/text.go", "tool.py", "README.md") == set()
    assert imported() == {"libcst", "tree_sitter", "reconlint.rules."}
    assert imported() == set()


def test_a_rule_is_declared_as_its_module_has_it():
    for rule in all_rules():
        real = importlib.import_module(f"reconlint.rules.{rule.name.replace('-', '_')}").RULE
        assert rule._replace(check=real.check, check_scripts=rule.check_scripts and real.check_scripts) == real


@posix_only
@pytest.mark.parametrize("inner", [1, 4], ids=["sound", "syntax error"])
def test_several_processes_give_the_same_output(project, analysed, monkeypatch, inner):
    populate(project, GO_VERSIONS | PYTHON_VERSIONS)
    write(project, "inner/sift.go", GO_VERSIONS["inner/sift.go"][inner])
    alone = output("--no-cache", "--jobs=1")
    assert len({process for _, process in analysed()}) == 1
    monkeypatch.setattr(workers, "TRIAL_SECONDS", 0)
    monkeypatch.setattr(workers, "WORTHWHILE_SECONDS", 0)
    assert output("--jobs=3") == alone
    assert len({process for _, process in analysed()}) > 1
    write(project, "unrelated/sift.go", GO_VERSIONS["unrelated/sift.go"][1])
    assert output() == output("--no-cache", "--jobs=1")


@posix_only
def test_the_work_of_a_process_that_dies_is_done_again(project, monkeypatch):
    populate(project, GO_VERSIONS)
    alone = output("--no-cache", "--jobs=1")
    monkeypatch.setattr(workers, "is_long", lambda *_: True)
    monkeypatch.setattr("reconlint.run.coverage.Coverage._work", lambda *_: os._exit(1))
    assert output("--jobs=2") == alone


def test_jobs_must_be_positive(project):
    assert "--jobs" in refusal("--jobs=0")
