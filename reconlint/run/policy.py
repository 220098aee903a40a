"""What the settings mean for each rule, path and finding."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from reconlint.errors import ReconlintError
from reconlint.findings.model import Finding, Severity, Tier
from reconlint.project.files import Files
from reconlint.run.catalogue import BUILT_IN, catalogue, expand
from reconlint.run.config import Flags, Settings, find, load, load_nested, matcher


class FolderPolicy:
    """One configuration. It loads the rules only when asked about one, so a run with no source stays quick."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.excludes = matcher(settings.exclude)
        self._per_path = [(matcher([pattern]), expand(names)) for pattern, names in settings.per_path_ignores.items()]
        self._rules: set[str] | None = None

    @property
    def rules(self) -> set[str]:
        """The rules that run. Only `ignore` turns a built-in one off."""
        if self._rules is None:
            chosen = expand(self.settings.select) if self.settings.select else set(catalogue())
            wanted = (chosen | {rule.name for rule in BUILT_IN}) - expand(self.settings.ignore)
            self._rules = {name for name in wanted if not catalogue()[name].strict_only or self.is_strict(name)}
        return self._rules

    def is_strict(self, rule: str) -> bool:
        """Whether the rule's strict tier is on. Naming a rule that has no other tier turns it on."""
        return self.settings.strict or (rule in self.settings.select and catalogue()[rule].strict_only)

    def reports(self, rule: str, tier: Tier, path: str) -> bool:
        return (
            rule in self.rules
            and (tier == "default" or self.is_strict(rule))
            and not self.excludes(path)
            and not any(rule in rules and matches(path) for matches, rules in self._per_path)
        )


class Policy:
    """A project's configurations. The analysis runs what any of them asks for, and a file obeys the nearest."""

    def __init__(self, settings: Settings, nested: Mapping[str, Settings | ReconlintError] | None = None) -> None:
        """`nested` is by folder. A faulty configuration stops only a run that needs it."""
        self.settings = settings
        self._nested = nested or {}
        self._folders = {"": FolderPolicy(settings)}
        self._faults: dict[str, ReconlintError] = {}
        for folder, found in sorted(self._nested.items()):
            outer = self._folders.get(self._nearest(folder))
            if outer and outer.excludes(f"{folder}/"):
                continue
            if isinstance(found, ReconlintError):
                self._faults[folder] = found
            else:
                self._folders[folder] = FolderPolicy(found)

    def __reduce__(self) -> tuple[type[Policy], tuple[Settings, Mapping[str, Settings | ReconlintError]]]:
        return Policy, (self.settings, self._nested)

    def of(self, path: str) -> FolderPolicy:
        folder = self._nearest(path)
        if folder in self._faults:
            raise self._faults[folder]
        return self._folders[folder]

    @property
    def rules(self) -> set[str]:
        return {rule for folder in self._folders.values() for rule in folder.rules}

    @property
    def key(self) -> object:
        """For a cache."""
        return [(name, folder.settings) for name, folder in self._folders.items()]

    @property
    def vocabularies(self) -> list[Mapping[str, Sequence[str]]]:
        found = [folder.settings.vocabulary for folder in self._folders.values()]
        return [vocabulary for index, vocabulary in enumerate(found) if vocabulary not in found[:index]]

    def is_strict(self, rule: str) -> bool:
        return any(folder.is_strict(rule) for folder in self._folders.values())

    def excludes(self, path: str) -> bool:
        return self.of(path).excludes(path)

    def reports(self, rule: str, tier: Tier, path: str) -> bool:
        return self.of(path).reports(rule, tier, path)

    def severity(self, rule: str, usual: Severity, path: str = "") -> Severity:
        severities = self.of(path).settings.severities
        return severities.get(rule) or severities.get(catalogue()[rule].family) or usual

    def fails(self, finding: Finding) -> bool:
        return self.of(finding.at.region.path).settings.fail_on in ("warning", finding.severity)

    def baselines(self, paths: Iterable[str]) -> list[str]:
        return sorted(filter(None, {self.of(path).settings.baseline for path in paths}))

    def unfiltered(self) -> Policy:
        """Every rule and tier in every file. Only the vocabularies remain."""
        plain = {
            name: Settings(strict=True, vocabulary=folder.settings.vocabulary) for name, folder in self._folders.items()
        }
        return Policy(plain.pop(""), plain)

    def _nearest(self, path: str) -> str:
        folder = posixpath.dirname(path) if self._nested else ""
        while folder.strip("/") and folder not in self._folders and folder not in self._faults:
            folder = posixpath.dirname(folder)
        return folder.strip("/")


def load_policy(
    files: Files, flags: Flags, config: str | os.PathLike[str] | None = None, left_out: Collection[str] = ()
) -> Policy:
    """`config` replaces every configuration in the project."""
    source = Path(config) if config else find(files.root, left_out)
    settings = flags.over(load(source, files.root) if source else Settings())
    nested = {} if config else load_nested(files)
    return Policy(
        settings, {folder: flags.over(own) if isinstance(own, Settings) else own for folder, own in nested.items()}
    )
