"""Finds where a project seems to run a controller of a kind that no framework here describes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Final

from reconlint.languages.go.lexical import without_comments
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
_PYTHON_PROSE: Final = re.compile(rb'"{3}(?s:.*?)"{3}|#.*')


def likely_controller(symbols: Symbols, files: Files, paths: Iterable[str]) -> str:
    """`path:line` of a watch in a file that imports a Kubernetes client; "" if there is none."""
    found: list[tuple[int, str, int]] = []
    for path in paths:
        if any(map(_CLIENT.fullmatch, symbols.imports(path))):
            code = _code(path, files.read(path))
            matches = ((rank, pattern.search(code)) for rank, pattern in enumerate(_WATCHES))
            found += [(rank, path, code.count(b"\n", 0, match.start()) + 1) for rank, match in matches if match]
    return "{}:{}".format(*min(found)[1:]) if found else ""


def _code(path: str, content: bytes) -> bytes:
    if path.endswith(".go"):
        return without_comments(content)
    return _PYTHON_PROSE.sub(lambda prose: b"\n" * prose[0].count(b"\n"), content)
