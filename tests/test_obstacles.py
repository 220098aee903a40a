"""Whether any way leads out of a deletion once a request fails on every try."""

import pytest

from reconlint.analysis.binding.vocabulary import Vocabulary
from reconlint.analysis.controller import Controller
from reconlint.analysis.interpreter.facts import Cause
from reconlint.analysis.program import Program
from reconlint.ir.events import Kind
from reconlint.project.files import Files
from reconlint.project.python import PythonSymbols

HANDLER = """import kopf
from kubernetes import client

@kopf.on.delete("widgets")
def delete(name, **_):
    api = client.CoreV1Api()
"""
DELETE = '    api.delete_namespaced_service(name, "shared")\n'
READ = 'api.read_namespaced_service(name, "shared")\n'
TOLERANT_READ = f"    try:\n        {READ}    except client.ApiException:\n        return\n"
LISTED = '    for pod in api.list_namespaced_pod("shared").items:\n        api.delete_namespaced_pod(pod, "shared")\n'


@pytest.mark.parametrize(
    ("body", "blocked_by"),
    [
        (DELETE, ["delete_namespaced_service"]),
        (f"    {READ}{DELETE}", ["read_namespaced_service"]),
        (TOLERANT_READ + DELETE, []),
        (LISTED, []),
    ],
)
def test_only_the_first_request_that_meets_an_absence_is_an_obstacle(tmp_path, body, blocked_by):
    (tmp_path / "handlers.py").write_text(HANDLER + body)
    files = Files(tmp_path)
    program = Program(files, PythonSymbols(files), Vocabulary({}))
    controller = Controller(program, program.all_roots()[0], strict=False)

    found = controller.obstacles.find(Cause.NOT_FOUND, Kind.FALLIBLE, lambda step: True)

    assert [obstacle.call.site.name for obstacle in found] == blocked_by
