"""Turns a resolved call into events."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from reconlint.analysis.binding.error_variables import holds_error
from reconlint.analysis.binding.naming import KIND_OF_VERB, Naming
from reconlint.analysis.binding.outbound import spells_destruction
from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.values import STATUS, Role, Value, finalizers_owner, owner, status_owner
from reconlint.frameworks import subresources
from reconlint.frameworks import words as said
from reconlint.frameworks.words import verb, words
from reconlint.ir.events import INERT, RESULT, Effect, Kind, Meaning
from reconlint.ir.expressions import Const, Global, Op, Var

if TYPE_CHECKING:
    from reconlint.analysis.binding.binder import Binder

# In the order in which one call's events happen: changes in memory, then requests.
_KINDS = sorted((1 << bit for bit in range(Kind.OWNED.bit_length())), key=lambda kind: bool(kind & Kind.FALLIBLE))
_NORMAL = re.compile(r"(?i)(event(type|severity))?(normal|info|trace)")
_FORWARDER = 3  # instructions of a function that only hands on to another
_GUESSED = Meaning(guessed=True)
_GUESSED_SAVED = Meaning(saved=True, guessed=True)
_MUTATES = said.SETS | {"insert", "delete", "discard"}


class Meanings:
    def __init__(self, binder: Binder) -> None:
        self.values = binder.values
        self.calls = binder.calls
        self.changes = binder.changes
        self.ownership = binder.ownership
        self.python = binder.values.python
        self.naming = Naming(binder)

    def describe(self, site: Site) -> None:
        if site.meaning.effect is Effect.OBSERVES and not site.meaning.kind:
            return
        if site.meaning is INERT:
            if self.python and not site.known and site.words[:1] == ("patch",):
                self._remove_by_patch(site)
            site.meaning = self.naming.meaning(site)
        if site.meaning.kind == Kind.REMOTE and spells_destruction(self.values, site):
            site.meaning = site.meaning._replace(kind=Kind.DELETE, absorbs=True)
        is_readable = site.is_readable
        if site.meaning.kind:
            self._emit(site)
        elif not is_readable and not _MUTATES.isdisjoint(site.words[:1]):
            self._mutate(site)
        if site.call.mode == "go" or not (site.known or site.events or is_readable):
            self._escape(site)

    def name_remote_calls(self, frame: Frame) -> None:
        """In a function called `DeleteUser` that only sends requests, the last request is the delete.

        A create is the request whose answer is needed for longest, since that holds the ID.
        """
        said_first, *rest = words(frame.function.name) or ("",)
        adds = said_first == "add" and rest and frame.function.receiver  # a client's `add_user`
        kind = Kind.CREATE if adds else KIND_OF_VERB.get(verb(frame.function.name), 0)
        if kind not in (Kind.CREATE, Kind.DELETE) or frame.holds & kind:
            return
        if kind == Kind.CREATE and said.LOCAL_THINGS.intersection(words(frame.function.name)):
            return
        requests = [site for site in frame.active if site.holds & Kind.REMOTE]
        is_only_get = len(requests) == 1 and kind == Kind.DELETE and requests[0].known  # some APIs take all by GET
        requests = [site for site in requests if is_only_get or verb(site.name) != "read"]
        hands_on = len(frame.code) <= _FORWARDER and len(requests) == 1 and not verb(requests[0].name)
        requests = [
            request
            for request in requests
            if ((hands_on or said.CALLS_OUT & set(request.words)) if request.entered else request.meaning.external)
        ]
        for site in sorted(requests, key=_last_use)[-1:] if kind == Kind.CREATE else requests[-1:]:
            results = (self.calls.result_type(site, at) for at in range(len(site.call.results) - 1))
            gives_code = any(of and of.name == "int" for of in results)  # then a 404 is no error
            meaning = Meaning(kind, external=True, absorbs=gives_code or not site.entered, guessed=True)
            site.events = (Event(kind, site, None, None, meaning),)
            site.holds |= kind
            frame.holds |= kind

    def _emit(self, site: Site) -> None:
        site.meaning = self._of_subresource(site) or site.meaning
        meaning, kinds = site.meaning, site.meaning.kind
        if kinds == Kind.WARNING and self._is_normal_event(site):
            return
        subject, detail = self.calls.subject(site, meaning.subject), self.calls.subject(site, meaning.detail)
        if kinds == Kind.COPY and meaning.subject != RESULT and subject and status_owner(subject):
            self.changes.copy_status(site, subject, detail)
            return
        if kinds == Kind.COPY and not (detail and detail.is_buffer):
            return
        if subject and kinds & Kind.FINALIZER:
            subject = owner(subject)
            self.ownership.claim(subject)
        elif subject and kinds & Kind.STATUS_CHANGE:
            subject, detail = subject if subject.is_buffer else self._status_holder(subject) or subject, subject
        if self.python and kinds & Kind.FALLIBLE and not meaning.external:
            kinds = Kind.STATUS_WRITE if kinds == Kind.WRITE and self._addresses_status(site) else kinds
            if kinds & (Kind.WRITE | Kind.STATUS_WRITE | Kind.CREATE):
                subject, detail = self._python_write(site, subject, kinds)
        elif kinds & (Kind.WRITE | Kind.STATUS_WRITE) and meaning.subject == RESULT and subject and detail:
            subject.role = Role.OWN if self.ownership.names_own(detail) and self.ownership.own else subject.role
        if site.name == "Patch" and kinds == Kind.WRITE and subject and "finalizers" in site.frame.function.text:
            self.changes.raw_patch(site, subject)
        site.events += tuple([Event(kind, site, subject, detail, meaning) for kind in _KINDS if kind & kinds])
        if kinds & Kind.READ:
            self.ownership.note_read(site.events[-1])

    def _of_subresource(self, site: Site) -> Meaning | None:
        """`SubResource("scale").Update` writes no status, and `SubResource("eviction").Create` deletes a pod."""
        maker = site.receiver.main.origin if site.receiver and site.known else None
        name = self.calls.subject(maker, 0) if maker and maker.name == subresources.CLIENT_MAKER else None
        if not (name and name.text) or name.text == "status" or site.meaning.kind == Kind.READ:
            return None
        return subresources.REQUESTS.get(name.text, subresources.OTHER_REQUEST)

    def _status_holder(self, value: Value) -> Value | None:
        """The object whose status changes when something inside `value` does."""
        return self.changes.status_holder(self.values.child(value, ""))

    def _addresses_status(self, site: Site) -> bool:
        """`subresource="status"`, a client made for "things/status", or `Kind.Status` as an argument."""
        if getattr(site.keyword("subresource"), "value", "") == "status":
            return True
        maker = site.receiver.main.origin if site.receiver else None
        if maker and any(_ending(argument).endswith("/status") for argument in self.values.arguments(maker)):
            return True
        return any(argument.name and argument.name.name == "Status" for argument in self.values.arguments(site))

    def _python_write(self, site: Site, subject: Value | None, kinds: int) -> tuple[Value, Value | None]:
        """The object and the body. Python's clients take names and bodies in any position, or by keyword."""
        arguments, keyword = self.values.arguments(site), site.keyword("body")
        likely = (
            [self.values.argument(site, keyword)]
            if keyword
            else [argument for argument in arguments if argument.main.literal or argument.is_buffer]
        )
        body = next(reversed(likely or arguments), None)
        if subject is None and body and (body.is_buffer or kinds & Kind.CREATE):
            subject = body
        elif subject is None:
            subject = Value()
            may_be_own_kind = "custom_object" in site.name or "namespaced" not in site.name
            subject.role = Role.OWN if may_be_own_kind and any(map(self.ownership.names_own, arguments)) else None
        if body and not kinds & Kind.CREATE:
            self.changes.payload(site, subject, body)
        return subject, body

    def _is_normal_event(self, site: Site) -> bool:
        values = [self.values.argument(site, arg) for arg in site.args if isinstance(arg, Var | Const)]
        names = [arg.name for arg in site.args if isinstance(arg, Global)]
        names += [value.name.name if value.name else value.text or "" for value in values]
        return any(map(_NORMAL.fullmatch, names))

    def _remove_by_patch(self, site: Site) -> None:
        """A wrapper that builds a JSON patch from a path and an operation."""
        if not {"finalizers", "remove"} <= set(words(site.strings)):
            return
        arguments = self.values.arguments(site)
        if own := next(filter(self.ownership.is_own, (argument.main.root for argument in arguments)), None):
            site.events += (Event(Kind.FINALIZER_REMOVE, site, own, None, _GUESSED_SAVED),)
            others = [argument for argument in arguments if not argument.main.root.is_buffer]
            if all(
                other.text and not other.name and "finalizers/" not in other.text for other in others
            ):  # it names no entry
                site.events += (Event(Kind.FINALIZERS_REPLACED, site, own, None, _GUESSED_SAVED),)

    def _mutate(self, site: Site) -> None:
        """An unreadable setter may change the status or the finalizers that it is given."""
        receiver = site.receiver
        if receiver:
            receiver.main.calls = [*(receiver.main.calls or ()), site]
            if site.name == "SetFinalizers" and site.args:
                self.changes.set_finalizers(site, owner(receiver), self.values.argument(site, site.args[0]))
                return
            if self.python and self._mutate_container(site, receiver):
                return
        if site.name in ("Add", "AddDate") and site.call.results:  # arithmetic on a time, which gives a new one
            return
        addressed = [
            self.values.argument(site, arg) for arg in site.args[:2] if isinstance(arg, Op) and arg.op == "address"
        ]
        for value in [receiver, *addressed] if receiver else addressed:
            holder = self._status_holder(value)
            if holder or (value.is_buffer and site.words[0] == "mark"):
                site.events = (Event(Kind.STATUS_CHANGE, site, holder or value, value, _GUESSED),)
                return
        sets_nested_status = site.name.startswith("SetNested") and "status" in site.strings.split()
        if sets_nested_status and (subject := self.calls.subject(site, 0)):
            site.events = (Event(Kind.STATUS_CHANGE, site, owner(subject), subject),)

    def _mutate_container(self, site: Site, receiver: Value) -> bool:
        """`finalizers.remove(name)`, `finalizers.clear()` and `patch.update({...})`."""
        holder = finalizers_owner(receiver)
        if holder and site.args and holder.original.role is not Role.VIEW:
            kind = Kind.FINALIZER_REMOVE if site.words[0] in said.REMOVES else Kind.FINALIZER_ADD
            self.ownership.claim(holder)
            site.events = (Event(kind, site, holder, self.values.argument(site, site.args[-1])),)
        elif holder and site.name == "clear":
            site.events = (Event(Kind.FINALIZERS_REPLACED, site, holder),)
        elif receiver.is_buffer and site.name == "update" and site.args:
            self.changes.payload(site, receiver, self.values.argument(site, site.args[0]), saved=False)
        else:
            return False
        return True

    def _escape(self, site: Site) -> None:
        only_asks = bool(site.words) and (site.words[0] in said.ASKS or site.words[0] == "get")
        if only_asks or site.package == "" or site.meaning.effect is not Effect.UNKNOWN:
            return
        for value in self.values.operands(site):
            is_status = value.field in STATUS and status_owner(value)
            if value.is_buffer or is_status or (not value.root.is_buffer and self.ownership.carries(value)):
                site.events += (Event(Kind.ESCAPE, site, status_owner(value) or value),)
        if site.call.mode == "go" and not site.events:
            site.events = (Event(Kind.ESCAPE, site),)


def _last_use(request: Site) -> int:
    answer = next((var for var in request.call.results[:1] if var.name and not holds_error(var)), None)
    return answer.last if answer else request.index


def _ending(value: Value) -> str:
    """A string, or the literal end of an f-string."""
    last = value.op.args[-1] if value.op and value.op.args else None
    return value.text or (last.value if isinstance(last, Const) and isinstance(last.value, str) else "")
