import pytest

from cluster import start_cluster
from go_build import go, write_module


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def go_module(pytestconfig):
    module = pytestconfig.cache.mkdir("go")  # Go's build cache needs the same path each time
    write_module(module)
    return module


@pytest.fixture(scope="session")
def go_harness(go_module):
    go(go_module, "build", "-o", "bin/harness", "./harness")
    return go_module / "bin/harness"
