"""The supervised child process, forked and spawned."""

import ctypes
import gc
import os
import select
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from reconlint.errors import InternalError, ReconlintError
from reconlint.run import isolation
from reconlint.run.isolation import supervise
from scratch import CHECKOUT, posix_only


@pytest.fixture(params=["fork", "spawn"])
def method(request, monkeypatch):
    if request.param == "fork" and not hasattr(os, "fork"):
        pytest.skip("no fork")
    monkeypatch.setattr(isolation, "_can_fork", lambda: request.param == "fork")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).parent), str(CHECKOUT / "tests")]))
    return request.param


def parse_each(paths, crashed, before_parse, progress):
    parsed = [path for path in paths if path not in crashed]
    for done, path in enumerate(parsed, start=1):
        before_parse(path)
        if path.startswith("bad"):
            ctypes.memset(0, 0, 1)
        progress(done, len(parsed))
    return parsed, sorted(crashed)


def crash(parsing, crashed, before_parse, progress):
    if parsing:
        before_parse(parsing)
    os.abort()


def divide(crashed, before_parse, progress):
    return 1 / 0


def recurse(crashed, before_parse, progress):
    def depth(left):
        return left and sum(map(depth, [left - 1])) + 1  # through C, so that it uses the thread's stack

    return depth(300), sys.getrecursionlimit(), gc.get_threshold()[0]


def linger(crashed, before_parse, progress):
    progress(0, 1)
    time.sleep(600)


@posix_only
def test_a_segfault_costs_only_its_own_file(method):
    seen = []
    outcome = supervise(partial(parse_each, ["a", "bad1", "b", "bad2"]), lambda *step: seen.append(step))
    assert outcome == (["a", "b"], ["bad1", "bad2"])
    assert seen[-1] == (2, 2)


@pytest.mark.parametrize("parsing", [None, "a.go"])
def test_a_crash_that_no_file_explains_is_an_internal_error(method, parsing):
    with pytest.raises(InternalError, match="crashed"):
        supervise(partial(crash, parsing))


def test_an_exception_comes_back_with_its_traceback(method):
    with pytest.raises(InternalError, match="ZeroDivisionError") as caught:
        supervise(divide)
    assert "in divide" in caught.value.traceback


def test_only_the_child_is_tuned(method):
    assert supervise(recurse) == (300, 20_000, isolation.COLLECT_EVERY)
    assert gc.get_threshold()[0] < isolation.COLLECT_EVERY


def test_a_spawned_child_imports_nothing_from_the_working_directory(method, tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit('imported')")
    monkeypatch.chdir(tmp_path)
    assert supervise(recurse)[0] == 300


def script(method, statement):
    imports = "from reconlint.run import isolation; import test_isolation as jobs"
    return [sys.executable, "-c", f"{imports}; isolation._can_fork = lambda: {method == 'fork'}; {statement}"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced RLIMIT_AS")
def test_the_stack_fits_under_a_memory_cap(method):
    cap = "import resource; resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))"
    done = subprocess.run(script(method, f"{cap}; print(isolation.supervise(jobs.recurse)[0])"), capture_output=True)
    assert done.stdout == b"300\n", done.stderr


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_the_child_ends_with_its_parent(method, name):
    command = script(method, "isolation.supervise(jobs.linger, lambda *_: print('started', flush=True))")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"started\n"
        parent.send_signal(getattr(signal, name))
        # The child shares standard error, which therefore ends only when both are gone.
        while True:
            assert select.select([parent.stderr], [], [], 60)[0], "the child is still running"
            if not os.read(parent.stderr.fileno(), 4096):
                break


def be_killed(name, crashed, before_parse, progress):
    before_parse("a.go")
    if not crashed:
        os.kill(os.getpid(), getattr(signal, name))
        time.sleep(600)


@posix_only
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
def test_a_kill_from_outside_is_not_blamed_on_a_file(method, name):
    with pytest.raises(ReconlintError, match="killed by signal"):
        supervise(partial(be_killed, name))
