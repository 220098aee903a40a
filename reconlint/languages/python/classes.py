"""Classes, and the variables of classes and modules."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import libcst as cst

from reconlint.ir.declarations import Class, Field
from reconlint.ir.expressions import Attr, Global, Type
from reconlint.languages.python.annotations import annotated
from reconlint.languages.python.functions import Definition, PythonFunction
from reconlint.languages.python.scopes import Meaning, Scope, resolve, split
from reconlint.languages.python.syntax import dotted, targets

if TYPE_CHECKING:
    from reconlint.languages.python.module import Module

_PROTOCOLS = (Global("typing", "Protocol"), Global("typing_extensions", "Protocol"))


class Variable:
    """A name that is assigned in a module or in a class body."""

    def __init__(self, module: Module, name: str, scope: Scope) -> None:
        self._module = module
        self._name = name
        self._scope = scope
        self.annotation: cst.Annotation | None = None
        self.values: list[tuple[cst.BaseExpression | None, Scope]] = []  # None where no expression spells it out

    @cached_property
    def field(self) -> Field:
        # The tree as a whole lowers to an unknown value, and has a position.
        unwritten = self._module.source.tree
        initializers = tuple(
            PythonFunction(self._module, node or unwritten, self._name, scope) for node, scope in self.values
        )
        return Field(annotated(self.annotation, self._scope), initializers)

    @property
    def alias(self) -> Global | None:
        """The other name, if that is all that it is ever given."""
        if len(self.values) == 1 and (parts := dotted(self.values[0][0])):
            other = resolve(self.values[0][1], parts)
            if isinstance(other, Global) and parts[0] not in ("None", "True", "False"):
                return other
        return None

    @property
    def as_type(self) -> Type | None:
        """What it stands for in an annotation."""
        node, scope = self.values[0] if len(self.values) == 1 else (None, self._scope)
        if isinstance(node, cst.Call) and dotted(node.func)[-1:] == ["TypeVar"]:
            node = next((arg.value for arg in node.args if dotted(arg.keyword) == ["bound"]), None)
        return annotated(node, scope)

    @property
    def is_class_variable(self) -> bool:
        node = self.annotation.annotation if self.annotation else None
        return dotted(node.value if isinstance(node, cst.Subscript) else node)[-1:] == ["ClassVar"]


class Attribute(NamedTuple):
    """What the methods of one class assign to `self.name`."""

    type: Type | None
    writers: tuple[Definition, ...]


class PythonClass:
    def __init__(self, module: Module, node: cst.ClassDef, dotted_name: str, around: Scope) -> None:
        self._node = node
        self._around = around
        self.module = module
        self.name = split(dotted_name)
        self.type = Type(self.name.package, self.name.name)
        self.members: dict[str, Definition | Variable | PythonClass] = {}
        self.methods: list[Definition] = []  # also those that a later one hides, such as a property's setter

    def scope(self, name: str) -> Meaning:
        """The scope of the class body. `name = name` reads the outer one."""
        member = self.members.get(name)
        if not member or (
            isinstance(member, Variable) and any(dotted(node)[:1] == [name] for node, _ in member.values)
        ):
            return self._around(name)
        return Attr(self.name, name)

    @cached_property
    def declaration(self) -> Class:
        # A base that a factory makes, such as kr8s's `new_class(...)`, goes by the factory's name.
        named = (arg.value.func if isinstance(arg.value, cst.Call) else arg.value for arg in self._node.bases)
        bases = tuple(annotated(base, self._around) or Type("", "?") for base in named)
        form = "interface" if any(base[:2] in _PROTOCOLS for base in bases) else "struct"
        fields = tuple(
            name
            for name, member in self.members.items()
            if isinstance(member, Variable) and member.annotation and not member.is_class_variable
        )
        comment = "\n".join(line.comment.value for line in self._node.leading_lines if line.comment)
        return Class(self.type, form, bases, fields, comment)

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        found: dict[str, Attribute] = {}
        for method in self.methods:
            if method.static or not method.params:
                continue
            for statement in method.statements:
                for target, value in targets(statement):
                    parts = dotted(target)
                    if len(parts) == 2 and parts[0] == method.params[0].name:
                        known, writers = found.get(parts[1], (None, ()))
                        if type(statement) is cst.AnnAssign:
                            known = annotated(statement.annotation, method.scope, self.type) or known
                        writers = writers if method in writers else (*writers, method)
                        found[parts[1]] = Attribute(known or _parameter_type(method, value), writers)
        return found


def _parameter_type(method: Definition, value: cst.BaseExpression | None) -> Type | None:
    if isinstance(value, cst.BooleanOperation) and isinstance(value.operator, cst.Or):
        value = value.left
    return next((param.type for param in method.params if dotted(value) == [param.name]), None)
