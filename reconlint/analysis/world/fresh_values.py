"""Traces a name, a desired state or a status back to the call that draws a random or clock value."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Event, Frame, Place, Site
from reconlint.analysis.interpreter.trail import Step
from reconlint.analysis.values import ELEMENT, METADATA, NAME, PARTS, STATUS, Value
from reconlint.frameworks import randomness
from reconlint.frameworks.words import words
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Global
from reconlint.ir.instructions import Branch, Call
from reconlint.ir.shape import NEVER

GENERATED = "generated"

_GENERATE_NAME = ("GenerateName", "generateName", "generate_name")
# The last word of a field that says which external resource is meant.
_IDENTIFIES = frozenset({"name", "id", "identifier", "bucket"})
_NOT_AN_IDENTITY = frozenset({"request", "trace", "correlation", "session", "operation", "idempotency", "display"})
_NAMES = frozenset({"name", "uid", "key", "token", "identifier", "username", "email", "path", "bucket", "domain"})
_SEARCH_LIMIT = 150
_STATE_LIMIT = 600
_WRAPPER_SIZE = 4  # calls and blocks


class Source(NamedTuple):
    kind: str  # RANDOM, CLOCK or GENERATED
    place: Place
    sites: tuple[Site, ...]  # the call that makes the value comes first, then the assignments that carry it
    values: tuple[Value, ...] = ()  # what it passes through

    @property
    def is_coarse(self) -> bool:
        """Whether it is stored in whole seconds, as a `metav1.Time` and most formats are."""
        makers = [value.origin for value in self.values if value.origin]
        return self.kind == randomness.CLOCK and not any(map(randomness.FINER_THAN_SECONDS.search, map(_code, makers)))

    def is_conditional(self, request: Step) -> bool:
        """Whether a request or a change is given it only sometimes, as when a saved value is empty."""
        is_nested = any(_is_nested(site, request) for carrier in self.sites for site in carrier.stack)
        return is_nested or any(len(value.options) > 1 and not value.main.op for value in self.values)


class _Step(NamedTuple):
    value: Value
    later: _Step | None = None
    site: Site | None = None  # the assignment or setter that carries the value
    field: str = ""

    def chain(self) -> Iterator[_Step]:
        step: _Step | None = self
        while step:
            yield step
            step = step.later


class FreshValues:
    def __init__(self, binder: Binder) -> None:
        self.binder = binder
        self.values = binder.values
        self.calls = binder.calls
        self._drawers: dict[Function, bool] = {}
        self._fillers = cache(self._frame_fillers)

    def in_name(self, create: Event, *, prefixes: bool) -> Source | None:
        """`prefixes`: a name that the API server completes counts too."""
        if create.external:
            return self._search(self._identifiers(create.site), _SEARCH_LIMIT)
        if create.object is None or self.binder.ownership.is_own(create.object):
            return None
        if (kind := self.values.type_of(create.object)) and randomness.ONE_OFF_KINDS.fullmatch(kind.name):
            return None
        names = self._named(_Step(create.object), NAME) or self._named_by_helper(create)
        if source := self._search(names, _SEARCH_LIMIT):
            return source
        if not prefixes or any(not name.site and name.value.text != "" for name in names):
            return None  # a name that is always set wins over a prefix
        for step in self._named(_Step(create.object), _GENERATE_NAME):
            holder = step.later.value if step.later else step.value
            if step.value.text != "" and (site := step.site or self._site_of(holder)):
                place = Place(site.frame.function, holder.literal.anchor) if holder.literal else site.place
                return Source(GENERATED, site.place if step.site else place, (site,))
        return None

    def in_desired_state(self, write: Event) -> Source | None:
        if write.external or not write.object or self.binder.ownership.is_own(write.object):
            return None
        if not self._is_near_source(write):
            return None
        return self._search([_Step(write.object)], _STATE_LIMIT, whole=True)

    def in_status(self, change: Event) -> Source | None:
        """A library's setter of conditions keeps the old time of transition, unless the status has changed."""
        site = change.site
        given = [_Step(value) for value in self.values.arguments(site) if not value.root.is_buffer]
        skipped = (*STATUS, "LastTransitionTime") if site.is_call else ()
        return self._search(given, _SEARCH_LIMIT, whole=True, skipped=skipped, is_status=True)

    def may_be_named(self, create: Event) -> bool:
        """Whether an external create is given a name or a key, or something that may hold one."""
        values, ownership = self.values, self.binder.ownership
        found = [_Step(value, None, None, label) for label, value in self._labelled(create.site)]
        for step in found:
            value, field = step.value.main, step.field
            if _NAMES.intersection(words(field)[-1:] + words(value.field)[-1:] + words(value.hint)[-1:]):
                return True
            is_whole = value.root.is_buffer and (not value.parent or value.field in PARTS)
            is_unread = not (value.literal or value.parent or value.name or value.op) and value.const is ...
            if is_whole or ownership.names_own(value) or len(found) > _SEARCH_LIMIT:
                return True
            inner = [*self._contents(step), *(_Step(part) for part in values.parts(value) if not value.parent)]
            if is_unread and not inner and not self.calls.is_context(value):
                return True
            found += [one for one in inner if all(one.value is not known.value for known in found)]
        return False

    def _labelled(self, site: Site) -> list[tuple[str, Value]]:
        """Its arguments, each with the name of its parameter if that is known."""
        function = site.callees[0][0].function if site.callees and not site.callback else None
        params = [param.name for param in function.params[bool(function.receiver) :]] if function else []
        count = len(site.args) - len(site.keywords)
        labels = [*params, *[""] * count][:count] + list(site.keywords)
        return list(zip(labels, self.values.arguments(site), strict=True))

    def _named_by_helper(self, create: Event) -> list[_Step]:
        """A helper that only fills in an object holds no event, so it has not been read yet."""
        assert create.object
        for site in self._fillers(create.site.frame).get(create.object, ()):
            if site.targets is None and site.index < create.site.index:
                self.binder.targets(site)
        return self._named(_Step(create.object), NAME)

    def _frame_fillers(self, frame: Frame) -> dict[Value, list[Site]]:
        """The unread helpers with no result that each value is given to."""
        found: dict[Value, list[Site]] = {}
        for site in list(frame.sites.values()):
            is_unread = site.is_call and site.is_readable and site.targets is None
            for given in self.values.arguments(site) if is_unread and not site.call.results else ():
                found.setdefault(given, []).append(site)
        return found

    def _is_near_source(self, write: Event) -> bool:
        """Desired state is large. It is searched only if the code that writes it, or a callee, makes such a value."""
        frames = [*(site.frame for site in write.site.stack[-2:]), *(write.site.targets or ())]
        return any(map(self._mentions_source, frames))

    def _mentions_source(self, frame: Frame) -> bool:
        if frame.function not in self._drawers:
            calls = [site for site in frame.sites.values() if site.callees]
            self._drawers[frame.function] = _may_draw(frame.function) or any(
                _may_draw(function) for site in calls for function in _called_by(self.binder, site)
            )
        return self._drawers[frame.function]

    def _identifiers(self, site: Site) -> list[_Step]:
        """The operands of an external create that say which resource it makes."""
        operands = self._labelled(site)
        first = next((value for _, value in operands if self.calls.home(value)[0] != "context"), None)
        found = []
        for label, value in operands:
            if _identifies(label) or (value is first and not label):
                found.append(_Step(value))
            holders = [_Step(value)]
            for holder in holders:
                for inner in self._contents(holder):
                    if _identifies(inner.field):
                        found.append(inner)
                    elif len(holders) < 8 and not holder.later:
                        holders.append(inner)
        return found

    def _named(self, step: _Step, fields: Iterable[str]) -> list[_Step]:
        """What is put into one of these fields of an object, or of its metadata."""
        found = []
        holders = [step]
        for holder in holders:
            for inner in self._contents(holder) if len(holders) < 20 else ():
                if inner.field in fields:
                    found.append(inner)
                elif inner.field in METADATA or (self.values.python and not inner.field):
                    holders.append(inner)
        return found

    def _contents(self, step: _Step) -> Iterator[_Step]:
        """The parts that are put into a value by a literal, a builder, an assignment or a setter."""
        values = self.values
        forms = [step]
        for form in forms:
            value, site = form.value, form.value.origin
            for name, frame, expr, at in value.stores or ():
                yield _Step(values.of(frame, expr, at), form, self.calls.site(frame, at), name)
            for key, expr in value.literal.entries if value.literal and value.frame else ():
                assert value.frame
                name = getattr(key, "value", "")
                yield _Step(values.of(value.frame, expr, value.at), form, None, name if isinstance(name, str) else "")
            for setter in value.calls or ():
                if setter.args:
                    yield _Step(values.argument(setter, setter.args[-1]), form, setter, setter.name.removeprefix("Set"))
            for name, child in list((value.children or {}).items()):
                if child.parent is value and (child.stores or child.children or child.calls):
                    yield _Step(child, form, None, name)
            more = [*value.options, *([value.source] if value.source else [])]
            if site and site.callees and not site.callback and not site.instance and not site.guessed:
                more += values.returned(site, value.slot)
            elif site and values.python and site.name[:1].isupper() and not site.events:  # a model's constructor
                labels = [""] * (len(site.args) - len(site.keywords)) + list(site.keywords)
                yield from (
                    _Step(given, form, None, label) for label, given in zip(labels, values.arguments(site), strict=True)
                )
            if len(forms) < 12:
                forms += [_Step(other, form) for other in more if all(other is not known.value for known in forms)]

    def _search(
        self,
        pending: list[_Step],
        limit: int,
        whole: bool = False,
        skipped: Collection[str] = STATUS,
        is_status: bool = False,
    ) -> Source | None:
        pending = list(pending)
        seen: set[object] = set()
        for step in pending:
            value = step.value
            key = (
                (value.op or value.literal, value.frame) if (value.op or value.literal) and not value.stores else value
            )
            if value.const is not ... or value.name or key in seen or step.field in skipped:
                continue
            seen.add(key)
            if len(seen) > limit:
                break
            if not (site := self._maker(value)):
                pending += self._earlier(step, whole)
            elif source := self._source(site, step, whole and not is_status):
                return source
        return None

    def _earlier(self, step: _Step, whole: bool) -> list[_Step]:
        value, site = step.value, step.value.origin
        found = list(self._contents(step)) if whole else []
        parts: list[Value] = []
        if value.parent and value.field != ELEMENT:
            if not (value.root.is_buffer if whole else value.parent.role) and not (
                step.later and step.later.value is value.parent
            ):
                found += self._named(_Step(value.parent, step), [value.field])
                parts = [value.parent] if self._maker(value.parent) else []
        elif value.parent:
            parts = [] if step.later and step.later.value is value.parent else [value.parent]
        elif site and (site.events or site.instance or site.guessed):
            parts = []  # what a server answers is steady, whatever it was asked
        elif not value.literal or not value.literal.entries or value.literal.entries[0][0] is None:
            parts = self.values.parts(value) if not (site and self._is_opaque(site)) else []
        return found + [_Step(part, step) for part in parts]

    def _is_opaque(self, site: Site) -> bool:
        """An unreadable call that can fail may do anything with its operands."""
        return not (site.callees or site.known) and len(site.call.results) > 1

    def _maker(self, value: Value) -> Site | None:
        """The random or clock call that gives this value."""
        if value.origin and randomness.instability(value.origin.package, value.origin.name):
            return value.origin
        # Go fills buffers and hashes in place, so a helper that draws random bytes is taken to return them.
        frame = value.origin.frame if value.origin else value.frame
        if frame and _draws_a_string(frame.function):
            for call in self.calls.made_by(frame):
                if randomness.instability(call.package, call.name) == randomness.RANDOM:
                    return call
        return None

    def _source(self, site: Site, step: _Step, whole: bool) -> Source | None:
        kind, chain = randomness.instability(site.package, site.name), list(step.chain())
        # A time in an object's own annotations is a record. In a pod template it restarts the pods.
        is_record = whole and not any(link.field.lower() == "template" for link in chain)
        if kind == randomness.CLOCK and (is_record or any(map(_is_slot, chain))):
            return None
        carriers = (link.site or self._site_of(link.value) for link in chain)
        return Source(kind, site.place, (site, *filter(None, carriers)), tuple(link.value for link in chain))

    def _site_of(self, value: Value) -> Site | None:
        return value.origin or (self.calls.site(value.frame, value.at) if value.frame else None)


