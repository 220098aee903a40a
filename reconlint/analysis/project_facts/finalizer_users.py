"""What code that a controller does not run does for it: removing its finalizer, or keeping its parent alive.

These look beyond the controller, so ask them last, on the way to a finding.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from posixpath import basename, dirname

from reconlint.analysis.binding.binder import OutOfSteps
from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event
from reconlint.analysis.program import Program
from reconlint.analysis.roots import Framework, Root, framework_roots
from reconlint.analysis.values import owner, same_type
from reconlint.analysis.world.resources import UNKNOWN_KIND
from reconlint.frameworks.subresources import BUILT_IN
from reconlint.ir.declarations import Function, Signature
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Type

_ANY_KIND = ("Object", "Unstructured")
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
    kind = controller.binder.values.type_of(change.object) if change.object else None
    if not name or not kind or not kind.package:
        return False
    project = _project(controller.program)
    declared = project.symbols.lookup(name)
    homes = {dirname(initializer.source.path) for initializer in getattr(declared, "initializers", ())}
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
    kind = controller.binder.values.type_of(change.object) if change.object else None
    if not name or not kind or not kind.package or kind.name in _ANY_KIND:
        return False
    project = _project(controller.program)
    held = [of for function in project.passing(name.name, _ADD_VERBS) for of in project.kinds_held_by(function)]
    return bool(held) and not any(same_type(of, kind) or of.name in _ANY_KIND for of in held)


def is_only_added(controller: Controller, add: Event) -> bool:
    """Whether the project spells the name out, and does nothing with it but add it and ask for it."""
    if not (add.detail and add.detail.text):
        return False
    constant = add.detail.name
    spellings = [f'"{add.detail.text}"'.encode(), *([constant.name.encode()] if constant else [])]
    project, read = _project(controller.program), controller.binder.program.files.read
    paths = {path for spelling in spellings for path in project.paths_with(spelling)}
    mention = re.compile(rb"(?<!\w)(?:%s)(?!\w)" % b"|".join(map(re.escape, spellings)))
    texts = (_COMMENT.sub(lambda match: match[1] or b" ", read(path)) for path in paths)
    uses = (_call_around(text, match.start()) for text in texts for match in mention.finditer(text))
    return sum(not _ADDS_OR_ASKS.match(use) for use in uses) == (2 if constant else 0)  # both sides of its declaration


def _call_around(text: bytes, at: int) -> bytes:
    """The name before the bracket that is open here."""
    depth = 0
    for found in reversed(list(_BRACKET.finditer(text, max(0, at - _LONGEST_CALL), at))):
        depth += 1 if found[1] is None else -1
        if depth < 0:
            return found[1]
    return b""


def may_be_held(controller: Controller, read: Event) -> bool:
    """Whether the project can hold up a parent's deletion, by a finalizer or by a webhook that lists the dependents.

    How a finalizer waits is too varied to tell, so it is enough that its controller can know of the dependents.
    """
    type_of, ownership = controller.binder.values.type_of, controller.binder.ownership
    parent = type_of(read.object) if read.object else None
    if controller.binder.values.python or not (ownership.own and parent and parent.package):
        return False
    parent = parent._replace(name=parent.name.removesuffix("List")) if read.kind == Kind.LIST else parent
    own = type_of(ownership.own)
    dependent = own.name if own else ""
    written = (write.object for write in controller.events(Kind.ANY_WRITE) if write.object)
    is_linked = (read.detail and ownership.names_own(read.detail)) or any(
        same_type(type_of(one), parent) for one in written
    )
    project = _project(controller.program)
    try:
        holders = project.holders(parent)
        if any(is_linked or _may_know_of(holder, dependent) for holder in holders) or project.is_held_by_others(parent):
            return True
    except OutOfSteps:
        return True  # that root gets its own warning
    return project.vets_deletion(parent.name, f"{dependent}List")


def _may_know_of(holder: Controller, kind: str) -> bool:
    """Whether a controller names a kind, or on deletion looks for objects that may be of it or may wait for it."""
    obstacles = holder.obstacles
    if kind in _ANY_KIND or holder.root.framework is not Framework.CONTROLLER_RUNTIME:
        return True  # what it lists from its informers does not show
    if not obstacles.requests(Kind.FINALIZER_REMOVE):
        return True
    for look in (step.event for step in obstacles.requests(Kind.LIST | Kind.READ) if step.event):
        of = holder.binder.values.type_of(look.object) if look.object else None
        is_unrelated = look.kind == Kind.READ or (of and BUILT_IN.match(of.package))
        if not look.external and (holder.kind_of(look) == UNKNOWN_KIND or not is_unrelated):
            return True
    home = holder.binder.program.files.read(holder.root.function.source.path)
    return kind.encode() in home or any(kind.lower() in frame.function.text.lower() for frame in holder.frames)


class FinalizerUsers:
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
        paths = (path for path in self.paths_with(b"ValidateDelete") if listed.encode() in read(path))
        return any(
            takes_kind.search(function.text)
            for path in paths
            for function in self.symbols.functions_mentioning(path, _VETS)
        )

    def _paths_with(self, text: bytes) -> list[str]:
        files, suffix = self.program.files, ".py" if self.symbols.language == "python" else ".go"
        return [path for path in files.paths if path.endswith(suffix) and text in files.read(path)]

    def _passing(self, name: str, verbs: bytes) -> list[Function]:
        """The functions that give this name to a call with one of these verbs."""
        word = name.encode()
        call = re.compile(rb"(?i:%s)\w*\(.*\b%s\b" % (verbs, re.escape(word)))
        paths = (path for path in self.paths_with(b"inalizer") if word in self.program.files.read(path))
        return [function for path in paths for function in self.symbols.functions_mentioning(path, call)]

    def _kinds_released_by(self, function: Function) -> list[Type | None]:
        other = Controller(self.program, Root(function, Framework.NONE), strict=False)
        return [
            other.binder.values.type_of(removal.object)
            for removal in other.events(Kind.FINALIZER_REMOVE)
            if removal.object
        ]

    def _roots_for(self, kind: str) -> list[Root]:
        """The roots that may reconcile this kind, going by what their file registers, its name and theirs."""
        files = self.program.files
        registers = re.compile(rb"For\s*\(\s*&[\w\s.]*\b%s\s*\{" % re.escape(kind.encode()))
        paths = [path for path in self.paths_with(b"Reconcile") if kind.encode() in files.read(path)]
        return [
            root
            for root in framework_roots(self.symbols, files, paths)
            if registers.search(files.read(root.function.source.path))
            or basename(root.function.source.path) == f"{kind.lower()}_controller.go"
            or (root.function.receiver and root.function.receiver.name.lower().startswith(kind.lower()))
        ]

    def _holders(self, kind: Type) -> list[Controller]:
        """The controllers of this kind that work with finalizers."""
        roots = (root for root in self._roots_for(kind.name) if self.imports(root.function, kind.package))
        controllers = (Controller(self.program, root, strict=False) for root in roots)
        return [controller for controller in controllers if controller.events(Kind.FINALIZER)]

    def _is_held_by_others(self, kind: Type) -> bool:
        """Whether code that its own controllers do not run puts a finalizer on this kind."""
        own = {frame.function for holder in self.holders(kind) for frame in holder.frames}
        others = (function for function in self._adders(kind) if function not in own)
        return kind.name not in _ANY_KIND and any(self._puts_finalizer(function, kind) for function in others)

    def _adders(self, kind: Type) -> Iterator[Function]:
        """The functions that may add a finalizer, in files that name the kind or an interface of its package."""
        package, read = kind.package.partition("@")[0], self.program.files.read
        home = (path for path in self.paths_with(b"interface") if f"/{package}".endswith(f"/{dirname(path)}"))
        names = {kind.name.encode(), *(name for path in home for name in _INTERFACE.findall(read(path)))}
        for path in self.paths_with(b"Finalizer"):
            if any(name in read(path) for name in names) and package in self.symbols.imports(path):
                yield from self.symbols.functions_mentioning(path, _ADDS)

    def _puts_finalizer(self, function: Function, kind: Type) -> bool:
        if _is_made_with_finalizer(function, kind):
            return True
        return any(same_type(of, kind) or self._stands_for(of, kind, function) for of in self.kinds_held_by(function))

    def _kinds_held_by(self, function: Function) -> list[Type]:
        other = Controller(self.program, Root(function, Framework.NONE), strict=False)
        changes = (change for change in other.events(Kind.FINALIZER) if change.kind != Kind.FINALIZER_REMOVE)
        return [of for change in changes if change.object and (of := other.binder.values.type_of(owner(change.object)))]

    def _stands_for(self, held: Type, kind: Type, function: Function) -> bool:
        """Whether it is an interface of the project that the kind implements, going by the methods that are called."""
        called = set(_METHOD.findall(function.text))
        methods = (name for name in called if isinstance(self.symbols.member(held, name), Signature))
        return any(
            same_type(method.receiver, kind) for name in methods for method in self.symbols.implementations(held, name)
        )


def _is_made_with_finalizer(function: Function, kind: Type) -> bool:
    """`Kind{ObjectMeta: ObjectMeta{Finalizers: ...}}`"""
    metadata = r"\s*ObjectMeta\s*:[\w\s.]*\{(?:[^{}]|\{[^{}]*\})*?\bFinalizers\s*:"
    return bool(re.search(rf"\b{re.escape(kind.name)}\s*\{{{metadata}", function.text))


def _project(program: Program) -> FinalizerUsers:
    if program.finalizer_users is None:
        program.finalizer_users = FinalizerUsers(program)
    return program.finalizer_users
