from __future__ import annotations

from collections.abc import Iterator

from reconlint.analysis.controller import Controller
from reconlint.analysis.queries.identity.inventories import Init, inits
from reconlint.analysis.report import Note, Report, name_of
from reconlint.rule import Rule

PAGE = """\
## What it does

Reports a program that runs `kpt live init` on a folder whose inventory does not survive from one run to the next,
unless both `--name` and `--inventory-id` are fixed. It needs no controller: any Go or Python deploy script is read.

The inventory does not survive when the program removes the folder, one above it or its `resourcegroup.yaml`, works in
a temporary folder, or passes `--force`. A flag is not fixed when it is absent, or made from a random or clock value.
The command may be a list or a shell line, built in steps or in helpers, with its flags anywhere.

With `--strict` it also reports the command when no wipe can be seen (a fresh checkout in CI is one), and when some of
its arguments cannot be read.

It is silent when both flags are fixed, and when the program copies a saved `resourcegroup.yaml` into place. A value
from a parameter, a setting or the environment counts as fixed. Shell scripts and Makefiles are not read.

## Why it is bad

Without `--name`, kpt invents a random name; without `--inventory-id`, an ID from the time. `kpt live apply` finds the
inventory by its name, and checks by its ID that it owns each resource. So, from the second run on:

| Fixed | Result |
|---|---|
| neither | Existing resources are skipped (inventory policy NoMatch) |
| only `--inventory-id` | Each run starts a new, empty inventory, so nothing is ever pruned |
| only `--name` | The apply fails, because the inventory has another ID |
| both | Correct |

Running `init` only if `resourcegroup.yaml` is missing does not help, since the wipe has just removed it.

## Example

```python
import shutil
import subprocess


def deploy(out):
    shutil.rmtree(out, ignore_errors=True)
    shutil.copytree("manifests", out)
    subprocess.run(["kpt", "live", "init", out], check=True)
    subprocess.run(["kpt", "live", "apply", out], check=True)
```

```go
func prepare(out string) error {
	if err := os.RemoveAll(out); err != nil {
		return err
	}
	if err := os.CopyFS(out, os.DirFS("manifests")); err != nil {
		return err
	}
	return exec.Command("kpt", "live", "init", out, "--inventory-id=shop").Run()
}
```

## Use instead

Fix both. Resources that were applied under an older ID need one apply with `--inventory-policy=force-adopt`.

```python
import shutil
import subprocess


def deploy(out):
    shutil.rmtree(out, ignore_errors=True)
    shutil.copytree("manifests", out)
    subprocess.run(["kpt", "live", "init", out, "--name=shop", "--inventory-id=shop"], check=True)
    subprocess.run(["kpt", "live", "apply", out], check=True)
```

```go
func prepare(out string) error {
	if err := os.RemoveAll(out); err != nil {
		return err
	}
	if err := os.CopyFS(out, os.DirFS("manifests")); err != nil {
		return err
	}
	return exec.Command("kpt", "live", "init", out, "--name=shop", "--inventory-id=shop").Run()
}
```
"""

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
        f"pass {flags} with the same value on every run",
        (init.calls[-1], f"{flags} {'are' if len(loose) > 1 else 'is'} not fixed"),
        trace,
        strict=init.open_ended or not (init.wipe or init.temporary or init.forced),
    )


RULE = Rule(
    "unstable-inventory",
    "identity",
    "error",
    "`kpt live init` gives a regenerated package a new inventory name or ID on every run.",
    PAGE,
    check,
)
