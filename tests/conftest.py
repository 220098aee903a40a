import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from scratch import CHECKOUT, Project, cli


@pytest.fixture(autouse=True, scope="session")
def plain_environment(tmp_path_factory):
    """The tests behave the same in GitHub Actions, in a git hook, and under anyone's git configuration."""
    # A background job ignores Ctrl-C, and the processes that the tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("GITHUB_", "GIT_", "PRE_COMMIT")) or name in (
                "CI_PROJECT_DIR",
                "NO_COLOR",
                "RECONLINT_DEBUG",
            ):
                patch.delenv(name)
        patch.setenv("RECONLINT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        for role in ("AUTHOR", "COMMITTER"):
            patch.setenv(f"GIT_{role}_NAME", "test")
            patch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
        yield


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch) -> Path:
    """Each test has a cache of its own."""
    folder = tmp_path_factory.getbasetemp() / "caches" / os.urandom(8).hex()
    monkeypatch.setenv("RECONLINT_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def project(tmp_path, monkeypatch) -> Project:
    """A git repository that holds only a go.mod, as the working directory."""
    project = Project.create(tmp_path / "project")
    monkeypatch.chdir(project.root)
    return project


@pytest.fixture(scope="session")
def release(tmp_path_factory) -> Project:
    """A repository with one commit of reconlint as it stands in this checkout."""
    release = Project(tmp_path_factory.mktemp("release"))
    for name in ("reconlint", "rules"):
        shutil.copytree(CHECKOUT / name, release.root / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in filter(Path.is_file, CHECKOUT.iterdir()):
        if path.name != ".git":
            shutil.copy(path, release.root)
    release.git("init", "--initial-branch=main")
    release.commit()
    return release


@pytest.fixture(scope="session")
def unprivileged() -> list[str]:
    """What to put before a command so that file permissions apply to it, even under root."""
    if os.name != "posix":
        pytest.skip("needs POSIX permissions")
    if os.geteuid():
        return []
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    if not shutil.which("setpriv") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("root can read everything")
    return prefix


@pytest.fixture(params=["since", "baseline"])
def accept(request, project):
    """Accepts the findings as they stand, and gives the option that hides them."""

    def accept(*options):
        if request.param == "since":
            return f"--since={project.commit()}"
        assert cli("check", "--write-baseline=baseline.json", *options).exit_code == 0
        return "--baseline=baseline.json"

    return accept
