"""Each controller is found, and keeps its findings whatever stands beside it."""

import pytest

from scratch import GO_BUG, GO_FIXED, GO_PATH, RULE, WITH_CLEANUP_RULES, cli, found, go_bug, report

HEADER = """\
package controller

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)
"""
SIGNATURE = "Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error)"
WRAPPER = f"""
type Reconciler interface {{ {SIGNATURE} }}

type Timed struct{{ Inner Reconciler }}

func (w *Timed) {SIGNATURE} {{
	return w.Inner.Reconcile(ctx, req)
}}
"""
ABSORBING_CALLER = f"""
type Parent struct{{ widgets *WidgetReconciler }}

func (p *Parent) {SIGNATURE} {{
	result, err := p.widgets.Reconcile(ctx, req)
	return result, client.IgnoreNotFound(err)
}}
"""
# Only a controller's own read can be reported for this, so it shows what is taken for one.
RETURNS_NOT_FOUND = (
    GO_FIXED[: GO_FIXED.index("\t\tif apierrors")] + GO_FIXED[GO_FIXED.index("\t\treturn ctrl.Result{}, err") :]
)
AS_ERROR = "notfound-as-error"


@pytest.fixture(autouse=True)
def cleanup_rules(project):
    """Some samples have their bugs in a cleanup."""
    project.write(".reconlint.toml", WITH_CLEANUP_RULES)


def controllers(*arguments):
    return [(finding["rule"], finding["controller"]) for finding in report(*arguments)["findings"]]


def test_an_unused_wrapper_changes_nothing(project):
    project.write(GO_PATH, GO_BUG)
    project.write("internal/controller/gadget.go", RETURNS_NOT_FOUND.replace("Widget", "Gadget"))
    before = controllers()
    assert before == [(AS_ERROR, "GadgetReconciler.Reconcile"), (RULE, "WidgetReconciler.Reconcile")]
    project.write("internal/controller/timed.go", HEADER + WRAPPER)
    assert controllers() == before


@pytest.mark.parametrize(
    "setup",
    [
        "func (r *WidgetReconciler) Setup(m ctrl.Manager) { ctrl.NewControllerManagedBy(m).\n\tComplete(r) }",
        "func setup(m ctrl.Manager) { r := &WidgetReconciler{}; ctrl.NewControllerManagedBy(m).Build(r) }",
        'func setup(m ctrl.Manager) { controller.New("w", m, controller.Options{Reconciler: build()}) }\n'
        "func build() reconcile.Reconciler { return &WidgetReconciler{} }",
        'func add(m ctrl.Manager, r Reconciler) { controller.New("w", m, controller.Options{Reconciler: r}) }\n'
        "func Add(m ctrl.Manager) { add(m, new(WidgetReconciler)) }",
        "func (r *WidgetReconciler) Setup(b *ctrl.Builder) { b.Complete(&Timed{Inner: r}) }" + WRAPPER,
        "func (r *WidgetReconciler) Setup(b *ctrl.Builder) { b.Complete(tracing.Wrap(r)) }",
        "func (r *WidgetReconciler) Setup(b *ctrl.Builder) { b.Complete(reconcile.Func(r.Reconcile)) }",
    ],
    ids=range(7),
)
def test_a_registered_controller_is_a_root_although_another_calls_it(project, setup):
    project.write(GO_PATH, RETURNS_NOT_FOUND)
    project.write("internal/controller/parent.go", HEADER + ABSORBING_CALLER)
    assert found() == []
    project.write("internal/controller/setup.go", f"{HEADER}\n{setup}\n")
    assert controllers() == controllers(GO_PATH) == [(AS_ERROR, "WidgetReconciler.Reconcile")]


