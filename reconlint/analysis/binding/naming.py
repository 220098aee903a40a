"""What a call means going by its name, where no table knows it and no body says otherwise."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from reconlint.analysis.binding.fallibility import can_fail
from reconlint.analysis.binding.outbound import reports_absence, request_verb, spells_destruction
from reconlint.analysis.frames import Frame, Site
from reconlint.analysis.values import Value, finalizers_owner, is_api_type, owner, status_owner
from reconlint.frameworks import words as said
from reconlint.frameworks.client_go import KUBERNETES_CLIENTS, KUBERNETES_LIBRARY
from reconlint.frameworks.words import verb, words
from reconlint.ir.events import INERT, NOWHERE, RECEIVER, RESULT, Effect, Kind, Meaning
from reconlint.ir.expressions import Attr, Const, Var

if TYPE_CHECKING:
    from reconlint.analysis.binding.binder import Binder

KIND_OF_VERB = {
    "read": Kind.READ,
    "create": Kind.CREATE,
    "delete": Kind.DELETE,
    "write": Kind.WRITE,
    "call": Kind.REMOTE,
}

_STATUS_WORDS = frozenset({"status", "condition", "conditions", "phase"})
_CHANGES_STATUS = said.SETS | said.SAVES | {"ensure"}
_EVENT_WORDS = frozenset({"event", "eventf", "warning"})
_RECORDS = _EVENT_WORDS | {"record", "emit", "add", "send", "publish", "post"}
_LOOKS_IN = said.ASKS | {"find", "in", "string", "slice"}
_BEING_DELETED = re.compile(
    r"(is|was|has)?(being|marked(for|tobe))?(deleted|deleting|deletion|terminating)(timestamp)?(set)?"
)
_VARIANT = re.compile(r"\BWith(?:Context|Params|Options|Response)$")  # of a method that an SDK generates
_SERVICES = frozenset({"client", "api", "service", "provider", "sdk", "waiter", "poller"})
_NEVER_REMOTE = said.IN_PROCESS - {"store", "queue", "cache", "set", "index"}  # those are cloud products too
_NEVER_REMOTE |= {"reference", "references", "scheme"}
_ALSO_PRODUCTS = frozenset({"connection", "provider", "config", "task", "condition", "label"})
_NO_CONTAINER_HAS = ("delete", "create", "destroy", "terminate", "uninstall", "execute")


class Naming:
    def __init__(self, binder: Binder) -> None:
        self.binder = binder
        self.values = binder.values
        self.calls = binder.calls
        self.python = binder.values.python
        self.clients: set[Value] = set()  # of external systems

    def meaning(self, site: Site) -> Meaning:
        parts = site.words
        if not parts or site.instance:
            return INERT
        test = self._error_test(site) or self._object_test(site)
        if test or site.known:
            return test or INERT
        if "finalizer" in parts or "finalizers" in parts:
            return self._finalizer_change(site)
        names_status = not _STATUS_WORDS.isdisjoint(parts) and not _CHANGES_STATUS.isdisjoint(parts[:2])
        if names_status and (not site.is_readable or (site.guessed and not _held(site)) or self._is_postponed(site)):
            saves = not said.SAVES.isdisjoint(parts[:2]) and bool(site.call.results or self.python)
            kinds = Kind.STATUS_CHANGE | (Kind.STATUS_WRITE if saves else 0)
            return Meaning(kinds, self._object_position(site), saved=bool(site.callees), guessed=True)
        if site.name in said.LOG_LEVELS and self.calls.lineage(site.receiver) & said.LOGGERS:
            return Meaning(effect=Effect.OBSERVES)
        if not _EVENT_WORDS.isdisjoint(parts):
            is_record = parts[0] in _RECORDS and (not site.is_readable or self.python or site.guessed)
            return Meaning(Kind.WARNING, guessed=True) if is_record else INERT
        return self._request(site)

    def _error_test(self, site: Site) -> Meaning | None:
        if site.known or not site.args or not said.says_not_found(site.name):
            return None
        parts, has_body = site.words, bool(site.callees) and not site.guessed
        answer = self.calls.result_type(site, 0) if len(site.args) == len(site.call.results) == 1 else None
        asks = parts[0] in ("is", "has", "err", "error") or (
            answer and answer.name == "bool" and said.says_error(site.name)
        )
        if (asks and parts.count("not") < 2) or (parts[:2] == ("not", "found") and not has_body and not self.python):
            return Meaning(effect=Effect.TESTS_NOTFOUND)
        if parts[0] in ("ignore", "suppress", "filter") and not has_body:
            return Meaning(effect=Effect.IGNORES_NOTFOUND)
        return None

    def _object_test(self, site: Site) -> Meaning | None:
        if not site.call.results:
            return None
        parts, has_body = site.words, bool(site.callees) and not site.guessed
        if not has_body and not site.known and _BEING_DELETED.fullmatch("".join(parts)):
            return Meaning(subject=self._object_position(site), effect=Effect.TESTS_DELETING)
        if parts[0] in ("has", "contains") and "finalizer" in parts and (self.python or not has_body):
            return Meaning(subject=self._object_position(site), effect=Effect.TESTS_FINALIZER)
        is_membership = (parts[0] in _LOOKS_IN or "exists" in parts) and len(site.args) <= 3
        if is_membership and (position := self._finalizers_position(site)) != NOWHERE:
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

    def _finalizer_change(self, site: Site) -> Meaning:
        parts, held = site.words, _held(site)
        first, *rest = parts[1:] if parts[0] in ("patch", "try", "maybe") else parts
        first = "remove" if first == "ensure" and "no" in rest else first
        adds = first in said.ADDS and first not in ("with", "set")
        if held & Kind.FINALIZER or not (adds or first in said.REMOVES):
            return INERT
        if site.is_readable and not (held & (Kind.WRITE | Kind.REMOTE) or site.guessed or self._is_postponed(site)):
            return INERT
        position = self._object_position(site)
        name = next((at for at in reversed(range(len(site.args))) if at != position), NOWHERE)
        saved = site.is_readable or self.python or any(map(self.calls.is_context, self.values.arguments(site)))
        site.entered = False
        return Meaning(Kind.FINALIZER_ADD if adds else Kind.FINALIZER_REMOVE, position, name, saved=saved, guessed=True)

    def _is_postponed(self, site: Site) -> bool:
        """A function that only returns a closure does what its name says, but later."""
        function = site.callees[0][0].function if site.is_readable and not self.python else None
        return bool(function and len(function.results) == 1 and self.calls.result(site, 0).main.function)

    def _object_position(self, site: Site) -> int:
        """Which operand is the API object."""
        operands = [(RECEIVER, site.receiver)] if site.receiver else []
        operands += list(enumerate(self.values.arguments(site)))[: len(site.args) - len(site.keywords)]
        for position, value in operands:
            if owner(value).is_buffer or status_owner(value) or self.binder.ownership.is_own(value):
                return position
        for position, value in operands[bool(site.receiver and site.args) :] if self.python else operands[::-1]:
            if is_api_type(self.values.type_of(value)) or (self.python and value.const is ... and not value.name):
                return position
        return NOWHERE

    def _request(self, site: Site) -> Meaning:
        kind = KIND_OF_VERB.get(request_verb(site), 0)
        if (kind == Kind.REMOTE or site.words[0] in ("write", "put")) and self._sends_destruction(site):
            return Meaning(Kind.DELETE, external=True, absorbs=True)
        if kind == Kind.READ and _only_sends(site) and reports_absence(site):
            site.entered = False  # a home-made client's getter
            return Meaning(Kind.READ, RESULT, external=True, guessed=True)
        if not kind and self._is_named_by_caller(site):
            kind = Kind.CREATE
        if not kind and self._is_sdk_call(site):
            is_read = verb(site.frame.function.name) == "read" and len(site.call.results) > 1  # as its wrapper says
            is_list = site.name.endswith("s") and len(site.call.results) > 1  # `api.DNSRecords(ctx, zone)`
            return Meaning(Kind.READ if is_read else Kind.LIST if is_list else Kind.REMOTE, external=True, guessed=True)
        if not kind or (site.is_readable and not site.guessed and not self.python) or not can_fail(self.calls, site):
            return INERT
        context = self.calls.lineage(site.receiver)
        is_library = not (site.is_readable or site.signature) and self._is_kubernetes_library(site)
        in_cluster = bool(is_library or (context & said.KUBERNETES and not self._is_cloud_service(site)))
        kind = Kind.CREATE if in_cluster and site.name == "post" else kind
        if site.is_readable and not self._outweighs_body(site, in_cluster):
            return INERT
        if self._is_in_process(site, kind, context, in_cluster):
            return INERT
        if not in_cluster:
            if site.receiver and kind in (Kind.CREATE, Kind.DELETE):
                self.clients.add(site.receiver.main)
            return Meaning(kind, RESULT if kind in (Kind.READ, Kind.CREATE) else NOWHERE, external=True, guessed=True)
        returns = kind == Kind.READ and (self.python or len(site.call.results) > 1)
        is_list = kind == Kind.READ and ("list" in site.words or site.words[-1].endswith("s"))
        subject = RESULT if returns else self._object_position(site)
        # A library's `DeleteRole(ctx, client, role)` exists to do more than the client's own method.
        absorbs = bool(is_library and kind == Kind.DELETE and not site.receiver and not self.python)
        return Meaning(Kind.LIST if is_list else kind, subject, absorbs=absorbs, guessed=True)

    def _is_named_by_caller(self, site: Site) -> bool:
        """`api.new_monitor(...)` in a function called `create_monitor`."""
        caller = site.frame.function.name
        is_method = site.words[0] == "new" and site.receiver and not site.callees and self.python
        return bool(is_method and verb(caller) == "create" and site.words[1:] == words(caller)[1:])

    def _is_sdk_call(self, site: Site) -> bool:
        """Whatever its name, a call that can fail is a request if its client is one that creates or deletes."""
        if site.callees or not site.receiver or site.words[0] in said.ASKS | said.MAKES | {"close"}:
            return False
        if site.receiver.main in self.clients:
            return can_fail(self.calls, site)
        first = self.calls.subject(site, 0) if not self.python and "." in site.package.partition("/")[0] else None
        is_remote = first and self.calls.is_context(first) and self.calls.lineage(site.receiver) & _SERVICES
        return bool(is_remote) and not self._is_kubernetes_library(site) and can_fail(self.calls, site)

    def _is_kubernetes_library(self, site: Site) -> bool:
        """Its import path says so, or it has to be handed the API server's client."""
        if KUBERNETES_LIBRARY.search(site.package):
            return True
        given = () if self.python else self.values.arguments(site)[:3]
        return any((of := self.values.type_of(argument)) and of[:2] in KUBERNETES_CLIENTS for argument in given)

    def _sends_destruction(self, site: Site) -> bool:
        """`exec("DROP USER ...")`, where the helper's frame serves other callers too and so knows no statement."""
        only_sends = not self.python and _held(site) & ~Kind.ESCAPE == Kind.REMOTE
        return only_sends and can_fail(self.calls, site) and spells_destruction(self.values, site)

    def _is_cloud_service(self, site: Site) -> bool:
        """`sdk.Kubernetes.Delete` deletes a managed cluster, and speaks to no API server."""
        is_foreign = not self.python and not site.is_readable and "." in site.package and "kube" not in site.package
        return is_foreign and site.receiver is not None and site.receiver.field == "Kubernetes"

    def _outweighs_body(self, site: Site, in_cluster: bool) -> bool:
        if in_cluster and self.python and len(site.words) <= 2:
            is_plain = len(site.words) == 1 and site.guessed  # its namesakes say less than the receiver does
            if is_plain or not any(
                event.kind & Kind.FALLIBLE and not event.external
                for frame in self._frames_under(site)
                for inner in frame.active
                for event in inner.events
            ):
                site.entered = False  # a home-made client, which speaks HTTP
                return True
        if not site.guessed or _held(site) & Kind.FALLIBLE:
            return False
        # Guessed implementations leave room for what the name says if they call code that cannot be read.
        must_fail = verb(site.name) == "delete" and not self.python
        return not self.binder.targets(site) or any(
            not must_fail or (inner.call.results and inner.frame.function.results and can_fail(self.calls, inner))
            for frame in self._frames_under(site)
            for inner in list(frame.sites.values())
            if inner.is_call and not inner.known and not inner.targets
        )

    def _frames_under(self, site: Site) -> Iterator[Frame]:
        frames = list(self.binder.targets(site))
        seen = set(frames)
        for frame in frames:
            yield frame
            new = {
                target: None for inner in frame.sites.values() for target in inner.targets or () if target not in seen
            }
            frames += new
            seen.update(new)

    def _is_in_process(self, site: Site, kind: int, context: set[str], in_cluster: bool) -> bool:
        receiver, last = site.receiver, words(_VARIANT.sub("", site.name))[-1]
        if self._is_product(site, kind, context):
            return False
        if (context & said.IN_PROCESS and not context & _SERVICES) or last in _NEVER_REMOTE:
            return True
        if kind == Kind.CREATE and last in said.LOCAL_THINGS:
            return True
        if kind == Kind.REMOTE and site.words[1:2] == ("template",):  # to execute one is to render it
            return True
        if not self.python:
            return not in_cluster and kind in (Kind.READ, Kind.WRITE) and not receiver and site.package == "?"
        # Without types, `x.get(...)` and `x.remove(...)` are far more often a dict's or a list's.
        is_data = receiver and (receiver.root.is_buffer or receiver.main.literal)
        if is_data and not site.is_readable and kind != Kind.DELETE:
            return True
        if len(site.words) > 1 or site.name in _NO_CONTAINER_HAS:
            return site.package == "" or (receiver is None and site.package == "?")
        is_client = (in_cluster and receiver and not receiver.main.parent) or "client" in context or "k8s" in context
        is_lookup = kind == Kind.READ and isinstance(site.argument(0), Const)
        return not is_client or is_lookup or site.name in ("add", "set", "update", "remove")

    def _is_product(self, site: Site, kind: int, context: set[str]) -> bool:
        """A library's `api.CreatePeeringConnection` and `store.DeleteTable(ctx)` only sound as if they were local."""
        if self.python or site.callees or kind not in (Kind.CREATE, Kind.DELETE) or len(site.words) < 2:
            return False
        if context & _SERVICES and len(site.words) > 2 and site.words[-1] in _ALSO_PRODUCTS:
            return True
        first = self.calls.subject(site, 0) if context & said.IN_PROCESS == {"store"} else None
        return bool(first and self.calls.is_context(first))


def _only_sends(site: Site) -> bool:
    """Whether its callees make requests of an external system, and nothing says that any of them can find nothing."""
    is_external = not any(target.touches_objects for target in site.targets or ())
    return is_external and _held(site) & ~Kind.ESCAPE in (Kind.REMOTE, Kind.LIST, Kind.REMOTE | Kind.LIST)


def _held(site: Site) -> int:
    """The kinds of event in its callees' bodies."""
    held = 0
    for target in site.targets or () if site.entered and not site.callback else ():
        held |= target.holds
    return held
