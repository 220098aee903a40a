"""What the API server and controller-runtime's client do with one object. Both languages' writes come down to these."""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum, auto
from typing import NamedTuple


class Object(NamedTuple):
    """`spec` stands for all that is neither status nor finalizers."""

    finalizers: frozenset[str] = frozenset()
    deleting: bool = False
    spec: Hashable = None
    status: Hashable = None


class Traits(NamedTuple):
    """Of a kind."""

    status_subresource: bool = True
    built_in: bool = False


class Refusal(Enum):
    NOT_FOUND = auto()
    ALREADY_EXISTS = auto()
    INVALID = auto()


class Answer(NamedTuple):
    stored: Object | None
    copy: Object  # the caller's, in memory. Success replaces it, and failure leaves it alone
    refusal: Refusal | None = None


def get(stored: Object | None, copy: Object) -> Answer:
    return Answer(stored, stored) if stored else Answer(None, copy, Refusal.NOT_FOUND)


def create(stored: Object | None, sent: Object, traits: Traits) -> Answer:
    if stored:
        return Answer(stored, sent, Refusal.ALREADY_EXISTS)
    made = sent._replace(deleting=False, status=None if traits.status_subresource else sent.status)
    return Answer(made, made)


def delete(stored: Object | None, copy: Object) -> Answer:
    if stored is None:
        return Answer(None, copy, Refusal.NOT_FOUND)
    return Answer(stored._replace(deleting=True) if stored.finalizers else None, copy)


def update(stored: Object | None, sent: Object, traits: Traits, *, to_status: bool = False) -> Answer:
    return _write(stored, sent, sent, traits, to_status)


def patch_from(stored: Object | None, base: Object, sent: Object, traits: Traits, *, to_status: bool = False) -> Answer:
    """A merge patch of what differs from `base`. A list of finalizers that differs is replaced whole."""
    wanted = stored or sent
    if sent.finalizers != base.finalizers:
        wanted = wanted._replace(finalizers=sent.finalizers)
    if sent.spec != base.spec:
        wanted = wanted._replace(spec=sent.spec)
    if sent.status != base.status:
        wanted = wanted._replace(status=sent.status)
    return _write(stored, wanted, sent, traits, to_status)


def patch_whole(stored: Object | None, sent: Object, traits: Traits, *, to_status: bool = False) -> Answer:
    """`client.Merge` sends the object as it is, which leaves out whatever is empty."""
    known = stored or sent
    spec, status = (sent.spec or known.spec), (sent.status or known.status)
    return _write(stored, Object(sent.finalizers or known.finalizers, False, spec, status), sent, traits, to_status)


def _write(stored: Object | None, wanted: Object, copy: Object, traits: Traits, to_status: bool) -> Answer:
    if stored is None or (to_status and not traits.status_subresource):
        return Answer(stored, copy, Refusal.NOT_FOUND)
    if to_status:
        new = stored._replace(status=wanted.status)
        new = new._replace(finalizers=wanted.finalizers) if traits.built_in else new
    else:
        status = stored.status if traits.status_subresource else wanted.status
        new = Object(wanted.finalizers, stored.deleting, wanted.spec, status)
    if stored.deleting and not new.finalizers <= stored.finalizers:
        return Answer(stored, copy, Refusal.INVALID)
    return Answer(None if new.deleting and not new.finalizers else new, new)
