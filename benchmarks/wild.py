"""Runs reconlint on whole repositories at pinned commits, and measures how many of its findings are real.

labels.tsv holds the verdicts on findings. It is model-labelled.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypedDict

import checkouts
import reach
from checkouts import HERE, Finding, RunFailed, read_rows, table
from reconlint.errors import InternalError
from reconlint.rule import NOT_ANALYSED

SAMPLE_SIZE = 30
LABEL_COLUMNS = ("repository", "rule", "path", "line", "verdict", "note")
VERDICTS = ("real", "false")


class Outcome(TypedDict):
    commit: str
    set: str
    findings: list[Finding]
    entry_points: list[tuple[str, int, str]]
    crash: str


Run: TypeAlias = dict[str, Outcome]  # by repository


class Key(NamedTuple):
    """What a label is attached to."""

    repository: str
    rule: str
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.repository} {self.path}:{self.line} {self.rule}"


def findings_of(run: Run) -> dict[Key, Finding]:
    pairs = ((repository, it) for repository, outcome in run.items() for it in outcome["findings"])
    return {Key(repository, it["rule"], it["path"], it["line"]): it for repository, it in pairs}


def by_rule(run: Run) -> dict[str, list[Key]]:
    """The findings that can be real or false."""
    found = defaultdict(list)
    for key, finding in findings_of(run).items():
        if key.rule != NOT_ANALYSED and finding["tier"] == "default":
            found[key.rule].append(key)
    return dict(sorted(found.items()))


def measure(options: argparse.Namespace) -> Run:
    trees = checkouts.from_options(options)
    rows = [it for it in read_rows(options.repositories) if options.set in (None, it["set"])]
    rows = [it for it in rows if not options.repo or it["repository"] in options.repo]
    if not rows:
        sys.exit("no repository matches")
    run: Run = {}
    for number, row in enumerate(rows, 1):
        print(f"{number}/{len(rows)} {row['repository']}", file=sys.stderr)
        tree = trees.tree(row["repository"], row["commit"])
        outcome = Outcome(commit=row["commit"], set=row["set"], findings=[], entry_points=[], crash="")
        try:
            outcome["findings"] = checkouts.check(options.command, tree, *(["--strict"] if options.strict else []))
            outcome["entry_points"] = reach.entry_points(tree)
        except (RunFailed, InternalError) as error:
            outcome["crash"] = str(error)
        run[row["repository"]] = outcome
    return run


def overview(run: Run) -> Iterator[str]:
    counts = [(f"`{rule}`", len(keys), len({it.repository for it in keys})) for rule, keys in by_rule(run).items()]
    yield table(["Rule", "Default findings", "Repositories"], counts)
    ways = (reach.FRAMEWORK, reach.OPEN, reach.MISSED)
    points = [(repository, *it) for repository, outcome in run.items() for it in outcome["entry_points"]]
    rows = []
    for suffix, (name, _) in reach.SEARCHES.items():
        tally = Counter(how for _, path, _, how in points if path.endswith(suffix))
        rows.append([name, tally.total(), *(tally[it] for it in ways)])
    yield table(["", "By text search", *(it.capitalize() for it in ways)], rows)
    missed = [f"{repository} {path}:{line}" for repository, path, line, how in points if how == reach.MISSED]
    yield listing("Entry points that were not analysed", missed)
    skipped = [f"{key}: {it['message']}" for key, it in findings_of(run).items() if key.rule == NOT_ANALYSED]
    yield listing(f"`{NOT_ANALYSED}` findings", skipped)
    yield listing("Crashes", [f"{repository}: {it['crash']}" for repository, it in run.items() if it["crash"]])


def changes(old: Run, new: Run) -> Iterator[str]:
    """Only repositories that both runs finished, at the same commit, can be compared."""
    shared = [it for it in new if it in old and old[it]["commit"] == new[it]["commit"]]
    shared = [it for it in shared if not (old[it]["crash"] or new[it]["crash"])]
    before, after = (findings_of({it: run[it] for it in shared}) for run in (old, new))
    yield f"Compared on {len(shared)} of {len(new)} repositories."
    for title, one, other in (("Added", after, before), ("Removed", before, after)):
        moved = [key for key in sorted(one) if key not in other or other[key]["tier"] != one[key]["tier"]]
        yield listing(title, [f"{key} ({one[key]['tier']}): {one[key]['message']}" for key in moved])


def sample(run: Run, seed: int, size: int) -> list[Key]:
    """Ordering by a hash keeps most of a sample, and so its labels, when a few findings come or go."""

    def rank(key: Key) -> bytes:
        return hashlib.sha256(f"{seed} {key}".encode()).digest()

    return [key for keys in by_rule(run).values() for key in sorted(sorted(keys, key=rank)[:size])]


def read_labels(path: Path) -> dict[Key, tuple[str, str]]:
    """The verdict and the note of each finding that has a verdict."""
    labels = {}
    for row in read_rows(path):
        key = Key(row["repository"], row["rule"], row["path"], int(row["line"]))
        if row["verdict"] in VERDICTS:
            labels[key] = row["verdict"], row["note"] or ""
        elif row["verdict"]:
            sys.exit(f"{path}: the verdict on {key} must be `real` or `false`, not `{row['verdict']}`")
    return labels


def precision(run: Run, labels: dict[Key, tuple[str, str]]) -> str:
    """A label counts only while its finding is reported."""
    sets = sorted({it["set"] for it in run.values()})
    groups = {f"`{rule}`": keys for rule, keys in by_rule(run).items()}
    groups["**All**"] = [key for keys in groups.values() for key in keys]

    def cell(keys: Sequence[Key]) -> str:
        verdicts = [labels[it][0] for it in keys if it in labels]
        real = verdicts.count("real")
        return f"{real}/{len(verdicts)} ({real / len(verdicts):.0%})" if verdicts else "-"

    rows = []
    for name, keys in groups.items():
        in_sets = ([it for it in keys if run[it.repository]["set"] == one] for one in sets)
        rows.append([name, len(keys), *map(cell, in_sets), cell(keys)])
    return table(["Rule", "Findings", *(f"Real, {it}" for it in sets), "Real, all sets"], rows)


def listing(title: str, items: Sequence[str]) -> str:
    return "\n".join([f"{title}: {len(items)}", *(f"- {it}" for it in items)])


def load(path: Path, only: str | None = None) -> Run:
    run: Run = json.loads(path.read_text(encoding="utf-8"))
    return {repository: it for repository, it in run.items() if only in (None, it["set"])}


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    run = actions.add_parser("run", help="check the repositories and save the findings")
    draw = actions.add_parser("sample", help="print rows for labels.tsv: a seeded sample of each rule's findings")
    rate = actions.add_parser("precision", help="print the share of labelled findings that are real")
    for action in (run, draw, rate):
        action.add_argument("findings", type=Path, help="the JSON file that `run` writes")
        action.add_argument("--set", help="only the repositories of this set")
    checkouts.add_options(run)
    run.add_argument("--repositories", type=Path, default=HERE / "repositories.tsv")
    run.add_argument("--repo", action="append", help="only this OWNER/NAME; may be repeated")
    run.add_argument("--strict", action="store_true", help="also save strict findings")
    run.add_argument("--against", type=Path, metavar="OLD", help="show what is added and removed since that run")
    draw.add_argument("--seed", type=int, default=1)
    draw.add_argument("--size", type=int, default=SAMPLE_SIZE, help="at most this many findings of each rule")
    for action in (draw, rate):
        action.add_argument("--labels", type=Path, default=HERE / "labels.tsv")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    if options.action == "run":
        old = load(options.against) if options.against else None
        run = measure(options)
        options.findings.write_text(json.dumps(run, indent=1) + "\n", encoding="utf-8")
        print(*overview(run), *(changes(old, run) if old is not None else ()), sep="\n\n")
        return int(any(it["crash"] for it in run.values()))
    run, labels = load(options.findings, options.set), read_labels(options.labels)
    if options.action == "precision":
        print(precision(run, labels))
    else:
        print(*LABEL_COLUMNS, sep="\t")
        for key in sample(run, options.seed, options.size):
            print(*key, *labels.get(key, ("", "")), sep="\t")
    return 0


if __name__ == "__main__":
    sys.exit(main())
