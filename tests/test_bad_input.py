"""Odd, broken and oversized controllers, through the command line."""

import json
import subprocess

import pytest

from generated import (
    GO_PIECES,
    PYTHON_PIECES,
    go_chain,
    go_deleting,
    go_with,
    python_chain,
    python_with,
    repeated,
)
from scratch import (
    BROKEN_HELPER,
    CALLER,
    COMMAND,
    GO_BUG,
    GO_LINE,
    GO_PATH,
    HELPER_PATH,
    PYTHON_BUG,
    PYTHON_LINE,
    PYTHON_PATH,
    RULE,
    found,
    go_bug,
    posix_only,
)

GO_FINDING = (RULE, GO_PATH, GO_LINE)
PYTHON_FINDING = (RULE, PYTHON_PATH, PYTHON_LINE)
FINDINGS = {GO_PATH: GO_FINDING, PYTHON_PATH: PYTHON_FINDING}
OTHER_GO_PATH = "internal/controller/gadget_controller.go"
OTHER_PYTHON_PATH = "widgets/other.py"

MEMORY_CAP = 2**30
CPU_SECONDS = 30


def capped_findings(*options):
    """Of a run whose processes are killed if they pass the caps."""
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    done = subprocess.run([*COMMAND, "check", "--format=json", *options], capture_output=True, preexec_fn=cap)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)["findings"]


def places(findings, *rules):
    return [(it["rule"], it["path"], it["line"]) for it in findings if it["rule"] in rules]


def warnings(findings, words):
    return {(it["path"], words in it["message"]) for it in findings if it["rule"] == "not-analysed"}


@pytest.mark.parametrize(
    ("old", "new", "declarations"),
    [
        ("widget := &v1.Widget{}", "widget := new(v1.Widget{})", ""),
        ("delete(r.seen, req.Name)", "r.seen[req.Name] = *new(len(req.Name) > 1)", ""),
        (
            "apierrors.IsNotFound(err)",
            "gone[error](err)",
            "func gone[E error](e E) bool { return apierrors.IsNotFound(e) }",
        ),
        ("{}, err", "{}, same[error](err)", "func same[T any](it T) T { return it }"),
        ("{}, err", "{}, wrappers[0](err)", "var wrappers = []func(error) error{func(e error) error { return e }}"),
        ("{}, err", "{}, r.same[error](err)", "func (r *WidgetReconciler) same[T any](it T) T { return it }"),
    ],
    ids=["new-literal", "new-value", "generic-test", "generic-call", "indexed-call", "generic-method"],
)
def test_go_that_the_grammar_misreads_keeps_its_finding(project, old, new, declarations):
    assert old in GO_BUG
    project.write(GO_PATH, GO_BUG.replace(old, new) + declarations)

    assert found() == [GO_FINDING]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def update(", "def update[T = str, *Rest]("),
        ('"widgets", name)', '"widgets", f"{name + "-copy"!s:>{10}}")'),
        ('"widgets", name)', '"widgets", t"{name}")'),
        ("        raise\n", "        raise\n    except KeyError, ValueError:\n        pass\ntype Names[T] = list[T]\n"),
        ("except ApiException", "except* ApiException"),
        ("if error.status == 404:\n            pass", "match error.status:\n            case 404: pass"),
    ],
    ids=["type-parameters", "nested-quotes", "template", "bare-tuple", "except-star", "match"],
)
def test_recent_python_keeps_its_finding(project, old, new):
    assert old in PYTHON_BUG
    project.write(PYTHON_PATH, PYTHON_BUG.replace(old, new))

    assert found() == [PYTHON_FINDING]


@pytest.mark.parametrize(("coding", "word"), [("latin-1", "défaut"), ("cp1251", "сбой"), ("shift_jis", "表")])
def test_a_coding_cookie_is_obeyed(project, coding, word):
    source = PYTHON_BUG.replace("error", word).replace("\n\n\n", "\n\n")
    project.write(PYTHON_PATH, f"# -*- coding: {coding} -*-\n{source}".encode(coding))

    assert found() == [PYTHON_FINDING]


