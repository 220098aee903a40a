"""What code that a controller does not run does for it: removing its finalizer, or keeping its parent alive.

These look beyond the controller, so ask them last, on the way to a finding.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from posixpath import dirname

from reconlint.analysis.binding.binder import OutOfSteps
from reconlint.analysis.controller import Controller
from reconlint.analysis.frames import Event, Frame
from reconlint.analysis.program import Program
from reconlint.analysis.queries.questions import emptiness
from reconlint.analysis.queries.release import Release
from reconlint.analysis.roots import Framework, Root, framework_roots
from reconlint.analysis.scenario import DELETING
from reconlint.analysis.values import Value, same_type, status_owner
from reconlint.ir.declarations import Function
from reconlint.ir.events import Kind
from reconlint.ir.expressions import Type
from reconlint.ir.instructions import Branch

_VETS = re.compile(rb"\)\s*ValidateDelete\b")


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
        for function in project.removers(name.name)
        if function not in own and (dirname(function.source.path) in homes or project.imports(function, name.package))
        for removed_from in project.kinds_released_by(function)
    )


def is_kept_for(controller: Controller, parent: Type, dependents: Collection[str], fields: Collection[str]) -> bool:
    """Whether the parent's finalizer, or a webhook, holds up its deletion.

    It may wait while objects of these kinds are left, or until they have changed these fields of its status.
    """
    project = _project(controller.binder.program)
    lists = {f"{it}List" for it in dependents}
    return project.vets_deletion(parent.name, lists) or not project.awaited_by(parent).isdisjoint(
        [*lists, *dependents, *fields]
    )


class _Project:
    """Each search is made once for all controllers."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.symbols = program.symbols
        self.paths_with = cache(self._paths_with)
        self.removers = cache(self._removers)
        self.kinds_released_by = cache(self._kinds_released_by)
        self.awaited_by = cache(self._awaited_by)
        self.roots_for = cache(self._roots_for)

    def imports(self, function: Function, package: str) -> bool:
        return package.partition("@")[0] in self.symbols.imports(function.source.path)

    def vets_deletion(self, kind: str, lists: set[str]) -> bool:
        """Whether the kind has a deletion webhook, in a file that uses one of these lists."""
        read, takes_kind = self.program.files.read, re.compile(rf"[.*]\s*{re.escape(kind)}\b")
        paths = (it for it in self.paths_with(b"ValidateDelete") if any(name.encode() in read(it) for name in lists))
        return any(
            takes_kind.search(it.text) for path in paths for it in self.symbols.functions_mentioning(path, _VETS)
        )

    def _paths_with(self, text: bytes) -> list[str]:
        files, suffix = self.program.files, ".py" if self.symbols.language == "python" else ".go"
        return [it for it in files.paths if it.endswith(suffix) and text in files.read(it)]

    def _removers(self, name: str) -> list[Function]:
        word = name.encode()
        removes = re.compile(rb"(?i:remove|delete|filter|without)\w*\(.*\b%s\b" % re.escape(word))
        paths = (it for it in self.paths_with(b"inalizer") if word in self.program.files.read(it))
        return [function for path in paths for function in self.symbols.functions_mentioning(path, removes)]

    def _kinds_released_by(self, function: Function) -> list[Type | None]:
        other = Controller(self.program, Root(function, Framework.NONE), strict=False)
        return [other.values.type_of(it.object) for it in other.events(Kind.FINALIZER_REMOVE) if it.object]

    def _roots_for(self, kind: str) -> list[Root]:
        """The roots that may reconcile this kind, going by what their file registers and what they are called."""
        files = self.program.files
        registers = re.compile(rb"For\s*\(\s*&[\w\s.]*\b%s\s*\{" % re.escape(kind.encode()))
        paths = [it for it in self.paths_with(b"Reconcile") if kind.encode() in files.read(it)]
        return [
            root
            for root in framework_roots(self.symbols, files, paths)
            if registers.search(files.read(root.function.source.path))
            or (root.function.receiver and root.function.receiver.name.lower().startswith(kind.lower()))
        ]

    def _awaited_by(self, kind: Type) -> set[str]:
        """The types and status fields that the kind's own controller consults before it lets its finalizer go."""
        found: set[str] = set()
        for root in self.roots_for(kind.name):
            if self.imports(root.function, kind.package):
                try:
                    found.update(_awaited(Controller(self.program, root, strict=False), kind))
                except OutOfSteps:
                    continue  # that root gets its own warning
        return found


@lru_cache(maxsize=1)
def _project(program: Program) -> _Project:
    return _Project(program)


def _awaited(controller: Controller, kind: Type) -> Iterator[str]:
    type_of, own = controller.values.type_of, controller.binder.ownership.own
    if not (own and same_type(type_of(own), kind) and controller.frame.holds & Kind.FINALIZER):
        return
    release = Release(controller)
    if not release:
        return
    for read in controller.events(Kind.READ | Kind.LIST, DELETING):
        of = type_of(read.object) if read.object else None
        is_for_deletion = read.kind == Kind.LIST or release.is_deletion_only(read.site)
        if of and is_for_deletion and release.comes_after(read.site) and not _only_deletes(controller, read, of):
            yield of.name
    for frame in (*release.ways, *release.deletion_frames()):
        for asked in _questions(controller, frame, 0):
            if controller.is_own(status_owner(asked)):
                yield asked.field


def _questions(controller: Controller, frame: Frame, start: int) -> Iterator[Value]:
    """What the function tests for being empty, from this instruction on."""
    for at in range(start, len(frame.code)):
        if type(frame.code[at]) is Branch and (
            asked := emptiness(controller.values, controller.binder.calls.site(frame, at))
        ):
            yield asked.subject.main


def _only_deletes(controller: Controller, read: Event, of: Type) -> bool:
    """Whether the function deletes what it reads, and never asks whether any is left."""
    frame, type_of = read.site.frame, controller.values.type_of
    deleted = (it.object for site in frame.active for it in site.events if it.kind == Kind.DELETE and it.object)
    if not any(it.root is read.object or f"{getattr(type_of(it), 'name', '')}List" == of.name for it in deleted):
        return False
    asked = _questions(controller, frame, read.site.index)
    reports_progress = any(it.type and it.type.name == "bool" for it in frame.function.results)
    return not reports_progress and not any(it.root is read.object for it in asked)
