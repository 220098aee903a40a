"""Scores reconlint on real bugs, their fixes and correct look-alikes.

cases.jsonl points into public repositories. It is model-labelled, and its cases were used in development.
A bug counts if a finding of its rule touches its lines, and is gone at the commit that fixes it.
A clean case counts if no finding of its rule lies in its lines.
"""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import checkouts
from checkouts import HERE, Checkouts, CommitMissing, Finding, RunFailed

OK = "ok"


class Case(NamedTuple):
    kind: str  # "bug" or "clean"
    rule: str
    tier: str  # which run is judged: "default" or "strict"
    lang: str
    repo: str
    commit: str
    fixed: str | None
    path: str
    lines: range

    @classmethod
    def of(cls, record: dict[str, Any]) -> Case:
        first, last = record["lines"]
        fields = {"fixed": None, **record, "lines": range(first, last + 1)}
        return cls._make(fields[name] for name in cls._fields)


class Scorer:
    def __init__(self, trees: Checkouts, command: Sequence[str]) -> None:
        self.trees = trees
        self.command = command
        self._findings = cache(self._check)

    def verdict(self, case: Case) -> str:
        try:
            return self._judge(case)
        except RunFailed as error:
            return f"failed to run: {error}"

    def _judge(self, case: Case) -> str:
        tree = self.trees.tree(case.repo, case.commit)
        hits = self._hits(case, tree, case.lines)
        if case.kind == "clean":
            return "false alarm" if hits else OK
        if not hits:
            return "missed"
        fixed = self.trees.tree(case.repo, case.fixed) if case.fixed else None
        if fixed and (fixed / case.path).exists():
            lines = carry_over(case.lines, (tree / case.path).read_bytes(), (fixed / case.path).read_bytes())
            if self._hits(case, fixed, lines) >= hits:
                return "survives the fix"
        return OK

    def _hits(self, case: Case, tree: Path, lines: range) -> int:
        """Any step of a trace can point at a bug, but only the finding's own place makes a false alarm."""
        count = 0
        for finding in self._findings(tree, case.path, case.tier):
            steps = [finding, *(finding["trace"] if case.kind == "bug" else ())]
            if finding["rule"] == case.rule:
                count += any(step["path"] == case.path and step["line"] in lines for step in steps)
        return count

    def _check(self, tree: Path, path: str, tier: str) -> list[Finding]:
        return checkouts.check(self.command, tree, *(["--strict"] if tier == "strict" else []), path)


def carry_over(lines: range, old: bytes, new: bytes) -> range:
    """Where these lines are in the new text. An edit that touches them counts as a whole."""
    spans = []
    matcher = SequenceMatcher(a=old.splitlines(), b=new.splitlines(), autojunk=False)
    for change, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        kept = range(max(lines.start, old_from + 1), min(lines.stop, old_to + 1))
        if kept and change == "equal":
            spans.append(range(kept.start + new_from - old_from, kept.stop + new_from - old_from))
        elif kept:
            spans.append(range(new_from + 1, new_to + 1))
    return range(spans[0].start, spans[-1].stop)


def summary(judged: Sequence[tuple[Case, str]]) -> str:
    groups = {
        f"`{rule}`": [it for it in judged if it[0].rule == rule] for rule in sorted({it.rule for it, _ in judged})
    }
    groups |= {name: [it for it in judged if it[0].lang == name.lower()] for name in ("Go", "Python")}
    groups["**All**"] = list(judged)
    rows = []
    for name, group in groups.items():
        columns: dict[str, list[str]] = {"default": [], "strict": [], "clean": []}
        for case, verdict in group:
            columns[case.tier if case.kind == "bug" else "clean"].append(verdict)
        rows.append([name, *(f"{it.count(OK)}/{len(it)}" if it else "-" for it in columns.values())])
    return checkouts.table(["Rule", "Default bugs", "Strict bugs", "Clean"], rows)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    checkouts.add_options(parser)
    parser.add_argument("--cases", type=Path, default=HERE / "cases.jsonl")
    parser.add_argument("--rule", action="append", help="score only this rule; may be repeated")
    parser.add_argument("--repo", action="append", help="score only this OWNER/NAME; may be repeated")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many runs at a time")
    parser.add_argument("--verdicts", type=Path, help="also write each case with its verdict, as JSON lines")
    options = parser.parse_args(arguments)

    records = [json.loads(line) for line in options.cases.read_text(encoding="utf-8").splitlines()]
    for field, wanted in (("rule", options.rule), ("repo", options.repo)):
        records = [it for it in records if not wanted or it[field] in wanted]
    if not records:
        parser.error("no case matches")
    cases = list(map(Case.of, records))
    trees = checkouts.from_options(options)
    for case in cases:  # before the threads start, so that they do not export one tree twice
        with suppress(CommitMissing):  # its verdict will say so
            trees.tree(case.repo, case.commit)
            trees.tree(case.repo, case.fixed or case.commit)

    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = list(pool.map(Scorer(trees, options.command).verdict, cases))
    judged = list(zip(cases, verdicts, strict=True))
    for case, verdict in judged:
        if verdict != OK:
            place = f"{trees.place(case.repo, case.commit) / case.path}:{case.lines.start}"
            print(f"- {verdict}: {case.rule} ({case.tier}) {place}")
    print(f"\n{summary(judged)}")
    if options.verdicts:
        lines = (json.dumps({**it, "verdict": verdict}) for it, verdict in zip(records, verdicts, strict=True))
        options.verdicts.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    main()
