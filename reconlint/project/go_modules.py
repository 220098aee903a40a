"""Maps folders to Go packages, and import paths to those packages."""

from __future__ import annotations

import os
import posixpath
import re
from collections import Counter
from functools import cached_property

from reconlint.languages.go.imports import quoted_paths
from reconlint.languages.go.lexical import decode
from reconlint.project.files import Files
from reconlint.project.production import module_path

# Their paths end like folders that projects often have: errors, pkg/client, util/retry.
_LIBRARIES = re.compile(
    r"(?:k8s\.io/(?:api|apimachinery|client-go|utils)|sigs\.k8s\.io/controller-runtime|github\.com/pkg|golang\.org/x"
    r"|archive|compress|container|crypto|database|encoding|go|hash|html|io|log|math|net|os|path|runtime|sync|text)/"
)


class Modules:
    """A package is named by its import path.

    Where two folders have the same one, the deeper gets `path@folder`. A folder that no go.mod covers takes
    the path by which it seems to be imported, or else `./folder`.
    """

    def __init__(self, files: Files) -> None:
        self._files = files
        self._module_paths: dict[str, str] = {}
        self._folders: dict[str, list[str]] = {}
        for path in files.paths:
            folder, _, name = path.rpartition("/")
            if name.endswith(".go"):
                self._folders.setdefault(folder, []).append(path)
            elif name == "go.mod" and (module := module_path(files.read(path))):
                self._module_paths[folder] = module
        self.paths: dict[str, list[str]] = {}  # the files of each package
        self._packages: dict[str, str] = {}  # by folder
        self._folders_by_import: dict[str, list[str]] = {}
        for folder in sorted(self._folders, key=lambda folder: (folder.count("/") + bool(folder), folder)):
            imported = self._import_path(folder)
            namesakes = self._folders_by_import.setdefault(imported, [])
            package = f"{imported}@{folder}" if namesakes else imported
            namesakes.append(folder)
            self._packages[folder] = package
            self.paths[package] = self._folders[folder]

    def package_of(self, path: str) -> str:
        folder = path.rpartition("/")[0]
        return self._packages.get(folder) or self._import_path(folder)

    def resolve(self, imported: str, importer: str) -> str:
        folders = self._folders_by_import.get(imported)
        if folders is None:
            return imported
        if len(folders) == 1:
            return self._packages[folders[0]]
        return self._packages[max(folders, key=lambda folder: len(posixpath.commonpath([folder, importer])))]

    def group_of(self, package: str) -> str:
        """Modules that no chain of imports links cannot share values, so each lies in a group of its own."""
        return self._groups.get(self._module_of(package), "") if len(self._module_paths) > 1 else ""

    def imported_by(self, path: str) -> list[str]:
        """The project's packages that the file may import."""
        quoted = self._files.derived(quoted_paths, path)
        return [self.resolve(decode(imported), path) for imported in self._import_paths.intersection(quoted)]

    @cached_property
    def importers(self) -> dict[str, list[str]]:
        """The files that import each package of the project."""
        found: dict[str, list[str]] = {}
        for paths in self.paths.values():
            for path in paths:
                for package in self.imported_by(path):
                    found.setdefault(package, []).append(path)
        return found

    @cached_property
    def _import_paths(self) -> set[bytes]:
        return set(map(os.fsencode, self._folders_by_import))

    @cached_property
    def _groups(self) -> dict[str | None, str]:
        """By the folder of each go.mod."""
        members = {self._module_of(package): {self._module_of(package)} for package in self.paths}
        for package, paths in self.importers.items():
            linked = set(map(self._module_of, (package, *map(self.package_of, paths))))
            if len(linked) > 1:
                joined = set().union(*(members[module] for module in linked))
                members.update(dict.fromkeys(joined, joined))
        return {module: min(map(str, group)) for module, group in members.items()}

    def _module_of(self, package: str) -> str | None:
        paths = self.paths.get(package)
        return self._module_around(paths[0].rpartition("/")[0]) if paths else None

    def _module_around(self, folder: str) -> str | None:
        """The folder of the nearest go.mod."""
        while folder not in self._module_paths:
            if not folder:
                return None
            folder = folder.rpartition("/")[0]
        return folder

    def _import_path(self, folder: str) -> str:
        return self._declared_path(folder) or self._guessed_paths.get(folder) or f"./{folder}".rstrip("/")

    def _declared_path(self, folder: str) -> str:
        root = self._module_around(folder)
        if root is None:
            return ""
        return f"{self._module_paths[root]}/{folder[len(root) :].lstrip('/')}".rstrip("/")

    @cached_property
    def _guessed_paths(self) -> dict[str, str]:
        """Matches imports to the longest folder that they end in."""
        declared = {folder: self._declared_path(folder) for folder in self._folders}
        imports = {
            decode(imported)
            for paths in self._folders.values()
            for path in paths
            for imported in quoted_paths(self._files.read(path))
        }
        matches = []
        for imported in sorted(imports.difference(declared.values())):
            parts = imported.split("/")
            endings = ("/".join(parts[at:]) for at in range(1, len(parts)))
            folder = next((ending for ending in endings if declared.get(ending) == ""), "")
            if folder and not _LIBRARIES.match(imported):
                matches.append((imported[: -len(folder) - 1], folder))
        # The project's own prefix explains many folders; a library that happens to end alike explains few.
        votes = Counter(prefix for prefix, _ in matches)
        most = max(votes.values(), default=0)
        guessed: dict[str, str] = {}
        for prefix, folder in sorted(matches, key=lambda match: -votes[match[0]]):
            if votes[prefix] * 2 >= most:
                guessed.setdefault(folder, f"{prefix}/{folder}")
                if prefix in imports:
                    guessed.setdefault("", prefix)
        return guessed
