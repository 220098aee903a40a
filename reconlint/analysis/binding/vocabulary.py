"""A project's own word on what its helpers do. It outranks all other evidence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from reconlint.analysis.frames import Site
from reconlint.ir.events import INERT, RECEIVER, RESULT, Effect, Kind, Meaning

if TYPE_CHECKING:
    from reconlint.analysis.binding.calls import Calls

_MEANINGS = {
    "tests-notfound": Meaning(effect=Effect.TESTS_NOTFOUND),
    "ignores-notfound": Meaning(effect=Effect.IGNORES_NOTFOUND),
    "tests-deleting": Meaning(effect=Effect.TESTS_DELETING),
    "reads": Meaning(Kind.READ),
    "writes": Meaning(Kind.WRITE),
    "writes-status": Meaning(Kind.STATUS_CHANGE | Kind.STATUS_WRITE),
    "changes-status": Meaning(Kind.STATUS_CHANGE),
    "adds-finalizer": Meaning(Kind.FINALIZER_ADD, saved=True),
    "removes-finalizer": Meaning(Kind.FINALIZER_REMOVE, saved=True),
    "creates-externally": Meaning(Kind.CREATE, external=True),
    "deletes-externally": Meaning(Kind.DELETE, external=True),
    "emits-warning": Meaning(Kind.WARNING),
    "does-nothing": INERT,
}


class Vocabulary:
    def __init__(self, names: Mapping[str, Sequence[str]]) -> None:
        self._entries: dict[str, list[tuple[str, Meaning]]] = {}
        for key, listed in names.items():
            for name in listed:
                self._entries.setdefault(name.rpartition(".")[2], []).append((name, _MEANINGS[key]))
        self.names = frozenset(self._entries)
        self.matched: set[str] = set()  # the entries that have named a call

    def meaning(self, site: Site, calls: Calls) -> Meaning | None:
        """Of a call that has one of the `names`."""
        kind = calls.home(site.receiver)[1] if site.receiver else ""
        spellings = [f".{site.package}.{site.name}", f".{site.package}.{kind}.{site.name}"]
        matches = [
            (name, meaning)
            for name, meaning in self._entries[site.name]
            if any(spelling.endswith((f".{name}", f"/{name}")) for spelling in spellings)
        ]
        if not matches:
            return None
        self.matched.update(name for name, _ in matches)
        found = [meaning for _, meaning in matches]
        kinds = 0
        for meaning in found:
            kinds |= meaning.kind
        return self._with_subject(site, calls, found[0]._replace(kind=kinds)) if found[0] is not INERT else INERT

    def _with_subject(self, site: Site, calls: Calls, meaning: Meaning) -> Meaning:
        """A name cannot say which argument is the object, so take the one that is."""
        ownership, arguments = calls.binder.ownership, calls.values.arguments(site)
        if meaning.kind == Kind.READ:
            key = next((at for at, argument in enumerate(arguments) if ownership.names_own(argument)), meaning.detail)
            returns = calls.python or len(site.call.results) > 1
            return meaning._replace(
                subject=RESULT if returns else len(arguments) - 1, detail=key, refreshes=not returns
            )
        position = next((at for at, argument in enumerate(arguments) if argument.is_buffer), None)
        if position is None and site.receiver and site.receiver.is_buffer:
            position = RECEIVER
        return meaning if position is None else meaning._replace(subject=position)
