"""Turns a few lines of Go or Python into a controller. The source is never compiled, so imports may go unused."""

from __future__ import annotations

import tempfile
from pathlib import Path
from textwrap import dedent

from reconlint.analysis.binding.vocabulary import Vocabulary
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.program import Program
from reconlint.analysis.roots import framework_roots
from reconlint.analysis.world.outcomes import Outcome, Trial
from reconlint.analysis.world.simulator import Seed
from reconlint.ir.events import Kind
from reconlint.project.files import Files
from reconlint.project.languages import new_symbols

GO_HEADER = """\
package controller

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/reconciler"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"example.com/cloud"
	v1 "example.com/widgets/api/v1"
)

type R struct {
	client.Client
	cloud *cloud.Client
}
"""
_RECONCILE = """
func (r *R) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	w := &v1.Widget{}
	if err := r.Get(ctx, req.NamespacedName, w); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
"""
_FOLDERS = tempfile.TemporaryDirectory()  # files are read late, so they must outlive the call that writes them


def controllers(name: str, source: str) -> list[Controller]:
    folder = Path(tempfile.mkdtemp(dir=_FOLDERS.name))
    (folder / name).write_text(source, encoding="utf-8")
    files = Files(folder)
    program = Program(files, new_symbols(name[-3:], files), Vocabulary({}))
    return [Controller(program, root, strict=True) for root in framework_roots(program.symbols, files, [name])]


def go(body: str, helpers: str = "") -> Controller:
    """`body` runs once the Widget `w` has been read. A last return is added if it has none."""
    ending = "" if body.strip().splitlines()[-1].strip().startswith("return") else "\nreturn ctrl.Result{}, nil"
    return controllers("widget.go", f"{GO_HEADER}{_RECONCILE}{body}{ending}\n}}\n{helpers}\n")[0]


def kopf(source: str) -> list[Controller]:
    return controllers("handlers.py", f'import boto3\nimport kopf\ns3 = boto3.client("s3")\n{dedent(source)}')


def fault_free(controller: Controller, seed: Seed = Seed.LIVE) -> list[Outcome]:
    return [outcome for outcome in controller.outcomes(seed) if not outcome.fault]


def calls(controller: Controller, seed: Seed = Seed.LIVE) -> set[str]:
    """The external requests that some reconcile with no fault makes."""
    steps = (step for outcome in fault_free(controller, seed) for step in outcome.events(Kind.FALLIBLE))
    return {step.site.name for step in steps if step.event.external}


def trials(controller: Controller, name: str, seed: Seed = Seed.LIVE, cause: Cause = Cause.FAILED) -> list[Trial]:
    return list(controller.trials([seed], cause, Kind.FALLIBLE, lambda step: step.site.name == name))


def failing(controller: Controller, name: str, seed: Seed = Seed.LIVE, cause: Cause = Cause.FAILED) -> Outcome:
    """The one outcome of a reconcile in which the one call of this name fails."""
    (trial,) = trials(controller, name, seed, cause)
    (outcome,) = trial.outcomes
    return outcome
