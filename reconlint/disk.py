"""Reads and writes settings, baselines and reports, and writes fixed sources."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

from reconlint.errors import ReconlintError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ReconlintError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ReconlintError(f"{path}: is not UTF-8 text; save it as UTF-8") from None


def append_text(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except OSError as error:
        raise ReconlintError(f"{path}: cannot be written: {error.strerror}") from None


def replace_text(path: Path, text: str) -> None:
    if path.parent in map(Path, ("/dev", "/dev/fd")) or (os.path.exists(path) and not os.path.isfile(path)):
        return append_text(path, text)  # a stream, such as /dev/stdout or a named pipe
    replace_bytes(path, text.encode())


def replace_bytes(path: Path, content: bytes) -> None:
    """Writes atomically: whatever happens, the file holds either all of the old content or all of the new."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            target.open("a").close()  # a rename alone would replace a read-only file
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            status = target.stat()
            if sys.platform != "win32":
                with suppress(PermissionError):  # root, as in a container, must not take over the user's file
                    os.chown(draft, status.st_uid, status.st_gid)
            draft.chmod(status.st_mode)
        draft.replace(target)
    except OSError as error:
        raise ReconlintError(f"{path}: cannot be written: {error.strerror}") from None
    finally:
        if os.path.exists(draft):
            draft.unlink()
