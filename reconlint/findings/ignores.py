"""Ignore comments: `//reconlint:ignore RULE reason`."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from reconlint.errors import suggest
from reconlint.findings.model import Finding, Step
from reconlint.ir.source import Comment

BAD_IGNORE = "bad-ignore"

# It may follow another tool's directive in the same comment. "reconlint: some prose" is not one.
_DIRECTIVE = re.compile(
    r"(?:^|\s)(?://|/\*|#)\s*(?P<directive>reconlint:(?:\s+(?=ignore\b))?(?P<verb>[\w-]+)"
    r"[ \t]*(?P<rules>[\w-]+(?:@[\w.]+)?(?:,[ \t]*[\w-]+(?:@[\w.]+)?)*)?(?P<reason>.*))"
)
_OTHER_DIRECTIVE = re.compile(r"(?://|#)\s*(?:nolint|noqa|#?nosec|\+|[a-z-]+:)")


class Ignore(NamedTuple):
    """One rule that a well-formed comment names."""

    rule: str
    controller: str  # empty if it speaks for every controller
    line: int  # the line whose findings it hides
    at: Step
    directive: str

    def hides(self, finding: Finding) -> bool:
        if finding.rule != self.rule or self.controller not in ("", finding.controller):
            return False
        steps = [finding.at]
        if finding.is_in_helper:
            # The helper may be shared, so the controller's own part of the trace can carry the comment too.
            steps += [step for step in finding.trace if step.function == finding.controller]
        return any((step.region.path, step.region.line) == (self.at.region.path, self.line) for step in steps)

    def unused(self) -> Finding:
        message = f"this comment hides no `{self.rule}` finding, and would hide the next real one here"
        remedy = "remove the comment, or move it to the finding's line or the line above"
        return _finding(self.at._replace(label="hides nothing"), f"{self.rule} {self.directive}", message, remedy)


def parse(comments: Sequence[tuple[Comment, str]], known: Collection[str]) -> tuple[list[Ignore], list[Finding]]:
    """The well-formed directives among comments and their source lines, and a finding for each of the others."""
    alone = {
        (comment.region.path, comment.region.line): comment for comment, line in comments if _is_alone(comment, line)
    }
    ignores: list[Ignore] = []
    malformed = []
    for comment, line in comments:
        if not (match := _DIRECTIVE.search(comment.text)):
            continue
        # A comment after code speaks for that code. One that stands alone speaks for the code under its block.
        path, target, reason = comment.region.path, comment.region.line, match["reason"]
        while below := alone.get((path, target)):
            target = below.region.end_line + 1
            if below is not comment and not _OTHER_DIRECTIVE.match(below.text):
                reason += below.text
        at = Step(comment.region, "has no effect", line)
        names = re.findall(r"([\w-]+)(?:@([\w.]+))?", match["rules"] or "")  # each a rule and a controller
        if fault := _fault(match["verb"], [rule for rule, _ in names], reason, known):
            form = f"{'# ' if comment.text.startswith('#') else '//'}reconlint:ignore RULE reason"
            malformed.append(
                _finding(at, match["directive"], fault, f"write `{form}`; `reconlint rules` lists the rules")
            )
        else:
            ignores += [Ignore(rule, owner, target, at, match["directive"]) for rule, owner in dict.fromkeys(names)]
    return ignores, malformed


def _is_alone(comment: Comment, line: str) -> bool:
    region = comment.region
    after = line[region.end_column - 1 :] if region.end_line == region.line else ""
    return not line[: region.column - 1].strip() and not after.strip()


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
