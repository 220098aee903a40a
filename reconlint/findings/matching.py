"""Decides which findings are known already. In doubt, a finding is new."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from reconlint.findings.identity import Identity, Revision, Site
from reconlint.findings.model import Finding


class Matcher(NamedTuple):
    revision: Revision  # the one that has the findings
    ruled_out: Collection[str]  # files that cannot hide a moved controller, since they were analysed or did not change
    can_see: Callable[[str], bool]  # whether the run knows what is at this path, if only that there is nothing

    def is_gone(self, path: str, function: str, subject: str | None = None) -> bool:
        return self.can_see(path) and not self.revision.declares(path, function, subject)

    def pair(self, findings: Sequence[Finding], known: Mapping[int, Identity]) -> dict[int, int]:
        """For each finding that is known, the index of its entry. An entry excuses one finding: a copy is new."""
        by_rule: defaultdict[str, list[tuple[int, Identity]]] = defaultdict(list)
        for index, old in known.items():
            by_rule[old.rule].append((index, old))
        ruled_out = {*self.ruled_out, *(old.controller_path for old in known.values())}
        moved_to = cache(lambda old: self._moved_to(old, ruled_out))
        candidates = []
        for index, finding in enumerate(findings):
            if finding.rule not in by_rule:
                continue
            new = self.revision.identify(finding)
            inside = self.revision.identities_in_helper(finding, new)
            for entry, old in by_rule[new.rule]:
                # The entry's call may have been extracted into the helper that is now blamed.
                extracted = (inner for inner in inside if _has_moved(old, inner) and self._same_call(old, inner))
                # What was accepted as a default finding is no news in the strict tier.
                is_same = old.tier in ("default", new.tier) and (self._same_call(old, new) or any(extracted))
                if is_same and self._same_controller(old, new, moved_to):
                    candidates.append((_distance(old, new), index, entry))
        return one_to_one(candidates)

    def _same_call(self, old: Identity, new: Identity) -> bool:
        if old.types and new.types and old.types != new.types:
            return False
        if old.call != new.call and not (old.body == new.body != "" and not self.revision.files_with(old.call)):
            return False
        pairs = list(zip(old.sites, new.sites, strict=False))
        is_untouched = bool(pairs) and all((was.owner, was.text) == (now.owner, now.text) for was, now in pairs)
        was, now = Counter(old.arguments), Counter(new.arguments)
        if not (is_untouched or was <= now or (now and now <= was)):
            return False
        # A call that hands down the arguments matters only where the finding passes another in its place.
        owners = {site.owner for site in new.sites}
        sites = (site for index, site in enumerate(old.sites) if index == 0 or site.owner in owners)
        return not any(self._is_another_call(site, new.sites) for site in sites)

    def _is_another_call(self, old: Site, sites: Collection[Site]) -> bool:
        """Whether the entry's call is still in its function, and is not one of the finding's."""
        copies = [site for site in self.revision.sites(old.path, old.function).values() if site.text == old.text]
        if own := [site.before for site in copies if site in sites]:
            return old.before not in own and any(site.before == old.before for site in copies)
        return bool(copies) and copies[0].copies >= old.copies

    def _same_controller(self, old: Identity, new: Identity, moved_to: Callable[[Identity], set[str]]) -> bool:
        is_near = old.controller_path == new.controller_path
        owner = (old.controller_path, old.controller)
        if owner == (new.controller_path, new.controller):
            return old.subject == new.subject or not self.revision.declares(*owner, old.subject)
        if old.controller and owner in [(new.path, new.function), *(site.owner for site in new.sites)]:
            return True  # a helper that has gained a caller
        if new.controller and _has_moved(old, new) and self.revision.calls(*owner, new.controller) and is_near:
            return True  # a helper that was extracted, and is analysed on its own
        if old.subject and new.subject and old.subject != new.subject:
            return False
        # It was renamed or moved. If it went to a file that this run leaves out, the finding is a copy.
        return self.is_gone(*owner, old.subject) and moved_to(old) <= {new.controller_path}

    def _moved_to(self, old: Identity, ruled_out: set[str]) -> set[str]:
        """The files that this run leaves out, and to which the entry's controller may have moved."""
        paths = set(self.revision.files_with(old.controller)) - ruled_out if old.controller and old.subject else set()
        return {path for path in paths if self.revision.declares(path, old.controller, old.subject)}


def one_to_one(candidates: Iterable[tuple[tuple[bool, ...], int, int]]) -> dict[int, int]:
    """Pairs findings with entries, the nearest first. Each candidate is a distance, a finding and an entry."""
    pairs: dict[int, int] = {}
    used: set[int] = set()
    for _, finding, entry in sorted(candidates):
        if finding not in pairs and entry not in used:
            pairs[finding] = entry
            used.add(entry)
    return pairs


def _has_moved(old: Identity, new: Identity) -> bool:
    return bool(old.sites and new.sites) and old.sites[0].owner != new.sites[0].owner


def _distance(old: Identity, new: Identity) -> tuple[bool, ...]:
    return (
        old.controller != new.controller,
        old.controller_path != new.controller_path,
        old.call != new.call,
        old.arguments != new.arguments,
        old.function != new.function,
        [site.text for site in old.sites] != [site.text for site in new.sites],
        [site.before for site in old.sites] != [site.before for site in new.sites],
        old.tier != new.tier,
    )
