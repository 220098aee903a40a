"""Each rule's example does the harm that its page states, and its remedy does not. Both get the same steps."""

import re
from contextlib import closing
from pathlib import Path

import pytest

from bench import NAME, Bench
from go_build import go
from page_samples import SAMPLES

FOREIGN = "other.example.com/keep"
SHOWN = set()


def shows(*rules, language=None, remedies_only=False):
    samples = [sample for sample in SAMPLES if sample.rule in rules and language in (None, sample.language)]
    samples = [sample for sample in samples if sample.is_remedy or not remedies_only]
    SHOWN.update((sample.rule, sample.language) for sample in samples)
    return pytest.mark.parametrize("sample", samples, ids=lambda sample: sample.name)


@pytest.fixture
def bench(go_harness, cluster, sample, tmp_path):
    with closing(Bench(cluster, go_harness, sample, tmp_path)) as bench:
        yield bench


def conditions(bench):
    return {condition["type"]: condition["status"] for condition in bench.status().get("conditions", [])}


def test_the_go_samples_pass_go_vet(go_module):
    go(go_module, "vet", "./...")


def test_the_docs_list_the_rules_that_are_shown():
    page = (Path(__file__).parent.parent / "docs/lab.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([a-z-]+)` \| ([\w, ]+) \|", page, re.MULTILINE)
    documented = {(rule, language) for rule, languages in rows for language in languages.lower().split(", ")}
    assert documented == SHOWN


# NotFound


@shows("notfound-fallthrough", "notfound-as-error", "notfound-continues", language="go")
def test_a_deleted_object_is_retried_for_ever(bench, sample):
    bench.create_orphan()
    bench.start()
    cause = "resource name may not be empty" if sample.rule == "notfound-continues" else "not found"
    bench.expect(harm=lambda: bench.keeps_failing(cause), cure=bench.successes)


@shows("notfound-continues", language="python")
def test_a_missing_config_map_crashes_the_handler(bench):
    bench.create()
    bench.start()
    bench.expect(harm=lambda: bench.keeps_failing("UnboundLocalError"), cure=lambda: "create" in bench.status())


@shows("notfound-as-unknown")
def test_the_wait_for_a_deleted_object_times_out(bench):
    bench.create_orphan()
    bench.start()
    bench.expect(harm=lambda: bench.failures("deadline exceeded"), cure=bench.successes)


@shows("notfound-fallthrough", language="python")
def test_a_handled_404_blocks_deletion(bench):
    test_a_missing_secret_blocks_deletion(bench)


@shows("notfound-blocks-cleanup")
def test_a_missing_secret_blocks_deletion(bench):
    bench.create_deleting()
    bench.start()
    bench.expect(harm=lambda: bench.keeps_failing("not found") and bench.finalizers(), cure=bench.is_gone)


@shows("error-as-notfound")
def test_a_forbidden_read_leaks_the_secret(bench):
    secrets = "/api/v1/namespaces/shared/secrets"
    bench.create_deleting()
    bench.cluster.request("POST", secrets, {"metadata": {"name": bench.uid}})
    bench.forbid("get", "", "secrets")
    bench.start()
    bench.wait_for(lambda: bench.is_gone() or bench.failures("forbidden"))
    bench.forbid_nothing()
    bench.wait_for(bench.is_gone)
    bench.expect_harm(bench.cluster.request("GET", f"{secrets}/{bench.uid}"))


# Finalizers


@shows("finalizer-after-partial-create", "finalizer-added-late", language="go")
def test_a_create_that_times_out_leaks_the_bucket(bench):
    bench.cloud.timing_out.add("create_bucket")
    bench.create()
    bench.reconcile_once()
    assert bench.cloud.buckets
    bench.delete()
    bench.start()
    bench.wait_for(bench.is_gone)
    bench.expect_harm(bench.cloud.buckets)


@shows("finalizer-after-partial-create", "finalizer-added-late", language="go", remedies_only=True)
def test_the_remedy_copes_with_a_bucket_that_was_never_made(bench):
    bench.cloud.failing.add("create_bucket")
    bench.create()
    bench.reconcile_once()
    bench.delete()
    assert bench.finalizers()
    bench.start()
    bench.wait_for(bench.is_gone)


@shows("finalizer-after-partial-create", language="python")
def test_a_failure_after_the_create_leaks_the_disk(bench):
    bench.cloud.failing.add("attach_policy")
    bench.create()
    bench.start()
    bench.wait_for(bench.failures)
    bench.delete()
    bench.wait_for(bench.is_gone)
    bench.expect_harm(bench.cloud.disks)


@shows("finalizer-after-failed-cleanup")
def test_a_failed_delete_leaks_the_bucket(bench):
    bench.cloud.failing.add("delete_bucket")
    bench.create_deleting()
    bench.start()
    bench.wait_for(lambda: "delete_bucket" in bench.cloud.refused)
    bench.cloud.failing.clear()
    bench.wait_for(bench.is_gone)
    bench.expect_harm(bench.cloud.buckets)


@shows("finalizer-added-while-deleting")
def test_the_server_keeps_refusing_the_finalizer(bench):
    bench.create(FOREIGN)
    bench.delete()
    bench.start()
    bench.expect(harm=lambda: bench.keeps_failing("no new finalizers can be added"), cure=bench.successes)


