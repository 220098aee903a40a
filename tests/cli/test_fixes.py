"""`--fix` and `--diff`. In a sample, lines that start with `-` or `+` are what the fix removes or adds."""

import os
import shutil
import subprocess

import pytest

from reconlint.check import check
from reconlint.findings.result import Patch
from reconlint.fixes import apply, go
from reconlint.fixes.document import Proposal, insert
from reconlint.run import isolation, scan
from scratch import (
    COMMAND,
    GO_BUG,
    GO_FIXED,
    GO_PATH,
    GO_RETURN,
    PYTHON_BUG,
    PYTHON_PATH,
    RULE,
    cli,
    commands_in,
    found,
    go_bug,
    posix_only,
    refusal,
    report,
    sarif_errors,
)

CONTROLLER = """\
package controller

import (
	"context"
{standard}
	corev1 "k8s.io/api/core/v1"
{errors}	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "example.com/widgets/api/v1"
)

type WidgetReconciler struct {{
	client.Client
	Cloud Cloud
}}

func (r *WidgetReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {{
	widget := &v1.Widget{{}}
{body}
}}
"""
ERRORS = '\tapierrors "k8s.io/apimachinery/pkg/api/errors"\n'
READ = """\
	if err := r.Get(ctx, req.NamespacedName, widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
"""
DONE = "\treturn ctrl.Result{}, nil"
SECRET = '\tsecret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shared", Name: widget.Name}}\n'


def controller(body, errors=ERRORS, standard=""):
    return CONTROLLER.format(body=body, errors=errors, standard=standard)


def cleanup(steps, **imports):
    deleting = "\tif widget.DeletionTimestamp.IsZero() {\n\t\treturn ctrl.Result{}, nil\n\t}\n"
    release = '\tcontrollerutil.RemoveFinalizer(widget, "example.com/f")\n\treturn ctrl.Result{}, r.Update(ctx, widget)'
    return controller(READ + deleting + SECRET + steps + release, **imports)


def first_read(failure, **imports):
    return controller(f"\terr := r.Get(ctx, req.NamespacedName, widget)\n{failure}{DONE}", **imports)


def handler(body, signature="name, namespace, **_", event="delete", imports="from kubernetes import client\n"):
    return f'import kopf\n{imports}\n\n@kopf.on.{event}("widgets")\ndef handle({signature}):\n{body}'


