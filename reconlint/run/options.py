"""How a scan is to run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from reconlint.rule import Rule
from reconlint.run.cache import Cache, digest


class Options(NamedTuple):
    rules: Sequence[Rule]
    strict: bool
    vocabulary: Mapping[str, Sequence[str]]
    cache: Cache | None
    jobs: int
    describes: bool = False  # each whole lifecycle is wanted, and not only its gaps

    @property
    def key(self) -> str:
        """All the configuration that an analysis sees. The rest is applied to its findings afterwards."""
        return digest([rule.name for rule in self.rules], self.strict, self.vocabulary, self.describes)
