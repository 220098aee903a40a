"""Settings, from `.reconlint.toml` or `[tool.reconlint]` in `pyproject.toml`. They are only ever data."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from reconlint import disk
from reconlint.errors import ReconlintError, suggest
from reconlint.findings.model import Severity
from reconlint.frameworks import vocabulary
from reconlint.project.files import SETTINGS_FILES, Files
from reconlint.run.catalogue import expand, validate

FailOn: TypeAlias = Literal["warning", "error", "never"]

_HELPER_NAME = re.compile(r"(?:[\w.~-]+/)*(?:[\w-]+\.)*\w+")


class Settings(NamedTuple):
    """The fields are the configuration's keys. Once loaded, paths and patterns are relative to the project's root."""

    select: Sequence[str] = ()  # empty means every rule
    ignore: Sequence[str] = ()
    strict: bool = False
    fail_on: FailOn = "warning"
    exclude: Sequence[str] = ()
    per_path_ignores: Mapping[str, Sequence[str]] = {}
    severities: Mapping[str, Severity] = {}
    baseline: str | None = None
    vocabulary: Mapping[str, Sequence[str]] = {}


class Flags(NamedTuple):
    """The options of a call, which win over every configuration."""

    strict: bool | None = None
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    fail_on: FailOn | None = None
    baseline: str | None = None  # empty for `--no-baseline`

    def over(self, settings: Settings) -> Settings:
        return settings._replace(
            select=self.select or settings.select,
            ignore=[*sorted(expand(settings.ignore) - expand(self.select)), *self.ignore],
            strict=settings.strict if self.strict is None else self.strict,
            fail_on=self.fail_on or settings.fail_on,
            baseline=settings.baseline if self.baseline is None else self.baseline or None,
        )


def find(root: Path, left_out: Collection[str] = ()) -> Path | None:
    return next((root / name for name in SETTINGS_FILES if name not in left_out and holds_settings(root / name)), None)


def shadowed(files: Files) -> list[str]:
    """Each pyproject.toml whose settings lose to a .reconlint.toml beside it, which does not extend them."""
    listed = files.settings_files
    pairs = ((path, posixpath.join(posixpath.dirname(path), SETTINGS_FILES[0])) for path in listed)
    return [
        path
        for path, winner in pairs
        if path != winner and winner in listed
        if b"[tool.reconlint" in files.read(path) and b"pyproject.toml" not in files.read(winner)
    ]


def holds_settings(path: Path) -> bool:
    if not os.path.isfile(path):
        return False
    if path.name != "pyproject.toml":
        return True
    # A pyproject.toml that never mentions reconlint is not parsed: its faults are not ours to report.
    try:
        return b"reconlint" in path.read_bytes() and _table(path) is not None
    except OSError as error:
        raise ReconlintError(f"{path}: cannot be read: {error.strerror}") from None


def load(path: Path, root: Path, folder: Path | None = None) -> Settings:
    """`folder` is what its paths and patterns are relative to, if that is not the project's root."""
    return Settings(**_fields(path, root, folder or root, ()))


def load_nested(files: Files) -> dict[str, Settings | ReconlintError]:
    """For each subfolder that has sources and settings of its own, the settings or what is wrong with them."""
    nested: dict[str, Settings | ReconlintError] = {}
    for path in files.settings_files:  # sorted, so .reconlint.toml comes first
        folder = posixpath.dirname(path)
        try:
            is_wanted = folder and folder not in nested and holds_settings(files.root / path)
            if is_wanted and any(source.startswith(f"{folder}/") for source in files.paths):
                nested[folder] = load(files.root / path, files.root, files.root / folder)
        except ReconlintError as error:
            nested[folder] = error
    return nested


def _fields(path: Path, root: Path, folder: Path, extenders: tuple[str, ...]) -> dict[str, Any]:
    table = _table(path)
    if table is None:
        raise ReconlintError(f"{path}: has no [tool.reconlint] table")
    if path.name != "pyproject.toml" and "tool" in table:
        raise ReconlintError(f"{path}: `tool`: only pyproject.toml uses [tool.reconlint]; put the keys at the top")
    prefix = f"{path}: tool.reconlint." if path.name == "pyproject.toml" else f"{path}: "
    fields = {}
    for key, value in table.items():
        _known(key, _READERS, prefix + key)
        fields[key.replace("-", "_")] = _READERS[key](value, prefix + key)
    if folder != root:
        _rebase(fields, folder.relative_to(root).as_posix())
    if "extend" not in fields:
        return fields

    shared = Path(os.path.normpath(path.absolute().parent / fields.pop("extend")))
    extenders += (os.path.realpath(path),)
    if not os.path.isfile(shared):
        raise ReconlintError(f"{prefix}extend: there is no file {shared}")
    if os.path.realpath(shared) in extenders:
        raise ReconlintError(f"{prefix}extend: {shared} ends up extending itself")
    # A file in a folder above speaks of that folder. One that lies elsewhere can only mean the folder that uses it.
    is_above = folder.is_relative_to(shared.parent) and shared.parent.is_relative_to(root)
    merged = _fields(shared, root, shared.parent if is_above else folder, extenders)
    for key, value in fields.items():
        merged[key] = {**merged.get(key, {}), **value} if isinstance(value, dict) else value
    return merged