@pytest.mark.parametrize(
    "edits",
    [
        {
            SIGNATURE: "Reconcile /* (a) */ (\n\tctx context.Context, // (b)\n\treq ctrl.Request, // c\n"
            ") (_ ctrl.Result, /* d */ e error)"
        },
        {SIGNATURE: "Reconcile(ctx Ctx, req Key) (Outcome, error)"},
        {'ctrl "sigs': '. "sigs', "ctrl.": "", '"context"': '. "context"', "context.Context": "Context"},
        {'ctrl "sigs': '. "sigs', "ctrl.": "", 'apierrors "': '. "', "apierrors.": ""},
    ],
    ids=["comments", "aliases", "dot imports", "dot import of errors"],
)
@pytest.mark.parametrize(("source", "rules"), [(RETURNS_NOT_FOUND, [AS_ERROR]), (GO_FIXED, [])], ids=["bug", "fixed"])
def test_valid_spellings_count(project, edits, source, rules):
    for old, new in edits.items():
        source = source.replace(old, new)
    project.write(GO_PATH, source)
    aliases = "\ntype (\n\tCtx = context.Context\n\tKey = ctrl.Request\n\tOutcome = reconcile.Result\n)\n"
    project.write("internal/controller/types.go", HEADER + aliases)
    assert [rule for rule, _, _ in found()] == rules
    assert "1 controller" in cli("check").output


@pytest.mark.parametrize(
    "setup",
    [
        "func (r *WidgetReconciler) Setup(b *ctrl.Builder) { b.Complete(reconcile.Func(r.sync)) }",
        "func (r *WidgetReconciler) Setup(b *ctrl.Builder) { b.Complete(reconcile.TypedFunc[ctrl.Request](r.sync)) }",
        "func (r *WidgetReconciler) adapter() reconcile.Func { return r.sync }",
        "var widgets = &WidgetReconciler{}\nvar adapter = reconcile.Func(widgets.sync)",
    ],
    ids=range(4),
)
def test_a_function_is_a_controller_once_it_is_adapted(project, setup):
    project.write(GO_PATH, RETURNS_NOT_FOUND.replace(") Reconcile(", ") sync("))
    assert found() == []
    project.write("internal/controller/setup.go", f"{HEADER}\n{setup}\n")
    assert controllers() == controllers(GO_PATH) == [(AS_ERROR, "WidgetReconciler.sync")]


SWALLOWS = """
def {name}({receiver}name, logger, **_):
    try:
        boto3.client("s3").delete_bucket(Bucket=name)
    except Exception as error:
        logger.error("cannot delete: %s", error)
"""
HANDLERS = "import boto3\nimport kopf\n" + "".join(SWALLOWS.format(name=name, receiver="") for name in ("gone", "made"))
METHODS = "".join(SWALLOWS.format(name=name, receiver="self, ") for name in ("gone", "made")).replace("\n", "\n    ")
LEAK = "finalizer-after-failed-cleanup"


@pytest.mark.parametrize(
    "registration",
    [
        'kopf.on.delete("a")(gone)\nkopf.on.create("a")(made)',
        'register = kopf.on.delete("a")\nregister(gone)',
        'def listen(on, fn):\n    on("a")(fn)\nlisten(kopf.on.create, made)\nlisten(fn=gone, on=kopf.on.delete)',
        'for on, fn in [(kopf.on.create, made), (kopf.on.delete, gone)]:\n    on("a")(fn)',
        'def setup(framework):\n    framework.on.delete("a")(gone)\nsetup(kopf)',
        'import functools\nkopf.on.delete("a")(functools.partial(gone, zone=1))',
    ],
    ids=range(6),
)
def test_kopf_handlers_may_be_registered_by_a_call(project, registration):
    project.write("h.py", f"{HANDLERS}\n{registration}\n")
    assert controllers() == [(LEAK, "gone")]


def test_a_bound_method_is_a_handler(project):
    start = """
    def __init__(self, framework):
        self.framework = framework

    def start(self):
        self.framework.on.create("a")(self.made)
        self.framework.on.delete("a")(self.gone)
"""
    project.write("operator.py", f"import boto3\n\nclass Operator:{METHODS}{start}")
    project.write("main.py", "import kopf\nfrom .operator import Operator\n\nOperator(kopf).start()\n")
    assert controllers() == controllers("operator.py") == [(LEAK, "Operator.gone")]


