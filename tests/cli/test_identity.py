"""Which edits leave a finding old, for `--since` and baselines alike."""

import os
import textwrap

import pytest

from scratch import GO_BUG, GO_PATH, PYTHON_BUG, PYTHON_PATH, RULE, WITH_CLEANUP_RULES, found, go_bug, report

HEAD = GO_BUG[: GO_BUG.index("\tif err :=")] + (
    "\tif err := r.Get(ctx, req.NamespacedName, widget); err != nil {\n"
    "\t\treturn ctrl.Result{}, client.IgnoreNotFound(err)\n\t}\n"
)
TAIL = "\treturn ctrl.Result{}, nil\n}\n"


@pytest.fixture(autouse=True)
def cleanup_rules(project):
    """Some samples have their bugs in a cleanup."""
    project.write(".reconlint.toml", WITH_CLEANUP_RULES)


def attempt(call, fixed=False):
    handled = "\t\t\treturn ctrl.Result{}, nil\n" if fixed else ""
    return (
        f"\tif err := {call}; err != nil {{\n\t\tif apierrors.IsNotFound(err) {{\n"
        f'\t\t\tctrl.Log.Info("it is already gone")\n{handled}\t\t}}\n\t\treturn ctrl.Result{{}}, err\n\t}}\n'
    )


def go(*statements, helpers=""):
    return HEAD + "".join(statements) + TAIL + helpers


def helper(name, parameters, *statements):
    signature = f"{name}(ctx context.Context, {parameters}) (ctrl.Result, error)"
    return f"\nfunc (r *WidgetReconciler) {signature} {{\n{''.join(statements)}{TAIL}"


def calling(call):
    return f"\tif result, err := {call}; err != nil {{\n\t\treturn result, err\n\t}}\n"


def child(name, kind="Job"):
    return f'\t{name} := &v1.{kind}{{Name: widget.Name + "-{name}"}}\n'


JOB = child("job")
DELETE = "r.Delete(ctx, job)"
ONE = go(JOB, attempt(DELETE))
EXTRACTED = go(
    JOB, calling("r.drop(ctx, job)"), helpers=helper("drop", "it client.Object", attempt("r.Delete(ctx, it)"))
)

PY_HEAD = """\
import kopf
import requests

BASE = "https://api.example.com/"


def remove(path):
    requests.delete(BASE + path).raise_for_status()


@kopf.on.delete("example.com", "v1", "users")
def on_delete(name, spec, logger, **_):
"""


def guarded(call):
    return f'    try:\n        {call}\n    except Exception as error:\n        logger.error("it failed: %s", error)\n'


PY_CALL = 'remove("users/" + name)'
PY = PY_HEAD + guarded(PY_CALL)
KPT = "#!/bin/sh\nkpt live init pkg --force\nkpt live apply pkg\n"
METHOD = PY_HEAD + (
    "    Users().drop(name, logger)\n\n\n"
    "class Users:\n    def __init__(self):\n        self.api = requests.Session()\n\n"
    "    def drop(self, name, logger):\n" + textwrap.indent(guarded("self.api.delete(BASE + name)"), "    ")
)


def edit(project, before, after):
    for path in before.keys() - after.keys():
        os.unlink(path)
    for path, source in after.items():
        project.write(path, source)


def as_files(source):
    return source if isinstance(source, dict) else {PYTHON_PATH if "import kopf" in source else GO_PATH: source}


def new_after(project, accept, before, after):
    """How many findings the edit leaves, and how many of them are new."""
    edit(project, {}, as_files(before))
    assert found()
    option = accept()
    edit(project, as_files(before), as_files(after))
    output = report(option, *as_files(after))
    return len(output["findings"]) + output["summary"]["known"], len(output["findings"])


