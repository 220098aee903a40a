"""Random sequences of calls go through controller-runtime's client and through reconlint's model of the API server.

The model has no resource versions: to the rules, a conflict is a failed write like any other. So each call here is
given the current version, as if nobody had written in between.
"""

import json
import random
import subprocess
from typing import NamedTuple

import pytest

from reconlint.analysis.world import api_server
from reconlint.analysis.world.api_server import Object, Refusal, Traits

SEQUENCES, STEPS = 60, 50
OURS, FOREIGN = "example.com/widget", "other.example.com/keep"
REFUSALS = {
    "": None,
    "NotFound": Refusal.NOT_FOUND,
    "AlreadyExists": Refusal.ALREADY_EXISTS,
    "Invalid": Refusal.INVALID,
}
CALLS = {
    "get": lambda stored, base, copy, traits: api_server.get(stored, copy),
    "create": lambda stored, base, copy, traits: api_server.create(stored, copy, traits),
    "delete": lambda stored, base, copy, traits: api_server.delete(stored, copy),
    "update": lambda stored, base, copy, traits: api_server.update(stored, copy, traits),
    "update-status": lambda stored, base, copy, traits: api_server.update(stored, copy, traits, to_status=True),
    "patch": api_server.patch_from,
    "patch-with-lock": api_server.patch_from,
    "patch-status": lambda *state: api_server.patch_from(*state, to_status=True),
    "patch-whole": lambda stored, base, copy, traits: api_server.patch_whole(stored, copy, traits),
    "patch-whole-status": lambda stored, base, copy, traits: api_server.patch_whole(
        stored, copy, traits, to_status=True
    ),
}
EDITS = ("add-finalizer", "remove-finalizer", "set-spec", "set-status")
OTHER_STEPS = ("copy-base", "copy-base", "another-client-writes")


class Kind(NamedTuple):
    name: str
    path: str
    traits: Traits
    spec_field: str = "size"
    status_field: str = "observedGeneration"
    required_spec: dict | None = None

    def modelled(self, body):
        if body is None:
            return None
        metadata = body["metadata"]
        spec, status = body["spec"].get(self.spec_field), body.get("status", {}).get(self.status_field)
        return Object(frozenset(metadata.get("finalizers", ())), "deletionTimestamp" in metadata, spec, status)


POD = {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
WIDGET = Kind("Widget", "/apis/example.com/v1/namespaces/shared/widgets", Traits())
KINDS = (
    WIDGET,
    Kind("Shelf", "/apis/example.com/v1/namespaces/shared/shelves", Traits(status_subresource=False)),
    Kind(
        "Deployment",
        "/apis/apps/v1/namespaces/shared/deployments",
        Traits(built_in=True),
        "minReadySeconds",
        "replicas",
        {"selector": {"matchLabels": {"app": "a"}}, "template": POD},
    ),
)


@pytest.fixture
def client(go_harness, cluster):
    """Sends a step to the real client, and gives the class of its error and the object in its memory."""
    environment, pipe = cluster.environment(cluster.admin_token), subprocess.PIPE
    with subprocess.Popen([go_harness, "steps"], stdin=pipe, stdout=pipe, env=environment, text=True) as harness:

        def step(operation, **arguments):
            print(json.dumps({"operation": operation, **arguments}), file=harness.stdin, flush=True)
            answer = json.loads(harness.stdout.readline())
            return answer["error"], answer["object"]

        yield step


def version_of(body):
    return {"uid": body["metadata"]["uid"], "version": body["metadata"]["resourceVersion"]}


def compare_sequence(cluster, client, kind, seed):
    """Yields each call that was made, with its refusal, or "released" if it ended a deletion."""
    choose = random.Random(seed).choice
    name = f"sequence-{seed}"
    path = f"{kind.path}/{name}"
    client(
        "new", kind=kind.name, object={"metadata": {"namespace": "shared", "name": name}, "spec": kind.required_spec}
    )
    stored, base, copy = None, Object(), Object()
    version = {"version": "1"}
    for _ in range(STEPS):
        operation = choose([*CALLS, *EDITS, *EDITS, *OTHER_STEPS, *(["create"] * 12 if not stored else [])])
        finalizer, value = choose([OURS, OURS, FOREIGN]), choose([None, 1, 2])
        if operation in CALLS:
            client("set-version", **({} if operation == "create" else version))
            error, body = client(operation)
            on_server = cluster.request("GET", path)
            real = (kind.modelled(on_server), kind.modelled(body), REFUSALS.get(error, error))
            answer = CALLS[operation](stored, base, copy, kind.traits)
            assert tuple(answer) == real, f"{operation} of {copy}, with base {base}, over {stored} (seed {seed})"
            yield operation, "released" if stored and stored.deleting and not on_server else answer.refusal
            stored, copy, version = answer.stored, answer.copy, version_of(on_server) if on_server else version
        elif operation == "another-client-writes":
            if stored and not stored.deleting:
                finalizers = sorted(stored.finalizers ^ {FOREIGN})
                change = {"metadata": {"finalizers": finalizers}, "spec": {kind.spec_field: value}}
                on_server = cluster.request("PATCH", path, change)
                stored, version = kind.modelled(on_server), version_of(on_server)
        elif operation == "copy-base":
            base = kind.modelled(client(operation)[1])
        elif operation == "set-spec":
            copy = kind.modelled(client("edit", object={"spec": {kind.spec_field: value or 0}})[1])
        elif operation == "set-status":
            copy = kind.modelled(client("edit", object={"status": {kind.status_field: value or 0}})[1])
        else:
            copy = kind.modelled(client(operation, finalizer=finalizer)[1])


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_the_model_agrees_with_the_server(cluster, client, kind):
    seen = {call for seed in range(SEQUENCES) for call in compare_sequence(cluster, client, kind, seed)}
    assert {operation for operation, _ in seen} == set(CALLS)
    assert {outcome for _, outcome in seen} == {None, "released", *Refusal}


@pytest.mark.parametrize(
    ("patch", "error", "left"), [("patch", "", []), ("patch-with-lock", "Conflict", [OURS, FOREIGN])]
)
def test_only_a_lock_keeps_a_stale_patch_from_dropping_a_foreign_finalizer(cluster, client, patch, error, left):
    client("new", kind="Widget", object={"metadata": {"namespace": "shared", "name": patch, "finalizers": [OURS]}})
    client("create")
    client("copy-base")
    cluster.request("PATCH", f"{WIDGET.path}/{patch}", {"metadata": {"finalizers": [OURS, FOREIGN]}})
    client("remove-finalizer", finalizer=OURS)
    assert client(patch)[0] == error
    assert cluster.request("GET", f"{WIDGET.path}/{patch}")["metadata"].get("finalizers", []) == left
