"""A real kube-apiserver and its etcd, on loopback. There is no scheduler, kubelet or garbage collector."""

import os
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import requests
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

PATIENCE = 180  # seconds; only a failing test waits this long
RBAC = "/apis/rbac.authorization.k8s.io/v1"


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.03)
    return result


class Process:
    """A child whose output goes to a file."""

    def __init__(self, command, log, environment=None):
        self.log = log
        with log.open("wb") as output:
            self._child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=environment
            )

    def check_alive(self):
        assert self._child.poll() is None, f"{self._child.args[0]} ended:\n{self.log.read_text()[-3000:]}"

    def close(self):
        self._child.kill()
        self._child.communicate()


class Cluster:
    def __init__(self, port, folder):
        self.url = f"https://127.0.0.1:{port}"
        self.ca = folder / "apiserver.crt"
        self.admin_token, self.restricted_token = secrets.token_hex(), secrets.token_hex()
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.verify = str(self.ca)
        self._session.headers["Authorization"] = f"Bearer {self.admin_token}"

    def request(self, method, path, body=None):
        """The answer, or None for NotFound."""
        headers = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
        response = self._session.request(method, self.url + path, json=body, headers=headers, timeout=PATIENCE)
        if response.status_code == 404 and method == "GET":
            return None
        assert response.ok, response.text
        return response.json()

    def environment(self, token):
        """All that a harness inherits: a proxy setting would take its requests off this machine."""
        libraries = os.environ.get("LD_LIBRARY_PATH", "")
        return {"LAB_SERVER": self.url, "LAB_CA": str(self.ca), "LAB_TOKEN": token, "LD_LIBRARY_PATH": libraries}

    def is_ready(self):
        try:
            return self._session.get(f"{self.url}/readyz", timeout=PATIENCE).ok
        except OSError:  # it has no certificate yet, or is not listening
            return False

    def create_namespace(self, name):
        self.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

    def restrict(self, verb, group, resource):
        """Lets the restricted user do what the samples need, but for one verb on one resource."""
        verbs = ["get", "list", "watch", "create", "update", "patch", "delete"]
        resources = [("", "configmaps"), ("", "events"), ("", "secrets"), ("example.com", "widgets")]
        rules = [
            {"apiGroups": [other[0]], "resources": [other[1]], "verbs": [allowed]}
            for other in resources
            for allowed in verbs
            if (allowed, *other) != (verb, group, resource)
        ]
        # The server applies a role a moment after storing it. A rule that is new each time shows when.
        probe = {"path": f"/{secrets.token_hex()}", "verb": "get"}
        rules.append({"nonResourceURLs": [probe["path"]], "verbs": ["get"]})
        self.request("PUT", f"{RBAC}/clusterroles/restricted", {"metadata": {"name": "restricted"}, "rules": rules})
        review = {"spec": {"user": "restricted", "nonResourceAttributes": probe}}
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_for(lambda: self.request("POST", reviews, review)["status"]["allowed"])


@contextmanager
def start_cluster(folder):
    etcd_port, peer_port, port = free_ports(3)
    etcd_url, peer_url = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
    cluster = Cluster(port, folder)
    tokens, key = folder / "tokens.csv", folder / "service-accounts.key"
    tokens.write_text(f"{cluster.admin_token},admin,1,system:masters\n{cluster.restricted_token},restricted,2\n")
    key.write_bytes(
        ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
    )
    etcd = [
        "etcd",
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls={etcd_url}",
        f"--advertise-client-urls={etcd_url}",
        f"--listen-peer-urls={peer_url}",
        f"--initial-advertise-peer-urls={peer_url}",
        f"--initial-cluster=default={peer_url}",
        "--unsafe-no-fsync",
    ]
    api_server = [
        "kube-apiserver",
        f"--etcd-servers={etcd_url}",
        f"--cert-dir={folder}",
        f"--secure-port={port}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--service-account-issuer=https://lab.invalid",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        f"--token-auth-file={tokens}",
        "--authorization-mode=RBAC",
        "--disable-admission-plugins=ServiceAccount",
    ]
    with ExitStack() as stack:
        servers = []
        for command in (etcd, api_server):
            servers.append(Process(command, folder / f"{command[0]}.log"))
            stack.callback(servers[-1].close)

        def is_up():
            for server in servers:
                server.check_alive()
            return cluster.is_ready()

        wait_for(is_up)
        populate(cluster)
        yield cluster


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def populate(cluster):
    cluster.create_namespace("shared")
    binding = {
        "metadata": {"name": "restricted"},
        "roleRef": {"kind": "ClusterRole", "name": "restricted"},
        "subjects": [{"kind": "User", "name": "restricted"}],
    }
    cluster.request("POST", f"{RBAC}/clusterrolebindings", binding)
    for definition in yaml.safe_load_all(Path(__file__).with_name("crds.yaml").read_text()):
        cluster.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)

    def are_served():
        discovery = cluster.request("GET", "/apis/example.com/v1") or {"resources": []}
        return {"widgets", "shelves"} <= {resource["name"] for resource in discovery["resources"]}

    wait_for(are_served)
