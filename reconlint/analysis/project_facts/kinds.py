"""What the project shows about a kind of object: whether it is built in, and whether it has a status subresource."""

from __future__ import annotations

import re
from enum import IntEnum

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.values import Value
from reconlint.frameworks import subresources
from reconlint.project.files import Files


class Subresource(IntEnum):
    """The evidence for one, weakest first."""

    ABSENT = 0
    UNKNOWN = 1
    MARKED = 2  # in the source, from which a manifest may or may not have been made
    PRESENT = 3


def is_built_in(binder: Binder, value: Value) -> bool:
    of = binder.values.type_of(value)
    maker = None if of else value.original.origin  # a typed client's source is absent, and so is its result's type
    return bool(subresources.BUILT_IN.match(of.package) if of else maker and subresources.CLIENTS.match(maker.package))


def status_subresource(binder: Binder, value: Value) -> Subresource:
    of, declared = binder.values.type_of(value), binder.values.class_of(value)
    if is_built_in(binder, value) or (of and subresources.KINDS.match(of.package)):
        return Subresource.PRESENT
    known = binder.program.subresources
    if of and of.name not in known:
        known[of.name] = _in_manifests(binder.program.files, of.name)
    if of and known[of.name]:
        return known[of.name][0]
    if declared and subresources.MARKER in declared.comment:
        return Subresource.MARKED
    return Subresource.ABSENT if declared and subresources.NO_STATUS in declared.comment else Subresource.UNKNOWN


def _in_manifests(files: Files, kind: str) -> list[Subresource]:
    """What the kind's definitions say, if they agree. Helm's templates are no YAML, so this goes by lines."""
    name = kind.encode()
    texts = (files.read(path) for path in files.manifests)
    defining = filter(re.compile(rb"kind: *[\"']?%s\b" % re.escape(name)).search, texts)
    documents = (part for text in defining for part in subresources.NEXT_DOCUMENT.split(text))
    found = {
        Subresource.PRESENT if subresources.STATUS_ENABLED.search(document) else Subresource.ABSENT
        for document in documents
        if subresources.DEFINITION.search(document)
        if any(match["kind"] == name for match in subresources.DEFINED_KIND.finditer(document))
    }
    return list(found) if len(found) == 1 else []
