"""The calls and commands with which a deploy script builds strings and paths, removes files and runs programs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from functools import cache
from itertools import dropwhile, pairwise


class Action(Enum):
    NOTHING = auto()
    RETURNS_OPERAND = auto()  # as far as a command line is concerned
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
    r"(os\.path|posixpath):join|path(/filepath)?:Join|pathlib:(Pure)?(Posix)?Path|.*:joinpath": Action.JOINS_PATH,
    r".*:join|strings:Join|subprocess:list2cmdline": Action.JOINS,
    r"fmt:Sprintf|.*:format": Action.FORMATS,
    r".*:split|strings:(Fields|Split)|.*(shlex|shellquote|shellwords):(Split|Parse)": Action.SPLITS,
    r"(shlex|pipes):quote|strconv:Quote|.*shellescape:Quote": Action.QUOTES,
    r":(str|list|tuple|sorted|string)|os:fspath|os\.path:(abs|real|norm)path|os\.path:expanduser|textwrap:dedent"
    r"|path(/filepath)?:(Abs|Clean|ToSlash)|strings:TrimSpace|slices:Clone"
    r"|(?!shutil:).*:(resolve|absolute|expanduser|as_posix|strip|copy)": Action.RETURNS_OPERAND,
    r".*:(append|extend|insert)": Action.ADDS,
    r".*:(iterdir|glob|listdir)|path/filepath:Glob": Action.LISTS,
    r".*:items": Action.PAIRS,
    r"tempfile:(mkdtemp|TemporaryDirectory)|os:MkdirTemp|io/ioutil:TempDir": Action.MAKES_TEMPORARY,
    r"os:(Remove|RemoveAll|remove)|.*:(rmtree|remove_tree|unlink|RemoveAll)|.*/mage/sh:Rm": Action.REMOVES,
    r"shutil:(copy\w*|move)|os:(Rename|WriteFile|replace)|.*:(rename|write_text|write_bytes)": Action.COPIES,
    r"(os|contextlib):[cC]hdir": Action.CHANGES_FOLDER,
    r".*(Error|Exception|Exit)": Action.NOTHING,
    # Every task runner has its own, and only a line that turns out to be a known command counts.
    r"(?i:.*:\w*(run|exec|call|command|cmd|system|popen|shell|output|spawn)\w*|.*:(sh|local))": Action.RUNS,
}

ARGUMENT_KEYWORDS = ("args", "cmd", "command", "path")
FOLDER_KEYWORD = "cwd"
# Go's exec.Cmd, and its fields.
PROCESS = ("os/exec", "Cmd")
ARGUMENTS_FIELD = "Args"
FOLDER_FIELD = "Dir"

THREAD_CALLS = ("to_thread",)  # these call their first argument with the rest

SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
MAKES = ("make", "gmake")
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
COPIERS = ("cp", "mv", "ln", "install", "rsync", "tee", "git", "gsutil", "gcloud", "aws", "scp", "curl", "wget")
CHANGING_COMMAND = re.compile(
    r"(date|uuidgen|uuid|mktemp|pwgen|shuf|openssl rand|git describe|git rev-parse( --short\S*| --verify)* HEAD)( |$)"
    r"|.*(/dev/u?random|/random/uuid)"
)
TEMPORARY_VARIABLE = "RUNNER_TEMP"
CHANGING_VARIABLE = re.compile(
    r"S?RANDOM|\$|BASHPID|EPOCH\w+|RUNNER_TEMP|GITHUB_(RUN_ID|RUN_NUMBER|SHA)|BUILD_(ID|NUMBER)"
    r"|CI_(PIPELINE_I?ID|JOB_ID|COMMIT_(SHORT_)?SHA)"
)
# After these, no later run meets the resources that this one applied.
THROWAWAY_CLUSTER = re.compile(
    r"(?i)\b(kind (create|delete) cluster|k3d cluster (create|delete)|minikube (start|delete))\b"
    r"|^uses .*(kind-action|setup-kind|setup-minikube|k3d-action)"
)

_WRAPPERS = ("sudo", "exec", "command", "time", "env", "nohup", "timeout")
_FIND_DELETES = re.compile(r" -(delete|exec rm)\b")
_FIND_SPARES = re.compile(r" (!|-(not|prune|empty|m[tm]))")
_PERCENT_FIELD = re.compile(r"%(?:\((\w+)\)|\[(\d+)\])?[-+#0-9.]*[a-zA-Z]")
_BRACE_FIELD = re.compile(r"(?<![{$])\{(\w*)[^{}]*\}")


@cache
def action_of(package: str, name: str) -> Action:
    matches = (action for pattern, action in _CALLS.items() if re.fullmatch(pattern, f"{package}:{name}"))
    return next(matches, Action.NOTHING)


def fill(template: str, given: Sequence[str], named: Mapping[str, str], braces: bool = False) -> str:
    """`template.format(...)`, or else `template % ...`, Sprintf and printf."""
    by_key = {**{str(number): value for number, value in enumerate(given, 0 if braces else 1)}, **named}
    in_order = iter(given)

    def field(match: re.Match[str]) -> str:
        key = next(filter(None, match.groups()), None)
        return by_key.get(key, match[0]) if key else next(in_order, match[0])

    return (_BRACE_FIELD if braces else _PERCENT_FIELD).sub(field, template)


def unwrapped(words: list[str]) -> list[str]:
    """`sudo -E bash x.sh` is `x.sh`."""
    while words[1:] and (words[0] in _WRAPPERS or (_is_shell(words[0]) and shell_code(words) is None)):
        words = list(dropwhile(lambda word: re.match(r"-|\w+=|\d+[smh]?$", word), words[1:]))
    return words


def shell_code(words: list[str]) -> str | None:
    """What `bash -c` is given, also inside a container."""
    start = next((index for index, word in enumerate(words) if _is_shell(word)), len(words))
    return next((code for flag, code in pairwise(words[start:]) if re.fullmatch(r"-[a-z]*c[a-z]*", flag)), None)


def _is_shell(word: str) -> bool:
    return word.rpartition("/")[2] in SHELLS


def removed(words: list[str]) -> list[str]:
    """The paths or patterns that a command removes."""
    name, line = words[0].rpartition("/")[2], " ".join(words)
    operands = [word for word in words[1:] if word and not word.startswith("-")]
    if name in ("rm", "mv"):
        return [path for word in (operands if name == "rm" else operands[:-1]) for path in _alternatives(word)]
    if name == "find" and _FIND_DELETES.search(line) and not _FIND_SPARES.search(line):
        pattern = next((value for flag, value in pairwise(words) if flag == "-name"), "")
        return [f"{folder}/{pattern}" for folder in operands[:1]]
    if name == "rsync" and " --delete" in line and not re.search(r"--(exclude|filter)\S* ?\S*resourcegroup", line):
        return operands[-1:] if operands[1:] and operands[-2].endswith("/") else []
    if words[:2] == ["git", "clean"] and not re.search(r" (-e|--exclude|-n|--dry-run)", line):
        return operands[1:]  # with no path, whether the inventory goes depends on what git tracks
    return []


def _alternatives(word: str) -> list[str]:
    """`out/{a,b}` is `out/a` and `out/b`."""
    braces = re.fullmatch(r"(.*)\{(.*,.*)\}(.*)", word)
    return [f"{braces[1]}{choice}{braces[3]}" for choice in braces[2].split(",")] if braces else [word]


def make_arguments(words: list[str]) -> tuple[str, Sequence[str], list[str], dict[str, str]]:
    """The folder, the names that the Makefile may have, the goals, and the variables that are set."""
    options = dict(pairwise(words))
    operands = [word for flag, word in pairwise(["", *words]) if flag not in ("-C", "-f") and word[:1] != "-"]
    overrides = {name: value for name, equals, value in (word.partition("=") for word in operands) if equals}
    names = [options["-f"]] if "-f" in options else MAKEFILES
    return options.get("-C", ""), names, [word for word in operands if "=" not in word], overrides
