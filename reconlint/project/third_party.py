"""Knows other people's code by the layout that a package manager gives it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Container, Iterator
from typing import Final

MARKERS: Final = ("/pyvenv.cfg", "/vendor/modules.txt", ".dist-info/METADATA")
# These spare git a walk through what `is_installed` would refuse anyway.
GIT_PATTERNS: Final = ("node_modules/", "site-packages/", "**/vendor/*.*/")

_INSTALLED: Final = re.compile(
    r"/(?:vendor/[^/.]*\.[^/]*"  # an import path starts with a host
    r"|node_modules|(?:site|dist)-packages|lib(?:64)?/python\d\.\d+t?|\.git)/"
    r"|@v\d+\.\d+\.\d+[^/]*/"  # Go's module cache
)
_ENVIRONMENT_FOLDERS: Final = ("bin/", "Scripts/", "lib/", "lib64/", "Lib/", "include/", "share/")


def is_installed(path: str) -> bool:
    """Whether the path alone shows it. A folder's path ends in a slash."""
    return bool(_INSTALLED.search(f"/{path}"))


def remove(paths: set[str], tracked: Container[str]) -> set[str]:
    """The paths, less those that a marker among them shows to be installed."""
    installed = tuple(_installed_prefixes(paths))
    environments = tuple(_environment_prefixes(paths))
    own = {path for path in paths if not path.startswith(installed) or _is_in_vendor_itself(path)}
    return {path for path in own if path in tracked or not path.startswith(environments)}


def _installed_prefixes(paths: set[str]) -> Iterator[str]:
    for path in paths:
        folder, _, name = path.rpartition("/")
        if name == "go.mod":
            yield posixpath.join(folder, "vendor/")
        elif name == "modules.txt":
            yield f"{folder}/"
        elif name == "METADATA":  # `pip install --target` puts NAME-1.0.dist-info beside NAME
            target, _, distribution = folder.rpartition("/")
            yield posixpath.join(target, distribution.partition("-")[0].lower(), "")


def _is_in_vendor_itself(path: str) -> bool:
    """To Go, a folder called vendor that holds code is an ordinary package."""
    return posixpath.basename(posixpath.dirname(path)) == "vendor"


def _environment_prefixes(paths: set[str]) -> Iterator[str]:
    """After `python -m venv .`, a project's own `lib` and `bin` lie where the environment's would."""
    for home in (path.removesuffix("pyvenv.cfg") for path in paths if path.endswith("pyvenv.cfg")):
        folders = tuple(home + name for name in _ENVIRONMENT_FOLDERS)
        if not any(path.startswith(home) and path.endswith(".py") and not path.startswith(folders) for path in paths):
            yield from folders
