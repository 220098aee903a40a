"""Names, imports and classes across the files of a Python project."""

import re
import subprocess
import sys
from textwrap import dedent

import pytest

from reconlint.ir.declarations import Field, Foreign
from reconlint.ir.expressions import Global, Type
from reconlint.project.files import Files
from reconlint.project.python import PythonSymbols


@pytest.fixture
def parsed():
    return []


@pytest.fixture
def project(tmp_path, parsed):
    def project(files):
        for path, code in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(dedent(code))
        return PythonSymbols(Files(tmp_path, parsed.append))

    return project


def called(symbols, path):
    """What the file's first call is to."""
    return symbols.lookup(symbols.functions(path)[-1].body[0].callee)


@pytest.mark.parametrize(
    ("path", "code", "target", "others"),
    [
        ("src/app/a.py", "from app.util import f; f()", "src/app/util.py", ["src/app/__init__.py"]),
        ("run.py", "import app.util; app.util.f()", "src/app/util.py", []),
        ("app/sub/a.py", "from ..util import f as g; g()", "app/util.py", []),
        ("a.py", "from .import util; util.f()", "util.py", []),
        ("two/a.py", "import util; util.f()", "two/util.py", ["one/util.py", "util.py"]),
        ("two/sub/a.py", "from util import *; f()", "two/util.py", ["one/util.py", "util.py"]),
        ("svc/a.py", "from shared import f; f()", "libs/x/src/shared/__init__.py", []),
        ("operator/a.py", "from operator.util import f; f()", "operator/util.py", []),
        ("scripts/a.py", "import secrets; secrets.f()", "scripts/secrets.py", []),
        ("v1.2/a.py", "import util; util.f()", "v1.2/util.py", ["v1_2/util.py"]),
        ("app/a.py", "from . import kopf; kopf.f()", "app/kopf.py", []),
    ],
)
def test_imports_find_the_project_module(project, parsed, path, code, target, others):
    symbols = project({path: code} | dict.fromkeys([target, *others], "def f(): pass"))
    assert target in symbols.imported_files(path)
    assert not parsed
    assert called(symbols, path).source.path == target


@pytest.mark.parametrize(
    ("code", "others", "expected"),
    [
        ("import kopf; kopf.f()", {"app/kopf.py": "def f(): pass", "kopf.py": "def f(): pass"}, "kopf"),
        ("import operator; operator.f()", {"operator/__init__.py": "def f(): pass"}, "operator"),
        ("from kubernetes import client; client.f()", {"kubernetes/client.py": "def f(): pass"}, "kubernetes.client"),
        ("import redis; redis.f()", {"app/redis.py": "import redis\ndef f(): pass"}, "redis"),
        ("import yaml; yaml.f()", {"yaml/make.py": ""}, "yaml"),
        ("from kubernetes.client import *; f()", {}, "kubernetes.client"),
    ],
)
def test_project_files_do_not_capture_libraries(project, code, others, expected):
    assert called(project({"app/a.py": code} | others), "app/a.py") == Global(expected, "f")


def test_imports_are_read_in_every_layout(project):
    code = "import a, b.c as d\nif x: import e\ndef f():\n  from g import (  # (\n h, i)\nfrom j \\\n import k"
    assert set(project({"m.py": code}).imports("m.py")) == {"a", "b.c", "e", "g", "j"}


def test_lookup_follows_reexports_and_aliases(project):
    symbols = project(
        {
            "p/__init__.py": "from .run import run\nfrom .errors import *\nfrom . import errors",
            "p/run.py": "def run(): pass\nagain = run",
            "p/errors.py": "from kubernetes import client\nMissing = client.ApiException\na = b\nb = a",
        }
    )
    assert symbols.lookup(Global("p", "run")) is symbols.lookup(Global("p.run", "again"))
    assert symbols.lookup(Global("p", "Missing")) == Global("kubernetes.client", "ApiException")
    assert symbols.declaration(Type("p", "Missing")) == Type("kubernetes.client", "ApiException")
    assert isinstance(symbols.lookup(Global("p.errors", "a")), Field)


def test_lookup_through_variables_and_classes(project):
    symbols = project(
        {
            "a.py": "from state import api; api.core.read()",
            "state.py": """
                api: Api = None
                def start():
                    global api
                    api = connect()
                class Config:
                    domain = "x"
                    label = domain + "/y"
            """,
        }
    )
    read = called(symbols, "a.py")
    assert (read.base.base, read.base.name, read.name) == (Global("state", "api"), "core", "read")
    field = symbols.lookup(read.base.base)
    assert field.type == Type("", "Api")
    assert field.initializers[0].body[0].values[0].value is None
    assert field.initializers[1].body[0].callee == Global("", "connect")
    domain = symbols.lookup(Global("state.Config", "domain"))
    assert (domain.base, domain.name) == (Global("state", "Config"), "domain")
    label = symbols.member(Type("state", "Config"), "label").initializers[0].body[0].values[0]
    assert (label.args[0].base, label.args[0].name) == (domain.base, "domain")


