"""What the analysis may ask about a project's code in one language."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Protocol

from reconlint.ir.declarations import Class, Field, Foreign, Function, Signature
from reconlint.ir.expressions import Attr, Global, Type
from reconlint.ir.source import Problem, Source


class Symbols(Protocol):
    """Answers are lazy and cached, and never depend on what was asked before."""

    language: str

    def source(self, path: str) -> Source | None:
        """The parsed file; None if it cannot be read at all."""

    def functions(self, path: str) -> Sequence[Function]:
        """The file's functions and methods. In Python also its nested defs and its "<module>"."""

    def code(self, path: str) -> Sequence[Function]:
        """Its `functions`, and whatever else may hold a closure: in Go, the initializers of its variables."""

    def code_at(self, path: str, key: str) -> Sequence[Function]:
        """Of the file's `code`, the function with this key, or else what holds that function."""

    def functions_mentioning(self, path: str, pattern: re.Pattern[bytes]) -> Sequence[Function]:
        """Those of `functions` whose text matches, parsing no more than that takes."""

    def imports(self, path: str) -> Collection[str]:
        """The packages or modules that the file imports. This does not parse it."""

    def imported_files(self, path: str) -> Collection[str]:
        """The project's files behind its `imports`."""

    def needs(self, path: str) -> Collection[str]:
        """Files that, with all that they need in turn, settle what each name in this one means."""

    def homes(self, name: Global) -> Collection[str]:
        """The same for one name, whether or not it is declared."""

    def layout(self) -> object:
        """Data that changes whenever a package or module would get another name."""

    def declaring_files(self, name: Global) -> Collection[str]:
        """The project's files that declare the name, or hand it on as an alias or a re-export."""

    def lookup(self, name: Global) -> Function | Class | Field | Global | Attr:
        """Follows aliases and re-exports. A name from outside the project comes back as a Global.

        A dotted name that runs through a variable or class comes back as an Attr of that.
        """

    def declaration(self, of: Type) -> Class | Type:
        """Follows aliases and re-exports. A type from outside the project comes back as a Type."""

    def member(self, of: Type, name: str) -> Function | Field | Signature | Foreign | None:
        """A method or field, also a promoted or inherited one."""

    def implementations(self, of: Type | None, name: str) -> Sequence[Function]:
        """The method `name` of each project type that implements or extends `of`; of every type if `of` is None.

        Test doubles are not among them.
        """

    def writers(self, of: Type, field: str) -> Sequence[Function]:
        """Functions that may set this field, in a literal or by assignment: constructors, mostly."""

    def users(self, function: Function) -> Sequence[Function]:
        """Named functions that may call or mention `function`, going by its name and by imports."""

    def reaching(self, paths: Collection[str]) -> Collection[str]:
        """These files, and every file with a function from which calls can lead to what they declare."""

    def problems(self) -> Sequence[Problem]:
        """What could not be analysed, among the files and functions that have been asked for."""
