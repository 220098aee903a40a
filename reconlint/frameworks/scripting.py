"""The calls with which a deploy script builds strings and paths, removes files and starts programs."""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import cache


class Does(Enum):
    NOTHING = auto()
    SAME = auto()  # returns its operand, as far as a command line is concerned
    FORMATS = auto()
    JOINS = auto()
    JOINS_PATH = auto()
    SPLITS = auto()
    QUOTES = auto()
    ADDS = auto()  # to the list that it is called on
    LISTS = auto()  # a folder's entries
    PAIRS = auto()  # a dict's keys and values
    MAKES_TEMPORARY = auto()
    REMOVES = auto()
    COPIES = auto()
    CHANGES_FOLDER = auto()
    RUNS = auto()


# Each is matched whole against `package:name`. The package of a method is that of its receiver, or "?".
_CALLS = {
    r"(os\.path|posixpath):join|path(/filepath)?:Join|pathlib:(Pure)?(Posix)?Path|.*:joinpath": Does.JOINS_PATH,
    r".*:join|strings:Join|subprocess:list2cmdline": Does.JOINS,
    r"fmt:Sprintf|.*:format": Does.FORMATS,
    r".*:split|strings:(Fields|Split)|.*(shlex|shellquote|shellwords):(Split|Parse)": Does.SPLITS,
    r"(shlex|pipes):quote|strconv:Quote|.*shellescape:Quote": Does.QUOTES,
    r":(str|list|tuple|sorted|string)|os:fspath|os\.path:(abs|real|norm)path|os\.path:expanduser|textwrap:dedent"
    r"|path(/filepath)?:(Abs|Clean|ToSlash)|strings:TrimSpace|slices:Clone"
    r"|(?!shutil:).*:(resolve|absolute|expanduser|as_posix|strip|copy)": Does.SAME,
    r".*:(append|extend|insert)": Does.ADDS,
    r".*:(iterdir|glob|listdir)|path/filepath:Glob": Does.LISTS,
    r".*:items": Does.PAIRS,
    r"tempfile:(mkdtemp|TemporaryDirectory)|os:MkdirTemp|io/ioutil:TempDir": Does.MAKES_TEMPORARY,
    r"os:(Remove|RemoveAll|remove)|.*:(rmtree|remove_tree|unlink|RemoveAll)|.*/mage/sh:Rm": Does.REMOVES,
    r"shutil:(copy\w*|move)|os:(Rename|WriteFile|replace)|.*:(rename|write_text|write_bytes)": Does.COPIES,
    r"(os|contextlib):[cC]hdir": Does.CHANGES_FOLDER,
    r".*(Error|Exception|Exit)": Does.NOTHING,
    # Every task runner has its own, and only a line that turns out to be a known command counts.
    r"(?i:.*:\w*(run|exec|call|command|cmd|system|popen|shell|output|spawn)\w*|.*:(sh|local))": Does.RUNS,
}

ARGUMENT_KEYWORDS = ("args", "cmd", "command", "path")
FOLDER_KEYWORD = "cwd"
# Go's exec.Cmd, and its fields.
PROCESS = ("os/exec", "Cmd")
ARGUMENTS_FIELD = "Args"
FOLDER_FIELD = "Dir"

SHELLS = frozenset({"sh", "bash", "zsh", "dash"})
# Words that may stand before a command's name.
PREFIXES = frozenset({"sudo", "exec", "command", "then", "else", "do", "!", "{"})
PRINTERS = frozenset({"echo", "printf"})
_WIPING = (b"os.Remove", b"os.remove", b"rmtree", b'"rm', b"sh.Rm(", b"MkdirTemp", b"TempDir", b"tempfile")


@cache
def does(package: str, name: str) -> Does:
    return next((it for pattern, it in _CALLS.items() if re.fullmatch(pattern, f"{package}:{name}")), Does.NOTHING)


def may_wipe(source: bytes) -> bool:
    """Whether it may remove a folder or make a temporary one, going by its bytes."""
    return any(it in source for it in _WIPING)
