"""The cache folder. Whatever goes wrong with it is a miss."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from typing import Any, Final

from reconlint.project.files import open_at_once
from reconlint.run import records

MAX_BYTES: Final = 128 * 2**20
MAX_ENTRIES: Final = 4000

_ENTRY: Final = re.compile(r"[0-9a-f]{64}\.(?:json|[0-9a-f]{8})")  # nothing else in the folder is ever deleted
_LIBRARY: Final = re.compile(r"(?:libcst|tree.sitter|pyyaml).*-info", re.IGNORECASE)
_MARKERS: Final = {".gitignore": b"*\n", "CACHEDIR.TAG": b"Signature: 8a477f597d28d172789f06886806bc55\n"}


class Cache:
    """An entry is a line with its checksum, and then JSON."""

    def __init__(self, folder: str) -> None:
        self.folder = os.path.abspath(os.path.join(folder, "reconlint-results"))
        self._has_grown = False

    def get(self, key: str) -> Any:
        """None if there is no sound entry."""
        path = self._path(key)
        try:
            with open(path, "rb", opener=open_at_once) as file:
                checksum, _, text = (file.read(MAX_BYTES) or b"").partition(b"\n")
            value = records.loads(text) if checksum == _checksum(path, text) else None
        except (OSError, ValueError, TypeError, KeyError):
            return None
        with suppress(OSError):
            os.utime(path)
        return value

    def put(self, key: str, value: object) -> None:
        path, text = self._path(key), records.dumps(value)
        draft = path.removesuffix("json") + os.urandom(4).hex()
        with suppress(OSError):
            if not os.path.isdir(self.folder):
                self._create()
            self._has_grown = True
            with open(draft, "xb") as file:
                file.write(_checksum(path, text) + b"\n" + text)
            os.replace(draft, path)

    def trim(self) -> None:
        """Drops the entries that were used longest ago."""
        if not self._has_grown:
            return
        entries: list[tuple[float, int, str]] = []
        with suppress(OSError):
            for entry in os.scandir(self.folder):
                if _ENTRY.fullmatch(entry.name):
                    with suppress(OSError):
                        entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
        total = 0
        for count, (_, size, path) in enumerate(sorted(entries, reverse=True), 1):
            total += size
            if total > MAX_BYTES or count > MAX_ENTRIES:
                with suppress(OSError):
                    os.unlink(path)

    def _create(self) -> None:
        os.makedirs(self.folder, mode=0o700, exist_ok=True)  # findings quote the user's code
        for name, content in _MARKERS.items():
            with open(os.path.join(self.folder, name), "wb") as file:
                file.write(content)

    def _path(self, key: str) -> str:
        return os.path.join(self.folder, f"{digest(_build(), os.environ.get('RECONLINT_DEBUG'), key)}.json")


def user_cache() -> Cache | None:
    """None for a user with no home folder."""
    if chosen := os.environ.get("RECONLINT_CACHE_DIR"):
        return Cache(os.path.expanduser(chosen))
    usual = os.path.expanduser("~/Library/Caches" if sys.platform == "darwin" else "~/.cache")
    named = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME", "")
    return next((Cache(os.path.join(base, "reconlint")) for base in (named, usual) if os.path.isabs(base)), None)


def digest(*parts: object) -> str:
    """Of values whose `repr` is whole and in a fixed order."""
    return sha256(repr(parts).encode()).hexdigest()


def _checksum(path: str, text: bytes) -> bytes:
    return sha256(os.path.basename(path).encode() + text).hexdigest().encode()


@cache
def _build() -> str:
    """Stands for reconlint's own code, which of it is compiled, Python, and the parsers' versions."""
    code = sha256()
    specs = filter(None, map(find_spec, ("reconlint", "reconlint.rules")))
    for package in (folder for spec in specs for folder in spec.submodule_search_locations or ()):
        for folder, folders, names in os.walk(package):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for name in sorted(names):
                with suppress(OSError), open(os.path.join(folder, name), "rb", buffering=0) as file:
                    # A compiled module is large, and its source lies beside it.
                    content = b"" if name.endswith((".so", ".pyd")) else file.readall()
                    code.update(os.fsencode(f"\0{folder[len(package) :]}/{name}\0") + content)
    # The folders' names hold the versions. importlib.metadata takes longer to import than all of this takes to run.
    libraries: list[str] = []
    for folder in sys.path:
        with suppress(OSError):
            libraries += sorted(filter(_LIBRARY.fullmatch, os.listdir(folder)))
    return digest(code.hexdigest(), sys.version, libraries)
