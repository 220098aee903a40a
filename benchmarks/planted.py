"""Puts each bug of plants.jsonl into a copy of a real controller, and prints how many reconlint reports.

A plant counts if the edit adds a default finding of its rule, whose place or trace touches the plant's lines.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import checkouts
from checkouts import HERE, Finding, RunFailed, share, table

Plant: TypeAlias = dict[str, Any]

CAUGHT = "caught"


def apply(plant: Plant, tree: Path) -> None:
    """Each edit replaces lines `first` to `last`, or inserts before `first` if `last` is smaller."""
    for edit in sorted(plant["edits"], key=lambda edit: edit["first"], reverse=True):
        file = tree / edit["path"]
        lines = file.read_bytes().splitlines(keepends=True)
        file.unlink()  # it is a hard link, which other trees share
        file.write_bytes(b"".join([*lines[: edit["first"] - 1], edit["text"].encode(), *lines[edit["last"] :]]))


def blamed(plant: Plant, findings: Sequence[Finding], edits: Sequence[dict[str, Any]] = ()) -> set[tuple[str, int]]:
    """The places of the findings that touch the plant, numbered as they will be after these edits."""

    def place(step: Finding) -> tuple[str, int]:
        above = [edit for edit in edits if edit["path"] == step["path"] and edit["last"] < step["line"]]
        growth = sum(edit["text"].count("\n") - (edit["last"] - edit["first"] + 1) for edit in above)
        return step["path"], step["line"] + growth

    first, last = plant["lines"]
    region = {(plant["path"], line) for line in range(first, last + 1)}
    of_rule = (finding for finding in findings if finding["rule"] == plant["rule"])
    return {place(finding) for finding in of_rule if region & set(map(place, [finding, *finding["trace"]]))}


def verdict(plant: Plant, trees: checkouts.Checkouts, command: Sequence[str]) -> str:
    original = trees.tree(plant["repo"], plant["commit"])
    paths = sorted({edit["path"] for edit in plant["edits"]})
    before = blamed(plant, checkouts.check(command, original, *paths), plant["edits"])
    with tempfile.TemporaryDirectory(dir=trees.work) as scratch:
        edited = Path(shutil.copytree(original, Path(scratch, "tree"), copy_function=os.link))
        apply(plant, edited)
        after = blamed(plant, checkouts.check(command, edited, *paths))
    return CAUGHT if after - before else "missed"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    checkouts.add_options(parser)
    parser.add_argument("--plants", type=Path, default=HERE / "plants.jsonl")
    options = parser.parse_args(arguments)

    trees = checkouts.from_options(options)
    groups = defaultdict(list)
    for plant in map(json.loads, options.plants.read_text(encoding="utf-8").splitlines()):
        try:
            result = verdict(plant, trees, options.command)
        except RunFailed as error:
            result = f"failed to run ({error})"
        if result != CAUGHT:
            print(f"- {result}: {plant['id']}")
        for group in ((0, f"`{plant['rule']}`"), (1, plant["lang"].capitalize()), (2, "**All**")):
            groups[group].append(result == CAUGHT)
    rows = [[name, share(sum(caught), len(caught))] for (_, name), caught in sorted(groups.items())]
    print(f"\n{table(['Plants', 'Caught'], rows)}")


if __name__ == "__main__":
    main()
