"""`--diff`: the fixes as a patch that `git apply` and `patch -p1` accept."""

from __future__ import annotations

import difflib
import io
import os
import re
from pathlib import Path

from reconlint.findings.result import Patch, Result, relative
from reconlint.output.safe import harmless


def exact(result: Result) -> bytes:
    return b"".join(map(_diff, result.patches))


def render(result: Result) -> str:
    """For a terminal or a CI log, which must not act on the source's text."""
    lines = exact(result).decode(errors="backslashreplace").replace("\r\n", "\n").split("\n")
    return "\n".join(harmless(line.expandtabs(4)) for line in lines)


def _diff(patch: Patch) -> bytes:
    path = os.fsencode(relative(patch.path, Path.cwd()))
    before, after = io.BytesIO(patch.before).readlines(), io.BytesIO(patch.after).readlines()
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, _quoted(b"a/" + path), _quoted(b"b/" + path))
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)


def _quoted(name: bytes) -> bytes:
    """As git writes a name with a space or a control character."""
    escaped = re.sub(rb'[\0-\x1f"\\\x7f]', lambda found: b"\\%03o" % found[0][0], name)
    return b'"%s"' % escaped if escaped != name or b" " in name else name
