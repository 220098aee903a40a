"""Remembered choices, trails, summaries and replays."""

from engine_support import calls, failing, fault_free, go, kopf, trials

from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.interpreter.trail import Did
from reconlint.analysis.world.simulator import Seed
from reconlint.ir.events import Kind

CLEAN = "func (r *R) clean(ctx context.Context, name string) error { return r.cloud.DeleteBucket(ctx, name) }"
EITHER = "if w.Spec.Big { r.cloud.CreateDisk(ctx, w.Name) } else { r.cloud.CreateBucket(ctx, w.Name) }"


def names(steps):
    return [step.site.name for step in steps]


def test_a_repeated_test_agrees_with_itself():
    controller = go("""
        if w.Spec.Big {
            if w.Spec.Big { r.cloud.CreateDisk(ctx, w.Name) } else { r.cloud.CreateBucket(ctx, w.Name) }
        }""")
    assert calls(controller) == {"CreateDisk"}


def test_a_helper_writes_to_its_callers_heap():
    helper = "func grow(w *v1.Widget) { w.Status.Big = true }"
    assert calls(go(f"grow(w)\n{EITHER.replace('Spec', 'Status')}", helper)) == {"CreateDisk"}


def test_a_merged_trail_holds_both_branches_and_a_path_only_one():
    (outcome,) = fault_free(go(EITHER))
    creates = outcome.events(Kind.CREATE)
    assert names(creates) == ["CreateDisk", "CreateBucket"]
    for create in creates:
        assert names(step for step in outcome.path(create) if step.kind == Kind.CREATE) == [create.site.name]


def test_latest_gives_the_last_match_of_each_path():
    (outcome,) = fault_free(go(f"r.cloud.CreateQueue(ctx, w.Name)\n{EITHER}"))
    assert set(names(outcome.latest(lambda node: node.did is Did.EVENT))) == {"CreateDisk", "CreateBucket"}


def test_a_step_knows_the_calls_that_led_to_it():
    (outcome,) = fault_free(go("return ctrl.Result{}, r.clean(ctx, w.Name)", CLEAN))
    (delete,) = outcome.events(Kind.DELETE)
    assert [site.name for site in delete.stack] == ["clean", "DeleteBucket"]


def test_a_summary_serves_every_scenario_that_agrees_on_what_it_read():
    controller = go(
        """
        controllerutil.AddFinalizer(w, "f")
        return ctrl.Result{}, r.clean(ctx, "logs")""",
        CLEAN,
    )
    fault_free(controller)
    (helper,) = (frame for frame in controller.frames if frame.function.name == "clean")
    walks = controller.interpreter.entered[helper]
    assert calls(controller, Seed.NEW) == {"DeleteBucket"}
    assert controller.interpreter.entered[helper] == walks


def test_a_summary_does_not_serve_a_scenario_that_differs_in_what_it_read():
    helper = """
        func (r *R) step(ctx context.Context, w *v1.Widget) error {
            if w.DeletionTimestamp.IsZero() { return r.cloud.CreateBucket(ctx, w.Name) }
            return r.cloud.DeleteBucket(ctx, w.Name)
        }"""
    controller = go("return ctrl.Result{}, r.step(ctx, w)", helper)
    assert (calls(controller), calls(controller, Seed.DELETING)) == ({"CreateBucket"}, {"DeleteBucket"})


def test_a_replay_fails_a_helpers_call_for_one_caller_at_a_time():
    controller = go('_ = r.clean(ctx, "a")\nreturn ctrl.Result{}, r.clean(ctx, "b")', CLEAN)
    first, second = trials(controller, "DeleteBucket")
    assert [outcome.succeeds for outcome in first.outcomes] == [True]
    assert [outcome.returns_fault for outcome in second.outcomes] == [True]
    assert all(twin.succeeds for twin in second.twins)


def test_only_a_wrapped_error_is_still_not_found():
    body = """
        if err := r.Update(ctx, w); err != nil { return ctrl.Result{}, fmt.Errorf("saving: VERB", err) }"""
    wrapped, quoted = (
        failing(go(body.replace("VERB", verb)), "Update", cause=Cause.NOT_FOUND) for verb in ("%w", "%v")
    )
    assert wrapped.returns_fault and wrapped.returns_not_found
    assert quoted.returns_fault and not quoted.returns_not_found


def test_a_test_for_not_found_is_decided_by_the_cause():
    controller = go("if err := r.Update(ctx, w); !apierrors.IsNotFound(err) { return ctrl.Result{}, err }")
    gone = failing(controller, "Update", cause=Cause.NOT_FOUND)
    assert gone.succeeds and gone.reacted(Reaction.RECOGNISED)
    assert failing(controller, "Update").returns_fault


def test_finally_runs_on_the_way_out_of_a_failure():
    (handler,) = kopf("""
        @kopf.on.create("widgets")
        def create(name, **_):
            try:
                s3.create_bucket(Bucket=name)
                s3.create_queue(Name=name)
            finally:
                s3.delete_object(Key=name)
        """)
    outcome = failing(handler, "create_bucket")
    assert outcome.returns_fault
    assert names(step for step in outcome.aftermath() if step.did is Did.EVENT) == ["delete_object"]