@shows("finalizer-not-persisted", "finalizer-never-removed")
def test_the_reconcile_succeeds_and_the_object_stays_terminating(bench):
    bench.create_deleting(deletionPolicy="Retain")
    bench.start()
    bench.wait_for(bench.successes)
    bench.expect_harm(bench.finalizers())


@shows("finalizer-unreachable")
def test_a_missing_prerequisite_blocks_deletion(bench, sample):
    bench.create_deleting(shelf="gone")
    bench.start()
    cause = '"gone" not found' if sample.language == "go" else "KeyError"
    bench.expect(harm=lambda: bench.keeps_failing(cause) and bench.finalizers(), cure=bench.is_gone)


@shows("finalizers-clobbered")
def test_another_controller_loses_its_finalizer(bench):
    bench.create_deleting(FOREIGN)
    bench.start()
    bench.expect(harm=bench.is_gone, cure=lambda: bench.finalizers() == [FOREIGN])


@shows("optional-delete-cleanup")
def test_the_optional_handler_never_runs(bench):
    bench.create()
    bench.cloud.buckets.add(bench.uid)
    bench.start()
    bench.wait_for(lambda: bench.logged("Handling cycle is finished"))
    bench.delete()
    bench.wait_for(lambda: bench.logged("Deleted, really deleted"))
    bench.expect_harm(bench.cloud.buckets)


@shows("reconciles-while-deleting")
def test_a_child_comes_back_during_foreground_deletion(bench):
    bench.create(bench.finalizer)
    bench.reconcile_once()
    bench.delete(propagationPolicy="Foreground")
    # The garbage collector's part
    bench.cluster.request("DELETE", f"/api/v1/namespaces/{bench.namespace}/configmaps/{NAME}")
    bench.start()
    bench.wait_for(bench.successes)
    assert bench.finalizers() == ["foregroundDeletion"]
    bench.expect_harm(bench.config_maps())


# Status


@shows("deletion-error-without-status")
def test_status_says_ready_while_deletion_fails(bench, sample):
    bench.cloud.failing.add("delete_bucket")
    bench.create(bench.finalizer)
    bench.start()
    bench.wait_for(lambda: bench.status().get("message") or conditions(bench))
    bench.delete()
    # kopf logs a failure before it saves the patch, and sleeps afterwards.
    bench.wait_for(lambda: bench.failures("503") if sample.language == "go" else bench.logged("Sleeping for"))
    assert bench.finalizers()
    bench.expect_harm("cannot delete the bucket" not in str(bench.status()))


@shows("status-not-persisted", "status-overwritten")
def test_the_status_is_lost(bench, sample):
    bench.create(tier="gold")
    bench.start()
    has_run = bench.successes if sample.language == "go" else lambda: bench.failures("TypeError")
    bench.expect(harm=lambda: has_run() and "phase" not in bench.status(), cure=lambda: "phase" in bench.status())


@shows("status-after-finalizer-removal")
def test_a_clean_deletion_counts_as_an_error(bench):
    bench.create_deleting()
    bench.expect_harm("not found" in bench.reconcile_once())
    assert bench.is_gone()


@shows("condition-never-cleared")
def test_a_condition_outlives_its_failure(bench):
    bench.cloud.failing.add("ping")
    bench.create()
    bench.reconcile_once()
    failed = conditions(bench)
    assert failed
    bench.cloud.failing.clear()
    bench.reconcile_once()
    assert conditions(bench)["Ready"] == "True"
    bench.expect_harm(failed.items() <= conditions(bench).items())


@shows("status-write-loop")
def test_each_reconcile_starts_the_next(bench):
    bench.create()
    bench.reconcile_once()
    settled = bench.widget()
    bench.start()
    bench.expect(harm=lambda: bench.successes() >= 20, cure=lambda: bench.successes() and bench.widget() == settled)


# Retries and identity


@shows("requeue-with-error")
def test_the_delay_is_ignored(bench):
    bench.cloud.failing.add("ping")
    bench.create()
    bench.start()
    bench.expect(harm=lambda: len(bench.cloud.calls) >= 5, cure=lambda: bench.logged("requeueing after 1m0s"))


@shows("error-swallowed")
def test_a_failed_write_is_not_retried(bench):
    bench.create(tier="gold")
    bench.forbid("update", "example.com", "widgets")
    bench.start()
    bench.wait_for(lambda: bench.logged("forbidden"))
    bench.forbid_nothing()
    bench.wait_for(bench.successes)
    bench.expect_harm("labels" not in bench.widget()["metadata"])


@shows("unstable-identity")
def test_each_reconcile_creates_another_config_map(bench):
    bench.create()
    bench.reconcile_once()
    bench.reconcile_once()
    bench.expect(harm=lambda: len(bench.config_maps()) == 2, cure=lambda: len(bench.config_maps()) == 1)


@shows("duplicate-create")
def test_a_retry_creates_another_disk(bench):
    bench.cloud.failing.add("attach_policy")
    bench.create(size=1)
    bench.start()
    bench.wait_for(bench.failures)
    bench.cloud.failing.clear()
    bench.wait_for(lambda: bench.status().keys() & {"diskID", "create"})
    bench.expect_harm(len(bench.cloud.disks) > 1)