CLASSES = {
    "base.py": """
        from typing import ClassVar, Protocol
        from lib import Api, Model
        class Base(Model):
            kind: ClassVar[str]
            name: str
            size: int = 0
            def __init__(self, api: Api):
                self.api = api
            def run(self): pass
            @property
            def ready(self): return True
            @ready.setter
            def ready(self, value): pass
        class Runner(Protocol):
            def run(self): ...
            def stop(self): ...
    """,
    "sub.py": """
        from base import Base
        class Left(Base):
            def reset(self):
                self.api, self.other = None, None
        class Right(Base):
            def run(self): pass
        class Both(Left, Right): pass
        class FakeRight(Base):
            def run(self): pass
    """,
    "duck.py": "class Duck:\n def run(self): pass\n def stop(self): pass",
    "caller.py": "def go(thing): thing.stop()",
    "idle.py": "def idle(): pass",
}


def test_members(project):
    symbols = project(CLASSES)
    both = Type("sub", "Both")
    assert symbols.member(both, "run").receiver == Type("sub", "Right")
    assert symbols.member(both, "api") == Field(Type("lib", "Api"))
    assert len(symbols.member(both, "ready").params) == 1
    assert symbols.member(both, "save") == symbols.member(Type("lib", "Model"), "x") == Foreign((Type("lib", "Model"),))
    assert symbols.member(Type("duck", "Duck"), "save") is None
    assert [writer.name for writer in symbols.writers(both, "api")] == ["reset", "__init__"]
    assert symbols.declaration(Type("base", "Base")).fields == ("name", "size")


@pytest.mark.parametrize(
    ("of", "expected"),
    [
        (Type("base", "Base"), ["Right"]),
        (Type("base", "Runner"), ["Duck"]),
        (Type("lib", "Model"), ["Base", "Right"]),
        (None, ["Base", "Duck", "Right"]),
    ],
)
def test_implementations(project, parsed, of, expected):
    assert [method.receiver.name for method in project(CLASSES).implementations(of, "run")] == expected
    assert "idle.py" not in parsed


def test_inner_and_circular_classes(project):
    symbols = project(
        {"m.py": "class A(B):\n class In:\n  def g(s): 1\nclass B(A): 1\ndef f():\n class L:\n  def h(s): 1"}
    )
    for method in symbols.functions("m.py"):
        assert not method.receiver or symbols.member(method.receiver, method.name) is method
    assert symbols.member(Type("m", "A"), "x") is None


def test_reaching_follows_imports_and_method_names_without_parsing(project, parsed):
    symbols = project(CLASSES)
    assert set(symbols.reaching(["duck.py"])) == {"duck.py", "caller.py"}
    assert set(symbols.reaching(["base.py"])) >= {"base.py", "sub.py"}
    assert set(symbols.reaching(["idle.py"])) == {"idle.py"}
    assert not parsed


def test_users(project, parsed):
    symbols = project(
        {
            "a.py": "def save(): pass\ndef near(): save()",
            "b.py": "from a import save as keep\ndef far(): keep()\ndef idle(): pass",
            "c.py": "def save(): pass\ndef other(): save()",
        }
    )
    users = {user.name for user in symbols.users(symbols.lookup(Global("a", "save")))}
    assert users - {"<module>"} == {"near", "far"}
    assert "c.py" not in parsed


def test_functions_mentioning(project, parsed):
    symbols = project({"a.py": "from kopf import on\n@on.delete('x')\ndef f(): 1\ndef g(): 1", "b.py": "def h(): 1"})
    pattern = re.compile(rb"kopf")
    assert [function.name for function in symbols.functions_mentioning("a.py", pattern)] == ["f", "<module>"]
    assert not symbols.functions_mentioning("b.py", pattern)
    assert parsed == ["a.py"]


def test_the_parser_is_not_imported_until_it_is_needed(tmp_path):
    (tmp_path / "m.py").write_text("import kopf")
    script = """
import pathlib, sys
from reconlint.project.files import Files
from reconlint.project.python import PythonSymbols
symbols = PythonSymbols(Files(pathlib.Path(sys.argv[1])))
print(*symbols.imports("m.py"), *symbols.reaching(["m.py"]), *symbols.problems(), "libcst" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split() == [
        "kopf",
        "m.py",
        "False",
    ]
