"""Prints sample.tsv: the repositories on which a change to the engine is compared with 0.4.0.

It takes the `corpus` set and every repository with a labelled Python finding. A seeded draw fills the rest, and favours
repositories whose labelled findings span many rules. New labels change the draw, so sample.tsv is the record.
"""

from __future__ import annotations

import random
from collections import defaultdict

from checkouts import HERE, read_rows

SIZE = 200
SEED = 1
WEIGHT_PER_RULE = 10  # a repository with no labelled finding weighs 1
TOO_COMMON = "requeue-with-error"


def main() -> None:
    labels = read_rows(HERE / "labels.tsv")
    python = {label["repository"] for label in labels if label["path"].endswith(".py")}
    rules = defaultdict(set)
    for label in labels:
        if label["rule"] != TOO_COMMON:
            rules[label["repository"]].add(label["rule"])
    chosen, pool = {}, []
    for row in read_rows(HERE / "repositories.tsv"):
        if row["repository"] in python or row["set"] == "corpus":
            chosen[row["repository"]] = "python" if row["repository"] in python else "corpus"
        else:
            pool.append(row["repository"])
    generator = random.Random(SEED)
    while len(chosen) < SIZE:
        [drawn] = generator.choices(pool, [1 + WEIGHT_PER_RULE * len(rules[name]) for name in pool])
        pool.remove(drawn)
        chosen[drawn] = "drawn"
    print("repository\tchosen", *(f"{name}\t{why}" for name, why in sorted(chosen.items())), sep="\n")


if __name__ == "__main__":
    main()
