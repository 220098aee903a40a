from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.queries.identity.inventories import Init, inits
from reconlint.analysis.report import Note, Report, name_of
from reconlint.rule import Rule

# By whether the name and the ID are fixed: what is new each time, and what follows.
OUTCOMES = {
    (False, False): ("name and ID", "the next apply skips the existing resources (inventory policy NoMatch)"),
    (False, True): ("name", "each apply starts from an empty inventory, so nothing is ever pruned"),
    (True, False): ("ID", "the next apply fails, because the inventory in the cluster has another ID"),
}


def check(controller: Controller) -> Iterator[Report]:
    for init in inits(controller):
        if not (init.name.fixed and init.id.fixed) and not init.restored:
            yield report(init)


def report(init: Init) -> Report:
    new, cost = OUTCOMES[init.name.fixed, init.id.fixed]
    loose = [it for it in (init.name, init.id) if not it.fixed]
    trace: list[Note] = []
    if init.wipe:
        cause = "the folder is wiped, so"
        trace += [(site, f"calls {name_of(site)}") for site in init.wipe[:-1] if site not in init.calls]
        trace.append((init.wipe[-1], "this removes the inventory file"))
    elif init.temporary:
        cause = "the folder is temporary, so"
        trace.append((init.temporary, "each run starts in a new folder"))
    else:
        cause = "with `--force`," if init.forced else "if the folder is ever made afresh,"
    trace += [(it.changing, f"this gives `{it.flag}` another value each time") for it in loose if it.changing]
    trace += [(site, f"calls {name_of(site)}") for site in init.calls[:-1] if site not in init.wipe]
    flags = " and ".join(f"`{it.flag}`" for it in loose)
    return Report(
        f"{cause} `kpt live init` gives the inventory a new {new}; {cost}",
        f"pass {flags} with the same value on every run, and a value that no other package uses",
        (init.calls[-1], f"{flags} {'are' if len(loose) > 1 else 'is'} not fixed"),
        trace,
        strict=init.open_ended or not (init.wipe or init.temporary or init.forced),
    )


RULE = Rule(
    "unstable-inventory",
    "identity",
    "error",
    "`kpt live init` gives a regenerated package a new inventory name or ID on every run.",
    check,
)
