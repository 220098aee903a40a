"""Every name that the tables give for a pinned library exists in that library."""

import importlib
import inspect
import json
import re

import pytest

from go_build import go
from reconlint.frameworks import client_go, controller_runtime, kopf, python_clients

GO_MODULES = ("sigs.k8s.io/controller-runtime", "k8s.io/client-go", "k8s.io/apimachinery")
PYTHON_MODULES = """
    kopf kubernetes.client kubernetes.dynamic kubernetes.stream kubernetes_asyncio.client kubernetes_asyncio.dynamic
    pykube pykube.objects pykube.query kr8s kr8s.objects kr8s.asyncio.objects lightkube easykube easykube.rest
    easykube.kubernetes.client
""".split()

# Names that the tables keep on purpose, although the pinned versions do not declare them.
EXCUSED = (
    r"(Status|SubResource)\w*\.Apply",  # controller-runtime 0.23
    r"(Add|Remove)FinalizerWithError",  # controller-runtime before 0.7
    r"WaitFor\.\*",  # older apimachinery
    r"Handler(Retry|Fatal)Error",  # older kopf
    r"\.\*\.apply",  # openshift's dynamic client, which shares a table with the official one
    r"status\.(patch|replace)",  # the dynamic client makes subresources at run time
)


def alternatives(pattern):
    """`(Set|Remove)Condition` gives `(Set)Condition` and `(Remove)Condition`: one pattern for each spelling."""
    depth, bars, groups = 0, [-1], []
    for token in re.finditer(r"\\.|\[.*?]|[(|]|\)\??", pattern):
        if token[0] == "|" and depth == 0:
            bars.append(token.start())
        elif token[0] == "(" and (depth := depth + 1) == 1:
            start = token.end()
        elif token[0][0] == ")" and (depth := depth - 1) == 0 and pattern[start] != "?":
            groups.append((start, token.start(), token.end()))
    if len(bars) > 1:
        branches = (pattern[left + 1 : right] for left, right in zip(bars, [*bars[1:], None], strict=True))
        return [found for branch in branches for found in alternatives(branch)]
    return [
        f"{pattern[:start]}{inner}){pattern[after:]}"
        for start, end, after in groups
        for inner in alternatives(pattern[start:end])
    ] or [pattern]


def unknown(patterns, names):
    spellings = {spelling for pattern in patterns for spelling in alternatives(pattern)}
    return {spelling for spelling in spellings if not any(map(re.compile(spelling).fullmatch, names))}


def without_excused(spellings):
    names = {re.sub(r"[()\\]", "", spelling) for spelling in spellings}
    return {name for name in names if not re.fullmatch("|".join(EXCUSED), name)}


def test_a_misspelt_alternative_is_noticed():
    names = ["Client.Get", "SetCondition", "AddFinalizer"]
    patterns = [r".*\.Get|(Set|Drop)Condition", "AddFinalizer(Now)?", r"(?!Object\.).*"]
    assert unknown(patterns, names) == {"(Drop)Condition", "AddFinalizer(Now)"}


@pytest.fixture(scope="module")
def go_names(go_module):
    """The names in each package of the pinned modules. A package that lab/go/names does not import has none."""
    listed = go(go_module, "list", "-e", "-find", *(f"{module}/..." for module in GO_MODULES)).split()
    built = go(go_module, "list", "-export", "-deps", "-f={{.ImportPath}} {{.Export}}", "./names")
    exports = "".join(line for line in built.splitlines(keepends=True) if line.startswith(GO_MODULES))
    return dict.fromkeys(listed, ()) | json.loads(go(go_module, "run", "./names", stdin=exports))


def names_in(go_names, packages):
    return {name for package, names in go_names.items() if re.fullmatch(packages, package) for name in names}


def test_go_tables(go_names):
    tables = [(library.packages, library.names) for library in (*controller_runtime.LIBRARIES, *client_go.LIBRARIES)]
    tables.append((client_go.CLIENTSET_PACKAGES, [rf".*\.{method}" for method in client_go.CLIENTSET]))
    missing = {}
    for packages, patterns in tables:
        if any(re.fullmatch(packages, package) for package in go_names):
            missing[packages] = without_excused(unknown(patterns, names_in(go_names, packages)))
    assert len(missing) > 10
    assert {packages: names for packages, names in missing.items() if names} == {}, "see lab/go/names/main.go"


def python_names(library):
    names, methods = set(), set()
    for module in PYTHON_MODULES:
        if re.fullmatch(library.packages, module):
            for name, value in inspect.getmembers(importlib.import_module(module)):
                names.add(name)
                if inspect.isclass(value) and value.__module__.partition(".")[0] == module.partition(".")[0]:
                    names.update(f"{name}.{method}" for method in dir(value))
                    methods.update(dir(value))
    # Python does not declare what a call returns, so any function may be the link before any method.
    links = (names | methods) & set(re.findall(r"\b[a-z_]+\b", " ".join(library.names)))
    return names | {f"{link}.{method}" for link in links for method in methods}


@pytest.mark.parametrize("library", [*kopf.LIBRARIES, *python_clients.LIBRARIES], ids=lambda library: library.packages)
def test_python_tables(library):
    assert without_excused(unknown(library.names, python_names(library))) == set()
