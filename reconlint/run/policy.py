"""What the settings mean for each rule, path and finding."""

from __future__ import annotations

from functools import cached_property

from reconlint.findings.model import Finding, Severity, Tier
from reconlint.run.catalogue import BUILT_IN, catalogue, expand
from reconlint.run.config import Settings, matcher


class Policy:
    """Loads the rules only when asked about one, so that a run with no source to read stays quick."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.excludes = matcher(settings.exclude)
        self._per_path = [(matcher([pattern]), expand(names)) for pattern, names in settings.per_path_ignores.items()]

    def __reduce__(self) -> tuple[type[Policy], tuple[Settings]]:
        return Policy, (self.settings,)

    @cached_property
    def rules(self) -> set[str]:
        """The rules that run. Only `ignore` turns a built-in one off."""
        chosen = expand(self.settings.select) if self.settings.select else set(catalogue())
        wanted = (chosen | {rule.name for rule in BUILT_IN}) - expand(self.settings.ignore)
        return {name for name in wanted if not catalogue()[name].strict_only or self.is_strict(name)}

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

    def severity(self, rule: str, usual: Severity) -> Severity:
        severities = self.settings.severities
        return severities.get(rule) or severities.get(catalogue()[rule].family) or usual

    def fails(self, finding: Finding) -> bool:
        return self.settings.fail_on in ("warning", finding.severity)
