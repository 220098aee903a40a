"""One controller, with a namespace, a cloud and a Widget of its own."""

import json
import secrets
import subprocess
import sys
from pathlib import Path

from cluster import PATIENCE, Process, wait_for
from fake_cloud import Cloud

FINALIZERS = {"go": "example.com/widget", "python": "kopf.zalando.org/KopfFinalizerMarker"}
KOPF_HARNESS = Path(__file__).with_name("python") / "harness.py"
NAME = "one"


class Bench:
    def __init__(self, cluster, go_harness, sample, folder):
        self.cluster, self.sample, self.cloud = cluster, sample, Cloud()
        self.finalizer = FINALIZERS[sample.language]
        self.namespace = f"test-{secrets.token_hex(6)}"
        self.uid = None
        self._widgets = f"/apis/example.com/v1/namespaces/{self.namespace}/widgets"
        self._go_harness, self._folder, self._token = go_harness, folder, cluster.admin_token
        self._controller = None
        cluster.create_namespace(self.namespace)

    def close(self):
        if self._controller:
            self._controller.close()
            print(self._controller.log.read_text()[-6000:])  # pytest shows this if the test fails
        self.cloud.shutdown()
        self.cloud.server_close()

    # The user

    def create(self, *finalizers, **spec):
        metadata = {"name": NAME, "finalizers": finalizers}
        widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": spec}
        self.uid = self.cluster.request("POST", self._widgets, widget)["metadata"]["uid"]

    def create_deleting(self, *other_finalizers, **spec):
        """A Widget that got the controller's finalizer and its bucket, and has now been deleted."""
        self.create(self.finalizer, *other_finalizers, **spec)
        self.cloud.buckets.add(self.uid)
        self.delete()

    def create_orphan(self):
        """A child of a Widget that is gone. Its watch asks for a reconcile of that Widget."""
        owner = {"apiVersion": "example.com/v1", "kind": "Widget", "name": NAME, "uid": "gone", "controller": True}
        child = {"metadata": {"name": NAME, "ownerReferences": [owner]}}
        self.cluster.request("POST", f"/api/v1/namespaces/{self.namespace}/configmaps", child)

    def delete(self, **options):
        self.cluster.request("DELETE", f"{self._widgets}/{NAME}", options or None)

    def forbid(self, verb, group, resource):
        self.cluster.restrict(verb, group, resource)
        self._token = self.cluster.restricted_token

    def forbid_nothing(self):
        self.cluster.restrict(None, None, None)

    def widget(self):
        return self.cluster.request("GET", f"{self._widgets}/{NAME}")

    def is_gone(self):
        return self.widget() is None

    def status(self):
        return self.widget().get("status", {})

    def finalizers(self):
        return (self.widget() or {"metadata": {}})["metadata"].get("finalizers", [])

    def config_maps(self):
        return self.cluster.request("GET", f"/api/v1/namespaces/{self.namespace}/configmaps")["items"]

    # The controller

    def start(self):
        if self.sample.language == "go":
            command = [self._go_harness, "manage", self.sample.name]
        else:
            command = [sys.executable, KOPF_HARNESS, self.sample.write(self._folder)]
        self._controller = Process(command, self._folder / "controller.log", self.environment())

    def reconcile_once(self):
        """Runs a Go sample for one reconcile, so that the test can act before the retry. Gives its output."""
        command = [self._go_harness, "once", self.sample.name, NAME]
        return subprocess.check_output(command, env=self.environment(), text=True, timeout=PATIENCE)

    def environment(self):
        return self.cluster.environment(self._token) | {"LAB_NAMESPACE": self.namespace, "LAB_CLOUD": self.cloud.url}

    def logged(self, *phrases):
        """How many of the controller's log entries hold all these phrases."""
        lines = self._controller.log.read_text().split("\n")[:-1]
        entries = (" ".join(map(str, json.loads(line).values())) for line in lines if line.startswith("{"))
        return sum(all(phrase in entry for phrase in phrases) for entry in entries)

    def failures(self, cause=""):
        return self.logged("Reconciler error" if self.sample.language == "go" else "will try again", cause)

    def successes(self):
        return self.logged("Reconcile successful" if self.sample.language == "go" else "is processed: 1 succeeded")

    def keeps_failing(self, cause):
        return self.failures(cause) >= 5

    # The verdict

    def wait_for(self, condition):
        def check():
            if self._controller:
                self._controller.check_alive()
            return condition()

        return wait_for(check)

    def expect(self, harm, cure):
        """Waits for either outcome. A page's example must come to the harm, and its remedy to the cure."""
        outcome = self.wait_for(lambda: "harm" if harm() else "cure" if cure() else None)
        assert outcome == ("cure" if self.sample.is_remedy else "harm")

    def expect_harm(self, is_harmed):
        assert bool(is_harmed) != self.sample.is_remedy
