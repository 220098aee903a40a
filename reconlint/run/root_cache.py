"""Keeps each root's result, with the inputs that it came from.

The roots of one folder share a Program, and so its memos, and so their inputs. No engine memo spans two folders.
"""

from __future__ import annotations

import posixpath
from collections.abc import Callable
from functools import cache
from typing import Final, NamedTuple

from reconlint.analysis.roots import Root
from reconlint.ir.expressions import Global
from reconlint.project.files import Files
from reconlint.project.symbols import Symbols
from reconlint.run.cache import Cache, digest
from reconlint.run.inputs import Inputs, Question, ask_again, root_files, root_key
from reconlint.run.records import FolderVersion, RootResult, met_internal_error

MAX_VERSIONS: Final = 3  # of one folder: the two sides of --since, and one more


class Folder(NamedTuple):
    inputs: Inputs
    results: dict[str, RootResult]


def folder_of(root: Root) -> str:
    return posixpath.dirname(root.function.source.path)


def _is_worth_keeping(result: RootResult) -> bool:
    return not met_internal_error(filter(None, [result.lifecycle]), (problem.cause for problem in result.problems))


class RootCache:
    def __init__(self, store: Cache | None, options: str, files: Files, new_symbols: Callable[[], Symbols]) -> None:
        """`options` is all else that the results depend on."""
        self.changed: dict[str, Folder] = {}
        self._store = store
        self._options = options
        self._files = files
        self._symbols = new_symbols()  # its own, or a search that is only repeated could add a `not-analysed`
        self._folders: dict[str, Folder] = {}
        self._other_versions: dict[str, list[FolderVersion]] = {}
        self._needs = cache(self._symbols.needs)
        self._file_digest = cache(lambda path: digest(path, files.digest(path), sorted(self._needs(path))))
        self._layout = cache(lambda: digest(self._symbols.layout()))

    def get(self, root: Root) -> RootResult | None:
        return self.folder(folder_of(root)).results.get(root_key(root))

    def put(self, root: Root, result: RootResult) -> None:
        folder = self.changed[folder_of(root)] = self.folder(folder_of(root))
        folder.inputs.code.update(root_files(root))
        folder.results[root_key(root)] = result

    def merge(self, name: str, more: Folder) -> None:
        folder = self.changed[name] = self.folder(name)
        folder.inputs.add(more.inputs)
        folder.results.update(more.results)

    def folder(self, name: str) -> Folder:
        if name not in self._folders:
            self._folders[name] = Folder(Inputs(set(), set(), set(), {}), {})
            versions = self._other_versions[name] = (self._store and self._store.get(self._key(name))) or []
            for version in versions:
                inputs = Inputs(set(version.read), set(version.code), set(version.names), version.searches)
                if self._digest(inputs) == version.digest and self._finds_the_same(version.searches):
                    self._folders[name] = Folder(inputs, version.results)
                    versions.remove(version)
                    break
        return self._folders[name]

    def save(self) -> None:
        for name, (inputs, results) in self.changed.items():
            if self._store and all(map(_is_worth_keeping, results.values())):
                read, code, names = frozenset(inputs.read), frozenset(inputs.code), frozenset(inputs.names)
                newest = FolderVersion(self._digest(inputs), read, code, names, inputs.searches, results)
                self._store.put(self._key(name), [newest, *self._other_versions[name]][:MAX_VERSIONS])

    def _key(self, name: str) -> str:
        return digest("roots", str(self._files.root), self._symbols.language, self._options, name)

    def _digest(self, inputs: Inputs) -> str:
        homes = sorted((name, sorted(self._symbols.homes(Global(*name)))) for name in inputs.names)
        needed = inputs.code.union(path for _, paths in homes for path in paths)
        pending = list(needed)
        for path in pending:
            if not needed.issuperset(self._needs(path)):
                pending += set(self._needs(path)) - needed
                needed.update(self._needs(path))
        code = "".join(map(self._file_digest, sorted(needed)))
        return digest(self._layout(), homes, code, list(map(self._files.digest, sorted(inputs.read))))

    def _finds_the_same(self, searches: dict[Question, list[str]]) -> bool:
        try:
            answers = (ask_again(question, self._files, self._symbols) for question in searches)
            is_same = all(new == old for new, old in zip(answers, searches.values(), strict=True))
        except Exception:  # the root meets it again, and reports it
            return False
        return is_same and not self._symbols.problems()
