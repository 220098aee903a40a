"""Turns a resolved call into events: by its table, else by its body, else by the words of its name."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from reconlint.analysis.frames import Event, Frame, Site
from reconlint.analysis.outbound import chained_verb, spells_destruction
from reconlint.analysis.values import Role, Value, finalizers_owner, is_api_type, owner, status_owner
from reconlint.frameworks import words as said
from reconlint.frameworks.words import verb, words
from reconlint.ir.events import INERT, NOWHERE, RECEIVER, RESULT, Effect, Kind, Meaning
from reconlint.ir.expressions import Attr, Const, Global, Op, Var
from reconlint.ir.instructions import Return

if TYPE_CHECKING:
    from reconlint.analysis.binding import Binder

# In the order in which one call's events happen.
_KINDS = sorted(
    (bit for name, bit in vars(Kind).items() if name.isupper() and bit.bit_count() == 1),
    key=lambda bit: bool(bit & Kind.FALLIBLE),
)
_BY_VERB = {"read": Kind.READ, "create": Kind.CREATE, "delete": Kind.DELETE, "write": Kind.WRITE, "call": Kind.REMOTE}
_SETS = frozenset(
    [
        "set",
        "mark",
        "update",
        "append",
        "add",
        "remove",
        "init",
        "initialize",
        "propagate",
        "clear",
        "reset",
        "extend",
        "pop",
        "record",
        "report",
        "setdefault",
    ]
)
_SAVES = frozenset(["update", "patch", "save", "write", "persist", "apply", "sync", "flush", "commit", "manage"])
_STATUS_WORDS = frozenset(["status", "condition", "conditions", "phase"])
_NORMAL = re.compile(r"(?i)(event(type|severity))?(normal|info|trace)")
_KUBERNETES_PACKAGE = re.compile(
    r"k8s\.io/|knative\.dev/|kubernetes|operator-(framework|utils|sdk|lib)|/(rancher/)?wrangler|/generated/controllers/|library-go"
)
_BEING_DELETED = re.compile(
    r"(is|was|has)?(being|marked(for|tobe))?(deleted|deleting|deletion|terminating)(timestamp)?(set)?"
)


class Meanings:
    def __init__(self, binder: Binder) -> None:
        self.binder = binder
        self.values = binder.values
        self.calls = binder.calls
        self.changes = binder.changes
        self.ownership = binder.ownership
        self.python = binder.values.python

    def describe(self, site: Site) -> None:
        if site.meaning.effect is Effect.OBSERVES and not site.meaning.kind:
            return
        if site.meaning is INERT:
            site.meaning = self._by_name(site)
        if site.meaning.kind == Kind.REMOTE and spells_destruction(self.values, site):
            site.meaning = site.meaning._replace(kind=Kind.DELETE, absorbs=True)
        if site.meaning.kind:
            self._emit(site)
        elif not site.callees or site.callback:
            self._mutate(site)
        if site.call.mode == "go" or not (site.known or site.events or (site.callees and not site.callback)):
            self._escape(site)

    def name_remote_calls(self, frame: Frame) -> None:
        """In a function called `DeleteUser` that only sends requests, the last request is the delete."""
        kind = _BY_VERB.get(verb(frame.function.name), 0)
        if kind not in (Kind.CREATE, Kind.DELETE) or frame.holds & kind or not frame.holds & Kind.REMOTE:
            return
        if kind == Kind.CREATE and said.LOCAL_THINGS.intersection(words(frame.function.name)):
            return
        requests = [site for site in frame.active if site.holds & Kind.REMOTE and verb(site.name) != "read"]
        requests = [site for site in requests if not site.entered or said.CALLS_OUT.intersection(site.words)]
        for site in requests[-1:]:
            meaning = Meaning(kind, external=True, absorbs=not site.entered, guessed=True)
            site.events = (Event(kind, site, None, None, meaning),)
            site.holds |= kind
            frame.holds |= kind

    def _emit(self, site: Site) -> None:
        meaning = site.meaning
        if meaning.kind == Kind.WARNING and self._is_normal_event(site):
            return
        subject = self.calls.subject(site, meaning.subject)
        detail = self.calls.subject(site, meaning.detail)
        kinds = meaning.kind
        if kinds == Kind.COPY and meaning.subject != RESULT and subject and status_owner(subject):
            self.changes.copy_status(site, subject, detail)
            return
        if kinds == Kind.COPY and not (detail and detail.is_buffer):
            return
        if kinds & Kind.FINALIZER:
            subject = owner(subject) if subject else None
            self.ownership.claim(subject) if subject else None
        elif kinds & Kind.STATUS_CHANGE and subject:
            subject, detail = self._status_subject(subject), subject
        if self.python and kinds & Kind.FALLIBLE and not meaning.external:
            subject, detail, kinds = self._python_request(site, subject, detail, kinds)
        elif kinds & (Kind.WRITE | Kind.STATUS_WRITE) and meaning.subject == RESULT and subject and detail:
            subject.role = Role.OWN if self.ownership.names_own(detail) and self.ownership.own else subject.role
        if site.name == "Patch" and kinds == Kind.WRITE and subject and "finalizers" in site.frame.function.text:
            self.changes.raw_patch(site, subject)
        site.events += tuple(Event(kind, site, subject, detail, meaning) for kind in _KINDS if kind & kinds)
        if kinds & Kind.READ:
            self.ownership.note_read(site.events[-1])

    def _status_subject(self, value: Value) -> Value:
        holder = self.changes.status_holder(self.values.child(value, "")) if not value.is_buffer else None
        return holder or value

    def _python_request(
        self, site: Site, subject: Value | None, detail: Value | None, kinds: int
    ) -> tuple[Value | None, Value | None, int]:
        """Python's clients take names and bodies in any position, or by keyword."""
        arguments = self.values.arguments(site)
        subresource = site.keyword("subresource")
        maker = site.receiver.main.origin if site.receiver else None
        paths = [it.text or self._tail(it) for it in self.values.arguments(maker)] if maker else []
        on_status = getattr(subresource, "value", "") == "status" or any(it.endswith("/status") for it in paths)
        if kinds == Kind.WRITE and (on_status or any(it.name and it.name.name == "Status" for it in arguments)):
            kinds = Kind.STATUS_WRITE
        names_own = any(self.ownership.names_own(it) for it in arguments)
        if kinds & (Kind.WRITE | Kind.STATUS_WRITE | Kind.CREATE):
            body = site.keyword("body")
            patch = (
                self.values.argument(site, body)
                if body
                else next((it for it in reversed(arguments) if it.main.literal or it.is_buffer), None)
            )
            patch = patch or (arguments[-1] if arguments else None)
            if subject is None and patch and (patch.is_buffer or kinds & Kind.CREATE):
                subject = patch
            elif subject is None:
                subject = Value()
                own_kind = "custom_object" in site.name or "namespaced" not in site.name
                subject.role = Role.OWN if names_own and own_kind else None
            if patch and not kinds & Kind.CREATE:
                self.changes.payload(site, subject, patch)
            detail = patch
        return subject, detail, kinds

    def _tail(self, value: Value) -> str:
        last = value.op.args[-1] if value.op and value.op.args else None
        return last.value if isinstance(last, Const) and isinstance(last.value, str) else ""

    def _is_normal_event(self, site: Site) -> bool:
        for arg in site.args:
            value = self.values.argument(site, arg) if isinstance(arg, Var | Const) else None
            name = arg if isinstance(arg, Global) else value.name if value else None
            if _NORMAL.fullmatch(name.name if name else value.text or "" if value else ""):
                return True
        return False

    def _by_name(self, site: Site) -> Meaning:
        parts = site.words
        if not parts or site.instance:
            return INERT
        test = self._test_by_name(site, parts)
        if test or site.known:
            return test or INERT
        held = 0
        for target in site.targets or () if site.entered and not site.callback else ():
            held |= target.holds
        readable = bool(site.callees) and not site.callback
        if self.python and parts[0] == "patch" and {"finalizers", "remove"} <= set(words(site.strings)):
            self._remove_by_patch(site)
        if "finalizer" in parts or "finalizers" in parts:
            return self._finalizer_by_name(site, parts, held, readable)
        if _STATUS_WORDS.intersection(parts) and (_SETS | _SAVES | {"ensure"}).intersection(parts[:2]):
            if not readable or (site.guessed and not held) or self._is_postponed(site):
                return self._status_by_name(site, parts)
        if site.name in said.LOG_LEVELS and self.calls.lineage(site.receiver) & said.LOGGERS:
            return Meaning(effect=Effect.OBSERVES)
        if "event" in parts or "eventf" in parts or "warning" in parts:
            is_record = parts[0] in ("event", "eventf", "record", "emit", "add", "warning", "send", "publish", "post")
            return (
                Meaning(Kind.WARNING, guessed=True)
                if is_record and (not readable or self.python or site.guessed)
                else INERT
            )
        return self._request_by_name(site, held, readable)

    def _test_by_name(self, site: Site, parts: tuple[str, ...]) -> Meaning | None:
        readable = site.callees and not site.guessed
        if said.says_not_found(site.name) and site.args and not site.known:
            if (parts[0] in ("is", "has", "err", "error") and parts.count("not") < 2) or (
                parts[:2] == ("not", "found") and not readable and not self.python
            ):
                return Meaning(effect=Effect.TESTS_NOTFOUND)
            answer = self.calls.result_type(site, 0) if len(site.args) == len(site.call.results) == 1 else None
            if answer and answer.name == "bool" and parts.count("not") < 2 and said.says_error(site.name):
                return Meaning(effect=Effect.TESTS_NOTFOUND)
            if parts[0] in ("ignore", "suppress", "filter") and not readable:
                return Meaning(effect=Effect.IGNORES_NOTFOUND)
        if not readable and not site.known and _BEING_DELETED.fullmatch("".join(parts)) and site.call.results:
            return Meaning(subject=self._object_position(site), effect=Effect.TESTS_DELETING)
        if (
            parts[0] in said.ASKS or parts[0] in ("find", "in", "string", "slice") or "exists" in parts
        ) and site.call.results:
            if "finalizer" in parts and (self.python or not readable) and parts[0] in ("has", "contains"):
                return Meaning(subject=self._object_position(site), effect=Effect.TESTS_FINALIZER)
            if len(site.args) <= 3 and (position := self._finalizers_position(site)) != NOWHERE:
                name = next((at for at in range(len(site.args)) if at != position), NOWHERE)
                return Meaning(subject=position, detail=name, effect=Effect.TESTS_FINALIZER)
        return None

    def _finalizers_position(self, site: Site) -> int:
        """Which operand of a membership test is a list of finalizers."""
        for position, arg in enumerate(site.args):
            if isinstance(arg, Attr | Var) and finalizers_owner(self.values.argument(site, arg)):
                return position
        maker = site.receiver.main.origin if site.receiver else None
        is_set = maker and maker.known and any(map(finalizers_owner, self.values.arguments(maker)))
        return RECEIVER if is_set else NOWHERE

    def _finalizer_by_name(self, site: Site, parts: tuple[str, ...], held: int, readable: bool) -> Meaning:
        adds, removes = parts[0] in said.ADDS - {"with", "set"}, parts[0] in said.REMOVES
        if held & Kind.FINALIZER or not (adds or removes):
            return INERT
        writes = held & (Kind.WRITE | Kind.REMOTE)
        if readable and not (writes or site.guessed or self._is_postponed(site)):
            return INERT
        position = self._object_position(site)
        name = next((at for at in reversed(range(len(site.args))) if at != position), NOWHERE)
        has_client = any(self.calls.home(it)[0] == "context" for it in self.values.arguments(site))
        saved = bool(readable or self.python or has_client)
        site.entered = False
        return Meaning(Kind.FINALIZER_ADD if adds else Kind.FINALIZER_REMOVE, position, name, saved=saved, guessed=True)

    def _remove_by_patch(self, site: Site) -> None:
        """A wrapper that builds a JSON patch from a path and an operation."""
        roots = (it.main.root for it in self.values.arguments(site))
        if own := next(filter(self.ownership.is_own, roots), None):
            site.events += (Event(Kind.FINALIZER_REMOVE, site, own, None, Meaning(saved=True, guessed=True)),)
            others = [it for it in self.values.arguments(site) if not it.main.root.is_buffer]
            if all(it.text and not it.name and "finalizers/" not in it.text for it in others):  # it names no entry
                site.events += (Event(Kind.FINALIZERS_REPLACED, site, own, None, Meaning(saved=True, guessed=True)),)

    def _status_by_name(self, site: Site, parts: tuple[str, ...]) -> Meaning:
        position = self._object_position(site)
        saves = bool(_SAVES.intersection(parts[:2])) and bool(site.call.results or self.python)
        kinds = Kind.STATUS_CHANGE | (Kind.STATUS_WRITE if saves else 0)
        return Meaning(kinds, position, saved=bool(site.callees), guessed=True)

    def _is_postponed(self, site: Site) -> bool:
        """A function that only returns a closure does what its name says, but later."""
        of = self.calls.result_type(site, 0)
        if self.python or not of or not site.callees or len(site.callees[0][0].function.results) != 1:  # type: ignore[union-attr]
            return False
        return bool(self.calls.result(site, 0).main.function)

    def _object_position(self, site: Site) -> int:
        """Which operand is the API object."""
        operands = [(RECEIVER, site.receiver)] if site.receiver else []
        operands += list(enumerate(self.values.arguments(site)))[: len(site.args) - len(site.keywords)]
        for position, value in operands:
            if owner(value).is_buffer or status_owner(value) or self.ownership.is_own(value):
                return position
        for position, value in operands[::-1] if not self.python else operands[bool(site.receiver and site.args) :]:
            if is_api_type(self.values.type_of(value)) or (self.python and value.const is ... and not value.name):
                return position
        return NOWHERE

    def _request_by_name(self, site: Site, held: int, readable: bool) -> Meaning:
        kind = _BY_VERB.get(chained_verb(site) or verb(site.name), 0)
        if not kind or (readable and not site.guessed and not self.python) or not self._can_fail(site):
            return INERT
        context = self.calls.lineage(site.receiver)
        in_cluster = bool(context & said.KUBERNETES or (not readable and _KUBERNETES_PACKAGE.search(site.package)))
        if in_cluster and site.name == "post":
            kind = Kind.CREATE
        if readable:
            is_plain = len(site.words) == 1 and site.guessed  # its namesakes say less than the receiver does
            if in_cluster and self.python and len(site.words) <= 2 and (is_plain or not self._reaches_cluster(site)):
                site.entered = False  # a home-made client, which speaks HTTP
            elif not site.guessed or held & Kind.FALLIBLE or not self._reaches_unknown(site):
                return INERT
        elif (
            site.receiver
            and (site.receiver.root.is_buffer or site.receiver.main.literal)
            and self.python
            and kind != Kind.DELETE
        ):
            return INERT
        if context & said.IN_PROCESS and not context & {"client", "api", "service", "provider"}:
            return INERT
        if (kind == Kind.CREATE and site.words[-1] in said.LOCAL_THINGS) or site.words[-1] in said.IN_PROCESS - {
            "store",
            "queue",
            "cache",
            "set",
            "index",
        }:
            return INERT
        if self.python and not self._is_python_request(site, kind, context, in_cluster):
            return INERT
        if (
            not in_cluster
            and kind in (Kind.READ, Kind.WRITE)
            and not site.receiver
            and not self.python
            and site.package == "?"
        ):
            return INERT
        if in_cluster and kind == Kind.READ:
            is_list = "list" in site.words or site.words[-1].endswith("s")
            returns = self.python or len(site.call.results) > 1
            return Meaning(
                Kind.LIST if is_list else kind, RESULT if returns else self._object_position(site), guessed=True
            )
        subject = (
            RESULT
            if kind in (Kind.READ, Kind.CREATE) and not in_cluster
            else self._object_position(site)
            if in_cluster
            else NOWHERE
        )
        return Meaning(kind, subject, external=not in_cluster, guessed=True)

    def _is_python_request(self, site: Site, kind: int, context: set[str], in_cluster: bool) -> bool:
        """Without types, `x.get(...)` and `x.remove(...)` are far more often a dict's or a list's."""
        if len(site.words) > 1 or site.name in ("delete", "create", "destroy", "terminate", "uninstall", "execute"):
            return site.package != "" and (site.receiver is not None or site.package != "?")
        is_client = (
            (in_cluster and site.receiver is not None and not site.receiver.main.parent)
            or "client" in context
            or "k8s" in context
        )
        is_lookup = kind == Kind.READ and isinstance(site.argument(0), Const)
        return is_client and not is_lookup and site.name not in ("add", "set", "update", "remove")

    def _can_fail(self, site: Site) -> bool:
        if self.python:
            return True
        if site.signature or (site.callees and not site.callback):
            last = self.calls.result_type(site, -1)
            return bool(last and (last.name == "error" or "Error" in last.name or last.name.endswith("Status")))
        results, code = site.call.results, site.frame.code
        if not results:  # a dropped error is still an error, where a context shows that the call leaves the process
            first = self.calls.subject(site, 0)
            return bool(first and self.calls.home(first)[0] == "context")
        last_var = results[-1]
        if not last_var.name:  # returned at once, or continued by a call such as Do or ExtractErr
            after = code[site.index + 1]
            if isinstance(after, Return):
                returned = site.frame.function.results
                return after.values[-1:] == (last_var,) and bool(
                    returned[-1].type and returned[-1].type.name in ("error", "Event")
                )
            return False
        return last_var.name == "_" or self._is_tested_for_nil(site, last_var)

    def _is_tested_for_nil(self, site: Site, var: Var) -> bool:
        if self.binder.program.holds_error(var):
            return True
        for instruction in site.frame.code[site.index + 1 : site.index + 4]:
            test = getattr(instruction, "test", None)
            if isinstance(test, Op) and test.args[:1] == (var,) and getattr(test.args[-1], "value", 0) is None:
                return True
        return False

    def _reaches_cluster(self, site: Site) -> bool:
        frames = list(site.targets or ())
        for frame in frames:
            for inner in frame.active:
                if any(event.kind & Kind.FALLIBLE and not event.external for event in inner.events):
                    return True
                frames += [it for it in inner.targets or () if it not in frames]
        return False

    def _reaches_unknown(self, site: Site) -> bool:
        """Whether guessed implementations leave room for what the name says: they call code that cannot be read."""
        frames = list(self.binder.targets(site))
        for frame in frames:
            for inner in list(frame.sites.values()):
                if inner.is_call and not inner.known and not inner.callees:
                    return True
                frames += [it for it in inner.targets or () if it not in frames]
        return not frames

    def _mutate(self, site: Site) -> None:
        """An unreadable method or function that changes the status or the finalizers that it is given."""
        receiver, parts = site.receiver, site.words
        if not parts:
            return
        if receiver and site.name == "SetFinalizers" and site.args:
            receiver.main.calls = [*(receiver.main.calls or ()), site]
            self.changes.set_finalizers(site, owner(receiver), self.values.argument(site, site.args[0]))
            return
        if parts[0] not in _SETS and parts[0] not in ("insert", "delete", "discard"):
            return
        if receiver:
            receiver.main.calls = [*(receiver.main.calls or ()), site]
            if (
                self.python
                and (holder := finalizers_owner(receiver))
                and site.args
                and holder.original.role is not Role.VIEW
            ):
                kind = Kind.FINALIZER_REMOVE if parts[0] in said.REMOVES else Kind.FINALIZER_ADD
                self.ownership.claim(holder)
                site.events = (Event(kind, site, holder, self.values.argument(site, site.args[-1])),)
                return
            if self.python and site.name == "clear" and (holder := finalizers_owner(receiver)):
                site.events = (Event(Kind.FINALIZERS_REPLACED, site, holder),)
                return
            if self.python and receiver.is_buffer and site.name == "update" and site.args:
                self.changes.payload(site, receiver, self.values.argument(site, site.args[0]), saved=False)
                return
        if site.name in ("Add", "AddDate") and site.call.results:  # arithmetic on a time, which gives a new one
            return
        operands = [receiver] if receiver else []
        operands += [
            self.values.argument(site, arg) for arg in site.args[:2] if isinstance(arg, Op) and arg.op == "address"
        ]
        for value in operands:
            holder = self.changes.status_holder(self.values.child(value, ""))
            if holder or (value.is_buffer and parts[0] == "mark"):
                site.events = (Event(Kind.STATUS_CHANGE, site, holder or value, value, Meaning(guessed=True)),)
                return
        if (
            site.name.startswith("SetNested")
            and '"status"' in repr(site.strings.split()).replace("'", '"')
            and (subject := self.calls.subject(site, 0))
        ):
            site.events = (Event(Kind.STATUS_CHANGE, site, owner(subject), subject),)

    def _escape(self, site: Site) -> None:
        if (
            (site.words[:1] and site.words[0] in said.ASKS | {"get"})
            or site.package == ""
            or site.meaning.effect is not Effect.UNKNOWN
        ):
            return
        operands = [*self.values.arguments(site), *([site.receiver] if site.receiver else [])]
        for value in operands:
            if (
                value.is_buffer
                or (status_owner(value) and value.field in ("Status", "status"))
                or (not value.root.is_buffer and self.ownership.carries(value))
            ):
                site.events += (Event(Kind.ESCAPE, site, status_owner(value) or value),)
        if site.call.mode == "go" and not site.events:
            site.events = (Event(Kind.ESCAPE, site),)