def test_recursion_in_go(project):
    project.write(GO_PATH, CALLER)
    project.write(
        HELPER_PATH,
        """package controller

import "example.com/widgets/ring"

type Tree struct { *Tree; Forest; kids []Tree }
type Forest struct{ *Tree }
type Visit func(Visit) Visit
type Alias = Alias

var first, second = second, first

func sift(err error) error {
	var again func(tree Tree, visit Visit, alias Alias)
	again = func(tree Tree, visit Visit, alias Alias) {
		again(tree.kids[0], visit(visit), alias.Next())
		tree.Prune(first)
	}
	again(Tree{}, nil, nil)
	if second {
		return sift(err)
	}
	return ring.Even(err, 2)
}
""",
    )
    project.write(
        "ring/ring.go",
        """package ring

import "example.com/widgets/internal/controller"

type Tree controller.Tree

func Even(err error, n int) error { if n == 0 { return err }; return odd(err, n-1) }
func odd(err error, n int) error  { return Even(err, n-1) }
""",
    )

    assert found() == found(HELPER_PATH) == [("notfound-as-error", GO_PATH, 20)]


def test_recursion_in_python(project):
    project.write(
        PYTHON_PATH, python_with("    ring.even(Egg(), name)\n", "from widgets import ring\nfrom .ring import Egg\n")
    )
    project.write(
        "widgets/ring.py",
        """\
from kubernetes import client
from widgets.handlers import Egg as Hen, update
from widgets.ring import *

first, second = second, first


class Egg(Hen):
    def hatch(self) -> "Egg":
        self.next = self.next.next
        return self.hatch().lay(first)


def even(egg, name):
    client.CoreV1Api().delete_namespace(name)
    return odd(egg.hatch(), name)


def odd(egg, name):
    update(name, second)
    return even(egg, name) or odd(egg, name)
""",
    )

    assert found() == [PYTHON_FINDING]


@pytest.mark.parametrize(
    ("path", "source", "line"),
    [
        (GO_PATH, GO_BUG.replace("r.seen, req", "r.seen,, req"), 22),
        (PYTHON_PATH, PYTHON_BUG.replace("== 404", "=== 404"), 12),
    ],
    ids=["go", "python"],
)
def test_a_syntax_error_in_a_controller_costs_no_other_file(project, path, source, line):
    project.write(OTHER_GO_PATH, go_bug("Gadget"))
    project.write(OTHER_PYTHON_PATH, PYTHON_BUG)
    project.write(path, source)

    assert set(found()) == {
        ("not-analysed", path, line),
        (RULE, OTHER_GO_PATH, GO_LINE),
        (RULE, OTHER_PYTHON_PATH, PYTHON_LINE),
    }


def test_a_syntax_error_in_a_go_helper_is_reported_there(project):
    project.write(GO_PATH, CALLER)
    project.write(HELPER_PATH, BROKEN_HELPER.replace("return err", "return err +* ,"))
    project.write(OTHER_GO_PATH, go_bug("Gadget"))

    assert set(found()) == {("not-analysed", HELPER_PATH, 4), (RULE, OTHER_GO_PATH, GO_LINE)}


def test_a_syntax_error_in_a_python_helper_is_reported_there(project):
    project.write(PYTHON_PATH, python_with("    tidy(name)\n", "from widgets.chores import tidy\n"))
    project.write("widgets/chores.py", "def tidy(name):\n    return name +* 1\n")

    assert set(found()) == {("not-analysed", "widgets/chores.py", 2), PYTHON_FINDING}


def python_blocks(depth):
    return "".join(f"{' ' * (4 + level)}if name:\n" for level in range(depth - 1)) + f"{' ' * (3 + depth)}pass\n"


def python_finally_blocks(depth):
    levels = (f"{pad}try:\n{pad} name()\n{pad}finally:\n" for pad in (" " * (4 + level) for level in range(depth)))
    return "".join(levels) + f"{' ' * (4 + depth)}name()\n"


# What makes a controller of a given size, the documented limit, and words of the warning.
LIMITS = {
    "go-size": (GO_PATH, lambda size: GO_BUG.ljust(size), 8 * 2**20, "8 MiB"),
    "python-size": (PYTHON_PATH, lambda size: (PYTHON_BUG + "#").ljust(size), 8 * 2**20, "8 MiB"),
    "go-blocks": (GO_PATH, lambda size: go_with("{" * size + "}" * size + "\n"), 1000, "nested"),
    "go-sum": (GO_PATH, lambda size: go_with("_ = 1" + " + 1" * size + "\n"), 1000, "nested"),
    "go-calls": (GO_PATH, go_chain, 60, "nested calls"),
    "python-brackets": (PYTHON_PATH, lambda size: python_with(f"    _ = {'[' * size}{']' * size}\n"), 200, "brackets"),
    "python-blocks": (PYTHON_PATH, lambda size: python_with(python_blocks(size)), 100, "blocks"),
    "python-chain": (PYTHON_PATH, lambda size: python_with("    _ = name" + " or name" * size + "\n"), 1000, "chains"),
    "python-elifs": (
        PYTHON_PATH,
        lambda size: python_with("    if name: 0\n" + "    elif name: 0\n" * size),
        2000,
        "elif",
    ),
    "python-calls": (PYTHON_PATH, python_chain, 60, "nested calls"),
}