def _called_by(binder: Binder, site: Site) -> Iterator[Function]:
    """The functions that a call runs, and those whose result they only hand on."""
    for function in filter(None, (callee.function for callee, _ in site.callees)):
        yield function
        if len(site.call.results) == 1 and not site.entered and binder.program.size(function) <= _WRAPPER_SIZE:
            inner = binder.calls.made_by(binder.free_frame(function))
            yield from (callee.function for call in inner for callee, _ in call.callees if callee.function)


@lru_cache(maxsize=4096)
def _may_draw(function: Function) -> bool:
    return randomness.is_mentioned(function.text) or _draws(function)


def _code(site: Site) -> str:
    return site.place.code


def _identifies(label: str) -> bool:
    said = words(label)
    return bool(said) and said[-1] in _IDENTIFIES and _NOT_AN_IDENTITY.isdisjoint(said)


def _draws_a_string(function: Function) -> bool:
    first = function.results[0].type if function.results else None
    return bool(first and first.name == "string" and _draws(function, "rand"))


def _draws(function: Function, package: str = "") -> bool:
    """Whether it calls a random source. The look at the text spares lowering most functions."""
    calls = function.body if randomness.MAY_DRAW.search(function.text) else ()
    names = (one.callee for one in calls if isinstance(one, Call) and isinstance(one.callee, Global))
    return any(package in name.package and randomness.instability(*name) == randomness.RANDOM for name in names)


def _is_slot(step: _Step) -> bool:
    site = step.value.origin
    if step.value.op:
        return step.value.op.op in ("/", "?")
    if site and site.name in randomness.FORMATS:
        return bool(site.strings) and not randomness.SHOWS_SECONDS.search(site.strings)
    return not randomness.SLOTS.isdisjoint(words(site.name if site else step.value.field))


def _is_nested(site: Site, request: Step) -> bool:
    """Whether a site lies in a branch that the request is not in. A loop that builds a string is no such branch."""
    shape = site.frame.shape
    beside = max((other.index for other in request.stack if other.frame is site.frame), default=NEVER - 1)
    for at, test in enumerate(site.frame.code[: site.index]):
        if not isinstance(test, Branch) or any(head <= at <= head + 2 for head in shape.loops):
            continue
        is_inside = test.arms[0].index <= site.index < test.arms[1].index <= beside  # it may end in a return
        if is_inside or site.index < shape.meeting(test.yes.index, test.no.index) <= beside:
            return True
    return False
