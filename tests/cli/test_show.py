"""`reconlint show`, and what `check` says of the controllers that were not understood."""

import json

import pytest

from reconlint.analysis import lifecycle
from reconlint.ir.lifecycle import Code, Gap, Lifecycle, Survey
from reconlint.output import lifecycles
from scratch import GO_FIXED, GO_PATH, cli, commands_in, report

GO = """\
package controller

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"example.com/cloud"
	"example.com/kit"
	v1 "example.com/widgets/api/v1"
)

type WidgetReconciler struct {
	client.Client
	cloud *cloud.Client
}

func (r *WidgetReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	widget := &v1.Widget{}
	if err := r.Get(ctx, req.NamespacedName, widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !widget.DeletionTimestamp.IsZero() {
		if widget.Status.BucketID != "" {
			if err := r.cloud.DeleteBucket(ctx, widget.Status.BucketID); err != nil {
				return ctrl.Result{}, err
			}
		}
		controllerutil.RemoveFinalizer(widget, "example.com/bucket")
		return ctrl.Result{}, r.Update(ctx, widget)
	}
	if controllerutil.AddFinalizer(widget, "example.com/bucket") {
		return ctrl.Result{}, r.Update(ctx, widget)
	}
	if widget.Status.BucketID == "" {
		id, err := r.cloud.CreateBucket(ctx, widget.Name)
		if err != nil {
			return ctrl.Result{}, err
		}
		widget.Status.BucketID = id
	}
	return ctrl.Result{}, r.Status().Update(ctx, widget)
}
"""
UNREAD = GO.replace("r.cloud.DeleteBucket(ctx, widget.Status.BucketID)", "kit.Mothball(ctx, widget)")
NEVER_REMOVED = GO.replace('\t\tcontrollerutil.RemoveFinalizer(widget, "example.com/bucket")\n', "")
WRAPPER = """
type Timed struct{ inner *WidgetReconciler }

func (t *Timed) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	return t.inner.Reconcile(ctx, req)
}
"""
KNATIVE = """\
package controller

import (
	"context"

	"knative.dev/pkg/reconciler"

	v1 "example.com/widgets/api/v1"
)

type Reconciler struct{}

func (r *Reconciler) ReconcileKind(ctx context.Context, widget *v1.Widget) reconciler.Event { return nil }

func (r *Reconciler) FinalizeKind(ctx context.Context, widget *v1.Widget) reconciler.Event { return nil }
"""
CREATE = """\
import boto3
import kopf

@kopf.on.create("example.com", "v1", "widgets")
def create(name, **_):
    boto3.client("s3").create_bucket(Bucket=name)
"""
DELETE = CREATE.replace("create", "delete")


def shown(*arguments):
    result = cli("show", "--format=json", *arguments)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["controllers"]


def code(name, line):
    return {"name": name, "path": GO_PATH, "line": line}


def test_json_has_the_whole_life(project):
    project.write(GO_PATH, GO)
    entry = code("WidgetReconciler.Reconcile", 20)
    bucket = {"created_by": code("CreateBucket", 38), "deleted_by": code("DeleteBucket", 27)}
    expected = {
        **entry,
        "understood": True,
        "handlers": [entry],
        "gaps": [],
        "kind": "Widget",
        "framework": "controller-runtime",
        "finalizers": ["example.com/bucket"],
        "resources": [{"external": True, "id_field": "Status.BucketID", **bucket}],
        "status_writes": [code("Update", 44)],
        "unread": [],
    }
    assert shown() == shown() == shown("--no-cache") == [expected]
    assert report()["summary"]["not_understood"] == 0


def test_text_and_mermaid_tell_the_same_life(project):
    project.write(GO_PATH, GO)
    text, diagram = cli("show").stdout, cli("show", "--format=mermaid").stdout
    for word in ("Widget", "example.com/bucket", "CreateBucket", "Status.BucketID", "DeleteBucket"):
        assert word in text and word in diagram
    assert text.endswith("Understood 1 of 1 controller.\n")
    assert diagram.startswith("flowchart LR\n") and "the object is gone" in diagram


def test_the_suggested_vocabulary_line_settles_an_unread_call(project):
    project.write(GO_PATH, UNREAD)
    (controller,) = shown()
    assert (controller["understood"], [gap["stage"] for gap in controller["gaps"]]) == (False, ["delete"])
    assert controller["unread"] == [{"call": code("Mothball", 27), "vocabulary": 'deletes-externally = ["Mothball"]'}]
    project.write(".reconlint.toml", f"[vocabulary]\n{controller['unread'][0]['vocabulary']}\n")
    assert shown()[0]["understood"]


def test_cleanup_with_no_finalizer_in_sight_is_not_understood(project):
    project.write(
        GO_PATH, NEVER_REMOVED.replace('controllerutil.AddFinalizer(widget, "example.com/bucket")', "kit.Pin(widget)")
    )
    (controller,) = shown()
    assert (controller["understood"], controller["finalizers"]) == (False, [])
    assert 'adds-finalizer = ["Pin"]' in [unread["vocabulary"] for unread in controller["unread"]]