@posix_only
@pytest.mark.parametrize("limit", LIMITS)
def test_just_past_a_limit_comes_a_warning_and_a_little_short_of_it_the_finding(project, limit):
    path, make, size, words = LIMITS[limit]
    near = path.replace("/", "_near/", 1)
    project.write(path, make(size + 1))
    project.write(near, make(size * 95 // 100))

    findings = capped_findings("--strict")

    assert warnings(findings, words) == {(path, True)}
    assert (RULE, near, FINDINGS[path][2]) in places(findings, RULE)


def go_fan(depth):
    """Each helper hands two more closures to the next, so no two calls are alike."""
    helper = "func fan{0}(ctx context.Context, f func() error) error {{\n{1}\n}}\n"
    call = "fan{0}(ctx, func() error {{ return f() }})"
    helpers = [helper.format(it, f"{call}\nreturn {call}".format(it + 1)) for it in range(depth)]
    start = "\tfan0(ctx, func() error { return r.Update(ctx, widget) })\n"
    return go_with(start, "".join(helpers) + helper.format(depth, "return f()"))


@posix_only
@pytest.mark.parametrize(
    ("path", "source", "words"),
    [
        (GO_PATH, go_chain(200), "nested calls"),
        (GO_PATH, go_fan(25), "distinct calls"),
        (PYTHON_PATH, python_chain(200), "nested calls"),
        (PYTHON_PATH, python_with(python_finally_blocks(18)), "200000 steps"),
    ],
    ids=["go-helpers", "go-closures", "python-helpers", "python-instructions"],
)
def test_a_root_that_is_too_much_work_costs_no_other(project, path, source, words):
    project.write(path, source)
    project.write(OTHER_GO_PATH, go_bug("Gadget"))

    findings = capped_findings("--strict")

    assert warnings(findings, words) == {(path, True)}
    assert (RULE, OTHER_GO_PATH, GO_LINE) in places(findings, RULE)


def test_a_root_that_runs_out_of_steps_costs_no_other(project, monkeypatch):
    # The real number takes many seconds to use up.
    monkeypatch.setattr("reconlint.analysis.binding.binder.MAX_STEPS", 10_000)
    project.write(GO_PATH, go_fan(25))
    project.write(OTHER_GO_PATH, go_bug("Gadget"))

    assert set(found()) == {("not-analysed", GO_PATH, 18), (RULE, OTHER_GO_PATH, GO_LINE)}


def lines_of(piece, lines):
    return repeated(piece, lines // piece.count("\n"))


# Thousands of branches in a row: far more than 2^200 paths.
LONG_FUNCTIONS = {
    **{f"go-{name}": (GO_PATH, go_with(lines_of(piece, 5000))) for name, piece in GO_PIECES.items()},
    **{f"go-cleanup-{name}": (GO_PATH, go_deleting(lines_of(GO_PIECES[name], 5000))) for name in ("loops", "flags")},
    "python": (PYTHON_PATH, python_with(lines_of("".join(PYTHON_PIECES.values()), 5000))),
}


@posix_only
@pytest.mark.parametrize("shape", LONG_FUNCTIONS)
def test_a_function_of_5000_lines_is_analysed(project, shape):
    path, source = LONG_FUNCTIONS[shape]
    project.write(path, source)

    assert places(capped_findings(), RULE, "not-analysed") == [FINDINGS[path]]


@posix_only
@pytest.mark.parametrize(
    ("path", "source", "count"),
    [
        (GO_PATH, go_with(repeated(GO_PIECES["swallowed-errors"], 500)), 500),
        (PYTHON_PATH, python_with(repeated(PYTHON_PIECES["swallowed-errors"], 200)), 200),
    ],
    ids=["go", "python"],
)
def test_each_of_many_swallowed_errors_is_followed_to_the_end(project, path, source, count):
    project.write(path, source)

    findings = capped_findings("--strict")

    assert len(places(findings, "error-swallowed")) == count
    assert not places(findings, "not-analysed")
