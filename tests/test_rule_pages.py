"""The examples on each rule's page run."""

import re

import pytest

from reconlint.catalogue import BUILT_IN, catalogue
from wants import findings

RULES = {name: rule for name, rule in catalogue().items() if rule not in BUILT_IN}

HEADINGS = ["What it does", "Why it is bad", "Example", "Use instead"]

# The Go examples leave these out, to stay short.
GO_PRELUDE = """package controller

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/google/uuid"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"example.com/cloud"
	v1 "example.com/widgets/api/v1"
)

const finalizer = "example.com/widget"

type Reconciler struct {
	client.Client
	Recorder record.EventRecorder
	Cloud    *cloud.Client
}

"""


def examples(heading):
    for rule in RULES.values():
        section = rule.page.partition(f"## {heading}\n")[2].partition("\n## ")[0]
        for number, (language, code) in enumerate(re.findall(r"```(go|python)\n(.*?)```", section, re.DOTALL)):
            yield pytest.param(rule, language, code, id=f"{rule.name}-{language}-{number}")


def write(folder, language, code):
    if language == "go":
        (folder / "example.go").write_text(GO_PRELUDE + code, encoding="utf-8")
    else:
        (folder / "example.py").write_text(code, encoding="utf-8")
    return folder


@pytest.mark.parametrize("rule", RULES.values(), ids=list(RULES))
def test_a_page_has_the_fixed_headings_and_both_examples(rule):
    assert re.findall(r"^## (.*)", rule.page, re.MULTILINE) == HEADINGS
    assert all("```" in section for section in rule.page.split("\n## ")[2:])


@pytest.mark.parametrize(("rule", "language", "code"), list(examples("Example")))
def test_the_example_is_reported(rule, language, code, tmp_path):
    found = findings(write(tmp_path, language, code), {rule.name}, strict=rule.strict_only)
    assert [finding.rule for finding in found] == [rule.name]


@pytest.mark.parametrize(("rule", "language", "code"), list(examples("Use instead")))
def test_the_remedy_is_clean(rule, language, code, tmp_path):
    write(tmp_path, language, code)
    assert findings(tmp_path, {rule.name}) == []
    assert findings(tmp_path, strict=False) == []
