"""The code samples on the rules' pages, as whole files. The tests analyse them, and the lab runs them."""

import re
from pathlib import Path
from typing import NamedTuple

PAGES = Path(__file__).parent.parent / "rules"

# The Go samples leave out their imports and the two declarations below, to stay short.
GO_IMPORTS = {
    "context": "context",
    "errors": "errors",
    "fmt": "fmt",
    "os": "os",
    "exec": "os/exec",
    "time": "time",
    "uuid": "github.com/google/uuid",
    "corev1": "k8s.io/api/core/v1",
    "apierrors": "k8s.io/apimachinery/pkg/api/errors",
    "meta": "k8s.io/apimachinery/pkg/api/meta",
    "metav1": "k8s.io/apimachinery/pkg/apis/meta/v1",
    "wait": "k8s.io/apimachinery/pkg/util/wait",
    "ctrl": "sigs.k8s.io/controller-runtime",
    "client": "sigs.k8s.io/controller-runtime/pkg/client",
    "controllerutil": "sigs.k8s.io/controller-runtime/pkg/controller/controllerutil",
    "cloud": "example.com/cloud",
    "v1": "example.com/widgets/api/v1",
}
GO_RECONCILER = """\
const finalizer = "example.com/widget"

type Reconciler struct {
	client.Client
	Cloud *cloud.Client
}

func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&v1.Widget{}).Owns(&corev1.ConfigMap{}).Complete(r)
}

"""


class Sample(NamedTuple):
    rule: str
    language: str
    is_remedy: bool
    code: str

    @property
    def name(self):
        return f"{self.rule}-{self.language}-{'remedy' if self.is_remedy else 'example'}"

    def write(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / ("sample.go" if self.language == "go" else "sample.py")
        path.write_text(go_file(self.code) if self.language == "go" else self.code, encoding="utf-8")
        return path


def go_file(code):
    if "(r *Reconciler)" in code:
        code = GO_RECONCILER + code
    used = set(re.findall(r"(?<![\w.])(\w+)\.[A-Z]", code))
    imports = "".join(
        f'\t"{path}"\n' if path.rpartition("/")[2] == name else f'\t{name} "{path}"\n'
        for name, path in GO_IMPORTS.items()
        if name in used
    )
    return f"package controller\n\nimport (\n{imports})\n\n{code}"


def read_samples():
    for page in sorted(PAGES.glob("*.md")):
        for heading in ("Example", "Use instead"):
            section = page.read_text(encoding="utf-8").partition(f"## {heading}\n")[2].partition("\n## ")[0]
            for language, code in re.findall(r"```(go|python)\n(.*?)```", section, re.DOTALL):
                yield Sample(page.stem.replace("_", "-"), language, heading == "Use instead", code)


SAMPLES = list(read_samples())
