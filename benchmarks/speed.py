"""Times reconlint beside semgrep and ast-grep, as whole processes, and shows how it scales. Needs Linux or macOS.

reconlint runs all its default rules. The peers run the rules in peers/, which are our own and cover four patterns.
A cold run starts with an empty cache, and a warm one with what one whole run of the unedited tree left.
CPU time includes child processes. Memory is the peak of the largest single process.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

import checkouts
from checkouts import HERE, Checkouts, git, read_rows, table

LARGE_GO = "openshift/hypershift"
GO_FILE = "control-plane-operator/controllers/awsprivatelink/awsprivatelink_controller.go"
LARGE_PYTHON = "vriesdemichael/keycloak-operator"
PYTHON_FILE = "src/keycloak_operator/handlers/realm.py"
COPIED = "kubernetes-sigs/kueue"
FACTOR = 10
STEPS = 200

LONG_HEAD = """\
package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type Reconciler struct{ client.Client }

func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	pod := &corev1.Pod{}
	if err := r.Get(ctx, req.NamespacedName, pod); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
"""
LONG_STEP = """\
	if pod.Labels["part-NUMBER"] != "" {
		secret := &corev1.Secret{}
		err := r.Get(ctx, client.ObjectKey{Name: "part-NUMBER"}, secret)
		if apierrors.IsNotFound(err) {
			secret.Name = "part-NUMBER"
			err = r.Create(ctx, secret)
		}
		if err != nil {
			return ctrl.Result{}, err
		}
		pod.Status.Message = "part-NUMBER"
	}
