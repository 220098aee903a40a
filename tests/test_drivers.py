"""What each driver makes of its entry points."""

import pytest

from reconlint.analysis.binding.vocabulary import Vocabulary
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.program import Program
from reconlint.analysis.world.outcomes import Wake
from reconlint.analysis.world.simulator import Seed
from reconlint.ir.events import Kind
from reconlint.project.files import Files
from reconlint.run.scan import new_symbols

IMPORTS = """package widgets

import (
	"context"

	v1 "example.com/api/v1"
	"example.com/cloud"
	"github.com/crossplane/crossplane-runtime/pkg/reconciler/managed"
	"github.com/openshift/library-go/pkg/controller/factory"
	"github.com/rancher/wrangler/v3/pkg/generic"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"reconciler.io/runtime/reconcilers"
)

type C struct {
	cloud   *cloud.Client
	kube    kubernetes.Interface
	lister  listers.NodeLister
	queue   workqueue.RateLimitingInterface
	widgets generic.ControllerInterface[*v1.Widget, *v1.WidgetList]
}
"""
WORKER = """
func (c *C) run() { for c.next(c.step) {} }

func (c *C) next(step func(string) RESULT) bool {
	key, quit := c.queue.Get()
	if quit { return false }
	defer c.queue.Done(key)
	result := step(key.(string))
	REACTION
	return true
}
"""
STEP = """
func (c *C) step(key string) error {
	_, err := c.lister.Get(key)
	return err
}
"""
STEP_WITH_OWN_RESULT = """
type Result struct{ problem error }

func (r Result) failed() bool { return r.problem != nil }

func (c *C) step(key string) Result {
	if _, err := c.lister.Get(key); err != nil { return Result{problem: err} }
	return Result{}
}
"""
PROVIDER = """
func (c *C) Observe(ctx context.Context, w *v1.Widget) (managed.ExternalObservation, error) {
	return managed.ExternalObservation{ResourceExists: EXISTS}, nil
}
func (c *C) Create(ctx context.Context, w *v1.Widget) (managed.ExternalCreation, error) {
	return managed.ExternalCreation{}, c.cloud.CreateBucket(ctx, w.Name)
}
func (c *C) Delete(ctx context.Context, w *v1.Widget) error { return c.cloud.DeleteBucket(ctx, w.Name) }
"""


@pytest.fixture
def controllers(tmp_path):
    def build(code, suffix=".go", imports=IMPORTS):
        (tmp_path / f"widgets{suffix}").write_text(imports + code if suffix == ".go" else code)
        files = Files(tmp_path)
        program = Program(files, new_symbols(suffix, files), Vocabulary({}))
        return [Controller(program, root, strict=True) for root in program.all_roots()]

    return build


def when_gone(controller):
    return controller.trial(controller.scenarios(Seed.GONE)[0], controller.key_read(), Cause.NOT_FOUND).outcomes


def calls(controller, seed):
    return {step.site.name for one in controller.outcomes(seed) if not one.fault for step in one.events(Kind.FALLIBLE)}


def releases(controller):
    """Whether deletion lets the object go: with no fault, and when a delete fails."""
    (trial,) = controller.trials([Seed.DELETING], Cause.FAILED, Kind.DELETE, bool)
    return tuple(any(one.drops_finalizer for one in outcomes) for outcomes in (trial.twins, trial.outcomes))


@pytest.mark.parametrize(
    ("reaction", "wake", "gives_up"),
    [
        ("if result != nil { c.queue.AddRateLimited(key) }", Wake.ERROR, False),
        ("if result != nil && c.queue.NumRequeues(key) < 5 { c.queue.AddRateLimited(key) }", Wake.ERROR, True),
        ("if result != nil && !errors.IsNotFound(result) { c.queue.AddRateLimited(key) }", Wake.NOTHING, False),
        ("if result == nil { c.queue.Forget(key) }", Wake.NOTHING, False),
    ],
)
def test_a_worker_retries_what_its_own_code_puts_back(controllers, reaction, wake, gives_up):
    (controller,) = controllers(WORKER.replace("RESULT", "error").replace("REACTION", reaction) + STEP)

    assert {(one.wake, bool(one.gave_up)) for one in when_gone(controller)} == {(wake, gives_up)}


def test_a_step_may_return_its_failure_in_a_struct(controllers):
    worker = WORKER.replace("RESULT", "Result").replace("REACTION", "if result.failed() { c.queue.Add(key) }")
    (controller,) = controllers(worker + STEP_WITH_OWN_RESULT)

    assert {(one.wake, one.returns_fault) for one in when_gone(controller)} == {(Wake.ERROR, True)}
    assert {one.wake for one in controller.outcomes(Seed.LIVE) if not one.fault} == {Wake.NOTHING}


