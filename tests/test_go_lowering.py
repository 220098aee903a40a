"""Go source to flow graphs."""

from __future__ import annotations

from pathlib import Path

import pytest

from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Attr, Cast, Closure, Compose, Const, Expr, Global, Index, Op, Type, Var
from reconlint.ir.instructions import Assign, Branch, Call, Instruction, Jump, Raise, Return
from reconlint.project.files import Files
from reconlint.project.go import GoSymbols

PRELUDE = """package p

import "example.com/lib"

type T struct{ key int }
type Table map[string]*T

var handlers []func(int)

func G[X any](x X) {}

"""


def lower(root: Path, code: str) -> Function:
    (root / "go.mod").write_text("module p\n")
    (root / "p.go").write_text(PRELUDE + code, encoding="utf-8")
    symbols = GoSymbols(Files(root))
    function = symbols.functions("p.go")[-1]
    assert function.body
    assert not symbols.problems()
    return function


def show_type(of: Type | None) -> str:
    if of is None:
        return "?"
    args = f"<{','.join(map(show_type, of.args))}>" if of.args else ""
    return "*" * of.pointer + f"{of.package.rpartition('/')[2]}.{of.name}".lstrip(".") + args


def show(expr: Expr) -> str:
    match expr:
        case Var():
            return expr.name or f"${expr.first}"
        case Global():
            return f"{expr.package.rpartition('/')[2]}:{expr.name}"
        case Const():
            return repr(expr.value)
        case Attr():
            return f"{show(expr.base)}.{expr.name}"
        case Index():
            return f"{show(expr.base)}[{show(expr.key)}]"
        case Op():
            return f"({' '.join([expr.op, *map(show, expr.args)])})"
        case Cast():
            return f"({show(expr.value)} as {show_type(expr.type)})"
        case Compose():
            entries = (f"{show(key)}={show(value)}" if key else show(value) for key, value in expr.entries)
            return f"{show_type(expr.type)}{{{' '.join(entries)}}}"
        case Closure():
            return f"func{{{listing(expr.function)}}}"


def show_instruction(each: Instruction) -> str:
    match each:
        case Assign():
            return f"{show(each.target)} = {show(each.value)}"
        case Call():
            results = f"{','.join(map(show, each.results))} = " if each.results else ""
            types = f"<{','.join(map(show_type, each.type_args))}>" if each.type_args else ""
            return f"{each.mode} {results}{show(each.callee)}{types}({' '.join(map(show, each.args))})".strip()
        case Branch():
            return f"if {show(each.test)} {each.yes.index} {each.no.index}"
        case Jump():
            return f"jump {each.target.index}"
        case Return():
            return " ".join(["return", *map(show, each.values)])
    assert isinstance(each, Raise)
    return f"raise {show(each.value)}"


def listing(function: Function) -> str:
    return "; ".join(map(show_instruction, function.body))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x, _ := lib.F(a.M(b)); a.f, x = g()", "$0 = a.M(b); x,_ = lib:F($0); $2,x = p:g(); a.f = $2"),
        ("defer a.b.Close(); go g(a)", "defer a.b.Close(); go p:g(a)"),
        ('g(1.e3, "a.b", a[0].b.c, a.\nb.c, lib.\nV.f)', "p:g(1000.0 'a.b' a[0].b.c a.b.c lib:V.f)"),
        ('g("a.b", a[0].b.c, a.é.b.c, lib.\nV.f)', "p:g('a.b' a[0].b.c a.é.b.c lib:V.f)"),
        ("a, b = b, a", "$0 = b; $1 = a; a = $0; b = $1"),
        ("a, b[a] = 1, 2", "b[a] = 2; a = 1"),
        ("a += 2; b--; a <- b", "a = (+ a 2); b = (- b 1); (deref a) = b"),
        ("v, ok := a[b]", "ok = (has a b); v = a[b]"),
        ("a, b = a.(*T)", "b = (is a p:T); a = (a as *p.T)"),
        ("a = append(a, b...); delete(a, len(b))", "a = (append a (spread b)); a[(len b)] = (delete)"),
        ("panic(a)", "raise a"),
        ("g(string(a), []byte(a), (*T)(a))", "p:g((a as string) (a as []<byte>) (a as *p.T))"),
        ("(*a)(b); a = lib.T(b)", "(deref a)(b); a = lib:T(b)"),
        ("G[T](a); lib.F[*lib.T](a, b); lib.F[lib.T](a)", "p:G<p.T>(a); lib:F<*lib.T>(a b); lib:F<lib.T>(a)"),
        ("a[b](1); a.m[b](1, 2); handlers[b](1)", "a[b](1); a.m[b](1 2); p:handlers[b](1)"),
        ("a.M[T](b)", "a.M<p.T>(b)"),
        ("g(new(T), new(a), new(a.f), make([]T, 1))", "p:g(*p.T{} (address a) (address a.f) []<p.T>{})"),
        ('g(new("new(1)"), new([]T), new(g()))', "$0 = p:g(); p:g((address 'new(1)') *[]<p.T>{} (address $0))"),
        ("var (e error; s string; n int; t T; p *T;)", "e = None; s = ''; n = 0; t = p.T{}; p = None"),
        ("key := 1; g(&T{key: 1}, Table{key: {}})", "key = 1; p:g(*p.T{'key'=1} p.Table{key=*p.T{}})"),
        ("g([]T{{key: 1}}, lib.Labels{a: b})", "p:g([]<p.T>{p.T{'key'=1}} lib.Labels{a=b})"),
        (r'g("a\n\u00e9\x41", `\n`, -1, 0x10, 010, 1.5)', r"p:g('a\néA' '\\n' -1 16 8 1.5)"),
        ("lib, len := a, b; lib.F(len(a))", "lib = a; len = b; $2 = len(a); lib.F($2)"),
        ("g(/* x */ a, // y\n b /* z */); é := a./**/f", "p:g(a b); é = a.f"),
        ("if a && !g() || b { h() }", "if a 1 3; $1 = p:g(); if $1 3 4; if b 4 5; p:h()"),
        ("if a { g() } else if b { h() }", "if a 1 3; p:g(); jump 5; if b 4 5; p:h()"),
        ("for i := 0; i < 3; i++ { continue }", "i = 0; if (< i 3) 2 5; jump 3; i = (+ i 1); jump 1"),
        ("for k, v := range a {}", "if (more a) 1 4; k = (key a); v = (each a); jump 0"),
        ("L: for { for { continue L; break L } }", "jump 0; jump 4; jump 0; jump 0"),
        ("goto End; g(); End:", "jump 2; p:g()"),
        ("switch a { default: h(); case 1, 2: g() }", "if (== a 1) 2 1; if (== a 2) 2 4; p:g(); jump 5; p:h()"),
        ("switch { case a: fallthrough; case b: g() }", "if a 1 3; jump 4; jump 5; if b 4 5; p:g()"),
        ("switch { default: fallthrough; case a: g() }", "if a 4 1; jump 2; jump 4; jump 5; p:g()"),
        (
            "switch v := a.(type) { case *T: g(v); case nil: }",
            "if (is a p:T) 1 4; v = (a as *p.T); p:g(v); jump 6; if (== a None) 5 6; v = a",
        ),
        ("select { case v := <-a: g(v); default: }", "if (?) 1 4; v = (? a); p:g(v); jump 4"),
        ("select { case <-a: g(); case b <- 1: }", "if (?) 1 3; p:g(); jump 4; (deref b) = 1"),
    ],
)
def test_statements(tmp_path: Path, code: str, expected: str) -> None:
    assert listing(lower(tmp_path, f"func f(a, b any) {{\n{code}\n}}")) == f"{expected}; return"


