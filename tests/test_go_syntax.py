"""Odd layouts, positions and broken Go."""

from __future__ import annotations

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from reconlint.ir.expressions import Global, Type
from reconlint.ir.instructions import Call
from reconlint.ir.source import Region
from reconlint.project.files import Files
from reconlint.project.go import GoSymbols


def load(root: Path, code: str | bytes) -> GoSymbols:
    (root / "go.mod").write_text("module p\n")
    (root / "p.go").write_bytes(code.encode() if isinstance(code, str) else code)
    return GoSymbols(Files(root))


def calling(symbols: GoSymbols) -> list[str]:
    return [each.name for each in symbols.functions("p.go") if isinstance(each.body[0], Call)]


def test_layout_does_not_hide_or_invent_functions(tmp_path: Path) -> None:
    code = """package p; import ("a"; b "c")
var s = `
func phantom() {`
/*
func ghost() {} */
var v =
func() {}
    func indented() { g('}', "}") }; func é() { g() }
func /* c */ (r * /* d */ T) method(x struct{ a int }) interface{ M() } { g()
var local = 1
func() {}()
}
func deep() { g(); """
    symbols = load(tmp_path, code + "{" * 40 + "}" * 40 + "}\nfunc last() { g() } // no newline")
    assert calling(symbols) == ["indented", "é", "method", "deep", "last"]
    assert list(symbols.imports("p.go")) == ["a", "c"]
    assert not symbols.problems()


def test_regions_count_code_points_without_bom_or_carriage_returns(tmp_path: Path) -> None:
    symbols = load(tmp_path, '\ufeffpackage p; func é() { g("//") } // ü\r\n/* x */\r\n')
    (function,) = symbols.functions("p.go")
    source = function.source
    assert source.region(function.anchor) == Region("p.go", 1, 17, 1, 18)
    assert source.region(function.body[0].anchor) == Region("p.go", 1, 23, 1, 30)
    assert [(each.text, each.region.column) for each in source.comments()] == [("// ü", 33), ("/* x */", 1)]
    assert source.lines() == ['package p; func é() { g("//") } // ü', "/* x */"]


@pytest.mark.parametrize(
    "fault", ["x := := 1", "if x {", "}\n\tg()", "g(1,", 'x := "open', "goto nowhere", "break", "a, b = 1, 2, 3"]
)
def test_an_error_costs_only_its_function(tmp_path: Path, fault: str) -> None:
    symbols = load(tmp_path, f"package p\nfunc a() {{ g() }}\nfunc b() {{\n\tg()\n\t{fault}\n}}\nfunc c() {{ g() }}\n")
    assert calling(symbols) == ["a", "c"]
    (problem,) = symbols.problems()
    assert problem.cause.startswith("syntax error near `")
    assert 5 <= problem.region.line <= 7


@pytest.mark.parametrize("fault", ["stray words", "type T struct { a b c }", "var (\n\tx = 1", "func (r {"])
def test_an_error_outside_functions_is_reported(tmp_path: Path, fault: str) -> None:
    symbols = load(tmp_path, f"package p\nfunc a() {{ g() }}\n{fault}\nfunc c() {{ g() }}\n")
    assert calling(symbols) == ["a", "c"]
    assert [problem.region.line for problem in symbols.problems()] == [3]


def test_functions_mentioning_reports_only_what_bears_on_the_match(tmp_path: Path) -> None:
    code = "package p\nfunc a() { ) }\n// Wanted\nfunc b() { Wanted() }\nfunc c() { Wanted( }\nfnuc d() { Hidden() }\n"
    symbols = load(tmp_path, code)
    assert not symbols.functions_mentioning("p.go", re.compile(b"Absent"))
    assert not symbols.problems()
    assert not symbols.functions_mentioning("p.go", re.compile(b"Hidden"))
    assert [problem.region.line for problem in symbols.problems()] == [6]
    assert [each.name for each in symbols.functions_mentioning("p.go", re.compile(b"Wanted"))] == ["b", "c"]
    assert [problem.region.line for problem in symbols.problems()] == [5, 6]


@pytest.mark.parametrize(
    "code",
    ["{" * 5000 + "}" * 5000, "x = 1" + " + 1" * 5000, "var x " + "[]" * 5000 + "T", "g(" * 5000 + ")" * 5000],
    ids=["blocks", "sum", "type", "calls"],
)
def test_deep_nesting_is_a_problem(tmp_path: Path, code: str) -> None:
    symbols = load(tmp_path, f"package p\nfunc f() {{ {code} }}\n")
    assert len(symbols.functions("p.go")[0].body) == 1
    assert ["nested" in problem.cause for problem in symbols.problems()] == [True]


SAMPLE = b"""package p
import ( "fmt"; . "x/y" )
const ( A T = iota; B )
var C, D = g()
type T[K any] struct { *E; a, b map[K][]int `tag` }
type I interface { fmt.Stringer; M(int, ...string) error }
func (t *T[K]) M(n int, rest ...string) (err error) {
L:	for i, v := range rest { if x, ok := t.a[i]; ok && !f(v) { continue L } else { break } }
	switch y := any(t).(type) { case *T[K], nil: defer func() { err = y }(); default: goto L }
	switch n++; n { case 1, 0x2: fallthrough; default: var z = []T{{a: new(1.5)}}; z[0:1] = nil }
	select { case v, ok := <-c: case c <- 'x': }
	return fmt.Errorf("%w\\n", G[int](err)) // done
}
"""


def test_damaged_source_never_raises(tmp_path: Path) -> None:
    assert not load(tmp_path, SAMPLE).problems()
    chance = random.Random(0)
    tokens = re.findall(rb"\w+|.", SAMPLE, re.DOTALL)
    variants = [SAMPLE[:length] for length in range(0, len(SAMPLE), 3)]
    for _ in range(500):
        at = chance.randrange(len(tokens))
        inserted = chance.choice([b"", b"\xff", b"\0", chance.choice(tokens)])
        variants.append(b"".join([*tokens[:at], inserted, *tokens[at + chance.randrange(3) :]]))
    for variant in variants:
        symbols = load(tmp_path, variant)
        for function in symbols.functions("p.go"):
            assert all(function.source.region(each.anchor).line for each in function.body)
        for name in "ABCDTI":
            assert all(each.body for each in getattr(symbols.lookup(Global("p", name)), "initializers", ()))
        symbols.implementations(Type("p", "I"), "M")
        assert symbols.reaching({"p.go"}) == ["p.go"]


def test_tree_sitter_is_not_loaded_until_needed() -> None:
    script = "import sys, reconlint.project.go; sys.exit('tree_sitter' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