FIXED = {
    "a return after the branch's last comment": first_read("""\
	if err != nil {
		if apierrors.IsNotFound(err) {
			ctrl.Log.Info("gone: é 😀")
			// Owned objects are collected.
+			return ctrl.Result{}, nil
		}
		ctrl.Log.Error(err, "cannot read")
		return ctrl.Result{}, err
	}
"""),
    "a return in a switch": first_read("""\
	if err != nil {
		switch {
		case apierrors.IsNotFound(err):
			ctrl.Log.Info("gone")
+			return ctrl.Result{}, nil
		default:
			ctrl.Log.Error(err, "cannot read")
		}
		return ctrl.Result{}, err
	}
"""),
    "IgnoreNotFound on a first read": first_read("""\
	if err != nil {
-		return ctrl.Result{}, err // why
+		return ctrl.Result{}, client.IgnoreNotFound(err) // why
	}
"""),
    "a guard before the log, and its import": first_read(
        """\
	if err != nil {
		busy.Unlock()
+		if apierrors.IsNotFound(err) {
+			return ctrl.Result{}, nil
+		}
		// Tell someone.
		ctrl.Log.Error(err, "cannot read")
		return ctrl.Result{}, err
	}
""",
        errors=f"+{ERRORS}",
    ),
    "a cleanup goes on": cleanup("""\
-	if err := r.Delete(ctx, secret); err != nil {
+	if err := r.Delete(ctx, secret); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
"""),
    "a cleanup with a NotFound branch goes on": cleanup("""\
	if err := r.Delete(ctx, secret); err != nil {
		if apierrors.IsNotFound(err) {
			ctrl.Log.Info("already deleted")
+		} else {
+			return ctrl.Result{}, err
		}
-		return ctrl.Result{}, err
	}
"""),
    "a variable hides the client package": cleanup(
        """\
	client := r.Client
-	if err := client.Delete(ctx, secret); err != nil {
+	if err := client.Delete(ctx, secret); err != nil && !apierrors.IsNotFound(err) {
		return ctrl.Result{}, err
	}
"""
    ),
    "two delays, and the import that only they used": controller(
        READ
        + """\
	if err := r.Update(ctx, widget); err != nil {
-		return ctrl.Result{RequeueAfter: time.Minute}, err
+		return ctrl.Result{}, err
	}
	if err := r.Status().Update(ctx, widget); err != nil {
-		return ctrl.Result{
-			RequeueAfter: 5 * time.Second,
-		}, fmt.Errorf("saving: %w", err)
+		return ctrl.Result{}, fmt.Errorf("saving: %w", err)
	}
"""
        + DONE,
        standard='\t"fmt"\n-\t"time"\n',
    ),
    "python: only other errors are raised": handler('''\
    try:
        client.CoreV1Api().delete_namespaced_secret(name, namespace)
    except client.ApiException as error:
        if error.status == 404:
            pass
-        print("""cannot
+        else:
+            print("""cannot
  delete""")
-        raise
+            raise
    print("done")
'''),
    "python: a return, since the rest needs the object": handler(
        """\
    api = client.CoreV1Api()
    try:
        secret = api.read_namespaced_secret(name, namespace)
    except client.ApiException as error:
        if error.status == 404:
            api.create_namespaced_secret(namespace, {})
+            return
        raise
    api.replace_namespaced_secret(name, namespace, secret)
""",
        event="update",
    ),
    "python: two deletes and one import": handler(
        """\
    api = client.CoreV1Api()
    try:
-        # The secret.
-        api.delete_namespaced_secret(
-            name, "shared"
-        )
-        api.delete_namespaced_service(name, "shared")  # last
+        try:
+            # The secret.
+            api.delete_namespaced_secret(
+                name, "shared"
+            )
+        except ApiException as exc:
+            if exc.status != 404:
+                raise
+        try:
+            api.delete_namespaced_service(name, "shared")  # last
+        except ApiException as exc:
+            if exc.status != 404:
+                raise
    except Exception as error:
        raise kopf.TemporaryError("cannot clean up") from error
""",
        imports="from kubernetes import client\n+from kubernetes.client.rest import ApiException\nimport yaml\n",
    ),
    "python: a delete with no `try` around it": handler(
        """\
-    client.CoreV1Api().delete_namespaced_secret(name, "shared")
+    try:
+        client.CoreV1Api().delete_namespaced_secret(name, "shared")
+    except ApiException as error:
+        if error.status != 404:
+            raise
""",
        imports="from kubernetes import client\n+from kubernetes.client.rest import ApiException\n",
    ),
    "python: status goes to the patch": handler(
        """\
-    status["phase"] = status.get("next")
-    status["size"] = 1
+    patch.status["phase"] = status.get("next")
+    patch.status["size"] = 1
""",
        signature="\n+    patch: kopf.Patch,\n    status: kopf.Status,\n    **_,\n",
        event="create",
    ),
}