def test_returns_give_one_value_for_each_result(tmp_path: Path) -> None:
    function = lower(tmp_path, "func f() (n int, err error) { if n > 0 { return g() }; return }")
    assert listing(function) == "if (> n 0) 1 3; $1,$1 = p:g(); return $1 $1; return n err"


def test_shadowing_makes_a_new_variable_and_redeclaring_does_not(tmp_path: Path) -> None:
    function = lower(tmp_path, "func f() (err error) { a, err := g(); { err := h(err) }; return }")
    first, second, _ = function.body
    assert isinstance(first, Call) and isinstance(second, Call)
    assert first.results[1] is function.results[0] is second.args[0]
    assert second.results[0] is not function.results[0]


def test_branches_of_one_condition_share_their_arms(tmp_path: Path) -> None:
    function = lower(tmp_path, "func f(a, b bool) { if !(a || b) { g() } }")
    first, second = (each for each in function.body if isinstance(each, Branch))
    assert first.arms is second.arms
    assert (second.no, second.yes) == second.arms
    assert function.source.quote(second.anchor) == "b"
    assert function.source.quote(function.body[-1].anchor) == "}"


def test_lifetimes_cover_hoisted_calls_and_closures(tmp_path: Path) -> None:
    function = lower(tmp_path, "func f(a, b int) { g(a, h()); defer func() { func() { b++ }() }(); h() }")
    a, b = function.params
    assert (a.last, a.captured, b.last, b.captured) == (1, False, 2, True)
    deferred = function.body[2]
    assert isinstance(deferred, Call) and isinstance(deferred.callee, Closure)
    assert deferred.callee.function.outer is function


def test_header_of_a_generic_method_on_a_generic_type(tmp_path: Path) -> None:
    code = "type R[O lib.Object] struct{}\nfunc (*R[X]) M[Y interface{ *T; lib.Y }](_ X, rest ...Y) (int, error) {}"
    function = lower(tmp_path, code)
    assert (function.name, function.receiver) == ("M", Type("p", "R"))
    assert [show_type(var.type) for var in function.params] == ["*p.R<lib.Object>", "lib.Object", "[]<lib.Y>"]
    assert function.rest is function.params[2]
    assert len(function.results) == 2


@pytest.mark.parametrize(
    "header",
    [
        "f()",
        "(t *T) f(a, b lib.X, c []*T) (err error)",
        "(T) f(int, *lib.X) (map[string][]lib.X, error)",
        "f(\n\ta int,\n\t_ map[T]*T,\n) *lib.X",
        "f(chan T, int) []byte",
    ],
)
def test_a_header_means_the_same_whether_or_not_it_is_parsed(tmp_path: Path, header: str) -> None:
    # A comment leaves the header to the parser.
    plain, parsed = (lower(tmp_path, f"func {header} {gap}{{ panic(1) }}") for gap in ("", "/**/ "))
    for one, other in ((plain.params, parsed.params), (plain.results, parsed.results)):
        assert [(var.name, var.type) for var in one] == [(var.name, var.type) for var in other]


def test_many_parameters_of_one_type(tmp_path: Path) -> None:
    names = [f"p{number}" for number in range(20)]
    function = lower(tmp_path, f"func f({', '.join(names)} any) {{}}")
    assert [(var.name, var.type) for var in function.params] == [(name, Type("", "any")) for name in names]


@pytest.mark.parametrize("code", ["if a {} else " * 3000 + "{}", "if a" + " || a" * 3000 + " {}"], ids=["else", "or"])
def test_long_chains_are_not_nesting(tmp_path: Path, code: str) -> None:
    function = lower(tmp_path, f"func f(a bool) {{ {code} }}")
    assert sum(isinstance(each, Branch) for each in function.body) >= 3000
