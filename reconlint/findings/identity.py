"""Recognises a finding again after its lines have moved or been reformatted."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

from reconlint.findings.model import Finding, Tier

_QUOTED = r"\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*'"
_GO_TOKEN = re.compile(rf"(?P<comment>//[^\n]*|/\*.*?\*/)|(?P<string>{_QUOTED}|`[^`]*`)|\w+|\S", re.DOTALL)
_PYTHON_TOKEN = re.compile(rf"(?P<comment>#[^\n]*)|(?P<string>\"\"\".*?\"\"\"|'''.*?'''|{_QUOTED})|\w+|\S", re.DOTALL)
_QUOTE_STYLE = re.compile(r"[\"'`\\\s]")
_LAYOUT = frozenset("(),;\\")  # formatters add and remove these


class Identity(NamedTuple):
    """Copies of one bug in one function differ at most in `trace`."""

    path: str
    function: str
    rule: str
    tier: Tier
    code: str  # a digest
    trace: str  # a digest, which only serves to tell which of several copies is the new one

    @property
    def bug(self) -> Identity:
        return self._replace(trace="")


def identify(finding: Finding) -> Identity:
    path = finding.at.region.path
    trace = _digest(*(_normalise(step.text, step.region.path) for step in finding.trace))
    code = _digest(_normalise(finding.at.code, path))
    return Identity(path, finding.function, finding.rule, finding.tier, code, trace)


def fingerprints(findings: Sequence[Finding], prefix: str = "") -> list[str]:
    """A distinct, lasting name for each finding. `prefix` goes before each path."""
    seen: Counter[tuple[str, ...]] = Counter()
    names = [""] * len(findings)
    # The default tier is counted first, so that --strict renames nothing.
    for index in sorted(range(len(findings)), key=lambda index: findings[index].tier == "strict"):
        identity = identify(findings[index])
        key = (identity.rule, prefix + identity.path, identity.function, identity.code)
        seen[key] += 1
        names[index] = _digest(*key, str(seen[key]))
    return names


def match(findings: Sequence[Finding], known: Iterable[Identity]) -> tuple[set[int], list[Identity]]:
    """Pairs findings with known ones, one to one. Gives the indexes of those paired, and the known ones left over."""
    waiting: defaultdict[Identity, list[Identity]] = defaultdict(list)
    for identity in known:
        waiting[identity.bug].append(identity)
    identities = [identify(finding) for finding in findings]
    paired = set()
    for index, identity in enumerate(identities):
        if identity in waiting[identity.bug]:
            waiting[identity.bug].remove(identity)
            paired.add(index)
    # What was accepted as a default finding is no news in the strict tier, where a later release may put it.
    for bugs in ([it.bug for it in identities], [it.bug._replace(tier="default") for it in identities]):
        for index, bug in enumerate(bugs):
            if index not in paired and waiting[bug]:
                waiting[bug].pop(0)
                paired.add(index)
    return paired, [identity for copies in waiting.values() for identity in copies]


def _normalise(code: str, path: str) -> str:
    tokens = (_GO_TOKEN if path.endswith(".go") else _PYTHON_TOKEN).finditer(code)
    return " ".join(
        f'"{_QUOTE_STYLE.sub("", token[0])}"' if token["string"] else token[0]
        for token in tokens
        if not token["comment"] and token[0] not in _LAYOUT
    )


def _digest(*parts: str) -> str:
    return sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:20]
