"""Reads the one thing that a kind's CustomResourceDefinition knows better than its source does."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path, PurePosixPath

from reconlint.project.files import Files

# Where kubebuilder and the Operator SDK put them, beside a folder that holds the controller's source.
_PLACES = ("config/crd/bases/*.yaml", "config/crds/*.yaml", "deploy/crds/*.yaml")
_NEXT_DOCUMENT = re.compile(rb"^---", re.MULTILINE)
_DEFINITION = re.compile(rb"^kind: CustomResourceDefinition", re.MULTILINE)
_SUBRESOURCE = re.compile(rb"^ +subresources:\s+(?:scale:\s+(?:\w+Path: .*\s+)+)?status: \{\}", re.MULTILINE)


@lru_cache(maxsize=16)
def serves_status(files: Files, source: str, kind: str) -> bool | None:
    """Whether the CRD nearest to a source file gives the kind a status subresource. None if there is no CRD."""
    names = re.compile(rb"^ {4}kind: %s\r?$" % re.escape(kind.encode()), re.MULTILINE)
    for folder in PurePosixPath(source).parents:
        paths = (it for place in _PLACES for it in Path(files.root, folder).glob(place))
        documents = (it for path in paths for it in _NEXT_DOCUMENT.split(_content(files, path)))
        if found := [it for it in documents if _DEFINITION.search(it) and names.search(it)]:
            return any(map(_SUBRESOURCE.search, found))
    return None


def _content(files: Files, path: Path) -> bytes:
    """A manifest that cannot be read only says nothing, and is no gap in the analysis."""
    name = path.relative_to(files.root).as_posix()
    content = files.read(name)
    files.unreadable.pop(name, None)
    return content