LEFT = {
    "the branch loses another error": first_read("""\
	if err != nil {
		if apierrors.IsNotFound(err) {
			if err := r.Delete(ctx, &corev1.Secret{}); err != nil {
				ctrl.Log.Error(err, "cannot clean up")
			}
		}
		return ctrl.Result{}, err
	}
"""),
    "a return would skip the rest of the reconcile": controller(
        READ
        + SECRET
        + """\
	if err := r.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
		if apierrors.IsNotFound(err) {
			if err := r.Create(ctx, secret); err != nil {
				return ctrl.Result{}, err
			}
		}
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, r.Status().Update(ctx, widget)"""
    ),
    "the error may be nil": controller(READ + "\treturn ctrl.Result{RequeueAfter: 60}, r.Update(ctx, widget)"),
    "a variable would be unused": controller(
        READ + "\twait := 5 * time.Minute\n\tif err := r.Update(ctx, widget); err != nil {\n"
        "\t\treturn ctrl.Result{RequeueAfter: wait}, err\n\t}\n" + DONE,
        standard='\t"time"\n',
    ),
    "python: a nested key is not in the patch": handler('    status["a"]["b"] = 1\n', "status, **_", "create"),
    "python: a direct call would lack the patch": handler(
        '    status["a"] = 1\n\n\ndef again():\n    handle({})\n', "status, **_", "create"
    ),
    "python: going on would skip a delete": handler("""\
    try:
        client.CoreV1Api().delete_namespaced_secret(name, namespace)
        client.CoreV1Api().delete_namespaced_service(name, namespace)
    except client.ApiException as error:
        if error.status == 404:
            pass
        raise
"""),
}

SAVED_AS = {
    "plain": str.encode,
    "windows": lambda text: b"\xef\xbb\xbf" + text.rstrip("\n").replace("\n", "\r\n").encode(),
}


def side(sample, mark):
    lines = sample.splitlines(keepends=True)
    return "".join(line.removeprefix(mark) for line in lines if line[0] == mark or line[0] not in "+-")


def path_for(name):
    return PYTHON_PATH if name.startswith("python") else GO_PATH


def edited(text, edits):
    starts = [0, *(index + 1 for index, char in enumerate(text) if char == "\n")]
    for line, column, end_line, end_column, new in reversed(edits):
        text = text[: starts[line - 1] + column - 1] + new + text[starts[end_line - 1] + end_column - 1 :]
    return text


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("name", FIXED)
def test_a_fix_and_its_diff_make_exactly_this_change(project, name, saved):
    before, after = (SAVED_AS[saved](side(FIXED[name], mark)) for mark in "-+")
    file = project.write(path_for(name), before)
    project.write("fix.patch", cli("check", "--strict", "--diff").stdout_bytes)
    assert file.read_bytes() == before
    assert "Fixed " in cli("check", "--strict", "--fix").stdout
    assert file.read_bytes().decode() == after.decode()
    project.git("apply", "--reverse", "fix.patch")
    assert file.read_bytes() == before


@pytest.mark.skipif(not shutil.which("gofmt"), reason="gofmt is not installed")
def test_the_fixed_go_samples_are_formatted(project):
    for index, name in enumerate(name for name in FIXED if not name.startswith("python")):
        project.write(f"{index}.go", side(FIXED[name], "+"))
    assert subprocess.check_output(["gofmt", "-d", "."], text=True) == ""


@pytest.mark.parametrize("name", LEFT)
def test_what_needs_judgement_stays_advice(project, name):
    file = project.write(path_for(name), LEFT[name])
    fixable = [finding for finding in report("--strict", "--fix")["findings"] if finding["rule"] in apply.FIXABLE]
    assert {finding["fix"] for finding in fixable} == {None}
    assert file.read_text() == LEFT[name]


def test_a_cloud_delete_does_not_get_kubernetes_test(project):
    steps = "\tif err := r.Cloud.Delete(ctx, widget.Status.ID); err != nil {\n\t\treturn ctrl.Result{}, err\n\t}\n"
    project.write(GO_PATH, cleanup(steps))
    assert cli("check", "--strict", "--diff").stdout == ""


@pytest.mark.parametrize(
    "text",
    [
        "// no cure\n",
        "return ctrl.Result{}, (\n",
        "//reconlint:ignore notfound-as-error hidden\nreturn ctrl.Result{RequeueAfter: 5}, nil\n",
        'r.Update(ctx, widget)\nwidget.Status.Phase = "Gone"\nreturn ctrl.Result{Requeue: true}, fmt.Errorf("gone")\n',
    ],
)
def test_a_fix_is_dropped_unless_a_strict_analysis_bears_it_out(project, monkeypatch, text):
    file = project.write(GO_PATH, GO_BUG)
    project.write(".reconlint.toml", f'select = ["{RULE}"]\nignore = ["not-analysed"]')
    offset = GO_BUG.index("\t\t}\n\t\treturn")
    monkeypatch.setattr(go, "propose", lambda *arguments, **keywords: Proposal("Wrong", [insert(offset, text)]))
    assert cli("check", "--fix").exit_code == 1
    assert file.read_text() == GO_BUG


