"""Runs reconlint on whole repositories at pinned commits, and measures how many of its findings are real.

labels.tsv holds the verdicts on findings. It is model-labelled.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeAlias, TypedDict

import checkouts
import regressions
from checkouts import HERE, Finding, Key, RunFailed, read_rows, share, table

NOT_ANALYSED = "not-analysed"
SAMPLE_SIZE = 30
LABEL_COLUMNS = ("repository", "rule", "path", "line", "verdict", "note")
VERDICTS = ("real", "false")


class Outcome(TypedDict):
    commit: str
    set: str
    findings: list[Finding]
    cpu_seconds: float
    crash: str


Run: TypeAlias = dict[str, Outcome]  # by repository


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
    rows = [row for row in read_rows(options.repositories) if options.set in (None, row["set"])]
    rows = [row for row in rows if not options.repo or row["repository"] in options.repo]
    if options.sample:
        sampled = {row["repository"] for row in read_rows(HERE / "sample.tsv")}
        rows = [row for row in rows if row["repository"] in sampled]
    if not rows:
        sys.exit("no repository matches")
    run: Run = {}
    for number, row in enumerate(rows, 1):
        print(f"{number}/{len(rows)} {row['repository']}", file=sys.stderr)
        outcome = Outcome(commit=row["commit"], set=row["set"], findings=[], cpu_seconds=0, crash="")
        try:
            tree = trees.tree(row["repository"], row["commit"])
            started = children_cpu_seconds()
            outcome["findings"] = checkouts.check(options.command, tree, *(["--strict"] if options.strict else []))
            outcome["cpu_seconds"] = round(children_cpu_seconds() - started, 2)
        except RunFailed as error:
            outcome["crash"] = str(error)
        run[row["repository"]] = outcome
    return run


def children_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def overview(run: Run) -> Iterator[str]:
    counts = [(f"`{rule}`", len(keys), len({it.repository for it in keys})) for rule, keys in by_rule(run).items()]
    yield table(["Rule", "Default findings", "Repositories"], counts)
    skipped = [f"{key}: {it['message']}" for key, it in findings_of(run).items() if key.rule == NOT_ANALYSED]
    yield listing(f"`{NOT_ANALYSED}` findings", skipped)
    yield listing("Failed to run", [f"{repository}: {it['crash']}" for repository, it in run.items() if it["crash"]])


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
        return share(verdicts.count("real"), len(verdicts))

    rows = []
    for name, keys in groups.items():
        in_sets = ([it for it in keys if run[it.repository]["set"] == one] for one in sets)
        rows.append([name, len(keys), *map(cell, in_sets), cell(keys)])
    return table(["Rule", "Findings", *(f"Real, {it}" for it in sets), "Real, all sets"], rows)


def against_release(run: Run, saved: Path, labels: dict[Key, tuple[str, str]], rules: Sequence[str]) -> Iterator[str]:
    finished = {repository: outcome for repository, outcome in run.items() if not outcome["crash"]}
    yield f"Compared on {len(finished)} of {len(run)} repositories."
    verdicts = {key: verdict for key, (verdict, _) in labels.items()}
    old = [finding for finding in regressions.read(saved) if finding.key.repository in finished]
    changed = list(regressions.compare(old, regressions.located(findings_of(finished)), verdicts))
    changed = [change for change in changed if change.key.rule != NOT_ANALYSED]
    changed = [change for change in changed if not rules or change.key.rule in rules]
    yield regressions.summary(changed)
    for fate in regressions.WORTH_READING:
        yield listing(fate.value, [str(change.key) for change in changed if change.fate is fate])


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
    compare = actions.add_parser("compare", help="print which labelled findings of the saved release a run keeps")
    save = actions.add_parser("save", help="print a run in the compact form that `compare` reads")
    for action in (run, draw, rate, compare, save):
        action.add_argument("findings", type=Path, help="the JSON file that `run` writes")
        action.add_argument("--set", help="only the repositories of this set")
    checkouts.add_options(run)
    run.add_argument("--repositories", type=Path, default=HERE / "repositories.tsv")
    run.add_argument("--repo", action="append", help="only this OWNER/NAME; may be repeated")
    run.add_argument("--sample", action="store_true", help="only the repositories of sample.tsv")
    run.add_argument("--strict", action="store_true", help="also save strict findings")
    run.add_argument("--against", type=Path, metavar="OLD", help="show what is added and removed since that run")
    draw.add_argument("--seed", type=int, default=1)
    draw.add_argument("--size", type=int, default=SAMPLE_SIZE, help="at most this many findings of each rule")
    compare.add_argument("--saved", type=Path, default=HERE / "findings-0.4.0.tsv", help="what `save` printed")
    compare.add_argument("--rule", action="append", default=[], help="only this rule; may be repeated")
    for action in (draw, rate, compare):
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
    run = load(options.findings, options.set)
    if options.action == "save":
        print(*regressions.rows(regressions.located(findings_of(run))), sep="\n")
        return 0
    labels = read_labels(options.labels)
    if options.action == "precision":
        print(precision(run, labels))
    elif options.action == "compare":
        print(*against_release(run, options.saved, labels, options.rule), sep="\n\n")
    else:
        print(*LABEL_COLUMNS, sep="\t")
        for key in sample(run, options.seed, options.size):
            print(*key, *labels.get(key, ("", "")), sep="\t")
    return 0


if __name__ == "__main__":
    sys.exit(main())
