"""`--statistics`: how many findings each rule has."""

from __future__ import annotations

from collections import Counter

from reconlint.findings.result import Result
from reconlint.output import summary
from reconlint.output.safe import to_json


def render(result: Result, as_json: bool = False) -> str:
    counts = Counter(entry.finding.rule for entry in result.entries)
    rows = sorted(counts.items(), key=lambda row: (-row[1], row[0]))
    summaries = {rule.name: rule.summary for rule in result.rules}
    if as_json:
        return to_json([{"rule": rule, "count": count, "summary": summaries[rule]} for rule, count in rows])
    digits, letters = len(str(max(counts.values(), default=0))), max(map(len, counts), default=0)
    table = "".join(f"{count:>{digits}}  {rule:<{letters}}  {summaries[rule]}\n" for rule, count in rows)
    return (table and f"{table}\n") + summary.render(result)
