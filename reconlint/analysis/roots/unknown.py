"""Finds where a project seems to run a controller of a kind that no framework here describes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Final

from reconlint.languages.go.lexical import without_comments
from reconlint.languages.python.lexical import without_prose
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols

_CLIENT: Final = re.compile(
    r"(?:k8s\.io/(?:client-go|apimachinery)|sigs\.k8s\.io/controller-runtime|knative\.dev|reconciler\.io"
    r"|github\.com/(?:rancher/(?:wrangler|lasso)|openshift/library-go|crossplane/crossplane-runtime)"
    r"|kubernetes|kubernetes_asyncio|kopf|kr8s|pykube|lightkube|easykube|openshift)(?:[./].*)?"
)
# The surest signs come first.
_WATCHES: Final = (
    re.compile(rb"\.(?:AddEventHandler\w*|OnChange|OnRemove|WithSync|NewControllerManagedBy|NewReconciler)\("),
    re.compile(rb"\.New(?:Indexer|Shared|SharedIndex)?Informer\w*\(|workqueue\.New\w*[(\[]"),
    re.compile(rb"\.(?:[Ww]atch|watch_\w+)\(|\bWatch\(\)"),
)


def likely_controller(symbols: Symbols, files: Files, paths: Iterable[str]) -> str:
    """`path:line` of a watch in a file that imports a Kubernetes client; "" if there is none."""
    found: list[tuple[int, str, int]] = []
    for path in paths:
        if any(map(_CLIENT.fullmatch, symbols.imports(path))):
            code = (without_comments if path.endswith(".go") else without_prose)(files.read(path))
            matches = ((rank, pattern.search(code)) for rank, pattern in enumerate(_WATCHES))
            found += [(rank, path, code.count(b"\n", 0, match.start()) + 1) for rank, match in matches if match]
    return "{}:{}".format(*min(found)[1:]) if found else ""