OLD = {
    "variable": (
        ONE,
        ONE.replace("err", "failure").replace("failureor", "error").replace("job)", "j)").replace("job :", "j :"),
    ),
    "receiver": (ONE, ONE.replace("(r *", "(w *").replace(" r.", " w.").replace("WidgetReconciler", "Controller")),
    "function": (EXTRACTED, EXTRACTED.replace("drop", "remove")),
    "file": (ONE, {"pkg/other.go": ONE}),
    "file and function": (EXTRACTED, {"pkg/other.go": EXTRACTED.replace("drop", "remove")}),
    "argument": (ONE, ONE.replace(DELETE, 'r.Delete(ctx, job, client.PropagationPolicy("Background"))')),
    "helper's argument": (EXTRACTED, EXTRACTED.replace("drop(ctx, ", "drop(ctx, 1, ").replace("it cl", "n int, it cl")),
    "extracted": (ONE, EXTRACTED),
    "inlined": (EXTRACTED, ONE),
    "log": (ONE, ONE.replace("it is already gone", "nothing to delete")),
    "wrapped error": (
        ONE,
        ONE.replace("{}, err\n", '{}, fmt.Errorf("deleting: %w", err)\n').replace('"context"', '"context"\n"fmt"'),
    ),
    "object's fields": (ONE, ONE.replace('"-job"', '"-job", Namespace: "system"')),
    "harmless twin": (ONE, go(JOB, attempt(DELETE), "\twidget.Spec.Size++\n", attempt(DELETE, fixed=True))),
    "python variable": (PY, PY.replace("as error", "as e").replace(", error", ", e").replace("path", "suffix")),
    "python functions": (PY, PY.replace("remove", "drop").replace("on_delete", "cleanup")),
    "python file": (PY, {"main.py": PY}),
    "python argument": (PY, PY.replace("(path)", "(path, timeout)").replace("+ name)", "+ name, spec['wait'])")),
    "python keyword": (PY, PY.replace("+ path)", "+ path, timeout=5)")),
    "python log": (PY, PY.replace("it failed", "cannot delete the user")),
    "python extracted": (
        PY,
        PY_HEAD
        + "    clean(logger, user=name)\n\n\ndef clean(logger, user):\n"
        + guarded(PY_CALL.replace("name", "user")),
    ),
    "command's argument": ({"deploy.sh": KPT}, {"hack/deploy.sh": KPT.replace(" pkg", " pkg --context=prod")}),
    "python constant": (PY, PY.replace("BASE", "API")),
    "python attribute": (METHOD, METHOD.replace("self.api", "self.objects")),
    "python client": (PYTHON_BUG, PYTHON_BUG.replace("api", "objects").replace("def update", "def changed")),
}


@pytest.mark.parametrize("case", OLD)
def test_a_refactoring_leaves_a_finding_old(project, accept, case):
    total, new = new_after(project, accept, *OLD[case])
    assert total and not new


def marked(phase, fixed=False):
    return f'\twidget.Spec.Phase = "{phase}"\n' + attempt(DELETE, fixed)


NEW = {
    "another call": (GO_BUG, ONE),
    "another type": (ONE, ONE.replace("v1.Job", "v1.Secret")),
    "another name": (ONE, go(child("backup"), attempt("r.Delete(ctx, backup)"))),
    "beside the fixed one": (
        ONE,
        go(JOB, attempt(DELETE, fixed=True), "\tother := job\n", attempt("r.Delete(ctx, other)")),
    ),
    "the fixed one's twin": (
        go(JOB, marked("A"), marked("B", fixed=True)),
        go(JOB, marked("A", fixed=True), marked("B")),
    ),
    "copied into a helper": (
        ONE,
        go(
            JOB,
            attempt(DELETE, True),
            calling("r.drop(ctx, job)"),
            helpers=helper("drop", "job *v1.Job", attempt(DELETE)),
        ),
    ),
    "replaced file": (GO_BUG, {"internal/controller/gadget.go": go_bug("Gadget")}),
    "replaced in place": (GO_BUG, go_bug("Gadget")),
    "same call, another controller": (
        ONE.replace("widget.Name + ", ""),
        {"gadget.go": ONE.replace("widget.Name + ", "").replace("Widget", "Gadget")},
    ),
    "another client": (ONE, ONE.replace("r.Delete(", 'r.Remote("east").Delete(')),
    "python other argument": (PY_HEAD + guarded("remove(name)"), PY_HEAD + guarded('remove(spec["peer"])')),
    "another package": ({"deploy.sh": KPT}, {"deploy.sh": KPT.replace("pkg", "other")}),
    "python other path": (PY, PY.replace('"users/"', '"groups/"')),
    "python beside the fixed one": (PY, PY_HEAD + f"    {PY_CALL}\n" + guarded('remove("users/" + spec["peer"])')),
    "python other handler": (PY, {"groups.py": PY.replace('"users"', '"groups"')}),
}


