"""Python source to flow graphs, compared as listings."""

from textwrap import dedent

import pytest

from reconlint.ir.expressions import Attr, Cast, Closure, Compose, Const, Global, Index, Op, Type, Var
from reconlint.ir.instructions import Assign, Branch, Call, Catch, Jump, Raise, Return
from reconlint.project.files import Files
from reconlint.project.python import PythonSymbols


@pytest.fixture
def lower(tmp_path):
    def lower(code, name="f"):
        (tmp_path / "m.py").write_text(dedent(code))
        symbols = PythonSymbols(Files(tmp_path))
        functions = symbols.functions("m.py")
        assert not symbols.problems()
        return next(function for function in functions if function.name == name)

    return lower


def listing(function):
    temporaries = {}

    def show(value):
        match value:
            case Var():
                return value.name or temporaries.setdefault(value, f"t{len(temporaries)}")
            case Global():
                return f"{value.package}:{value.name}"
            case Const():
                return repr(value.value)
            case Attr():
                return f"{show(value.base)}.{value.name}"
            case Index():
                return f"{show(value.base)}[{show(value.key)}]"
            case Op():
                return f"({' '.join([value.op, *map(show, value.args)])})"
            case Cast():
                return f"<{value.type.name}>{show(value.value)}"
            case Compose():
                return f"[{', '.join((f'{show(k)}: ' if k else '') + show(v) for k, v in value.entries)}]"
            case Closure():
                return f"closure({value.function.name})"

    def line(step):
        handler = f" !{step.handler.index}" if getattr(step, "handler", None) else ""
        match step:
            case Assign():
                return f"{show(step.target)} = {show(step.value)}"
            case Call():
                results = "".join(f"{show(result)} = " for result in step.results)
                names = [""] * (len(step.args) - len(step.keywords)) + [f"{name}=" for name in step.keywords]
                args = ", ".join(name + show(arg) for name, arg in zip(names, step.args, strict=True))
                return f"{results}{show(step.callee)}({args}){handler}"
            case Branch():
                return f"if {show(step.test)} {step.yes.index} {step.no.index}"
            case Jump():
                return f"goto {step.target.index}"
            case Return():
                return f"return {show(step.values[0])}"
            case Raise():
                return f"{'reraise' if step.implicit else 'raise'} {show(step.value)}{handler}"
            case Catch():
                return f"catch {show(step.var)}"

    return "; ".join(map(line, function.body))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x = await a(b(), k=1, *a, **b)", "t0 = b(); x = a(t0, (spread a), k=1, **=(spread b))"),
        ("_ = a(); a.x = b(); a()", "_ = a(); t0 = b(); a.x = t0; a()"),
        ("a, b = b, a", "t0 = b; t1 = a; a = t0; b = t1"),
        ("x, *y, z = a", "t0 = a; x = (unpack t0 0); y = (slice t0); z = (unpack t0 -1)"),
        ("a += len(b); del a['k'], b.c", "a = (+ a (len b)); a['k'] = (delete); b.c = (delete)"),
        ("a[:] = b[1:]", "a[(?)] = (slice b 1)"),
        ("x = isinstance(a, (int, b | str))", "x = (is a :int b :str)"),
        ("x = getattr(a, 'status', None)", "x = a.status"),
        ("x = 'a\\n' 'é'; y = f'{a}{{' 'z'", "x = 'a\\né'; y = (format a '{' 'z')"),
        ("x = t'a{b}'", "x = (format 'a' b)"),
        ("x = {'k': -1, **a}", "x = ['k': -1, (spread a)]"),
        ("x = a or b", "x = (or a b)"),
        ("x = a or b()", "t0 = a; if t0 4 2; t1 = b(); t0 = t1; x = t0"),
        ("x = a if b else 2", "if b 1 3; t0 = a; goto 4; t0 = 2; x = t0"),
        ("x = a not in b", "x = (not (in a b))"),
        ("if a and not b(): pass", "if a 1 4; t0 = b(); if t0 4 3; goto 4"),
        ("if a not in b or a is not None: a()", "if (in a b) 1 2; if (!= a None) 2 3; a()"),
        ("if 0 < a < 9: a()", "if (< 0 a) 1 3; if (< a 9) 2 3; a()"),
        ("if x := a(): x()", "t0 = a(); x = t0; if x 3 4; x()"),
        ("assert a", "if a 2 1; raise :AssertionError"),
        ("while True:\n if a: break", "if a 1 2; goto 3; goto 0"),
        ("for x in a:\n break\nelse:\n b()", "if (more a) 1 4; x = (each a); goto 5; goto 0; b()"),
        (
            "b = [x for x in a if x]",
            "t0 = []; if (more a) 2 6; x = (each a); if x 4 5; t0 = (append t0 x); goto 1; b = t0",
        ),
        ("with a() as x, b:\n x()", "x = a(); x()"),
        (
            "try: a()\nexcept (A, B) as e: raise\nelse: b()",
            "a() !3; b(); goto 9; catch t0; if (is t0 :A :B) 5 8; e = t0; raise t0; goto 9; reraise t0",
        ),
        ("try: a()\nexcept: pass", "a() !2; goto 5; catch t0; goto 4; goto 5"),
        ("try: a()\nexcept A, B: b()", "a() !2; goto 7; catch t0; if (is t0 :A :B) 4 6; b(); goto 7; reraise t0"),
        ("try: a()\nexcept* A: b()", "a() !2; goto 7; catch t0; if (is t0 :A) 4 6; b(); goto 7; reraise t0"),
        (
            "try: return a()\nfinally: b()",
            "t0 = a() !6; t1 = t0; b(); return t1; b(); goto 9; catch t2; b(); reraise t2",
        ),
        (
            "try:\n while True: break\nfinally: b()",
            "goto 2; goto 0; b(); goto 7; catch t0; b(); reraise t0",
        ),
        (
            "while True:\n try: continue\n finally: b()",
            "b(); goto 0; b(); goto 7; catch t0; b(); reraise t0; goto 0",
        ),
        (
            "from contextlib import suppress\nwith suppress(A): a()",
            "a() !2; goto 7; catch t0; if (is t0 :A) 4 6; goto 5; goto 7; reraise t0",
        ),
        (
            "match a:\n case 1 | 2: b()\n case A(k=x) if x: x()",
            "if (== a 1) 1 2; goto 3; if (== a 2) 3 5; b(); goto 10; "
            "if (is a :A) 6 10; x = a.k; if x 8 10; x(); goto 10",
        ),
        ("global g\ng = a()", "t0 = a(); m:g = t0"),
    ],
)
def test_statements(lower, body, expected):
    function = lower("async def f[T](a, b):\n" + "".join(f"    {line}\n" for line in body.split("\n")))
    assert listing(function) == f"{expected}; return None"


