"""Builds pure Python, unless RECONLINT_COMPILE=1 asks for mypyc to compile the hot modules."""

import os
import sys
import tomllib
from pathlib import Path

from setuptools import setup

# A class can be subclassed only by compiled modules, which is why the controller and the drivers are here.
HOT = [
    "analysis/binding/*.py",
    "analysis/controller.py",
    "analysis/drivers/*.py",
    "analysis/frames.py",
    "analysis/interpreter/*.py",
    "analysis/program.py",
    "analysis/values.py",
    "analysis/world/*.py",
    "ir/*.py",
    "languages/go/*.py",
    "languages/python/*.py",
    "project/go*.py",
    "project/python*.py",
]
SOURCE_ONLY = [
    "__init__.py",
    "ir/declarations.py",  # Function has subclasses that stay source
]


def can_compile(path):
    # mypyc turns a cached property into a plain one, without a word.
    return not any(map(path.match, SOURCE_ONLY)) and b"@cached_property" not in path.read_bytes()


def extensions():
    from mypyc.build import mypycify

    paths = [str(path) for pattern in HOT for path in sorted(Path("reconlint").glob(pattern)) if can_compile(path)]
    level = os.environ.get("MYPYC_OPT_LEVEL", "1")
    # mypyc checks the modules as one import cycle, where a table may be used before its type is inferred.
    arguments = ["--disable-error-code=has-type", *paths]
    found = mypycify(arguments, opt_level=level, debug_level="0", multi_file=True, group_name="reconlint.compiled")
    found[0].include_dirs.append("build/reconlint")  # where the headers of a group with a dotted name are
    return found


if os.environ.get("RECONLINT_COMPILE") == "1":
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    checkers = [name for name in project["optional-dependencies"]["dev"] if name.startswith(("mypy", "types-"))]
    # pip also runs this file to ask what the build needs, before mypyc is installed.
    setup(
        setup_requires=project["dependencies"] + checkers,
        ext_modules=extensions() if "bdist_wheel" in sys.argv else [],
    )
else:
    setup()
