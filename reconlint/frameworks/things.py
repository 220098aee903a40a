"""What a name says about the thing that a call acts on, or that a field records."""

from __future__ import annotations

from functools import cache

from reconlint.frameworks.words import CALLS_OUT, CLEANS, CREATES, READS, WRITES, words

# These writes make their thing if it is not there.
UPSERTS = frozenset({"add", "put", "ensure", "upsert", "apply", "set", "sync"})

_FILLERS = frozenset(
    words("or and if not with by for in on from to of all new begin context ctx namespaced async wait handle")
    + words("client api id arn uuid name ref v")
)
_NO_THING = CALLS_OUT | CLEANS | CREATES | READS | WRITES | _FILLERS
# These go with the thing that they are put on, or expire by themselves.
_ATTACHMENTS = frozenset({"tag", "label", "annotation", "token", "session", "event", "comment", "status", "review"})
_IDS = frozenset({"id", "ids", "arn", "uuid", "uid", "guid", "identifier"})
_HANDLES = _IDS | {"handle", "ref", "name", "link"}


@cache
def nouns(name: str) -> frozenset[str]:
    """`RunInstances` and `terminate_instance` alike."""
    return frozenset(_singular(word) for word in words(name) if word not in _NO_THING and not word.isdigit())


def is_attachment(name: str) -> bool:
    return bool(nouns(name)) and nouns(name) <= set(map(_singular, _ATTACHMENTS))


def is_upsert(name: str) -> bool:
    """`CreateOrUpdate`, `get_or_create` and `CreateIfNotExists` can be repeated."""
    return not {"or", "if", "ensure", "upsert"}.isdisjoint(words(name))


def says_id(name: str) -> bool:
    return not _HANDLES.isdisjoint(words(name)[-1:])


def says_assigned_id(name: str) -> bool:
    """Unlike a name, such an ID is known only once the create has answered."""
    return not _IDS.isdisjoint(words(name)[-1:])


def _singular(word: str) -> str:
    return (
        word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s").removesuffix("e").removesuffix("s") or word
    )