@pytest.mark.parametrize(
    "definition",
    [
        "on_gone = kopf.on.delete",
        "def on_gone(kind):\n    return kopf.on.delete('g', 'v1', kind)",
        "def on_gone(kind):\n    def add(fn):\n        return kopf.on.delete(kind)(fn)\n    return add",
    ],
    ids=range(3),
)
def test_a_projects_own_decorator_registers(project, definition):
    project.write("wiring.py", f"import kopf\n\n{definition}\n")
    handler = SWALLOWS.format(name="gone", receiver="")
    project.write("h.py", f"import boto3\nfrom wiring import on_gone\n\n@on_gone('a'){handler}")
    assert controllers() == controllers("h.py") == [(LEAK, "gone")]


@pytest.mark.parametrize(("options", "rules"), [("retries=3", [LEAK]), ("backoff=3", [])])
def test_the_options_of_a_registration_reach_the_handler(project, options, rules):
    handler = 'def gone(name, **_):\n    boto3.client("s3").delete_bucket(Bucket=name)\n'
    listen = f'def listen(on, fn, **options):\n    on("a", **options)(fn)\nlisten(kopf.on.delete, gone, {options})\n'
    project.write("h.py", f"import boto3\nimport kopf\n{handler}{listen}")
    assert [rule for rule, _, _ in found() if rule == LEAK] == rules


SHARED_HELPER = 'import boto3\nimport kopf\n\ndef drop(name):\n    boto3.client("s3").delete_bucket(Bucket=name)\n'
SHARING = """
@kopf.on.delete("{0}")
def on_{0}(name, logger, **_):
    try:
        drop(name){1}
    except Exception as error:
        logger.error("cannot delete: %s", error)
"""


def test_handlers_that_share_a_helper_each_have_the_fault(project):
    project.write("h.py", SHARED_HELPER + SHARING.format("user", "") + SHARING.format("group", ""))
    assert controllers() == [(LEAK, "on_user"), (LEAK, "on_group")]
    ignore = f"  # reconlint:ignore {LEAK} a sweep removes them"
    project.write("h.py", SHARED_HELPER + SHARING.format("user", ignore) + SHARING.format("group", ""))
    assert controllers() == [(LEAK, "on_group")]


def test_a_fault_inside_a_shared_helper_is_one_finding_for_each_controller(project):
    helper = "import boto3\nimport kopf\n" + SWALLOWS.format(name="drop", receiver="")
    handler = '\n@kopf.on.delete("{0}")\ndef on_{0}(name, logger, **_):\n    drop(name, logger)\n'
    project.write("h.py", helper + handler.format("a") + handler.format("b"))
    assert controllers() == [(LEAK, "on_a"), (LEAK, "on_b")]
    assert report()["findings"][1]["message"].endswith("(in `on_b`)")


@pytest.mark.parametrize(
    ("path", "prose"),
    [
        ("cache.py", 'print("failed to delete cache entry, removing finalizer anyway")\n'),
        ("cache.py", "# Best effort: remove the finalizer even if the delete fails.\n"),
        ("tests/test_h.py", "def test_removes_finalizer_even_if_delete_fails():\n    assert on_user()\n"),
    ],
)
def test_another_files_words_change_nothing(project, path, prose):
    project.write("h.py", SHARED_HELPER + SHARING.format("user", ""))
    project.write(path, prose)
    assert controllers() == [(LEAK, "on_user")]


DELETES_SECRET = """\
import kopf
from kubernetes import client
{imports}

@kopf.on.{event}("buckets")
def handle(name, namespace, logger, **_):
    try:
        client.CoreV1Api().delete_namespaced_secret(name, namespace)
    except client.ApiException as error:
        if {test}:
            {branch}
        raise
"""


