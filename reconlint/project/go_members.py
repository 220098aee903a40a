"""Fields and methods of Go types, and which types implement an interface."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import chain

from reconlint.ir.declarations import Field, Foreign, Function, Signature
from reconlint.ir.expressions import Type
from reconlint.languages.go.lexical import WORD, decode, is_exported
from reconlint.languages.go.outline import receiver_type
from reconlint.project.doubles import Doubles
from reconlint.project.go_index import GoIndex

Member = Function | Field | Signature | Foreign | None

_CONTEXT = Type("context", "Context")
_METHOD = re.compile(rb"func\s*+\(((?:[^()/]++|/\*.*?\*/)*+)\)\s*+(" + WORD + rb")\s*+[(\[]")


class Members:
    def __init__(self, index: GoIndex) -> None:
        self._index = index
        self.doubles = Doubles(index.files, self.member)
        self._own_member = cache(lambda package, type_name, name: self._search([Type(package, type_name)], name))
        self._implementations = cache(self._find_implementations)
        self._declarers = cache(self._find_declarers)

    def member(self, of: Type, name: str) -> Member:
        if of.package in self._index.modules.paths:
            return self._own_member(of.package, of.name, name)
        if (of.package, of.name) == ("", "interface") and of.args:
            return self._search(list(of.args), name)  # a constraint that embeds several interfaces
        return Foreign((of,))

    def _search(self, types: list[Type], name: str) -> Member:
        """Breadth first, since the shallowest embedded member wins."""
        index = self._index
        foreign: list[Type] = []
        queue = [(of, True) for of in types]
        seen = set(queue)
        for of, has_methods in queue:
            if has_methods and (method := index.find(of.package, name, of.name)):
                return index.function(method)
            found = index.named(of)
            if isinstance(found, Type):
                if found.package or found.name == "error":
                    foreign.append(found)
                continue
            if has_methods and (method := index.find(found.type.package, name, found.type.name)):
                return index.function(method)
            if name in found.members:
                return found.members[name]
            # `type A B` has the fields of B, but not the methods declared on B.
            bases = [(base, found.form != "other") for base in found.bases]
            queue += [base for base in bases if base not in seen]
            seen.update(bases)
        return Foreign(tuple(dict.fromkeys(foreign))) if foreign else None

    def implementations(self, of: Type | None, name: str) -> list[Function]:
        return self._implementations(of and Type(of.package, of.name), name)

    def _find_implementations(self, of: Type | None, name: str) -> list[Function]:
        types = self._implementers(of, name) if of else chain(*self._declarers(name).values())
        methods = [self.member(implementer, name) for implementer in types]
        found = dict.fromkeys(method for method in methods if isinstance(method, Function))
        return self.doubles.real_methods(found, self._index.path_of(of) if of else "")

    def _implementers(self, interface: Type, name: str) -> Iterator[Type]:
        required = self._required(interface)
        if not required:
            return
        group = self._index.modules.group_of(interface.package)
        declarers = self._declarers(name).get(group, [])
        complete = [declarer for declarer in declarers if self._satisfies(declarer, required, name)]
        # Look-alikes differ in their other methods' types, which are worth reading only if there is a choice.
        yield from [of for of in complete if len(complete) == 1 or self._matches_all(of, required)]
        if len(complete) < len(declarers):
            # The others may be embedded in types that supply the rest.
            outer = dict.fromkeys(of for other in required for of in self._declarers(other).get(group, []))
            yield from [of for of in outer if of not in declarers and self._satisfies(of, required, name)]

    def _required(self, interface: Type) -> dict[str, Signature]:
        """The methods of an interface, as far as the project shows them."""
        required: dict[str, Signature] = {}
        queue = [interface]
        for of in queue:
            found = self._index.named(of)
            if not isinstance(found, Type) and found.form != "struct":
                required |= {name: member for name, member in found.members.items() if isinstance(member, Signature)}
                queue += [base for base in found.bases if base not in queue]
        return required

    def _satisfies(self, candidate: Type, required: dict[str, Signature], name: str) -> bool:
        method = self.member(candidate, name)
        if not isinstance(method, Function):
            return False
        assumed = 0
        for other, signature in required.items():
            found = self.member(candidate, other)
            if isinstance(found, Foreign) and is_exported(other):
                assumed += 1
            elif isinstance(found, Function):
                if not is_exported(other) and found.package != signature.owner.package:
                    return False
            elif not isinstance(found, Signature):
                return False
        if assumed and (method.receiver != candidate or assumed * 2 >= len(required)):
            return False
        wanted = required.get(name)
        return not wanted or self._may_match(method, wanted)

    def _matches_all(self, candidate: Type, required: dict[str, Signature]) -> bool:
        return all(
            self._may_match(method, wanted)
            for name, wanted in required.items()
            if isinstance(method := self.member(candidate, name), Function)
        )

    def _may_match(self, method: Function, wanted: Signature) -> bool:
        if (len(method.params) - 1, len(method.results)) != (len(wanted.params), len(wanted.results)):
            return False
        given = [var.type for var in (*method.params[1:], *method.results)]
        return not any(map(self._differ, given, wanted.params + wanted.results))

    def _differ(self, one: Type | None, other: Type | None) -> bool:
        """Other modules' aliases cannot be resolved, so only pointers and the project's own structs tell."""
        if not (one and other and one.package and other.package):
            return False
        if one[:2] == other[:2]:
            return any(map(self._differ, one.args, other.args))
        found = [self._index.named(one), self._index.named(other)]
        forms = {"" if isinstance(named, Type) else named.form for named in found}
        if found[0] == found[1] or "interface" in forms:  # a type parameter stands for its constraint
            return False
        are_pointers = all(of.pointer or of == _CONTEXT for of in (one, other))  # a context is no pointer's alias
        return forms == {"struct"} or (are_pointers and one.name != other.name)

    def _find_declarers(self, name: str) -> dict[str, list[Type]]:
        """The types, other than mocks, that seem to declare this method, by their group of modules."""
        modules = self._index.modules
        found = [
            Type(modules.package_of(path), receiver_type(receiver))
            for path, receiver in self._method_headers.get(name, ())
            if not self.doubles.is_mock_file(path)
        ]
        groups: dict[str, list[Type]] = {}
        for declarer in dict.fromkeys(found):
            groups.setdefault(modules.group_of(declarer.package), []).append(declarer)
        return groups

    @cached_property
    def _method_headers(self) -> dict[str, list[tuple[str, bytes]]]:
        """This only nominates: comments and strings can match too."""
        found: dict[bytes, list[tuple[str, bytes]]] = {}
        for paths in self._index.modules.paths.values():
            for path in paths:
                for receiver, name in _METHOD.findall(self._index.files.read(path)):
                    found.setdefault(name, []).append((path, receiver))
        return {decode(name): headers for name, headers in found.items()}
