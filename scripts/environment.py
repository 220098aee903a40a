"""Sets up .venv in the checkout. Needs only Python."""

from __future__ import annotations

import os
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
VENV = CHECKOUT / ".venv"


def prepare(*, dev: bool) -> str:
    """The environment's Python, with reconlint installed from the checkout, and the test tools if `dev`."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before pip can say so
        sys.exit(f"reconlint needs Python 3.11 or later, and this is {sys.version.split()[0]}")
    python = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp = VENV / ("installed-dev" if dev else "installed")
    wanted = os.fsencode(CHECKOUT) + (CHECKOUT / "pyproject.toml").read_bytes()
    if not (python.exists() and stamp.exists() and stamp.read_bytes() == wanted):
        print(f"Installing reconlint into {VENV}", file=sys.stderr)
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        pip = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        if subprocess.call([*pip, "--editable", ".[dev]" if dev else "."], cwd=CHECKOUT, stdout=sys.stderr):
            sys.exit("pip could not install reconlint; its messages are above")
        stamp.write_bytes(wanted)
    return str(python)


def run(command: list[str], cwd: Path | None = None) -> int:
    try:
        return subprocess.call(command, cwd=cwd)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    prepare(dev=True)
