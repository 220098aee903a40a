"""`--statistics`, and the shell's completion of rule names."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from reconlint.cli.commands import main
from scratch import CHECKOUT, GO_BUG, GO_PATH, PYTHON_BUG, PYTHON_PATH, RULE, cli, refusal


def test_statistics_put_the_commonest_rule_first(project):
    assert cli("check", "--statistics").stdout.startswith("Nothing was analysed")
    project.write(GO_PATH, GO_BUG)
    project.write(PYTHON_PATH, PYTHON_BUG + "# reconlint:ignore\n")
    result = cli("check", "--statistics")
    assert [line.split()[:2] for line in result.stdout.splitlines()] == [
        ["2", RULE],
        ["1", "bad-ignore"],
        [],
        ["Found", "2"],
    ]
    assert result.exit_code == 1
    rows = json.loads(cli("check", "--statistics", "--format=json").stdout)
    assert [(row["rule"], row["count"]) for row in rows] == [(RULE, 2), ("bad-ignore", 1)]
    assert "--output-file" in refusal("--statistics", "--format=sarif")
    assert cli("check", "--statistics", "--format=sarif", "--output-file=out.sarif").stdout == result.stdout
    assert len(json.loads((project.root / "out.sarif").read_text())["runs"][0]["results"]) == 3


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("explain notfound-f", [RULE]),
        ("explain retr", []),
        ("check --select retr", ["retry"]),
        ("check --ignore status,notfound-f", [f"status,{RULE}"]),
        ("check --select=bad", ["bad-ignore"]),
    ],
)
def test_completion(line, offers):
    words = {"COMP_WORDS": f"reconlint {line}", "COMP_CWORD": str(len(line.split()))}
    result = CliRunner().invoke(main, prog_name="reconlint", env={"_RECONLINT_COMPLETE": "bash_complete", **words})
    assert [offer.removeprefix("plain,") for offer in result.stdout.split()] == offers


@pytest.mark.parametrize(
    ("shell", "ask"),
    [
        (
            "bash",
            "COMP_WORDS=(reconlint explain notfound-f); COMP_CWORD=2; _reconlint_completion reconlint; echo $COMPREPLY",
        ),
        ("fish", "complete --do-complete 'reconlint explain notfound-f'"),
    ],
)
def test_the_documented_line_in_a_real_shell(shell, ask, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    line = re.search(rf"^\| {shell}.* `(.*)` \|$", (CHECKOUT / "docs/cli.md").read_text(encoding="utf-8"), re.M)[1]
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    script = line.replace("\\|", "|") + "\n" + ask
    output = subprocess.check_output([shell, "-c", script], env={"PATH": path, "HOME": str(tmp_path)}, text=True)
    assert output.split()[0] == RULE
