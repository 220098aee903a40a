"""Encodings, positions, and source that cannot be analysed."""

import random
import subprocess
import sys

import pytest

from reconlint.ir.instructions import Call, Return
from reconlint.ir.source import Region
from reconlint.project.files import Files
from reconlint.project.python import PythonSymbols

SAMPLE = b"""import kopf
class C(Base):
    x: "list[int]" = [i for i in range(3)]
    async def m(self, a=1, *b, **c):
        try:
            with a() as (d, e):
                return f"{d!r:{e}}" if d else lambda: e
        except (A, B) as error:
            raise kopf.Error() from error
        finally:
            del self.x[1:], a
        match a:
            case [1, *rest] | {"k": C(x=rest)}:
                while rest := b.pop(): continue
"""


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "m.py").write_bytes(content)
        return PythonSymbols(Files(tmp_path))

    return load


@pytest.mark.parametrize(
    "content",
    [
        "def f():\n\t'é'; g(1)".encode(),
        "\ufeffdef f():\r\n\t'é'; g(1)\r\n".encode(),
        "def f():\r\t'😀'; g(1)\r".encode(),
        "\fdef f():\n\t'é'; g(1)\n\f\n".encode(),
        "# coding: latin-1\ndef f():\n\t'é'; g(1)\n".encode("latin-1"),
    ],
)
def test_columns_are_code_points(load, content):
    function = load(content).functions("m.py")[0]
    source, anchor = function.source, function.body[0].anchor
    line = 3 if b"coding" in content else 2
    assert source.region(anchor) == Region("m.py", line, 7, line, 11)
    assert source.quote(anchor) == source.lines()[line - 1][6:] == "g(1)"


def test_anchors(load):
    function = load(SAMPLE).functions("m.py")[0]
    quotes = {function.source.quote(step.anchor) for step in function.body}
    assert {"a()", "except", "A, B", "raise kopf.Error() from error", "continue", "b.pop()"} <= quotes
    assert function.source.region(function.anchor) == Region("m.py", 4, 15, 4, 16)


def test_functions_of_one_name_keep_their_own_lines(load):
    symbols = load(b'"def f"\nclass A:\n  def f(): a()\nclass B:\n  def f(): b(\n  )\n  @c\n  def g(): c()\n')
    calls = [(f, step) for f in symbols.functions("m.py") for step in f.body if isinstance(step, Call)]
    assert [f.source.region(step.anchor)[1:] for f, step in calls] == [(3, 12, 3, 15), (5, 12, 6, 4), (8, 12, 8, 15)]


def test_comments(load):
    comments = load(b"# one\nx = '# no'  # two\n").source("m.py").comments()
    assert [(each.region.line, each.region.column, each.text) for each in comments] == [
        (1, 1, "# one"),
        (2, 13, "# two"),
    ]


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (b"x = 1\nprint 'a'\n", 2, "syntax error"),
        (b"x = 1\ny = '\xff'\n", 2, "not valid utf-8"),
        (b"x = '\xff'\n", 1, "cannot be decoded"),
        (b"# coding: nonesuch\n", 1, "unknown encoding"),
        (b"# coding: hex\n", 1, "cannot be decoded"),
        (b"x = 1\n\0", 2, "syntax error"),
        (b"\nx = " + b"[" * 3000 + b"]" * 3000, 2, "brackets are nested"),
        (b"\nx = f'{" + b"[" * 3000 + b"]" * 3000 + b"}'", 2, "brackets are nested"),
        (b"\nx = a" + b" or a" * 8000, 2, "chains more than"),
        (b"\nx = a" + b".b()" * 8000, 2, "chains more than"),
        (b"\nx = a" + b" << a" * 8000, 2, "chains more than"),
        (b"\nx = " + b"lambda a, b: " * 8000 + b"1", 2, "chains more than"),
        (b"".join(b" " * depth + b"if a:\n" for depth in range(200)), 102, "blocks are nested"),
        (b"if a: b\n" + b"elif a: b\n" * 3000, 2002, "`elif`s"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_unusable_source_is_one_problem(load, content, line, cause):
    symbols = load(content)
    assert not symbols.functions("m.py")
    (problem,) = symbols.problems()
    assert problem.region.line == line
    assert cause in problem.cause


def test_wide_code_is_within_the_limits(load):
    symbols = load(b"x = [" + b"a.b(-1), " * 1500 + b"]\ny = f'" + b"a/{b}." * 1500 + b"'\n# " + b"(" * 500)
    assert symbols.functions("m.py")[0].body
    assert not symbols.problems()


def test_a_thousand_elifs(tmp_path):
    (tmp_path / "m.py").write_text("def f(a):\n if a: a()\n" + " elif a: a()\n" * 1000)
    script = """
import pathlib, sys, threading
from reconlint.project.files import Files
from reconlint.project.python import PythonSymbols
def run():
    function = PythonSymbols(Files(pathlib.Path(sys.argv[1]))).functions("m.py")[0]
    print(function.source.region(function.body[-2].anchor).line)
sys.setrecursionlimit(20_000)
threading.stack_size(512 * 2**20)
threading.Thread(target=run).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "1002"


def test_a_function_that_grows_too_large_is_a_problem(load, monkeypatch):
    monkeypatch.setattr("reconlint.languages.python.statements.MAX_INSTRUCTIONS", 1000)
    nest = b"".join(b"%stry: a()\n%sfinally:\n" % (b" " * depth, b" " * depth) for depth in range(1, 40))
    symbols = load(b"def f():\n" + nest + b" " * 40 + b"a()\n")
    assert [type(step) for step in symbols.functions("m.py")[0].body] == [Return]
    assert "steps" in symbols.problems()[0].cause


def test_damaged_source_is_lowered_or_reported(load):
    chance = random.Random(0)
    for cut in range(len(SAMPLE)):
        for content in (SAMPLE[:cut], SAMPLE[:cut] + bytes([chance.choice(SAMPLE)]) + SAMPLE[cut + 1 :]):
            symbols = load(content)
            functions = symbols.functions("m.py")
            assert all(isinstance(function.body[-1], Return) for function in functions)
            assert functions or symbols.problems() or not content.strip()
