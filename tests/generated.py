"""Controllers of any length, in the shapes that could make the analysis slow. `@` stands for a piece's number."""

from scratch import GO_BUG, PYTHON_BUG

_GO_END = "\treturn ctrl.Result{}, nil\n}\n"
_GO_FAILED = "err != nil {\n\t\treturn ctrl.Result{}, err\n\t}\n"

GO_PIECES = {
    "branches": "\tif widget.Spec.On@ {\n\t\tr.seen[`@`] = true\n\t}\n",
    "flags": "\tf@ := widget.Spec.On@\n\tif f@ {\n\t\tr.seen[`@`] = f@\n\t}\n",
    "checked-writes": "\tif err := r.Update(ctx, widget); " + _GO_FAILED,
    "checked-reads": "\tp@ := &v1.Part{}\n\tif err := r.Get(ctx, client.ObjectKey{Name: `@`}, p@); " + _GO_FAILED,
    "status-changes": "\tif widget.Spec.On@ {\n\t\twidget.Status.Field@ = true\n\t}\n",
    "swallowed-errors": "\tif err := r.Create(ctx, &v1.Part{}); err != nil {\n\t\tctrl.Log.Error(err, `@`)\n\t}\n",
    "loops": "\tfor _, p := range widget.Spec.Parts@ {\n\t\tif err := r.Delete(ctx, p); " + _GO_FAILED + "\t}\n",
}
PYTHON_PIECES = {
    "branches": "    if spec.get('on@'):\n        seen@ = True\n",
    "writes": "    api.patch_namespaced_custom_object('example.com', 'v1', namespace, 'parts', 'p@', {})\n",
    "status-changes": "    if spec.get('on@'):\n        patch.status['field@'] = True\n",
    "swallowed-errors": (
        "    try:\n        client.CoreV1Api().create_namespaced_secret(namespace, {})\n"
        "    except ApiException as error:\n        print(error, @)\n"
    ),
    "loops": "    for part in spec['parts@']:\n        client.CoreV1Api().delete_namespaced_pod(part, namespace)\n",
}


def repeated(piece, count):
    return "".join(piece.replace("@", str(number)) for number in range(count))


def go_with(statements, declarations=""):
    """The controller with the known bug, which stays on its line, and more code after it."""
    return GO_BUG.removesuffix(_GO_END) + statements + _GO_END + declarations


def python_with(statements, declarations=""):
    return PYTHON_BUG.replace("namespace, **_", "namespace, spec, patch, **_") + statements + declarations


def go_deleting(statements):
    """The statements are the cleanup ahead of a finalizer's removal."""
    return go_with(
        "\tif widget.DeletionTimestamp.IsZero() {\n\t\treturn ctrl.Result{}, nil\n\t}\n"
        + statements
        + "\twidget.SetFinalizers(nil)\n\tif err := r.Update(ctx, widget); "
        + _GO_FAILED
    )


def go_chain(depth):
    header = "\nfunc (r *WidgetReconciler) step{}(ctx context.Context, widget *v1.Widget) error {{\n\treturn {}\n}}\n"
    helpers = [header.format(number, f"r.step{number + 1}(ctx, widget)") for number in range(1, depth)]
    last = header.format(depth, "r.Update(ctx, widget)")
    return go_with("\tif err := r.step1(ctx, widget); " + _GO_FAILED, "".join(helpers) + last)


def python_chain(depth):
    helpers = [f"\n\ndef step{number}(name):\n    step{number + 1}(name)\n" for number in range(1, depth)]
    last = f"\n\ndef step{depth}(name):\n    client.CoreV1Api().delete_namespace(name)\n"
    return python_with("    step1(name)\n", "".join(helpers) + last)
