"""What code that a controller does not run does for it: removing its finalizer, or keeping its parent alive.

These look beyond the controller, so ask them last, on the way to a finding.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from posixpath import basename, dirname

from reconlint.analysis.binding.binder import OutOfSteps
from reconlint.analysis.frames import Event
from reconlint.analysis.program import Program
from reconlint.analysis.queries.buffers import is_built_in
from reconlint.analysis.queries.kinds import ANY_KIND, UNKNOWN_KIND, kind_of
from reconlint.analysis.roots import Framework, Root, framework_roots
from reconlint.analysis.scenario import DELETING
from reconlint.analysis.values import owner, same_type
from reconlint.analysis.walking.controller import Controller
from reconlint.ir.declarations import Function, Signature
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Type

_VETS = re.compile(rb"\)\s*ValidateDelete\b")
_ADDS = re.compile(rb"(?i:add|ensure|set|insert|append|update|patch)\w*Finalizer\w*\s*\(|\bFinalizers\s*(?::|=[^=])")
_ADD_VERBS = b"add|ensure|insert|append"
_REMOVE_VERBS = b"remove|delete|filter|without"
_ADDS_OR_ASKS = re.compile(rb"(?i)(?!.*(?:%s))(?:%s|has|contains)" % (_REMOVE_VERBS, _ADD_VERBS))
_COMMENT = re.compile(rb'("(?:\\.|[^"\\\n])*")|//.*|#.*|/\*(?s:.*?)\*/')  # a string is matched only to be kept
_BRACKET = re.compile(rb"(\w*)\s*\(|\)")
_LONGEST_CALL = 400
_INTERFACE = re.compile(rb"\b([A-Z]\w*)(?:\s|/\*.*?\*/)+interface\b")
_METHOD = re.compile(r"\.\s*([A-Z]\w*)\s*\(")


def is_removed_elsewhere(controller: Controller, change: Event) -> bool:
    """Whether code that this controller does not run removes the same finalizer from the same kind."""
    name = change.detail.name if change.detail else None
    kind = controller.values.type_of(change.object) if change.object else None
    if not name or not kind or not kind.package:
        return False
    project = _project(controller.binder.program)
    declared = project.symbols.lookup(name)
    homes = {dirname(it.source.path) for it in getattr(declared, "initializers", ())}
    own = {frame.function for frame in controller.frames}
    return any(
        same_type(removed_from, kind)
        for function in project.passing(name.name, _REMOVE_VERBS)
        if function not in own and (dirname(function.source.path) in homes or project.imports(function, name.package))
        for removed_from in project.kinds_released_by(function)
    )


def is_for_other_kind(controller: Controller, change: Event) -> bool:
    """Whether the project adds this finalizer, but never to the kind that it is removed from here."""
    name = change.detail.name if change.detail else None
    kind = controller.values.type_of(change.object) if change.object else None
    if not name or not kind or not kind.package or kind.name in ANY_KIND:
        return False
    project = _project(controller.binder.program)
    held = [it for function in project.passing(name.name, _ADD_VERBS) for it in project.kinds_held_by(function)]
    return bool(held) and not any(same_type(it, kind) or it.name in ANY_KIND for it in held)


def is_only_added(controller: Controller, add: Event) -> bool:
    """Whether the project spells the name out, and does nothing with it but add it and ask for it."""
    if not (add.detail and add.detail.text):
        return False
    constant = add.detail.name
    spellings = [f'"{add.detail.text}"'.encode(), *([constant.name.encode()] if constant else [])]
    project, read = _project(controller.binder.program), controller.binder.program.files.read
    paths = {path for it in spellings for path in project.paths_with(it)}
    mention = re.compile(rb"(?<!\w)(?:%s)(?!\w)" % b"|".join(map(re.escape, spellings)))
    texts = (_COMMENT.sub(lambda it: it[1] or b" ", read(path)) for path in paths)
    uses = (_call_around(text, it.start()) for text in texts for it in mention.finditer(text))
    return sum(not _ADDS_OR_ASKS.match(it) for it in uses) == (2 if constant else 0)  # both sides of its declaration


def _call_around(text: bytes, at: int) -> bytes:
    """The name before the bracket that is open here."""
    depth = 0
    for found in reversed(list(_BRACKET.finditer(text, max(0, at - _LONGEST_CALL), at))):
        depth += 1 if found[1] is None else -1
        if depth < 0:
            return found[1]
    return b""


def may_be_held(controller: Controller, parent: Type, dependent: str, is_linked: bool) -> bool:
    """Whether the project can hold up the parent's deletion, by a finalizer or by a webhook that lists the dependents.

    How a finalizer waits is too varied to tell, so it is enough that its controller can know of the dependents.
    `is_linked` says that it can: they share its name, or write to it.
    """
    project = _project(controller.binder.program)
    try:
        holders = project.holders(parent)
        if any(is_linked or _may_know_of(it, dependent) for it in holders) or project.is_held_by_others(parent):
            return True
    except OutOfSteps:
        return True  # that root gets its own warning
    return project.vets_deletion(parent.name, f"{dependent}List")


def _may_know_of(holder: Controller, kind: str) -> bool:
    """Whether a controller names a kind, or on deletion looks for objects that may be of it or may wait for it."""
    if not holder.events(Kind.FINALIZER_REMOVE, DELETING) or kind in ANY_KIND:
        return True
    if holder.framework is not Framework.CONTROLLER_RUNTIME:
        return True  # what it lists from its informers does not show
    for it in holder.events(Kind.LIST | Kind.READ, DELETING):
        is_unrelated = it.kind == Kind.READ or (it.object is not None and is_built_in(holder, it.object))
        if not it.external and (kind_of(holder, it) == UNKNOWN_KIND or not is_unrelated):
            return True
    home = holder.binder.program.files.read(holder.root.function.source.path)
    return kind.encode() in home or any(kind.lower() in it.function.text.lower() for it in holder.frames)


class _Project:
    """Each search is made once for all controllers."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.symbols = program.symbols
        self.paths_with = cache(self._paths_with)
        self.passing = cache(self._passing)
        self.kinds_released_by = cache(self._kinds_released_by)
        self.kinds_held_by = cache(self._kinds_held_by)
        self.holders = cache(self._holders)
        self.is_held_by_others = cache(self._is_held_by_others)

    def imports(self, function: Function, package: str) -> bool:
        return package.partition("@")[0] in self.symbols.imports(function.source.path)

    def vets_deletion(self, kind: str, listed: str) -> bool:
        """Whether the kind has a deletion webhook, in a file that uses this list type."""
        read, takes_kind = self.program.files.read, re.compile(rf"[.*]\s*{re.escape(kind)}\b")
        paths = (it for it in self.paths_with(b"ValidateDelete") if listed.encode() in read(it))
        return any(
            takes_kind.search(it.text) for path in paths for it in self.symbols.functions_mentioning(path, _VETS)
        )

    def _paths_with(self, text: bytes) -> list[str]:
        files, suffix = self.program.files, ".py" if self.symbols.language == "python" else ".go"
        return [it for it in files.paths if it.endswith(suffix) and text in files.read(it)]

    def _passing(self, name: str, verbs: bytes) -> list[Function]:
        """The functions that give this name to a call with one of these verbs."""
        word = name.encode()
        call = re.compile(rb"(?i:%s)\w*\(.*\b%s\b" % (verbs, re.escape(word)))
        paths = (it for it in self.paths_with(b"inalizer") if word in self.program.files.read(it))
        return [function for path in paths for function in self.symbols.functions_mentioning(path, call)]

    def _kinds_released_by(self, function: Function) -> list[Type | None]:
        other = Controller(self.program, Root(function, Framework.NONE), strict=False)
        return [other.values.type_of(it.object) for it in other.events(Kind.FINALIZER_REMOVE) if it.object]

    def _roots_for(self, kind: str) -> list[Root]:
        """The roots that may reconcile this kind, going by what their file registers, its name and theirs."""
        files = self.program.files
        registers = re.compile(rb"For\s*\(\s*&[\w\s.]*\b%s\s*\{" % re.escape(kind.encode()))
        paths = [it for it in self.paths_with(b"Reconcile") if kind.encode() in files.read(it)]
        return [
            root
            for root in framework_roots(self.symbols, files, paths)
            if registers.search(files.read(root.function.source.path))
            or basename(root.function.source.path) == f"{kind.lower()}_controller.go"
            or (root.function.receiver and root.function.receiver.name.lower().startswith(kind.lower()))
        ]

    def _holders(self, kind: Type) -> list[Controller]:
        """The controllers of this kind that work with finalizers."""
        roots = (it for it in self._roots_for(kind.name) if self.imports(it.function, kind.package))
        controllers = (Controller(self.program, it, strict=False) for it in roots)
        return [it for it in controllers if it.frame.holds & Kind.FINALIZER]

    def _is_held_by_others(self, kind: Type) -> bool:
        """Whether code that its own controllers do not run puts a finalizer on this kind."""
        own = {frame.function for it in self.holders(kind) for frame in it.frames}
        others = (it for it in self._adders(kind) if it not in own)
        return kind.name not in ANY_KIND and any(self._puts_finalizer(it, kind) for it in others)

    def _adders(self, kind: Type) -> Iterator[Function]:
        """The functions that may add a finalizer, in files that name the kind or an interface of its package."""
        package, read = kind.package.partition("@")[0], self.program.files.read
        home = (it for it in self.paths_with(b"interface") if f"/{package}".endswith(f"/{dirname(it)}"))
        names = {kind.name.encode(), *(name for it in home for name in _INTERFACE.findall(read(it)))}
        for path in self.paths_with(b"Finalizer"):
            if any(it in read(path) for it in names) and package in self.symbols.imports(path):
                yield from self.symbols.functions_mentioning(path, _ADDS)

    def _puts_finalizer(self, function: Function, kind: Type) -> bool:
        if _is_made_with_finalizer(function, kind):
            return True
        return any(same_type(it, kind) or self._stands_for(it, kind, function) for it in self.kinds_held_by(function))

    def _kinds_held_by(self, function: Function) -> list[Type]:
        other = Controller(self.program, Root(function, Framework.NONE), strict=False)
        changes = (it for it in other.events(Kind.FINALIZER) if it.kind != Kind.FINALIZER_REMOVE)
        return [of for it in changes if it.object and (of := other.values.type_of(owner(it.object)))]

    def _stands_for(self, held: Type, kind: Type, function: Function) -> bool:
        """Whether it is an interface of the project that the kind implements, going by the methods that are called."""
        called = set(_METHOD.findall(function.text))
        methods = (it for it in called if isinstance(self.symbols.member(held, it), Signature))
        return any(same_type(it.receiver, kind) for name in methods for it in self.symbols.implementations(held, name))


def _is_made_with_finalizer(function: Function, kind: Type) -> bool:
    """`Kind{ObjectMeta: ObjectMeta{Finalizers: ...}}`"""
    metadata = r"\s*ObjectMeta\s*:[\w\s.]*\{(?:[^{}]|\{[^{}]*\})*?\bFinalizers\s*:"
    return bool(re.search(rf"\b{re.escape(kind.name)}\s*\{{{metadata}", function.text))


@lru_cache(maxsize=1)
def _project(program: Program) -> _Project:
    return _Project(program)
