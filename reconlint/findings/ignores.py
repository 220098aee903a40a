"""Ignore comments: `//reconlint:ignore RULE reason`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from reconlint.errors import suggest
from reconlint.findings.model import Finding, Step
from reconlint.ir.source import Comment

BAD_IGNORE = "bad-ignore"

# It may follow another tool's directive in the same comment. "reconlint: some prose" is not one.
_DIRECTIVE = re.compile(
    r"(?:^|\s)(?://|/\*|#)\s*(?P<directive>reconlint:(?:\s+(?=ignore\b))?(?P<verb>[\w-]+)"
    r"[ \t]*(?P<rules>[\w-]+(?:,[ \t]*[\w-]+)*)?(?P<reason>.*))"
)


class Ignore(NamedTuple):
    """One rule that a well-formed comment names."""

    rule: str
    line: int  # the line whose findings it hides
    at: Step
    directive: str

    @property
    def target(self) -> tuple[str, str, int]:
        return self.rule, self.at.region.path, self.line

    def unused(self) -> Finding:
        message = f"this comment hides no `{self.rule}` finding, and would hide the next real one here"
        remedy = "remove the comment, or move it to the finding's line or the line above"
        return _finding(self.at._replace(label="hides nothing"), f"{self.rule} {self.directive}", message, remedy)


def target_of(finding: Finding) -> tuple[str, str, int]:
    """Equal to the `target` of each comment that hides this finding."""
    return finding.rule, finding.at.region.path, finding.at.region.line


def parse(comments: Iterable[tuple[Comment, str]], known: Collection[str]) -> tuple[list[Ignore], list[Finding]]:
    """The well-formed comments, and a finding for each of the others."""
    ignores: list[Ignore] = []
    malformed = []
    for comment, line in comments:
        if not (match := _DIRECTIVE.search(comment.text)):
            continue
        at = Step(comment.region, "has no effect", line)
        rules = re.findall(r"[\w-]+", match["rules"] or "")
        if fault := _fault(match["verb"], rules, match["reason"], known):
            form = f"{'# ' if comment.text.startswith('#') else '//'}reconlint:ignore RULE reason"
            malformed.append(
                _finding(at, match["directive"], fault, f"write `{form}`; `reconlint rules` lists the rules")
            )
            continue
        # A comment after code speaks for that code only.
        stands_alone = not line[: comment.region.column - 1].strip()
        hidden_line = comment.region.end_line + 1 if stands_alone else comment.region.line
        ignores += [Ignore(rule, hidden_line, at, match["directive"]) for rule in dict.fromkeys(rules)]
    return ignores, malformed


def _fault(verb: str, rules: list[str], reason: str, known: Collection[str]) -> str | None:
    if verb != "ignore":
        return f"`reconlint:{verb}` is not a directive; did you mean `reconlint:ignore`?"
    if not rules:
        return "this ignore comment names no rule"
    for rule in rules:
        if rule not in known:
            return f"this ignore comment names `{rule}`, which is not a rule; {suggest(rule, known)}"
    if not re.search(r"\w", reason):
        return "this ignore comment gives no reason"
    return None


def _finding(at: Step, code: str, message: str, remedy: str) -> Finding:
    at = at._replace(code=code)
    return Finding(BAD_IGNORE, "warning", "default", message, remedy, at, (at,))
