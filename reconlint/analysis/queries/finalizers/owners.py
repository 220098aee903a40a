"""Which objects a controller gives an owner reference, so that the garbage collector deletes them."""

from __future__ import annotations

import re
from functools import lru_cache

from reconlint.analysis.frames import Event, Site
from reconlint.analysis.queries.origins import ancestors
from reconlint.analysis.values import Value
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.declarations import Function
from reconlint.ir.events import Kind

_OWNER = re.compile(r"(?i)owner_?ref|controller_?ref|adopt\(")


def is_owned(controller: Controller, create: Event) -> bool:
    """Whether the created object has an owner reference, so that the garbage collector deletes it with the own one."""
    made = [create.object] if create.object else controller.values.arguments(create.site)
    parts = [part for value in made for part in ancestors(controller.values, value.original)]
    adoptions = [it.site for it in controller.events(Kind.OWNED) if it.object and it.object.original in parts]
    if adoptions:
        return not all(_names_other_owner(controller, it) for it in adoptions)
    # Builders that hold no event are never bound, so only their text can tell.
    functions = {create.site.frame.function, *(part.frame.function for part in parts if part.frame)}
    for site in (*(part.origin for part in parts if part.origin), create.site):
        functions.update(callee.function for callee, _ in site.callees if callee.function)
    return any(map(_speaks_of_owner, functions))


def is_of_owned_kind(controller: Controller, value: Value) -> bool:
    """Whether the controller sets an owner on some object of this one's kind."""
    kind = controller.values.type_of(value)
    return kind is not None and _owns_some(controller, kind.package, kind.name)


def has_owner(controller: Controller) -> bool:
    """Whether the controller looks up or sets an owner of its object. A mere name holds nothing."""
    reads = (it for it in controller.events(Kind.READ) if "owner" in it.site.words)
    return any(reads) or any(controller.is_own(it.object) for it in controller.events(Kind.OWNED))


@lru_cache(maxsize=16)
def _owns_some(controller: Controller, package: str, kind: str) -> bool:
    for event in (*controller.events(Kind.OWNED), *controller.events(Kind.CREATE)):
        of = controller.values.type_of(event.object) if event.object and not event.external else None
        if (
            of
            and (of.package, of.name) == (package, kind)
            and (event.kind == Kind.OWNED or is_owned(controller, event))
        ):
            return True
    return False


@lru_cache(maxsize=256)
def _speaks_of_owner(function: Function) -> bool:
    return bool(_OWNER.search(function.text))


def _names_other_owner(controller: Controller, adoption: Site) -> bool:
    named = adoption.keyword("owner")
    holder = controller.values.argument(adoption, named).main.root if named else None
    return bool(holder and holder.is_buffer and not controller.is_own(holder))
