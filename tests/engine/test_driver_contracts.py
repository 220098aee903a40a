"""What controller-runtime, knative and kopf make of an entry point's return."""

import pytest
from engine_support import GO_HEADER, controllers, failing, fault_free, go, kopf

from reconlint.analysis.interpreter.state import Reaction
from reconlint.analysis.world.outcomes import Wake
from reconlint.analysis.world.simulator import Seed


@pytest.mark.parametrize(
    ("returned", "wake"),
    [
        ("ctrl.Result{}, nil", Wake.NOTHING),
        ("ctrl.Result{RequeueAfter: time.Minute}, nil", Wake.REQUEUE),
        ('ctrl.Result{}, fmt.Errorf("no")', Wake.ERROR),
        ('ctrl.Result{}, reconcile.TerminalError(fmt.Errorf("no"))', Wake.NOTHING),
    ],
)
def test_controller_runtime_wakes_by_the_result(returned, wake):
    assert [outcome.wake for outcome in fault_free(go(f"return {returned}"))] == [wake]


def knative(failure):
    source = f"""{GO_HEADER}
        func (r *R) ReconcileKind(ctx context.Context, w *v1.Widget) reconciler.Event {{ return nil }}
        func (r *R) FinalizeKind(ctx context.Context, w *v1.Widget) reconciler.Event {{
            if err := r.cloud.DeleteBucket(ctx, w.Name); err != nil {{ return {failure} }}
            return nil
        }}
        """
    return controllers("widget.go", source)


def test_knative_finalizes_only_a_deleting_object_and_then_lets_it_go():
    reconcile, finalize = knative("err")
    assert reconcile.outcomes(Seed.DELETING) == finalize.outcomes(Seed.LIVE) == []
    assert [outcome.drops_finalizer for outcome in fault_free(finalize, Seed.DELETING)] == [True]


@pytest.mark.parametrize(
    ("failure", "wake", "warns"),
    [
        ("err", Wake.ERROR, True),
        ("controller.NewPermanentError(err)", Wake.NOTHING, True),
        ("controller.NewRequeueAfter(time.Minute)", Wake.REQUEUE, False),
    ],
)
def test_knative_keeps_its_finalizer_on_an_error(failure, wake, warns):
    outcome = failing(knative(failure)[1], "DeleteBucket", Seed.DELETING)
    assert (outcome.wake, outcome.reacted(Reaction.WARNED), outcome.drops_finalizer) == (wake, warns, False)


@pytest.mark.parametrize(
    ("options", "error", "wake", "releases"),
    [
        ("", "kopf.TemporaryError", Wake.ERROR, False),
        ("", "RuntimeError", Wake.ERROR, False),
        ("", "kopf.PermanentError", Wake.NOTHING, True),
        (", retries=3", "kopf.TemporaryError", Wake.NOTHING, True),
    ],
)
def test_kopf_lets_the_object_go_once_it_stops_retrying(options, error, wake, releases):
    (handler,) = kopf(f"""
        @kopf.on.delete("widgets"{options})
        def delete(name, **_):
            try:
                s3.delete_bucket(Bucket=name)
            except Exception:
                raise {error}("no")
        """)
    outcome = failing(handler, "delete_bucket", Seed.DELETING)
    assert (outcome.wake, outcome.drops_finalizer) == (wake, releases)


@pytest.mark.parametrize(("key", "is_deleted"), [("create", True), ("other", False)])
def test_kopf_stores_a_result_under_its_handlers_name(key, is_deleted):
    _, delete = kopf(f"""
        @kopf.on.create("widgets")
        def create(name, patch, **_):
            patch.status["other"] = {{}}
            return {{"id": s3.create_bucket(Bucket=name)["Id"]}}

        @kopf.on.delete("widgets")
        def delete(status, **_):
            if bucket := status.get("{key}", {{}}).get("id"):
                s3.delete_bucket(Bucket=bucket)
        """)
    assert [bool(life.deleted_by) for life in delete.lives()] == [is_deleted]


def test_kopf_handlers_are_peers_if_they_share_a_resource():
    create, *_ = kopf("""
        @kopf.on.create("example.com", "v1", "widgets")
        def create(**_): pass

        @kopf.on.delete(kind="Widget")
        def delete(**_): pass

        @kopf.on.delete("gadgets")
        def unrelated(**_): pass
        """)
    assert [peer.root.function.name for peer in create.peers()] == ["delete"]