@pytest.fixture
def scans(monkeypatch, tmp_path):
    """Gives the number of analyses so far."""
    log, real = tmp_path / "scans", scan.scan

    def logged(*arguments, **options):
        with log.open("a") as file:
            file.write(".")
        return real(*arguments, **options)

    monkeypatch.setattr(scan, "scan", logged)
    monkeypatch.setattr(isolation, "_can_fork", lambda: True)
    return lambda: len(log.read_text())


@posix_only
def test_all_the_fixes_of_a_run_are_checked_at_once(project, scans):
    for name in "abcdef":
        project.write(f"{name}/widget.go", GO_BUG)
    assert [bool(finding["fix"]) for finding in report()["findings"]] == [True] * 6
    assert scans() == 3  # the run's own, and a strict one before the fixes and after them
    assert [bool(finding["fix"]) for finding in report()["findings"]] == [True] * 6
    assert scans() == 3


@posix_only
@pytest.mark.parametrize("text", ["// no cure\n", "return ctrl.Result{}, (\n"])
def test_a_wrong_fix_costs_no_other_in_its_batch(project, monkeypatch, scans, text):
    def propose(file, finding):
        wrong = Proposal("Wrong", [insert(GO_BUG.index("\t\t}\n\t\treturn"), text)])
        return wrong if file.document.path[0] in "be" else real(file, finding)

    real = go.propose
    monkeypatch.setattr(go, "propose", propose)
    files = [project.write(f"{name}/widget.go", GO_BUG) for name in "abcdef"]
    assert report("--fix")["summary"]["fixed"] == 4
    assert [file.read_text() for file in files] == [GO_FIXED, GO_BUG, GO_FIXED, GO_FIXED, GO_BUG, GO_FIXED]


@posix_only
def test_a_long_file_gets_its_fixes(project, scans):
    start = GO_BUG.index("type Widget")
    more = (go_bug(f"Widget{number}").partition('v1"\n)\n')[2] + "// Filler.\n" * 100 for number in range(40))
    source = GO_BUG[:start] + "".join(more)
    assert source.count("\n") > 4000
    project.write(GO_PATH, source)
    assert [bool(finding["fix"]) for finding in report()["findings"]] == [True] * 40
    assert scans() == 3


def test_unformatted_code(project):
    one_line = "\tif err != nil { if apierrors.IsNotFound(err) { ctrl.Log.Info(`gone`) }; return ctrl.Result{}, err }\n"
    file = project.write(GO_PATH, first_read(one_line))
    assert cli("check", "--fix").exit_code == 0
    assert "ctrl.Log.Info(`gone`) ; return ctrl.Result{}, nil }" in file.read_text()
    project.write(GO_PATH, GO_BUG.replace("\t", "  "))
    assert cli("check", "--fix").exit_code == 0
    assert file.read_text() == GO_FIXED.replace("\t", "  ")


def test_python_keeps_its_encoding_and_tabs(project):
    source = f"# coding: latin-1\n# café\n{PYTHON_BUG}".replace("    ", "\t")
    file = project.write(PYTHON_PATH, source.encode("latin-1"))
    assert cli("check", "--fix").exit_code == 0
    assert file.read_bytes() == source.replace("raise", "else:\n\t\t\traise").encode("latin-1")