def test_a_generator_returns_something_unknown(lower):
    assert listing(lower("def f(a):\n    yield a\n")) == "t0 = (? a); return (?)"


def test_names_fold_until_a_variable(lower):
    function = lower("""
        import kubernetes.client as k
        from typing import cast
        try:
            from kopf import on
        except ImportError:
            on = None
        api = k.Api()
        def f(x):
            import os.path
            api.read(k.rest.ApiException, on.delete, os.path.sep, f, cast("k.Pod", x))
    """)
    assert listing(function) == (
        "m:api.read(kubernetes.client.rest:ApiException, kopf.on:delete, os.path:sep, m:f, <Pod>x); return None"
    )


def test_a_local_name_hides_a_builtin(lower):
    assert listing(lower("def f(len): return len(1)")) == "t0 = len(1); return t0"


def test_one_condition_shares_its_arms(lower):
    first, second = (step for step in lower("def f(a, b):\n if a or not b: a()").body if isinstance(step, Branch))
    assert first.arms is second.arms
    assert (first.yes, second.no) == (first.arms[0], first.arms[0])


def test_closures_share_variables(lower):
    outer = lower("""
        def f(a, b):
            count = 0
            def inner():
                nonlocal count
                count = lambda: a
            inner(b)
    """)
    count, inner = outer.body[0].target, outer.body[1].value.function
    assert [var.captured for var in (*outer.params, count)] == [True, False, True]
    assert inner.outer is outer
    assert inner.body[0].target is count
    assert (count.last, outer.params[1].last) == (3, 2)


def test_variables_live_through_loops_and_comprehensions_keep_their_own(lower):
    function = lower("def f(x):\n return [x for x in x]")
    each = function.body[2]
    assert each.value.args == function.params
    assert each.target is not function.params[0]
    assert (function.params[0].last, each.target.first, each.target.last) == (4, 2, 3)


def test_signature(lower):
    function = lower("""
        import kopf as k
        from typing import Optional
        from lib import Api
        @k.on.delete("pods", k.on.create, make(), optional=True)
        def f(a: "Api | None", b: Optional[list[Api]] = None, *rest, c: dict[str, int] = make(), **more) -> Api:
            d: Api = a
    """)
    a, b, rest, c, more = function.params
    api = Type("lib", "Api")
    assert (a.type, b.type, function.results[0].type) == (api, Type("", "[]", (api,)), api)
    assert c.type == Type("", "map", (Type("", "str"), Type("", "int")))
    assert (function.rest, function.keywords, list(function.defaults)) == (rest, more, [b])
    assert function.body[0].target.type == api
    (decorator,) = function.decorators
    assert (decorator.callee, decorator.args[1]) == (Global("kopf.on", "delete"), Global("kopf.on", "create"))
    assert (decorator.args[2].op, decorator.keywords["optional"].value) == ("?", True)


def test_methods(lower):
    code = """
        class C(Base):
            def f(self): super().f()
            @staticmethod
            def g(x): pass
    """
    method, static = lower(code), lower(code, "g")
    assert listing(method) == "<Base>self.f(); return None"
    assert method.receiver == method.params[0].type == static.receiver == Type("m", "C")
    assert (method.static, static.static, static.params[0].type) == (False, True, None)


def test_top_level_code(lower):
    function = lower("def main(): hidden()\nx = main()\n", "<module>")
    assert listing(function) == "t0 = m:main(); m:x = t0; return None"
    assert "hidden" not in function.text


def test_text_holds_nested_names_and_strings(lower):
    text = lower("def f(a):\n def g(): a.b.c(key=f'one {two}')\ndef other(): pass").text
    assert all(word in text for word in ("a.b.c", "key", "one", "two"))
    assert "other" not in text
