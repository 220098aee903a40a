"""`--output-file` loses nothing that was there."""

import json
import os
import subprocess

import pytest

from scratch import COMMAND, GO_BUG, GO_PATH, cli, posix_only, refusal


@pytest.fixture(autouse=True)
def files(project):
    project.write(GO_PATH, GO_BUG)
    project.write("pkg/__init__.py", "")
    project.write("deploy", "#!/bin/sh\n")
    project.write(".reconlint.toml", 'baseline = "known.json"')
    cli("check", "--write-baseline=known.json")


@pytest.mark.parametrize("name", [GO_PATH, "pkg/__init__.py", "go.mod", "deploy", ".reconlint.toml", "known.json"])
def test_what_reconlint_reads_is_not_overwritten(project, name):
    before = (project.root / name).read_bytes()
    assert "choose another name" in refusal("--output-file", name)
    assert (project.root / name).read_bytes() == before


@posix_only
def test_nor_through_a_link_or_another_option():
    os.symlink(GO_PATH, "report")
    assert "source" in refusal("--output-file=report")
    assert "source" in refusal("--write-baseline=pkg/__init__.py")
    assert "another option" in refusal("--write-baseline=new.json", "--output-file=./new.json")


def test_a_failed_write_leaves_the_old_report(project, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    report = project.write("out/report.json", "old")
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in refusal("--output-file=out/report.json")
    assert (os.listdir("out"), report.read_text()) == (["report.json"], "old")


@posix_only
def test_a_stream_is_written_to_and_not_replaced():
    done = subprocess.run([*COMMAND, "check", "--format=json", "--output-file=/dev/stderr"], capture_output=True)
    assert json.loads(done.stderr)["summary"]["known"] == 1