def test_check_counts_what_was_not_understood(project):
    project.write(GO_PATH, UNREAD)
    cold = report()["summary"]
    project.write("other/other.go", "package other\n")
    for summary in (cold, report()["summary"], report()["summary"]):
        assert summary["not_understood"] == 1
        assert "1 controller not understood: see `reconlint show`." in summary["text"]


def test_a_finding_explains_a_gap_whether_or_not_its_rule_is_selected(project):
    project.write(GO_PATH, NEVER_REMOVED)
    (controller,) = shown()
    assert controller["understood"]
    assert [(gap["stage"], gap["explained_by"]) for gap in controller["gaps"]] == [
        ("release", "finalizer-never-removed")
    ]
    assert report()["summary"]["not_understood"] == report("--select=status")["summary"]["not_understood"] == 0


def test_the_kopf_handlers_of_a_resource_are_one_controller(project):
    project.write("create.py", CREATE)
    project.write("delete.py", DELETE)
    project.write("gadgets.py", CREATE.replace("widgets", "gadgets"))
    widgets, gadgets = shown()
    assert [(handler["name"], handler["path"]) for handler in widgets["handlers"]] == [
        ("create", "create.py"),
        ("delete", "delete.py"),
    ]
    assert widgets["understood"] and widgets["resources"][0]["deleted_by"]["name"] == "delete_bucket"
    assert (len(widgets["finalizers"]), gadgets["finalizers"]) == (1, [])
    assert shown("create.py") == [widgets]
    assert report()["summary"]["controllers"] == 2


def test_the_knative_methods_of_a_type_are_one_controller(project):
    project.write(GO_PATH, KNATIVE)
    (controller,) = shown()
    assert (len(controller["handlers"]), controller["framework"], controller["understood"]) == (2, "knative", True)


def test_a_wrapper_is_no_controller(project):
    project.write(GO_PATH, GO + WRAPPER)
    assert [controller["name"] for controller in shown()] == ["WidgetReconciler.Reconcile"]


def test_a_controller_that_could_not_be_analysed_is_listed_with_the_cause(project, monkeypatch):
    def overflow(controller):
        raise RecursionError

    monkeypatch.setattr(lifecycle, "describe", overflow)
    monkeypatch.setattr("reconlint.run.project_run.supervise", lambda job, _: job(frozenset(), len, max))
    project.write(GO_PATH, GO)
    (controller,) = shown()
    assert not controller["understood"] and "nests too deeply" in controller["gaps"][0]["cause"]


def test_a_syntax_error_is_not_passed_over(project):
    project.write(GO_PATH, GO.replace("BucketID = id", "BucketID = = id"))
    project.write("broken.py", "import kopf\n@kopf.on.create('widgets')\ndef create(:\n")
    assert [[gap["stage"] for gap in controller["gaps"]] for controller in shown()] == [["analysis"]]
    assert "note: broken.py:3: not analysed" in cli("show").stdout


def test_paths_select_and_are_relative_to_the_working_directory(project, monkeypatch):
    project.write(GO_PATH, GO)
    project.write("other/controller.go", GO_FIXED)
    monkeypatch.chdir("internal")
    assert [controller["path"] for controller in shown()] == ["controller/widget_controller.go"]
    assert cli("show", "missing").exit_code == 2


@pytest.mark.parametrize("form", ["text", "mermaid"])
def test_no_controller_is_said(project, form):
    assert "No controller was found" in cli("show", f"--format={form}").stdout


def test_a_vocabulary_entry_that_matches_nothing_is_reported(project):
    project.write(GO_PATH, UNREAD)
    project.write(".reconlint.toml", '[vocabulary]\ndeletes-externally = ["kit.Mothball", "kit.Mothbal"]\n')
    note = "the vocabulary entry `kit.Mothbal`, under `deletes-externally`, matches no call in the analysed code"
    assert report()["summary"]["notes"] == report()["summary"]["notes"] == [note]
    project.write("other/other.go", "package other\n")
    assert report()["summary"]["notes"] == [note]
    assert f"note: {note}" in cli("show").stdout
    assert report("other")["summary"]["notes"] == []


def test_users_text_stays_text():
    odd = 'a"]\n::error::\x1b[2J ##[x] <b>`c`</b> %% direction TB'
    place = Code(odd, odd, 1)
    survey = Survey([Lifecycle([place], [Gap("add", odd, place)], odd, "kopf", [odd])], [odd])
    assert json.loads(lifecycles.json(survey))["controllers"][0]["finalizers"] == [odd]
    for render in (lifecycles.text, lifecycles.json, lifecycles.mermaid):
        assert not commands_in(render(survey)) and "\x1b" not in render(survey)
    assert not any(syntax in lifecycles.mermaid(survey) for syntax in ('a"]', "<b>", "`", "%%", 'direction TB"'))