@pytest.mark.parametrize("case", NEW)
def test_a_fixed_bug_lets_no_other_through(project, accept, case):
    total, new = new_after(project, accept, *NEW[case])
    assert total == new > 0


def test_a_copy_is_new_even_beside_a_rename(project, accept):
    project.write("a/c.go", GO_BUG)
    option = accept()
    os.renames("a/c.go", "b/c.go")
    project.write("c/c.go", GO_BUG)
    assert len(found(option)) == len(found(option, "c/c.go")) == 1


def test_a_second_controller_of_a_faulty_helper_is_new(project, accept):
    shared = PY_HEAD + "    clean(logger, name)\n\n\ndef clean(logger, name):\n" + guarded(PY_CALL)
    project.write(PYTHON_PATH, shared)
    option = accept()
    second = '\n\n@kopf.on.delete("example.com", "v1", "groups")\ndef on_group(name, logger, **_):\n'
    project.write(PYTHON_PATH, f"{shared}{second}    clean(logger, name)\n")
    assert {finding["controller"] for finding in report(option)["findings"]} == {"on_group"}


ONLY_LOGS = """\
import kopf
from kubernetes import client


@kopf.on.update("users")
def on_update(name, namespace, logger, **_):
    try:
        client.CoreV1Api().read_namespaced_secret(name, namespace)
    except client.ApiException as error:
        if error.status == 404:
            logger.info("no secret")
        raise
"""


def test_an_edit_that_makes_a_strict_finding_default_is_new(project, accept):
    project.write(PYTHON_PATH, ONLY_LOGS)
    assert not found() and found("--strict")
    option = accept("--strict")
    project.write(PYTHON_PATH, ONLY_LOGS.replace("no secret", "no secret, skipping"))
    assert found(option) == found() != []
    assert set(found()) <= set(found(option, "--strict"))


BROKEN = GO_BUG.replace("\twidget :=", "\tif x := ; {}\n\twidget :=") + "\nfunc other() int {\n\treturn 1\n}\n"


@pytest.mark.parametrize(
    ("before", "after", "new"),
    [
        (BROKEN, BROKEN.replace("delete(r.seen, req.Name)", "clear(r.seen)"), 1),
        (BROKEN, "// Licence\n" + BROKEN.replace("\twidget :=", "\t// Why.\n\twidget:="), 0),
        (BROKEN, BROKEN.replace("return 1", "return 2"), 0),
        (BROKEN, {"moved.go": BROKEN}, 0),
        (PYTHON_BUG + "x = = 1\n", PYTHON_BUG.replace("pass", "return") + "x = = 1\n", 1),
        (PYTHON_BUG + "x = = 1\n", "# Licence\n" + PYTHON_BUG + "x = = 1\n", 0),
    ],
    ids=range(6),
)
def test_code_that_is_not_analysed_is_new_when_it_changes(project, accept, before, after, new):
    assert new_after(project, accept, before, after) == (1, new)
    assert RULE not in [rule for rule, _, _ in found()]


def test_a_namesake_does_not_make_a_renamed_file_new(project, accept):
    project.write("v1/c.go", GO_BUG)
    project.write("v2/c.go", GO_BUG)
    option = accept()
    os.rename("v2/c.go", "v2/controller.go")
    assert found(option, "v2/controller.go") == []