def _rebase(fields: dict[str, Any], folder: str) -> None:
    """Makes the paths and patterns of a subfolder's file relative to the project's root."""
    literal = re.sub(r"[][*?\\]", r"\\\g<0>", folder)

    def rebased(pattern: str) -> str:
        if not pattern.strip() or pattern.startswith("#"):
            return pattern
        negation, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
        return f"{negation}/{literal}/{'' if '/' in body[:-1] else '**/'}{body.removeprefix('/')}"

    if "exclude" in fields:
        fields["exclude"] = list(map(rebased, fields["exclude"]))
    if "per_path_ignores" in fields:
        fields["per_path_ignores"] = {rebased(key): rules for key, rules in fields["per_path_ignores"].items()}
    if "baseline" in fields:
        fields["baseline"] = posixpath.normpath(posixpath.join(folder, fields["baseline"]))


def choice(value: Any, choices: Sequence[str], where: str) -> Any:
    if value not in choices:
        hint = f"; {suggest(value, choices)}" if isinstance(value, str) else ""
        raise ReconlintError(f"{where}: must be one of {', '.join(choices)}, not {value!r}{hint}")
    return value


def _table(path: Path) -> dict[str, Any] | None:
    import tomllib

    try:
        document = tomllib.loads(disk.read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ReconlintError(f"{path}: is not valid TOML: {error}") from None
    if path.name != "pyproject.toml":
        return document
    table = _mapping(document.get("tool", {}), f"{path}: tool").get("reconlint")
    return None if table is None else _mapping(table, f"{path}: tool.reconlint")


def _known(key: str, keys: Collection[str], where: str) -> None:
    if key not in keys:
        raise ReconlintError(f"{where}: unknown key; {suggest(key, keys)}")


def _expect(holds: bool, expected: str, value: Any, where: str) -> Any:
    if not holds:
        raise ReconlintError(f"{where}: must be {expected}, not {value!r}")
    return value


def _mapping(value: Any, where: str) -> dict[str, Any]:
    return dict(_expect(isinstance(value, dict), "a table", value, where))


def _strings(value: Any, where: str) -> list[str]:
    holds = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return list(_expect(holds, "a list of strings", value, where))


def _path(value: Any, where: str) -> str:
    return str(_expect(isinstance(value, str) and value != "", "a file's path", value, where))


def _rules(value: Any, where: str) -> list[str]:
    validate(names := _strings(value, where), where)
    return names


def _select(value: Any, where: str) -> list[str]:
    return _rules(_expect(value != [], "left out, or name at least one rule", value, where), where)


def _patterns(value: Any, where: str) -> list[str]:
    patterns = _strings(value, where)
    for pattern in patterns:
        try:
            matcher([pattern])
        except (ValueError, re.error):
            raise ReconlintError(f"{where}: {pattern!r} is not a valid .gitignore pattern") from None
        _expect(not pattern.startswith("./"), "written without `./`", pattern, where)
    return patterns


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Tests a path against .gitignore patterns."""
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file


def _per_path_ignores(value: Any, where: str) -> dict[str, list[str]]:
    table = _mapping(value, where)
    return {pattern: _rules(table[pattern], f'{where}."{pattern}"') for pattern in _patterns(list(table), where)}


def _severities(value: Any, where: str) -> dict[str, Severity]:
    table = _mapping(value, where)
    return {name: choice(table[name], get_args(Severity), f"{where}.{name}") for name in _rules(list(table), where)}


def _vocabulary(value: Any, where: str) -> dict[str, list[str]]:
    table = _mapping(value, where)
    for key, names in table.items():
        _known(key, vocabulary.KEYS, f"{where}.{key}")
        for name in _strings(names, f"{where}.{key}"):
            forms = "of the form Name, Type.Method, package.Name or import/path.Name"
            _expect(bool(_HELPER_NAME.fullmatch(name)), forms, name, f"{where}.{key}")
    return table


_READERS: dict[str, Callable[[Any, str], Any]] = {
    "extend": _path,
    "select": _select,
    "ignore": _rules,
    "strict": lambda value, where: _expect(isinstance(value, bool), "true or false", value, where),
    "fail-on": lambda value, where: choice(value, get_args(FailOn), where),
    "exclude": _patterns,
    "per-path-ignores": _per_path_ignores,
    "severities": _severities,
    "baseline": _path,
    "vocabulary": _vocabulary,
}