"""
LONG_TAIL = "\treturn ctrl.Result{}, r.Status().Update(ctx, pod)\n}\n"


class Tool(NamedTuple):
    name: str
    command: Sequence[str]
    findings: Callable[[str], int]  # counts them in its output, which shows that it did its work


class Cost(NamedTuple):
    cpu: float
    wall: float
    mebibytes: float
    findings: float


class Job(NamedTuple):
    tool: Tool
    tree: Path
    arguments: Sequence[str] = (".",)
    cache: Path | None = None  # each run gets a copy of it


def run_once(job: Job, cache: Path) -> Cost:
    tool, environment = job.tool, {**os.environ, "RECONLINT_CACHE_DIR": str(cache)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        command = [*tool.command, *job.arguments]
        process = subprocess.Popen(command, cwd=job.tree, env=environment, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode not in (0, 1) or not (printed := output.read()):
            sys.exit(f"{tool.name} failed in {job.tree}:\n{errors.read().decode(errors='replace')}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(usage.ru_utime + usage.ru_stime, wall, peak, tool.findings(printed))


def run_apart(job: Job) -> Cost:
    """No run profits from the one before."""
    with tempfile.TemporaryDirectory() as cache:
        if job.cache:
            shutil.copytree(job.cache, cache, dirs_exist_ok=True)
        return run_once(job, Path(cache))


def costs(jobs: Sequence[Job], runs: int) -> list[Cost]:
    """The median of each job. They take turns, so that a busy moment does not fall on one alone."""
    rounds = [[run_apart(job) for job in jobs] for _ in range(runs)]
    return [Cost(*map(median, zip(*samples, strict=True))) for samples in zip(*rounds, strict=True)]


def install_peers(work: Path) -> list[Tool]:
    home, wanted = work / "peers", (HERE / "peers" / "requirements.txt")
    stamp = home / "installed.txt"
    if not stamp.exists() or stamp.read_bytes() != wanted.read_bytes():
        venv.create(home, with_pip=True, clear=True)
        subprocess.run([home / "bin" / "python", "-m", "pip", "install", "--quiet", "-r", wanted], check=True)
        shutil.copy(wanted, stamp)
    # semgrep starts helpers of its own by name.
    os.environ["PATH"] += f"{os.pathsep}{home / 'bin'}"
    semgrep = ["scan", "--metrics=off", "--disable-version-check", "--json", "--config", f"{HERE}/peers/semgrep.yml"]
    ast_grep = ["scan", "--json=compact", "--rule", f"{HERE}/peers/ast-grep.yml"]
    return [
        Tool("semgrep", [f"{home}/bin/semgrep", *semgrep], lambda text: len(json.loads(text)["results"])),
        Tool("ast-grep", [f"{home}/bin/ast-grep", *ast_grep], lambda text: len(json.loads(text))),
    ]


def head(trees: Checkouts, repository: str, *, vendor: bool = False) -> Path:
    commits = {row["repository"]: row["commit"] for row in read_rows(HERE / "repositories.tsv")}
    return trees.tree(repository, commits[repository], vendor=vendor)


def comparison(
    builds: Sequence[Tool], peers: Sequence[Tool], tree: Path, edited: str, scratch: Path, runs: int
) -> Iterator[list[object]]:
    tool, work, cache = builds[0], scratch / "work", scratch / "cache"
    shutil.copytree(tree, work)
    git(work, "add", "--all")
    git(work, "-c", "user.name=speed", "-c", "user.email=speed@example.com", "commit", "--no-gpg-sign", "-nm", "base")
    run_once(Job(tool, tree), cache)
    run_once(Job(tool, work), cache)
    comment = b"// edited\n" if edited.endswith(".go") else b"# edited\n"
    (work / edited).write_bytes(comment + (work / edited).read_bytes())
    hook = ("--since", "HEAD", edited)
    jobs = {
        **{peer.name: Job(peer, tree) for peer in peers},
        **{f"{build.name}, cold, one process": Job(build, tree, ("--jobs=1", ".")) for build in builds},
        "cold": Job(tool, tree),
        "warm, unchanged": Job(tool, tree, cache=cache),
        "warm, unchanged, first time as JSON": Job(tool._replace(findings=count_json), tree, ("--format=json",), cache),
        f"warm, after an edit to `{Path(edited).name}`": Job(tool, work, cache=cache),
        "hook after that edit, cold": Job(tool, work, hook),
        "hook after that edit, warm": Job(tool, work, hook, cache),
    }
    measured = costs(list(jobs.values()), runs)
    for name, cost in zip(jobs, measured, strict=True):
        figures = [cost.cpu, *(cost.cpu / peer.cpu for peer in measured[: len(peers)]), cost.wall]
        yield [name, *(f"{figure:.2f}" for figure in figures), round(cost.mebibytes), round(cost.findings)]


def scaling(tool: Tool, trees: Checkouts, scratch: Path, runs: int) -> Iterator[list[object]]:
    pairs = {
        f"{LARGE_GO}, with `vendor/`": (head(trees, LARGE_GO), head(trees, LARGE_GO, vendor=True)),
        f"{COPIED}, {FACTOR} copies": tuple(copies(head(trees, COPIED), scratch, it) for it in (1, FACTOR)),
        f"A `Reconcile` of {STEPS} steps, {FACTOR} times as long": tuple(
            long_function(scratch, STEPS * it) for it in (1, FACTOR)
        ),
    }
    for name, pair in pairs.items():
        small, large = costs([Job(tool, tree, ("--jobs=1", ".")) for tree in pair], runs)
        times = [f"{it:.2f}" for it in (small.cpu, large.cpu, large.cpu / small.cpu)]
        yield [name, *times, round(large.mebibytes), f"{small.findings:.0f}, {large.findings:.0f}"]


def copies(tree: Path, scratch: Path, count: int) -> Path:
    """Each copy is a Go module of its own, or all would resolve their imports to the first."""
    root = scratch / f"copies-{count}"
    module = re.findall(rb"(?m)^module (\S+)", (tree / "go.mod").read_bytes())[0]
    for path in (*tree.rglob("*.go"), *tree.rglob("go.mod")):
        for number in range(count):
            copy = root / f"copy-{number}" / path.relative_to(tree)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(path.read_bytes().replace(module, b"%s-%d" % (module, number)))
    return root


def long_function(scratch: Path, steps: int) -> Path:
    root = scratch / f"steps-{steps}"
    root.mkdir()
    body = "".join(LONG_STEP.replace("NUMBER", str(number)) for number in range(steps))
    (root / "controller.go").write_text(LONG_HEAD + body + LONG_TAIL, encoding="utf-8")
    return root


def count_findings(text: str) -> int:
    """Code that was given up on would make a run look quick, so that is said."""
    findings = re.findall(r"(?m)^(?:error|warning)\[.*", text)
    for finding in findings:
        if "[not-analysed]" in finding:
            print(finding, file=sys.stderr)
    return len(findings)


def count_json(text: str) -> int:
    return len(json.loads(text)["findings"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    checkouts.add_options(parser)
    parser.add_argument("--runs", type=int, default=5, help="take the median of this many (default: 5)")
    parser.add_argument("--only", choices=("peers", "scaling"), help="print only this table")
    parser.add_argument("--compiled", metavar="COMMAND", type=shlex.split, help="how to start a compiled build")
    options = parser.parse_args()
    trees = checkouts.from_options(options)
    commands = {"pure Python": options.command, "compiled": options.compiled}
    builds = [
        Tool(name, [*start, "check", "--format=text"], count_findings) for name, start in commands.items() if start
    ]

    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}. Median of {options.runs}.\n")
    if options.only != "scaling":
        peers = install_peers(trees.work)
        for repository, edited in ((LARGE_GO, GO_FILE), (LARGE_PYTHON, PYTHON_FILE)):
            with tempfile.TemporaryDirectory() as scratch:
                rows = comparison(builds, peers, head(trees, repository), edited, Path(scratch), options.runs)
                ratios = [f"/ {peer.name}" for peer in peers]
                print(
                    table([repository, "CPU s", *ratios, "Wall s", "Peak MiB", "Findings"], rows),
                    end="\n\n",
                    flush=True,
                )
    if options.only != "peers":
        with tempfile.TemporaryDirectory() as scratch:
            headings = ["Input", "CPU s before", "CPU s after", "Ratio", "Peak MiB after", "Findings before, after"]
            print(table(headings, scaling(builds[0], trees, Path(scratch), options.runs)))


if __name__ == "__main__":
    main()
