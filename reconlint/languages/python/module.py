"""What one file declares."""

from __future__ import annotations

import builtins
from functools import partial
from typing import Any, Protocol, TypeAlias

import libcst as cst

from reconlint.ir.expressions import UNKNOWN, Global, Var
from reconlint.languages.python.classes import PythonClass, Variable
from reconlint.languages.python.functions import Definition, PythonFunction, TopLevel
from reconlint.languages.python.scopes import Meaning, Scope
from reconlint.languages.python.source import PythonSource
from reconlint.languages.python.syntax import dotted, statements, targets

Binding: TypeAlias = Definition | PythonClass | Variable | str  # a string is the dotted name that was imported


class Importer(Protocol):
    """Resolves one file's imports to dotted names."""

    def module(self, written: str, member: str = "") -> str:
        """`from written import member`, or the module itself. A relative name starts with its dots."""

    def top(self, written: str) -> str:
        """The package that `import a.b.c` binds to `a`."""

    def exports(self, module: str, name: str) -> bool | None:
        """Whether `from module import *` binds the name; None for a library."""


class Module:
    def __init__(self, name: str, source: PythonSource, importer: Importer) -> None:
        self.name = name
        self.source = source
        self.has_walrus = ":=" in source.text
        self.statements = statements(source.tree)
        self.bindings: dict[str, Binding] = {}
        self.stars: list[str] = []
        self.classes: dict[str, PythonClass] = {}  # by dotted name within the module, also those inside functions
        self.definitions: dict[cst.FunctionDef, Definition] = {}
        self.top_level = TopLevel(self, source.tree, "<module>", self.scope)
        self._importer = importer
        self._meanings: dict[str, Meaning] = {}
        self._declare_top_level()
        self.functions: list[PythonFunction] = [*self.definitions.values(), self.top_level] if self.statements else []

    def scope(self, name: str) -> Meaning:
        if name not in self._meanings:
            self._meanings[name] = self._meaning(name)
        return self._meanings[name]

    def imported(self, node: cst.Import | cst.ImportFrom) -> dict[str, Meaning]:
        """The names that an import statement binds."""
        if isinstance(node.names, cst.ImportStar):
            return {}
        bound: dict[str, Meaning] = {}
        for alias in node.names:
            parts = dotted(alias.name)
            name = dotted(alias.asname.name)[0] if alias.asname else parts[0]
            if isinstance(node, cst.ImportFrom):
                bound[name] = self._importer.module(_origin(node), parts[0])
            else:
                bound[name] = (self._importer.module if alias.asname else self._importer.top)(".".join(parts))
        return bound

    def _meaning(self, name: str) -> Meaning:
        binding = self.bindings.get(name)
        if isinstance(binding, str):
            return binding
        if binding:
            return Global(self.name, name) if isinstance(binding, Variable) else f"{self.name}.{name}"
        offers = [(star, self._importer.exports(star, name)) for star in reversed(self.stars)]
        for star, offered in offers:
            if offered:
                return f"{star}.{name}"
        libraries = [star for star, offered in offers if offered is None]
        return f"{libraries[0]}.{name}" if len(libraries) == 1 and not hasattr(builtins, name) else name

    def _declare_top_level(self) -> None:
        # What `except ImportError` defines stands in for the real thing.
        fallbacks = {
            inner for node in self.statements if type(node) is cst.ExceptHandler for inner in statements(node.body)
        }
        for node in self.statements:
            bound: dict[str, Any] = {}
            if type(node) is cst.ImportFrom and isinstance(node.names, cst.ImportStar):
                self.stars.append(self._importer.module(_origin(node)))
            elif type(node) in (cst.Import, cst.ImportFrom):
                bound = self.imported(node)
            elif type(node) is cst.FunctionDef:
                bound = {node.name.value: self._function(node, "", None)}
            elif type(node) is cst.ClassDef:
                bound = {node.name.value: self._class(node, "", None)}
            else:
                self._variables(node, self.bindings, self.scope, self.scope)
            for name, binding in bound.items():
                if node not in fallbacks or name not in self.bindings:
                    self.bindings[name] = binding
        for function in self.definitions.values():
            self._declare_globals(function)

    def _declare_globals(self, function: Definition) -> None:
        """Counts what a function assigns after `global` among the values of those variables."""
        names = {item.name.value for node in function.statements if type(node) is cst.Global for item in node.names}
        for node in function.statements if names else ():
            if type(node) in (cst.Import, cst.ImportFrom):
                for name, origin in self.imported(node).items():
                    if name in names and isinstance(origin, str):
                        self.bindings[name] = origin
            else:
                self._variables(node, self.bindings, self.scope, partial(_without_locals, function), names)

    def _variables(
        self, node: Any, into: dict[str, Any], types: Scope, values: Scope, only: set[str] | None = None
    ) -> None:
        for target, value in targets(node) if type(node) is not cst.Del else ():
            if type(target) is not cst.Name or (only and target.value not in only):
                continue
            variable = into.setdefault(target.value, Variable(self, target.value, types))
            if isinstance(variable, Variable):
                if type(node) is cst.AnnAssign:
                    variable.annotation = node.annotation
                if value or type(node) is not cst.AnnAssign:
                    variable.values.append((value, values))

    def _function(self, node: cst.FunctionDef, prefix: str, outer: Definition | None) -> Definition:
        function = Definition(self, node, node.name.value, outer.scope if outer else self.scope, outer)
        function.statements = statements(node.body)
        self.definitions[node] = function
        if outer:
            outer.nested.append(function)
        prefix = f"{prefix}{function.name}."
        classes = function.classes = {}
        for inner in function.statements:
            if type(inner) is cst.FunctionDef:
                self._function(inner, prefix, function)
            elif type(inner) is cst.ClassDef:
                self._class(inner, prefix, function)
                classes[inner.name.value] = f"{self.name}.{prefix}{inner.name.value}"
        return function

    def _class(self, node: cst.ClassDef, prefix: str, outer: Definition | None) -> PythonClass:
        name = prefix + node.name.value
        around = outer.scope if outer else self.scope
        declared = self.classes[name] = PythonClass(self, node, f"{self.name}.{name}", around)
        for inner in statements(node.body):
            if type(inner) is cst.FunctionDef:
                method = self._function(inner, f"{name}.", outer)
                decorators = {part for line in inner.decorators for part in dotted(line.decorator)[-1:]}
                method.owner, method.receiver, method.static = declared, declared.type, "staticmethod" in decorators
                declared.methods.append(method)
                if not decorators & {"setter", "deleter"}:
                    declared.members[method.name] = method
            elif type(inner) is cst.ClassDef:
                declared.members[inner.name.value] = self._class(inner, f"{name}.", outer)
            else:
                self._variables(inner, declared.members, around, declared.scope)
        return declared


def _origin(node: cst.ImportFrom) -> str:
    return "." * len(node.relative) + ".".join(dotted(node.module))


def _without_locals(function: Definition, name: str) -> Meaning:
    meaning = function.scope(name)
    return UNKNOWN if isinstance(meaning, Var) else meaning