def test_json_and_sarif_carry_the_fix(project, monkeypatch):
    project.write(GO_PATH, GO_BUG)
    monkeypatch.chdir("internal")
    (finding,) = report()["findings"]
    assert {edit["path"] for edit in finding["fix"]["edits"]} == {finding["path"]}
    assert edited(GO_BUG, [list(edit.values())[1:] for edit in finding["fix"]["edits"]]) == GO_FIXED
    sarif = report("--format=sarif")
    assert sarif_errors(sarif) == []
    (change,) = sarif["runs"][0]["results"][0]["fixes"][0]["artifactChanges"]
    edits = [[*one["deletedRegion"].values(), one["insertedContent"]["text"]] for one in change["replacements"]]
    assert (change["artifactLocation"]["uri"], edited(GO_BUG, edits)) == (GO_PATH, GO_FIXED)


def test_only_what_is_reported_in_the_named_files_is_fixed(project, accept):
    old = project.write("old/widget.go", GO_BUG)
    option = accept()
    hidden = GO_BUG.replace(GO_RETURN, f"\t\t//reconlint:ignore {RULE} wanted\n{GO_RETURN}")
    files = [project.write(f"{name}/widget.go", hidden if name == "c" else GO_BUG) for name in "abc"]
    assert report("--fix", option, "old", "a", "c")["summary"]["fixed"] == 1
    assert [file.read_text() for file in (old, *files)] == [GO_BUG, GO_FIXED, GO_BUG, hidden]


def test_exit_codes_and_the_api(project):
    project.write(GO_PATH, GO_BUG)
    shown = cli("check", "--diff")
    assert (shown.exit_code, shown.stderr.splitlines()[-1]) == (1, "--fix would fix 1 finding.")
    assert "only prints a patch" in refusal("--diff", "--fix")
    assert "on its own" in refusal("--fix", "--write-baseline=known.json")
    assert check().findings[0].fix is None
    assert check(suggest_fixes=True).findings[0].fix.title == "Return from the NotFound branch"
    result = check(fix=True)
    assert (result.fixed, result.failed, found()) == (1, False, [])


@posix_only
def test_the_file_is_replaced_whole_and_keeps_its_mode(project, tmp_path):
    file = project.write(GO_PATH, GO_BUG)
    file.chmod(0o750)
    os.link(file, tmp_path / "old")
    (tmp_path / "outside.go").write_text(GO_BUG)
    project.write("linked/doc.go", "package controller\n").with_name("widget.go").symlink_to(tmp_path / "outside.go")
    assert [path for _, path, _ in found("--fix")] == ["linked/widget.go"]
    assert (file.read_text(), file.stat().st_mode & 0o777, os.listdir(file.parent)) == (GO_FIXED, 0o750, [file.name])
    assert (tmp_path / "old").read_text() == (tmp_path / "outside.go").read_text() == GO_BUG


def test_a_read_only_file_costs_no_other_fix(project, unprivileged):
    project.write("a/widget.go", GO_BUG).chmod(0o444)
    other = project.write("b/widget.go", GO_BUG)
    done = subprocess.run([*unprivileged, *COMMAND, "check", "--fix"], capture_output=True, text=True)
    assert (done.returncode, other.read_text()) == (1, GO_FIXED)
    assert "not fixed: a/widget.go: cannot be written" in done.stdout


def test_a_file_that_changed_meanwhile_is_left(project):
    file = project.write(GO_PATH, "newer")
    fixed, (note,) = apply.write([Patch(file, b"older", b"fixed", 1)])
    assert (fixed, file.read_text(), "has changed" in note) == (0, "newer", True)


@posix_only
def test_a_diff_keeps_odd_names_and_is_harmless_in_a_log(project, monkeypatch):
    source = GO_BUG.replace("req.Name)", "req.Name) // ##[error] \x1b[2J")
    file = project.write('a b/"é\n.go', source)
    project.write("fix.patch", cli("check", "--diff").stdout_bytes)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    log = subprocess.run([*COMMAND, "check", "--diff"], capture_output=True, text=True).stdout
    assert ("nil" in log, "\x1b" in log, commands_in(log)) == (True, False, [])
    project.git("apply", "fix.patch")
    assert "return ctrl.Result{}, nil\n\t\t}" in file.read_text()
