"""Every table, by language. An earlier entry wins."""

from __future__ import annotations

from reconlint.frameworks import (
    ack,
    client_go,
    controller_runtime,
    crossplane,
    go_basics,
    helm,
    knative,
    kopf,
    library_go,
    outbound,
    patch_helpers,
    python_basics,
    python_clients,
    reconciler_io,
    wrangler,
)
from reconlint.frameworks.table import Library, Tables

TABLES = {
    "go": Tables(
        *controller_runtime.LIBRARIES,
        *client_go.LIBRARIES,
        *patch_helpers.LIBRARIES,
        *crossplane.LIBRARIES,
        *knative.LIBRARIES,
        *wrangler.LIBRARIES,
        *library_go.LIBRARIES,
        *reconciler_io.LIBRARIES,
        *ack.LIBRARIES,
        *helm.LIBRARIES,
        *outbound.GO,
        *go_basics.LIBRARIES,
    ),
    "python": Tables(*kopf.LIBRARIES, *python_clients.LIBRARIES, *outbound.PYTHON, *python_basics.LIBRARIES),
}

# For methods whose receiver cannot be traced to a package.
UNTRACED = Tables(Library(".*", python_clients.OFFICIAL))
