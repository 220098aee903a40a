"""Which of the API server's operations a write in the code comes down to."""

from __future__ import annotations

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Event, Site
from reconlint.analysis.values import Value, owner
from reconlint.analysis.world import api_server
from reconlint.analysis.world.api_server import Answer, Object, Traits
from reconlint.frameworks import subresources
from reconlint.ir.events import Kind


def writes_both(write: Event) -> bool:
    """A patch helper writes the object and then its status."""
    return write.meaning.kind & Kind.ANY_WRITE == Kind.ANY_WRITE


def patch_maker(write: Event) -> Site | None:
    """The call that takes the base against which a patch is computed."""
    maker = write.detail.main.origin if write.detail else None
    return maker if maker and subresources.DIFFERENCE.fullmatch(maker.name) else None


def helper_maker(write: Event) -> Site | None:
    """The call that made a patch helper, which copies its base itself."""
    return write.site.receiver.main.origin if write.site.receiver and writes_both(write) else None


def base_of(binder: Binder, write: Event) -> Value | None:
    maker = patch_maker(write)
    base = binder.calls.subject(maker, 0) if maker else None
    return owner(base) if base else None


def is_apply(write: Event) -> bool:
    """Server-side apply owns only the entries that it sends."""
    return subresources.APPLY in (write.site.name, _patch_name(write))


def has_own_content(write: Event) -> bool:
    """Whether it sends something other than the object that it is given, such as a patch that is spelled out."""
    return write.site.name == "Patch" and bool(write.detail) and not (patch_maker(write) or _patch_name(write))


def send(write: Event, stored: Object, base: Object | None, sent: Object, traits: Traits) -> Answer:
    to_status = write.kind == Kind.STATUS_WRITE and not writes_both(write)
    if to_status or writes_both(write):
        traits = traits._replace(status_subresource=to_status)
    if base:
        return api_server.patch_from(stored, base, sent, traits, to_status=to_status)
    if _patch_name(write) == subresources.WHOLE_OBJECT_PATCH:
        return api_server.patch_whole(stored, sent, traits, to_status=to_status)
    return api_server.update(stored, sent, traits, to_status=to_status)


def _patch_name(write: Event) -> str:
    name = write.detail.main.name if write.detail else None
    return name.name if name and name.name in (subresources.APPLY, subresources.WHOLE_OBJECT_PATCH) else ""
