"""Builds lab/go with every Go sample of the rules' pages in it, each as a package."""

import shutil
import subprocess
from pathlib import Path

from page_samples import SAMPLES

# Unoptimised code builds much faster. Every command takes the same flags, so that they share the build cache.
FLAGS = "-gcflags=all=-N -l -dwarf=false"

# These samples are plain functions, so a reconciler has to call them.
CALLERS = {
    "error-as-notfound": """
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	widget := &v1.Widget{}
	if err := r.Get(ctx, req.NamespacedName, widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := removeSecret(ctx, r.Client, client.ObjectKey{Namespace: "shared", Name: string(widget.UID)}); err != nil {
		return ctrl.Result{}, err
	}
	controllerutil.RemoveFinalizer(widget, finalizer)
	return ctrl.Result{}, r.Update(ctx, widget)
}
""",
    "notfound-as-unknown": """
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return ctrl.Result{}, waitForDeletion(ctx, r.Client, req.NamespacedName)
}
""",
}


def go(module, verb, *arguments, stdin=None):
    done = subprocess.run(["go", verb, FLAGS, *arguments], cwd=module, input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def write_module(module):
    shutil.rmtree(module)
    shutil.copytree(Path(__file__).with_name("go"), module)
    for sample in SAMPLES:
        if sample.language == "go":
            code = sample.code + CALLERS.get(sample.rule, "")
            sample._replace(code=code).write(module / "samples" / sample.name)
            if "(r *Reconciler)" in code:
                (module / f"harness/{sample.name}.go").write_text(registration(sample.name))


def registration(name):
    return f"""package main

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"example.com/cloud"
	sample "example.com/samples/{name}"
)

func init() {{
	samples["{name}"] = func(c client.Client, sdk *cloud.Client) reconciler {{
		return &sample.Reconciler{{Client: c, Cloud: sdk}}
	}}
}}
"""
