"""`--format sarif`: SARIF 2.1.0, with each trace as a code flow."""

from __future__ import annotations

import os
from urllib.parse import quote

from reconlint import __version__
from reconlint.findings.model import Fix, Step
from reconlint.findings.result import Entry, Result, RuleInfo
from reconlint.ir.source import Region
from reconlint.output.excerpt import first_line
from reconlint.output.safe import to_json
from reconlint.output.summary import headline

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
MAX_DESCRIPTION = 1024


def render(result: Result) -> str:
    indexes = {rule.name: index for index, rule in enumerate(result.rules)}
    notifications = [{"level": "note", "message": _message(note)} for note in (*result.notes, headline(result))]
    run = {
        "tool": {"driver": {"name": "reconlint", "version": __version__, "rules": list(map(_rule, result.rules))}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(entry, indexes[entry.finding.rule]) for entry in result.entries],
    }
    return to_json({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(rule: RuleInfo) -> dict[str, object]:
    what_it_does = rule.page.partition("## What it does")[2].strip().partition("\n\n")[0]
    return {
        "id": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": (" ".join(what_it_does.split()) or rule.summary)[:MAX_DESCRIPTION]},
        "help": {"text": rule.page, "markdown": rule.page},
        "defaultConfiguration": {"level": rule.severity},
        "properties": {"tags": ["correctness", *filter(None, [rule.family])]},
    }


def _result(entry: Entry, rule_index: int) -> dict[str, object]:
    finding = entry.relative_to(entry.repository)
    flow = [
        {"location": {**_location(step), "message": _message(step.label or finding.message)}}
        for step in finding.trace or (finding.at,)
    ]
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _message(f"{finding.message}\nHelp: {finding.help}"),
        "locations": [_location(finding.at)],
        "codeFlows": [{"threadFlows": [{"locations": flow}]}],
        "partialFingerprints": {"reconlint/v1": entry.fingerprint},
        "properties": {"tier": finding.tier},
        **({"fixes": [_fix(finding.fix)]} if finding.fix else {}),
    }


def _fix(fix: Fix) -> dict[str, object]:
    replacements = [
        {"deletedRegion": _region(edit.region), "insertedContent": {"text": edit.text}} for edit in fix.edits
    ]
    change = {"artifactLocation": _artifact(fix.edits[0].region), "replacements": replacements}
    return {"description": _message(fix.title), "artifactChanges": [change]}


def _message(text: str) -> dict[str, str]:
    # In a SARIF message `[text](target)` is a link, which quoted code such as `handlers[0](1)` must not become.
    return {"text": text.replace("](", "\\](")}


def _location(step: Step) -> dict[str, object]:
    region = first_line(step)  # a pull request shows an alert only if all of its lines are in the diff
    return {"physicalLocation": {"artifactLocation": _artifact(region), "region": _region(region)}}


def _artifact(region: Region) -> dict[str, str]:
    return {"uri": quote(os.fsencode(region.path)), "uriBaseId": "%SRCROOT%"}


def _region(region: Region) -> dict[str, int]:
    return {
        "startLine": region.line,
        "startColumn": region.column,
        "endLine": region.end_line,
        "endColumn": region.end_column,
    }
