"""Names a project's Python modules and resolves imports to them, without parsing."""

from __future__ import annotations

import posixpath
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property

from reconlint.languages.python.lexical import import_statements
from reconlint.project.files import Files

# Projects name their own files and folders after these, and still mean the library when they import them.
_CLIENTS = frozenset(
    {"kopf", "kubernetes", "kubernetes_asyncio", "kr8s", "pykube", "lightkube", "easykube", "openshift"}
)
_CLIENT_MODULES = frozenset({"client", "config", "dynamic", "watch", "stream", "on", "objects", "exceptions"})
_LIBRARIES = _CLIENTS | sys.stdlib_module_names
_ROOT = "__root__"


class ModuleIndex:
    """A module is named by its path from the root: `src/app/util.py` is `src.app.util`, however it is imported.

    A *place* is the path of a module without `.py`, or of a folder.
    """

    def __init__(self, files: Files) -> None:
        self._files = files
        self.paths = [path for path in files.paths if path.endswith(".py")]
        self._file_at: dict[str, str] = {}
        self._name_at = {"": _ROOT}
        self._place_of = {_ROOT: ""}
        self._parents: dict[str, list[str]] = {}  # the folders that hold something of each name
        self.imports = cache(lambda path: frozenset(self._imported(path)))
        self._locate = cache(self._find_place)
        self._places: dict[str, str] = {}
        for path in sorted(self.paths, key=lambda path: not _is_init(path)):
            place = posixpath.dirname(path) if _is_init(path) else path.removesuffix(".py")
            if place in self._file_at:  # a package hides the module of the same name
                place = path
            self._places[path] = place
            self._file_at[place] = path
            self._name(place)

    def name_of(self, path: str) -> str:
        return self._name_at[self._places[path]] if path in self._places else path

    def is_module(self, name: str) -> bool:
        return name in self._place_of

    def path_of(self, name: str) -> str | None:
        return self._file_at.get(self._place_of[name]) if name in self._place_of else None

    def paths_of(self, names: Iterable[str]) -> list[str]:
        """The files of those modules that are the project's."""
        return [path for name in names if (path := self.path_of(name))]

    def child(self, name: str, part: str) -> str | None:
        """The submodule of a project package."""
        return self._name_at.get(posixpath.join(self._place_of[name], part)) if name in self._place_of else None

    def resolve(self, path: str, written: str, member: str = "") -> str:
        """The dotted name for `from written import member` in the file `path`, or for the module alone."""
        place = self._locate(path, written, member)
        if place is None:
            # A relative import of a missing file must not pass for a library.
            name = f"{_ROOT}.{written.lstrip('.')}".rstrip(".") if written.startswith(".") else written
        else:
            name = self._name_at[place]
        return (self.child(name, member) or f"{name}.{member}") if member else name

    def top(self, path: str, written: str) -> str:
        """What `import a.b.c` binds to `a`."""
        place = self._locate(path, written, "")
        if place is None:
            return written.partition(".")[0]
        for _ in range(written.count(".")):
            place = posixpath.dirname(place)
        return self._name_at[place]

    def imported_names(self, path: str) -> Iterator[str]:
        """The dotted name of all that the file's imports bind."""
        for written, members in self._statements(path):
            yield from (self.resolve(path, written, member) for member in members or [""])
            if not members:
                yield self.top(path, written)

    def files_behind(self, name: str) -> list[str]:
        """Where a look-up of the dotted name, or of an attribute of it, can start."""
        parts = name.split(".")
        length = next((n for n in range(len(parts), 0, -1) if self.is_module(".".join(parts[:n]))), 0)
        if not length:
            return []
        module = ".".join(parts[:length])
        found = self.paths_of([module])
        if length == len(parts) or self.child(module, parts[length]):
            inside = posixpath.join(self._place_of[module], "")
            found += [path for path in self.paths if path.startswith(inside)]
        return found

    @cached_property
    def importers(self) -> dict[str, list[str]]:
        """For each file, the files that import it."""
        found: dict[str, list[str]] = {}
        for path in self.paths:
            for target in self.paths_of(self.imports(path)):
                found.setdefault(target, []).append(path)
        return found

    def _imported(self, path: str) -> Iterator[str]:
        for written, members in self._statements(path):
            if not members:
                yield self.resolve(path, written)
                if self.is_module(top := self.top(path, written)):
                    yield top
            for member in members:
                name = self.resolve(path, written, member)
                yield name.rpartition(".")[0] or _ROOT
                if self.is_module(name):
                    yield name

    def _statements(self, path: str) -> list[tuple[str, list[str]]]:
        return self._files.derived(import_statements, path)

    def _name(self, place: str) -> str:
        if place not in self._name_at:
            folder, part = posixpath.split(place)
            self._parents.setdefault(part, []).append(folder)
            name = part.replace(".", "_")
            if folder or part in _LIBRARIES:
                name = f"{self._name(folder)}.{name}"
            while name in self._place_of:
                name += "_"
            self._name_at[place] = name
            self._place_of[name] = place
        return self._name_at[place]

    def _find_place(self, path: str, written: str, member: str) -> str | None:
        relative = written.lstrip(".")
        if relative == written:
            return self._search(path, written.split("."), member)
        ups = [".."] * (len(written) - len(relative) - 1)
        place = posixpath.normpath(posixpath.join(posixpath.dirname(path), *ups, *relative.split(".")))
        place = "" if place == "." else place
        return place if place in self._name_at else None

    def _search(self, path: str, parts: Sequence[str], member: str) -> str | None:
        """The nearest place that an absolute import can mean."""
        top = parts[0]
        if top in _CLIENTS and [*parts, member][1] in _CLIENT_MODULES:
            return None
        own = path.split("/")[:-1]

        def distance(folder: str) -> tuple[bool, int, int, str]:
            steps = folder.split("/") if folder else []
            shared = len(posixpath.commonprefix([own, steps]))
            return steps[shared:] not in ([], ["src"]), -shared, len(steps), folder

        # The file's own folder is the nearest, and trying it first spares ranking a monorepo's many namesakes.
        beside = posixpath.join(*own, *parts)
        if beside in self._name_at and self._fits(path, "/".join(own), parts, member):
            return beside
        for folder in sorted(self._parents.get(top, ()), key=distance):
            place = posixpath.join(folder, *parts)
            if place in self._name_at and self._fits(path, folder, parts, member):
                return place
        inside = "/".join(parts[1:])  # the root may itself be the package
        if top == self._files.root.name and top not in _LIBRARIES and "" in self._file_at and inside in self._name_at:
            return inside
        return None

    def _fits(self, path: str, folder: str, parts: Sequence[str], member: str) -> bool:
        """Whether `folder` is likely to be on the import path of the file `path`."""
        place = posixpath.join(folder, *parts)
        target = self._file_at.get(place)
        above = not folder or path.startswith(f"{folder}/")
        in_package = folder in self._file_at and _is_init(self._file_at[folder])
        if in_package and folder and not above:
            return False
        if len(parts) > 1 or (member and posixpath.join(place, member) in self._name_at):
            return True
        if not target or target == path or parts[0] in _CLIENTS:
            return False
        if parts[0] in _LIBRARIES and (in_package or folder != posixpath.dirname(path)):
            return False
        if in_package and any(written.startswith(".") for written, _ in self._statements(path)):
            return False
        # A `redis.py` that imports `redis` wraps the library.
        return _is_init(target) or all(written.split(".")[0] != parts[0] for written, _ in self._statements(target))


def _is_init(path: str) -> bool:
    return posixpath.basename(path) == "__init__.py"
