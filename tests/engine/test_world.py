"""The stored object's fields and finalizers, and the lives of resources."""

from engine_support import calls, failing, fault_free, go

from reconlint.analysis.world.cells import World
from reconlint.analysis.world.outcomes import Scenario
from reconlint.analysis.world.simulator import Seed
from reconlint.ir.events import Kind

ADD = 'if controllerutil.AddFinalizer(w, "f") { return ctrl.Result{}, r.Update(ctx, w) }\n'
KEEP_ID = """
    if w.Status.ID == "" {
        id, err := r.cloud.CreateBucket(ctx, w.Name)
        if err != nil { return ctrl.Result{}, err }
        w.Status.ID = id
    }
    """
DELETE_BY_ID = 'if w.Status.ID != "" { r.cloud.DeleteBucket(ctx, w.Status.ID) }'


def finalized(cleanup, body):
    return go(f"""
        if !w.DeletionTimestamp.IsZero() {{
            {cleanup}
            controllerutil.RemoveFinalizer(w, "f")
            return ctrl.Result{{}}, r.Update(ctx, w)
        }}
        {ADD}{body}""")


def stored(controller, seed):
    return {outcome.world.finalizers for outcome in fault_free(controller, seed)}


def test_a_finalizer_is_stored_only_by_a_write_of_the_object():
    add = 'controllerutil.AddFinalizer(w, "f")\n'
    assert stored(go(add), Seed.NEW) == stored(go(add + "r.Status().Update(ctx, w)"), Seed.NEW) == {frozenset()}
    assert stored(go(add + "r.Update(ctx, w)"), Seed.NEW) == {frozenset("f")}


def test_a_failed_write_leaves_the_finalizer():
    controller = finalized("", "")
    assert stored(controller, Seed.DELETING) == {frozenset()}
    assert failing(controller, "Update", Seed.DELETING).world.finalizers == {"f"}


def test_finalizers_are_told_apart_by_name():
    controller = finalized("", 'controllerutil.AddFinalizer(w, "g")\nr.Update(ctx, w)')
    outcomes = controller.without_fault(Scenario(World(deleting=True, finalizers=frozenset("fg"))))
    assert [outcome.world.finalizers for outcome in outcomes] == [{"g"}]


def test_the_seed_decides_whether_the_object_has_its_finalizer():
    controller = go(ADD + "r.cloud.CreateBucket(ctx, w.Name)")
    assert (calls(controller, Seed.NEW), calls(controller, Seed.LIVE)) == (set(), {"CreateBucket"})


def test_a_field_holds_what_was_assigned_to_it():
    guarded = 'if w.Status.ID == "" { r.cloud.CreateBucket(ctx, w.Name) }'
    assert (calls(go(guarded)), calls(go(f'w.Status.ID = "a"\n{guarded}'))) == ({"CreateBucket"}, set())


def test_the_field_that_deletion_needs_is_a_gate():
    (life,) = finalized(DELETE_BY_ID, KEEP_ID + "return ctrl.Result{}, r.Status().Update(ctx, w)").lives()
    assert (life.gates, life.deleted_by.site.name) == ([("status", "id")], "DeleteBucket")


def test_a_resource_leaks_if_its_id_is_never_stored():
    (life,) = finalized(DELETE_BY_ID, KEEP_ID).lives()
    assert life.deleted_by is None
    assert [life.deletion(birth.world).must_leak for birth in life.births] == [True]


def test_a_delete_by_name_needs_no_field():
    (life,) = finalized("r.cloud.DeleteBucket(ctx, w.Name)", KEEP_ID).lives()
    assert (life.gates, life.deleted_by.site.name) == ([], "DeleteBucket")


def test_each_create_is_paired_with_the_delete_of_the_same_thing():
    cleanup = "r.cloud.DeleteDisk(ctx, w.Name); r.cloud.DeleteBucket(ctx, w.Name)"
    body = "r.cloud.CreateBucket(ctx, w.Name); r.cloud.CreateDisk(ctx, w.Name); r.cloud.CreateQueue(ctx, w.Name)"
    lives = finalized(cleanup, body).lives()
    pairs = {life.create.site.name: life.deleted_by and life.deleted_by.site.name for life in lives}
    assert pairs == {"CreateBucket": "DeleteBucket", "CreateDisk": "DeleteDisk", "CreateQueue": None}


def test_a_write_of_the_object_discards_what_was_assigned_to_its_status():
    guarded = 'w.Status.ID = "a"\n%s\nif w.Status.ID == "" { r.cloud.CreateBucket(ctx, w.Name) }'

    def creates(between):
        return any(outcome.events(Kind.CREATE) for outcome in fault_free(go(guarded % between), Seed.LIVE))

    assert creates("r.Update(ctx, w); r.Status().Update(ctx, w)")
    assert not creates("r.Status().Update(ctx, w)")
