"""Over the ways that a delete handler can end, reconlint says that kopf drops its finalizer exactly when kopf does."""

import textwrap
from contextlib import closing

import pytest

from bench import Bench
from page_samples import Sample
from wants import findings

RULE = "finalizer-after-failed-cleanup"
DELETE = "cloud.delete_bucket(uid)"
RETRY = 'raise kopf.TemporaryError("later", delay=0.05)'


def on_error(statement):
    return f"try:\n    {DELETE}\nexcept cloud.CloudError:\n    {statement}"


def in_subhandler(options):
    return f"@kopf.subhandler({options})\ndef bucket(**_):\n    {DELETE}"


# The decorator's options, and the handler's body. The cloud refuses every delete.
ENDINGS = {
    "raises": ("", DELETE),
    "returns": ("", on_error("return")),
    "returns-false": ("", on_error("return False")),
    "temporary-error": ("", on_error(RETRY)),
    "permanent-error": ("", on_error('raise kopf.PermanentError("no")')),
    "retries": ("retries=2", DELETE),
    "retries-of-temporary-error": ("retries=2", on_error(RETRY)),
    "retries-none": ("retries=None", DELETE),
    "timeout": ("timeout=0.1", DELETE),
    "timeout-none": ("timeout=None", DELETE),
    "errors-temporary": ("errors=kopf.ErrorsMode.TEMPORARY", DELETE),
    "errors-permanent": ("errors=kopf.ErrorsMode.PERMANENT", DELETE),
    "errors-ignored": ("errors=kopf.ErrorsMode.IGNORED", DELETE),
    "errors-permanent-but-temporary-error": ("errors=kopf.ErrorsMode.PERMANENT", on_error(RETRY)),
    "errors-ignored-but-temporary-error": ("errors=kopf.ErrorsMode.IGNORED", on_error(RETRY)),
    "subhandler": ("", in_subhandler('id="bucket"')),
    "subhandler-retries": ("", in_subhandler('id="bucket", retries=2')),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_finalizer_goes_when_reconlint_says_so(cluster, ending, tmp_path):
    options, body = ENDINGS[ending]
    code = f'import kopf\nfrom acme import cloud\n\n\n@kopf.on.delete("widgets", {options})\ndef delete(uid, **_):\n'
    sample = Sample(RULE, "python", False, code + textwrap.indent(body, "    ") + "\n")
    with closing(Bench(cluster, None, sample, tmp_path)) as bench:
        bench.cloud.failing.add("delete_bucket")
        bench.create_deleting()
        bench.start()
        bench.wait_for(lambda: bench.is_gone() or len(bench.cloud.refused) >= 6)  # beyond every limit above
        assert bool(findings(tmp_path, {RULE})) == bench.is_gone()
