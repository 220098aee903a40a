"""Prints the share of controllers.tsv whose life `reconlint show` understands.

The list is model-labelled and was fixed without reconlint, so a controller that it overlooks counts as not understood.
"""

from __future__ import annotations

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import checkouts
from checkouts import HERE, RunFailed, read_rows, share, table

UNDERSTOOD = "understood"


def verdict(row: dict[str, str], shown: Sequence[dict[str, Any]]) -> str:
    """One function may serve several kinds. Then each of them must be understood."""
    listed = row["path"], int(row["line"])
    matches = [
        controller
        for controller in shown
        if any((place["path"], place["line"]) == listed for place in (controller, *controller.get("handlers", ())))
    ]
    if not matches:
        return "not shown"
    if not all(controller["understood"] for controller in matches):
        return "not understood"
    # To see less must not count as understanding more.
    if not any(controller["finalizers"] for controller in matches):
        return "no finalizer seen"
    resources = (resource for controller in matches for resource in controller["resources"])
    return UNDERSTOOD if row["external"] != "yes" or any(one["external"] for one in resources) else "no create seen"


def summary(judged: Sequence[tuple[dict[str, str], str]]) -> str:
    def cell(suffix: str, external: Sequence[str]) -> str:
        verdicts = [result for row, result in judged if row["path"].endswith(suffix) and row["external"] in external]
        return share(verdicts.count(UNDERSTOOD), len(verdicts))

    groups = (("Go", ".go"), ("Python", ".py"), ("**All**", ""))
    rows = [[name, cell(suffix, ["yes", "no"]), cell(suffix, ["yes"])] for name, suffix in groups]
    return table(["Understood", "With a finalizer", "With an external create and delete"], rows)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    checkouts.add_options(parser)
    parser.add_argument("--controllers", type=Path, default=HERE / "controllers.tsv")
    parser.add_argument("--repositories", type=Path, default=HERE / "repositories.tsv")
    parser.add_argument("--repo", action="append", help="only this OWNER/NAME; may be repeated")
    options = parser.parse_args(arguments)

    commits = {row["repository"]: row["commit"] for row in read_rows(options.repositories)}
    listed = defaultdict(list)
    for row in read_rows(options.controllers):
        if not options.repo or row["repository"] in options.repo:
            listed[row["repository"]].append(row)
    if not listed:
        parser.error("no controller matches")
    trees = checkouts.from_options(options)
    judged: list[tuple[dict[str, str], str]] = []
    for number, (repository, rows) in enumerate(listed.items(), 1):
        print(f"{number}/{len(listed)} {repository}", file=sys.stderr)
        try:
            shown = checkouts.report(options.command, trees.tree(repository, commits[repository]), "show")
            judged += [(row, verdict(row, shown["controllers"])) for row in rows]
        except RunFailed as error:
            judged += [(row, f"failed to run ({error})") for row in rows]
    for row, result in judged:
        if result != UNDERSTOOD:
            external = " (external)" if row["external"] == "yes" else ""
            print(f"- {result}: {row['repository']} {row['path']}:{row['line']}{external}")
    print(f"\n{summary(judged)}")


if __name__ == "__main__":
    main()