def test_a_step_that_is_given_a_record_has_an_object_of_unknown_origin(controllers):
    worker = WORKER.replace("RESULT", "error").replace("REACTION", "").replace("string", "Change")
    step = """
type Change struct{ after *v1.Widget }

func (c *C) step(change Change) error { return c.cloud.DeleteBucket(context.TODO(), change.after.Name) }
"""
    (controller,) = controllers(worker + step)

    assert controller.is_open


@pytest.mark.parametrize(
    ("exists", "live", "deleting", "is_released"),
    [("false", {"CreateBucket"}, set(), True), ("true", set(), {"DeleteBucket"}, False)],
)
def test_crossplane_goes_by_what_observe_says(controllers, exists, live, deleting, is_released):
    (controller,) = controllers(PROVIDER.replace("EXISTS", exists))

    assert (calls(controller, Seed.LIVE), calls(controller, Seed.DELETING)) == (live, deleting)
    assert {one.drops_finalizer for one in controller.outcomes(Seed.DELETING) if not one.fault} == {is_released}


def test_crossplane_reports_a_failed_delete_itself(controllers):
    (controller,) = controllers(PROVIDER.replace("EXISTS", "true"))

    (trial,) = controller.trials([Seed.DELETING], Cause.FAILED, Kind.DELETE, bool)
    assert {(one.wake, one.reacted(Reaction.TOLD)) for one in trial.outcomes} == {(Wake.ERROR, True)}


def test_wrangler_keeps_its_finalizer_until_the_handler_behind_a_wrapper_succeeds(controllers):
    (controller,) = controllers("""
func (c *C) register(ctx context.Context) { c.widgets.OnRemove(ctx, "bucket", logged(c.remove)) }
func logged(next func(string, *v1.Widget) (*v1.Widget, error)) func(string, *v1.Widget) (*v1.Widget, error) {
	return func(key string, w *v1.Widget) (*v1.Widget, error) { return next(key, w) }
}
func (c *C) remove(key string, w *v1.Widget) (*v1.Widget, error) { return w, c.cloud.DeleteBucket(context.TODO(), key) }
""")

    assert releases(controller) == (True, False)


def test_reconciler_io_keeps_its_finalizer_until_finalize_succeeds(controllers):
    (controller,) = controllers("""
func (c *C) bucket() reconcilers.SubReconciler[*v1.Widget] {
	return &reconcilers.WithFinalizer[*v1.Widget]{Reconciler: &reconcilers.SyncReconciler[*v1.Widget]{
		Finalize: func(ctx context.Context, w *v1.Widget) error { return c.cloud.DeleteBucket(ctx, w.Name) },
	}}
}
""")

    assert releases(controller) == (True, False)


def test_library_go_retries_a_failed_read_of_its_queue_key(controllers):
    (controller,) = controllers("""
func (c *C) sync(ctx context.Context, syncCtx factory.SyncContext) error {
	_, err := c.lister.Get(syncCtx.QueueKey())
	return err
}
""")

    assert {one.wake for one in when_gone(controller)} == {Wake.ERROR}


def test_an_informers_handler_is_a_controller_only_if_it_writes(controllers):
    code = """
func (c *C) handlers() cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{AddFunc: c.note, DeleteFunc: c.drop}
}
func (c *C) note(obj any) { println(obj) }
func (c *C) drop(obj any) { c.kube.CoreV1().Nodes().Delete(context.TODO(), "spare", metav1.DeleteOptions{}) }
"""
    found = controllers(code, imports=IMPORTS.replace('"k8s.io/client-go/util/workqueue"', ""))

    assert [controller.root.function.name for controller in found] == ["drop"]


def test_one_round_of_a_watch_loop_is_a_reconcile_and_a_wait_is_none(controllers):
    code = """
from kubernetes import client, watch

def run(api):
    while True:
        for event in watch.Watch().stream(api.list_cluster_custom_object):
            if event["object"]["metadata"].get("deletionTimestamp"):
                client.CoreV1Api().delete_namespaced_secret("key", "shared")

def wait(api):
    for event in watch.Watch().stream(api.list_node):
        if event["type"] == "DELETED":
            return client.CoreV1Api().delete_namespace("spare")
"""
    (controller,) = controllers(code, ".py")

    assert (calls(controller, Seed.LIVE), calls(controller, Seed.DELETING)) == (set(), {"delete_namespaced_secret"})
    assert all(one.succeeds for one in controller.outcomes(Seed.DELETING) if not one.fault)


@pytest.mark.parametrize(("settings", "goes_after_failure"), [("", False), (", retries=3", True)])
def test_a_kopf_subhandler_is_retried_by_its_own_settings(controllers, settings, goes_after_failure):
    code = f"""
import kopf
from kubernetes import client

def drop(name, **_):
    client.CoreV1Api().delete_namespaced_secret(name, "shared")

@kopf.on.delete("widgets", retries=1)
async def delete(**_):
    kopf.register(drop, id="secret"{settings})
"""
    _, subhandler = controllers(code, ".py")

    assert releases(subhandler) == (True, goes_after_failure)
