"""Runs a file of handlers under kopf: python harness.py FILE"""

import os
import runpy
import sys
import threading

import kopf
from kubernetes import client

# Never a kubeconfig or a service account, which could name a cluster that matters.
SERVER, TOKEN, CA = (os.environ[f"LAB_{name}"] for name in ("SERVER", "TOKEN", "CA"))


@kopf.on.login()
def login(**_):
    return kopf.ConnectionInfo(server=SERVER, token=TOKEN, ca_path=CA)


def exit_with_the_test():
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=exit_with_the_test, daemon=True).start()
    configuration = client.Configuration(host=SERVER, api_key={"BearerToken": f"Bearer {TOKEN}"}, ssl_ca_cert=CA)
    client.Configuration.set_default(configuration)
    settings = kopf.OperatorSettings()
    settings.execution.default_backoff = 0.05  # a minute by default
    settings.scanning.disabled = True
    kopf.configure(verbose=True, log_format=kopf.LogFormat.JSON)
    runpy.run_path(sys.argv[1])
    kopf.run(standalone=True, namespaces=[os.environ["LAB_NAMESPACE"]], settings=settings)
