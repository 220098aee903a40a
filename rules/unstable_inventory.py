from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.scripts.entries import Scripts
from reconlint.analysis.scripts.execution import Place
from reconlint.analysis.scripts.inventories import Init, inits
from reconlint.analysis.scripts.report import Note, Report
from reconlint.rule import Rule

# By whether the name and the ID are fixed: what is new each time, and what follows.
OUTCOMES = {
    (False, False): ("name and ID", "the next apply skips the existing resources (inventory policy NoMatch)"),
    (False, True): ("name", "each apply starts from an empty inventory, so nothing is ever pruned"),
    (True, False): ("ID", "the next apply fails, because the inventory in the cluster has another ID"),
}


def check(scripts: Scripts) -> Iterator[Report]:
    for init in inits(scripts):
        if not (init.name.is_fixed and init.id.is_fixed) and not init.is_restored:
            yield report(init)


def report(init: Init) -> Report:
    new, cost = OUTCOMES[init.name.is_fixed, init.id.is_fixed]
    loose = [flag for flag in (init.name, init.id) if not flag.is_fixed]
    trace: list[Note] = []
    if init.wipe:
        cause = "the folder is wiped, so"
        trace += [call(place) for place in init.wipe[:-1] if place not in init.calls]
        trace.append((init.wipe[-1], "this removes the inventory file"))
    elif init.temporary:
        cause = "the folder is temporary, so"
        trace.append((init.temporary, "each run starts in a new folder"))
    else:
        cause = "with `--force`," if init.is_forced else "if the folder is ever made afresh,"
    trace += [
        (flag.changed_by, f"this gives `{flag.name}` another value each time") for flag in loose if flag.changed_by
    ]
    trace += [call(place) for place in init.calls[:-1] if place not in init.wipe]
    flags = " and ".join(f"`{flag.name}`" for flag in loose)
    return Report(
        f"{cause} `kpt live init` gives the inventory a new {new}; {cost}",
        f"pass {flags} with the same value on every run, and a value that no other package uses",
        (init.calls[-1], f"{flags} {'are' if len(loose) > 1 else 'is'} not fixed"),
        trace,
        doubt(init),
    )


def doubt(init: Init) -> str:
    if init.is_throwaway:
        return "the same run makes its own cluster, or destroys the package"
    if init.is_open_ended:
        return "some arguments cannot be read, and may be these flags"
    return "" if init.loses_inventory else "nothing is seen to wipe the folder"


def call(place: Place) -> Note:
    return place, f"runs `{place.callee}`" if place.callee else "this leads there"


RULE = Rule(
    "unstable-inventory",
    "identity",
    "error",
    "`kpt live init` gives a regenerated package a new inventory name or ID on every run.",
    check_scripts=check,
)