@pytest.mark.parametrize("words", ["secret is gone", "Secret ist bereits gelöscht"])
def test_a_log_lines_language_changes_nothing(project, words):
    source = DELETES_SECRET.format(
        imports="", event="update", test="error.status == 404", branch=f"logger.info('{words}')"
    )
    project.write("h.py", source)
    assert controllers() == [(RULE, "handle")]


@pytest.mark.parametrize(
    ("imports", "test", "declaration"),
    [
        ("from consts import GONE", "error.status == GONE", "GONE = 404"),
        ("import consts", "error.status in consts.GONE", "GONE = {404}"),
        ("from consts import Codes", "error.status == Codes.GONE", "class Codes:\n    GONE = 404"),
        ("from between import ABSENT", "error.status == ABSENT", "GONE = 404"),
        ("from between import is_gone", "is_gone(error)", "GONE = 404"),
    ],
)
def test_the_file_of_a_constant_reports_what_it_causes(project, imports, test, declaration):
    project.write("h.py", DELETES_SECRET.format(imports=imports, event="delete", test=test, branch="return"))
    project.write(
        "between.py", "import consts\nABSENT = consts.GONE\ndef is_gone(e):\n    return e.status == consts.GONE\n"
    )
    project.write("consts.py", f"{declaration}\n")
    assert found("consts.py") == []
    project.write("consts.py", f"{declaration.replace('404', '410')}\n")
    assert found("consts.py") == found() != []
    assert "1 controller" in cli("check", "consts.py").output


@pytest.mark.parametrize(
    ("call", "declaration"),
    [
        ("gone(err)", "var gone = apierrors.IsNotFound"),
        ("absent(err)", "var gone = apierrors.IsNotFound"),
        ("gone(err)", "var gone = func(err error) bool { return apierrors.IsNotFound(err) }"),
        ("r.gone(err)", "func New() *WidgetReconciler { return &WidgetReconciler{gone: apierrors.IsNotFound} }"),
    ],
    ids=range(4),
)
def test_the_file_of_a_function_variable_reports_what_it_causes(project, call, declaration):
    path, header = (
        "internal/controller/errors.go",
        'package controller\n\nimport apierrors "k8s.io/apimachinery/pkg/api/errors"\n',
    )
    controller = GO_FIXED.replace("apierrors.IsNotFound(err)", call).replace(
        "\tseen ", "\tgone func(error) bool\n\tseen "
    )
    project.write(GO_PATH, controller)
    project.write(
        "internal/controller/between.go", "package controller\n\nfunc absent(err error) bool { return gone(err) }\n"
    )
    project.write("internal/controller/gadget.go", go_bug("Gadget"))
    project.write(path, f"{header}\n{declaration}\n")
    assert found(path) == []
    project.write(path, f"{header}\n{declaration.replace('IsNotFound', 'IsConflict')}\n")
    assert controllers(path) == [(AS_ERROR, "WidgetReconciler.Reconcile")]


WATCH = 'package main\n\nimport "k8s.io/client-go/tools/cache"\n\n'
WATCH += "func run(i cache.SharedInformer) {\n\ti.AddEventHandler(nil)\n}\n"


def test_a_watch_with_no_known_controller_is_pointed_out(project):
    project.write("main.go", WATCH)
    assert "main.go:6 watches Kubernetes objects" in cli("check").output
    project.write("main.go", WATCH.replace("\ti.Add", "\t// i.Add"))
    assert "watches" not in cli("check").output
    project.write("main.go", WATCH)
    project.write(GO_PATH, GO_FIXED)
    assert "watches" not in cli("check").output + cli("check", "main.go").output


def test_a_python_watch_with_no_known_controller_is_pointed_out(project):
    project.write(
        "main.py", "from kubernetes import watch\n\nfor event in watch.Watch().stream(pods):\n    print(event)\n"
    )
    assert "main.py:3 watches Kubernetes objects" in cli("check").output
