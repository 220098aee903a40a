"""Reads a controller's registration: which events start a reconcile, and what is wrapped around the reconciler."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Final

from reconlint.analysis.binding.binder import Binder
from reconlint.analysis.frames import Site
from reconlint.analysis.roots import Framework, Root
from reconlint.analysis.values import Value
from reconlint.frameworks import controller_runtime, watches
from reconlint.frameworks.words import says_not_found
from reconlint.ir.declarations import Function
from reconlint.ir.expressions import Const
from reconlint.ir.instructions import Return

_DEEPEST: Final = 8


class Change(Enum):
    """To the reconciled object. Each value is the method by which a predicate decides on it."""

    DELETE = "Delete"
    STATUS_UPDATE = "Update"  # of nothing but its status


class Watches:
    """Answers are None where the registration or a predicate cannot be read, and under other frameworks."""

    def __init__(self, binder: Binder, root: Root) -> None:
        self.binder = binder
        self.values = binder.values
        self.function = root.function
        self.calls = list(self._registering_calls()) if root.framework is Framework.CONTROLLER_RUNTIME else []

    def passes(self, change: Change) -> bool | None:
        """Whether this change to the reconciled object starts a reconcile."""
        main = self._named(watches.MAIN_WATCH) or self._named(*watches.OTHER_WATCHES)[:1]
        if not main:
            return None
        shared = [self._call_passes(site, change) for site in self._named(watches.FILTERS_ALL)]
        return _all([*shared, _any(self._call_passes(site, change) for site in main)])

    def misses_deletions(self) -> bool:
        """Whether the delete event is refused, and no owned object's deletion makes up for it."""
        if any(self._call_passes(site, Change.DELETE) is False for site in self._named(watches.FILTERS_ALL)):
            return True
        owned = (self._call_passes(site, Change.DELETE) for site in self._named(watches.OWNS))
        return self.passes(Change.DELETE) is False and _any(owned) is False

    def selects_objects(self) -> bool:
        """Whether a predicate picks among the objects of its kind, by a test that is not followed."""
        is_selector = any(watches.SELECTS_OBJECTS.fullmatch(site.name) for site in self.calls)
        return is_selector or (bool(self._named(*watches.FILTERS)) and self.passes(Change.DELETE) is None)

    def filters_not_found(self) -> bool:
        """Whether the manager is given a wrapper around the reconciler, and that wrapper knows NotFound."""
        given = (value for site in self._named(*watches.COMPLETES) for value in self.values.arguments(site))
        return any(self._is_filter(value, _DEEPEST) for value in given)

    def _named(self, *names: str) -> list[Site]:
        return [site for site in self.calls if site.name in names]

    def _registering_calls(self) -> Iterator[Site]:
        """The calls of each function that registers it, and of those to which `SetupWithManager` leaves that."""
        root, program = self.function, self.binder.program
        folder = root.source.path.rpartition("/")[0]
        paths = [path for path in program.files.paths if path.rpartition("/")[0] == folder and path.endswith(".go")]
        found = [one for path in paths for one in program.symbols.functions_mentioning(path, watches.REGISTERS)]
        methods = [one for one in found if one.receiver and root.receiver and one.receiver.name == root.receiver.name]
        for function in methods or [one for one in found if not one.receiver and one.source is root.source]:
            calls = self._calls_of(function)
            yield from calls
            if function.name == controller_runtime.SETUP and not any(site.name in watches.COMPLETES for site in calls):
                yield from (site for helper in _helpers(calls) for site in self._calls_of(helper))

    def _calls_of(self, function: Function) -> list[Site]:
        return list(self.binder.calls.made_by(self.binder.free_frame(function)))

    def _call_passes(self, site: Site, change: Change, depth: int = _DEEPEST) -> bool | None:
        given = self.values.arguments(site)
        if site.name not in watches.FILTERS and site.name != "And":  # a kind, a source or a handler comes first
            given = [value for value in given if self._may_be_predicate(value)]
        return _all(self._passes(value, change, depth) for value in given)

    def _may_be_predicate(self, value: Value) -> bool:
        of, maker = self.values.type_of(value), value.main.origin
        names = f"{of.package}.{of.name}" if of else f"{maker.package}.{maker.name}" if maker else "predicate"
        method = self.values.symbols.member(of, Change.DELETE.value) if of and of.package else None
        is_own = isinstance(method, Function) and "andler" not in names
        is_holder = bool(maker and maker.name in watches.HOLDS_PREDICATES)
        return is_holder or is_own or "redicate" in names or (of is not None and not of.package)

    def _passes(self, predicate: Value, change: Change, depth: int) -> bool | None:
        values, maker = self.values, predicate.origin
        if not depth:
            return None
        if maker and not maker.is_readable:
            if maker.name in watches.HOLDS_PREDICATES:
                return self._call_passes(maker, change, depth - 1)
            if maker.name not in (watches.ANY_OF, watches.NEGATES):
                return True if watches.SELECTS_OBJECTS.fullmatch(maker.name) else None
            members = [one for value in values.arguments(maker) for one in values.elements(value) or [value]]
            answer = _any(self._passes(member, change, depth - 1) for member in members)
            return answer if answer is None or maker.name == watches.ANY_OF else not answer
        of, field = values.type_of(predicate), values.entry(predicate, f"{change.value}Func")
        if field and field.origin and field.origin.is_readable:  # a factory makes the function
            field = next(iter(values.returned(field.origin, field.slot)), field)
        method = values.symbols.member(of, change.value) if of and of.package else None
        decides = field.main.function if field else method
        if isinstance(decides, Function) or field:
            return _answer(decides, change) if isinstance(decides, Function) else None
        declared = values.class_of(predicate)
        for name in [one.name for one in (of, *(declared.bases if declared else ())) if one and predicate.literal]:
            if watches.IGNORES_STATUS.fullmatch(name) or watches.PASSES_ALL.fullmatch(name):
                return change is Change.DELETE or not watches.IGNORES_STATUS.fullmatch(name)
        parts = (
            values.returned(maker, predicate.slot) if maker else [*values.parts(predicate), *values.initial(predicate)]
        )
        return _all(self._passes(part, change, depth - 1) for part in parts) if parts else None

    def _is_filter(self, wrapper: Value, depth: int) -> bool:
        values, maker = self.values, wrapper.origin
        of = values.type_of(wrapper)
        method = values.symbols.member(of, self.function.name) if of and of.package else None
        if method is self.function or not depth:
            return False
        body = wrapper.function or method
        if (maker and says_not_found(maker.name)) or (isinstance(body, Function) and self._tests_result(body)):
            return True
        return any(self._is_filter(part, depth - 1) for part in values.parts(wrapper))

    def _tests_result(self, wrapper: Function) -> bool:
        """Whether it, or a helper, asks about NotFound after it has called the `Reconcile` that it wraps."""
        calls = self._calls_of(wrapper)
        for sites in (calls, *map(self._calls_of, _helpers(calls))):
            inner = [site for site in sites if site.name == self.function.name]
            kept = [site for site in inner if not isinstance(site.frame.code[site.index + 1], Return)]
            later = [site for site in sites if kept and site.index > kept[0].index]
            if any(says_not_found(site.name) for site in later) or any(
                "NotFound" in one.text for one in _helpers(later)
            ):
                return True
        return False


def _helpers(calls: list[Site]) -> list[Function]:
    return [callee.function for site in calls if site.is_readable for callee, _ in site.callees if callee.function]


def _answer(decides: Function, change: Change) -> bool | None:
    """What a predicate of the project's own answers."""
    returned = [
        step.values[0] for step in decides.body if isinstance(step, Return) and step.anchor >= 0 and step.values
    ]
    answers = {bool(value.value) if isinstance(value, Const) else None for value in returned}
    if len(answers) == 1 and None not in answers:
        return answers.pop()
    text = decides.text
    if change is Change.STATUS_UPDATE and watches.SEES_SPEC.search(text) and not watches.SEES_STATUS.search(text):
        return False if watches.OLD_OBJECT in text else None
    return None


def _all(answers: Iterable[bool | None]) -> bool | None:
    found = set(answers)
    return False if False in found else None if None in found else True


def _any(answers: Iterable[bool | None]) -> bool | None:
    found = set(answers)
    return True if True in found else None if None in found else False
